//! Why there is no result.

/// A message for the user that names the cause and the next step. Only backticks mark code in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The line to blame, counted as a preview's source lines are.
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    /// No LLVM was found, it is too old, or it does not start.
    NoToolchain,
    /// The toolchain lacks a pass, a flag, a target or a processor.
    Unsupported,
    /// The stage has no meaning for this file, target or choice of options.
    Inapplicable,
    /// LLVM's parser or verifier refuses the text.
    Rejected,
    /// The text is valid, but LLVM cannot compile it.
    Backend,
    Crashed,
    /// Something else ended LLVM, as the system does when it is short of memory.
    Killed,
    /// LLVM ran out of time, memory or room for its output.
    Limit,
    Cancelled,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), line: None }
    }

    pub(crate) fn inapplicable(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Inapplicable, message)
    }

    /// Whether a pass gave up on valid text, so that an earlier stage may still work.
    pub fn is_abort(&self) -> bool {
        matches!(self.kind, FailureKind::Backend | FailureKind::Crashed)
    }

    /// Whether the same request would fail in the same way again.
    pub(crate) fn is_lasting(&self) -> bool {
        !matches!(
            self.kind,
            FailureKind::Cancelled | FailureKind::NoToolchain | FailureKind::Killed
        )
    }
}
