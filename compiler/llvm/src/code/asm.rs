//! Assembly. Tags are read on every target, and the flow of values on AMDGPU.

use lowerlens_syntax::Name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Flow, Instruction, hash_of, leading_number};

const BEGIN: &str = "-- Begin function ";

/// Each function's name and text, with the figures that follow it.
pub(crate) fn asm_functions(text: &str) -> Vec<(Name, &str)> {
    let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
    let starts: Vec<_> =
        memchr::memmem::find_iter(text.as_bytes(), BEGIN).map(line_start).collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let function = |(&start, end): (&usize, usize)| {
        let text = &text[start..end];
        // The label is mangled, but the comment beside it has the IR name.
        let spelled = text.lines().find_map(|line| {
            let (before, name) = line.rsplit_once(" @")?;
            before.ends_with([';', '#', '/', '@']).then_some(name)
        })?;
        let (body, after) = text.split_at(text.find("-- End function").unwrap_or(text.len()));
        let mut length = 0;
        let mut kept = 0;
        for (index, line) in after.split_inclusive('\n').enumerate() {
            length += line.len();
            if index == 0 || line.starts_with(';') {
                kept = length;
            } else if !line.starts_with("\t.set ") && !line.contains(".AMDGPU.csdata") {
                break;
            }
        }
        Some((Name::parse(spelled.trim_end()), &text[..body.len() + kept]))
    };
    starts.iter().zip(ends).filter_map(function).collect()
}

fn comment(line: &str) -> &str {
    line.split_once([';', '#']).or(line.split_once("//")).map_or("", |(_, comment)| comment)
}

/// A wait or a no-op has the tag of the instruction that it protects, not one of its own.
pub(super) fn is_filler(opcode: &str) -> bool {
    ["s_wait", "s_nop", "s_delay_alu", "v_nop"].iter().any(|prefix| opcode.starts_with(prefix))
}

pub(crate) fn is_spill(line: &str) -> bool {
    comment(line).ends_with(" Spill")
}

pub(crate) fn is_reload(line: &str) -> bool {
    comment(line).contains(" Reload")
}

pub(super) fn read<'a>(code: &mut Code<'a>) {
    let mut source = None;
    let mut flow = Dataflow::default();
    let mut inserted = Vec::new();
    for (number, line) in (0..).zip(code.text.lines()) {
        let content = line.trim_start();
        if line.contains(BEGIN) {
            source = None;
            std::mem::take(&mut flow).finish(&mut code.flows);
        } else if let Some(rest) =
            content.strip_prefix(".loc\t").or(content.strip_prefix(".cv_loc\t"))
        {
            let position = if content.starts_with(".cv") { 2 } else { 1 };
            source = rest
                .split_whitespace()
                .nth(position)
                .and_then(leading_number)
                .and_then(|tag| tag.checked_sub(1));
        } else if line.ends_with("SGPR spill to VGPR lane") {
            flow.lane_holders.extend(
                line.split_once('$').and_then(|(_, it)| leading_number(it.strip_prefix("vgpr")?)),
            );
        } else if line.starts_with(".LBB") || line.starts_with("BB") {
            flow.start_block(line.split(':').next());
        } else if line.starts_with('\t') && content.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let text = content.split(';').next().unwrap_or_default().trim_end();
            let opcode = text.split_whitespace().next().unwrap_or_default();
            // Other targets put a tab after the opcode, and mean other things by `s0` and `a0`.
            let is_move = !text.contains('\t')
                && flow.instruction(code.instructions.len(), text, &mut code.flows);
            inserted.push(is_move || is_spill(line) || is_reload(line));
            let shape = hash_of([text.split(" # ").next()]);

            code.instructions.push(Instruction {
                lines: number..number + 1,
                opcode,
                source,
                shape,
                meaning: shape,
            });
        }
    }
    flow.finish(&mut code.flows);
    doubt(code, &inserted);
}

/// The allocator gives a spill, reload or copy the location of whatever stands next to it. That
/// holds only if the value comes from, or goes to, an ordinary instruction with the same tag.
fn doubt(code: &mut Code<'_>, inserted: &[bool]) {
    let mut is_doubtful = inserted.to_vec();
    for &Flow { def, user, .. } in &code.flows {
        let (from, to) = (&code.instructions[def], &code.instructions[user]);
        if inserted[def] != inserted[user] && from.source == to.source {
            (is_doubtful[def], is_doubtful[user]) = (false, false);
        }
    }
    for (instruction, _) in code.instructions.iter_mut().zip(is_doubtful).filter(|it| it.1) {
        instruction.source = None;
    }
}

/// A register file's letter, a number in it, and for a spilled scalar the lane that holds it.
type Register = (u8, u32, Option<u32>);

const VCC: Register = (b'c', 0, None);
const SCC: Register = (b'c', 1, None);
const M0: Register = (b'm', 0, None);

/// Every flow that it finds lies on a real path, but it follows only some of the long ones.
#[derive(Default)]
struct Dataflow<'a> {
    /// The last definition of each register on one path to here.
    defs: FxHashMap<Register, usize>,
    block: Option<&'a str>,
    defined_in_block: FxHashSet<Register>,
    /// For each label, the registers that its block reads before it writes them.
    exposed: FxHashMap<&'a str, Vec<(Register, usize)>>,
    /// For each label, what is defined at the branches to it.
    branches: FxHashMap<&'a str, Vec<FxHashMap<Register, usize>>>,
    has_jumped: bool,
    lane_holders: FxHashSet<u32>,
}

impl<'a> Dataflow<'a> {
    fn start_block(&mut self, label: Option<&'a str>) {
        if std::mem::take(&mut self.has_jumped) {
            let arriving = label.and_then(|label| self.branches.get(label)?.first());
            self.defs = arriving.cloned().unwrap_or_default();
        }
        self.block = label;
        self.defined_in_block.clear();
    }

    /// Returns whether it is a move to or from a lane or an accumulator, as the allocator makes.
    fn instruction(&mut self, index: usize, text: &'a str, flows: &mut Vec<Flow>) -> bool {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let mut is_move = false;
        for half in text.split(" :: ") {
            let (opcode, rest) = half.split_once(' ').unwrap_or((half, ""));
            let operands: Vec<_> = rest.split(", ").collect();
            if let Some((read, write)) = self.lane_access(opcode, &operands) {
                (reads, writes, is_move) = (vec![read], vec![write], true);
                continue;
            }
            let results = result_count(opcode, half);
            for (position, operand) in operands.iter().enumerate() {
                registers(operand, if position < results { &mut writes } else { &mut reads });
            }
            let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| opcode.starts_with(prefix));
            if opcode.contains("mac_") {
                reads.extend(&writes);
            }
            reads.extend(is(&["s_cselect", "s_cbranch_scc", "s_addc", "s_subb"]).then_some(SCC));
            reads.extend(is(&["s_cbranch_vcc", "v_div_fmas"]).then_some(VCC));
            reads.extend((half.ends_with(" lds") || opcode.contains("_lds")).then_some(M0));
            writes.extend(
                is(&["s_cmp", "s_bitcmp", "s_add_", "s_sub_", "s_and_", "s_or_"]).then_some(SCC),
            );
            is_move = is(&["v_accvgpr_"]) && !reads.is_empty();
            if is(&["s_branch", "s_cbranch"]) {
                self.branches.entry(rest).or_default().push(self.defs.clone());
            }
            self.has_jumped = is(&["s_branch", "s_endpgm", "s_setpc"]);
        }
        for register in reads {
            flows.extend(self.defs.get(&register).map(|&def| Flow {
                def,
                user: index,
                operand: 0,
            }));
            if let Some(label) = self.block.filter(|_| !self.defined_in_block.contains(&register)) {
                self.exposed.entry(label).or_default().push((register, index));
            }
        }
        self.defined_in_block.extend(&writes);
        self.defs.extend(writes.into_iter().map(|register| (register, index)));
        is_move
    }

    /// What a spill to a lane, or a reload from one, reads and writes.
    fn lane_access(&self, opcode: &str, operands: &[&str]) -> Option<(Register, Register)> {
        let [first, second, lane] = operands else { return None };
        let (holder, scalar) = match opcode {
            "v_writelane_b32" => (first, second),
            "v_readlane_b32" => (second, first),
            _ => return None,
        };
        let holder = leading_number(holder.strip_prefix('v')?)
            .filter(|it| self.lane_holders.contains(it))?;
        let slot = (b'v', holder, Some(leading_number(lane)?));
        let scalar = (b's', leading_number(scalar.strip_prefix('s')?)?, None);
        Some(if opcode == "v_writelane_b32" { (scalar, slot) } else { (slot, scalar) })
    }

    fn finish(self, flows: &mut Vec<Flow>) {
        let known = flows.len();
        for (label, uses) in &self.exposed {
            for defs in self.branches.get(label).into_iter().flatten() {
                let reaching =
                    uses.iter().filter_map(|(register, user)| Some((*defs.get(register)?, *user)));
                flows.extend(reaching.map(|(def, user)| Flow { def, user, operand: 0 }));
            }
        }
        flows[known..].sort_unstable_by_key(|flow| (flow.user, flow.def));
    }
}

/// How many of an AMDGPU instruction's first operands it writes.
fn result_count(opcode: &str, text: &str) -> usize {
    const NONE: [&str; 8] =
        ["s_cmp", "s_bitcmp", "s_cbranch", "s_setpc", "s_setreg", "s_waitcnt", "s_sendmsg", "exp"];
    const TWO: [&str; 6] = ["_co_", "v_addc", "v_subb", "v_mad_u64", "v_mad_i64", "v_div_scale"];
    let has = |words: &[&str]| words.iter().any(|word| opcode.contains(word));
    let returns = ["glc", "sc0", "RETURN"].iter().any(|word| text.contains(word));
    let writes_none = NONE.iter().any(|prefix| opcode.starts_with(prefix))
        || has(&["store", "_lds"])
        || text.ends_with(" lds")
        || has(&["atomic"]) && !returns
        || opcode.starts_with("ds_") && !has(&["read", "load", "rtn", "permute", "swizzle"]);
    if writes_none { 0 } else { 1 + usize::from(opcode.starts_with("v_") && has(&TWO)) }
}

/// Reads `v3`, `-|v3|`, `s[4:5]` and `vcc_lo`.
fn registers(operand: &str, found: &mut Vec<Register>) {
    let operand = operand.trim_start_matches(['-', '|', '[']);
    let operand =
        ["sext(", "neg(", "abs("].iter().fold(operand, |it, call| it.trim_start_matches(call));
    match operand.as_bytes() {
        [b'v', b'c', b'c', ..] => found.push(VCC),
        [b'm', b'0', ..] => found.push(M0),
        [file @ (b'v' | b's' | b'a'), ..] => {
            let numbers = operand[1..].trim_start_matches('[');
            let Some(first) = leading_number(numbers) else { return };
            let last = numbers.split_once(':').filter(|_| operand[1..].starts_with('['));
            let last = last.and_then(|(_, last)| leading_number(last)).unwrap_or(first);
            found.extend((first..=last).take(32).map(|number| (*file, number, None)));
        }
        _ => {}
    }
}
