//! The `lowerlens` binary, as users run it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::oracle::{Output, capture};

pub struct Product {
    pub path: PathBuf,
}

impl Product {
    /// The binary that `LOWERLENS` names, or else a fresh release build.
    pub fn build() -> Result<Self> {
        if let Some(path) = env::var_os("LOWERLENS") {
            return Ok(Self { path: path.into() });
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--release", "--package", "lowerlens"]);
        ensure!(cargo.current_dir(crate::workspace_root()).status()?.success(), "the build failed");
        let name = format!("lowerlens{}", env::consts::EXE_SUFFIX);
        Ok(Self { path: env::current_exe()?.with_file_name(name) })
    }

    pub fn run(&self, args: &[&str], input: &str) -> Result<Output> {
        capture(Command::new(&self.path).args(args), input)
    }
}
