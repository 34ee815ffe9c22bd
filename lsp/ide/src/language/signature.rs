//! The parameters of the call, or the operands of the generic instruction, that is being typed.

use std::ops::Range;

use lowerlens_db::{Item, Snapshot};
use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{self, CallSite};
use lowerlens_ir::mir::{Opcode, Parameter};
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{ItemKind, Name, TextSize, mir};

use super::cursor::Cursor;
use super::help::Topic;
use super::{hover, names, symbols};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub label: String,
    /// Bytes of the label.
    pub parameters: Vec<Range<usize>>,
    /// Past the last if there are too many arguments.
    pub active: usize,
    pub note: Option<String>,
}

impl Signature {
    /// A last parameter of `...` takes all further arguments.
    fn new(
        head: String,
        parameters: &[String],
        tail: &str,
        active: usize,
        note: Option<String>,
    ) -> Self {
        let mut label = head;
        let range = |(index, parameter): (usize, &String)| {
            label += if index == 0 { "" } else { ", " };
            label += parameter;
            label.len() - parameter.len()..label.len()
        };
        let ranges = parameters.iter().enumerate().map(range).collect();
        let is_variadic = parameters.last().is_some_and(|last| last == "...");
        let active = if is_variadic { active.min(parameters.len() - 1) } else { active };
        Self { label: label + tail, parameters: ranges, active, note }
    }
}

pub fn signature(snapshot: &Snapshot, at: TextSize) -> Option<Signature> {
    let item = snapshot.item_at(at)?;
    match item.kind() {
        ItemKind::Function => of_call(item, at),
        ItemKind::MachineFunction => of_opcode(&Cursor::new(item, at)),
        _ => None,
    }
}

fn of_call(item: Item<'_>, at: TextSize) -> Option<Signature> {
    let scope = item.module.scope();
    let CallSite { callee, argument } =
        ll::expectation(&Tree::new(item.text()), scope, at - item.start()).call?;
    let symbol = names::global(&callee?);
    let intrinsic = symbol.name.as_text().and_then(Intrinsic::find);
    let (header, result) = match (scope.signature(&symbol.name), intrinsic) {
        (Some(known), _) => {
            (hover::definition(item.module, &symbol)?.to_owned(), known.ty.result.clone())
        }
        (None, Some(intrinsic)) => {
            let overloads = intrinsic.example_overloads();
            let ty = intrinsic.function_type(&overloads)?;
            (ll::declaration(&Name::parse(&intrinsic.mangled_name(&overloads)), &ty), ty.result)
        }
        (None, None) => return None,
    };
    let tree = Tree::new(&header);
    let name = tree.entities.first()?.name?;
    let (mut parameters, mut start, mut depth) = (Vec::new(), name + 2, 0);
    for token in name + 1..tree.tokens.len() {
        depth += tree.kind(token).nesting();
        if (depth == 0 || depth == 1 && tree.kind(token) == TokenKind::Comma) && start < token {
            parameters.push(header[tree.range(start..token)].to_owned());
            start = token + 1;
        }
        if depth <= 0 {
            break;
        }
    }
    let help = intrinsic.and_then(|it| Topic::Intrinsic.help(it.name())).map(|it| it.text.into());
    let head = format!("{result} {}(", tree.spelling(name));
    Some(Signature::new(head, &parameters, ")", argument, help.or(symbols::demangled(&symbol))))
}

/// The opcode before the cursor if it is a known one, and which of its inputs the cursor is at.
pub(super) fn machine_operand(cursor: &Cursor<'_>) -> Option<(Opcode, usize)> {
    let at = cursor.at - cursor.start;
    let mut tokens = cursor.machine_tokens().take_while(|it| it.range.start() < at);
    let is_done = |token: &mir::Token| token.kind == mir::TokenKind::Word && token.range.end() < at;
    let opcode = tokens
        .by_ref()
        .filter(is_done)
        .find_map(|it| Opcode::known(&cursor.line.text[it.range]))?;
    let (mut depth, mut commas) = (0, 0);
    for token in tokens {
        match token.kind {
            mir::TokenKind::LeftParen => depth += 1,
            mir::TokenKind::RightParen => depth -= 1,
            mir::TokenKind::Comma if depth == 0 => commas += 1,
            mir::TokenKind::ColonColon | mir::TokenKind::Comment => return None,
            _ => {}
        }
    }
    Some((opcode, commas))
}

fn of_opcode(cursor: &Cursor<'_>) -> Option<Signature> {
    let (opcode, active) = machine_operand(cursor)?;
    let (name, signature) = (opcode.known_name()?, opcode.signature()?);
    let describe = |parameter: &Parameter| match parameter {
        Parameter::Typed(index) => format!("type{index}"),
        Parameter::Immediate => "immediate".into(),
        Parameter::Block => "block".into(),
        Parameter::Predicate => "predicate".into(),
        Parameter::Any => "operand".into(),
    };
    let rest = signature.variadic.then(|| "...".into());
    let all: Vec<String> = signature.parameters.iter().map(describe).chain(rest).collect();
    let (results, inputs) = all.split_at(signature.results);
    let head = if results.is_empty() {
        format!("{name} ")
    } else {
        format!("{} = {name} ", results.join(", "))
    };
    Some(Signature::new(
        head,
        inputs,
        "",
        active,
        Topic::Machine.help(name).map(|it| it.text.into()),
    ))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::fixture::{Fixture, MIR};

    fn render(fixture: Fixture) -> String {
        let Some(it) = signature(&fixture.snapshot, fixture.at) else { return "nothing\n".into() };
        format!(
            "{} at {:?}\n",
            it.label,
            it.parameters.get(it.active).map(|range| &it.label[range.clone()])
        )
    }

    #[test]
    fn follows_the_argument() {
        let in_body = |call| {
            let callee = "declare i32 @g(ptr byval({ i8, i8 }) %p, i32 %n, ...)";
            render(Fixture::new(&format!(
                "{callee}\ndefine void @f() {{\n  {call}\n  ret void\n}}"
            )))
        };
        let calls = [
            "call i32 @g($0",
            "call i32 @g(ptr null, $0)",
            "call i32 (ptr, i32, ...) @g(ptr null, i32 1, i8 2, i8 $03)",
            "call float @llvm.fma.f32(float 1.0, $0",
            "call i32 @g()$0",
        ];
        expect![[r#"
            i32 @g(ptr byval({ i8, i8 }) %p, i32 %n, ...) at Some("ptr byval({ i8, i8 }) %p")
            i32 @g(ptr byval({ i8, i8 }) %p, i32 %n, ...) at Some("i32 %n")
            i32 @g(ptr byval({ i8, i8 }) %p, i32 %n, ...) at Some("...")
            float @llvm.fma.f32(float, float, float) at Some("float")
            nothing
            G_STORE type0, type1 at Some("type1")
        "#]]
        .assert_eq(&(calls.map(in_body).concat() + &render(Fixture::after(MIR, "STORE %0, "))));
    }
}
