//! Giving a phi one entry for each edge into its block.

use lowerlens_db::Item;
use lowerlens_ir::ll::{Block, Function, Inst};
use lowerlens_syntax::{TextRange, offset};
use rustc_hash::FxHashMap;

use super::Action;
use crate::language::edit::Edit;
use crate::language::flow;

/// An entry for a block that is no predecessor goes to one that lacks an entry. Any other such
/// predecessor gets `poison`.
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

    let (mut entries, mut values) = (Vec::new(), FxHashMap::default());
    for (index, &block) in data.blocks.iter().enumerate() {
        let value = &text[function.operand_source(inst, index)?.value];
        values.entry(block).or_insert(value);
        entries.push((value, take(block).then_some(block)));
    }
    let missing: Vec<_> = predecessors.iter().copied().filter(|&block| take(block)).collect();
    if predecessors.is_empty()
        || missing.is_empty() && entries.iter().all(|(_, block)| block.is_some())
    {
        return None;
    }
    let mut next_stray = 0;
    for block in missing {
        next_stray += entries[next_stray..].iter().take_while(|(_, block)| block.is_some()).count();
        // Two edges from one block must bring the same value.
        match (values.get(&block), entries.get_mut(next_stray)) {
            (Some(value), _) => entries.push((value, Some(block))),
            (None, Some(stray)) => {
                stray.1 = Some(block);
                values.insert(block, stray.0);
            }
            (None, None) => entries.push(("poison", Some(block))),
        }
    }
    let entry = |&(value, block): &(&str, Option<Block>)| {
        Some(format!("[ {value}, %{} ]", function[block?].name.as_ref()?))
    };
    let list = entries.iter().filter_map(entry).collect::<Vec<_>>().join(", ");
    let whole = data.source?.range;
    let edit = match count {
        0 => {
            let end =
                text[whole].find(", !").map_or(whole.end(), |end| whole.start() + offset(end));
            Edit::insert(item.start() + end, format!(" {list}"))
        }
        _ => {
            let (first, last) =
                (function.operand_source(inst, 0)?, function.operand_source(inst, 2 * count - 1)?);
            let start = offset(text[..first.value.start().into()].rfind('[')?);
            let end = last.value.end() + offset(text[last.value.end().into()..].find(']')? + 1);
            Edit::replace(item.absolute(TextRange::new(start, end)), list)
        }
    };
    Some(Action::fix(
        "Match the phi to its block's predecessors".into(),
        item.absolute(whole),
        vec![edit],
    ))
}
