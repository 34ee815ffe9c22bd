//! Successors, phis and the order of a block's instructions.

use lowerlens_syntax::mir::Bundling;
use rustc_hash::FxHashSet;

use super::{CONTROL_FLOW, PHI, PROPERTY, Verifier, error_if};
use crate::mir::flow::is_barrier;
use crate::mir::{Block, Effects, Flow, Instruction, Opcode, Operand, Properties};

/// LLVM compares a block's successors with its branches only where the target can analyze those.
const JUMPS: [&str; 4] = ["S_BRANCH", "B", "JMP_1", "PseudoBR"];
const CONDITIONAL_JUMPS: [&str; 20] = [
    "S_CBRANCH_SCC0",
    "S_CBRANCH_SCC1",
    "S_CBRANCH_VCCZ",
    "S_CBRANCH_VCCNZ",
    "S_CBRANCH_EXECZ",
    "S_CBRANCH_EXECNZ",
    "Bcc",
    "CBZW",
    "CBZX",
    "CBNZW",
    "CBNZX",
    "TBZW",
    "TBNZW",
    "JCC_1",
    "BEQ",
    "BNE",
    "BLT",
    "BGE",
    "BLTU",
    "BGEU",
];

impl Verifier<'_> {
    pub(super) fn blocks(&mut self, flow: &Flow) {
        let function = self.function;
        let mut previous = None;
        for &block in &function.layout {
            let insts = function.blocks[block].insts.iter().map(|&inst| &function.insts[inst]);
            let insts: Vec<_> = insts.filter(|inst| !inst.broken).collect();
            self.order(&insts);
            self.successors(block, &insts);
            for phi in insts.iter().filter(|inst| inst.opcode.is_phi()) {
                self.phi(flow, block, previous, phi);
            }
            previous = Some(block);
        }
    }

    fn label(&self, block: Block) -> String {
        format!("`bb.{}`", self.function.blocks[block].number)
    }

    fn order(&mut self, insts: &[&Instruction]) {
        let (mut first_other, mut terminator) = (None, None);
        for inst in insts.iter().filter(|inst| inst.bundling == Bundling::Alone) {
            match first_other {
                Some(other) if inst.opcode.is_phi() => {
                    self.error(PHI, inst.opcode_range, "phis must come first in their block");
                    self.because(other, "this is no phi");
                }
                None if !inst.opcode.is_phi() => first_other = Some(inst.opcode_range),
                _ => {}
            }
            let terminates = inst.opcode.effects().map(|it| it.contains(Effects::TERMINATES));
            match (terminator, terminates.or(is_barrier(self.function, inst))) {
                (Some((Opcode::G_INVOKE_REGION_START, _)), _) => {}
                (Some((_, first)), Some(false)) if inst.opcode != Opcode::INLINEASM_BR => {
                    let message = "only terminators may follow a block's first terminator";
                    self.error(CONTROL_FLOW, inst.opcode_range, message);
                    self.because(first, "the first terminator");
                    return;
                }
                (None, Some(true)) => terminator = Some((inst.opcode, inst.opcode_range)),
                _ => {}
            }
        }
    }

    fn successors(&mut self, block: Block, insts: &[&Instruction]) {
        let data = &self.function.blocks[block];
        let Some(successors) = data.successors.as_ref().filter(|_| !data.broken) else { return };
        let mut listed = FxHashSet::default();
        for successor in successors.iter().filter(|successor| !listed.insert(successor.block)) {
            self.error(CONTROL_FLOW, successor.range, "this successor is listed twice");
        }
        let name = |inst: &Instruction| self.function.opcode_name(inst.opcode);
        let is_branch = |inst: &Instruction| {
            matches!(inst.opcode, Opcode::G_BR | Opcode::G_BRCOND)
                || JUMPS.contains(&name(inst))
                || CONDITIONAL_JUMPS.contains(&name(inst))
        };
        let (body, branches) =
            insts.split_at(insts.iter().rposition(|inst| !is_branch(inst)).map_or(0, |at| at + 1));
        let ends_in_jump = branches.last().is_some_and(|last| JUMPS.contains(&name(last)));
        let analyzable = insts.len() == data.insts.len()
            && body.last().is_none_or(|last| !may_terminate(name(last), last))
            && match branches {
                [only] => !name(only).starts_with("G_"),
                [first, _] => ends_in_jump && CONDITIONAL_JUMPS.contains(&name(first)),
                _ => false,
            };
        let mut targets = Vec::new();
        for operand in branches.iter().flat_map(|branch| &branch.operands) {
            targets.extend(operand.block());
            if let Some(target) = operand.block().filter(|target| !listed.contains(target)) {
                let message =
                    format!("{} is missing from this block's `successors:`", self.label(target));
                self.report(error_if(analyzable), CONTROL_FLOW, operand.range, message);
            }
        }
        for successor in successors.iter().filter(|_| analyzable && ends_in_jump) {
            let target = &self.function.blocks[successor.block];
            // An attribute may make it a landing pad or the target of inline assembly.
            if !targets.contains(&successor.block) && target.attributes.is_none() && !target.broken
            {
                let message =
                    format!("no branch of this block leads to {}", self.label(successor.block));
                self.error(CONTROL_FLOW, successor.range, message);
            }
        }
    }

    /// `above` is the block before `block` in the text, which may fall into it.
    fn phi(&mut self, flow: &Flow, block: Block, above: Option<Block>, phi: &Instruction) {
        if self.claims(Properties::NO_PHIS) {
            self.error(
                PROPERTY,
                phi.opcode_range,
                "the function has a phi, but says `noPhis: true`",
            );
        }
        let is_pair = |(value, from): (&Operand, &Operand)| {
            value.as_reg().is_some() && from.block().is_some()
        };
        if phi.operands.len().is_multiple_of(2) || !phi.incoming().all(is_pair) {
            return self.error(
                PHI,
                phi.opcode_range,
                "a phi takes pairs of a register and a block",
            );
        }
        let predecessors = flow.cfg.predecessors(block);
        let mut covered = FxHashSet::default();
        for (_, operand) in phi.incoming() {
            let Some(from) = operand.block() else { continue };
            covered.insert(from);
            let data = &self.function.blocks[from];
            let is_damaged =
                data.broken || data.insts.last().is_some_and(|&it| self.function.insts[it].broken);
            let may_lead = !flow.is_exact(from) && (Some(from) == above || is_damaged);
            if predecessors.binary_search(&from).is_err() && !may_lead {
                let message =
                    format!("{} is no predecessor of {}", self.label(from), self.label(block));
                return self.error(PHI, operand.range, message);
            }
        }
        if let Some(&missing) = predecessors.iter().find(|from| !covered.contains(from))
            && flow.cfg.is_reachable(block)
        {
            let message =
                format!("this phi needs a value for the predecessor {}", self.label(missing));
            self.error(PHI, phi.opcode_range, message);
        }
    }
}

/// Whether a target might count `inst` as a terminator, going by its name and operands.
fn may_terminate(name: &str, inst: &Instruction) -> bool {
    const HINTS: [&str; 12] = [
        "TERM", "_term", "BR", "Br", "RET", "JMP", "ENDPGM", "SETPC", "Barrier", "TAIL", "SI_",
        "FAULT",
    ];
    inst.bundling != Bundling::Alone
        || inst.opcode.is_debug()
        || inst.operands.iter().any(|operand| operand.block().is_some())
        || HINTS.iter().any(|hint| name.contains(hint))
}
