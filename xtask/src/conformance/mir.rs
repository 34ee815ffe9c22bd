//! The MIR reader, verifier and printer against `llc -run-pass=none`.

use std::sync::LazyLock;

use anyhow::Result;
use lowerlens_ir::mir::{self, Reading, SourceIr};
use lowerlens_syntax::mir::{TokenKind, Tree};
use lowerlens_syntax::{ItemKind, Language, PlainSource, Severity, Source};

use regex::Regex;

use super::{Context, Row, rows_over};
use crate::corpus::{File, seeded_sample};
use crate::oracle::Output;

const SLIPPED_FILES: usize = 1500;

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    let files: Vec<_> = context.files.iter().filter(|it| it.language == Language::Mir).collect();
    let titles = [
        "no error in the machine functions of a file that llc accepts",
        "llc reads the printed file as it reads the original",
        "an error in a file that llc rejects",
    ];
    let mut rows = rows_over(&files, titles, |file, [silent, printed, reported]| {
        let verdict = llc(context, file, &file.text)?;
        let error = first_error(&file.text);
        if !verdict.succeeded() {
            reported.case(error.is_some(), || format!("{}: {}", file.name, complaint(&verdict)));
            return Ok(());
        }
        silent.case(error.is_none(), || format!("{}: {}", file.name, error.unwrap_or_default()));
        let text = map_functions(&file.text, |_, reading, _| mir::print(&reading.function).text);
        let again = llc(context, file, &text)?;
        let (ours, theirs) = (stable_lines(&again.stdout), stable_lines(&verdict.stdout));
        printed.case(ours == theirs, || {
            let differs = ours.iter().zip(&theirs).find(|(a, b)| a != b);
            format!("{}: {} {differs:?}", file.name, complaint(&again))
        });
        Ok(())
    })?;
    let titles = [
        "an error for a one-token slip that llc rejects",
        "the same, where the token is no target's opcode, register or class",
        "no error for a one-token slip that llc accepts",
    ];
    let sample = seeded_sample(files, SLIPPED_FILES);
    rows.extend(rows_over(&sample, titles, |file, [reported, portable, silent]| {
        let Some(slip) = Slip::new(file) else { return Ok(()) };
        if !llc(context, file, &file.text)?.succeeded() {
            return Ok(());
        }
        let (verdict, error) = (llc(context, file, &slip.text)?, first_error(&slip.text));
        let describe = |what: String| format!("{}: {}: {what}", file.name, slip.description);
        if verdict.succeeded() {
            silent.case(error.is_none(), || describe(error.unwrap_or_default()));
            return Ok(());
        }
        reported.count(error.is_some().into(), 1);
        if slip.is_portable {
            portable.case(error.is_some(), || describe(complaint(&verdict)));
        }
        Ok(())
    })?);
    Ok(rows)
}

/// LLVM prints some metadata by its address, and its own nodes in the order of their addresses.
fn stable_lines(text: &str) -> Vec<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new("<0x[0-9a-f]+>").unwrap());
    let mut lines: Vec<String> = ADDRESS.replace_all(text, "<>").lines().map(Into::into).collect();
    let is_node = |line: &String| line.starts_with("  - '!");
    lines.chunk_by_mut(|a, b| is_node(a) && is_node(b)).for_each(<[_]>::sort);
    lines
}

/// The flags of the file's first RUN line that choose its target.
pub fn target_flags(text: &str) -> Vec<String> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let line = joined.lines().find(|line| line.contains("RUN:") && line.contains("llc"));
    let mut words = line.unwrap_or_default().split_whitespace().take_while(|word| *word != "|");
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        let name = name.trim_start_matches('-');
        if ["mtriple", "march", "mcpu", "mattr"].contains(&name) {
            let value = value.or_else(|| words.next()).unwrap_or_default();
            flags.push(format!("-{name}={}", value.trim_matches(['"', '\''])));
        }
    }
    flags
}

pub(super) fn llc(context: &Context, file: &File, text: &str) -> Result<Output> {
    let mut args = target_flags(&file.text);
    args.extend(["-x", "mir", "-run-pass=none", "-o", "-"].map(String::from));
    context.llvm.run("llc", &args, text)
}

pub fn complaint(output: &Output) -> String {
    let is_telling =
        |line: &&str| ["error", "ERROR", "Bad machine"].iter().any(|it| line.contains(it));
    output.stderr.lines().find(is_telling).unwrap_or_default().chars().take(200).collect()
}

/// The file with each machine function replaced by what `rewrite` makes of its text.
pub fn map_functions(
    text: &str,
    mut rewrite: impl FnMut(&str, Reading, &SourceIr<'_>) -> String,
) -> String {
    let source: &dyn Source = &PlainSource::new(text, Language::Mir);
    let ir = SourceIr::new(source);
    let items = source.items().map(|item| {
        let text = source.text(item);
        let tree = (source.kind(item) == ItemKind::MachineFunction).then(|| Tree::new(text));
        match tree.filter(|tree| tree.yaml.root(text).children().next().is_some()) {
            Some(tree) => rewrite(text, mir::read(text, &tree, &ir), &ir),
            None => text.to_owned(),
        }
    });
    items.collect()
}

fn first_error(text: &str) -> Option<String> {
    let mut first = None;
    map_functions(text, |text, reading, _| {
        let mut all = reading.diagnostics.into_iter().chain(mir::verify(&reading.function));
        if let Some(error) = all.find(|diagnostic| diagnostic.severity == Severity::Error) {
            let name = &reading.function.name;
            first.get_or_insert(format!(
                "{name}: {} at `{:.60}`",
                error.message, &text[error.range]
            ));
        }
        String::new()
    });
    first
}

/// A file with one token of one body dropped, doubled, misspelled, or swapped for another.
struct Slip {
    text: String,
    description: String,
    /// Whether the token means the same on every target.
    is_portable: bool,
}

impl Slip {
    fn new(file: &File) -> Option<Self> {
        let mut rng = fastrand::Rng::with_seed(xxhash_rust::xxh3::xxh3_64(file.name.as_bytes()));
        let pieces = lowerlens_syntax::cut(&file.text, Language::Mir);
        let pieces: Vec<_> =
            pieces.iter().filter(|it| it.kind == ItemKind::MachineFunction).collect();
        let bytes = rng.choice(pieces)?.bytes.clone();
        let item = &file.text[bytes.clone()];
        let tree = Tree::new(item);
        let token = rng.choice(&tree.tokens)?;
        let old = &item[token.range];
        let alike = tree.tokens.iter().filter(|other| other.kind == token.kind);
        let others: Vec<_> = alike.map(|it| &item[it.range]).filter(|it| *it != old).collect();
        let new = match (rng.u8(..4), rng.choice(others)) {
            (0, Some(other)) => other.to_owned(),
            (1, _) => format!("{old} {old}"),
            (2, _) if old.len() > 1 => format!("{old}7"),
            _ => String::new(),
        };
        let is_type = old.len() > 1 && old[old.ceil_char_boundary(1)..].parse::<u32>().is_ok();
        let is_portable = match token.kind {
            TokenKind::PhysicalRegister | TokenKind::SubregisterIndex => false,
            TokenKind::Word => is_type || mir::Opcode::known(old).is_some(),
            _ => true,
        };
        let start = bytes.start + usize::from(token.range.start());
        let mut text = file.text.clone();
        text.replace_range(start..start + old.len(), &new);
        let line = text[..start].matches('\n').count() + 1;
        Some(Self { text, description: format!("line {line}, `{old}` to `{new}`"), is_portable })
    }
}
