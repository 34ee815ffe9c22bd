//! Between a document's byte offsets and the protocol's positions.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use lowerlens_db::{Encoding, Text};
use lowerlens_syntax::{TextRange, TextSize};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tower_lsp_server::gen_lsp_types::{Location, Position, Range, Uri};

/// One version of a document, as the client addresses it. It keeps no edit waiting.
#[derive(Clone)]
pub struct Positions {
    pub uri: Uri,
    pub version: i32,
    pub text: Text,
    pub encoding: Encoding,
}

impl Positions {
    pub fn offset(&self, position: Position) -> TextSize {
        offset(&self.text, position, self.encoding)
    }

    pub fn text_range(&self, range: Range) -> TextRange {
        text_range(&self.text, range, self.encoding)
    }

    pub fn position(&self, at: TextSize) -> Position {
        let position = self.text.position(at, self.encoding);
        Position::new(position.line, position.column)
    }

    pub fn range(&self, range: TextRange) -> Range {
        Range::new(self.position(range.start()), self.position(range.end()))
    }

    pub fn location(&self, range: TextRange) -> Location {
        Location::new(self.uri.clone(), self.range(range))
    }
}

fn offset(text: &Text, position: Position, encoding: Encoding) -> TextSize {
    let position = lowerlens_db::Position { line: position.line, column: position.character };
    text.offset(position, encoding)
}

pub fn text_range(text: &Text, range: Range, encoding: Encoding) -> TextRange {
    let [start, end] = [range.start, range.end].map(|end| offset(text, end, encoding));
    TextRange::new(start.min(end), start.max(end))
}

/// `path` is absolute.
pub fn file_uri(path: &Path) -> Uri {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let path = path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), RESERVED)).into()
}

/// Nothing for a document that is no local file.
pub fn file_path(uri: &Uri) -> Option<PathBuf> {
    let uri: &str = uri.as_ref();
    let path = percent_decode_str(uri.strip_prefix("file:///")?).decode_utf8().ok()?;
    Some(if cfg!(windows) { path.into_owned() } else { format!("/{path}") }.into())
}
