//! Names, freed from their spelling: `%x`, `%"x"` and `%"\78"` are one name.

use std::borrow::Cow;
use std::fmt::{self, Write};

use smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Name {
    Number(u32),
    /// Without quotes, and escaped as LLVM prints it, since a name need not be UTF-8.
    Text(SmolStr),
}

impl Name {
    /// Reads what follows a sigil or precedes a label's colon: `7`, `x` or `"a b"`.
    #[inline]
    pub fn parse(spelling: &str) -> Self {
        let text = match spelling.as_bytes().first() {
            Some(b'"') => spelling[1..].strip_suffix('"').unwrap_or(&spelling[1..]),
            Some(b'0'..=b'9') => match spelling.parse() {
                Ok(number) => return Self::Number(number),
                Err(_) => spelling,
            },
            _ => spelling,
        };
        if is_all(text, is_printed_plainly) {
            Self::Text(text.into())
        } else {
            Self::Text(escape(&unescape(text)).into())
        }
    }

    /// As people write it outside the file, on a command line or in a list.
    pub fn unquoted(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => str::from_utf8(&unescape(text)).unwrap_or(text).to_owned(),
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Number(_) => None,
            Self::Text(text) => Some(text),
        }
    }
}

/// The spelling after a sigil, quoted where it must be.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = |byte: u8| {
            byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'.') | (byte == b'_')
        };
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text)
                if text.starts_with(|c: char| !c.is_ascii_digit()) && is_all(text, is_bare) =>
            {
                f.write_str(text)
            }
            Self::Text(text) => write!(f, "\"{text}\""),
        }
    }
}

/// The separate sets of names at the top level of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Global,
    Type,
    Comdat,
    /// Nodes, which are numbered, and named metadata.
    Metadata,
    Attributes,
    Summary,
    /// The bodies in a `.mir` file, each named as the global that it implements.
    MachineFunction,
}

impl Space {
    pub fn sigil(self) -> char {
        match self {
            Self::Global | Self::MachineFunction => '@',
            Self::Type => '%',
            Self::Comdat => '$',
            Self::Metadata => '!',
            Self::Attributes => '#',
            Self::Summary => '^',
        }
    }
}

/// A name at the top level of a module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol {
    pub space: Space,
    pub name: Name,
}

impl Symbol {
    /// `name` is as YAML gives it, with no escapes.
    pub(crate) fn of_machine_function(name: &str) -> Self {
        Self::new(Space::MachineFunction, Name::Text(escape(name.as_bytes()).into()))
    }

    #[inline]
    pub fn new(space: Space, name: Name) -> Self {
        Self { space, name }
    }

    /// Whether a second definition adds to the first, rather than being an error.
    pub fn may_be_redefined(&self) -> bool {
        match (self.space, &self.name) {
            (Space::Attributes | Space::Summary, _) | (Space::Metadata, Name::Text(_)) => true,
            // `@""` is no name at all.
            (space, name) => space == Space::Global && name.as_text() == Some(""),
        }
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.space.sigil(), self.name)
    }
}

/// With no early exit, so that it takes a mangled name many bytes at a time.
#[inline]
fn is_all(text: &str, holds: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & holds(byte))
}

#[inline]
fn is_printed_plainly(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')
}

/// The bytes that the inside of a quoted string stands for.
pub fn unescape(text: &str) -> Cow<'_, [u8]> {
    let mut rest = text.as_bytes();
    if !rest.contains(&b'\\') {
        return Cow::Borrowed(rest);
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => match (digit(high), digit(low)) {
                (Some(high), Some(low)) => (high << 4 | low, 3),
                _ => (first, 1),
            },
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Cow::Owned(bytes)
}

/// The inside of the quoted string that LLVM prints for `bytes`.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b'\\' => text.push_str("\\\\"),
            _ if is_printed_plainly(byte) => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02X}"),
        }
    }
    text
}
