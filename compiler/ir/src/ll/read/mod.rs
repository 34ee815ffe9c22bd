//! The reader: from an item's tokens straight to typed IR.
//!
//! It reports what LLVM's parser would: syntax, undefined and repeated names, numbering, and values
//! that do not have the type written before them. Each entity then goes to the verifier. A
//! statement or entity that fails costs only itself.

mod attribute;
mod body;
mod call;
mod constant;
mod cursor;
mod expect;
mod fields;
mod global;
mod instruction;
mod interface;
mod metadata;
mod number;
mod occurrence;
mod types;

use lowerlens_syntax::ll::{self, Tree};
use lowerlens_syntax::{Code, Diagnostic, EntityKind};

use self::body::Body;
use self::cursor::{Mode, Reader};
pub use self::expect::{CallSite, Expectation, Expected, expectation};
pub use self::occurrence::{Occurrence, Referent};
use super::verify::Verifier;
use super::{Entity, Function, Scope};

/// All that is known of one item.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// One for each entity of the tree.
    pub entities: Vec<Entity>,
    /// The same as `check_item` gives.
    pub diagnostics: Vec<Diagnostic>,
    /// In the order of the text.
    pub occurrences: Vec<Occurrence>,
}

impl Reading {
    /// The definition or declaration that is the entity at `index`.
    pub fn function(&self, index: usize) -> Option<&Function> {
        self.entities.get(index)?.as_function()
    }
}

pub fn read_item(tree: &Tree<'_>, scope: &dyn Scope) -> Reading {
    read(tree, scope, Mode::Full)
}

/// As `read_item`, without occurrences.
pub(super) fn read_entities(tree: &Tree<'_>, scope: &dyn Scope) -> Reading {
    read(tree, scope, Mode::Typed)
}

/// The diagnostics of an item, in the order of the text, at less cost than `read_item`.
pub fn check_item(tree: &Tree<'_>, scope: &dyn Scope) -> Vec<Diagnostic> {
    read(tree, scope, Mode::Check).diagnostics
}

fn read(tree: &Tree<'_>, scope: &dyn Scope, mode: Mode) -> Reading {
    let mut reader = Reader::new(tree, scope, mode);
    let mut reading = Reading::default();
    for (index, syntax) in tree.entities.iter().enumerate() {
        let entity = match syntax.kind {
            EntityKind::Function | EntityKind::Declaration => {
                function(&mut reader, syntax, index, &mut reading.occurrences)
            }
            _ => other(&mut reader, syntax, &mut reading.occurrences),
        };
        Verifier { tree, scope, diagnostics: &mut reader.diagnostics }.entity(&entity, syntax);
        if mode != Mode::Check {
            reading.entities.push(entity);
        }
    }
    reading.diagnostics = reader.diagnostics;
    reading.diagnostics.sort_by_key(|diagnostic| diagnostic.range.start());
    reading
}

fn function(
    reader: &mut Reader<'_>,
    syntax: &ll::Entity,
    index: usize,
    occurrences: &mut Vec<Occurrence>,
) -> Entity {
    let mut body = Body::start(reader, syntax, index);
    match &syntax.body {
        Some(statements) => body.read(statements),
        None if syntax.kind == EntityKind::Function
            && body.function.signature.ty.result.is_known() =>
        {
            body.reader.error(Code::SYNTAX, body.reader.last(), "expected `{` after this");
        }
        None => {}
    }
    Entity::Function(Box::new(body.finish(syntax, occurrences)))
}

fn other(
    reader: &mut Reader<'_>,
    syntax: &ll::Entity,
    occurrences: &mut Vec<Occurrence>,
) -> Entity {
    let first_diagnostic = reader.diagnostics.len();
    reader.enter(syntax.tokens.clone());
    let entity = match reader.entity(syntax.kind) {
        Ok(entity) => {
            // What is left over is an error, but takes nothing from the entity before it.
            _ = reader.expect_end();
            entity
        }
        Err(_) => {
            reader.keep_last_diagnostic(first_diagnostic);
            Entity::Invalid
        }
    };
    if reader.mode == Mode::Full {
        reader.collect_occurrences(syntax.tokens.clone(), syntax.name, |_| None, occurrences);
    }
    entity
}
