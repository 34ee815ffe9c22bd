//! Why `amdgpu-promote-alloca` leaves an `alloca` in scratch.
//!
//! A release build of the pass gives no reasons. So it is run again with its limits lifted, and an
//! `alloca` that stays even then is searched for a use that the pass does not follow.

use lowerlens_ir::preview::Reason;
use lowerlens_syntax::Language;
use rustc_hash::FxHashSet;

use crate::Failure;
use crate::code::{Code, Dialect, Flow, Instruction, Tags, leading_number};
use crate::session::{Session, joined};
use crate::stages::asm::compile_args;

const NO_LDS: &str = "-disable-promote-alloca-to-lds";
/// Both are above all the scratch that a lane can have.
const NO_BUDGET: &str = "-amdgpu-promote-alloca-to-vector-limit=1048576";
const NO_SIZE_LIMIT: &str = "-amdgpu-promote-alloca-to-vector-max-regs=65536";

/// The longest array that an LLVM without `NO_SIZE_LIMIT` promotes.
const MOST_ELEMENTS: u32 = 16;

/// Intrinsics that the pass rewrites or drops.
const FOLLOWED: [&str; 6] = ["lifetime", "assume", "objectsize", "memset", "memcpy", "memmove"];

/// One reason for each `alloca` of the subject that stays.
pub(super) fn reasons(session: &Session<'_>) -> Result<Vec<Reason>, Failure> {
    if session.slice.language == Language::Mir {
        return Ok(Vec::new());
    }
    let args = joined(&compile_args(session), ["-stop-after=amdgpu-promote-alloca"]);
    let module = after_pass(session, &args)?;
    let code = Code::read(Dialect::Ir, &module, &Tags::read(&module));
    // An older LLVM lacks a flag, and the limit that goes with it.
    let staying = |args: Vec<String>| {
        let module = after_pass(session, &args).ok()?;
        let code = Code::read(Dialect::Ir, &module, &Tags::read(&module));
        Some(allocas(&code).map(|(_, source)| source).collect::<FxHashSet<_>>())
    };
    let without_budget = staying(joined(&args, [NO_LDS, NO_BUDGET]));
    let without_limits = staying(joined(&args, [NO_LDS, NO_BUDGET, NO_SIZE_LIMIT]));
    let is_off = args.iter().rfind(|arg| arg.starts_with("-O")).is_some_and(|it| it == "-O0");
    let lines: Vec<_> = module.lines().collect();

    let reason = |(alloca, source): (usize, u32)| {
        let goes =
            |set: &Option<FxHashSet<u32>>| set.as_ref().is_some_and(|it| !it.contains(&source));
        let line = code.instructions[alloca].lines.start as usize;
        let define = lines[..line].iter().rposition(|it| it.starts_with("define ")).unwrap_or(0);
        let is_optnone = define.checked_sub(1).is_some_and(|it| lines[it].contains(" optnone"));
        let is_in_entry = !lines[define..line].contains(&"");
        let length = lines[line].split_once("alloca [").and_then(|it| leading_number(it.1));
        let is_tunable = without_limits.is_some();
        let (why, blame) = if is_off {
            ("`amdgpu-promote-alloca` does not run at `-O0`", None)
        } else if is_optnone {
            ("`amdgpu-promote-alloca` skips a function with `optnone`", None)
        } else if goes(&without_budget) && !is_tunable {
            ("it is over the share of the VGPR budget that all promoted `alloca`s may take", None)
        } else if goes(&without_budget) {
            let why = "it is over the share of the VGPR budget that all promoted `alloca`s may take; \
                       raise the budget, or lower `amdgpu-promote-alloca-to-vector-vgpr-ratio`";
            (why, None)
        } else if goes(&without_limits) {
            let why = "it is larger than the largest vector that `amdgpu-promote-alloca` makes; \
                       raise `amdgpu-promote-alloca-to-vector-max-regs`, and it must then still fit \
                       its share of the VGPR budget";
            (why, None)
        } else if !is_in_entry || has_count(lines[line]) {
            ("`amdgpu-promote-alloca` takes only those in the entry block that have no count", None)
        } else if let Some((why, user)) = obstacle(&code, &lines, alloca) {
            (why, user.source)
        } else if !is_tunable && length > Some(MOST_ELEMENTS) {
            ("it has more than the 16 elements that this LLVM promotes", None)
        } else {
            ("its type, or an access to it, does not map onto the elements of a vector", None)
        };
        let text = format!("This `alloca` stays in scratch: {why}.");
        Reason { source, text, figure: Vec::new(), blame }
    };
    Ok(allocas(&code).map(reason).collect())
}

/// The tagged IR, out of the `.mir` file in which `llc` prints it.
fn after_pass(session: &Session<'_>, args: &[String]) -> Result<String, Failure> {
    let llc = session.llc();
    let output = session.run(llc, args, session.tagged(llc.role))?;
    let lines = output.stdout.lines().skip(1).take_while(|line| *line != "...");
    Ok(lines.flat_map(|line| [line.strip_prefix("  ").unwrap_or(line), "\n"]).collect())
}

/// Each with its source line. Only the subject's have one.
fn allocas<'a>(code: &'a Code<'_>) -> impl Iterator<Item = (usize, u32)> + 'a {
    let all = code.instructions.iter().enumerate().filter(|(_, it)| it.opcode == "alloca");
    all.filter_map(|(index, it)| Some((index, it.source?)))
}

/// As in `alloca i8, i32 %n, align 1`.
fn has_count(alloca: &str) -> bool {
    let operands = alloca.split(", align ").next().unwrap_or_default();
    operands.rsplit(['}', ']', '>']).next().is_some_and(|rest| rest.contains(", i"))
}

/// The first use of the address, or of one derived from it, that keeps it in memory.
fn obstacle<'a>(
    code: &'a Code<'a>,
    lines: &[&str],
    alloca: usize,
) -> Option<(&'static str, &'a Instruction<'a>)> {
    let mut addresses = FxHashSet::from_iter([alloca]);
    for &Flow { def, user: index, operand } in &code.flows {
        if !addresses.contains(&def) {
            continue;
        }
        let user = &code.instructions[index];
        let text = lines[user.lines.start as usize];
        let is_followed = FOLLOWED.iter().any(|name| text.contains(&format!("@llvm.{name}")));
        let why = match user.opcode {
            "getelementptr" | "bitcast" | "addrspacecast" => {
                addresses.insert(index);
                continue;
            }
            "store" if operand == 0 => "its address is stored to memory",
            "load" | "store" if text.contains(" volatile ") => "an access to it is volatile",
            "load" | "store" if !text.contains(" atomic ") => continue,
            "load" | "store" | "atomicrmw" | "cmpxchg" => "an access to it is atomic",
            _ if is_followed => continue,
            "call" | "tail" | "notail" | "musttail" | "invoke" => "its address is passed to a call",
            "phi" | "select" => "its address is merged with another",
            "ptrtoint" => "its address is turned into an integer",
            _ => "its address is used for more than loads and stores",
        };
        return Some((why, user));
    }
    None
}
