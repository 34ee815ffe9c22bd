//! Reads a whole report: the tap's, or what an `llc` with assertions prints for
//! `-debug-only=isel-dump`. The first is the second plus the steps between the dumps.

use std::borrow::Cow;
use std::str::FromStr;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use strum::IntoEnumIterator;

use super::parse::{self, Operand, Reference};
use super::{
    BlockTrace, Dag, DagStage, Int, Level, Node, NodeId, Op, Phase, Replacement, Step, Trace,
    Value, Vt,
};

/// How far below a combined node the tap keeps its report current.
const CONTEXT_DEPTH: u32 = 6;

#[derive(Clone, Copy)]
enum Input {
    Named(Reference),
    /// An index into `Definitions::leaves`.
    Leaf(usize),
}

struct Definition {
    node: Node,
    inputs: SmallVec<[Input; 3]>,
    /// Its latest copy in the history, the step that last checked it, and to what depth.
    copy: Option<(NodeId, usize, u32)>,
}

/// The latest line that was read for each node of a block.
#[derive(Default)]
struct Definitions {
    by_number: FxHashMap<u32, Definition>,
    leaves: Vec<Node>,
    leaf_by_text: FxHashMap<String, usize>,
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
        self.by_number.insert(number, Definition { node, inputs, copy: None });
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

    /// Brings a node's copy in `history` up to date, and its operands' down to `depth`.
    fn copy(&mut self, history: &mut Dag, number: u32, step: usize, depth: u32) -> Option<NodeId> {
        let definition = self.by_number.get(&number)?;
        let earlier = definition.copy;
        if let Some((id, checked_in, checked_to)) = earlier
            && (depth == 0 || (checked_in == step && checked_to >= depth))
        {
            return Some(id);
        }
        let mut operands = SmallVec::new();
        for input in definition.inputs.clone() {
            operands.push(match input {
                Input::Leaf(index) => history.add(self.leaves[index].clone()).into(),
                // Past the context, a node keeps its name and types but hides what it is.
                Input::Named(_) if depth == 0 => {
                    let node = &self.by_number[&number].node;
                    let (op, operands) = (Op::named("..."), SmallVec::from_slice(&[Dag::ENTRY]));
                    return Some(history.push(Node { op, operands, ..node.clone() }));
                }
                Input::Named((operand, result)) => {
                    let vt = self.by_number.get(&operand)?.node.types.get(result as usize)?;
                    let below = if *vt == Vt::CHAIN { (depth - 1).min(1) } else { depth - 1 };
                    self.copy(history, operand, step, below)?.result(result)
                }
            });
        }
        let definition = self.by_number.get_mut(&number)?;
        let id = match earlier {
            Some((id, ..)) if history[id].operands == operands => id,
            _ => place(history, Node { operands, ..definition.node.clone() }),
        };
        definition.copy = Some((id, step, depth));
        Some(id)
    }

    /// Reads `Combined at level 3: t7 -> t9, t7:1 -> t9:1 demanding 0xFF of t8`, or `Lowered ...`.
    fn step(&mut self, text: &str, block: &mut BlockTrace, fresh: u32) -> Option<Step> {
        let (verb, rest) = text.split_once(" at level ")?;
        let (level, rest) = rest.split_once(": ")?;
        let (phase, depth) = match verb {
            "Combined" => (Phase::Combine(Level::iter().nth(level.parse().ok()?)?), CONTEXT_DEPTH),
            "Lowered" => (Phase::Operations, 3),
            _ => return None,
        };
        let (index, history) = (block.steps.len(), &mut block.history);
        let mut value = |text| {
            let (number, result) = parse::reference(text)?;
            let id = self.copy(history, number, index, depth)?;
            checked(history, id, result)
        };
        let (pairs, demand) = rest.split_once(" demanding 0x").unwrap_or((rest, ""));
        let demand = demand.split_once(" of ").and_then(|(bits, root)| {
            Some((value(root)?, BigInt::parse_bytes(bits.as_bytes(), 16)?))
        });
        let pair = |pair| {
            let (old, new) = str::split_once(pair, " -> ")?;
            Some((value(old)?, value(new)?))
        };
        let values: SmallVec<[_; 2]> = pairs.split(", ").map(pair).collect::<Option<_>>()?;
        let demand =
            demand.map(|(root, bits)| (root, Int::new(history.vt(root).lane_bits(), bits)));
        let (old, new) = values[0];
        Some(Step {
            phase,
            line: history[old].line.or(history[new].line),
            rule: None,
            figure: history.figure(old.node, new, fresh),
            replacement: Some(Replacement { values, demand }),
        })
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
                if let Some(step) = definitions.step(&line, block, fresh) {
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
