//! Diagnostics while typing: ours at once, then LLVM's.

use serde_json::{Value, json};

use crate::fixture::*;

fn summary(diagnostics: &[Value]) -> Vec<(u64, &str)> {
    diagnostics
        .iter()
        .map(|it| (it["range"]["start"]["line"].as_u64().unwrap(), it["code"].as_str().unwrap()))
        .collect()
}

#[test]
fn errors_come_and_go_with_edits() {
    let mut client = builtin();
    let mut file = File::open(&mut client, LL, KERNEL);
    assert_eq!(summary(&client.diagnostics()), []);
    file.replace(&mut client, "%count, %step", "%count, %stop");
    assert_eq!(summary(&client.diagnostics()), [(file.line("%stop") as u64, "undefined-local")]);
    file.replace(&mut client, "%stop", "%step");
    assert_eq!(summary(&client.diagnostics()), []);
    file.replace(&mut client, "@clear", "@advance");
    let diagnostics = client.diagnostics();
    assert_eq!(summary(&diagnostics), [(38, "duplicate-definition")]);
    assert_eq!(diagnostics[0]["relatedInformation"][0]["location"]["range"]["start"]["line"], 6);
    client.close(LL);
    let cleared = client
        .take(|message| message["params"]["uri"] == LL && message["params"]["version"].is_null());
    assert_eq!(cleared["params"]["diagnostics"], json!([]));
}

#[test]
fn each_part_and_each_dump_is_its_own_scope() {
    let function = "define void @f() {\n  call void @g()\n  ret void\n}\n";
    let mut client = builtin();
    client.open(
        LL,
        &format!(
            "; RUN: split-file %s %t\n;--- a.ll\n{function}declare void @g()\n;--- b.ll\n{function}"
        ),
    );
    assert_eq!(summary(&client.diagnostics()), [(9, "undefined-symbol")]);
    client.open(
        LL,
        &format!(
            "; *** IR Dump After A on f ***\n{function}; *** IR Dump After B on f ***\n{function}"
        ),
    );
    assert_eq!(summary(&client.diagnostics()), []);
}

#[test]
fn logs_and_parts_as_they_come_get_no_false_errors() {
    let dump = "; *** IR Dump After DCEPass on f ***\n; Function Attrs: x\ndefine void @f() #0 {\n  call void @g()\n  ret void\n}\n";
    let machine = "# *** IR Dump After Greedy (greedy) ***:\n# Machine code for function f: NoPHIs\n\nbb.0 (%ir-block.0):\n  RET 0\n";
    let parts = "; RUN: split-file %s %t\n;--- expected\n# comment\nhello world\n;--- ir\ndeclare void @f()\n";
    let mut client = builtin();
    for (uri, text) in [(LL, dump), (MIR, machine), (MIR, &format!("{dump}{machine}")), (LL, parts)]
    {
        client.open(uri, text);
        assert_eq!(summary(&client.diagnostics()), [], "{text}");
    }
    let hover = File::open(&mut client, LL, dump).hover(&mut client, "ret void");
    assert_has(&hover, &["-print-module-scope"]);
    client.open(
        MIR,
        &format!("# *** IR Dump After x ***:\n{}", SELECT_MIR.replace("%1, %2", "%1, %9")),
    );
    assert!(!client.diagnostics().is_empty());
    client.open(LL, &format!("{parts}declare void @f()\n"));
    assert_eq!(summary(&client.diagnostics()), [(6, "duplicate-definition")]);
}

#[test]
fn another_language_gets_one_note() {
    let mut client = builtin();
    client.open(LL, "%{\n#include <stdio.h>\n%}\n%%\n[a-z]+ { return 1; }\n");
    assert_eq!(summary(&client.diagnostics()), [(0, "foreign-file")]);
    client.open(MIR, "// MIR for `main`\nfn main() -> () {\n    let mut _0: ();\n}\n");
    assert_eq!(summary(&client.diagnostics()), [(0, "foreign-file")]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_only_llvm_finds_follows_and_stays_in_place() {
    let mut client = with_llvm_22();
    let text = SELECT_MIR.replace("SI_RETURN", "SI_RETURNS");
    let mut file = File::open(&mut client, MIR, &text);
    assert_eq!(summary(&client.diagnostics()), []);
    let line = file.line("SI_RETURNS") as u64;
    assert_eq!(summary(&client.diagnostics()), [(line, "llvm-parser")]);
    client.edit(MIR, [0, 0], [0, 0], "# more\n");
    assert_eq!(summary(&client.diagnostics()), [(line + 1, "llvm-parser")]);
    file.text.insert_str(0, "# more\n");
    file.replace(&mut client, "SI_RETURNS", "SI_RETURN");
    assert_eq!(summary(&client.diagnostics()), []);
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_stops_the_back_end_is_shown_on_its_instruction() {
    let text = "target triple = \"amdgcn-amd-amdhsa\"\ndefine void @f(ptr %p) {\n  store i8 0, ptr %p\n  \
        call void @llvm.x86.sse2.pause()\n  ret void\n}\n";
    let mut client = with_llvm_22();
    client.open(LL, text);
    assert_eq!(summary(&client.diagnostics()), []);
    assert_eq!(summary(&client.diagnostics()), [(3, "llvm-backend")]);
}

#[test]
#[ignore = "needs LLVM 22"]
fn host_code_with_no_triple_is_not_judged_on_a_gpu() {
    let mut client = with_llvm_22();
    let file = File::open(
        &mut client,
        LL,
        "define void @f() {\n  call void @llvm.x86.sse2.pause()\n  ret void\n}\n",
    );
    assert_has(section(&file.hover(&mut client, "call"), "No result"), &["Assembly"]);
    assert_eq!(
        client.request("textDocument/codeLens", json!({ "textDocument": { "uri": LL } })),
        json!([])
    );
    client.edit(LL, [0, 0], [0, 0], "!0 = !{}\n");
    assert_eq!(summary(&client.diagnostics()), []);
}
