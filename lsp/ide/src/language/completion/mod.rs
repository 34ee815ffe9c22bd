//! Completion, which offers only what could stand at the cursor.

mod globals;
mod ir;
mod machine;
#[cfg(test)]
mod tests;

use lowerlens_db::Snapshot;
use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{ItemKind, TextRange, TextSize, offset};

use super::cursor::Cursor;
use super::edit::Edit;

/// Of one kind that a module may have thousands of. The next letter asks again.
const MOST_OF_A_KIND: usize = 100;
const MOST_CANDIDATES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Value,
    Block,
    Function,
    Global,
    Type,
    Constant,
    Keyword,
    Attribute,
    Field,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// What is shown, and matched against what was typed.
    pub label: String,
    pub kind: Kind,
    /// What is written, if that is more than the label.
    pub text: Option<String>,
    pub detail: Option<String>,
    pub help: Option<&'static str>,
    /// The declaration that it needs.
    pub also: Option<Edit>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completions {
    /// The start of a word or name, up to the cursor, which a candidate replaces.
    pub range: TextRange,
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
}

pub fn complete(snapshot: &Snapshot, at: TextSize) -> Completions {
    let Some(item) = snapshot.item_at(at) else { return Completions::default() };
    let cursor = Cursor::new(item, at);
    let before = &cursor.line.text[..usize::from(at - cursor.start)];
    let stem = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-._$".contains(c));
    let typed = &before[stem.strip_suffix(['%', '@', '!', '#']).unwrap_or(stem).len()..];
    let mut list = List { typed, candidates: Vec::new() };
    match item.kind() {
        _ if is_in_text(&cursor) => {}
        ItemKind::MachineFunction => machine::complete(&cursor, &mut list),
        kind if kind.is_ir() => ir::complete(&cursor, &mut list),
        _ => {}
    }
    let mut candidates = list.candidates;
    let mut seen = rustc_hash::FxHashSet::default();
    candidates.retain(|it| seen.insert(it.label.clone()));
    candidates.sort_by_key(|it| !it.label.starts_with(typed));
    candidates.truncate(MOST_CANDIDATES);
    Completions { range: TextRange::new(at - offset(typed.len()), at), candidates }
}

/// In a comment or a string.
fn is_in_text(cursor: &Cursor<'_>) -> bool {
    let (line, at) = (&cursor.line, cursor.at - cursor.start);
    let holds = |token: usize| match line.kind(token) {
        TokenKind::UnclosedString | TokenKind::UnclosedComment => true,
        _ => line.spelling(token).contains('"') && at < line.tokens[token].range.end(),
    };
    line.comments.iter().any(|it| it.start() < at && at <= it.end())
        || cursor.token().is_some_and(|token| line.tokens[token].range.start() < at && holds(token))
}

struct List<'a> {
    typed: &'a str,
    candidates: Vec<Candidate>,
}

impl List<'_> {
    /// Whether a name with this sigil may be what is being typed.
    fn admits(&self, sigil: char) -> bool {
        self.typed.is_empty() || self.typed.starts_with(sigil)
    }

    /// Whether `name`, which has no sigil, holds the typed letters in order.
    fn resembles(&self, name: &str) -> bool {
        let mut letters = name.bytes();
        let mut typed = self.typed.trim_start_matches(['%', '@', '!', '#']).bytes();
        typed.all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
    }

    /// Adds a candidate if it fits what was typed, and gives it for more details.
    fn add(&mut self, kind: Kind, label: impl Into<String>) -> Option<&mut Candidate> {
        let label: String = label.into();
        let sigil = |text: &str| text.chars().next().filter(|c| "%@!#$".contains(*c));
        let fits = self.typed.is_empty() || sigil(self.typed) == sigil(&label);
        if !fits || !self.resembles(&label) {
            return None;
        }
        self.candidates.push(Candidate {
            label,
            kind,
            text: None,
            detail: None,
            help: None,
            also: None,
        });
        self.candidates.last_mut()
    }

    fn add_all(&mut self, kind: Kind, labels: impl IntoIterator<Item = impl Into<String>>) {
        labels.into_iter().for_each(|label| _ = self.add(kind, label));
    }

    fn add_with_help(&mut self, kind: Kind, word: &str, topic: super::help::Topic) {
        if let Some(added) = self.add(kind, word) {
            added.help = topic.help(word).map(|help| help.text);
        }
    }
}
