//! One step of a pass over a DAG, with the words and the figure that tell it.

use std::borrow::Cow;
use std::fmt;

use smallvec::SmallVec;
use strum::EnumIter;

use super::{Dag, DagStage, Int, Node, NodeId, Op, Value, Vt};
use crate::preview::Reason;

/// The most nodes that a figure shows on each side.
const FIGURE_NODES: usize = 6;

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
    /// Building the DAG, and the IR passes before it.
    Build,
    Combine(Level),
    Types,
    Operations,
}

impl Phase {
    /// The first stage that shows what the phase did.
    pub fn stage(self) -> DagStage {
        match self {
            Self::Build => DagStage::Built,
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
    pub values: SmallVec<(Value, Value), 2>,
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
    /// For a step of LLVM's: its values in the block's `history`.
    pub replacement: Option<Replacement>,
    seen: Option<Seen>,
}

/// What a replacement looked like when it was made.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Seen {
    old: (Op, Vt),
    new: (Op, Vt),
    /// The opcodes of the nodes that were made for it, without those that only join chains.
    made: SmallVec<Op, 4>,
    /// The other lines whose nodes the rule looked through.
    passed: SmallVec<(u32, Op), 2>,
    /// `-` marks the replaced node, `+` a new one, and `=` an existing one that takes its place.
    figure: Vec<String>,
}

impl Dag {
    /// `top` and the nodes under it that `wanted` picks, to `depth`, with `top` last.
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

    /// The nodes under `old` that a rule looked through to reach those that it `kept`, and `old`.
    fn passed_nodes(&self, old: NodeId, kept: &[NodeId]) -> Vec<NodeId> {
        let values = |id: NodeId| {
            let operands = self[id].operands.iter().take(64);
            operands.filter(|&&value| self.vt(value) != Vt::CHAIN).map(|value| value.node)
        };
        let feeds = |id| values(id).any(|operand| kept.contains(&operand));
        let leads_on = |id| feeds(id) || values(id).take(4).any(feeds);
        let only_computes = |id: NodeId| !self[id].types.contains(&Vt::CHAIN);
        self.cone(old, 2, &|id| !kept.contains(&id) && only_computes(id) && leads_on(id))
    }

    fn draw(&self, figure: &mut Vec<String>, mark: &str, nodes: &[NodeId]) {
        let skipped = nodes.len().saturating_sub(FIGURE_NODES);
        figure.extend((skipped != 0).then(|| format!("{mark}...")));
        for &id in &nodes[skipped..] {
            let mut line = String::with_capacity(64) + mark;
            match self[id].is_leaf() {
                true => self.print_operand(id.into(), &mut line),
                false => self.print_node(id, &mut line),
            }
            figure.push(line);
        }
    }
}

impl Step {
    /// A step that is told in words alone.
    pub fn told(phase: Phase, line: Option<u32>, rule: String) -> Self {
        Self { phase, line, rule: Some(rule.into()), replacement: None, seen: None }
    }

    /// `new` is about to take the place of `old`. Nodes numbered from `fresh` up were made for it.
    pub fn replacing(phase: Phase, dag: &Dag, old: Value, new: Value, fresh: u32) -> Self {
        let is_fresh = |id: NodeId| dag[id].number >= fresh && !dag[id].is_leaf();
        let mut after = dag.cone(new.node, u32::MAX, &is_fresh);
        after.sort_by_key(|&id| (id == new.node, dag[id].number));
        let made = || after.iter().copied().filter(|&id| is_fresh(id));
        let kept = made().flat_map(|id| &dag[id].operands).chain([&new]).map(|value| value.node);
        let kept = kept.filter(|&id| !dag[id].is_leaf()).take(4 * FIGURE_NODES);
        let mut passed = dag.passed_nodes(old.node, &kept.collect::<Vec<_>>());
        passed.pop();

        let mut figure = Vec::new();
        dag.draw(&mut figure, "  ", &passed);
        dag.draw(&mut figure, "- ", &[old.node]);
        dag.draw(&mut figure, if is_fresh(new.node) { "+ " } else { "= " }, &after);
        let mut ops = SmallVec::<Op, 4>::new();
        for op in made().map(|id| dag[id].op) {
            if !ops.contains(&op) && !matches!(op, Op::TokenFactor | Op::MergeValues) {
                ops.push(op);
            }
        }
        let line = dag[old].line.or(dag[new].line.filter(|_| is_fresh(new.node)));
        let elsewhere =
            |&id: &NodeId| Some((dag[id].line.filter(|&own| Some(own) != line)?, dag[id].op));
        let passed = passed.iter().filter_map(elsewhere).collect();
        let [old, new] = [old, new].map(|value| (dag[value].op, dag.vt(value)));
        let seen = Some(Seen { old, new, made: ops, passed, figure });
        Self { phase, line, rule: None, replacement: None, seen }
    }

    fn with_time(&self, text: &str) -> String {
        match self.phase {
            Phase::Combine(level) => format!("{text}, {level}"),
            _ => text.to_owned(),
        }
    }

    /// Says only what the nodes show. A chain that moves to existing nodes rewrites nothing.
    fn unnamed(&self, seen: &Seen) -> Option<String> {
        let who = if self.phase == Phase::Operations { "operation legalization" } else { "LLVM" };
        let ((old, vt), (new, _)) = (seen.old, seen.new);
        let names: Vec<_> = seen.made.iter().map(|op| format!("`{op}`")).collect();
        Some(match &seen.made[..] {
            [] if vt == Vt::CHAIN => return None,
            [] => format!("{who} finds that `{old}` equals an existing `{new}`"),
            [same] if *same == old && vt == Vt::CHAIN => return None,
            [same] if *same == old => format!("{who} gives `{old}` other operands"),
            _ => format!("{who} replaces `{old}` with {}", names.join(", ")),
        })
    }

    /// Nothing for a step that only tidies chains.
    pub(super) fn reason(&self) -> Option<Reason> {
        let seen = self.seen.as_ref();
        if seen.is_some_and(|seen| matches!(seen.old.0, Op::TokenFactor | Op::MergeValues)) {
            return None;
        }
        let source = self.line?;
        let text =
            self.with_time(&self.rule.clone().or_else(|| Some(self.unnamed(seen?)?.into()))?);
        let figure = seen.map(|seen| seen.figure.clone()).unwrap_or_default();
        Some(Reason { source, text, figure, blame: None })
    }

    /// A reason for each other line that the step looked through, and that then `is_gone`.
    pub(super) fn absorptions(
        &self,
        is_gone: impl Fn(u32) -> bool + Copy,
    ) -> impl Iterator<Item = Reason> {
        self.seen.iter().flat_map(move |seen| {
            seen.passed.iter().filter(move |(source, _)| is_gone(*source)).map(
                move |&(source, op)| {
                    let text = match seen.made[..] {
                        [same] if same == op => {
                            format!("`{op}` is made anew for the `{}` that uses it", seen.old.0)
                        }
                        [into] => format!("`{op}` is folded into `{into}`"),
                        _ => format!(
                            "`{op}` is folded away together with the `{}` that uses it",
                            seen.old.0
                        ),
                    };
                    Reason {
                        source,
                        text: self.with_time(&text),
                        figure: seen.figure.clone(),
                        blame: self.line,
                    }
                },
            )
        })
    }
}
