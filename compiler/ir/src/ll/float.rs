//! How floating-point constants are written: most of them as the `double` of the same value.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::{Bits, FloatKind};

/// What follows `0x` in the literal that holds a type's own bits.
pub(super) fn letter(kind: FloatKind) -> &'static str {
    match kind {
        FloatKind::Half => "H",
        FloatKind::BFloat => "R",
        FloatKind::Float | FloatKind::Double => "",
        FloatKind::X86Fp80 => "K",
        FloatKind::Fp128 => "L",
        FloatKind::PpcFp128 => "M",
    }
}

/// The bits of the `kind` that is nearest to a double, and whether it is the same value.
pub(super) fn narrow(double: u64, kind: FloatKind) -> (u64, bool) {
    match kind {
        FloatKind::Half => convert::<Half>(double),
        FloatKind::BFloat => convert::<BFloat>(double),
        FloatKind::Float => convert::<Single>(double),
        _ => (double, true),
    }
}

fn convert<F: Float>(double: u64) -> (u64, bool)
where
    Double: FloatConvert<F>,
{
    let mut is_inexact = false;
    let value = Double::from_bits(double.into());
    let mut bits = value.convert(&mut is_inexact).value.to_bits() as u64;
    // A conversion quiets a NaN, but a literal keeps it as it is.
    if value.is_signaling() && !is_inexact {
        bits &= !(1 << (F::PRECISION - 2));
    }
    (bits, !is_inexact)
}

/// The literal that LLVM prints.
pub(super) fn literal(bits: &Bits, kind: FloatKind) -> String {
    let words = bits.to_unsigned().to_u64_digits();
    let [low, high] = [0, 1].map(|index| words.get(index).copied().unwrap_or(0));
    let letter = letter(kind);
    let double = match kind {
        FloatKind::Half | FloatKind::BFloat => return format!("0x{letter}{low:04X}"),
        FloatKind::X86Fp80 => return format!("0x{letter}{high:04X}{low:016X}"),
        FloatKind::Fp128 | FloatKind::PpcFp128 => {
            return format!("0x{letter}{low:016X}{high:016X}");
        }
        FloatKind::Double => low,
        FloatKind::Float => match f32::from_bits(low as u32) {
            nan if nan.is_nan() => (low >> 31) << 63 | 0x7ff << 52 | (low & 0x7f_ffff) << 29,
            value => f64::from(value).to_bits(),
        },
    };
    let short = format!("{:.5e}", f64::from_bits(double));
    match short.split_once('e') {
        Some((digits, exponent)) if short.parse().map(f64::to_bits) == Ok(double) => {
            format!("{digits}0e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        _ => format!("0x{double:X}"),
    }
}
