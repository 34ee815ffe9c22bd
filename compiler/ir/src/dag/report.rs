//! Reads a whole report: the tap's, or what an `llc` with assertions prints for
//! `-debug-only=isel-dump`. The first is the second plus the steps between the dumps.

use std::borrow::Cow;
use std::str::FromStr;

use cranelift_entity::EntityRef;
use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use strum::IntoEnumIterator;

use super::parse::{self, Operand, Reference};
use super::{
    BlockTrace, Dag, DagStage, Int, Level, Node, NodeId, Op, Phase, Replacement, Step, Trace,
    Value, Vt,
};

#[derive(Clone, Copy)]
enum Input {
    Named(Reference),
    /// An index into `Definitions::leaves`.
    Leaf(usize),
}

struct Definition {
    node: Node,
    inputs: SmallVec<Input, 3>,
}

/// The latest line that was read for each node of a block.
#[derive(Default)]
struct Definitions {
    by_number: FxHashMap<u32, Definition>,
    leaves: Vec<Node>,
    leaf_by_text: FxHashMap<String, usize>,
    /// The numbers whose lines the block's history has not yet taken in.
    unapplied: Vec<u32>,
    in_history: FxHashMap<u32, NodeId>,
    /// One more than the highest number so far.
    next_number: u32,
}

impl Definitions {
    /// Returns the node's number, if `text` is a node's line.
    fn read(&mut self, text: &str, source_line: &dyn Fn(u32) -> Option<u32>) -> Option<u32> {
        let parse::Line { mut node, operands, location } = parse::line(text)?;
        node.line = parse::location_lines(location).find_map(source_line);
        let inputs = operands.into_iter().map(|operand| match operand {
            Operand::Named(reference) => Input::Named(reference),
            Operand::Inline(text) => {
                Input::Leaf(self.leaf_by_text.get(text).copied().unwrap_or_else(|| {
                    self.leaf_by_text.insert(text.to_owned(), self.leaves.len());
                    self.leaves.push(parse::leaf(text));
                    self.leaves.len() - 1
                }))
            }
        });
        let (number, inputs) = (node.number, inputs.collect());
        self.next_number = self.next_number.max(number.saturating_add(1));
        self.by_number.insert(number, Definition { node, inputs });
        self.unapplied.push(number);
        Some(number)
    }

    /// The graph of a dump, whose last node is its root. `None` if it refers to a node or a result
    /// that it lacks, or has a cycle.
    fn graph(&self, dump: &[u32]) -> Option<Dag> {
        let mut dag = Dag::default();
        let mut leaves = vec![None; self.leaves.len()];
        // `None` while a node waits for its operands.
        let mut ids: FxHashMap<u32, Option<NodeId>> = FxHashMap::default();
        let mut starts = dump.to_vec();
        starts.sort_unstable_by(|a, b| b.cmp(a));
        let mut stack: Vec<_> = starts.into_iter().map(|number| (number, false)).collect();
        while let Some((number, ready)) = stack.pop() {
            let definition = self.by_number.get(&number)?;
            if !ready {
                if ids.contains_key(&number) {
                    continue;
                }
                ids.insert(number, None);
                stack.push((number, true));
                stack.extend(definition.inputs.iter().rev().filter_map(|input| match input {
                    Input::Named((number, _)) => Some((*number, false)),
                    Input::Leaf(_) => None,
                }));
                continue;
            }
            let mut node = definition.node.clone();
            for &input in &definition.inputs {
                node.operands.push(match input {
                    Input::Named((number, result)) => checked(&dag, ids[&number]?, result)?,
                    Input::Leaf(index) => Value::from(
                        *leaves[index].get_or_insert_with(|| dag.push(self.leaves[index].clone())),
                    ),
                });
            }
            ids.insert(number, Some(place(&mut dag, node)));
        }
        dag.root = chain_of(&dag, ids[dump.last()?]?);
        Some(dag)
    }

    /// Brings `history` up to date, and returns the nodes that it changed as they were before.
    fn apply(&mut self, history: &mut Dag) -> Option<Vec<(NodeId, Node)>> {
        let mut numbers = std::mem::take(&mut self.unapplied);
        numbers.sort_unstable();
        numbers.dedup();
        // Lines may refer to later ones, so every new node gets its place first.
        let known = history.created();
        for number in &numbers {
            let Definition { node, inputs } = &self.by_number[number];
            let operands = inputs.iter().take(1).map(|_| Dag::ENTRY).collect();
            let add = || place(history, Node { operands, ..node.clone() });
            self.in_history.entry(*number).or_insert_with(add);
        }
        let mut earlier = Vec::new();
        for number in numbers {
            let (id, Definition { node, inputs }) =
                (self.in_history[&number], &self.by_number[&number]);
            let mut operand = |input: &Input| match *input {
                Input::Named((number, result)) => {
                    checked(history, *self.in_history.get(&number)?, result)
                }
                Input::Leaf(index) => Some(history.add(self.leaves[index].clone()).into()),
            };
            let operands = inputs.iter().map(&mut operand).collect::<Option<_>>()?;
            let node = Node { operands, ..node.clone() };
            if !inputs.is_empty() && history[id] != node && history[id].types == node.types {
                let before = history.overwrite(id, node);
                earlier.extend((id.index() < known).then_some((id, before)));
            }
        }
        Some(earlier)
    }

    /// Reads `Combined at level 3: t7 -> t9, t7:1 -> t9:1 demanding 0xFF of t8`, or `Lowered ...`.
    fn step(&mut self, text: &str, history: &mut Dag, fresh: u32) -> Option<Step> {
        let (verb, rest) = text.split_once(" at level ")?;
        let (level, rest) = rest.split_once(": ")?;
        let phase = match verb {
            "Combined" => Phase::Combine(Level::iter().nth(level.parse().ok()?)?),
            "Lowered" => Phase::Operations,
            _ => return None,
        };
        let earlier = self.apply(history)?;
        let value = |text| {
            let (number, result) = parse::reference(text)?;
            checked(history, *self.in_history.get(&number)?, result)
        };
        let (pairs, demand) = rest.split_once(" demanding 0x").unwrap_or((rest, ""));
        let demand = demand.split_once(" of ").and_then(|(bits, root)| {
            Some((value(root)?, BigInt::parse_bytes(bits.as_bytes(), 16)?))
        });
        let pair = |pair| {
            let (old, new) = str::split_once(pair, " -> ")?;
            Some((value(old)?, value(new)?))
        };
        let values: SmallVec<_, 2> = pairs.split(", ").map(pair).collect::<Option<_>>()?;
        let demand =
            demand.map(|(root, bits)| (root, Int::new(history.vt(root).lane_bits(), bits)));
        let (old, new) = values[0];
        let mut step = Step::replacing(phase, history, old, new, fresh);
        step.replacement = Some(Replacement { values, demand, earlier });
        Some(step)
    }
}

fn checked(dag: &Dag, id: NodeId, result: u32) -> Option<Value> {
    ((result as usize) < dag[id].types.len()).then(|| id.result(result))
}

fn place(dag: &mut Dag, node: Node) -> NodeId {
    match node.op {
        Op::EntryToken => Dag::ENTRY.node,
        _ if node.is_leaf() => dag.add(node),
        _ => dag.push(node),
    }
}

/// A dump does not say which result of the last node is the root.
fn chain_of(dag: &Dag, id: NodeId) -> Value {
    id.result(dag[id].types.iter().position(|&vt| vt == Vt::CHAIN).unwrap_or(0) as u32)
}

/// The lines of `text`, with those that inline assembly broke joined again.
fn whole_lines(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let mut lines = text.lines();
    std::iter::from_fn(move || {
        let mut line = Cow::from(lines.next()?);
        if parse::is_unfinished(&line) {
            for more in lines.by_ref() {
                line.to_mut().extend(["\n", more]);
                if more.contains("', ") || more.ends_with('\'') {
                    break;
                }
            }
        }
        Some(line)
    })
}

impl Trace {
    /// Reads the blocks in a report, and skips whatever else the tool wrote there. `source_line`
    /// turns the line of a debug location into a source line. A dump that is cut short or does
    /// not form a graph is left out, with the stages after it.
    pub fn parse(text: &str, source_line: impl Fn(u32) -> Option<u32>) -> Self {
        let mut blocks: Vec<BlockTrace> = Vec::new();
        let mut definitions = Definitions::default();
        let mut dump: Option<(DagStage, Vec<u32>)> = None;
        let mut fresh = 0;
        for line in whole_lines(text) {
            if let Some(number) = definitions.read(&line, &source_line) {
                if let Some((_, numbers)) = &mut dump {
                    numbers.push(number);
                }
                continue;
            }
            let heading = |stage: DagStage| Some((stage, line.strip_prefix(stage.heading())?));
            if let Some((stage, title)) = DagStage::iter().find_map(heading) {
                if stage == DagStage::Built {
                    blocks.push(BlockTrace { title: title.to_owned(), ..BlockTrace::default() });
                    definitions = Definitions::default();
                }
                dump = Some((stage, Vec::new()));
            } else if let Some(block) = blocks.last_mut() {
                if let Some(step) = definitions.step(&line, &mut block.history, fresh) {
                    block.steps.push(step);
                } else if let Some((stage, numbers)) = dump.take_if(|_| line.is_empty())
                    && stage as usize == block.stages.len()
                {
                    block.stages.extend(definitions.graph(&numbers));
                }
                fresh = definitions.next_number;
            }
        }
        blocks.retain(|block| !block.stages.is_empty());
        Self { blocks }
    }
}

impl FromStr for Dag {
    type Err = String;

    /// Reads nodes, one a line, with the root last. A node's source line is its line in `text`.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut definitions = Definitions::default();
        let mut numbers = Vec::new();
        for (index, line) in (0..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let number = definitions.read(line, &|_| None);
            let number = number.ok_or_else(|| format!("`{line}` is not a node"))?;
            definitions.by_number.entry(number).and_modify(|own| own.node.line = Some(index));
            numbers.push(number);
        }
        definitions.graph(&numbers).ok_or_else(|| "the nodes do not form a graph".to_owned())
    }
}
