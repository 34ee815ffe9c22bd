//! What all handlers share, and how they reach the open files in the order of the client's messages.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use lowerlens_ide::Extent;
use lowerlens_llvm::{Cancel, Failure, FailureKind};
use rustc_hash::FxHashSet;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tower_lsp_server::Client;
use tower_lsp_server::gen_lsp_types::{MessageType, Uri};
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};

use super::files::{Files, View};
use super::peer::Peer;
use crate::lock;
use crate::settings::Settings;
use crate::toolchains::Toolchains;

/// LSP's `RequestFailed`: the request was right, and its message is for the user.
const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

type Change = Box<dyn FnOnce(&mut Files) + Send>;

#[derive(Clone)]
pub struct Server(Arc<Shared>);

pub struct Shared {
    pub client: Client,
    pub toolchains: Toolchains,
    /// For LLVM runs that nobody is looking at yet, such as those behind a file's lenses.
    pub spare_core: Semaphore,
    pub is_shut_down: AtomicBool,
    /// Where stages are written for clients that have no side views.
    pub shown_files: Mutex<Option<tempfile::TempDir>>,
    peer: OnceLock<Peer>,
    queue: mpsc::Sender<Change>,
    said: Mutex<FxHashSet<String>>,
}

impl Deref for Server {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Server {
    pub fn start(client: Client, settings: Settings) -> Self {
        let (queue, changes) = mpsc::channel::<Change>();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let server = Self(Arc::new(Shared {
            client,
            toolchains: Toolchains::default(),
            spare_core: Semaphore::new(cores.div_ceil(2)),
            is_shut_down: AtomicBool::new(false),
            shown_files: Mutex::default(),
            peer: OnceLock::new(),
            queue,
            said: Mutex::default(),
        }));
        let mut files = Files::new(server.clone(), settings);
        let runtime = Handle::current();
        std::thread::spawn(move || {
            let _entered = runtime.enter();
            for change in changes {
                // The panic's message goes to standard error, and its request gets an error.
                _ = catch_unwind(AssertUnwindSafe(|| change(&mut files)));
            }
        });
        server
    }

    pub fn peer(&self) -> &Peer {
        self.peer.get_or_init(Peer::default)
    }

    pub fn meet(&self, peer: Peer) {
        self.peer.get_or_init(|| peer);
    }

    /// Runs `change` after all that was queued before it. Handlers run concurrently, so each
    /// queues before its first `await`.
    pub fn queue(&self, change: impl FnOnce(&mut Files) + Send + 'static) {
        _ = self.queue.send(Box::new(change));
    }

    /// Runs `read` on the pool, on a file as the edits so far have left it.
    pub fn read<T: Send + 'static, R: FnOnce(&View) -> Result<T> + Send + 'static>(
        &self,
        uri: &Uri,
        read: R,
    ) -> impl Future<Output = Result<T>> + use<T, R> {
        let uri = uri.clone();
        self.read_with(
            move |files| files.view(&uri),
            |view| view.snapshot.unless_edited(|| read(view)).ok()?.into(),
        )
    }

    /// As [`Server::read`], on every open file.
    pub fn read_all<T: Send + 'static, R: Fn(&View) -> T + Send + 'static>(
        &self,
        read: R,
    ) -> impl Future<Output = Result<Vec<T>>> + use<T, R> {
        self.read_with(
            |files| Ok(files.views()),
            move |views| {
                views
                    .iter()
                    .map(|view| view.snapshot.unless_edited(|| read(view)).ok())
                    .collect::<Option<_>>()
                    .map(Ok)
            },
        )
    }

    /// `read` gives nothing if an edit cancelled it.
    fn read_with<V: Send + 'static, T: Send + 'static, G, R>(
        &self,
        get: G,
        read: R,
    ) -> impl Future<Output = Result<T>> + use<V, T, G, R>
    where
        G: FnOnce(&Files) -> Result<V> + Send + 'static,
        R: FnOnce(&V) -> Option<Result<T>> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.queue(move |files| {
            let views = get(files);
            tokio::task::spawn_blocking(move || {
                if !reply.is_closed() {
                    let result = views
                        .and_then(|views| read(&views).unwrap_or(Err(Error::content_modified())));
                    _ = reply.send(result);
                }
            });
        });
        async { answer.await.unwrap_or_else(|_| Err(bug())) }
    }

    /// Tells the user something, unless it was said before.
    pub fn say_once(&self, message: String) {
        if lock(&self.said).insert(message.clone()) {
            let client = self.client.clone();
            let message = format!("lowerlens: {}", without_links(&message));
            tokio::spawn(async move { client.show_message(MessageType::Warning, message).await });
        }
    }

    pub fn remove_shown_files(&self) {
        lock(&self.shown_files).take();
    }
}

/// Runs `work` on the pool. Dropping the future ends the processes that it started.
pub async fn with_llvm<T: Send + 'static>(
    work: impl FnOnce(&Cancel) -> T + Send + 'static,
) -> Result<T> {
    let guard = CancelOnDrop::default();
    let cancel = guard.0.clone();
    tokio::task::spawn_blocking(move || work(&cancel)).await.map_err(|_| bug())
}

#[derive(Default)]
pub struct CancelOnDrop(pub Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// An error whose message is for the user.
pub fn refusal(message: impl AsRef<str>) -> Error {
    Error { code: REQUEST_FAILED, message: without_links(message.as_ref()).into(), data: None }
}

pub fn failed(failure: &Failure, subject: &Extent) -> Error {
    match (failure.kind, failure.line) {
        (FailureKind::Cancelled, _) => Error::request_cancelled(),
        (_, Some(line)) => refusal(format!("line {}: {failure}", subject.line_number(line))),
        (_, None) => refusal(&failure.message),
    }
}

/// VS Code makes `[text](target)` a link even in a notification, and messages quote the file.
fn without_links(message: &str) -> String {
    message.replace("](", "] (")
}

fn bug() -> Error {
    let message = "lowerlens has a bug that this request ran into; its log says where".into();
    Error { code: ErrorCode::InternalError, message, data: None }
}
