//! What `llc` makes of the subject in the end.

use std::sync::Arc;

use lowerlens_ir::preview::{NamedStage, Preview};
use lowerlens_syntax::Language;

use super::Reading;
use super::machine::Progress;
use crate::code::Dialect;
use crate::process::Output;
use crate::session::{Session, joined, removals, strings};
use crate::{Failure, FailureKind, Origin, Version};

/// The GPUs with instructions that the default lacks.
const OTHER_GPUS: [&str; 4] = ["gfx950", "gfx1201", "gfx1100", "gfx1250"];

/// The flags that take the slice from where it stands through the rest of `llc`.
pub(crate) fn compile_args(session: &Session<'_>) -> Vec<String> {
    let mut args = session.llc_args();
    let run = session.target.run.as_ref().filter(|run| !run.is_opt);
    let start = ["start-before", "start-after"]
        .into_iter()
        .find_map(|flag| Some(format!("-{flag}={}", run?.value(flag)?)));
    match start {
        Some(start) => args.push(start),
        None if session.slice.language == Language::Mir => args.extend(resume(session)),
        None => {}
    }
    args
}

/// Where in the pipeline a machine function seems to stand.
fn resume(session: &Session<'_>) -> Vec<String> {
    match Progress::of(session) {
        Progress { is_generic: false, is_allocated: true, has_frame, .. } => {
            strings([if has_frame {
                "-start-after=prologepilog"
            } else {
                "-start-before=prologepilog"
            }])
        }
        Progress { is_generic: false, is_ssa: false, .. } => {
            strings(["-start-before=machine-scheduler"])
        }
        Progress { is_generic: false, .. } => strings(["-start-after=finalize-isel"]),
        Progress { has_banks: true, .. } => strings(["-global-isel", "-start-after=regbankselect"]),
        Progress { is_legalized: true, .. } => strings(["-global-isel", "-start-after=legalizer"]),
        _ => strings(["-global-isel", "-start-after=irtranslator"]),
    }
}

pub(crate) fn asm_args(session: &Session<'_>) -> Vec<String> {
    // Only these remarks count the spills of a shader, and tell spill slots from variables.
    // The allocator's own say where a loop starts in the original source.
    joined(
        &compile_args(session),
        [
            "-pass-remarks-analysis=kernel-resource-usage|stack-frame-layout",
            "-pass-remarks-missed=regalloc",
        ],
    )
}

/// The preview, and all that `llc` printed for the slice.
pub(crate) fn compile(session: &Session<'_>) -> Result<(Arc<Output>, Preview), Failure> {
    let pair = session
        .pair(session.llc(), &asm_args(session))
        .map_err(|it| with_likely_cause(session, it))?;
    let listing = Reading::new(session, Dialect::Asm, &pair)?.listing();
    let mut preview = session.preview(NamedStage::Asm.into(), session.llc(), listing);
    preview.notes.extend(notes(session, &pair.plain.stderr));
    Ok((pair.plain, preview))
}

/// What the reader of the assembly or of its figures must know.
fn notes(session: &Session<'_>, stderr: &str) -> Vec<String> {
    let dropped = removals(stderr).map(|(name, why)| format!("`llc` dropped `@{name}`: {why}."));
    let own = &session.llc().build.version;
    let producer = Version::of_producer(&session.slice.text).filter(|it| it.major != own.major);
    let other_version = producer.map(|producer| {
        format!(
            "This file came from LLVM {}, which may allocate registers quite unlike LLVM {}.",
            producer.major, own.major
        )
    });
    let start = compile_args(session).into_iter().find(|arg| arg.starts_with("-start-"));
    let start = start.map(|flag| format!("`llc` took this up with `{flag}`."));
    dropped.chain(other_version).chain(start).collect()
}

/// A kernel that names no GPU may have been written for another than the default.
fn with_likely_cause(session: &Session<'_>, mut failure: Failure) -> Failure {
    if !failure.is_abort() || session.target.cpu_origin != Origin::Default {
        return failure;
    }
    let compiles = |gpu: &&str| {
        let args = joined(&asm_args(session), [&format!("-mcpu={gpu}")]);
        session.run(session.llc(), &args, &session.slice.text).is_ok()
    };
    if let Some(gpu) = OTHER_GPUS.into_iter().find(compiles) {
        let default = session.target.cpu.as_deref().unwrap_or_default();
        failure.message = format!(
            "the file names no GPU, and it compiles for `{gpu}` but not for the default `{default}`; \
             choose `{gpu}`. {}",
            failure.message
        );
        // The code is not at fault.
        failure.kind = FailureKind::Unsupported;
    }
    failure
}
