//! Executes RUN lines as lit's own shell does, with `pipefail`.
//!
//! A pipeline's commands run one after another. So every stream is bounded, the failing command
//! is known, and what FileCheck was given can be shown.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use super::features::Features;
use super::sandbox::Sandbox;
use super::shell::{self, Command, Redirection, Stream, When, Word};
use super::substitute::{self, Paths};
use super::{Mismatch, Outcome, Run, RunReport, filecheck};
use crate::process::{CommandLine, RawOutput, Surroundings};

/// How much of a failing command's own words a complaint repeats.
const QUOTED_LINES: usize = 8;
const QUOTED_CHARS: usize = 300;
/// How much of a RUN line's output is kept to be shown.
const KEPT_BYTES: usize = 16 << 20;

type Bytes = Arc<[u8]>;
type Variables = Vec<(String, Option<OsString>)>;

/// The state that lasts from one RUN line to the next.
pub(super) struct Shell<'a> {
    sandbox: &'a Sandbox<'a>,
    features: &'a Features,
    test: &'a str,
    folder: PathBuf,
    variables: Variables,
}

/// How a command or a pipeline went.
#[derive(Default)]
struct Ending {
    fault: Option<Fault>,
    shown: Bytes,
    /// Whether `shown` is FileCheck's input.
    was_checked: bool,
}

enum Fault {
    Command(String),
    Checks(Vec<Mismatch>),
}

#[derive(Clone, PartialEq, Eq)]
enum Sink {
    Pipe,
    Log,
    Nowhere,
    File(PathBuf),
}

/// A `not` before a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Negation {
    Fails,
    Crashes,
}

/// A command without the `env` and `not` before it.
struct Invocation {
    negations: Vec<Negation>,
    variables: Variables,
    name: String,
    args: Vec<String>,
}

impl<'a> Shell<'a> {
    pub fn new(sandbox: &'a Sandbox<'a>, features: &'a Features, test: &'a str) -> Self {
        Self { sandbox, features, test, folder: sandbox.folder.clone(), variables: Vec::new() }
    }

    /// Also tells whether later lines can run. lit stops at any failure, but a line that only
    /// failed its checks has done all that they may rely on.
    pub fn run(&mut self, run: &Run) -> (RunReport, bool) {
        let (ending, is_complete, outcome) = match self.line(&run.text) {
            Ok((ending, _)) if ending.fault.is_none() => (ending, true, Outcome::Pass),
            Ok((ending, is_complete)) => (ending, is_complete, Outcome::Fail),
            Err(why) => {
                let ending = Ending { fault: Some(Fault::Command(why)), ..Ending::default() };
                (ending, false, Outcome::Unresolved)
            }
        };
        let (complaint, mismatches) = match ending.fault {
            Some(Fault::Command(complaint)) => (Some(complaint), Vec::new()),
            Some(Fault::Checks(mismatches)) => (None, mismatches),
            None => (None, Vec::new()),
        };
        let may_go_on = is_complete && complaint.is_none();
        let kept = &ending.shown[..ending.shown.len().min(KEPT_BYTES)];
        let mut output = String::from_utf8_lossy(kept).into_owned();
        if kept.len() < ending.shown.len() {
            output += &format!("\n(Only the first {} MB are shown.)\n", KEPT_BYTES >> 20);
        }
        (RunReport { run: run.clone(), outcome, complaint, mismatches, output }, may_go_on)
    }

    /// Also tells whether the line's last pipeline ran. An error is no verdict on the test.
    fn line(&mut self, text: &str) -> Result<(Ending, bool), String> {
        let pipelines = shell::parse(&substitute::conditionals(text, self.features)?)?;
        let mut words = pipelines.iter().flat_map(|it| &it.commands).flat_map(|it| &it.words);
        if let Some(Word { text, .. }) = words.find(|word| word.has_subshell) {
            return Err(format!("lit's shell cannot run the command inside `{text}`"));
        }
        let (mut last, mut is_complete) = (Ending::default(), true);
        for pipeline in &pipelines {
            is_complete = match pipeline.when {
                When::Always => true,
                When::Passed => last.fault.is_none(),
                When::Failed => last.fault.is_some(),
            };
            if is_complete {
                last.fault = None;
                let mut piped = Bytes::default();
                for command in &pipeline.commands {
                    let ending = self.command(command, &mut piped)?;
                    let tells_more = ending.fault.is_some() || ending.was_checked;
                    if last.fault.is_none() && (tells_more || !last.was_checked) {
                        last = ending;
                    }
                }
            }
        }
        Ok((last, is_complete))
    }

    /// Reads `piped`, and leaves there what the next command reads.
    fn command(&mut self, command: &Command, piped: &mut Bytes) -> Result<Ending, String> {
        let input = std::mem::take(piped);
        let invocation = Invocation::new(self.words(command)?, self.variables.clone())?;
        let Invocation { name, args, .. } = &invocation;
        let failed = |why| Ok(Ending { fault: Some(Fault::Command(why)), ..Ending::default() });
        let (input, sinks) = self.redirect(&command.redirections, input)?;
        match (&**name, &args[..]) {
            (":", _) => return Ok(Ending::default()),
            ("cd", [folder]) if self.folder.join(folder).is_dir() => {
                self.folder.push(folder);
                return Ok(Ending::default());
            }
            ("cd", _) => return failed(format!("`cd` finds no folder `{}`", args.join(" "))),
            ("export", _) => {
                self.variables.extend(args.iter().filter_map(|it| assignment(it)));
                return Ok(Ending::default());
            }
            _ => {}
        }

        let surroundings = Surroundings {
            folder: Some(self.folder.clone()),
            variables: invocation.variables.clone(),
            merges_streams: sinks[0] == sinks[1],
            ..Surroundings::default()
        };
        let output = self.sandbox.run(&self.program(&invocation)?, surroundings, input.clone());
        let RawOutput { streams, status } = output.map_err(|failure| failure.message)?;
        let streams = streams.map(Bytes::from);
        for (bytes, sink) in streams.iter().zip(&sinks).filter(|(bytes, _)| !bytes.is_empty()) {
            match sink {
                Sink::Pipe => *piped = bytes.clone(),
                Sink::File(path) => {
                    let file = OpenOptions::new().append(true).create(true).open(path);
                    file.and_then(|mut it| it.write_all(bytes)).map_err(cannot("write", path))?;
                }
                Sink::Log | Sink::Nowhere => {}
            }
        }

        let [out, errors] = streams;
        let said = if errors.is_empty() { out.clone() } else { errors };
        let mut ending = Ending { fault: None, shown: out, was_checked: false };
        let mut input_name = "<stdin>";
        if filecheck::is_filecheck(name) {
            (ending.shown, ending.was_checked) = (input, true);
            if let Some(&file) = filecheck::values(args, &["input-file"]).last() {
                (ending.shown, input_name) = (self.read(file).unwrap_or_default(), file);
            }
        }
        let Some(how) = invocation.disappointment(status) else { return Ok(ending) };
        let words = String::from_utf8_lossy(&said);
        let mismatches = match ending.was_checked && invocation.negations.is_empty() {
            true => filecheck::mismatches(&words, input_name, self.test),
            false => Vec::new(),
        };
        ending.fault = Some(match mismatches.is_empty() {
            true if status.success() => Fault::Command(format!("`{name}` {how}")),
            true => Fault::Command(format!("`{name}` {how}{}", self.quote(&words))),
            false => Fault::Checks(mismatches),
        });
        if !ending.was_checked {
            ending.shown = said;
        }
        Ok(ending)
    }

    fn quote(&self, said: &str) -> String {
        let [copy, saved] =
            [&self.sandbox.copy, &self.sandbox.saved].map(|it| it.to_string_lossy());
        let lines = said.lines().filter(|line| !line.trim().is_empty()).take(QUOTED_LINES);
        let cut =
            |line: &str| line[..line.floor_char_boundary(QUOTED_CHARS)].replace(&*copy, &saved);
        let quoted = lines.map(cut).collect::<Vec<_>>().join("\n");
        if quoted.is_empty() { quoted } else { format!(": {quoted}") }
    }

    /// A word with its paths filled in. Any other way to name the user's file also gives the copy.
    fn fill(&self, word: &Word) -> String {
        let Sandbox { saved, copy, temporary, .. } = self.sandbox;
        self.spare_saved(Paths { saved, copy, temporary }.fill(&word.text))
    }

    fn spare_saved(&self, word: String) -> String {
        let starts = [0, word.find('=').map_or(0, |at| at + 1)];
        match starts.iter().find(|&&at| self.sandbox.is_saved(&self.folder.join(&word[at..]))) {
            Some(&at) => format!("{}{}", &word[..at], self.sandbox.copy.display()),
            None => word,
        }
    }

    fn words(&self, command: &Command) -> Result<Vec<String>, String> {
        let mut words = Vec::new();
        for word in &command.words {
            let text = self.fill(word);
            let is_named = |it: &str| it.starts_with(|c: char| c.is_ascii_alphabetic() || c == '{');
            let is_unknown = text == word.text && text.strip_prefix('%').is_some_and(is_named);
            // To these programs, `%x` is a value of the IR.
            let takes_text = words.iter().any(|it: &String| {
                matches!(&**it, "grep" | "egrep" | "sed" | "awk" | "echo" | "printf")
            });
            if is_unknown && !word.is_quoted && !takes_text {
                return Err(format!(
                    "`{text}` is none of lit's own substitutions, and `lit.cfg.py` is not read"
                ));
            }
            let matches = if word.is_pattern { self.matches(word) } else { Vec::new() };
            if matches.is_empty() {
                words.push(text);
            }
            words.extend(matches);
        }
        Ok(words)
    }

    /// The files that a word with `*` or `?` names.
    fn matches(&self, word: &Word) -> Vec<String> {
        let Sandbox { saved, copy, temporary, .. } = self.sandbox;
        let escaped =
            |path: &PathBuf| PathBuf::from(glob::Pattern::escape(&path.to_string_lossy()));
        let [saved, copy, temporary, folder] = &[saved, copy, temporary, &self.folder].map(escaped);
        let pattern = folder.join(Paths { saved, copy, temporary }.fill(&word.text));
        let found = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
        found.map(|path| self.spare_saved(path.display().to_string())).collect()
    }

    /// The command's input, and where its two streams go. Files to write are created at once.
    fn redirect(
        &self,
        redirections: &[Redirection],
        mut input: Bytes,
    ) -> Result<(Bytes, [Sink; 2]), String> {
        let mut sinks = [Sink::Pipe, Sink::Log];
        for redirection in redirections {
            match redirection {
                Redirection::Read(from) => input = self.read(&self.fill(from))?,
                Redirection::Join(Stream::Out) => sinks[0] = sinks[1].clone(),
                Redirection::Join(Stream::Error) => sinks[1] = sinks[0].clone(),
                Redirection::Write { stream, to, appends } => {
                    sinks[*stream as usize] = match &*self.fill(to) {
                        "/dev/null" => Sink::Nowhere,
                        "/dev/stdout" => sinks[0].clone(),
                        "/dev/stderr" => sinks[1].clone(),
                        file => {
                            let path = self.plain_file(file)?;
                            let mut options = OpenOptions::new();
                            options.write(true).create(true).truncate(!appends);
                            options.open(&path).map_err(cannot("write", &path))?;
                            Sink::File(path)
                        }
                    };
                }
            }
        }
        Ok((input, sinks))
    }

    /// A device or a named pipe could block for ever, or be the server's own input.
    fn plain_file(&self, name: &str) -> Result<PathBuf, String> {
        let path = self.folder.join(name);
        match path.starts_with("/dev") || path.metadata().is_ok_and(|it| !it.is_file()) {
            true => Err(format!("`{name}` is no ordinary file, and a redirection needs one")),
            false => Ok(path),
        }
    }

    fn read(&self, name: &str) -> Result<Bytes, String> {
        let mut bytes = Vec::new();
        if name != "/dev/null" {
            let (path, limit) = (self.plain_file(name)?, self.sandbox.limits.output_bytes);
            let file = File::open(&path).map(|file| file.take(limit as u64 + 1));
            file.and_then(|mut it| it.read_to_end(&mut bytes)).map_err(cannot("read", &path))?;
            if bytes.len() > limit {
                return Err(format!("`{name}` is larger than {} MB", limit >> 20));
            }
        }
        Ok(bytes.into())
    }

    fn program(&self, Invocation { name, args, .. }: &Invocation) -> Result<CommandLine, String> {
        let toolchain = self.sandbox.toolchain;
        let other = |program| CommandLine { program, identity: 0, args: args.clone() };
        let line = match &**name {
            "llc" => Ok(toolchain.llc.command_line(args.clone())),
            "opt" => toolchain.opt().map(|opt| opt.command_line(args.clone())),
            _ if name.contains(std::path::is_separator) => Ok(other(self.folder.join(name))),
            _ => self.sandbox.find(name).map(other),
        };
        line.map_err(|failure| failure.message)
    }
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot {verb} `{}`: {error}", path.display())
}

fn assignment(word: &str) -> Option<(String, Option<OsString>)> {
    let (name, value) = word.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some((name.into(), Some(value.into())))
}

impl Invocation {
    fn new(words: Vec<String>, mut variables: Variables) -> Result<Self, String> {
        let mut words = words.into_iter().peekable();
        let mut negations = Vec::new();
        let mut previous = String::new();
        while let Some(word) = words.next() {
            match &*word {
                "not" | "!" => negations.push(match words.next_if_eq("--crash") {
                    Some(_) => Negation::Crashes,
                    None => Negation::Fails,
                }),
                "env" => {
                    while let Some(word) = words.next_if(|it| it == "-u" || it.contains('=')) {
                        variables.extend(assignment(&word).or_else(|| Some((words.next()?, None))));
                    }
                }
                "for" | "while" | "until" | "if" | "case" | "(" | "{" => {
                    return Err(format!("lit's shell has no `{word}`; use `sh -c`"));
                }
                _ if word.starts_with('-') && !previous.is_empty() => {
                    return Err(format!("`{previous} {word}` is not supported"));
                }
                _ => return Ok(Self { negations, variables, name: word, args: words.collect() }),
            }
            previous = word;
        }
        Err(format!("a command is missing after `{previous}`"))
    }

    /// What the command did, unless the line expects just that. A crash satisfies no plain `not`.
    fn disappointment(&self, status: ExitStatus) -> Option<String> {
        let negate = |code: Option<i32>, negation: &Negation| match negation {
            Negation::Fails => Some(matches!(code, Some(0) | None).into()),
            Negation::Crashes => Some(code.is_some().into()),
        };
        if self.negations.iter().rev().fold(status.code(), negate) == Some(0) {
            return None;
        }
        let how = match status.code() {
            Some(0) => "succeeded".into(),
            Some(code) => format!("exited with status {code}"),
            None => format!("crashed ({status})"),
        };
        Some(match self.negations.last() {
            Some(Negation::Fails) => format!("{how}, where `not` expects an error"),
            Some(Negation::Crashes) => format!("{how}, where `not --crash` expects a crash"),
            None => how,
        })
    }
}
