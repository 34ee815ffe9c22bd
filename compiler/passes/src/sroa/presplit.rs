//! Cuts wide integers that are only copied, a load and its stores, at the bounds of partitions.
//!
//! Without this the copy would join the partitions' values with shifts and masks, only for the
//! other side to take them apart again.

use std::ops::Range;

use lowerlens_ir::ll::{Inst, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::driver::Pass;
use super::edit::{Body, Builder};
use super::facts::Role;
use super::partition::{Partition, partitions};
use super::slices::{self, Slice};
use super::story::Event;
use super::tags;

/// The accesses to cut.
#[derive(Default)]
struct Plan {
    loads: Vec<Inst>,
    /// Each with the load whose value it stores.
    stores: Vec<(Inst, Inst)>,
    cuts: FxHashMap<Inst, Cuts>,
}

struct Cuts {
    slice: Slice,
    /// Counted from the start of the slice.
    offsets: Vec<u64>,
}

impl Cuts {
    fn parts(&self) -> Vec<Range<u64>> {
        let starts = [0].into_iter().chain(self.offsets.iter().copied());
        let ends = self.offsets.iter().copied().chain([self.slice.end - self.slice.begin]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }
}

impl Plan {
    fn new(body: &Body, partitions: &[Partition]) -> Self {
        let (mut plan, mut whole_loads) = (Self::default(), FxHashSet::default());
        let is_load = |&inst: &Inst| body.role(inst) == Role::Load;
        let is_plain_store = |inst| body.role(inst) == Role::Store && body.is_simple(inst);
        for partition in partitions {
            for &slice in partition.slices {
                let inst = slice.at.user;
                let load = match body.role(inst) {
                    Role::Load => Some(inst),
                    Role::Store => body[inst].operands[0].as_inst().filter(is_load),
                    _ => None,
                };
                let Some(load) = load else { continue };
                if slice.end <= partition.end
                    || (load == inst && !body.users(load).all(is_plain_store))
                {
                    whole_loads.insert(load);
                    continue;
                }
                if load == inst {
                    plan.loads.push(load);
                } else if body.is_simple(load) {
                    plan.stores.push((inst, load));
                } else {
                    continue;
                }
                plan.cuts.insert(inst, Cuts { slice, offsets: Vec::new() });
            }
            for slice in partition.all_slices().filter(|slice| slice.end > partition.end) {
                if let Some(cuts) = plan.cuts.get_mut(&slice.at.user) {
                    cuts.offsets.push(partition.end - slice.begin);
                }
            }
        }
        // Both ends of a copy within the alloca must be cut alike.
        for (store, load) in &plan.stores {
            if plan.cuts.get(load).is_some_and(|cuts| cuts.offsets != plan.cuts[store].offsets) {
                whole_loads.insert(*load);
            }
        }
        plan.stores.retain(|(_, load)| !whole_loads.contains(load));
        plan.loads.retain(|load| !whole_loads.contains(load));
        plan
    }
}

fn load_part(body: &mut Body, load: Inst, part: &Range<u64>) -> Inst {
    let (pointer, align) = (body[load].operands[0], body.align(load).at_offset(part.start));
    let (name, ty) = (body.stem(load).to_owned(), Type::Int(8 * (part.end - part.start) as u32));
    let mut builder = Builder::before(body, load);
    let pointer = builder.advance(pointer, part.start);
    let new = builder.load(&ty, pointer, align, name);
    body.copy_attachments(load, new, tags::LOOP_KINDS);
    new
}

fn store_part(body: &mut Body, store: Inst, value: Inst, part: &Range<u64>) -> Inst {
    let (pointer, align) = (body[store].operands[1], body.align(store).at_offset(part.start));
    let mut builder = Builder::before(body, store);
    let pointer = builder.advance(pointer, part.start);
    let new = builder.store(value.into(), pointer, align);
    body.copy_attachments(store, new, tags::LOOP_KINDS);
    new
}

impl Pass<'_> {
    pub fn presplit(&mut self, slices: &mut Vec<Slice>) {
        let is_cut = |partitions: &Vec<Partition>| partitions.len() > 1;
        let Some(partitions) = partitions(slices).filter(is_cut) else { return };
        let Plan { loads, stores, cuts } = Plan::new(&self.body, &partitions);
        let mut added = Vec::new();
        let mut add = |body: &Body, inst: Inst, whole: &Slice, part: &Range<u64>| {
            let (begin, end) = (whole.begin + part.start, whole.begin + part.end);
            added.push(Slice { begin, end, at: body.address_use(inst), splittable: false });
        };

        let mut loaded_parts = FxHashMap::default();
        for &load in &loads {
            let parts = cuts[&load].parts();
            let values =
                Vec::from_iter(parts.iter().map(|part| load_part(&mut self.body, load, part)));
            for (&value, part) in values.iter().zip(&parts) {
                add(&self.body, value, &cuts[&load].slice, part);
            }
            for store in
                Vec::from_iter(self.body.users(load).filter(|user| !cuts.contains_key(user)))
            {
                for (&value, part) in values.iter().zip(&parts) {
                    let new = store_part(&mut self.body, store, value, part);
                    self.body.copy_attachments(store, new, &["DIAssignID"]);
                    tags::narrow_aliasing(&mut self.body, store, new, part.start);
                }
                self.revisit_other_end(store);
                self.dead.push(store);
            }
            self.dead.push(load);
            loaded_parts.insert(load, values);
        }

        for &(store, load) in &stores {
            let values = loaded_parts.get(&load);
            for (index, part) in cuts[&store].parts().iter().enumerate() {
                let value =
                    values.map_or_else(|| load_part(&mut self.body, load, part), |all| all[index]);
                let new = store_part(&mut self.body, store, value, part);
                add(&self.body, new, &cuts[&store].slice, part);
            }
            if values.is_none() {
                self.revisit_other_end(load);
            }
            if self.body.sole_user(load).is_some() {
                self.dead.push(load);
            }
            self.dead.push(store);
        }

        let replaced: FxHashSet<Inst> =
            stores.iter().map(|(store, _)| *store).chain(loads).collect();
        slices.retain(|slice| !replaced.contains(&slice.at.user));
        slices.extend(added);
        slices::sort(slices);
    }

    /// The alloca at the other end of a copy may split further, now that the copy is in parts.
    fn revisit_other_end(&mut self, access: Inst) {
        self.story.note(&self.body, access, Event::CutWithCopy);
        let pointer = self.body.operand(self.body.address_use(access));
        if let Some(alloca) = self.body.underlying_alloca(pointer) {
            self.worklist.insert(alloca);
            if pointer == alloca.into() {
                self.promotable.remove(alloca);
            }
        }
    }
}
