//! Metadata. When only checking, specialized nodes are read without keeping their fields.

use std::sync::Arc;

use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{Name, Space, TextRange};
use smol_str::SmolStr;

use super::cursor::{Mode, Read, Reader};
use super::expect::Expected;
use super::fields::{Form, fields};
use crate::ll::dwarf::{self, Vocabulary};
use crate::ll::verify::wrong_debug_node;
use crate::ll::*;

impl Reader<'_> {
    /// `!0`, or a node written in place.
    #[inline]
    pub fn node_reference(&mut self) -> Read<Metadata> {
        self.want(|| Expected::Metadata);
        if self.kind() != TokenKind::MetadataId {
            return self
                .nested(|reader| reader.node(false))
                .map(|node| Metadata::Node(Arc::new(node)));
        }
        let number = self.id(TokenKind::MetadataId)?;
        self.look_up(Space::Metadata, Name::Number(number));
        Ok(Metadata::Ref(number))
    }

    /// Whether a node or a string comes next, rather than a typed value.
    pub fn at_metadata(&mut self) -> bool {
        self.want(|| Expected::Metadata);
        matches!(self.kind(), TokenKind::MetadataId | TokenKind::MetadataName | TokenKind::Bang)
    }

    /// A node, a string or a constant.
    pub fn metadata(&mut self) -> Read<Metadata> {
        if self.kind() == TokenKind::Bang && self.peek(1) == TokenKind::String {
            self.pos += 1;
            self.string().map(Metadata::String)
        } else if self.at_metadata() {
            self.node_reference()
        } else {
            let ty = self.wrapped_type()?;
            Ok(Metadata::Const(Arc::new(self.constant(&ty)?)))
        }
    }

    /// The type of a value inside metadata.
    pub fn wrapped_type(&mut self) -> Read<Type> {
        match self.ty()? {
            Type::Metadata => Err(self.fail(self.last(), "metadata needs no type here: remove it")),
            ty => Ok(ty),
        }
    }

    #[inline]
    fn nullable_metadata(&mut self) -> Read<Metadata> {
        match self.kind() {
            TokenKind::MetadataId => self.node_reference(),
            _ if self.eat_word("null") => Ok(Metadata::Null),
            _ => self.metadata(),
        }
    }

    fn metadata_list(&mut self) -> Read<Vec<Metadata>> {
        let mut operands = Vec::new();
        self.expect(TokenKind::LBrace)?;
        self.list(TokenKind::RBrace, |reader| {
            reader.nullable_metadata().map(|operand| operands.push(operand))
        })?;
        Ok(operands)
    }

    /// `!kind !0`
    pub fn attachment(&mut self) -> Read<(SmolStr, Metadata)> {
        self.want(|| Expected::Attachment);
        self.expect(TokenKind::MetadataName)?;
        let kind = match &self.tree.spelling(self.pos - 1)[1..] {
            "dbg" => const { SmolStr::new_inline("dbg") },
            kind => kind.into(),
        };
        Ok((kind, self.node_reference()?))
    }

    /// Attachments with no commas between them, as a function has.
    pub fn attachments(&mut self, attachments: &mut Attachments) -> Read<()> {
        while self.kind() == TokenKind::MetadataName {
            attachments.0.push(self.attachment()?);
        }
        Ok(())
    }

    /// `!{..}` or `!Kind(..)`
    pub fn node(&mut self, distinct: bool) -> Read<Node> {
        if self.kind() != TokenKind::MetadataName {
            self.expect(TokenKind::Bang)?;
            return Ok(Node { distinct, body: NodeBody::Tuple(self.metadata_list()?) });
        }
        let (range, name) = (self.here(), self.bump());
        let body = match name[1..].parse() {
            Ok(NodeKind::DIExpression) => NodeBody::Expression(self.dwarf_expression()?),
            Ok(NodeKind::DIArgList) => {
                return Err(
                    self.fail(range, "a `!DIArgList` stands only in a debug record or a call")
                );
            }
            Ok(kind) => NodeBody::Fields(kind, self.fields(kind, distinct, range)?),
            Err(_) => return Err(self.fail(range, format!("LLVM 22 has no node `{name}`"))),
        };
        Ok(Node { distinct, body })
    }

    fn dwarf_expression(&mut self) -> Read<Expression> {
        let mut elements = Vec::new();
        self.expect(TokenKind::LParen)?;
        self.list(TokenKind::RParen, |reader| {
            reader.want(|| Expected::words(&dwarf::OPERATIONS));
            elements.push(match reader.word() {
                "" => reader.number()?,
                word if word.starts_with(dwarf::ENCODINGS.prefix) => {
                    reader.term(&dwarf::ENCODINGS, 0)?
                }
                _ => reader.term(&dwarf::OPERATIONS, 0)?,
            });
            Ok(())
        })?;
        Ok(Expression(elements))
    }

    fn at_most(&mut self, limit: u64) -> Read<u64> {
        match self.number()? {
            value if value <= limit => Ok(value),
            _ => Err(self.fail(self.last(), format!("this can be at most {limit}"))),
        }
    }

    /// A word of `vocabulary`, or a number up to `limit`.
    fn term(&mut self, vocabulary: &'static Vocabulary, limit: u64) -> Read<u64> {
        self.want(|| Expected::words(vocabulary));
        if self.kind() == TokenKind::Integer {
            return self.at_most(limit);
        }
        let Some(value) = vocabulary.value(self.word()) else {
            let (example, _) = vocabulary.words().nth(1).unwrap_or_default();
            return Err(
                self.expected(format_args!("a name such as `{}{example}`", vocabulary.prefix))
            );
        };
        self.pos += 1;
        Ok(value)
    }

    fn fields(&mut self, kind: NodeKind, distinct: bool, range: TextRange) -> Read<Vec<Field>> {
        let specs = fields(kind);
        let mut kept = Vec::new();
        // For each field, the token that starts its value; 0 if it is not given.
        let mut starts = [0; 32];
        let mut next = 0;
        self.expect(TokenKind::LParen)?;
        self.list(TokenKind::RParen, |reader| {
            reader.want(|| {
                let unused = specs.iter().zip(starts).filter(|(_, start)| *start == 0);
                Expected::Field(unused.map(|(spec, _)| spec.name).collect())
            });
            if reader.kind() != TokenKind::Label {
                return Err(reader.expected("a field, such as `name:`"));
            }
            let label = reader.bump();
            let name = label[..label.len() - 1].trim_matches('"');
            let Some(index) = (next..specs.len()).chain(0..next).find(|&at| specs[at].name == name)
            else {
                return Err(reader.fail(reader.last(), format!("`!{kind}` has no field `{name}`")));
            };
            if std::mem::replace(&mut starts[index], reader.pos) != 0 {
                return Err(reader.fail(reader.last(), format!("`{name}` is given twice")));
            }
            next = index + 1;
            if let Some(value) = reader.field(specs[index].form)? {
                kept.push(Field { name: specs[index].name, value });
            }
            Ok(())
        })?;
        if let Some((spec, _)) =
            specs.iter().zip(starts).find(|(spec, at)| spec.is_required && *at == 0)
        {
            self.error(
                codes::METADATA,
                range,
                format!("`!{kind}` needs the field `{}`", spec.name),
            );
        }
        let start = |name: &str| {
            specs
                .iter()
                .position(|spec| spec.name == name)
                .map(|at| starts[at])
                .filter(|&at| at != 0)
        };
        if let Some(message) = self.field_conflict(kind, distinct, start) {
            self.error(codes::METADATA, range, message);
        }
        Ok(kept)
    }

    /// What is wrong with a node's fields taken together. `start` gives a field's first token.
    fn field_conflict(
        &self,
        kind: NodeKind,
        distinct: bool,
        start: impl Fn(&str) -> Option<usize>,
    ) -> Option<&'static str> {
        let value = |name| start(name).map(|token| self.tree.spelling(token));
        let is_definition = || match start("spFlags") {
            None => value("isDefinition") != Some("false"),
            Some(first) => (first..self.pos)
                .take_while(|&token| self.tree.kind(token) != TokenKind::Comma)
                .map(|token| self.tree.spelling(token))
                .any(|flag| {
                    flag == "DISPFlagDefinition"
                        || flag.parse().is_ok_and(|bits: u32| bits & 8 != 0)
                }),
        };
        Some(match kind {
            NodeKind::DIAssignID | NodeKind::DICompileUnit if !distinct => {
                "this node must be `distinct`"
            }
            NodeKind::DISubprogram if !distinct && is_definition() => {
                "a subprogram that is a definition must be `distinct`"
            }
            NodeKind::DICompileUnit => match (start("language"), start("sourceLanguageName")) {
                (Some(_), Some(_)) | (None, None) => {
                    "give either `language` or `sourceLanguageName`"
                }
                (Some(_), None) if start("sourceLanguageVersion").is_some() => {
                    "`sourceLanguageVersion` needs `sourceLanguageName`"
                }
                _ => return None,
            },
            NodeKind::DIFile if start("checksum").is_some() != start("checksumkind").is_some() => {
                "`checksum` and `checksumkind` go together"
            }
            NodeKind::DIEnumerator
                if value("isUnsigned") == Some("true") && value("value")?.starts_with('-') =>
            {
                "an unsigned enumerator cannot be negative"
            }
            NodeKind::DISubrange
                if value("count").is_some_and(|count| {
                    count == "null" || count.parse().is_ok_and(|count: i64| count < -1)
                }) =>
            {
                "`count` cannot be `null`, or less than -1"
            }
            _ => return None,
        })
    }

    /// A field's value, if values are kept.
    #[inline]
    fn field(&mut self, form: Form) -> Read<Option<FieldValue>> {
        let (start, keep) = (self.pos, self.mode != Mode::Check);
        let is_integer = self.kind() == TokenKind::Integer;
        match form {
            Form::Unsigned(limit) => _ = self.at_most(limit)?,
            Form::UnsignedOrNode if is_integer => _ = self.number::<u64>()?,
            Form::SignedOrNode if is_integer => _ = self.number::<i64>()?,
            Form::Signed => _ = self.number::<i32>()?,
            Form::Huge => self.expect(TokenKind::Integer)?,
            Form::NotNull(_) if self.word() == "null" => {
                return Err(self.fail(self.here(), "this field cannot be `null`"));
            }
            Form::To(class) | Form::NotNull(class) if self.kind() == TokenKind::MetadataId => {
                let number = self.id(TokenKind::MetadataId)?;
                let kind =
                    self.look_up(Space::Metadata, Name::Number(number)).and_then(Entry::node_kind);
                if kind.is_some_and(|kind| !class.kinds.contains(&kind)) {
                    self.diagnostics.push(wrong_debug_node(self.last(), class.what));
                }
                return Ok(keep.then_some(FieldValue::Metadata(Metadata::Ref(number))));
            }
            Form::Node
            | Form::To(_)
            | Form::NotNull(_)
            | Form::UnsignedOrNode
            | Form::SignedOrNode => {
                let metadata = self.nullable_metadata()?;
                return Ok(keep.then_some(FieldValue::Metadata(metadata)));
            }
            Form::Text | Form::NotEmpty => {
                let text = self.string_text()?;
                if text.is_empty() && matches!(form, Form::NotEmpty) {
                    return Err(self.fail(self.last(), "this field cannot be empty"));
                }
                return Ok(keep.then(|| FieldValue::String(Quoted::new(text))));
            }
            Form::Bool if self.eat_word("true") || self.eat_word("false") => {}
            Form::Bool => return Err(self.expected("`true` or `false`")),
            Form::Word(vocabulary, limit) => _ = self.term(vocabulary, limit)?,
            Form::Flags(vocabulary) => {
                self.term(vocabulary, u32::MAX.into())?;
                while self.eat(TokenKind::Bar) {
                    self.term(vocabulary, u32::MAX.into())?;
                }
            }
            Form::List => return Ok(Some(FieldValue::List(self.metadata_list()?))),
        }
        Ok(keep.then(|| {
            let words = (start..self.pos).flat_map(|token| [" ", self.tree.spelling(token)]);
            FieldValue::Words(words.skip(1).collect())
        }))
    }
}
