//! The entities that a function depends on.

use std::borrow::Cow;

use lowerlens_syntax::ll::{self, TokenKind};
use lowerlens_syntax::{Clue, EntityId, EntityKind, Source, Symbol};
use rustc_hash::FxHashMap;

use super::{Subject, header};

/// The lists through which a compile unit reaches the debug info of the whole module.
const UNIT_LISTS: [&str; 5] = ["enums:", "retainedTypes:", "globals:", "imports:", "macros:"];

/// What needs a mentioned function's real body to be valid.
const NEEDS_BODY: [&str; 2] = ["blockaddress", "llvm.localrecover"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    /// A function's header with an empty body. Unlike a declaration, it keeps the linkage.
    Stub,
    Full,
}

pub(super) struct Closure<'a> {
    source: &'a dyn Source,
    /// The form of the functions that code and variables mention.
    callees: Form,
    members: FxHashMap<EntityId, Form>,
}

impl<'a> Closure<'a> {
    pub fn new(source: &'a dyn Source, subject: EntityId, callees: Form) -> Self {
        let mut closure = Self { source, callees, members: FxHashMap::default() };
        // A machine function names the blocks and values of its IR.
        closure
            .add([subject].into_iter().chain(Subject::Function(subject.item).ir_function(source)));
        closure
    }

    /// Adds what applies to every function without being mentioned by any.
    pub fn add_module_settings(&mut self) {
        let source = self.source;
        let items = source.clues().items(Clue::Setting);
        let settings = items.flat_map(|item| source.entities(item)).filter(|(_, entity)| {
            use EntityKind::*;
            matches!(entity.kind, Triple | DataLayout | SourceFilename | ModuleAsm | NamedMetadata)
        });
        self.add(settings.map(|(id, _)| id));
        // A second `attributes #0` adds to the first.
        let is_needed =
            |symbol| source.find(symbol).is_some_and(|id| self.members.contains_key(&id));
        let repeats = source.index().repeats().iter();
        let repeats = repeats.filter(|(symbol, _)| symbol.may_be_redefined() && is_needed(symbol));
        self.add(repeats.map(|&(_, id)| id).collect::<Vec<_>>());
    }

    pub fn add(&mut self, roots: impl IntoIterator<Item = EntityId>) {
        let source = self.source;
        let mut pending: Vec<_> = roots.into_iter().map(|id| (id, Form::Full)).collect();
        while let Some((id, form)) = pending.pop() {
            let entity = source.entity(id);
            let form = if entity.kind == EntityKind::Function { form } else { Form::Full };
            if self.members.get(&id).is_some_and(|&held| held >= form) {
                continue;
            }
            self.members.insert(id, form);
            let text = source.entity_text(id);
            let mentions = match (form, pruned(text)) {
                (Form::Stub, _) => {
                    Cow::Owned(mentions(header(text), entity.symbol.as_ref(), &entity.mentions))
                }
                (_, Cow::Owned(text)) => Cow::Owned(mentions(&text, None, &[])),
                _ => Cow::Borrowed(&entity.mentions),
            };
            let functions = match entity.kind {
                _ if NEEDS_BODY.iter().any(|word| text.contains(word)) => Form::Full,
                EntityKind::Metadata | EntityKind::NamedMetadata => Form::Stub,
                _ => self.callees,
            };
            pending.extend(mentions.iter().filter_map(|it| Some((source.find(it)?, functions))));
        }
    }

    pub fn members(&self) -> impl Iterator<Item = EntityId> {
        self.members.keys().copied()
    }

    pub fn in_order(&self) -> Vec<(EntityId, Form)> {
        let mut members: Vec<_> = self.members.iter().map(|(&id, &form)| (id, form)).collect();
        members.sort_unstable();
        members
    }
}

/// The names in `text`, and those of `known` that are spelled like `own`, as a comdat may be.
fn mentions(text: &str, own: Option<&Symbol>, known: &[Symbol]) -> Vec<Symbol> {
    let tree = ll::Tree::new(text);
    let spelled = (0..tree.tokens.len()).filter_map(|token| tree.symbol(token));
    let namesakes = known.iter().filter(|it| own.is_some_and(|own| own.name == it.name));
    spelled.chain(namesakes.cloned()).filter(|symbol| Some(symbol) != own).collect()
}

/// An entity's text. A compile unit loses its lists, which no function's code depends on.
pub(super) fn pruned(text: &str) -> Cow<'_, str> {
    if !text.starts_with('!') || !text.contains("!DICompileUnit") {
        return text.into();
    }
    let tree = ll::Tree::new(text);
    let mut text = text.to_owned();
    for token in (1..tree.tokens.len()).rev() {
        if tree.kind(token) == TokenKind::MetadataId
            && UNIT_LISTS.contains(&tree.spelling(token - 1))
        {
            text.replace_range(std::ops::Range::<usize>::from(tree.tokens[token].range), "null");
        }
    }
    text.into()
}
