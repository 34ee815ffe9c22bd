//! `lowerlens passes`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use lowerlens_ide::Subject;
use lowerlens_ide::view;
use lowerlens_llvm::{Cancel, PassesJob};
use serde_json::json;

use super::input::{Input, Place};
use super::{Context, Format, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .ll or .mir file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    place: Place,
    /// Print what each pass changed
    #[arg(long)]
    diff: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, Context { mut config, llvm }: Context) -> Result<Status> {
    let input = Input::read_only_one(&arguments.file)?;
    let (mut subject, line) = input.find(&arguments.place)?;
    if subject.function.is_none() {
        let functions: Vec<_> = Subject::functions(&input.snapshot).take(2).collect();
        ensure!(
            functions.len() == 1,
            "passes are listed for one function; name it with `--function`"
        );
        subject = functions[0];
    }
    config.options.text_only = line.is_none();
    let job = config
        .needing_llvm("passes")
        .and_then(|options| PassesJob::plan(&subject.module, subject.for_llvm(), options));
    let passes = match job.and_then(|job| llvm.runner()?.passes(&job, &Cancel::default())) {
        Ok(passes) => passes,
        Err(failure) => return Ok(input.report(&failure, &subject.extent())),
    };
    eprintln!("passes: {}, {}", passes.engine, passes.target);
    passes.notes.iter().for_each(|note| eprintln!("note: {note}"));
    let steps: Vec<_> =
        line.map_or_else(|| passes.steps.iter().collect(), |line| passes.history(line).collect());
    let width = steps.iter().map(|step| step.name.len()).max().unwrap_or(0);
    let mut out = io::BufWriter::new(io::stdout().lock());
    for step in steps {
        let (stage, tool) = (format!("pass:{}", step.name), step.tool.name());
        let diff = arguments
            .diff
            .then(|| view::diff(("before", &step.before), (&stage, &step.after)).text);
        match arguments.format {
            Format::Json => writeln!(
                out,
                "{}",
                json!({ "stage": stage, "title": step.title, "tool": tool, "diff": diff })
            )?,
            Format::Text => {
                writeln!(out, "pass:{:width$}  {tool}  {}", step.name, step.title)?;
                write!(out, "{}", diff.unwrap_or_default())?;
            }
        }
    }
    out.flush()?;
    Ok(Status::Success)
}
