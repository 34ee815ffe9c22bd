//! Attaches our reasons to LLVM's preview, on the lines where the two did the same.

use lowerlens_ir::preview::{Fate, Listing, Preview};
use rustc_hash::FxHashMap;

pub(super) fn with_reasons(theirs: &Preview, ours: &Preview) -> Preview {
    let (their_effects, our_effects) = (effects(theirs), effects(ours));
    let agree = |line| their_effects.get(&line) == our_effects.get(&line);
    let mut merged = theirs.clone();
    merged.reasons.extend(ours.reasons.iter().filter(|reason| agree(reason.source)).cloned());
    merged
}

/// What became of each line that changed.
fn effects(preview: &Preview) -> FxHashMap<u32, (Fate, Vec<String>)> {
    let mut effects: FxHashMap<_, _> =
        preview.changes.iter().map(|change| (change.source, (change.fate, Vec::new()))).collect();
    let Listing { text, links } = &preview.output;
    let lines: Vec<_> = text.lines().collect();
    for link in links.iter().filter(|link| !link.inferred) {
        if let Some(((_, shapes), line)) =
            effects.get_mut(&link.source).zip(lines.get(link.output as usize))
        {
            shapes.push(shape(line));
        }
    }
    effects.values_mut().for_each(|(_, shapes)| shapes.sort_unstable());
    effects
}

/// A line without the names and numbers that either engine is free to choose.
fn shape(line: &str) -> String {
    let mut in_name = false;
    let keep = |&c: &char| {
        let goes_on = in_name && (c.is_alphanumeric() || "._-$\"".contains(c));
        in_name = goes_on || "%!#".contains(c);
        !goes_on && !c.is_whitespace()
    };
    line.split(';').next().unwrap_or_default().chars().filter(keep).collect()
}
