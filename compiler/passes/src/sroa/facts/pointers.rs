//! Where a pointer comes from, and whether it can be loaded from at no risk.

use std::iter::successors;

use lowerlens_ir::ll::{
    Align, AttrArg, AttrKind, Attributes, CastOp, ConstKind, Constant, Flags, GlobalKind, Inst,
    Linkage, Op, Resolver, Type, Use, Value,
};
use lowerlens_syntax::Name;
use smallvec::SmallVec;

use super::{MAX_STEPS, Role};
use crate::sroa::edit::Body;

/// The bytes behind a pointer that are sure to exist.
struct Extent {
    size: u64,
    align: Align,
}

impl Body<'_> {
    /// What a `getelementptr` with constant indices adds.
    pub fn gep_offset(&self, gep: Inst) -> Option<i64> {
        let indices = self[gep].operands[1..].iter().map(|&index| self.as_constant(index));
        self.offset_of(&self[gep].op, &self[gep].ty, indices)
    }

    fn offset_of<'c>(
        &self,
        op: &Op,
        pointer: &Type,
        indices: impl Iterator<Item = Option<&'c Constant>>,
    ) -> Option<i64> {
        let Op::GetElementPtr(source) = op else { return None };
        let indices = indices.map(|index| index?.splat_value()?.as_i64());
        let offset =
            self.layout.gep_offset(source, &indices.collect::<Option<SmallVec<_, 4>>>()?)?;
        let spare = 64u32.saturating_sub(self.layout.index_bits(pointer.address_space()?));
        Some(offset << spare >> spare)
    }

    pub fn has_zero_indices(&self, gep: Inst) -> bool {
        self[gep].operands[1..].iter().all(|&index| self.as_int(index) == Some(0))
    }

    /// The argument that a call gives back.
    pub(super) fn returned_argument(&self, call: Inst) -> Option<Value> {
        let mut uses = (0..self[call].arguments().len()).map(|operand| Use { user: call, operand });
        uses.find(|&at| self.argument_has(at, &[AttrKind::Returned])).map(|at| self.operand(at))
    }

    /// `pointer`, and what it derives from through casts and the `getelementptr`s that pass.
    fn derivation(
        &self,
        pointer: Value,
        passes: impl Fn(Inst) -> bool,
    ) -> impl Iterator<Item = Value> {
        let base = move |value: &Value| {
            let inst = value.as_inst().filter(|&inst| self[inst].ty.is_ptr())?;
            match self.role(inst) {
                Role::Cast => Some(self[inst].operands[0]),
                Role::Gep if passes(inst) => Some(self[inst].operands[0]),
                Role::Call => self.returned_argument(inst),
                _ => None,
            }
        };
        successors(Some(pointer), base).take(MAX_STEPS)
    }

    pub fn without_casts(&self, pointer: Value) -> Value {
        self.derivation(pointer, |gep| self.has_zero_indices(gep)).last().unwrap_or(pointer)
    }

    fn as_alloca(&self, value: Option<Value>) -> Option<Inst> {
        value?.as_inst().filter(|&inst| self.allocated_type(inst).is_some())
    }

    /// The alloca within whose bounds `pointer` stays.
    pub fn underlying_alloca(&self, pointer: Value) -> Option<Inst> {
        let in_bounds = |gep: Inst| self[gep].flags.contains(Flags::INBOUNDS);
        self.as_alloca(self.derivation(pointer, in_bounds).last())
    }

    /// The alloca from which `pointer` derives, at whatever offset.
    pub fn base_alloca(&self, pointer: Value) -> Option<Inst> {
        self.as_alloca(self.derivation(pointer, |_| true).last())
    }

    pub fn alloca_and_offset(&self, pointer: Value) -> Option<(Inst, i64)> {
        let steps = self.derivation(pointer, |_| true).filter_map(Value::as_inst);
        let mut geps = steps.filter(|&inst| self.role(inst) == Role::Gep);
        let offset =
            geps.try_fold(0i64, |sum, gep| Some(sum.wrapping_add(self.gep_offset(gep)?)))?;
        Some((self.base_alloca(pointer)?, offset))
    }

    /// Whether a load just before `place` cannot trap.
    pub fn is_safe_to_load(&self, pointer: Value, ty: &Type, align: Align, place: Inst) -> bool {
        use AttrKind::{SanitizeAddress, SanitizeHwAddress, SanitizeThread};
        let size = self.layout.store_size(ty);
        let sanitizers = [SanitizeThread, SanitizeAddress, SanitizeHwAddress];
        let is_sanitized = sanitizers.into_iter().any(|kind| self.own_attribute(kind).is_some());
        !ty.is_scalable()
            && ((!is_sanitized && self.is_dereferenceable(pointer, size, align, &mut Vec::new()))
                || self.was_just_accessed(pointer, size, align, place))
    }

    /// Whether an access earlier in the block would have trapped already.
    fn was_just_accessed(&self, pointer: Value, size: u64, align: Align, place: Inst) -> bool {
        let pointer = self.without_casts(pointer);
        let is_same = |other: Value| match (self.without_casts(other), pointer) {
            (a, b) if a == b => true,
            (Value::Inst(a), Value::Inst(b)) => {
                let (a, b) = (&self[a], &self[b]);
                matches!(a.op, Op::GetElementPtr(_) | Op::Cast(_) | Op::Phi)
                    && (&a.op, &a.ty, &a.operands, &a.blocks)
                        == (&b.op, &b.ty, &b.operands, &b.blocks)
            }
            _ => false,
        };
        let may_free = |inst: Inst| {
            self[inst].op.call().is_some()
                && self.role(inst) != Role::Lifetime
                && self.may_write(inst)
        };
        let earlier = successors(self.prev_statement(place), |&inst| self.prev_statement(inst));
        earlier.take(MAX_STEPS).take_while(|&inst| !may_free(inst)).any(|inst| {
            self.accessed_type(inst).is_some_and(|ty| self.layout.store_size(ty) >= size)
                && !self[inst].is_volatile()
                && self.align(inst) >= align
                && is_same(self.operand(self.address_use(inst)))
        })
    }

    /// As LLVM does, this gives up on a value that it meets twice.
    fn is_dereferenceable(
        &self,
        pointer: Value,
        size: u64,
        align: Align,
        seen: &mut Vec<Value>,
    ) -> bool {
        const MAX_VALUES: usize = 32;
        if seen.len() == MAX_VALUES || seen.contains(&pointer) {
            return false;
        }
        seen.push(pointer);
        let inst = match pointer {
            Value::Inst(inst) => inst,
            Value::Const(constant) => return self.constant_extends(&self[constant], size, align),
            _ => return self.extends(pointer, size, align),
        };
        let operands = &self[inst].operands;
        let mut holds = |base, size| self.is_dereferenceable(base, size, align, seen);
        match self.role(inst) {
            Role::Gep => {
                reach(self.gep_offset(inst), size, align).is_some_and(|end| holds(operands[0], end))
            }
            Role::Cast => holds(operands[0], size),
            Role::Select => holds(operands[1], size) && holds(operands[2], size),
            _ => {
                self.extends(pointer, size, align)
                    || self.returned_argument(inst).is_some_and(|argument| holds(argument, size))
            }
        }
    }

    fn constant_extends(&self, pointer: &Constant, size: u64, align: Align) -> bool {
        match &pointer.kind {
            ConstKind::Global(name) => {
                self.global_extent(name).is_some_and(|all| all.covers(size, align))
            }
            ConstKind::Expr(expr) => {
                let end = match expr.op {
                    Op::Cast(CastOp::BitCast | CastOp::AddrSpaceCast) => Some(size),
                    _ => {
                        let indices = expr.operands[1..].iter().map(Some);
                        reach(self.offset_of(&expr.op, &pointer.ty, indices), size, align)
                    }
                };
                end.is_some_and(|end| self.constant_extends(&expr.operands[0], end, align))
            }
            _ => false,
        }
    }

    fn global_extent(&self, name: &Name) -> Option<Extent> {
        let global =
            self.scope().global(name).filter(|global| global.linkage != Linkage::ExternWeak)?;
        let GlobalKind::Variable { ty, .. } = &global.kind else { return None };
        let ty = Resolver::new(self.scope()).resolve(ty);
        let size = self.layout.store_size(&ty);
        let is_ours = !global.is_declaration
            && (global.linkage == Linkage::External || global.linkage.is_local());
        let default = match is_ours {
            true if size > 16 => self.layout.preferred_align(&ty).max(Align::covering(16)),
            true => self.layout.preferred_align(&ty),
            false => self.layout.abi_align(&ty),
        };
        Some(Extent { size, align: global.align.unwrap_or(default) })
    }

    /// Whether the definition of `pointer` promises this much.
    fn extends(&self, pointer: Value, size: u64, align: Align) -> bool {
        let extent = match pointer {
            Value::Arg(arg) => self
                .promised_by([self.signature.attributes.param(arg.as_u32() as usize)].into_iter()),
            Value::Inst(inst) => match &self[inst].op {
                Op::Alloca { allocated, align } if self.element_count(inst) == Some(1) => {
                    Extent { size: self.layout.store_size(allocated), align: *align }
                }
                Op::Load(_) => {
                    let number = |kind| {
                        self.tuple(self[inst].attachments.get(kind)?).first()?.as_const()?.as_u64()
                    };
                    let is_non_null = self[inst].attachments.get("nonnull").is_some();
                    let unless_null = number("dereferenceable_or_null").filter(|_| is_non_null);
                    let align = number("align").and_then(Align::new).unwrap_or(Align::ONE);
                    Extent { size: number("dereferenceable").or(unless_null).unwrap_or(0), align }
                }
                _ => self.promised_by(self.attribute_lists(inst).map(|list| &list.result)),
            },
            _ => return false,
        };
        extent.covers(size, align)
    }

    fn promised_by<'s>(&self, sets: impl Iterator<Item = &'s Attributes>) -> Extent {
        use AttrKind::{
            ByRef, ByVal, Dereferenceable, DereferenceableOrNull, InAlloca, NonNull, SRet,
        };
        let mut extent = Extent { size: 0, align: Align::ONE };
        for set in sets {
            let pointee =
                |kind| if let AttrArg::Type(ty) = set.get(kind)? { Some(ty) } else { None };
            let in_memory = [ByVal, ByRef, SRet, InAlloca].into_iter().find_map(pointee);
            let size = (set.int(Dereferenceable))
                .or(in_memory.map(|ty| self.layout.store_size(ty)))
                .or(set.int(DereferenceableOrNull).filter(|_| set.has(NonNull)));
            let align = set.int(AttrKind::Align).and_then(Align::new);
            let align = align.or(pointee(SRet).map(|ty| self.layout.abi_align(ty)));
            extent.size = extent.size.max(size.unwrap_or(0));
            extent.align = extent.align.max(align.unwrap_or(Align::ONE));
        }
        extent
    }
}

impl Extent {
    fn covers(&self, size: u64, align: Align) -> bool {
        self.size > 0 && self.size >= size && self.align >= align
    }
}

/// How many bytes a base needs for an aligned access of `size` bytes at `offset`.
fn reach(offset: Option<i64>, size: u64, align: Align) -> Option<u64> {
    let offset = u64::try_from(offset?).ok().filter(|offset| offset % align.bytes() == 0)?;
    offset.checked_add(size)
}
