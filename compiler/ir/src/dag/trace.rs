//! A function's way through the DAG stages, and its rendering as previews.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

use smallvec::SmallVec;
use strum::{EnumIter, IntoEnumIterator};

use super::{Dag, Int, Node, NodeId, Value};
use crate::preview::{Change, Engine, Fate, Link, Listing, NamedStage, Preview, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum DagStage {
    Built,
    Combined,
    Types,
    Legal,
}

impl DagStage {
    pub fn of(stage: NamedStage) -> Option<Self> {
        Self::iter().find(|own| own.named() == stage)
    }

    pub fn named(self) -> NamedStage {
        match self {
            Self::Built => NamedStage::DagBuilt,
            Self::Combined => NamedStage::DagCombined,
            Self::Types => NamedStage::DagTypes,
            Self::Legal => NamedStage::DagLegal,
        }
    }

    /// What LLVM writes before a block's name.
    pub(super) fn heading(self) -> &'static str {
        match self {
            Self::Built => "Initial selection DAG: ",
            Self::Combined => "Optimized lowered selection DAG: ",
            Self::Types => "Type-legalized selection DAG: ",
            Self::Legal => "Optimized legalized selection DAG: ",
        }
    }

    fn previous(self) -> Option<Self> {
        Self::iter().take(self as usize).next_back()
    }
}

/// When the combiner runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Level {
    BeforeTypes,
    AfterTypes,
    AfterVectors,
    AfterOperations,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BeforeTypes => "before type legalization",
            Self::AfterTypes => "after type legalization",
            Self::AfterVectors => "after vector legalization",
            Self::AfterOperations => "after operation legalization",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Combine(Level),
    Types,
    Operations,
}

impl Phase {
    /// The first stage that shows what the phase did.
    pub fn stage(self) -> DagStage {
        match self {
            Self::Combine(Level::BeforeTypes) => DagStage::Combined,
            Self::Types => DagStage::Types,
            Self::Combine(_) | Self::Operations => DagStage::Legal,
        }
    }
}

/// Results of one node, and what took their place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// Never empty.
    pub values: SmallVec<[(Value, Value); 2]>,
    /// If a demanded-bits search found it: the value where that began, and the bits of it in use.
    pub demand: Option<(Value, Int)>,
    /// The nodes that have changed since the step before, as they were then.
    pub earlier: Vec<(NodeId, Node)>,
}

/// One thing that happened to the graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub phase: Phase,
    pub line: Option<u32>,
    /// The rule in words, if it is known.
    pub rule: Option<Cow<'static, str>>,
    /// The old nodes, marked `-`, then the new ones, marked `+`.
    pub figure: Vec<String>,
    /// For a step of LLVM's: its values in the block's `history`.
    pub replacement: Option<Replacement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockTrace {
    /// As in `%bb.0 'kernel:entry'`.
    pub title: String,
    /// The graph at each stage that was reached, in order.
    pub stages: Vec<Dag>,
    pub steps: Vec<Step>,
    /// Every node that LLVM reported, as it was at the last step. Each step's `earlier` takes it
    /// back by one.
    pub history: Dag,
}

/// The blocks of a function, or of several, in the order in which they were selected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub blocks: Vec<BlockTrace>,
}

/// The most nodes that a figure shows on each side.
const FIGURE_NODES: usize = 6;

impl Dag {
    /// `top` and the nodes under it that `wanted` picks, to `depth`, each after its operands.
    fn cone(&self, top: NodeId, depth: u32, wanted: &impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut found = vec![(top, 0)];
        let mut next = 0;
        while let Some(&(id, level)) = found.get(next).filter(|&&(_, level)| level < depth) {
            next += 1;
            for &Value { node, .. } in &self[id].operands {
                let is_new = found.iter().all(|&(seen, _)| seen != node);
                if found.len() <= FIGURE_NODES && is_new && !self[node].is_leaf() && wanted(node) {
                    found.push((node, level + 1));
                }
            }
        }
        found.into_iter().rev().map(|(id, _)| id).collect()
    }

    /// Draws the replacement of `old` by `new`. Nodes numbered from `fresh` up were made for it.
    pub fn figure(&self, old: NodeId, new: Value, fresh: u32) -> Vec<String> {
        let mut after = self.cone(new.node, u32::MAX, &|id| self[id].number >= fresh);
        after.sort_by_key(|&id| (id == new.node, self[id].number));
        // Of the old operands, show those that the rule looked through to reach what it kept.
        let kept: Vec<_> = after
            .iter()
            .flat_map(|&id| &self[id].operands)
            .filter(|_| self[new].number >= fresh)
            .chain([&new])
            .filter(|&&value| !self[value].is_leaf())
            .map(|&value| self[value].number)
            .take(4 * FIGURE_NODES)
            .collect();
        let is_kept = |id: NodeId| kept.contains(&self[id].number);
        let feeds = |id: NodeId| self[id].operands.iter().take(64).any(|v| is_kept(v.node));
        let leads_on = |id| feeds(id) || self[id].operands.iter().take(4).any(|v| feeds(v.node));
        let before = self.cone(old, 2, &|id| !is_kept(id) && leads_on(id));

        let mut lines = Vec::new();
        for (mark, nodes) in [("- ", before), ("+ ", after)] {
            let skipped = nodes.len().saturating_sub(FIGURE_NODES);
            if skipped != 0 {
                lines.push(format!("{mark}..."));
            }
            for &id in &nodes[skipped..] {
                let mut line = String::with_capacity(64) + mark;
                match self[id].is_leaf() {
                    true => self.print_operand(id.into(), &mut line),
                    false => self.print_node(id, &mut line),
                }
                lines.push(line);
            }
        }
        lines
    }
}

impl BlockTrace {
    pub fn at(&self, stage: DagStage) -> Option<&Dag> {
        self.stages.get(stage as usize)
    }

    fn reason(&self, step: &Step) -> Option<Reason> {
        let ops = step.replacement.as_ref().map(|replacement| {
            let (old, new) = replacement.values[0];
            (self.history[old].op, self.history[new].op)
        });
        let text = match (&step.rule, step.phase, ops) {
            (Some(rule), Phase::Combine(level), _) => format!("{rule}, {level}"),
            (Some(rule), ..) => rule.to_string(),
            (None, Phase::Combine(level), Some((old, new))) => {
                format!("LLVM combines `{old}` into `{new}`, {level}")
            }
            (None, _, Some((old, new))) => {
                format!("operation legalization turns `{old}` into `{new}`")
            }
            (None, _, None) => return None,
        };
        Some(Reason { source: step.line?, text, figure: step.figure.clone(), blame: None })
    }
}

impl Trace {
    /// Each block that reached `stage`, with its graph there.
    pub fn graphs(&self, stage: DagStage) -> impl Iterator<Item = (&BlockTrace, &Dag)> {
        self.blocks.iter().filter_map(move |block| Some((block, block.at(stage)?)))
    }

    fn listing(&self, stage: DagStage) -> Listing {
        let Listing { mut text, mut links } = Listing::default();
        let mut output = 0;
        for (block, dag) in self.graphs(stage) {
            if output != 0 {
                text.push('\n');
                output += 1;
            }
            let _ = writeln!(text, "{}{}", stage.heading(), block.title);
            output += 1;
            for id in dag.printed() {
                text.push_str("  ");
                dag.print_node(id, &mut text);
                text.push('\n');
                links.extend(dag[id].line.map(|source| Link { output, source, inferred: false }));
                output += 1;
            }
        }
        Listing { text, links }
    }

    /// The shapes at `stage` of the lines in the blocks that reached `reached`.
    fn line_shapes(&self, stage: DagStage, reached: DagStage) -> BTreeMap<u32, u64> {
        let mut lines = BTreeMap::new();
        for dag in self.graphs(reached).filter_map(|(block, _)| block.at(stage)) {
            for (line, shape) in dag.line_shapes() {
                let sum: &mut u64 = lines.entry(line).or_default();
                *sum = sum.wrapping_add(shape);
            }
        }
        lines
    }

    /// Building rewrites every line that has nodes.
    fn changes(&self, stage: DagStage) -> Vec<Change> {
        let before = stage.previous().map(|from| self.line_shapes(from, stage)).unwrap_or_default();
        let after = self.line_shapes(stage, stage);
        let deleted = before.keys().filter(|line| !after.contains_key(line));
        let rewritten = after.iter().filter(|&(line, shape)| before.get(line) != Some(shape));
        let mut changes: Vec<_> = deleted
            .map(|&source| Change { source, fate: Fate::Deleted })
            .chain(rewritten.map(|(&source, _)| Change { source, fate: Fate::Rewritten }))
            .collect();
        changes.sort_unstable();
        changes
    }

    /// The reasons for what `stage` did, in the order in which it did it.
    pub fn reasons(&self, stage: DagStage) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for (block, _) in self.graphs(stage) {
            let steps = block.steps.iter().filter(|step| step.phase.stage() == stage);
            reasons.extend(steps.filter_map(|step| block.reason(step)));
        }
        reasons
    }

    pub fn preview(&self, stage: DagStage, engine: Engine, target: String) -> Preview {
        Preview {
            stage: stage.named().into(),
            engine,
            target,
            output: self.listing(stage),
            input: stage.previous().map(|previous| self.listing(previous)),
            changes: self.changes(stage),
            reasons: self.reasons(stage),
            notes: Vec::new(),
        }
    }
}
