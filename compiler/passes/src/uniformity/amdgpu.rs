//! AMDGPU's sources of divergence and always-uniform values.

use lowerlens_ir::amdgpu::{Features, Processor};
use lowerlens_ir::analysis::uniformity::Nature;
use lowerlens_ir::ll::{
    Arg, AttrKind, BinaryOp, CastOp, ConstKind, InlineAsm, Inst, Op, Type, Value,
};

use super::target::{ATOMIC, CALL, Context, FLAT_LOAD, PRIVATE_LOAD, THREAD_INDEX, Verdict};

const FLAT: u32 = 0;
const PRIVATE: u32 = 5;
const SGPR_COUNT: u64 = 106;

const SGPR_OUTPUT: Verdict = Verdict::AlwaysUniform("the inline assembly puts it in an SGPR");

/// The conventions that also pass `byval` arguments in SGPRs.
#[rustfmt::skip]
const GRAPHICS_CONVENTIONS: &[&str] = &[
    "amdgpu_vs", "amdgpu_ls", "amdgpu_hs", "amdgpu_es", "amdgpu_gs", "amdgpu_ps", "amdgpu_cs",
    "amdgpu_gfx", "amdgpu_cs_chain", "amdgpu_cs_chain_preserve",
];

/// Former intrinsics that LLVM reads as `atomicrmw`.
#[rustfmt::skip]
const OLD_ATOMICS: &[&str] = &[
    "amdgcn.atomic.", "amdgcn.ds.fadd", "amdgcn.ds.fmin", "amdgcn.ds.fmax", "amdgcn.flat.atomic.f",
    "amdgcn.global.atomic.f",
];

/// How the names of scalar registers start, apart from the numbered `s` ones.
const SPECIAL_SGPRS: &[&str] = &["vcc", "exec", "m0", "scc", "ttmp", "src_", "flat_scr", "xnack"];

/// As deep as LLVM looks for the known bits of a value.
const KNOWN_BITS_DEPTH: u32 = 6;

/// The processor and launch bounds under which one function runs.
pub(super) struct Rules<'a> {
    context: Context<'a>,
    wave_size: u64,
    /// Whether the flat address of private memory includes the lane.
    has_global_scratch: bool,
    /// `!reqd_work_group_size`
    group_size: Option<[u64; 3]>,
}

impl<'a> Rules<'a> {
    pub fn new(context: Context<'a>, default_cpu: &str) -> Self {
        let processor = Processor::named(context.attribute("target-cpu").unwrap_or(default_cpu));
        let features = Features(context.attribute("target-features").unwrap_or_default());
        let group_size = || {
            let attached = context.function.props.attachments.get("reqd_work_group_size")?;
            let sizes = context.module.follow(attached)?.as_tuple()?.iter();
            sizes.map(|size| size.as_const()?.as_u64()).collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        Self {
            context,
            wave_size: features.wave_size(processor).into(),
            has_global_scratch: features
                .setting("globally-addressable-scratch")
                .unwrap_or(processor.is_some_and(|it| it.version >> 4 == 0x125)),
            group_size: group_size(),
        }
    }

    /// Whether a work-group has one thread, so that nothing can diverge.
    pub fn is_single_lane(&self) -> bool {
        match self.group_size {
            Some(size) => size == [1; 3],
            None => self
                .context
                .attribute("amdgpu-flat-work-group-size")
                .is_some_and(|bounds| bounds.split(',').map(str::trim).eq(["1", "1"])),
        }
    }

    /// Whether each wave has one y and one z index, and an x index that counts up from a multiple
    /// of the wave size, in a group with at least `least_row` threads a row or with only one row.
    fn rows_fit_waves(&self, least_row: u64) -> bool {
        self.group_size
            .is_some_and(|[x, y, z]| (y <= 1 && z <= 1) || (x.is_power_of_two() && x >= least_row))
    }

    pub fn argument(&self, arg: Arg, convention: &str) -> Verdict {
        let signature = &self.context.function.signature;
        let attributes = signature.attributes.param(arg.as_u32() as usize);
        let is_scalar = matches!(convention, "amdgpu_kernel" | "spir_kernel")
            || attributes.has(AttrKind::InReg)
            || (attributes.has(AttrKind::ByVal) && GRAPHICS_CONVENTIONS.contains(&convention));
        if is_scalar {
            return Verdict::Inherited;
        }
        Verdict::Source("outside a kernel, an argument without `inreg` arrives in a VGPR")
    }

    pub fn instruction(&self, inst: Inst) -> Verdict {
        let function = self.context.function;
        let data = &function[inst];
        match &data.op {
            Op::Load(_) => match function.type_of(data.operands[0]).address_space() {
                Some(FLAT) => FLAT_LOAD,
                Some(PRIVATE) => PRIVATE_LOAD,
                _ => Verdict::Inherited,
            },
            Op::AtomicRmw(..) | Op::CmpXchg(..) => ATOMIC,
            Op::Cast(CastOp::AddrSpaceCast) => self.address_cast(inst),
            Op::Binary(op) if self.is_wave_index(*op, &data.operands) => Verdict::AlwaysUniform(
                "it drops the bits of the thread's index that differ within a wave",
            ),
            Op::ExtractValue(path) => self.member(data.operands[0], path),
            Op::Invoke(_) => CALL,
            Op::Call(_) => match (self.inline_asm(inst), self.context.reserved_callee(inst)) {
                (Some(asm), _) if self.writes_only_sgprs(asm, &data.ty, None) => SGPR_OUTPUT,
                (Some(_), _) => {
                    Verdict::Source("an output of the inline assembly is not in an SGPR")
                }
                (None, Some(name)) => self.intrinsic(inst, name),
                (None, None) => CALL,
            },
            _ => Verdict::Inherited,
        }
    }

    fn intrinsic(&self, inst: Inst, written: &str) -> Verdict {
        let Some(intrinsic) = self.context.intrinsic(inst) else {
            let is_atomic = OLD_ATOMICS.iter().any(|prefix| written.starts_with(prefix));
            return if is_atomic { ATOMIC } else { Verdict::Inherited };
        };
        let index_along = |axis: usize| {
            let is_flat = self.group_size.is_some_and(|size| size[axis] == 1);
            if is_flat || self.rows_fit_waves(self.wave_size) {
                Verdict::Inherited
            } else {
                THREAD_INDEX
            }
        };
        match (intrinsic.name(), intrinsic.amdgpu_nature()) {
            ("amdgcn.workitem.id.x", _) => THREAD_INDEX,
            ("amdgcn.workitem.id.y", _) => index_along(1),
            ("amdgcn.workitem.id.z", _) => index_along(2),
            ("amdgcn.addrspacecast.nonnull", _) => self.address_cast(inst),
            ("read_register", _) if self.reads_vector_register(inst) => {
                Verdict::Source("it reads a register that has a value for each lane")
            }
            (name, Nature::Source) if name.contains(".atomic.") => ATOMIC,
            (_, Nature::Source) => Verdict::Source("the intrinsic gives each lane its own result"),
            (_, Nature::AlwaysUniform) => {
                Verdict::AlwaysUniform("the intrinsic has one result for the whole wave")
            }
            (_, Nature::Inherited) => Verdict::Inherited,
        }
    }

    fn address_cast(&self, inst: Inst) -> Verdict {
        let function = self.context.function;
        let from = function.type_of(function[inst].operands[0]).address_space();
        if self.has_global_scratch
            && (from, function[inst].ty.address_space()) == (Some(PRIVATE), Some(FLAT))
        {
            return Verdict::Source(
                "on this GPU the flat address of private memory holds the lane",
            );
        }
        Verdict::Inherited
    }

    fn reads_vector_register(&self, inst: Inst) -> bool {
        let Context { function, module } = self.context;
        let name = || match *function[inst].operands.first()? {
            Value::Meta(meta) => module.follow(&function[meta])?.as_tuple()?.first()?.as_str(),
            _ => None,
        };
        function[inst].ty == Type::I1
            || name().is_some_and(|name| name.starts_with(['v', 'a']) && !name.starts_with("vcc"))
    }

    fn calls(&self, value: Value, names: &[&str]) -> bool {
        let intrinsic = value.as_inst().and_then(|inst| self.context.intrinsic(inst));
        intrinsic.is_some_and(|intrinsic| names.contains(&intrinsic.name()))
    }

    /// `id.x >> 6` and `id.x & -64`, where a wave holds 64 consecutive indices.
    fn is_wave_index(&self, op: BinaryOp, operands: &[Value]) -> bool {
        let (&[left, right], true) = (operands, self.rows_fit_waves(0)) else { return false };
        let is_index = |value| self.calls(value, &["amdgcn.workitem.id.x"]);
        let lane_bits = self.wave_size.ilog2().into();
        let clears_lane = |mask| self.trailing_zeros(mask, KNOWN_BITS_DEPTH) >= lane_bits;
        match op {
            BinaryOp::LShr | BinaryOp::AShr => {
                is_index(left) && self.integer(right) >= Some(lane_bits)
            }
            BinaryOp::And if is_index(left) => clears_lane(right),
            BinaryOp::And => is_index(right) && clears_lane(left),
            _ => false,
        }
    }

    fn integer(&self, value: Value) -> Option<u64> {
        self.context.function.as_constant(value)?.as_u64()
    }

    /// How many of the lowest bits are certainly zero.
    fn trailing_zeros(&self, value: Value, depth: u32) -> u64 {
        let Some(inst) = value.as_inst().filter(|_| depth > 0) else {
            return self.integer(value).map_or(0, |value| value.trailing_zeros().into());
        };
        let data = &self.context.function[inst];
        let of = |index: usize| self.trailing_zeros(data.operands[index], depth - 1);
        match data.op {
            Op::Binary(BinaryOp::Shl) => {
                of(0).saturating_add(self.integer(data.operands[1]).unwrap_or(0))
            }
            Op::Binary(BinaryOp::Mul) => of(0).saturating_add(of(1)),
            Op::Binary(BinaryOp::And) => of(0).max(of(1)),
            Op::Binary(BinaryOp::Or | BinaryOp::Xor | BinaryOp::Add | BinaryOp::Sub) => {
                of(0).min(of(1))
            }
            Op::Select => of(1).min(of(2)),
            Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc) => of(0),
            _ => 0,
        }
    }

    /// An `extractvalue` can take the uniform part of a divergent call's result.
    fn member(&self, whole: Value, path: &[u32]) -> Verdict {
        let (Some(call), &[index]) = (whole.as_inst(), path) else { return Verdict::Inherited };
        let ty = &self.context.function[call].ty;
        if index == 1 && self.calls(whole, &["amdgcn.if", "amdgcn.else"]) {
            Verdict::AlwaysUniform("it is the saved mask of the whole wave")
        } else if self
            .inline_asm(call)
            .is_some_and(|asm| self.writes_only_sgprs(asm, ty, Some(index)))
        {
            SGPR_OUTPUT
        } else {
            Verdict::Inherited
        }
    }

    fn inline_asm(&self, inst: Inst) -> Option<&'a InlineAsm> {
        let function = self.context.function;
        let callee =
            function[inst].callee().filter(|_| matches!(function[inst].op, Op::Call(_)))?;
        if let ConstKind::InlineAsm(asm) = &function.as_constant(callee)?.kind {
            Some(asm)
        } else {
            None
        }
    }

    /// Judges all outputs, or `only` one.
    fn writes_only_sgprs(&self, asm: &InlineAsm, result: &Type, only: Option<u32>) -> bool {
        let outputs = asm.constraints.as_written().split(',').filter_map(|c| c.strip_prefix('='));
        let mut types =
            result.as_struct().map_or(std::slice::from_ref(result), |s| &s.fields).iter();
        (0..).zip(outputs).all(|(index, constraint)| {
            let ty = if constraint.starts_with('*') { None } else { types.next() };
            only.is_some_and(|only| only != index)
                || self.is_sgpr(constraint, ty.unwrap_or(&Type::I32))
        })
    }

    fn is_sgpr(&self, constraint: &str, ty: &Type) -> bool {
        let constraint = constraint.trim_start_matches(['*', '&', '%', '$']).to_ascii_lowercase();
        let layout = &self.context.module.target().layout;
        let bits = layout.size_in_bits(ty);
        let Some(register) = constraint.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'))
        else {
            let is_legal = match layout.size_in_bits(ty.scalar()) {
                _ if !ty.is_vector() => matches!(bits, 16 | 32 | 64 | 128),
                lane => lane >= 16 && matches!((bits % 32, bits / 32), (0, 1..=12 | 16 | 32)),
            };
            return constraint.starts_with(['s', 'r']) && is_legal;
        };
        let numbers = register.strip_prefix('s').map(|rest| rest.trim_matches(['[', ']']));
        let numbers: Option<Vec<u64>> =
            numbers.and_then(|n| n.split(':').map(|n| n.parse().ok()).collect());
        match numbers.as_deref() {
            Some(&[number]) => number < SGPR_COUNT && (bits == 32 || !ty.is_vector()),
            Some(&[first, last]) if first < last && last < SGPR_COUNT => {
                let alignment = if bits == 64 { 2 } else { 4 };
                (last - first + 1) * 32 == bits && first.is_multiple_of(alignment)
            }
            _ => SPECIAL_SGPRS.iter().any(|name| register.starts_with(name)),
        }
    }
}
