//! Quoted strings.

use std::borrow::Cow;
use std::fmt;

use smol_str::SmolStr;

/// The text between a string's quotes, escapes and all. LLVM's strings are bytes, not UTF-8, and
/// most are only ever printed again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Quoted(SmolStr);

impl Quoted {
    pub fn new(as_written: &str) -> Self {
        Self(SmolStr::new(as_written))
    }

    pub fn as_written(&self) -> &str {
        &self.0
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        lowerlens_syntax::unescape(&self.0)
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0)
    }
}
