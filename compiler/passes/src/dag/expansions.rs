//! Operations written in simpler ones of the same type. Both legalizers use them: one for a type
//! that the GPU lacks, the other for an instruction that it lacks.

use lowerlens_ir::dag::{Cond, Int, Op, Vt};

use super::gpu::TypeAction;
use super::graph::Val;
use super::semantics::is_signed;

/// The operation of `n` without itself, and how, in words that go on from "it".
pub(super) fn in_simpler_operations(n: Val<'_>) -> Option<(Val<'_>, &'static str)> {
    use Op::*;
    let (op, [a, b]) = (n.op(), n.first());
    Some(match op {
        Saddsat | Uaddsat | Ssubsat | Usubsat => saturating(n),
        Sshlsat | Ushlsat => {
            let shifted = a << b;
            let restored = shifted.binary(if op == Sshlsat { Sra } else { Srl }, b);
            let limit = match op {
                Sshlsat => signed_limit(a.compare(Cond::Lt, a.like(0)), a),
                _ => a.like(-1),
            };
            let value = a.compare(Cond::Ne, restored).select(limit, shifted);
            (value, "saturates if shifting back does not restore the value")
        }
        Smulfix | Umulfix | Smulfixsat | Umulfixsat => {
            (fixed_point(n)?, "takes its bits from the middle of the full product")
        }
        Abds | Abdu => {
            let [a, b] = [a, b].map(|operand| operand.unary(Freeze));
            let (larger, smaller) = if op == Abds { (Smax, Smin) } else { (Umax, Umin) };
            let value = match n.g.gpu.has(larger, n.vt()) {
                true => a.binary(larger, b) - a.binary(smaller, b),
                false => a.compare(winning_conditions(larger).0, b).select(a - b, b - a),
            };
            (value, "subtracts the smaller from the larger")
        }
        Scmp | Ucmp => {
            let less = if op == Scmp { Cond::Lt } else { Cond::Ult };
            let not_less = a.compare(less.swapped(), b).select(n.like(1), n.like(0));
            (
                a.compare(less, b).select(n.like(-1), not_less),
                "becomes two compares and two selects",
            )
        }
        _ => return None,
    })
}

/// When a minimum or maximum picks its first operand: strictly, and with ties.
pub(super) fn winning_conditions(op: Op) -> (Cond, Cond) {
    match op {
        Op::Smin => (Cond::Lt, Cond::Le),
        Op::Smax => (Cond::Gt, Cond::Ge),
        Op::Umin => (Cond::Ult, Cond::Ule),
        _ => (Cond::Ugt, Cond::Uge),
    }
}

/// The least signed value of `like`'s type where `negative` holds, and else the greatest.
fn signed_limit<'g>(negative: Val<'g>, like: Val<'g>) -> Val<'g> {
    let [min, max] = signed_limits(like);
    negative.select(min, max)
}

fn signed_limits(like: Val<'_>) -> [Val<'_>; 2] {
    [Int::signed_min, Int::signed_max].map(|of| like.like(of(like.bits()).signed()))
}

fn saturating(n: Val<'_>) -> (Val<'_>, &'static str) {
    use Op::*;
    let (g, vt, [a, b]) = (n.g, n.vt(), n.first());
    let checked = match n.op() {
        Usubsat if g.gpu.has(Umax, vt) => {
            return (a.binary(Umax, b) - b, "subtracts from the larger operand");
        }
        Uaddsat if g.gpu.has(Umin, vt) => {
            return (a.binary(Umin, !b) + b, "adds no more than there is room for");
        }
        Saddsat => Saddo,
        Uaddsat => Uaddo,
        Ssubsat => Ssubo,
        _ => Usubo,
    };
    let [wrapped, overflow] = g.make_two(checked, [vt, vt.with_element(Vt::I1)], &[a, b]);
    let limit = match checked {
        Uaddo => n.like(-1),
        Usubo => n.like(0),
        // An overflow gives the wrong sign, which tells the limit that was passed.
        _ => wrapped.sign_mask() ^ n.like(Int::signed_min(n.bits()).signed()),
    };
    (overflow.select(limit, wrapped), "selects the limit where the plain operation overflows")
}

/// The results of `uaddo` or `usubo`.
pub(super) fn unsigned_overflow(n: Val<'_>) -> [Val<'_>; 2] {
    let [a, b] = n.first();
    match n.op() {
        Op::Uaddo if b.is_ones() => [a + b, a.compare(Cond::Ne, a.like(0))],
        Op::Uaddo => [a + b, (a + b).compare(Cond::Ult, a)],
        _ => [a - b, (a - b).compare(Cond::Ugt, a)],
    }
}

/// The results of `smulo` or `umulo`.
pub(super) fn checked_product(n: Val<'_>) -> [Val<'_>; 2] {
    let signed = is_signed(n.op());
    let [low, high] = full_product(signed, n.arg(0), n.arg(1));
    [low, high.compare(Cond::Ne, if signed { low.sign_mask() } else { low.like(0) })]
}

/// The low and the high half of a product, by the best means that the type has.
fn full_product<'g>(signed: bool, a: Val<'g>, b: Val<'g>) -> [Val<'g>; 2] {
    let high = if signed { Op::Mulhs } else { Op::Mulhu };
    match a.g.gpu.supports(high, a.vt()) || a.bits() % 2 == 1 {
        true => [a * b, a.binary(high, b)],
        false => long_product(signed, a, b),
    }
}

/// The low and the high half of a product, by long multiplication with two digits to an operand.
pub(super) fn long_product<'g>(signed: bool, a: Val<'g>, b: Val<'g>) -> [Val<'g>; 2] {
    let digit = a.bits() / 2;
    let low = |value: Val<'g>| value.zero_extend_inreg(digit);
    let high = |value: Val<'g>| value.shift(if signed { Op::Sra } else { Op::Srl }, digit);
    let units = low(a) * low(b);
    let one_cross = high(a) * low(b) + (units >> digit);
    let both_crosses = low(a) * high(b) + low(one_cross);
    [
        low(units) + (both_crosses << digit),
        high(a) * high(b) + (high(one_cross) + high(both_crosses)),
    ]
}

fn fixed_point(n: Val<'_>) -> Option<Val<'_>> {
    let (op, [a, b], scale, bits) = (n.op(), n.first(), n.arg(2).small()?, n.bits());
    let [low, high] = full_product(is_signed(op), a, b);
    let value = match scale {
        0 => low,
        _ if scale >= bits => return Some(high),
        _ => n.g.make(Op::Fshr, n.vt(), &[high, low, n.like(scale)]),
    };
    let is_expanded = matches!(n.g.gpu.type_action(n.vt()), TypeAction::Expand(_));
    Some(match op {
        Op::Umulfixsat | Op::Smulfixsat if is_expanded && scale != 0 => {
            saturated_by_halves(is_signed(op), value, high.split(), scale)
        }
        Op::Umulfixsat => {
            let room = n.like(Int::low_bits(bits, scale).unsigned());
            high.compare(Cond::Ugt, room).select(n.like(-1), value)
        }
        Op::Smulfixsat => {
            let overflow = high.shift(Op::Sra, scale).compare(Cond::Ne, value.sign_mask());
            overflow.select(signed_limit(high.compare(Cond::Lt, n.like(0)), n), value)
        }
        _ => value,
    })
}

/// `value`, or the limit if the product's high part, given in halves, does not fit in `scale` bits.
fn saturated_by_halves<'g>(
    signed: bool,
    value: Val<'g>,
    [low, high]: [Val<'g>; 2],
    scale: u32,
) -> Val<'g> {
    let (half, zero) = (low.bits(), low.like(0));
    if !signed {
        let excess = if scale < half { (low >> scale) | high } else { high >> (scale - half) };
        return excess.compare(Cond::Ne, zero).select(value.like(-1), value);
    }
    let bound = value.like(Int::low_bits(value.bits(), scale - 1).unsigned());
    let passes = |cond: Cond, bound: Val<'g>| {
        let [bound_low, bound_high] = bound.split();
        let by_high = high.compare(cond, bound_high);
        match scale > half {
            true => by_high,
            false => {
                let by_low = low.compare(cond.unsigned(), bound_low);
                by_high | (high.compare(Cond::Eq, bound_high) & by_low)
            }
        }
    };
    let [min, max] = signed_limits(value);
    passes(Cond::Lt, !bound).select(min, passes(Cond::Gt, bound).select(max, value))
}

pub(super) fn abs(a: Val<'_>) -> Val<'_> {
    match a.g.gpu.has(Op::Smax, a.vt()) {
        true => a.binary(Op::Smax, -a),
        false => (a ^ a.sign_mask()) - a.sign_mask(),
    }
}

pub(super) fn rotate(n: Val<'_>) -> Val<'_> {
    let ([a, amount], bits) = (n.first(), n.bits());
    let (reverse, onward, back) = match n.op() {
        Op::Rotl => (Op::Rotr, Op::Shl, Op::Srl),
        _ => (Op::Rotl, Op::Srl, Op::Shl),
    };
    let last = amount.like(bits - 1);
    if !bits.is_power_of_two() {
        let amount = amount.binary(Op::Urem, amount.like(bits));
        a.binary(onward, amount) | a.binary(back, amount.like(1)).binary(back, last - amount)
    } else if n.g.gpu.supports(reverse, n.vt()) {
        a.binary(reverse, -amount)
    } else {
        a.binary(onward, amount & last) | a.binary(back, -amount & last)
    }
}
