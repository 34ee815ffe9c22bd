//! Loads and stores.

use lowerlens_ir::ll::{BinaryOp, CastOp, Flags, Inst, InstData, Op, Type, Use, Value};

use super::Rewriter;
use crate::sroa::shape::Mode;
use crate::sroa::story::Obstacle;
use crate::sroa::tags;

impl Rewriter<'_, '_> {
    pub(super) fn load(&mut self) -> Result<(), Obstacle> {
        let loaded = self.builder.type_of(self.inst.into());
        let wanted = if self.is_split() { self.slice_int() } else { loaded.clone() };
        let name = self.builder.body.stem(self.inst).to_owned();
        let mut outcome = self.promotable_unless_volatile();
        let value = match self.mode() {
            Mode::Vector => {
                let whole = self.load_alloca("load");
                self.builder.body.copy_attachments(self.inst, whole, tags::LOOP_KINDS);
                self.extract(whole.into())
            }
            Mode::Integer if loaded.is_int() => {
                let whole = self.load_alloca("load");
                let part = self.extract(whole.into());
                // A load that ran past the alloca's end reads zeros there.
                let is_wider = wanted.int_bits() > self.builder.type_of(part).int_bits();
                if is_wider { self.builder.cast(CastOp::ZExt, part, &wanted, "") } else { part }
            }
            _ if self.is_whole()
                && (self.converts(self.ty(), &wanted) || self.overruns(&wanted)) =>
            {
                self.load_whole(&wanted, &name)
            }
            _ => {
                outcome = Err(self.obstacle());
                let pointer = self.slice_pointer();
                let new = self.builder.load(&wanted, pointer, self.slice_align(), name);
                self.inherit(new, None);
                new.into()
            }
        };
        let value = self.builder.convert(value, &wanted);
        if self.is_split() {
            self.patch_into_load(value);
        } else {
            self.builder.body.replace_uses(self.inst, value);
        }
        self.dead.push(self.inst);
        outcome
    }

    /// Whether an integer load runs past the end of an integer alloca.
    fn overruns(&self, wanted: &Type) -> bool {
        let size = self.builder.body.layout.store_size(wanted);
        self.ty().is_int() && wanted.is_int() && size > self.size() && !self.is_volatile()
    }

    fn load_whole(&mut self, wanted: &Type, name: &str) -> Value {
        let pointer = self.alloca_pointer();
        let new = self.builder.load(self.ty(), pointer, self.alloca_align(), name);
        tags::keep_load_facts(self.builder.body, self.inst, new);
        self.inherit(new, Some(self.inst));
        let (Some(held), Some(bits)) = (self.ty().int_bits(), wanted.int_bits()) else {
            return new.into();
        };
        let wide = self.builder.cast(CastOp::ZExt, new.into(), wanted, "load.ext");
        let by = if self.builder.body.layout.big_endian { bits.saturating_sub(held) } else { 0 };
        self.builder.shift(BinaryOp::Shl, wide, by.into(), "endian_shift")
    }

    /// Has the users of a split load see `part` in its place. The load stands for the other parts
    /// until each is patched in, and then for nothing.
    fn patch_into_load(&mut self, part: Value) {
        let (load, body) = (self.inst, &*self.builder.body);
        let Some(next) = body.next_statement(load) else { return };
        let located = body.next_instruction(load).unwrap_or(next);
        self.builder.move_to(next, located);
        let ty = self.builder.type_of(load.into());
        let unknown = self.builder.body.poison_like(load.into());
        let placeholder = self.builder.emit(InstData::new(Op::Freeze, ty, [unknown]), "");
        let patched = self.builder.insert_int(placeholder.into(), part, self.skipped);
        let body = &mut *self.builder.body;
        body.replace_uses(load, patched);
        body.replace_uses(placeholder, load.into());
        body.erase(placeholder);
    }

    pub(super) fn store(&mut self) -> Result<(), Obstacle> {
        let mut value = self.builder.body.operand(Use { user: self.inst, operand: 0 });
        let mut ty = self.builder.type_of(value);
        let layout = self.builder.body.layout;
        if !ty.is_scalable() && self.size() < layout.store_size(&ty) {
            ty = self.slice_int();
            value = self.builder.extract_int(value, &ty, self.skipped);
        }
        self.dead.push(self.inst);
        let whole = match self.mode() {
            Mode::Vector if ty != *self.ty() => {
                let part = self.builder.convert(value, &self.part_type());
                self.insert(part)
            }
            Mode::Integer if ty.is_int() && ty != self.wide_int() => self.insert(value),
            _ if self.mode() != Mode::Whole
                || (self.is_whole() && self.converts(&ty, self.ty())) =>
            {
                self.builder.convert(value, self.ty())
            }
            _ => {
                let pointer = self.slice_pointer();
                let new = self.builder.store(value, pointer, self.slice_align());
                self.inherit(new, Some(self.inst));
                self.move_assignments(new, Some(value));
                // The type may have more bytes than the partition, as padding.
                let is_whole = pointer == self.target.new.into() && ty == *self.ty();
                return if is_whole {
                    self.promotable_unless_volatile()
                } else {
                    Err(self.obstacle())
                };
            }
        };
        let pointer = self.alloca_pointer();
        let new = self.builder.store(whole, pointer, self.alloca_align());
        self.inherit(new, Some(self.inst));
        self.move_assignments(new, Some(if self.mode() == Mode::Vector { value } else { whole }));
        self.promotable_unless_volatile()
    }

    /// Gives a new load or store the old access's volatility and tags. No other thread sees the
    /// alloca, so an access stays atomic only if it is volatile; then it is aligned as `aligned_as`.
    pub(super) fn inherit(&mut self, new: Inst, aligned_as: Option<Inst>) {
        let is_volatile = self.is_volatile();
        let body = &mut *self.builder.body;
        body.copy_attachments(self.inst, new, tags::LOOP_KINDS);
        tags::narrow_aliasing(body, self.inst, new, self.skipped);
        if !is_volatile {
            return;
        }
        let atomic = body[self.inst].op.access().and_then(|access| access.atomic.clone());
        let align = body.align(aligned_as.filter(|_| atomic.is_some()).unwrap_or(new));
        let data = body.data_mut(new);
        data.flags |= Flags::VOLATILE;
        if let Op::Load(access) | Op::Store(access) = &mut data.op {
            (access.atomic, access.align) = (atomic, align);
        }
    }
}
