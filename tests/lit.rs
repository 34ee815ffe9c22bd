//! lit tests: running them from a lens and from the command line, and updating their checks.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Client, position};
use crate::fixture::*;

const TEST: &str = include_str!("../examples/test.ll");

/// A test that is saved in a checkout, whose path a shell or lit would misread.
struct Saved {
    root: TempDir,
    path: PathBuf,
    uri: String,
}

impl Saved {
    fn new(text: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("my '%t/llvm/test/a b;.ll");
        let uri = format!("file://{}/my%20'%25t/llvm/test/a%20b;.ll", root.path().display());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        Self { root, path, uri }
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// Gives the checkout an update script that runs this Python on `text`.
    fn with_script(self, code: &str) -> Self {
        let utils = self.beside("../utils");
        fs::create_dir_all(utils.join("UpdateTestChecks")).unwrap();
        let script = format!(
            "import sys\ntext = open(sys.argv[1]).read()\n{code}\nopen(sys.argv[1], 'w').write(text)\n"
        );
        fs::write(utils.join("update_test_checks.py"), script).unwrap();
        self
    }

    fn open(&self, trusted: bool) -> Client {
        let mut client = start(lowerlens(), json!({ "llvm": llvm_folder(22), "trusted": trusted }));
        client.open(&self.uri, &self.text());
        client
    }

    /// The commands of the test's own lenses.
    fn lenses(&self, client: &mut Client) -> Vec<Value> {
        let document = json!({ "textDocument": { "uri": self.uri } });
        commands(client.request("textDocument/codeLens", document), "lowerlens.test")
    }

    fn titles(&self, client: &mut Client) -> String {
        let lenses = self.lenses(client);
        lenses.iter().map(|it| it["title"].as_str().unwrap()).collect::<Vec<_>>().join(" | ")
    }

    fn click(&self, client: &mut Client, title: &str) -> Result<Value, Value> {
        let mut lenses = self.lenses(client).into_iter();
        let lens = lenses.find(|it| it["title"].as_str().unwrap().starts_with(title));
        execute(client, lens.unwrap())
    }

    fn updates(&self, client: &mut Client, line: usize) -> Vec<Value> {
        let range = json!({ "start": position([line, 0]), "end": position([line, 0]) });
        let parameters = json!({
            "textDocument": { "uri": self.uri }, "range": range, "context": { "diagnostics": [] }
        });
        commands(client.request("textDocument/codeAction", parameters), "lowerlens.updateChecks")
    }

    fn run(&self, arguments: &[&str]) -> Run {
        let mut command = lowerlens();
        command.current_dir(self.root.path());
        let relative = self.path.strip_prefix(self.root.path()).unwrap().to_str().unwrap();
        run(command, &[&["test", relative, "--llvm", &llvm_folder(22)], arguments].concat(), "")
    }
}

fn commands(list: Value, name: &str) -> Vec<Value> {
    let all = list.as_array().unwrap().iter().map(|it| it["command"].clone());
    all.filter(|it| it["command"].as_str().is_some_and(|it| it.starts_with(name))).collect()
}

fn execute(client: &mut Client, command: Value) -> Result<Value, Value> {
    client.try_request("workspace/executeCommand", command)
}

fn message(of: &Value) -> &str {
    of["message"].as_str().unwrap()
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_lens_runs_the_unsaved_text_and_a_failure_lands_on_its_check() {
    let test = Saved::new(TEST);
    let client = &mut test.open(true);
    assert_eq!(test.titles(client), "Run test | Run line 1 | Run line 2");
    assert_eq!(test.click(client, "Run line 2").unwrap()["outcome"], "PASS");
    assert_eq!(test.titles(client), "Run test | Run line 1 | Run line 2: ✓ passed | Show output");

    let [line, column] = place(TEST, "8");
    client.edit(&test.uri, [line, column], [line, column + 1], "16");
    assert_eq!(test.titles(client), "Run test | Run line 1 | Run line 2: stale (was PASS)");
    assert_eq!(test.click(client, "Run test").unwrap()["outcome"], "FAIL");
    let titles = test.titles(client);
    assert_has(&titles, &["Run test: ✗ failed", "line 1: ✗ failed", "line 2: ✓ passed"]);
    let found = std::iter::repeat_with(|| client.diagnostics()).find(|it| !it.is_empty()).unwrap();
    let [failure] = &found[..] else { panic!("{found:#?}") };
    assert_eq!(failure["range"]["start"], position([5, 2]));
    assert_eq!(failure["code"], "check-failed");
    assert_has(message(failure), &["OPT-NEXT", "printed `%scaled = shl i32 %x, 4`"]);

    let read = |uri: &Value| fs::read_to_string(&uri.as_str().unwrap()["file://".len()..]).unwrap();
    let related = &failure["relatedInformation"][0]["location"];
    let (output, at) = (read(&related["uri"]), related["range"]["start"]["line"].as_u64().unwrap());
    assert_eq!(output.lines().nth(at as usize), Some("  %scaled = shl i32 %x, 4"));
    test.click(client, "Show output").unwrap();
    let shown = client.take(|it| it["method"] == "window/showDocument");
    assert_eq!(read(&shown["params"]["uri"]), output);

    client.edit(&test.uri, [line, column], [line, column + 2], "8");
    assert_eq!(client.diagnostics(), [] as [Value; 0]);
    assert_eq!(test.text(), TEST);
}

const AUTOGENERATED: &str =
    "; NOTE: Assertions have been autogenerated by utils/update_test_checks.py\n";

#[test]
#[ignore = "needs LLVM 22"]
fn nothing_runs_without_both_trust_and_a_command() {
    let test = Saved::new(&format!("{AUTOGENERATED}; RUN: touch %S/ran\n"))
        .with_script("open(__file__ + '.ran', 'w')");
    let markers = ["ran", "../utils/update_test_checks.py.ran"].map(|it| test.beside(it));
    let ran = || markers.each_ref().map(|it| it.exists());
    let client = &mut test.open(false);
    assert_eq!(test.titles(client), "Run test (needs a trusted workspace)");
    assert_eq!(test.updates(client, 0), [] as [Value; 0]);
    let commands = ["lowerlens.test", "lowerlens.updateChecks"]
        .map(|name| json!({ "command": name, "arguments": [{ "uri": test.uri }] }));
    for command in commands.clone() {
        assert_has(message(&execute(client, command).unwrap_err()), &["trusted workspace"]);
    }
    assert_eq!(ran(), [false; 2]);

    let client = &mut test.open(true);
    assert_eq!((test.titles(client).as_str(), test.updates(client, 0).len()), ("Run test", 1));
    client.diagnostics();
    assert_eq!(ran(), [false; 2]);
    for command in commands {
        execute(client, command).unwrap();
    }
    assert_eq!(ran(), [true; 2]);
}

#[test]
#[ignore = "needs LLVM 22"]
#[cfg(target_os = "linux")]
fn a_run_ends_with_its_request_or_its_file() {
    let test = Saved::new("; RUN: sh -c 'echo $$ > \"$0\"; exec sleep 600' %S/pid\n");
    let client = &mut test.open(true);
    let is_running = || {
        let pid = fs::read_to_string(test.beside("pid")).unwrap_or_default();
        pid.ends_with('\n') && fs::exists(format!("/proc/{}", pid.trim())).unwrap()
    };
    for closes in [false, true] {
        let command = test.lenses(client).remove(0);
        let id = client.ask("workspace/executeCommand", command);
        eventually("the test runs", is_running);
        assert_eq!(test.titles(client), "Run test: running…");
        if closes {
            client.close(&test.uri);
        } else {
            client.notify("$/cancelRequest", json!({ "id": id }));
            eventually("the lens is at rest", || test.titles(client) == "Run test");
        }
        assert_eq!(client.answer(id).unwrap_err()["code"], -32800);
        eventually("the test has ended", || !is_running());
    }
}

#[test]
#[ignore = "needs LLVM 22"]
#[cfg(unix)]
fn a_server_that_exits_during_a_run_leaves_no_copy() {
    let test = Saved::new("; RUN: sh -c 'echo \"$1\" > \"$0\"; exec sleep 600' %S/copy %s\n");
    let client = &mut test.open(true);
    let command = test.lenses(client).remove(0);
    client.ask("workspace/executeCommand", command);
    let noted = || fs::read_to_string(test.beside("copy")).unwrap_or_default();
    eventually("the test runs", || noted().ends_with('\n'));
    let has_copy = || fs::exists(noted().trim_end()).unwrap();
    assert!(has_copy());
    client.notify("exit", Value::Null);
    eventually("the copy is gone", || !has_copy());
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_update_is_an_edit_of_one_function_or_of_all() {
    let function = |name| format!("define void @{name}() {{\n; CHECK: old\n  ret void\n}}\n");
    let text = format!("{AUTOGENERATED}; RUN: opt %s\n{}{}", function("f"), function("g"));
    let test = Saved::new(&text).with_script("text = text.replace('old', 'new')");
    let client = &mut test.open(true);
    let updates = test.updates(client, 8);
    assert_eq!(updates[0]["title"], "Update the checks of @g with update_test_checks.py");
    for (command, first_line) in updates.iter().zip([7, 3]) {
        assert_eq!(execute(client, command.clone()).unwrap()["changed"], true);
        let request = client.take(|it| it["method"] == "workspace/applyEdit");
        let edit = &request["params"]["edit"]["changes"][&test.uri][0];
        let range = json!({ "start": position([first_line, 9]), "end": position([7, 12]) });
        assert_eq!(edit["range"], range);
        assert!(edit["newText"].as_str().unwrap().ends_with("new"));
    }
    let test = test.with_script("sys.exit('no such pass')");
    let refusal = execute(client, updates[1].clone()).unwrap_err();
    assert_has(message(&refusal), &["`update_test_checks.py` failed: no such pass"]);
    assert_eq!(test.text(), text);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_command_line_reports_each_run_line() {
    let test = Saved::new(&TEST.replace("%x, 8", "%x, 16"));
    let all = test.run(&[]);
    assert_eq!(all.code, 1);
    let parts = [".ll:1: RUN line 1: FAIL", "line 2: PASS", ".ll:6: error: OPT-NEXT", "\nFAIL: "];
    assert_has(&all.stdout, &parts);
    let second = test.run(&["--run", "2", "--output", "--format", "json"]);
    let object: Value = serde_json::from_str(&second.stdout).unwrap();
    assert_eq!((second.code, &object["outcome"]), (0, &json!("PASS")));
    assert_has(object["runs"][0]["output"].as_str().unwrap(), &["v_lshlrev_b32_e32 v0, 4, v0"]);
    let third = test.run(&["--run", "3"]);
    assert_eq!(third.code, 2);
    assert_has(&third.stderr, &["there is no RUN line 3"]);
    assert_eq!(run(lowerlens(), &["test", "-", "--llvm", &llvm_folder(22)], TEST).code, 0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn directives_and_commands_mean_what_they_do_to_lit() {
    let split = "; RUN: split-file %s %t\n; RUN: opt -S %t/a.ll | FileCheck %t/a.ll\n\
                 ;--- a.ll\n; CHECK: @absent\n@g = global i8 0\n";
    for (text, code, said) in [
        ("; RUN: false | cat\n", 1, "`false` exited with status 1"),
        ("; RUN: not false && not --crash sh -c 'kill -ABRT $$'\n", 0, "\nPASS"),
        ("; RUN: not sh -c 'kill -ABRT $$'\n", 1, "where `not` expects an error"),
        ("; RUN: not opt %s 2>&1 | FileCheck %s\n; CHECK: {{error}}:\nwrong\n", 0, "\nPASS"),
        ("; RUN: echo a > %t; echo b >> %t\n; RUN: count 2 < %t\n", 0, "\nPASS"),
        ("; RUN: env A=b printenv A | grep b\n; RUN: ls %S/*.ll | count 1\n", 0, "\nPASS"),
        ("; RUN: %if asserts && !asserts %{ false %} %else %{ true %}\n", 0, "\nPASS"),
        ("; REQUIRES: unheard-of\n; RUN: false\n", 0, ":1: note: the test requires `unheard-of`"),
        ("; UNSUPPORTED: amdgpu-registered-target\n; RUN: false\n", 0, "UNSUPPORTED: "),
        ("; XFAIL: *\n; RUN: false\n", 0, "\nXFAIL"),
        ("; XFAIL: *\n; RUN: true\n", 1, "\nXPASS"),
        (split, 1, ":4: error: CHECK: expected string not found"),
        ("; RUN: true\n; RUN: opt %loadbye\n", 2, ":2: error: `%loadbye` is none of lit's"),
        ("; RUN: absent-tool\n", 2, "`absent-tool` is neither beside"),
        ("; RUN: not cat < absent\n", 2, "cannot read"),
        ("; RUN: echo 'a\n", 2, "`'a` has no closing quote"),
        ("; RUN: yes\n", 2, "`yes` was stopped: the test printed more than 256 MB"),
        ("; RUN: echo lost > %s; tee '%S/a b;.ll' < /dev/null; rm %s\n", 0, "\nPASS"),
    ] {
        let test = Saved::new(text);
        let ran = test.run(&[]);
        assert_has(&ran.stdout, &[said]);
        assert_eq!((ran.code, test.text().as_str()), (code, text));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_stage_run_says_which_part_it_cannot_understand() {
    for choice in [&[][..], &["--run", "1"]] {
        let arguments = ["show", "run", "-", "--llvm", &llvm_folder(22)];
        let shown = run(lowerlens(), &[&arguments, choice].concat(), "; RUN: llc 'a %s\n");
        assert_has(&shown.stderr, &["in RUN line 1, `'a %s` has no closing quote"]);
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs LLVM 22"]
fn a_signal_leaves_no_copy_of_the_test() {
    use std::os::unix::process::ExitStatusExt;

    let saved = Saved::new("; RUN: sh -c 'kill -TERM $PPID; sleep 200'\n");
    let temporary = tempfile::tempdir().unwrap();
    let mut command = lowerlens();
    command.args(["test", "--llvm", &llvm_folder(22)]).arg(&saved.path);
    let status = command.env("TMPDIR", temporary.path()).status().unwrap();
    assert_eq!(status.signal(), Some(15));
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_loop_is_not_taken_for_a_missing_program() {
    let arguments = ["test", "--llvm", &llvm_folder(22), "-"];
    let tested = run(lowerlens(), &arguments, "; RUN: for i in 1 2; do echo; done\n");
    assert_has(&tested.stdout, &["lit's shell has no `for`", "UNRESOLVED"]);
}
