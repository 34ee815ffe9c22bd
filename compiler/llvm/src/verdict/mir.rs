//! Places the machine verifier's messages. It numbers blocks and registers anew, so an instruction
//! is found by its position in the dump that comes before the messages.

use std::ops::Range;

use lowerlens_syntax::mir::{self, StatementKind};
use lowerlens_syntax::{ItemKind, TextRange};

use super::{Fault, MOST_FAULTS, VERIFIER};
use crate::code::leading_number;
use crate::slice::Slice;

pub(super) const BAD_CODE: &str = "*** Bad machine code: ";

pub(super) fn faults(slice: &Slice, stderr: &str) -> Vec<Fault> {
    let mut reports = stderr.split(BAD_CODE);
    let dump = blocks(reports.next().unwrap_or_default());
    let mut reports = reports.take(MOST_FAULTS).peekable();
    // LLVM stops after the first function with faults.
    let name = reports.peek().and_then(|report| field(report, "- function:"));
    let documents = slice.parts.iter().filter(|part| part.kind == ItemKind::MachineFunction);
    let mut trees = documents.map(|part| (part.range.start, mir::Tree::new(slice.part_text(part))));
    let Some((start, tree)) = trees.find(|(_, tree)| tree.name.as_ref().map(|it| &*it.0) == name)
    else {
        return Vec::new();
    };
    let source: Vec<_> =
        tree.statements.chunk_by(|_, next| next.kind != StatementKind::Label).collect();

    let mut faults: Vec<Fault> = Vec::new();
    let mut earlier: Vec<(&str, usize)> = Vec::new();
    for report in reports {
        let message = report.lines().next().unwrap_or_default().trim_end_matches(['*', ' ']);
        let report = report.split("\n\n").next().unwrap_or_default().trim_end();
        let block =
            field(report, "- basic block:").and_then(|it| leading_number(it.strip_prefix("%bb.")?));
        let block = block.map(|number| number as usize);
        let printed = field(report, "- instruction:");
        // Twins get one report each, in order.
        let repeats = earlier.iter().filter(|it| Some(it.1) == block && it.0 == report).count();
        earlier.extend(block.map(|block| (report, block)));
        let instruction = || {
            let same = dump
                .get(block?)?
                .iter()
                .enumerate()
                .filter(|(_, line)| is_same(line, printed.unwrap_or("?")));
            let (position, _) = same.take(repeats + 1).last()?;
            let statements = source.get(block?)?.iter();
            statements.filter(|it| matches!(it.kind, StatementKind::Instruction(_))).nth(position)
        };
        let statement = instruction().or_else(|| source.get(block?)?.first());
        let range = statement
            .map(|it| it.range)
            .or(tree.name.as_ref().map(|it| it.1))
            .unwrap_or(TextRange::default());
        let range: Range<usize> = range.into();
        let operand =
            report.lines().find_map(|line| line.strip_prefix("- operand ")?.split_once(':'));
        let message = match operand {
            Some((number, _)) => format!("{message} (operand {number})"),
            None => message.to_owned(),
        };
        faults.push(Fault::error(VERIFIER, start + range.start..start + range.end, &message));
    }
    faults
}

fn field<'a>(report: &'a str, key: &str) -> Option<&'a str> {
    report.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}

/// The instructions of each block in a dump.
fn blocks(dump: &str) -> Vec<Vec<&str>> {
    let mut blocks: Vec<Vec<&str>> = Vec::new();
    for line in dump.lines().map(str::trim).take_while(|line| !line.starts_with("# End machine")) {
        let is_other = ["successors:", "liveins:", ";", "}"].iter().any(|it| line.starts_with(it));
        match blocks.last_mut() {
            _ if line.starts_with("bb.") => blocks.push(Vec::new()),
            Some(block) if !line.is_empty() && !is_other => block.push(line),
            _ => {}
        }
    }
    blocks
}

/// A report prints classes and ties where the dump does not, so only names and numbers count.
fn is_same(left: &str, right: &str) -> bool {
    fn telling(line: &str) -> impl Iterator<Item = &str> {
        let operands =
            line.split([';', '{']).next().unwrap_or_default().split(", debug-location").next();
        let words = operands.unwrap_or_default().split([' ', ',']).filter(|word| !word.is_empty());
        words.filter_map(|word| word.split([':', '(']).next()).take_while(|word| !word.is_empty())
    }
    telling(left).eq(telling(right))
}
