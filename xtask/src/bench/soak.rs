//! Random edits and requests over many open files: nothing may crash, go unanswered or leak.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::inputs::{kernel, machine_functions, tiny_functions};
use super::session::{at, memory};
use super::{Bench, beside};

const FILES: usize = 20;
const STEPS: usize = 20_000;

const TYPED: [&str; 12] =
    ["", " ", "\n", "%", "x", "\"", "{", "}", "é", ", i32 1", "define void @g() {\n", "---\n"];
const METHODS: &str = "hover definition references completion signatureHelp documentHighlight documentSymbol \
    foldingRange codeAction inlayHint semanticTokens/full formatting";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let texts =
        [("ll", kernel(400)), ("ll", tiny_functions(80)), ("mir", machine_functions(8, 40))];
    let file = |n: usize| (format!("file:///{n}.{}", texts[n % 3].0), &texts[n % 3].1);
    let mut client = bench.server("builtin");
    (0..FILES).map(file).for_each(|(uri, text)| client.open(&uri, text));
    let methods: Vec<_> = METHODS.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut unanswered, mut early) = (Vec::new(), 0);
    for step in 1..=STEPS {
        let (uri, text) = file(random.usize(..FILES));
        let place = [random.usize(..420), random.usize(..50)];
        match random.usize(..100) {
            0 => client.change(&uri, json!([{ "text": text }])),
            1..50 => {
                let end = [place[0] + random.usize(..10) / 9, place[1] + random.usize(..3)];
                client.edit(&uri, place, end, TYPED[random.usize(..TYPED.len())]);
            }
            _ => {
                let mut parameters = at(&uri, place);
                parameters["range"] = json!({ "start": parameters["position"], "end": { "line": place[0] + 30, "character": 0 } });
                parameters["context"] = json!({ "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false });
                parameters["options"] = json!({ "tabSize": 2, "insertSpaces": true });
                let method = format!("textDocument/{}", methods[random.usize(..methods.len())]);
                unanswered.push((client.ask(&method, parameters), method));
            }
        }
        if step % 10 == 0 {
            for (id, method) in unanswered.drain(..) {
                let error = client
                    .answer(id)
                    .err()
                    .filter(|error| error["code"] != -32801 && error["code"] != -32803);
                ensure!(error.is_none(), "step {step}, {method}: {error:?}");
            }
            client.inbox.clear();
        }
        if step == 1000 {
            early = memory(&client, "VmRSS:");
        }
    }
    (0..FILES).for_each(|n| client.close(&file(n).0));
    client.request("workspace/symbol", json!({ "query": "" }));
    std::thread::sleep(Duration::from_secs(2));
    beside(
        "Memory after 20,000 edits and requests, 2 s after closing the files",
        memory(&client, "VmRSS:"),
        "after the first 1,000",
        early,
    );
    Ok(())
}
