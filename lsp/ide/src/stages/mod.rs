//! Which engine answers for a stage. LLVM is the judge: its output is shown where it has one, with
//! the built-in reasons wherever the two agree.

mod agreement;
mod builtin;
mod regbank;

use std::fmt::Display;
use std::sync::Arc;

use lowerlens_db::{Declined, Item};
use lowerlens_ir::preview::{NamedStage, Preview, Stage};
use lowerlens_llvm::{Failure, FailureKind, Job, Options, Target};
use lowerlens_syntax::{Code, Language, ModuleKind, PlainSource, TextRange};

use self::builtin::Builtin;
pub use self::builtin::processor;
pub use lowerlens_passes::dag::explain as explain_dag;

use crate::Subject;
use crate::markup::{Syntax, sentence};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EngineChoice {
    #[default]
    Auto,
    Builtin,
    Llvm,
}

/// The user's choices for one document.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub engine: EngineChoice,
    pub options: Options,
}

impl Config {
    /// The options for work that only LLVM can do.
    pub fn needing_llvm(&self, work: impl Display) -> Result<&Options, Failure> {
        if self.engine == EngineChoice::Builtin { Err(no_builtin(work)) } else { Ok(&self.options) }
    }

    /// `pipeline` is `O0` to `O3`, `Os`, `Oz`, or what `opt -passes` takes.
    #[must_use]
    pub fn with_pipeline(mut self, pipeline: Option<&str>) -> Self {
        let pipeline = pipeline.filter(|pipeline| !pipeline.is_empty());
        let level = pipeline
            .and_then(|it| it.strip_prefix('O'))
            .filter(|it| ["0", "1", "2", "3", "s", "z"].contains(it));
        self.options.opt_level = level.map(|level| level.parse().unwrap_or(2));
        self.options.pipeline =
            level.map(|level| format!("default<O{level}>")).or(pipeline.map(str::to_owned));
        self
    }
}

pub type Outcome = Result<Arc<Preview>, Failure>;

/// Runs a job to its end. The server provides it.
pub type RunLlvm<'a> = &'a (dyn Fn(&Job) -> Outcome + Sync);

/// One stage of one subject, with all that it needs from the document.
pub struct Plan {
    pub stage: Stage,
    job: Option<Result<Job, Failure>>,
    builtin: Option<Builtin>,
    wants_reasons: bool,
    /// Better placed than LLVM's, which a missing quote can send to the end of the file.
    first_error: Option<Failure>,
}

/// What a stage gave.
#[derive(Clone, Debug)]
pub struct Answer {
    pub preview: Arc<Preview>,
    /// Where LLVM aborts and `preview` is ours: the latest stage that LLVM does get through.
    pub stand_in: Option<Arc<Preview>>,
}

/// One instruction of a function.
#[derive(Clone, Copy)]
pub struct Instruction {
    /// In the document.
    pub range: TextRange,
    /// Counted from the function's first line, as previews do.
    pub line: u32,
}

impl Plan {
    pub fn new(subject: Subject<'_>, stage: Stage, config: &Config) -> Self {
        Self::of_part(subject, stage, config, None)
    }

    /// Our side alone, for [`Self::judge`].
    pub fn of_instruction(
        function: Subject<'_>,
        stage: NamedStage,
        config: &Config,
        instruction: Instruction,
    ) -> Self {
        let config = Config { engine: EngineChoice::Builtin, ..config.clone() };
        Self::of_part(function, stage.into(), &config, Some(instruction))
    }

    fn of_part(
        subject: Subject<'_>,
        stage: Stage,
        config: &Config,
        only: Option<Instruction>,
    ) -> Self {
        if let Some(failure) = partial_dump(subject) {
            return Self {
                stage,
                job: Some(Err(failure)),
                builtin: None,
                first_error: None,
                wants_reasons: false,
            };
        }
        let builtin = match config.engine {
            EngineChoice::Llvm => None,
            _ => Builtin::plan(subject, &stage, &config.options, only),
        };
        let is_ours_alone = stage == NamedStage::RegbankRules.into() && builtin.is_some();
        let job = (config.engine != EngineChoice::Builtin && !is_ours_alone).then(|| {
            Job::plan(&subject.module, stage.clone(), subject.for_llvm(), &config.options)
        });
        let first_error = subject.function.and_then(|(item, _)| {
            Some(builtin::failure(Declined::Invalid(item.first_error()?.clone()), item.text()))
        });
        // LLVM's DAG comes with our reasons already, from `explain_dag`.
        let is_explained = matches!(stage, Stage::Named(stage) if is_dag(stage));
        let wants_reasons = !config.options.text_only && !is_explained;
        Self { stage, job, builtin, first_error, wants_reasons }
    }

    /// Our own answer, if it is there before LLVM has run.
    pub fn early(&self) -> Option<Answer> {
        Some(self.builtin.as_ref()?.ready()?.into())
    }

    /// Blocks while LLVM runs.
    pub fn run(&self, llvm: RunLlvm<'_>) -> Result<Answer, Failure> {
        let theirs =
            self.job.as_ref().map(|job| job.as_ref().map_err(Failure::clone).and_then(llvm));
        self.answer(theirs, llvm)
    }

    /// The answer, given what LLVM said of the whole function if it was asked.
    pub fn judge(&self, theirs: Option<Outcome>) -> Result<Answer, Failure> {
        self.answer(theirs, &|_| Err(no_builtin(&self.stage)))
    }

    fn answer(&self, theirs: Option<Outcome>, llvm: RunLlvm<'_>) -> Result<Answer, Failure> {
        let ours = || self.builtin.as_ref().map(|builtin| builtin.run(llvm));
        let Some(theirs) = theirs else {
            return ours().unwrap_or_else(|| Err(no_builtin(&self.stage))).map(Answer::from);
        };
        match theirs {
            Ok(theirs) if theirs.stage == self.stage => {
                match self.wants_reasons.then(ours).flatten() {
                    Some(Ok(ours)) => Ok(Arc::new(agreement::with_reasons(&theirs, &ours)).into()),
                    _ => Ok(theirs.into()),
                }
            }
            Ok(stand_in) => Ok(match ours() {
                Some(Ok(preview)) => Answer { preview, stand_in: Some(stand_in) },
                _ => stand_in.into(),
            }),
            // What LLVM rejects has no result, and neither has a stage that does not apply.
            Err(failure) => match failure.kind {
                FailureKind::Rejected => Err(self.first_error.clone().unwrap_or(failure)),
                FailureKind::Inapplicable | FailureKind::Cancelled => Err(failure),
                _ => match ours() {
                    Some(Ok(ours)) => {
                        let mut ours = Arc::unwrap_or_clone(ours);
                        if !ours.notes.iter().any(|note| note.contains(&failure.message)) {
                            ours.notes
                                .push(sentence(&format!("LLVM's result is missing: {failure}")));
                        }
                        Ok(Arc::new(ours).into())
                    }
                    Some(Err(ours)) if ours.kind == FailureKind::Rejected => Err(ours),
                    _ => Err(failure),
                },
            },
        }
    }
}

impl From<Arc<Preview>> for Answer {
    fn from(preview: Arc<Preview>) -> Self {
        Self { preview, stand_in: None }
    }
}

impl Answer {
    /// What the reader must know, with why LLVM's own result is missing.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.preview.notes.clone();
        // The stand-in's last note is about its own text.
        for note in
            self.stand_in.iter().flat_map(|it| it.notes.split_last().map_or(&[][..], |it| it.1))
        {
            notes.extend((!notes.contains(note)).then(|| note.clone()));
        }
        notes
    }
}

/// The smallest input on which every stage has something to do.
pub const SAMPLE: &str = "define i32 @f(i32 %a) {\n  %b = add i32 %a, 1\n  ret i32 %b\n}\n";

/// A job that fails if `llc` cannot compile for a target at all.
pub fn trial(target: &Target) -> Result<Job, Failure> {
    let (triple, cpu) = (Some(target.triple.clone()), target.cpu.clone());
    let options = Options { triple, cpu, text_only: true, ..Options::default() };
    let source = PlainSource::new(SAMPLE, Language::Ir);
    Job::plan(&source, NamedStage::Asm.into(), lowerlens_llvm::Subject::Module, &options)
}

/// A pass's dump of one function mentions types and globals that it does not show.
fn partial_dump(Subject { module, .. }: Subject<'_>) -> Option<Failure> {
    let lacks_names =
        |item: Item<'_>| item.diagnostics().iter().any(|it| it.code == Code::UNDEFINED_SYMBOL);
    let message = "this dump lacks the rest of its module; add `-print-module-scope` to the command that wrote it";
    (matches!(module.role(), ModuleKind::Dump(_)) && module.items().any(lacks_names))
        .then(|| Failure::new(FailureKind::Unsupported, message))
}

fn no_builtin(stage: impl Display) -> Failure {
    let message = format!("only LLVM can show `{stage}` here; choose the engine `auto` or `llvm`");
    Failure::new(FailureKind::Inapplicable, message)
}

pub fn stage_title(stage: &Stage) -> &str {
    match stage {
        Stage::Named(named) => title(*named),
        Stage::Pass(name) => name,
    }
}

/// A name cut to fit a menu: mangled ones run to hundreds of characters.
pub fn short_name(name: &str) -> String {
    match name.char_indices().nth(40) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

pub fn title(stage: NamedStage) -> &'static str {
    match stage {
        NamedStage::Asm => "Assembly",
        NamedStage::Sroa => "SROA",
        NamedStage::Uniformity => "Uniformity",
        NamedStage::UndefPhi => "Undef-phi rewriting",
        NamedStage::DagBuilt => "SelectionDAG as built",
        NamedStage::DagCombined => "SelectionDAG after the first combine",
        NamedStage::DagTypes => "SelectionDAG after type legalization",
        NamedStage::DagLegal => "SelectionDAG after legalization",
        NamedStage::RegbankRules => "Register banks before their combiner",
        NamedStage::Regbank => "Register banks",
        NamedStage::RegbankCombiner => "Register-bank combiner",
        NamedStage::Cost => "Cost",
        NamedStage::Pressure => "Register pressure",
        NamedStage::Run => "RUN line",
    }
}

pub fn is_dag(stage: NamedStage) -> bool {
    use NamedStage::*;
    matches!(stage, DagBuilt | DagCombined | DagTypes | DagLegal)
}

/// The stages of a file in this language, the most wanted first.
pub fn of_language(language: Language) -> &'static [NamedStage] {
    use NamedStage::*;
    match language {
        Language::Ir => &[
            Asm,
            Sroa,
            Uniformity,
            UndefPhi,
            DagBuilt,
            DagCombined,
            DagTypes,
            DagLegal,
            RegbankRules,
            Regbank,
            RegbankCombiner,
            Cost,
            Pressure,
            Run,
        ],
        Language::Mir => {
            &[Asm, Uniformity, RegbankRules, Regbank, RegbankCombiner, Cost, Pressure, Run]
        }
    }
}

/// The syntax of a preview's text. A pass or a RUN line may print any.
pub fn syntax(preview: &Preview) -> Syntax {
    use NamedStage::*;
    let has_line = |start| preview.output.text.lines().any(|it| it.trim_start().starts_with(start));
    match preview.stage {
        Stage::Named(Asm) => Syntax::assembly(&preview.target),
        Stage::Named(Sroa | UndefPhi) => Syntax::Ir,
        Stage::Named(DagBuilt | DagCombined | DagTypes | DagLegal) => Syntax::Dag,
        Stage::Named(RegbankRules | Regbank | RegbankCombiner | Pressure) => Syntax::Mir,
        Stage::Named(Cost) => Syntax::Plain,
        _ if has_line("bb.") && !has_line("define ") || has_line("body:") => Syntax::Mir,
        Stage::Named(Uniformity) => Syntax::Ir,
        _ if has_line("define ") || has_line("source_filename") => Syntax::Ir,
        _ => Syntax::assembly(&preview.target),
    }
}

/// What starts a comment after a preview's text, so that LLVM still reads the whole.
pub fn comment_start(preview: &Preview) -> &'static str {
    if syntax(preview) == Syntax::Mir { "#" } else { ";" }
}
