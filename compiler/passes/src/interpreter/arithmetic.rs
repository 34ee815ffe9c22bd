//! Casts, and integer operations on one lane.

use std::cmp::Ordering;

use lowerlens_ir::ll::{BinaryOp, CastOp, DataLayout, Flags, IntPredicate, Type};
use num_bigint::BigInt;
use num_traits::{ToPrimitive, Zero};

use super::Trap;
use super::value::{Bit, Datum};

/// Both numbers, or the bit that fills a result computed from them.
fn both(left: &Datum, right: &Datum, signed: bool) -> Result<(BigInt, BigInt), Bit> {
    let read = if signed { Datum::signed } else { Datum::unsigned };
    match (read(left), read(right)) {
        (_, Err(Bit::Poison)) => Err(Bit::Poison),
        (left, right) => Ok((left?, right?)),
    }
}

pub fn binary(op: BinaryOp, flags: Flags, left: &Datum, right: &Datum) -> Result<Datum, Trap> {
    use BinaryOp::*;
    let width = left.bits().len();
    let filled = |bit| Datum::Scalar(vec![bit; width]);
    let exact: fn(BigInt, BigInt) -> BigInt = match op {
        And => return Ok(bitwise(left, right, |a, b| a & b)),
        Or => return Ok(bitwise(left, right, |a, b| a | b)),
        Xor => return Ok(bitwise(left, right, |a, b| a ^ b)),
        Shl | LShr | AShr => return Ok(shift(op, left, right).unwrap_or_else(filled)),
        Add => |a, b| a + b,
        Sub => |a, b| a - b,
        Mul => |a, b| a * b,
        UDiv | SDiv | URem | SRem if right.unsigned().ok().is_none_or(|b| b.is_zero()) => {
            return Err(Trap::Undefined("a divisor may be zero"));
        }
        UDiv | SDiv => |a, b| a / b,
        URem | SRem => |a, b| a % b,
        FAdd | FSub | FMul | FDiv | FRem => return Err(Trap::Unsupported("floating point")),
    };
    let in_full = |signed| both(left, right, signed).map(|(a, b)| exact(a, b));
    let result = in_full(matches!(op, SDiv | SRem)).map_or_else(filled, |v| Datum::int(width, v));
    let wraps = (flags.contains(Flags::NUW) && in_full(false) != result.unsigned())
        || (flags.contains(Flags::NSW) && in_full(true) != result.signed());
    Ok(if wraps { filled(Bit::Poison) } else { result })
}

fn bitwise(left: &Datum, right: &Datum, op: fn(bool, bool) -> bool) -> Datum {
    let bits = left.bits().iter().zip(right.bits()).map(|(a, b)| {
        let results = a.choices().iter().flat_map(|&a| b.choices().iter().map(move |&b| op(a, b)));
        let merged = results.map(Bit::from).reduce(|a, b| if a == b { a } else { Bit::Undef });
        merged.unwrap_or(Bit::Poison)
    });
    Datum::scalar(bits.collect())
}

fn shift(op: BinaryOp, value: &Datum, amount: &Datum) -> Result<Datum, Bit> {
    let bits = value.bits();
    let amount = amount.unsigned()?.to_usize().filter(|&amount| amount < bits.len());
    let amount = amount.ok_or(Bit::Poison)?;
    let incoming =
        vec![if op == BinaryOp::AShr { bits[bits.len() - 1] } else { Bit::Zero }; amount];
    Ok(Datum::scalar(match op {
        BinaryOp::Shl => [&incoming, &bits[..bits.len() - amount]].concat(),
        _ => [&bits[amount..], &incoming].concat(),
    }))
}

pub fn compare(predicate: IntPredicate, left: &Datum, right: &Datum) -> Datum {
    use IntPredicate::*;
    let holds = match predicate {
        Eq => Ordering::is_eq,
        Ne => Ordering::is_ne,
        Ugt | Sgt => Ordering::is_gt,
        Uge | Sge => Ordering::is_ge,
        Ult | Slt => Ordering::is_lt,
        Ule | Sle => Ordering::is_le,
    };
    let numbers = both(left, right, matches!(predicate, Sgt | Sge | Slt | Sle));
    Datum::Scalar(vec![numbers.map_or_else(|bit| bit, |(a, b)| holds(a.cmp(&b)).into())])
}

pub fn cast(op: CastOp, value: &Datum, to: &Type, layout: &DataLayout) -> Result<Datum, Trap> {
    if op == CastOp::BitCast {
        return Ok(Datum::unpacked(&value.packed(layout), to, layout));
    }
    Datum::lanewise([value], |[lane]| resize(op, lane, layout.size_in_bits(to.scalar()) as usize))
}

fn resize(op: CastOp, value: &Datum, width: usize) -> Result<Datum, Trap> {
    use CastOp::*;
    let mut bits = value.bits().to_vec();
    match op {
        SExt => bits.resize(width, bits[bits.len() - 1]),
        Trunc | ZExt | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast => {
            bits.resize(width, Bit::Zero)
        }
        _ => return Err(Trap::Unsupported("floating point")),
    }
    Ok(Datum::scalar(bits))
}
