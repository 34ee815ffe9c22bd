//! The command line.

mod check;
mod doctor;
mod input;
mod occupancy;
mod passes;
mod show;
mod test;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use lowerlens_ide::stages::Config;
use lowerlens_llvm::Selector;

use crate::settings::Settings;
use crate::toolchains::Llvm;

/// A language server for LLVM IR and Machine IR that shows how each line is lowered
#[derive(Parser)]
#[command(name = "lowerlens", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Speak over standard input and output, as the server always does
    #[arg(long, global = true, hide = true)]
    stdio: bool,
    #[command(flatten, next_help_heading = "Common options")]
    settings: Settings,
    #[command(flatten, next_help_heading = "What if")]
    what_if: WhatIf,
}

#[derive(clap::Args)]
struct WhatIf {
    /// A function attribute to try, without editing the file
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    attr: Vec<String>,
    /// The LDS that the launch adds to a kernel, for its occupancy
    #[arg(long, global = true, value_name = "BYTES")]
    dynamic_lds: Option<u32>,
    /// Select instructions with GlobalISel
    #[arg(long, global = true)]
    global_isel: bool,
    /// O0 to O3, or an opt pipeline, to run before llc in `passes` and `show pass:NAME@N`
    #[arg(long, global = true)]
    pipeline: Option<String>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// One object a line
    Json,
}

const AFTER_HELP: &str = "With no command, runs the language server.\n\
    Exit status: 0 success, 1 the file has errors or its test fails, 2 could not run.";

#[derive(Subcommand)]
enum Command {
    /// Run the language server on standard input and output
    Lsp,
    /// Report the errors in files
    Check(check::Arguments),
    /// Print a stage of compilation
    Show(show::Arguments),
    /// List the passes that change a function, or with --line one of its lines
    Passes(passes::Arguments),
    /// Execute the RUN lines of lit tests, or with --run one of them
    Test(test::Arguments),
    /// Say what was found, what works, and how to get the rest
    Doctor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    FileHasErrors = 1,
    CouldNotRun = 2,
}

/// What the common options come to.
struct Context {
    config: Config,
    llvm: Llvm,
}

pub fn run() -> ExitCode {
    let Arguments { command, settings, what_if, .. } = Arguments::parse();
    let mut config = settings.config(&settings.target).with_pipeline(what_if.pipeline.as_deref());
    let attribute = |text: &String| {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        (key.to_owned(), value.to_owned())
    };
    config.options.attrs = what_if.attr.iter().map(attribute).collect();
    config.options.dynamic_lds_bytes = what_if.dynamic_lds;
    config.options.selector = what_if.global_isel.then_some(Selector::GlobalIsel);
    let context = Context { config, llvm: Llvm::new(settings.llvm.clone()) };
    let status = match command.unwrap_or(Command::Lsp) {
        Command::Lsp => crate::lsp::serve(settings).map(|never| match never {}),
        Command::Check(arguments) => check::run(&arguments, &context),
        Command::Show(arguments) => show::run(&arguments, context),
        Command::Passes(arguments) => passes::run(&arguments, context),
        Command::Test(arguments) => test::run(&arguments, &context),
        Command::Doctor => doctor::run(&settings),
    };
    let status = status.unwrap_or_else(|error| match error.downcast_ref::<io::Error>() {
        // The reader has seen enough, as `head` has.
        Some(error) if error.kind() == ErrorKind::BrokenPipe => Status::Success,
        _ => {
            eprintln!("error: {error:#}");
            Status::CouldNotRun
        }
    });
    ExitCode::from(status as u8)
}
