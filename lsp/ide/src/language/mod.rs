//! What an editor expects of any language, for LLVM IR and Machine IR. Nothing here needs LLVM, and
//! every range that leaves this module is in the document.

mod cursor;
mod demangle;
#[cfg(test)]
mod fixture;
mod flow;
mod help;
pub mod hover;
mod names;
pub mod navigation;
pub mod origin;
pub mod symbols;
