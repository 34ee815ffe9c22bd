//! A problem at a place in an item.

use crate::{Symbol, TextRange};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub range: TextRange,
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub related: Vec<Related>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A diagnostic's stable, kebab-case name. Each checker declares its own as constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Code(pub &'static str);

impl Code {
    pub const SYNTAX: Self = Self("syntax");
    pub const DUPLICATE: Self = Self("duplicate-definition");
    /// A value, block or register that its function does not define.
    pub const UNDEFINED_LOCAL: Self = Self("undefined-local");
    /// A global, type, comdat or metadata node that its module does not define.
    pub const UNDEFINED_SYMBOL: Self = Self("undefined-symbol");
}

/// Another place that explains a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    pub place: Place,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the same item.
    Here(TextRange),
    /// Wherever the module defines this name.
    Definition(Symbol),
}

impl Diagnostic {
    pub fn new(
        severity: Severity,
        code: Code,
        range: TextRange,
        message: impl Into<String>,
    ) -> Self {
        Self { range, severity, code, message: message.into(), related: Vec::new() }
    }

    pub fn error(code: Code, range: TextRange, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, range, message)
    }

    pub fn warning(code: Code, range: TextRange, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, range, message)
    }

    #[must_use]
    pub fn with_related(mut self, place: Place, message: impl Into<String>) -> Self {
        self.related.push(Related { place, message: message.into() });
        self
    }
}
