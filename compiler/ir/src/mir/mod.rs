//! Typed Machine IR for every target: its reader, printer, verifier and uniformity.
//!
//! Only the generic opcodes are known by name. A target's opcodes, registers and classes are
//! words, which LLVM's own parser and verifier check.

pub mod amdgpu;
mod embedded;
mod flow;
mod function;
mod llt;
mod opcode;
mod operand;
mod print;
mod read;
#[cfg(test)]
mod tests;
mod verify;

pub use embedded::{IrBody, SourceIr};
pub use flow::Flow;
pub use function::{
    Bank, Block, BlockData, Constraint, Function, Inst, InstFlags, Instruction, Properties,
    Register, Section, Slot, SlotData, SlotKind, Successor, Vreg, Word, Words,
};
pub use llt::{Element, Llt};
pub use opcode::{Effects, Opcode, Parameter, Signature};
pub use operand::{
    Access, MemFlags, MemOperand, OpaqueKind, Operand, OperandKind, Reg, RegFlags, RegOperand,
};
pub use print::{Printed, Printer, print};
pub use read::{EmbeddedIr, IrLocal, Occurrence, Reading, Role, Target, Unchecked, read};
pub use verify::verify;
