//! Reading and checking items. Trees are cheap to build again, so they are kept only for the few
//! items in which the user types.

use std::borrow::Cow;
use std::sync::Arc;

use lowerlens_ir::{ll, mir};
use lowerlens_syntax::{
    self as syntax, Diagnostic, EntityId, EntityKind, Index, ItemId, ItemKind, Name, Outline,
    Space, Symbol,
};
use salsa::Database;

use crate::inputs::{ItemInput, ModuleInput};

fn tree(db: &dyn Database, item: ItemInput) -> syntax::ll::Tree<'_> {
    match item.is_typed_in(db) {
        true => syntax::ll::Tree { text: item.text(db), ..kept_tree(db, item).clone() },
        false => syntax::ll::Tree::new(item.text(db)),
    }
}

/// Without its text, which a query's result cannot borrow.
#[salsa::tracked(no_eq, lru = 4)]
fn kept_tree(db: &dyn Database, item: ItemInput) -> syntax::ll::Tree<'static> {
    let syntax::ll::Tree { tokens, comments, entities, statements, .. } =
        syntax::ll::Tree::new(item.text(db));
    syntax::ll::Tree { text: "", tokens, comments, entities, statements }
}

fn machine_tree(db: &dyn Database, item: ItemInput) -> Cow<'_, syntax::mir::Tree> {
    match item.is_typed_in(db) {
        true => Cow::Borrowed(kept_machine_tree(db, item)),
        false => Cow::Owned(syntax::mir::Tree::new(item.text(db))),
    }
}

#[salsa::tracked(no_eq, lru = 4)]
fn kept_machine_tree(db: &dyn Database, item: ItemInput) -> syntax::mir::Tree {
    syntax::mir::Tree::new(item.text(db))
}

/// What other items may know of an item: for each entity, its name and its interface.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Exports {
    symbols: Box<[Option<Symbol>]>,
    interface: ll::Interface,
}

#[salsa::tracked]
pub(crate) fn exports(db: &dyn Database, item: ItemInput) -> Arc<Exports> {
    Arc::new(match item.kind(db) {
        kind if kind.is_ir() => {
            let tree = tree(db, item);
            let symbols = tree.entities.iter().map(|entity| tree.defined_symbol(entity)).collect();
            Exports { symbols, interface: ll::Interface::read(&tree) }
        }
        ItemKind::MachineFunction => Exports {
            symbols: [syntax::mir::Tree::symbol(item.text(db))].into(),
            ..Exports::default()
        },
        _ => Exports::default(),
    })
}

/// All that an item's checks see of its module.
pub(crate) struct Summary {
    pub(crate) index: Index,
    exports: Vec<Arc<Exports>>,
    target: ll::Target,
    has_ir: bool,
}

#[salsa::tracked(no_eq)]
pub(crate) fn summary(db: &dyn Database, module: ModuleInput) -> Summary {
    let items = module.items(db);
    let exports: Vec<_> = items.iter().map(|&item| exports(db, item).clone()).collect();
    let definitions = (0..).zip(&exports).flat_map(|(item, exports)| {
        let id = move |index| EntityId { item: ItemId(item), index };
        (0..).zip(&exports.symbols).filter_map(move |(at, symbol)| Some((symbol.as_ref()?, id(at))))
    });
    Summary {
        index: Index::new(definitions),
        target: ll::Target::new(exports.iter().flat_map(|exports| &exports.interface.entries)),
        has_ir: items.iter().any(|item| item.kind(db).is_ir()),
        exports,
    }
}

impl ll::Scope for Summary {
    fn entry(&self, symbol: &Symbol) -> Option<&ll::Entry> {
        let id = self.index.find(symbol)?;
        self.exports[id.item.0 as usize].interface.entries.get(id.index as usize)
    }

    fn target(&self) -> &ll::Target {
        &self.target
    }
}

#[salsa::tracked]
pub(crate) fn outline(db: &dyn Database, item: ItemInput) -> Outline {
    match item.kind(db) {
        kind if kind.is_ir() => Outline::of_ir(&tree(db, item)),
        ItemKind::MachineFunction => {
            Outline::of_machine_function(item.text(db), &machine_tree(db, item))
        }
        _ => Outline::default(),
    }
}

#[salsa::tracked(returns(copy))]
fn item_clues(db: &dyn Database, item: ItemInput) -> syntax::ItemClues {
    syntax::ItemClues::new(item.kind(db), item.text(db))
}

#[salsa::tracked]
pub(crate) fn clues(db: &dyn Database, module: ModuleInput) -> syntax::Clues {
    module.items(db).iter().map(|&item| item_clues(db, item)).collect()
}

#[salsa::tracked(no_eq, lru = 32)]
pub(crate) fn reading(db: &dyn Database, item: ItemInput) -> ll::Reading {
    ll::read_item(&tree(db, item), summary(db, item.module(db)))
}

#[salsa::tracked(no_eq, lru = 32)]
pub(crate) fn machine_reading(db: &dyn Database, item: ItemInput) -> mir::Reading {
    read_machine_function(db, item)
}

fn read_machine_function(db: &dyn Database, item: ItemInput) -> mir::Reading {
    let text = item.text(db);
    let mut reading = mir::read(text, &machine_tree(db, item), &Surroundings::of(db, item));
    reading.diagnostics.extend(mir::verify(&reading.function));
    reading
}

/// Every item is checked, but few are looked at, so this keeps nothing of what it reads,
/// unless the user is typing there.
#[salsa::tracked(returns(deref))]
pub(crate) fn diagnostics(db: &dyn Database, item: ItemInput) -> Vec<Diagnostic> {
    match item.kind(db) {
        _ if item.is_typed_in(db) => diagnostics_of_reading(db, item).to_vec(),
        kind if kind.is_ir() => ll::check_item(&tree(db, item), summary(db, item.module(db))),
        ItemKind::MachineFunction => read_machine_function(db, item).diagnostics,
        _ => Vec::new(),
    }
}

pub(crate) fn diagnostics_of_reading(db: &dyn Database, item: ItemInput) -> &[Diagnostic] {
    match item.kind(db) {
        kind if kind.is_ir() => &reading(db, item).diagnostics,
        ItemKind::MachineFunction => &machine_reading(db, item).diagnostics,
        _ => &[],
    }
}

/// Whoever asks is about to use the reading, and need not wait for a second one.
pub(crate) fn first_error(db: &dyn Database, item: ItemInput) -> Option<&Diagnostic> {
    diagnostics_of_reading(db, item).iter().find(|it| it.severity == syntax::Severity::Error)
}

fn entity<'db>(
    db: &'db dyn Database,
    module: ModuleInput,
    symbol: &Symbol,
) -> Option<&'db ll::Entity> {
    let id = summary(db, module).index.find(symbol)?;
    reading(db, module.items(db)[id.item.0 as usize]).entities.get(id.index as usize)
}

/// For each entity that is a function, what its machine function may refer to.
#[salsa::tracked(returns(deref))]
fn ir_bodies(db: &dyn Database, item: ItemInput) -> Vec<Option<mir::IrBody>> {
    let body = |entity: &syntax::OutlineEntity| {
        matches!(entity.kind, EntityKind::Function | EntityKind::Declaration)
            .then(|| mir::IrBody::new(&item.text(db)[entity.range]))
    };
    outline(db, item).entities.iter().map(body).collect()
}

/// The module around an item, for readers and passes that need more of it than its summary.
pub(crate) struct Surroundings<'db> {
    db: &'db dyn Database,
    module: ModuleInput,
    summary: &'db Summary,
}

impl<'db> Surroundings<'db> {
    pub(crate) fn of(db: &'db dyn Database, item: ItemInput) -> Self {
        let module = item.module(db);
        Self { db, module, summary: summary(db, module) }
    }

    pub(crate) fn ir_body(&self, function: &Name) -> Option<&'db mir::IrBody> {
        let id = self.summary.index.find(&Symbol::new(Space::Global, function.clone()))?;
        let item = self.module.items(self.db)[id.item.0 as usize];
        ir_bodies(self.db, item)[id.index as usize].as_ref()
    }
}

impl ll::Scope for Surroundings<'_> {
    fn entry(&self, symbol: &Symbol) -> Option<&ll::Entry> {
        self.summary.entry(symbol)
    }

    fn target(&self) -> &ll::Target {
        &self.summary.target
    }
}

impl ll::Definitions for Surroundings<'_> {
    fn node(&self, number: u32) -> Option<&ll::Node> {
        match entity(self.db, self.module, &Symbol::new(Space::Metadata, Name::Number(number)))? {
            ll::Entity::Node(_, node) => Some(node),
            _ => None,
        }
    }

    fn named_metadata(&self, name: &str) -> &[ll::Metadata] {
        match entity(self.db, self.module, &Symbol::new(Space::Metadata, Name::Text(name.into()))) {
            Some(ll::Entity::NamedMetadata(_, nodes)) => nodes,
            _ => &[],
        }
    }
}

impl mir::EmbeddedIr for Surroundings<'_> {
    fn exists(&self) -> bool {
        self.summary.has_ir
    }

    fn defines(&self, symbol: &Symbol) -> bool {
        self.summary.index.defines_for_mir(symbol, self.exists())
    }

    fn has_local(&self, function: &Name, kind: mir::IrLocal, name: &Name) -> bool {
        self.ir_body(function).is_none_or(|body| body.has(kind, name))
    }
}
