//! Takes allocas off a worklist, splits each, and promotes the pieces until nothing changes.

use lowerlens_ir::ll::{Constant, Inst, InstData, Op, RecordKind, Type, Use};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug::{self, Piece};
use super::edit::{Body, Builder};
use super::facts::{Flow, Role};
use super::partition::{Partition, partitions, pin_overlapping_accesses};
use super::rewriter::Target;
use super::slices::Slices;
use super::speculate::{self, Speculation};
use super::story::{Blame, Event, Fate, Obstacle, Story};
use super::{aggregates, promote, shape};

/// Each alloca that is copied to or from another has that one looked at again. After this many
/// looks it waits until all the others are done, or the cost would be quadratic.
const MAX_EAGER_VISITS: u32 = 32;

/// A stack that holds each alloca once.
#[derive(Default)]
pub struct Worklist {
    /// An entry counts only while `places` points to it.
    stack: Vec<Inst>,
    places: FxHashMap<Inst, usize>,
}

impl Worklist {
    pub fn insert(&mut self, alloca: Inst) {
        self.places.entry(alloca).or_insert_with(|| {
            self.stack.push(alloca);
            self.stack.len() - 1
        });
    }

    pub fn remove(&mut self, alloca: Inst) {
        self.places.remove(&alloca);
    }

    /// The last entry above the first `keep`.
    fn pop_above(&mut self, keep: usize) -> Option<Inst> {
        while self.stack.len() > keep {
            let alloca = self.stack.pop()?;
            if self.places.get(&alloca) == Some(&self.stack.len()) {
                self.remove(alloca);
                return Some(alloca);
            }
        }
        None
    }

    fn take(&mut self) -> Vec<Inst> {
        let mut all = Vec::from_iter(std::iter::from_fn(|| self.pop_above(0)));
        all.reverse();
        all
    }
}

pub struct Pass<'a> {
    pub body: Body<'a>,
    pub story: Story,
    pub worklist: Worklist,
    /// The allocas whose addresses are stored in those that are about to be promoted.
    pub after_promotion: Worklist,
    pub promotable: Worklist,
    /// What to erase once the current alloca is done. Until then its slices may still name these.
    pub dead: Vec<Inst>,
    speculations: Vec<(Inst, Speculation)>,

    flow: Option<Flow>,
}

impl<'a> Pass<'a> {
    pub fn run(body: Body<'a>) -> Self {
        let mut pass = Self {
            body,
            story: Story::default(),
            worklist: Worklist::default(),
            after_promotion: Worklist::default(),
            promotable: Worklist::default(),
            dead: Vec::new(),
            speculations: Vec::new(),

            flow: None,
        };
        pass.upgrade_lifetime_markers();
        pass.seed();
        pass.reach_fixed_point();
        if pass.body.changed {
            debug::remove_redundant_records(&mut pass.body);
        }
        pass
    }

    fn seed(&mut self) {
        let entry = self.body.entry().into_iter().flat_map(|entry| self.body.insts(entry));
        for alloca in entry.filter(|&inst| self.body.allocated_type(inst).is_some()) {
            self.story.begin(&self.body, alloca);
            let is_scalable = self.body.allocated_type(alloca).is_some_and(Type::is_scalable);
            if is_scalable && promote::is_promotable(&self.body, alloca) {
                self.story.settle(alloca, Fate::Promoted(shape::Mode::Whole));
                self.promotable.insert(alloca);
            } else {
                self.worklist.insert(alloca);
            }
        }
    }

    /// Visits allocas until the worklist is empty.
    fn split_all(&mut self) {
        let (mut visits, mut deferred) = (FxHashMap::<Inst, u32>::default(), Worklist::default());
        loop {
            let alloca = match self.worklist.pop_above(0) {
                Some(alloca) if visits.get(&alloca) >= Some(&MAX_EAGER_VISITS) => {
                    deferred.insert(alloca);
                    continue;
                }
                Some(alloca) => alloca,
                None => match deferred.pop_above(0) {
                    Some(alloca) => alloca,
                    None => return,
                },
            };
            *visits.entry(alloca).or_default() += 1;
            if self.body.is_live(alloca)
                && let Err(blame) = self.visit(alloca)
            {
                self.story.keep(&self.body, alloca, blame);
            }
            self.erase_dead();
        }
    }

    fn reach_fixed_point(&mut self) {
        loop {
            self.split_all();
            let allocas = self.promotable.take();
            if !allocas.is_empty() {
                let flow = self.flow.get_or_insert_with(|| Flow::new(&self.body));
                promote::promote(&mut self.body, flow, allocas);
            }

            let again =
                self.after_promotion.take().into_iter().filter(|&alloca| self.body.is_live(alloca));
            again.for_each(|alloca| self.worklist.insert(alloca));
            if self.worklist.places.is_empty() {
                return;
            }
        }
    }

    /// A marker from before LLVM 22 has a size, and may name any pointer. LLVM reads it as one on
    /// the alloca at that address, or drops it.
    fn upgrade_lifetime_markers(&mut self) {
        let body = &mut self.body;
        let is_old =
            |&inst: &Inst| body[inst].arguments().len() == 2 && body.role(inst) == Role::Lifetime;
        for marker in Vec::from_iter(body.all_insts().filter(is_old)) {
            let pointer = body.without_casts(body[marker].operands[1]);
            if pointer.as_inst().is_some_and(|inst| body.allocated_type(inst).is_some()) {
                body.set_operand(Use { user: marker, operand: 1 }, pointer);
            } else {
                body.erase(marker);
            }
        }
        body.changed = false;
    }

    fn visit(&mut self, alloca: Inst) -> Result<(), Blame> {
        let body = &mut self.body;
        if !body.is_used(alloca) {
            self.dead_alloca(alloca);
            self.body.erase(alloca);
            return Ok(());
        }
        let Some(ty) = body.allocated_type(alloca).cloned() else { return Ok(()) };
        let size = body.layout.alloc_size(&ty);
        let own_fault = |obstacle| Err(Blame { inst: alloca, obstacle });
        match size {
            _ if body.element_count(alloca) != Some(1) => return own_fault(Obstacle::Array),
            _ if ty.is_scalable() => return own_fault(Obstacle::Scalable),
            0 => return own_fault(Obstacle::Empty),
            // The size in bits must fit 64.
            size if size > u64::MAX / 8 => return own_fault(Obstacle::Enormous),
            _ => {}
        }
        aggregates::prepare(body, &mut self.story, alloca)?;
        let mut found = Slices::of(body, alloca, size)?;
        if let Some(blame) = found.unknown_reader {
            let flow = self.flow.get_or_insert_with(|| Flow::new(body));
            for load in promote::forward_stores(body, flow, &found.slices) {
                self.story.note(body, load, Event::Forwarded);
            }
            return Err(blame);
        }
        for &(inst, why) in &found.dead_users {
            self.story.note(&self.body, inst, why);
            (0..self.body[inst].operands.len())
                .for_each(|operand| self.clobber(Use { user: inst, operand }));
            if self.body.is_used(inst) || self.body.debug_users(inst).next().is_some() {
                let poison = self.body.poison_like(inst.into());
                self.body.replace_uses(inst, poison);
            }
            self.dead.push(inst);
        }
        found.dead_operands.iter().for_each(|&at| self.clobber(at));
        if found.slices.is_empty() {
            self.story.keep(
                &self.body,
                alloca,
                Blame { inst: alloca, obstacle: Obstacle::Unaccessed },
            );
            return Ok(());
        }

        self.presplit(&mut found.slices);
        pin_overlapping_accesses(&self.body, &mut found.slices, size);
        let Some(partitions) = partitions(&found.slices) else {
            return own_fault(Obstacle::Enormous);
        };
        let mut pieces = Vec::new();
        for partition in &partitions {
            pieces.extend(self.rewrite_partition(alloca, &ty, partition, &mut found.droppable));
        }
        debug::describe_pieces(&mut self.body, alloca, &pieces);
        if pieces.len() == partitions.len() {
            self.story.settle(alloca, Fate::Split);
        }
        self.speculate();
        Ok(())
    }

    /// Gives the new alloca, if the old one cannot serve.
    fn rewrite_partition(
        &mut self,
        old: Inst,
        allocated: &Type,
        partition: &Partition,
        droppable: &mut Vec<Use>,
    ) -> Option<Piece> {
        let shape = shape::choose(&self.body, partition, allocated);
        let is_reused = shape.ty == *allocated && partition.begin == 0;
        let new = if is_reused { old } else { self.new_alloca(old, &shape.ty, partition) };
        self.story.partition(&self.body, old, new, partition);

        let waiting = self.after_promotion.stack.len();
        let rewritten = self.rewrite(&Target { old, new, shape: &shape, partition });
        let plan = |&choice: &Inst| Ok((choice, speculate::plan(&self.body, choice)?));
        let plans =
            rewritten.blame.map_or_else(|| rewritten.choices.iter().map(plan).collect(), Err);
        match plans {
            Ok::<Vec<_>, _>(plans) => {
                for at in droppable.drain(..) {
                    let pointer = self.body.operand(at).as_inst();
                    promote::drop_assumption(&mut self.body, at);
                    self.dead.extend(pointer.filter(|&pointer| self.body.is_removable(pointer)));
                }
                self.story.settle(new, Fate::Promoted(shape.mode));
                if plans.is_empty() { &mut self.promotable } else { &mut self.worklist }
                    .insert(new);
                self.speculations.extend(plans);
            }
            Err(blame) => {
                while self.after_promotion.pop_above(waiting).is_some() {}
                self.story.keep(&self.body, new, blame);
                if !is_reused {
                    self.worklist.insert(new);
                }
            }
        }
        let size = self.body.layout.size_in_bits(&shape.ty).min(8 * partition.size());
        (!is_reused).then_some(Piece { alloca: new, offset: 8 * partition.begin, size })
    }

    fn new_alloca(&mut self, old: Inst, ty: &Type, partition: &Partition) -> Inst {
        let layout = self.body.layout;
        let inherited = self.body.align(old).at_offset(partition.begin);
        let align =
            if inherited <= layout.abi_align(ty) { layout.preferred_align(ty) } else { inherited };
        let data = InstData::new(
            Op::Alloca { allocated: ty.clone(), align },
            self.body[old].ty.clone(),
            [],
        );
        let name = format!("{}.sroa.{}", self.body.stem(old), partition.index);
        Builder::before(&mut self.body, old).emit(data, name)
    }

    /// Phis go first, and of each kind the last one found.
    fn speculate(&mut self) {
        let mut all = std::mem::take(&mut self.speculations);
        let mut seen = FxHashSet::default();
        all.retain(|&(choice, _)| seen.insert(choice));
        all.sort_by_key(|(_, speculation)| matches!(speculation, Speculation::Phi));
        let blocks = self.body.block_bound();
        for (choice, speculation) in all.into_iter().rev() {
            speculate::apply(&mut self.body, &mut self.story, choice, speculation);
        }
        if self.body.block_bound() != blocks {
            self.flow = None;
        }
    }

    /// Cuts an operand off, and has it erased if that was its last use.
    fn clobber(&mut self, at: Use) {
        let old = self.body.operand(at);
        let poison = self.body.poison_like(old);
        self.body.set_operand(at, poison);
        self.dead.extend(old.as_inst().filter(|&inst| self.body.is_removable(inst)));
    }

    fn dead_alloca(&mut self, alloca: Inst) {
        self.story.discard(alloca);
        for list in [&mut self.worklist, &mut self.after_promotion, &mut self.promotable] {
            list.remove(alloca);
        }
    }

    fn erase_dead(&mut self) {
        while let Some(inst) = self.dead.pop() {
            if !self.body.is_live(inst) {
                continue;
            }
            if self.body.allocated_type(inst).is_some() {
                self.dead_alloca(inst);
                let declares = self.body.records_of(inst, RecordKind::Declare);
                declares.into_iter().for_each(|record| self.body.erase(record));
            }
            let body = &mut self.body;
            debug::erase_assignments(body, inst);
            if body.is_used(inst) || body.debug_users(inst).next().is_some() {
                let undef = body.constant(Constant::undef(body[inst].ty.clone()));
                body.replace_uses(inst, undef);
            }
            body.erase(inst);
            let operands = body[inst].operands.iter().filter_map(|operand| operand.as_inst());
            self.dead.extend(operands.filter(|&operand| body.is_removable(operand)));
        }
    }
}
