//! Promotion to SSA form: each load of an alloca becomes the value that was last stored.

mod forward;
mod placement;
mod rename;

use lowerlens_ir::ll::{
    Align, ConstKind, Constant, Inst, InstData, IntPredicate, Op, Quoted, Type, Use, Value,
};

pub use self::forward::forward_stores;
use self::placement::Placer;
use super::debug::Variables;
use super::edit::{Body, Builder};
use super::facts::{Flow, Role};

/// An alloca whose every use is a load or store of the whole.
struct Slot {
    alloca: Inst,
    variables: Variables,
}

struct Promoter<'p, 'a> {
    body: &'p mut Body<'a>,
    flow: &'p Flow,
    /// The `#dbg_assign`s of erased stores. Stores to other allocas may share them, so they go last.
    spent: Vec<Inst>,
}

/// Whether an alloca can be promoted as it is, with no slicing.
pub fn is_promotable(body: &Body, alloca: Inst) -> bool {
    let mut types = body.users(alloca).filter_map(|user| body.accessed_type(user));
    types.all(|ty| Some(ty) == body.allocated_type(alloca))
        && body.uses(alloca).all(|at| match body.role(at.user) {
            Role::Load | Role::Store => {
                at == body.address_use(at.user) && !body.is_volatile(at.user)
            }
            Role::Lifetime | Role::Assume => true,
            Role::Gep if !body.has_zero_indices(at.user) => false,
            Role::Gep | Role::Cast => body
                .users(at.user)
                .all(|user| matches!(body.role(user), Role::Lifetime | Role::Assume)),
            _ => false,
        })
}

/// Has an `llvm.assume` say nothing more about one operand.
pub fn drop_assumption(body: &mut Body, at: Use) {
    let poison = body.poison_like(body.operand(at));
    body.set_operand(at, poison);
    let mut end = body[at.user].arguments().len();
    let Some(call) = body.data_mut(at.user).op.call_mut() else { return };
    let bundle = call.bundles.iter_mut().find(|(_, count)| {
        end += count;
        at.operand < end
    });
    if let Some((tag, _)) = bundle {
        *tag = Quoted::new("ignore");
    }
}

pub fn promote(body: &mut Body, flow: &Flow, mut allocas: Vec<Inst>) {
    let mut promoter = Promoter { body, flow, spent: Vec::new() };
    // What is left needs phis. LLVM's order among these shows in the order of debug records.
    let mut slots = Vec::new();
    while let Some(&alloca) = allocas.get(slots.len()) {
        promoter.erase_markers(alloca);
        let slot = Slot { alloca, variables: Variables::of(promoter.body, alloca) };
        if !promoter.body.is_used(alloca) {
            promoter.body.erase(alloca);
        } else if promoter.promote_single_store(&slot) || promoter.promote_single_block(&slot) {
            promoter.erase_slot(&slot);
        } else {
            slots.push(slot);
            continue;
        }
        allocas.swap_remove(slots.len());
    }
    if !slots.is_empty() {
        promoter.rename(&slots, &mut Placer::new(flow));
    }
    for record in promoter.spent {
        if body.is_live(record) {
            body.erase(record);
        }
    }
}

impl Promoter<'_, '_> {
    /// Leaves an alloca only its loads and stores.
    fn erase_markers(&mut self, alloca: Inst) {
        let is_marker = |at: &Use| self.body.accessed_type(at.user).is_none();
        let mut pending = Vec::from_iter(self.body.uses(alloca).filter(is_marker));
        let mut markers = Vec::new();
        while let Some(at) = pending.pop() {
            if self.body.role(at.user) == Role::Assume {
                drop_assumption(self.body, at);
            } else {
                pending.extend(self.body.uses(at.user));
                markers.push(at.user);
            }
        }
        markers.into_iter().rev().for_each(|marker| self.body.erase(marker));
    }

    fn users_in(&self, slot: &Slot, role: Role) -> Vec<Inst> {
        self.body.users(slot.alloca).filter(|&user| self.body.role(user) == role).collect()
    }

    /// Replaces the loads that the only store is sure to reach, and says whether that was all.
    fn promote_single_store(&mut self, slot: &Slot) -> bool {
        let [store] = self.users_in(slot, Role::Store)[..] else { return false };
        let value = self.body[store].operands[0];
        // Before the store a load gives `undef`, for which anything but poison will do.
        let fits_anywhere =
            value.as_inst().is_none() && self.body.is_never_poison(self.flow, value, None);
        let mut is_done = true;
        for load in self.users_in(slot, Role::Load) {
            let is_reached = match self.body.home(store) == self.body.home(load) {
                true => self.body.precedes(store, load),
                false => self.flow.dominates(self.body, store, load),
            };
            if fits_anywhere || is_reached {
                self.replace_load(load, self.body[store].operands[0]);
            } else {
                is_done = false;
            }
        }
        if is_done {
            slot.variables.describe_store(self.body, store, true, &mut self.spent);
            self.body.erase(store);
        }
        is_done
    }

    /// Likewise when all uses are in one block. A load before the first store may see the last
    /// store of an earlier round of a loop, which is left to the general case.
    fn promote_single_block(&mut self, slot: &Slot) -> bool {
        let mut blocks = self.body.users(slot.alloca).map(|user| self.body.home(user));
        let first = blocks.next();
        if blocks.any(|block| Some(block) != first) {
            return false;
        }
        drop(blocks);
        let stores = self.users_in(slot, Role::Store);
        let mut in_order = stores.clone();
        in_order.sort_by_key(|&store| self.body.position(store));
        for load in self.users_in(slot, Role::Load) {
            let earlier = in_order.partition_point(|&store| self.body.precedes(store, load));
            let value = match in_order[..earlier].last() {
                Some(&store) => self.body[store].operands[0],
                None if stores.is_empty() => {
                    self.body.constant(Constant::undef(self.body[load].ty.clone()))
                }
                None => return false,
            };
            self.replace_load(load, value);
        }
        for store in stores {
            slot.variables.describe_store(self.body, store, false, &mut self.spent);
            self.body.erase(store);
        }
        true
    }

    fn erase_slot(&mut self, slot: &Slot) {
        slot.variables.erase(self.body, slot.alloca);
        self.body.erase(slot.alloca);
    }

    fn replace_load(&mut self, load: Inst, value: Value) {
        let body = &mut *self.body;
        // Only in unreachable code can a load give itself.
        let value = if value == load.into() { body.poison_like(value) } else { value };
        let has = |kind| body[load].attachments.get(kind).is_some();
        if has("noundef") && body.as_constant(value).is_some_and(Constant::is_undef_or_poison) {
            // The load was undefined behaviour, and LLVM's mark for that is this store.
            let [truth, nowhere] =
                [Constant::int(1, 1), Constant::poison(Type::PTR)].map(|c| body.constant(c));
            Builder::unlocated(body, load, load).store(truth, nowhere, Align::ONE);
        } else if has("noundef") && has("nonnull") && !body.is_non_null(self.flow, value, load) {
            let null = body.constant(Constant { ty: body[load].ty.clone(), kind: ConstKind::Zero });
            let mut builder =
                Builder::unlocated(body, body.next_statement(load).unwrap_or(load), load);
            let test = InstData::new(Op::ICmp(IntPredicate::Ne), Type::I1, [load.into(), null]);
            let test = builder.emit(test, "");
            builder.intrinsic("llvm.assume", &[], Type::Void, &[test.into()]);
        }
        body.replace_uses(load, value);
        body.erase(load);
    }
}
