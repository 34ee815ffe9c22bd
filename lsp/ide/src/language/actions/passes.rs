//! Replacing a function with what a built-in pass makes of it.

use lowerlens_db::Item;
use lowerlens_ir::ll::{self, AttrKind, Function, Op, Printer};
use lowerlens_llvm::Options;
use lowerlens_passes::rewrite::Rewrite;
use lowerlens_passes::{sroa, undef_phi};
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{EntityId, ItemKind, Name, Source, Space, Symbol, TextRange};
use rustc_hash::FxHashMap;

use super::{Action, Refactoring};
use crate::language::cursor::line_around;
use crate::language::divergence::Gpus;
use crate::language::edit::{self, Edit};

/// By a glance at the function: a pass that then changes nothing says so.
pub(super) fn offered(item: Item<'_>, function: &Function, options: &Options) -> Vec<Action> {
    let mut attributes = item.module.scope().expand(&function.signature.attributes.function);
    if item.first_error().is_some() || attributes.any(|it| it.arg_of(AttrKind::OptNone).is_some()) {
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
    let printer = Printer::new(&result).numbering_nodes_from(first_free_node(item));
    let range = item.module.entity(id).range;
    let text = with_comments(item, range, &result, &printer.function());
    let mut added = ll::missing_declarations([&result], item.module.scope());
    added.extend(printer.new_nodes().lines().map(String::from));
    let replacement = Edit::replace(item.absolute(range), edit::indented(item, &text));
    let beside = (!added.is_empty()).then(|| edit::beside_function(item, &added.join("\n")));
    Ok([replacement].into_iter().chain(beside).collect())
}

fn first_free_node(item: Item<'_>) -> u32 {
    let after = |symbol: &Symbol| match *symbol {
        Symbol { space: Space::Metadata, name: Name::Number(number) } => {
            Some(number.saturating_add(1))
        }
        _ => None,
    };
    let each = item.module.flat_map_items(|item| {
        let may_hold = item.kind() == ItemKind::Metadata || item.text().contains('!');
        let entities = may_hold.then(|| &item.outline().entities).into_iter().flatten();
        entities.flat_map(|it| it.symbol.iter().chain(&it.mentions)).filter_map(after).max()
    });
    each.into_iter().max().unwrap_or(0)
}

/// Puts each comment of the source on or before the first instruction that stands for one after it.
fn with_comments(
    item: Item<'_>,
    range: TextRange,
    function: &Function,
    printed: &ll::Printed,
) -> String {
    let text = item.text();
    // The printer writes a block's predecessors itself, if at all.
    let is_kept = |it: &TextRange| range.contains_range(*it) && !text[*it].starts_with("; preds =");
    let mut comments = Tree::new(text).comments.into_iter().filter(is_kept).peekable();
    let places: FxHashMap<_, _> = printed
        .lines
        .iter()
        .filter_map(|it| Some((it.line, function[it.inst].source?.range)))
        .collect();
    let (mut result, count) = (Vec::new(), printed.text.lines().count() as u32);
    for (number, line) in (0..).zip(printed.text.lines()) {
        let place = places
            .get(&number)
            .copied()
            .or((number + 1 == count).then(|| TextRange::empty(range.end())));
        while let Some(comment) =
            comments.next_if(|it| place.is_some_and(|place| it.start() < place.start()))
        {
            let indent = edit::indentation(&text[line_around(text, comment.start())]);
            let indent = indent.strip_prefix(edit::indentation(text)).unwrap_or(indent);
            result.push(format!("{indent}{}", &text[comment]));
        }
        let end = place.map(|place| line_around(text, place.start()).end());
        match comments.next_if(|it| end.is_some_and(|end| it.start() < end)) {
            Some(comment) => result.push(format!("{line} {}", &text[comment])),
            None => result.push(line.into()),
        }
    }
    result.join("\n")
}
