//! Passes of `llc`, shown as the code just before them and just after.

use lowerlens_ir::preview::{NamedStage, Preview, Reason, Stage};
use lowerlens_syntax::{ItemKind, Language};
use rustc_hash::FxHashSet;

use super::{Reading, ir};
use crate::code::{Dialect, changes};
use crate::session::{Session, both, joined};
use crate::{Failure, FailureKind};

pub(super) const SELECT: &str = "amdgpu-regbankselect";
const OLD_SELECT: &str = "regbankselect";
const LEGALIZE: &str = "amdgpu-regbanklegalize";
const COMBINE: &str = "amdgpu-regbank-combiner";

/// The first version in which `amdgpu-regbanklegalize` handles more than its own tests.
const NEW_REGBANK_SINCE: u32 = 21;

/// The flags for the state before some passes, and for the state after them.
pub(super) struct Span {
    pub before: Vec<String>,
    pub after: Vec<String>,
}

impl Span {
    /// From just before `first` to just after `last`, in `llc`'s pipeline.
    fn of_pipeline(args: &[String], first: &str, last: &str) -> Self {
        let before = joined(args, [&format!("-stop-before={first}")]);
        Self { before, after: joined(args, [&format!("-stop-after={last}")]) }
    }

    /// Only `passes`, on a `.mir` file. Those in front of `first` prepare the state before.
    fn of_passes(args: &[String], passes: &str, first: &str) -> Self {
        let running = |passes: &str| joined(args, [&format!("-run-pass={passes}")]);
        let preparing = passes.split_once(&format!(",{first}")).map_or("none", |(front, _)| front);
        Self { before: running(preparing), after: running(passes) }
    }

    pub fn preview(&self, session: &Session<'_>, stage: Stage) -> Result<Preview, Failure> {
        let llc = session.llc();
        let before =
            || (!session.options.text_only).then(|| session.pair(llc, &self.before).ok()).flatten();
        let (after, before) = both(|| session.pair(llc, &self.after), before);
        let after = after?;
        let output = Reading::new(session, Dialect::Mir, &after)?;
        let input = before.as_ref().and_then(|pair| Reading::new(session, Dialect::Mir, pair).ok());
        let mut preview = session.preview(stage, llc, output.listing());
        if let Some((before, after)) =
            input.as_ref().and_then(|it| it.tagged.as_ref()).zip(output.tagged.as_ref())
        {
            preview.changes = changes(before, after);
        }
        preview.input = input.map(|input| input.listing());
        Ok(preview)
    }
}

/// What the subject's own text says of how far GlobalISel has come with it.
pub(super) struct Progress {
    pub is_generic: bool,
    pub is_legalized: bool,
    pub has_banks: bool,
    pub is_ssa: bool,
    pub is_allocated: bool,
    pub has_frame: bool,
}

impl Progress {
    pub fn of(session: &Session<'_>) -> Self {
        let slice = &session.slice;
        let parts = slice.parts.iter().enumerate();
        let documents = parts.filter(|&(index, part)| {
            part.kind == ItemKind::MachineFunction && slice.is_subject(index)
        });
        let documents: Vec<_> = documents.map(|(_, part)| slice.part_text(part)).collect();
        let code = || documents.iter().flat_map(|text| uncommented(text));
        let says = |key, value| {
            code().any(|line| {
                line.trim_start().strip_prefix(key).is_some_and(|it| it.trim() == value)
            })
        };
        let is_set = |key| says(key, "true");
        let (mut has_virtual, mut redefines) = (false, false);
        for body in documents.iter().filter_map(|text| text.split_once("\nbody:")) {
            let mut defined = FxHashSet::default();
            for (results, _) in uncommented(body.1).filter_map(|line| line.split_once(" = ")) {
                for result in results.split('%').skip(1) {
                    let name = result.split([':', '(', ',']).next().unwrap_or_default();
                    has_virtual = true;
                    redefines |= name.contains(".sub") || !defined.insert(name);
                }
            }
        }
        let lacks_bank = |line: &str| line.contains(":_(") || line.contains("class: _");
        let has_banks = is_set("regBankSelected:") || !code().any(lacks_bank);
        Self {
            is_generic: code().any(|line| line.contains(" G_")) && !is_set("selected:"),
            is_legalized: is_set("legalized:") || has_banks,
            is_ssa: !redefines && !says("isSSA:", "false"),
            is_allocated: !has_virtual,
            has_frame: is_set("isCalleeSavedInfoValid:")
                || code().any(|line| line.contains("frame-setup ")),
            has_banks,
        }
    }
}

fn uncommented(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split([';', '#']).next())
}

/// The passes that take a `.mir` file up to and through `last`: its RUN line's, if they do.
fn passes_through(session: &Session<'_>, select: &str, last: &str) -> Result<String, Failure> {
    let listed =
        session.target.run.as_ref().and_then(|run| run.list("run-pass")).unwrap_or_default();
    if let Some(at) = listed.find(last) {
        return Ok(listed[..at + last.len()].to_owned());
    }
    let progress = Progress::of(session);
    if !progress.is_generic {
        return Err(Failure::inapplicable(
            "instructions are already selected here, so there are no register banks to assign",
        ));
    }
    let steps = [
        (!progress.is_legalized).then_some("legalizer"),
        (!progress.has_banks && select != last).then_some(select),
        Some(last),
    ];
    Ok(steps.into_iter().flatten().collect::<Vec<_>>().join(","))
}

fn bank_span(
    session: &Session<'_>,
    flags: &[String],
    first: &str,
    select: &str,
    last: &str,
) -> Result<Span, Failure> {
    let args = [&session.llc_args(), flags, &["-global-isel-abort=1".into()]].concat();
    Ok(match session.slice.language {
        Language::Ir => Span::of_pipeline(&joined(&args, ["-global-isel"]), first, last),
        Language::Mir => Span::of_passes(&args, &passes_through(session, select, last)?, first),
    })
}

pub(super) fn require_new_banks(session: &Session<'_>) -> Result<(), Failure> {
    let version = &session.llc().build.version;
    if version.major < NEW_REGBANK_SINCE {
        let message = format!(
            "`regbank` needs a newer LLVM: `{LEGALIZE}` is in {NEW_REGBANK_SINCE} and later, and \
             this is {}; `regbank-combiner` shows the banks that it assigns",
            version.text
        );
        return Err(Failure::new(FailureKind::Unsupported, message));
    }
    Ok(())
}

pub(super) fn regbank(session: &Session<'_>) -> Result<Preview, Failure> {
    require_new_banks(session)?;
    // Where the new passes abort, the older one is what `llc -global-isel` really does.
    let through = |last: &str, stage| match last {
        OLD_SELECT => bank_span(session, &[], last, last, last)?.preview(session, stage),
        _ => bank_span(session, &["-new-reg-bank-select".into()], SELECT, SELECT, last)?
            .preview(session, stage),
    };
    through(LEGALIZE, NamedStage::Regbank.into())
        .or_else(|failure| stand_in(session, failure, &[OLD_SELECT, SELECT], through))
}

pub(super) fn regbank_combiner(session: &Session<'_>) -> Result<Preview, Failure> {
    let through = |last: &str, stage| {
        bank_span(session, &[], last, OLD_SELECT, last)?.preview(session, stage)
    };
    through(COMBINE, NamedStage::RegbankCombiner.into())
        .or_else(|failure| stand_in(session, failure, &[OLD_SELECT], through))
}

/// The latest earlier pass that does work. Its last two notes say what stopped the one that was
/// wanted, and what is shown instead.
fn stand_in(
    session: &Session<'_>,
    failure: Failure,
    earlier: &[&str],
    through: impl Fn(&str, Stage) -> Result<Preview, Failure>,
) -> Result<Preview, Failure> {
    if !failure.is_abort() {
        return Err(failure);
    }
    let stage = |pass: &str| Stage::Pass(pass.to_owned());
    let translated = || {
        let args = joined(
            &session.llc_args(),
            ["-global-isel", "-global-isel-abort=1", "-stop-after=irtranslator"],
        );
        let pair = (session.slice.language == Language::Ir)
            .then(|| session.pair(session.llc(), &args))?
            .ok()?;
        let listing = Reading::new(session, Dialect::Mir, &pair).ok()?.listing();
        Some(("irtranslator", session.preview(stage("irtranslator"), session.llc(), listing)))
    };
    let working = earlier.iter().find_map(|&pass| Some((pass, through(pass, stage(pass)).ok()?)));
    let Some((pass, mut preview)) = working.or_else(translated) else { return Err(failure) };
    preview.notes.extend([
        failure.message.clone(),
        format!("LLVM aborts in this stage, so this is the code after `{pass}` instead."),
    ]);
    let reason =
        |source| Reason { source, text: failure.message.clone(), figure: Vec::new(), blame: None };
    preview.reasons.extend(failure.line.map(reason));
    Ok(preview)
}

/// `pass:NAME` is `opt -passes=NAME`, or where `opt` cannot run it, that pass in `llc`'s pipeline.
pub(super) fn any_pass(
    session: &Session<'_>,
    stage: &Stage,
    name: &str,
) -> Result<Preview, Failure> {
    if session.slice.language == Language::Mir {
        return Span::of_passes(&session.llc_args(), name, name).preview(session, stage.clone());
    }
    ir::preview(session, stage, name).or_else(|failure| match failure.kind {
        // `opt` knows the names of machine passes too, and crashes on them.
        FailureKind::Unsupported | FailureKind::Crashed => {
            let span = Span::of_pipeline(&session.llc_args(), name, name);
            span.preview(session, stage.clone()).map_err(|_| failure)
        }
        // Only on its own does InstCombine insist on finishing in one round.
        FailureKind::Backend if name == "instcombine" => {
            ir::preview(session, stage, "instcombine<no-verify-fixpoint>")
        }
        _ => Err(failure),
    })
}
