//! Items, tokens and trees for LLVM IR and Machine IR.

pub mod mir;

pub use text_size::{TextRange, TextSize};
