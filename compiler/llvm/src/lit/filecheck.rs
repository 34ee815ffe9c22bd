//! FileCheck's command line, and its report.

use std::path::Path;

use lowerlens_syntax::{lines, part_name};

/// The notes that point into the input, the most telling first.
const PLACES: [&str; 6] = [
    "possible intended match",
    "non-matching line",
    "found here",
    "match was here",
    "match here",
    "scanning from here",
];

/// One error of FileCheck's. Lines count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    /// The directive's line, if the test itself has it.
    pub line: Option<u32>,
    pub message: String,
    /// The line of the output at which it went wrong.
    pub output_line: Option<u32>,
    /// The values of the directive's variables, in FileCheck's words.
    pub values: Vec<String>,
}

pub(super) fn is_filecheck(program: &str) -> bool {
    program.rsplit(['/', '\\']).next().is_some_and(|name| name.starts_with("FileCheck"))
}

/// The values of the flags with one of these names.
pub(super) fn values<'a>(words: &'a [impl AsRef<str>], names: &[&str]) -> Vec<&'a str> {
    let value = |(index, word): (usize, &'a str)| {
        let flag = word.strip_prefix('-')?.trim_start_matches('-');
        let next = || Some((flag, words.get(index + 1)?.as_ref()));
        let (name, value) = flag.split_once('=').or_else(next)?;
        names.contains(&name).then_some(value)
    };
    words.iter().map(AsRef::as_ref).enumerate().filter_map(value).collect()
}

/// Nothing for another program's command.
pub(super) fn prefixes(words: &[&str]) -> Option<Vec<String>> {
    let words = &words[words.iter().position(|word| is_filecheck(word))?..];
    let lists = values(words, &["check-prefix", "check-prefixes"]);
    let named: Vec<_> = lists.iter().flat_map(|list| list.split(',')).map(String::from).collect();
    Some(if named.is_empty() { vec!["CHECK".into()] } else { named })
}

/// `FILE:LINE:COLUMN: SEVERITY: MESSAGE`
struct Heading<'a> {
    file: &'a str,
    line: u32,
    column: u32,
    message: &'a str,
}

impl<'a> Heading<'a> {
    fn parse(text: &'a str, severity: &str) -> Option<Self> {
        let (place, message) = text.split_once(severity)?;
        let (place, column) = place.rsplit_once(':')?;
        let (file, line) = place.rsplit_once(':')?;
        let line = line.parse::<u32>().ok()?.checked_sub(1)?;
        Some(Self { file, line, column: column.parse().ok()?, message })
    }
}

/// The errors that name a place. `input` is the name under which FileCheck read the output.
pub(super) fn mismatches(report: &str, input: &str, test: &str) -> Vec<Mismatch> {
    let mut found: Vec<(Mismatch, usize)> = Vec::new();
    let test: Vec<_> = lines(test).collect();
    let headers: Vec<_> =
        (0..).zip(&test).filter_map(|(at, it)| Some((at, part_name(it)?))).collect();
    // A dump of the input follows the errors.
    let mut report = report.lines().take_while(|line| !line.starts_with("Input file: "));
    while let Some(text) = report.next() {
        if let Some(error) = Heading::parse(text, ": error: ") {
            let quoted = report.next().unwrap_or_default();
            let line = line_in(&test, &headers, &error, quoted);
            let message = match line {
                Some(_) => error.message.into(),
                None => format!("{} (`{}`)", error.message, quoted.trim()),
            };
            let mismatch = Mismatch { line, message, output_line: None, values: Vec::new() };
            found.push((mismatch, PLACES.len()));
        } else if let Some(note) = Heading::parse(text, ": note: ") {
            let quoted = report.next().unwrap_or_default();
            let Some((mismatch, best)) = found.last_mut() else { continue };
            if note.message.starts_with("with \"") {
                mismatch.values.push(note.message.into());
            }
            let rank = PLACES.iter().position(|words| note.message.contains(words));
            if let Some(rank) = rank.filter(|rank| rank < best && note.file == input) {
                // A search that starts after a match is about the lines that follow it.
                let is_after = rank + 1 == PLACES.len()
                    && note.column as usize > 1 + quoted.len() - quoted.trim_start().len();
                (mismatch.output_line, *best) = (Some(note.line + u32::from(is_after)), rank);
            }
        }
    }
    found.into_iter().map(|(mismatch, _)| mismatch).collect()
}

/// FileCheck read the test, a part that `split-file` cut from it, or another file. The line that it
/// quotes tells which, though with its blanks changed.
fn line_in(
    test: &[&str],
    headers: &[(u32, &str)],
    error: &Heading<'_>,
    quoted: &str,
) -> Option<u32> {
    let parts = headers.iter().filter(|(_, name)| Path::new(error.file).ends_with(name));
    let starts = parts.map(|(header, _)| header + 1).chain([0]);
    starts.map(|start| error.line.saturating_add(start)).find(|&line| {
        let own = test.get(line as usize);
        own.is_some_and(|own| own.split_whitespace().eq(quoted.split_whitespace()))
    })
}
