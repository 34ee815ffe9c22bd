//! Lines as LSP and LLVM's lexer see them: each ends in `\n`, `\r\n` or a lone `\r`.

use crate::{TextRange, TextSize, offset};

/// The lines of `text`, each with its ending.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let length = match memchr::memchr2(b'\n', b'\r', bytes) {
            Some(end) if bytes[end..].starts_with(b"\r\n") => end + 2,
            Some(end) => end + 1,
            None => bytes.len(),
        };
        let line;
        (line, text) = text.split_at(length);
        (length > 0).then_some(line)
    })
}

/// Converts between offsets and line numbers, which count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineIndex {
    starts: Vec<TextSize>,
    end: TextSize,
}

impl LineIndex {
    pub fn new(text: &str) -> Self {
        let mut starts = vec![offset(0)];
        let mut end = offset(0);
        for line in lines(text) {
            end += offset(line.len());
            if line.ends_with(['\n', '\r']) {
                starts.push(end);
            }
        }
        Self { starts, end }
    }

    pub fn line(&self, at: TextSize) -> u32 {
        self.starts.partition_point(|&start| start <= at) as u32 - 1
    }

    /// The line with its ending. Past the last line, the empty range at the end of the text.
    pub fn range(&self, line: u32) -> TextRange {
        let start = |line: usize| self.starts.get(line).copied().unwrap_or(self.end);
        TextRange::new(start(line as usize), start(line as usize + 1))
    }

    /// The number of line endings, which is how far the next item's first line lies from this one's.
    pub fn breaks(&self) -> u32 {
        self.starts.len() as u32 - 1
    }
}
