//! Register pressure as a bar beside each source line.

use lowerlens_llvm::{Cost, Limit, Live, Pressure};
use strum::IntoStaticStr;

use crate::Extent;

const CELLS: u32 = 8;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub(super) const LEGEND: &str =
    "Beside the source, a triangle marks the peak, a dot what is live there, and S spill code.";

/// All marks of a function are equally wide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub text: String,
    pub level: Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Normal,
    /// Over the register budget, or with spill code.
    High,
    Peak,
}

pub(super) fn marks(function: &Extent, cost: &Cost, pressure: &Pressure) -> Vec<Mark> {
    let Some(peak) = &pressure.peak else { return Vec::new() };
    let full = peak.live.vector().max(super::budget(cost).unwrap_or(0)).max(1);
    let has_agprs = pressure.lines.values().any(|live| live.agprs > 0);
    let counts = |live: &Live| match has_agprs {
        true => format!("{}+{}", live.vgprs, live.agprs),
        false => live.vgprs.to_string(),
    };
    let width = pressure.lines.values().map(|live| counts(live).len()).max().unwrap_or(0);
    let mark = |line: u32| {
        let live = pressure.lines.get(&line);
        let vector = live.map_or(0, |live| live.vector());
        let eighths = (vector.min(full) * CELLS * 8).div_ceil(full) as usize;
        let bar = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
        let spills = cost.spilling_lines.contains_key(&line)
            || cost.spilling_loops.iter().any(|it| it.line == Some(line));
        let is_over =
            |(limit, live): (Limit, &Live)| limit.taken(live.vgprs, live.agprs) > limit.vgpr_budget;
        let level = if spills || cost.limit.zip(live).is_some_and(is_over) {
            Level::High
        } else {
            Level::Normal
        };
        let (role, level) = match peak.makers.iter().any(|maker| maker.0 == line) {
            _ if line == peak.line => ('▶', Level::Peak),
            true => ('•', level),
            false => (' ', level),
        };
        let (counts, spills) =
            (live.map(counts).unwrap_or_default(), if spills { 'S' } else { ' ' });
        let text = format!("{bar:0$} {counts:>width$} {spills}{role} ", CELLS as usize);
        Mark { text, level }
    };
    (0..=function.lines.end() - function.first_line()).map(mark).collect()
}
