//! Tables that show where an alloca's parts lie.

use std::ops::Range;

use lowerlens_ir::ll::Inst;

use super::{MAX_ROWS, words};
use crate::rewrite::value_label;
use crate::sroa::edit::Body;
use crate::sroa::shape::Mode;
use crate::sroa::story::{Fate, Part};

/// The most cells in a bar, accesses in a row and characters in a type.
const MAX_CELLS: u64 = 16;
const MAX_ACCESSES: usize = 3;
const MAX_TYPE: usize = 32;

/// A row for each part of an alloca of `size` bytes, with the accesses to it.
pub fn layout(source: &Body, size: u64, parts: &[&Part], accesses: &[Vec<Inst>]) -> Vec<String> {
    let header = ["bytes", "", "type", "fate", "touched by"].map(String::from);
    let rows = parts.iter().zip(accesses).take(MAX_ROWS).map(|(part, accesses)| {
        let mut names =
            Vec::from_iter(accesses.iter().take(MAX_ACCESSES).map(|&inst| brief(source, inst)));
        names.extend(
            accesses.len().checked_sub(MAX_ACCESSES + 1).map(|more| format!("{} more", more + 1)),
        );
        [
            format!("{:?}", part.bytes),
            bar(&part.bytes, size),
            type_text(part),
            fate(part).into(),
            names.join(", "),
        ]
    });
    table([header].into_iter().chain(rows).collect(), parts.len())
}

/// A row for each part that one instruction touches.
pub fn parts<'p>(source: &Body, parts: impl Iterator<Item = &'p Part> + Clone) -> Vec<String> {
    let rows = parts.clone().take(MAX_ROWS).map(|part| {
        [
            value_label(source, part.root.into()),
            format!("{:?}", part.bytes),
            type_text(part),
            fate(part).into(),
        ]
    });
    table(rows.collect(), parts.count())
}

fn table<const N: usize>(rows: Vec<[String; N]>, parts: usize) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    let rest = (parts > MAX_ROWS).then(|| format!("and {} more", parts - MAX_ROWS));
    rows.iter().map(line).chain(rest).collect()
}

/// One cell for each byte of a small alloca; for a larger one, each cell that the bytes reach into.
fn bar(bytes: &Range<u64>, size: u64) -> String {
    let cells = size.min(MAX_CELLS);
    let scaled = |offset: u64, by: u64| u128::from(offset) * u128::from(by);
    let is_covered = |cell: u64| {
        scaled(bytes.start, cells) < scaled(cell + 1, size)
            && scaled(cell, size) < scaled(bytes.end, cells)
    };
    (0..cells).map(|cell| if is_covered(cell) { '█' } else { '·' }).collect()
}

fn type_text(part: &Part) -> String {
    let text = part.ty.to_string();
    match text.char_indices().nth(MAX_TYPE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn fate(part: &Part) -> &'static str {
    match part.fate {
        Fate::Promoted(Mode::Vector) => "SSA, by lanes",
        Fate::Promoted(_) => "SSA",
        Fate::Kept(_) => "memory",
        Fate::Unused | Fate::Split => "deleted",
    }
}

/// Line numbers would go stale when text above the function changes, so an access is named.
fn brief(source: &Body, inst: Inst) -> String {
    let noun = words::noun(source, inst);
    let value = match source.accessed_type(inst) {
        Some(ty) if *ty == source[inst].ty => inst.into(),
        Some(ty) if ty.is_int() || source.as_constant(source[inst].operands[0]).is_none() => {
            source[inst].operands[0]
        }
        _ => return noun.into(),
    };
    format!("{noun} {}", value_label(source, value))
}
