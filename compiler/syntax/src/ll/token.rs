//! The lexer for LLVM IR.

use logos::{Lexer, Logos};

use crate::{TextRange, offset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    pub first_on_line: bool,
    pub range: TextRange,
}

#[derive(Default)]
pub struct Strings {
    end_with_line: bool,
}

/// Keywords and primitive types are all [`TokenKind::Word`]s.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[logos(extras = Strings, skip r"[ \t\x00\u{feff}]+")]
#[logos(subpattern name = r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")]
pub enum TokenKind {
    #[regex(r"[a-zA-Z_][a-zA-Z0-9_]*")]
    Word,
    /// A name or string with its colon: a block's label, or a field such as `line:`.
    #[regex(r"[-a-zA-Z$._0-9]+:")]
    Label,
    /// `%x`, `%0`, `%"x"`
    #[regex(r"%((?&name)|[0-9]+)")]
    #[token("%\"", |lexer| quoted(lexer, TokenKind::Local))]
    Local,
    /// `@x`, `@0`, `@"x"`
    #[regex(r"@((?&name)|[0-9]+)")]
    #[token("@\"", |lexer| quoted(lexer, TokenKind::Global))]
    Global,
    /// `$x`, `$"x"`
    #[regex(r"\$(?&name)")]
    #[token("$\"", |lexer| quoted(lexer, TokenKind::Comdat))]
    Comdat,
    /// `!dbg`, `!DILocation`
    #[regex(r"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")]
    MetadataName,
    /// `!0`
    #[regex(r"![ \t]*[0-9]+")]
    MetadataId,
    /// `#0`
    #[regex(r"#[0-9]+")]
    AttributeGroup,
    /// `#dbg_value`
    #[regex(r"#[a-zA-Z_][a-zA-Z0-9_]*")]
    DebugRecord,
    /// `^0`
    #[regex(r"\^[0-9]+")]
    SummaryId,
    /// `-12`, `u0xFF`, `s0xFF`
    #[regex(r"-?[0-9]+")]
    #[regex(r"[us]0x[0-9a-fA-F]+")]
    Integer,
    /// `1.5e3`, `0x3FF0000000000000`, `0xH3C00`
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    #[regex(r"0x[KLMHR]?[0-9a-fA-F]+")]
    Float,
    /// With its quotes. The `c` or `!` before a string is a token of its own.
    #[token("\"", |lexer| quoted(lexer, TokenKind::String))]
    String,
    #[token("=")]
    Equal,
    #[token(",")]
    Comma,
    #[token("*")]
    Star,
    #[token("|")]
    Bar,
    #[token(":")]
    Colon,
    #[token("!")]
    Bang,
    #[token("...")]
    Ellipsis,
    #[token("(")]
    LParen,
    #[token(")")]
    RParen,
    #[token("[")]
    LBracket,
    #[token("]")]
    RBracket,
    #[token("{")]
    LBrace,
    #[token("}")]
    RBrace,
    #[token("<")]
    Less,
    #[token(">")]
    Greater,
    /// A string or quoted name without its closing quote, up to the end of its line.
    UnclosedString,
    /// A `/*` without its `*/`, up to the end of the item.
    UnclosedComment,
    /// A character with which no token starts.
    Invalid,
    /// What [`super::Tree::kind`] gives past the last token.
    End,
    /// Never among a tree's tokens.
    #[token(";", line_comment)]
    #[token("/*", block_comment)]
    Comment,
    /// Never among a tree's tokens.
    #[regex(r"[\r\n][\r\n \t]*")]
    Newline,
}

impl TokenKind {
    /// How the token changes the depth of brackets.
    pub fn nesting(self) -> i32 {
        match self {
            Self::LParen | Self::LBracket | Self::LBrace | Self::Less => 1,
            Self::RParen | Self::RBracket | Self::RBrace | Self::Greater => -1,
            _ => 0,
        }
    }
}

fn rest_of_line(rest: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())
}

fn quoted(lexer: &mut Lexer<'_, TokenKind>, kind: TokenKind) -> TokenKind {
    let rest = lexer.remainder().as_bytes();
    let end = if lexer.extras.end_with_line {
        memchr::memchr3(b'"', b'\n', b'\r', rest).filter(|&end| rest[end] == b'"')
    } else {
        memchr::memchr(b'"', rest)
    };
    let (length, kind) = match end {
        Some(end) if kind == TokenKind::String && rest.get(end + 1) == Some(&b':') => {
            (end + 2, TokenKind::Label)
        }
        Some(end) => (end + 1, kind),
        None => (rest_of_line(rest), TokenKind::UnclosedString),
    };
    lexer.bump(length);
    kind
}

fn line_comment(lexer: &mut Lexer<'_, TokenKind>) {
    lexer.bump(rest_of_line(lexer.remainder().as_bytes()));
}

fn block_comment(lexer: &mut Lexer<'_, TokenKind>) -> TokenKind {
    let rest = lexer.remainder();
    let (length, kind) = match rest.find("*/") {
        Some(end) => (end + 2, TokenKind::Comment),
        None => (rest.len(), TokenKind::UnclosedComment),
    };
    lexer.bump(length);
    kind
}

/// The tokens and the comments of `text`.
///
/// A string may span lines. But if that leaves one unclosed, a quote is missing somewhere, and
/// ending each string with its line finds the place.
pub(super) fn lex(text: &str) -> (Vec<Token>, Vec<TextRange>) {
    let mut strings = Strings::default();
    'attempt: loop {
        let is_last_attempt = strings.end_with_line;
        let mut lexer = TokenKind::lexer_with_extras(text, strings);
        let mut tokens = Vec::with_capacity(text.len() / 5);
        let mut comments = Vec::new();
        let mut first_on_line = true;
        while let Some(kind) = lexer.next() {
            let span = lexer.span();
            let range = TextRange::new(offset(span.start), offset(span.end));
            match kind.unwrap_or(TokenKind::Invalid) {
                TokenKind::Newline => first_on_line = true,
                TokenKind::Comment => comments.push(range),
                TokenKind::UnclosedString if !is_last_attempt => {
                    strings = Strings { end_with_line: true };
                    continue 'attempt;
                }
                kind => {
                    tokens.push(Token { kind, first_on_line, range });
                    first_on_line = false;
                }
            }
        }
        return (tokens, comments);
    }
}
