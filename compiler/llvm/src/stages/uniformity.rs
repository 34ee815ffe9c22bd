//! LLVM's report of which values are divergent.

use lowerlens_ir::preview::{Link, Listing, NamedStage, Preview};
use lowerlens_syntax::{Language, unescape};

use super::ir::opt_args;
use crate::Failure;
use crate::code::{Tags, spelled_tag};
use crate::session::{Session, joined};

const HEADING: &str = "UniformityInfo for function";

pub(super) fn preview(session: &Session<'_>) -> Result<Preview, Failure> {
    let (tool, pair) = match session.slice.language {
        Language::Ir => {
            let opt = session.tools.toolchain.opt()?;
            let args = joined(&opt_args(session), ["-S", "-passes=print<uniformity>"]);
            let pair = session.pair(&opt, &args)?;
            (opt, pair)
        }
        Language::Mir => {
            let args = joined(&session.llc_args(), ["-run-pass=print-machine-uniformity"]);
            (session.llc().clone(), session.pair(session.llc(), &args)?)
        }
    };
    let text = report(session, &pair.plain.stderr);
    let mut links = Vec::new();
    if let Some(tagged) = &pair.tagged {
        // The two reports list the same instructions, but for calls to debug intrinsics.
        let tags = Tags::read(&tagged.stdout);
        let (own, other) = (entries(text), entries(report(session, &tagged.stderr)));
        for (&(output, _), (_, line)) in own.iter().zip(&other).filter(|_| own.len() == other.len())
        {
            let attached = || tags.source(line.split_once("!dbg ")?.1);
            links.extend(spelled_tag(line).or_else(attached).map(|source| Link {
                output,
                source,
                inferred: false,
            }));
        }
    }
    Ok(session.preview(
        NamedStage::Uniformity.into(),
        &tool,
        Listing { text: text.to_owned(), links },
    ))
}

fn entries(report: &str) -> Vec<(u32, &str)> {
    let is_debug = |line: &str| line.contains("@llvm.dbg.") || line.contains("#dbg_");
    (0..).zip(report.lines()).filter(|(_, line)| !is_debug(line)).collect()
}

/// The subject's report, out of those for all functions.
fn report<'a>(session: &Session<'_>, reports: &'a str) -> &'a str {
    let line_start = |at: usize| reports[..at].rfind('\n').map_or(0, |end| end + 1);
    let starts: Vec<_> = reports.match_indices(HEADING).map(|(at, _)| line_start(at)).collect();
    let Some(focus) = &session.slice.focus else {
        return &reports[starts.first().copied().unwrap_or(0)..];
    };
    let name = unescape(focus.name.as_text().unwrap_or_default());
    let name = String::from_utf8_lossy(&name);
    let ends = starts.iter().skip(1).copied().chain([reports.len()]);
    let mut sections = starts.iter().zip(ends).map(|(&start, end)| &reports[start..end]);
    let is_subject = |section: &&str| {
        let heading = section.lines().next().and_then(|line| line.split_once(HEADING));
        heading.is_some_and(|(_, rest)| rest.trim_matches([' ', ':', '\'', '@']) == name)
    };
    sections.find(is_subject).unwrap_or_default()
}
