//! A server with one open file.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/client/mod.rs"]
mod client;

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::client::{Client, at};
use super::{Bench, timed};

pub struct Session {
    pub client: Client,
    pub uri: String,
    /// From sending the text to its diagnostics.
    pub opening: Duration,
}

impl Bench {
    pub(super) fn server(&self, engine: &str) -> Client {
        let settings = json!({ "engine": engine, "llvm": self.llvm });
        Client::start(
            Command::new(&self.product.path),
            json!({ "initializationOptions": settings }),
        )
    }
}

impl Session {
    /// # Panics
    /// If the server finds errors in the text.
    pub fn open(mut client: Client, name: &str, text: &str) -> Self {
        let uri = format!("file:///{name}");
        let document = json!({ "uri": uri, "languageId": "", "version": 0, "text": text });
        let opening =
            until_diagnostics(&mut client, "didOpen", json!({ "textDocument": document }));
        Self { client, uri, opening }
    }

    /// An edit as a server takes it that has no incremental sync.
    pub fn replace_all(&mut self, text: &str) -> Duration {
        let document = json!({ "uri": self.uri, "version": 0 });
        let parameters = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
        until_diagnostics(&mut self.client, "didChange", parameters)
    }

    /// From typing `text` at a place to the diagnostics.
    pub fn insert(&mut self, place: [usize; 2], text: &str) -> Duration {
        timed(|| {
            self.client.edit(&self.uri, place, place, text);
            self.client.diagnostics();
        })
    }

    /// The times to type `text` and to take it back.
    pub fn insert_and_undo(&mut self, place: [usize; 2], text: &str) -> [Duration; 2] {
        let typing = self.insert(place, text);
        let end = match text.rsplit_once('\n') {
            Some((_, last)) => [place[0] + text.matches('\n').count(), last.len()],
            None => [place[0], place[1] + text.len()],
        };
        let undoing = timed(|| {
            self.client.edit(&self.uri, place, end, "");
            self.client.diagnostics();
        });
        [typing, undoing]
    }

    pub fn request(&mut self, method: &str, parameters: Value) -> Duration {
        timed(|| _ = self.client.request(method, parameters))
    }

    /// From typing a space at the start of a line to a hover on it that holds `wanted`.
    pub fn edit_and_hover(&mut self, line: usize, wanted: &str) -> Duration {
        timed(|| {
            self.client.edit(&self.uri, [line, 0], [line, 0], " ");
            self.hover(line, wanted);
        })
    }

    /// Hovers until nothing is running any more.
    pub fn hover(&mut self, line: usize, wanted: &str) {
        let mut hovers = std::iter::repeat_with(|| {
            self.client.request("textDocument/hover", at(&self.uri, [line, 0])).to_string()
        });
        let hover = hovers.find(|hover| !hover.contains("Still running")).unwrap_or_default();
        assert!(hover.contains(wanted), "no {wanted} in {hover}");
    }

    pub fn peak_bytes(&self) -> u64 {
        memory(&self.client, "VmHWM:")
    }
}

/// The time that the client takes to write a large text as JSON does not count.
fn until_diagnostics(client: &mut Client, method: &str, parameters: Value) -> Duration {
    let message = json!({ "jsonrpc": "2.0", "method": format!("textDocument/{method}"), "params": parameters }).to_string();
    timed(|| {
        client.send_raw(&message);
        let error = client.diagnostics().into_iter().find(|it| it["severity"] == 1);
        assert_eq!(error, None);
    })
}

/// A line of the server's status in `/proc`, in bytes.
pub fn memory(client: &Client, key: &str) -> u64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", client.child.id())).unwrap_or_default();
    let kilobytes = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok());
    kilobytes.unwrap_or(0) * 1024
}
