//! A temporary folder with a copy of a test, and the programs that run there within one deadline.
//!
//! It keeps a test's ordinary commands away from the user's file. It does not confine a program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use tempfile::TempDir;

use crate::process::{Bounds, CommandLine, POLL, Process, RawOutput, Surroundings, lock};
use crate::{Cancel, Failure, FailureKind, Limits, Toolchain};

/// For all commands together. A build with assertions takes minutes on LLVM's largest tests.
const PATIENCE: Duration = Duration::from_secs(300);

/// How long the program's end waits for the runs that it has cancelled.
const GRACE: Duration = Duration::from_secs(2);

/// The root of each sandbox that exists, and what ends its run.
static LIVE: Mutex<Vec<(PathBuf, Cancel)>> = Mutex::new(Vec::new());

/// Ends every run and waits until its folder is gone. For a program that is about to exit.
pub fn end_runs() {
    let deadline = Instant::now() + GRACE;
    while Instant::now() < deadline && !lock(&LIVE).is_empty() {
        lock(&LIVE).iter().for_each(|(_, cancel)| cancel.cancel());
        thread::sleep(POLL);
    }
}

/// A place in `LIVE`.
struct Listed(PathBuf);

impl Listed {
    fn new(root: &Path, cancel: &Cancel) -> Self {
        lock(&LIVE).push((root.into(), cancel.clone()));
        Self(root.into())
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&LIVE).retain(|(root, _)| *root != self.0);
    }
}

pub(super) struct Sandbox<'a> {
    pub saved: PathBuf,
    pub copy: PathBuf,
    /// Where commands start. It is empty but for `Output`, which holds `%t`.
    pub folder: PathBuf,
    pub temporary: PathBuf,
    pub toolchain: &'a Toolchain,
    pub limits: Limits,
    /// The toolchain's folders, and then those of `PATH`.
    search: Vec<PathBuf>,
    deadline: Instant,
    cancel: &'a Cancel,
    _root: TempDir,
    /// Last, so that it is dropped when the folder is gone.
    _listed: Listed,
}

impl<'a> Sandbox<'a> {
    pub fn new(
        saved: &Path,
        text: &str,
        toolchain: &'a Toolchain,
        cancel: &'a Cancel,
    ) -> Result<Self, Failure> {
        let llc = &toolchain.llc.path;
        let own = [fs::canonicalize(llc).ok(), Some(llc.clone())].into_iter().flatten();
        let mut search: Vec<_> = own.filter_map(|it| Some(it.parent()?.to_owned())).collect();
        search.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        search.retain(|folder| folder.is_absolute());
        let create = || -> io::Result<Self> {
            let root = tempfile::Builder::new().prefix("lowerlens-").tempdir()?;
            let listed = Listed::new(root.path(), cancel);
            let name = saved.file_name().unwrap_or("test".as_ref());
            let (source, folder) = (root.path().join("source"), root.path().join("run"));
            fs::create_dir(&source)?;
            fs::create_dir_all(folder.join("Output"))?;
            fs::write(source.join(name), text)?;
            Ok(Self {
                saved: std::path::absolute(saved)?,
                copy: source.join(name),
                temporary: folder.join("Output").join(name).with_added_extension("tmp"),
                folder,
                toolchain,
                limits: Limits::default(),
                search,
                deadline: Instant::now() + PATIENCE,
                cancel,
                _root: root,
                _listed: listed,
            })
        };
        create().map_err(|error| Failure::inapplicable(format!("cannot copy the test: {error}")))
    }

    /// Whether `path` leads to the user's file, by whatever links.
    pub fn is_saved(&self, path: &Path) -> bool {
        fs::canonicalize(path)
            .is_ok_and(|it| fs::canonicalize(&self.saved).is_ok_and(|own| own == it))
    }

    pub fn find(&self, name: &str) -> Result<PathBuf, Failure> {
        let file = format!("{name}{}", env::consts::EXE_SUFFIX);
        self.search.iter().map(|folder| folder.join(&file)).find(|it| it.is_file()).ok_or_else(
            || {
                let advice = match name {
                    "FileCheck" | "count" | "split-file" => {
                        let major = self.toolchain.llc.build.version.major;
                        format!("build that target, or on Debian install `llvm-{major}-tools`")
                    }
                    _ => "build or install it".into(),
                };
                let llc = self.toolchain.llc.path.display();
                Failure::inapplicable(format!(
                    "`{name}` is neither beside `{llc}` nor on PATH; {advice}"
                ))
            },
        )
    }

    pub fn run(
        &self,
        line: &CommandLine,
        mut surroundings: Surroundings,
        input: Arc<[u8]>,
    ) -> Result<RawOutput, Failure> {
        self.cancel.check()?;
        let path = env::join_paths(&self.search).ok();
        // FileCheck's report must stay as it is read here.
        let defaults = [("PATH", path), ("FILECHECK_OPTS", None::<OsString>)];
        surroundings.variables.splice(..0, defaults.map(|(name, value)| (name.into(), value)));
        surroundings.bounds_files = true;
        let over = |what: String| {
            let name = line.program.file_name().unwrap_or_default().display();
            Failure::new(FailureKind::Limit, format!("`{name}` was stopped: the test {what}"))
        };
        let bounds = Bounds { deadline: self.deadline, allowed: PATIENCE, over: &over };
        let process = Process::start_in(line, &self.limits, &surroundings)?;
        process.finish_raw(input, &self.limits, &bounds, self.cancel)
    }
}
