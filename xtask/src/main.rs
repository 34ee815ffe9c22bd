//! Project chores: `cargo xtask --help`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Time the product beside LLVM's tools
    Bench {
        /// Only these suites
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
        /// A large module of your own
        #[arg(long)]
        module: Option<PathBuf>,
    },
    /// Compare the product with LLVM over a folder of .ll and .mir files
    Conformance {
        dir: PathBuf,
        /// Only these sets of rows
        #[arg(long, value_delimiter = ',')]
        rows: Vec<String>,
        /// List every case that fell short
        #[arg(long)]
        failures: bool,
    },
    /// Fill a folder with fresh output of clang, rustc and llvm-stress
    Fresh { dir: PathBuf },
    /// Regenerate the table of intrinsics from LLVM 22
    Intrinsics,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench { only, module } => xtask::bench::run(&only, module),
        Task::Conformance { dir, rows, failures } => xtask::conformance::run(&dir, &rows, failures),
        Task::Fresh { dir } => xtask::fresh::run(&dir),
        Task::Intrinsics => xtask::intrinsics::run(),
    }
}
