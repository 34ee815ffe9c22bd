//! Finds an LLVM toolchain, runs it on slices of a module, and reads what it prints.
//!
//! Planning ([`Job::plan`], [`Check::plan`]) is pure and needs the document. Running ([`Runner`])
//! blocks and needs only the plan. No other crate starts a process.

mod code;
mod complaint;
mod cost;
mod dag;
mod failure;
mod interrupt;
mod job;
pub mod lit;
mod memo;
mod passes;
mod process;
mod runner;
mod session;
mod slice;
mod stages;
mod target;
mod toolchain;
pub mod verdict;

pub use cost::{Agprs, Callee, Cost, Costs, Frame, Limit, Limiter, SpillCode, SpillingLoop};
pub use dag::{Explain, Selection};
pub use failure::{Failure, FailureKind};
pub use interrupt::interruptible;
pub use job::Job;
pub use memo::Key;
pub use passes::{Passes, PassesJob, Step};
pub use process::{Cancel, Limits, kill_children};
pub use runner::Runner;
pub use slice::{Reach, Subject, attribute_slot, spelled_attribute};
pub use stages::pressure::{Live, Peak, Pressure};
pub use target::{
    DEFAULT_CPU, DEFAULT_TRIPLE, Flag, Options, Origin, RunCommand, RunLine, Selector, Target,
    run_lines,
};
pub use toolchain::{
    Build, Candidate, OLDEST_VERSION, Role, Search, Survey, Tool, Toolchain, Version,
};
pub use verdict::{Age, Check, Finding, Verdict};
