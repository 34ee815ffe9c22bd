//! Sets of the bits of one lane, for the analyses. Unlike an `Int`, they never allocate.

use std::ops;

use lowerlens_ir::dag::Int;
use num_bigint::BigInt;

/// The widest lane that a mask covers.
pub(super) const MASK_BITS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mask {
    low: u128,
    high: u128,
}

/// The mask of the low `count` bits.
#[inline]
pub(super) fn low(count: u32) -> Mask {
    static LOW: [Mask; MASK_BITS as usize + 1] = {
        let (mut table, mut count) = ([Mask::NONE; _], 0u32);
        while count <= MASK_BITS {
            let high = !u128::MAX.unbounded_shl(count.saturating_sub(128));
            table[count as usize] = Mask { low: !u128::MAX.unbounded_shl(count), high };
            count += 1;
        }
        table
    };
    LOW[count.min(MASK_BITS) as usize]
}

impl Mask {
    pub const NONE: Self = Self { low: 0, high: 0 };
    pub const ALL: Self = Self { low: u128::MAX, high: u128::MAX };

    /// `None` if the integer's type is too wide.
    pub fn of(int: &Int) -> Option<Self> {
        let mut digits = int.magnitude().iter_u64_digits().map(u128::from);
        let mut half = || digits.next().unwrap_or(0) | digits.next().unwrap_or(0) << 64;
        (int.width() <= MASK_BITS).then(|| Self { low: half(), high: half() })
    }

    pub fn bit(index: u32) -> Self {
        low(1) << index
    }

    pub fn has(self, index: u32) -> bool {
        (self >> index).low & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn is_within(self, other: Self) -> bool {
        (self & !other).is_empty()
    }

    /// How many low bits hold all that are set.
    pub fn active_bits(self) -> u32 {
        match self.high {
            0 => 128 - self.low.leading_zeros(),
            high => 256 - high.leading_zeros(),
        }
    }

    pub fn trailing_ones(self) -> u32 {
        match self.low {
            u128::MAX => 128 + self.high.trailing_ones(),
            low => low.trailing_ones(),
        }
    }

    /// As a number, or the greatest if it is greater.
    pub fn saturated(self) -> u128 {
        if self.high == 0 { self.low } else { u128::MAX }
    }

    /// As numbers, wrapping.
    pub fn add(self, other: Self, carry: bool) -> Self {
        let (low, carry) = self.low.carrying_add(other.low, carry);
        Self { low, high: self.high.carrying_add(other.high, carry).0 }
    }
}

impl From<Mask> for BigInt {
    fn from(mask: Mask) -> Self {
        if mask.high == 0 { mask.low.into() } else { (Self::from(mask.high) << 128u8) + mask.low }
    }
}

macro_rules! bitwise {
    ($($name:ident $method:ident),*) => {$(
        impl ops::$name for Mask {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self { low: self.low.$method(other.low), high: self.high.$method(other.high) }
            }
        }
    )*};
}

bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl ops::Not for Mask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        self ^ Self::ALL
    }
}

/// By any amount.
impl ops::Shl<u32> for Mask {
    type Output = Self;

    #[inline]
    fn shl(self, by: u32) -> Self {
        match by {
            ..128 => Self {
                low: self.low << by,
                high: self.high << by | self.low.unbounded_shr(128 - by),
            },
            _ => Self { low: 0, high: self.low.unbounded_shl(by - 128) },
        }
    }
}

/// By any amount.
impl ops::Shr<u32> for Mask {
    type Output = Self;

    #[inline]
    fn shr(self, by: u32) -> Self {
        match by {
            ..128 => Self {
                low: self.low >> by | self.high.unbounded_shl(128 - by),
                high: self.high >> by,
            },
            _ => Self { low: self.high.unbounded_shr(by - 128), high: 0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_compute_as_integers_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        let wrapped = |number: BigInt| Mask::of(&Int::new(MASK_BITS, number)).unwrap();
        for by in 0..300 {
            let [a, b] = [0; 2].map(|_| Mask { low: rng.u128(..), high: rng.u128(..) } >> (by / 2));
            let [x, y] = [a, b].map(BigInt::from);
            assert_eq!(a << by, wrapped(&x << by));
            assert_eq!(a >> by, wrapped(&x >> by));
            assert_eq!(a.add(b, true), wrapped(&x + y + 1));
            assert_eq!(u64::from(a.active_bits()), x.bits());
            assert_eq!(low(by).trailing_ones(), by.min(MASK_BITS));
        }
    }
}
