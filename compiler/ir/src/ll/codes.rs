//! The codes of the diagnostics that are particular to LLVM IR. `docs/diagnostics.md` explains each.

use lowerlens_syntax::Code;

pub const NUMBERING: Code = Code("numbering");
pub const TYPE_MISMATCH: Code = Code("type-mismatch");
pub const INVALID_TYPE: Code = Code("invalid-type");
pub const INVALID_CONSTANT: Code = Code("invalid-constant");
pub const INVALID_OPERAND: Code = Code("invalid-operand");
pub const TERMINATOR: Code = Code("terminator");
pub const PHI: Code = Code("phi");
pub const DOMINANCE: Code = Code("dominance");
pub const CALL: Code = Code("call");
pub const INTRINSIC: Code = Code("intrinsic");
pub const ATTRIBUTE: Code = Code("attribute");
pub const EXCEPTIONS: Code = Code("exception-handling");
pub const ADDRESS_SPACE: Code = Code("address-space");
pub const GLOBAL: Code = Code("global");
pub const METADATA: Code = Code("metadata");
pub const DEBUG_INFO: Code = Code("debug-info");
pub const DATA_LAYOUT: Code = Code("data-layout");
pub const PAST_LIMIT: Code = Code("past-limit");
