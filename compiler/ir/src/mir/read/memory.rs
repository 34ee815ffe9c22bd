//! Memory operands.

use lowerlens_syntax::mir::TokenKind;

use super::{Parsed, Reader};
use crate::mir::{Access, Llt, MemFlags, MemOperand};

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

impl Reader<'_> {
    pub(super) fn memory_operand(&mut self) -> Parsed<MemOperand> {
        let start = self.at;
        self.expect(TokenKind::LeftParen, "a memory operand such as `(load (s32))`")?;
        let (mut flags, mut quoted) = (MemFlags::empty(), Vec::new());
        loop {
            match self.eat_one_of(&MemFlags::WORDS) {
                Some(flag) if flags.contains(flag) => {
                    return self.fail(self.previous(), "this flag is already set; remove it");
                }
                Some(flag) => flags |= flag,
                None if self.eat(TokenKind::String) => quoted.push(&self.text[self.previous()]),
                None => break,
            }
        }
        let access = match (self.eat_word("load"), self.eat_word("store")) {
            (true, true) => Access::LoadStore,
            (true, false) => Access::Load,
            (false, true) => Access::Store,
            (false, false) => return self.expected("`load` or `store`"),
        };
        // LLVM also reads `store store`.
        self.at += usize::from(access == Access::Store && self.spelling() == "store");
        let atomic = self.at;
        if self.eat_word("syncscope") {
            self.parenthesis()?;
        }
        while ORDERINGS.contains(&self.spelling()) {
            self.at += 1;
        }
        let mut memory = MemOperand {
            access,
            flags,
            target_flags: (!quoted.is_empty())
                .then(|| self.function.words.intern(&quoted.join(" "))),
            atomic: self.word_since(atomic),
            ty: self.memory_type()?,
            pointer: None,
            offset: 0,
            align: None,
            base_align: None,
            address_space: None,
            metadata: None,
            range: self.since(start),
        };
        if self.kind() == TokenKind::Word {
            let (_, preposition) = access.words();
            if !self.eat_word(preposition) {
                return self.expected(&format!("`{preposition}`"));
            }
            if !self.eat_word("unknown-address") {
                let pointer = self.at;
                self.pointer()?;
                memory.pointer = self.word_since(pointer);
            }
            memory.offset = self.offset()?;
        }
        self.memory_fields(&mut memory)?;
        self.expect(TokenKind::RightParen, "`,` or `)`")?;
        memory.range = self.since(start);
        Ok(memory)
    }

    fn memory_type(&mut self) -> Parsed<Option<Llt>> {
        if self.eat_word("unknown-size") {
            return Ok(None);
        }
        if self.kind() == TokenKind::Integer {
            let bytes: u32 = self.number("a size in bytes")?;
            return Ok(Some(Llt::scalar(bytes.saturating_mul(8))));
        }
        self.expect(TokenKind::LeftParen, "a type such as `(s32)`, or `unknown-size`")?;
        let ty = self.ty()?;
        self.expect(TokenKind::RightParen, "`)`")?;
        Ok(Some(ty))
    }

    fn pointer(&mut self) -> Parsed<()> {
        use TokenKind::*;
        match (self.kind(), self.spelling()) {
            (IrValue | Global | Stack | FixedStack, _) => {}
            (Word, "stack" | "got" | "jump-table" | "constant-pool") => {}
            (Word, "call-entry") if matches!(self.kind_at(self.at + 1), Global | External) => {
                self.at += 1;
            }
            (Word, "custom") if self.kind_at(self.at + 1) == String => self.at += 1,
            // A constant in IR, where `%x` is a type.
            (Backtick, _) => {
                self.at += 1;
                while self.kind() != Backtick {
                    if self.at_end() {
                        return self.expected("the closing backtick");
                    }
                    let token = self.bump();
                    if token.kind == Global {
                        self.mention(token);
                    }
                }
            }
            _ => return self.expected("a pointer such as `%ir.p`, `@g` or `%stack.0`"),
        }
        let token = self.bump();
        self.mention(token);
        Ok(())
    }

    fn memory_fields(&mut self, memory: &mut MemOperand) -> Parsed<()> {
        let mut metadata = String::new();
        while self.eat(TokenKind::Comma) {
            let start = self.at;
            if self.eat_word("align") {
                let align = *memory.align.insert(self.alignment()?);
                if !memory.offset.unsigned_abs().is_multiple_of(align) {
                    return self.fail(
                        self.since(start),
                        "the offset is not this well aligned; write `basealign`",
                    );
                }
            } else if self.eat_word("basealign") {
                memory.base_align = Some(self.alignment()?);
            } else if self.eat_word("addrspace") {
                memory.address_space = Some(self.number("an address space")?);
            } else {
                self.expect(TokenKind::MetadataWord, "`align`, `addrspace` or metadata")?;
                self.metadata_operand()?;
                metadata = metadata + ", " + &self.text[self.since(start)];
            }
        }
        memory.metadata = (!metadata.is_empty()).then(|| self.function.words.intern(&metadata));
        Ok(())
    }

    fn alignment(&mut self) -> Parsed<u64> {
        let bytes: u64 = self.number("an alignment")?;
        if bytes.is_power_of_two() {
            Ok(bytes)
        } else {
            self.fail(self.previous(), "an alignment must be a power of two")
        }
    }
}
