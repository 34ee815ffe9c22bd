//! The text that LLVM is given: one function with what it depends on, or a whole module.
//!
//! A slice owns its text and knows where each part came from. Every rewrite of it keeps each line
//! where it was, so a line of the subject is the same line in every variant.

mod adapt;
mod closure;
mod private;
mod reach;
mod stand_in;
mod tag;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use lowerlens_syntax::ll::{self, TokenKind};
use lowerlens_syntax::{
    EntityId, EntityKind, ItemId, ItemKind, Language, Name, Source, Space, Symbol, TextRange,
    TextSize, offset,
};

pub use self::adapt::{attribute_slot, spelled_attribute};
use self::closure::{Closure, Form};
pub(crate) use self::reach::Need;
pub use self::reach::Reach;
pub(crate) use self::tag::{ANCHOR, TAG_FILE};
use crate::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Module,
    /// An item of the kind `Function`, or in a `.mir` file `MachineFunction`.
    Function(ItemId),
}

impl Subject {
    /// The function called `name`, which has no `@`.
    pub fn named(source: &dyn Source, name: &str) -> Option<Self> {
        let space = match source.language() {
            Language::Ir => Space::Global,
            Language::Mir => Space::MachineFunction,
        };
        let id = source.find(&Symbol::new(space, Name::parse(name)))?;
        let subject = Self::Function(id.item);
        (subject.entity(source) == Some(id)).then_some(subject)
    }

    /// A file with the subject and all that it needs. The other functions have empty bodies.
    pub fn standalone(self, source: &dyn Source) -> Result<String, Failure> {
        Ok(Slice::cut(source, self, Need::Function)?.text.to_string())
    }

    fn entity(self, source: &dyn Source) -> Option<EntityId> {
        let Self::Function(item) = self else { return None };
        let kind = match source.language() {
            Language::Ir => EntityKind::Function,
            Language::Mir => EntityKind::MachineFunction,
        };
        source.entities(item).find(|(_, entity)| entity.kind == kind).map(|(id, _)| id)
    }

    /// The `define`, which for a machine function is in the embedded IR.
    pub(crate) fn ir_function(self, source: &dyn Source) -> Option<EntityId> {
        let id = self.entity(source)?;
        let symbol = source.entity(id).symbol.as_ref()?;
        match symbol.space {
            Space::Global => Some(id),
            _ => source.find(&Symbol::new(Space::Global, symbol.name.clone())),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Slice {
    pub language: Language,
    pub text: Arc<str>,
    /// In the order of the text.
    pub parts: Vec<Part>,
    /// None if the subject is the whole module.
    pub focus: Option<Focus>,
    pub reach: Reach,
}

/// An entity or an item of the source.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub range: Range<usize>,
    pub kind: ItemKind,
    pub item: ItemId,
    /// Where it starts in its item.
    pub offset: TextSize,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Focus {
    pub part: usize,
    pub name: Name,
}

impl Slice {
    pub fn cut(source: &dyn Source, subject: Subject, need: Need<'_>) -> Result<Self, Failure> {
        if subject == Subject::Module {
            return Ok(Self::whole(source, None));
        }
        let named =
            subject.entity(source).and_then(|id| Some((id, source.entity(id).symbol.clone()?)));
        let Some((id, Symbol { name, .. })) = named else {
            return Err(Failure::inapplicable(match source.language() {
                Language::Ir => "this is no function with a name and a body",
                Language::Mir => "this is no machine function with a name",
            }));
        };
        let (reach, closure) = reach::decide(source, id, need);
        Ok(match (source.language(), reach) {
            (Language::Mir, Reach::Module) => Self::whole(source, Some((id.item, name))),
            _ => Self::of_closure(source, &closure, id, name, reach),
        })
    }

    fn whole(source: &dyn Source, focus: Option<(ItemId, Name)>) -> Self {
        let mut builder = Builder::default();
        for item in source.items() {
            let kind = source.kind(item);
            let is_read =
                kind.is_ir() || matches!(kind, ItemKind::MachineFunction | ItemKind::Wrapper);
            let text = source.text(item);
            let text = if is_read { Cow::Borrowed(text) } else { line_breaks(text).into() };
            builder.push(kind, item, offset(0), &text);
        }
        let focus = focus.map(|(item, name)| Focus { part: item.0 as usize, name });
        builder.finish(source.language(), focus, Reach::Module)
    }

    fn of_closure(
        source: &dyn Source,
        closure: &Closure<'_>,
        subject: EntityId,
        name: Name,
        reach: Reach,
    ) -> Self {
        let mut builder = Builder::default();
        let is_embedded = source.language() == Language::Mir;
        let mut part = 0;
        for (id, form) in closure.in_order() {
            let (entity, text) = (source.entity(id), source.entity_text(id));
            let kind = match entity.kind {
                EntityKind::Function => ItemKind::Function,
                EntityKind::MachineFunction => ItemKind::MachineFunction,
                EntityKind::Metadata | EntityKind::NamedMetadata => ItemKind::Metadata,
                _ => ItemKind::Globals,
            };
            if is_embedded && kind.is_ir() {
                // One space is no more than any line of the original block has.
                builder.text.push_str(if builder.parts.is_empty() { "--- |\n " } else { " " });
            } else if is_embedded && !text.trim_start_matches('\u{feff}').starts_with("---") {
                builder.text.push_str("---\n");
            }
            if id == subject {
                part = builder.parts.len();
            }
            let text = match form {
                Form::Full => closure::pruned(text),
                Form::Stub => format!("{} {{ unreachable }}", header(text)).into(),
            };
            builder.push(kind, id.item, entity.range.start(), &text);
            builder.text.push('\n');
        }
        builder.finish(source.language(), Some(Focus { part, name }), reach)
    }

    /// The text from which source lines are counted.
    pub fn subject_text(&self) -> &str {
        &self.text[self.subject_range()]
    }

    fn subject_range(&self) -> Range<usize> {
        self.focus.as_ref().map_or(0..self.text.len(), |focus| self.parts[focus.part].range.clone())
    }

    /// The source line of an offset in the text, if that lies in the subject.
    pub fn source_line(&self, at: usize) -> Option<u32> {
        let subject = self.subject_range();
        (subject.start..=subject.end)
            .contains(&at)
            .then(|| count_lines(&self.text[subject.start..at]))
    }

    /// The last part that starts at or before an offset.
    pub fn part_at(&self, at: usize) -> usize {
        self.parts.partition_point(|part| part.range.start <= at).saturating_sub(1)
    }

    pub fn part_text(&self, part: &Part) -> &str {
        &self.text[part.range.clone()]
    }

    pub fn is_subject(&self, part: usize) -> bool {
        self.focus.as_ref().is_none_or(|focus| focus.part == part)
    }

    /// The slice after `change` has recorded its edits to each part.
    pub fn rewritten(&self, mut change: impl FnMut(usize, &mut Edits<'_>)) -> Self {
        let mut text = String::with_capacity(self.text.len());
        let mut parts = self.parts.clone();
        let mut copied = 0;
        for (index, part) in parts.iter_mut().enumerate() {
            let mut edits = Edits { text: self.part_text(part), kind: part.kind, list: Vec::new() };
            change(index, &mut edits);
            text.push_str(&self.text[copied..part.range.start]);
            copied = part.range.end;
            let start = text.len();
            edits.write_to(&mut text);
            part.range = start..text.len();
        }
        text.push_str(&self.text[copied..]);
        Self { text: text.into(), parts, focus: self.focus.clone(), ..*self }
    }

    /// Leaves out a broken part. Of a function, its declaration stays.
    pub fn without(&self, broken: usize) -> Self {
        self.rewritten(|part, edits| {
            if part == broken {
                let is_define = edits.text.trim_start().starts_with("define");
                let rest = if is_define { declaration(edits.text) } else { String::new() };
                edits.replace(TextRange::up_to(TextSize::of(edits.text.trim_end())), rest);
            }
        })
    }
}

#[derive(Default)]
struct Builder {
    text: String,
    parts: Vec<Part>,
}

impl Builder {
    fn push(&mut self, kind: ItemKind, item: ItemId, start: TextSize, text: &str) {
        let clean = text.trim_start_matches('\u{feff}');
        let from = self.text.len();
        // LLVM counts only line feeds, so a lone carriage return becomes one.
        let mut copied = 0;
        for at in memchr::memchr_iter(b'\r', clean.as_bytes()) {
            if !clean[at..].starts_with("\r\n") {
                self.text.push_str(&clean[copied..at]);
                self.text.push('\n');
                copied = at + 1;
            }
        }
        self.text.push_str(&clean[copied..]);
        let offset = start + offset(text.len() - clean.len());
        self.parts.push(Part { range: from..self.text.len(), kind, item, offset });
    }

    fn finish(mut self, language: Language, focus: Option<Focus>, reach: Reach) -> Slice {
        // LLVM's YAML reader takes `...` for a key unless a line ending follows.
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        Slice { language, text: self.text.into(), parts: self.parts, focus, reach }
    }
}

/// Changes to one part. Where two overlap, the one that starts first wins.
pub(crate) struct Edits<'a> {
    pub text: &'a str,
    pub kind: ItemKind,
    list: Vec<(TextRange, String)>,
}

impl Edits<'_> {
    /// `with` holds no line break, and the range's own are kept.
    pub fn replace(&mut self, range: TextRange, with: impl Into<String>) {
        self.list.push((range, with.into()));
    }

    pub fn insert(&mut self, at: TextSize, text: impl Into<String>) {
        self.replace(TextRange::empty(at), text);
    }

    pub fn remove(&mut self, range: TextRange) {
        self.replace(range, "");
    }

    fn write_to(mut self, out: &mut String) {
        self.list.sort_by_key(|(range, _)| (range.start(), !range.is_empty()));
        let mut copied = 0;
        for (range, with) in self.list {
            let Some(kept) = self.text.get(copied..range.start().into()) else { continue };
            out.push_str(kept);
            out.push_str(&with);
            // The indentation stays too, since embedded IR ends at a line without any.
            for line in self.text[range].split('\n').skip(1) {
                out.push('\n');
                out.push_str(&line[..line.len() - line.trim_start_matches(' ').len()]);
            }
            copied = range.end().into();
        }
        out.push_str(&self.text[copied..]);
    }
}

pub(crate) fn count_lines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

fn line_breaks(text: &str) -> String {
    "\n".repeat(lowerlens_syntax::lines(text).filter(|line| line.ends_with(['\n', '\r'])).count())
}

/// A function up to the brace that opens its body.
pub(crate) fn header(function: &str) -> &str {
    let before_body = |text| {
        let tree = ll::Tree::new(text);
        let open = tree.entities.first()?.body.as_ref()?.open;
        Some(tree.range(0..open).end().into())
    };
    // The first line nearly always holds all of it, which saves reading the body.
    let first_line = function.lines().next().unwrap_or_default();
    let end = before_body(first_line).or_else(|| before_body(function));
    end.map_or(first_line, |end: usize| &function[..end])
}

/// The token after the bracket that closes the one at `open`.
pub(crate) fn after_brackets(tree: &ll::Tree<'_>, open: usize) -> usize {
    let mut depth = 0;
    let close = (open..tree.tokens.len()).find(|&token| {
        depth += tree.kind(token).nesting();
        depth <= 0
    });
    close.map_or(tree.tokens.len(), |close| close + 1)
}

/// A definition as a declaration, on one line.
fn declaration(function: &str) -> String {
    const LINKAGES: [&str; 7] = [
        "private",
        "internal",
        "available_externally",
        "linkonce",
        "linkonce_odr",
        "weak",
        "weak_odr",
    ];
    const NEEDS_BODY: [&str; 4] = ["comdat", "personality", "prefix", "prologue"];
    let tree = ll::Tree::new(header(function));
    let Some(name) = tree.entities.first().and_then(|entity| entity.name) else {
        return String::new();
    };
    let needs_body = |&token: &usize| {
        tree.kind(token) == TokenKind::MetadataName || NEEDS_BODY.contains(&tree.spelling(token))
    };
    let count = tree.tokens.len();
    let end = (after_brackets(&tree, name + 1)..count).find(needs_body).unwrap_or(count);
    let words = (1..end).map(|token| tree.spelling(token)).filter(|word| !LINKAGES.contains(word));
    ["declare"].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}
