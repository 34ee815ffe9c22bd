//! Attributes. The old spellings of `memory` and `captures` are read as the new.

use std::sync::Arc;

use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{Code, Diagnostic, Name, Space, Symbol};

use super::cursor::{Mode, Read, Reader};
use super::expect::Expected;
use crate::ll::*;

const FLOAT_CLASSES: &[&str] = &[
    "all", "nan", "snan", "qnan", "inf", "ninf", "pinf", "norm", "nnorm", "pnorm", "sub", "nsub",
    "psub", "zero", "nzero", "pzero",
];

/// What an attribute from before `memory(..)` allows.
fn old_memory_attribute(word: &str) -> Option<MemoryEffects> {
    let (all, none) = (Access::all(), Access::empty());
    let only = |arg, inaccessible| MemoryEffects {
        other: none,
        locations: [arg, inaccessible, none, none, none],
    };
    Some(match word {
        "readnone" => MemoryEffects::everywhere(none),
        "readonly" => MemoryEffects::everywhere(Access::READ),
        "writeonly" => MemoryEffects::everywhere(Access::WRITE),
        "argmemonly" => only(all, none),
        "inaccessiblememonly" => only(none, all),
        "inaccessiblemem_or_argmemonly" => only(all, all),
        _ => return None,
    })
}

impl Reader<'_> {
    /// The attributes of a parameter or a result.
    #[inline]
    pub fn attributes(&mut self, position: Position) -> Read<Attributes> {
        let mut attributes = Attributes::default();
        while let Some(attribute) = self.attribute(position, false)? {
            attributes.0.push(attribute);
        }
        Ok(attributes)
    }

    /// The attributes of a function or a call, or with `in_group` those between a group's braces.
    pub fn function_attributes(&mut self, in_group: bool) -> Read<Attributes> {
        let mut attributes = Attributes::default();
        let mut old_memory: Option<MemoryEffects> = None;
        loop {
            if self.kind() == TokenKind::AttributeGroup && !in_group {
                attributes.0.push(self.group_reference()?);
            } else if let Some(effects) = old_memory_attribute(self.word()) {
                self.pos += 1;
                old_memory = Some(old_memory.map_or(effects, |so_far| so_far.meet(effects)));
            } else if let Some(attribute) = self.attribute(Position::FUNCTION, in_group)? {
                attributes.0.push(attribute);
            } else if in_group && self.kind() == TokenKind::Word {
                self.skip_unknown_attribute();
            } else {
                break;
            }
        }
        if let Some(effects) = old_memory {
            attributes.set(AttrKind::Memory, AttrArg::Memory(effects));
        }
        Ok(attributes)
    }

    fn group_reference(&mut self) -> Read<Attribute> {
        let number = self.id(TokenKind::AttributeGroup)?;
        let symbol = Symbol::new(Space::Attributes, Name::Number(number));
        if self.mode != Mode::Interface && self.scope.entry(&symbol).is_none() {
            let message = format!("`{symbol}` is not defined in this module, so LLVM ignores it");
            self.diagnostics.push(Diagnostic::warning(
                Code::UNDEFINED_SYMBOL,
                self.last(),
                message,
            ));
        }
        Ok(Attribute::Group(number))
    }

    /// Every function with the group depends on the rest of it, so one word must not cost it all.
    fn skip_unknown_attribute(&mut self) {
        let word = self.bump();
        self.error(Code::SYNTAX, self.last(), format!("LLVM 22 has no attribute `{word}`"));
        if self.kind() == TokenKind::LParen {
            while self.kind() != TokenKind::End && self.bump() != ")" {}
        }
    }

    fn attribute(&mut self, position: Position, in_group: bool) -> Read<Option<Attribute>> {
        self.want(|| Expected::Attribute(position));
        let kind = match self.kind() {
            TokenKind::String => {
                let key = self.string()?;
                let value =
                    if self.eat(TokenKind::Equal) { self.string()? } else { Quoted::default() };
                return Ok(Some(Attribute::String(key, value)));
            }
            TokenKind::Word if self.word() == "nocapture" => AttrKind::Captures,
            TokenKind::Word => match self.word().parse() {
                Ok(kind) => kind,
                Err(_) => return Ok(None),
            },
            _ => return Ok(None),
        };
        let (range, word) = (self.here(), self.bump());
        let arg = match word {
            "nocapture" => AttrArg::Captures(Captures::default()),
            _ => self.attribute_argument(kind, in_group)?,
        };
        let is_function_align = kind == AttrKind::Align && position == Position::FUNCTION;
        if !kind.positions().contains(position) && !is_function_align {
            let place = match position {
                Position::FUNCTION => "a function",
                Position::PARAM => "a parameter",
                _ => "a result",
            };
            return Err(self.fail(range, format!("`{word}` does not apply to {place}")));
        }
        Ok(Some(Attribute::Known(kind, arg)))
    }

    fn attribute_argument(&mut self, kind: AttrKind, in_group: bool) -> Read<AttrArg> {
        use AttrKind as K;
        match kind {
            K::Align | K::AlignStack => {
                let align = if in_group {
                    self.expect(TokenKind::Equal).and_then(|()| self.align())
                } else if kind == K::AlignStack || self.kind() == TokenKind::LParen {
                    self.in_parens(Self::align)
                } else {
                    self.align()
                };
                Ok(AttrArg::Int(align?.bytes()))
            }
            K::Dereferenceable | K::DereferenceableOrNull => {
                self.in_parens(|reader| match reader.number()? {
                    0 => Err(reader.fail(reader.last(), "the number of bytes cannot be 0")),
                    bytes => Ok(AttrArg::Int(bytes)),
                })
            }
            K::ByRef | K::ByVal | K::ElementType | K::InAlloca | K::Preallocated | K::SRet => {
                if self.kind() != TokenKind::LParen {
                    return Err(self.fail(self.last(), format!("this needs a type: `{kind}(i32)`")));
                }
                self.in_parens(Self::ty).map(AttrArg::Type)
            }
            K::AllocSize | K::VScaleRange => self.in_parens(|reader| {
                let first = reader.number()?;
                let second = reader.eat(TokenKind::Comma).then(|| reader.number()).transpose()?;
                if kind == K::AllocSize && second == Some(first) {
                    return Err(
                        reader.fail(reader.last(), "these must be two different parameters")
                    );
                }
                Ok(AttrArg::Ints(first, second))
            }),
            K::UwTable if self.kind() != TokenKind::LParen => Ok(AttrArg::None),
            K::UwTable => self.words(|reader| reader.one_of(&["sync", "async"]).map(drop)),
            K::AllocKind => self.words(Self::allocation_kinds),
            K::NoFpClass => self.words(Self::float_classes),
            K::Range => self.in_parens(Self::range),
            K::Initializes => self.initialized_ranges(),
            K::Memory => self.in_parens(Self::memory_effects).map(AttrArg::Memory),
            K::Captures => self.in_parens(Self::captures).map(AttrArg::Captures),
            _ => Ok(AttrArg::None),
        }
    }

    /// Gives the index of the word.
    fn one_of(&mut self, words: &[&'static str]) -> Read<usize> {
        let found = words.iter().position(|word| self.eat_word(word));
        found.ok_or_else(|| self.expected(format_args!("one of `{}`", words.join("`, `"))))
    }

    /// Checks what is in parentheses with `rule`, and keeps it as text.
    fn words(&mut self, rule: fn(&mut Self) -> Read<()>) -> Read<AttrArg> {
        let start = self.pos + 1;
        self.in_parens(rule)?;
        let words: Vec<_> = (start..self.pos - 1).map(|token| self.tree.spelling(token)).collect();
        Ok(AttrArg::Words(words.join(" ").into()))
    }

    fn allocation_kinds(&mut self) -> Read<()> {
        let known = ["alloc", "realloc", "free", "uninitialized", "zeroed", "aligned"];
        if self.string_text()?.split(',').all(|kind| known.contains(&kind)) {
            return Ok(());
        }
        Err(self.fail(self.last(), format!("the kinds of allocation are {}", known.join(", "))))
    }

    fn float_classes(&mut self) -> Read<()> {
        if self.kind() == TokenKind::Integer {
            return match self.number::<u64>()? {
                1..1024 => Ok(()),
                _ => Err(self.fail(self.last(), "a mask of classes is from 1 to 1023")),
            };
        }
        self.one_of(FLOAT_CLASSES)?;
        while self.kind() != TokenKind::RParen {
            self.one_of(FLOAT_CLASSES)?;
        }
        Ok(())
    }

    fn range(&mut self) -> Read<AttrArg> {
        let start = self.pos;
        let Type::Int(width) = self.ty()? else {
            return Err(self.fail(self.since(start), "a range has an integer type"));
        };
        let bound = |reader: &mut Self| -> Read<Bits> {
            let value = reader.big_number()?;
            let is_negative = value.sign() == num_bigint::Sign::Minus;
            let needed = if is_negative { (!&value).bits() + 1 } else { value.bits() };
            if needed > width.into() {
                return Err(reader.fail(reader.last(), format!("this does not fit in `i{width}`")));
            }
            Ok(Bits::wrap_big(&value, width))
        };
        let low = bound(self)?;
        self.comma()?;
        let high = bound(self)?;
        if low == high && low.to_u64() != Some(0) {
            return Err(self.fail(self.since(start), "equal bounds must be 0, for the empty range"));
        }
        Ok(AttrArg::Range(Arc::new((width, low, high))))
    }

    fn initialized_ranges(&mut self) -> Read<AttrArg> {
        let mut ranges: Vec<(i64, i64)> = Vec::new();
        self.expect(TokenKind::LParen)?;
        loop {
            let start = self.pos;
            let (low, high) = self.in_parens(|reader| {
                Ok((reader.number()?, reader.comma().and_then(|()| reader.number())?))
            })?;
            if low >= high || ranges.last().is_some_and(|last| last.1 >= low) {
                let message = "these ranges must be in order, apart, and not empty";
                return Err(self.fail(self.since(start), message));
            }
            ranges.push((low, high));
            if !self.continues_list(TokenKind::RParen)? {
                return Ok(AttrArg::Ranges(ranges.into()));
            }
        }
    }

    /// Reads `word:` if `word` is among `words`, and gives its index.
    pub fn eat_prefix(&mut self, words: &[&'static str]) -> Option<usize> {
        self.want_words(words.iter().copied());
        let (word, length) = match (self.kind(), self.peek(1)) {
            (TokenKind::Label, _) => (self.tree.spelling(self.pos).strip_suffix(':')?, 1),
            (TokenKind::Word, TokenKind::Colon) => (self.word(), 2),
            _ => return None,
        };
        let index = words.iter().position(|known| *known == word)?;
        self.pos += length;
        Some(index)
    }

    fn memory_effects(&mut self) -> Read<MemoryEffects> {
        let (mut effects, mut has_location) = (MemoryEffects::default(), false);
        loop {
            let location = self.eat_prefix(&MemoryEffects::LOCATIONS);
            let access = Access::from_bits_retain(self.one_of(&Access::KEYWORDS)? as u8);
            match location {
                Some(location) => (effects.locations[location], has_location) = (access, true),
                None if has_location => {
                    return Err(self.fail(self.last(), "the default access must come first"));
                }
                None => effects = MemoryEffects::everywhere(access),
            }
            if !self.eat(TokenKind::Comma) {
                return Ok(effects);
            }
        }
    }

    fn captures(&mut self) -> Read<Captures> {
        let other = match self.kind() {
            TokenKind::Label => Capture::empty(),
            _ if self.word() == "ret" => Capture::empty(),
            _ => self.capture_components()?,
        };
        let ret = match self.eat_prefix(&["ret"]) {
            Some(_) => self.capture_components()?,
            None => other,
        };
        Ok(Captures { other, ret })
    }

    /// Stops before `)` or `ret:`.
    fn capture_components(&mut self) -> Read<Capture> {
        let (mut all, mut count, mut has_none) = (Capture::empty(), 0, false);
        loop {
            let (_, part) = Capture::KEYWORDS[self.one_of(&Capture::KEYWORDS.map(|row| row.0))?];
            (all, count, has_none) = (all | part, count + 1, has_none || part.is_empty());
            if has_none && count > 1 {
                return Err(self.fail(self.last(), "`none` must stand alone"));
            }
            if !self.eat(TokenKind::Comma)
                || self.kind() == TokenKind::Label
                || self.word() == "ret"
            {
                return Ok(all);
            }
        }
    }
}
