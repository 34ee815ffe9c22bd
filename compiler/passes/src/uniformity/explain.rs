//! Puts the chain of causes behind a divergent value or branch into words.

use lowerlens_ir::analysis::uniformity::{self, Program};
use lowerlens_ir::ll::{Block, Inst, Value};
use rustc_hash::FxHashMap;

use super::target::Verdict;
use super::{Divergence, Slot};
use crate::rewrite::{Anchor, Remark, block_label, value_label};

type Subject = uniformity::Subject<Block, Slot>;
type Cause = uniformity::Cause<Block, Slot>;

/// A chain can be as long as the function, so a figure shows this many operands in a row and this
/// many turns before it skips to the source.
const SHOWN: usize = 4;

/// What is worked out once for a divergent subject, however many chains pass through it.
struct Step {
    /// The first step of its chain, perhaps itself, whose cause is not an operand.
    turn: Subject,
    source: Subject,
    name: String,
    /// Its line in a figure: the operands that lead to the turn, then the turn's cause.
    line: String,
}

struct Explainer<'a> {
    divergence: &'a Divergence<'a>,
    steps: FxHashMap<Subject, Step>,
}

/// A remark for each divergent value and branch, and for each value that is uniform against the odds.
pub(super) fn remarks(divergence: &Divergence<'_>) -> Vec<Remark> {
    let judged = &divergence.judged;
    let function = judged.function;
    let mut explainer = Explainer { divergence, steps: FxHashMap::default() };
    let mut remarks = Vec::new();
    for slot in judged.divergent_arguments() {
        remarks.extend(explainer.divergent(Subject::Value(slot)));
    }
    for block in function.blocks() {
        for slot in function.insts(block).map(|inst| judged.slot_of(inst)) {
            remarks.extend(
                explainer.divergent(Subject::Value(slot)).or_else(|| explainer.uniform(slot)),
            );
        }
        remarks.extend(explainer.divergent(Subject::Branch(block)));
    }
    remarks
}

/// The same for one instruction.
pub(super) fn remarks_on(divergence: &Divergence<'_>, inst: Inst) -> Vec<Remark> {
    let (function, slot) = (divergence.judged.function, divergence.judged.slot_of(inst));
    let mut explainer = Explainer { divergence, steps: FxHashMap::default() };
    let value = explainer.divergent(Subject::Value(slot)).or_else(|| explainer.uniform(slot));
    let ends = function.block_of(inst).filter(|&block| function.terminator(block) == Some(inst));
    value
        .into_iter()
        .chain(ends.and_then(|block| explainer.divergent(Subject::Branch(block))))
        .collect()
}

impl Explainer<'_> {
    fn uniform(&self, slot: Slot) -> Option<Remark> {
        let judged = &self.divergence.judged;
        let Verdict::AlwaysUniform(why) = judged.verdicts[slot] else { return None };
        let inst = judged.value(slot).as_inst()?;
        let name = judged.function[inst].name.as_ref()?;
        Some(Remark::new(inst, format!("`%{name}` is always uniform: {why}.")))
    }

    fn divergent(&mut self, subject: Subject) -> Option<Remark> {
        let cause = self.divergence.result.cause(subject)?;
        self.trace(subject);
        let source = self.steps[&subject].source;
        let mut text = format!("{} is divergent: {}.", self.quoted(subject), self.clause(subject));
        text[..1].make_ascii_uppercase();
        if matches!(cause, Cause::Operand(_)) && cause.origin() != Some(source) {
            text += &format!(" That starts at {}.", self.quoted(source));
        }
        let blamed = if let Cause::Operand(_) = cause { Some(source) } else { cause.origin() };
        Some(Remark {
            at: self.anchor(subject)?,
            text,
            figure: if cause == Cause::Source { Vec::new() } else { self.figure(subject) },
            blame: blamed.and_then(|blamed| self.anchor(blamed)),
        })
    }

    /// Works out the steps of a chain that are still unknown, from the source on.
    fn trace(&mut self, subject: Subject) {
        let result = &self.divergence.result;
        let unknown = result.chain(subject).take_while(|step| !self.steps.contains_key(&step.0));
        for (subject, cause) in unknown.collect::<Vec<_>>().into_iter().rev() {
            let further = cause.origin().map(|origin| &self.steps[&origin]);
            let (source, name) =
                (further.map_or(subject, |step| step.source), self.spelled(subject, ""));
            let step = match (cause, further) {
                (Cause::Operand(_), Some(&Step { turn, .. })) => {
                    let between = result.chain(subject).skip(1).take_while(|step| step.0 != turn);
                    let mut parts = vec![name.as_str()];
                    parts.extend(between.take(SHOWN).map(|step| self.steps[&step.0].name.as_str()));
                    if let Some(excess) = parts.get_mut(SHOWN) {
                        *excess = "…";
                    }
                    parts.push(&self.steps[&turn].line);
                    Step { turn, source, line: parts.join(" ← "), name }
                }
                _ => {
                    let line = format!("{name}: {}", self.clause(subject).replace('`', ""));
                    Step { turn: subject, source, name, line }
                }
            };
            self.steps.insert(subject, step);
        }
    }

    fn figure(&self, subject: Subject) -> Vec<String> {
        let mut lines = Vec::new();
        let mut next = Some(subject);
        while let Some(mut step) = next.map(|start| &self.steps[&start]) {
            if lines.len() == SHOWN && step.turn != step.source {
                lines.push("…".into());
                step = &self.steps[&step.source];
            }
            lines.push(step.line.clone());
            next = self.divergence.result.cause(step.turn).and_then(|cause| cause.origin());
        }
        lines
    }

    fn clause(&self, subject: Subject) -> String {
        let Divergence { judged, result } = self.divergence;
        let header = |cycle| block_label(judged.function, result.cycles().header(cycle));
        let branch_in = |block| self.quoted(Subject::Branch(block));
        match result.cause(subject) {
            Some(Cause::Operand(value)) => {
                format!("it uses {}", self.quoted(Subject::Value(value)))
            }
            Some(Cause::Join { branch }) => {
                format!(
                    "threads that part at {} reach this phi by different paths",
                    branch_in(branch)
                )
            }
            Some(Cause::Temporal { value, cycle, branch }) => format!(
                "it reads {} after the loop at `{}`, which {} lets threads leave in different iterations",
                self.quoted(Subject::Value(value)),
                header(cycle),
                branch_in(branch)
            ),
            Some(Cause::Irreducible { cycle, branch }) => format!(
                "threads that part at {} enter the irreducible cycle at `{}` through different blocks",
                branch_in(branch),
                header(cycle)
            ),
            _ => match self.value(subject).and_then(|v| judged.slot(v)).map(|s| judged.verdicts[s])
            {
                Some(Verdict::Source(why)) => why.into(),
                _ => String::new(),
            },
        }
    }

    /// The argument or the instruction.
    fn value(&self, subject: Subject) -> Option<Value> {
        let judged = &self.divergence.judged;
        match subject {
            Subject::Value(slot) => Some(judged.value(slot)),
            Subject::Branch(block) => judged.function.terminator(block).map(Value::Inst),
        }
    }

    fn anchor(&self, subject: Subject) -> Option<Anchor> {
        Anchor::of(self.value(subject)?)
    }

    fn quoted(&self, subject: Subject) -> String {
        self.spelled(subject, "`")
    }

    fn spelled(&self, subject: Subject, quote: &str) -> String {
        let function = self.divergence.judged.function;
        match (subject, self.value(subject)) {
            (Subject::Branch(block), Some(Value::Inst(inst))) => {
                let (opcode, block) = (function[inst].op.mnemonic(), block_label(function, block));
                format!("the {quote}{opcode}{quote} in {quote}{block}{quote}")
            }
            (_, Some(Value::Inst(inst))) if function[inst].name.is_none() => {
                format!("this {quote}{}{quote}", function[inst].op.mnemonic())
            }
            (_, value) => value.map_or_else(String::new, |v| {
                format!("{quote}{}{quote}", value_label(function, v))
            }),
        }
    }
}
