//! Arguments, returns, and the intrinsics that have a node of their own.

use lowerlens_ir::dag::{Access, Detail, Op, Vt};
use lowerlens_ir::intrinsics::Intrinsic;
use lowerlens_ir::ll::{self, AttrArg, AttrKind, Attributes, CallingConv, Inst, InstData};
use smol_str::format_smolstr;

use super::instructions::flags;
use super::prepare::reduction;
use super::{Builder, Registers};
use crate::dag::gpu::shift_amount_type;
use crate::dag::graph::{Val, Vals};
use crate::rewrite::Anchor;

/// Intrinsics, without `llvm.`, whose arguments are their node's operands.
#[rustfmt::skip]
const DIRECT: &[(&str, Op)] = &[
    ("smin", Op::Smin), ("smax", Op::Smax), ("umin", Op::Umin), ("umax", Op::Umax),
    ("scmp", Op::Scmp), ("ucmp", Op::Ucmp),
    ("ctpop", Op::Ctpop), ("bswap", Op::Bswap), ("bitreverse", Op::Bitreverse),
    ("fshl", Op::Fshl), ("fshr", Op::Fshr),
    ("sadd.sat", Op::Saddsat), ("uadd.sat", Op::Uaddsat), ("ssub.sat", Op::Ssubsat),
    ("usub.sat", Op::Usubsat), ("sshl.sat", Op::Sshlsat), ("ushl.sat", Op::Ushlsat),
    ("smul.fix", Op::Smulfix), ("umul.fix", Op::Umulfix),
    ("smul.fix.sat", Op::Smulfixsat), ("umul.fix.sat", Op::Umulfixsat),
    ("sadd.with.overflow", Op::Saddo), ("uadd.with.overflow", Op::Uaddo),
    ("ssub.with.overflow", Op::Ssubo), ("usub.with.overflow", Op::Usubo),
    ("smul.with.overflow", Op::Smulo), ("umul.with.overflow", Op::Umulo),
    ("abs", Op::Abs), ("ctlz", Op::Ctlz), ("cttz", Op::Cttz),
    ("fptosi.sat", Op::FpToSintSat), ("fptoui.sat", Op::FpToUintSat),
    ("ptrmask", Op::And),
    ("amdgcn.mul.u24", Op::MulU24Intrinsic), ("amdgcn.mul.i24", Op::MulI24Intrinsic),
    ("fabs", Op::Fabs), ("fma", Op::Fma), ("minnum", Op::Fminnum), ("maxnum", Op::Fmaxnum),
];

/// Intrinsics that leave no code.
const HINTS: &[&str] =
    &["assume", "lifetime.start", "lifetime.end", "sideeffect", "experimental.noalias.scope.decl"];

/// The extension that `signext` or `zeroext` asks for, and the assertion that it allows.
fn extension(attributes: &Attributes) -> Option<(Op, Op)> {
    let signed = attributes.has(AttrKind::SignExt).then_some((Op::SignExtend, Op::AssertSext));
    signed.or(attributes.has(AttrKind::ZeroExt).then_some((Op::ZeroExtend, Op::AssertZext)))
}

impl<'g> Builder<'_, 'g> {
    fn is_kernel(&self) -> bool {
        let convention = self.info.function.signature.calling_conv;
        [CallingConv::AMDGPU_KERNEL, CallingConv::SPIR_KERNEL].contains(&convention)
    }

    /// The registers of a value of a call. One that is extended fills a whole word.
    fn call_registers(&self, vt: Vt, attributes: &Attributes) -> Registers {
        let is_extended = extension(attributes).is_some() && vt.is_int() && vt.bits() < 32;
        Registers::of_call(self.g.gpu, if is_extended { Vt::I32 } else { vt })
    }

    pub(super) fn arguments(&mut self) {
        let (g, info) = (self.g, self.info);
        let (mut next_register, mut next_offset) = (info.next_register, 0);
        for (index, (arg, data)) in info.function.args.iter().enumerate() {
            let (value, attributes) =
                (ll::Value::Arg(arg), info.function.signature.attributes.param(index));
            let members = info.members(&data.ty).into_iter();
            let values = if self.is_kernel() {
                let referred = match attributes.get(AttrKind::ByRef) {
                    Some(AttrArg::Type(ty)) => Some(ty),
                    _ => None,
                };
                let ty = referred.unwrap_or(&data.ty);
                let start = info.layout.abi_align(ty).round_up(next_offset);
                next_offset = start.saturating_add(info.layout.alloc_size(ty)).min(u32::MAX.into());
                let segment = self.copy_from(
                    &mut { info.next_register },
                    Registers::between_blocks(g.gpu, Vt::I64),
                    false,
                )[0];
                g.line.set(info.lines.of(Anchor::Arg(arg)));
                let read = |(vt, offset): (Vt, u64)| match referred {
                    Some(_) => segment.offset(start as u32).resize(Op::ZeroExtend, vt),
                    None => kernel_argument(segment, vt, start.wrapping_add(offset) as u32),
                };
                members.map(read).collect()
            } else {
                let read = |(vt, _)| {
                    let registers = self.call_registers(vt, attributes);
                    let parts = self.copy_from(
                        &mut next_register,
                        registers,
                        info.divergence.is_divergent(value),
                    );
                    Registers::join(&parts, vt, extension(attributes).map(|(_, promise)| promise))
                };
                members.map(read).collect()
            };
            self.define(value, values);
            g.line.set(None);
        }
    }

    pub(super) fn ret(&mut self, data: &InstData) -> Option<Vals<'g>> {
        let (g, attributes) = (self.g, &self.info.function.signature.attributes.result);
        let values = data.operands.first().map(|&value| self.values_of(value)).unwrap_or_default();
        let filling = extension(attributes).map_or(Op::AnyExtend, |(extension, _)| extension);
        let cut =
            |value: &Val<'g>| self.call_registers(value.vt(), attributes).cut(*value, filling);
        let parts: Vals = values.iter().flat_map(cut).collect();
        let (mut args, mut glue): (Vals, _) = ([self.control_root()][..].into(), None);
        for (number, part) in parts.into_iter().enumerate() {
            let register = g.register(part.vt(), &format_smolstr!("$vgpr{number}"));
            let operands: Vals = [args[0], register, part].into_iter().chain(glue).collect();
            args[0] = g.node(Op::CopyToReg, &[Vt::CHAIN, Vt::GLUE], &operands, Detail::None);
            glue = Some(args[0].result(1));
            args.push(register);
        }
        args.extend(glue);
        let op = if self.is_kernel() { Op::Endpgm } else { Op::RetGlue };
        self.root = g.node(op, &[Vt::CHAIN], &args, Detail::None);
        Some(Vals::new())
    }

    pub(super) fn intrinsic(&mut self, inst: Inst) -> Option<Vals<'g>> {
        let (g, function) = (self.g, self.info.function);
        let data = &function[inst];
        let name = Intrinsic::find(function.callee_name(inst)?.as_text()?)?.name();
        if HINTS.contains(&name) {
            return Some(Vals::new());
        }
        if matches!(name, "expect" | "expect.with.probability") {
            return Some(self.values_of(*data.operands.first()?));
        }
        if let Some(op) = name.strip_prefix("vector.reduce.").map(Op::named) {
            let vector = self.operand(data, 0).filter(|_| data.ty.scalar().is_int())?;
            self.tell(format!("`llc` rewrites a reduction into `{op}`s before it builds the DAG"));
            return Some([reduction(op, vector)][..].into());
        }
        let mut op = DIRECT.iter().find(|(known, _)| *known == name)?.1;
        let mut args: Vals =
            (0..data.arguments().len()).map(|at| self.operand(data, at)).collect::<Option<_>>()?;
        let types: Vec<_> = self.info.members(&data.ty).into_iter().map(|(vt, _)| vt).collect();
        let takes_floats = function.type_of(*data.arguments().first()?).scalar().is_float();
        if takes_floats && (args[0].vt().has_int_lanes() || types.first()?.lane_bits() > 64) {
            return None;
        }
        match op {
            Op::Abs | Op::Ctlz | Op::Cttz => {
                let is_poison_at_edge = args.pop()?.is_one();
                op = match op {
                    Op::Ctlz if is_poison_at_edge => Op::CtlzZeroUndef,
                    Op::Cttz if is_poison_at_edge => Op::CttzZeroUndef,
                    op => op,
                };
            }
            Op::Fshl | Op::Fshr if args.first() == args.get(1) => {
                op = if op == Op::Fshl { Op::Rotl } else { Op::Rotr };
                args.remove(0);
            }
            Op::Sshlsat | Op::Ushlsat => {
                args[1] = args[1].resize(Op::ZeroExtend, shift_amount_type(args[0].vt()));
            }
            // The mask of a fat pointer covers only its offset.
            Op::And if args[0].vt() != args[1].vt() => return None,
            Op::FpToSintSat | Op::FpToUintSat => args.push(g.type_operand(types.first()?.scalar())),
            _ => {}
        }
        Some(match types[..] {
            [vt] => [g.flagged(op, flags(data), vt, &args)][..].into(),
            [first, second] => g.make_two(op, [first, second], &args)[..].into(),
            _ => return None,
        })
    }
}

/// The scalar unit loads whole words, so a narrow argument is cut out of the word that holds it.
fn kernel_argument(segment: Val<'_>, vt: Vt, offset: u32) -> Val<'_> {
    let g = segment.g;
    let load = |vt: Vt, offset: u32| {
        let (kind, base) = ("dereferenceable invariant load".into(), Some("constant-pool".into()));
        let whole = Access {
            kind,
            bits: 0,
            base,
            offset: 0,
            base_align: 16,
            address_space: 4,
            extension: None,
        };
        g.load(vt, g.entry(), segment.offset(offset), whole.part(offset, vt))
    };
    match vt.bits() + 8 * (offset % 4) {
        ..=32 if vt.bits() < 32 => (load(Vt::I32, offset & !3) >> (8 * (offset % 4)))
            .to(Op::Truncate, Vt::int(vt.bits()))
            .bitcast(vt),
        _ => load(vt, offset),
    }
}
