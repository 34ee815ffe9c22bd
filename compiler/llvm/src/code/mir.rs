//! Machine IR, in a `.mir` file or in a dump.

use lowerlens_syntax::mir::{self, INSTRUCTION_FLAGS, TokenKind};
use lowerlens_syntax::{Name, TextRange, TextSize, unescape};
use rustc_hash::FxHashMap;

use super::{Code, Flow, Instruction, Tags, hash_of, spelled_tag};

pub(super) fn function<'a>(file: &'a str, name: &Name) -> Option<&'a str> {
    let wanted = unescape(name.as_text().unwrap_or_default());
    let starts = memchr::memmem::find_iter(file.as_bytes(), "---\nname:");
    let rest = starts.map(|at| &file[at..]).find(|rest| {
        let line = rest.lines().nth(1).unwrap_or_default();
        let tree = mir::Tree::new(line);
        tree.name.is_some_and(|(name, _)| name.as_bytes() == &*wanted)
    })?;
    Some(rest.find("\n...\n").map_or(rest, |end| &rest[..end + 5]))
}

impl Code<'_> {
    /// A copy that repairs a register bank takes the location of the instruction before it.
    pub fn doubt_bank_copies(&mut self, source: &str) {
        let (lines, source): (Vec<_>, Vec<_>) =
            (self.text.lines().collect(), source.lines().collect());
        for copy in self.instructions.iter_mut().filter(|it| it.opcode == "COPY") {
            let line = lines[copy.lines.start as usize];
            if line.contains("COPY %") && (line.contains(":vgpr(") || line.contains(":vcc(")) {
                let is_written =
                    |tag: &u32| source.get(*tag as usize).is_some_and(|it| it.contains("COPY "));
                copy.source = copy.source.filter(is_written);
            }
        }
    }
}

#[derive(PartialEq)]
enum Region {
    Outside,
    BeforeBlocks,
    Blocks,
}

pub(super) fn read<'a>(code: &mut Code<'a>, tags: &Tags) {
    let mut region = Region::Outside;
    let mut defs: FxHashMap<&str, usize> = FxHashMap::default();
    // Uses whose definitions come later, as in a loop.
    let mut early: Vec<(&str, usize)> = Vec::new();
    for (number, line) in (0..).zip(code.text.lines().chain(["..."])) {
        if line.starts_with("body:") || line.starts_with("# Machine code") {
            region = Region::BeforeBlocks;
        } else if line == "..." || line.starts_with("# End machine code") {
            region = Region::Outside;
            let late = early.drain(..).filter_map(|(name, user)| Some((*defs.get(name)?, user)));
            code.flows.extend(late.map(|(def, user)| Flow { def, user, operand: 0 }));
            defs.clear();
        } else if region != Region::Outside && line.trim_start().starts_with("bb.") {
            region = Region::Blocks;
        } else if region == Region::Blocks {
            let tokens: Vec<_> = mir::tokens(line, TextRange::up_to(TextSize::of(line))).collect();
            let Some(instruction) = instruction(line, &tokens, number, tags) else { continue };
            let user = code.instructions.len();
            code.instructions.push(instruction);
            let results = tokens.iter().position(|it| it.kind == TokenKind::Equals).unwrap_or(0);
            let registers = |tokens: &[mir::Token]| -> Vec<&'a str> {
                let registers = tokens.iter().filter(|it| it.kind == TokenKind::VirtualRegister);
                registers.map(|token| &line[token.range]).collect()
            };
            for name in registers(&tokens[results..]) {
                match defs.get(name) {
                    Some(&def) => code.flows.push(Flow { def, user, operand: 0 }),
                    None => early.push((name, user)),
                }
            }
            defs.extend(registers(&tokens[..results]).into_iter().map(|name| (name, user)));
        }
    }
}

fn instruction<'a>(
    line: &'a str,
    tokens: &[mir::Token],
    number: u32,
    tags: &Tags,
) -> Option<Instruction<'a>> {
    let spelling = |token: &mir::Token| &line[token.range];
    let results = tokens.iter().position(|it| it.kind == TokenKind::Equals).map_or(0, |at| at + 1);
    let opcode = tokens[results..].iter().find(|it| !INSTRUCTION_FLAGS.contains(&spelling(it)))?;
    let opcode = (opcode.kind == TokenKind::Word).then(|| spelling(opcode))?;
    if matches!(opcode, "successors" | "liveins" | "Live-in" | "Live-out" | "SGPR")
        || opcode.starts_with("DBG_")
    {
        return None;
    }
    let mut in_debug_clause = false;
    let telling = tokens.iter().filter(|token| {
        in_debug_clause &= token.kind != TokenKind::ColonColon;
        in_debug_clause |= matches!(spelling(token), "debug-location" | "debug-instr-number");
        !in_debug_clause
            && !matches!(token.kind, TokenKind::Comma | TokenKind::Metadata | TokenKind::Comment)
    });
    // Analyses set and clear these flags all the time, without changing what the code does.
    let shape =
        hash_of(telling.map(spelling).filter(|it| !matches!(*it, "killed" | "dead" | "renamable")));
    let location = line.split_once("debug-location ").map(|(_, node)| node);
    let source = location.and_then(|node| spelled_tag(node).or_else(|| tags.source(node)));
    Some(Instruction { lines: number..number + 1, opcode, source, shape, meaning: shape })
}
