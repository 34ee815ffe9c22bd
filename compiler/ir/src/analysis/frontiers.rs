//! Iterated dominance frontiers: where SSA construction places phis.

use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use super::{Cfg, DomTree};

/// Answers for any number of variables, each in time that depends on the blocks it concerns and
/// not on the size of the function.
pub struct Frontiers<'a, B> {
    cfg: &'a Cfg<B>,
    dominators: &'a DomTree<B>,
    /// By block: the lowest level that an edge out of a block it dominates leads to. A subtree
    /// whose edges all stay deeper than a definition adds nothing to that definition's frontier.
    reach: Vec<u32>,
    marks: Vec<Marks>,
    query: u32,
}

/// The last query in which something held for a block, so that nothing needs clearing.
#[derive(Clone, Copy, Default)]
struct Marks {
    defines: u32,
    walked: u32,
    in_frontier: u32,
}

impl<'a, B: EntityRef> Frontiers<'a, B> {
    pub fn new(cfg: &'a Cfg<B>, dominators: &'a DomTree<B>) -> Self {
        let mut reach = vec![u32::MAX; cfg.block_count()];
        for &block in dominators.preorder().iter().rev() {
            let own = cfg.successors(block).iter().map(|&next| dominators.level(next));
            let below = dominators.children(block).iter().map(|child| reach[child.index()]);
            reach[block.index()] = own.chain(below).min().unwrap_or(u32::MAX);
        }
        Self { cfg, dominators, reach, marks: vec![Marks::default(); cfg.block_count()], query: 0 }
    }

    /// The blocks, in order of index, that need a phi for a variable which is assigned in
    /// `definitions` and live on entry to the blocks for which `is_live_in` holds.
    pub fn iterated(
        &mut self,
        definitions: impl IntoIterator<Item = B>,
        mut is_live_in: impl FnMut(B) -> bool,
    ) -> Vec<B> {
        self.query += 1;
        let (query, dominators) = (self.query, self.dominators);
        let first_time = |mark: &mut u32| std::mem::replace(mark, query) != query;
        // Deepest first: a subtree that was walked once has nothing new for a shallower root.
        let mut roots = BinaryHeap::new();
        for block in definitions {
            if dominators.is_reachable(block) && first_time(&mut self.marks[block.index()].defines)
            {
                roots.push((dominators.level(block), block.index()));
            }
        }
        let (mut found, mut subtree) = (Vec::new(), Vec::new());
        while let Some((level, root)) = roots.pop() {
            subtree.push(B::new(root));
            while let Some(block) = subtree.pop() {
                if self.reach[block.index()] > level
                    || !first_time(&mut self.marks[block.index()].walked)
                {
                    continue;
                }
                for &join in self.cfg.successors(block) {
                    let marks = &mut self.marks[join.index()];
                    if dominators.level(join) <= level
                        && first_time(&mut marks.in_frontier)
                        && is_live_in(join)
                    {
                        found.push(join);
                        if first_time(&mut marks.defines) {
                            roots.push((dominators.level(join), join.index()));
                        }
                    }
                }
                subtree.extend(dominators.children(block));
            }
        }
        found.sort_unstable_by_key(|block| block.index());
        found
    }
}
