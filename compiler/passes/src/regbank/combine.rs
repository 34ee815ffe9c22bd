//! `AMDGPURegBankLegalizeCombiner`: removes the detours that the rules leave between banks.

use lowerlens_ir::mir::Opcode::{self, *};
use lowerlens_ir::mir::{Bank, Inst, Instruction, Llt, Operand, Reg, Vreg, amdgpu};

use smallvec::SmallVec;

use super::builder::{Builder, Parts, S1, S16, S32, S64, SGPR32, To};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Combine {
    BooleanToLaneMask,
    ExtendOfTruncate,
    ReadAnyLane,
}

/// Why a read of one lane that is copied back to a VGPR must stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Blocker {
    /// The merge takes the parts in another order.
    Shuffled,
    /// The parts do not all come from one unmerge of a value of the merged type.
    OtherSource,
    RegisterClass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Event {
    Fired(Combine),
    Blocked(Blocker),
    /// An instruction became dead through a combine on the line `by`.
    Erased {
        by: u32,
    },
}

pub(super) struct Combiner<'a> {
    b: &'a mut Builder,
    /// Each with its source line.
    events: Vec<(u32, Event)>,
}

/// The VGPR that a scalar was read from, or those of its parts. The error is empty if it is no read.
type Origin = Result<Parts, Option<Blocker>>;

pub(super) fn run(b: &mut Builder) -> Vec<(u32, Event)> {
    let mut combiner = Combiner { b, events: Vec::new() };
    for inst in combiner.b.instructions() {
        if !combiner.b.is_present(inst) {
            continue;
        }
        combiner.b.serve(inst);
        let fired = match combiner.b.inst(inst).opcode {
            COPY => combiner.read_any_lane(inst).or_else(|| combiner.boolean_to_lane_mask(inst)),
            G_ANYEXT => combiner.extend_of_truncate(inst),
            _ => None,
        };
        if let Some(combine) = fired {
            let by = combiner.b.line;
            combiner.events.push((by, Event::Fired(combine)));
            for dead in combiner.b.erase_with_inputs(inst) {
                let line = combiner.b.inst(dead).line;
                combiner.events.extend((line != by).then_some((line, Event::Erased { by })));
            }
        }
    }
    combiner.events
}

impl Combiner<'_> {
    /// The only input of the definition of `vreg`, if that has this opcode.
    fn input_of(&self, vreg: Vreg, opcode: Opcode) -> Option<Vreg> {
        self.b.def_by(vreg, opcode)?.vreg(1)
    }

    /// ```text
    /// %b:sgpr(s1) = G_TRUNC %x;  %m:vcc(s1) = COPY %b
    /// %m:vcc(s1) = G_AMDGPU_COPY_VCC_SCC (G_AND %x, 1)
    /// ```
    fn boolean_to_lane_mask(&mut self, copy: Inst) -> Option<Combine> {
        let (mask, boolean) = (self.b.inst(copy).vreg(0)?, self.b.inst(copy).vreg(1)?);
        if self.b.home(mask) != Some(Bank::Vcc) || self.b.bank(boolean) != Some(Bank::Sgpr) {
            return None;
        }
        let word = self.input_of(boolean, G_TRUNC)?;
        let word = self.resize(word, S32)?;
        let bit = self.b.with_constant(G_AND, Bank::Sgpr, word, 1);
        self.b.op(G_AMDGPU_COPY_VCC_SCC, mask, &[bit]);
        Some(Combine::BooleanToLaneMask)
    }

    /// ```text
    /// %b:sgpr(s1) = G_TRUNC %x;  %y = G_ANYEXT %b
    /// %y is %x, resized if need be
    /// ```
    fn extend_of_truncate(&mut self, extend: Inst) -> Option<Combine> {
        let (result, boolean) = (self.b.inst(extend).vreg(0)?, self.b.inst(extend).vreg(1)?);
        let source = self.input_of(boolean, G_TRUNC).filter(|_| self.b.ty(boolean) == S1)?;
        let resized = self.resize(source, self.b.ty(result))?;
        self.b.replace_uses(result, resized, |_, _| true);
        Some(Combine::ExtendOfTruncate)
    }

    /// A scalar of type `to` with the same lowest bit as `value`.
    fn resize(&mut self, value: Vreg, to: Llt) -> Option<Vreg> {
        let (b, result) = (&mut *self.b, To::New(Bank::Sgpr, to));
        Some(match (b.ty(value), to) {
            (from, to) if from == to => value,
            (S64, S32) => b.halves(Bank::Sgpr, value)[0],
            (S16, S32) => b.op(G_ANYEXT, result, &[value]),
            (S32 | S64, S16) => b.op(G_TRUNC, result, &[value]),
            (S16 | S32, S64) => {
                let low = self.resize(value, S32)?;
                let high = self.b.op(G_IMPLICIT_DEF, SGPR32, &[]);
                self.b.merge(result, &[low, high])
            }
            _ => return None,
        })
    }

    /// ```text
    /// %s:sgpr = G_AMDGPU_READANYLANE %v;  %w:vgpr = COPY %s
    /// %w is %v
    /// ```
    fn read_any_lane(&mut self, copy: Inst) -> Option<Combine> {
        let (destination, source) = (self.b.inst(copy).operands[0], self.b.inst(copy).vreg(1)?);
        let (bank, has_class) = match destination.as_reg()?.reg {
            Reg::Virtual(vreg) => (self.b.home(vreg)?, self.b.has_class(vreg)),
            Reg::Physical(name) => (amdgpu::physical_bank(&self.b.function.words[name]), false),
            Reg::None => return None,
        };
        if bank != Bank::Vgpr {
            return None;
        }
        let uncast = self.input_of(source, G_BITCAST);
        let scalar = uncast.unwrap_or(source);
        let parts = match self.origin(scalar) {
            Ok(_) if has_class || self.b.has_class(source) => Err(Some(Blocker::RegisterClass)),
            origin => origin,
        }
        .inspect_err(|blocker| {
            self.events.extend(blocker.map(|it| (self.b.line, Event::Blocked(it))))
        })
        .ok()?;
        let mut origin = match parts[..] {
            [whole] => whole,
            _ => self.b.merge(To::New(Bank::Vgpr, self.b.ty(scalar)), &parts),
        };
        if uncast.is_some() {
            origin = self.b.op(G_BITCAST, To::New(Bank::Vgpr, self.b.ty(source)), &[origin]);
        }
        match destination.vreg() {
            Some(vreg) => self.b.replace_uses(vreg, origin, |_, _| true),
            None => _ = self.b.push(COPY, [destination, Operand::from(origin)]),
        }
        Some(Combine::ReadAnyLane)
    }

    fn origin(&self, scalar: Vreg) -> Origin {
        let def = self.b.inst(self.b.def(scalar).ok_or(None)?);
        let read = |vreg: Vreg| self.input_of(vreg, G_AMDGPU_READANYLANE);
        let origin = match def.opcode {
            G_AMDGPU_READANYLANE => def.vreg(1),
            // 16 bits are read as 32.
            G_TRUNC => def.vreg(1).and_then(read).and_then(|wide| self.input_of(wide, G_ANYEXT)),
            G_ANYEXT => {
                def.vreg(1).and_then(|narrow| self.input_of(narrow, G_TRUNC)).and_then(read)
            }
            G_MERGE_VALUES | G_BUILD_VECTOR | G_CONCAT_VECTORS => {
                return self.origin_of_merge(def, scalar);
            }
            G_UNMERGE_VALUES => self.merged_part(def, scalar).and_then(read),
            _ => None,
        };
        let origin = origin.filter(|&origin| self.b.ty(origin) == self.b.ty(scalar)).ok_or(None)?;
        Ok(SmallVec::from([origin]))
    }

    /// A wide value is read part by part, between an unmerge and a merge. Parts that were computed
    /// apart are merged in VGPRs instead.
    fn origin_of_merge(&self, merge: &Instruction, scalar: Vreg) -> Origin {
        let parts = || merge.uses().map(|part| self.input_of(part, G_AMDGPU_READANYLANE));
        let first = parts()
            .try_fold(None, |first, part| Some(first.or(Some(part?))))
            .flatten()
            .ok_or(None)?;
        let Some(unmerge) = self.b.def_by(first, G_UNMERGE_VALUES) else {
            return Ok(parts().flatten().collect());
        };
        let whole = unmerge.uses().next().filter(|&whole| self.b.ty(whole) == self.b.ty(scalar));
        let whole = whole.ok_or(Blocker::OtherSource)?;
        if parts().flatten().eq(unmerge.defs()) {
            Ok(SmallVec::from([whole]))
        } else if parts().flatten().all(|part| self.b.def(part) == self.b.def(first)) {
            Err(Some(Blocker::Shuffled))
        } else {
            Err(Some(Blocker::OtherSource))
        }
    }

    /// The input of a merge that `unmerge` gives back as `part`.
    fn merged_part(&self, unmerge: &Instruction, part: Vreg) -> Option<Vreg> {
        let merge = self.b.inst(self.b.def(unmerge.operands.last()?.vreg()?)?);
        let is_inverse = matches!(merge.opcode, G_MERGE_VALUES | G_BUILD_VECTOR | G_CONCAT_VECTORS)
            && merge.operands.len() == unmerge.operands.len();
        merge.vreg(1 + unmerge.defs().position(|def| def == part).filter(|_| is_inverse)?)
    }
}
