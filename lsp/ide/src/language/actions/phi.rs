//! Giving a phi one entry for each edge into its block.

use lowerlens_db::Item;
use lowerlens_ir::ll::{Block, Function, Inst};
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{TextRange, offset};
use rustc_hash::FxHashMap;

use super::Action;
use crate::language::edit::Edit;
use crate::language::flow;

/// Entries for blocks that are no predecessors go, and a predecessor without one gets `poison`.
pub(super) fn mend(item: Item<'_>, function: &Function, inst: Inst) -> Option<Action> {
    let (data, text) = (Some(&function[inst]).filter(|it| it.is_phi())?, item.text());
    let (cfg, count) = (flow::cfg(function)?, data.operands.len());
    let predecessors = cfg.predecessors(function.block_of(inst)?);
    let mut lacking = FxHashMap::<Block, usize>::default();
    predecessors.iter().for_each(|&block| *lacking.entry(block).or_default() += 1);
    let mut take = |block| {
        lacking
            .get_mut(&block)
            .is_some_and(|left| left.checked_sub(1).inspect(|&it| *left = it).is_some())
    };

    // Each entry with its brackets, and whether it stays.
    let (mut entries, mut values) = (Vec::new(), FxHashMap::default());
    for (index, &block) in data.blocks.iter().enumerate() {
        let value = function.operand_source(inst, index)?.value;
        let label = function.operand_source(inst, count + index)?.value;
        let start = offset(text[..value.start().into()].rfind('[')?);
        let end = label.end() + offset(text[label.end().into()..].find(']')? + 1);
        values.entry(block).or_insert(&text[value]);
        entries.push((TextRange::new(start, end), take(block)));
    }
    // Two edges from one block must bring the same value.
    let entry = |block: Block| {
        let value = values.get(&block).unwrap_or(&"poison");
        Some(format!("[ {value}, %{} ]", function[block].name.as_ref()?))
    };
    let missing = predecessors.iter().copied().filter(|&block| take(block));
    let added = missing.filter_map(entry).collect::<Vec<_>>().join(", ");
    if predecessors.is_empty() || added.is_empty() && entries.iter().all(|&(_, stays)| stays) {
        return None;
    }

    let (whole, mut edits) = (data.source?.range, Vec::new());
    let last_kept = entries.iter().rposition(|&(_, stays)| stays);
    for (index, &(range, stays)) in entries.iter().enumerate() {
        if !stays {
            let start = offset(text[..range.start().into()].trim_end_matches(' ').len());
            edits.push(Edit::replace(item.absolute(range.cover_offset(start)), ""));
        }
        let keeps_comma = stays && (Some(index) != last_kept || !added.is_empty());
        if let Some((next, _)) = entries.get(index + 1).filter(|_| !keeps_comma) {
            let between = Tree::new(&text[TextRange::new(range.end(), next.start())]);
            edits.push(Edit::replace(
                item.absolute(between.tokens.first()?.range + range.end()),
                "",
            ));
        }
    }
    if !added.is_empty() {
        let no_entries =
            || text[whole].find(", !").map_or(whole.end(), |end| whole.start() + offset(end));
        let end = entries.last().map_or_else(no_entries, |(range, _)| range.end());
        let comma = if entries.last().is_some_and(|&(_, stays)| stays) { "," } else { "" };
        edits.push(Edit::insert(item.start() + end, format!("{comma} {added}")));
    }
    Some(Action::fix(
        "Match the phi to its block's predecessors".into(),
        item.absolute(whole),
        edits,
    ))
}
