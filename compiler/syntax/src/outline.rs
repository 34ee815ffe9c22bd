//! What an item defines and which top-level names it mentions, from its tokens alone. Slices rest
//! on this, so they also work on syntax that is newer than the readers.

use crate::ll::{self, TokenKind};
use crate::{ItemKind, Name, Space, Symbol, TextRange, mir, offset};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntityKind {
    /// `define`
    Function,
    /// `declare`
    Declaration,
    /// `@x = ...`: a variable, an alias or an ifunc.
    Global,
    Type,
    Comdat,
    /// `attributes #0 = { ... }`
    Attributes,
    /// `!0 = ...`
    Metadata,
    /// `!llvm.module.flags = ...`
    NamedMetadata,
    /// `^0 = ...`
    Summary,
    Triple,
    DataLayout,
    SourceFilename,
    ModuleAsm,
    /// `uselistorder` and `uselistorder_bb`
    UseListOrder,
    MachineFunction,
    /// Text with which no entity starts.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outline {
    /// For IR, one for each entity of the item's tree, in the same order.
    pub entities: Vec<OutlineEntity>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutlineEntity {
    pub kind: EntityKind,
    pub symbol: Option<Symbol>,
    /// Its name, or its first token if it has none.
    pub name_range: TextRange,
    /// From its first token to its last.
    pub range: TextRange,
    /// Sorted, each once. Tokens do not tell `%x` the type from `%x` the value, so every `%x` is
    /// here as a type.
    pub mentions: Vec<Symbol>,
}

impl Outline {
    pub fn new(kind: ItemKind, text: &str) -> Self {
        match kind {
            _ if kind.is_ir() => Self::of_ir(&ll::Tree::new(text)),
            ItemKind::MachineFunction => Self::of_machine_function(text, &mir::Tree::new(text)),
            _ => Self::default(),
        }
    }

    pub fn of_machine_function(text: &str, tree: &mir::Tree) -> Self {
        let range = TextRange::up_to(offset(text.trim_end().len()));
        let symbol = tree.name.as_ref().map(|(name, _)| Symbol::of_machine_function(name));
        let mentioned = tree.mentions(text).map(|token| {
            let is_global = token.kind == mir::TokenKind::Global;
            let space = if is_global { Space::Global } else { Space::Metadata };
            Symbol::new(space, Name::parse(&text[token.range][1..]))
        });
        let counterpart = symbol.clone().map(|it| Symbol::new(Space::Global, it.name));
        let entity = OutlineEntity {
            kind: EntityKind::MachineFunction,
            mentions: each_once(mentioned.chain(counterpart).collect()),
            symbol,
            name_range: tree.name.as_ref().map_or(TextRange::empty(range.start()), |it| it.1),
            range,
        };
        Self { entities: vec![entity] }
    }

    pub fn of_ir(tree: &ll::Tree<'_>) -> Self {
        let entity = |entity: &ll::Entity| {
            let symbol = tree.defined_symbol(entity);
            let mut mentions = Vec::new();
            for index in entity.tokens.clone().filter(|&index| Some(index) != entity.name) {
                mentions.extend(tree.symbol(index));
                // A bare `comdat` names the comdat that is called like its global.
                if tree.is_word(index, "comdat")
                    && tree.kind(index + 1) != TokenKind::LParen
                    && let Some(Symbol { space: Space::Global, name }) = &symbol
                {
                    mentions.push(Symbol::new(Space::Comdat, name.clone()));
                }
            }
            OutlineEntity {
                kind: entity.kind,
                symbol,
                name_range: tree.tokens[entity.name.unwrap_or(entity.tokens.start)].range,
                range: tree.range(entity.tokens.clone()),
                mentions: each_once(mentions),
            }
        };
        Self { entities: tree.entities.iter().map(entity).collect() }
    }
}

fn each_once(mut symbols: Vec<Symbol>) -> Vec<Symbol> {
    symbols.sort_unstable();
    symbols.dedup();
    symbols.shrink_to_fit();
    symbols
}
