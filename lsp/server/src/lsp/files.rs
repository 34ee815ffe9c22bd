//! The open files and the settings. Only the edit thread has them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lowerlens_db::{Document, Snapshot, TooLarge};
use lowerlens_ide::stages::Config;
use lowerlens_ide::verdicts::Verdicts;
use lowerlens_syntax::{Language, TextRange, TextSize, offset};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tower_lsp_server::gen_lsp_types::{
    Diagnostic, TextDocumentContentChangeEvent as Change, TextDocumentItem, Uri,
};
use tower_lsp_server::jsonrpc::Result;

use super::background::{self, Cause};
use super::convert::{self, Positions};
use super::hover::Focus;
use super::lenses::Saved;
use super::lit::Tests;
use super::server::{Server, refusal};
use crate::lock;
use crate::settings::{Settings, TargetChoice};
use crate::toolchains::Llvm;

/// How many of the latest edits LLVM looks at in a module too large to check whole.
const MOST_UNCHECKED_EDITS: usize = 8;

pub struct Files {
    server: Server,
    settings: Layers,
    open: HashMap<Uri, File>,
    /// Counts every change to a text, a setting or a toolchain.
    clock: u64,
    diagnostics: mpsc::UnboundedSender<(Uri, Vec<Diagnostic>, Option<i32>)>,
}

struct Layers {
    command_line: Settings,
    initial: serde_json::Value,
    current: Settings,
    chosen_llvm: Option<PathBuf>,
}

struct File {
    document: Document,
    version: i32,
    revision: u64,
    choice: Option<TargetChoice>,
    memory: Arc<Memory>,
    saved: Arc<Saved>,
    /// Where the edits are that LLVM has not seen, the latest last.
    unchecked: Vec<TextSize>,
    awaits_whole_check: bool,
    background: Option<AbortHandle>,
}

/// What is known about a file under one set of settings.
#[derive(Default)]
pub struct Memory {
    pub verdicts: Mutex<Arc<Verdicts>>,
    pub focus: Mutex<Option<Arc<Focus>>>,
    pub tests: Mutex<Tests>,
}

/// A file at one moment. Its snapshot keeps the next edit waiting.
pub struct View {
    pub snapshot: Snapshot,
    pub context: Context,
    pub unchecked: Vec<TextSize>,
    pub awaits_whole_check: bool,
}

/// The part of a view that may be held while LLVM runs.
#[derive(Clone)]
pub struct Context {
    pub positions: Positions,
    pub revision: u64,
    pub config: Config,
    pub is_trusted: bool,
    pub llvm: Llvm,
    pub memory: Arc<Memory>,
    pub saved: Arc<Saved>,
}

impl Files {
    pub fn new(server: Server, command_line: Settings) -> Self {
        // One sender, so that an older text's diagnostics cannot overtake a newer one's.
        let (diagnostics, mut outbox) = mpsc::unbounded_channel();
        let client = server.client.clone();
        tokio::spawn(async move {
            while let Some((uri, diagnostics, version)) = outbox.recv().await {
                client.publish_diagnostics(uri, diagnostics, version).await;
            }
        });
        let current = command_line.clone();
        let settings = Layers { command_line, initial: ().into(), current, chosen_llvm: None };
        Self { server, settings, open: HashMap::new(), clock: 0, diagnostics }
    }

    pub fn view(&self, uri: &Uri) -> Result<View> {
        let file = self.open.get(uri).ok_or_else(|| refusal(format!("{uri} is not open")))?;
        let settings = &self.settings.current;
        let positions = Positions {
            uri: uri.clone(),
            version: file.version,
            text: file.document.text().clone(),
            encoding: self.server.peer().encoding,
        };
        let context = Context {
            positions,
            revision: file.revision,
            config: settings.config(file.choice.as_ref().unwrap_or(&settings.target)),
            is_trusted: settings.trusted,
            llvm: self.llvm(),
            memory: file.memory.clone(),
            saved: file.saved.clone(),
        };
        let (unchecked, awaits_whole_check) = (file.unchecked.clone(), file.awaits_whole_check);
        Ok(View { snapshot: file.document.snapshot(), context, unchecked, awaits_whole_check })
    }

    pub fn views(&self) -> Vec<View> {
        self.open.keys().filter_map(|uri| self.view(uri).ok()).collect()
    }

    pub fn llvm(&self) -> Llvm {
        let Layers { chosen_llvm, current, .. } = &self.settings;
        self.server.toolchains.get(chosen_llvm.clone().or(current.llvm.clone()))
    }

    pub fn open(&mut self, item: TextDocumentItem) {
        let language = match serde_json::to_value(&item.language_id).unwrap_or_default().as_str() {
            Some("llvm-mir" | "mir") => Language::Mir,
            _ => Language::of_path(Path::new(item.uri.as_ref()))
                .unwrap_or_else(|| Language::of_text(&item.text)),
        };
        let file = Document::new(&item.text, language).map(|document| File {
            saved: Arc::new(Saved::new(item.version, document.text().clone())),
            document,
            version: item.version,
            revision: 0,
            choice: None,
            memory: Arc::default(),
            unchecked: Vec::new(),
            awaits_whole_check: true,
            background: None,
        });
        self.keep(item.uri, file, Cause::Opened);
    }

    /// The file is out of the table meanwhile, so that a panic leaves no half-applied edit in it.
    pub fn change(&mut self, uri: Uri, version: i32, changes: Vec<Change>) {
        let Some(mut file) = self.open.remove(&uri) else { return };
        file.version = version;
        let encoding = self.server.peer().encoding;
        let applied = changes.into_iter().try_for_each(|change| {
            let text = file.document.text();
            match change {
                Change::TextDocumentContentChangePartial(change) => {
                    file.edit(convert::text_range(text, change.range, encoding), &change.text)
                }
                Change::TextDocumentContentChangeWholeDocument(change) => {
                    let (range, new) = text.difference(&change.text);
                    file.edit(range, new)
                }
            }
        });
        self.keep(uri, applied.map(|()| file), Cause::Edited);
    }

    pub fn save(&mut self, uri: Uri) {
        if let Some(file) = self.open.get_mut(&uri) {
            file.awaits_whole_check = true;
            file.saved = Arc::new(Saved::new(file.version, file.document.text().clone()));
            file.restart(&self.server, uri, Cause::Saved);
            tokio::spawn(self.server.clone().refresh_lenses());
        }
    }

    pub fn close(&mut self, uri: Uri) {
        self.open.remove(&uri);
        // Each thread gives back its own part of what the file held.
        rayon::spawn_broadcast(|_| mimalloc::collect(true));
        mimalloc::collect(true);
        _ = self.diagnostics.send((uri, Vec::new(), None));
    }

    fn keep(&mut self, uri: Uri, file: std::result::Result<File, TooLarge>, cause: Cause) {
        match file {
            Ok(mut file) => {
                self.clock += 1;
                file.revision = self.clock;
                lock(&file.memory.focus).take();
                file.restart(&self.server, uri.clone(), cause);
                self.open.insert(uri, file);
            }
            Err(too_large) => {
                self.server.say_once(format!("{uri}: {too_large}"));
                self.close(uri);
            }
        }
    }

    /// Publishes them, unless the file has changed since.
    pub fn publish(&self, context: &Context, diagnostics: Vec<Diagnostic>) {
        let Positions { uri, version, .. } = &context.positions;
        if self.open.get(uri).is_some_and(|file| file.revision == context.revision) {
            _ = self.diagnostics.send((uri.clone(), diagnostics, Some(*version)));
        }
    }

    pub fn mark_checked(&mut self, context: &Context, awaits_whole_check: bool) {
        let file = self.open.get_mut(&context.positions.uri);
        if let Some(file) = file.filter(|file| file.revision == context.revision) {
            file.unchecked.clear();
            file.awaits_whole_check = awaits_whole_check;
        }
    }

    pub fn initialize(&mut self, options: serde_json::Value) {
        self.settings.initial = options;
        self.apply(&().into());
    }

    pub fn configure(&mut self, section: &serde_json::Value) {
        if self.apply(section) {
            self.start_over(None);
        }
    }

    /// Tells whether anything changed.
    fn apply(&mut self, section: &serde_json::Value) -> bool {
        let Layers { command_line, initial, current, .. } = &mut self.settings;
        match command_line.overridden([&*initial, section]) {
            Ok(settings) => std::mem::replace(current, settings) != *current,
            Err(error) => {
                self.server.say_once(format!("the settings are ignored: {error}"));
                false
            }
        }
    }

    pub fn choose(&mut self, uri: Uri, choice: Option<TargetChoice>, llvm: Option<PathBuf>) {
        if let Some((file, choice)) = self.open.get_mut(&uri).zip(choice) {
            file.choice = Some(choice);
        }
        let only = llvm.is_none().then_some(uri);
        self.settings.chosen_llvm = llvm.or(self.settings.chosen_llvm.take());
        self.start_over(only);
    }

    /// Forgets what LLVM said, about one file or all.
    pub fn start_over(&mut self, only: Option<Uri>) {
        let uris: Vec<_> =
            only.map_or_else(|| self.open.keys().cloned().collect(), |uri| vec![uri]);
        for uri in uris {
            if let Some(mut file) = self.open.remove(&uri) {
                lock(&file.memory.focus).take();
                file.memory = Arc::default();
                file.saved = Arc::new(Saved::new(file.saved.version, file.saved.text.clone()));
                file.awaits_whole_check = true;
                self.keep(uri, Ok(file), Cause::Opened);
            }
        }
        tokio::spawn(self.server.clone().refresh_client());
    }
}

impl File {
    fn edit(&mut self, range: TextRange, text: &str) -> std::result::Result<(), TooLarge> {
        self.document.edit(range, text)?;
        let line = |at| self.document.text().line_of(at);
        self.unchecked.retain_mut(|at| {
            if *at > range.start() {
                *at = (*at).max(range.end()) - range.len() + offset(text.len());
            }
            line(*at) != line(range.start())
        });
        self.unchecked.push(range.start());
        self.unchecked.drain(..self.unchecked.len().saturating_sub(MOST_UNCHECKED_EDITS));
        Ok(())
    }

    fn restart(&mut self, server: &Server, uri: Uri, cause: Cause) {
        let task = tokio::spawn(background::follow(server.clone(), uri, cause));
        self.background.replace(task.abort_handle()).inspect(AbortHandle::abort);
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.background.iter().for_each(AbortHandle::abort);
        lock(&self.memory.focus).take();
    }
}
