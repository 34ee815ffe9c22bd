//! Values as strings of bits, each of which may be undefined or poison.

use lowerlens_ir::ll::{ConstKind, Constant, DataLayout, Op, Type};
use num_bigint::{BigInt, BigUint};
use num_traits::ToPrimitive;

use super::{Trap, arithmetic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bit {
    Zero,
    One,
    Undef,
    Poison,
}

impl From<bool> for Bit {
    fn from(set: bool) -> Self {
        if set { Self::One } else { Self::Zero }
    }
}

impl Bit {
    /// The defined values that it may take: none for poison.
    pub fn choices(self) -> &'static [bool] {
        match self {
            Self::Zero => &[false],
            Self::One => &[true],
            Self::Undef => &[false, true],
            Self::Poison => &[],
        }
    }

    /// Whether a transformation may turn `before` into this.
    pub fn refines(self, before: Self) -> bool {
        self == before || before == Self::Poison || (before == Self::Undef && self != Self::Poison)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datum {
    /// A number or an address, least significant bit first. All or none of it is poison.
    Scalar(Vec<Bit>),
    /// Lanes, elements or fields.
    Members(Vec<Datum>),
}

impl Datum {
    pub fn scalar(mut bits: Vec<Bit>) -> Self {
        if bits.contains(&Bit::Poison) {
            bits.fill(Bit::Poison);
        }
        Self::Scalar(bits)
    }

    /// In two's complement.
    pub fn int(width: usize, value: impl Into<BigInt>) -> Self {
        let value = value.into();
        Self::Scalar((0..width as u64).map(|position| value.bit(position).into()).collect())
    }

    pub fn filled(ty: &Type, bit: Bit, layout: &DataLayout) -> Self {
        match ty.member_count() {
            Some(_) => Self::Members(members(ty).map(|ty| Self::filled(ty, bit, layout)).collect()),
            None => Self::Scalar(vec![bit; layout.size_in_bits(ty) as usize]),
        }
    }

    pub fn of(constant: &Constant, layout: &DataLayout) -> Result<Self, Trap> {
        let ty = &constant.ty;
        Ok(match &constant.kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => {
                Self::int(layout.size_in_bits(ty) as usize, bits.to_unsigned())
            }
            ConstKind::Zero => Self::filled(ty, Bit::Zero, layout),
            ConstKind::Undef => Self::filled(ty, Bit::Undef, layout),
            ConstKind::Poison => Self::filled(ty, Bit::Poison, layout),
            ConstKind::Aggregate(_) | ConstKind::Bytes(_) | ConstKind::Splat(_) => {
                let members = (0..).map_while(|index| constant.member(index));
                Self::Members(members.map(|m| Self::of(&m, layout)).collect::<Result<_, _>>()?)
            }
            ConstKind::Expr(expression) if let Op::Cast(op) = expression.op => {
                arithmetic::cast(op, &Self::of(&expression.operands[0], layout)?, ty, layout)?
            }
            _ => return Err(Trap::Unsupported("globals, and constant expressions but casts")),
        })
    }

    pub fn bits(&self) -> &[Bit] {
        if let Self::Scalar(bits) = self { bits } else { panic!("{self:?} is not a scalar") }
    }

    pub fn members(&self) -> &[Self] {
        if let Self::Members(members) = self { members } else { panic!("{self:?} is a scalar") }
    }

    pub fn member_mut(&mut self, index: usize) -> &mut Self {
        if let Self::Members(all) = self { &mut all[index] } else { panic!("it is a scalar") }
    }

    /// The number, or else the bit that an operation on it yields throughout.
    pub fn unsigned(&self) -> Result<BigInt, Bit> {
        let mut value = BigUint::ZERO;
        for (position, &bit) in (0..).zip(self.bits()) {
            match bit {
                Bit::Zero | Bit::One => value.set_bit(position, bit == Bit::One),
                Bit::Undef | Bit::Poison => return Err(bit),
            }
        }
        Ok(value.into())
    }

    pub fn signed(&self) -> Result<BigInt, Bit> {
        let sign = BigInt::from(self.bits().last() == Some(&Bit::One));
        Ok(self.unsigned()? - (sign << self.bits().len()))
    }

    /// An address, a size or a condition, which must be defined.
    pub fn concrete(&self) -> Result<u64, Trap> {
        let value = self.unsigned().ok().and_then(|value| value.to_u64());
        value.ok_or(Trap::Undefined("an address, a size or a condition is undef or poison"))
    }

    /// Applies `operation` to each lane of `operands`, or to the scalars themselves.
    pub fn lanewise<const N: usize>(
        operands: [&Self; N],
        operation: impl Fn([&Self; N]) -> Result<Self, Trap>,
    ) -> Result<Self, Trap> {
        let Self::Members(lanes) = operands[0] else { return operation(operands) };
        let results = (0..lanes.len()).map(|lane| operation(operands.map(|v| &v.members()[lane])));
        results.collect::<Result<_, _>>().map(Self::Members)
    }

    /// A scalar or a vector as one integer, as `bitcast` sees it.
    pub fn packed(&self, layout: &DataLayout) -> Vec<Bit> {
        let Self::Members(lanes) = self else { return self.bits().to_vec() };
        let mut lanes: Vec<_> = lanes.iter().map(Self::bits).collect();
        if layout.big_endian {
            lanes.reverse();
        }
        lanes.concat()
    }

    pub fn unpacked(bits: &[Bit], ty: &Type, layout: &DataLayout) -> Self {
        let width = layout.size_in_bits(ty.scalar()) as usize;
        let count = ty.member_count().unwrap_or(1) as usize;
        let mut lanes: Vec<_> = bits.chunks(width).take(count).map(Vec::from).collect();
        if layout.big_endian {
            lanes.reverse();
        }
        match ty {
            Type::Vector(_) => Self::Members(lanes.into_iter().map(Self::scalar).collect()),
            _ => Self::scalar(lanes.remove(0)),
        }
    }
}

pub fn members(ty: &Type) -> impl Iterator<Item = &Type> {
    (0..ty.member_count().unwrap_or(0)).filter_map(|index| ty.member(index))
}
