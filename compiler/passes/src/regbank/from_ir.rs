//! The stages for a `.ll` file: runs the pass on LLVM's Machine IR, and leads its lines back to the IR.

use lowerlens_ir::mir::{self, SourceIr, Unchecked};
use lowerlens_ir::preview::{Change, Fate, Link, Listing, Preview, Reason};
use lowerlens_syntax::mir::Tree;
use lowerlens_syntax::{ItemKind, Language, Name, PlainSource, Source};
use rustc_hash::{FxHashMap, FxHashSet};

use super::explain::RULE;
use super::{Gpu, Refusal, Until, bare_preview, run};

/// `unbanked` has a whole `.mir` file from before bank selection, linked to the IR's lines. With
/// the name of a function, the result has only that function.
pub fn from_ir(
    unbanked: &Preview,
    function: Option<&Name>,
    gpu: &Gpu,
    until: Until,
) -> Result<Preview, Refusal> {
    let source: &dyn Source = &PlainSource::new(&*unbanked.output.text, Language::Mir);
    let ir = SourceIr::new(source);
    let mut whole = bare_preview(until.stage(), gpu, Listing::default());
    (whole.reasons, whole.notes) = (unbanked.reasons.clone(), unbanked.notes.clone());
    let (mut read, mut written) = (0, 0);
    let count_lines = |text: &str| text.lines().count() as u32;
    for item in source.items() {
        let text = source.text(item);
        let name =
            source.outline(item).entities.first().and_then(|it| Some(&it.symbol.as_ref()?.name));
        let name = name.filter(|_| source.kind(item) == ItemKind::MachineFunction);
        let mut kept = if function.is_none() { text.to_owned() } else { String::new() };
        if let Some(name) = name.filter(|&name| function.is_none_or(|wanted| wanted == name)) {
            let machine = mir::read(text, &Tree::new(text), &Unchecked).function;
            match run(&machine, ir.body(name).as_deref(), gpu, until) {
                Ok(banked) => {
                    let part = banked.preview();
                    absorb(
                        &mut whole,
                        &part,
                        |line| origins(&unbanked.output, read + line),
                        written,
                    );
                    kept = part.output.text;
                }
                Err(Refusal::NothingGeneric) => kept = text.to_owned(),
                Err(refusal) => return Err(refusal),
            }
        }
        read += count_lines(text);
        written += count_lines(&kept);
        whole.output.text += &kept;
    }
    let survivors: FxHashSet<_> = whole.output.links.iter().map(|link| link.source).collect();
    for change in whole.changes.iter_mut().filter(|change| !survivors.contains(&change.source)) {
        change.fate = Fate::Deleted;
    }
    whole.changes.sort_unstable();
    whole.changes.dedup();
    whole.reasons.sort_by_key(|reason| reason.source);
    whole.input = Some(unbanked.output.clone());
    Ok(whole)
}

/// Reasons for the lines that have no Machine IR of their own, from the result of [`from_ir`] on a
/// variant in which each of them stands alone.
pub fn told_alone(alone: &Preview) -> Vec<Reason> {
    const LABEL: &str = "`llc` folds this instruction away before banks are chosen. On its own, \
        with operands of the same uniformity, it would get these banks from the built-in rules.";
    let text: Vec<_> = alone.output.text.lines().collect();
    let mut figures = FxHashMap::<_, Vec<_>>::default();
    for link in &alone.output.links {
        figures.entry(link.source).or_default().push(text[link.output as usize].trim().to_owned());
    }
    let mut reasons = Vec::new();
    for rule in alone.reasons.iter().filter(|reason| reason.text.starts_with(RULE)) {
        let label =
            |figure| Reason { source: rule.source, text: LABEL.into(), figure, blame: None };
        reasons.extend(figures.remove(&rule.source).map(label));
        reasons.push(rule.clone());
    }
    reasons
}

fn origins(listing: &Listing, line: u32) -> &[Link] {
    let start = listing.links.partition_point(|link| link.output < line);
    let rest = &listing.links[start..];
    &rest[..rest.partition_point(|link| link.output == line)]
}

/// Adds one function, whose text will start on the line `written`.
fn absorb<'a>(
    whole: &mut Preview,
    part: &Preview,
    origins: impl Fn(u32) -> &'a [Link],
    written: u32,
) {
    for link in &part.output.links {
        let output = written + link.output;
        whole
            .output
            .links
            .extend(origins(link.source).iter().map(|&origin| Link { output, ..origin }));
    }
    whole.output.links.dedup();
    let own =
        |line| origins(line).iter().filter(|origin| !origin.inferred).map(|origin| origin.source);
    let changed = part.changes.iter().flat_map(|change| origins(change.source));
    whole
        .changes
        .extend(changed.map(|origin| Change { source: origin.source, fate: Fate::Rewritten }));
    // An IR instruction's last machine instruction gives its result, and so matters most. Those
    // that are only inferred to be its own, such as constants, matter least.
    let by_line = || part.reasons.chunk_by(|a, b| a.source == b.source).rev().flatten();
    for inferred in [false, true] {
        for reason in by_line() {
            let blame = reason.blame.and_then(|line| own(line).next());
            let lines = origins(reason.source).iter().filter(|origin| origin.inferred == inferred);
            whole.reasons.extend(lines.map(|origin| Reason {
                source: origin.source,
                blame,
                ..reason.clone()
            }));
        }
    }
    for note in &part.notes {
        if !whole.notes.contains(note) {
            whole.notes.push(note.clone());
        }
    }
}
