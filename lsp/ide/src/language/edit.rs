//! Changes to a document, in its own line endings and indentation.

use lowerlens_db::Item;
use lowerlens_syntax::{EntityKind, TextRange, TextSize, lines};

use super::cursor::line_around;

/// The edits of one change never overlap, and those that start together apply in their order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: TextRange,
    pub text: String,
}

impl Edit {
    pub(super) fn replace(range: TextRange, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub(super) fn insert(at: TextSize, text: impl Into<String>) -> Self {
        Self::replace(TextRange::empty(at), text)
    }
}

pub(super) fn sorted(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by_key(|edit| (edit.range.start(), edit.range.end()));
    edits
}

/// `text` after the edits of one change, which are in order.
pub fn apply(text: &str, edits: &[Edit]) -> String {
    let (mut result, mut done) = (String::with_capacity(text.len()), TextSize::new(0));
    for edit in edits {
        result += &text[TextRange::new(done, edit.range.start())];
        result += &edit.text;
        done = edit.range.end();
    }
    result + &text[usize::from(done)..]
}

/// How the document's first line ends.
pub(super) fn line_ending(item: Item<'_>) -> String {
    let text = item.module.snapshot().text();
    let ending = text.slice(TextRange::new(text.line_range(0).end(), text.line_range(1).start()));
    if ending.is_empty() { "\n".into() } else { ending }
}

pub(super) fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A line ending, and the indentation of the item's line that holds `at`.
pub(super) fn break_like(item: Item<'_>, at: TextSize) -> String {
    line_ending(item) + indentation(&item.text()[line_around(item.text(), at)])
}

/// `text` for a place at the item's own indentation, which in a `.mir` file is not zero.
pub(super) fn indented(item: Item<'_>, text: &str) -> String {
    let (ending, indent) = (line_ending(item), indentation(item.text()));
    let line = |(index, line): (usize, &str)| match line.trim_end_matches(['\n', '\r']) {
        line if index == 0 || line.is_empty() => line.to_owned(),
        line => format!("{indent}{line}"),
    };
    lines(text).enumerate().map(line).collect::<Vec<_>>().join(&ending)
}

/// Adds top-level lines after the item's function, or before one that is not closed yet.
pub(super) fn beside_function(item: Item<'_>, text: &str) -> Edit {
    let function = item.outline().entities.iter().find(|it| it.kind == EntityKind::Function);
    let (ending, indent) = (line_ending(item), indentation(item.text()));
    let text = format!("{indent}{}", indented(item, text));
    match function.filter(|it| item.text()[it.range].ends_with('}')) {
        Some(function) => {
            let end = line_around(item.text(), function.range.end()).end();
            Edit::insert(item.start() + end, format!("{ending}{ending}{text}"))
        }
        None => Edit::insert(item.start(), format!("{text}{ending}{ending}")),
    }
}
