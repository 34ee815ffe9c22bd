//! `lowerlens check`

use std::io::{self, IsTerminal, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use codespan_reporting::diagnostic::{self as report, Label};
use codespan_reporting::files::{self, Files};
use codespan_reporting::term::termcolor::{BufferedStandardStream, ColorChoice};
use codespan_reporting::term::{Config, emit_to_write_style};
use lowerlens_db::Encoding;
use lowerlens_ide::diagnostics::{Problem, problems};
use lowerlens_ide::stages::EngineChoice;
use lowerlens_ide::verdicts::{Question, Verdicts};
use lowerlens_llvm::{Cancel, Failure, FailureKind};
use lowerlens_syntax::{Severity, TextRange, offset};

use super::input::Input;
use super::{Context, Format, Status};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .ll or .mir file, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(arguments: &Arguments, context: &Context) -> Result<Status> {
    let colors = if io::stdout().is_terminal() { ColorChoice::Auto } else { ColorChoice::Never };
    let mut out = BufferedStandardStream::stdout(colors);
    let mut status = Status::Success;
    let mut said_no_toolchain = false;
    for path in &arguments.files {
        let input = match Input::read(path) {
            Ok(input) => input,
            Err(error) => {
                eprintln!("error: {error:#}");
                status = Status::CouldNotRun;
                continue;
            }
        };
        let (problems, failure) = judge(&input, context);
        if problems.iter().any(Problem::is_error) {
            status = status.max(Status::FileHasErrors);
        }
        let printed =
            print(&mut out, &input, &problems, arguments.format).and_then(|()| Ok(out.flush()?));
        // A reader that has left does not make the errors go away.
        if printed.is_err() && status != Status::Success {
            return Ok(status);
        }
        printed?;
        let Some(failure) = failure else { continue };
        let is_missing = failure.kind == FailureKind::NoToolchain;
        if context.config.engine == EngineChoice::Llvm {
            eprintln!("error: LLVM could not check {}: {failure}", input.name);
            status = Status::CouldNotRun;
        } else if !(is_missing && said_no_toolchain) {
            let scope = if is_missing { String::new() } else { format!(" on {}", input.name) };
            eprintln!("note: only the built-in checks ran{scope}: {failure}");
            said_no_toolchain |= is_missing;
        }
    }
    Ok(status)
}

/// The problems, and what kept LLVM from giving its verdict.
fn judge(
    Input { snapshot, .. }: &Input,
    Context { config, llvm }: &Context,
) -> (Vec<Problem>, Option<Failure>) {
    let mut verdicts = Verdicts::default();
    if config.engine == EngineChoice::Builtin {
        return (problems(snapshot, &verdicts), None);
    }
    let questions = Question::about_all(snapshot, &config.options);
    let (answers, failure) = std::thread::scope(|scope| {
        let asking = scope.spawn(|| llvm.ask(questions, &Cancel::default()));
        // Our own checks run meanwhile, and are remembered.
        problems(snapshot, &verdicts);
        asking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    verdicts.record(snapshot, &answers);
    match config.engine {
        EngineChoice::Llvm => (verdicts.problems(snapshot), failure),
        _ => (problems(snapshot, &verdicts), failure),
    }
}

fn print(
    out: &mut BufferedStandardStream,
    input: &Input,
    problems: &[Problem],
    format: Format,
) -> Result<()> {
    if problems.is_empty() {
        return Ok(());
    }
    let text = input.snapshot.text();
    let source = Source { input, text: text.slice(TextRange::up_to(text.end())) };
    for problem in problems {
        let (name, severity) = match problem.severity {
            Severity::Error => ("error", report::Severity::Error),
            Severity::Warning => ("warning", report::Severity::Warning),
            Severity::Note => ("note", report::Severity::Note),
        };
        match format {
            Format::Json => {
                let start = text.position(problem.range.start(), Encoding::Utf32);
                let object = serde_json::json!({
                    "file": input.name,
                    "line": start.line + 1,
                    "column": start.column + 1,
                    "severity": name,
                    "code": problem.code.0,
                    "message": problem.message,
                });
                writeln!(out, "{object}")?;
            }
            Format::Text => {
                let related = problem.related.iter();
                let related =
                    related.map(|(range, why)| Label::secondary((), *range).with_message(why));
                let diagnostic = report::Diagnostic::new(severity)
                    .with_code(problem.code.0)
                    .with_message(&problem.message)
                    .with_label(Label::primary((), problem.range))
                    .with_labels_iter(related);
                emit_to_write_style(out, &Config::default(), &source, &diagnostic)?;
            }
        }
    }
    Ok(())
}

/// Lines as the document has them, where `codespan`'s own files end them only at `\n`.
struct Source<'a> {
    input: &'a Input,
    text: String,
}

impl<'a> Files<'a> for Source<'a> {
    type FileId = ();
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.input.name)
    }

    fn source(&'a self, (): ()) -> Result<&'a str, files::Error> {
        Ok(&self.text)
    }

    fn line_index(&'a self, (): (), at: usize) -> Result<usize, files::Error> {
        Ok(self.input.snapshot.text().line_of(offset(at)) as usize)
    }

    fn line_range(&'a self, (): (), line: usize) -> Result<Range<usize>, files::Error> {
        let start = |line: usize| self.input.snapshot.text().line_range(line as u32).start().into();
        Ok(start(line)..start(line + 1))
    }
}
