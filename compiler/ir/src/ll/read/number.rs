//! Integer and floating-point literals.

use lowerlens_syntax::ll::TokenKind;
use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive, Zero};

use super::cursor::{Read, Reader};
use crate::ll::{Bits, FloatKind, float};

/// Reading a decimal number takes time quadratic in its length.
const MAX_DIGITS: usize = 100_000;

impl<'a> Reader<'a> {
    /// The spelling of an integer.
    #[inline]
    pub fn digits(&mut self) -> Read<&'a str> {
        if self.kind() == TokenKind::Integer && self.tree.spelling(self.pos).len() > MAX_DIGITS {
            return Err(self.past_limit(format_args!("this has more than {MAX_DIGITS} digits")));
        }
        self.expect(TokenKind::Integer)?;
        Ok(self.tree.spelling(self.pos - 1))
    }

    /// Reads an integer that must fit `T`.
    #[inline]
    pub fn number<T: TryFrom<i128>>(&mut self) -> Read<T> {
        let spelling = self.digits()?;
        let value = match spelling.parse::<i64>() {
            Ok(value) => Some(value.into()),
            Err(_) => integer(spelling).to_i128(),
        };
        let value = value.and_then(|value| T::try_from(value).ok());
        value.ok_or_else(|| self.fail(self.last(), "this number is out of range here"))
    }

    pub fn big_number(&mut self) -> Read<BigInt> {
        self.digits().map(integer)
    }
}

fn integer(spelling: &str) -> BigInt {
    let Some((sign, digits)) = spelling.split_once("0x") else {
        return spelling.parse().unwrap_or_default();
    };
    let value = BigInt::parse_bytes(digits.as_bytes(), 16).unwrap_or_default();
    // The highest bit that is set is the sign bit of `s0x`.
    if sign == "s" && !value.is_zero() { &value - (BigInt::one() << value.bits()) } else { value }
}

/// An integer literal, cut to `width` bits as LLVM does.
pub(super) fn int_bits(spelling: &str, width: u32) -> Bits {
    match spelling.parse::<i64>() {
        Ok(value @ 0..) if width >= 64 => (value as u64).into(),
        Ok(value) => Bits::wrap(value.into(), width),
        Err(_) => Bits::wrap_big(&integer(spelling), width),
    }
}

/// A floating-point literal as a value of `kind`, or why it is none.
pub(super) fn float_bits(spelling: &str, kind: FloatKind) -> Result<Bits, String> {
    let hex = |digits: &str| match digits {
        "" => Ok(0),
        _ => u64::from_str_radix(digits, 16).map_err(|_| "this has too many digits".to_owned()),
    };
    let join = |high: u64, low: u64| Bits::from(BigUint::from(high) << 64 | BigUint::from(low));
    let double = match spelling.strip_prefix("0x") {
        None => spelling.parse::<f64>().unwrap_or_default().to_bits(),
        Some(digits) if digits.starts_with(|c: char| c.is_ascii_hexdigit()) => hex(digits)?,
        Some(rest) => {
            let (letter, digits) = rest.split_at(1);
            if float::letter(kind) != letter {
                return Err(format!("`0x{letter}` does not begin a `{kind}`"));
            }
            return Ok(match kind {
                FloatKind::X86Fp80 => {
                    let (high, low) = digits.split_at(digits.len().min(4));
                    join(hex(high)?, hex(low)?)
                }
                // These are written with their low half first.
                FloatKind::Fp128 | FloatKind::PpcFp128 => {
                    let (low, high) = digits.split_at_checked(16).unwrap_or(("", digits));
                    join(hex(high)?, hex(low)?)
                }
                _ => (hex(digits)? & 0xffff).into(),
            });
        }
    };
    if kind.bits() > 64 {
        return Err(format!("write a `{kind}` in hexadecimal, after `0x{}`", float::letter(kind)));
    }
    let (nearest, is_exact) = float::narrow(double, kind);
    if is_exact {
        return Ok(nearest.into());
    }
    let nearest = float::literal(&nearest.into(), kind);
    Err(format!("a `{kind}` cannot hold this value exactly; the nearest is `{nearest}`"))
}
