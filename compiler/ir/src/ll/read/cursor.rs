//! The reader's state, and the steps that every rule of the grammar is made of.

use std::fmt::Display;
use std::ops::Range;
use std::str::FromStr;

use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{Code, Diagnostic, Name, Space, Symbol, TextRange};
use strum::IntoEnumIterator;

use super::expect::{Expectation, Expected};
use super::occurrence::{Occurrence, Referent};
use crate::ll::scope::MAX_NESTING;
use crate::ll::{Align, Entry, Quoted, Resolver, Scope, codes};

/// The rule failed, and has reported why.
pub(super) struct Failed;
pub(super) type Read<T> = Result<T, Failed>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// There is no scope: names are not looked up.
    Interface,
    /// Only diagnostics are wanted, so what no check needs is dropped.
    Check,
    /// Everything but occurrences.
    Typed,
    Full,
}

pub(super) struct Reader<'a> {
    pub tree: &'a Tree<'a>,
    pub scope: &'a dyn Scope,
    pub resolver: Resolver<'a>,
    pub mode: Mode,
    pub pos: usize,
    /// The end of the statement or entity, past which no rule sees.
    pub end: usize,
    depth: u32,
    pub diagnostics: Vec<Diagnostic>,
    /// The names of this entity whose meaning their tokens alone do not tell.
    pub marks: Vec<Occurrence>,
    /// The function, the block and the block's token of each `blockaddress` in this entity.
    pub block_addresses: Vec<(Name, Name, TextRange)>,
    /// Collects what the rules look for at `end`.
    pub probe: Option<Expectation>,
}

impl<'a> Reader<'a> {
    pub fn new(tree: &'a Tree<'a>, scope: &'a dyn Scope, mode: Mode) -> Self {
        Self {
            tree,
            scope,
            resolver: Resolver::new(scope),
            mode,
            pos: 0,
            end: 0,
            depth: 0,
            diagnostics: Vec::new(),
            marks: Vec::new(),
            block_addresses: Vec::new(),
            probe: None,
        }
    }

    pub fn enter(&mut self, tokens: Range<usize>) {
        (self.pos, self.end, self.depth) = (tokens.start, tokens.end, 0);
    }

    #[inline]
    pub fn peek(&self, ahead: usize) -> TokenKind {
        let token = self.pos + ahead;
        if token < self.end { self.tree.kind(token) } else { TokenKind::End }
    }

    #[inline]
    pub fn kind(&self) -> TokenKind {
        self.peek(0)
    }

    /// The next token if it is a word; else nothing.
    #[inline]
    pub fn word(&self) -> &'a str {
        if self.kind() == TokenKind::Word { self.tree.spelling(self.pos) } else { "" }
    }

    #[inline]
    pub fn bump(&mut self) -> &'a str {
        self.pos += 1;
        self.tree.spelling(self.pos - 1)
    }

    /// The range of the next token, or of the last if there is none.
    pub fn here(&self) -> TextRange {
        self.tree.tokens[self.pos.min(self.end.max(1) - 1)].range
    }

    pub fn last(&self) -> TextRange {
        self.tree.tokens[self.pos - 1].range
    }

    /// The text from token `start` to the last one read.
    #[inline]
    pub fn since(&self, start: usize) -> TextRange {
        TextRange::new(self.tree.tokens[start].range.start(), self.last().end())
    }

    #[inline]
    pub fn want(&mut self, expected: impl FnOnce() -> Expected) {
        if self.pos >= self.end
            && let Some(probe) = &mut self.probe
        {
            probe.expected.push(expected());
        }
    }

    #[inline]
    pub fn want_words(&mut self, words: impl IntoIterator<Item = &'static str>) {
        if self.pos >= self.end
            && let Some(probe) = &mut self.probe
        {
            probe.expected.extend(words.into_iter().map(Expected::Keyword));
        }
    }

    #[inline]
    pub fn eat(&mut self, kind: TokenKind) -> bool {
        let found = self.kind() == kind;
        self.pos += usize::from(found);
        found
    }

    #[inline]
    pub fn eat_word(&mut self, word: &'static str) -> bool {
        self.want(|| Expected::Keyword(word));
        let found = self.word() == word;
        self.pos += usize::from(found);
        found
    }

    /// Reads `, word`.
    pub fn eat_option(&mut self, word: &'static str) -> bool {
        let start = self.pos;
        let found = self.eat(TokenKind::Comma) && self.eat_word(word);
        if !found {
            self.pos = start;
        }
        found
    }

    /// Reads one of an enum's keywords.
    pub fn eat_keyword<K: FromStr + IntoEnumIterator + Into<&'static str>>(&mut self) -> Option<K> {
        self.want_words(K::iter().map(Into::into));
        let keyword = self.word().parse().ok()?;
        self.pos += 1;
        Some(keyword)
    }

    pub fn keyword<K: FromStr + IntoEnumIterator + Into<&'static str>>(&mut self) -> Read<K> {
        self.eat_keyword().ok_or_else(|| {
            let words: Vec<&str> = K::iter().map(Into::into).collect();
            self.expected(format_args!("one of `{}`", words.join("`, `")))
        })
    }

    #[inline]
    pub fn expect(&mut self, kind: TokenKind) -> Read<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(describe(kind))) }
    }

    #[inline]
    pub fn comma(&mut self) -> Read<()> {
        self.expect(TokenKind::Comma)
    }

    pub fn expect_word(&mut self, word: &'static str) -> Read<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(format_args!("`{word}`"))) }
    }

    pub fn expect_end(&mut self) -> Read<()> {
        if self.pos >= self.end { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Reads items with commas between them, and then `close`.
    #[inline]
    pub fn list(
        &mut self,
        close: TokenKind,
        mut item: impl FnMut(&mut Self) -> Read<()>,
    ) -> Read<()> {
        let mut more = !self.eat(close);
        while more {
            item(self)?;
            more = self.continues_list(close)?;
        }
        Ok(())
    }

    /// Reads the comma before another item, or `close`.
    #[inline]
    pub fn continues_list(&mut self, close: TokenKind) -> Read<bool> {
        if self.eat(TokenKind::Comma) {
            Ok(true)
        } else if self.eat(close) {
            Ok(false)
        } else {
            Err(self.expected(format_args!("`,` or {}", describe(close))))
        }
    }

    pub fn in_parens<T>(&mut self, rule: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.expect(TokenKind::LParen)?;
        let value = rule(self)?;
        self.expect(TokenKind::RParen)?;
        Ok(value)
    }

    /// The text may be valid, so this is no error.
    pub fn past_limit(&mut self, what: impl Display) -> Failed {
        let message = format!("{what}, so it is not checked");
        self.diagnostics.push(Diagnostic::warning(codes::PAST_LIMIT, self.here(), message));
        Failed
    }

    /// Runs a rule that may come back to itself.
    #[inline]
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.past_limit(format_args!("this nests more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let value = rule(self);
        self.depth -= 1;
        value
    }

    pub fn string(&mut self) -> Read<Quoted> {
        self.string_text().map(Quoted::new)
    }

    /// What stands between a string's quotes.
    pub fn string_text(&mut self) -> Read<&'a str> {
        self.expect(TokenKind::String)?;
        let spelling = self.tree.spelling(self.pos - 1);
        Ok(&spelling[1..spelling.len() - 1])
    }

    pub fn align(&mut self) -> Read<Align> {
        let align = Align::new(self.number()?).filter(|&align| align <= Align::MAX);
        Ok(align.unwrap_or_else(|| {
            self.error(Code::SYNTAX, self.last(), "an alignment is a power of two, at most 2^32");
            Align::ONE
        }))
    }

    /// Reads a token with a sigil, and gives its name.
    pub fn name(&mut self, kind: TokenKind) -> Read<Name> {
        self.expect(kind)?;
        self.tree.name(self.pos - 1).ok_or(Failed)
    }

    /// Reads a `!0` or a `#0`.
    #[inline]
    pub fn id(&mut self, kind: TokenKind) -> Read<u32> {
        self.expect(kind)?;
        let digits = self.tree.spelling(self.pos - 1)[1..].trim_ascii_start();
        digits.parse().map_err(|_| self.fail(self.last(), "this number does not fit in 32 bits"))
    }

    /// The entry of the name just read, which is reported if the module does not define it.
    #[inline]
    pub fn look_up(&mut self, space: Space, name: Name) -> Option<&'a Entry> {
        let symbol = Symbol::new(space, name);
        let entry = self.scope.entry(&symbol);
        if entry.is_none() {
            self.undefined(&symbol);
        }
        entry
    }

    #[cold]
    pub fn undefined(&mut self, symbol: &Symbol) {
        // A global named `@""` takes the next number, which only the whole module could tell.
        let may_be_unnamed =
            matches!(symbol, Symbol { space: Space::Global, name: Name::Number(_) })
                && self.scope.global(&Name::Text("".into())).is_some();
        if self.mode != Mode::Interface && !may_be_unnamed {
            let what = if symbol.space == Space::Type { "the type " } else { "" };
            let message = format!("{what}`{symbol}` is not defined in this module");
            self.error(Code::UNDEFINED_SYMBOL, self.last(), message);
        }
    }

    #[inline]
    pub fn mark(&mut self, range: TextRange, referent: impl FnOnce() -> Referent) {
        if self.mode == Mode::Full {
            self.marks.push(Occurrence::usage(range, referent()));
        }
    }

    /// Reports an error after which reading goes on.
    #[cold]
    pub fn error(&mut self, code: Code, range: TextRange, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(code, range, message));
    }

    #[cold]
    pub fn fail(&mut self, range: TextRange, message: impl Into<String>) -> Failed {
        self.error(Code::SYNTAX, range, message);
        Failed
    }

    #[cold]
    pub fn expected(&mut self, what: impl Display) -> Failed {
        let message = match self.kind() {
            TokenKind::End => format!("expected {what} after this"),
            TokenKind::UnclosedString => "this string has no closing quote".into(),
            TokenKind::UnclosedComment => "this comment has no closing `*/`".into(),
            _ => {
                let found: String = self.tree.spelling(self.pos).chars().take(40).collect();
                format!("expected {what}, found `{found}`")
            }
        };
        self.fail(self.here(), message)
    }

    /// Keeps, of the diagnostics from `first` on, only the one with which a rule failed. The others
    /// may come of having misread what led up to it.
    pub fn keep_last_diagnostic(&mut self, first: usize) {
        self.diagnostics.drain(first..self.diagnostics.len().saturating_sub(1).max(first));
    }
}

fn describe(kind: TokenKind) -> &'static str {
    match kind {
        TokenKind::Equal => "`=`",
        TokenKind::Comma => "`,`",
        TokenKind::Star => "`*`",
        TokenKind::Colon => "`:`",
        TokenKind::Bang => "metadata",
        TokenKind::LParen => "`(`",
        TokenKind::RParen => "`)`",
        TokenKind::LBracket => "`[`",
        TokenKind::RBracket => "`]`",
        TokenKind::LBrace => "`{`",
        TokenKind::RBrace => "`}`",
        TokenKind::Less => "`<`",
        TokenKind::Greater => "`>`",
        TokenKind::String => "a string",
        TokenKind::Integer => "an integer",
        TokenKind::Local => "a `%` name",
        TokenKind::Global => "an `@` name",
        TokenKind::Comdat => "a `$` name",
        TokenKind::MetadataId => "a node such as `!0`",
        TokenKind::MetadataName => "an attachment such as `!dbg`",
        TokenKind::AttributeGroup => "a group such as `#0`",
        _ => "something else",
    }
}
