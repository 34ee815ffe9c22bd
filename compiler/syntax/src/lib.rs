//! Text to items, and items to tokens and trees, for LLVM IR and Machine IR. Nothing here fails,
//! and nothing here knows the grammar of operands: that is the readers' job in `lowerlens-ir`.
//!
//! All offsets count bytes from the start of an item.

mod clue;
mod cut;
mod diagnostic;
mod lines;
pub mod ll;
pub mod mir;
mod module;
mod name;
mod outline;
mod source;
#[cfg(test)]
mod tests;

pub use clue::{Clue, Clues, ItemClues};
pub use cut::{Cutter, Foreign, ItemKind, Language, Piece, cut, part_name};
pub use diagnostic::{Code, Diagnostic, Place, Related, Severity};
pub use lines::{LineIndex, lines};
pub use module::{ModuleKind, ModuleSpan, modules};
pub use name::{Name, Space, Symbol, escape, unescape};
pub use outline::{EntityKind, Outline, OutlineEntity};
pub use source::{EntityId, Index, ItemId, PlainSource, Source};
pub use text_size::{TextRange, TextSize};

/// A byte offset as a [`TextSize`]. Documents are refused long before they could overflow one.
pub fn offset(bytes: usize) -> TextSize {
    TextSize::new(bytes as u32)
}
