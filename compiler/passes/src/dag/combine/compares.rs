//! Comparisons, and the selects and branches on them.

use lowerlens_ir::dag::Op::*;
use lowerlens_ir::dag::{Cond, Int, Vt};

use super::{Combiner, Rule, refold, rule, simplify_comparison};
use crate::dag::graph::Val;

pub(super) const RULES: &[Rule] = &[
    // select 1, x, y
    // -> x
    rule(&[Setcc, Select, Vselect], "`{op}` folds away on these operands", refold),
    // setcc 3, x, setlt
    // -> setcc x, 3, setgt
    rule(&[Setcc], "a comparison takes its constant on the right", |_, n| {
        let (a, cond, b) = n.as_comparison()?;
        (a.is_constant() && !b.is_constant()).then(|| b.compare(cond.swapped(), a))
    }),
    // setcc x, 7, setle
    // -> setcc x, 8, setlt
    rule(&[Setcc], "a comparison with a constant takes its simplest form", against_limits),
    // setcc (add x, 3), 5, seteq
    // -> setcc x, 2, seteq
    rule(&[Setcc], "a test for equality looks through a sum or `xor`", |c, n| {
        let (a, cond, b) = n.as_comparison().filter(|(_, cond, _)| cond.is_equality())?;
        let [x, y] = a.first();
        let is_free = !c.called_by_legalizer && a.has_one_use() && a.bits() > 1;
        Some(match a.op() {
            Add if is_free && y.is_constant() && b.is_constant() => x.compare(cond, b - y),
            Xor if is_free && y.is_constant() && b.is_constant() => x.compare(cond, b ^ y),
            Sub | Xor if is_free && b.is_zero() => x.compare(cond, y),
            Add | Sub | Xor if x == b => y.compare(cond, y.like(0)),
            _ => return None,
        })
    }),
    // setcc (sign_extend_inreg x, i8), -1, seteq
    // -> setcc (and x, 255), 255, seteq
    rule(&[Setcc], "a test for equality with a constant needs no sign extension", |_, n| {
        let (a, cond, b) = n.as_comparison().filter(|(_, cond, _)| cond.is_equality())?;
        let [x, from] = a.of(SignExtendInreg).filter(|_| b.is_constant())?;
        let bits = from.as_type()?.lane_bits();
        Some(match b.fits_signed(bits) {
            true => x.zero_extend_inreg(bits).compare(cond, b.zero_extend_inreg(bits)),
            false => n.like(u8::from(cond == Cond::Ne)),
        })
    }),
    // setcc (zero_extend i1 p), 0, setne
    // -> p
    rule(&[Setcc], "a comparison of a condition with a constant is that condition", |c, n| {
        let (a, cond, b) = n.as_comparison().filter(|(_, cond, _)| cond.is_equality())?;
        let flag = a.of(ZeroExtend).map_or(a, |[flag]| flag);
        let truth =
            b.small().filter(|&b| b <= 1 && flag.vt() == Vt::I1 && !c.called_by_legalizer)?;
        // A branch keeps the comparison that it is given.
        let feeds_branch = !c.g.replaying() && n.users().iter().any(|user| user.op() == Brcond);
        (!feeds_branch).then(|| if (truth == 1) == (cond == Cond::Eq) { flag } else { !flag })
    }),
    // xor (setcc x, y, setult), -1
    // -> setcc x, y, setuge
    rule(&[Xor], "an inverted comparison takes the opposite predicate", |_, n| {
        let compared = n.inverted().filter(|compared| compared.has_one_use())?;
        let (a, cond, b) = compared.as_comparison()?;
        Some(a.compare(cond.inverse(a.vt().has_int_lanes()), b))
    }),
    // brcond (xor p, q)
    // -> brcond (setcc p, q, setne)
    rule(&[Brcond], "a branch on `xor` becomes a branch on a comparison", |_, n| {
        let [a, b] = n.arg(1).of(Xor).filter(|_| n.arg(1).has_one_use())?;
        let cond = match a.as_comparison().filter(|_| b.is_ones()) {
            Some((x, cond, y)) => {
                simplify_comparison(x.compare(cond.inverse(x.vt().has_int_lanes()), y))
            }
            None => a.compare(Cond::Ne, b),
        };
        Some(n.with_arg(1, cond))
    }),
    // select (xor p, -1), x, y
    // -> select p, y, x
    rule(&[Select], "a `select` on an inverted condition exchanges its values", |_, n| {
        Some(n.arg(0).inverted()?.select(n.arg(2), n.arg(1)))
    }),
    // select p, i1 1, q
    // -> or p, (freeze q)
    rule(&[Select], "a `select` between conditions becomes logic", |_, n| {
        let [cond, a, b] = (n.vt() == Vt::I1).then(|| n.first())?;
        Some(match (a.small(), b.small()) {
            (Some(1), _) => cond | b.unary(Freeze),
            (_, Some(0)) => cond & a.unary(Freeze),
            (_, Some(1)) => !cond | a.unary(Freeze),
            (Some(0), _) => !cond & b.unary(Freeze),
            _ => return None,
        })
    }),
    // select p, 1, 0
    // -> zero_extend p
    rule(&[Select], "a `select` of zero and one, or all ones, is an extension", |c, n| {
        let [cond, a, b] = (n.vt().is_int() && c.before_legalization()).then(|| n.first())?;
        let (other, inverted) = if b.is_zero() { (a, false) } else { (b, true) };
        let extension = if other.is_one() { ZeroExtend } else { SignExtend };
        ((a.is_zero() || b.is_zero()) && (other.is_one() || other.is_ones()))
            .then(|| if inverted { !cond } else { cond }.to(extension, n.vt()))
    }),
    // select (setcc x, y, setlt), x, y
    // -> smin x, y
    rule(&[Select], "a `select` of the larger or smaller value becomes that operation", |c, n| {
        let (a, cond, b) = n.arg(0).as_comparison().filter(|(a, ..)| a.vt().is_int())?;
        let cond = match [n.arg(1), n.arg(2)] {
            picked if picked == [a, b] => cond,
            picked if picked == [b, a] => cond.swapped(),
            _ => return None,
        };
        let op = match cond {
            Cond::Lt | Cond::Le => Smin,
            Cond::Gt | Cond::Ge => Smax,
            Cond::Ult | Cond::Ule => Umin,
            Cond::Ugt | Cond::Uge => Umax,
            _ => return None,
        };
        c.g.gpu.has(op, n.vt()).then(|| a.binary(op, b))
    }),
];

/// `x <= 7` is `x < 8`, `x <u 1` is `x == 0`, and `x <u 0` is false.
fn against_limits<'g>(_: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    use Cond::*;
    let (a, cond, b) = n.as_comparison().filter(|(_, cond, _)| !cond.is_equality())?;
    let (limit, bits) = (b.constant()?, a.bits());
    let [min, max, value] = match cond.is_signed() {
        true => [Int::signed_min(bits), Int::signed_max(bits), limit].map(|int| int.signed()),
        false => [Int::new(bits, 0), Int::new(bits, -1), limit].map(|int| int.unsigned()),
    };
    // The end of the range that `x` must lie towards, the other end, and the way to the first.
    let (near, far, step) = match cond.unsigned() {
        Ult | Ule => (min, max, -1),
        _ => (max, min, 1),
    };
    Some(match cond.holds_when_equal() {
        true if value == far => n.like(1),
        true => a.compare(cond.inverse(true).swapped(), a.like(value - step)),
        false if value == near => n.like(0),
        false if value == far => a.compare(Ne, b),
        false if &value + step == near => a.compare(Eq, a.like(near)),
        false if cond == Ugt && b.constant()? == Int::signed_max(bits) => a.compare(Lt, a.like(0)),
        false if cond == Ult && b.constant()? == Int::signed_min(bits) => a.compare(Gt, a.like(-1)),
        false => return None,
    })
}
