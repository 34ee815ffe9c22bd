//! Lowerings of integer operations.

use lowerlens_ir::mir::Opcode::*;
use lowerlens_ir::mir::{Bank, Constraint, Operand, OperandKind, Reg, RegFlags, Vreg};

use super::Old;
use crate::regbank::builder::{Parts, S1, S16, S32, S64, SGPR32, To, VGPR32};
use crate::regbank::legalize::Legalizer;

impl Legalizer<'_> {
    /// `G_SEXT %b` becomes `G_SELECT %b, -1, 0`.
    pub(super) fn extend_by_select(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let (condition, ty) = (old.inputs[0], b.ty(old.result));
        let is_vector = b.ty(condition) == S1;
        let splits = is_vector && ty == S64;
        let to =
            To::New(if is_vector { Bank::Vgpr } else { Bank::Sgpr }, if splits { S32 } else { ty });
        let set = b.constant(to, if old.opcode == G_SEXT { -1 } else { 1 });
        let clear = b.constant(to, 0);
        let low =
            b.op(G_SELECT, if splits { to } else { old.result.into() }, &[condition, set, clear]);
        if splits {
            let high = match old.opcode {
                G_SEXT => low,
                G_ZEXT => clear,
                _ => b.op(G_IMPLICIT_DEF, to, &[]),
            };
            b.merge(old.result, &[low, high]);
        }
        Some(())
    }

    /// `s64 = G_SEXT %x` becomes `G_MERGE_VALUES %x, (G_ASHR %x, 31)`.
    pub(super) fn extend_to_64(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let (bank, mut low) = (b.bank(old.result)?, old.inputs[0]);
        let to = To::New(bank, S32);
        if b.ty(low) == S16 {
            low = b.op(old.opcode, to, &[low]);
        }
        let high = match old.opcode {
            G_SEXT => b.with_constant(G_ASHR, bank, low, 31),
            G_ZEXT => b.constant(to, 0),
            _ => b.op(G_IMPLICIT_DEF, to, &[]),
        };
        b.merge(old.result, &[low, high]);
        Some(())
    }

    /// `G_CONSTANT i1 true` becomes `G_CONSTANT i32 1`.
    pub(super) fn widen_constant(&mut self, old: &Old) -> Option<()> {
        let value = self.b.editor.constant(old.result)?;
        self.b.constant(old.result, value & 1);
        Some(())
    }

    /// `s1 = G_TRUNC %x` becomes `G_ICMP ne, (G_AND %x, 1), 0`.
    pub(super) fn compare_low_bit(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let value = old.inputs[0];
        let to = To::New(Bank::Vgpr, b.ty(value));
        let bit = if b.ty(value) == S64 {
            let [low, high] = b.halves(Bank::Vgpr, value);
            let halves = [(low, 1), (high, 0)]
                .map(|(half, mask)| b.with_constant(G_AND, Bank::Vgpr, half, mask));
            b.merge(to, &halves)
        } else {
            let one = b.constant(to, 1);
            b.op(G_AND, to, &[value, one])
        };
        let zero = b.constant(to, 0);
        b.compare("ne", old.result, bit, zero);
        Some(())
    }

    /// `s64 = G_AND %a, %b` becomes `G_MERGE_VALUES (G_AND %a0, %b0), (G_AND %a1, %b1)`.
    pub(super) fn split_32(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let ty = b.ty(old.result);
        let part = if ty.element_type() == S16 { S16.with_lanes(2) } else { S32 };
        // A select's condition serves every part.
        let split = |&input: &Vreg| {
            if b.ty(input) == ty {
                b.unmerge(Bank::Vgpr, part, input)
            } else {
                [input].into_iter().collect()
            }
        };
        let inputs: Vec<Parts> = old.inputs.iter().map(split).collect();
        let results: Parts = (0..inputs.last()?.len())
            .map(|index| {
                let inputs: Parts = inputs.iter().map(|parts| parts[index % parts.len()]).collect();
                b.flagged(old.opcode, old.flags, To::New(Bank::Vgpr, part), &inputs)
            })
            .collect();
        b.merge(old.result, &results);
        Some(())
    }

    /// `s64 = G_SEXT_INREG %x, 40` becomes `G_MERGE_VALUES %x0, (G_SEXT_INREG %x1, 8)`.
    pub(super) fn split_sext_inreg(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let width = b.inst(old.inst).operands[2].immediate()?;
        let [mut low, mut high] = b.halves(Bank::Vgpr, old.inputs[0]);
        if width > 32 {
            high = b.sext_inreg(VGPR32, high, width - 32);
        } else {
            // Both halves must see one value, even of an undefined input.
            low = b.op(G_FREEZE, VGPR32, &[low]);
            if width < 32 {
                low = b.sext_inreg(VGPR32, low, width);
            }
            let sign = b.constant(SGPR32, 31);
            high = b.op(G_ASHR, VGPR32, &[low, sign]);
        }
        b.merge(old.result, &[low, high]);
        Some(())
    }

    /// `s64 = G_MUL %a, %b` becomes `%a0 * %b0` and `umulh(%a0, %b0) + %a0 * %b1 + %a1 * %b0`.
    pub(super) fn split_mul(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let bank = b.bank(old.result)?;
        let to = To::New(bank, S32);
        let [left, right] = [old.inputs[0], old.inputs[1]].map(|input| b.halves(bank, input));
        let low = b.op(G_MUL, to, &[left[0], right[0]]);
        let mut high = b.op(G_UMULH, to, &[left[0], right[0]]);
        for factors in [[left[0], right[1]], [left[1], right[0]]] {
            let product = b.op(G_MUL, to, &factors);
            high = b.op(G_ADD, to, &[high, product]);
        }
        b.merge(old.result, &[low, high]);
        Some(())
    }

    /// `G_AMDGPU_MAD_U64_U32 %a, %b, %c` becomes `G_MUL`, `G_UMULH`, `G_UADDO` and `G_UADDE`.
    pub(super) fn split_mad(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let &[left, right, addend] = &old.inputs[..] else { return None };
        let is_signed = b.function.opcode_name(old.opcode).ends_with("I32");
        let mut halves = [G_MUL, if is_signed { G_SMULH } else { G_UMULH }]
            .map(|it| b.op(it, SGPR32, &[left, right]));
        if b.constant_behind(addend) != Some(0) {
            let mut carry = None;
            for (half, addend) in halves.iter_mut().zip(b.halves(Bank::Sgpr, addend)) {
                let [sum, carry_out] = [SGPR32; 2].map(|to| b.register(to));
                let inputs = [*half, addend].into_iter().chain(carry).map(Operand::from);
                let opcode = if carry.is_some() { G_UADDE } else { G_UADDO };
                b.push(opcode, [sum, carry_out].map(Operand::def).into_iter().chain(inputs));
                (*half, carry) = (sum, Some(carry_out));
            }
        }
        b.merge(old.result, &halves);
        Some(())
    }

    /// `G_CTPOP` of 64 bits adds the counts of the halves. A search takes the lesser of the near
    /// half's answer and 32 more than the far one's, where -1 stands for no bit.
    pub(super) fn split_count(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let [low, high] = b.halves(Bank::Vgpr, old.inputs[0]);
        if old.opcode == G_CTPOP {
            let counts = [low, high].map(|half| b.op(G_CTPOP, VGPR32, &[half]));
            b.op(G_ADD, old.result, &counts);
            return Some(());
        }
        let from_top =
            matches!(b.function.opcode_name(old.opcode), "G_CTLZ_ZERO_UNDEF" | "G_AMDGPU_FFBH_U32");
        let (search, halves) = if from_top {
            ("G_AMDGPU_FFBH_U32", [high, low])
        } else {
            ("G_AMDGPU_FFBL_B32", [low, high])
        };
        let search = b.function.opcode(search);
        let [near, far] = halves.map(|half| b.op(search, VGPR32, &[half]));
        let may_be_zero = !matches!(old.opcode, G_CTLZ_ZERO_UNDEF | G_CTTZ_ZERO_UNDEF);
        let far = b.with_constant(if may_be_zero { G_UADDSAT } else { G_ADD }, Bank::Vgpr, far, 32);
        b.op(G_UMIN, old.result, &[near, far]);
        Some(())
    }

    /// `G_ABS %x` becomes `G_SMAX %x, (G_SUB 0, %x)`.
    pub(super) fn max_of_negation(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let (value, ty) = (old.inputs[0], b.ty(old.result));
        let to = To::New(Bank::Vgpr, ty);
        let mut zero = b.constant(To::New(Bank::Vgpr, ty.element_type()), 0);
        if ty.is_vector() {
            zero = b.merge(to, &[zero, zero]);
        }
        let negated = b.op(G_SUB, to, &[zero, value]);
        b.op(G_SMAX, old.result, &[value, negated]);
        Some(())
    }

    /// `G_UBFX %x, %at, %width` becomes `S_BFE_U32 %x, (%at & 63 | %width << 16)`.
    pub(super) fn scalar_bitfield(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let &[value, at, width] = &old.inputs[..] else { return None };
        let ty = b.ty(old.result);
        let at = b.with_constant(G_AND, Bank::Sgpr, at, 63);
        let width = b.with_constant(G_SHL, Bank::Sgpr, width, 16);
        let field = b.op(G_OR, SGPR32, &[at, width]);
        let [result, value_copy, field_copy] = [ty, ty, S32].map(|ty| {
            let class = b.function.words.intern(if ty == S64 { "sreg_64" } else { "sreg_32" });
            b.new_register(Constraint::Class(class), Some(ty))
        });
        b.op(COPY, value_copy, &[value]);
        b.op(COPY, field_copy, &[field]);
        let name = format!("S_BFE_{}{}", if old.opcode == G_SBFX { 'I' } else { 'U' }, ty.bits()?);
        let (opcode, scc) = (b.function.opcode(&name), b.function.words.intern("scc"));
        let scc = Operand::register(Reg::Physical(scc), RegFlags::IMPLICIT | RegFlags::DEF);
        b.push(opcode, [Operand::def(result), value_copy.into(), field_copy.into(), scc]);
        b.op(COPY, old.result, &[result]);
        Some(())
    }

    /// `s64 = G_UBFX %x, %at, %width` shifts the field down, then clears or fills what is above it.
    pub(super) fn wide_bitfield(&mut self, old: &Old) -> Option<()> {
        let b = &mut self.b;
        let &[value, at, width] = &old.inputs[..] else { return None };
        let shift = if old.opcode == G_SBFX { G_ASHR } else { G_LSHR };
        let wide = To::New(Bank::Vgpr, S64);
        let shifted = b.op(shift, wide, &[value, at]);
        let Some(known) = b.constant_behind(width) else {
            let all = b.constant(SGPR32, 64);
            let above = b.op(G_SUB, VGPR32, &[all, width]);
            let raised = b.op(G_SHL, wide, &[shifted, above]);
            b.op(shift, old.result, &[raised, above]);
            return Some(());
        };
        let [mut low, mut high] = b.halves(Bank::Vgpr, shifted);
        let zero = b.constant(VGPR32, 0);
        if (0..=32).contains(&known) {
            low = b.op(old.opcode, VGPR32, &[low, zero, width]);
            high =
                if shift == G_ASHR { b.with_constant(G_ASHR, Bank::Vgpr, low, 31) } else { zero };
        } else {
            let rest = b.constant(VGPR32, known.wrapping_sub(32));
            high = b.op(old.opcode, VGPR32, &[high, zero, rest]);
        }
        b.merge(old.result, &[low, high]);
        Some(())
    }

    /// `llvm.amdgcn.sbfe` becomes `G_SBFX`.
    pub(super) fn plain_bitfield(&mut self, old: &Old) -> Option<()> {
        let OperandKind::Intrinsic(name) = self.b.inst(old.inst).operands[1].kind else {
            return None;
        };
        self.restate(
            if self.b.function.words[name].contains("sbfe") { G_SBFX } else { G_UBFX },
            old,
        )
    }
}
