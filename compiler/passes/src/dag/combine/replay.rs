//! Finds the rule of ours that turns LLVM's old node into LLVM's new node.

use std::borrow::Cow;

use lowerlens_ir::dag::{Level, Op, Phase, Replacement};

use super::{Combiner, Rewrite, demanded, rules_for};
use crate::dag::graph::{Graph, Val};
use crate::dag::operations;

/// Whether two values are the same operations on the same nodes. Flags do not count, since LLVM
/// changes a node's flags in place when it merges another into it.
fn same(ours: Val, theirs: Val, depth: u32) -> bool {
    if ours == theirs || (ours.is_undef() && theirs.is_undef() && ours.vt() == theirs.vt()) {
        return true;
    }
    let alike =
        ours.read(|a| theirs.read(|b| (a.op, &a.types, &a.detail) == (b.op, &b.types, &b.detail)));
    let (a, b) = (ours.args(), theirs.args());
    if !alike || depth == 0 || ours.value.result != theirs.value.result || a.len() != b.len() {
        return false;
    }
    // A TokenFactor is a set: the order of its operands means nothing.
    if ours.op() == Op::TokenFactor && a.len() <= 2048 {
        let has = |set: &[Val], x: Val| set.iter().any(|y| y.value == x.value);
        let mut others = b.iter().filter(|&&y| !has(&a, y));
        let mut own = a.iter().filter(|&&x| !has(&b, x));
        return own.all(|&x| others.next().is_some_and(|&y| same(x, y, depth - 1)));
    }
    a.into_iter().zip(b).all(|(a, b)| same(a, b, depth - 1))
}

/// The words of the rule that explains a step of LLVM's. `g` is the graph as it was at that step.
pub(in crate::dag) fn name_step(
    g: &Graph,
    phase: Phase,
    replacement: &Replacement,
) -> Option<Cow<'static, str>> {
    let (old, new) = replacement.values[0];
    let (old, new) = (g.val(old), g.val(new));
    g.replayed.set(Some(new.value));
    let agrees = |rewrite: &Rewrite| {
        replacement.values.iter().all(|&(old, new)| {
            let mut ours = rewrite.values.iter().filter(|(own, _)| own.value == old);
            ours.any(|&(_, ours)| same(ours, g.val(new), 8))
        })
    };
    let Phase::Combine(level) = phase else {
        let lowered = operations::lower(old.result(0), Level::AfterOperations);
        return lowered.filter(agrees).map(|rewrite| rewrite.words());
    };
    let combiner = Combiner::new(g, level);
    let by_rule = || {
        let rules = rules_for(old.op()).iter();
        rules.filter_map(|rule| combiner.attempt(rule, old.result(0))).find(agrees)
    };
    let by_demand = || {
        let root = replacement.demand.as_ref().map(|(root, bits)| (g.val(*root), bits));
        demanded::rewrites_of(old, root).find(agrees)
    };
    by_rule().or_else(by_demand).map(|rewrite| rewrite.words())
}
