//! `cargo xtask bench`: times the real binary, beside LLVM's tools in the same run.

mod inputs;
mod matrix;
mod module;
mod scaling;
mod session;
mod soak;
mod stages;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::oracle::Oracle;
use crate::product::Product;

type Suite = fn(&Bench) -> Result<()>;

/// By the names that `--only` takes.
const SUITES: [(&str, Suite); 8] = [
    ("module", module::editing),
    ("module-asm", module::assembly),
    ("kernel", stages::run),
    ("hover", stages::built_in_hovers),
    ("scaling", scaling::run),
    ("soak", soak::run),
    // These print tables of their own.
    ("requests", matrix::requests),
    ("stages", matrix::stages),
];

struct Bench {
    product: Product,
    llvm: PathBuf,
    /// Where inputs are written.
    folder: PathBuf,
    /// The large module to use instead of a fresh one.
    module: Option<PathBuf>,
}

pub fn run(only: &[String], module: Option<PathBuf>) -> Result<()> {
    let names = SUITES.map(|(name, _)| name);
    for name in only {
        ensure!(names.contains(&&**name), "no suite is called {name}; try {}", names.join(", "));
    }
    let folder = crate::workspace_root().join("target/bench");
    std::fs::create_dir_all(&folder)?;
    let bench = Bench { product: Product::build()?, llvm: Oracle::find()?.bin_dir, folder, module };
    println!("| Measure | lowerlens | Peer | Its figure | Ratio |\n|---|--:|---|--:|--:|");
    let wanted =
        SUITES.iter().filter(|(name, _)| only.is_empty() || only.iter().any(|it| it == name));
    wanted.into_iter().try_for_each(|(_, suite)| suite(&bench))
}

impl Bench {
    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        std::fs::write(&path, text)?;
        Ok(path)
    }

    /// The C++ module of about this many times 25 MB, and its text.
    fn large_module(&self, scale: usize) -> Result<(PathBuf, String)> {
        let chosen = self.module.clone().filter(|_| scale == 1);
        let path = chosen.clone().unwrap_or(self.folder.join(format!("large-{scale}.ll")));
        if chosen.is_none() && !path.exists() {
            crate::fresh::large(&path, scale)?;
        }
        Ok((path.clone(), std::fs::read_to_string(path)?))
    }

    /// The fastest of some runs of `lowerlens`, with the words of `arguments` and then `file`.
    fn ours(&self, runs: usize, arguments: &str, file: &Path) -> Result<Usage> {
        let mut command = Command::new(&self.product.path);
        best_of(runs, command.args(arguments.split(' ')).arg(file).arg("--llvm").arg(&self.llvm))
    }

    /// The same for one of LLVM's tools, which is the first word.
    fn theirs(&self, runs: usize, line: &str, file: &Path) -> Result<Usage> {
        let mut words = line.split(' ');
        let mut command = Command::new(self.llvm.join(words.next().unwrap_or_default()));
        best_of(runs, command.args(words).arg(file))
    }
}

#[derive(Clone, Copy)]
struct Usage {
    time: Duration,
    peak_bytes: u64,
}

fn best_of(runs: usize, command: &mut Command) -> Result<Usage> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut once = || {
        let start = Instant::now();
        let child = command.spawn().with_context(|| format!("running {command:?}"))?;
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers outlive the call.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
            usage
        };
        ensure!(status == 0, "{command:?} failed");
        Ok(Usage { time: start.elapsed(), peak_bytes: usage.ru_maxrss as u64 * 1024 })
    };
    let usages = (0..runs).map(|_| once()).collect::<Result<Vec<_>>>()?;
    usages.into_iter().min_by_key(|usage| usage.time).context("there were no runs")
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The time that this many in a hundred of the samples do not exceed.
fn percentile(percent: usize, samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_unstable();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// A time, or an amount of memory.
#[derive(Clone, Copy)]
struct Figure(f64, &'static str);

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self(time.as_secs_f64() * 1e3, "ms")
    }
}

impl From<u64> for Figure {
    fn from(bytes: u64) -> Self {
        Self(bytes as f64 / 1e6, "MB")
    }
}

impl Figure {
    fn number(self) -> String {
        format!("{:.*}", usize::from(self.0 < 100.0), self.0)
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.number(), self.1)
    }
}

fn alone(measure: &str, ours: impl Into<Figure>) {
    println!("| {measure} | {} | | | |", ours.into());
}

/// The ratio is the peer's figure over ours.
fn beside<T: Into<Figure>>(measure: &str, ours: T, peer: &str, theirs: T) {
    let (ours, theirs) = (ours.into(), theirs.into());
    println!("| {measure} | {ours} | {peer} | {theirs} | {:.2} |", theirs.0 / ours.0);
}
