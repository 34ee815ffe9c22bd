//! Integers of a fixed width.

use std::fmt;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{One, ToPrimitive, Zero};

/// An integer of `width` bits, neither signed nor unsigned. It is printed as signed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Int {
    width: u32,
    bits: BigUint,
}

fn mask(width: u32) -> BigUint {
    match width {
        0 => BigUint::ZERO,
        1..=128 => (u128::MAX >> (128 - width)).into(),
        _ => (BigUint::one() << width) - 1u8,
    }
}

impl Int {
    /// The low `width` bits of `value` in two's complement.
    pub fn new(width: u32, value: impl Into<BigInt>) -> Self {
        let (sign, mut bits) = value.into().into_parts();
        if bits.bits() > u64::from(width) {
            bits &= mask(width);
        }
        if sign == Sign::Minus && !bits.is_zero() {
            bits = (bits ^ mask(width)) + 1u8;
        }
        Self { width, bits }
    }

    /// The integer whose low `count` bits are set.
    pub fn low_bits(width: u32, count: u32) -> Self {
        Self { width, bits: mask(count.min(width)) }
    }

    /// The integer in which only bit `index` is set.
    pub fn bit(width: u32, index: u32) -> Self {
        Self::new(width, BigUint::one() << index)
    }

    pub fn signed_min(width: u32) -> Self {
        Self::bit(width, width - 1)
    }

    pub fn signed_max(width: u32) -> Self {
        Self::low_bits(width, width - 1)
    }

    pub fn width(&self) -> u32 {
        self.width
    }

    pub fn magnitude(&self) -> &BigUint {
        &self.bits
    }

    pub fn unsigned(&self) -> BigInt {
        self.bits.clone().into()
    }

    pub fn signed(&self) -> BigInt {
        if self.is_negative() {
            self.unsigned() - (BigInt::one() << self.width)
        } else {
            self.unsigned()
        }
    }

    pub fn to_u128(&self) -> Option<u128> {
        self.bits.to_u128()
    }

    pub fn to_u32(&self) -> Option<u32> {
        self.bits.to_u32()
    }

    pub fn is_zero(&self) -> bool {
        self.bits.is_zero()
    }

    pub fn is_one(&self) -> bool {
        self.bits.is_one()
    }

    pub fn is_all_ones(&self) -> bool {
        self.bits.trailing_ones() == u64::from(self.width)
    }

    pub fn is_negative(&self) -> bool {
        self.width != 0 && self.bits.bit(u64::from(self.width) - 1)
    }

    /// The exponent, if this is a power of two.
    pub fn log2(&self) -> Option<u32> {
        (self.bits.count_ones() == 1).then(|| self.trailing_zeros())
    }

    pub fn leading_zeros(&self) -> u32 {
        self.width - self.bits.bits() as u32
    }

    pub fn trailing_zeros(&self) -> u32 {
        self.bits.trailing_zeros().map_or(self.width, |count| count as u32)
    }

    pub fn not(&self) -> Self {
        Self { width: self.width, bits: &self.bits ^ mask(self.width) }
    }

    /// The `width` bits from `offset` up, with zeros past the top.
    pub fn extract(&self, offset: u32, width: u32) -> Self {
        Self::new(width, &self.bits >> offset)
    }

    /// Truncates, or extends with copies of the sign.
    pub fn sign_resize(&self, width: u32) -> Self {
        Self::new(width, self.signed())
    }

    /// This integer with `high` above it.
    pub fn concat(&self, high: &Self) -> Self {
        Self { width: self.width + high.width, bits: &self.bits | (&high.bits << self.width) }
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bits.to_i64() {
            Some(small) if !self.is_negative() => small.fmt(f),
            _ => self.signed().fmt(f),
        }
    }
}
