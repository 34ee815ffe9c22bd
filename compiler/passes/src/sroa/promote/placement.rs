//! Finds the blocks in which one variable needs a phi.

use cranelift_entity::SecondaryMap;
use lowerlens_ir::analysis::Frontiers;
use lowerlens_ir::ll::{Block, Inst};
use rustc_hash::FxHashMap;

use crate::sroa::edit::Body;
use crate::sroa::facts::{Flow, Role};

pub struct Placer<'f> {
    flow: &'f Flow,
    frontiers: Frontiers<'f, Block>,
    /// The last question for which a block had a store, and for which it needed a value from above.
    marks: SecondaryMap<Block, (u32, u32)>,
    question: u32,
}

impl<'f> Placer<'f> {
    pub fn new(flow: &'f Flow) -> Self {
        let frontiers = Frontiers::new(&flow.cfg, &flow.dominators);
        Self { flow, frontiers, marks: SecondaryMap::new(), question: 0 }
    }

    /// Where the values of the stores among `accesses` meet on their way to one of the loads.
    pub fn phi_blocks(&mut self, body: &Body, accesses: impl Iterator<Item = Inst>) -> Vec<Block> {
        self.question += 1;
        let (question, marks) = (self.question, &mut self.marks);
        let (mut firsts, mut stores) = (FxHashMap::<Block, Inst>::default(), Vec::new());
        for access in accesses {
            let block = body.home(access);
            let first = firsts.entry(block).or_insert(access);
            if *first != access && body.precedes(access, *first) {
                *first = access;
            }
            if body.role(access) == Role::Store {
                marks[block].0 = question;
                stores.push(block);
            }
        }
        let starts_with_load =
            firsts.into_iter().filter(|&(_, first)| body.role(first) == Role::Load);
        let mut pending = Vec::from_iter(starts_with_load.map(|(block, _)| block));
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut marks[block].1, question) != question {
                let before = self.flow.cfg.predecessors(block).iter();
                pending.extend(before.filter(|&&from| marks[from].0 != question));
            }
        }
        self.frontiers.iterated(stores, |block| marks[block].1 == question)
    }
}
