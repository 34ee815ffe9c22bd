//! The general case of promotion: place phis, walk the blocks with each alloca's current value,
//! and drop the phis that turn out to have one input.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use lowerlens_ir::ll::{
    Block, ConstKind, Constant, Flags, Inst, InstData, Metadata, Op, Type, Use, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::placement::Placer;
use super::{Promoter, Slot};
use crate::sroa::debug::Merger;
use crate::sroa::edit::{Body, Builder};
use crate::sroa::facts::{Flow, Role};

/// What an alloca holds at some point, and the last store on the way there.
#[derive(Clone, Copy)]
struct Held {
    value: Value,
    store: Option<Inst>,
}

/// A block's new phis, each with its slot, in the order of the block.
#[derive(Clone, Default)]
struct Joins {
    phis: Vec<(Inst, usize)>,
    /// How many inputs of each are filled in.
    filled: usize,
    is_visited: bool,
}

struct Walk<'w> {
    slots: &'w [Slot],
    slot_of: FxHashMap<Value, usize>,
    joins: SecondaryMap<Block, Joins>,
    held: Vec<Held>,
    /// The earlier entries of `held`, so that a walk can back up to a fork.
    trail: Vec<(usize, Held)>,
}

impl Walk<'_> {
    fn set(&mut self, slot: usize, held: Held) {
        self.trail.push((slot, std::mem::replace(&mut self.held[slot], held)));
    }
}

/// A phi at the top of `block` that stands for `origin`, with poison for every input.
pub(super) fn empty_phi(
    body: &mut Body,
    ty: &Type,
    block: Block,
    from: &[Block],
    origin: Inst,
    name: &str,
) -> Inst {
    let poison = body.constant(Constant::poison(ty.clone()));
    let mut data = InstData::new(Op::Phi, ty.clone(), from.iter().map(|_| poison));
    data.blocks.extend(from);
    let top = body.statements(block).next().unwrap_or(origin);
    Builder::unlocated(body, top, origin).emit(data, name)
}

impl Promoter<'_, '_> {
    pub(super) fn rename(&mut self, slots: &[Slot], placer: &mut Placer) {
        let (body, cfg) = (&mut *self.body, &self.flow.cfg);
        let slot_of =
            slots.iter().enumerate().map(|(index, slot)| (slot.alloca.into(), index)).collect();
        let mut walk = Walk {
            slots,
            slot_of,
            joins: SecondaryMap::new(),
            held: Vec::new(),
            trail: Vec::new(),
        };
        let no_signed_zeros = body.own_attributes().any(|attribute| {
            attribute
                .value_of("no-signed-zeros-fp-math")
                .is_some_and(|value| value.as_written() == "true")
        });
        let mut phis = Vec::new();
        for (index, &Slot { alloca, .. }) in slots.iter().enumerate() {
            let accessed = body.users(alloca).find_map(|user| body.accessed_type(user));
            let ty = accessed.cloned().unwrap_or(Type::I8);
            for (version, block) in
                placer.phi_blocks(body, body.users(alloca)).into_iter().enumerate()
            {
                let name = format!("{}.{version}", body.stem(alloca));
                let phi = empty_phi(body, &ty, block, cfg.predecessors(block), alloca, &name);
                if no_signed_zeros && ty.scalar().is_float() {
                    body.data_mut(phi).flags |= Flags::NSZ;
                }
                walk.joins[block].phis.push((phi, index));
                phis.push(phi);
            }
            walk.held.push(Held { value: body.constant(Constant::undef(ty)), store: None });
        }
        walk.joins.values_mut().for_each(|joins| joins.phis.reverse());
        self.walk_blocks(&mut walk);
        slots.iter().for_each(|slot| self.erase_slot(slot));
        self.simplify(phis);
    }

    fn walk_blocks(&mut self, walk: &mut Walk) {
        let cfg = &self.flow.cfg;
        // Each entry is a block, the edges that lead to it, and the length of the trail at their start.
        let mut pending = Vec::from_iter(cfg.entry().map(|entry| (entry, entry, 0, 0)));
        let mut edges = FxHashMap::<Block, usize>::default();
        while let Some((block, from, count, trail)) = pending.pop() {
            for (slot, held) in walk.trail.drain(trail..).rev() {
                walk.held[slot] = held;
            }
            self.fill_phis(walk, block, from, count);
            if std::mem::replace(&mut walk.joins[block].is_visited, true) {
                continue;
            }
            self.rename_block(walk, block);
            cfg.successors(block).iter().for_each(|&to| *edges.entry(to).or_default() += 1);
            for &to in cfg.successors(block).iter().rev() {
                pending.extend(edges.remove(&to).map(|count| (to, block, count, walk.trail.len())));
            }
        }
        // The inputs from unreachable blocks come last, and stay poison.
        for (block, joins) in walk.joins.iter().filter(|(_, joins)| !joins.phis.is_empty()) {
            let unreached = cfg.predecessors(block).iter().filter(|&&from| !cfg.is_reachable(from));
            for &(phi, _) in &joins.phis {
                let blocks = &mut self.body.data_mut(phi).blocks;
                blocks.truncate(joins.filled);
                blocks.extend(unreached.clone().copied());
            }
        }
    }

    /// Gives the new phis of `block` their inputs for the `count` edges from one block.
    fn fill_phis(&mut self, walk: &mut Walk, block: Block, from: Block, count: usize) {
        let (body, filled) = (&mut *self.body, walk.joins[block].filled);
        walk.joins[block].filled += count;
        for &(phi, slot) in &walk.joins[block].phis {
            let Held { value, store } = walk.held[slot];
            for operand in filled..filled + count {
                body.set_operand(Use { user: phi, operand }, value);
                body.data_mut(phi).blocks[operand] = from;
            }
            let location_of = |inst: Inst| body[inst].attachments.get("dbg");
            let location: Option<Metadata> = match (filled, store.and_then(location_of)) {
                (0, location) => location.cloned(),
                (_, location) => {
                    location_of(phi).zip(location).and_then(|(a, b)| Merger(body).merge(a, b))
                }
            };
            match location {
                Some(location) => body.data_mut(phi).attachments.set("dbg", location),
                None => body.data_mut(phi).attachments.remove("dbg"),
            }
        }
    }

    fn rename_block(&mut self, walk: &mut Walk, block: Block) {
        let phis = walk.joins[block].phis.clone();
        let mut after_phis = phis.first().and_then(|_| self.body.insertion_point(block));
        for (phi, slot) in phis {
            walk.set(slot, Held { value: phi.into(), ..walk.held[slot] });
            walk.slots[slot].variables.describe_phi(self.body, phi, &mut after_phis);
        }
        let mut next = self.body.statements(block).next();
        while let Some(inst) = next {
            next = self.body.next_statement(inst);
            if self.body.accessed_type(inst).is_none() {
                continue;
            }
            let address = self.body.operand(self.body.address_use(inst));
            let Some(&slot) = walk.slot_of.get(&address) else { continue };
            if self.body.role(inst) == Role::Load {
                self.replace_load(inst, walk.held[slot].value);
            } else {
                walk.set(slot, Held { value: self.body[inst].operands[0], store: Some(inst) });
                walk.slots[slot].variables.describe_store(self.body, inst, false, &mut self.spent);
                self.body.erase(inst);
            }
        }
    }

    /// Replaces each phi that has one value, until none is left.
    fn simplify(&mut self, phis: Vec<Inst>) {
        let is_new: FxHashSet<Inst> = phis.iter().copied().collect();
        let mut queued = is_new.clone();
        let mut pending = VecDeque::from(phis);
        while let Some(phi) = pending.pop_front() {
            queued.remove(&phi);
            let Some(value) = sole_value(self.body, self.flow, phi) else { continue };
            let affected =
                self.body.users(phi).filter(|user| *user != phi && is_new.contains(user));
            pending.extend(affected.filter(|&user| queued.insert(user)));
            self.body.replace_uses(phi, value);
            self.body.erase(phi);
        }
    }
}

/// The value of a phi that has only one. An undefined input may be taken for the other one, if that
/// is there on every path and is not poison.
pub(super) fn sole_value(body: &mut Body, flow: &Flow, phi: Inst) -> Option<Value> {
    let (mut only, mut has_undef, mut has_poison) = (None, false, false);
    for &input in body[phi].operands.iter().filter(|&&input| input != phi.into()) {
        match body.as_constant(input) {
            Some(constant) if constant.kind == ConstKind::Poison => has_poison = true,
            Some(constant) if is_undefined(constant) => has_undef = true,
            _ if only.replace(input).is_some_and(|other| other != input) => return None,
            _ => {}
        }
    }
    let Some(only) = only else {
        let kind = if has_undef { ConstKind::Undef } else { ConstKind::Poison };
        return Some(body.constant(Constant { ty: body[phi].ty.clone(), kind }));
    };
    let is_there = || only.as_inst().is_none_or(|def| flow.dominates(body, def, phi));
    let fits = match has_undef {
        true => is_there() && body.is_never_poison(flow, only, Some(phi)),
        false => !has_poison || is_there(),
    };
    fits.then_some(only)
}

fn is_undefined(constant: &Constant) -> bool {
    match &constant.kind {
        ConstKind::Aggregate(members) => members.iter().all(is_undefined),
        _ => constant.is_undef_or_poison(),
    }
}
