//! The tokens around a position. Only its line is lexed, so the size of its item costs nothing.

use lowerlens_db::Item;
use lowerlens_syntax::ll::Tree;
use lowerlens_syntax::{TextRange, TextSize, mir, offset};

pub(super) struct Cursor<'a> {
    pub item: Item<'a>,
    /// In the document.
    pub at: TextSize,
    /// The line as IR, with offsets from its start.
    pub line: Tree<'a>,
    /// Where the line starts in the document.
    pub start: TextSize,
}

impl<'a> Cursor<'a> {
    pub fn new(item: Item<'a>, at: TextSize) -> Self {
        let line = line_around(item.text(), at - item.start());
        Self { item, at, line: Tree::new(&item.text()[line]), start: item.start() + line.start() }
    }

    pub fn token(&self) -> Option<usize> {
        self.line.token_at(self.at - self.start)
    }

    /// The line as MIR.
    pub fn machine_tokens(&self) -> impl Iterator<Item = mir::Token> {
        mir::tokens(self.line.text, TextRange::up_to(offset(self.line.text.len())))
    }
}

/// The line of `text` that holds `at`, without its ending.
pub(super) fn line_around(text: &str, at: TextSize) -> TextRange {
    let (before, after) = text.split_at(at.into());
    let start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
    TextRange::new(offset(start), at + offset(after.find(['\n', '\r']).unwrap_or(after.len())))
}
