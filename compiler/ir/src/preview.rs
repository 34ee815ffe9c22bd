//! What a stage made of some source: the one result type of both engines.
//!
//! Lines count from 0. A source line counts from the start of the preview's subject: the
//! function's item, or the module's first item when the subject is the whole module. A preview
//! therefore stays true while text above its subject changes.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

/// A point in compilation that can be shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Named(NamedStage),
    /// Any other pass or pipeline of the toolchain.
    Pass(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum NamedStage {
    Sroa,
    Uniformity,
    UndefPhi,
    DagBuilt,
    DagCombined,
    DagTypes,
    DagLegal,
    RegbankRules,
    Regbank,
    RegbankCombiner,
    Asm,
    Cost,
    Pressure,
    Run,
}

impl From<NamedStage> for Stage {
    fn from(stage: NamedStage) -> Self {
        Self::Named(stage)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(stage) => stage.fmt(f),
            Self::Pass(name) => write!(f, "pass:{name}"),
        }
    }
}

impl FromStr for Stage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("pass:") {
            Some(name) if !name.is_empty() => Ok(Self::Pass(name.to_owned())),
            _ => text.parse().map(Self::Named).map_err(|_| {
                let names: Vec<_> = NamedStage::iter().map(|stage| stage.to_string()).collect();
                format!("unknown stage `{text}`; the stages are {} and pass:NAME", names.join(", "))
            }),
        }
    }
}

/// Who computed a preview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Engine {
    Builtin,
    /// `tool` is the program's role: `opt`, `llc` or `tap`.
    Llvm {
        version: String,
        tool: &'static str,
    },
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin => write!(f, "built-in {}", env!("CARGO_PKG_VERSION")),
            Self::Llvm { version, tool } => write!(f, "LLVM {version} ({tool})"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preview {
    pub stage: Stage,
    pub engine: Engine,
    /// The triple and processor, as shown to the user.
    pub target: String,
    /// The stage in LLVM's own syntax.
    pub output: Listing,
    /// What the stage started from, where that is not the source as written.
    pub input: Option<Listing>,
    /// The source lines to which the stage did something, in order.
    pub changes: Vec<Change>,
    pub reasons: Vec<Reason>,
    /// What the reader must know about the whole result: an adapted slice, a dropped flag, the
    /// earlier stage that stands in for one that aborted.
    pub notes: Vec<String>,
}

/// The source lines that a preview is about. A hover needs one, and words for all of them cost more
/// than most passes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lines {
    All,
    Only(u32),
}

impl Lines {
    pub fn has(self, line: impl Into<Option<u32>>) -> bool {
        match self {
            Self::All => true,
            Self::Only(only) => line.into() == Some(only),
        }
    }
}

/// Text, and a many-to-many map between its lines and the source's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub text: String,
    /// In order of output line.
    pub links: Vec<Link>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub output: u32,
    /// The first line of the source instruction.
    pub source: u32,
    /// Found through definitions and uses, not carried by the output itself.
    pub inferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub source: u32,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Rewritten,
    Deleted,
}

/// Why a stage did something to a line, or why it could not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub source: u32,
    /// Plain text, in which only backticks mark code.
    pub text: String,
    /// Lines to show in a fixed-width font under the text: a byte layout, an old and a new node.
    pub figure: Vec<String>,
    /// Another source line that the reason points to, such as the instruction to blame.
    pub blame: Option<u32>,
}

impl Listing {
    /// The lines that came from `source`, each with whether its link is inferred.
    pub fn lines_from(&self, source: u32) -> Vec<(&str, bool)> {
        let mut links = self.links.iter().filter(|link| link.source == source).peekable();
        let mut found = Vec::new();
        for (line, text) in (0..).zip(self.text.lines()) {
            if links.peek().is_none() {
                break;
            }
            let here = std::iter::from_fn(|| links.next_if(|link| link.output == line));
            if let Some(inferred) = here.map(|link| link.inferred).min() {
                found.push((text, inferred));
            }
        }
        found
    }
}

impl Preview {
    pub fn fate(&self, source: u32) -> Option<Fate> {
        self.changes.iter().find(|change| change.source == source).map(|change| change.fate)
    }

    pub fn reasons_in(&self, lines: Range<u32>) -> impl Iterator<Item = &Reason> {
        self.reasons.iter().filter(move |reason| lines.contains(&reason.source))
    }

    /// Takes over all but the text from the preview of a part, which starts on these lines of this
    /// one's source and output.
    pub fn absorb(&mut self, part: &Self, source: u32, output: u32) {
        let link =
            |it: &Link| Link { output: it.output + output, source: it.source + source, ..*it };
        self.output.links.extend(part.output.links.iter().map(link));
        self.changes
            .extend(part.changes.iter().map(|it| Change { source: it.source + source, ..*it }));
        self.reasons.extend(part.reasons.iter().map(|it| Reason {
            source: it.source + source,
            blame: it.blame.map(|blame| blame + source),
            ..it.clone()
        }));
        for note in &part.notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }

    /// The line that names the engine, its version and the target.
    pub fn provenance(&self) -> String {
        format!("{}, {}", self.engine, self.target)
    }
}
