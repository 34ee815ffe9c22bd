//! `lowerlens show occupancy`, and resource figures as JSON.

use std::io::Write;

use anyhow::{Result, ensure};
use lowerlens_ide::occupancy::{self, Findings, NAME, Plan, Report, Trial};
use lowerlens_ide::{Extent, Subject};
use lowerlens_llvm::{Cancel, Cost, Costs, Live};
use lowerlens_syntax::lines;
use serde_json::{Value, json};

use super::input::Input;
use super::{Context, Status};
use crate::study;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Report,
    /// The report, then the function with its marks.
    WithSource,
    Json,
}

/// The attributes in `context` make the first trial.
pub(super) fn run(
    out: &mut impl Write,
    (input, subject): (&Input, Subject<'_>),
    trials: &[Trial],
    form: Form,
    mut context: Context,
) -> Result<Status> {
    let attrs = Some(std::mem::take(&mut context.config.options.attrs)).filter(|it| !it.is_empty());
    let trials: Vec<_> = attrs.map(Trial::of_attrs).into_iter().chain(trials.to_vec()).collect();
    let functions =
        if subject.function.is_some() { vec![subject] } else { occupancy::kernels(subject) };
    ensure!(!functions.is_empty(), "{} defines no function", input.name);
    let mut status = Status::Success;
    // What holds for the whole file is said once.
    let (mut said, mut failures) = (None, Vec::new());
    for (index, function) in functions.into_iter().enumerate() {
        let extent = function.extent();
        let plan = Plan::new(function, &context.config, &trials);
        let findings = match plan.and_then(|it| study::run(&context.llvm, &it, &Cancel::default()))
        {
            Ok(findings) => findings,
            Err(failure) => {
                if failure.line.is_some() || !failures.contains(&failure) {
                    status = status.max(input.report(&failure, &extent));
                    failures.push(failure);
                }
                continue;
            }
        };
        let Costs { engine, target, notes, .. } = &findings.costs;
        let notes = notes.iter().map(|note| format!("note: {note}"));
        let preamble: Vec<_> =
            [format!("{NAME}: {engine}, {target}")].into_iter().chain(notes).collect();
        if said.as_ref() != Some(&preamble) {
            eprintln!("{}", said.insert(preamble).join("\n"));
        }
        if findings.trials.iter().any(Result::is_err) {
            status = Status::CouldNotRun;
        }
        let report = occupancy::report(function, &findings, &trials);
        if form == Form::Json {
            writeln!(out, "{}", as_json(&findings, &report, &trials, &extent))?;
        } else {
            let (gap, name) = (if index > 0 { "\n" } else { "" }, extent.name.as_deref());
            write!(out, "{gap}@{}\n{}", name.unwrap_or_default(), report.listing.text)?;
        }
        if form == Form::WithSource {
            writeln!(out)?;
            let source = input.snapshot.text().slice(function.range());
            for ((number, mark), line) in (0..).zip(&report.marks).zip(lines(&source)) {
                writeln!(
                    out,
                    "{:>6} {}{}",
                    extent.line_number(number),
                    mark.text,
                    line.trim_end()
                )?;
            }
        }
        out.flush()?;
    }
    Ok(status)
}

fn as_json(findings: &Findings, report: &Report, trials: &[Trial], extent: &Extent) -> Value {
    let number = |line| extent.line_number(line);
    let live = |line, it: &Live| json!({ "line": number(line), "vgprs": it.vgprs, "agprs": it.agprs, "sgprs": it.sgprs });
    let pressure = findings.pressure.as_ref().ok();
    let peak = pressure.and_then(|it| it.peak.as_ref()).map(|peak| {
        let makers =
            peak.makers.iter().map(|it| json!({ "line": number(it.0), "registers": it.1 }));
        let mut object = live(peak.line, &peak.live);
        object["values"] = makers.collect();
        object
    });
    let objects = findings.stack_objects.iter().flatten().map(
        |it| json!({ "line": number(it.source), "text": it.text, "blame": it.blame.map(number) }),
    );
    let trials = trials.iter().zip(&findings.trials).map(|(trial, outcome)| {
        let cost = outcome.as_ref().ok().and_then(|it| it.functions.first());
        let error = outcome.as_ref().err().map(|it| &it.message);
        json!({ "trial": trial.to_string(), "cost": cost.map(|it| cost_json(it, extent)), "error": error })
    });
    json!({
        "function": extent.name,
        "cost": findings.costs.functions.first().map(|it| cost_json(it, extent)),
        "pressure": pressure.map(|it| it.lines.iter().map(|(&line, it)| live(line, it)).collect::<Value>()),
        "peak": peak,
        "stack_objects": objects.collect::<Value>(),
        "suggestions": report.suggestions.iter().map(Trial::to_string).collect::<Value>(),
        "trials": trials.collect::<Value>(),
    })
}

/// `extent` is that of the subject whose figures these are.
pub(super) fn cost_json(cost: &Cost, extent: &Extent) -> Value {
    let loops = cost.spilling_loops.iter().map(|it| {
        let line = it.line.map(|line| extent.line_number(line));
        json!({ "line": line, "origin": it.origin, "depth": it.depth, "spills": it.code.spills, "reloads": it.code.reloads })
    });
    let lines = cost.spilling_lines.iter().map(|(&line, code)| {
        json!({ "line": extent.line_number(line), "spills": code.spills, "reloads": code.reloads })
    });
    json!({
        "function": cost.function.unquoted(),
        "vgprs": cost.vgprs,
        "agprs": cost.agprs,
        "total_vgprs": cost.total_vgprs,
        "sgprs": cost.sgprs,
        "vgpr_spills": cost.vgpr_spills,
        "sgpr_spills": cost.sgpr_spills,
        "scratch_bytes": cost.scratch_bytes,
        "stack_object_bytes": cost.frame.object_bytes,
        "spill_bytes": cost.frame.spill_bytes,
        "dynamic_stack": cost.frame.is_dynamic,
        "lds_bytes": cost.lds_bytes,
        "dynamic_lds": cost.has_dynamic_lds,
        "occupancy": cost.occupancy,
        "code_bytes": cost.code_bytes,
        "limit": cost.limit.map(|_| cost.register_sentences()),
        "vgpr_budget": cost.limit.as_ref().map(|limit| limit.vgpr_budget),
        "spilling_loops": loops.collect::<Value>(),
        "spilling_lines": lines.collect::<Value>(),
    })
}
