//! An open document: applies edits to the rope, and changes only the inputs that they touch.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lowerlens_syntax::{
    Cutter, ItemKind, Language, ModuleKind, TextRange, TextSize, lines, modules, offset,
};
use ropey::Rope;
use rustc_hash::{FxHashMap, FxHashSet};
use salsa::{Database as _, Setter};

use crate::inputs::{Database, ItemInput, ModuleInput};
use crate::{Snapshot, Text};

/// Offsets have 32 bits, and this leaves room to add two of them.
pub const MAX_DOCUMENT_BYTES: usize = 1 << 30;

/// How many items one thread takes at a time.
pub(crate) const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge;

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = MAX_DOCUMENT_BYTES >> 30;
        write!(f, "the file is over the limit of {limit} GiB; take out a part with `llvm-extract`")
    }
}

impl std::error::Error for TooLarge {}

pub struct Document {
    db: Database,
    language: Language,
    text: Text,
    layout: Arc<Layout>,
    /// Salsa never frees an input, so emptied ones are used again.
    spare_items: Vec<ItemInput>,
    spare_modules: Vec<ModuleInput>,
}

/// Where the items are: all that an edit changes about the items that it does not touch.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub(crate) slots: Vec<Slot>,
    /// Each with its slots. There is at least one.
    pub(crate) modules: Vec<(ModuleInput, Range<usize>)>,
    /// Whether enough items are unread to be worth reading in parallel.
    pub(crate) has_many_new: Arc<AtomicBool>,
}

#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) input: ItemInput,
    pub(crate) kind: ItemKind,
    pub(crate) start: TextSize,
    /// The state from which cutting resumes here.
    before: Cutter,
}

struct NewItem {
    kind: ItemKind,
    start: TextSize,
    before: Cutter,
    text: String,
}

impl Document {
    pub fn new(text: &str, language: Language) -> Result<Self, TooLarge> {
        Self::with_database(Database::new(None), text, language)
    }

    pub(crate) fn with_database(
        db: Database,
        text: &str,
        language: Language,
    ) -> Result<Self, TooLarge> {
        if text.len() > MAX_DOCUMENT_BYTES {
            return Err(TooLarge);
        }
        let lines = lines(text).map(Cow::Borrowed);
        let (rope, items) = rayon::join(
            || Rope::from_str(text),
            || cut(Cutter::new(language), offset(0), lines, |_, _| false),
        );
        let module = ModuleInput::new(&db, Vec::new(), ModuleKind::File, language);
        let layout = Arc::new(Layout { modules: vec![(module, 0..0)], ..Layout::default() });
        let (spare_items, spare_modules) = (Vec::new(), Vec::new());
        let mut document =
            Self { db, language, text: Text(rope), layout, spare_items, spare_modules };
        document.replace_items(0..0, items);
        Ok(document)
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    /// An edit waits until every snapshot is dropped, after cancelling their queries.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.db.clone(), self.text.clone(), self.layout.clone())
    }

    /// Replaces `range`, whose ends are at characters.
    pub fn edit(&mut self, range: TextRange, text: &str) -> Result<(), TooLarge> {
        let rope = &mut self.text.0;
        if rope.len_bytes() - usize::from(range.len()) + text.len() > MAX_DOCUMENT_BYTES {
            return Err(TooLarge);
        }
        self.db.trigger_cancellation();
        let start = rope.byte_to_char(range.start().into());
        rope.remove(start..rope.byte_to_char(range.end().into()));
        rope.insert(start, text);

        // An edit to an item's first line can join it to the item before.
        let slots = &mut Arc::make_mut(&mut self.layout).slots;
        let first = slots.partition_point(|slot| slot.start <= range.start()).saturating_sub(2);
        let untouched = slots.partition_point(|slot| slot.start <= range.end());
        for slot in &mut slots[untouched..] {
            slot.start = slot.start - range.len() + offset(text.len());
        }
        let (cutter, start) = slots
            .get(first)
            .map_or((Cutter::new(self.language), offset(0)), |slot| (slot.before, slot.start));
        // A rope gives lines slowly, and cutting is nearly always back in step at the next item.
        let next = slots.get(untouched).map_or(rope.len_bytes(), |slot| slot.start.into());
        let touched = String::from(rope.byte_slice(usize::from(start)..next));
        let rest = rope.byte_slice(next..).lines().map(Cow::from);
        let lines = lines(&touched).map(Cow::Borrowed).chain(rest);
        let mut end = slots.len();
        let items = cut(cutter, start, lines, |start, before| {
            let same = slots[untouched..].binary_search_by_key(&start, |slot| slot.start);
            let in_step = same.ok().filter(|&same| slots[untouched + same].before == before);
            in_step.inspect(|same| end = untouched + same).is_some()
        });
        self.replace_items(first..end, items);
        Ok(())
    }

    fn replace_items(&mut self, old: Range<usize>, new: Vec<NewItem>) {
        let are_many = new.len() > BATCH;
        self.layout.has_many_new.fetch_or(are_many, Ordering::Relaxed);
        let old_slots = self.layout.slots[old.clone()].to_vec();
        let db = &self.db;
        let mut by_content: FxHashMap<_, Vec<ItemInput>> = FxHashMap::default();
        for slot in old_slots.iter().rev() {
            by_content.entry((slot.kind, slot.input.text(db))).or_default().push(slot.input);
        }
        let unchanged: Vec<_> =
            new.iter().map(|item| by_content.get_mut(&(item.kind, &*item.text))?.pop()).collect();
        // A changed item keeps its input, so that the module's list of items stays equal.
        let left: FxHashSet<_> = by_content.into_values().flatten().collect();
        let mut left = old_slots.iter().map(|slot| slot.input).filter(|input| left.contains(input));

        let slots: Vec<_> = std::iter::zip(new, unchanged)
            .map(|(NewItem { kind, start, before, text }, unchanged)| {
                let input =
                    unchanged.unwrap_or_else(|| self.fill(left.next(), kind, text, !are_many));
                Slot { input, kind, start, before }
            })
            .collect();
        for input in left {
            input.set_text(&mut self.db).to(Box::default());
            self.spare_items.push(input);
        }
        let is_header = |kind| matches!(kind, ItemKind::PartHeader(_) | ItemKind::DumpHeader);
        let same_shape = !slots.is_empty()
            && slots.len() == old_slots.len()
            && std::iter::zip(&slots, &old_slots).all(|(new, old)| {
                (new.input, new.kind) == (old.input, old.kind) && !is_header(new.kind)
            });
        Arc::make_mut(&mut self.layout).slots.splice(old, slots);
        if !same_shape {
            self.regroup();
        }
    }

    fn fill(
        &mut self,
        input: Option<ItemInput>,
        kind: ItemKind,
        text: String,
        is_typed_in: bool,
    ) -> ItemInput {
        let Some(input) = input.or_else(|| self.spare_items.pop()) else {
            return ItemInput::new(&self.db, text.into(), kind, self.layout.modules[0].0, false);
        };
        input.set_text(&mut self.db).to(text.into());
        input.set_is_typed_in(&mut self.db).to(is_typed_in);
        if input.kind(&self.db) != kind {
            input.set_kind(&mut self.db).to(kind);
        }
        input
    }

    /// Deals the items out to their modules. A setter counts as a change even if the value is equal.
    fn regroup(&mut self) {
        let Layout { slots, modules: groups, .. } = Arc::make_mut(&mut self.layout);
        let db = &mut self.db;
        let kinds: Vec<_> = slots.iter().map(|slot| slot.kind).collect();
        let spans = modules(self.language, &kinds, |index| slots[index].input.text(&*db));
        self.spare_modules.extend(groups.drain(..).rev().map(|(module, _)| module));
        for span in spans {
            let items: Vec<_> = slots[span.items.clone()].iter().map(|slot| slot.input).collect();
            let module = self.spare_modules.pop().unwrap_or_else(|| {
                ModuleInput::new(db, items.clone(), span.kind.clone(), span.language)
            });
            for item in &items {
                if item.module(db) != module {
                    item.set_module(db).to(module);
                }
            }
            if module.items(db) != items {
                module.set_items(db).to(items);
            }
            if *module.kind(db) != span.kind {
                module.set_kind(db).to(span.kind);
            }
            if module.language(db) != span.language {
                module.set_language(db).to(span.language);
            }
            groups.push((module, span.items));
        }
    }
}

/// Cuts `lines`, which begin an item at `start`, until an item would begin where `stop` says so.
fn cut<'a>(
    mut cutter: Cutter,
    mut start: TextSize,
    lines: impl Iterator<Item = Cow<'a, str>>,
    mut stop: impl FnMut(TextSize, Cutter) -> bool,
) -> Vec<NewItem> {
    let mut items: Vec<NewItem> = Vec::new();
    // One growing buffer, so that each item's text is allocated once and at its size.
    let mut buffer = String::new();
    let finish = |items: &mut Vec<NewItem>, buffer: &mut String| {
        if let Some(item) = items.last_mut() {
            item.text = buffer.as_str().into();
            buffer.clear();
        }
    };
    for line in lines.filter(|line| !line.is_empty()) {
        let before = cutter;
        if let Some(kind) = cutter.line(&line) {
            if stop(start, before) {
                break;
            }
            finish(&mut items, &mut buffer);
            items.push(NewItem { kind, start, before, text: String::new() });
        }
        buffer.push_str(&line);
        start += offset(line.len());
    }
    finish(&mut items, &mut buffer);
    items
}
