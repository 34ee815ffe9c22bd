//! Runs jobs on a toolchain, and remembers the results.

use std::sync::{Arc, Mutex};

use lowerlens_ir::preview::{Link, Listing, Preview};

use crate::dag::Selections;
use crate::memo::{Memo, Outcome};
use crate::process::{Output, Process, Spares, lock};
use crate::session::Session;
use crate::{Cancel, Failure, Job, Key, Limits, Passes, Tool, Toolchain, stages};

/// Every method that takes a [`Cancel`] blocks. One runner serves any number of threads.
pub struct Runner {
    toolchain: Mutex<Arc<Toolchain>>,
    limits: Limits,
    spares: Option<Spares>,
    replayed: Option<Arc<Output>>,
    /// Stages share processes: `asm` and `cost` read the same output.
    outputs: Memo<Output>,
    previews: Memo<Preview>,
    pub(crate) pipelines: Memo<Passes>,
    pub(crate) selections: Selections,
}

impl Runner {
    pub fn new(toolchain: Toolchain, limits: Limits) -> Self {
        let share = limits.cache_bytes / 3;
        Self {
            toolchain: Mutex::new(Arc::new(toolchain)),
            limits,
            spares: None,
            replayed: None,
            selections: Selections::new(share / 2),
            outputs: Memo::new(share, |output| output.stdout.len() + output.stderr.len()),
            pipelines: Memo::new(share, Passes::weight),
            previews: Memo::new(share, |preview| {
                weight(&preview.output) + preview.input.as_ref().map_or(0, weight)
            }),
        }
    }

    /// After each process, starts another like it, which waits for the next edit's text.
    #[must_use]
    pub fn starting_ahead(mut self) -> Self {
        self.spares = Some(Spares::new(self.limits));
        self
    }

    /// Starts no process, and takes this for what each one prints. Fuzzers reach the readers so.
    #[cfg(unix)]
    #[must_use]
    pub fn replaying(mut self, succeeds: bool, stdout: &str, stderr: &str) -> Self {
        let status = std::os::unix::process::ExitStatusExt::from_raw(i32::from(!succeeds) << 8);
        let (stdout, stderr) = (stdout.into(), stderr.into());
        self.replayed = Some(Arc::new(Output { stdout, stderr, status }));
        self
    }

    /// The toolchain as it is on disk now.
    pub fn toolchain(&self) -> Result<Arc<Toolchain>, Failure> {
        let known = Arc::clone(&lock(&self.toolchain));
        let Some(found) = known.rebuilt() else { return Ok(known) };
        let found = Arc::new(found?);
        *lock(&self.toolchain) = Arc::clone(&found);
        Ok(found)
    }

    pub fn run(&self, job: &Job, cancel: &Cancel) -> Result<Arc<Preview>, Failure> {
        let tools = self.tools(cancel)?;
        self.previews.get_or_compute(self.key_on_disk(job.key()), cancel, || {
            Session::drive(&tools, &job.plan, |session| match job.isolates {
                true => stages::unbanked::isolated(session),
                false => stages::preview(session, &job.stage),
            })
        })
    }

    /// What [`Runner::run`] would return at once. Never blocks.
    pub fn cached(&self, job: &Job) -> Option<Result<Arc<Preview>, Failure>> {
        self.previews.get(self.key_on_disk(job.key()))
    }

    pub(crate) fn key_on_disk(&self, key: Key) -> Key {
        let toolchain = Arc::clone(&lock(&self.toolchain));
        Key::of((key, toolchain.identity_on_disk()))
    }

    pub(crate) fn tools<'a>(&'a self, cancel: &'a Cancel) -> Result<Tools<'a>, Failure> {
        Ok(Tools { runner: self, toolchain: self.toolchain()?, cancel })
    }
}

pub(crate) fn weight(listing: &Listing) -> usize {
    listing.text.len() + listing.links.len() * size_of::<Link>()
}

/// The means to run programs for one request.
pub(crate) struct Tools<'a> {
    pub runner: &'a Runner,
    pub toolchain: Arc<Toolchain>,
    pub cancel: &'a Cancel,
}

impl Tools<'_> {
    /// What the program prints, however it exits.
    pub fn exec(&self, tool: &Tool, args: &[String], input: &Arc<str>) -> Outcome<Output> {
        let Runner { outputs, spares, limits, replayed, .. } = self.runner;
        if let Some(output) = replayed {
            return Ok(Arc::clone(output));
        }
        let line = tool.command_line(args.to_vec());
        outputs.get_or_compute(Key::of((&line, input)), self.cancel, || {
            let spare = spares.as_ref().and_then(|spares| spares.take(&line));
            let process = spare.map_or_else(|| Process::start(&line, limits), Ok)?;
            let output = process.finish(Arc::clone(input), limits, self.cancel);
            // Only now, so that its start does not slow the one that the user waits for.
            if let Some(spares) = spares {
                spares.order(line.clone());
            }
            output
        })
    }
}
