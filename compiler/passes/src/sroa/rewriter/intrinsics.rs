//! `memset`, `memcpy`, `memmove` and lifetime markers.

use lowerlens_ir::ll::{Align, AttrArg, AttrKind, Inst, Type, Use, Value};

use super::Rewriter;
use crate::sroa::debug::{self, Written};
use crate::sroa::shape::Mode;
use crate::sroa::story::Obstacle;
use crate::sroa::tags;

/// The operand that holds a memory intrinsic's length.
const LENGTH: usize = 2;

/// A pointer, and what is known of its alignment.
type Place = (Value, Align);

impl Rewriter<'_, '_> {
    pub(super) fn lifetime(&mut self) -> Result<(), Obstacle> {
        self.dead.push(self.inst);
        // Before LLVM 22 a marker had a size before its pointer.
        let size = (self.slice.at.operand == 1).then(|| self.builder.int(64, self.size()));
        let args = Vec::from_iter(size.into_iter().chain([self.target.new.into()]));
        self.builder.call_like(self.inst, &args);
        Ok(())
    }

    pub(super) fn memset(&mut self) -> Result<(), Obstacle> {
        let Some(length) = self.builder.body.length(self.inst) else { return self.repoint() };
        self.dead.push(self.inst);
        let (byte, layout) = (self.builder.body[self.inst].operands[1], self.builder.body.layout);
        let lane = self.ty().scalar();
        let lane_bits = layout.size_in_bits(lane);
        let fills_a_register = || {
            let bytes = u32::try_from(length).map(|length| Type::vector(Type::I8, length));
            self.is_whole()
                && bytes.is_ok_and(|bytes| self.converts(&bytes, self.ty()))
                && layout.is_legal_int(lane_bits)
        };
        let value = match self.mode() {
            Mode::Vector => {
                let splat = self.builder.splat_int(byte, lane_bits / 8);
                let splat = self.builder.convert(splat, lane);
                let count = self.lanes().len() as u32;
                let part = if count > 1 { self.builder.splat_vector(splat, count) } else { splat };
                self.insert(part)
            }
            Mode::Integer => {
                let part = self.builder.splat_int(byte, self.size());
                self.insert(part)
            }
            Mode::Whole if fills_a_register() => {
                let mut splat = self.builder.splat_int(byte, lane_bits / 8);
                if let Some((count, _)) = self.ty().lanes() {
                    splat = self.builder.splat_vector(splat, count);
                }
                self.builder.convert(splat, self.ty())
            }
            Mode::Whole => {
                let place = (self.slice_pointer(), self.slice_align());
                let new = self.call("llvm.memset", &[place], Some(byte));
                tags::narrow_aliasing_to(
                    self.builder.body,
                    self.inst,
                    new,
                    self.skipped,
                    Some(self.bytes.end - self.bytes.start),
                );
                self.move_assignments(new, None);
                return Err(self.obstacle());
            }
        };
        let pointer = self.alloca_pointer();
        let new = self.builder.store(value, pointer, self.alloca_align());
        self.inherit(new, None);
        self.move_assignments(new, Some(value));
        self.promotable_unless_volatile()
    }

    pub(super) fn transfer(&mut self) -> Result<(), Obstacle> {
        if !self.slice.splittable {
            return self.repoint();
        }
        let (ty, layout) = (self.ty(), self.builder.body.layout);
        let is_one_value =
            ty.is_single_value() && layout.size_in_bits(ty) == self.size().wrapping_mul(8);
        let stays_a_call = self.mode() == Mode::Whole && !(self.is_whole() && is_one_value);
        if stays_a_call && self.target.new == self.target.old {
            if self.is_split() {
                let length = self.slice_length();
                self.builder.body.set_operand(Use { user: self.inst, operand: LENGTH }, length);
            }
            return Err(self.obstacle());
        }
        self.dead.push(self.inst);

        let (writes, other) = (self.slice.at.operand == 0, 1 - self.slice.at.operand);
        let body = &*self.builder.body;
        let (pointer, align) =
            (body[self.inst].operands[other], body.argument_align(self.inst, other));
        // The alloca at the other end may split further, now that the copy is in parts.
        if let Some(alloca) = body.underlying_alloca(pointer) {
            self.worklist.insert(alloca);
        }
        let theirs = (self.builder.advance(pointer, self.skipped), align.at_offset(self.skipped));
        let ours = if stays_a_call { self.slice_pointer() } else { self.alloca_pointer() };
        let ours = (ours, self.slice_align());
        let (to, from) = if writes { (ours, theirs) } else { (theirs, ours) };

        let (new, value) = if stays_a_call {
            let new = self.call("llvm.memcpy", &[to, from], None);
            tags::narrow_aliasing_to(self.builder.body, self.inst, new, self.skipped, None);
            (new, None)
        } else {
            let value = self.copied_value(from, writes);
            let new = self.builder.store(value, to.0, to.1);
            self.inherit(new, None);
            (new, Some(value))
        };
        if writes {
            self.move_assignments(new, value);
        } else if let Some((alloca, offset)) = self.builder.body.alloca_and_offset(to.0) {
            let (offset, size) = ((offset as u64).wrapping_mul(8), self.size().wrapping_mul(8));
            let written = Written { alloca, is_split: self.is_split(), offset, size, value };
            debug::move_assignments(self.builder.body, self.inst, new, written);
        }
        if stays_a_call { Err(self.obstacle()) } else { self.promotable_unless_volatile() }
    }

    /// What the store that stands for a copy stores: all of the new alloca if the copy `writes` it.
    fn copied_value(&mut self, from: Place, writes: bool) -> Value {
        if !self.is_whole() && !writes {
            let whole = self.load_alloca("load");
            return self.extract(whole.into());
        }
        let ty = if self.is_whole() { self.ty().clone() } else { self.part_type() };
        let load = self.builder.load(&ty, from.0, from.1, "copyload");
        self.inherit(load, None);
        if self.is_whole() { load.into() } else { self.insert(load.into()) }
    }

    /// Points an intrinsic that cannot be split at the new alloca.
    fn repoint(&mut self) -> Result<(), Obstacle> {
        let (old, at) = (self.old_pointer(), self.slice.at);
        let (new, align) = (self.slice_pointer(), self.slice_align());
        let body = &mut *self.builder.body;
        if at.operand == 0 {
            debug::repoint_assignments(body, self.inst, old, new);
        }
        body.set_operand(at, new);
        let has_length = body.length(self.inst).is_some();
        self.align_argument(self.inst, at.operand, align);
        self.discard_if_dead(old);
        Err(if has_length { Obstacle::CopyWithin } else { Obstacle::VariableLength })
    }

    fn align_argument(&mut self, call: Inst, index: usize, align: Align) {
        let body = &mut *self.builder.body;
        let known =
            body[call].op.call().and_then(|call| call.attributes.param(index).int(AttrKind::Align));
        if known != Some(align.bytes())
            && let Some(call) = body.data_mut(call).op.call_mut()
        {
            call.attributes.param_mut(index).set(AttrKind::Align, AttrArg::Int(align.bytes()));
        }
    }

    fn slice_length(&mut self) -> Value {
        let ty = self.builder.type_of(self.builder.body[self.inst].operands[LENGTH]);
        self.builder.int(ty.int_bits().unwrap_or(64), self.size())
    }

    /// A memory intrinsic over the slice's bytes.
    fn call(&mut self, name: &str, places: &[Place], byte: Option<Value>) -> Inst {
        let (length, volatile) =
            (self.slice_length(), self.builder.int(1, self.is_volatile().into()));
        let pointers = places.iter().map(|place| place.0);
        let overloads = pointers.clone().chain([length]).map(|value| self.builder.type_of(value));
        let overloads = Vec::from_iter(overloads);
        let args = Vec::from_iter(pointers.chain(byte).chain([length, volatile]));
        let new = self.builder.intrinsic(name, &overloads, Type::Void, &args);
        for (index, place) in places.iter().enumerate() {
            self.align_argument(new, index, place.1);
        }
        new
    }
}
