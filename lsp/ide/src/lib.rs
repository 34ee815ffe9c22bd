//! Editor features as plain data, one file each. Nothing here knows the protocol, and nothing here
//! starts a process: a feature that needs LLVM describes a job and is handed its result.

pub mod cost;
pub mod diagnostics;
pub mod graph;
pub mod language;
pub mod lit;
pub mod lowering;
pub mod markup;
pub mod occupancy;
pub mod stages;
mod subject;
pub mod verdicts;
pub mod view;

pub use subject::{Extent, Subject};
