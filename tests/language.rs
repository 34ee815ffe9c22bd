//! The editor features over the protocol. What each answers is tested beside its code.

use std::process::Command;

use serde_json::{Value, json};

use crate::client::{Client, at, position};
use crate::fixture::{self, KERNEL, LL, MIR, SELECT_MIR};

const ENCODINGS: [&str; 2] = ["utf-8", "utf-16"];

/// Each name that the tests point at has wide characters before it on its line.
const WIDE: &str = r#"declare i32 @"𝒈"(i32 %a, i32 %b)
define i32 @f(i32 %"é", { i8, i64 } %s) {
  %"𝒙" = call i32 @"𝒈"(i32 %"é", i32 %"é")
  %"ü" = extractvalue { i8, i64 } %s, 1
  %7 = call i32 @"𝒈"(i32 %"𝒙",   i32 0)
  ret i32 %7
}
"#;

/// A text with the client's way of counting in it.
#[derive(Clone)]
struct Text {
    text: String,
    encoding: &'static str,
}

impl Text {
    fn width(&self, text: &str) -> usize {
        if self.encoding == "utf-8" { text.len() } else { text.encode_utf16().count() }
    }

    fn place(&self, offset: usize) -> [usize; 2] {
        let before = &self.text[..offset];
        let start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
        [lowerlens_syntax::lines(&before[..start]).count(), self.width(&before[start..])]
    }

    fn after(&self, needle: &str) -> [usize; 2] {
        self.place(self.text.find(needle).unwrap() + needle.len())
    }

    fn offset(&self, position: &Value) -> usize {
        let [line, column] =
            ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
        let start: usize = lowerlens_syntax::lines(&self.text).take(line).map(str::len).sum();
        let mut ends = (start..=self.text.len()).filter(|&end| self.text.is_char_boundary(end));
        ends.find(|&end| self.width(&self.text[start..end]) == column).unwrap()
    }

    fn span(&self, range: &Value) -> std::ops::Range<usize> {
        self.offset(&range["start"])..self.offset(&range["end"])
    }

    fn slice(&self, range: &Value) -> &str {
        &self.text[self.span(range)]
    }

    fn edited(&self, edits: &Value) -> String {
        let mut text = self.text.clone();
        for edit in edits.as_array().unwrap().iter().rev() {
            text.replace_range(self.span(&edit["range"]), edit["newText"].as_str().unwrap());
        }
        text
    }

    /// Never inside a character, or between a CR and its LF.
    fn random_offset(&self, random: &mut fastrand::Rng) -> usize {
        let offset = self.text.floor_char_boundary(random.usize(..=self.text.len()));
        offset
            - usize::from(
                self.text[..offset].ends_with('\r') && self.text[offset..].starts_with('\n'),
            )
    }
}

fn start(encoding: &str, mut capabilities: Value) -> Client {
    capabilities["general"] = json!({ "positionEncodings": [encoding] });
    let parameters =
        json!({ "capabilities": capabilities, "initializationOptions": { "engine": "builtin" } });
    Client::start(fixture::without_llvm(), parameters)
}

fn open(encoding: &'static str, capabilities: Value, text: &str) -> (Client, Text) {
    let mut client = start(encoding, capabilities);
    client.open(LL, text);
    (client, Text { text: text.into(), encoding })
}

/// Sends parameters that suit any request about a file or a place.
fn try_ask(
    client: &mut Client,
    method: &str,
    uri: &str,
    place: [usize; 2],
) -> Result<Value, Value> {
    let mut parameters = at(uri, place);
    let end = if method == "codeAction" { place } else { [1000, 0] };
    parameters["range"] = json!({ "start": position(place), "end": position(end) });
    parameters["positions"] = json!([position(place)]);
    parameters["newName"] = "fresh".into();
    parameters["options"] = json!({ "tabSize": 2, "insertSpaces": true });
    parameters["context"] = json!({ "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false });
    client.try_request(&format!("textDocument/{method}"), parameters)
}

fn ask(client: &mut Client, method: &str, place: [usize; 2]) -> Value {
    try_ask(client, method, LL, place).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

#[test]
fn names_are_found_in_both_encodings() {
    for encoding in ENCODINGS {
        let nesting = json!({ "textDocument": { "documentSymbol": { "hierarchicalDocumentSymbolSupport": true } } });
        let (mut client, text) = open(encoding, nesting, WIDE);
        let (client, argument) = (&mut client, text.after(r#"%"é", i32 %"#));
        for (method, count) in [("definition", 1), ("references", 3), ("documentHighlight", 3)] {
            let found: Vec<_> =
                list(&ask(client, method, argument)).map(|it| text.slice(&it["range"])).collect();
            assert_eq!(found, vec![r#"%"é""#; count], "{method}");
        }
        let hover = ask(client, "hover", argument);
        assert_eq!(text.slice(&hover["range"]), r#"%"é""#);
        fixture::assert_has(
            hover["contents"]["value"].as_str().unwrap(),
            &["argument 0", "2 uses"],
        );
        assert_eq!(text.slice(&ask(client, "prepareRename", argument)["range"]), r#""é""#);
        assert_eq!(
            text.edited(&ask(client, "rename", argument)["changes"][LL]),
            WIDE.replace(r#""é""#, "fresh")
        );
        assert_eq!(
            text.slice(&ask(client, "selectionRange", argument)[0]["parent"]["range"]),
            r#"i32 %"é""#
        );

        assert_eq!(
            text.slice(&ask(client, "documentSymbol", [0, 0])[0]["selectionRange"]),
            r#"@"𝒈""#
        );
        assert_eq!(client.request("workspace/symbol", json!({ "query": "@f" }))[0]["name"], "@f");
        let callee = ask(client, "prepareCallHierarchy", text.after("call i32 @"))[0].take();
        let mut callers = client.request("callHierarchy/incomingCalls", json!({ "item": callee }));
        assert_eq!(text.slice(&callers[0]["fromRanges"][0]), r#"@"𝒈""#);
        let callees = client
            .request("callHierarchy/outgoingCalls", json!({ "item": callers[0]["from"].take() }));
        assert_eq!(callees[0]["to"], callee);
    }
}

#[test]
fn typing_and_display_in_both_encodings() {
    for encoding in ENCODINGS {
        let (mut client, text) = open(encoding, json!({}), WIDE);
        let (client, argument) = (&mut client, text.after(r#"%"é", i32 %"#));
        let operand = text.after(",   i32 ");
        let edit = ask(client, "completion", operand)["items"][1]["textEdit"].take();
        assert_eq!(
            (&edit["range"]["end"], &edit["newText"]),
            (&position(operand), &json!(r#"%"\C3\A9""#))
        );
        let help = ask(client, "signatureHelp", argument);
        assert_eq!(
            (&help["signatures"][0]["parameters"][1]["label"], &help["activeParameter"]),
            (&json!("i32 %b"), &json!(1))
        );
        let hint = ask(client, "inlayHint", [0, 0])[0].take();
        assert_eq!(
            (&hint["label"], &hint["position"]),
            (&json!(": i64"), &position(text.after(r#"%"ü""#)))
        );
        assert_eq!(ask(client, "foldingRange", [0, 0]), json!([{ "startLine": 1, "endLine": 5 }]));
        assert_eq!(text.edited(&ask(client, "formatting", [0, 0])), WIDE.replace(",   ", ", "));

        let tokens = ask(client, "semanticTokens/full", [0, 0]);
        let name = text.width(r#"@"𝒈""#);
        assert_eq!(tokens["data"].as_array().unwrap()[10..17], [0, 4, name, 2, 1, 0, name + 1]);
        assert_eq!(ask(client, "semanticTokens/range", [0, 0]), tokens);
    }
}

#[test]
fn costly_actions_are_resolved_later_where_the_client_can() {
    let titled = |actions: &Value, title: &str| {
        list(actions).find(|it| it["title"] == title).unwrap().clone()
    };
    let renumbered = WIDE.replace("%7", "%1");
    let (mut client, text) = open("utf-16", json!({}), WIDE);
    let action = titled(&ask(&mut client, "codeAction", [4, 0]), "Renumber the values");
    assert_eq!(text.edited(&action["edit"]["changes"][LL]), renumbered);

    let capabilities = json!({
        "textDocument": { "codeAction": { "resolveSupport": { "properties": ["edit"] } } },
        "workspace": { "workspaceEdit": { "documentChanges": true } },
    });
    let (mut client, text) = open("utf-8", capabilities, WIDE);
    let action = titled(&ask(&mut client, "codeAction", [4, 0]), "Renumber the values");
    assert!(action["edit"].is_null());
    let resolved = client.request("codeAction/resolve", action.clone());
    assert_eq!(text.edited(&resolved["edit"]["documentChanges"][0]["edits"]), renumbered);

    let range = json!({ "start": position([4, 0]), "end": position([4, 0]) });
    let context = json!({ "diagnostics": [], "only": ["refactor.extract"] });
    let only = client.request(
        "textDocument/codeAction",
        json!({ "textDocument": { "uri": LL }, "range": range, "context": context }),
    );
    assert_eq!(list(&only).count(), 1);
    assert_eq!(
        client.request("workspace/executeCommand", only[0]["command"].clone())["text"],
        WIDE
    );

    client.edit(LL, [0, 0], [0, 0], "\n");
    assert_eq!(client.try_request("codeAction/resolve", action).unwrap_err()["code"], -32801);
}

#[test]
fn dbg_leads_to_a_source_file_beside_the_document() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.c"), "").unwrap();
    let uri = format!("file://{}/a.ll", folder.path().display());
    let text = "!0 = !DILocation(line: 7, column: 3, scope: !1)
!1 = distinct !DISubprogram(file: !2)
!2 = !DIFile(filename: \"lib/a.c\", directory: \"/another/machine\")";
    let mut client = fixture::builtin();
    client.open(&uri, text);
    let found = try_ask(&mut client, "definition", &uri, [0, 8]).unwrap();
    assert_eq!(
        (&found[0]["uri"], &found[0]["range"]["start"]),
        (&json!(uri.replace("a.ll", "a.c")), &position([6, 2]))
    );
    let hover = try_ask(&mut client, "hover", &uri, [0, 8]).unwrap();
    fixture::assert_has(
        hover["contents"]["value"].as_str().unwrap(),
        &["[From `a.c:7`](file://", "a.c#L7)"],
    );
}

#[test]
fn after_any_edits_every_answer_is_that_of_a_fresh_file() {
    #[rustfmt::skip]
    const METHODS: [&str; 17] = [
        "definition", "references", "documentHighlight", "hover", "prepareRename", "rename", "selectionRange",
        "prepareCallHierarchy", "completion", "signatureHelp", "codeAction", "inlayHint", "semanticTokens/range",
        "semanticTokens/full", "documentSymbol", "foldingRange", "formatting",
    ];
    #[rustfmt::skip]
    const INSERTIONS: [&str; 20] = [
        "\n", "\r\n", "\r", "é", "𝒙", " ", "\"", "; ü", "/*", "*/", "}", "%", "%1", "@f", "!0 = !{}\n", "---\n", "bb.1:", "x:\n",
        "\ndefine void @\"𝒈\"() {\n", "\n; *** IR Dump After A on f ***\n",
    ];
    for seed in 0..18 {
        let random = &mut fastrand::Rng::with_seed(seed as u64);
        let (encoding, ending) = (ENCODINGS[seed % 2], ["\n", "\r\n", "\r"][seed / 2 % 3]);
        let (uri, source) = [(LL, WIDE), (LL, KERNEL), (MIR, SELECT_MIR)][seed / 6];
        let mut text = Text { text: source.replace('\n', ending), encoding };
        let [mut edited, mut fresh] = [(); 2].map(|()| start(encoding, json!({})));
        edited.open(uri, &text.text);
        for step in 0..8 {
            let [a, b] = [(); 2].map(|()| text.random_offset(random));
            let (start, end) = if a.abs_diff(b) < 80 { (a.min(b), a.max(b)) } else { (a, a) };
            let inserted = random.choice(INSERTIONS).unwrap();
            edited.edit(uri, text.place(start), text.place(end), inserted);
            text.text.replace_range(start..end, inserted);
            fresh.open(uri, &text.text);
            let context = format!("seed {seed}, step {step}, in {:?}", text.text);
            assert_eq!(edited.diagnostics(), fresh.diagnostics(), "{context}");
            let place = text.place(text.random_offset(random));
            for method in METHODS {
                let [ours, theirs] =
                    [&mut edited, &mut fresh].map(|it| try_ask(it, method, uri, place));
                assert!(
                    ours.as_ref().err().is_none_or(|it| it["code"] == -32803),
                    "{method} at {place:?}: {ours:?}, {context}"
                );
                assert_eq!(ours, theirs, "{method} at {place:?}, {context}");
            }
            fresh.close(uri);
        }
    }
}

/// What LLVM reads, without the names that mean nothing outside the module.
fn module(text: &str) -> String {
    let opt = Command::new(format!("{}/opt", fixture::llvm_folder(22)));
    let run = fixture::run(opt, &["-S", "-passes=strip-nondebug"], text);
    assert_eq!(run.code, 0, "{}\n{text}", run.stderr);
    run.stdout
}

#[test]
#[ignore = "needs LLVM 22"]
fn after_rename_renumber_or_format_llvm_reads_the_same_module() {
    const SOURCE: &str = "%pair=type { i32,i32 }
 @target = internal global ptr blockaddress(@f, %9)
define internal i32 @f(i32, ptr %pair,i1) {
     load %pair, ptr %pair ; ü
  %5=extractvalue %pair %3 ,1
  br i1 %1, label %9, label %loop
loop: %i = phi i32 [%0, %2], [ %next, %loop ]
\t%next = add i32 %i, %5
  br i1 %1, label %loop, label %9
 9:
  phi i32 [ %5, %2 ], [ %i, %loop ]
  ret i32 %10
}";
    let expected = module(SOURCE);
    for (seed, encoding) in (0..6).zip(ENCODINGS.into_iter().cycle()) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (mut client, mut text) = open(encoding, json!({}), SOURCE);
        for step in 0..8 {
            let in_body = text.after("ret i32");
            let edits = match random.u8(..5) {
                0 => ask(&mut client, "formatting", in_body),
                1 => {
                    let actions = ask(&mut client, "codeAction", in_body);
                    let renumbers = list(&actions).find(|it| it["kind"] == "refactor.rewrite");
                    renumbers.map_or(json!([]), |it| it["edit"]["changes"][LL].clone())
                }
                _ => {
                    let sigils: Vec<_> =
                        text.text.match_indices(['%', '@']).map(|(at, _)| at).collect();
                    let mut parameters = at(LL, text.place(random.choice(sigils).unwrap()));
                    parameters["newName"] =
                        format!("{}{step}", random.choice(["n", "é ", "0."]).unwrap()).into();
                    client.request("textDocument/rename", parameters)["changes"][LL].take()
                }
            };
            text.text = text.edited(&edits);
            client.change(LL, json!([{ "text": text.text }]));
            assert_eq!(module(&text.text), expected, "seed {seed}:\n{}", text.text);
        }
    }
}
