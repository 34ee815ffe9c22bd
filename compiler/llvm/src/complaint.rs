//! Turns what a failing `opt` or `llc` printed into one message.

use crate::code::spelled_tag;
use crate::process::Output;
use crate::{Failure, FailureKind, Tool};

/// How much of LLVM's own words a message repeats.
const QUOTED_CHARS: usize = 300;

/// Stands in a message until the triple is known.
pub(crate) const THIS_TARGET: &str = "for this target";

const UNSUPPORTED: [&str; 9] = [
    "unable to get target",
    "No available targets",
    "invalid target",
    "unrecognized architecture",
    "unknown pass name",
    "unknown function pass",
    "unknown module pass",
    "is not registered",
    "not registered.",
];

const REJECTED: [&str; 4] =
    ["input module is broken", "input module cannot be verified", "Broken module found", "YAML:"];

/// The failure, if the output is one. Exit status 0 alone does not rule that out.
pub(crate) fn failure(tool: &Tool, output: &Output) -> Option<Failure> {
    let engine = tool.engine();
    let fail = |kind, message| Some(Failure::new(kind, message));
    let find = |words: &[&str]| {
        let first = words.iter().filter_map(|word| output.stderr.find(word)).min()?;
        let start = output.stderr[..first].rfind('\n').map_or(0, |end| end + 1);
        Some(&output.stderr[start..])
    };
    if let Some(text) = find(&["' is not a recognized processor"]) {
        let cpu = text.split('\'').nth(1).unwrap_or_default();
        let message = format!(
            "{engine} knows no processor `{cpu}` {THIS_TARGET}; choose another, name its triple with `--triple`, or use a newer LLVM"
        );
        return fail(FailureKind::Unsupported, message);
    }
    if output.status.success() {
        return None;
    }
    if let Some(flag) = refused_flag(&output.stderr) {
        return fail(
            FailureKind::Unsupported,
            format!("{engine} does not take `-{flag}` as given"),
        );
    }
    if find(&["syntax for the new pass manager is not supported"]).is_some() {
        return fail(
            FailureKind::Inapplicable,
            format!("{engine} no longer takes a pass as a flag; write `-passes=NAME`"),
        );
    }
    if let Some(text) = find(&UNSUPPORTED) {
        return fail(
            FailureKind::Unsupported,
            format!("{engine} lacks a pass or target: {}", quote(text)),
        );
    }
    if find(&["out of memory", "bad_alloc", "Cannot allocate memory"]).is_some() {
        let message = format!("{engine} ran out of memory; try a smaller function");
        return fail(FailureKind::Limit, message);
    }
    let pass = running_pass(&output.stderr);
    let parse_error = find(&["error: <stdin>:", ": <stdin>:"])
        .filter(|text| first_line(text).contains("error: "));
    let verifier_error =
        || find(&REJECTED).or(find(&["*** Bad machine code"])).filter(|_| pass.is_none());
    if let Some(text) = parse_error {
        return fail(FailureKind::Rejected, format!("{engine} rejects the text: {}", quote(text)));
    } else if verifier_error().is_some() {
        let text = find(&["*** Bad machine code"]).unwrap_or(&output.stderr);
        return fail(FailureKind::Rejected, format!("{engine} rejects the text: {}", quote(text)));
    }
    let place = pass.map(|pass| format!(" in {pass}")).unwrap_or_default();
    if let Some(text) = find(&["LLVM ERROR: ", "error: "]) {
        let message = format!("{engine} stopped{place}: {}", quote(text));
        return Some(Failure { kind: FailureKind::Backend, message, line: spelled_tag(text) });
    }
    let said =
        find(&["Assertion", "UNREACHABLE"]).or(output.status.code().map(|_| &*output.stderr));
    let said =
        said.map(quote).filter(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default();
    let message =
        format!("{engine} crashed{place} ({}){said}; try another LLVM or target", output.status);
    fail(FailureKind::Crashed, message)
}

/// The name of a flag that the program does not know, or whose value it does not.
pub(crate) fn refused_flag(stderr: &str) -> Option<&str> {
    let line = first_line(stderr);
    let (_, rest) =
        line.split_once("Unknown command line argument '").or(line.split_once(": for the "))?;
    rest.trim_start_matches('-').split(['\'', '=', ' ']).next()
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// The innermost pass in the stack that LLVM prints as it dies.
fn running_pass(stderr: &str) -> Option<String> {
    let (_, rest) = stderr.rsplit_once("\tRunning pass ")?;
    let mut quoted = first_line(rest).split(['\'', '"']).skip(1).step_by(2);
    let (pass, unit) = (quoted.next()?, quoted.next().unwrap_or_default());
    Some(match first_line(rest).contains(" on function ") {
        true => format!("\"{pass}\" on `@{}`", unit.trim_start_matches('@')),
        false => format!("\"{pass}\""),
    })
}

/// The first line of a message, without the program's name, locations in the slice, or addresses.
fn quote(text: &str) -> String {
    let mut line = first_line(text).trim_matches(['*', ' ']);
    for marker in ["LLVM ERROR: ", "error: ", "opt: ", "llc: "] {
        line = line.split_once(marker).map_or(line, |(_, rest)| rest);
    }
    let is_location = |word: &str| {
        let mut parts = word.trim_end_matches([':', ',']).rsplit(':');
        let is_numbered = parts.next().is_some_and(|last| last.parse::<u32>().is_ok());
        is_numbered && parts.next_back().is_some_and(|file| file.contains(['.', '<']))
    };
    let is_address =
        |word: &str| word.starts_with("0x") && word.trim_end_matches([':', ',']).len() == 14;
    let words: Vec<_> =
        line.split(' ').filter(|word| !is_location(word) && !is_address(word)).collect();
    let line = words.join(" ").replace('`', "'");
    match line.char_indices().nth(QUOTED_CHARS) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line.trim_end_matches([',', ' ']).to_owned(),
    }
}
