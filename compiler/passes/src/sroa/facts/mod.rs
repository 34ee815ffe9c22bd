//! What can be told of instructions and values without changing them.

mod calls;
mod non_null;
mod pointers;
mod poison;

use lowerlens_ir::analysis::{Cfg, DomTree};
use lowerlens_ir::ll::{Align, Block, CastOp, ConstKind, Inst, Op, Ordering, Type, Use, Value};

pub use self::calls::fixed_vscale;
use super::edit::Body;

/// How many instructions a search passes over, so that its cost is bounded.
pub const MAX_STEPS: usize = 1024;

/// What an instruction that takes an alloca's address is to SROA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Load,
    Store,
    /// A `bitcast` or an `addrspacecast`.
    Cast,
    Gep,
    Phi,
    Select,
    MemSet,
    /// `memcpy` or `memmove`.
    MemTransfer,
    Lifetime,
    Assume,
    FakeUse,
    Call,
    Other,
}

/// The control flow, for as long as no block is split.
pub struct Flow {
    pub cfg: Cfg<Block>,
    pub dominators: DomTree<Block>,
}

impl Flow {
    pub fn new(body: &Body) -> Self {
        let entry = body.entry().expect("the function has a body");
        let cfg =
            Cfg::new(body.block_bound(), entry, |block| body.successors(block).iter().copied());
        Self { dominators: DomTree::new(&cfg), cfg }
    }

    /// Whether `first` has finished on every path to `second`.
    pub fn dominates(&self, body: &Body, first: Inst, second: Inst) -> bool {
        let (from, to) = (body.home(first), body.home(second));
        match body[first].successors().first() {
            _ if !self.cfg.is_reachable(to) => true,
            Some(&normal) => self.dominators.edge_dominates(&self.cfg, (from, normal), to),
            None if from == to => !body[second].is_phi() && body.precedes(first, second),
            None => self.dominators.dominates(from, to),
        }
    }
}

impl Body<'_> {
    pub fn role(&self, inst: Inst) -> Role {
        match self[inst].op {
            Op::Load(_) => Role::Load,
            Op::Store(_) => Role::Store,
            Op::Cast(CastOp::BitCast | CastOp::AddrSpaceCast) => Role::Cast,
            Op::GetElementPtr(_) => Role::Gep,
            Op::Phi => Role::Phi,
            Op::Select => Role::Select,
            Op::Call(_) => self.call_role(inst),
            Op::Invoke(_) | Op::CallBr(_) => Role::Call,
            _ => Role::Other,
        }
    }

    /// What a load gives or a store takes.
    pub fn accessed_type(&self, inst: Inst) -> Option<&Type> {
        match self[inst].op {
            Op::Load(_) => Some(&self[inst].ty),
            Op::Store(_) => Some(self.type_of(self[inst].operands[0])),
            _ => None,
        }
    }

    /// The pointer operand of a load or store.
    pub fn address_use(&self, access: Inst) -> Use {
        Use { user: access, operand: matches!(self[access].op, Op::Store(_)).into() }
    }

    /// Of an alloca, a load or a store.
    pub fn align(&self, inst: Inst) -> Align {
        match &self[inst].op {
            Op::Alloca { align, .. } => *align,
            op => op.access().map_or(Align::ONE, |access| access.align),
        }
    }

    /// Of a load, a store or a memory intrinsic.
    pub fn is_volatile(&self, inst: Inst) -> bool {
        match self.role(inst) {
            Role::MemSet | Role::MemTransfer => {
                self[inst].arguments().last().and_then(|&flag| self.as_int(flag)) != Some(0)
            }
            _ => self[inst].is_volatile(),
        }
    }

    /// Whether a load or store is neither volatile nor atomic.
    pub fn is_simple(&self, access: Inst) -> bool {
        let data = &self[access];
        !data.is_volatile() && data.op.access().is_some_and(|access| access.atomic.is_none())
    }

    pub fn as_int(&self, value: Value) -> Option<u64> {
        self.as_constant(value)?.as_u64()
    }

    pub fn is_int(&self, value: Value) -> bool {
        self.as_constant(value).is_some_and(|constant| matches!(constant.kind, ConstKind::Int(_)))
    }

    pub fn allocated_type(&self, inst: Inst) -> Option<&Type> {
        if let Op::Alloca { allocated, .. } = &self[inst].op { Some(allocated) } else { None }
    }

    /// How many elements an alloca has, if that is a constant.
    pub fn element_count(&self, alloca: Inst) -> Option<u64> {
        self[alloca].operands.first().map_or(Some(1), |&count| self.as_int(count))
    }

    pub fn is_static_alloca(&self, inst: Inst) -> bool {
        self.allocated_type(inst).is_some()
            && self.element_count(inst).is_some()
            && self.block_of(inst) == self.entry()
    }

    /// The next statement of the block that is no debug record.
    pub fn next_instruction(&self, inst: Inst) -> Option<Inst> {
        let mut later = std::iter::successors(Some(inst), |&at| self.next_statement(at)).skip(1);
        later.find(|&next| !self[next].is_debug())
    }

    /// The first statement before which an ordinary instruction may go. A `catchswitch` leaves none.
    pub fn insertion_point(&self, block: Block) -> Option<Inst> {
        let first = self.statements(block).find(|&inst| !self[inst].is_phi())?;
        let pad = self.insts(block).find(|&inst| !self[inst].is_phi());
        pad.filter(|&pad| self[pad].op.is_eh_pad())
            .map_or(Some(first), |pad| self.next_statement(pad))
    }

    pub fn may_write(&self, inst: Inst) -> bool {
        match &self[inst].op {
            Op::Load(access) => {
                let orders =
                    access.atomic.as_ref().is_some_and(|a| a.ordering != Ordering::Unordered);
                orders || self[inst].is_volatile()
            }
            Op::Store(_) | Op::Fence(_) | Op::CmpXchg(..) | Op::AtomicRmw(..) => true,
            Op::VaArg | Op::CatchPad | Op::CatchRet => true,
            op => op.call().is_some() && self.call_may_write(inst),
        }
    }

    /// Whether control is sure to reach the next instruction, or a successor.
    pub fn passes_control_on(&self, inst: Inst) -> bool {
        match &self[inst].op {
            Op::Ret | Op::Unreachable | Op::Resume | Op::CleanupRet | Op::CatchSwitch { .. } => {
                false
            }
            Op::Store(_) => !self[inst].is_volatile(),
            op => op.call().is_none() || self.call_returns(inst),
        }
    }

    pub fn has_side_effects(&self, inst: Inst) -> bool {
        self.may_write(inst) || !self.passes_control_on(inst)
    }

    /// Whether nothing uses the instruction and nothing would miss it.
    pub fn is_removable(&self, inst: Inst) -> bool {
        let op = &self[inst].op;
        !self.is_used(inst)
            && !op.is_terminator()
            && !op.is_eh_pad()
            && (!self.has_side_effects(inst) || self.only_allocates(inst))
    }
}
