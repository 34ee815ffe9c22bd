//! What `llc`'s IR passes make of products, quotients and reductions, before the DAG is built.

use lowerlens_ir::dag::Op::{self, *};
use lowerlens_ir::dag::{Cond, Detail, Flags, Vt};

use crate::dag::division;
use crate::dag::graph::{Val, Vals};
use crate::dag::semantics::is_signed;

/// The integers that a float holds exactly, and that the fast multiplier reads.
const FLOAT_BITS: u32 = 24;

/// LLVM 22 corrects only an estimate that is too small.
pub(in crate::dag) const ROUNDS_UP: &str =
    "divides in floats, which can round the quotient up for a dividend above 2^23";

/// What takes the place of `op`, and how, in words that go on from "it".
pub(in crate::dag) fn prepare<'g>(
    op: Op,
    a: Val<'g>,
    b: Val<'g>,
) -> Option<(Val<'g>, &'static str)> {
    match op {
        Mul => product(a, b),
        Sdiv | Udiv | Srem | Urem if a.vt().is_vector() && a.bits() <= 64 => {
            let lane = |(a, b)| quotient(op, a, b).map_or_else(|| a.binary(op, b), |it| it.0);
            let lanes: Vals = a.lanes().zip(b.lanes()).map(lane).collect();
            Some((a.g.vector(a.vt(), lanes), "is done lane by lane"))
        }
        Sdiv | Udiv | Srem | Urem if a.bits() <= 64 => quotient(op, a, b),
        _ => None,
    }
}

/// `mul i20 a, b`
/// `trunc (mul.u24 (zext a), (zext b))`
fn product<'g>(a: Val<'g>, b: Val<'g>) -> Option<(Val<'g>, &'static str)> {
    let has_own_multiply = a.bits() <= 16 && a.g.gpu.has_16_bit_instructions();
    ((a.is_divergent() || b.is_divergent()) && !has_own_multiply).then_some(())?;
    let (op, extension) = if a.fits_unsigned(FLOAT_BITS) && b.fits_unsigned(FLOAT_BITS) {
        (MulU24Intrinsic, ZeroExtend)
    } else if a.fits_signed(FLOAT_BITS) && b.fits_signed(FLOAT_BITS) {
        (MulI24Intrinsic, SignExtend)
    } else {
        return None;
    };
    let wide = if a.bits() > 32 { Vt::I64 } else { Vt::I32 };
    let multiply = |(a, b): (Val<'g>, Val<'g>)| {
        let factors = [a, b].map(|factor| factor.resize(extension, Vt::I32));
        a.g.make(op, wide, &factors).resize(extension, a.vt())
    };
    let value = match a.vt().is_vector() {
        true => a.g.vector(a.vt(), a.lanes().zip(b.lanes()).map(multiply)),
        false => multiply((a, b)),
    };
    Some((value, "is divergent and its operands fit in 24 bits, so it takes the fast multiply"))
}

fn quotient<'g>(op: Op, a: Val<'g>, b: Val<'g>) -> Option<(Val<'g>, &'static str)> {
    // The combiner does better with these divisors.
    let is_power = |value: Val| value.constant().is_some_and(|it| it.log2().is_some());
    let is_shifted_power = b.of(Shl).is_some_and(|[base]| is_power(base));
    if a.bits() == 1 || is_shifted_power || is_power(b) || (b.is_constant() && b.bits() <= 32) {
        return None;
    }
    let signed = is_signed(op);
    let needed = |value: Val| match signed {
        true => value.bits() + 1 - value.sign_bits(),
        false => value.known().active_bits(),
    };
    let (vt, bits) = (a.vt(), needed(a).max(needed(b)));
    (bits <= 32).then_some(())?;
    let extension = if signed { SignExtend } else { ZeroExtend };
    let [a, b] = [a, b].map(|operand| operand.resize(extension, Vt::I32));
    let (value, how) = match bits {
        FLOAT_BITS if !signed => (in_floats(op, a, b, bits), ROUNDS_UP),
        ..=FLOAT_BITS => {
            (in_floats(op, a, b, bits), "has operands of at most 24 bits, so it divides in floats")
        }
        _ => {
            (in_words(op, a, b), "multiplies by a float reciprocal, and corrects the result twice")
        }
    };
    Some((value.resize(extension, vt), how))
}

/// `udiv a, b`
/// `q + (|a - q * b| >= b)`, where `q` is `trunc (a * rcp b)` in floats
fn in_floats<'g>(op: Op, a: Val<'g>, b: Val<'g>, bits: u32) -> Val<'g> {
    let (g, signed) = (a.g, is_signed(op));
    let float = |op, args: &[Val<'g>]| g.flagged(op, Flags::FAST, Vt::F32, args);
    let step = if signed { (a ^ b).shift(Sra, 30) | a.like(1) } else { a.like(1) };
    let [x, y] = [a, b].map(|it| it.to(if signed { SintToFp } else { UintToFp }, Vt::F32));
    let rough = float(Ftrunc, &[float(Fmul, &[x, float(RcpIntrinsic, &[y])])]);
    let multiply_add = if g.gpu.has_float_mad() { FmadFtzIntrinsic } else { Fma };
    let left = float(Fabs, &[float(multiply_add, &[float(Fneg, &[rough]), y, x])]);
    let limit = if signed { float(Fabs, &[y]) } else { y };
    let is_short = g.flagged(Setcc, Flags::FAST, Vt::I1, &[left, limit, g.cond(Cond::Ge)]);
    let quotient = rough.to(if signed { FpToSint } else { FpToUint }, Vt::I32)
        + is_short.select(step, a.like(0));
    let value = if matches!(op, Sdiv | Udiv) { quotient } else { a - quotient * b };
    match signed {
        true => (value << (32 - bits)).shift(Sra, 32 - bits),
        false => value.zero_extend_inreg(bits),
    }
}

/// `udiv a, b`
/// `(a * z) >> 32` in 64 bits and two corrections, where `z` is close to `2^32 / b`
fn in_words<'g>(op: Op, a: Val<'g>, b: Val<'g>) -> Val<'g> {
    let g = a.g;
    let unsigned = |a: Val<'g>, b: Val<'g>| {
        let float = |op, args: &[Val<'g>]| g.flagged(op, Flags::FAST, Vt::F32, args);
        let reciprocal = float(RcpIntrinsic, &[b.to(UintToFp, Vt::F32)]);
        let rough = float(Fmul, &[reciprocal, g.float(division::SCALE)]).to(FpToUint, Vt::I32);
        division::from_estimate(a, b, rough, |x, y| {
            ((x.to(ZeroExtend, Vt::I64) * y.to(ZeroExtend, Vt::I64)) >> 32).to(Truncate, Vt::I32)
        })
    };
    let results = if is_signed(op) { division::signed(a, b, unsigned) } else { unsigned(a, b) };
    results[usize::from(matches!(op, Srem | Urem))]
}

/// `vector.reduce.add <a, b, c, d>`
/// lane 0 of `<a + c, b + d>` plus itself moved down by a lane
pub(in crate::dag) fn reduction(op: Op, vector: Val<'_>) -> Val<'_> {
    let (g, vt, count) = (vector.g, vector.vt(), vector.vt().lane_count());
    if !count.is_power_of_two() {
        return vector.lanes().skip(1).fold(vector.lane(0), |all, lane| all.binary(op, lane));
    }
    let halved = (0..count.ilog2()).rev().fold(vector, |all, log| {
        let mask = (0..count).map(|at| (at >> log == 0).then_some(at + (1 << log)));
        all.binary(
            op,
            g.node(VectorShuffle, &[vt], &[all, g.undef(vt)], Detail::Mask(mask.collect())),
        )
    });
    halved.lane(0)
}
