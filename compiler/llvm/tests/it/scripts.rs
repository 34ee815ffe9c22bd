//! Discovery, limits and the cache, on shell scripts that pose as LLVM.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use expect_test::expect;
use lowerlens_ir::preview::Preview;
use lowerlens_llvm::{Cancel, Failure, FailureKind, Limits, Options, Runner, Search};
use tempfile::TempDir;

use crate::{plan, show_with};

const F: &str = "define void @f() {\n  ret void\n}\n";

/// What a working `llc` does: it reads its input and prints a function.
const COMPILE: &str = r"cat >/dev/null; printf '\t; -- Begin function f\nf: ; @f\n\ts_endpgm\n'";

/// Leaves the number of a grandchild in the file `pid`, and waits for it.
const HANG: &str = r#"sleep 600 & echo $! > "$here/pid"; wait"#;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_llc(body: &str) -> Self {
        let folder = Self::new();
        folder.install("llc", "22.1.0", body);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Each run but `--version` adds its arguments to the file `log`.
    fn install(&self, name: &str, version: &str, body: &str) {
        let script = format!(
            "#!/bin/sh\nhere=$(dirname \"$0\")\n\
             [ \"$1\" = --version ] && echo 'LLVM version {version}' && exit\n\
             echo \"$*\" >> \"$here/log\"\n{body}\n"
        );
        _ = fs::remove_file(self.path(name));
        fs::write(self.path(name), script).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn search(&self) -> Search {
        Search { folders: vec![self.0.path().into()], tap: Some(self.path("tap")), cache: None }
    }

    fn runner(&self, limits: Limits) -> Runner {
        Runner::new(self.search().find(None).unwrap(), limits)
    }

    fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn pid(&self) -> String {
        eventually(|| !self.lines("pid").is_empty());
        self.lines("pid").remove(0)
    }

    fn message(&self, failure: &Failure) -> String {
        failure.message.replace(self.0.path().to_str().unwrap(), "DIR")
    }
}

fn text_only() -> Options {
    Options { text_only: true, ..Options::default() }
}

fn asm(runner: &Runner, text: &str) -> Result<Arc<Preview>, Failure> {
    show_with(runner, text, "asm", &text_only())
}

fn eventually(holds: impl Fn() -> bool) {
    let waited = (0..6000).any(|_| {
        holds() || {
            thread::sleep(Duration::from_millis(5));
            false
        }
    });
    assert!(waited, "it did not happen");
}

fn has_ended(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    matches!(state.trim_ascii(), [] | [b'Z', ..])
}

#[test]
fn the_newest_usable_toolchain_is_chosen() {
    let folder = Folder::new();
    for (name, version) in [
        ("llc", "14.0.6"),
        ("llc-19", "19.1.7"),
        ("llc-21", "21.1.0"),
        ("opt-21", "21.1.0"),
        ("llc-23", "broken"),
    ] {
        folder.install(name, version, "");
    }
    let survey = folder.search().survey(None);
    let toolchain = survey.chosen.unwrap();
    assert_eq!(
        (toolchain.llc.path.clone(), toolchain.opt().unwrap().path.file_name()),
        (folder.path("llc-21"), Some("opt-21".as_ref()))
    );
    let found = survey
        .candidates
        .into_iter()
        .map(|it| it.build.map_or_else(|it| folder.message(&it), |it| it.version.text));
    expect![[r#"
        `DIR/llc` is LLVM 14.0.6, which is too old
        `DIR/llc-23 --version` names no LLVM version
        21.1.0
        19.1.7"#]]
    .assert_eq(&found.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_missing_or_old_toolchain_names_the_next_step() {
    let folder = Folder::new();
    let problem = |explicit| folder.message(&folder.search().find(explicit).unwrap_err());
    let (none, empty) = (problem(None), problem(Some(folder.0.path())));
    folder.install("llc", "14.0.6", "");
    expect![[r#"
        LLVM 19 or later is needed: no `llc` was found; install LLVM 22 (`apt install llvm-22`, `brew install llvm`), or name the folder that holds `llc` with `--llvm` or the `llvm` setting
        LLVM 19 or later is needed: there is no `llc` in `DIR`; install LLVM 22 (`apt install llvm-22`, `brew install llvm`), or name the folder that holds `llc` with `--llvm` or the `llvm` setting
        LLVM 19 or later is needed: `DIR/llc` is LLVM 14.0.6, which is too old; install LLVM 22 (`apt install llvm-22`, `brew install llvm`), or name the folder that holds `llc` with `--llvm` or the `llvm` setting"#]].assert_eq(&[none, empty, problem(None)].join("\n"));
}

#[test]
fn the_tap_stands_in_unless_a_toolchain_was_named() {
    let folder = Folder::new();
    folder.install("llc", "14.0.6", "");
    folder.install("tap", "22.1.8", COMPILE);
    assert_eq!(
        asm(&folder.runner(Limits::default()), F).unwrap().engine.to_string(),
        "LLVM 22.1.8 (tap)"
    );
    assert!(folder.lines("log")[0].starts_with("llc -mtriple="));
    assert!(folder.search().find(Some(folder.0.path())).is_err());
}

#[test]
fn a_crash_is_reported_and_not_repeated() {
    let folder = Folder::with_llc(
        r#"printf "2.\tRunning pass 'Greedy' on function '@f'\n" >&2; kill -SEGV $$"#,
    );
    let runner = folder.runner(Limits::default());
    let text = format!("; RUN: llc -mtriple=amdgcn\n{F}");
    let failure = asm(&runner, &text).unwrap_err();
    assert_eq!(asm(&runner, &text).unwrap_err(), failure);
    assert_eq!((failure.kind, folder.lines("log").len()), (FailureKind::Crashed, 1));
    assert!(
        failure.message.starts_with("LLVM 22.1.0 (llc) crashed in \"Greedy\" on `@f`"),
        "{failure}"
    );
}

#[test]
fn a_hang_is_stopped_with_the_whole_process_group() {
    let folder = Folder::with_llc(HANG);
    let runner = folder.runner(Limits { time: Duration::from_millis(900), ..Limits::default() });
    expect![
        "`DIR/llc` did not finish in 1 s and was stopped; try a smaller function, or another LLVM with `--llvm` (`lowerlens doctor` lists them)"
    ]
    .assert_eq(&folder.message(&asm(&runner, F).unwrap_err()));
    let pid = folder.pid();
    eventually(|| has_ended(&pid));
}

#[test]
fn a_flood_on_either_stream_is_stopped() {
    for body in ["yes", "yes >&2"] {
        let folder = Folder::with_llc(body);
        let runner = folder.runner(Limits { output_bytes: 1 << 20, ..Limits::default() });
        let message = folder.message(&asm(&runner, F).unwrap_err());
        assert!(message.starts_with("`DIR/llc` printed more than 1 MB"), "{message}");
    }
}

#[test]
fn memory_is_bounded() {
    let folder = Folder::with_llc(&format!(r#"ulimit -d > "$here/limit"; {COMPILE}"#));
    asm(&folder.runner(Limits { memory_bytes: 1 << 30, ..Limits::default() }), F).unwrap();
    assert_eq!(folder.lines("limit"), ["1048576"]);
}

#[test]
fn cancelling_ends_the_child_and_is_not_remembered() {
    let folder = Folder::with_llc(HANG);
    let (runner, cancel) = (folder.runner(Limits::default()), Cancel::default());
    let job = plan(F, "asm", &text_only()).unwrap();
    thread::scope(|scope| {
        let running = scope.spawn(|| runner.run(&job, &cancel));
        let pid = folder.pid();
        cancel.cancel();
        assert_eq!(running.join().unwrap().unwrap_err().kind, FailureKind::Cancelled);
        eventually(|| has_ended(&pid));
    });
    assert!(runner.cached(&job).is_none());
}

/// The test runs itself again to have a server that it can kill.
#[test]
#[cfg(target_os = "linux")]
fn a_killed_server_takes_its_children_along() {
    if let Some(folder) = env::var_os("SERVER_FOLDER") {
        let toolchain = Search::default().find(Some(Path::new(&folder))).unwrap();
        panic!(
            "the server was to be killed: {:?}",
            asm(&Runner::new(toolchain, Limits::default()), F)
        );
    }
    let folder = Folder::with_llc(r#"echo $$ > "$here/pid"; exec sleep 600"#);
    let mut server = Command::new(env::current_exe().unwrap());
    server.arg("a_killed_server").env("SERVER_FOLDER", folder.0.path()).stdout(Stdio::null());
    let mut server = server.spawn().unwrap();
    let pid = folder.pid();
    server.kill().unwrap();
    server.wait().unwrap();
    eventually(|| has_ended(&pid));
}

#[test]
fn one_process_serves_concurrent_requests_and_unrelated_edits() {
    let folder = Folder::with_llc(&format!("sleep 0.1; {COMPILE}"));
    let runner = folder.runner(Limits::default());
    thread::scope(|scope| {
        for value in 0..4 {
            let (runner, text) =
                (&runner, format!("define i32 @g() {{\n  ret i32 {value}\n}}\n{F}"));
            scope.spawn(move || asm(runner, &text).unwrap());
        }
    });
    assert!(runner.cached(&plan(F, "asm", &text_only()).unwrap()).is_some());
    assert_eq!(folder.lines("log").len(), 1);
}

#[test]
fn a_rebuilt_llc_is_noticed() {
    let folder = Folder::with_llc(COMPILE);
    let runner = folder.runner(Limits::default());
    asm(&runner, F).unwrap();
    folder.install("llc", "23.0.0git", &COMPILE.replace("s_endpgm", "s_trap 2"));
    assert!(runner.cached(&plan(F, "asm", &text_only()).unwrap()).is_none());
    let preview = asm(&runner, F).unwrap();
    assert!(preview.output.text.contains("s_trap 2"));
    assert_eq!(preview.engine.to_string(), "LLVM 23.0.0git (llc)");
}

#[test]
fn a_process_started_ahead_outlives_its_request_but_not_the_runner() {
    let folder =
        Folder::with_llc(&format!(r#"echo $$ >> "$here/pid"; {COMPILE}; printf '\tpid %s\n' $$"#));
    let runner = folder.runner(Limits::default()).starting_ahead();
    thread::scope(|scope| _ = scope.spawn(|| asm(&runner, F).unwrap()));
    // A process may run before the pool has taken it in, so a request can miss it.
    let was_waiting = (0..100).any(|edit| {
        thread::sleep(Duration::from_millis(20));
        let started = folder.lines("pid");
        let text =
            &asm(&runner, &F.replace("ret", &format!("; {edit}\n  ret"))).unwrap().output.text;
        started.iter().any(|pid| text.contains(&format!("pid {pid}\n")))
    });
    assert!(was_waiting);
    drop(runner);
    eventually(|| folder.lines("pid").iter().all(|pid| has_ended(pid)));
}

#[test]
fn what_a_run_line_names_is_neither_run_nor_written() {
    let folder = Folder::with_llc(COMPILE);
    folder.install("opt", "22.1.0", "cat");
    folder.install("named", "1.0", r#"touch "$here/ran""#);
    let (named, out) = (folder.path("named"), folder.path("out"));
    let (named, out) = (named.display(), out.display());
    let flags = format!(
        "-mtriple=amdgcn -load={named} -load-pass-plugin {named} -exec-on-ir-change={named} \
         -print-changed-diff-path={named} -o {out} -pass-remarks-output={out} @{named} $({named}) > {out}"
    );
    for tool in ["llc", "opt"] {
        let text = format!("; RUN: {named}\n; RUN: {tool} {flags} < %s | {named}\n{F}");
        for stage in ["asm", "run"] {
            let preview =
                show_with(&folder.runner(Limits::default()), &text, stage, &Options::default())
                    .unwrap();
            assert_eq!(preview.notes.iter().filter(|note| note.contains("was dropped")).count(), 8);
        }
    }
    assert!(folder.lines("log").iter().all(|args| !args.contains('/')));
    assert!(!folder.path("ran").exists() && !folder.path("out").exists());
}
