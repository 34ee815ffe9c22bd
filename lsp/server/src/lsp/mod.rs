//! The language server.
//!
//! The protocol runs on one thread, which never blocks. Edits apply in order on a second, which
//! hands a snapshot to a pool for each read. LLVM is waited for on the pool too, with no snapshot.

mod background;
mod convert;
mod files;
mod handlers;
mod hover;
mod language;
mod lenses;
mod peer;
mod server;
mod status;
mod views;

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::Notify;
use tower_lsp_server::LspService;

use self::server::Server;
use crate::settings::Settings;

/// Past this many unanswered requests the library stops reading, and edits would wait behind them.
const MOST_PENDING_REQUESTS: usize = 1 << 16;

/// How long answers may still take once the client has closed its end.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Ends the process: a thread that is blocked on standard input cannot be joined.
pub fn serve(settings: Settings) -> anyhow::Result<Infallible> {
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(tracing::Level::WARN).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let server = runtime.block_on(async {
        let (service, socket) = LspService::build(|client| Server::start(client, settings))
            .custom_method("lowerlens/view", Server::view)
            .custom_method("lowerlens/graph", Server::graph)
            .custom_method("lowerlens/passes", Server::passes)
            .custom_method("lowerlens/stages", Server::stages)
            .custom_method("lowerlens/status", Server::status)
            .custom_method("lowerlens/choose", Server::choose)
            .finish();
        let server = service.inner().clone();
        let closed = Arc::new(Notify::new());
        let input = Input { stdin: tokio::io::stdin(), closed: closed.clone() };
        let transport = tower_lsp_server::Server::new(input, tokio::io::stdout(), socket);
        tokio::select! {
            () = transport.concurrency_level(MOST_PENDING_REQUESTS).serve(service) => {}
            () = async { closed.notified().await; tokio::time::sleep(LAST_WORDS).await } => {}
        }
        server
    });
    server.remove_shown_files();
    std::process::exit(i32::from(!server.is_shut_down.load(Ordering::Relaxed)))
}

/// Standard input, which tells when it ends.
struct Input {
    stdin: tokio::io::Stdin,
    closed: Arc<Notify>,
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = Pin::new(&mut self.stdin).poll_read(context, buffer);
        if read.is_ready() && buffer.remaining() == room {
            self.closed.notify_one();
        }
        read
    }
}
