//! Division without a divider. Each function that has both gives the quotient, then the remainder.

use lowerlens_ir::dag::{Cond, Op, Vt};

use super::combine::{from_words, words};
use super::graph::Val;

/// Just under 2^32, so that a scaled reciprocal never comes out too large.
pub(super) const SCALE: f32 = 4_294_966_784.0;

/// `sdiv a, b`
/// `udiv |a|, |b|`, negated if the signs differ
pub(super) fn signed<'g>(
    a: Val<'g>,
    b: Val<'g>,
    unsigned: impl Fn(Val<'g>, Val<'g>) -> [Val<'g>; 2],
) -> [Val<'g>; 2] {
    let [a_sign, b_sign] = [a, b].map(|it| match it.known().is_non_negative() {
        true => it.like(0),
        false => it.sign_mask(),
    });
    let [quotient, remainder] = unsigned((a + a_sign) ^ a_sign, (b + b_sign) ^ b_sign);
    let signed = |value: Val<'g>, sign: Val<'g>| (value ^ sign) - sign;
    [signed(quotient, a_sign ^ b_sign), signed(remainder, a_sign)]
}

/// A little under 2^64 / `b`, for a `b` of 64 bits. The floats are cut into words by hand, since
/// the GPU converts only those.
pub(super) fn wide_estimate(b: Val<'_>) -> Val<'_> {
    const WORD: f32 = (1u64 << 32) as f32;
    /// Four units in the last place under 2^64.
    const WIDE_SCALE: f32 = (u64::MAX - (1 << 42) + 1) as f32;
    let g = b.g;
    let times_plus = |a, factor, b| g.make(Op::Fma, Vt::F32, &[a, g.float(factor), b]);
    let [low, high] = words(b).map(|word| word.to(Op::UintToFp, Vt::F32));
    let whole = times_plus(high, WORD, low).unary(Op::Rcp).binary(Op::Fmul, g.float(WIDE_SCALE));
    let high = whole.binary(Op::Fmul, g.float(WORD.recip())).unary(Op::Ftrunc);
    from_words([times_plus(high, -WORD, whole), high].map(|word| word.to(Op::FpToUint, Vt::I32)))
}

/// From a `rough` value of 2^bits / `b`. One Newton step for each word leaves the quotient at most
/// two too small. `high` gives the high half of a product.
pub(super) fn from_estimate<'g>(
    a: Val<'g>,
    b: Val<'g>,
    rough: Val<'g>,
    high: impl Fn(Val<'g>, Val<'g>) -> Val<'g>,
) -> [Val<'g>; 2] {
    let reciprocal = (0..a.bits() / 32).fold(rough, |z, _| z + high(z, -b * z));
    let mut quotient = high(a, reciprocal);
    let mut remainder = a - quotient * b;
    for _ in 0..2 {
        let is_short = remainder.compare(Cond::Uge, b);
        quotient = is_short.select(quotient + a.like(1), quotient);
        remainder = is_short.select(remainder - b, remainder);
    }
    [quotient, remainder]
}
