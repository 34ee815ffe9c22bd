//! The operands of each instruction.

use lowerlens_syntax::{Diagnostic, Place};
use rustc_hash::FxHashMap;

use super::attribute::holds_floats;
use super::{Site, Verifier, ensure, ensure_at};
use crate::ll::typing::{self, Checked, Fault};
use crate::ll::*;

const AMDGPU_STACK: Type = Type::Ptr(5);

impl Verifier<'_> {
    pub(super) fn instruction(&mut self, site: Site<'_>) {
        let InstData { op, ty, flags, .. } = site.data;
        let operands = site.operands();
        let checked = match op {
            Op::Ret => return self.ret(site),
            Op::Br if site.data.operands.is_empty() => Ok(()),
            Op::Br => operands.need_type(0, &Type::I1),
            Op::Switch => return self.switch(site),
            Op::IndirectBr => operands.need(0, "a pointer", Type::is_ptr),
            Op::Call(call) | Op::Invoke(call) | Op::CallBr(call) => {
                self.call(site, call);
                Ok(())
            }
            Op::Alloca { allocated, .. } => self.alloca(site, allocated),
            Op::Load(_) | Op::Store(_) | Op::CmpXchg(..) | Op::AtomicRmw(..) => self.access(site),
            Op::Fence(Atomic { ordering, .. }) => ensure(
                !matches!(ordering, Ordering::Unordered | Ordering::Monotonic),
                "a fence is `acquire`, `release`, `acq_rel` or `seq_cst`",
            ),
            Op::Phi | Op::VaArg
                if !ty.is_first_class() || *ty == Type::Token && site.data.is_phi() =>
            {
                Err(Fault::new(format!("a `{}` cannot have type `{ty}`", op.mnemonic())))
            }
            _ => typing::check(op, &operands, ty, self.scope.target()),
        };
        let checked = checked.and_then(|()| {
            let may_have = !matches!(op, Op::Phi | Op::Select | Op::Call(_))
                || !ty.is_known()
                || holds_floats(ty);
            ensure(
                may_have || !flags.intersects(Flags::FAST),
                "fast-math flags need a floating-point result",
            )
        });
        if self.report(codes::INVALID_OPERAND, site, checked)
            && site.function.signature.ty.result.is_known()
        {
            self.special_operands(site);
        }
    }

    /// Values that may stand only in certain places.
    fn special_operands(&mut self, site: Site<'_>) {
        let Site { function, data, .. } = site;
        let ordinary = if data.op.call().is_some() { data.arguments() } else { &data.operands };
        for (index, &operand) in ordinary.iter().enumerate() {
            let is_error_slot = match operand {
                Value::Const(constant) => {
                    if matches!(function[constant].kind, ConstKind::Global(_) | ConstKind::Expr(_))
                    {
                        self.reserved_addresses(&function[constant], site.operand(index).value);
                    }
                    false
                }
                Value::Inst(inst) => function[inst].flags.contains(Flags::SWIFTERROR),
                Value::Arg(arg) => function
                    .signature
                    .attributes
                    .param(arg.as_u32() as usize)
                    .has(AttrKind::SwiftError),
                Value::Meta(_) => false,
            };
            let is_marked = data
                .op
                .call()
                .is_some_and(|it| it.attributes.param(index).has(AttrKind::SwiftError));
            let is_address = matches!((&data.op, index), (Op::Load(_), 0) | (Op::Store(_), 1));
            let is_variadic = data.op.call().is_some_and(|it| index >= it.ty.params.len());
            if is_error_slot != is_marked && !is_address && !is_variadic {
                let message = "a `swifterror` alloca or parameter may only be loaded, stored to, or \
                               passed as `swifterror`, and nothing else may be passed so";
                self.error(codes::INVALID_OPERAND, site.operand(index).value, message);
            }
        }
    }

    fn ret(&mut self, site: Site<'_>) {
        let wanted = &site.function.signature.ty.result;
        let (found, range) = match site.data.operands.first() {
            Some(&value) => (site.function.type_of(value), site.operand(0).whole),
            None => (&Type::Void, site.source.range),
        };
        if found != wanted && wanted.is_known() {
            let message = format!("`@{}` returns `{wanted}`, not `{found}`", site.function.name);
            self.error(codes::TYPE_MISMATCH, range, message);
        }
    }

    fn switch(&mut self, site: Site<'_>) {
        let operands = site.operands();
        if !self.report(codes::INVALID_OPERAND, site, operands.need(0, "an integer", Type::is_int))
        {
            return;
        }
        let mut cases = FxHashMap::default();
        for (index, &case) in site.data.operands.iter().enumerate().skip(1) {
            let is_number = matches!(
                site.constant(index).map(|it| &it.kind),
                Some(ConstKind::Int(_) | ConstKind::Expr(_))
            );
            let checked = operands.need_type(index, operands.ty(0));
            let checked = checked
                .and_then(|()| ensure_at(is_number, index, "a case must be an integer constant"));
            let first = *cases.entry(case).or_insert(index);
            if self.report(codes::INVALID_OPERAND, site, checked) && first != index {
                let message = "this value already has a case";
                let error =
                    Diagnostic::error(codes::INVALID_OPERAND, site.operand(index).value, message);
                self.diagnostics.push(
                    error.with_related(Place::Here(site.operand(first).value), "the first case"),
                );
            }
        }
    }

    fn alloca(&mut self, site: Site<'_>, allocated: &Type) -> Checked {
        let target = self.scope.target();
        if site.data.ty != AMDGPU_STACK && matches!(target.arch(), "amdgcn" | "r600") {
            let message =
                "on AMDGPU an `alloca` must be in the private address space: add `, addrspace(5)`";
            self.error(codes::ADDRESS_SPACE, site.source.opcode, message);
        }
        let is_local = match allocated {
            Type::X86Amx => false,
            Type::Target(ty) if ty.name.as_written() == "amdgcn.named.barrier" => false,
            _ => allocated.is_sized(),
        };
        if !is_local && allocated.is_known() {
            return Err(Fault::new(format!("`{allocated}` cannot be put on the stack")));
        }
        let is_single =
            site.data.operands.is_empty() || site.constant(0).and_then(Constant::as_u64) == Some(1);
        let is_pointer = is_single && (allocated.is_ptr() || !allocated.is_known());
        ensure(
            is_pointer || !site.data.flags.contains(Flags::SWIFTERROR),
            "a `swifterror` alloca holds one pointer",
        )?;
        if site.data.operands.is_empty() {
            Ok(())
        } else {
            site.operands().need(0, "an integer", Type::is_int)
        }
    }

    fn access(&self, site: Site<'_>) -> Checked {
        use Ordering::{AcqRel, Acquire, Release, Unordered};
        let (op, operands) = (&site.data.op, site.operands());
        let (pointer, ty) = match op {
            Op::Load(_) => (0, &site.data.ty),
            Op::Store(_) => (1, operands.ty(0)),
            _ => (0, operands.ty(1)),
        };
        operands.need(pointer, "a pointer", Type::is_ptr)?;
        let mnemonic = op.mnemonic();
        if !ty.is_known() {
            return Ok(());
        } else if !ty.is_sized() {
            return Err(Fault::new(format!(
                "`{ty}` has no size, so there is no `{mnemonic}` of it"
            )));
        }
        let Some(Atomic { ordering, .. }) = op.access().and_then(|access| access.atomic.as_ref())
        else {
            return Ok(());
        };
        let is_scalar = |ty: &Type| ty.is_int() || ty.is_ptr() || ty.is_float();
        let (forbidden, suits): (&[_], _) = match op {
            Op::Load(_) => (&[Release, AcqRel], is_scalar(ty.scalar())),
            Op::Store(_) => (&[Acquire, AcqRel], is_scalar(ty.scalar())),
            Op::CmpXchg(_, failure) => {
                operands.need_type(2, ty)?;
                let fits = !matches!(failure, Unordered | Release | AcqRel);
                ensure(fits, "the ordering on failure is `monotonic`, `acquire` or `seq_cst`")?;
                (&[Unordered], ty.is_int() || ty.is_ptr())
            }
            Op::AtomicRmw(_, RmwOp::Xchg) => (&[Unordered], is_scalar(ty)),
            Op::AtomicRmw(_, op) if <&str>::from(op).starts_with('f') => {
                (&[Unordered], ty.scalar().is_float())
            }
            _ => (&[Unordered], ty.is_int()),
        };
        if forbidden.contains(ordering) {
            return Err(Fault::new(format!("an atomic `{mnemonic}` cannot be `{ordering}`")));
        }
        if !suits || ty.is_scalable() && matches!(op, Op::AtomicRmw(..)) {
            return Err(Fault::new(format!("this atomic operation does not work on `{ty}`")));
        }
        let bits = ty.primitive_bits().or_else(|| Some(self.own_layout()?.size_in_bits(ty)));
        ensure(
            bits.is_none_or(|bits| bits >= 8 && bits.is_power_of_two()),
            "an atomic access takes a power of two of bytes",
        )
    }
}
