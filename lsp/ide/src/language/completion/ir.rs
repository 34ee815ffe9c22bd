//! Candidates in IR, from what the reader expects at the cursor.

use lowerlens_db::Item;
use lowerlens_ir::analysis::DomTree;
use lowerlens_ir::ll::{
    self, AttrKind, Block, Expectation, Expected, Function, NodeKind, Op, Position, Resolver, Type,
    Value,
};
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{Space, TextSize};
use strum::IntoEnumIterator;

use super::{Kind, List, MOST_OF_A_KIND, globals};
use crate::language::cursor::Cursor;
use crate::language::flow;
use crate::language::help::Topic;
use crate::language::names::{self, Local};

const ENTITIES: [&str; 6] =
    ["define", "declare", "attributes", "target triple", "target datalayout", "source_filename"];
const TYPES: [&str; 15] = [
    "i32", "i64", "ptr", "i1", "i8", "i16", "i128", "float", "double", "half", "bfloat", "fp128",
    "void", "label", "metadata",
];
/// The words after which a type has no value behind it.
const BEFORE_BARE_TYPE: [&str; 9] =
    ["alloca", "load", "getelementptr", "inbounds", "call", "invoke", "phi", "to", "x"];

pub(super) fn complete(cursor: &Cursor<'_>, list: &mut List<'_>) {
    let (item, scope) = (cursor.item, cursor.item.module.scope());
    let Expectation { mut expected, call } =
        ll::expectation(&Tree::new(item.text()), scope, cursor.at - item.start());
    let place = Place::of(cursor);
    // A type is likelier than the flags and attributes that may come before it.
    expected.sort_by_key(|it| matches!(it, Expected::Keyword(_) | Expected::Attribute(_)));
    for expected in expected {
        match expected {
            Expected::Entity => {
                ENTITIES.iter().for_each(|it| list.add_with_help(Kind::Keyword, it, Topic::Keyword))
            }
            Expected::Opcode => {
                for (opcode, _) in Topic::Instruction.entries() {
                    list.add_with_help(Kind::Keyword, opcode, Topic::Instruction);
                }
            }
            Expected::Keyword(word) => list.add_with_help(Kind::Keyword, word, Topic::Keyword),
            Expected::Type => {
                let parameter = call.as_ref().and_then(|call| {
                    scope.signature(call.callee.as_ref()?)?.ty.params.get(call.argument)
                });
                let parameter = parameter.map(|ty| Resolver::new(scope).resolve(ty));
                types(
                    item,
                    place.as_ref().filter(|_| !wants_bare_type(cursor)),
                    parameter.as_ref(),
                    list,
                );
            }
            Expected::Value(ty) => {
                place.iter().for_each(|place| place.values(Some(&ty), false, list))
            }
            Expected::Constant(ty) => constants(item, &ty, list),
            Expected::Label => place.iter().for_each(|place| place.labels(list)),
            Expected::Callee(ty) => {
                globals::callees(item, &ty, list);
                let pointer = Type::Ptr(scope.target().layout.program_space);
                place.iter().for_each(|place| place.values(Some(&pointer), false, list));
            }
            Expected::Attribute(position) => {
                for kind in AttrKind::iter().filter(|kind| kind.positions().intersects(position)) {
                    list.add_with_help(Kind::Attribute, kind.into(), Topic::Attribute);
                }
                if position.contains(Position::FUNCTION) {
                    globals::named(item, Space::Attributes, Kind::Attribute, list, |_| true);
                }
            }
            Expected::Metadata => {
                list.add_all(Kind::Type, NodeKind::iter().map(|kind| format!("!{kind}")))
            }
            Expected::Attachment => {
                for (kind, _) in Topic::Keyword.entries().filter(|(it, _)| it.starts_with('!')) {
                    list.add_with_help(Kind::Field, kind, Topic::Keyword);
                }
            }
            Expected::Field(names) => {
                list.add_all(Kind::Field, names.iter().map(|name| format!("{name}:")))
            }
            Expected::Words(words) => list.add_all(Kind::Constant, words),
        }
    }
}

fn wants_bare_type(cursor: &Cursor<'_>) -> bool {
    let (line, at) = (&cursor.line, cursor.at - cursor.start);
    let last = line.tokens.partition_point(|token| token.range.end() < at).checked_sub(1);
    last.is_some_and(|last| BEFORE_BARE_TYPE.contains(&line.spelling(last)))
}

/// Where an operand starts, a value's name also brings its type.
fn types(item: Item<'_>, place: Option<&Place<'_>>, wanted: Option<&Type>, list: &mut List<'_>) {
    if let Some(place) = place.filter(|_| wanted.is_some() || list.typed.starts_with('%')) {
        place.values(wanted, true, list);
    }
    match wanted {
        Some(ty) => _ = list.add(Kind::Type, ty.to_string()),
        None => {
            list.add_all(Kind::Type, TYPES);
            globals::named(item, Space::Type, Kind::Type, list, |_| true);
        }
    }
}

fn constants(item: Item<'_>, ty: &Type, list: &mut List<'_>) {
    if let Type::Ptr(space) = *ty {
        let resolver = Resolver::new(item.module.scope());
        let fits = |global: &ll::GlobalEntry| resolver.address_space(global.address_space) == space;
        globals::named(item, Space::Global, Kind::Global, list, |global| global.is_some_and(fits));
    }
    let own: &[&str] = match ty {
        Type::Int(1) => &["true", "false"],
        Type::Ptr(_) => &["null"],
        Type::Token => &["none"],
        Type::Vector(_) => &["zeroinitializer", "splat"],
        Type::Array(_) | Type::Struct(_) | Type::Target(_) => &["zeroinitializer"],
        _ => &[],
    };
    for word in own.iter().chain(&["poison", "undef"]) {
        list.add_with_help(Kind::Constant, word, Topic::Keyword);
    }
}

/// The cursor's place in a function.
struct Place<'a> {
    function: &'a Function,
    block: Block,
    /// Where the cursor's statement starts in the item.
    start: TextSize,
    is_in_phi: bool,
}

impl<'a> Place<'a> {
    fn of(cursor: &Cursor<'a>) -> Option<Self> {
        let (item, at) = (cursor.item, cursor.at - cursor.item.start());
        let (_, function) = flow::function_at(item, cursor.at)?;
        let is_begun = |&block: &Block| {
            names::place_of(function, Local::Block(block)).is_some_and(|it| it.start() <= at)
        };
        let block = function.blocks().take_while(is_begun).last()?;
        let line = cursor.start - item.start();
        let sources = function.statements(block).filter_map(|inst| function[inst].source);
        let own = sources.filter(|it| it.range.start() <= at && line <= it.range.end()).last();
        let is_in_phi = own.is_some_and(|own| item.text()[own.opcode] == *"phi");
        Some(Self { function, block, start: own.map_or(at, |own| own.range.start()), is_in_phi })
    }

    /// Those that dominate the cursor, the nearest first. A phi may take any.
    fn values(&self, wanted: Option<&Type>, with_type: bool, list: &mut List<'_>) {
        let function = self.function;
        let Some(cfg) = flow::cfg(function).filter(|_| list.admits('%')) else { return };
        let dominators = DomTree::new(&cfg);
        let is_available = |value: Value| {
            let Some(inst) = value.as_inst().filter(|_| !self.is_in_phi) else { return true };
            let (data, Some(home)) = (&function[inst], function.block_of(inst)) else {
                return false;
            };
            match (&data.op, data.blocks.first()) {
                _ if home == self.block || !cfg.is_reachable(self.block) => {
                    data.source.is_some_and(|it| it.range.start() < self.start)
                }
                (Op::Invoke(_), Some(&normal)) => {
                    dominators.edge_dominates(&cfg, (home, normal), self.block)
                }
                _ => dominators.dominates(home, self.block),
            }
        };
        let values = names::locals(function).filter_map(|(local, name)| match local {
            Local::Value(value) => Some((value, name, function.type_of(value))),
            Local::Block(_) => None,
        });
        let fits = |ty: &Type| wanted.map_or(ty.is_known(), |wanted| wanted == ty);
        let values: Vec<_> =
            values.filter(|&(value, _, ty)| fits(ty) && is_available(value)).collect();
        let limit = list.candidates.len() + MOST_OF_A_KIND;
        for (_, name, ty) in values.into_iter().rev() {
            let has_room =
                list.candidates.len() < limit || list.typed.get(1..) == Some(&name.to_string());
            if has_room && let Some(added) = list.add(Kind::Value, format!("%{name}")) {
                added.text = with_type.then(|| format!("{ty} %{name}"));
                added.detail = Some(ty.to_string());
            }
        }
    }

    /// A phi's predecessors, or any block that a branch may lead to.
    fn labels(&self, list: &mut List<'_>) {
        let function = self.function;
        let fits = |&block: &Block| match self.is_in_phi {
            true => function.successors(block).contains(&self.block),
            false => function.entry() != Some(block),
        };
        let names =
            function.blocks().filter(fits).filter_map(|block| function[block].name.as_ref());
        list.add_all(Kind::Block, names.map(|name| format!("%{name}")));
    }
}
