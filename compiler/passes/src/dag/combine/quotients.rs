//! Quotients and remainders whose divisor is known, in whole or in part.

use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{Cond, Flags, Int, Vt};
use num_bigint::BigInt;
use num_traits::{One, Signed};

use super::{Combiner, Rule, rule};
use crate::dag::gpu::TypeAction;
use crate::dag::graph::Val;
use crate::dag::semantics::is_signed;

pub(super) const RULES: &[Rule] = &[
    // srem x, -1
    // -> 0
    rule(&[Srem, Urem], "`{op}` by a unit leaves nothing", |_, n| {
        (n.arg(1).is_one() || (n.op() == Srem && n.arg(1).is_ones())).then(|| n.like(0))
    }),
    // udiv i1 x, y
    // -> x
    rule(&[Sdiv, Udiv, Srem, Urem], "an `i1` can only be divided by one", |_, n| {
        (n.bits() == 1).then(|| if matches!(n.op(), Sdiv | Udiv) { n.arg(0) } else { n.like(0) })
    }),
    // sdiv x, -1
    // -> sub 0, x
    rule(&[Sdiv], "`sdiv` by minus one negates", |_, n| n.arg(1).is_ones().then(|| -n.arg(0))),
    // udiv x, -1
    // -> select (setcc x, -1, seteq), 1, 0
    rule(&[Sdiv, Udiv, Urem], "`{op}` by the largest magnitude is a test for equality", |_, n| {
        let [a, b] = n.first();
        let is_largest = match n.op() {
            Sdiv => b.constant()? == Int::signed_min(n.bits()),
            _ => b.is_ones(),
        };
        is_largest.then(|| match n.op() {
            Urem => a.unary(Freeze).compare(Cond::Eq, b).select(n.like(0), a.unary(Freeze)),
            _ => a.compare(Cond::Eq, b).select(n.like(1), n.like(0)),
        })
    }),
    // sdiv (srl x, 1), (srl y, 1)
    // -> udiv (srl x, 1), (srl y, 1)
    rule(&[Sdiv, Srem], "`{op}` of values that are not negative is unsigned", |_, n| {
        let ([a, b], unsigned) = (n.first(), if n.op() == Sdiv { Udiv } else { Urem });
        (b.known().is_non_negative() && a.known().is_non_negative()).then(|| a.binary(unsigned, b))
    }),
    // udiv x, 4
    // -> srl x, 2
    rule(&[Udiv], "`udiv` by a power of two becomes `srl`", |_, n| {
        Some(n.arg(0) >> n.arg(1).constant()?.log2()?)
    }),
    // udiv x, (shl 4, y)
    // -> srl x, (add y, 2)
    rule(&[Udiv], "`udiv` by a shifted power of two becomes `srl`", |_, n| {
        let [power, by] = n.arg(1).of(Shl)?;
        Some(n.arg(0) >> (by + by.like(power.constant()?.log2()?)))
    }),
    // urem x, 8
    // -> and x, 7
    rule(&[Urem], "`urem` by a power of two becomes a mask", |_, n| {
        let [a, b] = n.first();
        let power = b.of(Shl).map_or(b, |[power]| power);
        power.constant()?.log2().map(|_| a & (b + b.like(-1)))
    }),
    // sdiv exact i32 x, 12
    // -> mul (sra x, 2), 0xaaaaaaab
    rule(&[Sdiv, Udiv], "an exact `{op}` shifts, and multiplies by an inverse", |c, n| {
        let divisor = n.arg(1).constant().filter(|_| n.flags().contains(Flags::EXACT))?;
        let (signed, twos) = (is_signed(n.op()), divisor.trailing_zeros());
        let odd = if signed { divisor.signed() } else { divisor.unsigned() } >> twos;
        let inverse = odd.modinv(&(BigInt::one() << n.bits()))?;
        (odd.magnitude().is_one() || c.g.gpu.is_legal(n.vt()))
            .then(|| n.arg(0).shift(if signed { Sra } else { Srl }, twos) * n.like(inverse))
    }),
    // sdiv i32 x, 4
    // -> sra (add x, (srl (sra x, 31), 30)), 2
    rule(&[Sdiv], "`sdiv` by a power of two becomes `sra`, rounded toward zero", |_, n| {
        by_power(n.arg(0), &n.arg(1).constant()?)
    }),
    // srem x, 8
    // -> sub x, (mul (sdiv x, 8), 8)
    rule(&[Srem], "`srem` by a power of two subtracts the rounded quotient's multiple", |_, n| {
        let (a, magnitude) = (n.arg(0), n.like(n.arg(1).constant()?.signed().abs()));
        Some(a - by_power(a, &magnitude.constant()?)? * magnitude)
    }),
    // udiv i32 x, 3
    // -> srl (mulhu x, 0xaaaaaaab), 1
    rule(&[Sdiv, Srem, Udiv, Urem], "`{op}` by a constant multiplies by its reciprocal", |c, n| {
        let ([a, b], signed) = (n.first(), is_signed(n.op()));
        let divisor = b
            .constant()
            .filter(|_| n.vt().is_int() && n.bits().is_power_of_two() && n.bits() > 2)?;
        let high = high_product(c, n.vt(), signed)?;
        let quotient = match signed {
            true => signed_by_reciprocal(a, divisor.signed(), high)?,
            false => by_reciprocal(a, divisor.unsigned(), high)?,
        };
        Some(if matches!(n.op(), Sdiv | Udiv) { quotient } else { a - quotient * b })
    }),
];

/// The signed quotient by a power of two, or by the negative of one.
fn by_power<'g>(a: Val<'g>, divisor: &Int) -> Option<Val<'g>> {
    let log = Int::new(a.bits(), divisor.signed().abs()).log2().filter(|&log| log != 0)?;
    let quotient = (a + (a.sign_mask() >> (a.bits() - log))).shift(Sra, log);
    Some(if divisor.is_negative() { -quotient } else { quotient })
}

/// The way to the high half of a product of two `vt`s, if the GPU has one that beats a division.
fn high_product<'g>(
    c: &Combiner<'g>,
    vt: Vt,
    signed: bool,
) -> Option<impl Fn(Val<'g>, BigInt) -> Val<'g>> {
    let (gpu, double) = (c.g.gpu, Vt::int(2 * vt.bits()));
    let (high, extension): (Op, _) = if signed { (Mulhs, SignExtend) } else { (Mulhu, ZeroExtend) };
    let wide = match gpu.type_action(vt) {
        TypeAction::Legal if gpu.supports(high, vt) => vt,
        TypeAction::Legal if gpu.supports(Mul, double) || c.before_legalization() => double,
        TypeAction::Promote(wide) if wide.bits() >= double.bits() && gpu.has(Mul, wide) => wide,
        _ => return None,
    };
    Some(move |a: Val<'g>, factor: BigInt| {
        let factor = a.like(factor);
        match wide == vt {
            true => a.binary(high, factor),
            false => {
                ((a.to(extension, wide) * factor.to(extension, wide)) >> vt.bits()).to(Truncate, vt)
            }
        }
    })
}

/// The least `shift`, with its `m`, for which `a * m >> (bits + shift)` is the quotient of every
/// `a` below `bound`. `m` is the reciprocal, rounded up. A power of two needs none.
fn reciprocal(divisor: &BigInt, bound: BigInt, bits: u32) -> Option<(u32, BigInt)> {
    (divisor.magnitude().count_ones() > 1).then_some(())?;
    // The error is greatest where the remainder is.
    let worst = &bound - 1 - &bound % divisor;
    (0..=bits).find_map(|shift| {
        let scale = BigInt::one() << (bits + shift);
        let m: BigInt = &scale / divisor + 1;
        ((&m * divisor - &scale) * &worst < scale).then_some((shift, m))
    })
}

fn by_reciprocal<'g>(
    a: Val<'g>,
    divisor: BigInt,
    high: impl Fn(Val<'g>, BigInt) -> Val<'g>,
) -> Option<Val<'g>> {
    let (bits, active) = (a.bits(), a.known().active_bits().max(divisor.bits() as u32));
    let fits = |m: &BigInt| m.bits() <= bits.into();
    let (shift, m) = reciprocal(&divisor, BigInt::one() << active, bits)?;
    if fits(&m) {
        return Some(high(a, m) >> shift);
    }
    // `m` has one bit too many. Halving an even divisor makes room; an odd one needs it added.
    let twos = divisor.trailing_zeros()? as u32;
    if twos != 0 {
        let (shift, m) = reciprocal(&(divisor >> twos), BigInt::one() << (active - twos), bits)?;
        return fits(&m).then(|| high(a >> twos, m) >> shift);
    }
    let partial = high(a, m);
    Some((((a - partial) >> 1) + partial) >> (shift - 1))
}

fn signed_by_reciprocal<'g>(
    a: Val<'g>,
    divisor: BigInt,
    high: impl Fn(Val<'g>, BigInt) -> Val<'g>,
) -> Option<Val<'g>> {
    let (bits, is_negative) = (a.bits(), divisor.is_negative());
    let bound = (BigInt::one() << (bits - 1)) + u8::from(is_negative);
    let (shift, m) = reciprocal(&divisor.abs(), bound, bits)?;
    let m = if is_negative { -m } else { m };
    // A factor that does not fit is off by 2^bits, which is one `a` in the high half.
    let fits = Int::new(bits, m.clone()).signed() == m;
    let product = match high(a, m) {
        product if fits => product,
        product if is_negative => product - a,
        product => product + a,
    };
    let floor = product.shift(Sra, shift);
    Some(floor + (floor >> (bits - 1)))
}
