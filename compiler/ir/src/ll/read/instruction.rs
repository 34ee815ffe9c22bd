//! Instructions, but for calls. Whether their operands suit them is the verifier's business.

use lowerlens_syntax::ll::TokenKind;
use smallvec::SmallVec;

use super::body::Body;
use super::cursor::Read;
use super::expect::Expected;
use crate::ll::typing::{self, Operands};
use crate::ll::*;

impl Body<'_, '_> {
    /// One instruction or debug record, up to the end of its last line.
    pub fn instruction(&mut self) -> Read<InstData> {
        let has_name =
            self.reader.kind() == TokenKind::Local && self.reader.peek(1) == TokenKind::Equal;
        self.reader.pos += 2 * usize::from(has_name);
        let mut inst = InstData::new(Op::Unreachable, Type::Void, []);
        if self.reader.kind() == TokenKind::DebugRecord {
            inst.op = self.debug_record(&mut inst)?;
        } else {
            inst.op = self.operation(&mut inst)?;
            while self.reader.eat(TokenKind::Comma) {
                inst.attachments.0.push(self.reader.attachment()?);
            }
            self.upgrade_debug_call(&mut inst);
        }
        let next = self.reader.tree.tokens.get(self.reader.pos);
        if !next.is_some_and(|next| next.first_on_line) {
            self.reader.expect_end()?;
        }
        Ok(inst)
    }

    /// A value of type `ty`, as the next operand, which starts at token `start`.
    #[inline]
    pub fn operand_from(&mut self, start: usize, ty: &Type, inst: &mut InstData) -> Read<()> {
        let value_start = self.reader.pos;
        let value = match ty {
            Type::Metadata => self.metadata_operand()?,
            _ => self.value(ty)?,
        };
        inst.operands.push(value);
        let source = OperandSource {
            whole: self.reader.since(start),
            value: self.reader.since(value_start),
        };
        self.function.operand_sources.push(source);
        Ok(())
    }

    fn untyped_operand(&mut self, ty: &Type, inst: &mut InstData) -> Read<()> {
        self.operand_from(self.reader.pos, ty, inst)
    }

    /// A type and a value.
    #[inline]
    pub fn operand(&mut self, inst: &mut InstData) -> Read<Type> {
        let start = self.reader.pos;
        let ty = self.reader.ty()?;
        self.operand_from(start, &ty, inst)?;
        Ok(ty)
    }

    fn operands(&mut self, count: usize, inst: &mut InstData) -> Read<()> {
        self.operand(inst)?;
        (1..count).try_for_each(|_| self.reader.comma().and_then(|()| self.operand(inst).map(drop)))
    }

    /// `label %name`
    pub fn label(&mut self, inst: &mut InstData) -> Read<()> {
        let start = self.reader.pos;
        self.reader.expect_word("label")?;
        inst.blocks.push(self.block_name(start)?);
        Ok(())
    }

    /// `[item, ..]`
    pub fn bracketed(&mut self, mut item: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        self.reader.expect(TokenKind::LBracket)?;
        self.list(TokenKind::RBracket, &mut item)
    }

    pub fn list(
        &mut self,
        close: TokenKind,
        mut item: impl FnMut(&mut Self) -> Read<()>,
    ) -> Read<()> {
        let mut more = !self.reader.eat(close);
        while more {
            item(self)?;
            more = self.reader.continues_list(close)?;
        }
        Ok(())
    }

    /// Reads a comma that more operands follow, rather than attachments.
    fn more_operands(&mut self) -> bool {
        self.reader.peek(1) != TokenKind::MetadataName && self.reader.eat(TokenKind::Comma)
    }

    fn operation(&mut self, inst: &mut InstData) -> Read<Op> {
        self.reader.want(|| Expected::Opcode);
        let word = self.reader.word();
        self.reader.pos += 1;
        match word {
            "call" | "invoke" | "callbr" => self.call(word, None, inst),
            "tail" | "musttail" | "notail" => {
                self.reader.expect_word("call")?;
                self.call("call", word.parse().ok(), inst)
            }
            "load" | "store" => self.load_or_store(word == "load", inst),
            "alloca" => self.alloca(inst),
            "cmpxchg" | "atomicrmw" => self.read_modify_write(word == "cmpxchg", inst),
            "fence" => self.atomic().map(Op::Fence),
            "ret" => self.ret(inst),
            "br" => self.branch(inst),
            "switch" => self.switch(inst),
            "indirectbr" => {
                self.operand(inst)?;
                self.reader.comma()?;
                self.bracketed(|body| body.label(inst)).map(|()| Op::IndirectBr)
            }
            "unreachable" => Ok(Op::Unreachable),
            "resume" => self.operand(inst).map(|_| Op::Resume),
            "phi" => self.phi(inst),
            "va_arg" => {
                self.operand(inst)?;
                self.reader.comma()?;
                inst.ty = self.reader.ty()?;
                Ok(Op::VaArg)
            }
            "landingpad" => self.landing_pad(inst),
            "catchswitch" | "catchpad" | "cleanuppad" => self.pad(word, inst),
            "catchret" | "cleanupret" => self.pad_return(word == "catchret", inst),
            _ => self.computation(word, inst),
        }
    }

    /// An instruction whose result follows from its operands.
    fn computation(&mut self, word: &str, inst: &mut InstData) -> Read<Op> {
        let mut op = match word {
            "getelementptr" => Op::GetElementPtr(Type::Unknown),
            "icmp" => Op::ICmp(IntPredicate::Eq),
            "fcmp" => Op::FCmp(FloatPredicate::False),
            "select" => Op::Select,
            "fneg" => Op::FNeg,
            "freeze" => Op::Freeze,
            "extractelement" => Op::ExtractElement,
            "insertelement" => Op::InsertElement,
            "shufflevector" => Op::ShuffleVector,
            "extractvalue" => Op::ExtractValue(SmallVec::new()),
            "insertvalue" => Op::InsertValue(SmallVec::new()),
            _ => word.parse().map(Op::Binary).or_else(|_| word.parse().map(Op::Cast)).map_err(
                |_| {
                    self.reader.pos -= 1;
                    self.reader.expected("an instruction")
                },
            )?,
        };
        inst.flags = self.reader.flags(op.allowed_flags());
        match &mut op {
            Op::ICmp(predicate) => *predicate = self.reader.keyword()?,
            Op::FCmp(predicate) => *predicate = self.reader.keyword()?,
            _ => {}
        }
        match &mut op {
            Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) => {
                let ty = self.operand(inst)?;
                self.reader.comma()?;
                self.untyped_operand(&ty, inst)?;
            }
            Op::Cast(_) => {
                self.operand(inst)?;
                self.reader.expect_word("to")?;
                inst.ty = self.reader.ty()?;
                return Ok(op);
            }
            Op::GetElementPtr(source) => {
                *source = self.reader.ty()?;
                self.reader.comma()?;
                self.operand(inst)?;
                while self.more_operands() {
                    self.operand(inst)?;
                }
            }
            Op::ExtractValue(indices) | Op::InsertValue(indices) => {
                self.operands(if word == "extractvalue" { 1 } else { 2 }, inst)?;
                self.reader.comma()?;
                indices.push(self.reader.number()?);
                while self.more_operands() {
                    indices.push(self.reader.number()?);
                }
            }
            Op::FNeg | Op::Freeze => self.operands(1, inst)?,
            Op::ExtractElement => self.operands(2, inst)?,
            _ => self.operands(3, inst)?,
        }
        let types: SmallVec<_, 4> = inst.operands.iter().map(|&it| self.written_type(it)).collect();
        inst.ty = typing::result_type(&op, &Operands::Types(&types));
        Ok(op)
    }

    fn ret(&mut self, inst: &mut InstData) -> Read<Op> {
        let start = self.reader.pos;
        match self.reader.result_type()? {
            Type::Void => {}
            ty => self.operand_from(start, &ty, inst)?,
        }
        Ok(Op::Ret)
    }

    fn branch(&mut self, inst: &mut InstData) -> Read<Op> {
        self.reader.want_words(["label"]);
        if self.reader.word() != "label" {
            self.operand(inst)?;
            self.reader.comma()?;
            self.label(inst)?;
            self.reader.comma()?;
        }
        self.label(inst).map(|()| Op::Br)
    }

    fn switch(&mut self, inst: &mut InstData) -> Read<Op> {
        let mut case = |body: &mut Self| {
            body.operand(inst)?;
            body.reader.comma()?;
            body.label(inst)
        };
        case(self)?;
        self.reader.expect(TokenKind::LBracket)?;
        while !self.reader.eat(TokenKind::RBracket) {
            case(self)?;
        }
        Ok(Op::Switch)
    }

    fn phi(&mut self, inst: &mut InstData) -> Read<Op> {
        inst.flags = self.reader.flags(Flags::FAST);
        let ty = self.reader.ty()?;
        let mut more = self.reader.kind() == TokenKind::LBracket;
        while more {
            self.reader.expect(TokenKind::LBracket)?;
            self.untyped_operand(&ty, inst)?;
            self.reader.comma()?;
            inst.blocks.push(self.block_name(self.reader.pos)?);
            self.reader.expect(TokenKind::RBracket)?;
            more = self.more_operands();
        }
        inst.ty = ty;
        Ok(Op::Phi)
    }

    fn alloca(&mut self, inst: &mut InstData) -> Read<Op> {
        inst.flags = self.reader.flags(Flags::INALLOCA | Flags::SWIFTERROR);
        let allocated = self.reader.ty()?;
        let next = self.reader.pos + 1;
        if !matches!(self.reader.tree.spelling(next), "align" | "addrspace") && self.more_operands()
        {
            self.reader.want_words(["align", "addrspace"]);
            self.operand(inst)?;
        }
        let align = self.written_align()?;
        let space = self.reader.eat_option("addrspace").then(|| self.reader.address_space_number());
        inst.ty = Type::Ptr(space.transpose()?.unwrap_or(0));
        let align =
            align.unwrap_or_else(|| self.reader.scope.target().layout.preferred_align(&allocated));
        Ok(Op::Alloca { allocated, align })
    }

    fn written_align(&mut self) -> Read<Option<Align>> {
        self.reader.eat_option("align").then(|| self.reader.align()).transpose()
    }

    fn atomic(&mut self) -> Read<Atomic> {
        let has_scope = self.reader.eat_word("syncscope");
        let scope =
            has_scope.then(|| self.reader.in_parens(|reader| reader.string())).transpose()?;
        Ok(Atomic { scope, ordering: self.reader.keyword()? })
    }

    fn load_or_store(&mut self, is_load: bool, inst: &mut InstData) -> Read<Op> {
        let is_atomic = self.reader.eat_word("atomic");
        inst.flags.set(Flags::VOLATILE, self.reader.eat_word("volatile"));
        let ty = if is_load { self.reader.ty()? } else { self.operand(inst)? };
        self.reader.comma()?;
        self.operand(inst)?;
        let atomic = is_atomic.then(|| self.atomic()).transpose()?;
        let align = match self.written_align()? {
            Some(align) => align,
            None if is_atomic => {
                return Err(self.reader.expected("`, align N`, as this is atomic,"));
            }
            None => self.reader.scope.target().layout.abi_align(&ty),
        };
        if is_load {
            inst.ty = ty;
            return Ok(Op::Load(MemoryAccess { align, atomic }));
        }
        Ok(Op::Store(MemoryAccess { align, atomic }))
    }

    fn read_modify_write(&mut self, is_exchange: bool, inst: &mut InstData) -> Read<Op> {
        inst.flags.set(Flags::WEAK, is_exchange && self.reader.eat_word("weak"));
        inst.flags.set(Flags::VOLATILE, self.reader.eat_word("volatile"));
        let operation = (!is_exchange).then(|| self.reader.keyword()).transpose()?;
        self.operands(if is_exchange { 3 } else { 2 }, inst)?;
        let ty = self.written_type(inst.operands[1]).clone();
        let size = self.reader.scope.target().layout.store_size(&ty);
        let mut access =
            MemoryAccess { align: Align::covering(size), atomic: Some(self.atomic()?) };
        let on_failure = is_exchange.then(|| self.reader.keyword()).transpose()?;
        access.align = self.written_align()?.unwrap_or(access.align);
        if let Some(on_failure) = on_failure {
            inst.ty = Type::literal_struct([ty, Type::I1], false);
            return Ok(Op::CmpXchg(access, on_failure));
        }
        inst.ty = ty;
        Ok(Op::AtomicRmw(access, operation.unwrap_or(RmwOp::Xchg)))
    }

    fn landing_pad(&mut self, inst: &mut InstData) -> Read<Op> {
        inst.ty = self.reader.ty()?;
        let cleanup = self.reader.eat_word("cleanup");
        loop {
            let (start, is_filter) = (self.reader.pos, self.reader.eat_word("filter"));
            if !is_filter && !self.reader.eat_word("catch") {
                return Ok(Op::LandingPad { cleanup });
            }
            let ty = self.operand(inst)?;
            if ty.is_known() && is_filter != matches!(ty, Type::Array(_)) {
                let message = "`filter` takes an array, and `catch` takes a pointer";
                return Err(self.reader.fail(self.reader.since(start), message));
            }
        }
    }

    fn pad(&mut self, word: &str, inst: &mut InstData) -> Read<Op> {
        inst.ty = Type::Token;
        self.reader.expect_word("within")?;
        self.untyped_operand(&Type::Token, inst)?;
        if word == "catchswitch" {
            self.bracketed(|body| body.label(inst))?;
            if inst.blocks.is_empty() {
                return Err(self
                    .reader
                    .fail(self.reader.last(), "a `catchswitch` needs a handler"));
            }
            return Ok(Op::CatchSwitch { unwinds_to_caller: self.unwinds_to_caller(inst)? });
        }
        self.bracketed(|body| body.operand(inst).map(drop))?;
        Ok(if word == "catchpad" { Op::CatchPad } else { Op::CleanupPad })
    }

    fn pad_return(&mut self, is_catch: bool, inst: &mut InstData) -> Read<Op> {
        self.reader.expect_word("from")?;
        self.untyped_operand(&Type::Token, inst)?;
        if is_catch {
            self.reader.expect_word("to")?;
            return self.label(inst).map(|()| Op::CatchRet);
        }
        self.unwinds_to_caller(inst).map(|_| Op::CleanupRet)
    }

    /// `unwind to caller`, or `unwind label %name`.
    fn unwinds_to_caller(&mut self, inst: &mut InstData) -> Read<bool> {
        self.reader.expect_word("unwind")?;
        let to_caller = self.reader.eat_word("to");
        if to_caller { self.reader.expect_word("caller") } else { self.label(inst) }
            .map(|()| to_caller)
    }
}
