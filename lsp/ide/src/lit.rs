//! A lit test's lenses, and what its last runs have to say about its lines.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use lowerlens_db::{Document, Module, Snapshot, Text};
use lowerlens_llvm::lit::{Mismatch, Outcome, Remark, Report, Run, RunReport, Script};
use lowerlens_syntax::{Clue, Code, Language, Severity, Source, TextRange, offset};

use crate::Subject;
use crate::diagnostics::Problem;
use crate::language::edit::Edit;

const CHECK_FAILED: Code = Code("check-failed");
const RUN_FAILED: Code = Code("run-failed");
const NOT_RUN: Code = Code("not-run");

/// How many lines of output a failed check quotes on each side of the one at fault.
const CONTEXT_LINES: u32 = 2;
const QUOTED_CHARS: usize = 160;

/// The directives down to the last RUN line. A file with none costs no reading.
pub fn script(snapshot: &Snapshot) -> Script {
    let last = |module: Module<'_>| {
        Some(module.item(module.clues().items(Clue::RunLine).next_back()?).start())
    };
    match snapshot.modules().filter_map(last).last() {
        Some(end) => Script::read(snapshot.items_in(TextRange::up_to(end)).map(|it| it.text())),
        None => Script::default(),
    }
}

/// The latest result of the whole test and of each RUN line, with the revision that it is for.
#[derive(Default)]
pub struct Results {
    whole: Option<(u64, Outcome, Option<Remark>)>,
    runs: BTreeMap<usize, (u64, RunReport)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// One RUN line, or all.
    Run(Option<usize>),
    ShowOutput(usize),
}

pub struct Lens {
    pub line: u32,
    pub title: String,
    pub action: Action,
}

pub struct Finding {
    pub problem: Problem,
    /// The RUN line whose output tells more, and the line there.
    pub output: Option<(usize, u32)>,
}

impl Results {
    pub fn record(&mut self, report: Report, only: Option<usize>, revision: u64) {
        if only.is_none() || report.cause.is_some() {
            self.whole = Some((revision, report.outcome, report.cause));
            self.runs.clear();
        }
        self.runs.extend(report.runs.into_iter().map(|it| (it.run.number, (revision, it))));
    }

    pub fn output(&self, number: usize) -> Option<&str> {
        self.runs.get(&number).map(|(_, report)| &*report.output)
    }

    /// `running` is the action that has not ended yet.
    pub fn lenses(&self, runs: &[Run], revision: u64, running: Option<Action>) -> Vec<Lens> {
        let lens = |line, name: &str, only, result: Option<(u64, Outcome)>| {
            let action = Action::Run(only);
            let title = match result {
                _ if running == Some(action) => format!("{name}: running…"),
                Some((of, outcome)) if of == revision => format!("{name}: {}", verdict(outcome)),
                Some((_, outcome)) => format!("{name}: stale (was {})", outcome.code()),
                None => name.into(),
            };
            Lens { line, title, action }
        };
        let whole = self.whole.as_ref().map(|&(of, outcome, _)| (of, outcome));
        let mut lenses: Vec<_> =
            runs.first().map(|it| lens(it.line, "Run test", None, whole)).into_iter().collect();
        for Run { number, line, text } in runs {
            // After an edit, the number may be another command's.
            let last = self.runs.get(number).filter(|(_, report)| report.run.text == *text);
            if runs.len() > 1 {
                let result = last.map(|(of, report)| (*of, report.outcome));
                lenses.push(lens(*line, &format!("Run line {number}"), Some(*number), result));
            }
            if last.is_some_and(|(of, report)| *of == revision && !report.output.is_empty()) {
                let (title, action) = ("Show output".into(), Action::ShowOutput(*number));
                lenses.push(Lens { line: *line, title, action });
            }
        }
        lenses
    }

    /// Only results for `revision`, whose text this is, have a place.
    pub fn findings(&self, text: &Text, revision: u64) -> Vec<Finding> {
        let finding = |line, outcome, code, message, output| {
            let severity = match outcome {
                Outcome::ExpectedFailure | Outcome::Unsupported => Severity::Note,
                _ => Severity::Error,
            };
            let range = without_leader(text, line);
            Finding {
                problem: Problem { range, severity, code, message, related: Vec::new() },
                output,
            }
        };
        let code = |outcome| match outcome {
            Outcome::Unresolved | Outcome::Unsupported => NOT_RUN,
            _ => RUN_FAILED,
        };
        let mut all = Vec::new();
        if let Some((of, outcome, Some(Remark { line, message }))) = &self.whole
            && *of == revision
        {
            all.push(finding(*line, *outcome, code(*outcome), message.clone(), None));
        }
        for (_, report) in self.runs.values().filter(|(of, _)| *of == revision) {
            let &RunReport { run: Run { number, line, .. }, outcome, .. } = report;
            let output = |line| (!report.output.is_empty()).then_some((number, line));
            if let Some(complaint) = &report.complaint {
                all.push(finding(line, outcome, code(outcome), complaint.clone(), output(0)));
            }
            let printed = LazyCell::new(|| report.output.lines().collect::<Vec<_>>());
            all.extend(report.mismatches.iter().map(|it| {
                let output = output(it.output_line.unwrap_or(0));
                finding(
                    it.line.unwrap_or(line),
                    outcome,
                    CHECK_FAILED,
                    describe(it, number, &printed),
                    output,
                )
            }));
        }
        all
    }
}

fn verdict(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "✓ passed",
        Outcome::Fail => "✗ failed",
        Outcome::ExpectedFailure => "✓ failed as expected",
        Outcome::UnexpectedPass => "✗ passed unexpectedly",
        Outcome::Unsupported => "unsupported",
        Outcome::Unresolved => "✗ could not run",
    }
}

fn without_leader(text: &Text, line: u32) -> TextRange {
    let range = text.line_range(line);
    let line = text.slice(range);
    let rest = line.trim_start_matches([' ', '\t', ';', '#']);
    TextRange::at(range.end() - offset(rest.len()), offset(rest.trim_end().len()))
}

/// The first line says it all, since editors show only that beside the code.
fn describe(mismatch: &Mismatch, number: usize, printed: &[&str]) -> String {
    let Mismatch { message, output_line, values, .. } = mismatch;
    let Some(at) = *output_line else { return format!("{message} (RUN line {number})") };
    let quote = |line: &str| line[..line.floor_char_boundary(QUOTED_CHARS)].replace('\t', " ");
    let near = at.saturating_sub(CONTEXT_LINES)..=at.saturating_add(CONTEXT_LINES);
    let near: Vec<(u32, _)> =
        near.map_while(|line| Some((line, *printed.get(line as usize)?))).collect();
    let mut lines = vec![match near.iter().find(|(line, _)| *line == at) {
        Some((_, text)) if text.trim().is_empty() => {
            format!("{message}; RUN line {number} printed an empty line")
        }
        Some((_, text)) => format!("{message}; RUN line {number} printed `{}`", quote(text.trim())),
        None => format!("{message}; RUN line {number} printed no more"),
    }];
    lines.extend(values.iter().cloned());
    lines.extend(near.iter().map(|&(line, text)| {
        format!("{} {:>4} | {}", if line == at { '>' } else { ' ' }, line + 1, quote(text))
    }));
    lines.join("\n")
}

/// The one edit that brings an update script's text into the document: all of it, or only one
/// function's. Not every script can be asked for one function, and those that can would write that
/// choice into the test. Nothing if the text is the same.
pub fn update(
    text: &Text,
    language: Language,
    updated: &str,
    function: Option<(&str, TextRange)>,
) -> Result<Option<Edit>, String> {
    let whole = TextRange::up_to(text.end());
    let mut new = text.slice(whole);
    let mut updated = updated.replace("\r\n", "\n");
    if new[text.line_range(0).end().into()..].starts_with("\r\n") {
        updated = updated.replace('\n', "\r\n");
    }
    if let Some((name, range)) = function {
        let snapshot = Document::new(&updated, language).map_err(|it| it.to_string())?.snapshot();
        let found = Subject::named(&snapshot, name);
        let found = found.ok_or_else(|| format!("the script's text has no function `{name}`"))?;
        new.replace_range(std::ops::Range::<usize>::from(range), &updated[found.range()]);
    } else {
        new = updated;
    }
    let (range, text) = text.difference(&new);
    Ok((!range.is_empty() || !text.is_empty()).then(|| Edit { range, text: text.into() }))
}
