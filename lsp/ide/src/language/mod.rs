//! What an editor expects of any language, for LLVM IR and Machine IR. Nothing here needs LLVM, and
//! every range that leaves this module is in the document.

pub mod actions;
pub mod calls;
mod checks;
pub mod completion;
mod cursor;
mod demangle;
mod divergence;
pub mod edit;
#[cfg(test)]
mod fixture;
mod flow;
pub mod folding;
pub mod format;
mod help;
pub mod hints;
pub mod hover;
mod names;
pub mod navigation;
mod numbering;
pub mod origin;
pub mod rename;
pub mod selection;
pub mod signature;
pub mod symbols;
pub mod tokens;
