//! The printer. What it prints, LLVM reads back as the same module.
//!
//! Types, constants, attributes and metadata print themselves through `Display`. What names a
//! function's values goes through a [`Printer`].

mod global;
mod instruction;
mod leaf;
mod metadata;

use std::fmt::{self, Display, Write, from_fn};
use std::mem::{discriminant, take};

use cranelift_entity::SecondaryMap;
use lowerlens_syntax::{Name, Space, Symbol};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::metadata::{Context, NewNodes};
use super::*;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    pub text: String,
    /// Every line that holds an instruction or a debug record, in order.
    pub lines: Vec<PrintedLine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrintedLine {
    /// Counts from 0.
    pub line: u32,
    /// The function's index among the module's entities; 0 for a function that is printed alone.
    pub entity: usize,
    pub inst: Inst,
}

/// Text, and how many lines it has.
#[derive(Default)]
struct Output {
    printed: Printed,
    line: u32,
}

impl Output {
    /// Adds `text` and a line break, and gives the lines that it took.
    fn line(&mut self, text: impl Display) -> std::ops::Range<u32> {
        let (start, first) = (self.printed.text.len(), self.line);
        _ = writeln!(self.printed.text, "{text}");
        self.line +=
            self.printed.text.as_bytes()[start..].iter().filter(|&&it| it == b'\n').count() as u32;
        first..self.line
    }

    fn append(&mut self, other: Self) {
        let moved = |it: PrintedLine| PrintedLine { line: self.line + it.line, ..it };
        self.printed.lines.extend(other.printed.lines.into_iter().map(moved));
        self.printed.text += &other.printed.text;
        self.line += other.line;
    }
}

/// The items with commas between them.
fn commas<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        items.clone().into_iter().enumerate().try_for_each(|(index, item)| {
            f.write_str(if index == 0 { "" } else { ", " }).and_then(|()| item.fmt(f))
        })
    })
}

/// `prefix` and the item, or nothing.
fn optional(prefix: &str, item: Option<impl Display>) -> impl Display {
    from_fn(move |f| item.as_ref().map_or(Ok(()), |item| write!(f, "{prefix}{item}")))
}

fn when(holds: bool, text: &str) -> &str {
    if holds { text } else { "" }
}

/// The whole module, with the declarations and nodes that passes have come to need.
pub fn print_module(module: &Module) -> Printed {
    let numbers = module.entities.iter().filter_map(|entity| match entity {
        Entity::Node(number, _) => Some(number.saturating_add(1)),
        _ => None,
    });
    let first = numbers.max().unwrap_or(0);
    // New nodes are numbered in order, so a run that has any is printed again in its turn.
    let draft = |start| {
        let mut nodes = NewNodes::new(first);
        let output = print_run(module, start, &mut nodes);
        (start, nodes.is_empty().then_some(output))
    };
    let drafts: Vec<_> =
        (0..module.entities.len()).into_par_iter().step_by(RUN).map(draft).collect();
    let (mut output, mut nodes) = (Output::default(), NewNodes::new(first));
    for (start, draft) in drafts {
        output.append(draft.unwrap_or_else(|| print_run(module, start, &mut nodes)));
    }
    for declaration in missing_declarations(module.functions(), module) {
        output.line(declaration);
    }
    output.printed.text += &nodes.definitions();
    output.printed
}

/// How many entities one thread prints at a time.
const RUN: usize = 32;

fn print_run(module: &Module, start: usize, nodes: &mut NewNodes) -> Output {
    let mut output = Output::default();
    for (index, entity) in (start..).zip(&module.entities[start..]).take(RUN) {
        let previous = module.entities[..index].last().map(discriminant);
        if previous
            .is_some_and(|kind| kind != discriminant(entity) || entity.as_function().is_some())
        {
            output.line("");
        }
        if let Entity::Function(function) = entity {
            let program_space = module.target().layout.program_space;
            let printer =
                Printer { nodes: Some(take(nodes)), program_space, ..Printer::new(function) };
            printer.print(index, &mut output);
            *nodes = printer.nodes.unwrap_or_default();
        } else {
            output.line(from_fn(|f| {
                global::entity(f, entity, Context { printer: None, nodes: Some(nodes) })
            }));
        }
    }
    output
}

pub fn print_function(function: &Function) -> Printed {
    Printer::new(function).function()
}

/// A `declare` line for each intrinsic that passes have come to call and that the module lacks.
pub fn missing_declarations<'a>(
    functions: impl IntoIterator<Item = &'a Function>,
    scope: &dyn Scope,
) -> Vec<String> {
    let mut seen = FxHashSet::default();
    let mut lines = Vec::new();
    for function in functions {
        for inst in function.all_insts() {
            if let (Some(name), Some(call)) = (function.callee_name(inst), function[inst].op.call())
                && function[inst].callee().is_some_and(|callee| function.is_new_constant(callee))
                && seen.insert(name)
                && scope.entry(&Symbol::new(Space::Global, name.clone())).is_none()
            {
                lines.push(declaration(name, &call.ty));
            }
        }
    }
    lines
}

/// `declare i32 @name(ptr, ...)`
pub fn declaration(name: &Name, ty: &FunctionType) -> String {
    format!("declare {} @{name}({})", ty.result, leaf::params(&ty.params, ty.variadic))
}

/// Prints the parts of one function, under names that LLVM accepts.
///
/// A name that is taken gets a suffix. A numbered value keeps its number where that still rises.
pub struct Printer<'a> {
    function: &'a Function,
    args: SecondaryMap<Arg, Option<Name>>,
    blocks: SecondaryMap<Block, Option<Name>>,
    insts: SecondaryMap<Inst, Option<Name>>,
    nodes: Option<NewNodes>,
    program_space: u32,
}

#[derive(Default)]
struct Namer {
    /// Each name, and the last suffix that was tried on it.
    taken: FxHashMap<Name, u32>,
    next_number: u32,
}

impl Namer {
    fn name(&mut self, wanted: Option<&Name>) -> Option<Name> {
        let Some(wanted @ Name::Text(text)) = wanted.filter(|name| name.as_text() != Some(""))
        else {
            let number =
                if let Some(Name::Number(own)) = wanted { *own } else { 0 }.max(self.next_number);
            self.next_number = number.saturating_add(1);
            return Some(Name::Number(number));
        };
        let mut name = wanted.clone();
        while self.taken.contains_key(&name) {
            let suffix = self.taken.get_mut(wanted)?;
            *suffix += 1;
            name = Name::Text(smol_str::format_smolstr!("{text}{suffix}"));
        }
        self.taken.insert(name.clone(), 0);
        Some(name)
    }
}

impl<'a> Printer<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut namer = Namer::default();
        let (mut args, mut blocks, mut insts) =
            (SecondaryMap::new(), SecondaryMap::new(), SecondaryMap::new());
        for (arg, data) in &function.args {
            args[arg] = namer.name(data.name.as_ref());
        }
        for block in function.blocks() {
            blocks[block] = namer.name(function[block].name.as_ref());
            for inst in function.insts(block).filter(|&inst| function[inst].ty != Type::Void) {
                insts[inst] = namer.name(function[inst].name.as_ref());
            }
        }
        Self { function, args, blocks, insts, nodes: None, program_space: 0 }
    }

    /// Gives the distinct nodes that passes made the numbers from `first` on; `new_nodes` then has
    /// their definitions. Without this they are printed in place, which LLVM does not read.
    #[must_use]
    pub fn numbering_nodes_from(self, first: u32) -> Self {
        Self { nodes: Some(NewNodes::new(first)), ..self }
    }

    /// A line for each node that has been given a number so far.
    pub fn new_nodes(&self) -> String {
        self.nodes.as_ref().map(NewNodes::definitions).unwrap_or_default()
    }

    fn context(&self) -> Context<'_> {
        Context { printer: Some(self), nodes: self.nodes.as_ref() }
    }

    pub fn function(&self) -> Printed {
        let mut output = Output::default();
        self.print(0, &mut output);
        output.printed
    }

    fn print(&self, entity: usize, output: &mut Output) {
        let function = self.function;
        output.line(format_args!("{}{}", self.header(), when(!function.is_declaration(), " {")));
        let mut implicit_number = Name::Number(0);
        for (_, name) in self.args.iter() {
            if let Some(Name::Number(number)) = name {
                implicit_number = Name::Number(number.saturating_add(1));
            }
        }
        for block in function.blocks() {
            let (is_entry, name) = (Some(block) == function.entry(), self.blocks[block].as_ref());
            if !is_entry || name != Some(&implicit_number) {
                output.line(format_args!("{}:", optional(when(!is_entry, "\n"), name)));
            }
            for inst in function.statements(block) {
                let is_record =
                    function[inst].op.debug_record().is_some_and(|record| !record.is_call);
                let lines =
                    output.line(format_args!("  {}{}", when(is_record, "  "), self.inst(inst)));
                output.printed.lines.extend(lines.map(|line| PrintedLine { line, entity, inst }));
            }
        }
        if !function.is_declaration() {
            output.line("}");
        }
    }

    /// `%name`
    pub fn block(&self, block: Block) -> impl Display {
        local(&self.blocks[block])
    }

    /// Without its type.
    pub fn value(&self, value: Value) -> impl Display {
        from_fn(move |f| match value {
            Value::Arg(arg) => local(&self.args[arg]).fmt(f),
            Value::Inst(inst) => local(&self.insts[inst]).fmt(f),
            Value::Const(constant) => self.function[constant].untyped().fmt(f),
            Value::Meta(meta) => self.context().metadata(&self.function[meta]).fmt(f),
        })
    }

    pub fn typed_value(&self, value: Value) -> impl Display {
        from_fn(move |f| write!(f, "{} {}", self.function.type_of(value), self.value(value)))
    }
}

fn local(name: &Option<Name>) -> impl Display {
    from_fn(move |f: &mut fmt::Formatter<'_>| match name {
        Some(name) => write!(f, "%{name}"),
        None => f.write_str("<removed>"),
    })
}
