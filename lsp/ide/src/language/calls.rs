//! Who calls a function, and whom it calls. Only direct calls count.

use lowerlens_db::{Module, Snapshot};
use lowerlens_syntax::{EntityId, Name, Source, Space, Symbol, TextRange, TextSize};
use rustc_hash::FxHashMap;

use super::names::{self, Key};
use super::symbols::{self, Kind, Node};

/// The function at the other end, and the callee's name in each call.
pub type Calls = (Node, Vec<TextRange>);

/// The function that is named at the cursor.
pub fn function_at(snapshot: &Snapshot, at: TextSize) -> Option<Node> {
    let (module, name) = named(snapshot, at)?;
    let node = symbols::node(module, entities(module, &name).next()?)?;
    matches!(node.kind, Kind::Function | Kind::Declaration).then_some(node)
}

pub fn incoming(snapshot: &Snapshot, at: TextSize) -> Vec<Calls> {
    let Some((module, name)) = named(snapshot, at) else { return Vec::new() };
    let mentions = names::mentions_of(module, &Key::Symbol(names::global(&name)));
    let call = |mention: names::Mention| {
        let item =
            snapshot.item_at(mention.range.start()).filter(|&it| names::is_callee(it, &mention))?;
        let holds = |range| item.absolute(range).contains_range(mention.range);
        let index = item.outline().entities.iter().position(|it| holds(it.range))? as u32;
        Some((EntityId { item: item.id, index }, mention.range))
    };
    grouped(module, mentions.into_iter().filter_map(call))
}

pub fn outgoing(snapshot: &Snapshot, at: TextSize) -> Vec<Calls> {
    let Some((module, name)) = named(snapshot, at) else { return Vec::new() };
    let calls_of = |id: EntityId| {
        let item = module.item(id.item);
        let mentions = names::mentions(item, item.absolute(module.entity(id).range)).into_iter();
        mentions.filter(move |it| names::is_callee(item, it))
    };
    let call = |mention: names::Mention| match &mention.key {
        Key::Symbol(callee) => Some((entities(module, &callee.name).next()?, mention.range)),
        _ => None,
    };
    grouped(module, entities(module, &name).flat_map(calls_of).filter_map(call))
}

fn named(snapshot: &Snapshot, at: TextSize) -> Option<(Module<'_>, Name)> {
    match names::mention_at(snapshot, at)? {
        (item, names::Mention { key: Key::Symbol(Symbol { space: Space::Global, name }), .. }) => {
            Some((item.module, name))
        }
        _ => None,
    }
}

/// A function's machine function, then its IR.
fn entities(module: Module<'_>, name: &Name) -> impl Iterator<Item = EntityId> + use<> {
    let spaces = [Space::MachineFunction, Space::Global];
    spaces.map(|space| module.find(&Symbol::new(space, name.clone()))).into_iter().flatten()
}

/// In the order of each function's first call.
fn grouped(module: Module<'_>, calls: impl Iterator<Item = (EntityId, TextRange)>) -> Vec<Calls> {
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    calls.for_each(|(id, range)| groups.entry(id).or_default().push(range));
    let each =
        groups.into_iter().filter_map(|(id, ranges)| Some((symbols::node(module, id)?, ranges)));
    let mut groups: Vec<_> = each.collect();
    groups.sort_by_key(|(_, ranges)| ranges[0].start());
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::fixture::Fixture;

    #[test]
    fn taking_an_address_is_no_call() {
        let fixture = Fixture::new(
            "
declare void @sink(ptr)
define void @$0middle() {
  call void @sink(ptr @middle)
  call void @sink(ptr @top)
  ret void
}
define void @top() {
  call void @middle()
  ret void
}
",
        );
        let summary = |calls: Vec<Calls>| -> Vec<_> {
            calls.into_iter().map(|(node, ranges)| (node.name, ranges.len())).collect()
        };
        assert_eq!(function_at(&fixture.snapshot, fixture.at).unwrap().name, "@middle");
        assert_eq!(summary(incoming(&fixture.snapshot, fixture.at)), [("@top".into(), 1)]);
        assert_eq!(summary(outgoing(&fixture.snapshot, fixture.at)), [("@sink".into(), 2)]);
    }
}
