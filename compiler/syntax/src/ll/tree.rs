//! An IR item as flat arrays, and its division into entities.

use std::ops::Range;

use super::statement::{self, Statement};
use super::token::{Token, TokenKind, lex};
use crate::{EntityKind, Name, Space, Symbol, TextRange, TextSize};

/// Ranges of `usize` index `tokens`, or `statements` where they say so.
#[derive(Clone, Debug)]
pub struct Tree<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token>,
    pub comments: Vec<TextRange>,
    /// They cover the tokens, and none is empty.
    pub entities: Vec<Entity>,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity {
    pub kind: EntityKind,
    pub tokens: Range<usize>,
    /// The token that it defines.
    pub name: Option<usize>,
    pub body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body {
    /// The `{`.
    pub open: usize,
    /// The `}`, which a half-typed function lacks.
    pub close: Option<usize>,
    /// Indexes the tree's statements, which cover the tokens between the braces.
    pub statements: Range<usize>,
}

impl<'a> Tree<'a> {
    pub fn new(text: &'a str) -> Self {
        let (tokens, comments) = lex(text);
        let mut tree =
            Self { text, tokens, comments, entities: Vec::new(), statements: Vec::new() };
        let mut start = 0;
        while start < tree.tokens.len() {
            let entity = tree.entity_at(start);
            start = entity.tokens.end;
            tree.entities.push(entity);
        }
        tree
    }

    /// The kind of a token, or [`TokenKind::End`] past the last.
    #[inline]
    pub fn kind(&self, token: usize) -> TokenKind {
        self.tokens.get(token).map_or(TokenKind::End, |token| token.kind)
    }

    /// The text of a token, or nothing past the last.
    #[inline]
    pub fn spelling(&self, token: usize) -> &'a str {
        self.tokens.get(token).map_or("", |token| &self.text[token.range])
    }

    #[inline]
    pub fn is_word(&self, token: usize, word: &str) -> bool {
        self.kind(token) == TokenKind::Word && self.spelling(token) == word
    }

    /// The text that some tokens span. There must be at least one.
    pub fn range(&self, tokens: Range<usize>) -> TextRange {
        self.tokens[tokens.start].range.cover(self.tokens[tokens.end - 1].range)
    }

    /// The name in a label or in a token with a sigil.
    #[inline]
    pub fn name(&self, token: usize) -> Option<Name> {
        let spelling = self.spelling(token);
        match self.kind(token) {
            TokenKind::Label => Some(Name::parse(&spelling[..spelling.len() - 1])),
            kind => space(kind).map(|_| Name::parse(spelling[1..].trim_ascii_start())),
        }
    }

    /// The top-level name that a token would stand for. `%x` is taken as a type.
    pub fn symbol(&self, token: usize) -> Option<Symbol> {
        match self.kind(token) {
            // `!dbg` and `!DILocation` name nothing; named metadata is defined but never used.
            TokenKind::MetadataName if self.kind(token + 1) != TokenKind::Equal => None,
            kind => Some(Symbol::new(space(kind)?, self.name(token)?)),
        }
    }

    pub fn defined_symbol(&self, entity: &Entity) -> Option<Symbol> {
        self.symbol(entity.name?)
    }

    /// The token that holds `at`, or else the one that ends there.
    pub fn token_at(&self, at: TextSize) -> Option<usize> {
        let index =
            self.tokens.partition_point(|token| token.range.start() <= at).checked_sub(1)?;
        self.tokens[index].range.contains_inclusive(at).then_some(index)
    }

    /// The kind of entity that can only start at this token.
    #[inline]
    fn entity_start(&self, token: usize) -> Option<EntityKind> {
        let is_assigned = || self.kind(token + 1) == TokenKind::Equal;
        Some(match self.kind(token) {
            TokenKind::Word => match self.spelling(token) {
                "define" => EntityKind::Function,
                "declare" => EntityKind::Declaration,
                "attributes" => EntityKind::Attributes,
                "source_filename" => EntityKind::SourceFilename,
                "module" => EntityKind::ModuleAsm,
                "uselistorder" | "uselistorder_bb" => EntityKind::UseListOrder,
                "target" if self.is_word(token + 1, "triple") => EntityKind::Triple,
                "target" if self.is_word(token + 1, "datalayout") => EntityKind::DataLayout,
                _ => return None,
            },
            TokenKind::Local if is_assigned() && self.is_word(token + 2, "type") => {
                EntityKind::Type
            }
            TokenKind::Global if is_assigned() => EntityKind::Global,
            TokenKind::Comdat if is_assigned() => EntityKind::Comdat,
            TokenKind::MetadataId if is_assigned() => EntityKind::Metadata,
            TokenKind::MetadataName if is_assigned() => EntityKind::NamedMetadata,
            TokenKind::SummaryId if is_assigned() => EntityKind::Summary,
            _ => return None,
        })
    }

    fn entity_at(&mut self, start: usize) -> Entity {
        let kind = self.entity_start(start).unwrap_or(EntityKind::Unknown);
        // A body may hold `uselistorder`, so only its brace can end a function before one.
        let starts_next = |&token: &usize| {
            self.entity_start(token).is_some_and(|next| {
                next != EntityKind::UseListOrder || kind != EntityKind::Function
            })
        };
        let end = (start + 1..self.tokens.len()).find(starts_next).unwrap_or(self.tokens.len());
        let name = match kind {
            EntityKind::Function | EntityKind::Declaration => self.function_name(start..end),
            EntityKind::Attributes => {
                (self.kind(start + 1) == TokenKind::AttributeGroup).then_some(start + 1)
            }
            EntityKind::Unknown => None,
            _ => space(self.kind(start)).map(|_| start),
        };
        let mut entity = Entity { kind, tokens: start..end, name, body: None };
        if kind == EntityKind::Function
            && let Some(open) = self.body_start(start..end, name)
        {
            let first = self.statements.len();
            let (statements, close) = statement::split(self, open + 1..end);
            self.statements.extend(statements);
            entity.tokens.end = close.map_or(end, |close| close + 1);
            entity.body = Some(Body { open, close, statements: first..self.statements.len() });
        }
        entity
    }

    /// The first global in a header. One in the body of a nameless function does not count.
    fn function_name(&self, tokens: Range<usize>) -> Option<usize> {
        tokens
            .take_while(|&token| !self.surely_opens_body(token))
            .find(|&token| self.kind(token) == TokenKind::Global)
    }

    fn surely_opens_body(&self, token: usize) -> bool {
        self.kind(token) == TokenKind::LBrace && statement::start(self, token + 1, 0).is_some()
    }

    /// A header holds braces too: in types, in `!{}`, and in prefix and prologue data.
    fn body_start(&self, tokens: Range<usize>, name: Option<usize>) -> Option<usize> {
        let mut depth = 0;
        let mut last_outermost = None;
        for token in tokens {
            let kind = self.kind(token);
            if self.surely_opens_body(token) {
                return Some(token);
            }
            if kind == TokenKind::LBrace
                && depth <= 0
                && name.is_none_or(|name| name < token)
                && self.kind(token - 1) != TokenKind::Bang
            {
                if self.tokens.get(token + 1).is_none_or(|next| next.first_on_line) {
                    return Some(token);
                }
                last_outermost = Some(token);
            }
            depth += kind.nesting();
        }
        last_outermost
    }
}

fn space(kind: TokenKind) -> Option<Space> {
    Some(match kind {
        TokenKind::Global => Space::Global,
        TokenKind::Local => Space::Type,
        TokenKind::Comdat => Space::Comdat,
        TokenKind::MetadataId | TokenKind::MetadataName => Space::Metadata,
        TokenKind::AttributeGroup => Space::Attributes,
        TokenKind::SummaryId => Space::Summary,
        _ => return None,
    })
}
