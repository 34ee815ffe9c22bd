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
mod lit;
mod occupancy;
mod peer;
mod server;
mod status;
mod transport;
mod views;

use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tower_lsp_server::LspService;

use self::server::Server;
use crate::settings::Settings;

/// Ends the process: a thread that is blocked on standard input cannot be joined.
pub fn serve(settings: Settings) -> anyhow::Result<Infallible> {
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(tracing::Level::WARN).init();
    // What a thread allocated stays with it, even when freed, until it works again or ends.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_secs(1))
        .on_thread_stop(|| mimalloc::collect(true))
        .build()?;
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
        tokio::select! {
            () = transport::serve(service, socket) => {}
            Ok(()) = told_to_end() => {}
        }
        server
    });
    lowerlens_llvm::lit::end_runs();
    lowerlens_llvm::kill_children();
    server.remove_shown_files();
    std::process::exit(i32::from(!server.is_shut_down.load(Ordering::Relaxed)))
}

#[cfg(unix)]
async fn told_to_end() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
        interrupt = tokio::signal::ctrl_c() => interrupt,
    }
}

#[cfg(not(unix))]
use tokio::signal::ctrl_c as told_to_end;
