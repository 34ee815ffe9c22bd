//! Adds instructions at a cursor. Like LLVM's builder, it folds constants and reuses an equal
//! instruction of the same block, which it moves up if need be.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use lowerlens_ir::mir::{
    Bank, Block, Constraint, Inst, InstFlags, Instruction, Llt, Opcode, Operand, OperandKind, Vreg,
};
use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::editor::{Editor, Point};
use super::gpu::bits;

pub(super) const S1: Llt = Llt::scalar(1);
pub(super) const S16: Llt = Llt::scalar(16);
pub(super) const S32: Llt = Llt::scalar(32);
pub(super) const S64: Llt = Llt::scalar(64);
pub(super) const SGPR32: To = To::New(Bank::Sgpr, S32);
pub(super) const VGPR32: To = To::New(Bank::Vgpr, S32);
pub(super) const MASK: To = To::New(Bank::Vcc, S1);

pub(super) type Parts = SmallVec<Vreg, 4>;

/// Where a result goes.
#[derive(Clone, Copy)]
pub(super) enum To {
    New(Bank, Llt),
    Reg(Vreg),
}

impl From<Vreg> for To {
    fn from(vreg: Vreg) -> Self {
        Self::Reg(vreg)
    }
}

/// All that makes two instructions with one result equal.
struct Key<'a> {
    block: Block,
    opcode: Opcode,
    flags: InstFlags,
    result: (Constraint, Option<Llt>),
    inputs: &'a [Operand],
}

impl Key<'_> {
    fn parts(&self) -> (impl Hash + Eq, impl Iterator<Item = Result<Vreg, OperandKind>>) {
        let inputs = self.inputs.iter().map(|input| input.vreg().ok_or(input.kind));
        ((self.block, self.opcode, self.flags, self.result), inputs)
    }

    fn digest(&self) -> u64 {
        let (mut hasher, (head, inputs)) = (FxHasher::default(), self.parts());
        head.hash(&mut hasher);
        inputs.for_each(|input| input.hash(&mut hasher));
        hasher.finish()
    }
}

fn is_reusable(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        G_CONSTANT
            | G_IMPLICIT_DEF
            | G_ADD
            | G_SUB
            | G_MUL
            | G_AND
            | G_OR
            | G_XOR
            | G_SHL
            | G_LSHR
            | G_ASHR
            | G_ANYEXT
            | G_SEXT
            | G_ZEXT
            | G_TRUNC
            | G_SEXT_INREG
            | G_PTR_ADD
            | G_SELECT
            | G_BUILD_VECTOR
            | G_BUILD_VECTOR_TRUNC
            | G_FADD
            | G_FSUB
            | G_FMUL
            | G_FABS
    )
}

pub(super) struct Builder {
    pub editor: Editor,
    pub point: Point,
    /// The source line to which new instructions belong.
    pub line: u32,
    /// The instructions that a line other than their own came to use.
    pub shared: Vec<(Inst, u32)>,
    /// An entry is stale once its instruction changes, so each hit is checked.
    reusable: FxHashMap<u64, Inst>,
}

impl Deref for Builder {
    type Target = Editor;

    fn deref(&self) -> &Editor {
        &self.editor
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Editor {
        &mut self.editor
    }
}

impl Builder {
    pub fn new(editor: Editor, point: Point) -> Self {
        let mut builder =
            Self { editor, point, line: 0, shared: Vec::new(), reusable: FxHashMap::default() };
        builder.reusable.reserve(builder.function.insts.len());
        for inst in builder.instructions() {
            if let Some(digest) = builder.key(inst).map(|key| key.digest()) {
                builder.reusable.entry(digest).or_insert(inst);
            }
        }
        builder
    }

    /// Aims at the gap before `inst`, on behalf of its line.
    pub fn serve(&mut self, inst: Inst) {
        (self.point, self.line) = (Point::Before(inst), self.inst(inst).line);
    }

    fn key(&self, inst: Inst) -> Option<Key<'_>> {
        let Instruction { opcode, flags, operands, .. } = self.inst(inst);
        if !is_reusable(*opcode) || !self.is_present(inst) {
            return None;
        }
        let result = self.attributes(operands.first()?.vreg()?.into());
        let block = self.block(Point::Before(inst));
        Some(Key { block, opcode: *opcode, flags: *flags, result, inputs: &operands[1..] })
    }

    fn attributes(&self, to: To) -> (Constraint, Option<Llt>) {
        match to {
            To::New(bank, ty) => (Constraint::Bank(bank), Some(ty)),
            To::Reg(vreg) => {
                let register = &self.function.registers[vreg];
                (register.constraint, register.ty)
            }
        }
    }

    fn type_of(&self, to: To) -> Llt {
        match to {
            To::New(_, ty) => ty,
            To::Reg(vreg) => self.ty(vreg),
        }
    }

    pub fn register(&mut self, to: To) -> Vreg {
        match to {
            To::New(bank, ty) => self.new_register(Constraint::Bank(bank), Some(ty)),
            To::Reg(vreg) => vreg,
        }
    }

    /// Adds an instruction as it is.
    pub fn push(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = Operand>) -> Inst {
        self.editor.insert(Instruction::new(opcode, operands, self.line), self.point)
    }

    pub fn op(&mut self, opcode: Opcode, to: impl Into<To>, inputs: &[Vreg]) -> Vreg {
        self.flagged(opcode, InstFlags::default(), to, inputs)
    }

    pub fn flagged(
        &mut self,
        opcode: Opcode,
        flags: InstFlags,
        to: impl Into<To>,
        inputs: &[Vreg],
    ) -> Vreg {
        let inputs: SmallVec<Operand, 4> = inputs.iter().map(|&input| input.into()).collect();
        self.emit(opcode, flags, to.into(), &inputs)
    }

    /// As [`Builder::op`], with inputs that are not all registers.
    pub fn mixed(&mut self, opcode: Opcode, to: impl Into<To>, inputs: &[Operand]) -> Vreg {
        self.emit(opcode, InstFlags::default(), to.into(), inputs)
    }

    fn emit(&mut self, opcode: Opcode, flags: InstFlags, to: To, inputs: &[Operand]) -> Vreg {
        if let Some(value) = self.fold(opcode, self.type_of(to), inputs) {
            return self.constant(to, value);
        }
        let key = Key {
            block: self.block(self.point),
            opcode,
            flags,
            result: self.attributes(to),
            inputs,
        };
        let digest = is_reusable(opcode).then(|| key.digest());
        let found = digest.and_then(|digest| self.reusable.get(&digest).copied()).filter(|&inst| {
            self.key(inst).is_some_and(|other| {
                let ((head, inputs), (other_head, other_inputs)) = (key.parts(), other.parts());
                head == other_head && inputs.eq(other_inputs)
            })
        });
        if let Some((inst, result)) = found.and_then(|inst| Some((inst, self.inst(inst).vreg(0)?)))
        {
            self.reuse(inst);
            return if let To::Reg(_) = to { self.op(Opcode::COPY, to, &[result]) } else { result };
        }
        let result = self.register(to);
        let inst =
            self.push(opcode, [Operand::def(result)].into_iter().chain(inputs.iter().copied()));
        self.function.insts[inst].flags = flags;
        self.reusable.extend(digest.map(|digest| (digest, inst)));
        result
    }

    fn reuse(&mut self, inst: Inst) {
        if self.point == Point::Before(inst) {
            self.point = self.after(inst);
        } else if !self.precedes(inst, self.point) {
            self.editor.move_to(inst, self.point);
        }
        if self.inst(inst).line != self.line {
            self.shared.push((inst, self.line));
        }
    }

    fn fold(&self, opcode: Opcode, ty: Llt, inputs: &[Operand]) -> Option<i64> {
        let [left, right] = inputs else { return None };
        let left = self.editor.constant(left.vreg()?)?;
        let right = right.immediate().or_else(|| self.editor.constant(right.vreg()?))?;
        let width = Some(bits(ty)).filter(|width| (1..=64).contains(width))?;
        let amount = u32::try_from(right).ok().filter(|&amount| amount < width);
        Some(match opcode {
            Opcode::G_ADD | Opcode::G_PTR_ADD => left.wrapping_add(right),
            Opcode::G_SUB => left.wrapping_sub(right),
            Opcode::G_MUL => left.wrapping_mul(right),
            Opcode::G_AND => left & right,
            Opcode::G_OR => left | right,
            Opcode::G_XOR => left ^ right,
            Opcode::G_SMIN => left.min(right),
            Opcode::G_SMAX => left.max(right),
            Opcode::G_SHL => amount.map_or(0, |amount| left << amount),
            Opcode::G_ASHR => left >> amount.unwrap_or(63),
            Opcode::G_LSHR => {
                amount.map_or(0, |it| ((left as u64) << (64 - width) >> (64 - width) >> it) as i64)
            }
            Opcode::G_SEXT_INREG => sign_extend(left, amount?),
            _ => return None,
        })
    }

    pub fn constant(&mut self, to: impl Into<To>, value: i64) -> Vreg {
        let to = to.into();
        let bits = bits(self.type_of(to));
        let value = OperandKind::Integer { bits, value: sign_extend(value, bits) };
        self.mixed(Opcode::G_CONSTANT, to, &[value.into()])
    }

    /// `opcode` of `value` and a constant in `bank`, into that bank.
    pub fn with_constant(
        &mut self,
        opcode: Opcode,
        bank: Bank,
        value: Vreg,
        constant: i64,
    ) -> Vreg {
        let to = To::New(bank, self.ty(value));
        let constant = self.constant(To::New(bank, S32), constant);
        self.op(opcode, to, &[value, constant])
    }

    pub fn sext_inreg(&mut self, to: impl Into<To>, value: Vreg, width: i64) -> Vreg {
        self.mixed(Opcode::G_SEXT_INREG, to, &[value.into(), OperandKind::Immediate(width).into()])
    }

    pub fn compare(&mut self, predicate: &str, to: impl Into<To>, left: Vreg, right: Vreg) -> Vreg {
        let name = self.function.words.intern(predicate);
        let predicate = OperandKind::Predicate { float: false, name };
        self.mixed(Opcode::G_ICMP, to, &[predicate.into(), left.into(), right.into()])
    }

    pub fn convergent(&mut self, intrinsic: &str, to: impl Into<To>, inputs: &[Operand]) -> Vreg {
        let name = OperandKind::Intrinsic(self.function.words.intern(intrinsic));
        self.mixed(Opcode::G_INTRINSIC_CONVERGENT, to, &[&[name.into()], inputs].concat())
    }

    /// Splits `whole` into parts of type `part`.
    pub fn unmerge(&mut self, bank: Bank, part: Llt, whole: Vreg) -> Parts {
        let count = bits(self.ty(whole)) / bits(part).max(1);
        if count <= 1 {
            return [whole].into_iter().collect();
        }
        let parts: Parts = (0..count).map(|_| self.register(To::New(bank, part))).collect();
        let operands = parts.iter().map(|&part| Operand::def(part)).chain([whole.into()]);
        self.push(Opcode::G_UNMERGE_VALUES, operands);
        parts
    }

    /// The two 32-bit halves of a 64-bit value.
    pub fn halves(&mut self, bank: Bank, whole: Vreg) -> [Vreg; 2] {
        let parts = self.unmerge(bank, S32, whole);
        [parts[0], parts[parts.len() - 1]]
    }

    /// Joins `parts` with the opcode that suits their type and the result's.
    pub fn merge(&mut self, to: impl Into<To>, parts: &[Vreg]) -> Vreg {
        let to = to.into();
        let opcode = match (self.type_of(to).is_vector(), self.ty(parts[0]).is_vector()) {
            (false, _) => Opcode::G_MERGE_VALUES,
            (true, false) => Opcode::G_BUILD_VECTOR,
            (true, true) => Opcode::G_CONCAT_VECTORS,
        };
        self.op(opcode, to, parts)
    }

    pub fn in_vgpr(&mut self, value: Vreg) -> Vreg {
        if self.bank(value) == Some(Bank::Vgpr) {
            return value;
        }
        self.op(Opcode::COPY, To::New(Bank::Vgpr, self.ty(value)), &[value])
    }
}

fn sign_extend(value: i64, width: u32) -> i64 {
    let unused = 64_u32.saturating_sub(width.max(1));
    value << unused >> unused
}
