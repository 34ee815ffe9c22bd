//! The built-in passes: pure functions that return their output and the reason for each change.

pub mod dag;
pub mod regbank;
pub mod rewrite;
pub mod sroa;
pub mod undef_phi;
pub mod uniformity;
