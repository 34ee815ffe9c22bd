//! A large C++ module with debug info.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use super::inputs::places;
use super::session::{Client, Session, at};
use super::{Bench, alone, beside, percentile};

const NEW_FUNCTION: &str = "define internal i32 @pasted.N(i32 %a) {\n  ret i32 %a\n}\n";

type Finder = fn(&str) -> Option<usize>;

/// Each kind of edit outside a body's text, with where it is made and what is typed.
const OTHER_EDITS: [(&str, Finder, &str); 6] = [
    ("a signature", |line| Some(line.strip_prefix("define ")?.find("(ptr ")? + 8), "i8, "),
    ("a type", |line| Some(line.find("= type { ")? + 9), "i8, "),
    ("a global's name", |line| line.starts_with("@_").then_some(2), "x"),
    ("metadata", |line| Some(line.find("!DILocation(line: ")? + 18), "1"),
    ("an unclosed brace", in_body, "{ "),
    ("an unclosed quote", in_body, "\""),
];

fn in_body(line: &str) -> Option<usize> {
    Some(line.find(" = load ")? + 8)
}

/// Inside the name of the pointer that is loaded from.
fn at_operand(line: &str) -> Option<usize> {
    in_body(line).and(line.find(", ptr %")).map(|at| at + 7)
}

pub(super) fn editing(bench: &Bench) -> Result<()> {
    let (path, text) = bench.large_module(1)?;
    alone("The large module's size", text.len() as u64);
    let llvm_as = bench.theirs(3, "llvm-as --disable-output", &path)?;
    beside(
        "`check --engine builtin`",
        bench.ours(3, "check --engine builtin", &path)?.time,
        "llvm-as",
        llvm_as.time,
    );

    let sessions = (0..3).map(|_| Session::open(bench.server("builtin"), "large.ll", &text));
    let mut session = sessions.min_by_key(|session| session.opening).context("no session")?;
    let edits = places(&text, 100, in_body)
        .into_iter()
        .flat_map(|place| session.insert_and_undo(place, "x"));
    let body_edit = percentile(95, edits);
    beside("Open to diagnostics", session.opening, "llvm-as", llvm_as.time);
    beside("Edit in a body to diagnostics, p95", body_edit, "llvm-as", llvm_as.time);
    for method in ["definition", "hover", "completion", "signatureHelp", "documentHighlight"] {
        let times = places(&text, 200, at_operand).into_iter().map(|place| {
            session.request(&format!("textDocument/{method}"), at(&session.uri, place))
        });
        alone(&format!("`{method}`, p95"), percentile(95, times));
    }
    let elsewhere: [(_, _, Finder); 2] = [
        ("hover", "on `!dbg`", |line| Some(line.find(", !dbg !")? + 9)),
        ("completion", "of a callee", |line| Some(line.find(" call ").and(line.find(" @_"))? + 3)),
    ];
    for (method, what, find) in elsewhere {
        let times = places(&text, 200, find).into_iter().map(|place| {
            session.request(&format!("textDocument/{method}"), at(&session.uri, place))
        });
        alone(&format!("`{method}` {what}, p95"), percentile(95, times));
    }
    beside("Peak memory so far", session.peak_bytes(), "llvm-as", llvm_as.peak_bytes);

    let peer = "mlir-lsp-server";
    let (mut mlir, imported) = mlir_session(bench, &path)?;
    let peer_edit = percentile(50, (1..=3).map(|n| mlir.replace_all(&(" ".repeat(n) + &imported))));
    beside("Open to diagnostics", session.opening, peer, mlir.opening);
    beside("Edit in a body, p95", body_edit, peer, peer_edit);
    drop(mlir);
    for (kind, find, typed) in OTHER_EDITS {
        let times = places(&text, 10, find)
            .into_iter()
            .flat_map(|place| session.insert_and_undo(place, typed));
        beside(&format!("Edit: {kind}, p95"), percentile(95, times), peer, peer_edit);
    }
    let paste: String = (0..1000).map(|n| NEW_FUNCTION.replace('N', &n.to_string())).collect();
    let starts = places(&text, 5, |line| line.starts_with("define ").then_some(0));
    let times = starts.into_iter().flat_map(|place| session.insert_and_undo(place, &paste));
    beside("Edit: pasting 1,000 functions, p95", percentile(95, times), peer, peer_edit);
    Ok(())
}

fn mlir_session(bench: &Bench, module: &std::path::Path) -> Result<(Session, String)> {
    let mut translate = Command::new(bench.llvm.join("mlir-translate"));
    let imported = crate::oracle::capture(translate.arg("--import-llvm").arg(module), "")
        .context("install mlir-22-tools")?;
    anyhow::ensure!(imported.succeeded(), "mlir-translate failed: {}", imported.stderr);
    let mut server = Command::new(bench.llvm.join("mlir-lsp-server"));
    server.arg("--log=error");
    Ok((
        Session::open(Client::start(server, json!({})), "large.mlir", &imported.stdout),
        imported.stdout,
    ))
}

pub(super) fn assembly(bench: &Bench) -> Result<()> {
    let (path, text) = bench.large_module(1)?;
    let llc = bench.theirs(1, "llc -o -", &path)?.time;
    let lines = places(&text, 10, in_body);
    let times = lines
        .iter()
        .map(|[line, _]| Ok(bench.ours(1, &format!("show asm --line {}", line + 1), &path)?.time));
    beside(
        "One function's `show asm`, median",
        percentile(50, times.collect::<Result<Vec<_>>>()?),
        "llc",
        llc,
    );
    let mut session = Session::open(bench.server("auto"), "large.ll", &text);
    let times = lines.iter().map(|&[line, column]| {
        let edit = session.insert([line, column], "volatile ");
        edit + session
            .request("lowerlens/view", json!({ "uri": session.uri, "stage": "asm", "line": line }))
    });
    beside("Edit to its assembly in the server, median", percentile(50, times), "llc", llc);
    Ok(())
}
