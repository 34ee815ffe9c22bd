//! Open documents, and incremental queries over them.
//!
//! A document is a rope cut into items, each a salsa input. An edit changes only the items that it
//! touches, and an edit inside a body leaves the module's summary as it was, so nothing runs again
//! but the queries of that function.

mod document;
mod inputs;
mod passes;
mod queries;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;

pub use document::{Document, MAX_DOCUMENT_BYTES, TooLarge};
pub use passes::{Declined, Processor};
pub use snapshot::{Item, Module, Snapshot, Superseded};
pub use text::{Encoding, Position, Text};
