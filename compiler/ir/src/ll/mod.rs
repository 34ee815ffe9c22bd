//! Typed LLVM IR, with its reader, printer and verifier.

mod attribute;
mod calling_conv;
pub mod codes;
mod constant;
mod dwarf;
mod float;
mod function;
mod global;
mod instruction;
mod layout;
mod metadata;
mod module;
mod print;
mod read;
mod scope;
mod text;
mod types;
mod typing;
mod verify;

pub use attribute::*;
pub use calling_conv::CallingConv;
pub use constant::*;
pub use function::*;
pub use global::*;
pub use instruction::*;
pub use layout::{Align, DataLayout, StructLayout};
pub use metadata::*;
pub use module::{Module, PlainScope, item_ranges};
pub use print::*;
pub use read::*;
pub use scope::*;
pub use text::Quoted;
pub use types::*;

#[cfg(test)]
mod tests;
