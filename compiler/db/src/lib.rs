//! Incremental queries over open documents.
