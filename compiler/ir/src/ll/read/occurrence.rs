//! Every name in an item, with what it stands for.

use std::ops::Range;

use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{Name, Space, Symbol, TextRange};

use super::cursor::Reader;
use crate::ll::{Block, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    /// The token, with its sigil or its colon.
    pub range: TextRange,
    pub is_definition: bool,
    /// The name is not written. An unnamed argument, block or result has an empty range at its
    /// start, and a bare `comdat` has that keyword's.
    pub is_implicit: bool,
    pub referent: Referent,
}

/// `entity` is the function's index among the item's entities.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    /// A name at the top level, whether or not the module defines it.
    Symbol(Symbol),
    Value {
        entity: usize,
        value: Value,
    },
    Block {
        entity: usize,
        block: Block,
    },
    /// A block that `blockaddress` names from outside its function.
    ForeignBlock {
        function: Name,
        block: Name,
    },
    /// A `%name` that nothing defines.
    Undefined(Name),
}

impl Occurrence {
    pub(super) fn usage(range: TextRange, referent: Referent) -> Self {
        Self { range, is_definition: false, is_implicit: false, referent }
    }
}

impl Reader<'_> {
    /// Adds the occurrences in one entity: those that were marked while it was read, and one for
    /// each other name. `local` tells what a `%name` is in `function`.
    pub fn collect_occurrences(
        &mut self,
        tokens: Range<usize>,
        defined: Option<usize>,
        local: impl Fn(&Name) -> Option<Referent>,
        occurrences: &mut Vec<Occurrence>,
    ) {
        let own_symbol = defined.and_then(|token| self.tree.symbol(token));
        let is_own = |function: &Name| {
            own_symbol
                .as_ref()
                .is_some_and(|own| own.space == Space::Global && own.name == *function)
        };
        // Of two marks on a token, the later stands: a definition outranks a misread type.
        self.marks.reverse();
        self.marks.sort_by_key(|mark| (mark.range.start(), mark.range.end()));
        self.marks.dedup_by(|a, b| a.range == b.range && !a.is_implicit);
        let mut marks = self.marks.drain(..).peekable();
        for token in tokens {
            let range = self.tree.tokens[token].range;
            let mut is_marked = false;
            while let Some(mut mark) = marks.next_if(|mark| mark.range.start() <= range.start()) {
                is_marked |= mark.range == range;
                if let Referent::ForeignBlock { function, block } = &mark.referent
                    && is_own(function)
                    && let Some(block) = local(block)
                {
                    mark.referent = block;
                }
                occurrences.push(mark);
            }
            let Some(symbol) = self.tree.symbol(token).filter(|_| !is_marked) else { continue };
            let is_definition = defined == Some(token);
            let referent = if self.tree.kind(token) != TokenKind::Local || is_definition {
                Referent::Symbol(symbol)
            } else if let Some(referent) = local(&symbol.name) {
                referent
            } else if self.scope.entry(&symbol).is_some() {
                Referent::Symbol(symbol)
            } else {
                Referent::Undefined(symbol.name)
            };
            occurrences.push(Occurrence { is_definition, ..Occurrence::usage(range, referent) });
        }
    }
}
