//! Typed LLVM IR.

mod attribute;
mod calling_conv;
mod constant;
mod function;
mod global;
mod instruction;
mod layout;
mod metadata;
mod scope;
mod text;
mod types;

pub use attribute::*;
pub use calling_conv::CallingConv;
pub use constant::*;
pub use function::*;
pub use global::*;
pub use instruction::*;
pub use layout::{Align, DataLayout, StructLayout};
pub use metadata::*;
pub use scope::*;
pub use text::Quoted;
pub use types::*;
