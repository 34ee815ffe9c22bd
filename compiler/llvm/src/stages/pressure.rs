//! Live registers at each instruction, just after scheduling and before allocation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;

use lowerlens_ir::preview::{Link, Listing, NamedStage, Preview, Reason};
use lowerlens_syntax::{Language, unescape};

use super::asm::compile_args;
use super::liveness::{LiveSet, Liveness};
use super::machine::Progress;
use crate::code::{Code, Dialect, Tags, link_at};
use crate::process::Output;
use crate::session::{Session, joined};
use crate::{Cancel, Failure, Job, Runner};

/// How many source lines the reason at the peak lists.
const LISTED: usize = 12;

const NOTE: &str = "The columns count live SGPRs and VGPRs in 32-bit units, after the scheduler and \
                    before register allocation. AGPRs count only where they outnumber VGPRs.";

/// Live registers in 32-bit units, after the scheduler and before register allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live {
    /// With the values that may be in either kind of vector register.
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
}

impl Live {
    pub fn vector(self) -> u32 {
        self.vgprs + self.agprs
    }
}

impl fmt::Display for Live {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} VGPRs, {} AGPRs and {} SGPRs", self.vgprs, self.agprs, self.sgprs)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pressure {
    /// For each source line, the most that is live at one of its instructions.
    pub lines: BTreeMap<u32, Live>,
    pub peak: Option<Peak>,
}

/// Where most vector registers are live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peak {
    /// The source line of that instruction, or of the nearest in its block that has one.
    pub line: u32,
    pub live: Live,
    /// The source lines that make the live values, each with its registers, the most first.
    pub makers: Vec<(u32, u32)>,
}

impl Runner {
    /// The counts behind a job that was planned for the stage `pressure`.
    pub fn pressure(&self, job: &Job, cancel: &Cancel) -> Result<Pressure, Failure> {
        Session::drive(&self.tools(cancel)?, &job.plan, |session| {
            measure(session).map(|(table, links)| along_source(&table, &links))
        })
    }
}

pub(super) fn preview(session: &Session<'_>) -> Result<Preview, Failure> {
    let (table, links) = measure(session)?;
    let mut text = String::new();
    for (line, counts) in table.code.lines().zip(&table.counts) {
        _ = match counts {
            Some((sgprs, vgprs)) => {
                writeln!(text, "    {sgprs:<5} {vgprs:<5} {}", line.trim_start())
            }
            None => writeln!(text, "{line}"),
        };
    }
    let peak = (!links.is_empty()).then(|| along_source(&table, &links).peak).flatten();
    let mut preview =
        session.preview(NamedStage::Pressure.into(), session.llc(), Listing { text, links });
    preview.notes.push(NOTE.into());
    preview.reasons.extend(peak.map(|peak| reason(session, &peak)));
    Ok(preview)
}

fn measure(session: &Session<'_>) -> Result<(Table, Vec<Link>), Failure> {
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
    let read = |mir: &Output| {
        session
            .run(llc, &args, &Arc::from(&*mir.stdout))
            .map(|output| Table::read(session, &output.stderr))
    };
    let table = read(&scheduled.plain)?;
    let code = Code::read(Dialect::Mir, &table.code, &Tags::default());
    let links = scheduled.tagged.and_then(|mir| read(&mir).ok()).map(|tagged| {
        let tagged = Code::read(Dialect::Mir, &tagged.code, &Tags::default());
        code.linked(&tagged, &tagged.origins()).links
    });
    Ok((table, links.unwrap_or_default()))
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

/// The counts at each source line, and at the peak.
fn along_source(table: &Table, links: &[Link]) -> Pressure {
    let link_of = |output: usize| link_at(links, output as u32);
    let lines: Vec<_> = table.code.lines().collect();
    let mut by_line: BTreeMap<u32, (bool, Live)> = BTreeMap::new();
    let mut highest = None;
    let mut start = 0;
    for function in lines.chunk_by(|_, next| !next.starts_with("name: ")) {
        let liveness = Liveness::new(function);
        let mut own: Option<(_, usize, Live, LiveSet)> = None;
        liveness.walk_back(|line, set| {
            let Some((sgprs, _)) = table.counts[start + line] else { return };
            let (vgprs, agprs) = liveness.count(set);
            let (live, link) = (Live { vgprs, agprs, sgprs }, link_of(start + line));
            // What is only inferred to come from a line may stand far from it.
            let is_certain = link.is_some_and(|link| !link.inferred);
            if let Some(link) = link {
                let known = by_line.entry(link.source).or_insert((is_certain, live));
                if (is_certain, live.vector()) > (known.0, known.1.vector()) {
                    *known = (is_certain, live);
                }
            }
            let rank = (live.vector(), is_certain);
            if own.as_ref().is_none_or(|it| rank >= it.0) {
                own = Some((rank, line, live, set.clone()));
            }
        });
        let peak = own.and_then(|(_, at, live, set)| {
            let is_instruction = |line: &usize| table.counts[start + line].is_some();
            let first = (0..at).rev().take_while(is_instruction).last().unwrap_or(at);
            let block = (first..function.len()).take_while(is_instruction);
            let linked = block.filter_map(|line| Some((line, link_of(start + line)?)));
            let (_, link) = linked.min_by_key(|(line, link)| (link.inferred, line.abs_diff(at)))?;
            let mut makers: BTreeMap<u32, u32> = BTreeMap::new();
            for (line, registers) in liveness.makers(at, set) {
                if let Some(link) = link_of(start + line) {
                    *makers.entry(link.source).or_default() += registers;
                }
            }
            let mut makers = Vec::from_iter(makers);
            makers.sort_by_key(|&(_, registers)| Reverse(registers));
            Some(Peak { line: link.source, live, makers })
        });
        highest = highest.into_iter().chain(peak).max_by_key(|it: &Peak| it.live.vector());
        start += function.len();
    }
    let mut lines: BTreeMap<_, _> = by_line.into_iter().map(|(line, it)| (line, it.1)).collect();
    lines.extend(highest.iter().map(|peak| (peak.line, peak.live)));
    Pressure { lines, peak: highest }
}

fn reason(session: &Session<'_>, Peak { line, live, makers }: &Peak) -> Reason {
    let source: Vec<_> = session.slice.subject_text().lines().collect();
    let listed = makers.iter().take(LISTED).filter_map(|&(line, registers)| {
        Some(format!("{registers:>3}  {:.100}", source.get(line as usize)?.trim()))
    });
    let rest =
        (makers.len() > LISTED).then(|| format!("… and {} more lines", makers.len() - LISTED));
    let text = format!("Pressure peaks here, at {live}. The live vector registers come from:");
    Reason { source: *line, text, figure: listed.chain(rest).collect(), blame: None }
}
