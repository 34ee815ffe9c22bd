//! The printer. What it prints, LLVM reads back as the same module.
//!
//! Types, constants, attributes and metadata print themselves through `Display`. What names a
//! function's values goes through a [`Printer`].

mod global;
mod instruction;
mod leaf;
mod metadata;

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt::{self, Display, Write, from_fn};
use std::mem::{Discriminant, discriminant, take};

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

    fn part_from(&mut self, previous: Option<Group>, next: Group) {
        if previous.is_some_and(|previous| previous != next || next.is_none()) {
            self.line("");
        }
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
    let runs = Vec::from_iter(module.entities.chunks(RUN));
    let Ok(printed) = print_parts::<Infallible>(module, runs.len(), |run| Ok(runs[run].into()));
    printed
}

/// How many entities, or parts, one thread prints at a time.
const RUN: usize = 32;

/// As [`print_module`], with the entities that `part` gives for each number below `count`.
pub(super) fn print_parts<'a, E: Send>(
    module: &Module,
    count: usize,
    part: impl Fn(usize) -> Result<Cow<'a, [Entity]>, E> + Sync,
) -> Result<Printed, E> {
    let numbers = module.entities.iter().filter_map(|entity| match entity {
        Entity::Node(number, _) => Some(number.saturating_add(1)),
        _ => None,
    });
    let first = numbers.max().unwrap_or(0);
    // New nodes are numbered in order, so a part that has any is printed again in its turn.
    let draft = |number| {
        let (entities, mut nodes) = (part(number)?, NewNodes::new(first));
        let output = print_entities(module, &entities, &mut nodes);
        let missing = missing_declarations(entities.iter().filter_map(Entity::as_function), module);
        let ends = entities.first().zip(entities.last()).map(|(a, b)| (group(a), group(b)));
        Ok((if nodes.is_empty() { Ok(output) } else { Err(entities) }, missing, ends))
    };
    let drafts: Vec<_> = (0..count).into_par_iter().with_max_len(RUN).map(draft).collect();
    let (mut output, mut nodes) = (Output::default(), NewNodes::new(first));
    let (mut declarations, mut previous) = (Vec::new(), None);
    for draft in drafts {
        let (draft, missing, Some((start, end))) = draft? else { continue };
        output.part_from(previous.replace(end), start);
        output.append(draft.unwrap_or_else(|it| print_entities(module, &it, &mut nodes)));
        declarations.extend(missing);
    }
    let mut seen = FxHashSet::default();
    for declaration in declarations.iter().filter(|&it| seen.insert(it)) {
        output.line(declaration);
    }
    output.printed.text += &nodes.definitions();
    Ok(output.printed)
}

/// Entities of one kind stand together, and a function stands alone.
type Group = Option<Discriminant<Entity>>;

fn group(entity: &Entity) -> Group {
    entity.as_function().is_none().then(|| discriminant(entity))
}

fn print_entities(module: &Module, entities: &[Entity], nodes: &mut NewNodes) -> Output {
    let (mut output, mut previous) = (Output::default(), None);
    for entity in entities {
        output.part_from(previous.replace(group(entity)), group(entity));
        if let Entity::Function(function) = entity {
            let program_space = module.target().layout.program_space;
            let printer =
                Printer { nodes: Some(take(nodes)), program_space, ..Printer::new(function) };
            printer.print(&mut output);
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
        self.print(&mut output);
        output.printed
    }

    fn print(&self, output: &mut Output) {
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
            function.statements(block).for_each(|inst| self.statement(inst, output));
        }
        if !function.is_declaration() {
            output.line("}");
        }
    }

    /// Only these instructions and debug records.
    pub fn statements(&self, insts: impl Iterator<Item = Inst>) -> Printed {
        let mut output = Output::default();
        insts.for_each(|inst| self.statement(inst, &mut output));
        output.printed
    }

    fn statement(&self, inst: Inst, output: &mut Output) {
        let is_record = self.function[inst].op.debug_record().is_some_and(|record| !record.is_call);
        let lines = output.line(format_args!("  {}{}", when(is_record, "  "), self.inst(inst)));
        output.printed.lines.extend(lines.map(|line| PrintedLine { line, inst }));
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
