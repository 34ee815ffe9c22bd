//! A function's control flow, or a stage's SelectionDAGs, as nodes and edges.

use std::fmt::Write;

use lowerlens_db::Item;
use lowerlens_ir::dag::{Dag, NodeId, Vt};
use lowerlens_ir::preview::Preview;
use lowerlens_ir::{ll, mir};
use lowerlens_syntax::{LineIndex, TextRange};
use rustc_hash::FxHashMap;

use crate::Subject;

/// How much of a block a node shows.
const MOST_LINES: usize = 8;
const MOST_COLUMNS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    pub title: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: String,
    pub label: String,
    /// Counted as a preview's source lines are.
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub label: String,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum EdgeKind {
    Value,
    Chain,
    Glue,
    Flow,
}

/// One graph for each function of the subject.
pub fn control_flow(subject: Subject<'_>) -> Vec<Graph> {
    let Some((item, _)) = subject.function else {
        return subject
            .module
            .items()
            .filter_map(Subject::of_item)
            .flat_map(control_flow)
            .collect();
    };
    let mut graph = Graph { title: subject.extent().name.unwrap_or_default(), ..Graph::default() };
    if let Some(reading) = item.machine_reading() {
        add_machine_blocks(&mut graph, item, &reading.function);
    }
    let entities = item.reading().into_iter().flat_map(|reading| &reading.entities);
    if let Some(function) = entities.filter_map(ll::Entity::as_function).next() {
        add_blocks(&mut graph, item, function);
    }
    vec![graph]
}

fn add_blocks(graph: &mut Graph, item: Item<'_>, function: &ll::Function) {
    let lines = LineIndex::new(item.text());
    for block in function.blocks() {
        let code: Vec<_> =
            function.insts(block).filter_map(|it| Some(function[it].source?.range)).collect();
        let name = function[block].name.as_ref().map(ToString::to_string).unwrap_or_default();
        let line = function[block].label.or(code.first().copied()).map(|it| lines.line(it.start()));
        graph.nodes.push(Node { id: block.to_string(), label: label(item, &name, &code), line });
        let branch = function.terminator(block).map(|inst| &function[inst]);
        for (index, successor) in function.successors(block).iter().enumerate() {
            let label = match branch.map(|it| (&it.op, it.blocks.len(), &it.operands)) {
                Some((ll::Op::Br, 2, _)) => ["true", "false"][index].into(),
                Some((ll::Op::Invoke(_), 2, _)) => ["", "unwind"][index].into(),
                Some((ll::Op::Switch, ..)) if index == 0 => "default".into(),
                Some((ll::Op::Switch, _, cases)) if index < cases.len() => {
                    let case = function
                        .terminator(block)
                        .and_then(|it| function.operand_source(it, index));
                    case.map_or("", |case| &item.text()[case.value]).into()
                }
                _ => String::new(),
            };
            let (from, to) = (block.to_string(), successor.to_string());
            graph.edges.push(Edge { from, to, label, kind: EdgeKind::Flow });
        }
    }
}

fn add_machine_blocks(graph: &mut Graph, item: Item<'_>, function: &mir::Function) {
    let flow = mir::Flow::new(function);
    let id = |block: mir::Block| format!("bb.{}", function.blocks[block].number);
    for &block in &function.layout {
        let data = &function.blocks[block];
        let code: Vec<_> = data.insts.iter().map(|&inst| function.insts[inst].range).collect();
        let label = label(item, &item.text()[data.range], &code);
        graph.nodes.push(Node { id: id(block), label, line: Some(data.line) });
        let edge =
            |&to| Edge { from: id(block), to: id(to), label: String::new(), kind: EdgeKind::Flow };
        graph.edges.extend(flow.cfg.successors(block).iter().map(edge));
    }
}

/// A block's name, its first instructions and its last.
fn label(item: Item<'_>, name: &str, code: &[TextRange]) -> String {
    let shorten = |range: &TextRange| {
        let line = item.text()[*range].lines().next().unwrap_or_default();
        let line = line.split(", !").next().unwrap_or_default();
        match line.char_indices().nth(MOST_COLUMNS) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line.to_owned(),
        }
    };
    let mut lines = vec![format!("{name}:")];
    match code.split_at_checked(MOST_LINES - 2).filter(|_| code.len() > MOST_LINES) {
        Some((first, rest)) => {
            lines.extend(first.iter().map(shorten));
            lines.push(format!("… {} more", rest.len() - 1));
            lines.extend(rest.last().map(shorten));
        }
        None => lines.extend(code.iter().map(shorten)),
    }
    lines.join("\n")
}

/// One graph for each block.
pub fn selection_dags(preview: &Preview) -> Vec<Graph> {
    let sources: FxHashMap<_, _> =
        preview.output.links.iter().map(|it| (it.output, it.source)).collect();
    // Each block is a heading, its nodes, and a blank line.
    let mut first_node = 1;
    let graph = |block: &str| {
        let start = first_node;
        first_node += block.lines().count() as u32 + 1;
        let (heading, nodes) = block.split_once('\n')?;
        let dag: Dag = nodes.parse().ok()?;
        let title = heading.split_once(": ").map_or(heading, |(_, title)| title);
        // `%bb.5 'function:block'` is cut short before the block's name if the function's is long.
        let title = match title.split_once(" '").zip(title.rsplit_once(':')) {
            Some(((number, _), (_, "'"))) => number.into(),
            Some(((number, _), (_, name))) => format!("{number} ({})", name.trim_end_matches('\'')),
            None => title.into(),
        };
        let mut graph = Graph { title, ..Graph::default() };
        for id in dag.printed() {
            let line = dag[id].line.and_then(|index| sources.get(&(start + index)));
            add_dag_node(&mut graph, &dag, id, line.copied());
        }
        Some(graph)
    };
    preview.output.text.split("\n\n").filter_map(graph).collect()
}

fn add_dag_node(graph: &mut Graph, dag: &Dag, id: NodeId, line: Option<u32>) {
    let name = |id: NodeId| format!("t{}", dag[id].number);
    let mut label = String::new();
    dag.print_node(id, &mut label);
    graph.nodes.push(Node { id: name(id), label, line });
    for &operand in dag[id].operands.iter().filter(|operand| !dag[operand.node].is_leaf()) {
        let kind = match dag.vt(operand) {
            Vt::CHAIN => EdgeKind::Chain,
            Vt::GLUE => EdgeKind::Glue,
            _ => EdgeKind::Value,
        };
        graph.edges.push(Edge {
            from: name(operand.node),
            to: name(id),
            label: String::new(),
            kind,
        });
    }
}

/// In Graphviz's language, one `digraph` for each graph.
pub fn dot(graphs: &[Graph]) -> String {
    let quoted = |text: &str| {
        let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        format!("\"{}\"", text.replace('\n', "\\l"))
    };
    let mut out = String::new();
    for Graph { title, nodes, edges } in graphs {
        _ = writeln!(out, "digraph {0} {{\n  label={0};", quoted(title));
        out.push_str("  node [shape=box, fontname=monospace];\n");
        for node in nodes {
            _ = writeln!(
                out,
                "  {} [label={}];",
                quoted(&node.id),
                quoted(&format!("{}\n", node.label))
            );
        }
        for Edge { from, to, label, kind } in edges {
            let style = match kind {
                EdgeKind::Chain => ", style=dashed",
                EdgeKind::Glue => ", style=bold",
                EdgeKind::Value | EdgeKind::Flow => "",
            };
            _ = writeln!(
                out,
                "  {} -> {} [label={}{style}];",
                quoted(from),
                quoted(to),
                quoted(label)
            );
        }
        out.push_str("}\n");
    }
    out
}
