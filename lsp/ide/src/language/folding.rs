//! What can be folded: modules, functions, blocks, YAML keys, and runs of comments, checks and metadata.

use lowerlens_db::{Item, Snapshot};
use lowerlens_syntax::{ItemKind, LineIndex, ModuleKind, TextRange, TextSize, lines, mir, offset};

use super::checks::Checks;
use super::symbols;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fold {
    /// It stays in view.
    pub first_line: u32,
    pub last_line: u32,
    pub is_comment: bool,
}

/// In order of their first lines, of which no two share one.
pub fn folds(snapshot: &Snapshot) -> Vec<Fold> {
    let text = snapshot.text();
    let fold = |start: TextSize, end: TextSize| Fold {
        first_line: text.line_of(start),
        last_line: text.line_of(end - offset(1)),
        is_comment: false,
    };
    let checks = Checks::of(snapshot);
    let mut folds = snapshot.flat_map_items(|item| of_item(item, checks.as_ref()));
    for module in snapshot.modules() {
        if matches!(module.role(), ModuleKind::Part(_) | ModuleKind::Dump(_)) {
            folds.push(fold(module.range().start(), module.range().end()));
        }
        let items: Vec<_> = module.items().collect();
        for run in items.chunk_by(|a, b| a.kind() == b.kind()) {
            if let [first, .., last] | [first @ last] = run
                && first.kind() == ItemKind::Metadata
            {
                folds
                    .push(fold(first.start(), last.start() + offset(last.text().trim_end().len())));
            }
        }
    }
    folds.retain(|fold| fold.first_line < fold.last_line);
    folds.sort_unstable_by_key(|fold| (fold.first_line, !fold.last_line));
    folds.dedup_by_key(|fold| fold.first_line);
    folds
}

fn of_item(item: Item<'_>, checks: Option<&Checks>) -> Vec<Fold> {
    let text = item.text();
    let mut ranges: Vec<TextRange> = match item.kind() {
        ItemKind::Function | ItemKind::Globals => {
            item.outline().entities.iter().map(|it| it.range).collect()
        }
        ItemKind::MachineFunction => {
            let tree = mir::Tree::new(text);
            let keys = tree
                .yaml
                .root(text)
                .children()
                .filter_map(|it| Some(it.key_range()?.cover(it.range())));
            keys.chain(item.outline().entities.iter().map(|it| it.range)).collect()
        }
        ItemKind::Wrapper => Vec::new(),
        _ => return Vec::new(),
    };
    if symbols::shows_blocks(item.module.snapshot()) {
        ranges.extend(symbols::labelled_blocks(item).into_iter().map(|(_, block)| block));
    }
    let (index, first) = (LineIndex::new(text), item.line());
    let fold = |range: TextRange| {
        let end = range.start() + offset(text[range].trim_end().len());
        // A closing brace on a line of its own stays in view.
        let is_brace = text[index.range(index.line(end))].trim() == "}";
        Fold {
            first_line: first + index.line(range.start()),
            last_line: (first + index.line(end)).saturating_sub(is_brace.into()),
            is_comment: false,
        }
    };
    let is_comment = |line: &str| {
        line.trim_start().starts_with(';') || !item.kind().is_ir() && line.starts_with('#')
    };
    let mut directives = checks.into_iter().flat_map(|it| it.directives(item)).peekable();
    let comments = (0..).zip(lines(text)).filter_map(|(line, text)| {
        let directive = directives.next_if(|it| it.line == line);
        is_comment(text).then_some((first + line, directive))
    });
    let comments: Vec<_> = comments.collect();
    // Checks fold apart from other comments, and anew from each label.
    let runs = comments.chunk_by(|(above, previous), (line, directive)| {
        above + 1 == *line
            && previous.is_some() == directive.is_some()
            && !directive.as_ref().is_some_and(|it| it.is_label)
    });
    let runs = runs.map(|run| Fold {
        first_line: run[0].0,
        last_line: run[run.len() - 1].0,
        is_comment: true,
    });
    ranges.into_iter().map(fold).chain(runs).filter(|it| it.first_line < it.last_line).collect()
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::language::fixture::{DEBUG_INFO, Fixture, MIR};

    fn render(source: &str) -> String {
        let lines: Vec<_> = source.trim_start().lines().map(str::trim).collect();
        let each = folds(&Fixture::new(source).snapshot).into_iter();
        each.map(|it| {
            format!("{} … {}\n", lines[it.first_line as usize], lines[it.last_line as usize])
        })
        .collect()
    }

    #[test]
    fn both_languages() {
        expect![[r#"
            ; a … ; b
            define i32 @f() !dbg !2 { … ret i32 %b, !dbg !5
            !llvm.dbg.cu = !{!0} … !6 = !{i32 2, !"Debug Info Version", i32 3}
            define void @f(ptr %p) { … ret void
            entry: … ret void
            --- … ...
            registers: … - { id: 0, class: _ }
            stack: … - { id: 0, size: 4 }
            body: | … G_BR %bb.0
            bb.0.entry: … G_BR %bb.0
        "#]]
        .assert_eq(&(render(&format!("; a\n; b{DEBUG_INFO}")) + &render(MIR)));
    }
}
