//! A module as its items, with an index of its names.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::{
    Clues, ItemClues, ItemKind, Language, Name, Outline, OutlineEntity, Piece, Space, Symbol, cut,
};

/// An item's position in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntityId {
    pub item: ItemId,
    /// Its position in the item's outline.
    pub index: u32,
}

/// One module. Its items' texts, joined, are its text. Outlines are computed when asked for, so
/// ask only for those that are needed.
pub trait Source {
    fn language(&self) -> Language;
    fn item_count(&self) -> u32;
    fn kind(&self, item: ItemId) -> ItemKind;
    fn text(&self, item: ItemId) -> &str;
    fn outline(&self, item: ItemId) -> &Outline;
    fn index(&self) -> &Index;
    fn clues(&self) -> &Clues;

    /// For a part of a `split-file` test, its name and the items above the first part.
    fn part(&self) -> Option<(&str, Vec<&str>)> {
        None
    }

    /// The first definition of `symbol`.
    fn find(&self, symbol: &Symbol) -> Option<EntityId> {
        self.index().find(symbol)
    }

    fn entity(&self, id: EntityId) -> &OutlineEntity {
        &self.outline(id.item).entities[id.index as usize]
    }

    fn entity_text(&self, id: EntityId) -> &str {
        &self.text(id.item)[self.entity(id).range]
    }
}

impl dyn Source + '_ {
    pub fn items(&self) -> impl DoubleEndedIterator<Item = ItemId> + use<> {
        (0..self.item_count()).map(ItemId)
    }

    pub fn entities(&self, item: ItemId) -> impl Iterator<Item = (EntityId, &OutlineEntity)> {
        let entities = (0..).zip(&self.outline(item).entities);
        entities.map(move |(index, entity)| (EntityId { item, index }, entity))
    }
}

/// Where each top-level name is defined.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    /// By number. Metadata nodes outnumber all other names, and are looked up near one another.
    nodes: Vec<Option<EntityId>>,
    /// Also the nodes whose numbers would leave `nodes` mostly empty.
    others: FxHashMap<Symbol, EntityId>,
    repeats: Vec<(Symbol, EntityId)>,
}

impl Index {
    /// Takes the definitions in the order of the text.
    pub fn new<'a>(definitions: impl IntoIterator<Item = (&'a Symbol, EntityId)>) -> Self {
        let mut index = Self::default();
        for (count, (symbol, id)) in definitions.into_iter().enumerate() {
            match node_number(symbol).filter(|&number| number < 4 * count + 4096) {
                Some(number) if index.find(symbol).is_none() => {
                    index.nodes.resize(index.nodes.len().max(number + 1), None);
                    index.nodes[number] = Some(id);
                }
                None if *index.others.entry(symbol.clone()).or_insert(id) == id => {}
                _ => index.repeats.push((symbol.clone(), id)),
            }
        }
        index
    }

    #[inline]
    pub fn find(&self, symbol: &Symbol) -> Option<EntityId> {
        let node = node_number(symbol).and_then(|number| *self.nodes.get(number)?);
        node.or_else(|| self.others.get(symbol).copied())
    }

    /// Whether a machine function may mention `symbol`. In a file with no IR, LLVM makes a global
    /// of each machine function.
    pub fn defines_for_mir(&self, symbol: &Symbol, has_ir: bool) -> bool {
        let body = || self.find(&Symbol::new(Space::MachineFunction, symbol.name.clone()));
        self.find(symbol).is_some() || symbol.space == Space::Global && !has_ir && body().is_some()
    }

    /// Every definition of a name after its first.
    pub fn repeats(&self) -> &[(Symbol, EntityId)] {
        &self.repeats
    }

    /// Every name but the numbered metadata nodes, in no particular order.
    pub fn symbols(&self) -> impl Iterator<Item = (&Symbol, EntityId)> {
        self.others
            .iter()
            .filter(|(symbol, _)| node_number(symbol).is_none())
            .map(|(symbol, id)| (symbol, *id))
    }
}

fn node_number(symbol: &Symbol) -> Option<usize> {
    match symbol {
        Symbol { space: Space::Metadata, name: Name::Number(number) } => Some(*number as usize),
        _ => None,
    }
}

/// A text that does not change, taken as one module.
pub struct PlainSource {
    text: String,
    language: Language,
    items: Vec<(Piece, OnceLock<Outline>)>,
    index: OnceLock<Index>,
    clues: OnceLock<Clues>,
}

impl PlainSource {
    pub fn new(text: impl Into<String>, language: Language) -> Self {
        let text = text.into();
        let items =
            cut(&text, language).into_iter().map(|piece| (piece, OnceLock::new())).collect();
        Self { text, language, items, index: OnceLock::new(), clues: OnceLock::new() }
    }
}

impl Source for PlainSource {
    fn language(&self) -> Language {
        self.language
    }

    fn item_count(&self) -> u32 {
        self.items.len() as u32
    }

    fn kind(&self, item: ItemId) -> ItemKind {
        self.items[item.0 as usize].0.kind
    }

    fn text(&self, item: ItemId) -> &str {
        &self.text[self.items[item.0 as usize].0.bytes.clone()]
    }

    fn outline(&self, item: ItemId) -> &Outline {
        self.items[item.0 as usize].1.get_or_init(|| Outline::new(self.kind(item), self.text(item)))
    }

    fn clues(&self) -> &Clues {
        let of_item = |item| ItemClues::new(self.kind(item), self.text(item));
        self.clues.get_or_init(|| (0..self.item_count()).map(ItemId).map(of_item).collect())
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let source: &dyn Source = self;
            let entities = source.items().flat_map(|item| source.entities(item));
            Index::new(entities.filter_map(|(id, entity)| Some((entity.symbol.as_ref()?, id))))
        })
    }
}
