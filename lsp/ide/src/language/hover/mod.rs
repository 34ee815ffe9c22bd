//! What is under the cursor, in a few lines. What the compiler makes of it is `lowering`'s part.

mod locals;
mod machine;
mod symbols;
#[cfg(test)]
mod tests;
mod types;
mod words;

use lowerlens_db::Snapshot;
use lowerlens_ir::analysis::{Cfg, Cycles, DomTree};
use lowerlens_syntax::{ItemKind, TextRange, TextSize, lines};

pub(super) use self::symbols::definition;
use super::cursor::Cursor;
use super::names::{self, Key};
use super::origin::Origin;
use crate::markup::{Block, Syntax};

const LONGEST_LINE: usize = 400;
const MOST_LINES: usize = 8;
const MOST_NAMES: usize = 8;

/// Where a description goes, in an instruction that also has a lowering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The hover is not about the instruction.
    Alone,
    First,
    Last,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub range: TextRange,
    pub blocks: Vec<Block>,
    pub standing: Standing,
    /// The line of the original program, to be shown as a link if its file is at hand.
    pub origin: Option<Origin>,
}

impl Description {
    fn new(range: TextRange, standing: Standing, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { range, blocks: blocks.into_iter().collect(), standing, origin: None }
    }
}

pub fn describe(snapshot: &Snapshot, at: TextSize) -> Option<Description> {
    let cursor = Cursor::new(snapshot.item_at(at)?, at);
    let named = names::mention_at(snapshot, at).and_then(|(item, mention)| match &mention.key {
        Key::Symbol(symbol) => symbols::describe(item, symbol, &mention),
        Key::Local(id, local) => locals::describe(item.module, *id, *local, &mention),
        Key::Machine(_, target) => machine::describe(item, target, &mention),
    });
    named.or_else(|| match cursor.item.kind() {
        ItemKind::MachineFunction => machine::word(&cursor),
        kind if kind.is_ir() => types::written(&cursor).or_else(|| words::describe(&cursor)),
        _ => None,
    })
}

/// Text from the file, cut to what a hover has room for.
fn excerpt(syntax: Syntax, text: &str) -> Block {
    let mut shown: Vec<_> =
        lines(text).take(MOST_LINES + 1).map(|it| clip(it.trim_end())).collect();
    shown.iter_mut().skip(MOST_LINES).for_each(|line| *line = "…".into());
    Block::Code(syntax, shown.join("\n"))
}

pub(super) fn clip(line: &str) -> String {
    match line.floor_char_boundary(LONGEST_LINE) {
        end if end < line.len() => format!("{} …", &line[..end]),
        _ => line.into(),
    }
}

fn facts(facts: impl IntoIterator<Item = String>) -> Block {
    Block::Prose(facts.into_iter().collect::<Vec<_>>().join(" · "))
}

fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A block's place in its function's graph.
fn position<B: cranelift_entity::EntityRef>(
    cfg: &Cfg<B>,
    block: B,
    name: impl Fn(B) -> String,
) -> Block {
    let name = |block| format!("`{}`", name(block));
    let list = |title: &str, blocks: &[B]| {
        let mut blocks = blocks.to_vec();
        blocks.dedup();
        let more =
            (blocks.len() > MOST_NAMES).then(|| format!("{} more", blocks.len() - MOST_NAMES));
        let names: Vec<_> =
            blocks.iter().take(MOST_NAMES).map(|&it| name(it)).chain(more).collect();
        (!names.is_empty()).then(|| format!("{title} {}", names.join(", ")))
    };
    let dominance = match DomTree::new(cfg).idom(block) {
        Some(dominator) => format!("immediate dominator {}", name(dominator)),
        None if cfg.is_reachable(block) => "the entry block".into(),
        None => "unreachable".into(),
    };
    let cycles = Cycles::new(cfg);
    let cycle = cycles.innermost(block).map(|cycle| {
        let what = if cycles.is_reducible(cycle) { "loop" } else { "irreducible cycle" };
        match (cycles.header(cycle), cycles.depth(cycle)) {
            (header, depth) if header == block => format!("heads the {what} at depth {depth}"),
            (header, depth) => format!("in the {what} of {} at depth {depth}", name(header)),
        }
    });
    let edges =
        [list("predecessors", cfg.predecessors(block)), list("successors", cfg.successors(block))];
    facts(edges.into_iter().chain([Some(dominance), cycle]).flatten())
}
