//! Uniformity analysis of IR for AMDGPU and NVPTX, as `opt -passes='print<uniformity>'`.
//!
//! The algorithm is `lowerlens_ir::analysis::uniformity`. This module gives it the targets' rules
//! and puts its answers into words. The function must be valid.

mod amdgpu;
mod explain;
mod nvptx;
mod report;
mod target;
#[cfg(test)]
mod tests;

use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};
use lowerlens_ir::analysis::uniformity::{Nature, Program, Role, TooComplex, Uniformity};
use lowerlens_ir::analysis::{Cfg, DomTree};
use lowerlens_ir::ll::{Arg, Block, Definitions, Function, Inst, Value};

pub use self::report::{explanation, preview};
pub use self::target::Gpu;
use self::target::{Context, Family, Verdict};

/// An argument or an instruction, in one dense numbering. As in LLVM, an instruction without a
/// result can be divergent too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Slot(u32);
entity_impl!(Slot, "slot");

/// A function with its target's verdicts.
struct Judged<'a> {
    function: &'a Function,
    verdicts: SecondaryMap<Slot, Verdict>,
    /// Whether the function's work-groups have one thread.
    is_single_lane: bool,
}

impl<'a> Judged<'a> {
    fn new(context: Context<'a>, gpu: &Gpu) -> Self {
        let function = context.function;
        let amdgpu = (gpu.family == Family::Amdgcn).then(|| amdgpu::Rules::new(context, &gpu.cpu));
        let is_single_lane = amdgpu.as_ref().is_some_and(amdgpu::Rules::is_single_lane);
        let verdicts = SecondaryMap::with_default(Verdict::Inherited);
        let mut judged = Self { function, verdicts, is_single_lane };
        if is_single_lane {
            return judged;
        }
        let convention = context.convention();
        for arg in function.args.keys() {
            judged.verdicts[Slot::new(arg.index())] = match &amdgpu {
                Some(rules) => rules.argument(arg, convention),
                None => nvptx::argument(convention),
            };
        }
        for inst in function.all_insts() {
            let slot = judged.slot_of(inst);
            judged.verdicts[slot] = match &amdgpu {
                _ if context.promises_uniform_result(inst) => {
                    Verdict::AlwaysUniform("the call is marked `nodivergencesource`")
                }
                Some(rules) => rules.instruction(inst),
                None => nvptx::instruction(context, inst),
            };
        }
        judged
    }

    fn slot_of(&self, inst: Inst) -> Slot {
        Slot::new(self.function.args.len() + inst.index())
    }

    fn slot(&self, value: Value) -> Option<Slot> {
        match value {
            Value::Arg(arg) => Some(Slot::new(arg.index())),
            Value::Inst(inst) => Some(self.slot_of(inst)),
            Value::Const(_) | Value::Meta(_) => None,
        }
    }

    fn value(&self, slot: Slot) -> Value {
        let inst = slot.index().checked_sub(self.function.args.len());
        inst.map_or(Value::Arg(Arg::new(slot.index())), |index| Value::Inst(Inst::new(index)))
    }
}

impl Program for Judged<'_> {
    type Block = Block;
    type Inst = Inst;
    type Value = Slot;

    fn value_count(&self) -> usize {
        self.function.args.len() + self.function.inst_bound()
    }

    fn instructions(&self, block: Block) -> impl Iterator<Item = Inst> {
        self.function.insts(block)
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = Slot> {
        self.function[inst].operands.iter().filter_map(|&operand| self.slot(operand))
    }

    fn results(&self, inst: Inst) -> impl Iterator<Item = Slot> {
        std::iter::once(self.slot_of(inst))
    }

    fn role(&self, inst: Inst) -> Role {
        let data = &self.function[inst];
        let mut inputs = (data.operands.iter().copied())
            .filter(|&input| input != inst.into() && !is_undefined(self.function, input));
        if data.op.is_terminator() {
            Role::Terminator
        } else if data.is_phi() && inputs.next().is_some_and(|first| inputs.any(|v| v != first)) {
            Role::Choice
        } else {
            Role::Plain
        }
    }

    fn nature(&self, inst: Inst) -> Nature {
        match self.verdicts[self.slot_of(inst)] {
            Verdict::Source(_) => Nature::Source,
            Verdict::AlwaysUniform(_) => Nature::AlwaysUniform,
            Verdict::Inherited => Nature::Inherited,
        }
    }

    fn divergent_arguments(&self) -> impl Iterator<Item = Slot> {
        let arguments = (0..self.function.args.len()).map(Slot::new);
        arguments.filter(|&slot| matches!(self.verdicts[slot], Verdict::Source(_)))
    }
}

pub(crate) fn is_undefined(function: &Function, value: Value) -> bool {
    function.as_constant(value).is_some_and(|constant| constant.is_undef_or_poison())
}

/// Which of a function's values and branches can differ between the threads of a wave.
pub struct Divergence<'a> {
    judged: Judged<'a>,
    result: Uniformity<Block, Inst, Slot>,
}

impl<'a> Divergence<'a> {
    pub fn new(
        function: &'a Function,
        module: &'a dyn Definitions,
        gpu: &Gpu,
    ) -> Result<Self, TooComplex> {
        let judged = Judged::new(Context { function, module }, gpu);
        let entry = function.entry().unwrap_or(Block::new(0));
        let cfg =
            Cfg::new(function.block_bound(), entry, |b| function.successors(b).iter().copied());
        Ok(Self { result: Uniformity::new(&judged, &cfg)?, judged })
    }

    /// Whether an argument or an instruction is divergent where it is defined.
    pub fn is_divergent(&self, value: Value) -> bool {
        self.judged.slot(value).is_some_and(|slot| self.result.is_divergent(slot))
    }

    pub fn has_divergent_branch(&self, block: Block) -> bool {
        self.result.has_divergent_branch(block)
    }

    pub(crate) fn dominators(&self) -> &DomTree<Block> {
        self.result.dominators()
    }
}
