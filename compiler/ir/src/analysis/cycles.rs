//! The nest of cycles, reducible or not, as LLVM's `CycleInfo` defines it.
//!
//! An outermost cycle is a strongly connected region. Its header is the block that a depth-first
//! search meets first, and its children are the cycles that remain without the header.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::SmallVec;

use super::Cfg;
use super::cfg::{DepthFirst, UNREACHED};

/// A cycle's index is below its parent's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cycle(u32);
entity_impl!(Cycle, "cycle");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycles<B> {
    cycles: PrimaryMap<Cycle, CycleData<B>>,
    innermost: Vec<PackedOption<Cycle>>,
    /// The blocks that are in a cycle, ordered so that each cycle is one span.
    blocks: Vec<B>,
    /// By block: its position in `blocks`.
    positions: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct CycleData<B> {
    entries: SmallVec<B, 2>,
    parent: PackedOption<Cycle>,
    depth: u32,
    span: Range<u32>,
}

impl<B: EntityRef> Cycles<B> {
    pub fn new(cfg: &Cfg<B>) -> Self {
        let count = cfg.block_count();
        // Which entry of an irreducible cycle is its header depends on the order of the search.
        // LLVM's takes the last successor first.
        let search =
            DepthFirst::new(count, cfg.entry(), |b| cfg.successors(b).iter().rev().copied());
        let mut finder = Finder {
            cfg,
            search: &search,
            nest: Self {
                cycles: PrimaryMap::new(),
                innermost: vec![None.into(); count],
                blocks: Vec::new(),
                positions: vec![UNREACHED; count],
            },
            enclosing: Vec::new(),
            offsets: vec![0; count],
            pending: Vec::new(),
        };
        for &block in search.preorder.iter().rev() {
            finder.grow_from(block);
        }
        finder.lay_out()
    }

    /// Every cycle, children before their parents.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Cycle> + ExactSizeIterator + use<B> {
        self.cycles.keys()
    }

    /// The smallest cycle that holds `block`.
    pub fn innermost(&self, block: B) -> Option<Cycle> {
        self.innermost[block.index()].expand()
    }

    /// The cycles that hold `block`, from the inside out.
    pub fn around(&self, block: B) -> impl Iterator<Item = Cycle> {
        std::iter::successors(self.innermost(block), |&cycle| self.parent(cycle))
    }

    pub fn parent(&self, cycle: Cycle) -> Option<Cycle> {
        self.cycles[cycle].parent.expand()
    }

    /// 1 for an outermost cycle.
    pub fn depth(&self, cycle: Cycle) -> u32 {
        self.cycles[cycle].depth
    }

    pub fn header(&self, cycle: Cycle) -> B {
        self.cycles[cycle].entries[0]
    }

    /// The blocks through which control enters, the header first.
    pub fn entries(&self, cycle: Cycle) -> &[B] {
        &self.cycles[cycle].entries
    }

    /// Whether the cycle is a natural loop: it has one entry.
    pub fn is_reducible(&self, cycle: Cycle) -> bool {
        self.entries(cycle).len() == 1
    }

    /// The header, then the other blocks, those of child cycles included.
    pub fn blocks(&self, cycle: Cycle) -> &[B] {
        let span = &self.cycles[cycle].span;
        &self.blocks[span.start as usize..span.end as usize]
    }

    /// In constant time.
    pub fn contains(&self, cycle: Cycle, block: B) -> bool {
        self.cycles[cycle].span.contains(&self.positions[block.index()])
    }
}

/// Finds cycles from the inside out. Until the nest is laid out, a cycle's span and a block's
/// offset count from the start of the cycle that directly holds them.
struct Finder<'a, B> {
    cfg: &'a Cfg<B>,
    search: &'a DepthFirst<B>,
    nest: Cycles<B>,
    /// A union-find forest that leads from a cycle to the largest one found around it so far.
    enclosing: Vec<Cycle>,
    offsets: Vec<u32>,
    pending: Vec<B>,
}

impl<B: EntityRef> Finder<'_, B> {
    /// Collects the descendants of `header` that lead back to it, if there are any.
    fn grow_from(&mut self, header: B) {
        self.queue_predecessors(header, header);
        if self.pending.is_empty() {
            return;
        }
        let cycle = self.nest.cycles.next_key();
        self.enclosing.push(cycle);
        self.nest.innermost[header.index()] = cycle.into();
        let mut entries = SmallVec::from([header]);
        let mut size = 1;
        while let Some(block) = self.pending.pop() {
            let ways_in = match self.nest.innermost(block).map(|inner| self.largest_around(inner)) {
                Some(known) if known == cycle => continue,
                Some(child) => {
                    self.enclosing[child.index()] = cycle;
                    let child = &mut self.nest.cycles[child];
                    child.parent = cycle.into();
                    child.span = size..size + child.span.end;
                    size = child.span.end;
                    child.entries.clone()
                }
                None => {
                    self.nest.innermost[block.index()] = cycle.into();
                    self.offsets[block.index()] = size;
                    size += 1;
                    SmallVec::from([block])
                }
            };
            entries.extend(ways_in.into_iter().filter(|&way| self.queue_predecessors(header, way)));
        }
        self.nest.cycles.push(CycleData { entries, parent: None.into(), depth: 1, span: 0..size });
    }

    /// Queues the predecessors that descend from `header`, and tells whether others are reachable.
    fn queue_predecessors(&mut self, header: B, block: B) -> bool {
        let mut entered_from_outside = false;
        // Last first, as in a use list, so that a cycle's blocks print in LLVM's order.
        for &predecessor in self.cfg.predecessors(block).iter().rev() {
            if self.search.is_ancestor(header, predecessor) {
                self.pending.push(predecessor);
            } else {
                entered_from_outside |= self.search.contains(predecessor);
            }
        }
        entered_from_outside
    }

    fn largest_around(&mut self, mut cycle: Cycle) -> Cycle {
        while self.enclosing[cycle.index()] != cycle {
            let grandparent = self.enclosing[self.enclosing[cycle.index()].index()];
            self.enclosing[cycle.index()] = grandparent;
            cycle = grandparent;
        }
        cycle
    }

    fn lay_out(self) -> Cycles<B> {
        let mut nest = self.nest;
        let mut total = 0;
        for cycle in nest.iter().rev() {
            let (base, depth) = match nest.parent(cycle) {
                Some(parent) => (nest.cycles[parent].span.start, nest.depth(parent) + 1),
                None => (total, 1),
            };
            let data = &mut nest.cycles[cycle];
            data.depth = depth;
            data.span = base + data.span.start..base + data.span.end;
            total = total.max(data.span.end);
        }
        nest.blocks = vec![B::new(0); total as usize];
        for &block in &self.search.preorder {
            if let Some(cycle) = nest.innermost(block) {
                let position = nest.cycles[cycle].span.start + self.offsets[block.index()];
                nest.positions[block.index()] = position;
                nest.blocks[position as usize] = block;
            }
        }
        nest
    }
}
