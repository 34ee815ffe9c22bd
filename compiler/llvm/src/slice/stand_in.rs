//! Replaces the instructions that GlobalISel cannot translate, so that it gets through the rest.

use lowerlens_ir::ll::{Function, Inst, Module, Op, Printer, Type, Value};
use lowerlens_syntax::{TextRange, offset};

use super::Slice;

/// Private memory differs between lanes, and local memory at one address does not.
const DIVERGENT: &str = "ptr addrspace(5) inttoptr (i32 16 to ptr addrspace(5))";
const UNIFORM: &str = "ptr addrspace(3) inttoptr (i32 16 to ptr addrspace(3))";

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
        let subject = self.subject_range();
        let lines = lowerlens_syntax::LineIndex::new(&self.text[subject.clone()]);
        let functions = module.entities.iter().enumerate().filter_map(|(index, entity)| {
            Some((entity.as_function()?, offset(module.item_start(index))))
        });
        let mut candidates = Vec::new();
        for (function, start) in functions {
            for inst in function.all_insts() {
                let range = function[inst].source.map(|source| source.range + start);
                if let Some(range) = range.filter(|range| subject.contains(&range.start().into())) {
                    let line = lines.line(range.start() - offset(subject.start));
                    candidates.extend(
                        kind(function, inst).map(|kind| (line, kind, function, inst, range)),
                    );
                }
            }
        }
        let wanted = candidates.iter().find(|(line, ..)| *line == blamed)?.1.clone();
        candidates.retain(|(_, kind, ..)| *kind == wanted);
        let mut replacements = Vec::new();
        for same_function in candidates.chunk_by(|a, b| std::ptr::eq(a.2, b.2)) {
            let printer = Printer::new(same_function[0].2);
            for &(line, _, function, inst, range) in same_function {
                replacements.push((range, stand_in(function, &printer, inst, is_uniform(line))));
            }
        }
        let mut replacements = replacements.into_iter().peekable();
        let slice = self.rewritten(|part, edits| {
            let part = &self.parts[part].range;
            let is_here = |(range, _): &(TextRange, String)| part.contains(&range.start().into());
            while let Some((range, text)) = replacements.next_if(is_here) {
                edits.replace(range - offset(part.start), text);
            }
        });
        Some((slice, candidates.iter().map(|(line, ..)| *line).collect()))
    }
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
    let stores =
        inputs.map(|&input| format!("store volatile {}, {UNIFORM} ", printer.typed_value(input)));
    let pointer = if is_uniform { UNIFORM } else { DIVERGENT };
    let load = (data.ty != Type::Void)
        .then(|| format!("{} = load volatile {}, {pointer}", printer.value(inst.into()), data.ty));
    stores.chain(load).collect()
}
