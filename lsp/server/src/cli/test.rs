//! `lowerlens test`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use lowerlens_ide::lit::Results;
use lowerlens_llvm::interruptible;
use lowerlens_llvm::lit::{Outcome, Test};
use lowerlens_syntax::{Language, Source, TextRange};
use serde_json::json;

use super::input::Input;
use super::{Context, Format, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// A lit test, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also print what each RUN line gave to FileCheck, or else what it printed
    #[arg(long)]
    output: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, context: &Context) -> Result<Status> {
    let mut worst = Status::Success;
    for path in &arguments.files {
        let (status, text) = test(path, arguments, context).unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            (Status::CouldNotRun, String::new())
        });
        worst = worst.max(status);
        // A reader that has left does not make a failure go away.
        if io::stdout().write_all(text.as_bytes()).is_err() {
            return Ok(worst);
        }
    }
    Ok(worst)
}

/// The status, and what to print.
fn test(path: &Path, arguments: &Arguments, context: &Context) -> Result<(Status, String)> {
    let Input { name, snapshot } = Input::read(path)?;
    let (text, only) = (snapshot.text(), context.config.options.run);
    let extension = snapshot.modules().next().map_or("ll", |it| match it.language() {
        Language::Ir => "ll",
        Language::Mir => "mir",
    });
    let path = if path == "-" { Path::new("stdin").with_extension(extension) } else { path.into() };
    let test = Test { text: text.slice(TextRange::up_to(text.end())), path, only };
    let runner = context.llvm.runner()?;
    let report = interruptible(|cancel| runner.test(&test, cancel));
    let report = report.with_context(|| name.clone())?;
    let mut results = Results::default();
    results.record(report.clone(), only, 0);
    let findings = results.findings(text, 0).into_iter().map(|it| it.problem);
    let findings = findings.map(|it| (text.line_of(it.range.start()) + 1, it));
    let printed = match arguments.format {
        Format::Json => {
            let runs = report.runs.iter().map(|it| {
                let (run, outcome) = (&it.run, it.outcome.code());
                let output = arguments.output.then_some(&it.output);
                json!({ "run": run.number, "line": run.line + 1, "outcome": outcome, "output": output })
            });
            let problems = findings.map(
                |(line, it)| json!({ "line": line, "code": it.code.0, "message": it.message }),
            );
            let (runs, problems): (Vec<_>, Vec<_>) = (runs.collect(), problems.collect());
            let outcome = report.outcome.code();
            format!(
                "{}\n",
                json!({ "file": name, "outcome": outcome, "runs": runs, "problems": problems })
            )
        }
        Format::Text => {
            let runs = report.runs.iter().map(|it| {
                let output = if arguments.output { &it.output } else { "" };
                let (line, number, code) = (it.run.line + 1, it.run.number, it.outcome.code());
                format!("{name}:{line}: RUN line {number}: {code}\n{output}")
            });
            let problems = findings.map(|(line, it)| {
                let severity = if it.is_error() { "error" } else { "note" };
                format!("{name}:{line}: {severity}: {}\n", it.message)
            });
            runs.chain(problems).chain([format!("{}: {name}\n", report.outcome.code())]).collect()
        }
    };
    let status = match report.outcome {
        Outcome::Pass | Outcome::ExpectedFailure | Outcome::Unsupported => Status::Success,
        Outcome::Fail | Outcome::UnexpectedPass => Status::FileHasErrors,
        Outcome::Unresolved => Status::CouldNotRun,
    };
    Ok((status, printed))
}
