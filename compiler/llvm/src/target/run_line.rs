//! Reads lit's `RUN:` lines as data. Nothing that they name is ever started.

use lowerlens_syntax::{Clue, Source};

use super::flags::{Class, Flag};
use crate::Role;
use crate::lit::shell::{self, Redirection, Stream};
use crate::lit::{Run, Script};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunLine {
    /// Its place among the module's RUN lines, from 1.
    pub number: usize,
    /// Where it starts, counted from the module's first line.
    pub line: u32,
    /// The whole command, with continuation lines joined and definitions filled in.
    pub text: String,
    /// Its first `opt` or `llc`.
    pub command: Option<RunCommand>,
    /// The `llc` that comes after a first `opt`.
    pub compiler: Option<RunCommand>,
    /// Which part of it cannot be understood.
    pub fault: Option<String>,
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
    let line = |Run { number, line, text }| {
        let parsed = shell::parse(&text);
        let fault = parsed.as_ref().err().map(|why| format!("in RUN line {number}, {why}"));
        let pipelines = parsed.unwrap_or_default();
        let commands = pipelines.iter().flat_map(|it| it.commands.iter().enumerate());
        let mut commands = commands.filter_map(|(position, command)| {
            Some(RunCommand { is_piped: position > 0, ..RunCommand::parse(command)? })
        });
        let command = commands.next();
        let opt = command.as_ref().filter(|first| first.is_opt);
        let compiler = opt.zip(commands.find(|command| !command.is_opt)).map(|(opt, mut llc)| {
            // `opt` writes its target into the module, and a later flag wins.
            let inherited = opt.flags.iter().filter(|flag| flag.class() == Class::Target);
            llc.flags.splice(..0, inherited.cloned());
            llc
        });
        RunLine { number, line, text, command, compiler, fault }
    };
    Script::read(texts).runs.into_iter().map(line).collect()
}

impl RunCommand {
    fn parse(command: &shell::Command) -> Option<Self> {
        let words: Vec<_> = command.words.iter().map(|word| word.text.clone()).collect();
        let merges_streams = command.redirections.contains(&Redirection::Join(Stream::Error));
        let start = words.iter().position(|word| !matches!(&**word, "not" | "--crash"))?;
        let is_opt = match words[start].trim_start_matches('%') {
            "opt" => true,
            "llc" | "llc_dwarf" => false,
            _ => return None,
        };
        let mut command =
            Self { is_opt, expects_failure: start > 0, merges_streams, ..Self::default() };
        let mut words = words[start + 1..].iter().peekable();
        while let Some(word) = words.next() {
            if word.starts_with('-') && word != "-" {
                let spelled = word.trim_start_matches('-');
                let (name, value) = spelled
                    .split_once('=')
                    .map_or((spelled, None), |(name, value)| (name, Some(value.to_owned())));
                let mut flag = Flag { name: name.to_owned(), value };
                if let Some(value) = words.next_if(|next| flag.may_take(next)) {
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

    /// Whether it runs passes of its own choice, and not all of `llc`.
    pub fn picks_passes(&self) -> bool {
        self.is_opt || self.args(Class::Pipeline).next().is_some()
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
