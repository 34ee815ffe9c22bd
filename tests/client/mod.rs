//! A small LSP client that drives the real binary over standard input and output.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Only a hung server meets this limit, however loaded the machine is.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Client {
    pub child: Child,
    input: Option<ChildStdin>,
    output: Receiver<Value>,
    /// What the server sent that nobody has taken yet.
    pub inbox: Vec<Value>,
    /// The answer to `workspace/configuration`.
    pub configuration: Value,
    last_id: i64,
    last_version: i64,
}

impl Client {
    /// Starts a server and initializes it with these parameters.
    pub fn start(mut server: Command, mut parameters: Value) -> Self {
        let mut child = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, output) = channel();
        std::thread::spawn(move || {
            while let Some(message) = read_message(&mut stdout) {
                let Ok(()) = sender.send(message) else { break };
            }
        });
        let mut client = Self {
            input: child.stdin.take(),
            child,
            output,
            inbox: Vec::new(),
            configuration: parameters["initializationOptions"].clone(),
            last_id: 0,
            last_version: 0,
        };
        if parameters["capabilities"].is_null() {
            parameters["capabilities"] = json!({});
        }
        client.request("initialize", parameters);
        client.notify("initialized", json!({}));
        client
    }

    pub fn send_raw(&mut self, body: &str) {
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.input.as_mut().unwrap().write_all(framed.as_bytes()).unwrap();
    }

    fn send(&mut self, mut message: Value, parameters: Value) {
        message["jsonrpc"] = json!("2.0");
        if !parameters.is_null() {
            message["params"] = parameters;
        }
        self.send_raw(&message.to_string());
    }

    pub fn notify(&mut self, method: &str, parameters: Value) {
        self.send(json!({ "method": method }), parameters);
    }

    /// Sends a request without waiting, and gives its id.
    pub fn ask(&mut self, method: &str, parameters: Value) -> i64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method }), parameters);
        self.last_id
    }

    /// The result of a request, or its error.
    pub fn answer(&mut self, id: i64) -> Result<Value, Value> {
        let mut response = self.take(|message| message["id"] == id && message["method"].is_null());
        if response["error"].is_null() {
            Ok(response["result"].take())
        } else {
            Err(response["error"].take())
        }
    }

    pub fn try_request(&mut self, method: &str, parameters: Value) -> Result<Value, Value> {
        let id = self.ask(method, parameters);
        self.answer(id)
    }

    pub fn request(&mut self, method: &str, parameters: Value) -> Value {
        self.try_request(method, parameters).unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    /// Waits for the first message that is `wanted`, answering the server's requests meanwhile.
    pub fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(position) = self.inbox.iter().position(&wanted) {
            return self.inbox.remove(position);
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let message = self.output.recv_timeout(deadline - Instant::now());
            let message = message.unwrap_or_else(|why| panic!("{why}; got {:#?}", self.inbox));
            if let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) {
                let result = match method {
                    "workspace/configuration" => json!([self.configuration]),
                    "window/showDocument" => json!({ "success": true }),
                    "workspace/applyEdit" => json!({ "applied": true }),
                    _ => Value::Null,
                };
                self.send(json!({ "id": id, "result": result }), Value::Null);
            }
            if wanted(&message) {
                return message;
            }
            self.inbox.push(message);
        }
    }

    pub fn open(&mut self, uri: &str, text: &str) {
        self.last_version += 1;
        let language = if uri.ends_with(".mir") { "llvm-mir" } else { "llvm" };
        let mut parameters = json!({
            "textDocument": { "uri": uri, "languageId": language, "version": self.last_version }
        });
        parameters["textDocument"]["text"] = text.into();
        self.notify("textDocument/didOpen", parameters);
    }

    /// Replaces the text between two `[line, character]` positions.
    pub fn edit(&mut self, uri: &str, start: [usize; 2], end: [usize; 2], text: &str) {
        let range = json!({ "start": position(start), "end": position(end) });
        self.change(uri, json!([{ "range": range, "text": text }]));
    }

    pub fn change(&mut self, uri: &str, changes: Value) {
        self.last_version += 1;
        let document = json!({ "uri": uri, "version": self.last_version });
        let parameters = json!({ "textDocument": document, "contentChanges": changes });
        self.notify("textDocument/didChange", parameters);
    }

    pub fn close(&mut self, uri: &str) {
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": uri } }));
    }

    /// The next diagnostics for the text that was last opened or changed.
    pub fn diagnostics(&mut self) -> Vec<Value> {
        let version = self.last_version;
        let mut message = self.take(|message| {
            message["method"] == "textDocument/publishDiagnostics"
                && message["params"]["version"] == version
        });
        serde_json::from_value(message["params"]["diagnostics"].take()).unwrap()
    }

    /// Closes the server's input, as when an editor dies.
    pub fn vanish(&mut self) {
        self.input = None;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn position([line, character]: [usize; 2]) -> Value {
    json!({ "line": line, "character": character })
}

/// The parameters of a request about one place.
pub fn at(uri: &str, place: [usize; 2]) -> Value {
    json!({ "textDocument": { "uri": uri }, "position": position(place) })
}

fn read_message(input: &mut impl BufRead) -> Option<Value> {
    let mut length = 0;
    for line in input.by_ref().lines() {
        match line.ok()?.split_once(": ") {
            Some(("Content-Length", value)) => length = value.parse().ok()?,
            Some(_) => {}
            None => break,
        }
    }
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}
