//! Sync dependence: where the threads that part at a branch meet again.
//!
//! Each successor of the branch names a group of threads, and the groups flow along the edges. A
//! block that two groups reach is a join, and what flows on from it is a new group. Blocks take
//! their turn in an order that puts a cycle's header after its body. A group that arrives at the
//! header of a loop goes round again, so it flows on to all of that loop's exits.

use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use super::{Budget, TooComplex};
use crate::analysis::{Cfg, Cycle, Cycles, MultiMap};

/// What one divergent branch does to control flow.
pub(super) struct Parting<B> {
    /// The blocks that disjoint paths from the branch reach.
    pub joins: Vec<B>,
    /// The blocks to which some threads leave a cycle while others stay in it.
    pub exits: Vec<B>,
}

pub(super) struct Joins<'a, B> {
    cfg: &'a Cfg<B>,
    cycles: &'a Cycles<B>,
    exits: MultiMap<Cycle, B>,
    /// By block: a block's turn comes before those of lower rank.
    ranks: Vec<u32>,
    states: Vec<State<B>>,
    /// The blocks whose state the current branch has changed.
    touched: Vec<B>,
    /// The rank and index of each block that has yet to pass its group on.
    waiting: BinaryHeap<(u32, usize)>,
}

#[derive(Clone, Copy)]
struct State<B> {
    /// Named by the block at which the group formed.
    group: Option<B>,
    is_waiting: bool,
    is_join: bool,
    is_exit: bool,
}

impl<B> State<B> {
    const UNREACHED: Self = Self { group: None, is_waiting: false, is_join: false, is_exit: false };
}

impl<'a, B: EntityRef> Joins<'a, B> {
    pub fn new(
        cfg: &'a Cfg<B>,
        cycles: &'a Cycles<B>,
        budget: &mut Budget,
    ) -> Result<Self, TooComplex> {
        let exits = exits_of_cycles(cfg, cycles, budget)?;
        let ranks = rank_blocks(cfg, cycles, &exits);
        let states = vec![State::UNREACHED; cfg.block_count()];
        Ok(Self { cfg, cycles, exits, ranks, states, touched: vec![], waiting: BinaryHeap::new() })
    }

    /// `branch` must be reachable.
    pub fn of(&mut self, branch: B, budget: &mut Budget) -> Result<Parting<B>, TooComplex> {
        let (cfg, cycles) = (self.cfg, self.cycles);
        let innermost = cycles.innermost(branch);
        for &next in cfg.successors(branch) {
            self.arrive(next, next);
            self.states[next.index()].is_exit =
                innermost.is_some_and(|cycle| !cycles.contains(cycle, next));
        }
        // A lone group meets no other, unless an irreducible cycle leads it back to earlier blocks.
        let tangle = cycles.around(branch).take_while(|&cycle| !cycles.is_reducible(cycle)).last();
        while let Some((_, index)) = self.waiting.pop() {
            let block = B::new(index);
            self.states[index].is_waiting = false;
            if self.waiting.is_empty() && !tangle.is_some_and(|c| cycles.contains(c, block)) {
                break;
            }
            if block != branch {
                budget.spend(self.pass_on(block, branch))?;
            }
        }
        for cycle in cycles.around(branch).filter(|&cycle| !cycles.is_reducible(cycle)) {
            budget.spend(self.exits[cycle].len())?;
            let staying = self.states[cycles.header(cycle).index()].group;
            for &exit in &self.exits[cycle] {
                let state = &mut self.states[exit.index()];
                state.is_exit |= state.group != staying;
                self.touched.push(exit);
            }
        }
        let mut parting = Parting { joins: Vec::new(), exits: Vec::new() };
        for block in self.touched.drain(..) {
            let state = std::mem::replace(&mut self.states[block.index()], State::UNREACHED);
            parting.joins.extend(state.is_join.then_some(block));
            parting.exits.extend(state.is_exit.then_some(block));
        }
        Ok(parting)
    }

    /// Sends the group at `block` onwards, and counts the edges that it took.
    fn pass_on(&mut self, block: B, branch: B) -> usize {
        let (cfg, cycles) = (self.cfg, self.cycles);
        let group = self.states[block.index()].group.unwrap_or(block);
        let headed = cycles.innermost(block).filter(|&cycle| cycles.entries(cycle) == [block]);
        let Some(cycle) = headed else {
            for &next in cfg.successors(block) {
                self.states[next.index()].is_join |= self.arrive(next, group);
            }
            return cfg.successors(block).len();
        };
        let count = self.exits[cycle].len();
        for position in 0..count {
            let exit = self.exits[cycle][position];
            let met = self.arrive(exit, group);
            let state = &mut self.states[exit.index()];
            if cycles.contains(cycle, branch) {
                state.is_exit |= met;
            } else {
                state.is_join |= met;
            }
        }
        count
    }

    /// Whether `group` meets another one at `block`.
    fn arrive(&mut self, block: B, group: B) -> bool {
        let state = &mut self.states[block.index()];
        let before = state.group;
        let met = before.is_some_and(|other| other != group);
        state.group = Some(if met { block } else { group });
        if before.is_none() {
            self.touched.push(block);
        }
        if state.group != before && !std::mem::replace(&mut state.is_waiting, true) {
            self.waiting.push((self.ranks[block.index()], block.index()));
        }
        met
    }
}

/// The blocks outside each cycle that have a predecessor inside it.
fn exits_of_cycles<B: EntityRef>(
    cfg: &Cfg<B>,
    cycles: &Cycles<B>,
    budget: &mut Budget,
) -> Result<MultiMap<Cycle, B>, TooComplex> {
    let mut listed_for = vec![None; cfg.block_count()];
    let mut pairs = Vec::new();
    for cycle in cycles.iter() {
        for &block in cycles.blocks(cycle) {
            budget.spend(cfg.successors(block).len())?;
            for &next in cfg.successors(block) {
                if !cycles.contains(cycle, next)
                    && listed_for[next.index()].replace(cycle) != Some(cycle)
                {
                    pairs.push((cycle, next));
                }
            }
        }
    }
    Ok(MultiMap::new(cycles.iter().len(), &pairs))
}

/// A post-order in which each cycle counts as one node of the graph around it, and its header as
/// a node of its own graph that has no successors.
fn rank_blocks<B: EntityRef>(
    cfg: &Cfg<B>,
    cycles: &Cycles<B>,
    exits: &MultiMap<Cycle, B>,
) -> Vec<u32> {
    enum Task<B> {
        Reach(B, Option<Cycle>),
        Rank(B),
        Descend(Cycle),
    }
    let mut ranks = vec![0; cfg.block_count()];
    let mut next_rank = 0;
    // A cycle counts as seen once its header does.
    let mut seen = vec![false; cfg.block_count()];
    let mut tasks = Vec::from_iter(cfg.entry().map(|entry| Task::Reach(entry, None)));
    while let Some(task) = tasks.pop() {
        let (scope, onward, last) = match task {
            Task::Rank(block) => {
                ranks[block.index()] = next_rank;
                next_rank += 1;
                continue;
            }
            Task::Descend(cycle) => {
                let header = cycles.header(cycle);
                (Some(cycle), cfg.successors(header), Some(Task::Rank(header)))
            }
            Task::Reach(block, scope) => {
                let child = cycles.around(block).take_while(|&cycle| Some(cycle) != scope).last();
                let node = child.map_or(block, |cycle| cycles.header(cycle));
                if std::mem::replace(&mut seen[node.index()], true) {
                    continue;
                }
                tasks.push(child.map_or(Task::Rank(block), Task::Descend));
                (scope, child.map_or(cfg.successors(block), |cycle| &exits[cycle]), None)
            }
        };
        let inside = onward.iter().filter(|&&next| scope.is_none_or(|c| cycles.contains(c, next)));
        tasks.extend(inside.map(|&next| Task::Reach(next, scope)).chain(last));
    }
    ranks
}
