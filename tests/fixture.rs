//! Ways to run the binary, and small inputs that several tests use.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Client, at};

pub const KERNEL: &str = include_str!("../examples/kernel.ll");
pub const SELECT_MIR: &str = include_str!("../examples/select.mir");
pub const LL: &str = "file:///work%20space/k%C3%A9rnel.ll";
pub const MIR: &str = "file:///work%20space/select.mir";

/// The binary, with whatever LLVM the machine has.
pub fn lowerlens() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lowerlens"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// The binary on a machine with no LLVM and no tap.
pub fn without_llvm() -> Command {
    let mut command = lowerlens();
    command.env("LOWERLENS_LLVM_SEARCH", "").env("LOWERLENS_TAP", "no-such-tap");
    command
}

/// The folder of Debian's LLVM of this version.
pub fn llvm_folder(version: u32) -> String {
    format!("/usr/lib/llvm-{version}/bin")
}

pub fn start(server: Command, settings: Value) -> Client {
    let capabilities = json!({ "window": { "showDocument": { "support": true } } });
    Client::start(
        server,
        json!({ "capabilities": capabilities, "initializationOptions": settings }),
    )
}

pub fn with_llvm_22() -> Client {
    start(lowerlens(), json!({ "llvm": llvm_folder(22) }))
}

pub fn builtin() -> Client {
    start(without_llvm(), json!({ "engine": "builtin" }))
}

/// The line and column at which `needle` first stands outside a comment.
pub fn place(text: &str, needle: &str) -> [usize; 2] {
    let code =
        text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with([';', '#']));
    let mut found = code.filter_map(|(line, text)| Some([line, text.find(needle)?]));
    found.next().unwrap_or_else(|| panic!("no `{needle}` in the text"))
}

/// An open file whose text the test follows.
pub struct File {
    pub uri: &'static str,
    pub text: String,
}

impl File {
    pub fn open(client: &mut Client, uri: &'static str, text: &str) -> Self {
        client.open(uri, text);
        Self { uri, text: text.into() }
    }

    /// `old` lies on one line.
    pub fn replace(&mut self, client: &mut Client, old: &str, new: &str) {
        let [line, column] = place(&self.text, old);
        client.edit(self.uri, [line, column], [line, column + old.len()], new);
        let start =
            self.text.split_inclusive('\n').take(line).map(str::len).sum::<usize>() + column;
        self.text.replace_range(start..start + old.len(), new);
    }

    pub fn line(&self, needle: &str) -> usize {
        place(&self.text, needle)[0]
    }

    pub fn hover_at_once(&self, client: &mut Client, needle: &str) -> String {
        let hover = client.request("textDocument/hover", at(self.uri, place(&self.text, needle)));
        hover["contents"]["value"].as_str().unwrap_or_default().to_owned()
    }

    /// The hover once nothing is running any more.
    pub fn hover(&self, client: &mut Client, needle: &str) -> String {
        let mut hovers = (0..400).map(|_| self.hover_at_once(client, needle));
        hovers.find(|hover| !hover.contains("Still running")).expect("LLVM never finished")
    }
}

/// The part of a hover under one heading.
#[track_caller]
pub fn section<'a>(hover: &'a str, title: &str) -> &'a str {
    let found =
        hover.split("\n---\n").find(|part| part.trim_start().starts_with(&format!("**{title}**")));
    found.unwrap_or_else(|| panic!("no section {title} in:\n{hover}"))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let (_, after) =
            rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in its turn in:\n{text}"));
        rest = after;
    }
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let held =
        (0..6000).any(|_| holds() || (std::thread::sleep(Duration::from_millis(20)), false).1);
    assert!(held, "it never happened that {what}");
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(mut command: Command, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A command that refuses its arguments reads nothing.
    _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { code: output.status.code().unwrap(), stdout, stderr }
}
