//! Volatile loads and stores that stand in for code around GlobalISel: for what it cannot translate,
//! so that it gets through the rest, and for the neighbours of what would be folded into them.

use std::fmt::Display;

use lowerlens_ir::ll::{Function, Inst, Module, Op, Printer, Type, Value};
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{TextRange, offset};
use rustc_hash::FxHashMap;

use super::Slice;

/// Private memory differs between lanes, and local memory at one address does not.
const DIVERGENT: &str = "ptr addrspace(5) inttoptr (i32 16 to ptr addrspace(5))";
const UNIFORM: &str = "ptr addrspace(3) inttoptr (i32 16 to ptr addrspace(3))";

/// An instruction of the subject.
struct Place<'a> {
    line: u32,
    function: &'a Function,
    inst: Inst,
    /// In the slice.
    range: TextRange,
}

impl Slice {
    /// The slice without the instruction on the subject's line `blamed` and all that are like it,
    /// and their lines. Each gives way to stores that keep its operands alive, and to a load of a
    /// value that is as uniform as its result.
    pub fn with_stand_ins(
        &self,
        blamed: u32,
        is_uniform: impl Fn(u32) -> bool,
    ) -> Option<(Self, Vec<u32>)> {
        let module = Module::read(&self.text);
        let mut places = self.places(&module);
        let kind = |place: &Place<'_>| kind(place.function, place.inst);
        let wanted = places.iter().filter(|it| it.line == blamed).find_map(kind)?;
        places.retain(|place| kind(place).as_ref() == Some(&wanted));
        let slice = self.with_places_replaced(&places, |place, printer| {
            stand_in(place.function, printer, place.inst, is_uniform(place.line))
        });
        Some((slice, places.iter().map(|place| place.line).collect()))
    }

    /// The slice in which the arithmetic and memory instructions on the lines that `is_wanted` picks
    /// are such that no pass can fold them, and those lines. Each reads its operands from volatile
    /// memory, as uniform as they are, and writes its result there.
    pub fn with_isolated(
        &self,
        is_wanted: impl Fn(u32) -> bool,
        is_uniform: impl Fn(u32) -> bool,
    ) -> (Self, Vec<u32>) {
        let module = Module::read(&self.text);
        let mut places = self.places(&module);
        let key = |function: &Function, inst| (std::ptr::from_ref(function), inst);
        let lines: FxHashMap<_, _> =
            places.iter().map(|it| (key(it.function, it.inst), it.line)).collect();
        places.retain(|it| is_wanted(it.line) && it.function[it.inst].op.computes_or_accesses());
        let slice = self.with_places_replaced(&places, |place, printer| {
            let is_uniform = |inst| is_uniform(lines[&key(place.function, inst)]);
            isolated(place, &self.text[place.range], printer, is_uniform)
        });
        (slice, places.iter().map(|place| place.line).collect())
    }

    fn places<'a>(&self, module: &'a Module) -> Vec<Place<'a>> {
        let subject = self.subject_range();
        let lines = lowerlens_syntax::LineIndex::new(&self.text[subject.clone()]);
        let functions = module.entities.iter().enumerate().filter_map(|(index, entity)| {
            Some((entity.as_function()?, offset(module.item_start(index))))
        });
        let mut places = Vec::new();
        for (function, start) in functions {
            for inst in function.all_insts() {
                let range = function[inst].source.map(|source| source.range + start);
                if let Some(range) = range.filter(|range| subject.contains(&range.start().into())) {
                    let line = lines.line(range.start() - offset(subject.start));
                    places.push(Place { line, function, inst, range });
                }
            }
        }
        places
    }

    fn with_places_replaced(
        &self,
        places: &[Place<'_>],
        with: impl Fn(&Place<'_>, &Printer<'_>) -> String,
    ) -> Self {
        let mut replacements = Vec::new();
        for same_function in places.chunk_by(|a, b| std::ptr::eq(a.function, b.function)) {
            let printer = Printer::new(same_function[0].function);
            replacements.extend(same_function.iter().map(|it| (it.range, with(it, &printer))));
        }
        let mut replacements = replacements.into_iter().peekable();
        self.rewritten(|part, edits| {
            let part = &self.parts[part].range;
            let is_here = |(range, _): &(TextRange, String)| part.contains(&range.start().into());
            while let Some((range, text)) = replacements.next_if(is_here) {
                edits.replace(range - offset(part.start), text);
            }
        })
    }
}

/// Whether an instruction is one of our loads and stores, which come from no source line.
pub(super) fn is_scaffolding(instruction: &str) -> bool {
    instruction.ends_with(UNIFORM) || instruction.ends_with(DIVERGENT)
}

/// Equal for instructions that GlobalISel refuses alike. Nothing for those that must stay.
fn kind(function: &Function, inst: Inst) -> Option<String> {
    let data = &function[inst];
    if data.op.is_terminator() || matches!(data.op, Op::Phi | Op::Alloca { .. }) {
        return None;
    }
    let inputs = data.operands.iter().filter(|input| !matches!(input, Value::Meta(_)));
    let types: String = inputs
        .map(|&input| function.type_of(input))
        .chain([&data.ty])
        .map(|ty| format!(" {ty}"))
        .collect();
    // Its low-level types do not tell `bfloat` from `half`, so it only moves such values.
    let computes = matches!(
        data.op,
        Op::FNeg | Op::Binary(_) | Op::Cast(_) | Op::FCmp(_) | Op::Call(_) | Op::AtomicRmw(..)
    );
    Some(if computes && types.contains("bfloat") {
        "bfloat".into()
    } else {
        format!("{} {:?}{types}", data.op.mnemonic(), function.callee_name(inst))
    })
}

fn stand_in(function: &Function, printer: &Printer<'_>, inst: Inst, is_uniform: bool) -> String {
    let data = &function[inst];
    let is_computed = |input: &&Value| matches!(input, Value::Arg(_) | Value::Inst(_));
    let inputs = data
        .operands
        .iter()
        .filter(is_computed)
        .filter(|&&input| function.type_of(input).is_sized());
    let stores = inputs.map(|&input| store(printer.typed_value(input)));
    let load =
        (data.ty != Type::Void).then(|| load(printer.value(inst.into()), &data.ty, is_uniform));
    stores.chain(load).collect()
}

/// `text` is that of the instruction.
fn isolated(
    &Place { function, inst, range, .. }: &Place<'_>,
    text: &str,
    printer: &Printer<'_>,
    is_uniform: impl Fn(Inst) -> bool,
) -> String {
    let data = &function[inst];
    let tree = Tree::new(text);
    let words = (0..tree.tokens.len()).map(|token| tree.spelling(token));
    let (mut code, mut renamed) = (String::new(), FxHashMap::default());
    for (index, &operand) in data.operands.iter().enumerate() {
        if let Value::Inst(definition) = operand {
            let name = format!("%operand{index}.{}", u32::from(range.start()));
            code += &load(&name, function.type_of(operand), is_uniform(definition));
            renamed.insert(printer.value(operand).to_string(), name);
        }
    }
    for word in words {
        code.extend([renamed.get(word).map_or(word, String::as_str), " "]);
    }
    code.extend((data.ty != Type::Void).then(|| store(printer.typed_value(inst.into()))));
    code
}

fn load(name: impl Display, ty: &Type, is_uniform: bool) -> String {
    format!("{name} = load volatile {ty}, {} ", if is_uniform { UNIFORM } else { DIVERGENT })
}

fn store(typed_value: impl Display) -> String {
    format!("store volatile {typed_value}, {UNIFORM} ")
}
