//! Finds each generic instruction's rule, and makes its operands fit it.

use cranelift_entity::EntityRef;
use lowerlens_ir::mir::amdgpu::Uniformity;
use lowerlens_ir::mir::{Bank, Inst, Llt, Opcode, OperandKind, Vreg, Word};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::builder::{Builder, MASK, Parts, S1, S16, S32, SGPR32, To, VGPR32};
use super::conditions::{Condition, Setting};
use super::editor::Point;
use super::gpu::bits;
use super::table::{Action, Rule, rules_for};

/// What was done to make one operand fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repair {
    Widened,
    Extended,
    Masked,
    CopiedToVgpr,
    MadeLaneMask,
    ReadBack,
    ReadFirstLane,
    Waterfall,
}

/// What became of one instruction of the input.
pub(super) struct Outcome {
    pub inst: Inst,
    pub rule: Option<&'static Rule>,
    /// LLVM 22 has no rule for it.
    pub is_ours: bool,
    /// The first condition that ruled out an earlier rule, with the answer that it gave.
    pub obstacle: Option<(Condition, bool)>,
    pub repairs: SmallVec<(Repair, Vreg), 2>,
}

pub(super) struct Legalizer<'a> {
    pub b: Builder,
    pub setting: Setting<'a>,
    uniformity: &'a Uniformity,
    /// The analysis knows the registers below this one.
    first_new: usize,
    rules: FxHashMap<(Opcode, Option<Word>), &'static [Rule]>,
}

impl<'a> Legalizer<'a> {
    pub fn new(
        b: Builder,
        setting: Setting<'a>,
        uniformity: &'a Uniformity,
        first_new: usize,
    ) -> Self {
        Self { b, setting, uniformity, first_new, rules: FxHashMap::default() }
    }

    pub fn run(&mut self) -> Vec<Outcome> {
        let mut insts = self.b.instructions();
        insts.retain(|&inst| self.b.function.is_generic(self.b.inst(inst).opcode));
        insts.into_iter().map(|inst| self.legalize(inst)).collect()
    }

    pub fn is_divergent(&self, vreg: Vreg) -> bool {
        self.b.bank(vreg) != Some(Bank::Sgpr)
            && (vreg.index() >= self.first_new || self.uniformity.is_divergent(vreg))
    }

    /// Applies the first rule that fits. A lowering may call this for an instruction that it made.
    pub fn legalize(&mut self, inst: Inst) -> Outcome {
        let mut outcome =
            Outcome { inst, rule: None, is_ours: false, obstacle: None, repairs: SmallVec::new() };
        let operands = self.b.inst(inst).explicit().iter().enumerate();
        let registers: SmallVec<(usize, Vreg), 4> =
            operands.filter_map(|(index, operand)| Some((index, operand.vreg()?))).collect();
        let Some(rule) = self.find_rule(&registers, &mut outcome) else { return outcome };
        outcome.rule = Some(rule);
        self.b.serve(inst);
        let is_result = |&&(index, _): &&(usize, Vreg)| self.b.inst(inst).operands[index].is_def();
        let (results, inputs) = registers.split_at(registers.iter().take_while(is_result).count());

        // Finding the end of the phis takes time, and most of them need nothing.
        if self.b.inst(inst).opcode.is_phi() && rule.results.get(0, 1) == Action::Keep {
            return outcome;
        }
        self.b.point = self.b.after_phis(inst);
        for (position, &(index, vreg)) in results.iter().enumerate() {
            let repair =
                self.fit_result(inst, index, vreg, rule.results.get(position, results.len()));
            outcome.repairs.extend(repair.map(|repair| (repair, vreg)));
        }
        self.b.point = Point::Before(inst);
        let mut divergent = SmallVec::<usize, 2>::new();
        for (position, &(index, vreg)) in inputs.iter().enumerate() {
            if self.b.inst(inst).opcode.is_phi()
                && let Some(def) = self.b.def(vreg)
            {
                self.b.point = self.b.after_phis(def);
            }
            let Some((repair, fitted)) =
                self.fit_input(vreg, rule.inputs.get(position, inputs.len()))
            else {
                continue;
            };
            self.b.set_operand(inst, index, fitted);
            divergent.extend((repair == Repair::Waterfall).then_some(index));
            outcome.repairs.push((repair, vreg));
        }
        if !divergent.is_empty() {
            self.waterfall(inst, &divergent);
        }
        if let Some(lowering) = rule.lowering {
            self.b.serve(inst);
            if self.lower(inst, lowering).is_none() {
                outcome.rule = None;
            }
        }
        outcome
    }

    fn find_rule(
        &mut self,
        registers: &[(usize, Vreg)],
        outcome: &mut Outcome,
    ) -> Option<&'static Rule> {
        let (function, inst) = (&self.b.function, self.b.inst(outcome.inst));
        let intrinsic = match inst.operands.get(inst.result_count()).map(|operand| operand.kind) {
            Some(OperandKind::Intrinsic(name)) if inst.opcode.is_intrinsic() => Some(name),
            _ => None,
        };
        let name = || {
            intrinsic.map_or_else(|| function.opcode_name(inst.opcode), |it| &function.words[it])
        };
        let rules =
            *self.rules.entry((inst.opcode, intrinsic)).or_insert_with(|| rules_for(name()));
        rules.iter().find(|rule| {
            let mut pairs = rule.patterns.iter().zip(registers);
            let marks = pairs.try_fold(rule.is_ours, |is_ours, (pattern, &(_, vreg))| {
                Some(is_ours | pattern.admits(self.b.ty(vreg), self.is_divergent(vreg))?)
            });
            let Some(is_ours) = marks.filter(|_| rule.patterns.len() <= registers.len()) else {
                return false;
            };
            outcome.is_ours = is_ours;
            let unmet = rule
                .conditions
                .iter()
                .find(|(it, wanted)| it.holds(self.setting, &self.b, inst) != *wanted);
            outcome.obstacle =
                outcome.obstacle.or(unmet.map(|&(condition, wanted)| (condition, !wanted)));
            unmet.is_none()
        })
    }

    fn fit_result(
        &mut self,
        inst: Inst,
        index: usize,
        vreg: Vreg,
        action: Action,
    ) -> Option<Repair> {
        let ty = self.b.ty(vreg);
        let (to, repair) = match action {
            Action::Trunc => (SGPR32, Repair::Widened),
            Action::Sgpr if self.b.bank(vreg) == Some(Bank::Vgpr) => {
                (To::New(Bank::Sgpr, ty), Repair::CopiedToVgpr)
            }
            Action::Vgpr if self.is_divergent(vreg) => return None,
            Action::Vgpr if ty == S1 => (MASK, Repair::ReadBack),
            Action::Vgpr => (To::New(Bank::Vgpr, ty), Repair::ReadBack),
            _ => return None,
        };
        let b = &mut self.b;
        let computed = b.register(to);
        b.set_operand(inst, index, computed);
        if action == Action::Trunc {
            // A lowering makes an instruction before its users.
            if b.is_used(vreg) || vreg.index() >= self.first_new {
                b.op(Opcode::G_TRUNC, vreg, &[computed]);
            }
        } else if action == Action::Sgpr {
            b.op(Opcode::COPY, vreg, &[computed]);
        } else if ty == S1 {
            let flag = b.op(Opcode::G_AMDGPU_COPY_SCC_VCC, SGPR32, &[computed]);
            b.op(Opcode::G_TRUNC, vreg, &[flag]);
        } else {
            self.read_lane(vreg.into(), computed, Lane::Any);
        }
        Some(repair)
    }

    fn fit_input(&mut self, vreg: Vreg, action: Action) -> Option<(Repair, Vreg)> {
        let b = &mut self.b;
        let (ty, bank) = (b.ty(vreg), b.bank(vreg));
        let widened = To::New(bank.filter(|&bank| bank == Bank::Vgpr).unwrap_or(Bank::Sgpr), S32);
        Some(match action {
            Action::Keep | Action::Sgpr | Action::Trunc => return None,
            Action::Vgpr if ty == S1 && bank == Some(Bank::Sgpr) => {
                let flag = b.op(Opcode::G_ANYEXT, SGPR32, &[vreg]);
                (Repair::MadeLaneMask, b.op(Opcode::G_AMDGPU_COPY_VCC_SCC, MASK, &[flag]))
            }
            Action::Vgpr if ty == S1 || bank == Some(Bank::Vgpr) => return None,
            Action::Vgpr => (Repair::CopiedToVgpr, b.in_vgpr(vreg)),
            Action::Anyext | Action::Sext | Action::Zext if bits(ty) >= 32 => return None,
            Action::Anyext => (Repair::Extended, b.op(Opcode::G_ANYEXT, widened, &[vreg])),
            Action::Sext => (Repair::Extended, b.op(Opcode::G_SEXT, widened, &[vreg])),
            Action::Zext => (Repair::Extended, b.op(Opcode::G_ZEXT, widened, &[vreg])),
            Action::Bool => {
                let flag = b.op(Opcode::G_ANYEXT, SGPR32, &[vreg]);
                (Repair::Masked, b.with_constant(Opcode::G_AND, Bank::Sgpr, flag, 1))
            }
            Action::Waterfall | Action::FirstLane if b.home(vreg) == Some(Bank::Sgpr) => {
                return None;
            }
            Action::Waterfall => (Repair::Waterfall, vreg),
            Action::FirstLane => {
                (Repair::ReadFirstLane, self.read_lane(To::New(Bank::Sgpr, ty), vreg, Lane::First))
            }
        })
    }

    /// Moves one lane of a VGPR value to SGPRs, 32 bits at a time.
    pub fn read_lane(&mut self, to: To, value: Vreg, lane: Lane) -> Vreg {
        let ty = self.b.ty(value);
        let element = ty.element_type();
        let part: Llt = match bits(ty) {
            32 => {
                return match lane {
                    Lane::Any => self.b.op(Opcode::G_AMDGPU_READANYLANE, to, &[value]),
                    Lane::First => {
                        self.b.convergent("llvm.amdgcn.readfirstlane", to, &[value.into()])
                    }
                };
            }
            width if width < 32 && !ty.is_vector() => {
                let wide = self.b.op(Opcode::G_ANYEXT, VGPR32, &[value]);
                let read = self.read_lane(SGPR32, wide, lane);
                return self.b.op(Opcode::G_TRUNC, to, &[read]);
            }
            width if element == S16 && width.is_multiple_of(32) => element.with_lanes(2),
            _ if ty.is_vector() => element,
            _ => S32,
        };
        let parts = self.b.unmerge(Bank::Vgpr, part, value);
        if parts.len() < 2 {
            return self.b.op(Opcode::G_AMDGPU_READANYLANE, to, &[value]);
        }
        let parts: Parts =
            parts.iter().map(|&it| self.read_lane(To::New(Bank::Sgpr, part), it, lane)).collect();
        self.b.merge(to, &parts)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Lane {
    /// All lanes are equal, so the read can be undone.
    Any,
    First,
}
