//! The syntax of LLVM IR: an item's tokens, its entities, and its functions' statements.

mod statement;
mod token;
mod tree;

pub use statement::{Statement, StatementKind, is_opcode};
pub use token::{Token, TokenKind};
pub use tree::{Body, Entity, Tree};
