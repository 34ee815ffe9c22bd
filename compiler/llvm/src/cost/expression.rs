//! Evaluates the figures that `llc` leaves to the assembler, such as `max(42, f.num_vgpr)`.

use rustc_hash::FxHashMap;

use super::occupancy::{waves_by_sgprs, waves_by_vgprs};

/// Deeper than any expression that `llc` prints.
const DEEPEST: u32 = 64;

/// The values of an assembly file's `.set` symbols.
pub(super) struct Symbols<'a> {
    values: FxHashMap<&'a str, u64>,
    generation: u32,
}

impl<'a> Symbols<'a> {
    pub fn read(assembly: &'a str, generation: u32) -> Self {
        let sets = assembly.lines().filter_map(|line| line.strip_prefix("\t.set "));
        let mut open: Vec<_> = sets
            .filter_map(|set| {
                operand(set).1.strip_prefix(", ").map(|value| (operand(set).0, value))
            })
            .collect();
        let mut symbols = Self { values: FxHashMap::default(), generation };
        // Callees come first and module-wide maxima last, so this takes two or three rounds.
        loop {
            let before = open.len();
            open.retain(|(name, value)| {
                symbols.evaluate(value).map(|it| symbols.values.insert(name, it)).is_none()
            });
            if open.len() == before {
                return symbols;
            }
        }
    }

    /// Reads as much of `text` as is an expression.
    pub fn evaluate(&self, mut text: &str) -> Option<u64> {
        self.sum(&mut text, 0)
    }

    fn sum(&self, text: &mut &str, depth: u32) -> Option<u64> {
        let mut value = self.term(text, depth)?;
        while let Some(rest) = text.strip_prefix('+') {
            *text = rest;
            value = value.checked_add(self.term(text, depth)?)?;
        }
        (!text.starts_with(['-', '*', '/', '|', '&'])).then_some(value)
    }

    fn term(&self, text: &mut &str, depth: u32) -> Option<u64> {
        let (name, rest) = operand(text);
        *text = rest;
        if !rest.starts_with('(') {
            return name.parse().ok().or_else(|| self.values.get(name).copied());
        }
        let mut args = Vec::new();
        while let Some(rest) = text.strip_prefix(if args.is_empty() { "(" } else { ", " }) {
            *text = rest;
            args.push(self.sum(text, Some(depth + 1).filter(|&it| it < DEEPEST)?)?);
        }
        *text = text.strip_prefix(')')?;
        self.call(name, &args)
    }

    fn call(&self, function: &str, args: &[u64]) -> Option<u64> {
        Some(match (function, args) {
            ("", &[value]) => value,
            ("max" | "or", _) => *args.iter().max()?,
            ("totalnumvgprs", &[0, vgprs]) => vgprs,
            ("totalnumvgprs", &[agprs, vgprs]) => vgprs.next_multiple_of(4) + agprs,
            ("extrasgprs", &[vcc, flat_scratch, xnack]) => match self.generation {
                8 | 9 if flat_scratch > 0 => 6,
                8 | 9 if xnack > 0 => 4,
                ..8 if flat_scratch > 0 => 4,
                _ => 2 * vcc,
            },
            ("occupancy", &[most, granule, total, _, start, sgprs, vgprs]) => {
                let by_vgprs = waves_by_vgprs(vgprs as u32, granule as u32, total as u32);
                most.min(start)
                    .min(by_vgprs.min(waves_by_sgprs(sgprs as u32, self.generation)).into())
            }
            _ => return None,
        })
    }
}

/// The name or number that `text` starts with, and the rest.
fn operand(text: &str) -> (&str, &str) {
    let quoted = text.strip_prefix('"').and_then(|rest| rest.find('"')).map(|close| close + 2);
    let is_end = |c: char| !c.is_alphanumeric() && !"_.$@".contains(c);
    text.split_at(quoted.or_else(|| text.find(is_end)).unwrap_or(text.len()))
}
