//! Tests of the real binary: the server over standard input and output, and the command line.

mod cli;
mod client;
mod diagnostics;
mod fixture;
mod language;
#[cfg(unix)]
mod lit;
mod lowering;
mod occupancy;
mod protocol;
#[cfg(unix)]
mod toolchains;
mod views;
