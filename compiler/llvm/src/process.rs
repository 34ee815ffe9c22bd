//! Child processes, bounded in time, memory and output. Text goes in and out through pipes only.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, PipeReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Failure, FailureKind};

/// How soon a wait notices that it was cancelled.
pub(crate) const POLL: Duration = Duration::from_millis(5);

/// How many processes may wait for input at once. One hover needs nearly as many.
const SPARES: usize = 20;

/// Ends a request, and the processes that it started. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.is_cancelled() {
            return Err(Failure::new(FailureKind::Cancelled, "the request was cancelled"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For one process. Each megabyte of input adds half as much again.
    pub time: Duration,
    pub memory_bytes: u64,
    /// For each of a process's two streams.
    pub output_bytes: usize,
    /// For all results together.
    pub cache_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(20),
            memory_bytes: 8 << 30,
            output_bytes: 256 << 20,
            cache_bytes: 150 << 20,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CommandLine {
    pub program: PathBuf,
    /// Tells one build of the program from the next.
    pub identity: u64,
    pub args: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub stdout: String,
    pub stderr: String,
    pub status: ExitStatus,
}

pub(crate) struct RawOutput {
    /// Standard output and standard error.
    pub streams: [Vec<u8>; 2],
    pub status: ExitStatus,
}

/// What a test's command needs beyond its arguments.
#[derive(Default)]
pub(crate) struct Surroundings {
    pub folder: Option<PathBuf>,
    /// Each is set or removed, in order.
    pub variables: Vec<(String, Option<OsString>)>,
    /// Whether standard error goes to standard output.
    pub merges_streams: bool,
    /// Whether a file that it writes is bounded as a stream is.
    pub bounds_files: bool,
}

/// When a process is stopped, and what is said then.
pub(crate) struct Bounds<'a> {
    pub deadline: Instant,
    /// The time that ends at the deadline.
    pub allowed: Duration,
    pub over: &'a dyn Fn(String) -> Failure,
}

/// A child that is killed, with its own children, when this is dropped.
pub(crate) struct Process {
    child: Child,
    program: PathBuf,
    merged: Option<PipeReader>,
    is_reaped: bool,
}

impl Process {
    /// On Linux the child dies with the calling thread, which must therefore outlive it.
    pub fn start(line: &CommandLine, limits: &Limits) -> Result<Self, Failure> {
        Self::start_in(line, limits, &Surroundings::default())
    }

    pub fn start_in(
        line: &CommandLine,
        limits: &Limits,
        surroundings: &Surroundings,
    ) -> Result<Self, Failure> {
        let program = &line.program;
        Self::spawn(line, limits, surroundings).map_err(|error| {
            Failure::new(
                FailureKind::NoToolchain,
                format!("cannot start `{}`: {error}; run `lowerlens doctor`", program.display()),
            )
        })
    }

    fn spawn(line: &CommandLine, limits: &Limits, surroundings: &Surroundings) -> io::Result<Self> {
        let mut command = Command::new(&line.program);
        command
            .args(&line.args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Naming the frames of a crash takes seconds, and another program.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        for (name, value) in &surroundings.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = &surroundings.folder {
            command.current_dir(folder);
        }
        let mut merged = None;
        if surroundings.merges_streams {
            let (reader, writer) = io::pipe()?;
            command.stdout(writer.try_clone()?).stderr(writer);
            merged = Some(reader);
        }
        confine(&mut command, limits, surroundings.bounds_files);
        // A program cannot start while a linker still has it open.
        let is_busy = |error: &io::Error| error.kind() == io::ErrorKind::ExecutableFileBusy;
        let mut started = command.spawn();
        for _ in 0..100 {
            if !started.as_ref().is_err_and(is_busy) {
                break;
            }
            thread::sleep(POLL);
            started = command.spawn();
        }
        let child = started?;
        lock(&GROUPS).push(child.id());
        Ok(Self { child, program: line.program.clone(), merged, is_reaped: false })
    }

    pub fn finish(
        self,
        input: Arc<str>,
        limits: &Limits,
        cancel: &Cancel,
    ) -> Result<Output, Failure> {
        let allowed = limits.time.mul_f64(1.0 + input.len() as f64 / f64::from(2 << 20));
        let deadline = Instant::now() + allowed;
        let program = self.program.clone();
        let over = |what: String| {
            let message = format!(
                "`{}` {what} and was stopped; try a smaller function, or another LLVM with `--llvm` (`lowerlens doctor` lists them)",
                program.display()
            );
            Failure::new(FailureKind::Limit, message)
        };
        let bounds = Bounds { deadline, allowed, over: &over };
        let RawOutput { streams, status } =
            self.finish_raw(input.into(), limits, &bounds, cancel)?;
        #[cfg(unix)]
        if std::os::unix::process::ExitStatusExt::signal(&status) == Some(libc::SIGKILL) {
            let message = format!(
                "`{}` was killed, perhaps for want of memory; try again",
                program.display()
            );
            return Err(Failure::new(FailureKind::Killed, message));
        }
        let [stdout, stderr] = streams.map(|bytes| {
            let mut text = String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
            text.shrink_to_fit();
            text
        });
        Ok(Output { stdout, stderr, status })
    }

    pub fn finish_raw(
        mut self,
        input: Arc<[u8]>,
        limits: &Limits,
        &Bounds { deadline, allowed, over }: &Bounds<'_>,
        cancel: &Cancel,
    ) -> Result<RawOutput, Failure> {
        let may_go_on = || match Instant::now() < deadline {
            true => cancel.check(),
            false => Err(over(format!("did not finish in {:.0} s", allowed.as_secs_f64().ceil()))),
        };

        // These threads end when the pipes close, which killing the child brings about.
        if let Some(mut stdin) = self.child.stdin.take() {
            // A child that stops reading says why through its status.
            thread::spawn(move || stdin.write_all(&input));
        }
        let (sender, receiver) = mpsc::channel();
        collect(self.merged.take(), 0, limits.output_bytes, sender.clone());
        collect(self.child.stdout.take(), 0, limits.output_bytes, sender.clone());
        collect(self.child.stderr.take(), 1, limits.output_bytes, sender);
        let mut streams = [Vec::new(), Vec::new()];
        loop {
            match receiver.recv_timeout(POLL) {
                Ok((_, bytes)) if bytes.len() > limits.output_bytes => {
                    let megabytes = limits.output_bytes.div_ceil(1 << 20);
                    return Err(over(format!("printed more than {megabytes} MB")));
                }
                Ok((stream, bytes)) => streams[stream] = bytes,
                Err(RecvTimeoutError::Timeout) => may_go_on()?,
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        let mut pause = Duration::from_micros(50);
        loop {
            if let Some(status) = self.status() {
                return Ok(RawOutput { streams, status });
            }
            may_go_on()?;
            thread::sleep(pause);
            pause = POLL.min(pause * 2);
        }
    }

    fn status(&mut self) -> Option<ExitStatus> {
        let mut groups = lock(&GROUPS);
        let status = self.child.try_wait().ok().flatten()?;
        groups.retain(|&group| group != self.child.id());
        self.is_reaped = true;
        Some(status)
    }
}

/// The children that are not reaped. Each leads a group, whose number is therefore still its own.
static GROUPS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// For a program that is about to exit: its children die with it, but not theirs.
pub fn kill_children() {
    lock(&GROUPS).drain(..).for_each(kill_group);
}

fn kill_group(_group: u32) {
    // SAFETY: This takes plain values.
    #[cfg(unix)]
    unsafe {
        libc::killpg(_group as libc::pid_t, libc::SIGKILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_reaped {
            return;
        }
        lock(&GROUPS).extract_if(.., |group| *group == self.child.id()).for_each(kill_group);
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Sends all that `pipe` yields, or one byte more than `limit`.
fn collect(
    pipe: Option<impl Read + Send + 'static>,
    stream: usize,
    limit: usize,
    sender: mpsc::Sender<(usize, Vec<u8>)>,
) {
    let Some(pipe) = pipe else { return };
    thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = pipe.take(limit as u64 + 1).read_to_end(&mut bytes);
        _ = sender.send((stream, bytes));
    });
}

#[cfg(unix)]
fn confine(command: &mut Command, limits: &Limits, bounds_files: bool) {
    use std::os::unix::process::CommandExt;

    let memory = limits.memory_bytes as libc::rlim_t;
    let file = limits.output_bytes as libc::rlim_t;
    #[cfg(target_os = "linux")]
    let parent = std::process::id() as libc::pid_t;
    let in_child = move || {
        let both = |value| libc::rlimit { rlim_cur: value, rlim_max: value };
        // SAFETY: These calls take plain values, and are safe between `fork` and `exec`.
        unsafe {
            libc::setrlimit(libc::RLIMIT_DATA, &both(memory));
            libc::setrlimit(libc::RLIMIT_CORE, &both(0));
            if bounds_files {
                libc::setrlimit(libc::RLIMIT_FSIZE, &both(file));
            }
            #[cfg(target_os = "linux")]
            {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                if libc::getppid() != parent {
                    libc::_exit(1);
                }
            }
        }
        Ok(())
    };
    // SAFETY: The closure neither allocates nor takes a lock.
    unsafe { command.process_group(0).pre_exec(in_child) };
}

#[cfg(not(unix))]
fn confine(_: &mut Command, _: &Limits, _: bool) {}

/// A panic elsewhere must not take the driver's tables with it: no update leaves them torn.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Processes that have loaded and wait for their input, one for each recent command line.
pub(crate) struct Spares {
    waiting: Arc<Mutex<VecDeque<(CommandLine, Process)>>>,
    orders: mpsc::Sender<CommandLine>,
}

impl Spares {
    pub fn new(limits: Limits) -> Self {
        let waiting: Arc<Mutex<VecDeque<(CommandLine, Process)>>> = Arc::default();
        let (orders, inbox) = mpsc::channel();
        let pool = Arc::clone(&waiting);
        // A child dies with the thread that started it, so one lasting thread starts them all.
        thread::spawn(move || {
            for line in inbox {
                if lock(&pool).iter().any(|(spare, _)| *spare == line) {
                    continue;
                }
                let Ok(process) = Process::start(&line, &limits) else { continue };
                let mut pool = lock(&pool);
                pool.push_front((line, process));
                pool.truncate(SPARES);
            }
        });
        Self { waiting, orders }
    }

    pub fn take(&self, line: &CommandLine) -> Option<Process> {
        let mut waiting = lock(&self.waiting);
        let position = waiting.iter().position(|(spare, _)| spare == line)?;
        let (_, mut process) = waiting.remove(position)?;
        process.status().is_none().then_some(process)
    }

    pub fn order(&self, line: CommandLine) {
        _ = self.orders.send(line);
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        lock(&self.waiting).clear();
    }
}
