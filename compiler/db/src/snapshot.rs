//! A document at one moment: its modules and items, and the queries on them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lowerlens_ir::preview::{Lines, NamedStage, Preview};
use lowerlens_ir::{ll, mir};
use lowerlens_passes::dag;
use lowerlens_syntax::{
    Clues, Diagnostic, Index, ItemId, ItemKind, Language, ModuleKind, Outline, OutlineEntity,
    Source, Symbol, TextRange, TextSize, offset,
};
use rayon::prelude::*;
use salsa::{Cancelled, Database as _};

use crate::document::{BATCH, Layout, Slot};
use crate::inputs::{Database, ModuleInput};
use crate::{Declined, Processor, Text, passes, queries};

/// Holding one keeps the document's next edit waiting, so never wait on a process meanwhile.
#[derive(Clone)]
pub struct Snapshot {
    db: Database,
    text: Text,
    layout: Arc<Layout>,
}

/// An edit came before the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Superseded;

impl Snapshot {
    pub(crate) fn new(db: Database, text: Text, layout: Arc<Layout>) -> Self {
        Self { db, text, layout }
    }

    /// Runs `read`, unless an edit cancels it.
    pub fn unless_edited<T>(&self, read: impl FnOnce() -> T) -> Result<T, Superseded> {
        match Cancelled::catch(AssertUnwindSafe(read)) {
            Ok(value) => Ok(value),
            // A read that waited for a cancelled one is told only that the other unwound.
            Err(Cancelled::PropagatedPanic) if !self.is_superseded() => {
                resume_unwind(Box::new("a query panicked"))
            }
            Err(_) => Err(Superseded),
        }
    }

    fn is_superseded(&self) -> bool {
        Cancelled::catch(AssertUnwindSafe(|| self.db.unwind_if_revision_cancelled())).is_err()
    }

    /// Runs `other` on a thread of its own meanwhile. The pool may be busy with a whole module.
    pub fn side_by_side<A, B: Send>(
        &self,
        one: impl FnOnce() -> A,
        other: impl FnOnce(&Self) -> B + Send,
    ) -> (A, B) {
        let snapshot = self.clone();
        std::thread::scope(|scope| {
            let other = scope.spawn(move || other(&snapshot));
            (one(), other.join().unwrap_or_else(|cancelled| resume_unwind(cancelled)))
        })
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    /// There is at least one.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = Module<'_>> {
        (0..self.layout.modules.len()).map(|index| Module { snapshot: self, index })
    }

    /// The item that holds `at`, or the last one at the end of the text.
    pub fn item_at(&self, at: TextSize) -> Option<Item<'_>> {
        let after = self.layout.slots.partition_point(|slot| slot.start <= at);
        Some(self.item_in_slot(after.checked_sub(1)?))
    }

    pub fn item_at_line(&self, line: u32) -> Option<Item<'_>> {
        self.item_at(self.text.line_range(line).start())
    }

    /// The items that overlap or touch `range`.
    pub fn items_in(&self, range: TextRange) -> impl Iterator<Item = Item<'_>> {
        let after = |at| self.layout.slots.partition_point(|slot| slot.start <= at);
        (after(range.start()).saturating_sub(1)..after(range.end())).map(|s| self.item_in_slot(s))
    }

    /// What `each` gives for every item of the document, in order, computed on all cores.
    pub fn flat_map_items<T: Send, I: IntoIterator<Item = T>>(
        &self,
        each: impl Fn(Item<'_>) -> I + Sync,
    ) -> Vec<T> {
        self.flat_map_slots(0..self.layout.slots.len(), each)
    }

    fn flat_map_slots<T: Send, I: IntoIterator<Item = T>>(
        &self,
        slots: Range<usize>,
        each: impl Fn(Item<'_>) -> I + Sync,
    ) -> Vec<T> {
        self.read_new_items();
        let batch = |snapshot: &Self, first: usize| -> Vec<T> {
            let batch = first..slots.end.min(first + BATCH);
            batch.flat_map(|slot| each(snapshot.item_in_slot(slot))).collect()
        };
        if slots.len() <= BATCH {
            return batch(self, slots.start);
        }
        let firsts = slots.clone().into_par_iter().step_by(BATCH).with_max_len(4);
        firsts
            .map_with(self.clone(), |snapshot, first| batch(snapshot, first))
            .flatten_iter()
            .collect()
    }

    /// Reads on all cores what the modules' summaries would otherwise read on one.
    fn read_new_items(&self) {
        if self.layout.has_many_new.swap(false, Ordering::Relaxed) {
            self.flat_map_items(|item| {
                queries::exports(item.db(), item.slot().input);
                None::<()>
            });
        }
    }

    fn item_in_slot(&self, slot: usize) -> Item<'_> {
        let index = self.layout.modules.partition_point(|(_, slots)| slots.end <= slot);
        let module = Module { snapshot: self, index };
        module.item(ItemId((slot - module.slots().start) as u32))
    }
}

/// One scope of top-level names: the file, a part of a `split-file` test, or a dump in a log.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    snapshot: &'a Snapshot,
    index: usize,
}

impl<'a> Module<'a> {
    pub fn snapshot(self) -> &'a Snapshot {
        self.snapshot
    }

    pub fn role(self) -> &'a ModuleKind {
        self.input().kind(&self.snapshot.db)
    }

    pub fn range(self) -> TextRange {
        let start = |slot| {
            self.snapshot
                .layout
                .slots
                .get(slot)
                .map_or(self.snapshot.text.end(), |s: &Slot| s.start)
        };
        TextRange::new(start(self.slots().start), start(self.slots().end))
    }

    pub fn items(self) -> impl DoubleEndedIterator<Item = Item<'a>> + ExactSizeIterator {
        (0..self.slots().len() as u32).map(move |id| self.item(ItemId(id)))
    }

    pub fn item(self, id: ItemId) -> Item<'a> {
        Item { module: self, id }
    }

    /// As [`Snapshot::flat_map_items`], for this module's items.
    pub fn flat_map_items<T: Send, I: IntoIterator<Item = T>>(
        self,
        each: impl Fn(Item<'_>) -> I + Sync,
    ) -> Vec<T> {
        self.snapshot.flat_map_slots(self.slots(), each)
    }

    /// The first definition of a top-level name.
    pub fn definition(self, symbol: &Symbol) -> Option<(Item<'a>, &'a OutlineEntity)> {
        let id = self.summary().index.find(symbol)?;
        let item = self.item(id.item);
        Some((item, &item.outline().entities[id.index as usize]))
    }

    /// The types, signatures and other interfaces of its top-level names.
    pub fn scope(self) -> &'a dyn ll::Scope {
        self.summary()
    }

    fn summary(self) -> &'a queries::Summary {
        self.snapshot.read_new_items();
        queries::summary(&self.snapshot.db, self.input())
    }

    fn input(self) -> ModuleInput {
        self.snapshot.layout.modules[self.index].0
    }

    fn slots(self) -> Range<usize> {
        self.snapshot.layout.modules[self.index].1.clone()
    }
}

impl Source for Module<'_> {
    fn language(&self) -> Language {
        self.input().language(&self.snapshot.db)
    }

    fn item_count(&self) -> u32 {
        self.slots().len() as u32
    }

    fn kind(&self, item: ItemId) -> ItemKind {
        self.item(item).kind()
    }

    fn text(&self, item: ItemId) -> &str {
        self.item(item).text()
    }

    fn outline(&self, item: ItemId) -> &Outline {
        self.item(item).outline()
    }

    fn part(&self) -> Option<(&str, Vec<&str>)> {
        let ModuleKind::Part(name) = self.role() else { return None };
        Some((name, self.snapshot.modules().next()?.items().map(Item::text).collect()))
    }

    fn clues(&self) -> &Clues {
        queries::clues(&self.snapshot.db, self.input())
    }

    fn index(&self) -> &Index {
        &self.summary().index
    }
}

/// Ranges in what an item's queries return are relative to the item: see [`Item::absolute`].
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub module: Module<'a>,
    pub id: ItemId,
}

impl<'a> Item<'a> {
    pub fn kind(self) -> ItemKind {
        self.slot().kind
    }

    pub fn text(self) -> &'a str {
        self.slot().input.text(self.db())
    }

    pub fn start(self) -> TextSize {
        self.slot().start
    }

    pub fn range(self) -> TextRange {
        TextRange::at(self.start(), offset(self.text().len()))
    }

    /// The document's line on which it starts.
    pub fn line(self) -> u32 {
        self.module.snapshot.text.line_of(self.start())
    }

    /// A range in this item as a range in the document.
    pub fn absolute(self, range: TextRange) -> TextRange {
        range + self.start()
    }

    pub fn outline(self) -> &'a Outline {
        queries::outline(self.db(), self.slot().input)
    }

    /// The typed entities and the names of an IR item.
    pub fn reading(self) -> Option<&'a ll::Reading> {
        self.module.snapshot.read_new_items();
        self.kind().is_ir().then(|| queries::reading(self.db(), self.slot().input))
    }

    /// The typed function and the names of a machine function.
    pub fn machine_reading(self) -> Option<&'a mir::Reading> {
        self.module.snapshot.read_new_items();
        let is_machine = self.kind() == ItemKind::MachineFunction;
        is_machine.then(|| queries::machine_reading(self.db(), self.slot().input))
    }

    /// What the readers and verifiers find in this item.
    pub fn diagnostics(self) -> &'a [Diagnostic] {
        self.module.snapshot.read_new_items();
        queries::diagnostics(self.db(), self.slot().input)
    }

    pub fn first_error(self) -> Option<&'a Diagnostic> {
        self.module.snapshot.read_new_items();
        queries::first_error(self.db(), self.slot().input)
    }

    /// What a built-in pass makes of this function. It may say more than `lines` asks for.
    pub fn preview(
        self,
        stage: NamedStage,
        processor: Processor,
        lines: Lines,
    ) -> &'a Result<Arc<Preview>, Declined> {
        self.module.snapshot.read_new_items();
        passes::preview(self.db(), self.slot().input, stage, processor, lines)
    }

    /// Its SelectionDAGs as built, from which the DAG stages follow without the snapshot. With
    /// `only`, just those that show the instruction at that range.
    pub fn lowering(
        self,
        processor: Processor,
        only: Option<TextRange>,
    ) -> Result<Arc<dag::Lowering>, Declined> {
        self.module.snapshot.read_new_items();
        let (db, input) = (self.db(), self.slot().input);
        let only = only.filter(|_| self.first_error().is_none());
        let only = only.and_then(|range| passes::instruction(db, input, range));
        let blocks = only.map(|(function, inst)| dag::blocks_showing(function, inst));
        passes::lowering(db, input, processor, blocks).clone()
    }

    /// The reasons of the stage `uniformity` for the instruction at `range`, and no text.
    pub fn divergence(self, range: TextRange, processor: Processor) -> Option<Preview> {
        let is_valid = self.first_error().is_none();
        is_valid.then(|| passes::divergence(self.db(), self.slot().input, range, processor))?
    }

    /// The module around it, as passes take it.
    pub fn definitions(self) -> impl ll::Definitions + 'a {
        self.module.snapshot.read_new_items();
        queries::Surroundings::of(self.db(), self.slot().input)
    }

    pub(crate) fn db(self) -> &'a Database {
        &self.module.snapshot.db
    }

    pub(crate) fn slot(self) -> &'a Slot {
        &self.module.snapshot.layout.slots[self.module.slots().start + self.id.0 as usize]
    }
}
