//! A whole module, read at once: for tests, chores and the command line.

use std::borrow::Cow;
use std::ops::Range;

use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{
    Diagnostic, EntityId, Index, ItemId, Language, Name, Severity, Space, Symbol, cut,
};
use rayon::prelude::*;

use super::*;

/// The scope of items that do not change.
#[derive(Clone, Debug, Default)]
pub struct PlainScope {
    interfaces: Vec<Interface>,
    index: Index,
    target: Target,
}

impl PlainScope {
    /// Takes the trees of a module's items, in order.
    pub fn new(trees: &[Tree<'_>]) -> Self {
        let interfaces: Vec<_> = trees.par_iter().map(Interface::read).collect();
        let mut symbols = Vec::new();
        for (item, tree) in (0..).map(ItemId).zip(trees) {
            for (index, entity) in (0..).zip(&tree.entities) {
                symbols
                    .extend(tree.defined_symbol(entity).map(|it| (it, EntityId { item, index })));
            }
        }
        Self {
            index: Index::new(symbols.iter().map(|(symbol, id)| (symbol, *id))),
            target: Target::new(interfaces.iter().flat_map(|interface| &interface.entries)),
            interfaces,
        }
    }
}

impl Scope for PlainScope {
    fn entry(&self, symbol: &Symbol) -> Option<&Entry> {
        let id = self.index.find(symbol)?;
        Some(&self.interfaces[id.item.0 as usize].entries[id.index as usize])
    }

    fn target(&self) -> &Target {
        &self.target
    }
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// In the order of the text. Change them as you like, but add only at the end.
    pub entities: Vec<Entity>,
    /// Their ranges count from the start of the whole text, while those in entities count from
    /// `item_start`. Names that are defined twice at the top level are among them.
    pub diagnostics: Vec<Diagnostic>,
    scope: PlainScope,
    /// For each item, its offset and its entities.
    items: Vec<(usize, Range<usize>)>,
}

impl Module {
    /// Reads and verifies a `.ll` file as one module.
    pub fn read(text: &str) -> Self {
        Self::read_except(text, &item_ranges(text), |_| false).0
    }

    /// The text of the module whose `items` are in `text`, after `pass` has had each definition. `admit` judges the
    /// diagnostics of each part before anything is done with it.
    ///
    /// A definition is read, rewritten, printed and dropped in one go, since touching the memory
    /// for all of them at once takes longer than most passes.
    pub fn rewrite<E: Send>(
        text: &str,
        items: &[Range<usize>],
        admit: impl Fn(&[Diagnostic]) -> Result<(), E> + Sync,
        pass: impl Fn(&Function, &Self) -> Result<Option<Function>, E> + Sync,
    ) -> Result<String, E> {
        let is_definition =
            |tree: &Tree<'_>| matches!(&tree.entities[..], [it] if it.body.is_some());
        let (module, trees) = Self::read_except(text, items, is_definition);
        admit(&module.diagnostics)?;
        let rewritten = |item: usize| {
            let (start, range) = module.items[item].clone();
            let mut entities = Cow::Borrowed(&module.entities[range]);
            if is_definition(&trees[item]) {
                let reading = read::read_entities(&trees[item], &module.scope);
                admit(&Vec::from_iter(
                    reading.diagnostics.into_iter().map(|it| shifted(it, start)),
                ))?;
                entities = reading.entities.into();
            }
            for index in 0..entities.len() {
                let definition = entities[index].as_function().filter(|it| !it.is_declaration());
                if let Some(new) = definition.map(|it| pass(it, &module)).transpose()?.flatten() {
                    entities.to_mut()[index] = Entity::Function(new.into());
                }
            }
            Ok(entities)
        };
        Ok(print_parts(&module, trees.len(), rewritten)?.text)
    }

    /// With the trees of all its items. Those that `is_left` picks give no entities.
    fn read_except<'a>(
        text: &'a str,
        pieces: &[Range<usize>],
        is_left: impl Fn(&Tree<'_>) -> bool + Sync,
    ) -> (Self, Vec<Tree<'a>>) {
        let trees: Vec<_> =
            pieces.par_iter().map(|piece| Tree::new(&text[piece.clone()])).collect();
        let mut module = Self { scope: PlainScope::new(&trees), ..Self::default() };
        let read = |tree| match is_left(tree) {
            true => Reading::default(),
            false => read::read_entities(tree, &module.scope),
        };
        let readings: Vec<_> = trees.par_iter().map(read).collect();
        module.entities.reserve(readings.iter().map(|reading| reading.entities.len()).sum());
        for (piece, reading) in pieces.iter().zip(readings) {
            let first = module.entities.len();
            module.entities.extend(reading.entities);
            module.items.push((piece.start, first..module.entities.len()));
            module
                .diagnostics
                .extend(reading.diagnostics.into_iter().map(|it| shifted(it, piece.start)));
        }
        for (symbol, id) in
            module.scope.index.repeats().iter().filter(|(it, _)| !it.may_be_redefined())
        {
            let (tree, start) = (&trees[id.item.0 as usize], module.items[id.item.0 as usize].0);
            let entity = &tree.entities[id.index as usize];
            let range = tree.tokens[entity.name.unwrap_or(entity.tokens.start)].range;
            let message = format!("`{symbol}` is already defined");
            let error = Diagnostic::error(lowerlens_syntax::Code::DUPLICATE, range, message);
            module.diagnostics.push(shifted(error, start));
        }
        (module, trees)
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// The definitions and the declarations.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.entities.iter().filter_map(Entity::as_function)
    }

    pub fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.entities.iter_mut().filter_map(|entity| match entity {
            Entity::Function(function) => Some(&mut **function),
            _ => None,
        })
    }

    /// `name` is spelled as after its `@`.
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.entity(&Symbol::new(Space::Global, Name::parse(name)))?.as_function()
    }

    pub fn entity(&self, symbol: &Symbol) -> Option<&Entity> {
        let id = self.scope.index.find(symbol)?;
        self.entities.get(self.items[id.item.0 as usize].1.clone())?.get(id.index as usize)
    }

    /// The offset of the item that holds the entity at `index`.
    pub fn item_start(&self, index: usize) -> usize {
        let item = self.items.partition_point(|(_, entities)| entities.end <= index);
        self.items.get(item).map_or(0, |(start, _)| *start)
    }
}

/// Where the items of a `.ll` file are.
pub fn item_ranges(text: &str) -> Vec<Range<usize>> {
    cut(text, Language::Ir).into_iter().map(|piece| piece.bytes).collect()
}

fn shifted(mut diagnostic: Diagnostic, start: usize) -> Diagnostic {
    let by = lowerlens_syntax::offset(start);
    diagnostic.range += by;
    for related in &mut diagnostic.related {
        if let lowerlens_syntax::Place::Here(range) = &mut related.place {
            *range += by;
        }
    }
    diagnostic
}

impl Scope for Module {
    fn entry(&self, symbol: &Symbol) -> Option<&Entry> {
        self.scope.entry(symbol)
    }

    fn target(&self) -> &Target {
        self.scope.target()
    }
}

impl Definitions for Module {
    fn named_metadata(&self, name: &str) -> &[Metadata] {
        match self.entity(&Symbol::new(Space::Metadata, Name::Text(name.into()))) {
            Some(Entity::NamedMetadata(_, nodes)) => nodes,
            _ => &[],
        }
    }

    fn node(&self, number: u32) -> Option<&Node> {
        match self.entity(&Symbol::new(Space::Metadata, Name::Number(number)))? {
            Entity::Node(_, node) => Some(node),
            _ => None,
        }
    }
}
