//! Reads the remarks that `llc` prints beside the assembly.

use rustc_hash::FxHashMap;

use super::{Frame, SpillCode};
use crate::code::leading_number;

/// Every frame has these bytes for the register scavenger, and lists them as a variable.
const SCAVENGING_SLOT: u32 = 4;

/// Each entry function's VGPR and SGPR spills.
pub(super) fn spills(stderr: &str) -> FxHashMap<&[u8], (Option<u32>, Option<u32>)> {
    let reports = stderr.split(" Function Name: ").skip(1).filter_map(|report| {
        let count = |key| leading_number(report.split_once(key)?.1);
        Some((report.lines().next()?.as_bytes(), (count("VGPRs Spill: "), count("SGPRs Spill: "))))
    });
    reports.collect()
}

/// Where each loop starts, by its function and its spill code, which is all that ties a remark to a
/// loop of the assembly. Loops with equal counts cannot be told apart, and are left out.
pub(super) fn loop_origins(stderr: &str) -> FxHashMap<(&[u8], SpillCode), &str> {
    let mut origins = FxHashMap::default();
    // The allocator's remarks on a function come just before its frame.
    let parts = stderr.split("\nFunction: ");
    for (before, frame) in parts.clone().zip(parts.skip(1)) {
        let function = frame.lines().next().unwrap_or_default().as_bytes();
        let remarks = before.lines().filter(|it| it.trim_end().ends_with("generated in loop"));
        for (origin, counts) in
            remarks.filter_map(|it| it.strip_prefix("remark: ")?.rsplit_once(": "))
        {
            let words: Vec<_> = counts.split(' ').collect();
            let count = |noun| {
                let pair = words
                    .array_windows()
                    .find(|[it, next]| *next == noun && it.parse::<u32>().is_ok());
                pair.and_then(|[number, _]| leading_number(number)).unwrap_or(0)
            };
            let code = SpillCode { spills: count("spills"), reloads: count("reloads") };
            let known = Some(origin).filter(|it| !it.ends_with(":0:0"));
            origins.entry((function, code)).and_modify(|it| *it = None).or_insert(known);
        }
    }
    origins.into_iter().filter_map(|(key, origin)| Some((key, origin?))).collect()
}

/// What each function's own frame holds.
pub(super) fn frames(stderr: &str) -> FxHashMap<&[u8], Frame> {
    let frames = stderr.split("\nFunction: ").skip(1).filter_map(|text| {
        let bytes = |kind| {
            let slots = text.lines().filter(|slot| slot.contains(kind));
            let sizes = slots.filter_map(|slot| leading_number(slot.split_once("Size: ")?.1));
            sizes.fold(0, u32::saturating_add)
        };
        let frame = Frame {
            object_bytes: bytes("Type: Variable,").saturating_sub(SCAVENGING_SLOT),
            spill_bytes: bytes("Type: Spill,"),
            is_dynamic: text.contains("Type: VariableSized,"),
        };
        Some((text.lines().next()?.as_bytes(), frame))
    });
    frames.collect()
}
