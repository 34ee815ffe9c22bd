//! The syntax of one machine function: its YAML document, and the tokens, blocks and
//! instructions of its body. It knows no operand grammar and never fails.

#[cfg(test)]
mod tests;
mod token;
mod tree;
mod yaml;

pub use token::{Token, TokenKind, is_name_byte, tokens};
pub use tree::{Bundling, DebugLocationSlot, INSTRUCTION_FLAGS, Statement, StatementKind, Tree};
pub use yaml::{Node, NodeKind, Yaml};
