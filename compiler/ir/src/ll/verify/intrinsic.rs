//! Calls of intrinsics.

use lowerlens_syntax::{Code, Name, Space, Symbol};

use super::{Site, Verifier, ensure, ensure_at};
use crate::intrinsics::{Expected as Wanted, Fit, Intrinsic, Mismatch};
use crate::ll::typing::{Checked, Fault};
use crate::ll::*;

/// The beginnings of names that LLVM no longer has, but upgrades. A call needs no declaration then.
#[rustfmt::skip]
const RETIRED: &[&str] = &[
    "aarch64.", "arm.", "nvvm.", "riscv.", "wasm.", "x86.", "convert.", "experimental.",
    "flt.rounds", "invariant.group.barrier", "stackprotectorcheck", "vector.splice",
    "amdgcn.alignbit", "amdgcn.atomic.", "amdgcn.ds.f", "amdgcn.flat.atomic.",
    "amdgcn.global.atomic.", "amdgcn.ldexp",
];

/// The beginnings of the names of those that may unwind.
#[rustfmt::skip]
const INVOKABLE: &[&str] = &[
    "donothing", "seh.", "coro.resume", "coro.destroy", "coro.await.suspend.", "objc.", "wasm.throw",
    "wasm.rethrow", "experimental.patchpoint", "experimental.gc.statepoint",
];

impl Verifier<'_> {
    /// Gives whether LLVM takes the call as it stands, rather than rejecting or upgrading it.
    pub(super) fn intrinsic(&mut self, site: Site<'_>, call: &Call, name: &Name) -> bool {
        let text = name.as_text().unwrap_or_default();
        let is_among =
            |prefixes: &[&str]| prefixes.iter().any(|it| text["llvm.".len()..].starts_with(it));
        let entry = self.scope.entry(&Symbol::new(Space::Global, name.clone()));
        let intrinsic = Intrinsic::find(text);
        if intrinsic.is_none() && is_among(RETIRED) || is_among(&["dbg."]) {
            return false;
        }
        if let Some(declared) =
            self.scope.signature(name).map(|it| &it.ty).filter(|ty| **ty != call.ty)
        {
            let declared = Resolver::new(self.scope).function_type(declared);
            let is_known = declared.params.iter().chain([&declared.result]).all(Type::is_known);
            if declared != *call.ty {
                if is_known && intrinsic.is_none_or(|it| it.fit(&declared) != Fit::Uncertain) {
                    let argument =
                        declared.params.iter().zip(&call.ty.params).position(|(a, b)| a != b);
                    let message = format!(
                        "`@{name}` is declared as `{declared}`, but called as `{}`",
                        call.ty
                    );
                    self.callee_error(site, argument, message);
                }
                return false;
            }
        }
        let Some(intrinsic) = intrinsic else {
            if entry.is_none() {
                let message =
                    format!("`@{name}` is not declared, and LLVM 22 has no such intrinsic");
                self.error(
                    Code::UNDEFINED_SYMBOL,
                    site.operand(site.data.operands.len() - 1).value,
                    message,
                );
            }
            return entry.is_some();
        };
        match intrinsic.fit(&call.ty) {
            Fit::Exact(_) => {}
            Fit::Uncertain => {
                self.report(codes::INTRINSIC, site, old_form(site, intrinsic.name()));
                return false;
            }
            Fit::Rejected(mismatch) => {
                self.mismatch(site, intrinsic, mismatch);
                return false;
            }
        }
        for index in (0..call.ty.params.len())
            .filter(|&index| !is_literal(site, index) && intrinsic.is_immarg(index))
        {
            let message = format!("`llvm.{}` needs a literal number here", intrinsic.name());
            self.error(codes::INTRINSIC, site.operand(index).value, message);
        }
        let is_usable = match site.data.op {
            Op::Invoke(_) => is_among(INVOKABLE),
            Op::CallBr(_) => intrinsic.name() == "amdgcn.kill",
            _ => true,
        };
        if !site.function.signature.ty.result.is_known() {
            return true;
        }
        let checked = ensure(is_usable, "this intrinsic can only be called with `call`");
        self.report(
            codes::INTRINSIC,
            site,
            checked.and_then(|()| self.particular(site, call, intrinsic.name())),
        )
    }

    fn mismatch(&mut self, site: Site<'_>, intrinsic: Intrinsic, mismatch: Mismatch) {
        let describe = |wanted| match wanted {
            Wanted::Type(ty) => format!("`{ty}`"),
            Wanted::Kind(kind) => kind.to_owned(),
        };
        let (operand, rule) = match mismatch {
            Mismatch::Result(wanted) => (None, format!("returns {}", describe(wanted))),
            Mismatch::Parameter(index, wanted) => {
                (Some(index), format!("takes {} here", describe(wanted)))
            }
            Mismatch::Arity { parameters, variadic } => (
                None,
                format!(
                    "takes {parameters} parameters{}",
                    if variadic { " and `...`" } else { "" }
                ),
            ),
        };
        self.callee_error(site, operand, format!("`llvm.{}` {rule}", intrinsic.name()));
    }

    /// The rules that a signature cannot state. The call has the intrinsic's signature.
    fn particular(&self, site: Site<'_>, call: &Call, name: &str) -> Checked {
        let Site { function, data, .. } = site;
        let operands = site.operands();
        let number = |index: usize| site.constant(index).and_then(Constant::as_u64);
        let holds_for = |index, test: fn(u64) -> bool, message| {
            ensure_at(number(index).is_none_or(test), index, message)
        };
        let has_bundle = |tag| data.bundles().any(|(own, _)| own.as_written() == tag);
        let same_lanes = |ty: &Type, index| {
            ensure_at(
                ty.lanes() == operands.ty(index).lanes(),
                index,
                "this has the wrong number of lanes",
            )
        };
        let element_type = |index| {
            ensure_at(
                call.attributes.param(index).has(AttrKind::ElementType),
                index,
                "this needs `elementtype`",
            )
        };
        let convention = function.signature.calling_conv.keyword().unwrap_or_default();
        let scalar_bits = data.ty.scalar().int_bits();
        if let Some(index) = (0..call.ty.params.len())
            .find(|&at| site.constant(at).is_some_and(|it| it.ty == Type::X86Amx))
        {
            return Err(Fault::at(index, "an `x86_amx` cannot be a constant"));
        }
        match name {
            "lifetime.start" | "lifetime.end" => {
                let is_slot =
                    site.definition(0).is_some_and(|it| matches!(it.op, Op::Alloca { .. }));
                let is_poison = site.constant(0).is_some_and(|it| it.kind == ConstKind::Poison);
                ensure_at(is_slot || is_poison, 0, "this must be an `alloca`, or `poison`")
            }
            "assume" if data.bundles().any(|(tag, _)| tag.as_written() != "ignore") => {
                ensure_at(number(0) == Some(1), 0, "with operand bundles, this must be `true`")
            }
            "va_start" => {
                ensure(function.signature.ty.variadic, "only a variadic function can call this")
            }
            "bswap" => ensure(
                scalar_bits.is_none_or(|bits| bits % 16 == 0),
                "this needs an even number of bytes",
            ),
            "stepvector" => ensure(
                scalar_bits.is_some_and(|bits| bits >= 8),
                "this returns integers of 8 bits or more",
            ),
            "scmp" | "ucmp" => ensure(scalar_bits != Some(1), "the result needs two bits")
                .and(same_lanes(&data.ty, 0)),
            "lround" | "llround" | "lrint" | "llrint" => same_lanes(&data.ty, 0),
            "vp.trunc" | "vp.zext" | "vp.sext" | "vp.fptrunc" | "vp.fpext" | "vp.fptoui"
            | "vp.fptosi" | "vp.uitofp" | "vp.sitofp" | "vp.ptrtoint" | "vp.inttoptr" => {
                same_lanes(&data.ty, 0)
            }
            "ptrmask" => {
                operands.need(0, "a pointer", |ty| ty.scalar().is_ptr())?;
                same_lanes(&data.ty, 1)?;
                let bits = self
                    .own_layout()
                    .zip(data.ty.address_space())
                    .map(|(it, space)| it.index_bits(space));
                bits.map_or(Ok(()), |bits| {
                    operands.need_type(1, &data.ty.with_scalar(Type::Int(bits)))
                })
            }
            "get.dynamic.area.offset" => {
                let bits = self.own_layout().map(|it| it.pointer_bits(it.alloca_space));
                let fits = data.ty.is_int() && bits.is_none_or(|bits| scalar_bits == Some(bits));
                ensure(fits, "this returns an integer as wide as a pointer to the stack")
            }
            "prefetch" => holds_for(1, |it| it < 2, "this is 0 or 1")
                .and(holds_for(2, |it| it < 4, "this is from 0 to 3"))
                .and(holds_for(3, |it| it < 2, "this is 0 or 1")),
            "is.fpclass" | "vp.is.fpclass" => {
                holds_for(1, |it| it < 1024, "a mask of classes is below 1024")
            }
            "experimental.get.vector.length" => {
                holds_for(1, |it| (1..1 << 31).contains(&it), "this must be positive")
            }
            "smul.fix" | "smul.fix.sat" | "sdiv.fix" | "sdiv.fix.sat" | "umul.fix"
            | "umul.fix.sat" | "udiv.fix" | "udiv.fix.sat" => {
                let limit = u64::from(scalar_bits.unwrap_or(0)) + u64::from(name.starts_with('u'));
                ensure_at(
                    number(2).is_none_or(|scale| scale < limit),
                    2,
                    "the scale is too great for the type",
                )
            }
            "vector.extract" => subvector(&data.ty, operands.ty(0), 1, number(1)),
            "vector.insert" => subvector(operands.ty(1), operands.ty(0), 2, number(2)),
            "gcroot" | "gcread" | "gcwrite" => {
                ensure(function.gc.is_some(), "this needs a function with a `gc`")
            }
            "threadlocal.address" => {
                let global =
                    site.constant(0).map(Constant::without_casts).and_then(Constant::as_global);
                let fits = global.is_some_and(|name| {
                    self.scope.global(name).is_none_or(|it| it.is_thread_local)
                });
                ensure_at(fits, 0, "this must be a `thread_local` global")
            }
            "amdgcn.cs.chain" => {
                let fits = convention.starts_with("amdgpu_cs_chain");
                let is_shader = convention.starts_with("amdgpu_") && convention.ends_with('s');
                ensure(fits || is_shader, "only a shader or a chain function can call this")?;
                let ends = site.next().is_none_or(|next| {
                    let callee = function.callee_name(next.inst).and_then(Name::as_text);
                    matches!(next.data.op, Op::Unreachable | Op::Invalid { .. })
                        || callee == Some("llvm.amdgcn.unreachable")
                });
                ensure(ends, "`unreachable` must follow this")
            }
            "amdgcn.set.inactive.chain.arg" => ensure(
                convention.starts_with("amdgpu_cs_chain"),
                "only a chain function can call this",
            ),
            "amdgcn.init.exec.from.input" => {
                let is_scalar = |arg: Arg| {
                    function.signature.attributes.param(arg.as_u32() as usize).has(AttrKind::InReg)
                };
                ensure_at(
                    matches!(data.operands[0], Value::Arg(arg) if is_scalar(arg)),
                    0,
                    "this must be an `inreg` argument",
                )
            }
            "matrix.transpose" | "matrix.column.major.load" | "matrix.multiply" => {
                // The rows and the columns are the last two operands, but for a product's inner length.
                let last = call.ty.params.len() - 1;
                let rows = number(last - if name == "matrix.multiply" { 2 } else { 1 });
                let cells =
                    rows.zip(number(last)).map(|(rows, columns)| rows.saturating_mul(columns));
                ensure(
                    cells.is_none() || cells == data.ty.member_count(),
                    "the result needs a lane for each cell of the matrix",
                )
            }
            "localescape" => ensure(
                function.block_of(site.inst) == function.entry(),
                "this must be in the entry block",
            ),
            "experimental.guard" => ensure(has_bundle("deopt"), r#"this needs a "deopt" bundle"#),
            "experimental.deoptimize" => {
                ensure(has_bundle("deopt"), r#"this needs a "deopt" bundle"#)?;
                let returns = site
                    .next()
                    .is_none_or(|next| matches!(next.data.op, Op::Ret | Op::Invalid { .. }));
                ensure(returns, "a `ret` of its result must follow this")
            }
            "experimental.convergence.entry" | "experimental.convergence.anchor" => {
                ensure(!has_bundle("convergencectrl"), r#"this takes no "convergencectrl" bundle"#)
            }
            "experimental.convergence.loop" => {
                ensure(has_bundle("convergencectrl"), r#"this needs a "convergencectrl" bundle"#)
            }
            "preserve.array.access.index"
            | "preserve.struct.access.index"
            | "arm.ldrex"
            | "arm.ldaex"
            | "aarch64.ldxr"
            | "aarch64.ldaxr" => element_type(0),
            "arm.strex" | "arm.stlex" | "aarch64.stxr" | "aarch64.stlxr" => element_type(1),
            "experimental.gc.statepoint" => element_type(2),
            "amdgcn.mfma.scale.f32.16x16x128.f8f6f4" | "amdgcn.mfma.scale.f32.32x32x64.f8f6f4" => {
                (0..2).try_for_each(|index| scaled_matrix(site, index, number(index + 3)))
            }
            _ if name.ends_with(".element.unordered.atomic") => {
                holds_for(3, u64::is_power_of_two, "an element's size is a power of two")?;
                (0..2).filter(|&index| operands.ty(index).is_ptr()).try_for_each(|index| {
                    let fits = call.attributes.param(index).int(AttrKind::Align) >= number(3);
                    ensure_at(fits, index, "this needs an `align` of at least an element's size")
                })
            }
            _ if name.starts_with("experimental.constrained.") => constrained(site),
            _ => Ok(()),
        }
    }
}

/// What LLVM needs of an older form in order to upgrade it.
fn old_form(site: Site<'_>, name: &str) -> Checked {
    let (index, may_be_zero) = match (name, site.data.arguments().len()) {
        ("masked.load" | "masked.gather", 4) => (1, name == "masked.gather"),
        ("masked.store" | "masked.scatter", 4) => (2, name == "masked.scatter"),
        _ => return Ok(()),
    };
    let align = site.constant(index).and_then(Constant::as_u64);
    let fits = align.is_some_and(|align| align.is_power_of_two() || may_be_zero && align == 0);
    ensure_at(fits, index, "an alignment is a literal power of two")
}

/// Whether it is a number, or an expression that LLVM may fold to one.
fn is_literal(site: Site<'_>, index: usize) -> bool {
    site.constant(index).is_some_and(|it| {
        matches!(it.kind, ConstKind::Int(_) | ConstKind::Float(_) | ConstKind::Expr(_))
    })
}

/// `part` lies in `whole` from lane `start` on, which is the operand at `index`.
fn subvector(part: &Type, whole: &Type, index: usize, start: Option<u64>) -> Checked {
    let (Some(part), Some(whole), Some(start)) = (part.as_vector(), whole.as_vector(), start)
    else {
        return Ok(());
    };
    ensure(part.element == whole.element, "both vectors must have the same element type")?;
    ensure_at(
        start % u64::from(part.len) == 0,
        index,
        "this must be a multiple of the subvector's length",
    )?;
    let fits = part.scalable != whole.scalable
        || start.saturating_add(part.len.into()) <= whole.len.into();
    ensure_at(fits, index, "the subvector would reach past the end")
}

/// A matrix operand of a scaled MFMA must have the registers that its format needs.
fn scaled_matrix(site: Site<'_>, index: usize, format: Option<u64>) -> Checked {
    let least = match format {
        Some(0 | 1) => 8,
        Some(2 | 3) => 6,
        Some(4) | None => 4,
        Some(_) => return Err(Fault::at(index + 3, "a format is from 0 to 4")),
    };
    site.operands().need(index, "4, 6 or 8 lanes of `i32`, enough for its format", |ty| {
        *ty.scalar() == Type::I32
            && matches!(ty.lanes(), Some((lanes @ (4 | 6 | 8), false)) if lanes >= least)
    })
}

/// The last string names the exception behaviour, and one before it a rounding mode or a predicate.
fn constrained(site: Site<'_>) -> Checked {
    let count = site.data.arguments().len();
    site.data.arguments().iter().enumerate().try_for_each(|(index, argument)| {
        let Value::Meta(meta) = argument else { return Ok(()) };
        let text = site.function[*meta].as_str().unwrap_or_default();
        if index + 1 == count {
            let is_known =
                matches!(text.strip_prefix("fpexcept."), Some("ignore" | "maytrap" | "strict"));
            return ensure_at(
                is_known,
                index,
                "this is fpexcept.ignore, fpexcept.maytrap or fpexcept.strict",
            );
        }
        let modes = ["dynamic", "tonearest", "tonearestaway", "downward", "upward", "towardzero"];
        let is_mode = text.strip_prefix("round.").is_some_and(|mode| modes.contains(&mode));
        ensure_at(
            is_mode || text.parse::<FloatPredicate>().is_ok(),
            index,
            "this is no rounding mode or predicate",
        )
    })
}
