//! Demanded bits: a node is simplified knowing that its users read only some of its bits and lanes.

use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{Flags, Int, Vt};
use smallvec::SmallVec;

use super::shifts::amount;
use super::{Combiner, Rewrite, Rule, rule};
use crate::dag::graph::{Val, Vals};
use crate::dag::known::{Known, MAX_DEPTH};
use crate::dag::mask::{MASK_BITS, Mask, low};

/// The bits that matter in each of the lanes that matter.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::dag) struct Demand {
    bits: Mask,
    lanes: Mask,
}

impl Demand {
    fn all(value: Val) -> Self {
        let vt = value.vt();
        Self { bits: low(vt.lane_bits()), lanes: low(vt.lane_count()) }
    }

    fn with(self, bits: Mask) -> Self {
        Self { bits, ..self }
    }

    fn has_lane(self, index: usize) -> bool {
        self.lanes.has(index as u32)
    }

    /// How many low bits hold all that matter.
    fn active_bits(self) -> u32 {
        self.bits.active_bits()
    }

    fn is_within(self, mask: Mask) -> bool {
        self.bits.is_within(mask)
    }

    fn is_nothing(self) -> bool {
        self.bits.is_empty() || self.lanes.is_empty()
    }
}

fn is_covered(value: Val) -> bool {
    let vt = value.vt();
    (1..=MASK_BITS).contains(&vt.lane_bits()) && vt.lane_count() <= MASK_BITS
}

pub(super) const SEARCH: &[Rule] = &[rule(
    &[
        Add,
        Sub,
        Mul,
        And,
        Or,
        Xor,
        Shl,
        Srl,
        Sra,
        Rotl,
        Rotr,
        Fshl,
        Fshr,
        Truncate,
        SignExtendInreg,
        ExtractVectorElt,
    ],
    "",
    |c, n| c.simplify_demanded_bits(n, Mask::ALL),
)];

type Simplify = for<'g> fn(Val<'g>, Demand) -> Option<Val<'g>>;

/// The opcodes, or none for all; the words; and a value that agrees with the node where it matters.
pub(in crate::dag) const RULES: &[(&[Op], &str, Simplify)] = &[
    // x, of which nothing is used
    // -> undef
    (&[], "no bit of this `{op}` is used", |n, demand| {
        demand.is_nothing().then(|| n.g.undef(n.vt()))
    }),
    // shl x, 4, of which bits 0 to 3 are used
    // -> 0
    (&[], "every used bit of this `{op}` is known", |n, demand| {
        let known = Some(n).filter(|n| n.vt().is_int())?.known();
        demand.is_within(known.zero | known.one).then(|| n.like(known.one))
    }),
    // or x, 0xf0, of which bits 0 to 3 are used
    // -> x
    (&[], "this `{op}` changes no bit that is used", bypass),
    // xor x, 0xf1, of which bits 0 to 3 are used
    // -> xor x, 1
    (&[And, Or, Xor], "the constant of this `{op}` loses its unused bits", |n, demand| {
        let (x, mask) = (n.arg(0), n.arg(1).mask().filter(|_| n.vt().is_int())?);
        let needed = if n.op() == And { demand.bits & !x.known().zero } else { demand.bits };
        let is_not = n.op() == Xor && demand.is_within(mask);
        let smaller = if is_not { low(n.bits()) } else { mask & needed };
        (smaller != mask).then(|| x.binary(n.op(), n.like(smaller)))
    }),
    // zero_extend i8 x, of which bits 0 to 7 are used
    // -> any_extend x
    (&[ZeroExtend, SignExtend], "the bits that this `{op}` adds are unused", |n, demand| {
        demand.is_within(low(n.arg(0).bits())).then(|| n.arg(0).to(AnyExtend, n.vt()))
    }),
    // sra x, 1, of which bits 0 to 3 are used
    // -> srl x, 1
    (&[Sra], "the sign bits that this `sra` brings in are unused", |n, demand| {
        demand.is_within(low(n.bits() - amount(n)?)).then(|| n.arg(0) >> n.arg(1))
    }),
    // shl (srl x, 1), 3, of which bits 3 and up are used
    // -> shl x, 2
    (&[Shl, Srl], "the bits that two opposite shifts clear are unused", |n, demand| {
        let (inner, by) = (n.arg(0), amount(n)?);
        let back = amount(inner).filter(|_| inner.op() == if n.op() == Shl { Srl } else { Shl })?;
        let kept = if n.op() == Shl { !low(by) } else { low(n.bits() - by) };
        let op = if by >= back { n.op() } else { inner.op() };
        demand.is_within(kept).then(|| inner.arg(0).shift(op, by.abs_diff(back)))
    }),
    // shl i64 x, 3, of which bits 0 to 7 are used
    // -> zero_extend (shl (truncate x to i32), 3)
    (&[Shl, Srl], "this 64-bit `{op}` matters only in its low 32 bits", |n, demand| {
        let (x, by) = (n.arg(0), amount(n).filter(|&by| by < 32 && n.vt() == Vt::I64)?);
        let fits = match n.op() {
            Shl => demand.is_within(low(32) | n.known().zero),
            _ => demand.is_within(low(32 - by)) || x.fits_unsigned(32),
        };
        fits.then(|| x.to(Truncate, Vt::I32).shift(n.op(), by).to(ZeroExtend, Vt::I64))
    }),
    // mul i64 x, y, of which bits 0 to 7 are used
    // -> any_extend (mul (truncate x), (truncate y))
    (
        &[Add, Sub, Mul, And, Or, Xor],
        "this wide `{op}` matters only in its low bits",
        |n, demand| {
            let mut widths =
                [32, 64].into_iter().filter(|&bits| bits < n.bits() && n.vt().is_int());
            let narrow =
                Vt::int(widths.find(|&bits| demand.active_bits() <= bits && n.bits() <= 64)?);
            let [a, b] = n.first().map(|operand: Val| operand.to(Truncate, narrow));
            Some(a.binary(n.op(), b).to(AnyExtend, n.vt()))
        },
    ),
    // BUILD_VECTOR x, y, of which lane 0 is used
    // -> BUILD_VECTOR x, undef
    (&[BuildVector, ConcatVectors], "unused lanes of this `{op}` become `undef`", |n, demand| {
        let (parts, size) = (n.args(), n.arg(0).vt().lane_count());
        let is_splat = parts.iter().all(|&part| part == parts[0]);
        let keep = |(at, &part): (u32, &Val<'_>)| match demand.lanes >> (at * size) & low(size) {
            Mask::NONE if !part.is_undef() => n.g.undef(part.vt()),
            _ => n.g.val(part.value),
        };
        let fewer: Vals = (0..).zip(&parts).map(keep).collect();
        (fewer != parts && !is_splat).then(|| n.g.make(n.op(), n.vt(), &fewer))
    }),
    // shl (or i32 x, 0x80000000), 1, where the `or` has other users
    // -> shl x, 1
    (&[], "this `{op}` skips an operand's work on bits that it does not use", |n, demand| {
        let mut args = None;
        for (index, demand) in operand_demands(n, demand) {
            let operand = n.arg(index);
            // Where everything is demanded, the operand's own visit finds it.
            if (demand != Demand::all(operand) || n.g.replaying())
                && let Some(simpler) = bypass_deeply(operand, demand, 0)
            {
                args.get_or_insert_with(|| n.args())[index] = simpler;
            }
        }
        Some(n.g.make(n.op(), n.vt(), &args?))
    }),
];

/// An operand of `n` that agrees with `n` where it matters.
fn bypass(n: Val<'_>, demand: Demand) -> Option<Val<'_>> {
    let [a, b] = n.first();
    let leaves = |other: Known, own: Val| match n.op() {
        And => demand.is_within(other.one) || demand.is_within(other.one | own.known().zero),
        Or | Xor => demand.is_within(other.zero),
        _ => low(demand.active_bits()).is_within(other.zero),
    };
    match n.op() {
        And | Or | Xor | Add | Sub if leaves(b.known(), a) => Some(a),
        And | Or | Xor | Add if leaves(a.known(), b) => Some(b),
        SignExtendInreg if demand.is_within(low(b.as_type()?.lane_bits())) => Some(a),
        InsertVectorElt if !demand.has_lane(n.arg(2).small()? as usize) => Some(a),
        _ => None,
    }
}

/// As `bypass`, again and again, and through casts. It makes nothing that computes, so it also
/// serves a value that others use.
fn bypass_deeply(n: Val<'_>, demand: Demand, depth: u32) -> Option<Val<'_>> {
    (depth < MAX_DEPTH && is_covered(n) && n.value.result == 0).then_some(())?;
    if let Some(simpler) = bypass(n, demand) {
        return Some(simpler);
    }
    let [source] = n.of(Bitcast)?;
    if let Some([original]) = source.of(Bitcast).filter(|[original]| original.vt() == n.vt()) {
        return Some(original);
    }
    let (_, below) = *operand_demands(n, demand).first()?;
    Some(bypass_deeply(source, below, depth + 1)?.bitcast(n.vt()))
}

/// What `n` needs of each operand that it does not need whole.
fn operand_demands(n: Val, demand: Demand) -> SmallVec<(usize, Demand), 2> {
    let ([a, b], bits, width) = (n.first(), demand.bits, n.bits());
    let one = |bits: Mask| SmallVec::from([(0, demand.with(bits & low(a.bits())))]);
    let sign = |from: u32, wanted: bool| if wanted { Mask::bit(from - 1) } else { Mask::NONE };
    if n.value.result != 0 || !is_covered(a) {
        return SmallVec::new();
    }
    match (n.op(), amount(n)) {
        (And, _) => SmallVec::from([(1, demand), (0, demand.with(bits & !b.known().zero))]),
        (Or, _) => SmallVec::from([(1, demand), (0, demand.with(bits & !b.known().one))]),
        (Xor, _) => SmallVec::from([(1, demand), (0, demand)]),
        (Add | Sub | Mul, _) => {
            [1, 0].map(|at| (at, demand.with(low(demand.active_bits())))).into()
        }
        (Shl, Some(by)) => one(bits >> by),
        (Shl, None) => one(low(demand.active_bits())),
        (Srl, Some(by)) => one(bits << by),
        (Sra, Some(by)) => one(bits << by | sign(width, !demand.is_within(low(width - by)))),
        (Truncate | ZeroExtend | AnyExtend, _) => one(bits),
        (SignExtend | SignExtendInreg, _) => {
            let from = b.as_type().map_or(a.bits(), |vt| vt.lane_bits()).max(1);
            one(bits & low(from) | sign(from, !demand.is_within(low(from))))
        }
        (Rotl | Rotr, _) if width.is_power_of_two() && is_covered(b) => {
            SmallVec::from([(1, demand.with(low(width.ilog2().min(b.bits()))))])
        }
        (Fshl | Fshr, _) => {
            let Some(by) = n.arg(2).small().filter(|by| (1..width).contains(by)) else {
                return SmallVec::new();
            };
            let up = if n.op() == Fshl { by } else { width - by };
            let below = bits << (width - up) & low(width);
            SmallVec::from([(0, demand.with(bits >> up)), (1, demand.with(below))])
        }
        (Select, _) => SmallVec::from([(2, demand), (1, demand)]),
        (BuildPair, _) => SmallVec::from([
            (0, demand.with(bits & low(width / 2))),
            (1, demand.with(bits >> (width / 2))),
        ]),
        (ExtractVectorElt, _) => {
            let lanes = b.small().map_or(Mask::ALL, Mask::bit);
            SmallVec::from([(
                0,
                Demand { bits: bits & low(a.bits()), lanes: lanes & Demand::all(a).lanes },
            )])
        }
        (BuildVector, _) => {
            let used = (0..n.args().len()).filter(|&at| demand.has_lane(at));
            used.map(|at| (at, Demand { bits, lanes: low(1) })).collect()
        }
        (InsertVectorElt, _) => SmallVec::from([(0, demand)]),
        (ExtractSubvector, _) => {
            let lanes = b.small().map(|at| demand.lanes << at);
            lanes.map(|lanes| (0, Demand { lanes, bits })).into_iter().collect()
        }
        (ConcatVectors, _) => {
            let size = a.vt().lane_count();
            let part = |at: usize| {
                (at, Demand { bits, lanes: demand.lanes >> (at as u32 * size) & low(size) })
            };
            (0..n.args().len()).map(part).collect()
        }
        (Bitcast, _) => {
            through_cast(demand, n.vt(), a.vt()).map(|it| (0, it)).into_iter().collect()
        }
        _ => SmallVec::new(),
    }
}

/// The same demand on the same bits, cut into the lanes of `to`.
fn through_cast(demand: Demand, from: Vt, to: Vt) -> Option<Demand> {
    let unit = from.lane_bits().min(to.lane_bits());
    (from.lane_bits().is_multiple_of(unit) && to.lane_bits().is_multiple_of(unit)).then_some(())?;
    let mut cut = Demand { bits: Mask::NONE, lanes: Mask::NONE };
    for offset in (0..from.bits()).step_by(unit as usize) {
        let bits = demand.bits >> (offset % from.lane_bits()) & low(unit);
        if !bits.is_empty() && demand.has_lane((offset / from.lane_bits()) as usize) {
            cut.bits = cut.bits | bits << (offset % to.lane_bits());
            cut.lanes = cut.lanes | Mask::bit(offset / to.lane_bits());
        }
    }
    Some(cut)
}

fn rewrites(n: Val<'_>, demand: Demand) -> impl Iterator<Item = Rewrite<'_>> {
    let op = n.op();
    let fitting = RULES.iter().filter(move |(ops, ..)| ops.is_empty() || ops.contains(&op));
    fitting.filter_map(move |&(_, text, simplify)| {
        let new = simplify(n, demand).filter(|&new| new != n)?;
        Some(Rewrite { values: SmallVec::from([(n, new)]), text })
    })
}

impl<'g> Combiner<'g> {
    /// Looks at and below `value` for a node to simplify, given that only `bits` of `value` are
    /// used by the visited node. The rewrite is committed if the rule returns the result.
    pub(super) fn simplify_demanded_bits(&self, value: Val<'g>, bits: Mask) -> Option<Val<'g>> {
        let all = Demand::all(value);
        let is_own = bits == Mask::ALL || value.has_one_use();
        (is_own && !self.g.replaying()).then_some(())?;
        let rewrite = self.search(value, all.with(all.bits & bits), 0)?;
        let new = rewrite.values[0].1;
        self.pending.replace(rewrite);
        Some(new)
    }

    fn search(&self, n: Val<'g>, demand: Demand, depth: u32) -> Option<Rewrite<'g>> {
        let is_inner = n.read(|node| {
            node.op == CopyFromReg || (!node.operands.is_empty() && node.types.len() == 1)
        });
        (is_inner && depth < MAX_DEPTH && is_covered(n)).then_some(())?;
        // Where everything is demanded, the node's own visit finds all that there is.
        let demands =
            if demand.is_nothing() { SmallVec::new() } else { operand_demands(n, demand) };
        let below = demands.into_iter().find_map(|(index, demand)| {
            let operand = Some(n.arg(index)).filter(|it| demand != Demand::all(*it))?;
            operand.has_one_use().then(|| self.search(operand, demand, depth + 1))?
        });
        if below.is_some() {
            // The operand's other bits are about to change, and these promises rested on them.
            let promises = Flags::NUW | Flags::NSW | Flags::EXACT | Flags::DISJOINT | Flags::NNEG;
            self.g.edit().drop_flags(n.value.node, promises);
            return below;
        }
        let line = self.g.line.replace(n.read(|node| node.line));
        let rewrite = rewrites(n, demand).next();
        self.g.line.set(line);
        rewrite
    }
}

/// Each way in which a search from `root`, for those bits, could simplify `old`. LLVM demands the
/// whole of a node that has other users, and a replay cannot see users, so that is tried too.
pub(super) fn rewrites_of<'g>(
    old: Val<'g>,
    root: Option<(Val<'g>, &Int)>,
) -> impl Iterator<Item = Rewrite<'g>> {
    let mut pending = Vec::new();
    if let Some((root, bits)) = root.filter(|&(root, _)| is_covered(root)) {
        pending.push((root, Demand::all(root).with(Mask::of(bits).unwrap_or(Mask::ALL)), 0));
    }
    let mut demands = Vec::new();
    while let Some((n, demand, depth)) = pending.pop() {
        if n == old {
            demands.extend((!demands.contains(&demand)).then_some(demand));
        } else if depth < MAX_DEPTH && pending.len() < 256 && is_covered(n) {
            let own = (depth != 0 && demand != Demand::all(n)).then(|| Demand::all(n));
            for (index, demand) in
                own.into_iter().chain([demand]).flat_map(|it| operand_demands(n, it))
            {
                pending.push((n.arg(index), demand, depth + 1));
            }
        }
    }
    demands.push(Demand::all(old));
    demands
        .into_iter()
        .filter(move |_| is_covered(old))
        .flat_map(move |demand| rewrites(old, demand))
}
