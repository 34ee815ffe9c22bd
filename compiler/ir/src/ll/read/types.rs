//! Types, with typed pointers read as `ptr`.

use std::sync::Arc;

use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{Space, Symbol};

use super::cursor::{Mode, Read, Reader};
use super::expect::Expected;
use super::occurrence::Referent;
use crate::ll::layout::{SPACE_LIMIT, space_stand_in};
use crate::ll::scope::MAX_NESTING;
use crate::ll::{FunctionType, StructType, TargetType, Type, VectorType, codes};

impl Reader<'_> {
    /// Any type but `void`.
    #[inline]
    pub fn ty(&mut self) -> Read<Type> {
        match self.result_type()? {
            Type::Void => Err(self.fail(self.last(), "only a function's result can be `void`")),
            ty => Ok(ty),
        }
    }

    pub fn result_type(&mut self) -> Read<Type> {
        let start = self.pos;
        let mut ty = self.base_type()?;
        // Each `(..)` nests the type before it, so their number is bounded too.
        let mut signatures = 0;
        loop {
            ty = match self.kind() {
                TokenKind::Star => self.typed_pointer(start, &ty)?,
                TokenKind::Word if self.word() == "addrspace" => self.typed_pointer(start, &ty)?,
                TokenKind::LParen if signatures < MAX_NESTING => {
                    signatures += 1;
                    self.nested(|reader| reader.function_type(start, ty))?
                }
                _ => return Ok(ty),
            };
        }
    }

    fn base_type(&mut self) -> Read<Type> {
        self.want(|| Expected::Type);
        let ty = match self.kind() {
            TokenKind::Word => match self.word() {
                "ptr" => {
                    self.pos += 1;
                    let space = self.address_space()?.unwrap_or(0);
                    if self.kind() == TokenKind::Star {
                        return Err(self.fail(self.here(), "`ptr*` is no type: write `ptr`"));
                    }
                    return Ok(Type::Ptr(space));
                }
                "i32" => Type::I32,
                "i64" => Type::I64,
                "void" => Type::Void,
                "label" => Type::Label,
                "metadata" => Type::Metadata,
                "token" => Type::Token,
                "x86_amx" => Type::X86Amx,
                "target" => return self.nested(Self::target_type),
                word => self.number_type(word)?,
            },
            TokenKind::Local => return self.named_type(),
            TokenKind::LBrace | TokenKind::LBracket | TokenKind::Less => {
                return self.nested(Self::compound_type);
            }
            _ => return Err(self.expected("a type")),
        };
        self.pos += 1;
        Ok(ty)
    }

    fn number_type(&mut self, word: &str) -> Read<Type> {
        match word.strip_prefix('i').map(str::parse) {
            Some(Ok(bits @ 1..=Type::MAX_INT_BITS)) => Ok(Type::Int(bits)),
            Some(Ok(_)) => Err(self.fail(self.here(), "an integer has from 1 to 2^23 bits")),
            _ => word.parse().map(Type::Float).map_err(|_| self.expected("a type")),
        }
    }

    fn named_type(&mut self) -> Read<Type> {
        let name = self.name(TokenKind::Local)?;
        self.mark(self.last(), || Referent::Symbol(Symbol::new(Space::Type, name.clone())));
        if self.mode == Mode::Interface {
            return Ok(Type::Struct(Arc::new(StructType::opaque(name))));
        }
        if self.kind() == TokenKind::Star {
            self.look_up(Space::Type, name);
            return Ok(Type::Unknown);
        }
        Ok(self.resolver.named(&name).unwrap_or_else(|| {
            self.undefined(&Symbol::new(Space::Type, name));
            Type::Unknown
        }))
    }

    fn typed_pointer(&mut self, start: usize, pointee: &Type) -> Read<Type> {
        let space = self.address_space()?.unwrap_or(0);
        self.expect(TokenKind::Star)?;
        if matches!(pointee, Type::Void | Type::Label | Type::Metadata | Type::Token | Type::X86Amx)
        {
            let message = format!("nothing points to `{pointee}`: write `ptr`");
            self.error(codes::INVALID_TYPE, self.since(start), message);
        }
        Ok(Type::Ptr(space))
    }

    /// An optional `addrspace(..)`.
    #[inline]
    pub fn address_space(&mut self) -> Read<Option<u32>> {
        if self.eat_word("addrspace") { self.address_space_number().map(Some) } else { Ok(None) }
    }

    /// What follows `addrspace`.
    pub fn address_space_number(&mut self) -> Read<u32> {
        self.in_parens(|reader| {
            let space = match reader.kind() {
                TokenKind::String => {
                    let space = space_stand_in(reader.string_text()?);
                    if reader.mode == Mode::Interface {
                        Some(space)
                    } else {
                        reader.scope.target().layout.real_space(space)
                    }
                }
                _ => Some(reader.number()?).filter(|&space| space < SPACE_LIMIT),
            };
            let message = "an address space is a number below 2^24, or a name from the data layout";
            space.ok_or_else(|| reader.fail(reader.last(), message))
        })
    }

    /// The address space of a function that names none.
    pub fn program_space(&self) -> u32 {
        if self.mode == Mode::Interface {
            space_stand_in("P")
        } else {
            self.scope.target().layout.program_space
        }
    }

    fn compound_type(&mut self) -> Read<Type> {
        let packed = self.kind() == TokenKind::Less && self.peek(1) == TokenKind::LBrace;
        self.pos += usize::from(packed);
        if self.eat(TokenKind::LBrace) {
            let mut fields = Vec::new();
            self.list(TokenKind::RBrace, |reader| {
                reader.member_type("a struct", is_storable).map(|field| fields.push(field))
            })?;
            if packed {
                self.expect(TokenKind::Greater)?;
            }
            return Ok(Type::literal_struct(fields, packed));
        }
        if self.eat(TokenKind::LBracket) {
            let len = self.number()?;
            self.expect_word("x")?;
            let element =
                self.member_type("an array", |ty| is_storable(ty) && *ty != Type::X86Amx)?;
            self.expect(TokenKind::RBracket)?;
            return Ok(Type::array(element, len));
        }
        self.pos += 1;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let len = self.number()?;
        if len == 0 {
            return Err(self.fail(self.last(), "a vector has at least one element"));
        }
        self.expect_word("x")?;
        let element = self.member_type("a vector", |ty| match ty {
            Type::Target(target) => target.name.as_written() == "llvm.test.vectorelement",
            _ => ty.is_int() || ty.is_float() || ty.is_ptr(),
        })?;
        self.expect(TokenKind::Greater)?;
        Ok(Type::Vector(Arc::new(VectorType { element, len, scalable })))
    }

    fn member_type(&mut self, owner: &str, is_valid: fn(&Type) -> bool) -> Read<Type> {
        let start = self.pos;
        let ty = self.ty()?;
        if is_valid(&ty) || ty == Type::Unknown || self.mode == Mode::Interface {
            return Ok(ty);
        }
        self.error(codes::INVALID_TYPE, self.since(start), format!("{owner} cannot hold `{ty}`"));
        Ok(Type::Unknown)
    }

    /// Checks the type just read, from token `start` on, as that of a function's result.
    pub fn check_result_type(&mut self, start: usize, ty: &Type) {
        if matches!(ty, Type::Label | Type::Metadata | Type::Function(_)) {
            let message = format!("a function cannot return `{ty}`");
            self.error(codes::INVALID_TYPE, self.since(start), message);
        }
    }

    pub fn param_type(&mut self) -> Read<Type> {
        self.member_type("a parameter list", |ty| ty.is_first_class() && *ty != Type::Label)
    }

    fn function_type(&mut self, start: usize, result: Type) -> Read<Type> {
        self.check_result_type(start, &result);
        let mut params = Vec::new();
        let variadic = self.params(|reader| reader.param_type().map(|ty| params.push(ty)))?;
        Ok(Type::Function(Arc::new(FunctionType { result, params: params.into(), variadic })))
    }

    /// A parameter list in its parentheses. Gives whether it ends with `...`.
    pub fn params(&mut self, mut param: impl FnMut(&mut Self) -> Read<()>) -> Read<bool> {
        let mut variadic = false;
        self.expect(TokenKind::LParen)?;
        self.list(TokenKind::RParen, |reader| {
            variadic = reader.eat(TokenKind::Ellipsis);
            match reader.kind() {
                _ if !variadic => param(reader),
                TokenKind::RParen => Ok(()),
                _ => Err(reader.expected("`)`")),
            }
        })?;
        Ok(variadic)
    }

    fn target_type(&mut self) -> Read<Type> {
        let start = self.pos;
        self.pos += 1;
        let (mut types, mut ints) = (Vec::new(), Vec::new());
        let name = self.in_parens(|reader| {
            let name = reader.string()?;
            while reader.eat(TokenKind::Comma) {
                if reader.kind() == TokenKind::Integer || !ints.is_empty() {
                    ints.push(reader.number()?);
                } else {
                    types.push(reader.result_type()?);
                }
            }
            Ok(name)
        })?;
        let needed = match name.as_written() {
            "aarch64.svcount" => Some((0, 0)),
            "riscv.vector.tuple" => Some((1, 1)),
            "amdgcn.named.barrier" => Some((0, 1)),
            _ => None,
        };
        if let Some((types, ints)) = needed.filter(|&needed| needed != (types.len(), ints.len())) {
            let message = format!("{name} takes {types} type and {ints} integer parameters");
            self.error(codes::INVALID_TYPE, self.since(start), message);
        }
        Ok(Type::Target(Arc::new(TargetType { name, types: types.into(), ints: ints.into() })))
    }
}

fn is_storable(ty: &Type) -> bool {
    !matches!(ty, Type::Label | Type::Metadata | Type::Token | Type::Function(_))
}
