//! What happened to each alloca and access, noted as the pass runs and put into words later.
//!
//! Every instruction in here is one of the source function's.

use std::ops::Range;

use lowerlens_ir::ll::{Inst, Type};
use rustc_hash::FxHashMap;

use super::edit::Body;
use super::facts::Role;
use super::partition::Partition;
use super::shape::Mode;

/// Why some bytes stay in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    // Of the alloca itself.
    Array,
    Scalable,
    Empty,
    Enormous,
    Unaccessed,
    // Of a use of its address.
    PassedToCall,
    ReadByCall,
    AddressStored,
    AddressUsed,
    VariableIndex,
    ScalableAccess,
    UsedAfterChoice,
    // Of an access to one partition.
    Volatile,
    VariableLength,
    CopyWithin,
    BlockOfBytes,
    PartialAccess,
    OtherType,
    // Of a phi.
    NotPlainLoad,
    WriteBeforeLoad,
    DistantLoad,
    MayTrap,
}

impl Obstacle {
    /// Whether an access would keep its partition in memory on its own. Such a one also rules out
    /// lanes and widening, which other accesses then lack.
    pub fn is_cause(self) -> bool {
        matches!(self, Self::Volatile | Self::VariableLength | Self::CopyWithin)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blame {
    pub inst: Inst,
    pub obstacle: Obstacle,
}

/// What was done to an instruction, apart from its being sliced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    NoEffect,
    OutOfBounds,
    TakenApart,
    CutWithCopy,
    Unfolded,
    Speculated,
    Predicated,
    Forwarded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Promoted(Mode),
    Kept(Blame),
    /// Erased, because it had no access within its bounds.
    Unused,
    /// Other parts have taken its place.
    Split,
}

/// Some bytes of an alloca that had an alloca of their own at some time.
pub struct Part {
    pub root: Inst,
    pub bytes: Range<u64>,
    pub ty: Type,
    pub fate: Fate,
    /// Its loads, stores and memory intrinsics.
    pub accesses: Vec<Inst>,
}

#[derive(Default)]
pub struct Story {
    pub parts: Vec<Part>,
    pub events: Vec<(Inst, Event)>,
    /// By alloca, new ones included: its index in `parts`, and where in its root it starts.
    places: FxHashMap<Inst, (usize, u64)>,
}

impl Story {
    pub fn begin(&mut self, body: &Body, alloca: Inst) {
        let size = body.allocated_type(alloca).map_or(0, |ty| body.layout.alloc_size(ty));
        self.add(body, alloca, alloca, 0..size);
    }

    fn add(&mut self, body: &Body, alloca: Inst, root: Inst, bytes: Range<u64>) {
        let ty = body.allocated_type(alloca).cloned().unwrap_or(Type::Unknown);
        self.places.insert(alloca, (self.parts.len(), bytes.start));
        self.parts.push(Part { root, bytes, ty, fate: Fate::Unused, accesses: Vec::new() });
    }

    fn part(&mut self, alloca: Inst) -> Option<&mut Part> {
        Some(&mut self.parts[self.places.get(&alloca)?.0])
    }

    /// Notes that `new`, which may be `old` again, holds a partition of `old`.
    pub fn partition(&mut self, body: &Body, old: Inst, new: Inst, partition: &Partition) {
        // An alloca outside the entry block is first seen at the other end of a copy.
        if !self.places.contains_key(&old) {
            self.begin(body, old);
        }
        let (index, start) = self.places[&old];
        if new != old {
            self.add(
                body,
                new,
                self.parts[index].root,
                start + partition.begin..start + partition.end,
            );
        }
        let users = partition.all_slices().map(|slice| slice.at.user);
        let accesses = users
            .filter(|&user| !matches!(body.role(user), Role::Lifetime | Role::Phi | Role::Select));
        if let Some(part) = self.part(new) {
            part.accesses.extend(accesses.map(|access| body.origin(access)));
        }
    }

    pub fn settle(&mut self, alloca: Inst, fate: Fate) {
        if let Some(part) = self.part(alloca) {
            part.fate = fate;
        }
    }

    pub fn keep(&mut self, body: &Body, alloca: Inst, blame: Blame) {
        self.settle(alloca, Fate::Kept(Blame { inst: body.origin(blame.inst), ..blame }));
    }

    /// Notes that an alloca is erased without being promoted.
    pub fn discard(&mut self, alloca: Inst) {
        if let Some(part) = self.part(alloca).filter(|part| matches!(part.fate, Fate::Kept(_))) {
            part.fate = Fate::Unused;
        }
    }

    pub fn note(&mut self, body: &Body, inst: Inst, event: Event) {
        self.events.push((body.origin(inst), event));
    }
}
