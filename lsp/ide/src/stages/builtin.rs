//! The built-in engine's part in each stage.

use std::sync::Arc;

use lowerlens_ir::preview::{Preview, Stage};

use super::{Config, Outcome, RunLlvm, agreement};
use crate::Subject;

pub(super) enum Builtin {
    Ready(Outcome),
}

pub(super) fn plan(_subject: Subject<'_>, _stage: &Stage, _config: &Config) -> Option<Builtin> {
    None
}

impl Builtin {
    pub(super) fn ready(&self) -> Option<Arc<Preview>> {
        let Self::Ready(outcome) = self;
        outcome.clone().ok()
    }

    pub(super) fn run(&self, _llvm: RunLlvm<'_>) -> Outcome {
        let Self::Ready(outcome) = self;
        outcome.clone()
    }

    pub(super) fn explain(&self, theirs: Arc<Preview>, llvm: RunLlvm<'_>) -> Arc<Preview> {
        self.run(llvm)
            .map_or(theirs.clone(), |ours| Arc::new(agreement::with_reasons(&theirs, &ours)))
    }
}
