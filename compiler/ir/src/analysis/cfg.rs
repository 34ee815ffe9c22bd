//! The control-flow graph.

use cranelift_entity::EntityRef;

use super::MultiMap;

/// The number of a block that a search from the entry does not find.
pub(super) const UNREACHED: u32 = u32::MAX;

/// The edges between blocks `0..block_count`. An edge that occurs twice is listed twice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cfg<B> {
    successors: MultiMap<B, B>,
    predecessors: MultiMap<B, B>,
    reverse_post_order: Vec<B>,
    rpo_numbers: Vec<u32>,
}

impl<B: EntityRef> Cfg<B> {
    /// Every successor must be below `block_count`. Without blocks, `entry` is ignored.
    pub fn new<I: IntoIterator<Item = B>>(
        block_count: usize,
        entry: B,
        mut successors_of: impl FnMut(B) -> I,
    ) -> Self {
        let mut edges = Vec::with_capacity(2 * block_count);
        for from in (0..block_count).map(B::new) {
            edges.extend(successors_of(from).into_iter().map(|to| (from, to)));
        }
        let successors = MultiMap::new(block_count, &edges);
        edges.iter_mut().for_each(|(from, to)| std::mem::swap(from, to));
        let predecessors = MultiMap::new(block_count, &edges);

        let entry = (entry.index() < block_count).then_some(entry);
        let search = DepthFirst::new(block_count, entry, |block| successors[block].iter().copied());
        let mut reverse_post_order = search.postorder;
        reverse_post_order.reverse();
        let mut rpo_numbers = vec![UNREACHED; block_count];
        for (number, block) in (0..).zip(&reverse_post_order) {
            rpo_numbers[block.index()] = number;
        }
        Self { successors, predecessors, reverse_post_order, rpo_numbers }
    }

    pub fn block_count(&self) -> usize {
        self.rpo_numbers.len()
    }

    pub fn entry(&self) -> Option<B> {
        self.reverse_post_order.first().copied()
    }

    /// In the order of the terminator's operands.
    pub fn successors(&self, block: B) -> &[B] {
        &self.successors[block]
    }

    /// In order of index, the unreachable ones included.
    pub fn predecessors(&self, block: B) -> &[B] {
        &self.predecessors[block]
    }

    /// The reachable blocks, in the order of LLVM's `ReversePostOrderTraversal`.
    pub fn reverse_post_order(&self) -> &[B] {
        &self.reverse_post_order
    }

    /// The position of a reachable block in [`Self::reverse_post_order`].
    pub fn rpo_number(&self, block: B) -> Option<u32> {
        Some(self.rpo_numbers[block.index()]).filter(|&number| number != UNREACHED)
    }

    pub fn is_reachable(&self, block: B) -> bool {
        self.rpo_number(block).is_some()
    }
}

/// A depth-first spanning tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct DepthFirst<B> {
    pub preorder: Vec<B>,
    pub postorder: Vec<B>,
    /// By block: its position in `preorder`, or `UNREACHED`.
    pub numbers: Vec<u32>,
    /// By position in `preorder`: the parent's position. The root is its own parent.
    pub parents: Vec<u32>,
    /// By block: the position in `preorder` at which its descendants end.
    ends: Vec<u32>,
}

impl<B: EntityRef> DepthFirst<B> {
    pub fn new<I: Iterator<Item = B>>(
        block_count: usize,
        root: Option<B>,
        next: impl Fn(B) -> I,
    ) -> Self {
        let mut tree = Self {
            preorder: Vec::with_capacity(block_count),
            postorder: Vec::with_capacity(block_count),
            numbers: vec![UNREACHED; block_count],
            parents: Vec::with_capacity(block_count),
            ends: vec![0; block_count],
        };
        let mut path = Vec::new();
        if let Some(root) = root {
            tree.open(root, 0);
            path.push((root, next(root)));
        }
        while let Some((block, rest)) = path.last_mut() {
            let block = *block;
            if let Some(child) = rest.find(|&child| !tree.contains(child)) {
                tree.open(child, tree.numbers[block.index()]);
                path.push((child, next(child)));
            } else {
                tree.ends[block.index()] = tree.preorder.len() as u32;
                tree.postorder.push(block);
                path.pop();
            }
        }
        tree
    }

    fn open(&mut self, block: B, parent: u32) {
        self.numbers[block.index()] = self.preorder.len() as u32;
        self.preorder.push(block);
        self.parents.push(parent);
    }

    pub fn contains(&self, block: B) -> bool {
        self.numbers[block.index()] != UNREACHED
    }

    /// A block is its own ancestor. One outside the tree has no ancestor and no descendant.
    pub fn is_ancestor(&self, ancestor: B, block: B) -> bool {
        (self.numbers[ancestor.index()]..self.ends[ancestor.index()])
            .contains(&self.numbers[block.index()])
    }
}
