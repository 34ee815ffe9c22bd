//! The server's life, and clients that misbehave.

use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::client::{Client, at};
use crate::fixture::*;

#[test]
fn the_exit_status_tells_whether_shutdown_came_first() {
    for shuts_down in [true, false] {
        let mut client = builtin();
        if shuts_down {
            client.request("shutdown", Value::Null);
        }
        client.notify("exit", Value::Null);
        assert_eq!(client.child.wait().unwrap().code(), Some(i32::from(!shuts_down)));
    }
}

#[test]
fn the_server_ends_when_its_client_vanishes() {
    let mut client = builtin();
    client.open(LL, KERNEL);
    client.vanish();
    assert_eq!(client.child.wait().unwrap().code(), Some(1));
}

#[test]
fn bad_messages_cost_only_themselves() {
    let mut client = builtin();
    client.send_raw("{\"jsonrpc\": ");
    assert_eq!(client.take(|message| message["error"].is_object())["error"]["code"], -32700);
    client.send_raw("[1, 2]");
    assert_eq!(client.take(|message| message["error"].is_object())["error"]["code"], -32600);
    assert_eq!(client.try_request("$/such", json!({})).unwrap_err()["code"], -32601);
    assert_eq!(client.try_request("no/such", json!({})).unwrap_err()["code"], -32601);
    assert_eq!(
        client.try_request("textDocument/hover", json!({ "position": 1 })).unwrap_err()["code"],
        -32602
    );
    client.edit(LL, [0, 0], [0, 1], "before it is open");
    let error = client.try_request("textDocument/hover", at(LL, [0, 0])).unwrap_err();
    assert_has(error["message"].as_str().unwrap(), &["is not open"]);

    client.open(LL, "declare void @f()");
    client.edit(LL, [90, 90], [80, 0], "\ndeclare void @f()");
    let diagnostics = client.diagnostics();
    assert_eq!(diagnostics.len(), 1, "{diagnostics:?}");
    assert!(client.try_request("textDocument/hover", at(LL, [500, 500])).is_ok());
}

#[test]
fn positions_count_as_the_client_does() {
    for (encodings, column) in
        [(json!(["utf-8", "utf-16"]), 23), (json!(["utf-16"]), 20), (Value::Null, 20)]
    {
        let capabilities = json!({ "general": { "positionEncodings": encodings } });
        let parameters = json!({ "capabilities": capabilities, "initializationOptions": { "engine": "builtin" } });
        let mut client = Client::start(without_llvm(), parameters);
        client.open(LL, "@\"é𝄞\" = global ptr @missing\r\n");
        assert_eq!(client.diagnostics()[0]["range"]["start"]["character"], column);
        client.edit(LL, [0, column], [0, column + 8], "null");
        assert_eq!(client.diagnostics(), Vec::<Value>::new());
    }
}

#[test]
fn a_storm_of_edits_and_cancellations_loses_no_request() {
    let mut client = builtin();
    let file = File::open(&mut client, LL, KERNEL);
    let place = place(KERNEL, "xor");
    let ids: Vec<_> = (0..200)
        .map(|round| {
            client.edit(LL, [place[0], 99], [place[0], 99], " ");
            let id = client.ask("textDocument/hover", at(LL, place));
            if round % 2 == 0 {
                client.notify("$/cancelRequest", json!({ "id": id }));
            }
            id
        })
        .collect();
    for id in ids {
        if let Err(error) = client.answer(id) {
            assert!(error["code"] == -32800 || error["code"] == -32801, "{error}");
        }
    }
    assert_has(&file.hover(&mut client, "xor"), &["divergent"]);
}

#[test]
fn settings_apply_without_a_restart() {
    let capabilities = json!({ "workspace": { "configuration": true }, "experimental": { "lowerlensViews": true } });
    let mut client = Client::start(without_llvm(), json!({ "capabilities": capabilities }));
    client.take(|message| message["method"] == "workspace/configuration");
    client.open(LL, KERNEL);
    let target = |client: &mut Client| {
        client.request("lowerlens/status", json!({ "uri": LL }))["target"].clone()
    };
    assert_eq!(target(&mut client), "amdgcn-amd-amdhsa gfx942");

    client.configuration = json!({ "cpu": "gfx1100", "triple": "" });
    client.notify("workspace/didChangeConfiguration", json!({ "settings": null }));
    client.take(|message| message["method"] == "lowerlens/refresh");
    assert_eq!(target(&mut client), "amdgcn-amd-amdhsa gfx1100");

    client.request("lowerlens/choose", json!({ "uri": LL, "choice": { "cpu": "gfx90a" } }));
    assert_eq!(target(&mut client), "amdgcn-amd-amdhsa gfx90a");

    client.notify(
        "workspace/didChangeConfiguration",
        json!({ "settings": { "lowerlens": { "engine": "fast" } } }),
    );
    let is_complaint = |message: &Value| {
        message["params"]["message"].as_str().is_some_and(|it| it.contains("`fast`"))
    };
    assert_eq!(client.take(is_complaint)["method"], "window/showMessage");
}

/// The server's whole output for messages that are all sent before any answer is read.
fn unattended(messages: &[Value]) -> Run {
    run(without_llvm(), &[], messages.iter().map(framed).collect::<String>())
}

fn framed(message: &Value) -> String {
    let mut message = message.clone();
    message["jsonrpc"] = "2.0".into();
    format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len())
}

fn initialize() -> Value {
    json!({ "id": 0, "method": "initialize", "params": { "capabilities": {} } })
}

#[test]
fn a_request_before_initialize_is_refused_and_a_bare_client_gets_no_options() {
    let early = json!({ "id": 7, "method": "textDocument/hover", "params": at(LL, [0, 0]) });
    assert_has(
        &unattended(&[early, initialize()]).stdout,
        &["-32002", r#""codeActionProvider":true"#, r#""renameProvider":true"#],
    );
}

#[test]
fn a_client_that_stops_reading_can_still_end_the_server() {
    let mut server = without_llvm().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    input.write_all(framed(&initialize()).as_bytes()).unwrap();
    server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    // Their answers are many times what a pipe holds.
    let unknown = (1..10_000).map(|id| json!({ "id": id, "method": "no/such" }));
    let end = [json!({ "id": "last", "method": "shutdown" }), json!({ "method": "exit" })];
    unknown.chain(end).for_each(|it| input.write_all(framed(&it).as_bytes()).unwrap());
    assert_eq!(server.wait().unwrap().code(), Some(0));
}

#[test]
fn half_of_a_surrogate_pair_counts_as_one_unit() {
    let mut client = builtin();
    let document = json!({ "uri": LL, "languageId": "llvm", "version": 0, "text": "@\"HALF\" = global ptr @b" });
    let message =
        json!({ "method": "textDocument/didOpen", "params": { "textDocument": document } });
    client.send_raw(&message.to_string().replace("HALF", r"\ud83d\ud83d\ude00"));
    assert_eq!(client.diagnostics()[0]["range"]["start"]["character"], 20);
}
