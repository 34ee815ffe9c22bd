//! Which vector registers are live at each instruction that `amdgpu-print-rp` prints.
//!
//! Its own column is the larger of VGPRs and AGPRs, which hides one of them. It does give what is
//! live after each block, from which both follow.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::code::leading_number;

/// Copies in a loop can form a cycle.
const MOST_COPIES: usize = 8;

/// Two bits for each 32-bit part of a register, as in LLVM's lane masks.
type Lanes = u64;

/// The lanes of each virtual register that hold a value.
pub(super) type LiveSet = FxHashMap<u32, Lanes>;

#[derive(Clone, Copy)]
struct Class {
    is_agpr: bool,
    lanes: Lanes,
}

/// One mention of a virtual vector register.
struct Operand {
    register: u32,
    lanes: Lanes,
    is_def: bool,
    is_undef: bool,
}

/// The lines of one machine function.
pub(super) struct Liveness<'a> {
    lines: &'a [&'a str],
    classes: FxHashMap<u32, Class>,
    /// Of each line.
    operands: Vec<Vec<Operand>>,
    loops: Vec<Range<usize>>,
}

impl<'a> Liveness<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        let mentions = lines.iter().flat_map(|line| line.split('%').skip(1));
        let classes = mentions.filter_map(|text| {
            let (register, _, class) = mention(text)?;
            let bits: u32 = class.split('_').find_map(|part| part.parse().ok())?;
            let is_agpr = class.starts_with("agpr") || class.starts_with("areg");
            let lanes = Lanes::MAX >> (64 - (bits / 16).clamp(1, 64));
            class.starts_with(['v', 'a']).then_some((register, Class { is_agpr, lanes }))
        });
        let classes = classes.collect();
        let operands = lines.iter().map(|line| operands(line, &classes)).collect();
        Self { lines, classes, operands, loops: loops(lines) }
    }

    /// Calls `visit` with each line and what is live there: before it or after it, whichever is more.
    pub fn walk_back(&self, mut visit: impl FnMut(usize, &LiveSet)) {
        let mut live = LiveSet::default();
        for (number, line) in self.lines.iter().enumerate().rev() {
            if let Some(list) = line.trim_start().strip_prefix("Live-out:") {
                let entries = list.split('%').filter_map(|entry| {
                    let (register, _, lanes) = mention(entry)?;
                    Some((register, Lanes::from_str_radix(lanes, 16).ok()?))
                });
                live = entries.filter(|(it, _)| self.classes.contains_key(it)).collect();
                continue;
            }
            let (defs, uses): (Vec<&Operand>, Vec<_>) =
                self.operands[number].iter().partition(|it| it.is_def);
            let mut after = live.clone();
            for def in defs {
                *after.entry(def.register).or_default() |= def.lanes;
                // A write to a part of a register ends no other part's life, unless it says so.
                *live.entry(def.register).or_default() &= if def.is_undef { 0 } else { !def.lanes };
            }
            for used in uses.iter().filter(|it| !it.is_undef) {
                *live.entry(used.register).or_default() |= used.lanes;
            }
            live.retain(|_, lanes| *lanes != 0);
            let total = |set: &LiveSet| set.values().copied().map(registers).sum::<u32>();
            visit(number, if total(&live) > total(&after) { &live } else { &after });
        }
    }

    /// VGPRs and AGPRs. A class that allows either counts as VGPRs.
    pub fn count(&self, live: &LiveSet) -> (u32, u32) {
        let of = |is_agpr| {
            let own = live.iter().filter(|(it, _)| self.classes[it].is_agpr == is_agpr);
            own.map(|(_, &lanes)| registers(lanes)).sum()
        };
        (of(false), of(true))
    }

    /// The lines that make what is `live` at line `at`, each with its number of registers. A copy
    /// stands for the line that makes its source.
    pub fn makers(&self, at: usize, mut live: LiveSet) -> Vec<(usize, u32)> {
        let mut makers = Vec::new();
        for line in self.latest_first(at) {
            for def in self.operands[line].iter().filter(|it| it.is_def) {
                let Some(lanes) = live.get_mut(&def.register) else { continue };
                let before = registers(*lanes);
                *lanes &= !def.lanes;
                if before > registers(*lanes) {
                    let chain = std::iter::successors(Some(line), |&it| self.copied_from(it));
                    let maker = chain.take(MOST_COPIES).last().unwrap_or(line);
                    makers.push((maker, before - registers(*lanes)));
                }
            }
        }
        makers
    }

    fn copied_from(&self, copy: usize) -> Option<usize> {
        let source = self.operands[copy].iter().find(|it| !it.is_def);
        let source = source.filter(|_| self.lines[copy].contains("= COPY "))?;
        let writes = |it: &Operand| {
            it.is_def && it.register == source.register && it.lanes & source.lanes != 0
        };
        self.latest_first(copy).skip(1).find(|&line| self.operands[line].iter().any(writes))
    }

    /// The lines that can have run by `at`. In a loop, the last round counts before what led to it.
    fn latest_first(&self, at: usize) -> impl Iterator<Item = usize> {
        let around = self.loops.iter().filter(|it| it.contains(&at)).min_by_key(|it| it.len());
        let Range { start, end } = around.cloned().unwrap_or(at..at + 1);
        (start..=at).rev().chain((at + 1..end).rev()).chain((0..start).rev())
    }
}

/// From each block to the last branch that goes back up to it.
fn loops(lines: &[&str]) -> Vec<Range<usize>> {
    let mut blocks: FxHashMap<u32, Range<usize>> = FxHashMap::default();
    for (number, line) in lines.iter().enumerate() {
        if let Some(block) = line.trim_start().strip_prefix("bb.").and_then(leading_number) {
            blocks.insert(block, number..number);
        }
        for target in line.split("%bb.").skip(1).filter_map(leading_number) {
            blocks.entry(target).and_modify(|it| it.end = number + 1);
        }
    }
    blocks.into_values().filter(|it| !it.is_empty()).collect()
}

fn operands(line: &str, classes: &FxHashMap<u32, Class>) -> Vec<Operand> {
    let unquoted: String = line.split('"').step_by(2).collect();
    let code = unquoted.split(';').next().unwrap_or_default().trim_start();
    if code.starts_with("DBG_") || code.starts_with("Live-") {
        return Vec::new();
    }
    let (results, rest) = code.split_once(" = ").unwrap_or(("", code));
    let all = results.split(',').map(|it| (it, true)).chain(rest.split(',').map(|it| (it, false)));
    let operand = |(text, is_result): (&str, bool)| {
        let (flags, text) = text.split_once('%')?;
        let (register, part, _) = mention(text)?;
        let has = |flag| flags.split(' ').any(|it| it == flag);
        Some(Operand {
            register,
            lanes: classes.get(&register)?.lanes & lanes_of(part),
            is_def: is_result || has("def") || has("implicit-def"),
            is_undef: has("undef"),
        })
    };
    all.filter_map(operand).collect()
}

/// How many 32-bit registers hold these lanes.
fn registers(lanes: Lanes) -> u32 {
    ((lanes | lanes >> 1) & 0x5555_5555_5555_5555).count_ones()
}

/// The three parts of `12.sub0:vreg_64`.
fn mention(text: &str) -> Option<(u32, &str, &str)> {
    let word = text.split([' ', ',', '(', ';']).next()?;
    let (name, class) = word.split_once(':').unwrap_or((word, ""));
    Some((leading_number(name)?, name.split_once('.').map_or("", |it| it.1), class))
}

/// Of a subregister index such as `sub2_sub3` or `sub1_hi16`.
fn lanes_of(part: &str) -> Lanes {
    let indices = part.split('_').filter_map(|it| it.strip_prefix("sub")?.parse::<u32>().ok());
    let whole = indices.fold(0, |lanes, index| lanes | 0b11 << (index.min(31) * 2));
    let half = match part.rsplit('_').next() {
        Some("lo16") => 0x5555_5555_5555_5555,
        Some("hi16") => 0xAAAA_AAAA_AAAA_AAAA,
        _ if whole == 0 => return Lanes::MAX,
        _ => Lanes::MAX,
    };
    half & if whole == 0 { 0b11 } else { whole }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_registers_live_and_die_apart() {
        let lines = [
            "undef %0.sub0:vreg_128 = V_MOV_B32_e32 0",
            "%0.sub1:vreg_128 = COPY %9:sreg_32",
            "INLINEASM &\"x %0\", 1, def %1:areg_64, %0.sub0:vreg_128",
            "S_NOP 0, implicit %1.sub1:areg_64, implicit undef %0:vreg_128",
            "Live-out: %0:000000000000000C %9:0000000000000003",
        ];
        let liveness = Liveness::new(&lines);
        let mut counts = Vec::new();
        liveness.walk_back(|_, live| counts.insert(0, liveness.count(live)));
        assert_eq!(counts, [(1, 0), (2, 0), (1, 2), (1, 1)]);
    }

    #[test]
    fn a_value_that_goes_round_a_loop_comes_from_the_last_round() {
        let lines = [
            "%0:vgpr_32 = V_MOV_B32_e32 0",
            "bb.1:",
            "%1:agpr_32 = COPY %0:vgpr_32",
            "%0:vgpr_32 = V_NOT_B32_e32 %1:agpr_32",
            "S_CBRANCH_SCC1 %bb.1",
            "%0:vgpr_32 = V_NOT_B32_e32 %0:vgpr_32",
        ];
        assert_eq!(Liveness::new(&lines).makers(2, LiveSet::from_iter([(1, 0b11)])), [(3, 1)]);
    }
}
