//! A test's directives: `RUN:`, `DEFINE:`, `REQUIRES:` and the like. Reading them starts nothing.

use lowerlens_syntax::lines;

use super::{Remark, filecheck, shell, substitute};
use crate::Failure;

/// Definitions can double a command again and again, and are read in any file that is opened.
const LONGEST_COMMAND: usize = 64 << 10;
const MOST_DEFINITIONS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    Run,
    Define,
    Redefine,
    Requires,
    Unsupported,
    Xfail,
    End,
}

const KEYWORDS: [(&str, Keyword); 7] = [
    ("RUN:", Keyword::Run),
    ("DEFINE:", Keyword::Define),
    ("REDEFINE:", Keyword::Redefine),
    ("REQUIRES:", Keyword::Requires),
    ("UNSUPPORTED:", Keyword::Unsupported),
    ("XFAIL:", Keyword::Xfail),
    ("END.", Keyword::End),
];

/// A keyword and what follows it, with its continuation lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Directive {
    pub keyword: Keyword,
    pub line: u32,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Its place among the RUN lines, from 1.
    pub number: usize,
    /// Where it starts, from 0.
    pub line: u32,
    /// The whole command, with continuation lines joined and definitions filled in.
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    pub runs: Vec<Run>,
    pub(super) conditions: Vec<Directive>,
    /// The first directive that lit would refuse.
    pub(super) fault: Option<Remark>,
}

impl Script {
    /// `texts` are the test's text in pieces of whole lines.
    ///
    /// lit finds a keyword anywhere on a line. So does this, but only in a file where some comment
    /// starts with `RUN:`, since any other is no test.
    pub fn read<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut script = Self::default();
        let mut definitions = Vec::new();
        let mut open: Option<Directive> = None;
        let mut is_test = false;
        let unfinished = |directive: &Directive| Remark {
            line: directive.line,
            message: "this directive ends in `\\`, but no line of its kind continues it".into(),
        };
        for (line, text) in (0..).zip(texts.into_iter().flat_map(lines)) {
            let Some((before, keyword, rest)) = split(text) else { continue };
            if keyword == Keyword::End {
                if rest.is_empty() {
                    break;
                }
                continue;
            }
            is_test |= keyword == Keyword::Run && is_comment_leader(before);
            if let Some(other) = open.take_if(|open| open.keyword != keyword) {
                script.fault.get_or_insert(unfinished(&other));
                script.add(other, &mut definitions);
            }
            let directive = open.get_or_insert(Directive { keyword, line, text: String::new() });
            if !directive.text.is_empty() {
                directive.text.push(' ');
            }
            let piece = rest.strip_suffix('\\').unwrap_or(rest).trim_end();
            directive.text += &substitute::line_numbers(piece, line + 1);
            if let Some(complete) = open.take_if(|_| !rest.ends_with('\\')) {
                script.add(complete, &mut definitions);
            }
        }
        if let Some(last) = open {
            script.fault.get_or_insert(unfinished(&last));
            script.add(last, &mut definitions);
        }
        if is_test { script } else { Self::default() }
    }

    fn add(&mut self, directive: Directive, definitions: &mut Vec<(String, String)>) {
        let line = directive.line;
        let added = match directive.keyword {
            Keyword::Run => {
                let filled = fill(&directive.text, definitions);
                let text = filled.clone().unwrap_or(directive.text);
                self.runs.push(Run { number: self.runs.len() + 1, line, text });
                filled.map(drop)
            }
            Keyword::Define | Keyword::Redefine => define(&directive, definitions),
            _ => return self.conditions.push(directive),
        };
        if let Err(message) = added {
            self.fault.get_or_insert(Remark { line, message });
        }
    }

    /// The check prefixes of each FileCheck that the RUN lines name.
    pub fn prefixes(&self) -> Vec<Vec<String>> {
        let commands = self.runs.iter().flat_map(|run| shell::parse(&run.text)).flatten();
        let commands = commands.flat_map(|pipeline| pipeline.commands);
        let mut all: Vec<_> = commands.filter_map(|it| filecheck::prefixes(&it.texts())).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    /// All RUN lines, or one of them after the earlier ones that may prepare its files or its shell.
    pub(super) fn selected(&self, only: Option<usize>) -> Result<Vec<&Run>, Failure> {
        if self.runs.is_empty() {
            return Err(Failure::inapplicable("the file has no RUN line"));
        }
        let Some(number) = only else { return Ok(self.runs.iter().collect()) };
        let Some(wanted) = self.runs.iter().find(|run| run.number == number) else {
            let count = self.runs.len();
            let message = format!("there is no RUN line {number}; the file has {count}");
            return Err(Failure::inapplicable(message));
        };
        let earlier = &self.runs[..number - 1];
        let sets_state =
            |run: &Run| run.text.split([' ', ';', '&']).any(|word| matches!(word, "cd" | "export"));
        let needs_all = earlier.iter().any(sets_state);
        let uses_files = substitute::names_temporary(&wanted.text);
        let is_needed =
            |run: &&Run| needs_all || uses_files && substitute::names_temporary(&run.text);
        Ok(earlier.iter().filter(is_needed).chain([wanted]).collect())
    }
}

/// What stands before the line's first keyword, the keyword, and what follows it.
fn split(line: &str) -> Option<(&str, Keyword, &str)> {
    memchr::memchr2_iter(b':', b'.', line.as_bytes()).find_map(|at| {
        let (head, rest) = line.split_at(at + 1);
        // Backwards, so that `REDEFINE:` is not taken for `DEFINE:`.
        let mut keywords = KEYWORDS.iter().rev();
        keywords.find_map(|&(word, keyword)| Some((head.strip_suffix(word)?, keyword, rest.trim())))
    })
}

fn is_comment_leader(text: &str) -> bool {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    !text.is_empty() && text.chars().all(|c| ";#/ ".contains(c))
}

fn define(directive: &Directive, definitions: &mut Vec<(String, String)>) -> Result<(), String> {
    let is_name = |name: &str| {
        let inner = name.strip_prefix("%{").and_then(|it| it.strip_suffix('}'));
        inner.is_some_and(|inner| {
            inner.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && inner.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
        })
    };
    let parts = directive.text.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
    let Some((name, value)) = parts.filter(|(name, _)| is_name(name)) else {
        return Err(format!("`{}` is no definition; write `%{{name}} = value`", directive.text));
    };
    match (directive.keyword, definitions.iter().position(|(known, _)| known == name)) {
        (Keyword::Redefine, Some(index)) => definitions[index].1 = value.into(),
        (Keyword::Redefine, None) => return Err(format!("`{name}` has no `DEFINE:` above")),
        (_, Some(_)) => return Err(format!("`{name}` is already defined; use `REDEFINE:`")),
        _ if definitions.len() == MOST_DEFINITIONS => {
            return Err(format!("a test may have only {MOST_DEFINITIONS} definitions"));
        }
        _ => definitions.push((name.into(), value.into())),
    }
    Ok(())
}

/// The latest definition is filled in first, so each may use those above it.
fn fill(command: &str, definitions: &[(String, String)]) -> Result<String, String> {
    let mut parts: Vec<String> = command.split("%%").map(String::from).collect();
    let mut length = command.len();
    for (name, value) in definitions.iter().rev() {
        for part in parts.iter_mut().filter(|part| part.contains(name)) {
            length += part.matches(name).count() * value.len();
            if length > LONGEST_COMMAND {
                return Err(format!("`{name}` makes this RUN line too long"));
            }
            *part = part.replace(name, value);
        }
    }
    Ok(parts.join("%%"))
}
