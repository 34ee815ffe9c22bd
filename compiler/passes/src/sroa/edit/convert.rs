//! Reading a value's bytes as another type, and moving parts into and out of integers and vectors.

use std::ops::Range;

use lowerlens_ir::ll::{
    BinaryOp, Bits, CastOp, ConstKind, Constant, DataLayout, InstData, Op, Type, Value,
};
use num_bigint::BigUint;

use super::Builder;

/// Which types are the same bits under another name.
#[derive(Clone, Copy)]
pub struct Conversions<'a> {
    pub layout: &'a DataLayout,
    /// Known when the function's `vscale_range` allows one value.
    pub vscale: Option<u64>,
}

impl Conversions<'_> {
    /// The same rules, under which no scalable vector is a fixed one.
    pub fn fixed(self) -> Self {
        Self { vscale: None, ..self }
    }

    pub fn allows(self, from: &Type, to: &Type) -> bool {
        if from == to {
            return true;
        }
        if !(from.is_single_value() && to.is_single_value()) || (from.is_int() && to.is_int()) {
            return false;
        }
        let layout = self.layout;
        let (from_bits, to_bits) = (layout.size_in_bits(from), layout.size_in_bits(to));
        let fits = |scalable: &Type, bits: u64, fixed: &Type, fixed_bits: u64| {
            let (scalable, fixed) = (self.as_numbers(scalable), self.as_numbers(fixed));
            fixed.is_vector()
                && with_lanes_of(&scalable, &fixed).is_some()
                && self.vscale.is_some_and(|vscale| bits.saturating_mul(vscale) == fixed_bits)
        };
        let same_size = match (from.is_scalable(), to.is_scalable()) {
            (true, false) => fits(from, from_bits, to, to_bits),
            (false, true) => fits(to, to_bits, from, from_bits),
            _ => from_bits == to_bits,
        };
        let is_integral = |space: &u32| !layout.is_non_integral(*space);
        same_size
            && match (from.scalar(), to.scalar()) {
                (Type::Ptr(a), Type::Ptr(b)) => {
                    let same_width = layout.pointer_bits(*a) == layout.pointer_bits(*b);
                    a == b || (is_integral(a) && is_integral(b) && same_width)
                }
                (Type::Ptr(space), other) | (other, Type::Ptr(space)) => {
                    other.is_int() && is_integral(space)
                }
                (Type::Target(_), _) | (_, Type::Target(_)) => false,
                _ => true,
            }
    }

    /// `ty` with integers in the place of its pointers.
    fn as_numbers(self, ty: &Type) -> Type {
        match ty.address_space() {
            Some(space) => ty.with_scalar(Type::Int(self.layout.pointer_bits(space))),
            None => ty.clone(),
        }
    }
}

/// The scalable vector that is as large as `scalable` and has the lanes of `fixed`.
fn with_lanes_of(scalable: &Type, fixed: &Type) -> Option<Type> {
    let (bits, lane) = (scalable.primitive_bits()?, fixed.scalar().primitive_bits()?);
    (bits % lane == 0).then(|| Type::scalable_vector(fixed.scalar().clone(), (bits / lane) as u32))
}

impl Builder<'_, '_> {
    /// `value` as a `to`, which `Conversions::allows`.
    pub fn convert(&mut self, value: Value, to: &Type) -> Value {
        let from = self.type_of(value);
        if from.address_space() == to.address_space() {
            return self.reinterpret(value, to);
        }
        let rules = Conversions { layout: self.body.layout, vscale: None };
        let numbers = self.cast(CastOp::PtrToInt, value, &rules.as_numbers(&from), "");
        let numbers = self.reinterpret(numbers, &rules.as_numbers(to));
        self.cast(CastOp::IntToPtr, numbers, to, "")
    }

    /// A `bitcast`, which between a fixed and a scalable vector takes an intrinsic as well.
    fn reinterpret(&mut self, value: Value, to: &Type) -> Value {
        let from = self.type_of(value);
        if from.is_scalable() == to.is_scalable() {
            return self.cast(CastOp::BitCast, value, to, "");
        }
        let start = self.int(64, 0);
        if to.is_scalable() {
            let via = with_lanes_of(to, &from).unwrap_or_else(|| to.clone());
            let args = [self.body.constant(Constant::poison(via.clone())), value, start];
            let wide = self.intrinsic("llvm.vector.insert", &[via.clone(), from], via, &args);
            self.cast(CastOp::BitCast, wide.into(), to, "")
        } else {
            let via = with_lanes_of(&from, to).unwrap_or(from);
            let args = [self.cast(CastOp::BitCast, value, &via, ""), start];
            self.intrinsic("llvm.vector.extract", &[to.clone(), via], to.clone(), &args).into()
        }
    }

    /// The bit of `whole` at which a `part` starts that lies `offset` bytes into it in memory.
    fn shift_for(&self, whole: &Type, part: &Type, offset: u64) -> u64 {
        let layout = self.body.layout;
        let after = layout.store_size(whole).saturating_sub(layout.store_size(part) + offset);
        8 * if layout.big_endian { after } else { offset }
    }

    pub fn shift(&mut self, op: BinaryOp, value: Value, by: u64, name: &str) -> Value {
        if by == 0 {
            return value;
        }
        let amount = self.int(self.body.type_of(value).int_bits().unwrap_or(64), by);
        self.binary(op, value, amount, name)
    }

    /// The `part` at byte `offset` of an integer.
    pub fn extract_int(&mut self, whole: Value, part: &Type, offset: u64) -> Value {
        let by = self.shift_for(self.body.type_of(whole), part, offset);
        let low = self.shift(BinaryOp::LShr, whole, by, "extract.shift");
        self.cast(CastOp::Trunc, low, part, "extract.trunc")
    }

    /// The integer `whole` with `part` at byte `offset`.
    pub fn insert_int(&mut self, whole: Value, part: Value, offset: u64) -> Value {
        let (ty, part_ty) = (self.type_of(whole), self.type_of(part));
        if ty == part_ty {
            return part;
        }
        let by = self.shift_for(&ty, &part_ty, offset);
        let wide = self.cast(CastOp::ZExt, part, &ty, "insert.ext");
        let placed = self.shift(BinaryOp::Shl, wide, by, "insert.shift");
        let ones = |ty: &Type| (BigUint::from(1u8) << ty.int_bits().unwrap_or(0)) - 1u8;
        let mask = self.number(&ty, ones(&ty) ^ (ones(&part_ty) << by));
        let rest = self.binary(BinaryOp::And, whole, mask, "insert.mask");
        self.binary(BinaryOp::Or, rest, placed, "insert.insert")
    }

    fn number(&mut self, ty: &Type, value: BigUint) -> Value {
        let bits = Bits::wrap_big(&value.into(), ty.int_bits().unwrap_or(0));
        self.body.constant(Constant { ty: ty.clone(), kind: ConstKind::Int(bits) })
    }

    /// The integer whose `count` bytes are all `byte`.
    pub fn splat_int(&mut self, byte: Value, count: u64) -> Value {
        if count == 1 {
            return byte;
        }
        let ty = Type::Int(8 * count as u32);
        let wide = self.cast(CastOp::ZExt, byte, &ty, "zext");
        let ones = self.number(&ty, BigUint::from_bytes_le(&vec![1; count as usize]));
        self.binary(BinaryOp::Mul, wide, ones, "isplat")
    }

    pub fn splat_vector(&mut self, element: Value, count: u32) -> Value {
        let empty = Constant::poison(Type::vector(self.type_of(element), count));
        let ty = empty.ty.clone();
        let operands = [self.body.constant(empty), element, self.int(64, 0)];
        let first =
            self.value(InstData::new(Op::InsertElement, ty, operands), "vsplat.splatinsert");
        self.shuffle(first, None, (0..count).map(|_| Some(0)), "vsplat.splat")
    }

    /// Some lanes of a vector: a scalar if there is one and the vector has more.
    pub fn extract_lanes(&mut self, whole: Value, lanes: Range<u32>) -> Value {
        let ty = self.type_of(whole);
        match lanes.len() {
            count if ty.member_count() == Some(count as u64) => whole,
            1 => {
                let operands = [whole, self.int(32, lanes.start.into())];
                let data = InstData::new(Op::ExtractElement, ty.scalar().clone(), operands);
                self.value(data, "vec.extract")
            }
            _ => self.shuffle(whole, None, lanes.map(Some), "vec.extract"),
        }
    }

    /// The vector `whole` with the scalar or vector `part` from lane `start` on.
    pub fn insert_lanes(&mut self, whole: Value, part: Value, start: u32) -> Value {
        let ty = self.type_of(whole);
        let all = 0..ty.lanes().map_or(0, |(count, _)| count);
        let Some((count, _)) = self.body.type_of(part).lanes() else {
            let operands = [whole, part, self.int(32, start.into())];
            return self.value(InstData::new(Op::InsertElement, ty, operands), "vec.insert");
        };
        if count == all.end {
            return part;
        }
        let source = |lane: u32| lane.checked_sub(start).filter(|&from| from < count);
        let wide = self.shuffle(part, None, all.clone().map(source), "vec.expand");
        let is_new = all.map(|lane| Constant::int(1, source(lane).is_some().into())).collect();
        let condition = self.vector(is_new);
        let blend = self.select([condition, wide, whole], "vecblend");
        self.weigh(blend, None);
        blend
    }
}
