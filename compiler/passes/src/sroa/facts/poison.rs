//! Whether a value is sure not to be poison, so that it may stand in for `undef`.

use std::iter::successors;

use lowerlens_ir::ll::{
    AttrKind, BinaryOp, CastOp, ConstKind, Constant, Flags, Inst, Op, Use, Value,
};
use smallvec::SmallVec;

use super::Flow;
use crate::sroa::edit::Body;

/// LLVM's bounds on how deep it looks into operands, and how far ahead for undefined behaviour.
pub(super) const MAX_DEPTH: u32 = 6;
const MAX_LOOKAHEAD: usize = 31;
/// Bounds the values and uses that one question visits.
pub(super) const FUEL: usize = 512;

/// Passing poison with one of these is undefined behaviour.
const DEFINED: &[AttrKind] =
    &[AttrKind::NoUndef, AttrKind::Dereferenceable, AttrKind::DereferenceableOrNull];

/// Intrinsics whose result is poison exactly when an operand is.
#[rustfmt::skip]
const TRANSPARENT: &[&str] = &[
    "ctpop", "bswap", "bitreverse", "smax", "smin", "umax", "umin", "scmp", "ucmp",
    "sadd.sat", "ssub.sat", "uadd.sat", "usub.sat", "sadd.with.overflow", "ssub.with.overflow",
    "smul.with.overflow", "uadd.with.overflow", "usub.with.overflow", "umul.with.overflow",
    "sqrt", "powi", "sin", "cos", "pow", "log", "log10", "log2", "exp", "exp2", "exp10",
    "canonicalize", "floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven",
];
/// Other intrinsics that make no poison of their own.
#[rustfmt::skip]
const TOTAL: &[&str] = &[
    "fshl", "fshr", "ptrmask", "fptoui.sat", "fptosi.sat", "fma", "fmuladd", "fabs", "copysign",
    "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum", "is.fpclass", "ldexp",
    "frexp",
];
/// These make poison only if their second argument allows it.
const FLAGGED: &[&str] = &["ctlz", "cttz", "abs"];

struct Question<'q, 'a> {
    body: &'q Body<'a>,
    flow: &'q Flow,
    fuel: usize,
}

impl Body<'_> {
    /// At `place`, if there is one, or else anywhere.
    pub fn is_never_poison(&self, flow: &Flow, value: Value, place: Option<Inst>) -> bool {
        Question { body: self, flow, fuel: FUEL }.holds(value, place, 0)
    }

    fn calls_one_of(&self, inst: Inst, names: &[&str]) -> bool {
        self.intrinsic(inst).is_some_and(|intrinsic| names.contains(&intrinsic.name()))
    }

    fn may_make_poison(&self, inst: Inst) -> bool {
        use Flags as F;
        let data = &self[inst];
        let promises = F::INBOUNDS | F::NUSW | F::NUW | F::NSW | F::EXACT | F::DISJOINT | F::NNEG;
        if data.flags.intersects(promises | F::SAMESIGN | F::NNAN | F::NINF) {
            return true;
        }
        let is_below = |operand: usize, limit: Option<u64>| {
            let amount = self.as_constant(data.operands[operand]).and_then(Constant::splat_value);
            amount.and_then(|amount| amount.as_u64()).is_some_and(|amount| Some(amount) < limit)
        };
        let lanes = || self.type_of(data.operands[0]).member_count();
        match data.op {
            Op::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) => {
                !is_below(1, data.ty.scalar().primitive_bits())
            }
            Op::Cast(op) => matches!(op, CastOp::FpToSi | CastOp::FpToUi | CastOp::AddrSpaceCast),
            Op::ExtractElement => !is_below(1, lanes()),
            Op::InsertElement => !is_below(2, lanes()),
            Op::ShuffleVector => self.as_constant(data.operands[2]).is_some_and(has_undefined_lane),
            Op::Binary(_) | Op::FNeg | Op::ICmp(_) | Op::FCmp(_) | Op::GetElementPtr(_) => false,
            Op::Phi | Op::Select | Op::ExtractValue(_) | Op::InsertValue(_) => false,
            Op::Call(_) => {
                self.result_has(inst, &[AttrKind::Range, AttrKind::NonNull, AttrKind::Align])
                    || !(self.calls_one_of(inst, TRANSPARENT)
                        || self.calls_one_of(inst, TOTAL)
                        || (self.calls_one_of(inst, FLAGGED) && is_below(1, Some(1)))
                        || self.call_has(inst, AttrKind::NoCreateUndefOrPoison))
            }
            _ => true,
        }
    }

    fn spreads_poison(&self, at: Use) -> bool {
        match self[at.user].op {
            Op::Select => at.operand == 0,
            Op::Binary(_) | Op::FNeg | Op::Cast(_) | Op::ICmp(_) | Op::FCmp(_) => true,
            Op::GetElementPtr(_) => true,
            Op::Call(_) => {
                self.calls_one_of(at.user, TRANSPARENT) || self.calls_one_of(at.user, FLAGGED)
            }
            _ => false,
        }
    }

    /// Whether poison in this operand is undefined behaviour.
    fn forbids_poison(&self, at: Use) -> bool {
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        let data = &self[at.user];
        match data.op {
            Op::Store(_) | Op::Binary(UDiv | SDiv | URem | SRem) => at.operand == 1,
            Op::Load(_) | Op::CmpXchg(..) | Op::AtomicRmw(..) | Op::Br | Op::Switch => {
                at.operand == 0
            }
            Op::Ret => self.signature.attributes.result.has(AttrKind::NoUndef),
            Op::Call(_) | Op::Invoke(_) => {
                at.operand + 1 == data.operands.len()
                    || self.argument_has(at, DEFINED)
                    || (at.operand == 0 && self.intrinsic_name(at.user) == Some("assume"))
            }
            _ => false,
        }
    }

    /// Whether the instructions that are sure to follow `value` would make poison in it undefined.
    fn poison_would_be_undefined(&self, value: Value) -> bool {
        let first = match value {
            Value::Inst(inst) => self.next_instruction(inst),
            _ => self.entry().and_then(|entry| self.insts(entry).next()),
        };
        let mut blocks = SmallVec::<_, 4>::from_iter(first.map(|first| self.home(first)));
        let next = |&inst: &Inst| match *self[inst].successors() {
            [only] if !blocks.contains(&only) => {
                blocks.push(only);
                self.insts(only).find(|&inst| !self[inst].is_phi())
            }
            _ => self.next_instruction(inst),
        };
        let mut poisoned = SmallVec::<Value, 8>::from_iter([value]);
        for user in successors(first, next).take(MAX_LOOKAHEAD) {
            let uses = (0..self[user].operands.len()).map(|operand| Use { user, operand });
            let mut uses = uses.filter(|&at| poisoned.contains(&self.operand(at)));
            if uses.clone().any(|at| self.forbids_poison(at)) {
                return true;
            }
            if !self.passes_control_on(user) {
                break;
            }
            if uses.any(|at| self.spreads_poison(at)) {
                poisoned.push(user.into());
            }
        }
        false
    }
}

fn has_undefined_lane(vector: &Constant) -> bool {
    match &vector.kind {
        ConstKind::Aggregate(lanes) => lanes.iter().any(Constant::is_undef_or_poison),
        _ => vector.is_undef_or_poison(),
    }
}

fn constant_is_never_poison(constant: &Constant) -> bool {
    let is_plain = |lane: &Constant| !matches!(lane.kind, ConstKind::Poison | ConstKind::Expr(_));
    match &constant.kind {
        ConstKind::Poison => false,
        ConstKind::Undef => true,
        _ if constant.ty.is_aggregate() => false,
        ConstKind::Aggregate(lanes) => lanes.iter().all(is_plain),
        ConstKind::Splat(lane) => is_plain(lane),
        ConstKind::Expr(expr) => {
            let is_safe = expr.flags.is_empty() && expr.op != Op::Cast(CastOp::AddrSpaceCast);
            is_safe && expr.operands.iter().all(constant_is_never_poison)
        }
        _ => true,
    }
}

impl Question<'_, '_> {
    fn holds(&mut self, value: Value, place: Option<Inst>, depth: u32) -> bool {
        if depth >= MAX_DEPTH || self.fuel == 0 {
            return false;
        }
        self.fuel -= 1;
        let body = self.body;
        let by_definition = match value {
            Value::Meta(_) => return false,
            Value::Const(constant) => return constant_is_never_poison(&body[constant]),
            Value::Arg(arg) => {
                let attributes = body.signature.attributes.param(arg.as_u32() as usize);
                DEFINED.iter().any(|&kind| attributes.has(kind))
            }
            Value::Inst(inst) => self.holds_by_definition(inst, place, depth),
        };
        by_definition
            || body.poison_would_be_undefined(value)
            || place.is_some_and(|place| self.was_branched_on(value, place))
    }

    fn holds_by_definition(&mut self, inst: Inst, place: Option<Inst>, depth: u32) -> bool {
        let (body, data) = (self.body, &self.body[inst]);
        let base = body.without_casts(inst.into());
        let is_object = match base.as_inst() {
            Some(base) => body.allocated_type(base).is_some(),
            None => body.as_constant(base).is_some_and(|base| base.as_global().is_some()),
        };
        let kinds = ["noundef", "dereferenceable", "dereferenceable_or_null"];
        if (is_object && *body.type_of(base) == data.ty)
            || data.op == Op::Freeze
            || body.result_has(inst, DEFINED)
            || kinds.iter().any(|kind| data.attachments.get(kind).is_some())
        {
            return true;
        }
        if body.may_make_poison(inst) {
            return false;
        }
        if data.is_phi() {
            let mut inputs = data.incoming().filter(|&(input, _)| input != inst.into());
            return inputs.all(|(input, from)| self.holds(input, body.terminator(from), depth + 1));
        }
        match self.splatted(inst) {
            Some(lane) => self.holds(lane, place, depth + 1),
            None => data.operands.iter().all(|&operand| self.holds(operand, place, depth + 1)),
        }
    }

    /// The scalar that a shuffle puts in every lane.
    fn splatted(&self, shuffle: Inst) -> Option<Value> {
        let (body, data) = (self.body, &self.body[shuffle]);
        (data.op == Op::ShuffleVector && body.as_constant(data.operands[2])?.is_zero())
            .then_some(())?;
        let insert = &body[data.operands[0].as_inst()?];
        (insert.op == Op::InsertElement && body.as_int(insert.operands[2])? == 0)
            .then(|| insert.operands[1])
    }

    /// Whether every path to `place` took a branch on `value`, or on something computed from it.
    fn was_branched_on(&self, value: Value, place: Inst) -> bool {
        let (body, block) = (self.body, self.body.home(place));
        let is_earlier_branch = |user: Inst| {
            matches!(body[user].op, Op::Br | Op::Switch)
                && self.flow.dominators.strictly_dominates(body.home(user), block)
        };
        self.flow.cfg.is_reachable(block)
            && body.uses(value).take(FUEL).any(|at| {
                is_earlier_branch(at.user)
                    || (body.spreads_poison(at)
                        && body.users(at.user).take(FUEL).any(is_earlier_branch))
            })
    }
}
