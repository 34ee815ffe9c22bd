//! The built-in passes: pure functions that return their output and the reason for each change.

pub mod dag;
#[cfg(test)]
mod interpreter;
pub mod regbank;
pub mod rewrite;
pub mod sroa;
#[cfg(test)]
mod testing;
pub mod undef_phi;
pub mod uniformity;
