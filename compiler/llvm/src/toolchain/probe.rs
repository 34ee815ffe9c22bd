//! Asks a program what it is.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use xxhash_rust::xxh3::Xxh3;

use crate::process::{CommandLine, Process};
use crate::{Cancel, Failure, FailureKind, Limits};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    /// As the program prints it: `22.1.8`, `23.0.0git`.
    pub text: String,
}

impl Version {
    /// Reads the version that `text` starts with.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.split(|c: char| c.is_whitespace() || c == '"').next()?;
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        let major = numbers.next()?.ok()?;
        Some(Self { major, minor: numbers.next()?.ok()?, text: text.to_owned() })
    }

    /// The version of the LLVM that wrote a module, where its metadata tells.
    pub(crate) fn of_producer(module: &str) -> Option<Self> {
        memchr::memmem::find_iter(module.as_bytes(), "clang version ").find_map(|at| {
            let line = module[..at].lines().next_back()?.trim_start();
            // Apple numbers its compilers in its own way.
            let is_upstream = line.starts_with('!') && !line.ends_with("Apple ");
            Self::parse(&module[at..]["clang version ".len()..]).filter(|_| is_upstream)
        })
    }
}

/// What `--version` tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    pub version: Version,
    pub has_assertions: bool,
    pub default_triple: Option<String>,
    /// Empty if the program does not list them.
    pub targets: Vec<String>,
}

impl Build {
    fn parse(text: &str) -> Option<Self> {
        let version = Version::parse(text.split_once("LLVM version ")?.1)?;
        let listed = text.split_once("Registered Targets:").map_or("", |(_, listed)| listed);
        let targets =
            listed.lines().filter_map(|line| Some(line.split_once(" - ")?.0.trim().into()));
        let has_assertions = text.contains("with assertions");
        let default = text.lines().find_map(|line| line.trim().strip_prefix("Default target: "));
        let default_triple = default.map(String::from);
        Some(Self { version, has_assertions, default_triple, targets: targets.collect() })
    }

    pub fn has_amdgpu(&self) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|it| it == "amdgcn" || it == "amdgpu")
    }
}

/// Changes when the program is replaced, or the libraries in the `lib` beside its folder are.
pub(super) fn identity(program: &Path) -> u64 {
    let mut hasher = Xxh3::new();
    let program = fs::canonicalize(program).unwrap_or_else(|_| program.to_owned());
    program.hash(&mut hasher);
    let libraries = program.ancestors().nth(2).map(|prefix| prefix.join("lib"));
    for metadata in [Some(program), libraries].iter().flatten().flat_map(fs::metadata) {
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
        #[cfg(unix)]
        std::os::unix::fs::MetadataExt::ino(&metadata).hash(&mut hasher);
    }
    hasher.finish()
}

/// Starting `llc` costs as much as compiling a small function, so the answer is kept in `cache`.
pub(super) fn probe(program: &Path, cache: Option<&Path>) -> Result<Build, Failure> {
    let identity = identity(program);
    let stamp = format!("{identity:016x}\n");
    let name = xxhash_rust::xxh3::xxh3_64(program.as_os_str().as_encoded_bytes());
    let record = cache.map(|folder| folder.join(format!("version-{name:016x}")));
    let kept = record.as_ref().and_then(|record| fs::read_to_string(record).ok());
    if let Some(build) = kept.and_then(|kept| Build::parse(kept.strip_prefix(&stamp)?)) {
        return Ok(build);
    }

    let unusable = |why: String| {
        Failure::new(FailureKind::NoToolchain, format!("`{} --version` {why}", program.display()))
    };
    let limits = Limits { time: PATIENCE, output_bytes: 1 << 20, ..Limits::default() };
    let line = CommandLine { program: program.into(), identity, args: vec!["--version".into()] };
    let output = Process::start(&line, &limits)?
        .finish("".into(), &limits, &Cancel::default())
        .map_err(|_| unusable(format!("did not finish in {} s", PATIENCE.as_secs())))?;
    if !output.status.success() {
        let said = output.stderr.lines().next().map(|line| format!(": {line}")).unwrap_or_default();
        return Err(unusable(format!("failed ({}){said}", output.status)));
    }
    let build =
        Build::parse(&output.stdout).ok_or_else(|| unusable("names no LLVM version".into()))?;
    if let Some(record) = record.filter(|_| !is_script(program)) {
        // Without the record, the next run only asks again.
        _ = keep(&record, &(stamp + &output.stdout));
    }
    Ok(build)
}

/// A script may run another program tomorrow without changing itself.
fn is_script(program: &Path) -> bool {
    let mut magic = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut magic)).is_err() || &magic == b"#!"
}

fn keep(record: &Path, text: &str) -> std::io::Result<()> {
    let folder = record.parent().unwrap_or(record);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist(record)?;
    Ok(())
}
