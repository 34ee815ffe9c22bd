//! The stage `uniformity` on Machine IR, as `llc -run-pass=print-machine-uniformity` prints it.

use std::fmt::Write;

use cranelift_entity::SecondaryMap;
use lowerlens_ir::analysis::Cycle;
use lowerlens_ir::analysis::uniformity::{self, Cause};
use lowerlens_ir::mir::amdgpu::{self, Uniformity};
use lowerlens_ir::mir::{Block, Flow, Function, Inst, Printer, Reg, Vreg};
use lowerlens_ir::preview::{Change, Fate, Link, Listing, NamedStage, Preview, Reason};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::explain::push_name;
use super::{Gpu, Refusal, admit, bare_preview};

type Subject = uniformity::Subject<Block, Vreg>;

/// Says why values and branches are divergent.
pub(super) struct Causes<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    definitions: SecondaryMap<Vreg, Option<Inst>>,
    /// Where each chain of causes starts, kept so that all chains together take linear time.
    sources: FxHashMap<Subject, Subject>,
}

impl<'a> Causes<'a> {
    pub fn new(function: &'a Function, uniformity: &'a Uniformity) -> Self {
        let mut definitions = SecondaryMap::with_capacity(function.registers.len());
        for (inst, instruction) in &function.insts {
            instruction.defs().for_each(|vreg| definitions[vreg] = Some(inst));
        }
        Self {
            function,
            uniformity,
            definitions,
            sources: FxHashMap::with_capacity_and_hasher(function.insts.len(), FxBuildHasher),
        }
    }

    /// Appends a clause, and returns the line where the divergence starts.
    pub fn explain_value(&mut self, vreg: Vreg, text: &mut String) -> Option<u32> {
        self.explain(Subject::Value(vreg), text)
    }

    fn explain(&mut self, subject: Subject, text: &mut String) -> Option<u32> {
        let function = self.function;
        let number = |block: Block| function.blocks[block].number;
        _ = match self.uniformity.cause(subject)? {
            Cause::Source => {
                text.write_str(amdgpu::nature(function, &function.insts[self.inst(subject)?]).1)
            }
            Cause::Operand(value) => {
                text.write_str("it uses ").map(|()| push_name(text, function, value))
            }
            Cause::Join { branch } => {
                write!(
                    text,
                    "lanes that part in `bb.{}` reach it by different paths",
                    number(branch)
                )
            }
            Cause::Temporal { value, branch, .. } => write!(
                text,
                "it reads `{}` after a loop that `bb.{}` lets lanes leave in different rounds",
                function.register_name(value),
                number(branch)
            ),
            Cause::Irreducible { branch, .. } => {
                write!(
                    text,
                    "lanes that part in `bb.{}` enter its cycle through different blocks",
                    number(branch)
                )
            }
        };
        let chain =
            self.uniformity.chain(subject).take_while(|(step, _)| !self.sources.contains_key(step));
        for (step, cause) in chain.collect::<smallvec::SmallVec<_, 2>>().into_iter().rev() {
            let further = cause.origin().and_then(|origin| self.sources.get(&origin));
            self.sources.insert(step, further.copied().unwrap_or(step));
        }
        let source = self.sources[&subject];
        let is_far = source != subject && self.uniformity.cause(subject)?.origin() != Some(source);
        if let (Subject::Value(start), true) = (source, is_far) {
            text.push_str("; the divergence starts at ");
            push_name(text, function, start);
        }
        Some(function.insts[self.inst(source)?].line)
    }

    /// Why `subject`, which is at `inst`, is divergent.
    fn reason(&mut self, inst: Inst, subject: Subject) -> Option<Reason> {
        self.uniformity.cause(subject)?;
        let mut text = match subject {
            Subject::Value(vreg) => {
                format!("`{}` is divergent: ", self.function.register_name(vreg))
            }
            Subject::Branch(_) => "The branch is divergent: ".into(),
        };
        let source = self.function.insts[inst].line;
        let blame = self.explain(subject, &mut text).filter(|&blamed| blamed != source);
        Some(Reason { source, text: text + ".", figure: Vec::new(), blame })
    }

    fn inst(&self, subject: Subject) -> Option<Inst> {
        match subject {
            Subject::Value(vreg) => self.definitions[vreg],
            Subject::Branch(block) => terminators(self.function, block).next(),
        }
    }
}

fn terminators(function: &Function, block: Block) -> impl Iterator<Item = Inst> {
    let insts = function.blocks[block].insts.iter().copied();
    insts.skip_while(|&inst| !amdgpu::is_terminator(function, &function.insts[inst]))
}

/// Source lines count from the start of the function's item.
pub fn uniformity(function: &Function, gpu: &Gpu) -> Result<Preview, Refusal> {
    admit(function)?;
    let uniformity = &amdgpu::uniformity(function, &Flow::new(function))?;
    let mut report = Report {
        function,
        uniformity,
        causes: Causes::new(function, uniformity),
        printer: Printer::verbose(function),
        preview: bare_preview(NamedStage::Uniformity, gpu, Listing::default()),
        lines: 0,
    };
    report.line(None, &format!("MachineUniformityInfo for function: @{}", function.name));
    if uniformity.is_all_uniform() && uniformity.cycles_with_divergent_exit().is_empty() {
        report.line(None, "ALL VALUES UNIFORM");
    } else {
        report.cycles("CYCLES ASSUMED DIVERGENT:", uniformity.cycles_assumed_divergent());
        report.cycles("CYCLES WITH DIVERGENT EXIT:", uniformity.cycles_with_divergent_exit());
        report.temporal_uses();
        function.layout.iter().for_each(|&block| report.block(block));
    }
    report.preview.changes.dedup();
    Ok(report.preview)
}

/// A preview with no text, and only the reasons of one instruction of a valid function.
pub fn explain_uniformity(
    function: &Function,
    gpu: &Gpu,
    (block, inst): (Block, Inst),
) -> Result<Preview, Refusal> {
    let uniformity = &amdgpu::uniformity(function, &Flow::new(function))?;
    let mut causes = Causes::new(function, uniformity);
    let branch =
        terminators(function, block).any(|it| it == inst).then_some(Subject::Branch(block));
    let subjects = function.insts[inst].defs().map(Subject::Value).chain(branch);
    let reasons = subjects.filter_map(|subject| causes.reason(inst, subject)).collect();
    Ok(Preview { reasons, ..bare_preview(NamedStage::Uniformity, gpu, Listing::default()) })
}

struct Report<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    causes: Causes<'a>,
    printer: Printer<'a>,
    preview: Preview,
    lines: u32,
}

impl Report<'_> {
    fn line(&mut self, source: Option<u32>, text: &str) {
        let output = &mut self.preview.output;
        output.links.extend(source.map(|source| Link {
            output: self.lines,
            source,
            inferred: false,
        }));
        output.text.extend([text, "\n"]);
        self.lines += 1;
    }

    fn spelled(&self, inst: Inst) -> String {
        self.printer.instruction(&self.function.insts[inst])
    }

    fn cycle(&self, cycle: Cycle) -> String {
        let cycles = self.uniformity.cycles();
        let label = |&block: &Block| self.printer.label(block);
        let entries = cycles.entries(cycle);
        let others = cycles.blocks(cycle).iter().filter(|block| !entries.contains(block));
        let others: String = others.map(|block| format!(" {}", label(block))).collect();
        let entries: Vec<_> = entries.iter().map(label).collect();
        format!("depth={}: entries({}){others}", cycles.depth(cycle), entries.join(" "))
    }

    fn cycles(&mut self, heading: &str, cycles: &[Cycle]) {
        if !cycles.is_empty() {
            self.line(None, heading);
        }
        for &cycle in cycles {
            self.line(None, &format!("  {}", self.cycle(cycle)));
        }
    }

    fn temporal_uses(&mut self) {
        let uses = self.uniformity.temporal_uses();
        if !uses.is_empty() {
            self.line(None, "");
            self.line(None, "TEMPORAL DIVERGENCE LIST:");
        }
        for used in uses {
            let definition = self.causes.definitions[used.value].map(|inst| self.spelled(inst));
            let name = self.function.register_name(used.value);
            self.line(None, &format!("Value         :{name}: {}", definition.unwrap_or_default()));
            self.line(None, &format!("Used by       :{}", self.spelled(used.user)));
            self.line(None, &format!("Outside cycle :{}", self.cycle(used.cycle)));
            self.line(None, "");
        }
    }

    fn block(&mut self, block: Block) {
        let function = self.function;
        self.line(None, "");
        self.line(None, &format!("BLOCK {}", self.printer.label(block)));
        self.line(None, "DEFINITIONS");
        for &inst in &function.blocks[block].insts {
            let defs = function.insts[inst].operands.iter().filter(|operand| operand.is_def());
            for def in defs.filter_map(|operand| operand.as_reg()) {
                match def.reg {
                    Reg::Virtual(vreg) => {
                        let name = function.register_name(vreg);
                        self.entry(inst, &format!("{name}: "), Some(Subject::Value(vreg)));
                    }
                    Reg::Physical(name) => {
                        self.entry(inst, &format!("${}: ", &function.words[name]), None)
                    }
                    Reg::None => {}
                }
            }
        }
        self.line(None, "TERMINATORS");
        for inst in terminators(function, block) {
            self.entry(inst, "", Some(Subject::Branch(block)));
        }
        self.line(None, "END BLOCK");
    }

    fn entry(&mut self, inst: Inst, prefix: &str, subject: Option<Subject>) {
        let source = self.function.insts[inst].line;
        let reason = subject.and_then(|subject| self.causes.reason(inst, subject));
        let mark = if reason.is_some() { "DIVERGENT: " } else { "" };
        self.line(Some(source), &format!("{mark:>13}{prefix}{}", self.spelled(inst)));
        if let Some(reason) = reason {
            self.preview.reasons.push(reason);
            self.preview.changes.push(Change { source, fate: Fate::Rewritten });
        }
    }
}
