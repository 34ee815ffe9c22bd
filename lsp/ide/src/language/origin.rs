//! From debug info to the line of the program that the IR was compiled from.

use std::path::PathBuf;

use lowerlens_db::{Item, Module, Snapshot};
use lowerlens_ir::ll::{self, Entity, Metadata, Node};
use lowerlens_syntax::ll::{TokenKind, Tree};
use lowerlens_syntax::{Name, Space, Symbol, TextRange, TextSize};

use super::cursor::Cursor;

/// Scopes may form a cycle in a file that is being edited.
const MOST_SCOPES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// As the compiler wrote it down, so it may be relative, or on another machine.
    pub path: PathBuf,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 if unknown.
    pub column: u32,
}

impl Origin {
    /// `kernel.hip:12`
    pub fn label(&self) -> String {
        let path = self.path.to_string_lossy();
        format!("{}:{}", path.rsplit(['/', '\\']).next().unwrap_or_default(), self.line)
    }
}

pub(super) fn numbered(number: u32) -> Symbol {
    Symbol::new(Space::Metadata, Name::Number(number))
}

/// It reads the one node, not the hundreds that share its item.
fn follow(module: Module<'_>, metadata: &Metadata) -> Option<Node> {
    match metadata {
        &Metadata::Ref(number) => {
            let (item, entity) = module.definition(&numbered(number))?;
            match ll::read_item(&Tree::new(&item.text()[entity.range]), module.scope())
                .entities
                .pop()?
            {
                Entity::Node(_, node) => Some(node),
                _ => None,
            }
        }
        Metadata::Node(node) => Some(Node::clone(node)),
        _ => None,
    }
}

/// Of a location, or any other node with a line.
pub(super) fn of_metadata(module: Module<'_>, metadata: &Metadata) -> Option<Origin> {
    let field = |node: &Node, name: &str| follow(module, node.metadata_field(name)?);
    let place = follow(module, metadata)?;
    let place = field(&place, "var").unwrap_or(place);
    let number = |name| place.int_field(name).and_then(|it| u32::try_from(it).ok());
    let line = number("line").filter(|&line| line > 0)?;
    let has_no_file = |scope: &Node| scope.metadata_field("file").is_none();
    let scopes = std::iter::successors(Some(place.clone()), |scope| {
        has_no_file(scope).then(|| field(scope, "scope"))?
    });
    let file = field(&scopes.take(MOST_SCOPES).last()?, "file")?;
    let text = |name| Some(String::from_utf8_lossy(&file.string_field(name)?.bytes()).into_owned());
    let path = PathBuf::from(text("directory").unwrap_or_default()).join(text("filename")?);
    Some(Origin { path, line, column: number("column").unwrap_or(0) })
}

/// With the cursor on `!dbg`, on MIR's `debug-location`, or on a node's own `!DILocation`.
pub fn origin(snapshot: &Snapshot, at: TextSize) -> Option<Origin> {
    let cursor = Cursor::new(snapshot.item_at(at)?, at);
    of_metadata(cursor.item.module, &Metadata::Ref(node_at(&cursor)?))
}

/// The number of the node that the word at the cursor introduces.
pub(super) fn node_at(cursor: &Cursor<'_>) -> Option<u32> {
    let Cursor { line, .. } = cursor;
    let token = cursor.token()?;
    let reference = match line.spelling(token) {
        "!dbg" => token + 1,
        // The IR's lexer cuts `debug-location` at its hyphen.
        "debug" | "location" => (token..token + 4).find(|&it| is_reference(line, it))?,
        word if word.starts_with("!DI") && token <= 3 => 0,
        _ => return None,
    };
    reference_at(line, reference)
}

fn is_reference(line: &Tree<'_>, token: usize) -> bool {
    line.kind(token) == TokenKind::MetadataId
}

fn reference_at(line: &Tree<'_>, token: usize) -> Option<u32> {
    match line.name(token).filter(|_| is_reference(line, token))? {
        Name::Number(number) => Some(number),
        Name::Text(_) => None,
    }
}

/// For each instruction of a machine function that has a `debug-location !N`, its range and `N`.
pub(super) fn machine_locations(item: Item<'_>) -> impl Iterator<Item = (TextRange, u32)> {
    item.machine_reading().into_iter().flat_map(|reading| {
        reading.function.insts.values().filter_map(|inst| {
            let written = &reading.function.words[inst.debug_location?];
            Some((inst.range, written.strip_prefix('!')?.parse().ok()?))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::language::fixture::{DEBUG_INFO, Fixture};

    #[test]
    fn dbg_leads_through_its_scopes_to_the_file() {
        let fixture = Fixture::after(DEBUG_INFO, "1, !d");
        let expected = Origin { path: "/src/lib/a.c".into(), line: 7, column: 3 };
        assert_eq!(origin(&fixture.snapshot, fixture.at), Some(expected));
        let on_reference = Fixture::after(DEBUG_INFO, "1, !dbg !");
        assert_eq!(origin(&on_reference.snapshot, on_reference.at), None);
    }

    #[test]
    fn a_cycle_of_scopes_has_no_origin() {
        let fixture = Fixture::new("!0 = !DILoc$0ation(line: 1, scope: !0)");
        assert_eq!(origin(&fixture.snapshot, fixture.at), None);
    }
}
