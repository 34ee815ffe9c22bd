//! Constants and constant expressions.

use std::sync::Arc;

use lowerlens_syntax::ll::{TokenKind, is_opcode};
use lowerlens_syntax::{Diagnostic, Name, Place, Space, Symbol, TextRange, unescape};

use super::cursor::{Read, Reader};
use super::expect::Expected;
use super::number::{float_bits, int_bits};
use super::occurrence::Referent;
use crate::ll::typing::{self, Operands};
use crate::ll::*;

fn invalid(ty: &Type) -> Constant {
    Constant { ty: ty.clone(), kind: ConstKind::Invalid }
}

/// Whether a value of type `found` cannot stand where `wanted` is written.
#[inline]
pub(super) fn clash(wanted: &Type, found: &Type) -> bool {
    wanted != found && wanted.is_known() && found.is_known()
}

impl<'a> Reader<'a> {
    pub fn typed_constant(&mut self) -> Read<Constant> {
        let ty = self.ty()?;
        self.constant(&ty)
    }

    /// A constant of type `ty`. If that is `Unknown`, a constant that tells its own type gets it.
    pub fn constant(&mut self, ty: &Type) -> Read<Constant> {
        self.want(|| Expected::Constant(ty.clone()));
        let start = self.pos;
        let kind = match (self.kind(), ty) {
            (TokenKind::Integer, Type::Int(width)) => {
                ConstKind::Int(int_bits(self.digits()?, *width))
            }
            (TokenKind::Float, Type::Float(kind)) => match float_bits(self.bump(), *kind) {
                Ok(bits) => ConstKind::Float(bits),
                Err(message) => return Ok(self.bad_constant(start, ty, message)),
            },
            (TokenKind::Integer, Type::Float(_)) => {
                let message = format!("a `{ty}` needs a decimal point: `{}.0`", self.bump());
                return Ok(self.bad_constant(start, ty, message));
            }
            (TokenKind::Integer | TokenKind::Float, _) => return Ok(self.simple(ty, None)),
            (TokenKind::Global, _) => {
                let (name, global) = self.global_name()?;
                return Ok(self.address(start, ty, global, ConstKind::Global(name)));
            }
            (TokenKind::Word, _) => return self.word_constant(ty),
            (TokenKind::LBrace | TokenKind::LBracket | TokenKind::Less, _) => {
                return self.nested(|reader| reader.aggregate(ty));
            }
            (TokenKind::Local, _) => return Err(self.expected("a constant")),
            _ => return Err(self.expected("a value")),
        };
        Ok(Constant { ty: ty.clone(), kind })
    }

    fn bad_constant(&mut self, start: usize, ty: &Type, message: impl Into<String>) -> Constant {
        if ty.is_known() {
            self.error(codes::INVALID_CONSTANT, self.since(start), message);
        }
        invalid(ty)
    }

    /// Reads a constant of one token, which is `constant` if it suits `ty`.
    fn simple(&mut self, ty: &Type, constant: Option<Constant>) -> Constant {
        let spelling = self.bump();
        constant.unwrap_or_else(|| {
            self.bad_constant(self.pos - 1, ty, format!("`{spelling}` is no value of type `{ty}`"))
        })
    }

    /// `constant`, if it has the type that was written before it.
    fn matching(&mut self, start: usize, ty: &Type, constant: Constant) -> Constant {
        if clash(ty, &constant.ty) {
            let message = format!("this constant has type `{}`, not `{ty}`", constant.ty);
            self.error(codes::TYPE_MISMATCH, self.since(start), message);
            return invalid(ty);
        }
        if ty.is_known() { Constant { ty: ty.clone(), ..constant } } else { constant }
    }

    fn global_name(&mut self) -> Read<(Name, Option<&'a GlobalEntry>)> {
        let name = self.name(TokenKind::Global)?;
        Ok(match self.look_up(Space::Global, name.clone()) {
            Some(Entry::Global(global)) => (name, Some(global)),
            _ => (name, None),
        })
    }

    /// A pointer into the address space of `global`.
    fn address(
        &mut self,
        start: usize,
        ty: &Type,
        global: Option<&GlobalEntry>,
        kind: ConstKind,
    ) -> Constant {
        let own = match global {
            Some(GlobalEntry { kind: GlobalKind::Function(_), .. })
                if self.is_program_space_unsure() =>
            {
                Type::Unknown
            }
            Some(global) => Type::Ptr(self.resolver.address_space(global.address_space)),
            None => Type::Unknown,
        };
        if let ConstKind::Global(name) = &kind
            && clash(ty, &own)
        {
            let symbol = Symbol::new(Space::Global, name.clone());
            let code = if ty.is_ptr() { codes::ADDRESS_SPACE } else { codes::TYPE_MISMATCH };
            let message = format!("`{symbol}` has type `{own}`, but is used as `{ty}`");
            let error = Diagnostic::error(code, self.last(), message);
            self.diagnostics.push(error.with_related(Place::Definition(symbol), "defined here"));
            return invalid(ty);
        }
        self.matching(start, ty, Constant { ty: own, kind })
    }

    /// `opt` takes the program's address space from the triple, and `llvm-as` does not.
    pub fn is_program_space_unsure(&self) -> bool {
        let target = self.scope.target();
        !target.has_layout && target.layout.program_space != 0
    }

    fn word_constant(&mut self, ty: &Type) -> Read<Constant> {
        let start = self.pos;
        let has_values = ty.is_first_class() && *ty != Type::Label;
        let simple = match self.word() {
            word @ ("true" | "false") => {
                (*ty == Type::I1).then(|| Constant::int(1, (word == "true").into()))
            }
            "null" => ty.is_ptr().then(|| Constant::zero(ty.clone())),
            "none" => (*ty == Type::Token).then(|| Constant::zero(Type::Token)),
            "undef" => has_values.then(|| Constant::undef(ty.clone())),
            "poison" => has_values.then(|| Constant::poison(ty.clone())),
            "zeroinitializer" => {
                let has_zero = !matches!(ty, Type::Target(target) if !target.has_zero());
                (has_values && has_zero).then(|| Constant::zero(ty.clone()))
            }
            word => {
                let constant = self.nested(|reader| reader.compound_constant(word, ty))?;
                return Ok(self.matching(start, ty, constant));
            }
        };
        Ok(self.simple(ty, simple))
    }

    fn compound_constant(&mut self, word: &str, ty: &Type) -> Read<Constant> {
        let start = self.pos;
        self.pos += 1;
        match word {
            "c" => {
                let bytes: Arc<[u8]> = unescape(self.string_text()?).into();
                let ty = Type::array(Type::I8, bytes.len() as u64);
                Ok(Constant { ty, kind: ConstKind::Bytes(bytes) })
            }
            "splat" => {
                let element = self.in_parens(Self::typed_constant)?;
                if !ty.is_vector() {
                    return Ok(self.bad_constant(start, ty, format!("`{ty}` is no vector")));
                }
                let ty = ty.with_scalar(element.ty.clone());
                Ok(Constant { ty, kind: ConstKind::Splat(Arc::new(element)) })
            }
            "blockaddress" => self.block_address(start, ty),
            "dso_local_equivalent" | "no_cfi" => {
                let (name, global) = self.global_name()?;
                if word == "no_cfi" {
                    return Ok(self.address(start, ty, global, ConstKind::NoCfi(name)));
                }
                if global.is_some_and(|global| !global.is_code()) {
                    return Ok(self.bad_constant(start, ty, format!("`@{name}` is no function")));
                }
                Ok(self.address(start, ty, global, ConstKind::DsoLocalEquivalent(name)))
            }
            "ptrauth" => self.signed_pointer(start),
            _ => {
                self.pos = start;
                self.expression(word)
            }
        }
    }

    fn block_address(&mut self, start: usize, ty: &Type) -> Read<Constant> {
        self.expect(TokenKind::LParen)?;
        let (function, global) = self.global_name()?;
        self.comma()?;
        let block = self.name(TokenKind::Local)?;
        self.block_addresses.push((function.clone(), block.clone(), self.last()));
        self.mark(self.last(), || Referent::ForeignBlock {
            function: function.clone(),
            block: block.clone(),
        });
        self.expect(TokenKind::RParen)?;
        if global.is_some_and(|it| it.is_declaration || !matches!(it.kind, GlobalKind::Function(_)))
        {
            return Ok(self.bad_constant(start, ty, format!("`@{function}` has no blocks")));
        }
        Ok(self.address(start, ty, global, ConstKind::BlockAddress(Arc::new((function, block)))))
    }

    fn signed_pointer(&mut self, start: usize) -> Read<Constant> {
        self.expect(TokenKind::LParen)?;
        let (operands, _) = self.constants(TokenKind::RParen)?;
        let is_int = |operand: &Constant, ty| operand.ty == ty && operand.as_u64().is_some();
        let fits = |(index, operand): (usize, &Constant)| match index {
            1 => is_int(operand, Type::I32),
            2 => is_int(operand, Type::I64),
            _ => operand.ty.is_ptr(),
        };
        if !(2..=5).contains(&operands.len()) || !operands.iter().enumerate().all(fits) {
            let message = "`ptrauth` takes a pointer and an `i32` key, then perhaps an `i64` \
                           discriminator and two more pointers";
            return Err(self.fail(self.since(start), message));
        }
        Ok(Constant { ty: operands[0].ty.clone(), kind: ConstKind::PtrAuth(operands.into()) })
    }

    /// Typed constants up to `close`, and where each is.
    fn constants(&mut self, close: TokenKind) -> Read<(Vec<Constant>, Vec<TextRange>)> {
        let (mut constants, mut ranges) = (Vec::new(), Vec::new());
        self.list(close, |reader| {
            let start = reader.pos;
            constants.push(reader.typed_constant()?);
            ranges.push(reader.since(start));
            Ok(())
        })?;
        Ok((constants, ranges))
    }

    fn aggregate(&mut self, ty: &Type) -> Read<Constant> {
        let start = self.pos;
        let packed = self.kind() == TokenKind::Less && self.peek(1) == TokenKind::LBrace;
        self.pos += usize::from(packed);
        let (close, what, suits) = match self.kind() {
            TokenKind::LBracket => (TokenKind::RBracket, "an array", matches!(ty, Type::Array(_))),
            TokenKind::Less => {
                (TokenKind::Greater, "a vector", matches!(ty.lanes(), Some((_, false))))
            }
            _ => (
                TokenKind::RBrace,
                if packed { "a packed struct" } else { "an unpacked struct" },
                ty.as_struct().is_some_and(|ty| ty.packed == packed),
            ),
        };
        self.pos += 1;
        let (members, ranges) = self.constants(close)?;
        if packed {
            self.expect(TokenKind::Greater)?;
        }
        if !suits {
            return Ok(self.bad_constant(start, ty, format!("`{ty}` is not {what}")));
        }
        if let Some(count) = ty.member_count().filter(|&count| count != members.len() as u64) {
            let message = format!("`{ty}` has {count} members, but {} are given", members.len());
            return Ok(self.bad_constant(start, ty, message));
        }
        for ((index, member), range) in (0..).zip(&members).zip(ranges) {
            if let Some(wanted) = ty.member(index).filter(|wanted| clash(wanted, &member.ty)) {
                let message = format!("this member must have type `{wanted}`, not `{}`", member.ty);
                self.error(codes::TYPE_MISMATCH, range, message);
                return Ok(invalid(ty));
            }
        }
        Ok(Constant { ty: ty.clone(), kind: ConstKind::Aggregate(members.into()) })
    }

    fn expression(&mut self, word: &str) -> Read<Constant> {
        let keyword = self.here();
        let mut op = match word {
            "getelementptr" => Op::GetElementPtr(Type::Unknown),
            "extractelement" => Op::ExtractElement,
            "insertelement" => Op::InsertElement,
            "shufflevector" => Op::ShuffleVector,
            "add" => Op::Binary(BinaryOp::Add),
            "sub" => Op::Binary(BinaryOp::Sub),
            "xor" => Op::Binary(BinaryOp::Xor),
            _ => match word.parse() {
                Ok(cast) if CastOp::is_constant(cast) => Op::Cast(cast),
                _ if is_opcode(word) => {
                    let message = format!("LLVM 22 has no `{word}` constant: use an instruction");
                    return Err(self.fail(keyword, message));
                }
                _ => return Err(self.expected("a value")),
            },
        };
        self.pos += 1;
        let flags =
            if matches!(op, Op::Cast(_)) { Flags::empty() } else { self.flags(op.allowed_flags()) };
        let mut in_range = None;
        if matches!(op, Op::GetElementPtr(_)) && self.eat_word("inrange") {
            let (low, high) = self.in_parens(|reader| {
                Ok((reader.big_number()?, reader.comma().and_then(|()| reader.big_number())?))
            })?;
            if low >= high {
                return Err(self.fail(self.last(), "the end of `inrange` must be above its start"));
            }
            in_range = Some((low, high));
        }
        self.expect(TokenKind::LParen)?;
        if let Op::GetElementPtr(source) = &mut op {
            *source = self.ty()?;
            if source.is_scalable() {
                return Err(self.fail(keyword, "a constant cannot step by a scalable type"));
            }
            self.comma()?;
        }
        let (operands, ranges, ty) = if let Op::Cast(_) = op {
            let operand = self.typed_constant()?;
            self.expect_word("to")?;
            let ty = self.ty()?;
            self.expect(TokenKind::RParen)?;
            (vec![operand], vec![keyword], ty)
        } else {
            let (operands, ranges) = self.constants(TokenKind::RParen)?;
            let fits = match op {
                Op::GetElementPtr(_) => !operands.is_empty(),
                Op::InsertElement | Op::ShuffleVector => operands.len() == 3,
                _ => operands.len() == 2,
            };
            if !fits {
                return Err(
                    self.fail(keyword, format!("`{word}` has the wrong number of operands"))
                );
            }
            let ty = typing::result_type(&op, &Operands::Constants(&operands));
            (operands, ranges, ty)
        };
        let checked = typing::check(&op, &Operands::Constants(&operands), &ty, self.scope.target());
        if let Err(fault) = checked {
            let range = fault.operand.map_or(keyword, |operand| ranges[operand]);
            self.error(codes::INVALID_CONSTANT, range, fault.message);
            return Ok(invalid(&Type::Unknown));
        }
        let expression = ConstExpr { op, flags, operands: operands.into(), in_range };
        Ok(Constant { ty, kind: ConstKind::Expr(Arc::new(expression)) })
    }

    /// Any of the `allowed` flags, in any order.
    pub fn flags(&mut self, allowed: Flags) -> Flags {
        let mut flags = Flags::empty();
        loop {
            self.want_words(
                Flags::KEYWORDS.iter().filter(|row| allowed.contains(row.1)).map(|row| row.0),
            );
            let word = self.word();
            let is_next = |row: &&(&str, Flags)| allowed.contains(row.1) && row.0 == word;
            let Some(&(_, flag)) = Flags::KEYWORDS.iter().find(is_next) else { return flags };
            if flags.contains(flag) && !allowed.intersects(Flags::FAST | Flags::INBOUNDS) {
                return flags;
            }
            flags |= flag;
            self.pos += 1;
        }
    }
}
