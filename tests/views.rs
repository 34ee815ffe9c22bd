//! Side views, graphs, the list of passes and cost lenses.

use serde_json::{Value, json};

use crate::client::{Client, position};
use crate::fixture::*;

/// The view's lines that link to a source line.
fn linked(view: &Value, line: usize) -> String {
    let lines: Vec<_> = view["text"].as_str().unwrap().lines().collect();
    let links = view["links"].as_array().unwrap().iter().filter(|link| link[1] == line);
    links.map(|link| format!("{}\n", lines[link[0].as_u64().unwrap() as usize])).collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn assembly_opens_from_a_code_action_in_any_client() {
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, KERNEL);
    let cursor = position([file.line("store i32 0"), 0]);
    let range = json!({ "start": cursor, "end": cursor });
    let parameters =
        json!({ "textDocument": { "uri": LL }, "range": range, "context": { "diagnostics": [] } });
    let actions = client.request("textDocument/codeAction", parameters);
    for (title, has_both) in
        [("Show the assembly of @clear", false), ("Show the file's assembly", true)]
    {
        let action =
            actions.as_array().unwrap().iter().find(|action| action["title"] == title).unwrap();
        client.request("workspace/executeCommand", action["command"].clone());
        let shown = client.take(|message| message["method"] == "window/showDocument");
        let text =
            std::fs::read_to_string(&shown["params"]["uri"].as_str().unwrap()["file://".len()..])
                .unwrap();
        assert_has(&text, &["; Assembly: LLVM 22.", "clear:", "s_endpgm"]);
        assert_eq!(text.contains("advance:"), has_both);
    }
    client.notify("exit", Value::Null);
    client.child.wait().unwrap();
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_view_links_its_lines_and_compares_gpus() {
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, KERNEL);
    let line = file.line("store i32 0");
    let view = client.request("lowerlens/view", json!({ "uri": LL, "stage": "asm", "line": line }));
    assert_eq!((&view["function"], &view["range"]), (&json!("clear"), &json!([38, 43])));
    assert_has(&linked(&view, line), &["global_store_dword"]);
    assert!(!view["text"].as_str().unwrap().contains(".amdhsa_"));
    let full = client.request(
        "lowerlens/view",
        json!({ "uri": LL, "stage": "asm", "function": "clear", "full": true }),
    );
    assert_has(full["text"].as_str().unwrap(), &[".amdhsa_kernel"]);

    let against =
        json!({ "uri": LL, "stage": "asm", "line": line, "against": { "cpu": "gfx1100" } });
    let view = client.request("lowerlens/view", against);
    assert_has(view["provenance"].as_str().unwrap(), &["gfx942", "against", "gfx1100"]);
    assert_has(&linked(&view, line), &["-\tglobal_store_dword", "+\tglobal_store_b32"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_lines_history_opens_as_diffs() {
    let mut client = with_llvm_22();
    let file = File::open(&mut client, LL, KERNEL);
    let line = file.line("alloca %Pair");
    let history = client.request(
        "lowerlens/passes",
        json!({ "uri": LL, "line": line + 4, "history": true, "pipeline": "O2" }),
    );
    let first = &history["passes"][0]["stage"];
    assert_eq!(first, "pass:sroa@1");
    let view = client.request(
        "lowerlens/view",
        json!({ "uri": LL, "line": line, "stage": first, "pipeline": "O2", "diff": true }),
    );
    assert_has(&linked(&view, line + 4), &["-  store i32 %lane"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_lens_gives_the_figures_and_their_change_since_the_last_save() {
    let mut client = with_llvm_22();
    let mut file = File::open(&mut client, LL, KERNEL);
    let title = |client: &mut Client| {
        let mut lenses =
            client.request("textDocument/codeLens", json!({ "textDocument": { "uri": LL } }));
        assert_eq!(lenses.as_array().unwrap().len(), 2);
        client.request("codeLens/resolve", lenses[1].take())["command"]["title"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    file.replace(&mut client, "store i32 0,", "store <4 x i32> <i32 1, i32 2, i32 3, i32 4>,");
    assert_has(
        &title(&mut client),
        &["occupancy 8 · VGPRs 6 (+4) · SGPRs 12 · ", "no AGPRs, spills, scratch, LDS"],
    );
    client.notify("textDocument/didSave", json!({ "textDocument": { "uri": LL } }));
    assert!(!title(&mut client).contains("(+"));
}

#[test]
#[ignore = "needs LLVM 22 and the tap"]
fn a_dags_nodes_lead_to_their_lines() {
    let mut client = with_llvm_22();
    let line = File::open(&mut client, LL, KERNEL).line("add i128");
    let answer =
        client.request("lowerlens/graph", json!({ "uri": LL, "stage": "dag-types", "line": line }));
    let graphs = answer["graphs"].as_array().unwrap();
    let nodes = graphs.iter().flat_map(|graph| graph["nodes"].as_array().unwrap());
    let labels: String =
        nodes.filter(|node| node["line"] == line).map(|node| node["label"].to_string()).collect();
    assert_has(&labels, &["addc", "adde"]);
    assert!(
        graphs.iter().any(|graph| graph["edges"]
            .as_array()
            .unwrap()
            .iter()
            .any(|edge| edge["kind"] == "glue"))
    );
}

#[test]
fn the_control_flow_graph_needs_no_llvm() {
    let mut client = builtin();
    let file = File::open(&mut client, LL, KERNEL);
    let answer = client
        .request("lowerlens/graph", json!({ "uri": LL, "stage": "cfg", "function": "advance" }));
    let field = |list: &str, key: &str| -> Vec<Value> {
        answer["graphs"][0][list].as_array().unwrap().iter().map(|it| it[key].clone()).collect()
    };
    assert_eq!(
        field("nodes", "line"),
        ["entry:", "update:", "done:"].map(|label| file.line(label))
    );
    assert_eq!(field("edges", "label"), ["true", "false", ""]);
}

#[test]
fn a_view_of_broken_code_is_an_error_and_outside_a_function_there_is_none() {
    let mut client = builtin();
    let mut file = File::open(&mut client, LL, KERNEL);
    let sroa = |line| json!({ "uri": LL, "stage": "sroa", "line": line, "diff": true });
    assert_eq!(client.request("lowerlens/view", sroa(0)), Value::Null);
    let line = file.line("alloca %Pair");
    assert_has(
        &linked(&client.request("lowerlens/view", sroa(line)), line),
        &["-  %pair = alloca"],
    );
    file.replace(&mut client, "add i128", "add i129");
    let error = client.try_request("lowerlens/view", sroa(line)).unwrap_err();
    assert_has(error["message"].as_str().unwrap(), &["line 31", "errors"]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_status_names_a_processor_that_llvm_lacks() {
    let mut client = with_llvm_22();
    client.open(LL, KERNEL);
    assert_eq!(client.request("lowerlens/status", json!({ "uri": LL }))["problem"], Value::Null);
    client.request("lowerlens/choose", json!({ "uri": LL, "choice": { "cpu": "gfx9" } }));
    assert_has(
        client.request("lowerlens/status", json!({ "uri": LL }))["problem"].as_str().unwrap(),
        &["gfx9"],
    );
}

#[test]
fn the_default_view_of_a_test_is_its_run_line() {
    let mut client = start(without_llvm(), json!({}));
    client.open(LL, &format!("; RUN: opt -S -passes=sroa %s\n{KERNEL}"));
    assert_eq!(client.request("lowerlens/stages", json!({ "uri": LL }))[0]["stage"], "run");
    client.edit(LL, [0, 7], [0, 10], "cat");
    assert_eq!(client.request("lowerlens/stages", json!({ "uri": LL }))[0]["stage"], "asm");
}

#[test]
#[ignore = "needs LLVM 22"]
fn assembly_is_labelled_by_its_target() {
    let mut client = with_llvm_22();
    let text = "target triple = \"amdgcn\"\ndefine void @f() {\n  ret void\n}\n";
    let mut file = File::open(&mut client, LL, text);
    assert_eq!(client.request("lowerlens/view", json!({ "uri": LL }))["language"], "amdgpu-asm");
    file.replace(&mut client, "amdgcn", "x86_64");
    assert_eq!(client.request("lowerlens/view", json!({ "uri": LL }))["language"], "llvm-asm");
}
