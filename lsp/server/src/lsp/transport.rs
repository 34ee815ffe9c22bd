//! Messages over standard input and output.
//!
//! The library's own transport ends at the first message that it cannot parse, and goes on waiting
//! for LLVM after its client has died.

use std::future::poll_fn;
use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use regex_lite::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;
use tower_lsp_server::jsonrpc::{Error, Id, Request, Response};
use tower_lsp_server::{ClientSocket, LspService};
use tower_service::Service;

use super::server::Server;

/// How long answers may still take once the client has closed its end.
const LAST_WORDS: Duration = Duration::from_secs(2);

enum Incoming {
    Request(Request),
    Response(Response),
    Malformed(Response),
}

/// Returns after `exit`, or when the input ends or the output is closed.
pub async fn serve(mut service: LspService<Server>, socket: ClientSocket) {
    let (arrived, mut incoming) = tokio::sync::mpsc::channel(64);
    thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Ok(Some(body)) = read_body(&mut stdin)
            && arrived.blocking_send(parse(body)).is_ok()
        {}
    });
    let (outgoing, outbox) = mpsc::channel::<Vec<u8>>();
    let mut writer = tokio::task::spawn_blocking(move || {
        let mut stdout = io::stdout().lock();
        outbox.iter().try_for_each(|frame| stdout.write_all(&frame).and_then(|()| stdout.flush()))
    });

    let (mut requests, mut responses) = socket.split();
    let mut pending = FuturesUnordered::new();
    loop {
        tokio::select! {
            // Each handler starts before the next message is taken, so they queue in order.
            biased;
            Some(answer) = pending.next() => {
                if let Ok(Some(response)) = answer {
                    send(&outgoing, &response);
                }
            }
            Some(request) = requests.next() => send(&outgoing, &request),
            _ = &mut writer => return,
            message = incoming.recv() => match message {
                Some(Incoming::Request(request)) => {
                    let is_last = request.method() == "exit";
                    if poll_fn(|context| service.poll_ready(context)).await.is_ok() {
                        pending.push(service.call(request));
                    }
                    if is_last {
                        break;
                    }
                }
                Some(Incoming::Response(response)) => _ = responses.send(response).await,
                Some(Incoming::Malformed(complaint)) => send(&outgoing, &complaint),
                None => break,
            },
        }
    }
    let finish = async move {
        while let Some(answer) = pending.next().await {
            answer.iter().flatten().for_each(|response| send(&outgoing, response));
        }
        drop(outgoing);
        writer.await
    };
    _ = tokio::time::timeout(LAST_WORDS, finish).await;
}

fn send(outgoing: &mpsc::Sender<Vec<u8>>, message: &impl Serialize) {
    if let Ok(body) = serde_json::to_vec(message) {
        _ = outgoing
            .send([format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), &body].concat());
    }
}

/// The next message's body, or nothing at the end of the input.
fn read_body(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    for line in input.by_ref().split(b'\n') {
        let line = String::from_utf8_lossy(&line?).to_ascii_lowercase();
        // What a wrong length left unread comes before the next header on its line.
        match (line.rsplit_once("content-length:"), length) {
            (Some((_, value)), _) => length = value.trim().parse::<u64>().ok(),
            (None, Some(length)) if line.trim().is_empty() => {
                let mut body = Vec::new();
                // A length that is a lie reserves nothing.
                _ = body.try_reserve_exact(length as usize);
                input.take(length).read_to_end(&mut body)?;
                return Ok(Some(body));
            }
            (None, _) => {}
        }
    }
    Ok(None)
}

fn parse(body: Vec<u8>) -> Incoming {
    let malformed = |id, error| Incoming::Malformed(Response::from_error(id, error));
    let Ok(mut message) = serde_json::from_slice::<Value>(&body).or_else(|_| mended(&body)) else {
        return malformed(Id::Null, Error::parse_error());
    };
    let id = message.get("id").and_then(|id| serde_json::from_value(id.clone()).ok());
    let Some(method) = message["method"].as_str().map(str::to_owned) else {
        let invalid = |_| malformed(id.unwrap_or(Id::Null), Error::invalid_request());
        return serde_json::from_value(message).map_or_else(invalid, Incoming::Response);
    };
    // The library drops these, but only a notification may go unanswered.
    if let Some(id) = id.clone().filter(|_| method.starts_with("$/")) {
        return malformed(id, Error::method_not_found());
    }
    let mut request = Request::build(method);
    if let Some(id) = id {
        request = request.id(id);
    }
    // Some clients send `null` or `{}` to the methods that take nothing.
    let takes_nothing = matches!(message["method"].as_str(), Some("shutdown" | "exit"));
    if !takes_nothing && !message["params"].is_null() {
        request = request.params(message["params"].take());
    }
    Incoming::Request(request.finish())
}

/// An editor's text can hold half of a surrogate pair, which no Rust string can. To drop its edit
/// would leave the two texts out of step, so another character of one unit takes its place.
fn mended(body: &[u8]) -> serde_json::Result<Value> {
    let escapes =
        Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("it is valid");
    let mend = |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
    serde_json::from_str(&escapes.replace_all(&String::from_utf8_lossy(body), mend))
}
