//! What a pass over IR returns, and how that becomes a preview.

use lowerlens_ir::ll::{Arg, Function, Inst};

/// The result of a pass over one function.
#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    /// `None` if the pass changed nothing. Otherwise an edited clone of the source function, in
    /// which every source instruction has kept its index.
    pub function: Option<Function>,
    /// Each new instruction's sources, besides the one in its `InstData::source`.
    pub origins: Vec<Origin>,
    pub remarks: Vec<Remark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub new: Inst,
    pub old: Inst,
    /// As `Link::inferred`.
    pub inferred: bool,
}

/// A `Reason` that is tied to a part of the source function instead of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub at: Anchor,
    pub text: String,
    pub figure: Vec<String>,
    pub blame: Option<Anchor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Arg(Arg),
    Inst(Inst),
}

impl From<Inst> for Anchor {
    fn from(inst: Inst) -> Self {
        Self::Inst(inst)
    }
}

impl Remark {
    pub fn new(at: Inst, text: impl Into<String>) -> Self {
        Self { at: at.into(), text: text.into(), figure: Vec::new(), blame: None }
    }
}
