//! What could come next in a half-typed statement. The reader runs on the tokens before the cursor,
//! and notes what each rule looks for when they run out.

use lowerlens_syntax::ll::{StatementKind, TokenKind, Tree};
use lowerlens_syntax::{Name, TextRange, TextSize};

use super::body::Body;
use super::cursor::{Mode, Reader};
use crate::ll::dwarf::Vocabulary;
use crate::ll::{Position, Scope, Type};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expectation {
    pub expected: Vec<Expected>,
    /// The innermost call whose parentheses hold the cursor.
    pub call: Option<CallSite>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expected {
    /// A new top-level entity.
    Entity,
    /// An opcode, after `%name =` or at the start of a statement.
    Opcode,
    Keyword(&'static str),
    Type,
    /// An argument or an instruction's result. `Constant` comes with it.
    Value(Type),
    /// A literal, or a global.
    Constant(Type),
    /// A block's `%name`.
    Label,
    /// A function that returns this type, or has it.
    Callee(Type),
    Attribute(Position),
    /// A node or a reference to one.
    Metadata,
    /// The kind of an attachment, such as `!dbg`.
    Attachment,
    /// One of these fields of a node.
    Field(Vec<&'static str>),
    /// One of the named constants of debug info.
    Words(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallSite {
    /// `None` for an indirect call.
    pub callee: Option<Name>,
    pub argument: usize,
}

impl Expected {
    pub(super) fn words(vocabulary: &Vocabulary) -> Self {
        Self::Words(
            vocabulary.words().map(|(word, _)| format!("{}{word}", vocabulary.prefix)).collect(),
        )
    }
}

/// What could stand at `at`, in place of any word or name that is being typed there.
pub fn expectation(tree: &Tree<'_>, scope: &dyn Scope, at: TextSize) -> Expectation {
    let mut cut = tree.tokens.partition_point(|token| token.range.start() < at);
    let only = |expected| Expectation { expected: vec![expected], call: None };
    if let Some(last) = cut.checked_sub(1).map(|last| tree.tokens[last]) {
        let is_closed = last.kind.nesting() != 0
            || matches!(last.kind, TokenKind::Comma | TokenKind::Equal | TokenKind::Label);
        cut -= usize::from(last.range.end() > at || last.range.end() == at && !is_closed);
    }
    let Some(entity) = tree.entities.iter().rfind(|entity| entity.tokens.start < cut) else {
        return only(Expected::Entity);
    };
    let gap = &tree.text[TextRange::new(tree.tokens[cut - 1].range.end(), at)];
    let is_on_new_line = gap.contains(['\n', '\r']);
    let mut reader = Reader::new(tree, scope, Mode::Check);
    let (is_whole, next) = match &entity.body {
        Some(body) if body.close.is_some_and(|close| close < cut) => return only(Expected::Entity),
        Some(body) if body.open < cut => {
            let statements = &tree.statements[body.statements.clone()];
            let statement = statements.iter().rfind(|statement| statement.tokens.start < cut);
            let Some(statement) = statement.filter(|it| it.kind != StatementKind::Label) else {
                return only(Expected::Opcode);
            };
            let mut body = Body::start(&mut reader, entity, 0);
            body.reader.probe = Some(Expectation::default());
            body.reader.enter(statement.tokens.start..cut);
            (body.instruction().is_ok(), Expected::Opcode)
        }
        _ => {
            reader.probe = Some(Expectation::default());
            reader.enter(entity.tokens.start..cut);
            (reader.entity(entity.kind).is_ok(), Expected::Entity)
        }
    };
    let mut found = reader.probe.unwrap_or_default();
    if is_on_new_line && (is_whole || found.expected.is_empty()) {
        return only(next);
    }
    found.expected.dedup();
    found
}
