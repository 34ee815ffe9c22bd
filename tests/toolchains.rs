//! Toolchains that are old, missing, newer than our grammar, or faulty.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::Client;
use crate::fixture::*;

/// An `opt` and an `llc` that run this shell script for anything but their version.
fn fake_llvm(script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_tools(folder.path(), script);
    folder
}

/// Another thread's `fork` could keep a file that this process wrote open, and so not runnable.
fn write_tools(folder: &Path, script: &str) {
    let text = format!(
        "#!/bin/sh\n[ \"$1\" = --version ] && exec echo 'LLVM version 22.1.8'\ncd \"${{0%/*}}\"\n{script}\n"
    );
    for tool in ["opt", "llc"] {
        let (new, path) = (folder.join("new"), folder.join(tool));
        assert_eq!(run(std::process::Command::new("tee"), &[new.to_str().unwrap()], &text).code, 0);
        fs::set_permissions(&new, fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(new, path).unwrap();
    }
}

fn server_with(llvm: &TempDir) -> Client {
    start(without_llvm(), json!({ "llvm": llvm.path() }))
}

#[test]
fn a_missing_llvm_is_said_once_and_the_rest_goes_on() {
    let mut client = start(without_llvm(), json!({}));
    let mut file = File::open(&mut client, LL, KERNEL);
    let message = client.take(|message| message["method"] == "window/showMessage");
    assert_has(message["params"]["message"].as_str().unwrap(), &["LLVM", "install"]);
    file.replace(&mut client, "%count, %step", "%count, %stop");
    assert_eq!(client.diagnostics().len(), 1);
    file.hover(&mut client, "store i32 0");
    assert!(client.inbox.iter().all(|message| message["method"] != "window/showMessage"));

    let asm = run(without_llvm(), &["show", "asm", "-"], KERNEL);
    assert_eq!(asm.code, 2);
    assert_has(&asm.stderr, &["LLVM", "install"]);
    assert_eq!(run(without_llvm(), &["check", "-"], KERNEL).code, 0);
    assert_has(
        &run(without_llvm(), &["doctor"], "").stdout,
        &["no llc", "sroa", "built-in", "asm", "missing", "To get the rest"],
    );
}

#[test]
#[ignore = "needs LLVM 14"]
fn llvm_14_is_named_as_too_old() {
    let only_14 = || {
        let mut command = without_llvm();
        command.env("LOWERLENS_LLVM_SEARCH", llvm_folder(14));
        command
    };
    let asm = run(only_14(), &["show", "asm", "-"], KERNEL);
    assert_eq!(asm.code, 2);
    assert_has(&asm.stderr, &["LLVM 14.", "too old", "install"]);
    assert_eq!(run(only_14(), &["show", "sroa", "-"], KERNEL).code, 0);
}

#[test]
#[ignore = "needs LLVM 19"]
fn llvm_19_works_and_regbank_asks_for_a_newer_one() {
    let mut client = start(without_llvm(), json!({ "llvm": llvm_folder(19) }));
    let file = File::open(&mut client, LL, KERNEL);
    assert_has(
        section(&file.hover(&mut client, "alloca %Pair"), "SROA"),
        &["LLVM 19.", "i32 %lane, i32 %mirror"],
    );
    let hover = file.hover(&mut client, "select i1");
    assert_has(&hover, &["**Assembly** · LLVM 19.", "v_cndmask_b32", "needs a newer LLVM"]);
}

#[test]
fn errors_on_text_that_llvm_accepts_are_withdrawn_and_stay_so() {
    let llvm = fake_llvm("cat >/dev/null");
    let mut client = server_with(&llvm);
    let mut file = File::open(
        &mut client,
        LL,
        "define i8 @f(i8 %a) {\n  %b = add nextflag i8 %a, 1\n  ret i8 %b\n}\n",
    );
    assert_eq!(client.diagnostics().len(), 1);
    assert_eq!(client.diagnostics().len(), 0);
    file.replace(&mut client, "ret i8 %b", "ret i8 %c");
    let diagnostics = client.diagnostics();
    assert_eq!(diagnostics.iter().map(|it| &it["code"]).collect::<Vec<_>>(), ["undefined-local"]);
}

#[test]
fn a_crash_is_one_message_and_a_rebuilt_llc_is_noticed() {
    let llvm = fake_llvm("kill -SEGV $$");
    let capabilities = json!({ "experimental": { "lowerlensViews": true } });
    let parameters =
        json!({ "capabilities": capabilities, "initializationOptions": { "llvm": llvm.path() } });
    let mut client = Client::start(without_llvm(), parameters);
    let file = File::open(&mut client, LL, KERNEL);
    let hover = file.hover(&mut client, "alloca %Pair");
    assert_has(&hover, &["**SROA** · built-in", "**No result**", "Assembly", "crashed"]);

    write_tools(llvm.path(), "cat >/dev/null; echo 'LLVM ERROR: something else' >&2; exit 1");
    client.take(|message| message["method"] == "lowerlens/refresh");
    assert_has(&file.hover(&mut client, "alloca %Pair"), &["something else"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_hanging_llvm_holds_up_no_hover_and_dies_with_its_request_or_the_server() {
    let llvm = fake_llvm("cat >/dev/null; echo $$ >>pids; exec sleep 600");
    let running = || {
        let pids = fs::read_to_string(llvm.path().join("pids")).unwrap_or_default();
        let is_alive = |pid: &&str| {
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z"))
        };
        pids.lines().filter(is_alive).map(str::to_owned).collect::<Vec<_>>()
    };
    let mut client = server_with(&llvm);
    let file = File::open(&mut client, LL, KERNEL);
    eventually("the verdict is asked for", || running().len() == 1);
    let id = client.ask("lowerlens/view", json!({ "uri": LL, "stage": "asm" }));
    eventually("llc runs, plain and tagged", || running().len() == 3);
    client.notify("$/cancelRequest", json!({ "id": id }));
    assert_eq!(client.answer(id).unwrap_err()["code"], -32800);
    eventually("the request's processes end", || running().len() == 1);

    assert_has(
        &file.hover_at_once(&mut client, "alloca %Pair"),
        &["**SROA** · built-in", "**Still running**", "Assembly"],
    );
    client.child.kill().unwrap();
    eventually("every process ends with the server", || running().is_empty());
}

#[test]
#[ignore = "needs LLVM 22"]
fn editing_one_function_starts_no_process_for_another() {
    let real = llvm_folder(22);
    let llvm = fake_llvm(&format!(
        "cat >input.$$; echo \"$@\" >arguments.$$; exec {real}/${{0##*/}} \"$@\" <input.$$"
    ));
    // The verdict on a small file reads all of it, and compiles nothing.
    let compilations_of = |function: &str| {
        let runs = fs::read_dir(llvm.path()).unwrap().filter_map(|entry| {
            let path = entry.unwrap().path();
            let arguments = fs::read_to_string(&path)
                .ok()
                .filter(|_| path.file_stem().unwrap() == "arguments")?;
            let input =
                fs::read_to_string(llvm.path().join("input").with_extension(path.extension()?))
                    .ok()?;
            Some(
                !arguments.starts_with("-disable-output")
                    && input.contains(&format!("@{function}(")),
            )
        });
        runs.filter(|compiles| *compiles).count()
    };
    let mut client = server_with(&llvm);
    let mut file = File::open(&mut client, LL, KERNEL);
    let hover_with_history = |file: &File, client: &mut Client| {
        let mut hover = String::new();
        eventually("the history is there", || {
            (hover = file.hover(client, "store i32 0"), hover.contains("**History**")).1
        });
        hover
    };
    let before = hover_with_history(&file, &mut client);
    let count = compilations_of("clear");
    assert!(count > 0 && compilations_of("advance") == 0);

    file.replace(&mut client, "%sum = add i128", "\n  %sum = mul i128");
    assert_has(&file.hover(&mut client, "mul i128"), &["v_mad_u64_u32"]);
    let after = hover_with_history(&file, &mut client);
    assert_eq!(section(&after, "Assembly"), section(&before, "Assembly"));
    assert_eq!(compilations_of("clear"), count);
}

#[test]
#[ignore = "needs LLVM 22"]
fn opening_a_file_runs_and_writes_nothing_that_it_names() {
    let folder = tempfile::tempdir().unwrap();
    let mark = |name: &str| folder.path().join(name).display().to_string();
    let flags = format!(
        "-o {} -load {} -pass-remarks-output={} -exec-on-ir-change=touch",
        mark("a"),
        mark("b"),
        mark("c")
    );
    let text = format!(
        "; RUN: touch {} && llc -mtriple=amdgcn -mcpu=gfx90a {flags} %s > {}\n{KERNEL}",
        mark("d"),
        mark("e")
    );
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, &text);
    assert_has(&file.hover(&mut client, "add i128"), &["v_add_co_u32", "`-load", "dropped"]);
    let view: Value = client.request("lowerlens/view", json!({ "uri": LL, "stage": "run" }));
    assert_has(view["text"].as_str().unwrap(), &["s_endpgm"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn an_llvm_that_was_killed_is_run_again_and_a_silent_one_is_named() {
    let llvm = fake_llvm("cat >/dev/null; [ -e spared ] || kill -KILL $$");
    let mut client = server_with(&llvm);
    File::open(&mut client, LL, KERNEL);
    let mut complaint = || {
        let view = client.try_request("lowerlens/view", json!({ "uri": LL, "stage": "asm" }));
        view.unwrap_err()["message"].to_string()
    };
    assert_has(&complaint(), &["was killed"]);
    fs::write(llvm.path().join("spared"), "").unwrap();
    assert_has(&complaint(), &["printed nothing"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminated_server_leaves_no_file_and_no_grandchild() {
    let llvm = fake_llvm("cat >/dev/null; sleep 600 & echo $! >new.$$; mv new.$$ pid; wait");
    let temporary = tempfile::tempdir().unwrap();
    let mut server = without_llvm();
    server.env("TMPDIR", temporary.path());
    let mut client = start(server, json!({ "llvm": llvm.path() }));
    File::open(&mut client, LL, KERNEL);
    let arguments = json!([{ "uri": LL, "line": place(KERNEL, "xor")[0] }]);
    let extract = json!({ "command": "lowerlens.extract", "arguments": arguments });
    client.request("workspace/executeCommand", extract);
    let files = || fs::read_dir(temporary.path()).unwrap().count();
    assert_eq!(files(), 1);
    eventually("LLVM has a child", || llvm.path().join("pid").exists());
    let stat =
        format!("/proc/{}/stat", fs::read_to_string(llvm.path().join("pid")).unwrap().trim());

    run(std::process::Command::new("sh"), &["-c", &format!("kill {}", client.child.id())], "");
    client.child.wait().unwrap();
    assert_eq!(files(), 0);
    eventually("it ends", || !fs::read_to_string(&stat).is_ok_and(|it| !it.contains(") Z")));
}
