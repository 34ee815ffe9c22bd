//! The built-in engine's part in each stage.

use std::ops::Range;
use std::sync::Arc;

use lowerlens_db::{Declined, Document, Item, Processor, Text};
use lowerlens_ir::dag::DagStage;
use lowerlens_ir::ll;
use lowerlens_ir::preview::{Engine, Lines, Listing, NamedStage, Preview, Stage};
use lowerlens_llvm::{Failure, FailureKind, Options, Target};
use lowerlens_passes::{sroa, undef_phi};
use lowerlens_syntax::{Diagnostic, Language, LineIndex, Source, TextRange};

use super::{Instruction, Outcome, RunLlvm};
use crate::Subject;

pub(super) enum Builtin {
    Ready(Outcome),
    /// Too slow to compute while the document waits, or in need of LLVM's input.
    Later(Box<dyn Fn(RunLlvm<'_>) -> Outcome + Send + Sync>),
}

impl Builtin {
    /// Nothing if only LLVM has the stage.
    pub(super) fn plan(
        subject: Subject<'_>,
        stage: &Stage,
        options: &Options,
        only: Option<Instruction>,
    ) -> Option<Self> {
        use NamedStage::*;
        let &Stage::Named(stage) = stage else { return None };
        let language = subject.module.language();
        match (language, stage) {
            (Language::Ir, Sroa | Uniformity | UndefPhi | RegbankRules | Regbank)
            | (Language::Ir, DagBuilt | DagCombined | DagTypes | DagLegal)
            | (Language::Mir, Uniformity | RegbankRules | Regbank) => {}
            _ => return None,
        }
        let processor = match processor(subject, stage, options) {
            Ok(processor) => processor,
            Err(failure) => return Some(Self::Ready(Err(failure))),
        };
        if language == Language::Ir && matches!(stage, RegbankRules | Regbank) {
            let planned = super::regbank::plan(subject, stage, processor, options);
            return Some(planned.unwrap_or_else(|failure| Self::Ready(Err(failure))));
        }
        if let Some((item, _)) = subject.function {
            let lines = only.map_or(Lines::All, |it| Lines::Only(it.line));
            let Some(stage) = DagStage::of(stage) else {
                return Some(Self::Ready(of_function(item, stage, processor, lines)));
            };
            // The DAG passes run only if LLVM has no answer.
            let label = processor.label.clone();
            let lowering = item
                .lowering(processor, only.map(|it| it.range - item.start()))
                .map_err(|it| failure(it, item.text()));
            let preview =
                move || Ok(Arc::new(lowering.clone()?.excerpt(stage, label.clone(), lines)));
            return Some(Self::Later(Box::new(move |_| preview())));
        }
        let (text, range) = (subject.module.snapshot().text().clone(), subject.range());
        let module = WholeModule {
            text,
            range,
            items: subject.module.items().map(|it| (it.range() - range.start()).into()).collect(),
            language,
            stage,
            processor,
            options: options.clone(),
        };
        Some(Self::Later(Box::new(move |_| module.preview().map(Arc::new))))
    }

    pub(super) fn ready(&self) -> Option<Arc<Preview>> {
        match self {
            Self::Ready(outcome) => outcome.clone().ok(),
            Self::Later(_) => None,
        }
    }

    pub(super) fn run(&self, llvm: RunLlvm<'_>) -> Outcome {
        match self {
            Self::Ready(outcome) => outcome.clone(),
            Self::Later(compute) => compute(llvm),
        }
    }
}

/// The target that LLVM would be given for the same stage.
pub fn processor(
    subject: Subject<'_>,
    stage: NamedStage,
    options: &Options,
) -> Result<Processor, Failure> {
    let target = match stage {
        NamedStage::Sroa => Target::of_file(&subject.module),
        _ => Target::choose(&subject.module, subject.for_llvm(), options)?,
    };
    let label = target.to_string();
    let (cpu, features) = (target.cpu.unwrap_or_default(), target.features.unwrap_or_default());
    Ok(Processor { triple: target.triple, cpu, features, label })
}

fn of_function(item: Item<'_>, stage: NamedStage, processor: Processor, lines: Lines) -> Outcome {
    item.preview(stage, processor, lines).clone().map_err(|declined| failure(declined, item.text()))
}

/// `text` is that of the subject.
pub(super) fn failure(declined: Declined, text: &str) -> Failure {
    match declined {
        Declined::Invalid(Diagnostic { range, message, .. }) => Failure {
            kind: FailureKind::Rejected,
            message: format!("there is no preview of code with errors: {message}"),
            line: Some(LineIndex::new(text).line(range.start())),
        },
        Declined::Inapplicable(message) => Failure::new(FailureKind::Inapplicable, message),
        Declined::Limit(message) => Failure::new(FailureKind::Limit, message),
    }
}

struct WholeModule {
    text: Text,
    range: TextRange,
    /// Within that range.
    items: Vec<Range<usize>>,
    language: Language,
    stage: NamedStage,
    processor: Processor,
    options: Options,
}

impl WholeModule {
    fn preview(&self) -> Result<Preview, Failure> {
        let text = self.text.slice(self.range);
        let mut whole = Preview {
            stage: self.stage.into(),
            engine: Engine::Builtin,
            target: self.processor.label.clone(),
            output: Listing::default(),
            input: None,
            changes: Vec::new(),
            reasons: Vec::new(),
            notes: Vec::new(),
        };
        let is_rewrite = matches!(self.stage, NamedStage::Sroa | NamedStage::UndefPhi);
        if !(is_rewrite && self.options.text_only) {
            self.add_functions(&mut whole, &text)?;
        }
        if is_rewrite {
            let rewritten = self.rewritten(&text).map_err(|declined| failure(declined, &text))?;
            whole.output = Listing { text: rewritten, links: Vec::new() };
        }
        Ok(whole)
    }

    /// Functions printed one by one would share the numbers of the metadata that a pass adds.
    fn rewritten(&self, text: &str) -> Result<String, Declined> {
        let gpu =
            (self.stage == NamedStage::UndefPhi).then(|| self.processor.amd_gpu()).transpose()?;
        ll::Module::rewrite(
            text,
            &self.items,
            Declined::unless_sound,
            |function, module| match &gpu {
                Some(gpu) => Ok(undef_phi::run(function, module, gpu)?.function),
                None => Ok(sroa::transform(function, module).function),
            },
        )
    }

    /// The functions' previews, one after another. A `.mir` file keeps all that is between them.
    fn add_functions(&self, whole: &mut Preview, text: &str) -> Result<(), Failure> {
        let document = Document::new(text, self.language);
        let snapshot =
            document.map_err(|it| Failure::new(FailureKind::Limit, it.to_string()))?.snapshot();
        let Some(Subject { module, .. }) = Subject::file(&snapshot) else { return Ok(()) };
        let keeps_the_rest = self.language == Language::Mir && self.stage != NamedStage::Uniformity;
        let outcomes = module.flat_map_items(|item| {
            let preview = |function| {
                of_function(
                    item,
                    self.stage,
                    processor(function, self.stage, &self.options)?,
                    Lines::All,
                )
            };
            [Subject::of_item(item).map(preview)]
        });
        let (mut lines, mut has_any, mut first_refusal) = (0, false, None);
        for (item, outcome) in module.items().zip(outcomes) {
            let added = match outcome {
                Some(Ok(part)) => {
                    whole.absorb(&part, item.line(), lines);
                    has_any = true;
                    part.output.text.clone()
                }
                Some(Err(refusal)) if refusal.kind != FailureKind::Inapplicable => {
                    return Err(Failure {
                        line: refusal.line.map(|line| item.line() + line),
                        ..refusal
                    });
                }
                Some(Err(refusal)) => {
                    whole.notes.push(format!(
                        "The function on line {} is left as it is: {refusal}.",
                        item.line() + 1
                    ));
                    first_refusal.get_or_insert(refusal);
                    if keeps_the_rest { item.text().into() } else { String::new() }
                }
                None if keeps_the_rest
                    && !matches!(item.kind(), lowerlens_syntax::ItemKind::PartHeader(_)) =>
                {
                    item.text().into()
                }
                None => String::new(),
            };
            lines += added.lines().count() as u32;
            whole.output.text += &added;
        }
        first_refusal.filter(|_| !has_any).map_or(Ok(()), Err)
    }
}
