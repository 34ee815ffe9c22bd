//! Bank selection: uniform values go to `sgpr`, divergent booleans to `vcc`, the rest to `vgpr`.

use cranelift_entity::EntitySet;
use lowerlens_ir::mir::amdgpu::Uniformity;
use lowerlens_ir::mir::{Bank, Constraint, Inst, Instruction, Opcode, Operand, RegFlags, Vreg};

use super::builder::S1;
use super::editor::{Editor, Point};

/// Why a register has its bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ground {
    Uniform,
    Divergent,
    /// It holds one bit for each lane, as control flow saves them.
    SavedMask,
    /// It carries a value out of a loop that lanes leave in different rounds.
    LeavesLoop,
}

/// The bank of one result of the source.
pub(super) struct Choice {
    pub vreg: Vreg,
    pub line: u32,
    pub bank: Bank,
    pub ground: Ground,
    /// The source already names the bank.
    pub is_given: bool,
}

/// Chooses every bank, unless the source gives them all. Generic instructions must use only registers with
/// banks, so copies part them from the registers that have classes.
pub(super) fn run(editor: &mut Editor, uniformity: &Uniformity) -> Vec<Choice> {
    let selector = Selector::new(editor, uniformity);
    let registers = || editor.function.insts.values().flat_map(Instruction::defs);
    let is_pending = registers()
        .any(|vreg| editor.function.registers[vreg].constraint == Constraint::Generic)
        || registers().all(|vreg| editor.bank(vreg).is_none());
    let mut choices = Vec::with_capacity(editor.function.registers.len());
    for inst in editor.instructions() {
        let Instruction { opcode, line, .. } = *editor.inst(inst);
        for index in 0..editor.inst(inst).operands.len() {
            let operand = editor.inst(inst).operands[index];
            let Some(vreg) = operand.vreg() else { continue };
            let given = editor.bank(vreg).filter(|_| !is_pending);
            if !editor.has_class(vreg) {
                if !operand.is_def() {
                    continue;
                }
                let bank = given.unwrap_or_else(|| selector.choose(editor, vreg).0);
                editor.function.registers[vreg].constraint = Constraint::Bank(bank);
            } else if is_pending
                && editor.function.is_generic(opcode)
                && (operand.is_def()
                    || !editor
                        .def(vreg)
                        .is_some_and(|def| editor.function.is_generic(editor.inst(def).opcode)))
            {
                selector.part_from_class(editor, inst, index, vreg);
            } else {
                continue;
            }
            let (bank, ground) = selector.choose(editor, vreg);
            let choice = Choice {
                vreg,
                line,
                bank: given.unwrap_or(bank),
                ground,
                is_given: given.is_some(),
            };
            choices.extend(operand.is_def().then_some(choice));
        }
    }
    choices
}

struct Selector<'a> {
    uniformity: &'a Uniformity,
    masks: EntitySet<Vreg>,
}

impl<'a> Selector<'a> {
    fn new(editor: &Editor, uniformity: &'a Uniformity) -> Self {
        let mut masks = EntitySet::new();
        for inst in editor.function.insts.values() {
            let is_break = editor.function.intrinsic(inst) == Some("llvm.amdgcn.if.break");
            if is_break || matches!(inst.opcode, Opcode::SI_IF | Opcode::SI_ELSE) {
                let users =
                    inst.defs().flat_map(|mask| editor.users(mask)).map(|user| editor.inst(user));
                let phis =
                    users.filter(|user| user.opcode == Opcode::G_PHI).flat_map(Instruction::defs);
                let carried = inst.vreg(3).filter(|_| is_break);
                inst.defs().chain(phis).chain(carried).for_each(|mask| _ = masks.insert(mask));
            }
        }
        Self { uniformity, masks }
    }

    fn choose(&self, editor: &Editor, vreg: Vreg) -> (Bank, Ground) {
        let copy = editor.def_by(vreg, Opcode::COPY);
        let ground = if copy.is_some_and(|copy| {
            copy.operands.len() == 3 && copy.operands[2].has(RegFlags::IMPLICIT)
        }) {
            Ground::LeavesLoop
        } else if self.masks.contains(vreg) {
            Ground::SavedMask
        } else if self.uniformity.is_divergent(vreg) {
            Ground::Divergent
        } else {
            Ground::Uniform
        };
        let bank = match ground {
            Ground::Uniform | Ground::SavedMask => Bank::Sgpr,
            _ if editor.ty(vreg) == S1 => Bank::Vcc,
            _ => Bank::Vgpr,
        };
        (bank, ground)
    }

    fn part_from_class(&self, editor: &mut Editor, inst: Inst, index: usize, classed: Vreg) {
        let constraint = Constraint::Bank(self.choose(editor, classed).0);
        let banked = editor.new_register(constraint, editor.function.registers[classed].ty);
        let Instruction { opcode, line, .. } = *editor.inst(inst);
        let is_def = editor.inst(inst).operands[index].is_def();
        let (to, from, point) = match editor.def(classed) {
            _ if is_def => (classed, banked, editor.after_phis(inst)),
            Some(def) if opcode.is_phi() => (banked, classed, editor.after_phis(def)),
            _ => (banked, classed, Point::Before(inst)),
        };
        editor.set_operand(inst, index, banked);
        editor.insert(Instruction::new(Opcode::COPY, [Operand::def(to), from.into()], line), point);
        if is_def {
            editor.replace_uses(classed, banked, |function, user| {
                function.is_generic(function.insts[user].opcode)
            });
        }
    }
}
