//! The programs that do LLVM's work.

mod probe;
mod search;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lowerlens_ir::preview::Engine;

pub use probe::{Build, Version};
pub use search::{Candidate, Search, Survey};

use crate::process::CommandLine;
use crate::{Failure, FailureKind};

/// The oldest major version whose flags and output the driver knows.
pub const OLDEST_VERSION: u32 = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Opt,
    Llc,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opt => "opt",
            Self::Llc => "llc",
        }
    }
}

/// A program that acts as `opt` or as `llc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    pub role: Role,
    pub path: PathBuf,
    pub build: Build,
    pub is_tap: bool,
}

impl Tool {
    pub fn engine(&self) -> Engine {
        let tool = if self.is_tap { "tap" } else { self.role.name() };
        Engine::Llvm { version: self.build.version.text.clone(), tool }
    }

    pub(crate) fn command_line(&self, args: Vec<String>) -> CommandLine {
        let role = self.is_tap.then(|| self.role.name().to_owned());
        CommandLine {
            program: self.path.clone(),
            identity: probe::identity(&self.path),
            args: role.into_iter().chain(args).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Toolchain {
    /// The user's `llc`, or the tap where it stands in.
    pub llc: Tool,
    opt: Option<Tool>,
    /// Asked for its version only when it is needed.
    tap: OnceLock<Result<Tool, Failure>>,
    search: Search,
    explicit: Option<PathBuf>,
    identity: [u64; 3],
}

impl Toolchain {
    /// The toolchain in `explicit`, or else the newest usable one on this machine, or else the tap.
    pub fn find(explicit: Option<&Path>) -> Result<Self, Failure> {
        Search::from_environment().find(explicit)
    }

    fn new(llc: Tool, search: &Search, explicit: Option<&Path>) -> Self {
        let path = match llc.is_tap {
            true => Some(llc.path.clone()),
            false => search::opt_beside(&llc.path),
        };
        let opt = path.map(|path| Tool { role: Role::Opt, path, ..llc.clone() });
        let (search, explicit) = (search.clone(), explicit.map(Path::to_owned));
        let mut this = Self { llc, opt, tap: OnceLock::new(), search, explicit, identity: [0; 3] };
        this.identity = this.identity_on_disk();
        this
    }

    /// The `opt` beside `llc`, or else the tap in that role.
    pub fn opt(&self) -> Result<Tool, Failure> {
        let tap = || Some(Tool { role: Role::Opt, ..self.tap().ok()?.clone() });
        self.opt.clone().or_else(tap).ok_or_else(|| {
            let message = format!(
                "there is no `opt` beside `{}`; build or install it",
                self.llc.path.display()
            );
            Failure::new(FailureKind::NoToolchain, message)
        })
    }

    /// The tap, in the role of `llc`.
    pub fn tap(&self) -> Result<&Tool, Failure> {
        self.tap.get_or_init(|| self.search.probe_tap()).as_ref().map_err(Failure::clone)
    }

    /// Changes whenever one of the programs is rebuilt or replaced.
    pub(crate) fn identity_on_disk(&self) -> [u64; 3] {
        let opt = self.opt.as_ref().map(|opt| &opt.path);
        [Some(&self.llc.path), opt, self.search.tap.as_ref()]
            .map(|path| path.map_or(0, |path| probe::identity(path)))
    }

    /// The toolchain found anew, if its files have changed.
    pub(crate) fn rebuilt(&self) -> Option<Result<Self, Failure>> {
        (self.identity_on_disk() != self.identity)
            .then(|| self.search.find(self.explicit.as_deref()))
    }
}
