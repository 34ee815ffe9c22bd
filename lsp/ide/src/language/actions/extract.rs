//! One function as a file of its own.

use lowerlens_db::Snapshot;
use lowerlens_ir::ll::Linkage;
use lowerlens_syntax::ll::{Entity, TokenKind, Tree};
use lowerlens_syntax::{EntityKind, Language, ModuleKind, Source, TextRange, TextSize};
use rustc_hash::FxHashSet;

use super::{Action, Effect};
use crate::language::edit::{self, Edit};
use crate::{Subject, stages};

/// What a header may have only in a definition. Each comes after all that a declaration needs.
const ONLY_DEFINED: [&str; 4] = ["comdat", "prefix", "prologue", "personality"];

fn subject(snapshot: &Snapshot, at: TextSize) -> Option<Subject<'_>> {
    // A dump lacks what its function needs.
    Subject::at_line(snapshot, snapshot.text().line_of(at))
        .filter(|it| !matches!(it.module.role(), ModuleKind::Dump(_)))
}

pub(super) fn offered(snapshot: &Snapshot, at: TextSize) -> Option<Action> {
    let name = subject(snapshot, at)?.extent().name?;
    let title = format!("Extract @{} as a standalone reproducer", stages::short_name(&name));
    Some(Action { title, fixes: None, effect: Effect::Reproducer })
}

/// The function at `at` with all that it needs, and with its callees as declarations.
pub fn reproducer(snapshot: &Snapshot, at: TextSize) -> Result<(crate::Extent, String), String> {
    let subject = subject(snapshot, at).ok_or("this line is in no function")?;
    let text = subject.for_llvm().standalone(&subject.module).map_err(|failure| failure.message)?;
    if subject.module.language() == Language::Mir {
        return Ok((subject.extent(), text));
    }
    let tree = Tree::new(&text);
    // An alias and an ifunc need a definition.
    let is_alias = |it: &&Entity| {
        it.kind == EntityKind::Global
            && it.tokens.clone().any(|token| matches!(tree.spelling(token), "alias" | "ifunc"))
    };
    let mut kept: FxHashSet<_> = tree
        .entities
        .iter()
        .filter(is_alias)
        .flat_map(|it| it.tokens.clone())
        .filter_map(|it| tree.symbol(it))
        .collect();
    kept.extend(subject.function.and_then(|(_, entity)| entity.symbol.clone()));
    let stubs = tree.entities.iter().filter(|it| {
        text[tree.range(it.tokens.clone())].ends_with(" { unreachable }")
            && tree.defined_symbol(it).is_some_and(|it| !kept.contains(&it))
    });
    let edits: Vec<_> = stubs.filter_map(|stub| declared(&tree, stub)).flatten().collect();
    Ok((subject.extent(), edit::apply(&text, &edits)))
}

/// An empty body would let passes conclude that the call never happens.
fn declared(tree: &Tree<'_>, stub: &Entity) -> Option<[Edit; 2]> {
    let (first, open) = (stub.tokens.start, stub.body.as_ref()?.open);
    let has_linkage = tree.spelling(first + 1).parse::<Linkage>().is_ok();
    let ends = |&token: &usize| {
        tree.kind(token) == TokenKind::MetadataName || ONLY_DEFINED.contains(&tree.spelling(token))
    };
    let end = (stub.name?..open).find(ends).unwrap_or(open);
    let rest =
        TextRange::new(tree.tokens[end - 1].range.end(), tree.range(stub.tokens.clone()).end());
    Some([
        Edit::replace(tree.range(first..first + 1 + usize::from(has_linkage)), "declare"),
        Edit::replace(rest, ""),
    ])
}
