//! Reads lit's `RUN:` lines as data. Nothing that they name is ever started.

use lowerlens_syntax::{Clue, Source, lines};

use super::flags::{Class, Flag};
use crate::Role;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunLine {
    /// Its place among the module's RUN lines, from 1.
    pub number: usize,
    /// Where it starts, counted from the module's first line.
    pub line: u32,
    /// The whole command, with continuation lines joined.
    pub text: String,
    /// Its first `opt` or `llc`.
    pub command: Option<RunCommand>,
    /// The `llc` that comes after a first `opt`.
    pub compiler: Option<RunCommand>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunCommand {
    pub is_opt: bool,
    /// The flags that are allowed, without those for input and output.
    pub flags: Vec<Flag>,
    /// The words that are not allowed.
    pub dropped: Vec<String>,
    /// Whether it runs under `not`.
    pub expects_failure: bool,
    /// Whether it has `2>&1`.
    pub merges_streams: bool,
    /// Whether its input comes through a pipe, from commands that are not run.
    pub is_piped: bool,
}

/// A part of a `split-file` test has the test's RUN lines that name it.
pub fn run_lines(source: &dyn Source) -> Vec<RunLine> {
    if let Some((name, preamble)) = source.part() {
        let names_part = |run: &RunLine| {
            run.text.split([' ', '<', '"', '\'']).any(|word| {
                word == name || word.strip_suffix(name).is_some_and(|it| it.ends_with('/'))
            })
        };
        return read(preamble.into_iter()).into_iter().filter(names_part).collect();
    }
    let Some(last) = source.clues().items(Clue::RunLine).next_back() else { return Vec::new() };
    read(source.items().take_while(|&item| item <= last).map(|item| source.text(item)))
}

fn read<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<RunLine> {
    let mut found: Vec<RunLine> = Vec::new();
    let mut continues = false;
    for (line, text) in (0..).zip(texts.flat_map(lines)) {
        let Some((before, command)) = text.split_once("RUN:") else { continue };
        let before = before.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if before.is_empty() || !before.chars().all(|c| ";#/ ".contains(c)) {
            continue;
        }
        if !continues {
            found.push(RunLine {
                number: found.len() + 1,
                line,
                text: String::new(),
                command: None,
                compiler: None,
            });
        }
        continues = command.trim_end().ends_with('\\');
        if let Some(run) = found.last_mut() {
            let command = command.trim().trim_end_matches('\\').trim_end();
            run.text = format!("{} {command}", run.text).trim_start().to_owned();
        }
    }
    for run in &mut found {
        let mut commands = commands(&run.text).filter_map(|text| {
            let before = &run.text[..text.as_ptr().addr() - run.text.as_ptr().addr()];
            Some(RunCommand {
                is_piped: before.ends_with('|') && !before.ends_with("||"),
                ..RunCommand::parse(text)?
            })
        });
        run.command = commands.next();
        let opt = run.command.as_ref().filter(|first| first.is_opt);
        run.compiler = opt.zip(commands.find(|command| !command.is_opt)).map(|(opt, mut llc)| {
            // `opt` writes its target into the module, and a later flag wins.
            let inherited = opt.flags.iter().filter(|flag| flag.class() == Class::Target);
            llc.flags.splice(..0, inherited.cloned());
            llc
        });
    }
    found
}

/// Splits at the shell's `|`, `&&` and `;`, outside quotes.
fn commands(text: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut previous) = (None, ' ');
    text.split(move |c: char| {
        let before = std::mem::replace(&mut previous, c);
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        quote.is_none() && (matches!(c, '|' | ';') || c == '&' && before != '>')
    })
}

impl RunCommand {
    fn parse(text: &str) -> Option<Self> {
        let words = shlex::split(text)?;
        let start = words.iter().position(|word| !matches!(&**word, "not" | "--crash"))?;
        let is_opt = match words[start].trim_start_matches('%') {
            "opt" => true,
            "llc" => false,
            _ => return None,
        };
        let mut command = Self { is_opt, expects_failure: start > 0, ..Self::default() };
        let mut words = words[start + 1..].iter().peekable();
        while let Some(word) = words.next() {
            let redirection = word.trim_start_matches(['1', '2']);
            if redirection.starts_with(['<', '>']) {
                command.merges_streams |= word == "2>&1";
                words.next_if(|_| redirection.chars().all(|c| matches!(c, '<' | '>')));
            } else if word.starts_with('-') && word != "-" {
                let spelled = word.trim_start_matches('-');
                let (name, value) = spelled
                    .split_once('=')
                    .map_or((spelled, None), |(name, value)| (name, Some(value.to_owned())));
                let mut flag = Flag { name: name.to_owned(), value };
                if let Some(value) =
                    words.next_if(|next| !next.starts_with("2>") && flag.may_take(next))
                {
                    flag.value = Some(value.clone());
                }
                match flag.class() {
                    Class::Plumbing => {}
                    Class::Refused => command.dropped.push(flag.to_string()),
                    _ => command.flags.push(flag),
                }
            } else if word != "-" && !word.starts_with('%') {
                command.dropped.push(word.clone());
            }
        }
        Some(command)
    }

    pub fn role(&self) -> Role {
        if self.is_opt { Role::Opt } else { Role::Llc }
    }

    /// The value of the last flag called `name`.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.flags.iter().rfind(|flag| flag.name == name)?.value.as_deref()
    }

    /// The values of all flags called `name`, which LLVM joins into one list.
    pub(crate) fn list(&self, name: &str) -> Option<String> {
        let named = self.flags.iter().filter(|flag| flag.name == name);
        let values: Vec<_> = named.filter_map(|flag| flag.value.as_deref()).collect();
        (!values.is_empty()).then(|| values.join(","))
    }

    pub(crate) fn args(&self, class: Class) -> impl Iterator<Item = String> {
        self.flags.iter().filter(move |flag| flag.class() == class).map(Flag::to_string)
    }
}
