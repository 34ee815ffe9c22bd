//! A file named on the command line, and the part of it that is meant.

use std::fs::File;
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use lowerlens_db::{Document, MAX_DOCUMENT_BYTES, Snapshot, TooLarge};
use lowerlens_ide::{Extent, Subject};
use lowerlens_llvm::{Failure, FailureKind};
use lowerlens_syntax::Language;

use super::Status;

pub struct Input {
    pub name: String,
    pub snapshot: Snapshot,
}

#[derive(clap::Args)]
pub struct Place {
    /// Only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Only what comes from this line, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    line: Option<u32>,
}

impl Input {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" { "<stdin>".into() } else { path.display().to_string() };
        let text = text(path).with_context(|| format!("cannot read {name}"))?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let language = Language::of_path(path).unwrap_or_else(|| Language::of_text(text));
        Ok(Self { snapshot: Document::new(text, language)?.snapshot(), name })
    }

    /// For a command's only file, which the process's exit frees much faster.
    pub fn read_only_one(path: &Path) -> Result<ManuallyDrop<Self>> {
        Self::read(path).map(ManuallyDrop::new)
    }

    /// The subject, and the line in it as previews count lines.
    pub fn find(&self, place: &Place) -> Result<(Subject<'_>, Option<u32>)> {
        let Self { name: file, snapshot } = self;
        let named = |name: &str| {
            Subject::named(snapshot, name).with_context(|| {
                format!("{file} defines no function `{name}`{}", self.nearest(name))
            })
        };
        let named = place.function.as_deref().map(named).transpose()?;
        let Some(line) = place.line else {
            let whole = || {
                Subject::file(snapshot)
                    .with_context(|| format!("{file} is neither LLVM IR nor Machine IR"))
            };
            return Ok((named.map_or_else(whole, Ok)?, None));
        };
        let Some(subject) = Subject::at_line(snapshot, line - 1) else {
            bail!("line {line} of {file} is in no function");
        };
        let is_elsewhere = named.is_some_and(|named| named.range() != subject.range());
        ensure!(!is_elsewhere, "line {line} of {file} is in another function than the one named");
        Ok((subject, Some(subject.preview_line(line - 1))))
    }

    fn nearest(&self, wanted: &str) -> String {
        let mut names: Vec<_> =
            Subject::functions(&self.snapshot).filter_map(|it| it.extent().name).collect();
        names
            .sort_by_cached_key(|name| (!name.contains(wanted), strsim::levenshtein(name, wanted)));
        let nearest: Vec<_> = names.iter().take(3).map(|name| format!("`{name}`")).collect();
        if nearest.is_empty() { String::new() } else { format!("; try {}", nearest.join(", ")) }
    }

    pub(super) fn report(&self, failure: &Failure, extent: &Extent) -> Status {
        let line = failure.line.map(|line| format!(":{}", extent.line_number(line)));
        eprintln!("error: {}{}: {failure}", self.name, line.unwrap_or_default());
        if failure.kind == FailureKind::Rejected {
            Status::FileHasErrors
        } else {
            Status::CouldNotRun
        }
    }
}

fn text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let limit = MAX_DOCUMENT_BYTES as u64;
    if path == "-" {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        ensure!(size <= limit, TooLarge);
        bytes.reserve(size as usize + 1);
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    match bytes[..] {
        [b'B', b'C', 0xC0, 0xDE, ..] | [0xDE, 0xC0, 0x17, 0x0B, ..] => {
            bail!("it is bitcode; turn it into text with `llvm-dis`")
        }
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            bail!("it is UTF-16, which LLVM does not read; save it as UTF-8")
        }
        // LLVM takes any bytes in comments and strings.
        _ => Ok(String::from_utf8(bytes)
            .unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into())),
    }
}
