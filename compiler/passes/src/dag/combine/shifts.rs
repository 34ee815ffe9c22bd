//! Shifts, mostly by constants.

use lowerlens_ir::dag::Op::*;
use lowerlens_ir::dag::{Int, Level, Vt};

use super::arithmetic::either_way;
use super::{Rule, rule};
use crate::dag::graph::Val;

/// The amount of a shift, if it is a constant that leaves the result defined.
pub(super) fn amount(n: Val) -> Option<u32> {
    n.arg(1).small().filter(|&by| by < n.bits() && n.op().is_shift())
}

pub(super) const RULES: &[Rule] = &[
    // shl (shl x, 1), 2
    // -> shl x, 3
    rule(&[Shl, Srl, Sra], "two `{op}`s by constants become one", |_, n| {
        let (x, inner) = n.arg(0).by(n.op())?;
        Some(match amount(n)?.saturating_add(inner) {
            total if total < n.bits() => x.shift(n.op(), total),
            _ if n.op() == Sra => x.sign_mask(),
            _ => n.like(0),
        })
    }),
    // shl (srl x, 2), 2
    // -> and x, -4
    rule(&[Shl], "a shift right and back left becomes a mask", |_, n| {
        let (inner, by) = (n.arg(0), amount(n)?);
        let (x, back) = (inner.arg(0), amount(inner).filter(|_| inner.op() != Shl)?);
        let mask = || n.like(Int::low_bits(n.bits(), by).not().unsigned());
        match inner.op() {
            _ if back == by => Some(x & mask()),
            Srl if inner.has_one_use() => {
                Some(realigned(x, by, back) & ((n.like(-1) >> back) << by))
            }
            _ => None,
        }
    }),
    // srl (shl i32 x, 24), 24
    // -> and x, 255
    rule(&[Srl], "a shift left and back right becomes a mask", |_, n| {
        let (inner, by) = (n.arg(0), amount(n)?);
        let (x, up) = (inner.arg(0), amount(inner).filter(|_| inner.op() == Shl)?);
        (up == by || inner.has_one_use()).then(|| realigned(x, up, by) & ((n.like(-1) << up) >> by))
    }),
    // sra (shl i32 x, 24), 24
    // -> sign_extend_inreg x, i8
    rule(&[Sra], "a shift left and back with the sign becomes `sign_extend_inreg`", |c, n| {
        let (x, by) = n.arg(0).by(Shl).filter(|&(_, by)| Some(by) == amount(n))?;
        let is_native = matches!(n.bits() - by, 1 | 8 | 16 | 32);
        (is_native || c.level < Level::AfterVectors).then(|| x.sign_extend_inreg(n.bits() - by))
    }),
    // shl (add x, 3), 1
    // -> add (shl x, 1), 6
    rule(&[Shl], "a constant `shl` is spread over an operation with a constant", |c, n| {
        let (inner, by) = (n.arg(0), amount(n)?);
        let [x, constant] = inner.first();
        let is_early = c.level < Level::AfterTypes || inner.op() == Add;
        let fits = matches!(inner.op(), Add | Or) && constant.is_constant() && inner.has_one_use();
        (fits && (is_early || c.g.replaying()))
            .then(|| (x << by).binary(inner.op(), constant << by))
    }),
    // shl (mul x, 3), 1
    // -> mul x, 6
    rule(&[Shl], "a constant `shl` is folded into a constant factor", |_, n| {
        let [x, factor] = n.arg(0).of(Mul).filter(|_| n.arg(0).has_one_use())?;
        let by = amount(n).filter(|_| factor.is_constant())?;
        Some(x * (factor << by))
    }),
    // sra (xor (sra x, 1), y), 2
    // -> xor (sra x, 3), (sra y, 2)
    rule(&[Shl, Srl, Sra], "`{op}` is spread over logic, and joins an inner `{op}`", |_, n| {
        let (logic, by) = (n.arg(0), amount(n)?);
        (logic.op().is_logic() && logic.has_one_use()).then_some(())?;
        either_way(logic, |shifted, y| {
            let (x, inner) = shifted.by(n.op()).filter(|_| shifted.has_one_use())?;
            let total = inner.checked_add(by).filter(|&total| total < n.bits())?;
            Some(x.shift(n.op(), total).binary(logic.op(), y.shift(n.op(), by)))
        })
    }),
    // sra (srl x, 1), y
    // -> srl (srl x, 1), y
    rule(&[Sra], "`sra` of a value that is not negative becomes `srl`", |_, n| {
        n.arg(0).known().is_non_negative().then(|| n.arg(0) >> n.arg(1))
    }),
    // sra (sign_extend i1 p), y
    // -> sign_extend p
    rule(&[Sra], "`sra` of a value that is all sign does nothing", |_, n| {
        n.arg(0).fits_signed(1).then(|| n.arg(0))
    }),
    // srl (sra i32 x, y), 31
    // -> srl x, 31
    rule(&[Srl], "the sign is read from before an `sra`", |_, n| {
        let [x] = n.arg(0).of(Sra).filter(|_| amount(n) == Some(n.bits() - 1))?;
        Some(x >> n.arg(1))
    }),
    // srl (mul (zero_extend i32 x), (zero_extend i32 y)), 32
    // -> zero_extend (mulhu x, y)
    rule(&[Srl, Sra], "the top half of a widened product becomes a high multiply", |c, n| {
        let [a, b] = n.arg(0).of(Mul).filter(|_| n.arg(0).has_one_use())?;
        let (x, y) = (a.arg(0), b.arg(0));
        let high = match (a.op(), b.op()) {
            (ZeroExtend, ZeroExtend) => Mulhu,
            (SignExtend, SignExtend) => Mulhs,
            _ => return None,
        };
        let halves = x.vt() == y.vt() && amount(n)? == x.bits() && n.bits() == 2 * x.bits();
        let extension = if n.op() == Sra { SignExtend } else { ZeroExtend };
        (halves && c.g.gpu.supports(high, x.vt())).then(|| x.binary(high, y).to(extension, n.vt()))
    }),
    // or (shl i32 x, 7), (srl y, 25)
    // -> fshr x, y, 25
    rule(&[Or], "two opposite shifts become a funnel shift", |c, n| {
        (n.vt() == Vt::I32 && c.before_legalization()).then_some(())?;
        either_way(n, |a, b| {
            let ((high, left), (low, right)) = (a.by(Shl)?, b.by(Srl)?);
            (left.checked_add(right) == Some(32) && left != 0 && right != 0).then(|| {
                match high == low {
                    true => high.shift(Rotr, right),
                    false => n.g.make(Fshr, n.vt(), &[high, low, n.like(right)]),
                }
            })
        })
    }),
];

/// `x` moved by a left and a right shift together.
fn realigned(x: Val<'_>, left: u32, right: u32) -> Val<'_> {
    if left > right { x << (left - right) } else { x >> (right - left) }
}
