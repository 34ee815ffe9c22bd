//! From tags to links, and from two states of the code to what changed.

use std::collections::{BTreeMap, VecDeque};

use imara_diff::{Algorithm, Diff, InternedInput};
use lowerlens_ir::preview::{Change, Fate, Link, Listing};

use super::asm::is_filler;
use super::{Code, hash_of};

/// For each instruction of some code, its source lines, each with whether it is inferred.
pub(crate) struct Origins(pub Vec<Vec<(u32, bool)>>);

impl Code<'_> {
    /// For each instruction, those that use it, or with `upward` those that it uses.
    pub(super) fn neighbours(&self, upward: bool) -> Vec<Vec<(usize, u32)>> {
        let mut lists = vec![Vec::new(); self.instructions.len()];
        for flow in &self.flows {
            let (from, to) = if upward { (flow.user, flow.def) } else { (flow.def, flow.user) };
            lists[from].push((to, flow.operand));
        }
        lists
    }

    /// An instruction without a tag belongs to the nearest one with a tag that it feeds, or else to
    /// the nearest that feeds it. What stands next to it says nothing.
    pub fn origins(&self) -> Origins {
        let own = |it: &super::Instruction<'_>| Some((it.source?, is_filler(it.opcode)));
        let mut origins: Vec<_> = self.instructions.iter().map(own).collect();
        for upward in [true, false] {
            let neighbours = self.neighbours(upward);
            let mut queue: VecDeque<_> =
                (0..origins.len()).filter(|&it| origins[it].is_some()).collect();
            while let Some(known) = queue.pop_front() {
                for &(other, _) in &neighbours[known] {
                    if origins[other].is_none() {
                        origins[other] = origins[known].map(|(source, _)| (source, true));
                        queue.push_back(other);
                    }
                }
            }
        }
        Origins(origins.into_iter().map(Vec::from_iter).collect())
    }

    /// This text, with the links of the same instructions in `tagged`.
    pub fn linked(&self, tagged: &Code<'_>, origins: &Origins) -> Listing {
        let mut links = Vec::new();
        for (own, other, is_exact) in self.align(tagged) {
            for output in self.instructions[own].lines.clone() {
                let link = |&(source, inferred): &(u32, bool)| Link {
                    output,
                    source,
                    inferred: inferred || !is_exact,
                };
                links.extend(origins.0[other].iter().map(link));
            }
        }
        links.sort_unstable();
        links.dedup_by_key(|link| (link.output, link.source));
        Listing { text: self.text.to_owned(), links }
    }

    /// Pairs instructions that read the same, and between those, ones with the same opcode.
    pub fn align(&self, other: &Code<'_>) -> Vec<(usize, usize, bool)> {
        let shapes =
            |code: &Code<'_>| code.instructions.iter().map(|it| it.shape).collect::<Vec<_>>();
        let exact = common(&shapes(self), &shapes(other));
        let mut pairs = Vec::with_capacity(exact.len());
        let (mut own_from, mut other_from) = (0, 0);
        let end = (self.instructions.len(), other.instructions.len());
        for (own, theirs) in exact.into_iter().chain([end]) {
            if own_from < own && other_from < theirs {
                let opcodes = |code: &Code<'_>, from, to| -> Vec<_> {
                    code.instructions[from..to]
                        .iter()
                        .map(|it: &super::Instruction<'_>| hash_of([it.opcode]))
                        .collect()
                };
                let alike =
                    common(&opcodes(self, own_from, own), &opcodes(other, other_from, theirs));
                pairs.extend(alike.into_iter().map(|(a, b)| (own_from + a, other_from + b, false)));
            }
            pairs.push((own, theirs, true));
            (own_from, other_from) = (own + 1, theirs + 1);
        }
        pairs.pop();
        pairs
    }
}

/// The first link of a line of output.
pub(crate) fn link_at(links: &[Link], output: u32) -> Option<&Link> {
    links.get(links.partition_point(|it| it.output < output)).filter(|it| it.output == output)
}

/// The positions of a long common subsequence.
pub(crate) fn common(left: &[u64], right: &[u64]) -> Vec<(usize, usize)> {
    if left == right {
        return (0..left.len()).map(|index| (index, index)).collect();
    }
    let mut input = InternedInput::default();
    input.update_before(left.iter().copied());
    input.update_after(right.iter().copied());
    let diff = Diff::compute(Algorithm::Histogram, &input);
    let kept = (0..left.len()).filter(|&index| !diff.is_removed(index as u32));
    kept.zip((0..right.len()).filter(|&index| !diff.is_added(index as u32))).collect()
}

/// The source lines whose instructions differ between two tagged states.
pub(crate) fn changes(before: &Code<'_>, after: &Code<'_>) -> Vec<Change> {
    let mut by_line: BTreeMap<u32, [Vec<u64>; 2]> = BTreeMap::new();
    for (side, code) in [before, after].into_iter().enumerate() {
        for instruction in &code.instructions {
            if let Some(source) = instruction.source {
                by_line.entry(source).or_default()[side].push(instruction.meaning);
            }
        }
    }
    // A pass drops the location of what it hoists or sinks, which is not to delete it.
    let untagged = after.instructions.iter().filter(|it| it.source.is_none());
    let moved: rustc_hash::FxHashSet<_> = untagged.map(|it| it.meaning).collect();
    let change = |(source, [old, new]): (u32, [Vec<u64>; 2])| {
        let is_gone = new.is_empty() && !old.iter().any(|meaning| moved.contains(meaning));
        (old != new).then_some(Change {
            source,
            fate: if is_gone { Fate::Deleted } else { Fate::Rewritten },
        })
    };
    by_line.into_iter().filter_map(change).collect()
}
