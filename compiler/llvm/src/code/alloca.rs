//! What a promoted `alloca` became. No instruction carries its tag, so its users speak for it.

use lowerlens_ir::preview::Change;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Origins};

const PASSES_POINTER_ON: [&str; 5] = ["getelementptr", "bitcast", "addrspacecast", "phi", "select"];

/// Links each changed `alloca` to what its pointer's users became, to the instructions that now
/// use the values once loaded from it, and to the new phis that carry those values.
pub(crate) fn alloca_links(
    before: &Code<'_>,
    after: &Code<'_>,
    changes: &[Change],
    origins: &mut Origins,
) {
    let (users, operands) = (before.neighbours(false), after.neighbours(true));
    let mut now: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
    for (index, instruction) in after.instructions.iter().enumerate() {
        if let Some(source) = instruction.source {
            now.entry(source).or_default().push(index);
        }
    }
    let became = |old: usize| {
        before.instructions[old]
            .source
            .and_then(|source| now.get(&source))
            .into_iter()
            .flatten()
            .copied()
    };
    let old_phis = before.instructions.iter().filter(|it| it.opcode == "phi");
    let old_phis: FxHashSet<_> = old_phis.filter_map(|phi| phi.source).collect();
    let is_new_phi = |&index: &usize| {
        let instruction = &after.instructions[index];
        instruction.opcode == "phi" && instruction.source.is_none_or(|it| !old_phis.contains(&it))
    };

    for (alloca, instruction) in before.instructions.iter().enumerate() {
        let is_changed =
            |source: &u32| changes.binary_search_by_key(source, |it| it.source).is_ok();
        let Some(source) =
            instruction.source.filter(|it| instruction.opcode == "alloca" && is_changed(it))
        else {
            continue;
        };
        let (mut pointers, mut seen) = (vec![alloca], FxHashSet::default());
        // The instructions whose operands may be new phis, and those that are only to be shown.
        let (mut pending, mut shown) = (Vec::new(), FxHashSet::default());
        while let Some(pointer) = pointers.pop() {
            for &(user, _) in users[pointer].iter().filter(|(user, _)| seen.insert(*user)) {
                pending.extend(became(user));
                match before.instructions[user].opcode {
                    opcode if PASSES_POINTER_ON.contains(&opcode) => pointers.push(user),
                    "load" => {
                        for &(reader, position) in &users[user] {
                            for new in became(reader) {
                                shown.insert(new);
                                let forwarded = operands[new].iter().filter(|it| it.1 == position);
                                pending.extend(forwarded.map(|it| it.0).filter(is_new_phi));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        let mut followed = FxHashSet::default();
        while let Some(index) = pending.pop() {
            if followed.insert(index) {
                pending.extend(operands[index].iter().map(|it| it.0).filter(is_new_phi));
            }
        }
        for &index in shown.union(&followed) {
            origins.0[index].push((source, true));
        }
    }
}
