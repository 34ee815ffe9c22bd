//! The analysis as a preview, in the layout of `print<uniformity>`.

use std::fmt::{Display, Write};

use lowerlens_ir::analysis::Cycle;
use lowerlens_ir::analysis::uniformity::{Program, TooComplex};
use lowerlens_ir::ll::{Block, Definitions, Function, Inst, Printer};
use lowerlens_ir::preview::{Link, Listing, NamedStage, Preview};
use rustc_hash::FxHashSet;

use super::{Divergence, Gpu, explain};
use crate::rewrite::{Anchor, SourceLines};

/// A cycle is listed again for each use after it, so a longer list could fill the memory.
const LISTED_BLOCKS: usize = 500;

/// `text` is the item that `function` was read from.
pub fn preview(
    function: &Function,
    text: &str,
    module: &dyn Definitions,
    gpu: &Gpu,
) -> Result<Preview, TooComplex> {
    let divergence = &Divergence::new(function, module, gpu)?;
    let lines = &SourceLines::new(function, text);
    let printer = &Printer::new(function);
    let mut report = Report { divergence, lines, printer, listing: Listing::default(), line: 0 };
    let name = function.name.as_text().unwrap_or_default();
    report.add(format_args!("UniformityInfo for function '{name}':"), None);
    if divergence.result.is_all_uniform() {
        report.add("ALL VALUES UNIFORM", None);
    } else {
        report.summary();
        report.temporal_uses();
        function.blocks().for_each(|block| report.block(block));
    }
    let remarks = explain::remarks(divergence);
    let mut preview =
        lines.preview(NamedStage::Uniformity, gpu.to_string(), report.listing, remarks);
    if divergence.judged.is_single_lane {
        preview.notes.push("Nothing diverges, since a work-group has one thread.".into());
    }
    Ok(preview)
}

/// A preview with no text, and only the reasons of one instruction: all that a hover needs.
pub fn explanation(
    function: &Function,
    text: &str,
    module: &dyn Definitions,
    gpu: &Gpu,
    inst: Inst,
) -> Result<Preview, TooComplex> {
    let remarks = explain::remarks_on(&Divergence::new(function, module, gpu)?, inst);
    Ok(SourceLines::new(function, text).preview(
        NamedStage::Uniformity,
        gpu.to_string(),
        Listing::default(),
        remarks,
    ))
}

struct Report<'a> {
    divergence: &'a Divergence<'a>,
    lines: &'a SourceLines<'a>,
    printer: &'a Printer<'a>,
    listing: Listing,
    line: u32,
}

impl Report<'_> {
    /// `text` may have several lines.
    fn add(&mut self, text: impl Display, from: Option<Anchor>) {
        let start = self.listing.text.len();
        _ = writeln!(self.listing.text, "{text}");
        let source = from.and_then(|anchor| self.lines.of(anchor));
        for _ in self.listing.text[start..].matches('\n') {
            let link = source.map(|source| Link { output: self.line, source, inferred: false });
            self.listing.links.extend(link);
            self.line += 1;
        }
    }

    fn summary(&mut self) {
        let (Divergence { judged, result }, printer) = (self.divergence, self.printer);
        for (position, slot) in judged.divergent_arguments().enumerate() {
            if position == 0 {
                self.add("DIVERGENT ARGUMENTS:", None);
            }
            let argument = judged.value(slot);
            self.add(
                format_args!("  DIVERGENT: {}", printer.typed_value(argument)),
                Anchor::of(argument),
            );
        }
        for (title, cycles) in [
            ("CYCLES ASSUMED DIVERGENT:", result.cycles_assumed_divergent()),
            ("CYCLES WITH DIVERGENT EXIT:", result.cycles_with_divergent_exit()),
        ] {
            if !cycles.is_empty() {
                self.add(title, None);
            }
            cycles.iter().for_each(|&cycle| self.add(format!("  {}", self.cycle(cycle)), None));
        }
    }

    fn temporal_uses(&mut self) {
        let (Divergence { judged, result }, printer) = (self.divergence, self.printer);
        let mut title = Some("\nTEMPORAL DIVERGENCE LIST:");
        for uses in result.temporal_uses().chunk_by(|a, b| a.cycle == b.cycle) {
            let (cycle, cycles) = (uses[0].cycle, result.cycles());
            let description = self.cycle(cycle);
            // LLVM lists only the values whose blocks dominate an exit.
            let mut above_exit = FxHashSet::default();
            let targets = cycles.blocks(cycle).iter().flat_map(|&b| judged.function.successors(b));
            for &exit in targets.filter(|&&target| !cycles.contains(cycle, target)) {
                let mut above = result.dominators().idom(exit);
                while let Some(block) =
                    above.filter(|&b| cycles.contains(cycle, b) && above_exit.insert(b))
                {
                    above = result.dominators().idom(block);
                }
            }
            for used in uses.iter().filter(|used| above_exit.contains(&used.defined_in)) {
                let Some(defined) = judged.value(used.value).as_inst() else { continue };
                title.take().into_iter().for_each(|title| self.add(title, None));
                self.add(format_args!("Value         :  {}", printer.inst(defined)), None);
                self.add(format_args!("Used by       :  {}", printer.inst(used.user)), None);
                self.add(format_args!("Outside cycle :{description}\n"), None);
            }
        }
    }

    fn cycle(&self, cycle: Cycle) -> String {
        let cycles = self.divergence.result.cycles();
        let entries = cycles.entries(cycle);
        let names: Vec<_> = entries.iter().map(|&block| self.block_name(block)).collect();
        let (shown, rest) = cycles
            .blocks(cycle)
            .split_at_checked(LISTED_BLOCKS)
            .unwrap_or((cycles.blocks(cycle), &[]));
        let others = shown.iter().filter(|block| !entries.contains(block));
        let rest = if rest.is_empty() { "" } else { " ..." };
        let others: String = others.map(|&block| format!(" {}", self.block_name(block))).collect();
        format!("depth={}: entries({}){others}{rest}", cycles.depth(cycle), names.join(" "))
    }

    fn block_name(&self, block: Block) -> String {
        let name = self.divergence.judged.function[block].name.as_ref();
        name.map(|name| name.as_text().map_or_else(|| name.to_string(), String::from))
            .unwrap_or_default()
    }

    fn block(&mut self, block: Block) {
        let divergence = self.divergence;
        let function = divergence.judged.function;
        self.add(format!("\nBLOCK {}\nDEFINITIONS", self.block_name(block)), None);
        for inst in function.insts(block) {
            if function[inst].op.is_terminator() {
                self.add("TERMINATORS", None);
                self.instruction(inst, divergence.has_divergent_branch(block));
            } else {
                self.instruction(inst, divergence.is_divergent(inst.into()));
            }
        }
        self.add("END BLOCK", None);
    }

    fn instruction(&mut self, inst: Inst, is_divergent: bool) {
        let (mark, printer) = (if is_divergent { "DIVERGENT:" } else { "" }, self.printer);
        self.add(format_args!("  {mark:10}   {}", printer.inst(inst)), Some(inst.into()));
    }
}
