//! A document's text, and positions in it as editors count them.

use lowerlens_syntax::{TextRange, TextSize, offset};
use ropey::{Rope, RopeSlice};

/// What a column counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
    /// Code points, which is also how a terminal's user counts.
    Utf32,
}

/// Both count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// Cloning is cheap, and a clone keeps no edit waiting.
#[derive(Clone, Debug)]
pub struct Text(pub(crate) Rope);

impl Text {
    pub fn end(&self) -> TextSize {
        offset(self.0.len_bytes())
    }

    pub fn slice(&self, range: TextRange) -> String {
        self.0.byte_slice(usize::from(range.start())..usize::from(range.end())).into()
    }

    pub fn line_of(&self, at: TextSize) -> u32 {
        self.0.byte_to_line(at.min(self.end()).into()) as u32
    }

    /// A line without its ending. Past the last line, the empty range at the end of the text.
    pub fn line_range(&self, line: u32) -> TextRange {
        let Some(content) = self.content(line) else { return TextRange::empty(self.end()) };
        TextRange::at(offset(self.0.line_to_byte(line as usize)), offset(content.len_bytes()))
    }

    /// A position past the end of its line or of the text stands for that end, and one inside a
    /// character for the character's start.
    pub fn offset(&self, position: Position, encoding: Encoding) -> TextSize {
        let Some(line) = self.content(position.line) else { return self.end() };
        let column = position.column as usize;
        let characters = match encoding {
            Encoding::Utf8 => line.byte_to_char(column.min(line.len_bytes())),
            Encoding::Utf16 => line.utf16_cu_to_char(column.min(line.len_utf16_cu())),
            Encoding::Utf32 => column.min(line.len_chars()),
        };
        offset(self.0.line_to_byte(position.line as usize) + line.char_to_byte(characters))
    }

    pub fn position(&self, at: TextSize, encoding: Encoding) -> Position {
        let at = usize::from(at.min(self.end()));
        let line = self.0.byte_to_line(at);
        let start = self.0.line_to_byte(line);
        let units = |at| match encoding {
            Encoding::Utf8 => at,
            Encoding::Utf16 => self.0.char_to_utf16_cu(self.0.byte_to_char(at)),
            Encoding::Utf32 => self.0.byte_to_char(at),
        };
        Position { line: line as u32, column: (units(at) - units(start)) as u32 }
    }

    /// The one edit that turns this text into `new`: what to replace, and with what.
    pub fn difference<'a>(&self, new: &'a str) -> (TextRange, &'a str) {
        let same = |(a, b): &(u8, u8)| a == b;
        let start =
            new.floor_char_boundary(self.0.bytes().zip(new.bytes()).take_while(same).count());
        let old_rest = self.0.byte_slice(start..);
        let backwards = old_rest.bytes_at(old_rest.len_bytes()).reversed();
        let kept = backwards.zip(new[start..].bytes().rev()).take_while(same).count();
        let end = new.ceil_char_boundary(new.len() - kept);
        (TextRange::new(offset(start), self.end() - offset(new.len() - end)), &new[start..end])
    }

    fn content(&self, line: u32) -> Option<RopeSlice<'_>> {
        let line = self.0.get_line(line as usize)?;
        let ending = line.bytes_at(line.len_bytes()).reversed();
        let ending = ending.take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        Some(line.byte_slice(..line.len_bytes() - ending))
    }
}
