//! Puts the record of a run into words.

use std::fmt::Write;

use lowerlens_ir::mir::{Bank, Constraint, Function, Instruction, Opcode, Properties, Vreg};
use lowerlens_ir::preview::{Change, Fate, Lines, Link, Reason};
use rustc_hash::FxHashSet;
use strum::EnumMessage;

use super::Banked;
use super::combine::{Blocker, Combine, Event};
use super::legalize::{Outcome, Repair};
use super::select::{Choice, Ground};
use super::uniformity::Causes;

/// How a reason starts that tells of an applied rule.
pub(super) const RULE: &str = "Rule for ";

/// How many opcodes a note lists.
const LISTED: usize = 5;

fn reason(source: u32, text: String, blame: Option<u32>) -> Reason {
    Reason { source, text, figure: Vec::new(), blame: blame.filter(|&blamed| blamed != source) }
}

pub(super) fn push_name(text: &mut String, function: &Function, vreg: Vreg) {
    text.push('`');
    function.push_register_name(text, vreg);
    text.push('`');
}

impl Banked<'_> {
    pub(super) fn changes(&self, links: &[Link], wanted: Lines) -> Vec<Change> {
        let (source, result) = (self.source, &self.function);
        let lines = source.insts.values().last().map_or(0, |last| last.line as usize + 1);
        let mut outputs = vec![0_u32; lines];
        links.iter().for_each(|link| outputs[link.source as usize] += 1);
        let mut present = cranelift_entity::EntitySet::with_capacity(result.insts.len());
        result.instructions().for_each(|(_, inst)| _ = present.insert(inst));
        let insts = source.insts.iter().filter(|(_, before)| wanted.has(before.line));
        let changes = insts.filter_map(|(inst, before)| {
            let is_same = present.contains(inst)
                && before.operands == result.insts[inst].operands
                && before
                    .defs()
                    .all(|it| source.registers[it].constraint == result.registers[it].constraint);
            let fate = match outputs[before.line as usize] {
                0 => Fate::Deleted,
                1 if is_same => return None,
                _ => Fate::Rewritten,
            };
            Some(Change { source: before.line, fate })
        });
        changes.collect()
    }

    /// For each line its banks, then its rule, then its combines.
    pub(super) fn reasons(&self, lines: Lines) -> Vec<Reason> {
        let mut reasons = Vec::new();
        let mut causes = Causes::new(self.source, &self.uniformity);
        let choices = self.choices.iter().filter(|choice| lines.has(choice.line));
        reasons.extend(choices.map(|choice| self.bank(choice, &mut causes)));
        let outcomes = self.outcomes.iter().filter(|it| lines.has(self.source.insts[it.inst].line));
        reasons.extend(outcomes.map(|outcome| self.rule(outcome)));
        let mut seen = FxHashSet::default();
        reasons.extend(
            self.events
                .iter()
                .filter(|&it| lines.has(it.0) && seen.insert(it))
                .map(|&(line, event)| combine(line, event)),
        );
        reasons.sort_by_key(|reason| reason.source);
        reasons
    }

    fn bank(&self, choice: &Choice, causes: &mut Causes<'_>) -> Reason {
        let mut text = String::with_capacity(96);
        push_name(&mut text, self.source, choice.vreg);
        text += if choice.is_given { " has the bank `" } else { " gets the bank `" };
        text.extend([self.source.constraint_name(Constraint::Bank(choice.bank)), "`"]);
        let is_expected = (choice.bank == Bank::Sgpr)
            == matches!(choice.ground, Ground::Uniform | Ground::SavedMask);
        text += if is_expected { ": it " } else { " from the source, though it " };
        let mut blame = None;
        match choice.ground {
            Ground::Uniform => text += "is uniform",
            Ground::SavedMask => {
                text += "is a mask of lanes that control flow saves for the whole wave"
            }
            Ground::LeavesLoop => {
                text += "carries a value out of a loop that lanes leave in different rounds"
            }
            Ground::Divergent => {
                text += if choice.bank == Bank::Vcc {
                    "is a divergent boolean, since "
                } else {
                    "is divergent, since "
                };
                blame = causes.explain_value(choice.vreg, &mut text);
            }
        }
        text.push('.');
        reason(choice.line, text, blame)
    }

    fn name<'a>(&'a self, inst: &'a Instruction) -> &'a str {
        let intrinsic = self.source.intrinsic(inst).filter(|_| inst.opcode.is_intrinsic());
        intrinsic.unwrap_or(self.source.opcode_name(inst.opcode))
    }

    fn rule(&self, outcome: &Outcome) -> Reason {
        let inst = &self.source.insts[outcome.inst];
        let mut text = String::with_capacity(128);
        text += if outcome.rule.is_some() { RULE } else { "No rule for " };
        if let Some(result) = inst.defs().next() {
            text +=
                if self.uniformity.is_divergent(result) { "a divergent " } else { "a uniform " };
        }
        text.extend(["`", self.name(inst), "`"]);
        // A comparison's rule goes by what it compares.
        let compares =
            matches!(inst.opcode, Opcode::G_ICMP | Opcode::G_FCMP | Opcode::G_IS_FPCLASS);
        if let Some(ty) =
            inst.operands.iter().skip(compares.into()).find_map(|it| self.source.ty(it))
        {
            text += " of `";
            ty.push_to(&mut text);
            text.push('`');
        }
        let Some(rule) = outcome.rule else {
            text += ", so it is left as it is.";
            return reason(inst.line, text, None);
        };
        let obstacle = outcome
            .obstacle
            .and_then(|(it, holds)| it.describe(holds, self.setting, self.source, inst));
        if let Some(obstacle) = obstacle {
            _ = write!(text, ", where {obstacle}");
        }
        let mut separator = ": ";
        for (position, &(repair, vreg)) in outcome.repairs.iter().enumerate() {
            if !outcome.repairs[position.saturating_sub(4)..position].contains(&(repair, vreg)) {
                text += std::mem::replace(&mut separator, "; ");
                push_name(&mut text, &self.function, vreg);
                text.extend([" ", describe(repair)]);
            }
        }
        match rule.lowering.and_then(|lowering| lowering.get_documentation()) {
            Some(lowering) => _ = write!(text, ". {lowering}"),
            None if outcome.repairs.is_empty() => {
                text += ": its operands are already in the right banks."
            }
            None => text.push('.'),
        }
        if outcome.is_ours {
            text += " This rule is lowerlens's own: LLVM 22 has none.";
        }
        reason(inst.line, text, None)
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let list = |accept: &dyn Fn(&Outcome) -> bool| {
            let mut seen = FxHashSet::default();
            let names = self
                .outcomes
                .iter()
                .filter(|it| accept(it))
                .map(|it| self.name(&self.source.insts[it.inst]));
            let mut names = names.filter(|&name| seen.insert(name)).map(|name| format!("`{name}`"));
            let listed = names.by_ref().take(LISTED).collect::<Vec<_>>().join(", ");
            (!listed.is_empty())
                .then(|| listed + if names.next().is_some() { " and others" } else { "" })
        };
        let missing = list(&|outcome| outcome.rule.is_none());
        let ours = list(&|outcome| outcome.rule.is_some() && outcome.is_ours);
        let is_early = !self.source.properties.contains(Properties::LEGALIZED);
        [
            is_early.then(|| "This function does not say `legalized: true`. The rules expect legal types, so run `llc -run-pass=legalizer` first.".into()),
            missing.map(|names| format!("Left as they are for want of a rule: {names}.")),
            ours.map(|names| format!("LLVM 22 has no rule for {names} here, so this result is lowerlens's own.")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

fn describe(repair: Repair) -> &'static str {
    match repair {
        Repair::Widened => "is computed in 32 bits and truncated",
        Repair::Extended => "is extended to 32 bits",
        Repair::Masked => "is extended to a 32-bit 0 or 1",
        Repair::CopiedToVgpr => "is copied to a VGPR",
        Repair::MadeLaneMask => "becomes a lane mask",
        Repair::ReadBack => "is computed by the vector unit and read back",
        Repair::ReadFirstLane => "must be scalar, so its first lane is read",
        Repair::Waterfall => {
            "must be scalar, so a waterfall loop runs the instruction once for each of its values"
        }
    }
}

fn combine(line: u32, event: Event) -> Reason {
    let text = match event {
        Event::Fired(Combine::BooleanToLaneMask) => {
            "Combined: the copy of a uniform `s1` to a lane mask becomes `G_AMDGPU_COPY_VCC_SCC`."
        }
        Event::Fired(Combine::ExtendOfTruncate) => {
            "Combined: `G_ANYEXT` of an `s1` `G_TRUNC` folds away."
        }
        Event::Fired(Combine::ReadAnyLane) => {
            "Combined: a value that was read out of a VGPR and copied back stays in the VGPR."
        }
        Event::Blocked(Blocker::Shuffled) => {
            "Not combined: the parts that were read out of VGPRs are merged in another order."
        }
        Event::Blocked(Blocker::OtherSource) => {
            "Not combined: the parts that were read out of VGPRs do not come from one unmerge of this type."
        }
        Event::Blocked(Blocker::RegisterClass) => {
            "Not combined: the copy back to a VGPR has a register class, which must be kept."
        }
        Event::Erased { .. } => "A combine left code of this line unused, so it is erased.",
    };
    reason(line, text.into(), if let Event::Erased { by } = event { Some(by) } else { None })
}
