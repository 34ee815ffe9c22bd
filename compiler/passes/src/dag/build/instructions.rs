//! What each instruction becomes. One that has no rule here becomes an opaque node.

use cranelift_entity::EntityRef;
use lowerlens_ir::dag::{Cond, Detail, Flags, Op, Vt};
use lowerlens_ir::intrinsics::{Intrinsic, Properties};
use lowerlens_ir::ll::{self, BinaryOp, Block, CastOp, FloatPredicate, Inst, InstData, Type};
use smol_str::format_smolstr;

use super::Builder;
use super::prepare::prepare;
use crate::dag::gpu::shift_amount_type;
use crate::dag::graph::{Val, Vals};
use crate::dag::semantics::is_signed;

/// `llc` turns wider divisions and float conversions into loops before it builds the DAG.
const WIDEST_DIVISION: u32 = 64;

pub(super) fn flags(data: &InstData) -> Flags {
    let named = data.flags.iter_names().filter_map(|(name, _)| Flags::from_name(name));
    named.chain(data.flags.contains(ll::Flags::FAST).then_some(Flags::FAST)).collect()
}

/// Whether the model holds the type's floats as floats.
fn has_known_floats(ty: &Type) -> bool {
    !matches!(ty.scalar(), Type::Float(kind) if kind.bits() > 64)
}

impl<'g> Builder<'_, 'g> {
    /// An operand that is one scalar or vector.
    pub(super) fn operand(&mut self, data: &InstData, index: usize) -> Option<Val<'g>> {
        let values = self.values_of(*data.operands.get(index)?);
        Some(*values.first().filter(|_| values.len() == 1)?)
    }

    pub(super) fn instruction(&mut self, inst: Inst) -> Option<Vals<'g>> {
        let (function, g) = (self.info.function, self.g);
        let data = &function[inst];
        match &data.op {
            ll::Op::Ret => return self.ret(data),
            ll::Op::Br => return self.branch(inst),
            ll::Op::Unreachable => return Some(Vals::new()),
            ll::Op::Alloca { .. } => return Some(self.values_of(inst.into())),
            ll::Op::Load(_) | ll::Op::Store(_) | ll::Op::AtomicRmw(..) | ll::Op::CmpXchg(..) => {
                return self.memory(inst);
            }
            ll::Op::Call(_) => return self.intrinsic(inst),
            ll::Op::Freeze => {
                return Some(
                    self.values_of(data.operands[0])
                        .iter()
                        .map(|it| it.unary(Op::Freeze))
                        .collect(),
                );
            }
            ll::Op::Select => {
                let cond = self.operand(data, 0)?;
                let [a, b] = [1, 2].map(|at| self.values_of(data.operands[at]));
                return Some(a.into_iter().zip(b).map(|(a, b)| cond.select(a, b)).collect());
            }
            ll::Op::ExtractValue(path) | ll::Op::InsertValue(path) => {
                return self.aggregate(data, path);
            }
            _ => {}
        }
        let mut types =
            data.operands.iter().map(|&value| function.type_of(value)).chain([&data.ty]);
        types.all(has_known_floats).then_some(())?;
        let (vt, a) = (self.info.value_type(&data.ty)?, self.operand(data, 0)?);
        let index = |index: Val<'g>| index.resize(Op::ZeroExtend, Vt::I32);
        let value = match &data.op {
            ll::Op::FNeg => g.flagged(Op::Fneg, flags(data), vt, &[a]),
            ll::Op::Binary(op) => {
                let b = self.operand(data, 1)?;
                self.binary(*op, flags(data), a, b)?
            }
            ll::Op::Cast(op) => {
                let is_conversion = a.vt().has_int_lanes() != vt.has_int_lanes();
                if is_conversion
                    && *op != CastOp::BitCast
                    && a.bits().max(vt.lane_bits()) > WIDEST_DIVISION
                {
                    self.tell(format!(
                        "`llc` replaces `{op}` of more than {WIDEST_DIVISION} bits with branches \
                         and shifts before it builds the DAG; the model keeps one opaque node"
                    ));
                    return None;
                }
                cast(*op, flags(data), a, vt)?
            }
            ll::Op::ICmp(predicate) => {
                let name =
                    format_smolstr!("set{}", <&str>::from(predicate).trim_start_matches('s'));
                let args = [a, self.operand(data, 1)?, g.cond(name.parse().ok()?)];
                g.flagged(Op::Setcc, flags(data), vt, &args)
            }
            ll::Op::FCmp(predicate) => {
                let cond = match predicate {
                    FloatPredicate::Ord => Cond::Ordered,
                    FloatPredicate::Uno => Cond::Unordered,
                    _ => format_smolstr!("set{predicate}").parse().ok()?,
                };
                g.flagged(Op::Setcc, flags(data), vt, &[a, self.operand(data, 1)?, g.cond(cond)])
            }
            ll::Op::GetElementPtr(source) if !vt.is_vector() => self.address(data, source, a)?,
            ll::Op::ExtractElement => {
                g.make(Op::ExtractVectorElt, vt, &[a, index(self.operand(data, 1)?)])
            }
            ll::Op::InsertElement => {
                let args = [a, self.operand(data, 1)?, index(self.operand(data, 2)?)];
                g.make(Op::InsertVectorElt, vt, &args)
            }
            ll::Op::ShuffleVector => {
                let (b, mask) = (self.operand(data, 1)?, function.as_constant(data.operands[2])?);
                let entry = |at: u32| mask.member(at.into())?.as_u64()?.try_into().ok();
                shuffle(vt, a, b, (0..vt.lane_count()).map(entry).collect())
            }
            _ => return None,
        };
        Some([value][..].into())
    }

    pub(super) fn opaque_instruction(&mut self, inst: Inst) -> Vals<'g> {
        let (function, divergent) =
            (self.info.function, self.info.divergence.is_divergent(inst.into()));
        let data = &function[inst];
        let callee = function.callee_name(inst);
        let intrinsic = callee.and_then(|name| Intrinsic::find(name.as_text()?));
        let only_computes = match data.op {
            ll::Op::Binary(_)
            | ll::Op::Cast(_)
            | ll::Op::FCmp(_)
            | ll::Op::FNeg
            | ll::Op::GetElementPtr(_) => true,
            _ => intrinsic.is_some_and(|it| it.properties().contains(Properties::SPECULATABLE)),
        };
        let (what, operands) = match callee {
            Some(name) => (format!("call @{name}"), data.arguments()),
            None => (data.op.mnemonic().to_owned(), &data.operands[..]),
        };
        let args: Vals = operands.iter().flat_map(|&operand| self.values_of(operand)).collect();
        if data.op.is_terminator() {
            self.memory_root();
            self.control_root();
        }
        let mut results = self.opaque(&what, &args, &data.ty, !only_computes, divergent);
        if intrinsic.is_some_and(|it| it.name().starts_with("amdgcn.workitem.id.")) {
            // A work-group has at most 1,024 threads.
            results[0] = results[0].binary(Op::AssertZext, self.g.type_operand(Vt::int(10)));
        }
        results
    }

    fn aggregate(&mut self, data: &InstData, path: &[u32]) -> Option<Vals<'g>> {
        let (mut ty, mut start) = (self.info.function.type_of(data.operands[0]), 0);
        for &index in path {
            let size = |at| Some(self.info.members(ty.member(at)?).len());
            start += (0..index.into()).map(size).sum::<Option<usize>>()?;
            ty = ty.member(index.into())?;
        }
        let (mut all, range) =
            (self.values_of(data.operands[0]), start..start + self.info.members(ty).len());
        let Some(&inserted) = data.operands.get(1) else { return all.get(range).map(Vals::from) };
        all.get_mut(range)?
            .iter_mut()
            .zip(self.values_of(inserted))
            .for_each(|(old, new)| *old = new);
        Some(all)
    }

    fn branch(&mut self, inst: Inst) -> Option<Vals<'g>> {
        let (g, function) = (self.g, self.info.function);
        let (data, next) = (&function[inst], function.next_block(function.block_of(inst)?));
        let label = |block: Block| {
            g.leaf(
                Op::BasicBlock,
                Vt::CHAIN,
                Detail::Text(format_smolstr!("<%bb.{}>", block.index())),
            )
        };
        let (cond, mut last) = (self.operand(data, 0), *data.blocks.last()?);
        let mut chain = self.control_root();
        if let Some(mut cond) = cond {
            // The branch that is not taken should fall through to the next block.
            let mut taken = data.blocks[0];
            if Some(taken) == next {
                (cond, taken, last) = (!cond, last, taken);
            }
            chain = g.make(Op::Brcond, Vt::CHAIN, &[chain, cond, label(taken)]);
        }
        let is_needed = cond.is_some() || Some(last) != next;
        self.root =
            if is_needed { g.make(Op::Br, Vt::CHAIN, &[chain, label(last)]) } else { chain };
        Some(Vals::new())
    }

    fn binary(
        &mut self,
        op: BinaryOp,
        flags: Flags,
        a: Val<'g>,
        mut b: Val<'g>,
    ) -> Option<Val<'g>> {
        let op = match op {
            BinaryOp::LShr => Op::Srl,
            BinaryOp::AShr => Op::Sra,
            _ => Op::named(op.into()),
        };
        if op.is_shift() {
            b = b.resize(Op::ZeroExtend, shift_amount_type(a.vt()));
        }
        let first = self.g.dag().created();
        if let Some((value, how)) = prepare(op, a, b) {
            self.g.discard_unused(first, &[value]);
            self.tell(format!(
                "`llc` rewrites `{op} {}` before it builds the DAG: it {how}",
                a.vt()
            ));
            return Some(value);
        }
        let is_division = matches!(op, Op::Sdiv | Op::Udiv | Op::Srem | Op::Urem);
        let is_power = |it: Val| it.constant().is_some_and(|it| it.log2().is_some());
        if is_division
            && a.bits() > WIDEST_DIVISION
            && !is_power(b)
            && !(is_signed(op) && b.is_constant() && is_power(-b))
        {
            self.tell(format!(
                "`llc` replaces `{op}` of more than {WIDEST_DIVISION} bits with a loop that finds \
                 one bit at a time before it builds the DAG; the model keeps one opaque node"
            ));
            return None;
        }
        Some(a.binary_with(op, flags, b))
    }
}

fn cast(op: CastOp, flags: Flags, a: Val<'_>, vt: Vt) -> Option<Val<'_>> {
    let op = match op {
        CastOp::Trunc => Op::Truncate,
        CastOp::ZExt => Op::ZeroExtend,
        CastOp::SExt => Op::SignExtend,
        CastOp::BitCast => Op::Bitcast,
        CastOp::FpExt => Op::FpExtend,
        CastOp::FpTrunc => {
            return Some(a.g.flagged(Op::FpRound, flags, vt, &[a, a.g.immediate(Vt::I64, 0)]));
        }
        CastOp::PtrToInt | CastOp::PtrToAddr | CastOp::IntToPtr => {
            return Some(a.resize(Op::ZeroExtend, vt));
        }
        CastOp::AddrSpaceCast => return Some(a).filter(|a| a.vt() == vt && vt.lane_bits() == 64),
        CastOp::FpToUi => Op::FpToUint,
        CastOp::FpToSi => Op::FpToSint,
        CastOp::UiToFp => Op::UintToFp,
        CastOp::SiToFp => Op::SintToFp,
    };
    Some(a.g.flagged(op, flags, vt, &[a]))
}

fn shuffle<'g>(vt: Vt, a: Val<'g>, b: Val<'g>, mask: Box<[Option<u32>]>) -> Val<'g> {
    let (g, count) = (a.g, a.vt().lane_count());
    if vt == a.vt() {
        return g.node(Op::VectorShuffle, &[vt], &[a, b], Detail::Mask(mask));
    }
    let pick = |at: u32| if at < count { a.lane(at) } else { b.lane(at - count) };
    g.vector(vt, mask.iter().map(|entry| entry.map_or_else(|| g.undef(vt.scalar()), pick)))
}
