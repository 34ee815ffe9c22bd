//! Work for LLVM, as plain data that outlives the document it was planned from.

use lowerlens_ir::preview::{NamedStage, Stage};
use lowerlens_syntax::{Language, Source};

use crate::slice::{Need, Slice};
use crate::target::flags::is_safe_pipeline;
use crate::{Failure, Key, Options, Reach, Subject, Target};

/// Passes that read one function at a time. Any other pipeline is given the whole module.
const FUNCTION_PASSES: &str = "adce aggressive-instcombine bdce correlated-propagation dce dse \
    early-cse gvn indvars infer-address-spaces instcombine instsimplify jump-threading lcssa licm \
    load-store-vectorizer loop-rotate loop-simplify loop-unroll loop-vectorize mem2reg memcpyopt \
    reassociate scalarizer sccp simplifycfg sink slp-vectorizer sroa structurizecfg vector-combine \
    verify";

/// What every kind of job holds.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub slice: Slice,
    pub target: Target,
    pub options: Options,
    pub key: Key,
}

impl Plan {
    pub fn new(
        slice: Slice,
        target: Target,
        options: &Options,
        task: impl std::hash::Hash,
    ) -> Self {
        let key = Key::of((task, &slice.text, slice.language, &slice.focus, &target, options));
        Self { slice, target, options: options.clone(), key }
    }
}

/// One stage of one function or module.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) stage: Stage,
    pub(crate) plan: Plan,
    pub(crate) isolates: bool,
}

impl Job {
    /// Starts no process. Fails if the stage has no meaning for this file or target.
    pub fn plan(
        source: &dyn Source,
        stage: Stage,
        subject: Subject,
        options: &Options,
    ) -> Result<Self, Failure> {
        use NamedStage::*;
        let target = match stage {
            Stage::Named(Sroa) if options.run.is_none() => Target::of_file(source),
            Stage::Named(Run) => Target::of_run(source, subject, options.run)?,
            _ => Target::choose(source, subject, options)?,
        };
        check_applies(&stage, source.language(), &target)?;
        let need_of = |pipeline: &str| {
            let is_local = |pass| FUNCTION_PASSES.split(' ').any(|known| known == pass);
            let is_local = source.language() == Language::Mir || pipeline.split(',').all(is_local);
            if is_local { Need::Function } else { Need::Module }
        };
        let need = match &stage {
            Stage::Named(Sroa | Uniformity | UndefPhi) => Need::Function,
            Stage::Named(Asm | Cost | Pressure) => Need::Assembly(&target),
            Stage::Named(Run) => match &target.run {
                Some(run) if run.is_opt => need_of(run.value("passes").unwrap_or_default()),
                _ => Need::Assembly(&target),
            },
            Stage::Named(_) => Need::Selection(&target),
            Stage::Pass(name) if name.contains('@') => passes_need(&target, options),
            Stage::Pass(pipeline) => need_of(pipeline),
        };
        let plan = Plan::new(Slice::cut(source, subject, need)?, target, options, &stage);
        Ok(Self { stage, plan, isolates: false })
    }

    /// LLVM's part of the built-in bank stages on a `.ll` file: the `.mir` file that they start from.
    /// Instructions that GlobalISel cannot compile give way to stand-ins, which a note says.
    pub fn before_banks(
        source: &dyn Source,
        subject: Subject,
        options: &Options,
    ) -> Result<Self, Failure> {
        let target = Target::choose(source, subject, options)?;
        check_applies(&NamedStage::Regbank.into(), source.language(), &target)?;
        let slice = Slice::cut(source, subject, Need::Selection(&target))?;
        let (stage, options) = (
            Stage::from(NamedStage::RegbankRules),
            Options { text_only: false, ..options.clone() },
        );
        Ok(Self { plan: Plan::new(slice, target, &options, &stage), stage, isolates: false })
    }

    /// Turns a job from [`Self::before_banks`] into one for the instructions that `llc` folds away
    /// there, each on its own.
    #[must_use]
    pub fn isolating(mut self) -> Self {
        self.plan.key = Key::of((self.plan.key, "isolating"));
        Self { isolates: true, ..self }
    }

    /// Equal keys give equal results on one toolchain. Edits outside the slice leave it as it is.
    pub fn key(&self) -> Key {
        self.plan.key
    }

    pub fn target(&self) -> &Target {
        &self.plan.target
    }

    pub fn reach(&self) -> Reach {
        self.plan.slice.reach
    }
}

pub(crate) fn passes_need<'a>(target: &'a Target, options: &Options) -> Need<'a> {
    if options.pipeline.is_some() { Need::Module } else { Need::Assembly(target) }
}

pub(crate) fn check_pipeline(pipeline: &str) -> Result<(), Failure> {
    if is_safe_pipeline(pipeline) {
        return Ok(());
    }
    let message =
        format!("`{pipeline}` may read or write files, so it is not run; use `opt` itself");
    Err(Failure::inapplicable(message))
}

fn check_applies(stage: &Stage, language: Language, target: &Target) -> Result<(), Failure> {
    use NamedStage::*;
    let named = match stage {
        Stage::Named(named) => named,
        Stage::Pass(pipeline) => {
            return check_pipeline(pipeline.split('@').next().unwrap_or_default());
        }
    };
    let problem = match named {
        RegbankRules => "has no counterpart in LLVM; use the built-in engine".to_owned(),
        Sroa | UndefPhi | DagBuilt | DagCombined | DagTypes | DagLegal
            if language == Language::Mir =>
        {
            "works on LLVM IR, and this is Machine IR; try `regbank`, `run` or `asm`".to_owned()
        }
        UndefPhi | Regbank | RegbankCombiner | Cost | Pressure if !target.is_amdgcn() => {
            format!(
                "is for AMDGPU, and the target is `{}`; choose a GPU such as `gfx942`",
                target.triple
            )
        }
        Run if target.run.is_none() => {
            "needs a RUN line with `opt` or `llc`, and the file has none".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Failure::inapplicable(format!("the stage `{stage}` {problem}")))
}
