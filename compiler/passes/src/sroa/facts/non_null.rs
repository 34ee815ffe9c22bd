//! Whether a pointer is known not to be null, so that a promoted `!nonnull` load loses nothing.

use lowerlens_ir::ll::{
    AttrKind, Block, CastOp, ConstKind, Constant, Flags, Inst, IntPredicate, Linkage, Op, Quoted,
    Use, Value,
};

use super::poison::{FUEL, MAX_DEPTH};
use super::{Flow, Role};
use crate::sroa::edit::Body;

/// How many uses of a pointer LLVM examines, and how far it looks ahead for an assumption.
const MAX_USES: usize = 20;
const MAX_LOOKAHEAD: usize = 15;

const NON_NULL: &[AttrKind] = &[AttrKind::NonNull, AttrKind::Dereferenceable];

struct Question<'q, 'a> {
    body: &'q Body<'a>,
    flow: &'q Flow,
}

impl Body<'_> {
    pub fn is_non_null(&self, flow: &Flow, pointer: Value, place: Inst) -> bool {
        Question { body: self, flow }.holds(pointer, place, 0)
    }
}

impl Question<'_, '_> {
    fn holds(&self, value: Value, place: Inst, depth: u32) -> bool {
        let body = self.body;
        if let Some(constant) = body.as_constant(value) {
            return self.holds_of_constant(constant, depth);
        }
        if self.is_assumed(value, place) {
            return true;
        }
        let by_definition = match value {
            _ if depth >= MAX_DEPTH => return false,
            Value::Arg(arg) => {
                let attributes = body.signature.attributes.param(arg.as_u32() as usize);
                let has = |kind| attributes.has(kind);
                has(AttrKind::NonNull)
                    || (self.null_traps(value)
                        && (has(AttrKind::Dereferenceable) || has(AttrKind::ByVal)))
            }
            Value::Inst(inst) => self.holds_by_definition(inst, place, depth + 1),
            _ => false,
        };
        by_definition || body.uses(value).take(MAX_USES).any(|at| self.was_checked(at, place))
    }

    fn null_traps(&self, pointer: Value) -> bool {
        self.body.type_of(pointer).address_space() == Some(0)
            && self.body.own_attribute(AttrKind::NullPointerIsValid).is_none()
    }

    fn holds_of_constant(&self, constant: &Constant, depth: u32) -> bool {
        match &constant.kind {
            ConstKind::Int(_) => !constant.is_zero(),
            ConstKind::Poison => true,
            ConstKind::Global(name) => {
                let global = self.body.scope().global(name);
                global.is_some_and(|global| {
                    global.linkage != Linkage::ExternWeak && global.address_space == 0
                })
            }
            ConstKind::Expr(expr) if depth < MAX_DEPTH => {
                (expr.op == Op::Cast(CastOp::IntToPtr)
                    || expr.flags.intersects(Flags::INBOUNDS | Flags::NUW))
                    && self.holds_of_constant(&expr.operands[0], depth + 1)
            }
            _ => false,
        }
    }

    fn holds_by_definition(&self, inst: Inst, place: Inst, depth: u32) -> bool {
        let (body, data) = (self.body, &self.body[inst]);
        let of_operand = |index: usize| self.holds(data.operands[index], place, depth);
        match data.op {
            Op::Alloca { .. } => data.ty.address_space() == Some(0),
            Op::Load(_) => {
                let excludes_zero =
                    data.attachments.get("range").is_some_and(|range| body.excludes_zero(range));
                excludes_zero || data.attachments.get("nonnull").is_some()
            }
            Op::Cast(CastOp::BitCast | CastOp::ZExt | CastOp::SExt) => of_operand(0),
            Op::Cast(CastOp::IntToPtr | CastOp::PtrToInt) => {
                let bits = |value| body.layout.size_in_bits(body.type_of(value));
                bits(data.operands[0]) <= bits(inst.into()) && of_operand(0)
            }
            Op::GetElementPtr(_) => {
                let cannot_wrap = data.flags.contains(Flags::NUW)
                    || (data.flags.contains(Flags::INBOUNDS) && self.null_traps(inst.into()));
                cannot_wrap
                    && (of_operand(0) || body.gep_offset(inst).is_some_and(|offset| offset != 0))
            }
            Op::Select => of_operand(1) && of_operand(2),
            Op::Phi => data.incoming().all(|(input, from)| {
                let Some(last) = body.terminator(from) else { return false };
                let condition =
                    body[last].operands.first().and_then(|condition| condition.as_inst());
                let is_tested = condition.and_then(|test| self.edge_if_non_null(test, input, last));
                input == inst.into()
                    || is_tested == Some(body.home(inst))
                    || self.holds(input, last, depth.max(MAX_DEPTH - 1))
            }),
            _ => {
                body.result_has(inst, NON_NULL)
                    || body
                        .returned_argument(inst)
                        .is_some_and(|argument| self.holds(argument, place, depth))
            }
        }
    }

    /// The result of `test` when `value` is not null, if it compares `value` with null.
    fn outcome_if_non_null(&self, test: Inst, value: Value) -> Option<bool> {
        let data = &self.body[test];
        let Op::ICmp(predicate @ (IntPredicate::Eq | IntPredicate::Ne)) = data.op else {
            return None;
        };
        let is_null_test =
            data.operands[0] == value && self.body.as_constant(data.operands[1])?.is_zero();
        is_null_test.then_some(predicate == IntPredicate::Ne)
    }

    /// Where `branch`, whose condition is `test`, goes only if `value` is not null.
    fn edge_if_non_null(&self, test: Inst, value: Value, branch: Inst) -> Option<Block> {
        let (Op::Br, &[then, other]) = (&self.body[branch].op, self.body[branch].successors())
        else {
            return None;
        };
        let outcome = self.outcome_if_non_null(test, value).filter(|_| then != other)?;
        Some(if outcome { then } else { other })
    }

    fn is_assumed(&self, value: Value, place: Inst) -> bool {
        let body = self.body;
        let applies = |assume: Inst| {
            let ahead = std::iter::successors(Some(place), |&inst| {
                body.next_instruction(inst).filter(|_| body.passes_control_on(inst))
            });
            body.role(assume) == Role::Assume
                && (self.flow.dominates(body, assume, place)
                    || ahead.take(MAX_LOOKAHEAD + 1).any(|inst| inst == assume))
        };
        body.users(value).take(FUEL).any(|user| {
            let says_so = |(tag, operands): (&Quoted, &[Value])| {
                tag.as_written() == "nonnull" && operands.first() == Some(&value)
            };
            (self.outcome_if_non_null(user, value) == Some(true) && body.users(user).any(applies))
                || (body[user].bundles().any(says_so) && applies(user))
        })
    }

    /// Whether this use, on every path to `place`, has ruled null out.
    fn was_checked(&self, at: Use, place: Inst) -> bool {
        let (body, flow, value) = (self.body, self.flow, self.body.operand(at));
        let needs_object = match body.role(at.user) {
            Role::Load | Role::Store => {
                at == body.address_use(at.user)
                    && !body[at.user].is_volatile()
                    && self.null_traps(value)
            }
            _ => {
                let has = |kind| body.argument_has(at, &[kind]);
                (has(AttrKind::NonNull) && has(AttrKind::NoUndef))
                    || (has(AttrKind::Dereferenceable) && self.null_traps(value))
            }
        };
        if needs_object {
            return flow.dominates(body, at.user, place);
        }
        body.users(at.user).take(MAX_USES).any(|branch| {
            self.edge_if_non_null(at.user, value, branch).is_some_and(|to| {
                flow.dominators.edge_dominates(&flow.cfg, (body.home(branch), to), body.home(place))
            })
        })
    }
}
