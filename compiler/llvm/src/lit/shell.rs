//! The syntax of lit's own shell: words, redirections, pipes, `&&`, `||` and `;`.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    /// Without its quotes.
    pub text: String,
    pub is_quoted: bool,
    /// Whether it has a `*` or a `?` outside quotes.
    pub is_pattern: bool,
    /// Whether it has a backtick or `$(` outside quotes, which only a real shell understands.
    pub has_subshell: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Redirection {
    Read(Word),
    Write {
        stream: Stream,
        to: Word,
        appends: bool,
    },
    /// The stream goes where the other one goes.
    Join(Stream),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Command {
    /// There is at least one.
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
}

/// When a pipeline runs, given how those before it went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    Always,
    Passed,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pipeline {
    pub when: When,
    pub commands: Vec<Command>,
}

impl Command {
    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| &*word.text).collect()
    }
}

type Input<'a> = Peekable<Chars<'a>>;

/// The error says which part cannot be understood.
pub(crate) fn parse(text: &str) -> Result<Vec<Pipeline>, String> {
    let input = &mut text.chars().peekable();
    let mut pipelines = Vec::new();
    let mut pipeline = Pipeline { when: When::Always, commands: Vec::new() };
    loop {
        let command = command(input)?;
        let first = input.next();
        let is_double = first.is_some_and(|c| c != ';' && input.next_if_eq(&c).is_some());
        if command.words.is_empty() {
            let is_fresh = pipeline.when == When::Always && pipeline.commands.is_empty();
            return match first {
                None if is_fresh && command.redirections.is_empty() => Ok(pipelines),
                None => Err("a command is missing at the end".into()),
                Some(operator) => Err(format!("a command is missing before `{operator}`")),
            };
        }
        pipeline.commands.push(command);
        let when = match (first, is_double) {
            (Some('|'), false) => continue,
            (Some('&'), false) => return Err("`&` would leave a command running".into()),
            (Some('|'), true) => When::Failed,
            (Some('&'), true) => When::Passed,
            _ => When::Always,
        };
        pipelines.push(std::mem::replace(&mut pipeline, Pipeline { when, commands: Vec::new() }));
    }
}

/// Stops at the end, or before `|`, `&` or `;`.
fn command(input: &mut Input<'_>) -> Result<Command, String> {
    let mut command = Command::default();
    loop {
        skip_blanks(input);
        let mut ahead = input.clone();
        match (ahead.next(), ahead.next()) {
            (Some('<' | '>'), _) | (Some('0'..='9'), Some('<' | '>')) | (Some('&'), Some('>')) => {
                command.redirections.extend(redirections(input)?);
            }
            (None | Some('|' | '&' | ';'), _) => return Ok(command),
            _ => command.words.push(word(input)?),
        }
    }
}

fn redirections(input: &mut Input<'_>) -> Result<Vec<Redirection>, String> {
    let mut operator: String = input.next_if(char::is_ascii_digit).into_iter().collect();
    operator.extend(std::iter::from_fn(|| input.next_if(|c| "<>&".contains(*c))));
    skip_blanks(input);
    let to = word(input)?;
    if to.text.is_empty() {
        return Err(format!("a file is missing after `{operator}`"));
    }
    let appends = operator.ends_with(">>");
    let write = |stream| Redirection::Write { stream, to: to.clone(), appends };
    Ok(match (&*operator, &*to.text) {
        ("<" | "0<", _) => vec![Redirection::Read(to)],
        (">" | ">>" | "1>" | "1>>", _) => vec![write(Stream::Out)],
        ("2>" | "2>>", _) => vec![write(Stream::Error)],
        ("2>&", "1") => vec![Redirection::Join(Stream::Error)],
        (">&" | "1>&", "2") => vec![Redirection::Join(Stream::Out)],
        ("&>" | "&>>" | ">&", _) => vec![write(Stream::Out), Redirection::Join(Stream::Error)],
        _ => return Err(format!("lit's shell has no redirection `{operator}{}`", to.text)),
    })
}

fn skip_blanks(input: &mut Input<'_>) {
    while input.next_if(|c| c.is_whitespace()).is_some() {}
}

fn word(input: &mut Input<'_>) -> Result<Word, String> {
    let mut word = Word::default();
    while let Some(c) = input.next_if(|c| !c.is_whitespace() && !"|&;<>".contains(*c)) {
        match c {
            '"' | '\'' => {
                word.is_quoted = true;
                let start = word.text.len();
                loop {
                    match input.next() {
                        Some(end) if end == c => break,
                        Some('\\') if c == '"' => {
                            word.text.push(input.next_if(|c| "\"\\".contains(*c)).unwrap_or('\\'));
                        }
                        Some(inner) => word.text.push(inner),
                        None => {
                            return Err(format!(
                                "`{c}{}` has no closing quote",
                                &word.text[start..]
                            ));
                        }
                    }
                }
            }
            '\\' => word.text.push(input.next().unwrap_or(c)),
            _ => {
                word.is_pattern |= matches!(c, '*' | '?');
                word.has_subshell |= c == '`' || c == '$' && input.peek() == Some(&'(');
                word.text.push(c);
            }
        }
    }
    Ok(word)
}
