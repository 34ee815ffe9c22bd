//! `lowerlens show`

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail};
use lowerlens_ide::occupancy::{NAME as OCCUPANCY, Trial};
use lowerlens_ide::stages::{self, Answer, Plan};
use lowerlens_ide::{Extent, Subject, cost, graph};
use lowerlens_ir::preview::{Fate, NamedStage, Preview, Reason, Stage};
use lowerlens_llvm::{Cancel, Costs, Failure};
use serde_json::json;

use super::input::{Input, Place};
use super::occupancy::{self, Form, cost_json};
use super::{Context, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// sroa, uniformity, undef-phi, dag-built, dag-combined, dag-types, dag-legal, regbank-rules,
    /// regbank, regbank-combiner, asm, cost, pressure, run, pass:NAME, cfg (a graph), or
    /// occupancy (why a kernel is slow)
    stage: Shown,
    /// A .ll or .mir file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    /// Say why, in comments after the stage. For occupancy, draw the pressure beside the source
    #[arg(long)]
    explain: bool,
    /// For occupancy, a column of figures with these changes: KEY=VALUE, a GPU, dynamic-lds=BYTES
    #[arg(long = "try", value_name = "CHANGES")]
    trials: Vec<Trial>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone)]
enum Shown {
    ControlFlow,
    Occupancy,
    Stage(Stage),
}

impl FromStr for Shown {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "cfg" => Ok(Self::ControlFlow),
            OCCUPANCY => Ok(Self::Occupancy),
            _ => text
                .parse()
                .map(Self::Stage)
                .map_err(|it| format!("{it}; or try cfg or {OCCUPANCY}")),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// Graphviz, for cfg and the DAG stages
    Dot,
}

pub(super) fn run(arguments: &Arguments, mut context: Context) -> Result<Status> {
    let input = Input::read_only_one(&arguments.file)?;
    let (subject, line) = input.find(&arguments.place)?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    let stage = match (&arguments.stage, arguments.format) {
        (Shown::Occupancy, format) => {
            let form = match format {
                Format::Dot => {
                    bail!("`{OCCUPANCY}` is no graph; its formats are `text` and `json`")
                }
                Format::Json => Form::Json,
                Format::Text if arguments.explain => Form::WithSource,
                Format::Text => Form::Report,
            };
            return occupancy::run(&mut out, (&input, subject), &arguments.trials, form, context);
        }
        _ if !arguments.trials.is_empty() => {
            bail!(
                "`--try` is for `{OCCUPANCY}`; elsewhere use `--attr`, `--cpu` or `--dynamic-lds`"
            )
        }
        (Shown::ControlFlow, Format::Json) => {
            bail!("`cfg` is a graph, and has only the format `dot`")
        }
        (Shown::ControlFlow, _) => {
            write!(out, "{}", graph::dot(&graph::control_flow(subject)))?;
            out.flush()?;
            return Ok(Status::Success);
        }
        (Shown::Stage(stage), Format::Dot) if !matches!(stage, Stage::Named(it) if stages::is_dag(*it)) =>
        {
            bail!("`{stage}` is no graph; `--format dot` is for `cfg` and the DAG stages")
        }
        (Shown::Stage(stage), _) => stage.clone(),
    };
    let is_step = matches!(&stage, Stage::Pass(name) if name.contains('@'));
    if context.config.options.pipeline.is_some() && !is_step {
        bail!(
            "`--pipeline` is for `passes` and its steps; for `{stage}`, pipe the output of `show 'pass:default<O2>'` into this command"
        );
    }
    // Figures belong to a function, not to one of its lines.
    let is_cost = stage == NamedStage::Cost.into();
    let line = line.filter(|_| !is_cost);
    context.config.options.text_only =
        line.is_none() && !arguments.explain && arguments.format != Format::Json;
    let mut show = |subject| print(&mut out, subject, line, &stage, arguments, &context);
    let failure = match show(subject)? {
        Some(failure) if is_cost && subject.function.is_none() && failure.is_abort() => failure,
        failure => {
            return Ok(failure.map_or(Status::Success, |it| input.report(&it, &subject.extent())));
        }
    };
    // One function that stops `llc` does not hide the others' figures.
    let mut status = None;
    for function in subject.module.items().filter_map(Subject::of_item) {
        status = status.max(show(function)?.map(|it| input.report(&it, &function.extent())));
    }
    Ok(status.unwrap_or_else(|| input.report(&failure, &subject.extent())))
}

/// Gives what kept the stage from being printed.
fn print(
    out: &mut impl Write,
    subject: Subject<'_>,
    line: Option<u32>,
    stage: &Stage,
    arguments: &Arguments,
    context: &Context,
) -> Result<Option<Failure>> {
    let extent = subject.extent();
    if *stage == NamedStage::Cost.into() && arguments.format == Format::Json {
        let job =
            context.config.needing_llvm(stage).and_then(|options| cost::job(subject, options));
        return match job.and_then(|job| context.llvm.runner()?.costs(&job, &Cancel::default())) {
            Ok(costs) => Ok(print_costs(out, &costs, &extent).map(|()| None)?),
            Err(failure) => Ok(Some(failure)),
        };
    }
    let answer = match context
        .llvm
        .run(&Plan::new(subject, stage.clone(), &context.config), &Cancel::default())
    {
        Ok(answer) => answer,
        Err(failure) => return Ok(Some(failure)),
    };
    let preview = &answer.preview;
    eprintln!("{}: {}", preview.stage, preview.provenance());
    answer.notes().iter().for_each(|note| eprintln!("note: {note}"));
    match arguments.format {
        Format::Dot => write!(out, "{}", graph::dot(&graph::selection_dags(preview)))?,
        Format::Json => writeln!(out, "{}", as_json(&answer, &extent, line))?,
        Format::Text => {
            write!(out, "{}", text(preview, line))?;
            if arguments.explain {
                let comment = stages::comment_start(preview);
                reasons(preview, line).try_for_each(|it| explain(out, it, &extent, comment))?;
            }
            if let Some(line) = line.filter(|&line| preview.output.lines_from(line).is_empty()) {
                let why = match preview.fate(line) {
                    Some(Fate::Deleted) => "this stage removes",
                    _ => "nothing in this stage comes from",
                };
                eprintln!("note: {why} line {}", extent.line_number(line));
            }
        }
    }
    out.flush()?;
    Ok(None)
}

fn text(preview: &Preview, line: Option<u32>) -> Cow<'_, str> {
    match line {
        Some(line) => {
            preview.output.lines_from(line).into_iter().flat_map(|(text, _)| [text, "\n"]).collect()
        }
        None => preview.output.text.as_str().into(),
    }
}

fn reasons(preview: &Preview, line: Option<u32>) -> impl Iterator<Item = &Reason> {
    preview.reasons_in(line.map_or(0..u32::MAX, |line| line..line + 1))
}

fn explain(
    out: &mut impl Write,
    reason: &Reason,
    extent: &Extent,
    comment: &str,
) -> io::Result<()> {
    let blame = reason.blame.map(|line| format!(" See line {}.", extent.line_number(line)));
    let (line, text) = (extent.line_number(reason.source), reason.text.replace(['\n', '\r'], " "));
    writeln!(out, "{comment} line {line}: {text}{}", blame.unwrap_or_default())?;
    reason.figure.iter().try_for_each(|line| writeln!(out, "{comment}   {line}"))
}

fn as_json(answer: &Answer, extent: &Extent, line: Option<u32>) -> serde_json::Value {
    let preview = &answer.preview;
    let number = |line| extent.line_number(line);
    let is_wanted = |source| line.is_none_or(|line| line == source);
    let links = preview.output.links.iter().filter(|link| is_wanted(link.source)).zip(0..).map(
        |(link, index)| {
            let output = if line.is_some() { index } else { link.output };
            json!({ "output": output + 1, "line": number(link.source), "inferred": link.inferred })
        },
    );
    let changes = preview.changes.iter().filter(|change| is_wanted(change.source));
    let changes =
        changes.map(|it| json!({ "line": number(it.source), "deleted": it.fate == Fate::Deleted }));
    let reasons = reasons(preview, line).map(|it| {
        json!({ "line": number(it.source), "text": it.text, "figure": it.figure, "blame": it.blame.map(number) })
    });
    json!({
        "stage": preview.stage.to_string(),
        "function": extent.name,
        "engine": preview.engine.to_string(),
        "target": preview.target,
        "text": text(preview, line),
        "links": links.collect::<Vec<_>>(),
        "changes": changes.collect::<Vec<_>>(),
        "reasons": reasons.collect::<Vec<_>>(),
        "notes": answer.notes(),
    })
}

fn print_costs(out: &mut impl Write, costs: &Costs, extent: &Extent) -> io::Result<()> {
    eprintln!("cost: {}, {}", costs.engine, costs.target);
    costs.notes.iter().for_each(|note| eprintln!("note: {note}"));
    for cost in &costs.functions {
        writeln!(out, "{}", cost_json(cost, extent))?;
    }
    out.flush()
}
