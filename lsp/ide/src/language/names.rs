//! One view of the names in both languages, and of the references from MIR into its embedded IR.

use std::cell::LazyCell;

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_ir::ll::{self, Function, Referent, Value};
use lowerlens_ir::mir::{self, Role, Target};
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{
    EntityId, ItemId, ItemKind, Name, Source, Space, Symbol, TextRange, TextSize, offset,
};
use rustc_hash::FxHashMap;

/// What a name stands for in its module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Symbol(Symbol),
    /// In an IR function.
    Local(EntityId, Local),
    /// In a machine function. It is never a target in the IR.
    Machine(ItemId, Target),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Local {
    Value(Value),
    Block(ll::Block),
}

#[derive(Clone, Debug)]
pub(super) struct Mention {
    pub key: Key,
    /// With its sigil or colon.
    pub range: TextRange,
    /// The part that a new name replaces. Nothing if the name is not written.
    pub name: Option<TextRange>,
    pub role: Role,
}

impl Local {
    pub fn name(self, function: &Function) -> Option<&Name> {
        match self {
            Self::Value(value) => function.name_of(value),
            Self::Block(block) => function[block].name.as_ref(),
        }
    }
}

/// A function's arguments, blocks and results, in the order in which LLVM numbers them.
pub(super) fn locals(function: &Function) -> impl Iterator<Item = (Local, &Name)> {
    let arguments = function.args.keys().map(|arg| Local::Value(Value::Arg(arg)));
    let body = function.blocks().flat_map(|block| {
        let results = function.insts(block).map(|inst| Local::Value(inst.into()));
        std::iter::once(Local::Block(block)).chain(results)
    });
    arguments.chain(body).filter_map(|local| Some((local, local.name(function)?)))
}

pub(super) fn global(name: &Name) -> Symbol {
    Symbol::new(Space::Global, name.clone())
}

pub(super) fn function(module: Module<'_>, id: EntityId) -> Option<&Function> {
    module.item(id.item).reading()?.function(id.index as usize)
}

/// The machine function that implements a global.
pub(super) fn machine_function<'a>(module: Module<'a>, name: &Name) -> Option<Item<'a>> {
    let id = module.find(&Symbol::new(Space::MachineFunction, name.clone()))?;
    Some(module.item(id.item))
}

/// The written name that holds `at`, or else the one that ends there.
pub(super) fn mention_at(snapshot: &Snapshot, at: TextSize) -> Option<(Item<'_>, Mention)> {
    let item = snapshot.item_at(at)?;
    let mut touching = mentions(item, TextRange::empty(at)).into_iter();
    Some((item, touching.rfind(|it| !it.range.is_empty())?))
}

/// The names of an item that touch a range of the document, in order.
pub(super) fn mentions(item: Item<'_>, within: TextRange) -> Vec<Mention> {
    let Some(within) = within.intersect(item.range()) else { return Vec::new() };
    match (item.reading(), item.machine_reading()) {
        (Some(reading), _) => of_ir(item, reading, within - item.start()),
        (_, Some(reading)) => of_machine_function(item, reading, within - item.start()),
        _ => Vec::new(),
    }
}

/// As [`mentions`] for a whole item, but it leaves nothing in the database: for walks over a module.
fn mentions_once(item: Item<'_>) -> Vec<Mention> {
    if !item.kind().is_ir() {
        return mentions(item, item.range());
    }
    let reading = ll::read_item(&Tree::new(item.text()), item.module.scope());
    of_ir(item, &reading, item.range() - item.start())
}

fn touching<T>(all: &[T], within: TextRange, range: impl Fn(&T) -> TextRange) -> &[T] {
    let rest = &all[all.partition_point(|it| range(it).end() < within.start())..];
    &rest[..rest.partition_point(|it| range(it).start() <= within.end())]
}

fn of_ir(item: Item<'_>, reading: &ll::Reading, within: TextRange) -> Vec<Mention> {
    let own = |index: usize| EntityId { item: item.id, index: index as u32 };
    let mention = |occurrence: &ll::Occurrence| {
        let key = match &occurrence.referent {
            Referent::Symbol(symbol) => Key::Symbol(symbol.clone()),
            &Referent::Value { entity, value } => Key::Local(own(entity), Local::Value(value)),
            &Referent::Block { entity, block } => Key::Local(own(entity), Local::Block(block)),
            Referent::ForeignBlock { function: owner, block } => {
                let id = item.module.find(&global(owner))?;
                let owner = function(item.module, id)?;
                let block = owner.blocks().find(|&it| owner[it].name.as_ref() == Some(block))?;
                Key::Local(id, Local::Block(block))
            }
            Referent::Undefined(_) => return None,
        };
        let range = item.absolute(occurrence.range);
        let name = (!occurrence.is_implicit).then(|| {
            let is_label = item.text()[occurrence.range].ends_with(':');
            TextRange::at(range.start() + offset(usize::from(!is_label)), range.len() - offset(1))
        });
        let role = if occurrence.is_definition { Role::Definition } else { Role::Use };
        Some(Mention { key, range, name, role })
    };
    touching(&reading.occurrences, within, |it| it.range).iter().filter_map(mention).collect()
}

fn of_machine_function(item: Item<'_>, reading: &mir::Reading, within: TextRange) -> Vec<Mention> {
    let embedded = LazyCell::new(|| {
        let name = &item.outline().entities.first()?.symbol.as_ref()?.name;
        let id = item.module.find(&global(name))?;
        let locals = locals(function(item.module, id)?);
        Some((id, locals.map(|(local, name)| (name, local)).collect::<FxHashMap<_, _>>()))
    });
    let mention = |occurrence: &mir::Occurrence| {
        let key = match &occurrence.target {
            Target::Module(symbol) => Key::Symbol(symbol.clone()),
            Target::Ir(_, name) => {
                let (id, locals) = embedded.as_ref()?;
                Key::Local(*id, *locals.get(name)?)
            }
            target => Key::Machine(item.id, target.clone()),
        };
        let (range, name) = (item.absolute(occurrence.range), item.absolute(occurrence.name));
        Some(Mention { key, range, name: Some(name), role: occurrence.role })
    };
    touching(&reading.occurrences, within, |it| it.range).iter().filter_map(mention).collect()
}

/// Whether an item can hold a name for `key`, by a search of its text that is far cheaper than
/// reading it.
pub(super) fn may_mention(module: Module<'_>, key: &Key) -> impl Fn(Item<'_>) -> bool + use<> {
    let (homes, word) = match key {
        Key::Symbol(symbol) => (Vec::new(), Some(symbol.name.unquoted())),
        Key::Machine(item, _) => (vec![*item], None),
        Key::Local(id, local) => {
            let owner = function(module, *id).map(|function| &function.name);
            let body = owner.and_then(|name| machine_function(module, name));
            let homes = body.map(|body| body.id).into_iter().chain([id.item]).collect();
            // `blockaddress` names a block together with its function.
            (homes, owner.filter(|_| matches!(local, Local::Block(_))).map(Name::unquoted))
        }
    };
    move |item| {
        let holds = |word: &String| holds_word(item.text(), word) || has_escaped_name(item);
        homes.contains(&item.id) || word.as_ref().is_some_and(holds)
    }
}

fn holds_word(text: &str, word: &str) -> bool {
    let goes_on = |at: usize| text[at..].starts_with(|c: char| c.is_ascii_digit());
    let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
    text.match_indices(word).any(|(at, _)| !is_number || !goes_on(at + word.len()))
}

fn has_escaped_name(item: Item<'_>) -> bool {
    item.text().contains('\\')
        && (item.kind() == ItemKind::MachineFunction
            || ["@\"", "%\"", "$\""].iter().any(|start| item.text().contains(start)))
}

/// Every mention of `key` in its module, in order.
pub(super) fn mentions_of(module: Module<'_>, key: &Key) -> Vec<Mention> {
    mentions_where(module, key, |other| other == key)
}

/// The wanted mentions in the items that may mention `key`.
pub(super) fn mentions_where(
    module: Module<'_>,
    key: &Key,
    is_wanted: impl Fn(&Key) -> bool + Sync,
) -> Vec<Mention> {
    let is_candidate = may_mention(module, key);
    module.flat_map_items(|item| {
        let mut found = if is_candidate(item) { mentions_once(item) } else { Vec::new() };
        found.retain(|mention| is_wanted(&mention.key));
        found
    })
}

/// Whether a global's name is that of the function that an instruction calls. MIR has no one form
/// of call, so there any function counts.
pub(super) fn is_callee(item: Item<'_>, mention: &Mention) -> bool {
    let (Key::Symbol(Symbol { space: Space::Global, name }), Role::Use) =
        (&mention.key, mention.role)
    else {
        return false;
    };
    let after = &item.text()[usize::from(mention.range.end() - item.start())..];
    match item.kind() {
        ItemKind::MachineFunction => item.module.scope().global(name).is_none_or(|it| it.is_code()),
        _ => after.trim_start().starts_with('('),
    }
}

/// Where `key` is defined. A register outside SSA form has several definitions.
pub(super) fn definitions(module: Module<'_>, key: &Key) -> Vec<TextRange> {
    match key {
        Key::Symbol(symbol) => {
            let body =
                || module.definition(&Symbol::new(Space::MachineFunction, symbol.name.clone()));
            let found = module.definition(symbol);
            let found = found.or_else(|| body().filter(|_| symbol.space == Space::Global));
            found.map(|(item, entity)| item.absolute(entity.name_range)).into_iter().collect()
        }
        Key::Local(id, local) => {
            let found = function(module, *id).and_then(|function| place_of(function, *local));
            found.map(|range| module.item(id.item).absolute(range)).into_iter().collect()
        }
        Key::Machine(item, target) => {
            let item = module.item(*item);
            let with = |role| -> Vec<_> {
                let all = item.machine_reading().into_iter().flat_map(|it| &it.occurrences);
                let own = all.filter(|it| it.role == role && it.target == *target);
                own.map(|it| item.absolute(it.range)).collect()
            };
            Some(with(Role::Definition))
                .filter(|found| !found.is_empty())
                .unwrap_or_else(|| with(Role::Declaration))
        }
    }
}

/// Its name in its item, or the empty range at its start if none is written.
pub(super) fn place_of(function: &Function, local: Local) -> Option<TextRange> {
    let (name, whole) = match local {
        Local::Value(Value::Arg(arg)) => (function[arg].name_range, Some(function[arg].range)),
        Local::Value(value) => {
            let source = function[value.as_inst()?].source?;
            (source.name, Some(source.range))
        }
        Local::Block(block) => {
            let first = function.statements(block).next().and_then(|inst| function[inst].source);
            (function[block].label, first.map(|source| source.range))
        }
    };
    name.or(whole.map(|whole| TextRange::empty(whole.start())))
}
