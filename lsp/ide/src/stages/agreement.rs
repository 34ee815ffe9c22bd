//! Attaches our reasons to LLVM's preview, on the lines where the two did the same.

use lowerlens_ir::preview::{Fate, Preview};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn with_reasons(theirs: &Preview, ours: &Preview) -> Preview {
    let explained = ours.reasons.iter().map(|reason| reason.source).collect();
    let [their_effects, our_effects] = [theirs, ours].map(|it| effects(it, &explained));
    let nothing = Effect::default();
    let agree = |line| {
        let [theirs, ours] =
            [&their_effects, &our_effects].map(|it| it.get(&line).unwrap_or(&nothing));
        theirs.fate == ours.fate
            && (ours.fate.is_none() || theirs.covers(ours) && ours.covers(theirs))
    };
    let mut merged = theirs.clone();
    merged.reasons.extend(ours.reasons.iter().filter(|reason| agree(reason.source)).cloned());
    merged
}

/// What became of one line.
#[derive(Default)]
struct Effect {
    fate: Option<Fate>,
    own: FxHashSet<String>,
    inferred: FxHashSet<String>,
}

impl Effect {
    /// LLVM drops the location of much that it adds, so what one engine knows to come from the line,
    /// the other may only infer.
    fn covers(&self, other: &Self) -> bool {
        other.own.iter().all(|shape| self.own.contains(shape) || self.inferred.contains(shape))
    }
}

fn effects(preview: &Preview, lines: &FxHashSet<u32>) -> FxHashMap<u32, Effect> {
    let changed = |fate| Effect { fate: Some(fate), ..Effect::default() };
    let changes = preview.changes.iter().filter(|it| lines.contains(&it.source));
    let mut effects: FxHashMap<_, _> = changes.map(|it| (it.source, changed(it.fate))).collect();
    let lines: Vec<_> = preview.output.text.lines().collect();
    for link in &preview.output.links {
        if let Some((effect, line)) =
            effects.get_mut(&link.source).zip(lines.get(link.output as usize))
        {
            if link.inferred { &mut effect.inferred } else { &mut effect.own }.insert(shape(line));
        }
    }
    effects
}

/// A line without the names, numbers and locations that either engine is free to choose.
fn shape(line: &str) -> String {
    let mut in_name = false;
    let keep = |&c: &char| {
        let goes_on = in_name && (c.is_alphanumeric() || "._-$\"".contains(c));
        in_name = goes_on || "%!#".contains(c);
        !goes_on && !c.is_whitespace()
    };
    let code = line.split(';').next().unwrap_or_default();
    crate::view::without_location(code).chars().filter(keep).collect()
}

#[cfg(test)]
mod tests {
    use lowerlens_ir::preview::{Change, Engine, Link, Listing, NamedStage, Reason};

    use super::*;

    /// Each line of `text` is what became of the source line of the same number.
    fn preview(text: &str, has_reasons: bool) -> Preview {
        let lines = || 0..text.lines().count() as u32;
        let reason =
            |source| Reason { source, text: "why".into(), figure: Vec::new(), blame: None };
        let links = lines().map(|line| Link { output: line, source: line, inferred: false });
        Preview {
            stage: NamedStage::Sroa.into(),
            engine: Engine::Builtin,
            target: String::new(),
            output: Listing { text: text.into(), links: links.collect() },
            input: None,
            changes: lines().map(|source| Change { source, fate: Fate::Rewritten }).collect(),
            reasons: lines().filter(|_| has_reasons).map(reason).collect(),
            notes: Vec::new(),
        }
    }

    #[test]
    fn a_reason_is_kept_only_where_llvm_did_the_same() {
        let theirs = preview("%a.0 = trunc i64 %x to i32\n%b = lshr i64 %x, 32\n", false);
        let ours = preview(
            "%1 = trunc i64 %0 to i32, !dbg !4\n%b = lshr i64 %x, 16\n%c = add i8 1, 1\n",
            true,
        );
        let kept: Vec<_> =
            with_reasons(&theirs, &ours).reasons.iter().map(|it| it.source).collect();
        assert_eq!(kept, [0]);
    }
}
