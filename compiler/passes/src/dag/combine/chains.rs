//! Chains, and the loads and stores on them.

use lowerlens_ir::dag::Op::*;
use lowerlens_ir::dag::{Access, Extension, Vt};
use rustc_hash::FxHashSet;

use super::{Combiner, Rule, rule};
use crate::dag::graph::{Val, Vals};

/// How many nodes up its chain a memory access looks for what it must follow, as on AMDGPU.
const ALIAS_STEPS: usize = 16;
/// How many nodes a `TokenFactor` searches for operands that its others already imply.
const PRUNING_STEPS: usize = 1024;

pub(super) const RULES: &[Rule] = &[
    // merge_values x, y
    // -> x and y
    rule(&[MergeValues], "`merge_values` gives way to its operands", |c, n| {
        c.combine_to(n, &n.args())
    }),
    // TokenFactor (store ch, ...), ch
    // -> store ch, ...
    rule(&[TokenFactor], "a `TokenFactor` drops a chain that another follows", |_, n| {
        let [a, b] = n.args()[..] else { return None };
        [(a, b), (b, a)].into_iter().find(|&(a, b)| input_chain(a) == Some(b)).map(|(a, _)| a)
    }),
    // TokenFactor (TokenFactor a, b), c
    // -> TokenFactor a, b, c
    rule(&[TokenFactor], "a `TokenFactor` takes in nested ones and drops implied chains", flatten),
    // the chain of an unused (load ch, p)
    // -> ch
    rule(&[Load], "a load whose value is unused is dropped", |c, n| {
        let is_dead = n.access()?.is_simple() && n.is_unused();
        is_dead.then(|| c.combine_to(n.result(1), &[n.arg(0)]))?
    }),
    // load (store ch, x, p), p
    // -> x
    rule(&[Load], "a load takes the value that was just stored there", |c, n| {
        let [_, value, pointer] = n.arg(0).of(Store)?;
        let is_plain =
            |n: Val| n.access().is_some_and(|it| it.is_simple() && it.extension.is_none());
        let same = pointer == n.arg(1) && value.vt().bits() == n.vt().bits();
        (same && is_plain(n) && is_plain(n.arg(0))).then_some(())?;
        c.combine_to(n, &[value.bitcast(n.vt()), n.arg(0)])
    }),
    // load (store ch, x, p), (ptradd p, 64)
    // -> load ch, (ptradd p, 64)
    rule(&[Load, Store], "a {op} stops waiting for accesses that cannot alias it", |c, n| {
        let moved = n.with_arg(0, earliest_chain(n).filter(|&chain| chain != n.arg(0))?);
        let chain = *moved.results().last()?;
        let both = n.g.token_factor(&[n.arg(0), chain]);
        if n.op() == Load { c.combine_to(n, &[moved, both]) } else { Some(both) }
    }),
    // zero_extend (load i8 p)
    // -> load<zext from i8> p
    rule(&[ZeroExtend, SignExtend, AnyExtend], "an extension is folded into its load", |c, n| {
        let (load, access) = (n.arg(0), n.arg(0).access()?);
        let [chain, pointer] = load.of(Load).filter(|_| load.has_one_use() && n.vt().is_int())?;
        let wanted = match n.op() {
            ZeroExtend => Extension::Zero,
            SignExtend => Extension::Sign,
            _ => access.extension.map_or(Extension::Any, |(own, _)| own),
        };
        let memory = load.memory_type();
        let is_native =
            n.bits() <= 32 && n.g.gpu.is_legal(n.vt()) && matches!(memory.bits(), 8 | 16);
        let fits = access.extension.is_none_or(|(own, _)| own == wanted || own == Extension::Any);
        let is_early = c.before_legalization() && access.is_simple() && n.op() != AnyExtend;
        (fits && (is_native || is_early)).then_some(())?;
        let wide = n.g.load(
            n.vt(),
            chain,
            pointer,
            Access { extension: Some((wanted, memory)), ..access },
        );
        c.combine_to(n, &[wide]);
        c.combine_to(load.result(1), &[wide.result(1)]);
        Some(wide)
    }),
    // bitcast (load v2i16 p) to f32
    // -> load f32 p
    rule(&[Bitcast], "a cast of a load becomes a load of that type", |c, n| {
        let (load, vt) = (n.arg(0), n.vt());
        let [chain, pointer] =
            load.of(Load).filter(|_| load.has_one_use() && c.before_legalization())?;
        let access = load.access().filter(|it| it.is_simple() && it.extension.is_none())?;
        // Words are what AMDGPU loads best, and it has no use for narrower lanes.
        let pays =
            load.vt().scalar() != Vt::I32 && (vt.lane_bits() >= 32 || vt.lane_bits() > load.bits());
        let retyped =
            (pays && c.g.gpu.is_legal(vt)).then(|| n.g.load(vt, chain, pointer, access))?;
        c.combine_to(n, &[retyped]);
        c.combine_to(load.result(1), &[retyped.result(1)]);
        Some(retyped)
    }),
    // store (truncate x to i8), p
    // -> store<trunc to i8> x, p
    rule(&[Store], "a truncation is folded into its store", |c, n| {
        let ([chain, value, pointer], memory) = (n.first(), n.memory_type());
        let [wide] = value.of(Truncate).filter(|_| value.has_one_use() && memory.is_int())?;
        let is_native = wide.vt() == Vt::I32 && matches!(memory.bits(), 8 | 16);
        let extension = Some((Extension::Truncate, memory));
        let access = n
            .access()
            .filter(|access| is_native && (c.before_legalization() || access.is_simple()))?;
        Some(n.g.store(chain, wide, pointer, Access { extension, ..access }))
    }),
];

fn input_chain(n: Val<'_>) -> Option<Val<'_>> {
    n.args().into_iter().find(|arg| arg.vt() == Vt::CHAIN)
}

fn flatten<'g>(_: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    let (mut factors, mut chains, mut seen) = (vec![n], Vals::new(), FxHashSet::default());
    let mut next = 0;
    while let Some(&factor) = factors.get(next) {
        next += 1;
        for chain in factor.args() {
            match chain.op() {
                EntryToken => {}
                _ if !seen.insert(chain.value.node) => {}
                TokenFactor if chain.has_one_use() => factors.push(chain),
                _ => chains.push(chain),
            }
        }
    }
    let (mut implied, mut search) = (FxHashSet::default(), chains.to_vec());
    let mut next = 0;
    while let Some(&chain) = search.get(next).filter(|_| next < PRUNING_STEPS) {
        next += 1;
        let before = match chain.op() {
            TokenFactor => chain.args(),
            _ if chain.access().is_some() || matches!(chain.op(), CopyFromReg | CopyToReg) => {
                [chain.arg(0)][..].into()
            }
            _ => continue,
        };
        search.extend(before.into_iter().filter(|chain| implied.insert(chain.value.node)));
    }
    chains.retain(|chain| !implied.contains(&chain.value.node));
    (chains != n.args() || chains.len() < 2).then(|| n.g.token_factor(&chains))
}

/// The nearest accesses up the chain that `n` may alias, as one chain.
fn earliest_chain(n: Val<'_>) -> Option<Val<'_>> {
    let access = n.access().filter(|_| n.arg(0).op() != EntryToken)?;
    let (mut pending, mut aliases, mut seen) = (vec![n.arg(0)], Vals::new(), Vals::new());
    let mut steps = 0;
    while let Some(chain) = pending.pop() {
        if seen.contains(&chain) {
            continue;
        } else if steps > ALIAS_STEPS {
            return None;
        }
        seen.push(chain);
        match chain.op() {
            EntryToken => {}
            TokenFactor if chain.args().len() <= ALIAS_STEPS => {
                pending.extend(chain.args().into_iter().rev());
            }
            CopyFromReg => pending.push(chain.arg(0)),
            Load | Store if !may_conflict(n, &access, chain) => pending.push(chain.arg(0)),
            _ => {
                aliases.push(chain);
                continue;
            }
        }
        steps += 1;
    }
    Some(n.g.token_factor(&aliases))
}

/// An address as a base and a constant offset.
fn address(access: Val<'_>) -> (Val<'_>, i128) {
    let (mut base, mut offset) = (access.arg(if access.op() == Load { 1 } else { 2 }), 0);
    for _ in 0..ALIAS_STEPS {
        let step = base.arg(1).constant().and_then(|step| i64::try_from(step.signed()).ok());
        match step.filter(|_| base.op() == Ptradd || base.is_sum()) {
            Some(step) => (base, offset) = (base.arg(0), offset + i128::from(step)),
            None => break,
        }
    }
    (base, offset)
}

fn may_conflict(n: Val, own: &Access, other: Val) -> bool {
    let Some(theirs) = other.access() else { return true };
    let is_invariant = |access: &Access| access.kind.contains("invariant");
    if !own.is_simple() && !theirs.is_simple() {
        return true;
    } else if n.op() == Load && other.op() == Load {
        return !own.is_simple() || !theirs.is_simple();
    } else if is_invariant(own) || is_invariant(&theirs) {
        return false;
    }
    let ((base, offset), (other_base, other_offset)) = (address(n), address(other));
    if base == other_base && own.address_space == theirs.address_space {
        let end = |offset, access: &Access| offset + i128::from(access.bits / 8);
        return offset < end(other_offset, &theirs) && other_offset < end(offset, own);
    }
    // Region, LDS and scratch are memories of their own, which only flat pointers also reach.
    let memory = |space| if matches!(space, 2 | 3 | 5) { space } else { 1 };
    let spaces = [own.address_space, theirs.address_space];
    let apart = !spaces.contains(&0) && memory(spaces[0]) != memory(spaces[1]);
    let are_slots = base.op() == FrameIndex && other_base.op() == FrameIndex;
    !apart && !are_slots
}
