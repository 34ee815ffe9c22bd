//! Runs LLVM 22's own tools, apart from the product's driver, and remembers their answers on disk.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;
use xxhash_rust::xxh3::xxh3_128;

const TIME_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Output {
    /// `None` if a signal or the time limit ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

pub struct Oracle {
    /// `LLVM_BIN`, or else Debian's folder.
    pub bin_dir: PathBuf,
    version: String,
    /// `ORACLE_CACHE`, or else `target/oracle`.
    cache: PathBuf,
}

impl Oracle {
    pub fn find() -> Result<Self> {
        let bin_dir =
            PathBuf::from(env::var_os("LLVM_BIN").unwrap_or("/usr/lib/llvm-22/bin".into()));
        let next_step = "set LLVM_BIN to the folder that holds LLVM 22's programs";
        let version = capture(Command::new(bin_dir.join("llc")).arg("--version"), "");
        let version = version.context(next_step)?.stdout;
        ensure!(version.contains("version 22."), "{next_step}");
        let cache = env::var_os("ORACLE_CACHE")
            .map_or_else(|| crate::workspace_root().join("target/oracle"), PathBuf::from);
        fs::create_dir_all(&cache)?;
        Ok(Self { bin_dir, version, cache })
    }

    /// Runs `tool` with `input` on its standard input, unless the answer is known.
    pub fn run(&self, tool: &str, args: &[impl AsRef<str>], input: &str) -> Result<Output> {
        let args: Vec<&str> = args.iter().map(AsRef::as_ref).collect();
        let key = xxh3_128([&self.version, tool, &args.join("\0"), input].join("\0").as_bytes());
        let entry = self.cache.join(format!("{key:032x}"));
        if let Some((code, stdout, stderr)) = read_entry(&entry) {
            return Ok(Output { code, stdout, stderr });
        }
        let mut command = Command::new(self.bin_dir.join(tool));
        command.args(args).env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let output = capture(&mut command, input)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.cache)?;
        file.write_all(&serde_json::to_vec(&(output.code, &output.stdout, &output.stderr))?)?;
        file.persist(entry)?;
        Ok(output)
    }
}

fn read_entry(path: &Path) -> Option<(Option<i32>, String, String)> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Runs a program to its end or to the time limit.
pub fn capture(command: &mut Command, input: &str) -> Result<Output> {
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("running {command:?}"))?;
    let status = child.wait_timeout(TIME_LIMIT)?;
    if status.is_none() {
        child.kill()?;
        child.wait()?;
    }
    let text = |mut file: fs::File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    };
    let code = status.and_then(|status| status.code());
    Ok(Output { code, stdout: text(stdout)?, stderr: text(stderr)? })
}
