//! Definitions and uses of virtual registers.

use cranelift_entity::SecondaryMap;
use lowerlens_syntax::mir::Bundling;
use lowerlens_syntax::{Code, Severity, TextRange};

use super::{LIVENESS, PROPERTY, TYPES, Verifier, error_if};
use crate::analysis::DomTree;
use crate::mir::{Block, Constraint, Flow, Inst, Instruction, Operand, Properties, RegFlags, Vreg};

#[derive(Clone, Copy, Default)]
enum Definitions {
    #[default]
    None,
    /// Instructions are numbered in the order of the text.
    One(Block, Inst, TextRange),
    Several,
}

impl Verifier<'_> {
    pub(super) fn registers(&mut self, flow: &Flow) {
        let function = self.function;
        let definitions = self.definitions();
        let dominators = DomTree::new(&flow.cfg);
        let mut killed = SecondaryMap::<Vreg, Option<(Block, TextRange)>>::new();
        for (block, inst) in function.instructions() {
            let instruction = &function.insts[inst];
            if instruction.broken || instruction.opcode.is_debug() {
                continue;
            }
            let operands = instruction.operands.iter().enumerate();
            let operands = operands.filter_map(|(index, it)| Some((index, it, it.vreg()?)));
            let operands = operands.filter(|&(.., vreg)| !function.registers[vreg].doubtful);
            for (index, operand, vreg) in operands.clone() {
                self.generic_register(operand, vreg);
                let ignored = RegFlags::DEF | RegFlags::UNDEF | RegFlags::INTERNAL;
                if operand.as_reg().is_some_and(|reg| reg.flags.intersects(ignored)) {
                    continue;
                }
                match killed[vreg] {
                    Some((within, kill))
                        if within == block && self.claims(Properties::TRACKS_LIVENESS) =>
                    {
                        let message = format!(
                            "`{}` is read after its last use; remove that flag",
                            function.register_name(vreg)
                        );
                        self.error(LIVENESS, operand.range, message);
                        self.because(kill, "marked as the end of its life");
                    }
                    _ => self.reaches(
                        &dominators,
                        definitions[vreg],
                        (block, inst),
                        instruction,
                        index,
                    ),
                }
            }
            // The instructions of a bundle read before any of them kills.
            let ends = instruction.bundling == Bundling::Alone && !instruction.opcode.is_phi();
            for (_, operand, vreg) in operands.clone().filter(|_| ends) {
                if operand.has(RegFlags::KILLED) && !operand.has(RegFlags::UNDEF) {
                    killed[vreg] = Some((block, operand.range));
                }
            }
            for (.., vreg) in operands.filter(|(_, operand, _)| operand.is_def()) {
                killed[vreg] = None;
            }
        }
        if let Some(first) = function.registers.values().next()
            && self.claims(Properties::NO_VREGS)
        {
            let message = "the function has a virtual register, but says `noVRegs: true`";
            self.error(PROPERTY, first.range, message);
        }
    }

    fn definitions(&mut self) -> SecondaryMap<Vreg, Definitions> {
        let function = self.function;
        let mut definitions = SecondaryMap::with_capacity(function.registers.len());
        for (block, inst) in function.instructions() {
            for operand in function.insts[inst].operands.iter().filter(|it| it.is_def()) {
                let Some(vreg) = operand.vreg() else { continue };
                let register = &function.registers[vreg];
                let claims_ssa = self.claims(Properties::SSA);
                if let Definitions::One(.., first) = definitions[vreg]
                    && (claims_ssa || register.ty.is_some())
                    && !register.doubtful
                {
                    let why = if claims_ssa {
                        "the function says `isSSA: true`"
                    } else {
                        "GlobalISel needs SSA form"
                    };
                    let message =
                        format!("`{}` is defined twice, but {why}", function.register_name(vreg));
                    self.report(error_if(claims_ssa), Code::DUPLICATE, operand.range, message);
                    self.because(first, "the first definition");
                }
                definitions[vreg] = match definitions[vreg] {
                    Definitions::None => Definitions::One(block, inst, operand.range),
                    _ => Definitions::Several,
                };
            }
        }
        definitions
    }

    /// Checks that a definition comes before operand `index` on every path.
    fn reaches(
        &mut self,
        dominators: &DomTree<Block>,
        definitions: Definitions,
        (block, inst): (Block, Inst),
        instruction: &Instruction,
        index: usize,
    ) {
        let operand = &instruction.operands[index];
        let Some(vreg) = operand.vreg() else { return };
        let name = || self.function.register_name(vreg);
        // LLVM looks for definitions only in functions that track liveness.
        let severity = error_if(self.claims(Properties::TRACKS_LIVENESS));
        match definitions {
            Definitions::None
                if severity == Severity::Error || self.function.ty(operand).is_some() =>
            {
                let message = format!("no instruction defines `{}`", name());
                self.report(severity, Code::UNDEFINED_LOCAL, operand.range, message);
            }
            Definitions::One(home, definition, range) => {
                let edge = instruction.operands.get(index + 1).and_then(Operand::block);
                let from = edge.filter(|_| instruction.opcode.is_phi());
                let reader = from.unwrap_or(block);
                let comes_first = if from.is_none() && home == block {
                    definition < inst || instruction.bundling != Bundling::Alone
                } else {
                    dominators.dominates(home, reader)
                };
                if !comes_first && dominators.is_reachable(reader) {
                    let message = format!("`{}` is not defined on every path to this use", name());
                    // LLVM takes what the entry block reads too early to be live on entry.
                    let is_excused = from.is_none() && self.function.layout.first() == Some(&block);
                    let severity = if is_excused { Severity::Warning } else { severity };
                    self.report(severity, LIVENESS, operand.range, message);
                    self.because(range, "its definition");
                }
            }
            Definitions::None | Definitions::Several => {}
        }
    }

    fn generic_register(&mut self, operand: &Operand, vreg: Vreg) {
        let register = &self.function.registers[vreg];
        let has_bank = match register.constraint {
            Constraint::Generic => false,
            Constraint::Bank(_) => true,
            Constraint::Missing | Constraint::Class(_) => return,
        };
        // A register's own faults are reported at its definition.
        let (code, fault) = if operand.has(RegFlags::UNDEF) {
            (TYPES, "cannot be `undef`; define it with `G_IMPLICIT_DEF`")
        } else if operand.as_reg().is_some_and(|reg| reg.subregister.is_some()) {
            (TYPES, "has no subregisters; use `G_UNMERGE_VALUES`")
        } else if register.ty.is_none() {
            (TYPES, "needs a type")
        } else if operand.is_def() && self.claims(Properties::SELECTED) {
            (PROPERTY, "needs a class, since the function says `selected: true`")
        } else if operand.is_def() && !has_bank && self.claims(Properties::BANKS_SELECTED) {
            (PROPERTY, "needs a bank, since the function says `regBankSelected: true`")
        } else {
            return;
        };
        let message =
            format!("the generic register `{}` {fault}", self.function.register_name(vreg));
        self.error(code, operand.range, message);
    }
}
