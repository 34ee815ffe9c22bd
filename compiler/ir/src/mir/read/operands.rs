//! An instruction's operands.

use lowerlens_syntax::Code;
use lowerlens_syntax::mir::TokenKind;

use super::{Parsed, Reader, Role, Stop};
use crate::mir::{Constraint, OpaqueKind, Operand, OperandKind, Reg, RegFlags, RegOperand};

const FLOAT_TYPES: [(&str, u32); 7] = [
    ("half", 16),
    ("bfloat", 16),
    ("float", 32),
    ("double", 64),
    ("x86_fp80", 80),
    ("fp128", 128),
    ("ppc_fp128", 128),
];

const INTEGER_PREDICATES: &str = "eq ne sgt sge slt sle ugt uge ult ule";
const FLOAT_PREDICATES: &str = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";

/// The operands that are a word and a parenthesis.
const CALLS: [(&str, OpaqueKind); 6] = [
    ("shufflemask", OpaqueKind::ShuffleMask),
    ("target-index", OpaqueKind::Other),
    ("liveout", OpaqueKind::Other),
    ("CustomRegMask", OpaqueKind::Other),
    ("dbg-instr-ref", OpaqueKind::Other),
    ("lanemask", OpaqueKind::Other),
];

impl Reader<'_> {
    pub(super) fn at_register(&self) -> bool {
        match self.kind() {
            TokenKind::VirtualRegister | TokenKind::PhysicalRegister => true,
            TokenKind::Word => {
                let word = self.spelling();
                word == "_" || RegFlags::WORDS.iter().any(|(flag, _)| *flag == word)
            }
            _ => false,
        }
    }

    pub(super) fn register_operand(&mut self, mut flags: RegFlags) -> Parsed<Operand> {
        let start = self.at;
        while let Some(flag) = self.eat_one_of(&RegFlags::WORDS) {
            if flags.contains(flag) {
                return self.fail(self.previous(), "this flag is already set; remove it");
            }
            flags |= flag;
        }
        let is_def = flags.contains(RegFlags::DEF);
        let reg = match self.kind() {
            TokenKind::VirtualRegister | TokenKind::PhysicalRegister => {
                let token = self.bump();
                self.register(token, if is_def { Role::Definition } else { Role::Use })
            }
            _ if self.eat_word("_") => Reg::None,
            _ => return self.expected("a register"),
        };
        let mut operand = RegOperand { reg, flags, subregister: None, tied: None };
        self.register_suffixes(&mut operand)?;
        let range = self.since(start);
        if is_def && flags.contains(RegFlags::KILLED) {
            self.error(Code::SYNTAX, range, "a definition cannot be `killed`; write `dead`");
        } else if !is_def && flags.contains(RegFlags::DEAD) {
            self.error(Code::SYNTAX, range, "a use cannot be `dead`; write `killed`");
        }
        Ok(Operand { kind: OperandKind::Reg(operand), target_flags: None, range })
    }

    /// `.sub0`, `:vgpr`, and `(s32)` or `(tied-def 0)`.
    fn register_suffixes(&mut self, operand: &mut RegOperand) -> Parsed<()> {
        let (start, is_def) = (self.at - 1, operand.flags.contains(RegFlags::DEF));
        if self.eat(TokenKind::Dot) {
            let index = self.expect(TokenKind::Word, "a subregister index")?.range;
            operand.subregister = Some(self.intern(index));
        }
        let mut class = None;
        if self.eat(TokenKind::Colon) {
            class = Some(self.expect(TokenKind::Word, "a register class, a bank or `_`")?.range);
        }
        let mut ty = None;
        if self.eat(TokenKind::LeftParen) {
            let inside = self.at;
            if !is_def && self.eat_word("tied-def") {
                operand.tied = Some(self.number("an operand's index")?);
            } else {
                ty = Some((self.ty()?, self.since(inside)));
            }
            self.expect(TokenKind::RightParen, "`)`")?;
        }
        let Reg::Virtual(vreg) = operand.reg else {
            if operand.subregister.is_none() && class.is_none() && ty.is_none() {
                return Ok(());
            }
            let message = "only a virtual register takes a subregister index, a class or a type";
            return self.fail(self.since(start), message);
        };
        class.inspect(|&class| self.constrain(vreg, class));
        ty.inspect(|&(ty, range)| self.give_type(vreg, ty, range));
        let constraint = self.function.registers[vreg].constraint;
        if is_def && ty.is_none() && matches!(constraint, Constraint::Generic | Constraint::Bank(_))
        {
            let range = self.since(start);
            let message =
                format!("a generic register needs a type, as in `{}(s32)`", &self.text[range]);
            return self.fail(range, message);
        }
        Ok(())
    }

    pub(super) fn operand(&mut self) -> Parsed<Operand> {
        if self.at_register() {
            return self.register_operand(RegFlags::empty());
        }
        let start = self.at;
        if self.eat_word("target-flags") {
            self.parenthesis()?;
        }
        let target_flags = self.word_since(start);
        let kind = self.operand_kind()?;
        Ok(Operand { kind, target_flags, range: self.since(start) })
    }

    fn operand_kind(&mut self) -> Parsed<OperandKind> {
        use TokenKind::*;
        let start = self.at;
        let opaque = match self.kind() {
            Integer => {
                let value: i128 = self.number("an immediate")?;
                if i64::try_from(value).is_err() && u64::try_from(value).is_err() {
                    return self.fail(self.previous(), "an immediate must fit in 64 bits");
                }
                return Ok(OperandKind::Immediate(value as i64));
            }
            Block => {
                let range = self.bump().range;
                return self.block(range).map(OperandKind::Block).ok_or(Stop);
            }
            Stack | FixedStack | Constant | JumpTable => {
                let token = self.bump();
                let slot = self.slot(token).ok_or(Stop)?;
                return Ok(OperandKind::Slot { slot, offset: self.offset()? });
            }
            kind @ (Global | External | McSymbol) => {
                let token = self.bump();
                self.mention(token);
                self.offset()?;
                if kind == Global { OpaqueKind::Global } else { OpaqueKind::Symbol }
            }
            SubregisterIndex => {
                self.bump();
                OpaqueKind::SubregisterIndex
            }
            Metadata | MetadataWord => {
                self.metadata_operand()?;
                OpaqueKind::Metadata
            }
            // A target's own spelling of an immediate.
            Dot => {
                self.at += 1;
                while matches!(self.kind(), Word | Integer | Dot) {
                    self.at += 1;
                }
                OpaqueKind::Other
            }
            Word => match self.typed_operand()? {
                Some(kind) => return Ok(kind),
                None => self.word_operand()?,
            },
            _ => return self.expected("an operand"),
        };
        Ok(OperandKind::Opaque(opaque, self.intern(self.since(start))))
    }

    /// A constant, a predicate or an intrinsic.
    fn typed_operand(&mut self) -> Parsed<Option<OperandKind>> {
        let (start, word) = (self.at, self.spelling());
        if let Some(bits) = word.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
            self.at += 1;
            return self.integer(bits).map(Some);
        }
        if let Some(bits) = self.eat_one_of(&FLOAT_TYPES) {
            if !self.eat(TokenKind::Float) {
                self.expect(TokenKind::Hex, "a number such as `1.0` or `0x3FF0000000000000`")?;
            }
            return Ok(Some(OperandKind::Float { bits, text: self.intern(self.since(start)) }));
        }
        if !matches!(word, "intrinsic" | "intpred" | "floatpred") {
            return Ok(None);
        }
        self.at += 1;
        self.expect(TokenKind::LeftParen, "`(`")?;
        let kind = if word == "intrinsic" {
            let name = self.expect(TokenKind::Global, "a name such as `@llvm.trap`")?.range;
            OperandKind::Intrinsic(self.intern(super::names::after(name, 1)))
        } else {
            let float = word == "floatpred";
            let predicates = if float { FLOAT_PREDICATES } else { INTEGER_PREDICATES };
            if !predicates.split(' ').any(|predicate| predicate == self.spelling()) {
                return self.expected(&format!("one of `{predicates}`"));
            }
            let name = self.bump().range;
            OperandKind::Predicate { float, name: self.intern(name) }
        };
        self.expect(TokenKind::RightParen, "`)`")?;
        Ok(Some(kind))
    }

    fn integer(&mut self, bits: u32) -> Parsed<OperandKind> {
        if bits == 1
            && let Some(value) = self.eat_one_of(&[("true", -1), ("false", 0)])
        {
            return Ok(OperandKind::Integer { bits, value });
        }
        let range = self.expect(TokenKind::Integer, "an integer")?.range;
        Ok(match self.text[range].parse::<i128>() {
            Ok(value) if (1..=64).contains(&bits) => {
                let unused = 128 - bits;
                OperandKind::Integer { bits, value: (value << unused >> unused) as i64 }
            }
            Ok(value) if i64::try_from(value).is_ok() => {
                OperandKind::Integer { bits, value: value as i64 }
            }
            _ => OperandKind::WideInteger { bits, digits: self.intern(range) },
        })
    }

    fn word_operand(&mut self) -> Parsed<OpaqueKind> {
        if let Some(kind) = self.eat_one_of(&CALLS) {
            self.parenthesis()?;
            self.offset()?;
            return Ok(kind);
        }
        if self.eat_word("blockaddress") {
            self.block_address()?;
        } else if self.at > 0 && &self.text[self.previous()] == "CFI_INSTRUCTION" {
            // A directive has commas of its own.
            let mut end = self.at;
            while !self.at_clause() {
                let token = self.bump();
                self.mention(token);
                end = if token.kind == TokenKind::Comma { end } else { self.at };
            }
            self.at = end;
        } else if is_register_mask(self.spelling()) {
            self.at += 1;
        } else {
            return self.expected("an operand");
        }
        Ok(OpaqueKind::Other)
    }

    /// The block belongs to the named function, which need not be this one.
    fn block_address(&mut self) -> Parsed<()> {
        self.expect(TokenKind::LeftParen, "`(`")?;
        let function = self.expect(TokenKind::Global, "a function")?;
        self.mention(function);
        self.expect(TokenKind::Comma, "`,`")?;
        let block = self.expect(TokenKind::IrBlock, "a block such as `%ir-block.name`")?;
        if lowerlens_syntax::Name::parse(&self.text[function.range][1..]) == self.ir_name {
            self.mention(block);
        }
        self.expect(TokenKind::RightParen, "`)`")?;
        self.offset().map(drop)
    }

    /// `!7`, or a node written in place.
    pub(super) fn metadata_operand(&mut self) -> Parsed<()> {
        if self.eat_word("!DIExpression") || self.eat_word("!DILocation") {
            return self.parenthesis();
        }
        let node = self.expect(TokenKind::Metadata, "metadata such as `!7`")?;
        self.mention(node);
        Ok(())
    }
}

/// The masks are the target's, and are its calling conventions' names in lower case.
fn is_register_mask(word: &str) -> bool {
    word.contains('_')
        && !word.contains(|letter: char| letter.is_ascii_uppercase() || letter == '-')
}
