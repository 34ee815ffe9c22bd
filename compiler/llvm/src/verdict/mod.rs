//! Whether LLVM accepts a text, and where it finds fault.

mod age;
mod ir;
mod mir;

use std::ops::Range;

use lowerlens_syntax::{
    Code, Diagnostic, ItemId, Language, Severity, Source, TextRange, ll, offset,
};

pub use self::age::Age;
pub(crate) use self::age::mismatch;
use crate::code::leading_number;
use crate::job::Plan;
use crate::runner::Tools;
use crate::session::strings;
use crate::slice::{Need, Slice};
use crate::target::flags::Class;
use crate::{
    Cancel, Failure, FailureKind, Key, Options, Origin, Runner, Subject, Target, complaint,
};

pub const PARSER: Code = Code("llvm-parser");
pub const VERIFIER: Code = Code("llvm-verifier");
pub const VERSION: Code = Code("llvm-version");

/// One fault tends to cause many messages, and placing each has a cost.
const MOST_FAULTS: usize = 50;

/// What a `.mir` file that names no target may be for, if not for the default GPU.
const OTHER_MIR_TARGETS: [&[&str]; 4] = [
    &["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1200"],
    &["-mtriple=x86_64"],
    &["-mtriple=aarch64"],
    &["-mtriple=riscv64"],
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With warnings, which are about debug info that LLVM will ignore.
    Accepted(Vec<Finding>),
    /// With at least one error.
    Rejected(Vec<Finding>),
    /// The toolchain is too old or too new to read the file, as one warning says.
    Mismatch(Age, Finding),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub item: ItemId,
    pub diagnostic: Diagnostic,
}

/// A request for LLVM's verdict on a module, or on one function of it.
#[derive(Clone, Debug)]
pub struct Check(Plan);

impl Check {
    /// `options` matter only for Machine IR, which cannot be read without a target.
    pub fn plan(source: &dyn Source, subject: Subject, options: &Options) -> Result<Self, Failure> {
        let target = match source.language() {
            Language::Ir => Target::of_file(source),
            Language::Mir => Target::for_verdict(source, subject, options)?,
        };
        let slice = Slice::cut(source, subject, Need::Function)?;
        Ok(Self(Plan::new(slice, target, &Options::default(), "check")))
    }

    pub fn key(&self) -> Key {
        self.0.key
    }
}

impl Runner {
    /// The verdict on a function holds findings in that function only. If LLVM stops at an error
    /// in something that the function needs, that is a failure of the kind `Rejected`.
    pub fn verify(&self, check: &Check, cancel: &Cancel) -> Result<Verdict, Failure> {
        let tools = self.tools(cancel)?;
        let Plan { slice, target, .. } = &check.0;
        let mut faults = faults(&tools, slice, target)?;
        let is_error = |fault: &Fault| fault.severity == Severity::Error;
        let Some(first) = faults.iter().find(|it| is_error(it)).cloned() else {
            faults.retain(|fault| slice.source_line(fault.range.start).is_some());
            return Ok(Verdict::Accepted(faults.into_iter().map(|it| it.placed(slice)).collect()));
        };
        if let Some((age, message)) = mismatch(slice, &first, &tools.toolchain.llc.build.version) {
            let warning = Fault { severity: Severity::Warning, code: VERSION, message, ..first };
            return Ok(Verdict::Mismatch(age, warning.placed(slice)));
        }
        faults.retain(|fault| slice.source_line(fault.range.start).is_some());
        if faults.is_empty() {
            let message =
                format!("LLVM stops at an error outside this function: {}", first.message);
            return Err(Failure::new(FailureKind::Rejected, message));
        }
        Ok(Verdict::Rejected(faults.into_iter().map(|fault| fault.placed(slice)).collect()))
    }
}

/// A complaint about a place in a slice's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub range: Range<usize>,
    pub severity: Severity,
    code: Code,
    pub message: String,
}

impl Fault {
    fn error(code: Code, range: Range<usize>, message: &str) -> Self {
        Self { range, severity: Severity::Error, code, message: message.trim().to_owned() }
    }

    fn placed(self, slice: &Slice) -> Finding {
        let (item, range) = match slice.parts.get(slice.part_at(self.range.start)) {
            Some(part) => {
                let within = |at: usize| {
                    part.offset
                        + offset(at.clamp(part.range.start, part.range.end) - part.range.start)
                };
                (part.item, TextRange::new(within(self.range.start), within(self.range.end)))
            }
            None => (ItemId(0), TextRange::default()),
        };
        Finding { item, diagnostic: Diagnostic::new(self.severity, self.code, range, self.message) }
    }
}

pub(crate) fn faults(
    tools: &Tools<'_>,
    slice: &Slice,
    target: &Target,
) -> Result<Vec<Fault>, Failure> {
    if slice.language == Language::Ir {
        // `opt` skips summary entries, but does not know this kind, which `llvm-as` reads.
        const UNKNOWN: &str = "typeidCompatibleVTable:";
        let known = || slice.text.replace(UNKNOWN, &format!("{:1$}", "typeid:", UNKNOWN.len()));
        let renamed =
            slice.text.contains(UNKNOWN).then(|| Slice { text: known().into(), ..slice.clone() });
        // With its map of debug types, `opt` skips a check that `llvm-as` makes.
        let args = strings(["-disable-output", "-disable-debug-info-type-map"]);
        return judge(tools, renamed.as_ref().unwrap_or(slice), args);
    }
    let reading = |target: Vec<String>| {
        [target, strings(["-x=mir", "-run-pass=none", "-filetype=null"])].concat()
    };
    let mut args = target.args();
    args.extend(target.run.iter().flat_map(|run| run.args(Class::Tuning)));
    let mut best = judge(tools, slice, reading(args));
    // Only the right target knows every register and opcode, so it gets furthest.
    let progress = |result: &Result<Vec<Fault>, Failure>| {
        let first = result.as_ref().ok()?.iter().find(|fault| fault.severity == Severity::Error);
        Some(first.map_or((2, 0), |fault| (u8::from(fault.code == VERIFIER), fault.range.start)))
    };
    let others = match (target.origin, target.cpu_origin) {
        (Origin::Default, Origin::Default) => &OTHER_MIR_TARGETS[..],
        (Origin::Default, _) => &OTHER_MIR_TARGETS[1..],
        _ => &[],
    };
    let as_llc_would = (target.cpu_origin == Origin::Default).then(|| {
        let mut args = target.args();
        args.retain(|arg| !arg.starts_with("-mcpu="));
        args
    });
    let others = others.iter().map(|args| args.iter().map(|&arg| arg.to_owned()).collect());
    for args in others.chain(as_llc_would) {
        if progress(&best) == Some((2, 0)) {
            break;
        }
        let other = judge(tools, slice, reading(args));
        if progress(&other) > progress(&best) {
            best = other;
        }
    }
    best
}

fn judge(tools: &Tools<'_>, slice: &Slice, mut args: Vec<String>) -> Result<Vec<Fault>, Failure> {
    let tool = match slice.language {
        Language::Ir => tools.toolchain.opt()?,
        Language::Mir => tools.toolchain.llc.clone(),
    };
    let mut output = tools.exec(&tool, &args, &slice.text)?;
    while let Some(flag) = complaint::refused_flag(&output.stderr)
        && let Some(position) = args.iter().position(|arg| arg[1..].split('=').next() == Some(flag))
    {
        args.remove(position);
        output = tools.exec(&tool, &args, &slice.text)?;
    }
    let stderr = &output.stderr;
    // `opt` wants to know the target, but by then it has read and verified the module.
    let is_accepted = output.status.success()
        || slice.language == Language::Ir && stderr.contains("unrecognized architecture");
    let failure = complaint::failure(&tool, &output)
        .filter(|_| slice.language == Language::Mir || !is_accepted);
    if let Some(failure) = failure
        .as_ref()
        .filter(|it| matches!(it.kind, FailureKind::Unsupported | FailureKind::Limit))
    {
        return Err(failure.clone());
    }
    if !is_accepted && let Some(fault) = parse_fault(slice, stderr) {
        return Ok(vec![fault]);
    }
    let mut faults = if stderr.contains(mir::BAD_CODE) {
        mir::faults(slice, stderr)
    } else if is_accepted && !stderr.contains("ignoring invalid debug info") {
        Vec::new()
    } else if is_accepted || failure.as_ref().is_some_and(|it| it.kind == FailureKind::Rejected) {
        ir::faults(slice, stderr, |marked| tools.exec(&tool, &args, marked))?
    } else {
        Vec::new()
    };
    faults.dedup();
    match failure {
        None => faults.iter_mut().for_each(|fault| {
            fault.severity = Severity::Warning;
            fault.message += "; LLVM ignores all debug info in this module";
        }),
        Some(failure) if faults.is_empty() && failure.kind == FailureKind::Crashed => {
            return Err(failure);
        }
        Some(failure) if faults.is_empty() => {
            faults.push(Fault::error(PARSER, ir::named_place(slice, stderr), &failure.message));
        }
        Some(_) => {}
    }
    Ok(faults)
}

/// `<stdin>:3:7: error: message` from the IR parser, or `error: <stdin>:3:7: message` for MIR.
fn parse_fault(slice: &Slice, stderr: &str) -> Option<Fault> {
    let (line, column, message) =
        stderr.lines().filter(|line| line.contains("error: ")).find_map(|line| {
            let (_, rest) = line.split_once("<stdin>:").or(line.split_once("YAML:"))?;
            let mut fields = rest.splitn(3, ':');
            let (line, column) = (leading_number(fields.next()?)?, leading_number(fields.next()?)?);
            Some((
                line as usize,
                column as usize,
                fields.next()?.trim_start_matches(" error:").trim(),
            ))
        })?;
    let text = &*slice.text;
    let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let rest_of_line = text[start..].lines().next().unwrap_or_default();
    let mut at = start + rest_of_line.floor_char_boundary(column.saturating_sub(1));

    if let Some(range) = unclosed_string(slice, at) {
        return Some(Fault::error(PARSER, range, "this string has no closing quote"));
    }

    // An entity that is cut short is noticed only where the next one starts, or at the end.
    let part = slice.parts.get(slice.part_at(at))?;
    let wants_more = message.starts_with("expected") && !message.contains("top-level");
    let starts_part = slice.focus.is_some() && at == part.range.start && part.kind.is_ir();
    if starts_part && wants_more || text[at..].trim().is_empty() {
        let before = text[..at].trim_end();
        at = before
            .rfind(char::is_whitespace)
            .map_or(0, |space| before.ceil_char_boundary(space + 1));
    }
    // What is missing at the end of a line is missing from all of it.
    let range = match word_at(text, at) {
        word if word.is_empty() => {
            let end = start + rest_of_line.trim_end().len();
            end - rest_of_line.trim().len()..end
        }
        word => word,
    };
    Some(Fault::error(PARSER, range, message))
}

/// LLVM reads an unclosed string on to the next quote, and complains only after that.
fn unclosed_string(slice: &Slice, before: usize) -> Option<Range<usize>> {
    let parts = slice.parts.iter().take_while(|part| part.range.start <= before);
    let has_odd_quotes = |text: &str| memchr::memchr_iter(b'"', text.as_bytes()).count() % 2 == 1;
    let mut suspects =
        parts.filter(|part| part.kind.is_ir() && has_odd_quotes(slice.part_text(part)));
    let found = suspects.find_map(|part| {
        let tree = ll::Tree::new(slice.part_text(part));
        let token = tree.tokens.iter().find(|token| token.kind == ll::TokenKind::UnclosedString)?;
        Some(ir::shifted(token.range, part.range.start))
    });
    found.filter(|range| range.start <= before)
}

/// The name or number that starts at `at`, or else the one character there.
fn word_at(text: &str, at: usize) -> Range<usize> {
    let mut chars = text[at..].chars();
    let first = chars.next().filter(|c| !matches!(c, '\r' | '\n'));
    let continues = |c: &char| c.is_ascii_alphanumeric() || "._-$".contains(*c);
    let is_word = first.is_some_and(|c| continues(&c) || "%@!#".contains(c));
    at..at + first.map_or(0, char::len_utf8) + chars.take_while(|c| is_word && continues(c)).count()
}
