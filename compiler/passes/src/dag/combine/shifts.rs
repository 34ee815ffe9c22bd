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
    rule(&[Shl, Srl, Sra], "two `{op}`s by constants become one", |_, n| {
        let (x, inner) = n.arg(0).by(n.op())?;
        Some(match amount(n)?.saturating_add(inner) {
            total if total < n.bits() => x.shift(n.op(), total),
            _ if n.op() == Sra => x.sign_mask(),
            _ => n.like(0),
        })
    }),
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
    rule(&[Srl], "a shift left and back right becomes a mask", |_, n| {
        let (inner, by) = (n.arg(0), amount(n)?);
        let (x, up) = (inner.arg(0), amount(inner).filter(|_| inner.op() == Shl)?);
        (up == by || inner.has_one_use()).then(|| realigned(x, up, by) & ((n.like(-1) << up) >> by))
    }),
    rule(&[Sra], "a shift left and back with the sign becomes `sign_extend_inreg`", |c, n| {
        let (x, by) = n.arg(0).by(Shl).filter(|&(_, by)| Some(by) == amount(n))?;
        let is_native = matches!(n.bits() - by, 1 | 8 | 16 | 32);
        (is_native || c.level < Level::AfterVectors).then(|| x.sign_extend_inreg(n.bits() - by))
    }),
    rule(&[Shl], "a constant `shl` is spread over an operation with a constant", |c, n| {
        let (inner, by) = (n.arg(0), amount(n)?);
        let [x, constant] = inner.first();
        let is_early = c.level < Level::AfterTypes || inner.op() == Add;
        let fits = matches!(inner.op(), Add | Or) && constant.is_constant() && inner.has_one_use();
        (fits && (is_early || c.g.replaying()))
            .then(|| (x << by).binary(inner.op(), constant << by))
    }),
    rule(&[Shl], "a constant `shl` is folded into a constant factor", |_, n| {
        let [x, factor] = n.arg(0).of(Mul).filter(|_| n.arg(0).has_one_use())?;
        let by = amount(n).filter(|_| factor.is_constant())?;
        Some(x * (factor << by))
    }),
    rule(&[Shl, Srl, Sra], "`{op}` is spread over logic, and joins an inner `{op}`", |_, n| {
        let (logic, by) = (n.arg(0), amount(n)?);
        (logic.op().is_logic() && logic.has_one_use()).then_some(())?;
        either_way(logic, |shifted, y| {
            let (x, inner) = shifted.by(n.op()).filter(|_| shifted.has_one_use())?;
            let total = inner.checked_add(by).filter(|&total| total < n.bits())?;
            Some(x.shift(n.op(), total).binary(logic.op(), y.shift(n.op(), by)))
        })
    }),
    rule(&[Sra], "`sra` of a value that is not negative becomes `srl`", |_, n| {
        n.arg(0).known().is_non_negative().then(|| n.arg(0) >> n.arg(1))
    }),
    rule(&[Sra], "`sra` of a value that is all sign does nothing", |_, n| {
        n.arg(0).fits_signed(1).then(|| n.arg(0))
    }),
    rule(&[Srl], "the sign is read from before an `sra`", |_, n| {
        let [x] = n.arg(0).of(Sra).filter(|_| amount(n) == Some(n.bits() - 1))?;
        Some(x >> n.arg(1))
    }),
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
