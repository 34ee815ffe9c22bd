//! Follows an alloca's address to every access, and gives each the range of bytes that it covers.

use std::cmp::Reverse;

use lowerlens_ir::ll::{Inst, Type, Use, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::Body;
use super::facts::Role;
use super::story::{Blame, Event, Obstacle};

/// One use of the address, and the bytes `begin..end` of the alloca that it may touch.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub begin: u64,
    pub end: u64,
    pub at: Use,
    /// Whether the access can be done in parts: a plain integer, or a memory intrinsic.
    pub splittable: bool,
}

/// By start; then unsplittable slices, which set a partition's bounds; then the longest first.
pub fn sort(slices: &mut [Slice]) {
    slices.sort_by_key(|slice| (slice.begin, slice.splittable, Reverse(slice.end)));
}

#[derive(Default)]
pub struct Slices {
    /// Sorted.
    pub slices: Vec<Slice>,
    /// Instructions that do nothing, or nothing that is defined.
    pub dead_users: Vec<(Inst, Event)>,
    /// Inputs of phis and selects that are never chosen, or point outside the alloca.
    pub dead_operands: Vec<Use>,
    /// Uses in `llvm.assume`, which give way if the alloca can be promoted.
    pub droppable: Vec<Use>,
    /// Something that reads bytes which no slice describes, so that the alloca has to stay.
    pub unknown_reader: Option<Blame>,
}

/// How far a pointer is into the alloca, or else the `getelementptr` that hides it.
type Offset = Result<u64, Inst>;

struct Walk<'b, 'a> {
    body: &'b Body<'a>,
    size: u64,
    /// Offsets wrap around at the width of the pointer's index.
    offset_mask: u64,
    pending: Vec<(Use, Offset)>,
    found: Slices,
    dead: FxHashSet<Inst>,
    /// The slice that each `memcpy` or `memmove` has so far. A second is its other end.
    transfers: FxHashMap<Inst, usize>,
    /// The widest access through each phi or select.
    choices: FxHashMap<Inst, u64>,
    forwarded: FxHashSet<Inst>,
}

impl Slices {
    /// Fails on the first use that may write bytes which no slice describes.
    pub fn of(body: &Body, alloca: Inst, size: u64) -> Result<Self, Blame> {
        let bits = body.layout.index_bits(body[alloca].ty.address_space().unwrap_or(0));
        let mut walk = Walk {
            body,
            size,
            offset_mask: u64::MAX >> 64u32.saturating_sub(bits),
            pending: Vec::new(),
            found: Self::default(),
            dead: FxHashSet::default(),
            transfers: FxHashMap::default(),
            choices: FxHashMap::default(),
            forwarded: FxHashSet::default(),
        };
        walk.follow(alloca, Ok(0));
        while let Some((at, offset)) = walk.pending.pop() {
            walk.visit(at, offset)?;
        }
        // A transfer's first end has a slice by the time that the second shows it to be dead.
        walk.found.slices.retain(|slice| !walk.dead.contains(&slice.at.user));
        sort(&mut walk.found.slices);
        Ok(walk.found)
    }
}

fn known(offset: Offset) -> Result<u64, Blame> {
    offset.map_err(|inst| Blame { inst, obstacle: Obstacle::VariableIndex })
}

impl Walk<'_, '_> {
    fn follow(&mut self, pointer: Inst, offset: Offset) {
        self.pending.extend(self.body.uses(pointer).map(|at| (at, offset)));
    }

    fn kill(&mut self, inst: Inst, why: Event) {
        if self.dead.insert(inst) {
            self.found.dead_users.push((inst, why));
        }
    }

    fn add(&mut self, at: Use, begin: u64, size: u64, splittable: bool) {
        if size == 0 {
            self.kill(at.user, Event::NoEffect);
        } else if begin >= self.size {
            self.kill(at.user, Event::OutOfBounds);
        } else {
            let end = begin.saturating_add(size).min(self.size);
            self.found.slices.push(Slice { begin, end, at, splittable });
        }
    }

    fn visit(&mut self, at: Use, offset: Offset) -> Result<(), Blame> {
        let (body, inst) = (self.body, at.user);
        let blame = |obstacle| Blame { inst, obstacle };
        match body.role(inst) {
            Role::Cast | Role::Gep | Role::Phi | Role::Select if !body.is_used(inst) => {
                self.kill(inst, Event::NoEffect);
            }
            Role::Cast => self.follow(inst, offset),
            Role::Gep => {
                let step = body.gep_offset(inst).ok_or(inst);
                let sum = offset.and_then(|offset| Ok(offset.wrapping_add_signed(step?)));
                self.follow(inst, sum.map(|sum| sum & self.offset_mask));
            }
            Role::Load => match known(offset) {
                Ok(offset) => self.access(at, offset, &body[inst].ty)?,
                Err(blame) => _ = self.found.unknown_reader.get_or_insert(blame),
            },
            Role::Store if at.operand == 0 => return Err(blame(Obstacle::AddressStored)),
            Role::Store => self.access(at, known(offset)?, body.type_of(body[inst].operands[0]))?,
            Role::MemSet | Role::MemTransfer
                if body.address_operands(inst).contains(&at.operand) =>
            {
                self.memory_intrinsic(at, offset)?;
            }
            Role::Lifetime if at.operand + 1 == body[inst].arguments().len() => {
                self.add(at, known(offset)?, self.size, true)
            }
            Role::Assume => self.found.droppable.push(at),
            Role::Phi | Role::Select => self.choice(at, offset)?,
            Role::Call if body.only_reads_through(at) => {
                if body.intrinsic_name(inst).is_some() {
                    known(offset)?;
                }
                self.found.unknown_reader.get_or_insert(blame(Obstacle::ReadByCall));
            }
            Role::Other => return Err(blame(Obstacle::AddressUsed)),
            _ => return Err(blame(Obstacle::PassedToCall)),
        }
        Ok(())
    }

    fn access(&mut self, at: Use, offset: u64, ty: &Type) -> Result<(), Blame> {
        let (body, inst) = (self.body, at.user);
        let mut size = body.layout.store_size(ty);
        if ty.is_scalable() {
            let vscale = body.vscale.ok_or(Blame { inst, obstacle: Obstacle::ScalableAccess })?;
            size = size.saturating_mul(vscale);
        }
        // A load that runs past the end may have been widened from one that did not.
        if body.role(inst) == Role::Store && offset.saturating_add(size) > self.size {
            self.kill(inst, Event::OutOfBounds);
        } else {
            let is_bytes = ty.int_bits().is_some_and(|bits| bits % 8 == 0);
            self.add(at, offset, size, is_bytes && !body[inst].is_volatile());
        }
        Ok(())
    }

    fn memory_intrinsic(&mut self, at: Use, offset: Offset) -> Result<(), Blame> {
        let (body, inst) = (self.body, at.user);
        let length = body.length(inst);
        if length == Some(0) {
            self.kill(inst, Event::NoEffect);
        }
        if self.dead.contains(&inst) {
            return Ok(());
        }
        let offset = known(offset)?;
        let mut splittable = length.is_some();
        if body.role(inst) == Role::MemTransfer && offset < self.size {
            let other_end = self.transfers.get(&inst).map(|&index| &mut self.found.slices[index]);
            let same_pointer = body[inst].operands[0] == body[inst].operands[1];
            let copies_onto_itself =
                same_pointer || other_end.as_ref().is_some_and(|other| other.begin == offset);
            splittable &= !same_pointer && other_end.is_none();
            if let Some(other) = other_end {
                other.splittable = false;
            }
            if copies_onto_itself && !body.is_volatile(inst) {
                self.kill(inst, Event::NoEffect);
                return Ok(());
            }
            self.transfers.insert(inst, self.found.slices.len());
        }
        self.add(at, offset, length.unwrap_or(u64::MAX), splittable);
        Ok(())
    }

    fn choice(&mut self, at: Use, offset: Offset) -> Result<(), Blame> {
        let (body, inst) = (self.body, at.user);
        // A block that ends in a `catchswitch` has no room for anything but phis.
        if body.terminator(body.home(inst)).is_some_and(|last| body[last].op.is_eh_pad()) {
            return Err(Blame { inst, obstacle: Obstacle::AddressUsed });
        }
        if let Some(only) = self.only_choice(inst) {
            if only != body.operand(at) {
                self.found.dead_operands.push(at);
            } else if self.forwarded.insert(inst) {
                self.follow(inst, offset);
            }
            return Ok(());
        }
        let offset = known(offset)?;
        let size = match self.choices.get(&inst) {
            Some(&size) => size,
            None => self.widest_access_through(inst)?,
        };
        self.choices.insert(inst, size);
        if offset >= self.size {
            self.found.dead_operands.push(at);
        } else {
            self.add(at, offset, size, false);
        }
        Ok(())
    }

    /// The value of a phi or select that has only one.
    fn only_choice(&self, inst: Inst) -> Option<Value> {
        let mut choices = &self.body[inst].operands[..];
        if !self.body[inst].is_phi() {
            if let Some(condition) = self.body.as_int(choices[0]) {
                return Some(choices[if condition == 0 { 2 } else { 1 }]);
            }
            choices = &choices[1..];
        }
        let mut others = choices.iter().filter(|&&choice| choice != inst.into());
        let first = others.next()?;
        others.all(|other| other == first).then_some(*first)
    }

    /// Fails unless the pointer that `choice` gives is only loaded from and stored to, as it is.
    fn widest_access_through(&self, choice: Inst) -> Result<u64, Blame> {
        let body = self.body;
        let mut seen = FxHashSet::from_iter([choice]);
        let (mut pending, mut widest) = (Vec::from_iter(body.uses(choice)), 0);
        while let Some(Use { user: inst, operand }) = pending.pop() {
            let passes_on = match body.role(inst) {
                Role::Cast | Role::Phi | Role::Select => true,
                Role::Gep if body.has_zero_indices(inst) => true,
                Role::Load => false,
                Role::Store if operand == 1 => false,
                _ => return Err(Blame { inst, obstacle: Obstacle::UsedAfterChoice }),
            };
            if passes_on && seen.insert(inst) {
                pending.extend(body.uses(inst));
            }
            if let Some(ty) = body.accessed_type(inst) {
                if ty.is_scalable() {
                    return Err(Blame { inst, obstacle: Obstacle::ScalableAccess });
                }
                widest = widest.max(body.layout.store_size(ty));
            }
        }
        Ok(widest)
    }
}
