//! The rewrites that a rule can name. Each runs after the rule has fitted the operands.

mod integer;
mod memory;
mod vector;

use lowerlens_ir::mir::{Inst, InstFlags, Instruction, Opcode, Operand, Vreg};
use strum::{EnumMessage, EnumString};

use super::builder::Parts;
use super::legalize::Legalizer;

/// The comment on each is what the hover says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Lowering {
    /// A boolean is extended by selecting between two constants.
    ExtendBySelect,
    /// The high 32 bits are computed apart, and merged with the low ones.
    ExtendTo64,
    /// The constant becomes a 32-bit 0 or 1.
    WidenConstant,
    /// The lowest bit is compared with 0, which gives a lane mask.
    CompareLowBit,
    /// The vector unit has no 64-bit form, so it is split into 32-bit halves.
    Split32,
    /// The vector unit has no 64-bit form, so the halves are extended apart.
    SplitSextInreg,
    /// The vector unit has no 64-bit multiplication, so it is built from 32-bit products.
    SplitMul,
    /// It is an ordinary 64-bit multiplication.
    PlainMul,
    /// The scalar unit has no such instruction, so it multiplies and adds in 32-bit halves.
    SplitMad,
    /// The vector unit counts only 32 bits, so the halves are counted apart.
    SplitCount,
    /// The scalar unit takes the field's offset and width packed into one operand.
    ScalarBitfield,
    /// The vector unit extracts only from 32 bits, so the value is shifted first.
    WideBitfield,
    /// It is the generic bit-field extraction.
    PlainBitfield,
    /// The scalar unit has no packed form, so each element is extended to 32 bits.
    Unpack32,
    /// The scalar unit has no packed form, so each element is computed apart.
    Unpack16,
    /// The element is found by comparing the index with each position.
    SelectElement,
    /// No single load has this width, so it is split.
    SplitLoad,
    /// There is no 96-bit scalar load, but the alignment allows one of 128 bits.
    WidenLoad,
    /// There is no scalar load this narrow, but the alignment allows one of 32 bits.
    WidenAccess,
    /// A scalar load needs a uniform address, so it becomes a vector buffer load.
    VectorBufferLoad,
    /// The stack is shared by the wave, so the largest size is scaled by the number of lanes.
    GrowStack,
    /// The vector unit has no such instruction, so it takes the greater of the value and its negation.
    MaxOfNegation,
    /// Only the scalar unit can prefetch, so it is dropped.
    Drop,
}

/// The parts of the instruction that is being lowered.
pub(super) struct Old {
    inst: Inst,
    opcode: Opcode,
    flags: InstFlags,
    result: Vreg,
    /// The registers that it reads.
    inputs: Parts,
}

impl Legalizer<'_> {
    /// Returns nothing, and leaves the instruction, if it lacks operands that the lowering needs.
    pub(super) fn lower(&mut self, inst: Inst, lowering: Lowering) -> Option<()> {
        let instruction @ &Instruction { opcode, flags, .. } = self.b.inst(inst);
        let old = &Old {
            inst,
            opcode,
            flags,
            result: instruction.vreg(0)?,
            inputs: instruction.uses().collect(),
        };
        if old.inputs.is_empty() && lowering != Lowering::WidenConstant {
            return None;
        }
        match lowering {
            Lowering::ExtendBySelect => self.extend_by_select(old),
            Lowering::ExtendTo64 => self.extend_to_64(old),
            Lowering::WidenConstant => self.widen_constant(old),
            Lowering::CompareLowBit => self.compare_low_bit(old),
            Lowering::Split32 => self.split_32(old),
            Lowering::SplitSextInreg => self.split_sext_inreg(old),
            Lowering::SplitMul => self.split_mul(old),
            Lowering::PlainMul => self.restate(Opcode::G_MUL, old),
            Lowering::SplitMad => self.split_mad(old),
            Lowering::SplitCount => self.split_count(old),
            Lowering::ScalarBitfield => self.scalar_bitfield(old),
            Lowering::WideBitfield => self.wide_bitfield(old),
            Lowering::PlainBitfield => self.plain_bitfield(old),
            Lowering::Unpack32 => self.unpack_32(old),
            Lowering::Unpack16 => self.unpack_16(old),
            Lowering::SelectElement => self.select_element(old),
            Lowering::SplitLoad => self.split_load(old),
            Lowering::WidenLoad => self.widen_load(old),
            Lowering::WidenAccess => self.widen_access(old),
            Lowering::VectorBufferLoad => self.vector_buffer_load(old),
            Lowering::GrowStack => self.grow_stack(old),
            Lowering::MaxOfNegation => self.max_of_negation(old),
            Lowering::Drop => Some(()),
        }?;
        self.b.erase(inst);
        Some(())
    }

    /// Adds an instruction that may itself need a rule, and applies that.
    fn legal(&mut self, opcode: Opcode, result: Vreg, inputs: &[Operand]) -> Vreg {
        let point = self.b.point;
        let def = Operand::def(result);
        let inst = self.b.push(opcode, [def].iter().chain(inputs).copied());
        self.legalize(inst);
        self.b.point = point;
        result
    }

    /// The same operands under another opcode.
    fn restate(&mut self, opcode: Opcode, old: &Old) -> Option<()> {
        let inputs: Vec<_> = old.inputs.iter().map(|&input| input.into()).collect();
        (inputs.len() + 1 == opcode.signature()?.parameters.len())
            .then(|| _ = self.legal(opcode, old.result, &inputs))
    }
}
