//! A machine function as flat arrays.

use std::ops::Range;

use smol_str::SmolStr;
use text_size::TextRange;

use super::token::{Token, TokenKind, tokens};
use super::yaml::{Node, NodeKind, Yaml};
use crate::Symbol;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    pub yaml: Yaml,
    /// The value of `name:`, and its range inside any quotes.
    pub name: Option<(SmolStr, TextRange)>,
    /// The lines of the `body:` block. A quoted body with escapes or line breaks is not read.
    pub body: Option<TextRange>,
    /// The body's tokens, without comments and line ends.
    pub tokens: Vec<Token>,
    /// The body's comments. The wrapper's are in `yaml`.
    pub comments: Vec<TextRange>,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub kind: StatementKind,
    /// From the first token to the last. A statement never spans lines.
    pub range: TextRange,
    tokens: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    /// `bb.1.name (attributes):`, which starts a block.
    Label,
    Successors,
    Liveins,
    Instruction(Bundling),
    /// The `}` that closes a bundle.
    BundleEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bundling {
    Alone,
    /// Followed by `{`, which is no part of the statement.
    Head,
    Inside,
}

/// Where an instruction's `debug-location !N` stands or would stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugLocationSlot {
    /// The text to replace: the present clause with the comma before it, or an empty range.
    pub range: TextRange,
    /// What to write before `debug-location`.
    pub separator: &'static str,
}

fn name(root: &Node<'_>) -> Option<(SmolStr, TextRange)> {
    root.get("name").and_then(|name| Some((name.value()?.into(), name.content()?)))
}

impl Tree {
    /// What a machine function defines, at much less cost than its tree.
    pub fn symbol(text: &str) -> Option<Symbol> {
        name(&Yaml::new(text).root(text)).map(|(name, _)| Symbol::of_machine_function(&name))
    }

    /// Reads one YAML document, with or without its `---` line.
    pub fn new(text: &str) -> Self {
        let yaml = Yaml::new(text);
        let root = yaml.root(text);
        let name = name(&root);
        let is_literal = |body: &Node<'_>| {
            body.kind() != NodeKind::Quoted || !text[body.range()].contains(['\\', '\n'])
        };
        let body = root.get("body").filter(is_literal).and_then(Node::content);
        let mut tree =
            Self { yaml, name, body, tokens: vec![], comments: vec![], statements: vec![] };
        if let Some(body) = body {
            tree.read_body(text, body);
        }
        tree
    }

    fn read_body(&mut self, text: &str, body: TextRange) {
        self.tokens.reserve(usize::from(body.len()) / 6);
        let (mut first, mut in_bundle) = (0, false);
        let (mut depth, mut in_label) = (0_u32, false);
        for token in tokens(text, body) {
            let starts = first == self.tokens.len();
            let mut bundling = if in_bundle { Bundling::Inside } else { Bundling::Alone };
            let ends = match token.kind {
                TokenKind::Comment => {
                    self.comments.push(token.range);
                    continue;
                }
                TokenKind::Newline => true,
                TokenKind::LeftBrace if depth == 0 && !starts && !in_bundle && !in_label => {
                    (bundling, in_bundle) = (Bundling::Head, true);
                    true
                }
                kind => {
                    self.tokens.push(token);
                    match kind {
                        TokenKind::Label if starts => (in_label, in_bundle) = (true, false),
                        TokenKind::RightBrace if starts => in_bundle = false,
                        TokenKind::LeftParen => depth += 1,
                        TokenKind::RightParen => depth = depth.saturating_sub(1),
                        _ => {}
                    }
                    (kind == TokenKind::RightBrace && starts)
                        || (kind == TokenKind::Colon && in_label)
                }
            };
            if ends {
                self.end_statement(text, first, bundling);
                (first, depth, in_label) = (self.tokens.len(), 0, false);
            }
        }
        self.end_statement(text, first, if in_bundle { Bundling::Inside } else { Bundling::Alone });
    }

    fn end_statement(&mut self, text: &str, first: usize, bundling: Bundling) {
        let (Some(start), Some(end)) = (self.tokens.get(first), self.tokens.last()) else { return };
        let kind = match (start.kind, &text[start.range]) {
            (TokenKind::Label, _) => StatementKind::Label,
            (TokenKind::RightBrace, _) => StatementKind::BundleEnd,
            (_, "successors") => StatementKind::Successors,
            (_, "liveins") => StatementKind::Liveins,
            _ => StatementKind::Instruction(bundling),
        };
        let tokens = first as u32..self.tokens.len() as u32;
        self.statements.push(Statement { kind, range: start.range.cover(end.range), tokens });
    }

    pub fn tokens_of(&self, statement: &Statement) -> &[Token] {
        &self.tokens[statement.tokens.start as usize..statement.tokens.end as usize]
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Statement> {
        self.statements.iter().filter(|it| matches!(it.kind, StatementKind::Instruction(_)))
    }

    /// An instruction's opcode: the first word after its results that is no flag.
    pub fn opcode(&self, text: &str, instruction: &Statement) -> Option<Token> {
        let tokens = self.tokens_of(instruction);
        let results = tokens.iter().position(|token| token.kind == TokenKind::Equals);
        tokens[results.map_or(0, |equals| equals + 1)..]
            .iter()
            .take_while(|token| token.kind == TokenKind::Word)
            .find(|token| !INSTRUCTION_FLAGS.contains(&&text[token.range]))
            .copied()
    }

    pub fn debug_location(&self, text: &str, instruction: &Statement) -> DebugLocationSlot {
        let tokens = self.tokens_of(instruction);
        let memory = tokens.iter().position(|token| token.kind == TokenKind::ColonColon);
        let tokens = &tokens[..memory.unwrap_or(tokens.len())];
        let clause = tokens.iter().position(|token| &text[token.range] == "debug-location");
        let before = &tokens[..clause.unwrap_or(tokens.len())];
        let last = before.iter().rfind(|token| token.kind != TokenKind::Comma).copied();
        let start = last.map_or(instruction.range.start(), |token| token.range.end());
        let end = tokens.last().map_or(start, |token| token.range.end());
        let separator = if last == self.opcode(text, instruction) { " " } else { ", " };
        DebugLocationSlot { range: TextRange::new(start, end), separator }
    }

    /// Each `@name` and `!N` in the wrapper and the body.
    pub fn mentions<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Token> {
        let all = self.wrapper_tokens(text).chain(self.tokens.iter().copied());
        all.filter(|token| matches!(token.kind, TokenKind::Global | TokenKind::Metadata))
    }

    /// The tokens of the wrapper's quoted scalars, which hold MIR: `'$sgpr0'`, `'!12'`.
    pub fn wrapper_tokens<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Token> {
        self.yaml
            .nodes(text)
            .filter(|node| {
                node.kind() == NodeKind::Quoted && !matches!(node.key(), "name" | "body")
            })
            .filter_map(|node| node.content())
            .flat_map(|content| tokens(text, content))
    }
}

/// The words that may stand before an opcode, in the order in which LLVM prints them.
pub const INSTRUCTION_FLAGS: [&str; 21] = [
    "frame-setup",
    "frame-destroy",
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "reassoc",
    "nuw",
    "nsw",
    "exact",
    "nofpexcept",
    "nomerge",
    "unpredictable",
    "noconvergent",
    "nneg",
    "disjoint",
    "nusw",
    "samesign",
    "inbounds",
];
