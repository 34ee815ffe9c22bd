//! A document's outline, and the search of its top-level names.

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_ir::ll::{Entry, GlobalKind};
use lowerlens_syntax::{
    EntityId, EntityKind, ItemKind, ModuleKind, Source, Space, Symbol, TextRange, TextSize, ll,
    mir, offset,
};

use super::demangle::demangle;

/// A larger document has so many blocks that an editor would choke on the list.
const LARGEST_WITH_BLOCKS: TextSize = TextSize::new(4 << 20);
const MOST_MATCHES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A part of a `split-file` test, or a dump in a log.
    Module,
    Function,
    Declaration,
    Variable,
    Constant,
    Type,
    Comdat,
    Attributes,
    Metadata,
    Block,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    /// The demangled name, or else the type.
    pub detail: Option<String>,
    pub kind: Kind,
    pub range: TextRange,
    pub name_range: TextRange,
    pub children: Vec<Node>,
}

/// Numbered metadata nodes are left out: they can be hundreds of thousands, and no name tells them
/// apart.
pub fn outline(snapshot: &Snapshot) -> Vec<Node> {
    let mut nodes = Vec::new();
    for module in snapshot.modules() {
        match module.role() {
            ModuleKind::File => nodes.extend(of_module(module)),
            ModuleKind::Part(title) | ModuleKind::Dump(title) => {
                let (text, range) = (snapshot.text(), module.range());
                let name_range = text.line_range(text.line_of(range.start()));
                // At its last line's end, so that it does not reach into the next one's header.
                let end = text.line_range(text.line_of(range.end() - offset(1))).end();
                nodes.push(Node {
                    name: if title.trim().is_empty() { "(untitled)".into() } else { title.clone() },
                    detail: None,
                    kind: Kind::Module,
                    range: name_range.cover_offset(end),
                    name_range,
                    children: of_module(module),
                });
            }
            ModuleKind::Preamble | ModuleKind::Foreign(_) => {}
        }
    }
    nodes
}

pub(super) fn shows_blocks(snapshot: &Snapshot) -> bool {
    snapshot.text().end() <= LARGEST_WITH_BLOCKS
}

fn of_module(module: Module<'_>) -> Vec<Node> {
    let has_blocks = shows_blocks(module.snapshot());
    let mut ids: Vec<_> = module.index().symbols().map(|(_, id)| id).collect();
    ids.sort_unstable();
    module.flat_map_items(|item| {
        let own = &ids[ids.partition_point(|id| id.item < item.id)..];
        let own = own.iter().take_while(|id| id.item == item.id);
        let mut nodes: Vec<_> = own.filter_map(|&id| node(item.module, id)).collect();
        if has_blocks && let Some(function) = nodes.iter_mut().find(|it| it.kind == Kind::Function)
        {
            function.children = blocks(item);
            function.children.retain(|block| function.range.contains_range(block.range));
        }
        nodes
    })
}

/// One top-level entity, without children.
pub(super) fn node(module: Module<'_>, id: EntityId) -> Option<Node> {
    let (item, entity) = (module.item(id.item), module.entity(id));
    let symbol = entity.symbol.as_ref()?;
    let global = match module.scope().entry(symbol) {
        Some(Entry::Global(global)) => Some(&global.kind),
        _ => None,
    };
    let kind = match (entity.kind, global) {
        (EntityKind::Function | EntityKind::MachineFunction, _) => Kind::Function,
        (EntityKind::Declaration, _) => Kind::Declaration,
        (_, Some(GlobalKind::Variable { is_constant: true, .. })) => Kind::Constant,
        (EntityKind::Global, _) => Kind::Variable,
        (EntityKind::Type, _) => Kind::Type,
        (EntityKind::Comdat, _) => Kind::Comdat,
        (EntityKind::Attributes, _) => Kind::Attributes,
        (EntityKind::NamedMetadata, _) => Kind::Metadata,
        _ => return None,
    };
    let written = || match symbol.space {
        Space::MachineFunction => Some("machine function".into()),
        _ => global.map(type_of),
    };
    Some(Node {
        name: readable(symbol),
        detail: demangled(symbol).or_else(written),
        kind,
        range: item.absolute(entity.range.cover(entity.name_range)),
        name_range: item.absolute(entity.name_range),
        children: Vec::new(),
    })
}

/// With letters outside ASCII as themselves, not as escapes.
fn readable(symbol: &Symbol) -> String {
    match symbol.name.unquoted() {
        name if name.is_ascii() => symbol.to_string(),
        name => format!("{}\"{name}\"", symbol.space.sigil()),
    }
}

/// The type of what a global holds.
pub(super) fn type_of(global: &GlobalKind) -> String {
    match global {
        GlobalKind::Function(signature) => {
            lowerlens_ir::ll::Type::Function(signature.ty.clone()).to_string()
        }
        GlobalKind::Variable { ty, .. }
        | GlobalKind::Alias { ty, .. }
        | GlobalKind::IFunc { ty } => ty.to_string(),
    }
}

pub(super) fn demangled(symbol: &Symbol) -> Option<String> {
    let is_linked = matches!(symbol.space, Space::Global | Space::MachineFunction | Space::Comdat);
    demangle(symbol.name.as_text().filter(|_| is_linked)?)
}

fn blocks(item: Item<'_>) -> Vec<Node> {
    let block = |(label, range): (TextRange, TextRange)| Node {
        name: item.text()[label].trim_end_matches(':').into(),
        detail: None,
        kind: Kind::Block,
        range: item.absolute(range),
        name_range: item.absolute(label),
        children: Vec::new(),
    };
    labelled_blocks(item).into_iter().map(block).collect()
}

/// For each block of an item that has a label, the label and the whole block, in the item.
pub(super) fn labelled_blocks(item: Item<'_>) -> Vec<(TextRange, TextRange)> {
    let statements: Vec<(Option<TextRange>, TextRange)> = match item.kind() {
        ItemKind::Function => {
            let tree = ll::Tree::new(item.text());
            let each = tree.statements.iter().map(|statement| {
                let range = tree.range(statement.tokens.clone());
                ((statement.kind == ll::StatementKind::Label).then_some(range), range)
            });
            each.collect()
        }
        ItemKind::MachineFunction => {
            let tree = mir::Tree::new(item.text());
            let each = tree.statements.iter().map(|statement| {
                let is_label = statement.kind == mir::StatementKind::Label;
                (is_label.then(|| tree.tokens_of(statement)[0].range), statement.range)
            });
            each.collect()
        }
        _ => Vec::new(),
    };
    let blocks = statements.chunk_by(|_, next| next.0.is_none());
    blocks.filter_map(|block| Some((block[0].0?, block[0].1.cover(block.last()?.1)))).collect()
}

/// The top-level names that hold the letters of `query` in order, as written or demangled. The
/// closest matches come first.
pub fn search(snapshot: &Snapshot, query: &str) -> Vec<Node> {
    let query = query.trim().to_lowercase();
    let mut found = Vec::new();
    for module in snapshot.modules() {
        for (symbol, id) in module.index().symbols() {
            let written = distance(&query, &readable(symbol));
            // A mangled name holds its source's words, so few names need demangling.
            let best = written.or_else(|| {
                let words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
                let name = symbol.name.as_text()?.to_lowercase();
                words.clone().any(|word| !word.is_empty() && name.contains(word)).then_some(())?;
                distance(&query, &demangled(symbol)?)
            });
            found.extend(best.map(|best| (best, module, id)));
        }
    }
    found.sort_unstable_by_key(|&(best, module, id)| (best, module.range().start(), id));
    found.into_iter().filter_map(|(_, module, id)| node(module, id)).take(MOST_MATCHES).collect()
}

/// Whether the letters are scattered, and how many others there are.
fn distance(query: &str, name: &str) -> Option<(bool, usize)> {
    let name = name.to_lowercase();
    let mut letters = name.chars();
    let holds = query.chars().all(|wanted| letters.any(|letter| letter == wanted));
    holds.then(|| (!name.contains(query), name.len()))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::fixture::Fixture;

    fn render(nodes: &[Node], depth: usize) -> String {
        let line = |node: &Node| {
            assert!(node.range.contains_range(node.name_range));
            let detail = node.detail.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            let children = render(&node.children, depth + 2);
            format!("{:depth$}{:?} {}{detail}\n{children}", "", node.kind, node.name)
        };
        nodes.iter().map(line).collect()
    }

    const PARTS: &str = "
; RUN: split-file %s %t
;--- a.ll
%pair = type { i32, i32 }
@limit = constant i32 4
declare void @_ZN2ns4stopEv()
define i32 @f(ptr %p) {
entry:
  br label %done
done:
  ret i32 0
}
attributes #0 = { cold }
!names = !{!0}
!0 = !{}
;--- b.mir
---
name: g
body: |
  bb.0:
    G_BR %bb.1
  bb.1:
...
";

    #[test]
    fn each_part_is_a_node() {
        expect![[r#"
            Module a.ll
              Type %pair
              Constant @limit: i32
              Declaration @_ZN2ns4stopEv: ns::stop()
              Function @f: i32 (ptr)
                Block entry
                Block done
              Attributes #0
              Metadata !names
            Module b.mir
              Function @g: machine function
                Block bb.0
                Block bb.1
        "#]]
        .assert_eq(&render(&outline(&Fixture::new(PARTS).snapshot), 0));
    }

    #[test]
    fn search_sees_demangled_names() {
        let snapshot = Fixture::new(PARTS).snapshot;
        let found = ["ns::stop", "LMT", "nothing"].map(|it| render(&search(&snapshot, it), 0));
        expect![[r#"
            Declaration @_ZN2ns4stopEv: ns::stop()
            Constant @limit: i32
        "#]]
        .assert_eq(&found.concat());
    }
}
