//! Constants, as written: nothing here folds.

use std::sync::Arc;

use lowerlens_syntax::Name;
use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{One, ToPrimitive};

use super::instruction::{Flags, Op};
use super::text::Quoted;
use super::types::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstKind {
    Int(Bits),
    /// The bits that a `bitcast` to an integer would give.
    Float(Bits),
    /// `null`, `none`, or the `zeroinitializer` of anything but a number.
    Zero,
    Undef,
    Poison,
    /// The address of a function, variable, alias or ifunc.
    Global(Name),
    /// The members of a struct, array or vector.
    Aggregate(Arc<[Constant]>),
    /// `c"..."`
    Bytes(Arc<[u8]>),
    Splat(Arc<Constant>),
    Expr(Arc<ConstExpr>),
    /// The function and its block.
    BlockAddress(Arc<(Name, Name)>),
    DsoLocalEquivalent(Name),
    NoCfi(Name),
    PtrAuth(Arc<[Constant]>),
    /// Only ever a callee.
    InlineAsm(Arc<InlineAsm>),
    /// Stands for an operand about which an error was reported.
    Invalid,
}

/// An instruction's operation on constants, with the operands in the same order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstExpr {
    pub op: Op,
    pub flags: Flags,
    pub operands: Box<[Constant]>,
    /// The `inrange(start, end)` of a `getelementptr`.
    pub in_range: Option<(BigInt, BigInt)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub text: Quoted,
    pub constraints: Quoted,
    pub side_effect: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub unwind: bool,
}

/// The bits of a number, zero-extended. Its type knows the width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bits(Repr);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Repr {
    Small(u64),
    /// Never a value that fits `Small`, so that equal values are equal.
    Large(Arc<BigUint>),
}

impl From<u64> for Bits {
    fn from(value: u64) -> Self {
        Self(Repr::Small(value))
    }
}

impl From<BigUint> for Bits {
    fn from(value: BigUint) -> Self {
        Self(value.to_u64().map_or_else(|| Repr::Large(Arc::new(value)), Repr::Small))
    }
}

impl Bits {
    /// `value` in two's complement, cut to `width` bits.
    pub fn wrap(value: i128, width: u32) -> Self {
        match width {
            0..64 => (value as u64 & ((1 << width) - 1)).into(),
            64 => (value as u64).into(),
            _ => Self::wrap_big(&value.into(), width),
        }
    }

    pub fn wrap_big(value: &BigInt, width: u32) -> Self {
        if value.sign() != Sign::Minus && value.bits() <= width.into() {
            return value.magnitude().clone().into();
        }
        (value & ((BigInt::one() << width) - 1u8)).into_parts().1.into()
    }

    pub fn to_u64(&self) -> Option<u64> {
        if let Repr::Small(value) = self.0 { Some(value) } else { None }
    }

    /// The value of `width` bits read as signed, if it fits.
    pub fn to_i64(&self, width: u32) -> Option<i64> {
        match (self.to_u64(), width) {
            (Some(value), 1..=64) => Some((value << (64 - width)) as i64 >> (64 - width)),
            _ => self.to_signed(width).to_i64(),
        }
    }

    pub fn to_unsigned(&self) -> BigUint {
        match &self.0 {
            Repr::Small(value) => (*value).into(),
            Repr::Large(value) => (**value).clone(),
        }
    }

    pub fn to_signed(&self, width: u32) -> BigInt {
        let value = BigInt::from(self.to_unsigned());
        if width > 0 && value.bit((width - 1).into()) {
            value - (BigInt::one() << width)
        } else {
            value
        }
    }
}

impl Constant {
    /// An integer of `width` bits, in two's complement.
    pub fn int(width: u32, value: i128) -> Self {
        Self { ty: Type::Int(width), kind: ConstKind::Int(Bits::wrap(value, width)) }
    }

    /// The all-zero value of any type.
    pub fn zero(ty: Type) -> Self {
        let kind = match ty {
            Type::Int(_) => ConstKind::Int(0.into()),
            Type::Float(_) => ConstKind::Float(0.into()),
            _ => ConstKind::Zero,
        };
        Self { ty, kind }
    }

    pub fn undef(ty: Type) -> Self {
        Self { ty, kind: ConstKind::Undef }
    }

    pub fn poison(ty: Type) -> Self {
        Self { ty, kind: ConstKind::Poison }
    }

    /// An integer's value, read as unsigned.
    pub fn as_u64(&self) -> Option<u64> {
        if let ConstKind::Int(bits) = &self.kind { bits.to_u64() } else { None }
    }

    /// An integer's value, read as signed.
    pub fn as_i64(&self) -> Option<i64> {
        if let ConstKind::Int(bits) = &self.kind { bits.to_i64(self.ty.int_bits()?) } else { None }
    }

    pub fn as_global(&self) -> Option<&Name> {
        if let ConstKind::Global(name) = &self.kind { Some(name) } else { None }
    }

    pub fn is_undef_or_poison(&self) -> bool {
        matches!(self.kind, ConstKind::Undef | ConstKind::Poison)
    }

    /// Whether every bit is zero, however it is spelled.
    pub fn is_zero(&self) -> bool {
        match &self.kind {
            ConstKind::Zero => true,
            ConstKind::Int(bits) | ConstKind::Float(bits) => bits.to_u64() == Some(0),
            ConstKind::Aggregate(members) => members.iter().all(Self::is_zero),
            ConstKind::Bytes(bytes) => bytes.iter().all(|&byte| byte == 0),
            ConstKind::Splat(element) => element.is_zero(),
            _ => false,
        }
    }

    /// A field, element or lane, however the whole is spelled.
    pub fn member(&self, index: u64) -> Option<Self> {
        if index >= self.ty.member_count()? {
            return None;
        }
        let ty = self.ty.member(index)?.clone();
        match &self.kind {
            ConstKind::Zero => Some(Self::zero(ty)),
            ConstKind::Undef | ConstKind::Poison => Some(Self { ty, kind: self.kind.clone() }),
            ConstKind::Aggregate(members) => members.get(index as usize).cloned(),
            ConstKind::Bytes(bytes) => Some(Self::int(8, (*bytes.get(index as usize)?).into())),
            ConstKind::Splat(element) => Some((**element).clone()),
            _ => None,
        }
    }

    /// The value in every lane of a vector; a scalar itself.
    pub fn splat_value(&self) -> Option<Self> {
        match &self.kind {
            _ if !self.ty.is_vector() => Some(self.clone()),
            ConstKind::Aggregate(lanes) if lanes.iter().any(|lane| *lane != lanes[0]) => None,
            _ => self.member(0),
        }
    }
}
