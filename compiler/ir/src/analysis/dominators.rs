//! The dominator tree, by Lengauer and Tarjan's method with path compression.

use cranelift_entity::EntityRef;

use super::cfg::{DepthFirst, UNREACHED};
use super::{Cfg, MultiMap};

/// Which blocks lie on every path from the entry to which. Unreachable blocks are not in the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomTree<B> {
    children: MultiMap<B, B>,
    tree: DepthFirst<B>,
    levels: Vec<u32>,
}

impl<B: EntityRef> DomTree<B> {
    pub fn new(cfg: &Cfg<B>) -> Self {
        let count = cfg.block_count();
        let search = DepthFirst::new(count, cfg.entry(), |b| cfg.successors(b).iter().copied());
        let idoms = immediate_dominators(cfg, &search);
        let mut levels = vec![0; count];
        let mut edges = Vec::with_capacity(count);
        for &block in cfg.reverse_post_order().iter().skip(1) {
            let idom = search.preorder[idoms[search.numbers[block.index()] as usize] as usize];
            levels[block.index()] = levels[idom.index()] + 1;
            edges.push((idom, block));
        }
        let children = MultiMap::new(count, &edges);
        let tree = DepthFirst::new(count, cfg.entry(), |block| children[block].iter().copied());
        Self { children, tree, levels }
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.tree.contains(block)
    }

    /// The immediate dominator, which the entry and unreachable blocks lack.
    pub fn idom(&self, block: B) -> Option<B> {
        match self.tree.numbers[block.index()] {
            0 | UNREACHED => None,
            number => Some(self.tree.preorder[self.tree.parents[number as usize] as usize]),
        }
    }

    /// In constant time. As in LLVM, a block dominates itself and every unreachable block.
    pub fn dominates(&self, dominator: B, block: B) -> bool {
        self.tree.is_ancestor(dominator, block) || !self.is_reachable(block)
    }

    pub fn strictly_dominates(&self, dominator: B, block: B) -> bool {
        dominator != block && self.dominates(dominator, block)
    }

    /// Whether every path from the entry to `block` takes the one edge from `from` to `to`: this
    /// is where the result of an `invoke` may be used.
    pub fn edge_dominates(&self, cfg: &Cfg<B>, (from, to): (B, B), block: B) -> bool {
        let predecessors = cfg.predecessors(to);
        self.dominates(to, block)
            && predecessors.iter().filter(|&&other| other == from).count() == 1
            && predecessors.iter().all(|&other| other == from || self.dominates(to, other))
    }

    /// The blocks that `block` immediately dominates, in reverse post-order.
    pub fn children(&self, block: B) -> &[B] {
        &self.children[block]
    }

    /// The distance from the entry in the tree.
    pub fn level(&self, block: B) -> u32 {
        self.levels[block.index()]
    }

    /// The reachable blocks, each directly followed by those it dominates.
    pub fn preorder(&self) -> &[B] {
        &self.tree.preorder
    }
}

/// Every block is named by its preorder number here, in the result too.
fn immediate_dominators<B: EntityRef>(cfg: &Cfg<B>, search: &DepthFirst<B>) -> Vec<u32> {
    let count = search.preorder.len();
    let mut forest = Forest {
        semis: (0..count as u32).collect(),
        best: (0..count as u32).collect(),
        ancestors: vec![UNREACHED; count],
        path: Vec::new(),
    };
    let mut idoms = vec![0; count];
    // The nodes that wait on each semidominator, as linked lists.
    let (mut first_waiting, mut next_waiting) = (vec![UNREACHED; count], vec![UNREACHED; count]);
    for node in (1..count).rev() {
        for predecessor in cfg.predecessors(search.preorder[node]) {
            let number = search.numbers[predecessor.index()];
            if number != UNREACHED {
                let best = forest.least_semi_above(number);
                forest.semis[node] = forest.semis[node].min(forest.semis[best as usize]);
            }
        }
        let semi = forest.semis[node] as usize;
        next_waiting[node] = std::mem::replace(&mut first_waiting[semi], node as u32);
        let parent = search.parents[node];
        forest.ancestors[node] = parent;
        let mut waiting = std::mem::replace(&mut first_waiting[parent as usize], UNREACHED);
        while waiting != UNREACHED {
            let best = forest.least_semi_above(waiting);
            let settled = forest.semis[best as usize] == parent;
            idoms[waiting as usize] = if settled { parent } else { best };
            waiting = next_waiting[waiting as usize];
        }
    }
    for node in 1..count {
        if idoms[node] != forest.semis[node] {
            idoms[node] = idoms[idoms[node] as usize];
        }
    }
    idoms
}

/// The part of the spanning tree whose semidominators are known.
struct Forest {
    semis: Vec<u32>,
    /// The node with the least semidominator on the path that a link to an ancestor stands for.
    best: Vec<u32>,
    ancestors: Vec<u32>,
    path: Vec<usize>,
}

impl Forest {
    fn least_semi_above(&mut self, start: u32) -> u32 {
        let mut node = start as usize;
        while self.ancestors[node] != UNREACHED {
            self.path.push(node);
            node = self.ancestors[node] as usize;
        }
        let root = node as u32;
        if let Some(mut above) = self.path.pop() {
            while let Some(node) = self.path.pop() {
                if self.semis[self.best[above] as usize] < self.semis[self.best[node] as usize] {
                    self.best[node] = self.best[above];
                }
                self.ancestors[node] = root;
                above = node;
            }
        }
        self.best[start as usize]
    }
}
