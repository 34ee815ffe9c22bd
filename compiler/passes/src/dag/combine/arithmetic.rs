//! Sums, products, quotients and bitwise logic.

use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{Flags, Int, Vt};

use super::{Combiner, Rule, refold, rule};
use crate::dag::fold::belongs_on_the_right;
use crate::dag::graph::Val;

const COMMUTATIVE: &[Op] =
    &[Add, Mul, And, Or, Xor, Mulhs, Mulhu, Smin, Smax, Umin, Umax, Saddsat, Uaddsat, Fadd, Fmul];
const FOLDABLE: &[Op] = &[
    Add,
    Ptradd,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Mulhs,
    Mulhu,
    Smin,
    Smax,
    Umin,
    Umax,
    Sdiv,
    Udiv,
    Srem,
    Urem,
    Shl,
    Srl,
    Sra,
    Rotl,
    Rotr,
    Abs,
    Ctpop,
    Ctlz,
    Cttz,
    Bswap,
    Bitreverse,
    Freeze,
    Fneg,
    Fabs,
    Saddsat,
    Uaddsat,
    Ssubsat,
    Usubsat,
    SignExtendInreg,
    MulU24,
    MulI24,
];
const ASSOCIATIVE: &[Op] = &[Add, Mul, And, Or, Xor, Smin, Smax, Umin, Umax];

pub(super) const RULES: &[Rule] = &[
    rule(FOLDABLE, "`{op}` folds away on these operands", refold),
    rule(COMMUTATIVE, "`{op}` takes its constant on the right", |_, n| {
        let [a, b] = n.first();
        belongs_on_the_right(n.op(), a, b).then(|| b.binary_with(n.op(), n.flags(), a))
    }),
    rule(
        &[And, Or, Xor, Sub, Smin, Smax, Umin, Umax],
        "`{op}` of a value with itself folds",
        |_, n| {
            let [a, b] = n.first();
            (a == b).then(|| if matches!(n.op(), Xor | Sub) { n.like(0) } else { a })
        },
    ),
    rule(&[Or], "`or` with all ones is all ones", |_, n| Some(n.arg(1)).filter(|b| b.is_ones())),
    rule(&[Sub], "subtracting a constant becomes adding its negative", |_, n| {
        n.arg(1).is_constant().then(|| n.arg(0) + -n.arg(1))
    }),
    rule(&[Sub], "subtracting from all ones becomes `xor`", |_, n| {
        n.arg(0).is_ones().then(|| !n.arg(1))
    }),
    rule(&[Add, Sub], "a value that is added and subtracted cancels", |_, n| {
        let [a, b] = n.first();
        let (inverse, orders) =
            if n.op() == Add { (Sub, [(a, b), (b, a)]) } else { (Add, [(a, b); 2]) };
        orders.into_iter().find_map(|(inner, term)| match inner.of(inverse)? {
            [rest, same] if same == term => Some(rest),
            [same, rest] if same == term && inverse == Add => Some(rest),
            _ => None,
        })
    }),
    rule(&[Add], "adding a negated value becomes `sub`", |_, n| {
        either_way(n, |a, b| b.of(Sub).filter(|[zero, _]| zero.is_zero()).map(|[_, b]| a - b))
    }),
    rule(ASSOCIATIVE, "the constants of two `{op}`s are joined", |_, n| {
        let (inner, c) = (n.arg(0), Some(n.arg(1)).filter(|c| c.is_constant())?);
        let (x, first) = with_constant(inner, n.op())?;
        Some(x.binary(n.op(), first.binary(n.op(), c)))
    }),
    rule(&[Ptradd], "the constant offsets of two `ptradd`s are joined", |_, n| {
        let (base, first) = with_constant(n.arg(0), Ptradd).filter(|_| n.arg(1).is_constant())?;
        Some(base.binary(Ptradd, first + n.arg(1)))
    }),
    rule(ASSOCIATIVE, "a constant moves to the outer `{op}`, where it can meet others", |_, n| {
        either_way(n, |inner, y| {
            let (x, c) = with_constant(inner, n.op()).filter(|_| inner.op() == n.op())?;
            (inner.has_one_use() && !y.is_constant()).then(|| x.binary(n.op(), y).binary(n.op(), c))
        })
    }),
    rule(&[Add], "the constant of an `or` that acts as `add` moves outward", |_, n| {
        either_way(n, |inner, y| {
            let (x, c) = with_constant(inner, Add).filter(|_| inner.op() == Or)?;
            (inner.has_one_use() && !y.is_constant()).then(|| y + x + c)
        })
    }),
    rule(&[Ptradd], "a constant offset moves to the outer `ptradd`", |_, n| {
        let [base, offset] = n.first();
        if let Some((x, c)) = with_constant(offset, Add).filter(|_| offset.has_one_use()) {
            return Some(base.binary(Ptradd, x).binary(Ptradd, c));
        }
        let (x, c) = with_constant(base, Ptradd).filter(|_| base.has_one_use())?;
        (!offset.is_constant()).then(|| x.binary(Ptradd, offset).binary(Ptradd, c))
    }),
    rule(&[Add, Xor], "`{op}` of values with no bit in common becomes `or`", |_, n| {
        let [a, b] = n.first();
        a.is_disjoint_from(b).then(|| a.binary_with(Or, Flags::DISJOINT, b))
    }),
    rule(&[Mul, Sdiv, Udiv], "`{op}` by one does nothing", |_, n| {
        n.arg(1).is_one().then(|| n.arg(0))
    }),
    rule(&[Mul], "`mul` by a power of two becomes `shl`", |_, n| {
        Some(n.arg(0) << n.arg(1).constant()?.log2()?)
    }),
    rule(&[Mul], "`mul` by minus a power of two becomes a negated `shl`", |_, n| {
        Some(-(n.arg(0) << Int::new(n.bits(), -n.arg(1).constant()?.signed()).log2()?))
    }),
    rule(&[Mul], "a constant `shl` is folded into a constant factor", |_, n| {
        let (x, by) = n.arg(0).by(Shl).filter(|_| n.arg(1).is_constant())?;
        Some(x * (n.arg(1) << by))
    }),
    rule(&[Mul], "a constant factor is spread over a sum with a constant", |_, n| {
        let [x, c] = n.arg(0).of(Add).filter(|_| n.arg(0).has_one_use())?;
        (c.is_constant() && n.arg(1).is_constant()).then(|| x * n.arg(1) + c * n.arg(1))
    }),
    rule(&[Sdiv, Srem], "`{op}` of values that are not negative is unsigned", |_, n| {
        let ([a, b], unsigned) = (n.first(), if n.op() == Sdiv { Udiv } else { Urem });
        (b.known().is_non_negative() && a.known().is_non_negative()).then(|| a.binary(unsigned, b))
    }),
    rule(&[Udiv], "`udiv` by a power of two becomes `srl`", |_, n| {
        Some(n.arg(0) >> n.arg(1).constant()?.log2()?)
    }),
    rule(&[Urem], "`urem` by a power of two becomes a mask", |_, n| {
        Some(n.arg(0).zero_extend_inreg(n.arg(1).constant()?.log2()?))
    }),
    rule(&[Sdiv], "`sdiv` by a power of two becomes `sra`, rounded toward zero", |_, n| {
        signed_quotient(n.arg(0), &n.arg(1).constant()?)
    }),
    rule(&[Srem], "`srem` by a power of two subtracts the rounded quotient's multiple", |_, n| {
        let [a, b] = n.first();
        Some(a - signed_quotient(a, &b.constant()?)? * b)
    }),
    rule(&[Udiv, Urem], "`{op}` by a constant multiplies by its reciprocal", |_, n| {
        let [a, b] = n.first();
        let quotient = by_reciprocal(a, &b.constant()?)?;
        Some(if n.op() == Udiv { quotient } else { a - quotient * b })
    }),
    rule(&[And], "a mask that keeps every bit that can be set is dropped", |_, n| {
        let mask = n.arg(1).mask()?;
        (n.arg(0).known().possible() & !mask == 0).then(|| n.arg(0))
    }),
    rule(&[And], "a mask of an extension's new bits makes it a `zero_extend`", |_, n| {
        let ([x], mask) = (n.arg(0).of(AnyExtend)?, n.arg(1).constant()?);
        let keeps_old = mask.extract(0, x.bits()).is_all_ones();
        (keeps_old && mask.leading_zeros() + x.bits() == n.bits()).then(|| x.to(ZeroExtend, n.vt()))
    }),
    rule(&[And, Or, Xor], "`{op}` moves below the operation that both operands share", hoist),
    rule(&[Fadd, Fsub], "`{op}` takes in a negated operand", |_, n| {
        let [b] = n.arg(1).of(Fneg)?;
        Some(n.arg(0).binary_with(if n.op() == Fadd { Fsub } else { Fadd }, n.flags(), b))
    }),
];

/// Tries a commutative node's operands in both orders.
pub(super) fn either_way<'g>(
    n: Val<'g>,
    rewrite: impl Fn(Val<'g>, Val<'g>) -> Option<Val<'g>>,
) -> Option<Val<'g>> {
    rewrite(n.arg(0), n.arg(1)).or_else(|| rewrite(n.arg(1), n.arg(0)))
}

/// The operands of an `op` with a constant. An `or` that acts as `add` counts as one.
fn with_constant(n: Val<'_>, op: Op) -> Option<(Val<'_>, Val<'_>)> {
    let [x, c] = n.first();
    (c.is_constant() && (n.op() == op || (op == Add && n.is_sum()))).then_some((x, c))
}

/// `and (zext x), (zext y)` is `zext (and x, y)`, and likewise for shifts by one amount.
fn hoist<'g>(c: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    let ([a, b], hand) = (n.first(), n.arg(0).op());
    let (x, y) = (a.arg(0), b.arg(0));
    (hand == b.op() && x.vt() == y.vt() && x.vt().has_int_lanes()).then_some(())?;
    if hand.is_shift() && a.arg(1) == b.arg(1) && a.has_one_use() && b.has_one_use() {
        return Some(x.binary(n.op(), y).binary(hand, a.arg(1)));
    }
    // The type legalizer would only undo it for a type that the GPU lacks.
    let pays = (a.has_one_use() || b.has_one_use()) && c.before_legalization();
    (hand.is_extension() && pays).then(|| x.binary(n.op(), y).to(hand, n.vt()))
}

fn signed_quotient<'g>(a: Val<'g>, divisor: &Int) -> Option<Val<'g>> {
    let log = divisor.log2().filter(|&log| log != 0 && !divisor.is_negative())?;
    Some((a + (a.sign_mask() >> (a.bits() - log))).shift(Sra, log))
}

/// The quotient as `a * m >> (bits + shift)`, with the least shift at which `m`, the reciprocal
/// rounded up, is close enough for every dividend.
fn by_reciprocal<'g>(a: Val<'g>, divisor: &Int) -> Option<Val<'g>> {
    (a.vt() == Vt::I32 && divisor.log2().is_none()).then_some(())?;
    let divisor = divisor.to_u128().filter(|&divisor| divisor != 0)?;
    let magic = |divisor: u128, active: u32| {
        let greatest = (1u128 << active) - 1;
        let worst = greatest.saturating_sub((greatest + 1) % divisor);
        let candidates = (0..=32).map(|shift| (shift, (1u128 << (32 + shift)).div_ceil(divisor)));
        candidates
            .into_iter()
            .find(|&(shift, m)| (m * divisor - (1 << (32 + shift))) * worst < 1 << (32 + shift))
    };
    let active = a.known().active_bits().max(128 - divisor.leading_zeros());
    let (shift, m) = magic(divisor, active)?;
    if m >> 32 == 0 {
        return Some(a.binary(Mulhu, a.like(m)) >> shift);
    }
    // `m` has 33 bits. Halving an even divisor makes room; an odd one needs the top bit added.
    let twos = divisor.trailing_zeros();
    if twos != 0 {
        let (shift, m) = magic(divisor >> twos, active - twos).filter(|(_, m)| m >> 32 == 0)?;
        return Some((a >> twos).binary(Mulhu, a.like(m)) >> shift);
    }
    let partial = a.binary(Mulhu, a.like(m));
    Some((((a - partial) >> 1) + partial) >> (shift - 1))
}
