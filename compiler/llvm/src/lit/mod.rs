//! lit tests: their directives, read as data, and their RUN lines, executed.
//!
//! [`Runner::test`] and [`Runner::update_checks`] start whatever programs a file or its checkout
//! names. They are for an explicit command in a trusted workspace, and nothing else may call them.

mod execute;
mod features;
mod filecheck;
mod sandbox;
mod script;
pub(crate) mod shell;
mod substitute;
#[cfg(test)]
mod tests;
mod update;

use std::path::PathBuf;

pub use filecheck::Mismatch;
pub use sandbox::end_runs;
pub use script::{Run, Script};
pub use update::Updater;

use self::execute::Shell;
use self::features::Features;
use self::sandbox::Sandbox;
use self::script::Keyword;
use crate::{Cancel, Failure, Runner};

/// A test as the editor has it.
#[derive(Clone, Debug)]
pub struct Test {
    pub text: String,
    /// Where it is saved, which gives `%S`. That file is neither read nor written.
    pub path: PathBuf,
    /// One RUN line, counted from 1, instead of all.
    pub only: Option<usize>,
}

/// lit's result codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Fail,
    ExpectedFailure,
    UnexpectedPass,
    Unsupported,
    /// A line could not be understood or was not allowed, or a limit was reached.
    Unresolved,
}

impl Outcome {
    /// As lit prints it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::ExpectedFailure => "XFAIL",
            Self::UnexpectedPass => "XPASS",
            Self::Unsupported => "UNSUPPORTED",
            Self::Unresolved => "UNRESOLVED",
        }
    }
}

/// Something to say about a line of the test, which counts from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub line: u32,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub outcome: Outcome,
    /// The directive that decided the outcome, where no RUN line did.
    pub cause: Option<Remark>,
    /// The RUN lines that were started, in order.
    pub runs: Vec<RunReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunReport {
    pub run: Run,
    pub outcome: Outcome,
    /// Why it did not pass, apart from the mismatches.
    pub complaint: Option<String>,
    pub mismatches: Vec<Mismatch>,
    /// What FileCheck was given, or else what the failing or the last command printed.
    pub output: String,
}

impl Runner {
    /// Runs a test's RUN lines on a copy of its text.
    pub fn test(&self, test: &Test, cancel: &Cancel) -> Result<Report, Failure> {
        let script = Script::read([&*test.text]);
        let decided = |outcome, cause| Ok(Report { outcome, cause: Some(cause), runs: Vec::new() });
        if let Some(fault) = &script.fault {
            return decided(Outcome::Unresolved, fault.clone());
        }
        let selected = script.selected(test.only)?;
        let toolchain = self.toolchain()?;
        let features = Features::of(&toolchain.llc.build);
        let expected_failure = match features.judge(&script.conditions) {
            Err(fault) => return decided(Outcome::Unresolved, fault),
            Ok(Some((Keyword::Xfail, remark))) => Some(remark),
            Ok(Some((_, remark))) => return decided(Outcome::Unsupported, remark),
            Ok(None) => None,
        };

        let sandbox = Sandbox::new(&test.path, &test.text, &toolchain, cancel)?;
        let mut shell = Shell::new(&sandbox, &features, &test.text);
        let mut runs = Vec::new();
        for run in selected {
            let (report, may_go_on) = shell.run(run);
            cancel.check()?;
            runs.push(report);
            if !may_go_on {
                break;
            }
        }
        let any = |outcome| runs.iter().any(|run| run.outcome == outcome);
        let (outcome, cause) = match expected_failure {
            _ if any(Outcome::Unresolved) => (Outcome::Unresolved, None),
            Some(_) if any(Outcome::Fail) => (Outcome::ExpectedFailure, None),
            // One line may pass in a test that is expected to fail.
            Some(remark) if runs.len() == script.runs.len() => {
                (Outcome::UnexpectedPass, Some(remark))
            }
            _ if any(Outcome::Fail) => (Outcome::Fail, None),
            _ => (Outcome::Pass, None),
        };
        if outcome == Outcome::ExpectedFailure {
            let failed = runs.iter_mut().filter(|run| run.outcome == Outcome::Fail);
            failed.for_each(|run| run.outcome = outcome);
        }
        Ok(Report { outcome, cause, runs })
    }
}
