//! Where toolchains are, and which one to take.

use std::cmp::Reverse;
use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use rustc_hash::FxHashSet;

use super::probe::probe;
use super::{OLDEST_VERSION, Role, Tool, Toolchain};
use crate::{Build, Failure, FailureKind};

/// The suffixes under which distributions install several versions side by side.
const SUFFIXES: std::ops::RangeInclusive<u32> = 10..=40;

const HOW_TO_GET: &str = "install LLVM 22 (`apt install llvm-22`, `brew install llvm`), or name \
                          the folder that holds `llc` with `--llvm` or the `llvm` setting";

/// The places in which to look.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// Each may hold `llc` or `llc-NN`. Of two equal versions, the earlier wins.
    pub folders: Vec<PathBuf>,
    pub tap: Option<PathBuf>,
    /// Where to remember each program's version.
    pub cache: Option<PathBuf>,
}

/// An `llc` that exists, and what it is or why it cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub path: PathBuf,
    pub build: Result<Build, Failure>,
}

/// Everything that a search finds.
#[derive(Clone, Debug)]
pub struct Survey {
    pub candidates: Vec<Candidate>,
    pub tap: Result<Tool, Failure>,
    pub chosen: Result<Toolchain, Failure>,
}

impl Search {
    /// `LOWERLENS_LLVM_SEARCH`, a list like `PATH`, replaces the usual folders, and `LOWERLENS_TAP`
    /// replaces the `lowerlens-tap` beside this program.
    pub fn from_environment() -> Self {
        let folders = match env::var_os("LOWERLENS_LLVM_SEARCH") {
            Some(list) => env::split_paths(&list).collect(),
            None => usual_folders(),
        };
        let beside = || {
            let program = fs::canonicalize(env::current_exe().ok()?).ok()?;
            Some(program.with_file_name(format!("lowerlens-tap{EXE_SUFFIX}")))
        };
        let home = || Some(env::home_dir()?.join(".cache"));
        let cache = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute()).or_else(home);
        Self {
            // A relative folder would let the workspace that is open supply the program.
            folders: folders.into_iter().filter(|folder| folder.is_absolute()).collect(),
            tap: variable("LOWERLENS_TAP").or_else(beside),
            cache: cache.map(|folder| folder.join("lowerlens")),
        }
    }

    /// `explicit` is a folder that holds `llc`, the folder above that, or `llc` itself.
    pub fn find(&self, explicit: Option<&Path>) -> Result<Toolchain, Failure> {
        self.choose(&self.candidates(explicit), explicit)
    }

    pub fn survey(&self, explicit: Option<&Path>) -> Survey {
        let mut candidates = self.candidates(explicit);
        let chosen = self.choose(&candidates, explicit);
        if explicit.is_some() {
            let mut others = self.candidates(None);
            others.retain(|other| !candidates.contains(other));
            candidates.append(&mut others);
        }
        Survey { candidates, tap: self.probe_tap(), chosen }
    }

    fn candidates(&self, explicit: Option<&Path>) -> Vec<Candidate> {
        let explicit = explicit.map(|path| std::path::absolute(path).unwrap_or(path.to_owned()));
        let mut paths: Vec<_> = match explicit {
            Some(path) if path.is_file() => vec![path],
            Some(folder) => {
                [folder.join("bin"), folder].iter().flat_map(|it| llcs_in(it)).collect()
            }
            None => self.folders.iter().flat_map(|folder| llcs_in(folder)).collect(),
        };
        let mut seen = FxHashSet::default();
        paths.retain(|path| seen.insert(fs::canonicalize(path).ok()));
        let examine = |path: &PathBuf| Candidate { path: path.clone(), build: self.usable(path) };
        // Side by side, so that several that hang cost one wait.
        thread::scope(|scope| {
            let Some((first, rest)) = paths.split_first() else { return Vec::new() };
            let rest: Vec<_> = rest.iter().map(|path| scope.spawn(|| examine(path))).collect();
            [examine(first)].into_iter().chain(rest.into_iter().flat_map(|it| it.join())).collect()
        })
    }

    fn usable(&self, program: &Path) -> Result<Build, Failure> {
        let build = probe(program, self.cache.as_deref())?;
        if build.version.major < OLDEST_VERSION {
            let (program, version) = (program.display(), &build.version.text);
            let message = format!("`{program}` is LLVM {version}, which is too old");
            return Err(Failure::new(FailureKind::NoToolchain, message));
        }
        Ok(build)
    }

    fn choose(&self, found: &[Candidate], explicit: Option<&Path>) -> Result<Toolchain, Failure> {
        let usable = found.iter().filter_map(|it| Some((&it.path, it.build.as_ref().ok()?)));
        let best = usable.min_by_key(|(_, build)| {
            Reverse((build.has_amdgpu(), build.version.major, build.version.minor))
        });
        let llc = match best {
            Some((path, build)) => Some(Tool {
                role: Role::Llc,
                path: path.clone(),
                build: build.clone(),
                is_tap: false,
            }),
            // Whoever names a toolchain wants that one's answers or none.
            None if explicit.is_some() => None,
            None => self.probe_tap().ok(),
        };
        llc.map(|llc| Toolchain::new(llc, self, explicit)).ok_or_else(|| {
            let problem = match (found.iter().find_map(|it| it.build.as_ref().err()), explicit) {
                (Some(failure), _) => failure.message.clone(),
                (None, Some(folder)) => format!("there is no `llc` in `{}`", folder.display()),
                (None, None) => "no `llc` was found".to_owned(),
            };
            let message =
                format!("LLVM {OLDEST_VERSION} or later is needed: {problem}; {HOW_TO_GET}");
            Failure::new(FailureKind::NoToolchain, message)
        })
    }

    pub(super) fn probe_tap(&self) -> Result<Tool, Failure> {
        let Some(path) = self.tap.clone().filter(|path| path.is_file()) else {
            let message = "`lowerlens-tap` is not beside `lowerlens`; build it with \
                           `compiler/tap/build.sh`, or name it in `LOWERLENS_TAP`";
            return Err(Failure::new(FailureKind::NoToolchain, message));
        };
        Ok(Tool { role: Role::Llc, build: self.usable(&path)?, path, is_tap: true })
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from)
}

fn llcs_in(folder: &Path) -> Vec<PathBuf> {
    let suffixes = [String::new()].into_iter().chain(SUFFIXES.rev().map(|n| format!("-{n}")));
    let paths = suffixes.map(|suffix| folder.join(format!("llc{suffix}{EXE_SUFFIX}")));
    if folder.is_dir() { paths.filter(|path| path.is_file()).collect() } else { Vec::new() }
}

/// The `opt` of the same build. Where `llc` is a link, it is first sought beside the real file.
pub(super) fn opt_beside(llc: &Path) -> Option<PathBuf> {
    [fs::canonicalize(llc).ok()?.as_path(), llc].into_iter().find_map(|llc| {
        let name = llc.file_name()?.to_str()?;
        let opt = llc.with_file_name(name.replacen("llc", "opt", 1));
        (name.contains("llc") && opt.is_file()).then_some(opt)
    })
}

fn usual_folders() -> Vec<PathBuf> {
    let children = |parent: &Path, prefix: &str| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let named = entries.filter(|it| it.file_name().to_string_lossy().starts_with(prefix));
        let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    };
    let mut prefixes = Vec::new();
    for parent in [
        "/usr/lib",
        "/usr/lib64",
        "/usr/local",
        "/opt/homebrew/opt",
        "/usr/local/opt",
        "/home/linuxbrew/.linuxbrew/opt",
    ] {
        prefixes.extend(children(Path::new(parent), "llvm"));
    }
    let rocm = variable("ROCM_PATH").into_iter().chain(children(Path::new("/opt"), "rocm"));
    prefixes.extend(rocm.flat_map(|root| [root.join("llvm"), root.join("lib/llvm")]));
    let rustup = variable("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup")));
    for toolchain in rustup.iter().flat_map(|home| children(&home.join("toolchains"), "")) {
        prefixes.extend(children(&toolchain.join("lib/rustlib"), env::consts::ARCH));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(prefixes.iter().map(|prefix| prefix.join("bin"))).collect()
}
