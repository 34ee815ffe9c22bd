//! Steps through the tokens of one statement.

use std::str::FromStr;

use lowerlens_syntax::mir::{Token, TokenKind};
use lowerlens_syntax::{Code, Diagnostic, TextRange};

use super::{Parsed, Reader, Stop};
use crate::mir::{Element, Llt, Word};

impl<'a> Reader<'a> {
    pub(super) fn error(&mut self, code: Code, range: TextRange, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(code, range, message));
    }

    pub(super) fn fail<T>(&mut self, range: TextRange, message: impl Into<String>) -> Parsed<T> {
        self.error(Code::SYNTAX, range, message);
        Err(Stop)
    }

    /// Reports that `what` does not stand at the cursor.
    pub(super) fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        match self.tokens.get(self.at) {
            Some(token) => {
                let found = &self.text[token.range];
                let found = &found[..found.floor_char_boundary(40)];
                self.fail(token.range, format!("expected {what}, found `{found}`"))
            }
            None => self.fail(self.previous(), format!("expected {what} before the line ends")),
        }
    }

    /// The end of the statement reads as a line end.
    pub(super) fn kind(&self) -> TokenKind {
        self.kind_at(self.at)
    }

    pub(super) fn kind_at(&self, index: usize) -> TokenKind {
        self.tokens.get(index).map_or(TokenKind::Newline, |token| token.kind)
    }

    pub(super) fn at_end(&self) -> bool {
        self.at >= self.tokens.len()
    }

    pub(super) fn spelling(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |token| &self.text[token.range])
    }

    pub(super) fn previous(&self) -> TextRange {
        self.tokens[self.at.saturating_sub(1)].range
    }

    /// From the token at `start` to the last one read.
    pub(super) fn since(&self, start: usize) -> TextRange {
        self.tokens[start].range.cover(self.previous())
    }

    /// The text that was read from the token at `start` on, if any was.
    pub(super) fn word_since(&mut self, start: usize) -> Option<Word> {
        (self.at > start).then(|| self.intern(self.since(start)))
    }

    pub(super) fn intern(&mut self, range: TextRange) -> Word {
        self.function.words.intern(&self.text[range])
    }

    /// The cursor must not be at the end.
    pub(super) fn bump(&mut self) -> Token {
        self.at += 1;
        self.tokens[self.at - 1]
    }

    pub(super) fn eat(&mut self, kind: TokenKind) -> bool {
        let found = self.kind() == kind;
        self.at += usize::from(found);
        found
    }

    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.spelling() == word;
        self.at += usize::from(found);
        found
    }

    /// Takes the word at the cursor if `table` has it.
    pub(super) fn eat_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        if self.kind() != TokenKind::Word {
            return None;
        }
        let spelling = self.spelling();
        let &(_, value) = table.iter().find(|(word, _)| *word == spelling)?;
        self.at += 1;
        Some(value)
    }

    pub(super) fn expect(&mut self, kind: TokenKind, what: &str) -> Parsed<Token> {
        if self.kind() == kind { Ok(self.bump()) } else { self.expected(what) }
    }

    pub(super) fn expect_end(&mut self, otherwise: &str) -> Parsed<()> {
        if self.at_end() { Ok(()) } else { self.expected(otherwise) }
    }

    /// A decimal or hexadecimal number that fits `T`.
    pub(super) fn number<T: TryFrom<i128>>(&mut self, what: &str) -> Parsed<T> {
        let value = match self.kind() {
            TokenKind::Integer => self.spelling().parse().ok(),
            TokenKind::Hex => i128::from_str_radix(&self.spelling()[2..], 16).ok(),
            _ => return self.expected(what),
        };
        let range = self.bump().range;
        match value.map(T::try_from) {
            Some(Ok(value)) => Ok(value),
            _ => self.fail(range, format!("this number is out of range for {what}")),
        }
    }

    /// An optional `+ 8` or `- 8`.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        if self.eat(TokenKind::Plus) {
            self.number("an offset")
        } else if self.eat(TokenKind::Minus) {
            Ok(self.number::<i64>("an offset")?.wrapping_neg())
        } else {
            Ok(0)
        }
    }

    /// Passes a parenthesis whose grammar does not matter here, and resolves the names in it.
    pub(super) fn parenthesis(&mut self) -> Parsed<()> {
        self.expect(TokenKind::LeftParen, "`(`")?;
        let mut depth = 1;
        while depth > 0 {
            match self.kind() {
                TokenKind::Newline | TokenKind::Error => return self.expected("`)`"),
                TokenKind::LeftParen => depth += 1,
                TokenKind::RightParen => depth -= 1,
                _ => {}
            }
            let token = self.bump();
            self.mention(token);
        }
        Ok(())
    }

    pub(super) fn ty(&mut self) -> Parsed<Llt> {
        let start = self.at;
        if !self.eat(TokenKind::Less) {
            return Ok(Llt { element: self.element()?, lanes: 0, scalable: false });
        }
        let scalable = self.eat_word("vscale");
        if scalable && !self.eat_word("x") {
            return self.expected("`x`, as in `<vscale x 2 x s32>`");
        }
        let lanes: u16 = self.number("a number of lanes")?;
        if !self.eat_word("x") {
            return self.expected("`x`, as in `<2 x s32>`");
        }
        let element = self.element()?;
        self.expect(TokenKind::Greater, "`>`")?;
        if lanes == 0 || element == Element::Scalar(0) {
            return self.fail(self.since(start), "a vector cannot be empty");
        }
        Ok(Llt { element, lanes, scalable })
    }

    fn element(&mut self) -> Parsed<Element> {
        let element = match self.spelling().split_at_checked(1) {
            Some(("s", bits)) => u16::from_str(bits).ok().map(|bits| Element::Scalar(bits.into())),
            Some(("p", space)) => {
                space.parse().ok().filter(|&it| it < 1 << 24).map(Element::Pointer)
            }
            _ => None,
        };
        self.at += usize::from(element.is_some());
        element.map_or_else(|| self.expected("a type such as `s32`, `p1` or `<2 x s16>`"), Ok)
    }
}
