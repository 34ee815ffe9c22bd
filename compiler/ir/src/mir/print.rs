//! Prints a machine function as `llc` reads it.

use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use lowerlens_syntax::Name;
use lowerlens_syntax::mir::{Bundling, INSTRUCTION_FLAGS, is_name_byte};

use super::{
    Block, Constraint, Function, Inst, Instruction, MemFlags, MemOperand, Operand, OperandKind,
    Parameter, Properties, Reg, RegFlags, RegOperand, Vreg,
};

/// A YAML document, from `---` to `...`.
pub struct Printed {
    pub text: String,
    /// Each instruction's line in `text`, in order.
    pub lines: Vec<(u32, Inst)>,
}

pub fn print(function: &Function) -> Printed {
    let mut printed =
        Printed { text: String::with_capacity(80 * function.insts.len()), lines: Vec::new() };
    // Writing to a string cannot fail.
    _ = Printer::new(function).document(&mut printed);
    printed
}

pub struct Printer<'a> {
    function: &'a Function,
    /// A register with no definition shows its class where it is used.
    defined: SecondaryMap<Vreg, bool>,
    /// Every use shows its class, as in LLVM's debug output.
    is_verbose: bool,
}

impl<'a> Printer<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut defined = SecondaryMap::with_capacity(function.registers.len());
        for (_, inst) in function.instructions() {
            function.insts[inst].defs().for_each(|vreg| defined[vreg] = true);
        }
        Self { function, defined, is_verbose: false }
    }

    /// For instructions that stand alone, as LLVM's analyses print them.
    pub fn verbose(function: &'a Function) -> Self {
        Self { is_verbose: true, ..Self::new(function) }
    }

    /// One instruction, without indentation or line end.
    pub fn instruction(&self, instruction: &Instruction) -> String {
        let mut text = String::new();
        _ = self.write_instruction(&mut text, instruction);
        text
    }

    /// Only these, one to a line.
    pub fn instructions(&self, insts: impl Iterator<Item = Inst>) -> Printed {
        let lines = Vec::from_iter((0..).zip(insts));
        let line = |&(_, inst): &(u32, Inst)| self.instruction(&self.function.insts[inst]) + "\n";
        Printed { text: lines.iter().map(line).collect(), lines }
    }

    fn document(&self, printed: &mut Printed) -> fmt::Result {
        let out = &mut printed.text;
        self.wrapper(out)?;
        let count_lines = |text: &str| text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        let mut line = count_lines(out);
        for (position, &block) in self.function.layout.iter().enumerate() {
            let start = out.len();
            out.push_str(if position > 0 { "\n" } else { "" });
            self.block_header(out, block)?;
            line += count_lines(&out[start..]);
            let insts = &self.function.blocks[block].insts;
            for (position, &inst) in insts.iter().enumerate() {
                let instruction = &self.function.insts[inst];
                let next = insts.get(position + 1).map(|&next| self.function.insts[next].bundling);
                printed.lines.push((line, inst));
                let inside = instruction.bundling == Bundling::Inside;
                out.push_str(if inside { "      " } else { "    " });
                self.write_instruction(out, instruction)?;
                out.push_str(if instruction.bundling == Bundling::Head { " {\n" } else { "\n" });
                line += 1;
                if instruction.bundling != Bundling::Alone && next != Some(Bundling::Inside) {
                    out.push_str("    }\n");
                    line += 1;
                }
            }
        }
        writeln!(out, "...")
    }

    fn wrapper(&self, out: &mut String) -> fmt::Result {
        let function = self.function;
        let name = &function.name;
        if name.bytes().all(is_name_byte) && !name.is_empty() && !name.starts_with('-') {
            writeln!(out, "---\nname:            {name}")?;
        } else {
            writeln!(out, "---\nname:            '{}'", name.replace('\'', "''"))?;
        }
        for (key, property) in Properties::KEYS {
            if (function.properties | function.denied).contains(property) {
                writeln!(
                    out,
                    "{:16} {}",
                    format!("{key}:"),
                    function.properties.contains(property)
                )?;
            }
        }
        let mut heading = "registers:\n";
        for register in function.registers.values() {
            if let (Name::Number(id), Some(fields)) = (&register.name, register.declaration) {
                let (heading, fields) = (std::mem::take(&mut heading), &function.words[fields]);
                let class = function.constraint_name(register.constraint);
                writeln!(out, "{heading}  - {{ id: {id}, class: {class}{fields} }}")?;
            }
        }
        for section in &function.sections {
            writeln!(out, "{}", section.text)?;
        }
        writeln!(out, "body:             |")
    }

    /// `bb.1.name (attributes)`
    pub fn label(&self, block: Block) -> String {
        let (data, words) = (&self.function.blocks[block], &self.function.words);
        let mut label = format!("bb.{}", data.number);
        let mut attributes = Vec::new();
        match data.name.map(|name| &words[name]) {
            Some(name) if name.bytes().all(is_name_byte) => label.extend([".", name]),
            Some(name) => attributes.push(format!("%ir-block.{}", Name::parse(name))),
            None => {}
        }
        attributes.extend(data.attributes.map(|attributes| words[attributes].to_owned()));
        if !attributes.is_empty() {
            label.extend([" (", &attributes.join(", "), ")"]);
        }
        label
    }

    fn block_header(&self, out: &mut String, block: Block) -> fmt::Result {
        let Function { words, blocks, .. } = self.function;
        let data = &blocks[block];
        writeln!(out, "  {}:", self.label(block))?;
        if let Some(successors) = &data.successors {
            out.push_str("    successors:");
            for (position, successor) in successors.iter().enumerate() {
                let comma = if position > 0 { "," } else { "" };
                write!(out, "{comma} %bb.{}", blocks[successor.block].number)?;
                if let Some(probability) = successor.probability {
                    write!(out, "({probability:#010x})")?;
                }
            }
            out.push('\n');
        }
        if !data.liveins.is_empty() {
            let liveins: Vec<_> = data.liveins.iter().map(|&livein| &words[livein]).collect();
            writeln!(out, "    liveins: {}", liveins.join(", "))?;
        }
        if !data.insts.is_empty() && (data.successors.is_some() || !data.liveins.is_empty()) {
            out.push('\n');
        }
        Ok(())
    }

    fn write_instruction(&self, out: &mut String, instruction: &Instruction) -> fmt::Result {
        let words = &self.function.words;
        let signature = instruction.opcode.signature().filter(|signature| !signature.variadic);
        let mut shown = 0_u16;
        // Of the operands that must have one type, only the first shows it.
        let mut shows_type = |index: usize| match signature.and_then(|it| it.parameters.get(index))
        {
            Some(&Parameter::Typed(ty)) => {
                let first = shown & 1 << ty == 0;
                shown |= 1 << ty;
                first
            }
            _ => true,
        };
        let results = instruction.result_count();
        for (index, operand) in instruction.operands[..results].iter().enumerate() {
            shows_type(index);
            if let Some(register) = operand.as_reg() {
                self.register(out, register, register.flags - RegFlags::DEF, true)?;
            }
            out.push_str(if index + 1 < results { ", " } else { " = " });
        }
        if instruction.flags.0 != 0 {
            for (bit, flag) in INSTRUCTION_FLAGS.iter().enumerate() {
                if instruction.flags.0 & 1 << bit != 0 {
                    write!(out, "{flag} ")?;
                }
            }
        }
        out.push_str(self.function.opcode_name(instruction.opcode));
        let mut separator = " ";
        for (index, operand) in instruction.operands.iter().enumerate().skip(results) {
            out.push_str(std::mem::replace(&mut separator, ", "));
            self.operand(out, operand, shows_type(index))?;
        }
        if let Some(annotations) = instruction.annotations {
            write!(out, "{}{}", std::mem::replace(&mut separator, ", "), &words[annotations])?;
        }
        if let Some(location) = instruction.debug_location {
            write!(out, "{separator}debug-location {}", &words[location])?;
        }
        for (position, memory) in instruction.memory.iter().enumerate() {
            out.push_str(if position > 0 { ", " } else { " :: " });
            self.memory(out, memory)?;
        }
        Ok(())
    }

    fn register(
        &self,
        out: &mut String,
        operand: &RegOperand,
        mut flags: RegFlags,
        shows_type: bool,
    ) -> fmt::Result {
        let function = self.function;
        for (word, flag) in RegFlags::WORDS {
            if flags.contains(flag) {
                write!(out, "{word} ")?;
                flags -= flag;
            }
        }
        match operand.reg {
            Reg::None => out.push_str("$noreg"),
            Reg::Physical(name) => write!(out, "${}", &function.words[name])?,
            Reg::Virtual(vreg) => function.push_register_name(out, vreg),
        }
        if let Some(index) = operand.subregister {
            write!(out, ".{}", &function.words[index])?;
        }
        if let Reg::Virtual(vreg) = operand.reg {
            let register = &function.registers[vreg];
            let introduces = operand.flags.contains(RegFlags::DEF) || !self.defined[vreg];
            if (introduces || self.is_verbose) && register.constraint != Constraint::Missing {
                out.push(':');
                out.push_str(function.constraint_name(register.constraint));
            }
            if let Some(ty) = register.ty
                && (introduces || shows_type)
                && operand.tied.is_none()
            {
                out.push('(');
                ty.push_to(out);
                out.push(')');
            }
        }
        operand.tied.map_or(Ok(()), |tied| write!(out, "(tied-def {tied})"))
    }

    fn operand(&self, out: &mut String, operand: &Operand, shows_type: bool) -> fmt::Result {
        let Function { words, blocks, slots, .. } = self.function;
        if let Some(flags) = operand.target_flags {
            write!(out, "{} ", &words[flags])?;
        }
        match operand.kind {
            OperandKind::Reg(register) => self.register(out, &register, register.flags, shows_type),
            OperandKind::Immediate(value) => write!(out, "{value}"),
            OperandKind::Integer { bits: 1, value } => write!(out, "i1 {}", value & 1 == 1),
            OperandKind::Integer { bits, value } => write!(out, "i{bits} {value}"),
            OperandKind::WideInteger { bits, digits } => write!(out, "i{bits} {}", &words[digits]),
            OperandKind::Block(block) => write!(out, "%bb.{}", blocks[block].number),
            OperandKind::Slot { slot, offset } => {
                let slot = &slots[slot];
                write!(out, "%{}.{}", slot.kind, slot.id)?;
                let name = slot.name.map(|name| &words[name]);
                if let Some(name) = name.filter(|name| name.bytes().all(is_name_byte)) {
                    write!(out, ".{name}")?;
                }
                write_offset(out, offset)
            }
            OperandKind::Predicate { float, name } => {
                write!(out, "{}pred({})", if float { "float" } else { "int" }, &words[name])
            }
            OperandKind::Intrinsic(name) => write!(out, "intrinsic(@{})", &words[name]),
            OperandKind::Float { text, .. } | OperandKind::Opaque(_, text) => {
                out.write_str(&words[text])
            }
        }
    }

    fn memory(&self, out: &mut String, memory: &MemOperand) -> fmt::Result {
        let words = &self.function.words;
        out.push('(');
        let flags = MemFlags::WORDS.iter().filter(|(_, flag)| memory.flags.contains(*flag));
        let (access, preposition) = memory.access.words();
        let before_type = (flags.map(|(word, _)| *word))
            .chain(memory.target_flags.map(|flags| &words[flags]))
            .chain([access])
            .chain(memory.atomic.map(|atomic| &words[atomic]));
        for word in before_type {
            write!(out, "{word} ")?;
        }
        match memory.ty {
            Some(ty) => write!(out, "({ty})")?,
            None => out.push_str("unknown-size"),
        }
        if memory.pointer.is_some() || memory.offset != 0 {
            let pointer = memory.pointer.map_or("unknown-address", |pointer| &words[pointer]);
            write!(out, " {preposition} {pointer}")?;
            write_offset(out, memory.offset)?;
        }
        let space = memory.address_space.map(u64::from);
        let fields = [("align", memory.align), ("basealign", memory.base_align)];
        for (name, value) in fields {
            value.map_or(Ok(()), |value| write!(out, ", {name} {value}"))?;
        }
        out.push_str(memory.metadata.map_or("", |metadata| &words[metadata]));
        space.map_or(Ok(()), |space| write!(out, ", addrspace {space}"))?;
        out.write_char(')')
    }
}

fn write_offset(out: &mut String, offset: i64) -> fmt::Result {
    match offset {
        0 => Ok(()),
        ..0 => write!(out, " - {}", offset.unsigned_abs()),
        _ => write!(out, " + {offset}"),
    }
}
