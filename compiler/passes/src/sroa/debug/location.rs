//! Source locations, and the one that a phi gets for the stores that it merges.

use std::iter::successors;

use lowerlens_ir::ll::{Field, FieldValue, Metadata, Node, NodeBody, NodeKind};
use rustc_hash::FxHashMap;
use smol_str::ToSmolStr;

use super::{MAX_CHAIN, NodeKey};
use crate::sroa::edit::Body;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Location {
    pub line: u64,
    pub column: u64,
    pub scope: Metadata,
    pub inlined_at: Option<Metadata>,
    pub is_implicit: bool,
    /// The rank and group of a key instruction, at which a debugger stops.
    pub atom: Option<(u64, u64)>,
}

impl Location {
    /// No line in particular.
    pub fn anywhere_in(scope: Metadata) -> Self {
        Self { line: 0, column: 0, scope, inlined_at: None, is_implicit: false, atom: None }
    }

    pub fn read(body: &Body, location: &Metadata) -> Option<Self> {
        let node = body.module.follow(location)?;
        Some(Self {
            line: node.int_field("line").unwrap_or(0),
            column: node.int_field("column").unwrap_or(0),
            scope: node.metadata_field("scope")?.clone(),
            inlined_at: body.field(location, "inlinedAt").cloned(),
            is_implicit: node.word_field("isImplicitCode") == Some("true"),
            atom: node
                .int_field("atomRank")
                .zip(node.int_field("atomGroup"))
                .filter(|atom| atom.1 > 0),
        })
    }

    pub fn node(self) -> Metadata {
        let number = |value: u64| FieldValue::Words(value.to_smolstr());
        let fields = [
            ("line", Some(number(self.line))),
            ("column", (self.column > 0).then(|| number(self.column))),
            ("scope", Some(FieldValue::Metadata(self.scope))),
            ("inlinedAt", self.inlined_at.map(FieldValue::Metadata)),
            ("isImplicitCode", self.is_implicit.then(|| FieldValue::Words("true".into()))),
            ("atomGroup", self.atom.map(|(_, group)| number(group))),
            ("atomRank", self.atom.map(|(rank, _)| number(rank))),
        ];
        let fields =
            fields.into_iter().filter_map(|(name, value)| Some(Field { name, value: value? }));
        Metadata::node(NodeBody::Fields(NodeKind::DILocation, fields.collect()))
    }
}

/// Finds the most exact location that is true of two others.
pub struct Merger<'m, 'a>(pub &'m Body<'a>);

/// A line and a column.
type Position = (u64, u64);

impl Merger<'_, '_> {
    pub fn merge(&self, a: &Metadata, b: &Metadata) -> Option<Metadata> {
        if a == b {
            return Some(a.clone());
        }
        let (a, b) = (self.inlining_chain(a), self.inlining_chain(b));
        let frame =
            |at: &Location| (self.subprogram(at), at.inlined_at.as_ref().and_then(NodeKey::of));
        let frames: FxHashMap<_, _> =
            a.iter().enumerate().map(|(depth, at)| (frame(at), depth)).collect();
        let shared =
            b.iter().enumerate().find_map(|(depth, at)| Some((*frames.get(&frame(at))?, depth)));
        let Some((in_a, in_b)) = shared else {
            return Some(Location::anywhere_in(a.first()?.scope.clone()).node());
        };
        // From the innermost frame that both are in, inwards for as long as they agree.
        let mut merged = a[in_a].inlined_at.clone();
        for (a, b) in a[..=in_a].iter().rev().zip(b[..=in_b].iter().rev()) {
            let Some(both) = self.merge_in_frame(a, b) else { break };
            merged = Some(Location { inlined_at: merged, ..both }.node());
        }
        merged
    }

    /// A location, and the calls through which it was inlined.
    fn inlining_chain(&self, location: &Metadata) -> Vec<Location> {
        let caller = |at: &Location| Location::read(self.0, at.inlined_at.as_ref()?);
        successors(Location::read(self.0, location), caller).take(MAX_CHAIN).collect()
    }

    /// The scopes around a location up to its subprogram, each with where the path enters it.
    fn scopes<'s>(
        &'s self,
        at: &'s Location,
    ) -> impl Iterator<Item = (&'s Metadata, &'s Node, Position)> {
        let enter = |scope: &'s Metadata, inner: Position| {
            let node = self.0.module.follow(scope)?;
            let own = (node.int_field("line").unwrap_or(0), node.int_field("column").unwrap_or(0));
            Some((
                scope,
                node,
                if node.kind() == NodeKind::DILexicalBlockFile { inner } else { own },
            ))
        };
        let parent = move |&(_, node, position): &(_, &'s Node, _)| {
            enter(
                node.metadata_field("scope").filter(|_| node.kind() != NodeKind::DISubprogram)?,
                position,
            )
        };
        successors(enter(&at.scope, (at.line, at.column)), parent).take(MAX_CHAIN)
    }

    fn subprogram(&self, at: &Location) -> Option<NodeKey> {
        NodeKey::of(self.scopes(at).last()?.0)
    }

    fn file<'s>(&'s self, scope: &'s Metadata) -> Option<&'s Metadata> {
        self.0.field(scope, "file")
    }

    fn merge_in_frame(&self, a: &Location, b: &Location) -> Option<Location> {
        if a == b {
            return Some(a.clone());
        }
        let around_a = Vec::from_iter(self.scopes(a));
        let is_around_a = |scope: &Metadata| around_a.iter().any(|(other, ..)| *other == scope);
        let mut scope = self.scopes(b).find(|(scope, ..)| is_around_a(scope))?.0.clone();
        let in_one_file = |scope: &Metadata| {
            self.file(scope) == self.file(&a.scope) && self.file(&a.scope) == self.file(&b.scope)
        };
        if !in_one_file(&scope) {
            // One of them came in through an `#include` or a macro: find the place where it did.
            let (place, node, (line, column)) =
                self.scopes(b).find_map(|(scope, _, position)| {
                    let is_here = |other: &&(_, _, _)| {
                        other.2 == position && self.file(other.0) == self.file(scope)
                    };
                    let mut here = around_a.iter().filter(is_here);
                    here.clone().find(|other| other.0 == scope).or_else(|| here.next()).copied()
                })?;
            scope = if *place == scope { scope } else { reparented(node, scope)? };
            if !in_one_file(&scope) {
                return Some(Location { line, column, ..Location::anywhere_in(scope) });
            }
        }
        let line = if a.line == b.line { a.line } else { 0 };
        let column = if (a.line, a.column) == (b.line, b.column) { a.column } else { 0 };
        let atom = a.atom.into_iter().chain(b.atom).min().filter(|_| a.line == b.line);
        Some(Location {
            line,
            column,
            scope,
            inlined_at: None,
            is_implicit: a.is_implicit && b.is_implicit,
            atom,
        })
    }
}

/// A copy of a lexical block inside `parent`.
fn reparented(block: &Node, parent: Metadata) -> Option<Metadata> {
    let NodeBody::Fields(kind, mut fields) = block.body.clone() else { return None };
    fields.iter_mut().find(|field| field.name == "scope")?.value = FieldValue::Metadata(parent);
    Some(Metadata::node(NodeBody::Fields(kind, fields)))
}
