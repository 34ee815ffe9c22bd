//! A function under edit, with use lists.
//!
//! The lists keep LLVM's order, the newest use first, because that order decides which slice is
//! rewritten first and so in which order new instructions appear.

use std::borrow::Cow;
use std::cell::RefCell;
use std::iter::successors;
use std::ops::Deref;

use cranelift_entity::{EntityRef, SecondaryMap};
use lowerlens_ir::ll::{
    Block, BlockData, Constant, DataLayout, Definitions, Function, Inst, InstData, Use, Value,
};
use lowerlens_syntax::Name;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::sroa::debug::NodeKey;
use crate::sroa::facts::fixed_vscale;

const NONE: u32 = u32::MAX;

/// One operand's place in the use list of its value.
#[derive(Clone, Copy)]
struct Slot {
    user: Inst,
    prev: u32,
    next: u32,
}

/// Debug records are listed apart, since they keep no value alive.
#[derive(Clone, Copy)]
enum List {
    Code,
    Debug,
}

pub struct Body<'a> {
    function: Cow<'a, Function>,
    pub module: &'a dyn Definitions,
    pub layout: &'a DataLayout,
    /// Known when the function allows one value.
    pub vscale: Option<u64>,
    slots: Vec<Slot>,
    first_slots: SecondaryMap<Inst, u32>,
    /// By argument and then by instruction: the first slot of each `List`.
    heads: Vec<[u32; 2]>,
    /// The instructions below this index were read; the pass made the others.
    read_count: usize,
    origins: Vec<Inst>,
    replacements: SecondaryMap<Inst, Option<Value>>,
    /// The `#dbg_assign` records of each `DIAssignID`, oldest first, erased ones included.
    assignments: FxHashMap<NodeKey, Vec<Inst>>,
    order: RefCell<Order>,
    pub changed: bool,
}

/// Keys that rise along a block, with gaps so that most insertions leave them valid.
#[derive(Default)]
struct Order {
    keys: SecondaryMap<Inst, u64>,
    valid: SecondaryMap<Block, bool>,
}

/// Names grow each time that one derives from another, so a long one is cut, outside any escape.
fn stem_of(name: Option<&Name>) -> &str {
    const MAX_STEM: usize = 200;
    let text = name.and_then(Name::as_text).unwrap_or_default();
    match text.get(..MAX_STEM) {
        Some(start) => start.split('\\').next().unwrap_or_default(),
        None => text,
    }
}

impl Deref for Body<'_> {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

impl<'a> Body<'a> {
    /// For questions that need no use lists. It must not be edited.
    pub fn view(original: &'a Function, module: &'a dyn Definitions) -> Self {
        Self {
            function: Cow::Borrowed(original),
            module,
            layout: &module.target().layout,
            vscale: fixed_vscale(original, module),
            slots: Vec::new(),
            first_slots: SecondaryMap::new(),
            heads: Vec::new(),
            read_count: original.inst_bound(),
            origins: Vec::new(),
            replacements: SecondaryMap::new(),
            assignments: FxHashMap::default(),
            order: RefCell::default(),
            changed: false,
        }
    }

    pub fn new(original: &'a Function, module: &'a dyn Definitions) -> Self {
        let (mut body, count) = (Self::view(original, module), original.inst_bound());
        body.slots.reserve(3 * count);
        body.first_slots.resize(count);
        body.heads = vec![[NONE; 2]; original.args.len() + count];
        for inst in original.blocks().flat_map(|block| original.statements(block)) {
            body.register(inst);
            // LLVM's parser moves the uses that precede a definition over from a placeholder.
            body.reverse_uses(inst);
        }
        body
    }

    /// `None` if nothing changed.
    pub fn finish(mut self) -> Option<Function> {
        if !self.changed {
            return None;
        }
        // Operands wrapped in metadata are in no use list.
        let is_wrapped = |value: &Value| matches!(value, Value::Meta(_));
        if self.all_insts().any(|inst| self[inst].operands.iter().any(is_wrapped)) {
            let erased: Vec<Inst> =
                (0..self.read_count).map(Inst::new).filter(|&inst| !self.is_live(inst)).collect();
            let mut heirs = FxHashMap::default();
            for inst in erased {
                let poison = self.poison_like(inst.into());
                heirs.insert(Value::Inst(inst), self.final_value(inst).unwrap_or(poison));
            }
            self.function.to_mut().map_values(|value| heirs.get(&value).copied().unwrap_or(value));
        }
        Some(self.function.into_owned())
    }

    pub fn is_live(&self, inst: Inst) -> bool {
        self.block_of(inst).is_some()
    }

    /// # Panics
    /// If `inst` was erased.
    pub fn home(&self, inst: Inst) -> Block {
        self.block_of(inst).expect("the instruction is in a block")
    }

    /// The instruction of the source for which `inst` stands.
    pub fn origin(&self, inst: Inst) -> Inst {
        inst.index().checked_sub(self.read_count).map_or(inst, |made| self.origins[made])
    }

    /// The value that took the place of `inst`, after every later replacement.
    pub fn final_value(&mut self, inst: Inst) -> Option<Value> {
        let (mut value, mut path) = (Some(inst.into()), SmallVec::<Inst, 4>::new());
        while let Some(gone) = value.and_then(Value::as_inst).filter(|&inst| !self.is_live(inst)) {
            value = self.replacements[gone].take();
            path.push(gone);
        }
        path.into_iter().for_each(|gone| self.replacements[gone] = value);
        value
    }

    /// The text from which new names derive: nothing for a numbered value.
    pub fn stem(&self, value: impl Into<Value>) -> &str {
        let value = value.into();
        let global = || self.as_constant(value)?.as_global();
        stem_of(self.name_of(value).or_else(global))
    }

    pub fn block_stem(&self, block: Block) -> &str {
        stem_of(self[block].name.as_ref())
    }

    pub fn constant(&mut self, constant: Constant) -> Value {
        self.function.to_mut().constant(constant)
    }

    pub fn poison_like(&mut self, value: Value) -> Value {
        self.constant(Constant::poison(self.type_of(value).clone()))
    }

    /// Whether `first` comes before `second`, which is in the same block.
    pub fn precedes(&self, first: Inst, second: Inst) -> bool {
        self.position(first) < self.position(second)
    }

    /// A key that orders the statements of one block until the next insertion.
    pub fn position(&self, inst: Inst) -> u64 {
        let (block, mut order) = (self.home(inst), self.order.borrow_mut());
        if !std::mem::replace(&mut order.valid[block], true) {
            for (number, statement) in (1u64..).zip(self.statements(block)) {
                order.keys[statement] = number << 32;
            }
        }
        order.keys[inst]
    }

    /// The `#dbg_assign` records that are linked to `inst`, newest first.
    pub fn assignments_of(&self, inst: Inst) -> SmallVec<Inst, 4> {
        let id = self[inst].attachments.get("DIAssignID").and_then(NodeKey::of);
        let records = id.and_then(|id| self.assignments.get(&id)).into_iter().flatten();
        records.rev().copied().filter(|&record| self.is_live(record)).collect()
    }
}

/// Use lists.
impl Body<'_> {
    fn head_index(&self, value: Value) -> Option<usize> {
        match value {
            Value::Arg(arg) => Some(arg.index()),
            Value::Inst(inst) => Some(self.args.len() + inst.index()),
            Value::Const(_) | Value::Meta(_) => None,
        }
    }

    fn listed(&self, value: Value, list: List) -> impl Iterator<Item = Use> {
        let some = |slot: u32| (slot != NONE).then_some(slot);
        let first = self.head_index(value).and_then(|at| some(self.heads[at][list as usize]));
        successors(first, move |&slot| some(self.slots[slot as usize].next)).map(|slot| {
            let user = self.slots[slot as usize].user;
            Use { user, operand: (slot - self.first_slots[user]) as usize }
        })
    }

    /// Without those in debug records. A constant has none.
    pub fn uses(&self, value: impl Into<Value>) -> impl Iterator<Item = Use> {
        self.listed(value.into(), List::Code)
    }

    pub fn users(&self, value: impl Into<Value>) -> impl Iterator<Item = Inst> {
        self.uses(value).map(|at| at.user)
    }

    pub fn is_used(&self, inst: Inst) -> bool {
        self.uses(inst).next().is_some()
    }

    pub fn sole_user(&self, inst: Inst) -> Option<Inst> {
        let mut users = self.users(inst);
        users.next().filter(|_| users.next().is_none())
    }

    pub fn debug_users(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        self.listed(inst.into(), List::Debug).map(|at| at.user)
    }

    pub fn operand(&self, at: Use) -> Value {
        self[at.user].operands[at.operand]
    }

    /// The slot of a use, and where the head of its list is.
    fn locate(&self, at: Use) -> Option<(u32, usize, usize)> {
        let list = if self[at.user].is_debug() { List::Debug } else { List::Code };
        let slot = self.first_slots[at.user] + at.operand as u32;
        Some((slot, self.head_index(self.operand(at))?, list as usize))
    }

    fn link(&mut self, at: Use) {
        let Some((slot, value, list)) = self.locate(at) else { return };
        let next = std::mem::replace(&mut self.heads[value][list], slot);
        self.slots[slot as usize] = Slot { user: at.user, prev: NONE, next };
        if next != NONE {
            self.slots[next as usize].prev = slot;
        }
    }

    fn unlink(&mut self, at: Use) {
        let Some((slot, value, list)) = self.locate(at) else { return };
        let Slot { prev, next, .. } = self.slots[slot as usize];
        match prev {
            NONE => self.heads[value][list] = next,
            _ => self.slots[prev as usize].next = next,
        }
        if next != NONE {
            self.slots[next as usize].prev = prev;
        }
    }

    fn register(&mut self, user: Inst) {
        self.first_slots[user] = self.slots.len() as u32;
        for operand in 0..self[user].operands.len() {
            self.slots.push(Slot { user, prev: NONE, next: NONE });
            self.link(Use { user, operand });
        }
        let assignment = self[user].op.debug_record().and_then(|record| record.assignment.as_ref());
        if let Some(id) = assignment.and_then(|assignment| NodeKey::of(&assignment.id)) {
            self.assignments.entry(id).or_default().push(user);
        }
    }

    /// Leaves the list as replacing `inst` by a copy of itself would.
    pub fn reverse_uses(&mut self, inst: Inst) {
        let head = &mut self.heads[self.function.args.len() + inst.index()][List::Code as usize];
        let mut at = *head;
        while at != NONE {
            *head = at;
            let slot = &mut self.slots[at as usize];
            std::mem::swap(&mut slot.prev, &mut slot.next);
            at = slot.prev;
        }
    }
}

/// Edits.
impl Body<'_> {
    /// For anything but the operands, which change through `set_operand`.
    pub fn data_mut(&mut self, inst: Inst) -> &mut InstData {
        self.changed = true;
        &mut self.function.to_mut()[inst]
    }

    pub fn set_operand(&mut self, at: Use, value: Value) {
        self.unlink(at);
        self.changed |= self.operand(at) != value;
        self.function.to_mut()[at.user].operands[at.operand] = value;
        self.link(at);
    }

    pub fn replace_uses(&mut self, old: Inst, new: Value) {
        if new == old.into() {
            return;
        }
        self.replacements[old] = Some(new);
        let first = |body: &Self| body.uses(old).next();
        while let Some(at) = first(self) {
            self.set_operand(at, new);
        }
        // Unlike other uses, these keep their order.
        let in_records = SmallVec::<Use, 4>::from_iter(self.listed(old.into(), List::Debug));
        in_records.into_iter().rev().for_each(|at| self.set_operand(at, new));
    }

    /// Adds an instruction that stands for `origin`.
    pub fn insert_before(&mut self, mut data: InstData, next: Inst, origin: Inst) -> Inst {
        data.source = self[origin].source;
        self.origins.push(self.origin(origin));
        self.heads.push([NONE; 2]);
        let inst = self.function.to_mut().create(data);
        self.function.to_mut().insert_before(inst, next);
        self.register(inst);
        self.changed = true;

        let (block, prev) = (self.home(next), self.prev_statement(inst));
        let order = self.order.get_mut();
        if order.valid[block] {
            let low = prev.map_or(0, |prev| order.keys[prev]);
            let step = ((order.keys[next] - low) / 2).min(1 << 16);
            order.keys[inst] = low + step;
            order.valid[block] = step > 0;
        }
        inst
    }

    /// Whatever still uses the instruction gets `poison`.
    pub fn erase(&mut self, inst: Inst) {
        for operand in 0..self[inst].operands.len() {
            self.unlink(Use { user: inst, operand });
        }
        if self.is_used(inst) || self.debug_users(inst).next().is_some() {
            let poison = self.poison_like(inst.into());
            self.replace_uses(inst, poison);
        }
        self.function.to_mut().remove(inst);
        self.changed = true;
    }

    /// Makes a block after `prev` that holds only `terminator`, which stands for `origin`.
    pub fn add_block(&mut self, name: String, prev: Block, last: InstData, origin: Inst) -> Block {
        let data = BlockData { name: Some(Name::Text(name.into())), label: None };
        let block = self.function.to_mut().add_block(data, Some(prev));
        self.append(last, block, origin);
        block
    }

    pub fn append(&mut self, data: InstData, block: Block, origin: Inst) {
        let inst = self.insert_before(data, origin, origin);
        self.function.to_mut().remove(inst);
        self.function.to_mut().append(inst, block);
        self.order.get_mut().valid[block] = false;
    }

    /// Moves `first` and all that follows it to a new block, and leaves the old one open.
    pub fn split_block(&mut self, first: Inst, name: String) -> Block {
        let head = self.home(first);
        let data = BlockData { name: Some(Name::Text(name.into())), label: None };
        let tail = self.function.to_mut().add_block(data, Some(head));
        let mut next = Some(first);
        while let Some(inst) = next {
            next = self.next_statement(inst);
            self.function.to_mut().remove(inst);
            self.function.to_mut().append(inst, tail);
        }
        let phis: Vec<Inst> = self.successors(tail).iter().flat_map(|&to| self.phis(to)).collect();
        for phi in phis {
            let from_head =
                self.function.to_mut()[phi].blocks.iter_mut().filter(|from| **from == head);
            from_head.for_each(|from| *from = tail);
        }
        tail
    }
}
