//! Divides a function's body into statements, without reading their operands.
//!
//! Valid code is divided exactly, however it is spread over lines. In broken code, a line that
//! starts like a statement is one, whatever brackets are still open. A line that starts with an
//! unknown word stays with the statement before it, where the reader will find it.

use std::ops::Range;

use super::{TokenKind, Tree};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub kind: StatementKind,
    /// Never empty.
    pub tokens: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    Label,
    Instruction,
    DebugRecord,
    UseListOrder,
}

/// Whether an instruction can start with `word`.
#[rustfmt::skip]
pub fn is_opcode(word: &str) -> bool {
    matches!(
        word,
        "ret" | "br" | "switch" | "indirectbr" | "invoke" | "callbr" | "resume" | "catchswitch"
            | "catchret" | "cleanupret" | "unreachable"
            | "fneg" | "add" | "fadd" | "sub" | "fsub" | "mul" | "fmul" | "udiv" | "sdiv" | "fdiv"
            | "urem" | "srem" | "frem" | "shl" | "lshr" | "ashr" | "and" | "or" | "xor"
            | "extractelement" | "insertelement" | "shufflevector" | "extractvalue" | "insertvalue"
            | "alloca" | "load" | "store" | "fence" | "cmpxchg" | "atomicrmw" | "getelementptr"
            | "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp"
            | "sitofp" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast"
            | "icmp" | "fcmp" | "phi" | "select" | "freeze" | "va_arg" | "landingpad" | "catchpad"
            | "cleanuppad" | "call" | "tail" | "musttail" | "notail"
    )
}

/// The kind of statement that starts at `token`, which is inside `depth` brackets.
pub(super) fn start(tree: &Tree<'_>, token: usize, depth: i32) -> Option<StatementKind> {
    let starts_line = |token: usize| tree.tokens.get(token).is_none_or(|token| token.first_on_line);
    match tree.kind(token) {
        TokenKind::Local if tree.kind(token + 1) == TokenKind::Equal => {
            Some(StatementKind::Instruction)
        }
        TokenKind::Label if depth <= 0 || starts_line(token) && starts_line(token + 1) => {
            Some(StatementKind::Label)
        }
        TokenKind::DebugRecord => Some(StatementKind::DebugRecord),
        TokenKind::Word if depth <= 0 || starts_line(token) => match tree.spelling(token) {
            "uselistorder" => Some(StatementKind::UseListOrder),
            word if is_opcode(word) && !continues(tree, token) && !is_constant(tree, token) => {
                Some(StatementKind::Instruction)
            }
            _ => None,
        },
        _ => None,
    }
}

/// Whether the opcode belongs to what comes before it: `%x = add`, `tail call`, `atomicrmw add`.
fn continues(tree: &Tree<'_>, opcode: usize) -> bool {
    let before = opcode - 1;
    match tree.kind(before) {
        TokenKind::Equal => true,
        TokenKind::Word => {
            matches!(tree.spelling(before), "tail" | "musttail" | "notail" | "atomicrmw")
                || tree.is_word(before, "volatile") && tree.is_word(before - 1, "atomicrmw")
        }
        _ => false,
    }
}

/// Whether the opcode starts a constant expression, whose operands are in parentheses.
fn is_constant(tree: &Tree<'_>, opcode: usize) -> bool {
    let is_compare = matches!(tree.spelling(opcode), "icmp" | "fcmp");
    let mut next = opcode + 1 + usize::from(is_compare);
    while matches!(tree.spelling(next), "inbounds" | "nuw" | "nsw" | "nusw" | "exact" | "inrange") {
        next += 1;
    }
    tree.kind(next) == TokenKind::LParen
}

/// The statements in `tokens`, which follow a body's `{`, and the `}` that ends them.
///
/// That is the last brace which nothing in its statement opened, so a stray one costs only its
/// own statement.
pub(super) fn split(tree: &Tree<'_>, tokens: Range<usize>) -> (Vec<Statement>, Option<usize>) {
    let mut statements: Vec<Statement> = Vec::new();
    let (mut depth, mut braces) = (0, 0);
    let (mut unmatched, mut alone_on_line) = (None, None);
    for token in tokens.clone() {
        let last = statements.last().map(|statement| statement.kind);
        let follows_label = matches!(last, None | Some(StatementKind::Label));
        let kind =
            start(tree, token, depth).or(follows_label.then_some(StatementKind::Instruction));
        if let Some(kind) = kind {
            if let Some(last) = statements.last_mut() {
                last.tokens.end = token;
            }
            statements.push(Statement { kind, tokens: token..tokens.end });
            (depth, braces, alone_on_line) = (0, 0, None);
            if kind != StatementKind::UseListOrder {
                unmatched = unmatched.filter(|&brace: &usize| tree.tokens[brace].first_on_line);
            }
        }
        match tree.kind(token) {
            TokenKind::LBrace => braces += 1,
            TokenKind::RBrace if braces == 0 => unmatched = Some(token),
            TokenKind::RBrace => {
                braces -= 1;
                if tree.tokens[token].first_on_line {
                    alone_on_line = Some(token);
                }
            }
            _ => {}
        }
        depth += tree.kind(token).nesting();
    }
    let close = unmatched.or(alone_on_line);
    if let Some(close) = close {
        statements.truncate(statements.partition_point(|statement| statement.tokens.start < close));
        if let Some(last) = statements.last_mut() {
            last.tokens.end = close;
        }
    }
    (statements, close)
}
