//! Blocks and instructions.

use lowerlens_syntax::mir::{
    Bundling, INSTRUCTION_FLAGS, Statement, StatementKind, TokenKind, Tree,
};
use lowerlens_syntax::{Code, TextRange};

use super::names::{Numbered, plain_name};
use super::{IrLocal, Parsed, Reader, Role, Stop, Target};
use crate::mir::{Block, BlockData, Instruction, Opcode, Reg, RegFlags, Successor};

/// The clauses that may follow the operands, with the token that each takes.
const ANNOTATIONS: [(&str, TokenKind); 8] = [
    ("pre-instr-symbol", TokenKind::McSymbol),
    ("post-instr-symbol", TokenKind::McSymbol),
    ("heap-alloc-marker", TokenKind::Metadata),
    ("pcsections", TokenKind::Metadata),
    ("mmra", TokenKind::Metadata),
    ("cfi-type", TokenKind::Integer),
    ("deactivation-symbol", TokenKind::Global),
    ("debug-instr-number", TokenKind::Integer),
];

impl<'a> Reader<'a> {
    fn start(&mut self, tree: &'a Tree, statement: &Statement) {
        (self.tokens, self.at) = (tree.tokens_of(statement), 0);
    }

    /// Reads the labels ahead of all that may name a block. Returns one block for each.
    pub(super) fn declare_blocks(&mut self, tree: &'a Tree) -> Vec<Block> {
        for statement in tree.statements.iter().filter(|it| it.kind == StatementKind::Label) {
            self.start(tree, statement);
            let mut data = BlockData { range: self.tokens[0].range, ..BlockData::default() };
            data.broken = self.label(&mut data).is_err();
            let block = self.function.blocks.push(data);
            self.function.layout.push(block);
        }
        self.function.layout.clone()
    }

    fn label(&mut self, data: &mut BlockData) -> Parsed<()> {
        let range = self.bump().range;
        let parts = Numbered::new(self.text, range);
        let Some(number) = parts.number else {
            return self.fail(range, "a block's label starts with its number, as in `bb.0:`");
        };
        data.number = number;
        let block = self.function.blocks.next_key();
        self.occur(parts.head, parts.prefix, Role::Definition, Target::Block(block));
        let first = *self.blocks.entry(number).or_insert(block);
        if first != block {
            self.duplicate(
                &format!("`bb.{number}`"),
                parts.head,
                self.function.blocks[first].range,
            );
        }
        if let Some(mut name) = parts.name {
            // LLVM prints an IR block's name without quotes, whatever it holds.
            let is_closed = self.tokens.last().is_some_and(|it| it.kind == TokenKind::Colon);
            while is_closed && !matches!(self.kind(), TokenKind::Colon | TokenKind::LeftParen) {
                name = name.cover(self.bump().range);
            }
            self.local(IrLocal::Block, plain_name(&self.text[name]), name, 0);
            data.name = Some(self.intern(name));
        }
        if self.kind() == TokenKind::LeftParen {
            let inside = self.at + 1;
            self.parenthesis()?;
            if let [first, .., last] | [first @ last] = self.tokens[inside..self.at - 1] {
                data.attributes = Some(self.intern(first.range.cover(last.range)));
            }
        }
        self.expect(TokenKind::Colon, "`:` after the block's label").map(drop)
    }

    pub(super) fn body(&mut self, tree: &'a Tree, labels: Vec<Block>) {
        self.function.insts.reserve(tree.statements.len());
        let (mut labels, mut current) = (labels.into_iter(), None);
        let (mut line, mut counted) = (0, 0);
        let mut open_bundle = None;
        for statement in &tree.statements {
            let start = usize::from(statement.range.start());
            line += self.text[counted..start].bytes().filter(|&byte| byte == b'\n').count() as u32;
            counted = start;
            self.start(tree, statement);
            if statement.kind == StatementKind::Label {
                self.unclosed(open_bundle.take());
                current = labels.next();
                current.inspect(|&block| self.function.blocks[block].line = line);
                continue;
            }
            let block = *current.get_or_insert_with(|| self.missing_label(statement.range));
            match statement.kind {
                StatementKind::Instruction(bundling) => {
                    let mut instruction = Instruction::new(Opcode::BUNDLE, [], line);
                    (instruction.range, instruction.bundling) = (statement.range, bundling);
                    instruction.broken = self.instruction(&mut instruction).is_err();
                    if instruction.broken {
                        self.recover();
                    }
                    if bundling == Bundling::Head {
                        open_bundle = Some(statement.range);
                    }
                    let inst = self.function.insts.push(instruction);
                    self.function.blocks[block].insts.push(inst);
                }
                StatementKind::BundleEnd if open_bundle.take().is_none() => {
                    self.error(Code::SYNTAX, statement.range, "this `}` closes no bundle");
                }
                StatementKind::BundleEnd | StatementKind::Label => {}
                StatementKind::Successors | StatementKind::Liveins => {
                    if self.block_list(block, statement).is_err() {
                        self.function.blocks[block].broken = true;
                        self.recover();
                    }
                }
            }
        }
        self.unclosed(open_bundle);
    }

    fn unclosed(&mut self, bundle: Option<TextRange>) {
        if let Some(head) = bundle {
            self.error(Code::SYNTAX, head, "this bundle needs a `}` on a line of its own");
        }
    }

    /// Makes up the first block, so that its instructions are still read.
    fn missing_label(&mut self, range: TextRange) -> Block {
        self.error(Code::SYNTAX, range, "the body must start with a label such as `bb.0:`");
        let block =
            self.function.blocks.push(BlockData { range, broken: true, ..BlockData::default() });
        self.function.layout.insert(0, block);
        block
    }

    /// Keeps the names of a line that could not be read, and keeps quiet about its registers.
    fn recover(&mut self) {
        let reported = self.diagnostics.len();
        let results = self.tokens.iter().position(|token| token.kind == TokenKind::Equals);
        for (index, &token) in self.tokens.iter().enumerate() {
            if token.kind == TokenKind::VirtualRegister {
                let role = if Some(index) < results { Role::Definition } else { Role::Use };
                if let Reg::Virtual(vreg) = self.register(token, role) {
                    self.function.registers[vreg].doubtful = true;
                }
            } else if index >= self.at {
                self.mention(token);
            }
        }
        self.diagnostics.truncate(reported);
    }

    /// A `successors:` or `liveins:` line.
    fn block_list(&mut self, block: Block, statement: &Statement) -> Parsed<()> {
        let keyword = self.bump().range;
        if !self.function.blocks[block].insts.is_empty() {
            let message =
                format!("`{}:` must come before the block's instructions", &self.text[keyword]);
            return self.fail(keyword, message);
        }
        self.expect(TokenKind::Colon, "`:`")?;
        if statement.kind == StatementKind::Successors {
            self.function.blocks[block].successors.get_or_insert_default();
        }
        while !self.at_end() {
            if self.at > 2 {
                self.expect(TokenKind::Comma, "`,`")?;
            }
            if statement.kind == StatementKind::Successors {
                let successor = self.successor()?;
                self.function.blocks[block].successors.get_or_insert_default().push(successor);
            } else {
                let start = self.at;
                let register = self.expect(TokenKind::PhysicalRegister, "a physical register")?;
                self.mention(register);
                if self.eat(TokenKind::Colon) {
                    self.number::<u64>("a lane mask")?;
                }
                let livein = self.word_since(start);
                self.function.blocks[block].liveins.extend(livein);
            }
        }
        Ok(())
    }

    fn successor(&mut self) -> Parsed<Successor> {
        let range = self.expect(TokenKind::Block, "a block such as `%bb.1`")?.range;
        let block = self.block(range).ok_or(Stop)?;
        let mut probability = None;
        if self.eat(TokenKind::LeftParen) {
            probability = Some(self.number("a probability")?);
            self.expect(TokenKind::RightParen, "`)`")?;
        }
        Ok(Successor { block, probability, range })
    }

    fn instruction(&mut self, instruction: &mut Instruction) -> Parsed<()> {
        if self.at_register() {
            loop {
                instruction.operands.push(self.register_operand(RegFlags::DEF)?);
                if !self.eat(TokenKind::Comma) {
                    break;
                }
            }
            self.expect(TokenKind::Equals, "`=` after the results")?;
        }
        while self.spelling().starts_with(|first: char| first.is_ascii_lowercase())
            && let Some(bit) = INSTRUCTION_FLAGS.iter().position(|flag| *flag == self.spelling())
        {
            instruction.flags.0 |= 1 << bit;
            self.at += 1;
        }
        if self.at_register() {
            return self.expected("an opcode");
        }
        instruction.opcode_range = self.expect(TokenKind::Word, "an opcode")?.range;
        instruction.opcode = self.function.opcode(&self.text[instruction.opcode_range]);
        while !self.at_clause() {
            instruction.operands.push(self.operand()?);
            self.separator()?;
        }
        self.clauses(instruction)?;
        if self.eat(TokenKind::ColonColon) {
            while !self.at_end() {
                instruction.memory.push(self.memory_operand()?);
                self.separator()?;
            }
        }
        self.expect_end("the end of the instruction")
    }

    /// Whether the operands end at the cursor.
    pub(super) fn at_clause(&self) -> bool {
        match self.kind() {
            TokenKind::Newline | TokenKind::ColonColon => true,
            TokenKind::Word => {
                let word = self.spelling();
                word == "debug-location" || ANNOTATIONS.iter().any(|(clause, _)| *clause == word)
            }
            _ => false,
        }
    }

    fn separator(&mut self) -> Parsed<()> {
        match self.kind() {
            TokenKind::Newline | TokenKind::ColonColon => Ok(()),
            _ => self.expect(TokenKind::Comma, "`,`").map(drop),
        }
    }

    fn clauses(&mut self, instruction: &mut Instruction) -> Parsed<()> {
        let start = self.at;
        while let Some(kind) = self.eat_one_of(&ANNOTATIONS) {
            if kind == TokenKind::Metadata {
                self.metadata_operand()?;
            } else {
                let value = self.expect(kind, "this clause's value")?;
                self.mention(value);
            }
            instruction.annotations = self.word_since(start);
            self.separator()?;
        }
        if self.eat_word("debug-location") {
            let start = self.at;
            self.metadata_operand()?;
            instruction.debug_location = self.word_since(start);
        }
        Ok(())
    }
}
