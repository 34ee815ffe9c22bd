//! Replacing a function with what a built-in pass makes of it.

use lowerlens_db::Item;
use lowerlens_ir::ll::{self, AttrKind, Function, Op, Printer, Type};
use lowerlens_llvm::Options;
use lowerlens_passes::rewrite::Rewrite;
use lowerlens_passes::{sroa, undef_phi};
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{EntityId, Language, Name, Source, Space, Symbol, TextRange};

use super::{Action, Refactoring};
use crate::language::cursor::line_around;
use crate::language::divergence::Gpus;
use crate::language::edit::{self, Edit};
use crate::language::names;

/// By a glance at the function: a pass that then changes nothing says so.
pub(super) fn offered(item: Item<'_>, function: &Function, options: &Options) -> Vec<Action> {
    let mut attributes = item.module.scope().expand(&function.signature.attributes.function);
    // A machine function refers to its IR's values, which must therefore stay.
    if item.module.language() == Language::Mir
        || item.first_error().is_some()
        || attributes.any(|it| it.arg_of(AttrKind::OptNone).is_some())
    {
        return Vec::new();
    }
    let mut entry = function.entry().into_iter().flat_map(|block| function.insts(block));
    let has_alloca = entry.any(|inst| matches!(function[inst].op, Op::Alloca { .. }));
    let mut inputs = function
        .blocks()
        .flat_map(|block| function.phis(block))
        .flat_map(|phi| &function[phi].operands);
    let has_undefined =
        inputs.any(|&it| function.as_constant(it).is_some_and(ll::Constant::is_undef_or_poison));
    let rewrites_phis = has_undefined && Gpus::new(options).of(item).is_some();
    let sroa =
        has_alloca.then(|| Action::refactoring("Apply SROA to the function", Refactoring::Sroa));
    let phis = rewrites_phis
        .then(|| Action::refactoring("Rewrite the function's undef phis", Refactoring::UndefPhi));
    sroa.into_iter().chain(phis).collect()
}

pub(super) fn apply_sroa(
    item: Item<'_>,
    id: EntityId,
    function: &Function,
) -> Result<Vec<Edit>, String> {
    let unchanged = "SROA changes nothing here; the hover of each `alloca` says why";
    apply(item, id, unchanged, || Ok(sroa::transform(function, &item.definitions())))
}

pub(super) fn apply_undef_phi(
    item: Item<'_>,
    id: EntityId,
    function: &Function,
    options: &Options,
) -> Result<Vec<Edit>, String> {
    let gpu = Gpus::new(options)
        .of(item)
        .ok_or("this pass is for AMDGPU; choose a GPU such as `gfx942`")?;
    let unchanged = "no phi can be rewritten here; the hover of each says why";
    apply(item, id, unchanged, || {
        undef_phi::run(function, &item.definitions(), &gpu).map_err(|it| it.to_string())
    })
}

fn apply(
    item: Item<'_>,
    id: EntityId,
    unchanged: &str,
    pass: impl FnOnce() -> Result<Rewrite, String>,
) -> Result<Vec<Edit>, String> {
    if item.first_error().is_some() {
        return Err("this function has errors; correct them first".into());
    }
    let result = pass()?.function.ok_or(unchanged)?;
    let printer = Printer::new(&result).numbering_nodes_from(first_free(item, Space::Metadata));
    let range = item.module.entity(id).range;
    let source = names::function(item.module, id).ok_or(unchanged)?;
    let text = as_written(item, id, source, &result, &printer);
    let mut added = ll::missing_declarations([&result], item.module.scope());
    added.extend(printer.new_nodes().lines().map(String::from));
    let replacement = Edit::replace(item.absolute(range), edit::indented(item, &text));
    let beside = (!added.is_empty()).then(|| edit::beside_function(item, &added.join("\n")));
    Ok([replacement].into_iter().chain(beside).collect())
}

/// The number after the highest that the module uses for a metadata node, or for a group.
pub(super) fn first_free(item: Item<'_>, wanted: Space) -> u32 {
    let after = |symbol: &Symbol| match *symbol {
        Symbol { space, name: Name::Number(number) } if space == wanted => {
            Some(number.saturating_add(1))
        }
        _ => None,
    };
    let each = item.module.flat_map_items(|item| {
        let may_hold = item.text().contains(wanted.sigil());
        let entities = may_hold.then(|| &item.outline().entities).into_iter().flatten();
        entities.flat_map(|it| it.symbol.iter().chain(&it.mentions)).filter_map(after).max()
    });
    each.into_iter().max().unwrap_or(0)
}

/// The text of `result`, in which what did not change is spelled as in `source`. A comment goes on
/// or before the first line that stands for something after it.
fn as_written(
    item: Item<'_>,
    id: EntityId,
    source: &Function,
    result: &Function,
    printer: &Printer<'_>,
) -> String {
    let (text, tree, range) = (item.text(), Tree::new(item.text()), item.module.entity(id).range);
    let (printed, old) = (printer.function(), Printer::new(source));
    let lines: Vec<_> = printed.text.lines().collect();
    let mut insts = vec![None; lines.len()];
    printed.lines.iter().for_each(|it| insts[it.line as usize] = Some(it.inst));
    // An unwritten number could come out differently.
    let is_unchanged = |inst: ll::Inst| {
        (inst.as_u32() as usize) < source.inst_bound()
            && (source[inst].ty == Type::Void
                || source[inst].source.is_some_and(|it| it.name.is_some()))
            && old.inst(inst).to_string() == printer.inst(inst).to_string()
    };
    // Where a line comes from, and whether that text is kept.
    let origin = |number: usize| match insts[number] {
        Some(inst) => Some((result[inst].source?.range, is_unchanged(inst))),
        None if number == 0 => {
            let open = tree.entities[id.index as usize].body.as_ref()?.open;
            Some((TextRange::new(range.start(), tree.tokens[open].range.end()), true))
        }
        None if number + 1 == lines.len() => Some((TextRange::empty(range.end()), false)),
        None => Some((result[result.block_of(insts[number + 1]?)?].label?, false)),
    };
    // The pass may have changed a block's predecessors.
    let is_kept = |it: &TextRange| range.contains_range(*it) && !text[*it].starts_with("; preds =");
    let mut comments = tree.comments.iter().copied().filter(is_kept).peekable();
    let mut output = Vec::new();
    for (number, &line) in lines.iter().enumerate() {
        let Some((place, is_verbatim)) = origin(number) else {
            output.push(line.to_owned());
            continue;
        };
        if is_verbatim && number > 0 && insts[number - 1] == insts[number] {
            continue;
        }
        while let Some(comment) = comments.next_if(|it| it.start() < place.start()) {
            let indent = edit::indentation(&text[line_around(text, comment.start())]);
            output.push(format!("{indent}{}", &text[comment]));
        }
        let mut line = line.to_owned();
        if is_verbatim {
            line.replace_range(edit::indentation(&line).len().., &text[place]);
            while comments.next_if(|&it| place.contains_range(it)).is_some() {}
        }
        let end = line_around(text, if is_verbatim { place.end() } else { place.start() }).end();
        if let Some(comment) = comments.next_if(|it| it.start() < end) {
            let start = text[..comment.start().into()].trim_end_matches([' ', '\t']).len();
            line += &text[start..comment.end().into()];
        }
        output.push(line);
    }
    output.join("\n")
}
