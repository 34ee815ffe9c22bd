//! Rewrites each slice of a partition to use the partition's own alloca.
//!
//! Where it can, an access becomes a load or store of the whole new alloca with arithmetic around
//! it, which is what promotion needs.

mod intrinsics;
mod merge;
mod scalars;

use std::ops::Range;

use lowerlens_ir::ll::{Align, CastOp, Inst, Op, Type, Use, Value};
use rustc_hash::FxHashSet;
use smol_str::format_smolstr;

use super::debug::{self, Written};
use super::driver::{Pass, Worklist};
use super::edit::Builder;
use super::facts::Role;
use super::partition::Partition;
use super::shape::{Mode, Shape, lanes_type};
use super::slices::Slice;
use super::story::{Blame, Obstacle};

/// Where a partition moves.
pub struct Target<'p> {
    pub old: Inst,
    /// The old alloca again, if that has the right type already.
    pub new: Inst,
    pub shape: &'p Shape,
    pub partition: &'p Partition<'p>,
}

/// What is left to do before the new alloca can be promoted.
#[derive(Default)]
pub struct Rewritten {
    /// The access that best explains why memory is needed.
    pub blame: Option<Blame>,
    /// The phis and selects that take the address.
    pub choices: Vec<Inst>,
}

/// The rewriting of one slice.
struct Rewriter<'r, 'a> {
    builder: Builder<'r, 'a>,
    dead: &'r mut Vec<Inst>,
    worklist: &'r mut Worklist,
    target: &'r Target<'r>,
    slice: Slice,
    inst: Inst,
    /// The slice's bytes within the partition, counted from the partition's start.
    bytes: Range<u64>,
    /// How many bytes of the access lie before the partition.
    skipped: u64,
}

impl Pass<'_> {
    pub fn rewrite(&mut self, target: &Target) -> Rewritten {
        let mut rewritten = Rewritten::default();
        if self.merge_vector_stores(target) {
            return rewritten;
        }
        let (partition, mut seen) = (target.partition, FxHashSet::default());
        for &slice in partition.all_slices() {
            let (inst, role) = (slice.at.user, self.body.role(slice.at.user));
            // Promoting a pointer to another alloca may free that one.
            if role == Role::Store
                && let Some(pointee) = self.body.underlying_alloca(self.body[inst].operands[0])
            {
                self.after_promotion.insert(pointee);
            }
            if self.keep_as_written(target, &slice) {
                continue;
            }
            let prefix = format_smolstr!("{}.{}.", self.body.stem(target.new), slice.begin);
            let mut builder = Builder::before(&mut self.body, inst);
            builder.prefix = prefix;
            let begin = slice.begin.max(partition.begin);
            let mut rewriter = Rewriter {
                builder,
                dead: &mut self.dead,
                worklist: &mut self.worklist,
                target,
                slice,
                inst,
                bytes: begin - partition.begin..slice.end.min(partition.end) - partition.begin,
                skipped: begin - slice.begin,
            };
            let outcome = match role {
                Role::Load => rewriter.load(),
                Role::Store => rewriter.store(),
                Role::MemSet => rewriter.memset(),
                Role::MemTransfer => rewriter.transfer(),
                Role::Lifetime => rewriter.lifetime(),
                _ => {
                    rewriter.choice();
                    rewritten.choices.extend(seen.insert(inst).then_some(inst));
                    Ok(())
                }
            };
            if let Err(obstacle) = outcome
                && rewritten
                    .blame
                    .is_none_or(|first| obstacle.is_cause() && !first.obstacle.is_cause())
            {
                rewritten.blame = Some(Blame { inst, obstacle });
            }
        }
        rewritten
    }

    /// Spares the common case a copy of itself: a plain access to all of an alloca that stays.
    fn keep_as_written(&mut self, target: &Target, slice: &Slice) -> bool {
        let (body, inst) = (&mut self.body, slice.at.user);
        let is_kept = body.operand(slice.at) == target.new.into()
            && target.partition.is_exactly(slice)
            && body.accessed_type(inst) == Some(&target.shape.ty)
            && body.is_simple(inst)
            && !body.is_removable(inst)
            && body.align(inst) == body.align(target.new)
            && body[inst].attachments.0.iter().all(|(kind, _)| kind == "dbg");
        if is_kept {
            body.reverse_uses(inst);
            for operand in 0..body[inst].operands.len() {
                let at = Use { user: inst, operand };
                body.set_operand(at, body.operand(at));
            }
        }
        is_kept
    }
}

impl<'r> Rewriter<'r, '_> {
    fn ty(&self) -> &'r Type {
        &self.target.shape.ty
    }

    fn mode(&self) -> Mode {
        self.target.shape.mode
    }

    fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    fn is_split(&self) -> bool {
        self.target.partition.cuts(&self.slice)
    }

    fn is_whole(&self) -> bool {
        self.size() == self.target.partition.size()
    }

    fn is_volatile(&self) -> bool {
        self.builder.body.is_volatile(self.inst)
    }

    fn converts(&self, from: &Type, to: &Type) -> bool {
        self.builder.body.conversions().fixed().allows(from, to)
    }

    /// The outcome of an access that now covers the whole new alloca.
    fn promotable_unless_volatile(&self) -> Result<(), Obstacle> {
        if self.is_volatile() { Err(Obstacle::Volatile) } else { Ok(()) }
    }

    /// Why an access that cannot cover the whole new alloca keeps it in memory.
    fn obstacle(&self) -> Obstacle {
        match self.builder.body.role(self.inst) {
            _ if self.is_volatile() => Obstacle::Volatile,
            Role::Load | Role::Store if self.is_whole() => Obstacle::OtherType,
            _ if self.is_whole() => Obstacle::BlockOfBytes,
            _ => Obstacle::PartialAccess,
        }
    }

    fn alloca_align(&self) -> Align {
        self.builder.body.align(self.target.new)
    }

    fn slice_align(&self) -> Align {
        self.alloca_align().at_offset(self.bytes.start)
    }

    fn old_pointer(&self) -> Value {
        self.builder.body.operand(self.slice.at)
    }

    /// The address of the slice in the new alloca, in the old pointer's address space.
    fn slice_pointer(&mut self) -> Value {
        let ty = self.builder.type_of(self.old_pointer());
        // The new name keeps what the old pointer's has besides the marks of an earlier round.
        let mut stem = self.builder.body.stem(self.old_pointer());
        if let Some((_, rest)) = stem.rsplit_once(".sroa.") {
            stem = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        }
        let stem = format_smolstr!("{}.", stem.split(".sroa_").next().unwrap_or(stem));
        self.builder.offset(self.target.new.into(), self.bytes.start, &ty, &stem)
    }

    /// The new alloca. A volatile access keeps its address space.
    fn alloca_pointer(&mut self) -> Value {
        let (alloca, ty) = (self.target.new.into(), self.builder.type_of(self.old_pointer()));
        if self.is_volatile() {
            self.builder.cast(CastOp::AddrSpaceCast, alloca, &ty, "")
        } else {
            alloca
        }
    }

    fn load_alloca(&mut self, name: &str) -> Inst {
        self.builder.load(self.ty(), self.target.new.into(), self.alloca_align(), name)
    }

    /// The integer that is as wide as the new alloca.
    fn wide_int(&self) -> Type {
        Type::Int(self.builder.body.layout.size_in_bits(self.ty()) as u32)
    }

    /// The integer that is as wide as the slice.
    fn slice_int(&self) -> Type {
        Type::Int(8 * self.size() as u32)
    }

    fn lanes(&self) -> Range<u32> {
        let lane_size = self.builder.body.layout.size_in_bits(self.ty().scalar()) / 8;
        (self.bytes.start / lane_size) as u32..(self.bytes.end / lane_size) as u32
    }

    /// The type in which `extract` gives the slice and `insert` takes it.
    fn part_type(&self) -> Type {
        match self.mode() {
            Mode::Vector => lanes_type(self.ty().scalar(), self.lanes().len() as u32),
            _ => self.slice_int(),
        }
    }

    /// The slice's part of `whole`, the value of an alloca that has lanes or is widened.
    fn extract(&mut self, whole: Value) -> Value {
        if self.mode() == Mode::Vector {
            return self.builder.extract_lanes(whole, self.lanes());
        }
        let whole = self.builder.convert(whole, &self.wide_int());
        if self.is_whole() {
            return whole;
        }
        self.builder.extract_int(whole, &self.slice_int(), self.bytes.start)
    }

    /// The alloca's value with `part` in the slice's place.
    fn insert(&mut self, part: Value) -> Value {
        let old = self.load_alloca("oldload").into();
        if self.mode() == Mode::Vector {
            return self.builder.insert_lanes(old, part, self.lanes().start);
        }
        let old = self.builder.convert(old, &self.wide_int());
        let new = self.builder.insert_int(old, part, self.bytes.start);
        self.builder.convert(new, self.ty())
    }

    /// Links the old instruction's `#dbg_assign` records to `new`, which writes the slice.
    fn move_assignments(&mut self, new: Inst, value: Option<Value>) {
        let offset = (self.target.partition.begin + self.bytes.start).wrapping_mul(8);
        let (alloca, size) = (self.target.old, self.size().wrapping_mul(8));
        let written = Written { alloca, is_split: self.is_split(), offset, size, value };
        debug::move_assignments(self.builder.body, self.inst, new, written);
    }

    fn discard_if_dead(&mut self, pointer: Value) {
        self.dead.extend(pointer.as_inst().filter(|&inst| self.builder.body.is_removable(inst)));
    }

    /// Gives a phi or select the new address.
    fn choice(&mut self) {
        let (old, body) = (self.old_pointer(), &*self.builder.body);
        if let Some(def) = old.as_inst().filter(|_| body[self.inst].is_phi()) {
            let after_phis = body[def].is_phi().then(|| body.insertion_point(body.home(def)));
            self.builder.move_to(after_phis.flatten().unwrap_or(def), def);
        }
        let (new, align) = (self.slice_pointer(), self.slice_align());
        let body = &mut *self.builder.body;
        for operand in 0..body[self.inst].operands.len() {
            if body[self.inst].operands[operand] == old {
                body.set_operand(Use { user: self.inst, operand }, new);
            }
        }

        // Accesses through the choice may have counted on the old alloca's alignment.
        let (mut pending, mut seen) = (vec![self.inst], FxHashSet::default());
        while let Some(inst) = pending.pop() {
            if body.accessed_type(inst).is_none() {
                pending.extend(body.users(inst).filter(|&user| seen.insert(user)));
            } else if body.align(inst) > align
                && let Op::Load(access) | Op::Store(access) = &mut body.data_mut(inst).op
            {
                access.align = align;
            }
        }
        self.discard_if_dead(old);
    }
}
