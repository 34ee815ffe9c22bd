//! Top-level entities, but for the bodies of functions.

use std::sync::Arc;

use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{EntityKind, Name, Space, Symbol, TextRange};

use super::cursor::{Mode, Read, Reader};
use super::expect::Expected;
use super::occurrence::{Occurrence, Referent};

use crate::ll::*;

impl Reader<'_> {
    /// The entity that the reader has entered. Of a definition, only the header is read.
    pub fn entity(&mut self, kind: EntityKind) -> Read<Entity> {
        Ok(match kind {
            EntityKind::Function | EntityKind::Declaration => {
                Entity::Function(self.header()?.into())
            }
            EntityKind::Global => self.global()?,
            EntityKind::Type => self.type_definition()?,
            EntityKind::Comdat => {
                let name = self.defined_name(TokenKind::Comdat)?;
                self.expect_word("comdat")?;
                Entity::Comdat(name, self.keyword()?)
            }
            EntityKind::Attributes => self.attribute_group()?,
            EntityKind::Metadata => {
                let number = self.id(TokenKind::MetadataId)?;
                self.expect(TokenKind::Equal)?;
                let distinct = self.eat_word("distinct");
                self.want(|| Expected::Metadata);
                Entity::Node(number, self.node(distinct)?)
            }
            EntityKind::NamedMetadata => self.named_metadata()?,
            EntityKind::Triple => Entity::Triple(self.setting(2)?),
            EntityKind::SourceFilename => Entity::SourceFilename(self.setting(1)?),
            EntityKind::DataLayout => {
                let text = self.setting(2)?;
                if let Err(message) = text.as_written().parse::<DataLayout>() {
                    self.error(codes::DATA_LAYOUT, self.last(), message);
                }
                Entity::DataLayout(text)
            }
            EntityKind::ModuleAsm => {
                self.pos += 1;
                self.expect_word("asm")?;
                Entity::ModuleAsm(self.string()?)
            }
            EntityKind::UseListOrder => self.global_use_list_order().map(|()| Entity::Ignored)?,
            EntityKind::Summary => self.summary().map(|()| Entity::Ignored)?,
            EntityKind::MachineFunction | EntityKind::Unknown => {
                return Err(self.expected("a top-level entity, such as `define` or `@name =`"));
            }
        })
    }

    fn defined_name(&mut self, kind: TokenKind) -> Read<Name> {
        let name = self.name(kind)?;
        self.expect(TokenKind::Equal)?;
        Ok(name)
    }

    /// `= "text"`, after some keywords.
    fn setting(&mut self, keywords: usize) -> Read<Quoted> {
        self.pos += keywords;
        self.expect(TokenKind::Equal)?;
        self.string()
    }

    fn type_definition(&mut self) -> Read<Entity> {
        let range = self.here();
        let name = self.defined_name(TokenKind::Local)?;
        self.expect_word("type")?;
        if self.eat_word("opaque") {
            let ty = Type::Struct(Arc::new(StructType::opaque(name.clone())));
            return Ok(Entity::Type(name, ty));
        }
        let ty = match self.ty()? {
            Type::Struct(body) if body.name.is_none() && self.mode != Mode::Interface => {
                let named = StructType::new(Some(name.clone()), body.fields.clone(), body.packed);
                Type::Struct(Arc::new(named))
            }
            other => other,
        };
        if !ty.is_known() && self.resolver.recursive.contains(&name) {
            let message = format!("`%{name}` holds itself, so it has no size: use a `ptr`");
            self.error(codes::INVALID_TYPE, range, message);
        }
        Ok(Entity::Type(name, ty))
    }

    fn attribute_group(&mut self) -> Read<Entity> {
        self.pos += 1;
        let number = self.id(TokenKind::AttributeGroup)?;
        self.expect(TokenKind::Equal)?;
        let start = self.pos;
        self.expect(TokenKind::LBrace)?;
        let attributes = self.function_attributes(true)?;
        self.expect(TokenKind::RBrace)?;
        if self.pos == start + 2 {
            self.error(codes::ATTRIBUTE, self.since(start), "a group needs at least one attribute");
        }
        Ok(Entity::AttributeGroup(number, attributes))
    }

    fn named_metadata(&mut self) -> Read<Entity> {
        let name = self.bump()[1..].into();
        let mut nodes = Vec::new();
        for kind in [TokenKind::Equal, TokenKind::Bang, TokenKind::LBrace] {
            self.expect(kind)?;
        }
        self.list(TokenKind::RBrace, |reader| match reader.kind() {
            TokenKind::Bang | TokenKind::MetadataName
                if reader.tree.spelling(reader.pos) != "!DIExpression" =>
            {
                Err(reader.expected("a node such as `!0`"))
            }
            _ => reader.node_reference().map(|node| nodes.push(node)),
        })?;
        Ok(Entity::NamedMetadata(name, nodes))
    }

    /// Only the outline of a ThinLTO summary entry is checked.
    fn summary(&mut self) -> Read<()> {
        self.pos += 2;
        let is_number = self.eat_prefix(&["flags", "blockcount"]).is_some();
        if is_number {
            return self.expect(TokenKind::Integer);
        }
        if self.eat_prefix(&["module", "gv", "typeid", "typeidCompatibleVTable"]).is_none() {
            return Err(self.expected("a kind of summary, such as `gv:`"));
        }
        self.expect(TokenKind::LParen)?;
        let mut depth = 1;
        while depth > 0 {
            if self.kind() == TokenKind::End {
                return Err(self.expected("`)`"));
            }
            depth += self.kind().nesting();
            self.pos += 1;
        }
        Ok(())
    }

    fn global_use_list_order(&mut self) -> Read<()> {
        if self.bump() == "uselistorder" {
            self.typed_constant()?;
        } else {
            let function = self.name(TokenKind::Global)?;
            self.look_up(Space::Global, function.clone());
            if self
                .scope
                .global(&function)
                .is_some_and(|global| global.is_declaration || !global.is_code())
            {
                return Err(self.fail(self.last(), format!("`@{function}` has no blocks")));
            }
            self.comma()?;
            let block = self.name(TokenKind::Local)?;
            if let Name::Number(_) = block {
                return Err(self.fail(self.last(), "this block needs a name, not a number"));
            }
            self.mark(self.last(), || Referent::ForeignBlock { function, block });
        }
        self.use_order().map(drop)
    }

    /// `, { 1, 0 }`. Gives the number of uses.
    pub fn use_order(&mut self) -> Read<usize> {
        self.comma()?;
        let start = self.pos;
        let mut order: Vec<usize> = Vec::new();
        self.expect(TokenKind::LBrace)?;
        self.list(TokenKind::RBrace, |reader| reader.number().map(|index| order.push(index)))?;
        let was_sorted = order.is_sorted();
        order.sort_unstable();
        if was_sorted || !order.iter().copied().eq(0..order.len()) {
            let message = "these must be the numbers from 0 up, each once, in a new order";
            return Err(self.fail(self.since(start), message));
        }
        Ok(order.len())
    }

    /// From the linkage to the DLL storage class.
    fn linkage(&mut self) -> GlobalProps {
        let linkage = self.eat_keyword();
        let dso_local = self.eat_word("dso_local");
        if !dso_local {
            self.eat_word("dso_preemptable");
        }
        let (visibility, dll_storage) = (self.eat_keyword(), self.eat_keyword());
        GlobalProps { linkage, dso_local, visibility, dll_storage, ..GlobalProps::default() }
    }

    fn global(&mut self) -> Read<Entity> {
        let name = self.defined_name(TokenKind::Global)?;
        let mut props = self.linkage();
        if self.eat_word("thread_local") {
            props.thread_local = Some(match self.kind() {
                TokenKind::LParen => self.in_parens(Self::keyword)?,
                _ => ThreadLocal::GeneralDynamic,
            });
        }
        props.unnamed_addr = self.eat_keyword();
        let is_ifunc = self.eat_word("ifunc");
        if is_ifunc || self.eat_word("alias") {
            self.alias(name, props, is_ifunc).map(|alias| Entity::Alias(alias.into()))
        } else {
            self.variable(name, props).map(|variable| Entity::Variable(variable.into()))
        }
    }

    fn alias(&mut self, name: Name, mut props: GlobalProps, is_ifunc: bool) -> Read<Alias> {
        let ty = self.ty()?;
        self.comma()?;
        let target = match self.word() {
            "bitcast" | "getelementptr" | "addrspacecast" | "inttoptr" => {
                self.constant(&Type::Unknown)?
            }
            _ => self.typed_constant()?,
        };
        props.address_space = target.ty.address_space().unwrap_or(0);
        while self.eat(TokenKind::Comma) {
            if is_ifunc && self.kind() == TokenKind::MetadataName {
                props.attachments.0.push(self.attachment()?);
            } else {
                self.expect_word("partition")?;
                props.partition = Some(self.string()?);
            }
        }
        Ok(Alias { name, props, is_ifunc, ty, target })
    }

    fn variable(&mut self, name: Name, mut props: GlobalProps) -> Read<Variable> {
        props.address_space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.eat_word("externally_initialized");
        let is_constant = self.eat_word("constant");
        if !is_constant && !self.eat_word("global") {
            return Err(self.expected("`global`, `constant`, `alias` or `ifunc`"));
        }
        let mut variable = Variable {
            name,
            props,
            is_constant,
            externally_initialized,
            ty: self.ty()?,
            initializer: None,
            code_model: None,
            sanitizers: Vec::new(),
            attributes: Attributes::default(),
        };
        if self.mode == Mode::Interface {
            return Ok(variable);
        }
        if !variable.props.linkage.is_some_and(Linkage::declares) {
            variable.initializer = Some(self.constant(&variable.ty)?);
        }
        while self.eat(TokenKind::Comma) {
            self.variable_option(&mut variable)?;
        }
        variable.attributes = self.function_attributes(false)?;
        Ok(variable)
    }

    fn variable_option(&mut self, variable: &mut Variable) -> Read<()> {
        if self.kind() == TokenKind::MetadataName {
            variable.props.attachments.0.push(self.attachment()?);
        } else if self.eat_word("code_model") {
            let model = self.string()?;
            if !matches!(model.as_written(), "tiny" | "small" | "kernel" | "medium" | "large") {
                let message = "the code models are tiny, small, kernel, medium and large";
                return Err(self.fail(self.last(), message));
            }
            variable.code_model = Some(model);
        } else if let Some(sanitizer) = self.eat_keyword() {
            variable.sanitizers.push(sanitizer);
        } else if !self.placement(&variable.name, &mut variable.props)? {
            return Err(self.expected("a property, such as `align` or `section`"));
        }
        Ok(())
    }

    /// A section, partition, comdat or alignment, if one comes next.
    fn placement(&mut self, name: &Name, props: &mut GlobalProps) -> Read<bool> {
        if self.eat_word("align") {
            props.align = Some(self.align()?);
        } else if self.eat_word("section") {
            props.section = Some(self.string()?);
        } else if self.eat_word("partition") {
            props.partition = Some(self.string()?);
        } else if self.eat_word("comdat") {
            props.comdat = Some(self.comdat(name)?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn comdat(&mut self, global: &Name) -> Read<Name> {
        if self.kind() == TokenKind::LParen {
            return self.in_parens(|reader| {
                let name = reader.name(TokenKind::Comdat)?;
                reader.look_up(Space::Comdat, name.clone());
                Ok(name)
            });
        }
        if let Name::Number(_) = global {
            return Err(self.fail(self.last(), "an unnamed global must name its comdat"));
        }
        self.look_up(Space::Comdat, global.clone());
        if self.mode == Mode::Full {
            let referent = Referent::Symbol(Symbol::new(Space::Comdat, global.clone()));
            self.marks
                .push(Occurrence { is_implicit: true, ..Occurrence::usage(self.last(), referent) });
        }
        Ok(global.clone())
    }

    pub fn calling_conv(&mut self) -> Read<CallingConv> {
        self.want_words(CallingConv::keywords());
        let word = self.word();
        if let Some(digits) =
            word.strip_prefix("cc").filter(|rest| rest.bytes().all(|it| it.is_ascii_digit()))
        {
            self.pos += 1;
            return digits.parse().or_else(|_| self.number()).map(CallingConv);
        }
        let Some(convention) = CallingConv::from_keyword(word) else { return Ok(CallingConv::C) };
        self.pos += 1;
        if word == "riscv_vls_cc" && self.kind() == TokenKind::LParen {
            let length: u32 = self.in_parens(Self::number)?;
            if !length.is_power_of_two() || !(32..=65536).contains(&length) {
                return Err(self.fail(self.last(), "the length is a power of two from 32 to 65536"));
            }
            // The keyword alone means 128, and each doubling has the next number.
            return Ok(CallingConv(convention.0 + length.ilog2() - 7));
        }
        Ok(convention)
    }

    /// `define` or `declare`, up to the body. The arguments keep the names that are written.
    pub fn header(&mut self) -> Read<Function> {
        let is_definition = self.bump() == "define";
        let mut attachments = Attachments::default();
        if !is_definition {
            self.attachments(&mut attachments)?;
        }
        let mut props = GlobalProps { attachments, ..self.linkage() };
        let calling_conv = self.calling_conv()?;
        let mut attributes = AttributeList {
            result: self.attributes(Position::RESULT)?,
            ..AttributeList::default()
        };
        let start = self.pos;
        let result = self.result_type()?;
        self.check_result_type(start, &result);
        let name = self.name(TokenKind::Global)?;
        let mut args = Vec::new();
        let variadic = self.params(|reader| {
            let start = reader.pos;
            let ty = reader.param_type()?;
            attributes.params.push(reader.attributes(Position::PARAM)?);
            let name =
                reader.eat(TokenKind::Local).then(|| reader.tree.name(reader.pos - 1)).flatten();
            let name_range: Option<TextRange> = name.as_ref().map(|_| reader.last());
            args.push(ArgData { ty, name, range: reader.since(start), name_range });
            Ok(())
        })?;
        props.unnamed_addr = self.eat_keyword();
        props.address_space = self.address_space()?.unwrap_or_else(|| self.program_space());
        attributes.function = self.function_attributes(false)?;
        props.align = attributes.function.int(AttrKind::Align).and_then(Align::new);
        attributes.function.remove(AttrKind::Align);
        while self.placement(&name, &mut props)? {}

        let params = args.iter().map(|arg| arg.ty.clone()).collect();
        let ty = Arc::new(FunctionType { result, params, variadic });
        let mut function = Function::new(name, props, Signature { ty, calling_conv, attributes });
        function.args = args.into_iter().collect();
        function.gc = self.eat_word("gc").then(|| self.string()).transpose()?;
        for (word, slot) in [
            ("prefix", &mut function.prefix),
            ("prologue", &mut function.prologue),
            ("personality", &mut function.personality),
        ] {
            *slot = self.eat_word(word).then(|| self.typed_constant()).transpose()?;
        }
        if is_definition {
            self.attachments(&mut function.props.attachments)?;
        }
        Ok(function)
    }
}
