//! Candidates in the body of a machine function. A target's words come from the function itself.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use lowerlens_ir::analysis::DomTree;
use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::mir::{Flow, Function, Llt, Opcode, Parameter, Reading, Target};
use lowerlens_syntax::mir::{INSTRUCTION_FLAGS, Token, TokenKind};
use lowerlens_syntax::{Source, Space, offset};

use super::{Kind, List, MOST_OF_A_KIND, globals};
use crate::language::cursor::Cursor;
use crate::language::help::Topic;
use crate::language::names::{self, Local};
use crate::language::signature::machine_operand;

pub(super) fn complete(cursor: &Cursor<'_>, list: &mut List<'_>) {
    let (item, Some(reading)) = (cursor.item, cursor.item.machine_reading()) else { return };
    let function = &reading.function;
    if function
        .layout
        .first()
        .is_none_or(|&it| cursor.at <= item.start() + function.blocks[it].range.end())
    {
        return;
    }
    let start = cursor.at - cursor.start - offset(list.typed.len());
    let before: Vec<Token> =
        cursor.machine_tokens().take_while(|it| it.range.end() <= start).collect();
    let spelling = |token: &Token| &cursor.line.text[token.range];
    let last = before.iter().rfind(|it| !INSTRUCTION_FLAGS.contains(&spelling(it)));
    let operand = machine_operand(cursor).and_then(|(opcode, input)| {
        let signature = opcode.signature()?;
        Some((opcode, *signature.parameters.get(signature.results + input)?))
    });
    let parameter = operand.map(|(_, parameter)| parameter);
    match last.map(|token| token.kind) {
        Some(TokenKind::Colon) if before[0].kind != TokenKind::Word || before.len() > 2 => {
            let used =
                function.registers.values().map(|it| function.constraint_name(it.constraint));
            let typed = list.typed;
            list.add_all(Kind::Type, used.filter(|it| *it != typed).chain(["_"]));
        }
        None | Some(TokenKind::Equals) if !list.typed.starts_with(['%', '$']) => {
            let used = function
                .insts
                .values()
                .filter(|it| !it.broken && it.range.end() + item.start() != cursor.at);
            let used: BTreeSet<_> = used.map(|it| function.opcode_name(it.opcode)).collect();
            used.iter().for_each(|name| list.add_with_help(Kind::Keyword, name, Topic::Machine));
            Opcode::names()
                .for_each(|name| list.add_with_help(Kind::Keyword, name, Topic::Machine));
        }
        _ if before.iter().rev().nth(1).is_some_and(|it| spelling(it) == "intrinsic") => {
            let known = Intrinsic::starting_with(list.typed.trim_start_matches('@'));
            list.add_all(
                Kind::Function,
                known.take(MOST_OF_A_KIND).map(|it| format!("@llvm.{}", it.name())),
            );
        }
        _ if before.iter().any(|it| it.kind == TokenKind::ColonColon) => {
            ir_values(cursor, list);
            slots(function, list);
        }
        _ if parameter == Some(Parameter::Block)
            || before.first().is_some_and(|it| spelling(it) == "successors") =>
        {
            blocks(function, list);
        }
        _ if let Some((opcode, Parameter::Typed(index))) = operand => {
            registers(cursor, function, wanted_type(cursor, function, opcode, index), list);
        }
        _ => {
            registers(cursor, function, None, list);
            blocks(function, list);
            slots(function, list);
            physical(cursor, reading, list);
            globals::named(item, Space::Global, Kind::Global, list, |_| true);
        }
    }
}

/// The type of an earlier operand with the same type index.
fn wanted_type(cursor: &Cursor<'_>, function: &Function, opcode: Opcode, index: u8) -> Option<Llt> {
    let at = cursor.at - cursor.start;
    let written: Vec<_> = cursor
        .machine_tokens()
        .filter(|it| it.kind == TokenKind::VirtualRegister && it.range.end() < at)
        .collect();
    let typed =
        opcode.signature()?.parameters.iter().filter(|it| matches!(it, Parameter::Typed(_)));
    typed.zip(written).filter(|&(&parameter, _)| parameter == Parameter::Typed(index)).find_map(
        |(_, token)| {
            let name = lowerlens_syntax::Name::parse(&cursor.line.text[token.range][1..]);
            function.registers.values().find(|register| register.name == name)?.ty
        },
    )
}

/// A register with one definition must dominate the cursor, unless that is in a phi.
fn registers(cursor: &Cursor<'_>, function: &Function, wanted: Option<Llt>, list: &mut List<'_>) {
    let line = cursor.start - cursor.item.start();
    let Some(&here) =
        function.layout.iter().rfind(|&&it| function.blocks[it].range.start() <= line)
    else {
        return;
    };
    let dominators = DomTree::new(&Flow::new(function).cfg);
    let is_in_phi = cursor.line.text.contains("PHI");
    let mut definitions = SecondaryMap::<_, (u32, bool)>::new();
    for (block, inst) in function.instructions() {
        let is_above = function.insts[inst].range.end() < line;
        let dominates = if block == here { is_above } else { dominators.dominates(block, here) };
        function.insts[inst]
            .defs()
            .for_each(|vreg| definitions[vreg] = (definitions[vreg].0 + 1, dominates));
    }
    for (vreg, register) in function.registers.iter().rev() {
        let (count, dominates) = definitions[vreg];
        if (dominates || count > 1 || count == 1 && is_in_phi)
            && (wanted.is_none() || wanted == register.ty)
            && list.candidates.len() < MOST_OF_A_KIND
            && let Some(added) = list.add(Kind::Value, function.register_name(vreg))
        {
            let ty = register.ty.map(|ty| format!("({ty})")).unwrap_or_default();
            added.detail = Some(format!("{}{ty}", function.constraint_name(register.constraint)));
        }
    }
}

fn blocks(function: &Function, list: &mut List<'_>) {
    for block in function.blocks.values() {
        if let Some(added) = list.add(Kind::Block, format!("%bb.{}", block.number)) {
            added.detail = block.name.map(|name| function.words[name].into());
        }
    }
}

fn slots(function: &Function, list: &mut List<'_>) {
    list.add_all(
        Kind::Global,
        function.slots.values().map(|slot| format!("%{}.{}", slot.kind, slot.id)),
    );
}

fn physical(cursor: &Cursor<'_>, reading: &Reading, list: &mut List<'_>) {
    let item = cursor.item;
    let is_other = |it: &&lowerlens_ir::mir::Occurrence| {
        !item.absolute(it.range).contains_inclusive(cursor.at)
    };
    let used = reading
        .occurrences
        .iter()
        .filter(|it| matches!(it.target, Target::Physical(_)))
        .filter(is_other);
    list.add_all(Kind::Value, used.map(|it| &item.text()[it.range]));
}

fn ir_values(cursor: &Cursor<'_>, list: &mut List<'_>) {
    let module = cursor.item.module;
    let name = cursor.item.outline().entities.first().and_then(|it| it.symbol.as_ref());
    let id = name.and_then(|symbol| module.find(&names::global(&symbol.name)));
    let Some(function) = id.and_then(|id| names::function(module, id)) else { return };
    let is_pointer =
        |local| matches!(local, Local::Value(value) if function.type_of(value).is_ptr());
    let pointers = names::locals(function).filter(|&(local, _)| is_pointer(local));
    list.add_all(Kind::Value, pointers.map(|(_, name)| format!("%ir.{name}")));
}
