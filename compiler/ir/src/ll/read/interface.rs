//! Reads what an item shows to the others.

use std::sync::LazyLock;

use lowerlens_syntax::ll::{self, TokenKind, Tree};
use lowerlens_syntax::{EntityKind, Symbol};

use super::cursor::{Mode, Reader};
use crate::ll::*;

struct NoScope;

impl Scope for NoScope {
    fn entry(&self, _: &Symbol) -> Option<&Entry> {
        None
    }

    fn target(&self) -> &Target {
        static NONE: LazyLock<Target> = LazyLock::new(Target::default);
        &NONE
    }
}

impl Interface {
    pub fn read(tree: &Tree<'_>) -> Self {
        let mut reader = Reader::new(tree, &NoScope, Mode::Interface);
        Self { entries: tree.entities.iter().map(|entity| entry(&mut reader, entity)).collect() }
    }
}

fn entry(reader: &mut Reader<'_>, entity: &ll::Entity) -> Entry {
    match entity.kind {
        EntityKind::Metadata => {
            if let Some(entry) = skim_node(reader.tree, entity) {
                return entry;
            }
        }
        EntityKind::NamedMetadata | EntityKind::ModuleAsm => return Entry::Other,
        _ => {}
    }
    reader.enter(
        entity.tokens.start..entity.body.as_ref().map_or(entity.tokens.end, |body| body.open),
    );
    let Ok(read) = reader.entity(entity.kind) else { return Entry::Other };
    let global = |props: &GlobalProps, is_declaration, kind| {
        Entry::Global(Box::new(GlobalEntry {
            kind,
            address_space: props.address_space,
            linkage: props.linkage.unwrap_or(Linkage::External),
            is_declaration,
            align: props.align,
            is_thread_local: props.thread_local.is_some(),
        }))
    };
    match read {
        Entity::Function(function) => {
            let is_declaration = entity.kind == EntityKind::Declaration;
            global(&function.props, is_declaration, GlobalKind::Function(function.signature))
        }
        Entity::Variable(variable) => {
            let kind = GlobalKind::Variable { ty: variable.ty, is_constant: variable.is_constant };
            global(&variable.props, variable.props.linkage.is_some_and(Linkage::declares), kind)
        }
        Entity::Alias(alias) => {
            let kind = match alias.is_ifunc {
                true => GlobalKind::IFunc { ty: alias.ty },
                false => {
                    GlobalKind::Alias { ty: alias.ty, target: alias.target.as_global().cloned() }
                }
            };
            global(&alias.props, false, kind)
        }
        Entity::Type(..) if reader.tree.is_word(reader.pos - 1, "opaque") => Entry::Type(None),
        Entity::Type(_, ty) => Entry::Type(Some(ty.into())),
        Entity::Comdat(_, selection) => Entry::Comdat(selection),
        Entity::AttributeGroup(_, attributes) => Entry::AttributeGroup(attributes.into()),
        Entity::Node(_, node) => Entry::Tuple(node.into()),
        Entity::Triple(text) => Entry::Triple(text.into()),
        Entity::DataLayout(text) => Entry::DataLayout(text.into()),
        _ => Entry::Other,
    }
}

/// The entry of a node whose operands no check needs, which is nearly all of debug info.
fn skim_node(tree: &Tree<'_>, entity: &ll::Entity) -> Option<Entry> {
    let distinct = tree.is_word(entity.tokens.start + 2, "distinct");
    let first = entity.tokens.start + 2 + usize::from(distinct);
    if tree.kind(first) == TokenKind::MetadataName {
        let kind = tree.spelling(first)[1..].parse();
        return Some(kind.map_or(Entry::Other, |kind| Entry::Node { kind, distinct }));
    }
    let mut len = 0;
    for token in first + 2..entity.tokens.end - 1 {
        match tree.kind(token) {
            TokenKind::Comma => {}
            TokenKind::MetadataId => len += 1,
            _ if tree.is_word(token, "null") => len += 1,
            _ => return None,
        }
    }
    Some(Entry::List { len, distinct })
}
