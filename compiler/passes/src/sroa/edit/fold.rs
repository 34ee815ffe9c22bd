//! Folds the instructions that SROA makes, exactly as far as LLVM's IR builder does: with no data
//! layout, and into a constant expression where one exists for the operation.

use std::sync::Arc;

use lowerlens_ir::ll::{
    BinaryOp, Bits, CastOp, ConstExpr, ConstKind, Constant, Flags, FloatKind, InstData, Op, Type,
};
use num_bigint::BigUint;

/// Aggregates are rebuilt member by member, so larger ones are left alone.
const MAX_MEMBERS: u64 = 1 << 16;

pub fn instruction(data: &InstData, operands: &[&Constant]) -> Option<Constant> {
    let ty = &data.ty;
    let unfolded = || expression(data.op.clone(), data.flags, ty, operands);
    match (&data.op, operands) {
        (&Op::Cast(op), [value]) => cast(op, value, ty),
        (&Op::Binary(op), [left, right]) => binary(op, left, right),
        (Op::GetElementPtr(_), [base, indices @ ..]) => {
            let stays = |index: &&Constant| index.is_zero() || index.is_undef_or_poison();
            let is_same = base.is_undef_or_poison() || indices.iter().all(stays);
            Some(if is_same { (*base).clone() } else { unfolded() })
        }
        (Op::ExtractValue(path), [whole]) => {
            path.iter().try_fold((*whole).clone(), |whole, &index| whole.member(index.into()))
        }
        (Op::ExtractElement, [whole, index]) => Some(lane(whole, index.as_u64()? as u32)),
        (Op::InsertElement, [whole, element, index]) => {
            let index = index.as_u64()? as u32;
            let pick = |at| if at == index { (*element).clone() } else { lane(whole, at) };
            Some(vector(lane_numbers(ty)?.map(pick).collect()))
        }
        (Op::ShuffleVector, [left, right, mask]) => {
            let count = left.ty.lanes()?.0;
            let pick = |at| match lane(mask, at).as_u64().map(|from| from as u32) {
                None => Constant::undef(ty.scalar().clone()),
                Some(from) if from < count => lane(left, from),
                Some(from) => lane(right, from - count),
            };
            Some(vector(lane_numbers(ty)?.map(pick).collect()))
        }
        (Op::Select, [condition, then, other]) => select(condition, then, other),
        _ => None,
    }
}

fn expression(op: Op, flags: Flags, ty: &Type, operands: &[&Constant]) -> Constant {
    let operands = operands.iter().copied().cloned().collect();
    let kind = ConstKind::Expr(Arc::new(ConstExpr { op, flags, operands, in_range: None }));
    Constant { ty: ty.clone(), kind }
}

fn lane_numbers(ty: &Type) -> Option<std::ops::Range<u32>> {
    let (count, scalable) = ty.lanes()?;
    (!scalable && u64::from(count) <= MAX_MEMBERS).then_some(0..count)
}

fn lane(whole: &Constant, index: u32) -> Constant {
    whole.member(index.into()).unwrap_or_else(|| {
        let operands = [whole, &Constant::int(32, index.into())];
        expression(Op::ExtractElement, Flags::empty(), whole.ty.scalar(), &operands)
    })
}

/// The vector of these lanes, of which there is at least one, in LLVM's shortest spelling.
pub fn vector(lanes: Vec<Constant>) -> Constant {
    let first = &lanes[0];
    let ty = Type::vector(first.ty.clone(), lanes.len() as u32);
    let kind = match first.kind {
        _ if lanes.iter().any(|lane| lane != first) => ConstKind::Aggregate(lanes.into()),
        _ if first.is_zero() => ConstKind::Zero,
        ConstKind::Undef | ConstKind::Poison => first.kind.clone(),
        ConstKind::Int(_) | ConstKind::Float(_) => ConstKind::Splat(Arc::new(first.clone())),
        _ => ConstKind::Aggregate(lanes.into()),
    };
    Constant { ty, kind }
}

fn bits_of(constant: &Constant) -> Option<&Bits> {
    match &constant.kind {
        ConstKind::Int(bits) | ConstKind::Float(bits) => Some(bits),
        _ => None,
    }
}

/// The number of type `ty` whose bits are the low ones of `value`.
fn number(ty: &Type, value: BigUint) -> Option<Constant> {
    let bits = Bits::wrap_big(&value.into(), ty.primitive_bits()? as u32);
    let kind = if ty.is_int() { ConstKind::Int(bits) } else { ConstKind::Float(bits) };
    Some(Constant { ty: ty.clone(), kind })
}

fn all_ones(ty: &Type) -> Option<Constant> {
    let element = ty.scalar();
    let ones = number(element, (BigUint::from(1u8) << element.primitive_bits()?) - 1u8)?;
    if !ty.is_vector() {
        return Some(ones);
    }
    Some(Constant { ty: ty.clone(), kind: ConstKind::Splat(Arc::new(ones)) })
}

fn is_all_ones(constant: &Constant) -> bool {
    let lane = constant.splat_value();
    lane.is_some_and(|lane| all_ones(&lane.ty).is_some_and(|ones| ones == lane))
}

fn cast(op: CastOp, value: &Constant, ty: &Type) -> Option<Constant> {
    match (&value.kind, op) {
        _ if value.ty == *ty => return Some(value.clone()),
        (ConstKind::Undef, CastOp::ZExt) => return Some(Constant::zero(ty.clone())),
        (ConstKind::Undef | ConstKind::Poison, _) => {
            return Some(Constant { ty: ty.clone(), kind: value.kind.clone() });
        }
        _ if value.is_zero() && op != CastOp::AddrSpaceCast => {
            return Some(Constant::zero(ty.clone()));
        }
        (ConstKind::Int(bits), CastOp::ZExt | CastOp::Trunc) => {
            return number(ty, bits.to_unsigned());
        }
        (ConstKind::Expr(inner), _) => {
            if let (&Op::Cast(first), [source]) = (&inner.op, &*inner.operands)
                && let Some(both) = combined(first, op, &source.ty, &value.ty, ty)
            {
                return cast(both, source, ty);
            }
        }
        (ConstKind::Aggregate(_) | ConstKind::Splat(_), _) if value.ty.lanes() == ty.lanes() => {
            if let Some(lanes) = lane_numbers(ty) {
                let lanes = lanes.map(|at| cast(op, &lane(value, at), ty.scalar()));
                return lanes.collect::<Option<_>>().map(vector);
            }
        }
        _ => {}
    }
    if op == CastOp::BitCast
        && let Some(folded) = bit_cast(value, ty)
    {
        return Some(folded);
    }
    (op != CastOp::ZExt).then(|| expression(Op::Cast(op), Flags::empty(), ty, &[value]))
}

/// The one cast that does what `first` and then `second` do.
fn combined(first: CastOp, second: CastOp, from: &Type, via: &Type, to: &Type) -> Option<CastOp> {
    use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToInt, Trunc};
    let keeps_shape = from.is_vector() == via.is_vector() && via.is_vector() == to.is_vector();
    match (first, second) {
        (BitCast, BitCast) | (Trunc, Trunc) | (AddrSpaceCast, AddrSpaceCast) => Some(first),
        (PtrToInt, Trunc) => Some(PtrToInt),
        (BitCast, Trunc | IntToPtr) if keeps_shape && from.is_int() => Some(second),
        _ => None,
    }
}

fn bit_cast(value: &Constant, ty: &Type) -> Option<Constant> {
    if is_all_ones(value) {
        return all_ones(ty);
    }
    let bits = bits_of(value)?;
    if ty.is_vector() {
        return cast(CastOp::BitCast, &vector(vec![value.clone()]), ty);
    }
    // The order of a `ppc_fp128`'s halves depends on the target.
    let pair = Type::Float(FloatKind::PpcFp128);
    if *ty == pair || value.ty == pair || ty.is_int() == value.ty.is_int() {
        return None;
    }
    number(ty, bits.to_unsigned())
}

fn binary(op: BinaryOp, left: &Constant, right: &Constant) -> Option<Constant> {
    use BinaryOp::{And, LShr, Mul, Or, Shl};
    let ty = &left.ty;
    let is_identity = |side: &Constant| match op {
        And => is_all_ones(side),
        Mul => side.as_u64() == Some(1),
        _ => side.is_zero(),
    };
    if is_identity(right) {
        return Some(left.clone());
    }
    if is_identity(left) && !matches!(op, Shl | LShr) {
        return Some(right.clone());
    }
    let absorbing = || if op == Or { all_ones(ty) } else { Some(Constant::zero(ty.clone())) };
    match (&left.kind, &right.kind) {
        (ConstKind::Poison, _) | (_, ConstKind::Poison) => Some(Constant::poison(ty.clone())),
        (ConstKind::Undef, ConstKind::Undef) => Some(left.clone()),
        (ConstKind::Undef, _) | (_, ConstKind::Undef) => absorbing(),
        (ConstKind::Int(a), ConstKind::Int(b)) => {
            let value = match op {
                And => a.to_unsigned() & b.to_unsigned(),
                Or => a.to_unsigned() | b.to_unsigned(),
                Mul => a.to_unsigned() * b.to_unsigned(),
                Shl => a.to_unsigned() << b.to_u64()?,
                LShr => a.to_unsigned() >> b.to_u64()?,
                _ => return None,
            };
            number(ty, value)
        }
        _ => absorbing().filter(|all| !matches!(op, Shl | LShr) && (all == left || all == right)),
    }
}

fn select(condition: &Constant, then: &Constant, other: &Constant) -> Option<Constant> {
    if let Some(lanes) = lane_numbers(&condition.ty) {
        let lanes = lanes.map(|at| select(&lane(condition, at), &lane(then, at), &lane(other, at)));
        return lanes.collect::<Option<_>>().map(vector);
    }
    Some(if condition.as_u64()? == 0 { other.clone() } else { then.clone() })
}
