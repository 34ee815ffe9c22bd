//! Live registers at each instruction, just after scheduling and before allocation.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use lowerlens_ir::preview::{Listing, NamedStage, Preview, Reason};
use lowerlens_syntax::{Language, unescape};
use rustc_hash::FxHashSet;

use super::asm::compile_args;
use super::machine::Progress;
use crate::Failure;
use crate::code::{Code, Dialect, Tags};
use crate::process::Output;
use crate::session::{Session, joined};

/// How many source lines the reason at the peak lists.
const LISTED: usize = 12;

const NOTE: &str = "The columns count live SGPRs and VGPRs in 32-bit units, after the scheduler and \
                    before register allocation. AGPRs count only where they outnumber VGPRs.";

pub(super) fn preview(session: &Session<'_>) -> Result<Preview, Failure> {
    if session.slice.language == Language::Mir && Progress::of(session).is_allocated {
        return Err(Failure::inapplicable(
            "pressure is measured before register allocation, and this is after it",
        ));
    }
    if session.slice.focus.as_ref().is_some_and(|focus| focus.name.as_text().is_none()) {
        return Err(Failure::inapplicable(
            "`llc` cannot measure pressure in a function without a name; give it one",
        ));
    }
    let llc = session.llc();
    let scheduled =
        session.pair(llc, &joined(&compile_args(session), ["-stop-after=machine-scheduler"]))?;
    session.subject_of(Dialect::Mir, &scheduled.plain.stdout, &scheduled.plain.stderr)?;
    let args =
        joined(&session.llc_args(), ["-x=mir", "-run-pass=amdgpu-print-rp", "-filetype=null"]);
    let measure = |mir: &Output| {
        session
            .run(llc, &args, &Arc::from(&*mir.stdout))
            .map(|output| Table::read(session, &output.stderr))
    };
    let table = measure(&scheduled.plain)?;
    let code = Code::read(Dialect::Mir, &table.code, &Tags::default());
    let links = scheduled.tagged.and_then(|mir| measure(&mir).ok()).map(|tagged| {
        let tagged = Code::read(Dialect::Mir, &tagged.code, &Tags::default());
        code.linked(&tagged, &tagged.origins()).links
    });
    let mut text = String::new();
    for (line, counts) in table.code.lines().zip(&table.counts) {
        _ = match counts {
            Some((sgprs, vgprs)) => {
                writeln!(text, "    {sgprs:<5} {vgprs:<5} {}", line.trim_start())
            }
            None => writeln!(text, "{line}"),
        };
    }
    let mut preview = session.preview(
        NamedStage::Pressure.into(),
        llc,
        Listing { text, links: links.unwrap_or_default() },
    );
    preview.notes.push(NOTE.into());
    preview.reasons.extend(peak(session, &table, &code, &preview.output));
    Ok(preview)
}

/// What `amdgpu-print-rp` prints, with the counts kept apart from the code.
#[derive(Default)]
struct Table {
    code: String,
    /// For each line of `code` that is an instruction, its SGPRs and VGPRs.
    counts: Vec<Option<(u32, u32)>>,
}

impl Table {
    fn read(session: &Session<'_>, printed: &str) -> Self {
        let wanted =
            session.slice.focus.as_ref().map(|it| unescape(it.name.as_text().unwrap_or_default()));
        let mut table = Self::default();
        let mut is_wanted = false;
        for line in printed.lines() {
            if let Some(name) = line.strip_prefix("name: ") {
                is_wanted = wanted.as_ref().is_none_or(|wanted| **wanted == *name.as_bytes());
            }
            let mut words = line.split_whitespace().map(str::parse);
            let counts = words.next().and_then(Result::ok).zip(words.next().and_then(Result::ok));
            let code = line
                .trim_start_matches(|c: char| counts.is_some() && (c == ' ' || c.is_ascii_digit()));
            if is_wanted && !code.is_empty() && !code.contains("Live-thr:") && code != "---" {
                _ = writeln!(table.code, "{}{code}", if counts.is_some() { "    " } else { "" });
                table.counts.push(counts);
            }
        }
        table
    }
}

/// The line at which most VGPRs are live, and the lines that make the values live there.
fn peak(
    session: &Session<'_>,
    table: &Table,
    code: &Code<'_>,
    listing: &Listing,
) -> Option<Reason> {
    let source_of = |output: usize| {
        let link = listing
            .links
            .get(listing.links.partition_point(|link| (link.output as usize) < output))?;
        (link.output as usize == output).then_some(link.source)
    };
    let counted =
        table.counts.iter().enumerate().filter_map(|(line, counts)| Some((line, (*counts)?)));
    let (peak, (sgprs, vgprs)) =
        counted.rev().max_by_key(|&(line, (_, vgprs))| (vgprs, source_of(line).is_some()))?;

    // Walk back from the end of the peak's block. A write to a part of a register ends no life.
    let lines: Vec<_> = code.text.lines().collect();
    let end = (peak..lines.len()).find(|&line| lines[line].contains("Live-out:"))?;
    let mut live: FxHashSet<_> = registers(lines[end]).collect();
    for line in lines[peak..end].iter().rev() {
        let (results, operands) = line.split_once(" = ").unwrap_or(("", line));
        if !results.contains('.') || results.contains("undef ") {
            registers(results).for_each(|register| _ = live.remove(register));
        }
        live.extend(registers(operands));
    }
    let mut makers: BTreeMap<u32, u32> = BTreeMap::new();
    let function = (0..peak).rfind(|&line| lines[line].starts_with("body:")).unwrap_or(0);
    for line in (function..peak).rev() {
        let results = lines[line].split_once(" = ").map_or("", |(results, _)| results);
        let is_vector = !results.contains(":s");
        if let Some(source) =
            source_of(line).filter(|_| is_vector && registers(results).any(|it| live.remove(it)))
        {
            *makers.entry(source).or_default() += 1;
        }
    }
    let source: Vec<_> = session.slice.subject_text().lines().collect();
    let texts = makers.keys().filter_map(|&line| source.get(line as usize));
    let mut figure: Vec<String> =
        texts.take(LISTED).map(|line| line.trim().chars().take(100).collect()).collect();
    figure.extend(
        (makers.len() > LISTED).then(|| format!("… and {} more lines", makers.len() - LISTED)),
    );
    let text = format!(
        "Pressure peaks here, at {vgprs} VGPRs and {sgprs} SGPRs. The live vector values come from:"
    );
    Some(Reason { source: source_of(peak)?, text, figure, blame: None })
}

/// The numbers of the virtual registers in some text.
fn registers(text: &str) -> impl Iterator<Item = &str> {
    let numbers =
        text.split('%').skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
    numbers.filter(|number| !number.is_empty())
}
