//! Sums, products and bitwise logic.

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

/// `n` with its constant on the right, which may let it fold.
fn swapped(n: Val<'_>) -> Option<Val<'_>> {
    let [a, b] = COMMUTATIVE.contains(&n.op()).then(|| n.first())?;
    belongs_on_the_right(n.op(), a, b).then(|| b.binary_with(n.op(), n.flags(), a))
}

fn is_swap_of<'g>(new: Val<'g>, old: Val<'g>) -> bool {
    new.of(old.op()) == Some([old.arg(1), old.arg(0)])
}

pub(super) const RULES: &[Rule] = &[
    // add x, 0
    // -> x
    rule(FOLDABLE, "`{op}` folds away on these operands", |c, n| {
        refold(c, n).or_else(|| swapped(n).filter(|&new| !is_swap_of(new, n)))
    }),
    // add 3, x
    // -> add x, 3
    rule(COMMUTATIVE, "`{op}` takes its constant on the right", |_, n| {
        swapped(n).filter(|&new| is_swap_of(new, n))
    }),
    // xor x, x
    // -> 0
    rule(
        &[And, Or, Xor, Sub, Smin, Smax, Umin, Umax],
        "`{op}` of a value with itself folds",
        |_, n| {
            let [a, b] = n.first();
            (a == b).then(|| if matches!(n.op(), Xor | Sub) { n.like(0) } else { a })
        },
    ),
    // or x, -1
    // -> -1
    rule(&[Or], "`or` with all ones is all ones", |_, n| Some(n.arg(1)).filter(|b| b.is_ones())),
    // sub x, 3
    // -> add x, -3
    rule(&[Sub], "subtracting a constant becomes adding its negative", |_, n| {
        n.arg(1).is_constant().then(|| n.arg(0) + -n.arg(1))
    }),
    // sub -1, x
    // -> xor x, -1
    rule(&[Sub], "subtracting from all ones becomes `xor`", |_, n| {
        n.arg(0).is_ones().then(|| !n.arg(1))
    }),
    // add (sub x, y), y
    // -> x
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
    // add x, (sub 0, y)
    // -> sub x, y
    rule(&[Add], "adding a negated value becomes `sub`", |_, n| {
        either_way(n, |a, b| b.of(Sub).filter(|[zero, _]| zero.is_zero()).map(|[_, b]| a - b))
    }),
    // sub x, (sub 0, y)
    // -> add x, y
    rule(&[Sub], "subtracting a negated value becomes `add`", |_, n| {
        let [_, y] = n.arg(1).of(Sub).filter(|[zero, _]| zero.is_zero())?;
        Some(n.arg(0) + y)
    }),
    // add (xor x, -1), 1
    // -> sub 0, x
    rule(&[Add], "inverting and adding one negates", |_, n| {
        Some(-n.arg(0).inverted().filter(|_| n.arg(1).is_one())?)
    }),
    // or (and x, y), x
    // -> x
    rule(&[And, Or, Xor], "an operand that this `{op}` has twice absorbs or cancels", |_, n| {
        let inner = match n.op() {
            And => Or,
            Or => And,
            _ => Xor,
        };
        either_way(n, |both, x| {
            let [a, b] = both.of(inner)?;
            let other = if a == x { b } else { (b == x).then_some(a)? };
            Some(if inner == Xor { other } else { x })
        })
    }),
    // add (add x, 3), 5
    // -> add x, 8
    rule(ASSOCIATIVE, "the constants of two `{op}`s are joined", |_, n| {
        let (inner, c) = (n.arg(0), Some(n.arg(1)).filter(|c| c.is_constant())?);
        let (x, first) = with_constant(inner, n.op())?;
        Some(x.binary(n.op(), first.binary(n.op(), c)))
    }),
    // ptradd (ptradd p, 3), 5
    // -> ptradd p, 8
    rule(&[Ptradd], "the constant offsets of two `ptradd`s are joined", |_, n| {
        let (base, first) = with_constant(n.arg(0), Ptradd).filter(|_| n.arg(1).is_constant())?;
        Some(base.binary(Ptradd, first + n.arg(1)))
    }),
    // xor (xor x, 3), y
    // -> xor (xor x, y), 3
    rule(ASSOCIATIVE, "a constant moves to the outer `{op}`, where it can meet others", |_, n| {
        either_way(n, |inner, y| {
            let (x, c) = with_constant(inner, n.op()).filter(|_| inner.op() == n.op())?;
            (inner.has_one_use() && !y.is_constant()).then(|| x.binary(n.op(), y).binary(n.op(), c))
        })
    }),
    // add (or disjoint x, 1), y
    // -> add (add y, x), 1
    rule(&[Add], "the constant of an `or` that acts as `add` moves outward", |_, n| {
        either_way(n, |inner, y| {
            let (x, c) = with_constant(inner, Add).filter(|_| inner.op() == Or)?;
            (inner.has_one_use() && !y.is_constant()).then(|| y + x + c)
        })
    }),
    // ptradd p, (add x, 7)
    // -> ptradd (ptradd p, x), 7
    rule(&[Ptradd], "a constant offset moves to the outer `ptradd`", |_, n| {
        let [base, offset] = n.first();
        if let Some((x, c)) = with_constant(offset, Add).filter(|_| offset.has_one_use()) {
            return Some(base.binary(Ptradd, x).binary(Ptradd, c));
        }
        let (x, c) = with_constant(base, Ptradd).filter(|_| base.has_one_use())?;
        (!offset.is_constant()).then(|| x.binary(Ptradd, offset).binary(Ptradd, c))
    }),
    // add (shl x, 2), (and y, 3)
    // -> or disjoint (shl x, 2), (and y, 3)
    rule(&[Add, Xor], "`{op}` of values with no bit in common becomes `or`", |_, n| {
        let [a, b] = n.first();
        a.is_disjoint_from(b).then(|| a.binary_with(Or, Flags::DISJOINT, b))
    }),
    // mul x, 1
    // -> x
    rule(&[Mul, Sdiv, Udiv], "`{op}` by one does nothing", |_, n| {
        n.arg(1).is_one().then(|| n.arg(0))
    }),
    // mul x, 8
    // -> shl x, 3
    rule(&[Mul], "`mul` by a power of two becomes `shl`", |_, n| {
        Some(n.arg(0) << n.arg(1).constant()?.log2()?)
    }),
    // mul x, -4
    // -> sub 0, (shl x, 2)
    rule(
        &[Mul],
        "`mul` by minus a power of two becomes a negation, and a `shl` unless it is by -1",
        |_, n| Some(-(n.arg(0) << Int::new(n.bits(), -n.arg(1).constant()?.signed()).log2()?)),
    ),
    // mul (shl x, 1), 7
    // -> mul x, 14
    rule(&[Mul], "a constant `shl` is folded into a constant factor", |_, n| {
        let (x, by) = n.arg(0).by(Shl).filter(|_| n.arg(1).is_constant())?;
        Some(x * (n.arg(1) << by))
    }),
    // mul (add x, 3), 5
    // -> add (mul x, 5), 15
    rule(&[Mul], "a constant factor is spread over a sum with a constant", |_, n| {
        let [x, c] = n.arg(0).of(Add).filter(|_| n.arg(0).has_one_use())?;
        (c.is_constant() && n.arg(1).is_constant()).then(|| x * n.arg(1) + c * n.arg(1))
    }),
    // and (srl i32 x, 31), 1
    // -> srl x, 31
    rule(&[And], "a mask that keeps every bit that can be set is dropped", |_, n| {
        let mask = n.arg(1).mask()?;
        n.arg(0).known().possible().is_within(mask).then(|| n.arg(0))
    }),
    // and (any_extend i8 x), 255
    // -> zero_extend x
    rule(&[And], "a mask of an extension's new bits makes it a `zero_extend`", |_, n| {
        let ([x], mask) = (n.arg(0).of(AnyExtend)?, n.arg(1).constant()?);
        let keeps_old = mask.extract(0, x.bits()).is_all_ones();
        (keeps_old && mask.leading_zeros() + x.bits() == n.bits()).then(|| x.to(ZeroExtend, n.vt()))
    }),
    // and (any_extend i32 x to i64), 255
    // -> zero_extend (and x, 255)
    rule(&[And], "a mask within a word is applied before the word is extended", |_, n| {
        let ([x], mask) = (n.arg(0).of(AnyExtend)?, n.arg(1).small()?);
        (x.vt() == Vt::I32 && n.vt() == Vt::I64).then(|| (x & x.like(mask)).to(ZeroExtend, n.vt()))
    }),
    // xor (add x, (sra x, 31)), (sra x, 31)
    // -> abs x
    rule(&[Xor, Sub], "flipping a value by its own sign is `abs`", |c, n| {
        let inner = if n.op() == Xor { Add } else { Xor };
        let flipped = |partly: Val<'_>, sign: Val<'_>| {
            let (x, _) = sign.by(Sra).filter(|&(_, by)| by == n.bits() - 1)?;
            let [a, b] = partly.of(inner)?.map(|operand| operand.value);
            ([a, b] == [x.value, sign.value] || [b, a] == [x.value, sign.value]).then_some(x.value)
        };
        let [a, b] = n.first();
        let x = flipped(a, b).or_else(|| flipped(b, a).filter(|_| n.op() == Xor))?;
        c.g.gpu.supports(Abs, n.vt()).then(|| n.g.val(x).unary(Abs))
    }),
    // or (zero_extend x), (zero_extend y)
    // -> zero_extend (or x, y)
    rule(&[And, Or, Xor], "`{op}` moves below the operation that both operands share", hoist),
    // fadd x, (fneg y)
    // -> fsub x, y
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
