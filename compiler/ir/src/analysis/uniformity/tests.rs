//! The algorithm on bare graphs. The IR tests cover it on real functions.

use super::*;
use crate::analysis::tests::{Block, graph};

/// Each block has a phi that reads the phi of the block given in `reads`, and a branch.
struct Phis {
    divergent_branches: Vec<usize>,
    reads: Vec<(usize, usize)>,
}

impl Program for Phis {
    type Block = Block;
    type Inst = (Block, Role);
    type Value = Block;

    fn value_count(&self) -> usize {
        1000
    }

    fn instructions(&self, block: Block) -> impl Iterator<Item = Self::Inst> {
        [(block, Role::Choice), (block, Role::Terminator)].into_iter()
    }

    fn operands(&self, (block, role): Self::Inst) -> impl Iterator<Item = Block> {
        let reads = self.reads.iter().filter(move |r| role == Role::Choice && r.0 == block.index());
        reads.map(|&(_, from)| Block::new(from))
    }

    fn results(&self, (block, role): Self::Inst) -> impl Iterator<Item = Block> {
        (role == Role::Choice).then_some(block).into_iter()
    }

    fn role(&self, (_, role): Self::Inst) -> Role {
        role
    }

    fn nature(&self, (block, role): Self::Inst) -> Nature {
        let source = role == Role::Terminator && self.divergent_branches.contains(&block.index());
        if source { Nature::Source } else { Nature::Inherited }
    }
}

fn causes(successors: &[Vec<usize>], branch: usize, reads: &[(usize, usize)]) -> String {
    let program = Phis { divergent_branches: vec![branch], reads: reads.to_vec() };
    let result = Uniformity::new(&program, &graph(successors)).unwrap();
    let letter = |block| match result.cause(Subject::Value(Block::new(block))) {
        None => '-',
        Some(Cause::Source) => 'S',
        Some(Cause::Operand(_)) => 'O',
        Some(Cause::Join { .. }) => 'J',
        Some(Cause::Temporal { .. }) => 'T',
        Some(Cause::Irreducible { .. }) => 'I',
    };
    (0..successors.len()).map(letter).collect()
}

#[test]
fn paths_meet_once_after_a_diamond() {
    let blocks = [vec![1, 2], vec![3], vec![3], vec![4, 5], vec![5], vec![]];
    assert_eq!(causes(&blocks, 0, &[(4, 3)]), "---JO-");
}

#[test]
fn a_loop_is_uniform_inside_and_divergent_after_a_divergent_exit() {
    let blocks = [vec![1], vec![2], vec![1, 3], vec![4], vec![]];
    assert_eq!(causes(&blocks, 2, &[(2, 1), (4, 1)]), "----T");
}

#[test]
fn a_branch_that_rejoins_inside_a_loop_leaves_its_exit_uniform() {
    let blocks = [vec![1], vec![2, 3], vec![3], vec![1, 4], vec![]];
    assert_eq!(causes(&blocks, 1, &[(4, 1)]), "---J-");
}

#[test]
fn entering_an_irreducible_cycle_apart_makes_all_of_it_divergent() {
    let blocks = [vec![1, 2], vec![2], vec![3], vec![1, 4], vec![]];
    assert_eq!(causes(&blocks, 0, &[]), "-III-");
}

#[test]
fn quadratic_work_stops_at_the_limit() {
    let mut blocks: Vec<_> = (1..1000).map(|next| vec![next, 999]).collect();
    blocks.push(Vec::new());
    let program = Phis { divergent_branches: (0..999).collect(), reads: Vec::new() };
    let analyze = |steps| spread::analyze(&program, &graph(&blocks), Budget(steps)).err();
    assert_eq!((analyze(100_000), analyze(STEP_LIMIT)), (Some(TooComplex), None));
}
