//! The DAG stages as LLVM gives them, through the tap.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use lowerlens_ir::preview::NamedStage::{DagBuilt, DagCombined, DagLegal, DagTypes};
use lowerlens_llvm::{
    Cancel, FailureKind, Job, Limits, Options, Runner, Search, Subject, Target, Toolchain,
};
use lowerlens_syntax::{EntityKind, Language, PlainSource, Source};

use super::{Context, Row, rows_over};
use crate::corpus::{File, seeded_sample};

const TAP_SAMPLE: usize = 150;

pub(super) fn runner(context: &Context) -> Result<Runner> {
    Ok(Runner::new(Toolchain::find(Some(&context.llvm.bin_dir))?, Limits::default()))
}

pub(super) fn tap() -> Result<PathBuf> {
    let tap = Search::from_environment().tap.filter(|path| path.is_file());
    let tap =
        tap.context("build the tap with compiler/tap/build.sh, and name it in LOWERLENS_TAP")?;
    Ok(tap.canonicalize()?)
}

pub(super) fn target_flags(target: &Target) -> Vec<String> {
    let flags = [("mtriple", Some(&target.triple)), ("mcpu", target.cpu.as_ref())];
    let flags = flags.into_iter().chain([("mattr", target.features.as_ref())]);
    flags.filter_map(|(name, value)| Some(format!("-{name}={}", value?))).collect()
}

/// The kernels of a file that is not one of LLVM's tests, by name.
pub(super) fn wild_kernels(file: &File, source: &dyn Source) -> Vec<(String, Subject)> {
    if file.language != Language::Ir || file.text.contains("RUN:") {
        return Vec::new();
    }
    let entities = source.items().flat_map(|item| source.entities(item));
    let kernels = entities.filter(|(id, entity)| {
        let header = source.entity_text(*id).split('@').next().unwrap_or_default();
        entity.kind == EntityKind::Function && header.contains("amdgpu_kernel")
    });
    let named = kernels.filter_map(|(id, entity)| Some((entity.symbol.as_ref()?, id)));
    named.map(|(symbol, id)| (symbol.name.to_string(), Subject::Function(id.item))).collect()
}

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?;
    let titles = [
        "Real kernels that `llc` compiles have all four DAG stages, linked to their lines",
        "The other real kernels have their stages, or a message with the cause",
    ];
    let mut rows = context.rows(titles, |file, [compiled, others]| {
        let source = PlainSource::new(&*file.text, file.language);
        for (name, subject) in wild_kernels(file, &source) {
            let plan = |stage| Job::plan(&source, stage, subject, &Options::default());
            let job = plan(DagBuilt.into())?;
            let llc = context.llvm.run("llc", &target_flags(job.target()), &file.text)?;
            let mut outcome = runner
                .selection(&job, &Cancel::default())
                .and_then(|selection| selection.abort.clone().map_or(Ok(true), Err));
            for stage in [DagBuilt, DagCombined, DagTypes, DagLegal] {
                outcome = outcome.and_then(|linked| {
                    let preview = runner.run(&plan(stage.into())?, &Cancel::default())?;
                    Ok(linked && !preview.output.links.is_empty())
                });
            }
            let failure = || format!("{} @{name}: {outcome:?}", file.name);
            if llc.succeeded() && llc.stdout.contains(&format!("\n{}:", name.trim_matches('"'))) {
                compiled.case(outcome == Ok(true), failure);
            } else {
                let has_cause = |kind| matches!(kind, FailureKind::Backend | FailureKind::Rejected);
                others
                    .case(outcome.as_ref().map_or_else(|it| has_cause(it.kind), |&it| it), failure);
            }
        }
        Ok(())
    })?;
    rows.extend(tap_equals_llc(context)?);
    Ok(rows)
}

fn tap_equals_llc(context: &Context) -> Result<Vec<Row>> {
    let tap = tap()?;
    let for_back_end = |file: &&File| file.language == Language::Ir && file.text.contains("llc ");
    let sample = seeded_sample(context.files.iter().filter(for_back_end), TAP_SAMPLE);
    rows_over(
        &sample,
        ["The tap gives `llc`'s assembly and exit status (sample)"],
        |file, [row]| {
            let source = PlainSource::new(&*file.text, file.language);
            let flags =
                target_flags(&Target::choose(&source, Subject::Module, &Options::default())?);
            let llc = context.llvm.run("llc", &flags, &file.text)?;
            let mut command = std::process::Command::new(&tap);
            command.arg("llc").args(&flags).env("LLVM_DISABLE_SYMBOLIZATION", "1");
            let ours = crate::oracle::capture(&mut command, &file.text)?;
            row.case((ours.code, ours.stdout) == (llc.code, llc.stdout), || file.name.clone());
            Ok(())
        },
    )
}
