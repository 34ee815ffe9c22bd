//! Each analysis against its definition, on random graphs.

use cranelift_entity::{EntityRef, entity_impl};

use super::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Block(u32);
entity_impl!(Block, "bb");

pub(super) fn graph(successors: &[Vec<usize>]) -> Cfg<Block> {
    Cfg::new(successors.len(), Block(0), |block| {
        successors[block.index()].iter().map(|&next| Block::new(next))
    })
}

fn random_graphs() -> impl Iterator<Item = Cfg<Block>> {
    (0..600).map(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.usize(2..14);
        let edges = |_| (0..rng.usize(1..4)).map(|_| rng.usize(1..count)).collect();
        graph(&(0..count).map(edges).collect::<Vec<_>>())
    })
}

fn blocks(cfg: &Cfg<Block>) -> impl Iterator<Item = Block> + Clone + use<> {
    (0..cfg.block_count()).map(Block::new)
}

/// The blocks that a path of one or more edges from `start` reaches through `allowed` blocks.
fn reached(cfg: &Cfg<Block>, start: Block, allowed: impl Fn(Block) -> bool) -> Vec<Block> {
    let (mut found, mut pending) = (Vec::new(), cfg.successors(start).to_vec());
    while let Some(block) = pending.pop() {
        if allowed(block) && !found.contains(&block) {
            found.push(block);
            pending.extend(cfg.successors(block));
        }
    }
    found
}

#[test]
fn a_dominator_cuts_every_path_from_the_entry() {
    for cfg in random_graphs() {
        let tree = DomTree::new(&cfg);
        for cut in blocks(&cfg).skip(1) {
            let left = reached(&cfg, Block(0), |block| block != cut);
            for block in blocks(&cfg).skip(1) {
                assert_eq!(tree.dominates(cut, block), !left.contains(&block), "{cfg:?}");
            }
            assert_eq!(tree.idom(cut).is_some(), cfg.is_reachable(cut));
            assert!(tree.idom(cut).is_none_or(|idom| tree.children(idom).contains(&cut)));
        }
    }
}

#[test]
fn an_edge_dominates_only_when_it_is_the_one_way_in() {
    let cfg = graph(&[vec![1, 2], vec![1, 2], vec![3, 3], vec![]]);
    let tree = DomTree::new(&cfg);
    assert!(tree.edge_dominates(&cfg, (Block(0), Block(1)), Block(1)));
    assert!(!tree.edge_dominates(&cfg, (Block(0), Block(2)), Block(2)));
    assert!(!tree.edge_dominates(&cfg, (Block(2), Block(3)), Block(3)));
}

#[test]
fn iterated_frontiers_are_the_closure_of_the_frontier() {
    let mut rng = fastrand::Rng::with_seed(1);
    for cfg in random_graphs() {
        let tree = DomTree::new(&cfg);
        let mut frontiers = Frontiers::new(&cfg, &tree);
        let in_frontier = |of: Block, join: Block| {
            let leaves = |&from: &Block| cfg.is_reachable(from) && tree.dominates(of, from);
            cfg.predecessors(join).iter().any(leaves) && !tree.strictly_dominates(of, join)
        };
        for _ in 0..3 {
            let definitions: Vec<_> = blocks(&cfg).filter(|_| rng.u8(..4) == 0).collect();
            let dead = Block::new(rng.usize(..cfg.block_count()));
            let mut expected = Vec::new();
            for _ in blocks(&cfg) {
                let sources = || definitions.iter().chain(&expected);
                let joins = blocks(&cfg).filter(|&join| sources().any(|&of| in_frontier(of, join)));
                expected = joins.filter(|&join| join != dead).collect();
            }
            assert_eq!(frontiers.iterated(definitions, |block| block != dead), expected);
        }
    }
}

#[test]
fn a_cycle_is_a_strongly_connected_part_of_its_parent_without_the_header() {
    for cfg in random_graphs() {
        let cycles = Cycles::new(&cfg);
        for &block in cfg.reverse_post_order() {
            let mut region: Vec<_> = blocks(&cfg).collect();
            let nest: Vec<_> = cycles.around(block).collect();
            for (depth, &cycle) in (1..).zip(nest.iter().rev()) {
                let from = |start| reached(&cfg, start, |other| region.contains(&other));
                let mut component = from(block);
                component.retain(|&other| from(other).contains(&block));
                component.sort();
                let mut listed = cycles.blocks(cycle).to_vec();
                listed.sort();
                assert_eq!((&listed, cycles.depth(cycle)), (&component, depth));
                for other in blocks(&cfg) {
                    let outside = |&b: &Block| cfg.is_reachable(b) && !listed.contains(&b);
                    let inside = listed.contains(&other);
                    let entered = inside && cfg.predecessors(other).iter().any(outside);
                    assert_eq!(cycles.contains(cycle, other), inside);
                    assert_eq!(cycles.entries(cycle).contains(&other), entered);
                }
                component.retain(|&other| other != cycles.header(cycle));
                region = component;
            }
            assert!(!reached(&cfg, block, |other| region.contains(&other)).contains(&block));
        }
    }
}

#[test]
fn the_last_successor_heads_an_irreducible_cycle() {
    let cycles = Cycles::new(&graph(&[vec![1, 2], vec![2], vec![1]]));
    assert_eq!(cycles.entries(cycles.innermost(Block(1)).unwrap()), [Block(2), Block(1)]);
}

#[test]
fn a_deep_nest_of_loops_needs_no_stack() {
    const COUNT: usize = 100_000;
    let edges = |i| if i < COUNT / 2 { vec![i + 1] } else { vec![COUNT - i, i + 1] };
    let mut successors: Vec<_> = (0..COUNT).map(edges).collect();
    successors.push(Vec::new());
    let cfg = graph(&successors);
    assert_eq!(DomTree::new(&cfg).level(Block::new(COUNT)), COUNT as u32);
    assert_eq!(Cycles::new(&cfg).around(Block::new(COUNT / 2)).count(), COUNT / 2);
}

#[test]
fn a_function_without_blocks_has_empty_analyses() {
    let cfg = graph(&[]);
    assert_eq!((DomTree::new(&cfg).preorder().len(), Cycles::new(&cfg).iter().len()), (0, 0));
}
