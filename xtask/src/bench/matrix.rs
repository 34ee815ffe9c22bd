//! Every request on every shape of input, and every stage on kernels: the first time, and again
//! after an edit.

use std::time::Duration;

use anyhow::Result;
use lowerlens_ide::stages::of_language;
use lowerlens_syntax::Language;
use serde_json::{Value, json};

use super::inputs::{kernel, machine_functions, places, tiny_functions};
use super::session::{Session, at};
use super::{Bench, Figure, timed};

const METHODS: &str = "hover definition references documentHighlight completion signatureHelp rename \
    codeAction inlayHint selectionRange prepareCallHierarchy semanticTokens/range semanticTokens/full \
    documentSymbol foldingRange codeLens formatting";

/// A column of a table: its heading, and each row's title with its cell.
type Column = (String, Vec<(String, String)>);

pub(super) fn requests(bench: &Bench) -> Result<()> {
    let inputs: [(_, _, &dyn Fn() -> Result<String>); 7] = [
        ("200 lines", "a.ll", &|| Ok(kernel(200))),
        ("3,000 lines", "a.ll", &|| Ok(kernel(3000))),
        ("100,000 instructions", "a.ll", &|| Ok(kernel(100_000))),
        ("10,000 functions", "a.ll", &|| Ok(tiny_functions(10_000))),
        ("20 MB of MIR", "a.mir", &|| Ok(machine_functions(4500, 100))),
        ("25 MB", "a.ll", &|| Ok(bench.large_module(1)?.1)),
        ("250 MB", "a.ll", &|| Ok(bench.large_module(10)?.1)),
    ];
    let column = |(heading, name, text): (&str, &str, &dyn Fn() -> Result<String>)| {
        let text = text()?;
        let mut session = Session::open(bench.server("builtin"), name, &text);
        let place = places(&text, 1, in_operand)[0];
        let edit = session.insert([place[0], 0], " ");
        let mut cells = vec![("Diagnostics".to_owned(), pair(session.opening, edit))];
        for method in METHODS.split_whitespace() {
            let parameters = parameters(&session.uri, place);
            let times =
                twice(&mut session, place[0], &format!("textDocument/{method}"), parameters);
            cells.push((format!("`{method}`"), times));
        }
        let times = twice(&mut session, place[0], "workspace/symbol", json!({ "query": "f1" }));
        cells.push(("`workspace/symbol`".into(), times));
        cells.push(("Peak memory".into(), Figure::from(session.peak_bytes()).to_string()));
        Ok((heading.to_owned(), cells))
    };
    print(&inputs.into_iter().map(column).collect::<Result<Vec<_>>>()?);
    Ok(())
}

pub(super) fn stages(bench: &Bench) -> Result<()> {
    let mut columns = Vec::new();
    for size in [200, 3000] {
        let text = format!("; RUN: opt -passes=instcombine -S %s\n{}", kernel(size));
        let path = bench.write("kernel.ll", &text)?;
        let [line, column] = places(&text, 1, |line| Some(line.find(" = mul ")? + 7))[0];
        let (mut commands, mut views) = (Vec::new(), Vec::new());
        let stages = of_language(Language::Ir).iter().map(|stage| Some(stage.to_string()));
        for stage in stages.chain([None]) {
            let command = stage.as_ref().map_or("passes".into(), |stage| format!("show {stage}"));
            let time = bench.ours(1, &command, &path)?.time;
            commands.push((format!("`{command}`"), Figure::from(time).number()));

            let mut session = Session::open(bench.server("auto"), "kernel.ll", &text);
            let method = if stage.is_some() { "lowerlens/view" } else { "lowerlens/passes" };
            let parameters = json!({ "uri": session.uri, "stage": stage, "line": line });
            let first = session.request(method, parameters.clone());
            let edit = session.insert([line, column], "nuw ");
            views.push((String::new(), pair(first, edit + session.request(method, parameters))));
        }
        columns.push((format!("Command, {size} lines"), commands));
        columns.push((format!("Server, {size} lines"), views));
    }
    print(&columns);
    Ok(())
}

/// Within the name of an instruction's first operand, also after the line has moved by a column.
fn in_operand(line: &str) -> Option<usize> {
    let start = line.find(" = add ").or(line.find("G_ADD"))?;
    Some(start + line[start..].find('%')? + 2)
}

/// What any of [`METHODS`] needs.
fn parameters(uri: &str, place: [usize; 2]) -> Value {
    let mut parameters = at(uri, place);
    let end = json!({ "line": place[0] + 60, "character": 0 });
    parameters["range"] = json!({ "start": parameters["position"], "end": end });
    parameters["positions"] = json!([parameters["position"]]);
    parameters["context"] = json!({ "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false });
    parameters["newName"] = "renamed".into();
    parameters["options"] = json!({ "tabSize": 2, "insertSpaces": true });
    parameters
}

/// A refusal is an answer too.
fn twice(session: &mut Session, line: usize, method: &str, parameters: Value) -> String {
    let ask = |session: &mut Session| {
        timed(|| _ = session.client.try_request(method, parameters.clone()))
    };
    let first = ask(session);
    session.insert_and_undo([line, 0], " ");
    pair(first, ask(session))
}

fn pair(first: Duration, again: Duration) -> String {
    format!("{} / {}", Figure::from(first).number(), Figure::from(again).number())
}

fn print(columns: &[Column]) {
    let headings: String = columns.iter().map(|(heading, _)| format!(" {heading} |")).collect();
    println!("\n| ms |{headings}\n|---|{}", "--:|".repeat(columns.len()));
    for (row, (title, _)) in columns[0].1.iter().enumerate() {
        let cells: String =
            columns.iter().map(|(_, cells)| format!(" {} |", cells[row].1)).collect();
        println!("| {title} |{cells}");
    }
}
