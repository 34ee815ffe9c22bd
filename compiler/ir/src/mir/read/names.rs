//! Resolves names, and records each occurrence.

use lowerlens_syntax::mir::{Token, TokenKind};
use lowerlens_syntax::{Code, Diagnostic, Name, Place, Space, Symbol, TextRange, escape, offset};

use super::{IrLocal, Occurrence, Reader, Role, Target};
use crate::mir::{Block, Constraint, Llt, Reg, Register, Slot, SlotKind, Vreg};

const CONFLICT: Code = Code("conflicting-register");
const UNCONSTRAINED: Code = Code("unconstrained-register");

/// The IR name that YAML or a label spells without quotes and escapes.
pub(super) fn plain_name(text: &str) -> Name {
    Name::Text(escape(text.as_bytes()).into())
}

/// `range` without its first `bytes`.
pub(super) fn after(range: TextRange, bytes: usize) -> TextRange {
    TextRange::new((range.start() + offset(bytes)).min(range.end()), range.end())
}

/// The parts of `%bb.1.entry` or `%stack.0.x`.
pub(super) struct Numbered {
    /// `%bb.1`
    pub head: TextRange,
    /// The length of `%bb.`.
    pub prefix: usize,
    pub number: Option<u32>,
    /// `entry`
    pub name: Option<TextRange>,
}

impl Numbered {
    pub fn new(text: &str, range: TextRange) -> Self {
        let spelling = &text[range];
        let prefix = spelling.find('.').map_or(0, |dot| dot + 1);
        let end = spelling[prefix..].find('.').map_or(spelling.len(), |dot| prefix + dot);
        Self {
            head: TextRange::at(range.start(), offset(end)),
            prefix,
            number: spelling[prefix..end].parse().ok(),
            name: Some(after(range, end + 1)).filter(|name| !name.is_empty()),
        }
    }
}

impl Reader<'_> {
    pub(super) fn occur(&mut self, range: TextRange, sigil: usize, role: Role, target: Target) {
        self.occurrences.push(Occurrence { range, name: after(range, sigil), role, target });
    }

    pub(super) fn duplicate(&mut self, what: &str, range: TextRange, first: TextRange) {
        let message = format!("{what} is defined twice; renumber one of them");
        let error = Diagnostic::error(Code::DUPLICATE, range, message);
        self.diagnostics.push(error.with_related(Place::Here(first), "the first definition"));
    }

    /// Resolves `token` as a use, if it is a name.
    pub(super) fn mention(&mut self, token: Token) {
        let range = token.range;
        match token.kind {
            TokenKind::VirtualRegister | TokenKind::PhysicalRegister => {
                self.register(token, Role::Use);
            }
            TokenKind::Block => _ = self.block(range),
            TokenKind::Stack
            | TokenKind::FixedStack
            | TokenKind::Constant
            | TokenKind::JumpTable => {
                self.slot(token);
            }
            TokenKind::Global => {
                self.module_symbol(Space::Global, Name::parse(&self.text[range][1..]), range, 1);
            }
            TokenKind::Metadata => self.metadata(range),
            TokenKind::IrValue => self.quotable_local(IrLocal::Value, range, "%ir.".len()),
            TokenKind::IrBlock => self.quotable_local(IrLocal::Block, range, "%ir-block.".len()),
            _ => {}
        }
    }

    pub(super) fn vreg(&mut self, name: Name, range: TextRange) -> Vreg {
        *self.registers.entry(name).or_insert_with_key(|name| {
            self.function.registers.push(Register {
                name: name.clone(),
                constraint: Constraint::Missing,
                ty: None,
                declaration: None,
                range,
                doubtful: false,
            })
        })
    }

    pub(super) fn register(&mut self, token: Token, role: Role) -> Reg {
        let name = &self.text[token.range][1..];
        if token.kind == TokenKind::VirtualRegister {
            let name = name.parse().map_or_else(|_| Name::Text(name.into()), Name::Number);
            let vreg = self.vreg(name, token.range);
            self.occur(token.range, 1, role, Target::Register(vreg));
            Reg::Virtual(vreg)
        } else if matches!(name, "noreg" | "") {
            Reg::None
        } else {
            let word = self.function.words.intern(name);
            self.occur(token.range, 1, role, Target::Physical(word));
            Reg::Physical(word)
        }
    }

    /// Gives `vreg` the class or bank that `range` spells.
    pub(super) fn constrain(&mut self, vreg: Vreg, range: TextRange) {
        let constraint = match &self.text[range] {
            "_" => Constraint::Generic,
            name => name
                .parse()
                .map_or_else(|_| Constraint::Class(self.intern(range)), Constraint::Bank),
        };
        match self.function.registers[vreg].constraint {
            Constraint::Missing => self.function.registers[vreg].constraint = constraint,
            earlier if earlier == constraint => {}
            earlier => {
                let earlier = self.function.constraint_name(earlier).to_owned();
                self.conflict(vreg, range, "class or bank", &earlier);
            }
        }
    }

    pub(super) fn give_type(&mut self, vreg: Vreg, ty: Llt, range: TextRange) {
        let earlier = *self.function.registers[vreg].ty.get_or_insert(ty);
        if earlier != ty {
            self.conflict(vreg, range, "type", &earlier.to_string());
        }
    }

    fn conflict(&mut self, vreg: Vreg, range: TextRange, what: &str, earlier: &str) {
        let name = self.function.register_name(vreg);
        let message =
            format!("`{name}` already has the {what} `{earlier}`; a register has only one");
        let first = Place::Here(self.function.registers[vreg].range);
        let error = Diagnostic::error(CONFLICT, range, message);
        self.diagnostics.push(error.with_related(first, "first named here"));
    }

    /// Reports the registers that nothing gives a class or a bank.
    pub(super) fn check_registers(&mut self) {
        let function = &mut self.function;
        let mut defined = cranelift_entity::EntitySet::new();
        function.insts.values().flat_map(|inst| inst.defs()).for_each(|it| _ = defined.insert(it));
        for vreg in function.registers.keys() {
            let register = &function.registers[vreg];
            if register.constraint != Constraint::Missing || register.doubtful {
                continue;
            }
            let (name, range) = (function.register_name(vreg), register.range);
            self.diagnostics.push(if defined.contains(vreg) {
                let message = format!(
                    "`{name}` has no class or bank; write `{name}:_(s32)` or `{name}:CLASS`"
                );
                Diagnostic::error(UNCONSTRAINED, range, message)
            } else {
                Diagnostic::error(
                    Code::UNDEFINED_LOCAL,
                    range,
                    format!("no instruction defines `{name}`"),
                )
            });
            function.registers[vreg].doubtful = true;
        }
    }

    pub(super) fn block(&mut self, range: TextRange) -> Option<Block> {
        let parts = Numbered::new(self.text, range);
        let Some(&block) = parts.number.and_then(|number| self.blocks.get(&number)) else {
            let message = format!("this function has no block `{}`", &self.text[parts.head][1..]);
            self.error(Code::UNDEFINED_LOCAL, range, message);
            return None;
        };
        self.occur(parts.head, parts.prefix, Role::Use, Target::Block(block));
        if let Some(name) = parts.name {
            let data = &self.function.blocks[block];
            // An attribute may name the IR block too.
            let actual = data.name.or(data.attributes).map(|name| &self.function.words[name]);
            let fits = match data.name {
                Some(_) => actual == Some(&self.text[name]),
                None => actual.is_some_and(|attributes| attributes.contains(&self.text[name])),
            };
            self.suffix(IrLocal::Block, parts.head, name, fits);
        }
        Some(block)
    }

    pub(super) fn slot(&mut self, token: Token) -> Option<Slot> {
        let (kind, key) = match token.kind {
            TokenKind::Stack => (SlotKind::Stack, "stack"),
            TokenKind::FixedStack => (SlotKind::FixedStack, "fixedStack"),
            TokenKind::Constant => (SlotKind::Const, "constants"),
            _ => (SlotKind::JumpTable, "jumpTable"),
        };
        let parts = Numbered::new(self.text, token.range);
        let Some(&slot) = parts.number.and_then(|id| self.slots.get(&(kind, id))) else {
            let message = format!("`{}` has no entry under `{key}:`", &self.text[parts.head]);
            self.error(Code::UNDEFINED_LOCAL, token.range, message);
            return None;
        };
        self.occur(parts.head, parts.prefix, Role::Use, Target::Slot(slot));
        if let Some(name) = parts.name {
            let actual = self.function.slots[slot].name.map(|name| &self.function.words[name]);
            self.suffix(IrLocal::Value, parts.head, name, actual == Some(&self.text[name]));
        }
        Some(slot)
    }

    /// The IR name after a block's or a stack object's number.
    fn suffix(&mut self, kind: IrLocal, head: TextRange, name: TextRange, fits: bool) {
        let spelling = &self.text[name];
        if fits {
            self.occur(name, 0, Role::Use, Target::Ir(kind, plain_name(spelling)));
        } else {
            let head = &self.text[head];
            let message =
                format!("`{head}` is not named `{spelling}`; correct the name or drop it");
            self.error(Code::UNDEFINED_LOCAL, name, message);
        }
    }

    fn metadata(&mut self, range: TextRange) {
        match Name::parse(&self.text[range][1..]) {
            Name::Number(number) if self.machine_metadata.binary_search(&number).is_ok() => {
                self.occur(range, 1, Role::Use, Target::MachineMetadata(number));
            }
            name => self.module_symbol(Space::Metadata, name, range, 1),
        }
    }

    pub(super) fn module_symbol(
        &mut self,
        space: Space,
        name: Name,
        range: TextRange,
        sigil: usize,
    ) {
        let symbol = Symbol::new(space, name);
        if !self.ir.defines(&symbol) {
            let message = format!("`{symbol}` is not defined{}", self.where_to_define());
            self.error(Code::UNDEFINED_SYMBOL, range, message);
        }
        self.occur(range, sigil, Role::Use, Target::Module(symbol));
    }

    fn where_to_define(&self) -> &'static str {
        if self.ir.exists() {
            " in the IR at the top of this file"
        } else {
            "; it needs an IR module in a `--- |` block at the top of this file"
        }
    }

    fn quotable_local(&mut self, kind: IrLocal, range: TextRange, sigil: usize) {
        self.local(kind, Name::parse(&self.text[range][sigil..]), range, sigil);
    }

    pub(super) fn local(&mut self, kind: IrLocal, name: Name, range: TextRange, sigil: usize) {
        let found = if self.ir.exists() {
            // A function that the IR lacks is reported once, at its name.
            self.ir.has_local(&self.ir_name, kind, &name)
                || !self.ir.defines(&Symbol::new(Space::Global, self.ir_name.clone()))
        } else {
            // LLVM makes up a body with one block.
            kind == IrLocal::Block && name.as_text() == Some("entry")
        };
        if !found {
            let what = if kind == IrLocal::Block { "block" } else { "value" };
            let (function, place) = (&self.ir_name, self.where_to_define());
            let message = format!("`@{function}` has no {what} `%{name}`{place}");
            self.error(Code::UNDEFINED_LOCAL, range, message);
        }
        self.occur(range, sigil, Role::Use, Target::Ir(kind, name));
    }
}
