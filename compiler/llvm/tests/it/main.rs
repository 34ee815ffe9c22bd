//! The driver through its public interface. Scripts stand in for LLVM where it must misbehave.

mod adapt;
mod cost;
mod passes;
mod plan;
#[cfg(unix)]
mod scripts;
mod stages;
mod verdict;

use std::fmt::Write;
use std::sync::Arc;

use lowerlens_ir::preview::{Listing, Preview};
use lowerlens_llvm::{Cancel, Failure, Job, Limits, Options, Runner, Search, Subject};
use lowerlens_syntax::{Language, PlainSource};

/// A runner on the installed LLVM with this major version.
fn llvm(major: u32) -> Runner {
    let search = Search { tap: None, ..Search::from_environment() };
    let mut found = search.survey(None).candidates.into_iter();
    let llc = found.find(|it| it.build.as_ref().is_ok_and(|build| build.version.major == major));
    let llc = llc.unwrap_or_else(|| panic!("LLVM {major} is not installed"));
    Runner::new(search.find(Some(&llc.path)).unwrap(), Limits::default())
}

/// The text, and its function `f`.
fn open(text: &str) -> (PlainSource, Subject) {
    let source = PlainSource::new(text, Language::of_text(text));
    let subject = Subject::named(&source, "f").expect("the text defines `f`");
    (source, subject)
}

fn plan(text: &str, stage: &str, options: &Options) -> Result<Job, Failure> {
    let (source, subject) = open(text);
    Job::plan(&source, stage.parse().unwrap(), subject, options)
}

fn show_with(
    runner: &Runner,
    text: &str,
    stage: &str,
    options: &Options,
) -> Result<Arc<Preview>, Failure> {
    runner.run(&plan(text, stage, options)?, &Cancel::default())
}

fn show(text: &str, stage: &str) -> Result<Arc<Preview>, Failure> {
    show_with(&llvm(22), text, stage, &Options::default())
}

fn on_gpu(cpu: &str) -> Options {
    Options { cpu: Some(cpu.into()), ..Options::default() }
}

/// The linked lines, each after its source lines. A `?` marks an inferred link.
fn linked(listing: &Listing) -> String {
    let lines: Vec<_> = listing.text.lines().collect();
    let mut text = String::new();
    for links in listing.links.chunk_by(|a, b| a.output == b.output) {
        let sources: Vec<_> = links
            .iter()
            .map(|it| format!("{}{}", it.source, if it.inferred { "?" } else { "" }))
            .collect();
        _ = writeln!(text, "{:7}{}", sources.join(","), lines[links[0].output as usize].trim());
    }
    text
}
