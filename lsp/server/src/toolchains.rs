//! The toolchains in use, each found when it is first needed.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lowerlens_ide::stages::{Answer, Plan, explain_dag};
use lowerlens_ide::verdicts::Question;
use lowerlens_llvm::{Cancel, Failure, Limits, Runner, Toolchain, Verdict};
use rustc_hash::FxHashMap;

use crate::lock;

/// After this long, a failed search is made again: the user may have installed LLVM.
const FAILURE_LIFETIME: Duration = Duration::from_secs(10);

/// One setting of `llvm`. Clones share what is found.
#[derive(Clone)]
pub struct Llvm {
    folder: Option<PathBuf>,
    starts_ahead: bool,
    found: Arc<Mutex<Option<Found>>>,
}

struct Found {
    runner: Result<Arc<Runner>, Failure>,
    /// As it was when last looked at.
    toolchain: Option<Arc<Toolchain>>,
    since: Instant,
}

impl Llvm {
    /// For a single command.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, starts_ahead: false, found: Arc::default() }
    }

    /// May block while programs are asked for their versions.
    pub fn runner(&self) -> Result<Arc<Runner>, Failure> {
        lock(&self.found).get_or_insert_with(|| self.search()).runner.clone()
    }

    pub fn toolchain(&self) -> Result<Arc<Toolchain>, Failure> {
        self.runner()?.toolchain()
    }

    fn search(&self) -> Found {
        let runner = Toolchain::find(self.folder.as_deref()).map(|toolchain| {
            let runner = Runner::new(toolchain, Limits::default()).explaining_dags(explain_dag);
            Arc::new(if self.starts_ahead { runner.starting_ahead() } else { runner })
        });
        let toolchain = runner.as_ref().ok().and_then(|runner| runner.toolchain().ok());
        Found { runner, toolchain, since: Instant::now() }
    }

    /// Whether the programs were rebuilt, removed or installed since the last call.
    pub fn has_changed(&self) -> bool {
        let mut found = lock(&self.found);
        let Some(found) = found.as_mut() else { return false };
        let before = found.toolchain.take();
        match &found.runner {
            Ok(runner) => found.toolchain = runner.toolchain().ok(),
            Err(_) if found.since.elapsed() > FAILURE_LIFETIME => *found = self.search(),
            Err(_) => {}
        }
        before.as_ref().map(Arc::as_ptr) != found.toolchain.as_ref().map(Arc::as_ptr)
    }

    pub fn run(&self, plan: &Plan, cancel: &Cancel) -> Result<Answer, Failure> {
        plan.run(&|job| self.runner()?.run(job, cancel))
    }

    /// The verdicts that LLVM gives, and the first failure that kept it from giving another.
    pub fn ask(
        &self,
        questions: Vec<Question>,
        cancel: &Cancel,
    ) -> (Vec<(Question, Verdict)>, Option<Failure>) {
        let (mut answers, mut first_failure) = (Vec::new(), None);
        for question in questions {
            match self.runner().and_then(|runner| runner.verify(&question.check, cancel)) {
                Ok(verdict) => answers.push((question, verdict)),
                Err(failure) => _ = first_failure.get_or_insert(failure),
            }
        }
        (answers, first_failure)
    }
}

/// The server's toolchains, which keep their caches while the user switches between them.
#[derive(Default)]
pub struct Toolchains(Mutex<FxHashMap<Option<PathBuf>, Llvm>>);

impl Toolchains {
    pub fn get(&self, folder: Option<PathBuf>) -> Llvm {
        let mut all = lock(&self.0);
        all.entry(folder.clone())
            .or_insert_with(|| Llvm { starts_ahead: true, ..Llvm::new(folder) })
            .clone()
    }
}
