//! Checks a machine function, and reports every fault at its token.
//!
//! An error is something for which `llc` refuses the file, on any target. What `llc` reads but
//! cannot compile is a warning. It checks:
//!
//! - The wrapper's claims: `noPhis`, `isSSA`, `noVRegs`, `regBankSelected`, `selected`.
//! - Blocks: successors against branches, phis first and terminators last, phis against
//!   predecessors.
//! - Virtual registers: defined, on every path, and not read after a kill.
//! - Known opcodes: the count and kinds of operands, and the types of generic ones.

mod blocks;
mod generic;
mod instructions;
mod registers;

use lowerlens_syntax::{Code, Diagnostic, Place, Severity, TextRange};

use rustc_hash::FxHashMap;

use super::{Function, Properties, Word};
use crate::intrinsics::Intrinsic;

const PROPERTY: Code = Code("machine-property");
const CONTROL_FLOW: Code = Code("machine-control-flow");
const PHI: Code = Code("machine-phi");
const LIVENESS: Code = Code("machine-liveness");
const OPERANDS: Code = Code("machine-operands");
const TYPES: Code = Code("machine-types");

/// The faults that reading the function does not already report, in the order of the text.
pub fn verify(function: &Function) -> Vec<Diagnostic> {
    let mut verifier = Verifier {
        function,
        diagnostics: Vec::new(),
        meant: FxHashMap::default(),
        intrinsics: FxHashMap::default(),
    };
    if !function.properties.intersects(Properties::FAILED_ISEL | Properties::FAILS_VERIFICATION) {
        let flow = super::Flow::certain(function);
        verifier.blocks(&flow);
        verifier.registers(&flow);
        for instruction in function.insts.values().filter(|instruction| !instruction.broken) {
            verifier.instruction(instruction);
        }
    }
    verifier.diagnostics.sort_by_key(|diagnostic| diagnostic.range.start());
    verifier.diagnostics
}

struct Verifier<'a> {
    function: &'a Function,
    diagnostics: Vec<Diagnostic>,
    /// For each unknown opcode, the known one that it misspells.
    meant: FxHashMap<Word, Option<&'static str>>,
    intrinsics: FxHashMap<&'a str, Option<Intrinsic>>,
}

impl Verifier<'_> {
    fn report(
        &mut self,
        severity: Severity,
        code: Code,
        range: TextRange,
        message: impl Into<String>,
    ) {
        self.diagnostics.push(Diagnostic::new(severity, code, range, message));
    }

    fn error(&mut self, code: Code, range: TextRange, message: impl Into<String>) {
        self.report(Severity::Error, code, range, message);
    }

    /// Adds a related place to the last diagnostic.
    fn because(&mut self, range: TextRange, message: &str) {
        let last = self.diagnostics.pop();
        self.diagnostics.extend(last.map(|last| last.with_related(Place::Here(range), message)));
    }

    fn claims(&self, property: Properties) -> bool {
        self.function.properties.contains(property)
    }
}

fn error_if(refused: bool) -> Severity {
    if refused { Severity::Error } else { Severity::Warning }
}
