//! A function's way through the DAG stages, and its rendering as previews.

use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;
use strum::{EnumIter, IntoEnumIterator};

use super::{Dag, Phase, Step};
use crate::preview::{Change, Engine, Fate, Lines, Link, Listing, NamedStage, Preview, Reason};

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

impl BlockTrace {
    pub fn at(&self, stage: DagStage) -> Option<&Dag> {
        self.stages.get(stage as usize)
    }
}

impl Trace {
    /// Each block that reached `stage`, with its graph there.
    pub fn graphs(&self, stage: DagStage) -> impl Iterator<Item = (&BlockTrace, &Dag)> {
        self.blocks.iter().filter_map(move |block| Some((block, block.at(stage)?)))
    }

    fn listing(&self, stage: DagStage, lines: Lines) -> Listing {
        let Listing { mut text, mut links } = Listing::default();
        let mut output = 0;
        for (block, dag) in self.graphs(stage) {
            if output != 0 {
                text.push('\n');
                output += 1;
            }
            let _ = writeln!(text, "{}{}", stage.heading(), block.title);
            output += 1;
            for id in dag.printed().into_iter().filter(|&id| lines.has(dag[id].line)) {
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
    fn reasons(&self, stage: DagStage, lines: Lines) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for (block, dag) in self.graphs(stage) {
            let remaining: FxHashSet<_> = dag.nodes().filter_map(|(_, node)| node.line).collect();
            // What `llc` did before the DAG explains its nodes at every stage.
            let is_told = |step: &&Step| step.phase.stage() == stage || step.phase == Phase::Build;
            for step in block.steps.iter().filter(is_told) {
                reasons.extend(lines.has(step.line).then(|| step.reason()).flatten());
                reasons
                    .extend(step.absorptions(|line| lines.has(line) && !remaining.contains(&line)));
            }
        }
        reasons
    }

    pub fn preview(&self, stage: DagStage, engine: Engine, target: String) -> Preview {
        self.excerpt(stage, engine, target, Lines::All)
    }

    pub fn excerpt(
        &self,
        stage: DagStage,
        engine: Engine,
        target: String,
        lines: Lines,
    ) -> Preview {
        Preview {
            stage: stage.named().into(),
            engine,
            target,
            output: self.listing(stage, lines),
            input: stage.previous().map(|previous| self.listing(previous, lines)),
            changes: self.changes(stage),
            reasons: self.reasons(stage, lines),
            notes: Vec::new(),
        }
    }
}
