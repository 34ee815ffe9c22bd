//! The findings as text, whose lines link to the source.
//!
//! Its own words are ASCII, since VS Code boxes any other character in an untrusted workspace.

use std::cmp::Reverse;

use lowerlens_ir::preview::{Link, Listing};
use lowerlens_llvm::{Cost, Costs, Failure, Peak};
use lowerlens_syntax::offset;

use super::trial::{GROUP_SIZE, WAVES};
use super::{Findings, Trial, budget, margin};
use crate::Subject;
use crate::language::actions::set_attributes;
use crate::language::origin::origin;
use crate::markup::sentence;
use crate::view::{Builder, without_location};

/// A side view is narrow, and does not wrap.
const WIDTH: usize = 64;
const LISTED: usize = 8;
const QUOTED_CHARS: usize = 60;

const COUNTED: &str = "Live virtual registers are counted in 32-bit units, after the machine \
    scheduler and before allocation. A value that may be in either kind counts as a VGPR. \
    A callee's are not counted.";

type Figure = (&'static str, fn(&Cost) -> Option<u32>);

const FIGURES: [Figure; 10] = [
    ("occupancy", |it| it.occupancy),
    ("budget", budget),
    ("VGPRs", |it| Some(it.vgprs)),
    ("AGPRs", |it| Some(it.agprs)),
    ("SGPRs", |it| Some(it.sgprs)),
    ("VGPR spills", |it| it.vgpr_spills),
    ("SGPR spills", |it| it.sgpr_spills),
    ("scratch bytes", |it| Some(it.scratch_bytes)),
    ("LDS bytes", |it| Some(it.lds_bytes)),
    ("code bytes", |it| Some(it.code_bytes)),
];

pub(super) fn listing(
    function: Subject<'_>,
    cost: &Cost,
    findings: &Findings,
    trials: &[Trial],
    suggestions: &[Trial],
) -> Listing {
    let mut page = Page { function, builder: Builder::default() };
    page.table(cost, &findings.trials);
    for (number, (trial, outcome)) in (1..).zip(trials.iter().zip(&findings.trials)) {
        page.trial(number, trial, outcome, &findings.costs);
    }
    page.heading("Occupancy");
    page.occupancy(cost);
    for trial in suggestions {
        page.prose(&format!("Worth trying: {trial}"), None);
    }
    page.heading("Pressure");
    match findings.pressure.as_ref().map(|it| it.peak.as_ref()) {
        Ok(Some(peak)) => page.peak(peak),
        Ok(None) => page.prose("No instruction near the peak links to a line.", None),
        Err(failure) => page.prose(&sentence(&failure.message), None),
    }
    page.heading("Scratch");
    page.scratch(cost, findings);
    page.builder.listing
}

struct Page<'a> {
    function: Subject<'a>,
    builder: Builder,
}

impl Page<'_> {
    fn line(&mut self, text: &str, source: Option<u32>) {
        let link = source.map(|source| Link { output: 0, source, inferred: false });
        self.builder.line("", (text.trim_end(), link.as_slice()));
    }

    fn heading(&mut self, title: &str) {
        self.line("", None);
        self.line(title, None);
    }

    fn prose(&mut self, text: &str, source: Option<u32>) {
        let mut line = String::from(" ");
        for word in text.split_whitespace() {
            if line.len() > 1 && line.chars().count() + word.chars().count() >= WIDTH {
                self.line(&std::mem::replace(&mut line, "   ".into()), source);
            }
            line.extend([" ", word]);
        }
        self.line(&line, source);
    }

    /// A source line's number, where its debug info puts it, and its code.
    fn place(&self, source: u32) -> (String, String) {
        let (snapshot, extent) = (self.function.module.snapshot(), self.function.extent());
        let range = snapshot.text().line_range(extent.first_line() + source);
        let code = snapshot.text().slice(range);
        let marker = code.rfind("!dbg ").or_else(|| code.rfind("debug-location "));
        let from = marker.and_then(|at| origin(snapshot, range.start() + offset(at + 1)));
        let from = from.map(|it| format!(" ({})", it.label())).unwrap_or_default();
        let place = format!("line {}{from}", extent.line_number(source));
        let printable = |text: &str| text.replace(char::is_control, " ");
        (printable(&place), printable(without_location(&code).trim()))
    }

    /// The first few of some source lines, each after a figure.
    fn lines(&mut self, rows: &[(u32, String)]) {
        let listed: Vec<_> = rows.iter().take(LISTED).map(|it| (it, self.place(it.0))).collect();
        let figures = listed.iter().map(|((_, figure), _)| figure.len()).max().unwrap_or(0);
        let places = listed.iter().map(|(_, (place, _))| place.chars().count()).max().unwrap_or(0);
        for ((source, figure), (place, code)) in listed {
            let cut = if code.chars().count() > QUOTED_CHARS { "..." } else { "" };
            self.line(
                &format!("    {figure:>figures$}  {place:places$}  {code:.QUOTED_CHARS$}{cut}"),
                Some(*source),
            );
        }
        if rows.len() > LISTED {
            self.line(&format!("    ... and {} more lines", rows.len() - LISTED), None);
        }
    }

    fn table(&mut self, now: &Cost, trials: &[Result<Costs, Failure>]) {
        let column = |title: String, cost: Option<&Cost>| {
            let cell = |(name, get): &Figure| {
                let Some((cost, value)) = cost.and_then(|it| Some((it, get(it)?))) else {
                    return "-".to_owned();
                };
                let bound = match *name {
                    "occupancy" if cost.has_dynamic_lds => "<= ",
                    "LDS bytes" if cost.has_dynamic_lds => ">= ",
                    "scratch bytes" if cost.frame.is_dynamic => ">= ",
                    _ => "",
                };
                match get(now).map_or(0, |before| i64::from(value) - i64::from(before)) {
                    0 => format!("{bound}{value}"),
                    change => format!("{bound}{value} ({change:+})"),
                }
            };
            [title].into_iter().chain(FIGURES.iter().map(cell)).collect::<Vec<_>>()
        };
        let names = [""].into_iter().chain(FIGURES.map(|it| it.0)).map(String::from).collect();
        let mut columns = vec![names, column("now".into(), Some(now))];
        columns.extend((1..).zip(trials).map(|(number, outcome)| {
            let cost = outcome.as_ref().ok().and_then(|it| it.functions.first());
            column(format!("trial {number}"), cost)
        }));
        for row in 0..=FIGURES.len() {
            let cell = |column: &Vec<String>| {
                let width = column.iter().map(|it| it.chars().count()).max().unwrap_or(0);
                format!("{:width$}   ", column[row])
            };
            self.line(&columns.iter().map(cell).collect::<String>(), None);
        }
    }

    fn trial(&mut self, number: u32, trial: &Trial, outcome: &Result<Costs, Failure>, now: &Costs) {
        self.heading(&format!("Trial {number}: {trial}"));
        let costs = match outcome {
            Ok(costs) => costs,
            Err(failure) => return self.prose(&sentence(&failure.message), None),
        };
        let Some(cost) = costs.functions.first() else { return };
        let is_same = |before: &Cost| FIGURES.iter().all(|(_, get)| get(before) == get(cost));
        if now.functions.first().is_some_and(is_same) {
            return self.prose(&format!("No figure changes. {}", self.why_idle(trial, cost)), None);
        }
        for sentence in cost.register_sentences() {
            self.prose(&sentence, None);
        }
        if trial.attrs.iter().any(|(key, _)| key == GROUP_SIZE) {
            self.prose(
                "The kernel must then be written for, and launched with, such a size.",
                None,
            );
        }
    }

    /// Why a trial's attributes make no difference.
    fn why_idle(&self, trial: &Trial, cost: &Cost) -> String {
        let waves = trial.attrs.iter().find(|(key, _)| key == WAVES);
        let waves = waves.and_then(|(_, value)| value.split(',').next()?.parse::<u32>().ok());
        match waves.zip(cost.limit) {
            _ if trial.attrs.is_empty() => String::new(),
            Some((waves, limit)) if waves < limit.group_waves => format!(
                "LLVM ignores a request for fewer than the {} waves that a work-group of {} needs; \
                 lower `{GROUP_SIZE}` too.",
                limit.group_waves, limit.work_group_size
            ),
            _ if set_attributes(self.function, &trial.attrs).is_none() => {
                "The function has this already.".into()
            }
            _ => "Either it makes no difference here, or LLVM does not know it and ignores it."
                .into(),
        }
    }

    fn occupancy(&mut self, cost: &Cost) {
        match (cost.limit, cost.occupancy) {
            (Some(_), _) => {}
            (None, Some(_)) => {
                self.prose("No known limit gives the occupancy that `llc` does.", None)
            }
            (None, None) => self.prose("Only a kernel or a shader has an occupancy.", None),
        }
        cost.register_sentences().iter().for_each(|it| self.prose(it, None));
        if cost.has_dynamic_lds {
            self.prose("The launch adds LDS, which may lower it; try dynamic-lds=BYTES.", None);
        }
    }

    fn peak(&mut self, Peak { line, live, makers }: &Peak) {
        let (place, _) = self.place(*line);
        self.prose(&format!("The peak is at {place}, with {live} live."), Some(*line));
        if !makers.is_empty() {
            self.prose("The vector registers that are live there come from:", None);
        }
        self.lines(&makers.iter().map(|it| (it.0, it.1.to_string())).collect::<Vec<_>>());
        self.prose(COUNTED, None);
        self.prose(margin::LEGEND, None);
    }

    fn scratch(&mut self, cost: &Cost, findings: &Findings) {
        self.prose(&cost.scratch_sentence().unwrap_or_else(|| "None.".into()), None);
        for reason in findings.stack_objects.iter().flatten() {
            let (place, _) = self.place(reason.source);
            self.prose(&sentence(&format!("{place}: {}", reason.text)), Some(reason.source));
            self.lines(reason.blame.map(|line| (line, "see".to_owned())).as_slice());
        }
        if let Err(failure) = &findings.stack_objects {
            self.prose(&sentence(&format!("the stack objects are unexplained: {failure}")), None);
        }
        if cost.spill_code.total() == 0 {
            return;
        }
        let all = cost.spill_code;
        self.prose(
            &format!("{all} in all. These are instructions; the table counts registers."),
            None,
        );
        for spilling in &cost.spilling_loops {
            let number = spilling.line.map(|it| self.function.extent().line_number(it));
            let place = number.map(|it| format!("Line {it}: ")).unwrap_or_default();
            self.prose(&format!("{place}{spilling}"), spilling.line);
        }
        let mut lines: Vec<_> = cost.spilling_lines.iter().collect();
        lines.sort_by_key(|(_, code)| Reverse(code.total()));
        if !lines.is_empty() {
            self.prose("Spills/reloads, by the line that makes or uses the value:", None);
        }
        let rows = lines.iter().map(|(line, it)| (**line, format!("{}/{}", it.spills, it.reloads)));
        self.lines(&rows.collect::<Vec<_>>());
    }
}
