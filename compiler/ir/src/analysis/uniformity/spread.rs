//! Spreads divergence from its sources to a fixed point.

use std::collections::VecDeque;

use cranelift_entity::{EntityRef, EntitySet};

use super::joins::Joins;
use super::{Budget, Cause, Nature, Program, Role, TemporalUse, TooComplex, Uniformity};
use crate::analysis::{Cfg, Cycle, Cycles, DomTree, MultiMap};

type Answer<P> = Uniformity<<P as Program>::Block, <P as Program>::Inst, <P as Program>::Value>;
type CauseIn<P> = Cause<<P as Program>::Block, <P as Program>::Value>;

/// An instruction that divergence can reach, with what the program says about it.
#[derive(Clone, Copy)]
struct Site<B, I> {
    block: B,
    inst: I,
    role: Role,
    nature: Nature,
}

type SiteIn<P> = Site<<P as Program>::Block, <P as Program>::Inst>;

pub(super) fn analyze<P: Program>(
    program: &P,
    cfg: &Cfg<P::Block>,
    mut budget: Budget,
) -> Result<Answer<P>, TooComplex> {
    let mut sites = Vec::new();
    for block in (0..cfg.block_count()).map(P::Block::new) {
        sites.extend(program.instructions(block).map(|inst| {
            (block, Site { block, inst, role: program.role(inst), nature: program.nature(inst) })
        }));
    }
    let uses =
        sites.iter().flat_map(|&(_, site)| program.operands(site.inst).map(move |v| (v, site)));
    let users = MultiMap::new(program.value_count(), &uses.collect::<Vec<_>>());
    let choices: Vec<_> = sites.iter().copied().filter(|(_, s)| s.role == Role::Choice).collect();
    let (dominators, cycles) = (DomTree::new(cfg), Cycles::new(cfg));
    let mut spread = Spread {
        program,
        dominators: &dominators,
        cycles: &cycles,
        sites: &MultiMap::new(cfg.block_count(), &sites),
        choices: &MultiMap::new(cfg.block_count(), &choices),
        users: &users,
        values: vec![None; program.value_count()],
        branches: vec![None; cfg.block_count()],
        new_values: VecDeque::new(),
        new_branches: VecDeque::new(),
        joined: EntitySet::new(),
        assumed_blocks: EntitySet::new(),
        left: EntitySet::new(),
        assumed_divergent: Vec::new(),
        divergent_exits: Vec::new(),
        temporal_uses: Vec::new(),
    };
    for argument in program.divergent_arguments() {
        spread.mark_value(argument, Cause::Source);
    }
    for &(_, site) in sites.iter().filter(|(_, site)| site.nature == Nature::Source) {
        spread.mark(site, Cause::Source);
    }
    spread.follow_operands();
    if !spread.new_branches.is_empty() {
        let mut joins = Joins::new(cfg, &cycles, &mut budget)?;
        while let Some(branch) = spread.new_branches.pop_front() {
            if cfg.is_reachable(branch) && cfg.successors(branch).len() > 1 {
                spread.follow_branch(branch, &mut joins, &mut budget)?;
                spread.follow_operands();
            }
        }
    }
    let Spread { values, branches, assumed_divergent, divergent_exits, temporal_uses, .. } = spread;
    Ok(Uniformity {
        dominators,
        cycles,
        values,
        branches,
        assumed_divergent,
        divergent_exits,
        temporal_uses,
    })
}

struct Spread<'a, P: Program> {
    program: &'a P,
    dominators: &'a DomTree<P::Block>,
    cycles: &'a Cycles<P::Block>,
    sites: &'a MultiMap<P::Block, SiteIn<P>>,
    choices: &'a MultiMap<P::Block, SiteIn<P>>,
    users: &'a MultiMap<P::Value, SiteIn<P>>,
    values: Vec<Option<CauseIn<P>>>,
    branches: Vec<Option<CauseIn<P>>>,
    /// First in, first out, which keeps the chains of causes short.
    new_values: VecDeque<P::Value>,
    new_branches: VecDeque<P::Block>,
    joined: EntitySet<P::Block>,
    /// The blocks of the cycles in `assumed_divergent`.
    assumed_blocks: EntitySet<P::Block>,
    /// The cycles in `divergent_exits`.
    left: EntitySet<Cycle>,
    assumed_divergent: Vec<Cycle>,
    divergent_exits: Vec<Cycle>,
    temporal_uses: Vec<TemporalUse<P::Block, P::Inst, P::Value>>,
}

impl<P: Program> Spread<'_, P> {
    fn mark(&mut self, site: SiteIn<P>, cause: CauseIn<P>) {
        if site.nature == Nature::AlwaysUniform {
            return;
        }
        if site.role != Role::Terminator {
            self.program.results(site.inst).for_each(|value| self.mark_value(value, cause));
        } else if self.branches[site.block.index()].is_none() {
            self.branches[site.block.index()] = Some(cause);
            self.new_branches.push_back(site.block);
        }
    }

    fn mark_value(&mut self, value: P::Value, cause: CauseIn<P>) {
        if self.values[value.index()].is_none() && !self.program.is_scalar(value) {
            self.values[value.index()] = Some(cause);
            self.new_values.push_back(value);
        }
    }

    fn follow_operands(&mut self) {
        while let Some(value) = self.new_values.pop_front() {
            self.users[value].iter().for_each(|&user| self.mark(user, Cause::Operand(value)));
        }
    }

    fn follow_branch(
        &mut self,
        branch: P::Block,
        joins: &mut Joins<'_, P::Block>,
        budget: &mut Budget,
    ) -> Result<(), TooComplex> {
        let cycles = self.cycles;
        let parting = joins.of(branch, budget)?;
        let depth_of = |block| cycles.innermost(block).map_or(0, |cycle| cycles.depth(cycle));
        for join in parting.joins {
            budget.spend(depth_of(join) as usize)?;
            if let Some(cycle) = self.cycle_entered_apart(branch, join) {
                self.assume_divergent(cycle, branch, budget)?;
            } else if self.joined.insert(join) {
                self.choices[join].iter().for_each(|&phi| self.mark(phi, Cause::Join { branch }));
            }
        }
        for exit in parting.exits {
            budget.spend(depth_of(branch) as usize)?;
            let left = cycles.around(branch).take_while(|&c| cycles.depth(c) > depth_of(exit));
            if let Some(cycle) = left.last().or(cycles.innermost(branch)) {
                self.leave_apart(cycle, branch, budget)?;
            }
        }
        Ok(())
    }

    /// The largest irreducible cycle around `join` in which the threads that parted at `branch`
    /// cannot be relied on to meet, because that would depend on which entry is called the header.
    fn cycle_entered_apart(&self, branch: P::Block, join: P::Block) -> Option<Cycle> {
        let cycles = self.cycles;
        let is_above_join = |block| self.dominators.strictly_dominates(block, join);
        let irreducible = |&cycle: &Cycle| !cycles.is_reducible(cycle);
        let shared = || cycles.around(join).skip_while(|&cycle| !cycles.contains(cycle, branch));
        let from_inside = shared()
            .next()
            .filter(|cycle| irreducible(cycle) && !is_above_join(branch))
            .and_then(|_| shared().take_while(|&c| !is_above_join(cycles.header(c))).last());
        let entered = cycles.around(join).take_while(|&cycle| !cycles.contains(cycle, branch));
        from_inside.or(entered.last().filter(irreducible))
    }

    fn is_assumed_divergent(&self, cycle: Cycle) -> bool {
        // A header belongs to no child cycle, so only this cycle or one around it can cover it.
        self.assumed_blocks.contains(self.cycles.header(cycle))
    }

    fn assume_divergent(
        &mut self,
        cycle: Cycle,
        branch: P::Block,
        budget: &mut Budget,
    ) -> Result<(), TooComplex> {
        if self.is_assumed_divergent(cycle) {
            return Ok(());
        }
        self.assumed_divergent.push(cycle);
        budget.spend(self.cycles.blocks(cycle).len())?;
        for &block in self.cycles.blocks(cycle) {
            if self.assumed_blocks.insert(block) {
                let body = self.sites[block].iter().take_while(|s| s.role != Role::Terminator);
                body.for_each(|&site| self.mark(site, Cause::Irreducible { cycle, branch }));
            }
        }
        Ok(())
    }

    /// Outside `cycle`, each thread sees the values of the round in which it left.
    fn leave_apart(
        &mut self,
        cycle: Cycle,
        branch: P::Block,
        budget: &mut Budget,
    ) -> Result<(), TooComplex> {
        if !self.left.insert(cycle) {
            return Ok(());
        }
        self.divergent_exits.push(cycle);
        if self.is_assumed_divergent(cycle) {
            return Ok(());
        }
        let (program, cycles) = (self.program, self.cycles);
        for &defined_in in cycles.blocks(cycle) {
            for value in self.sites[defined_in].iter().flat_map(|site| program.results(site.inst)) {
                budget.spend(1 + self.users[value].len())?;
                for &user in self.users[value].iter().filter(|u| !cycles.contains(cycle, u.block)) {
                    self.mark(user, Cause::Temporal { value, cycle, branch });
                    self.temporal_uses.push(TemporalUse {
                        value,
                        defined_in,
                        user: user.inst,
                        cycle,
                    });
                }
            }
        }
        Ok(())
    }
}
