//! Hovers, and the previews behind them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lowerlens_ide::Subject;
use lowerlens_ide::language::hover::{self, Description, Standing};
use lowerlens_ide::lowering::{self, Line, Progress};
use lowerlens_ide::markup::{self, Block};
use lowerlens_ide::stages::Plan;
use lowerlens_ir::preview::{NamedStage, Stage};
use lowerlens_llvm::{Passes, PassesJob};
use lowerlens_syntax::TextRange;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tower_lsp_server::gen_lsp_types::{Hover, HoverParams, MarkupContent, MarkupKind};
use tower_lsp_server::jsonrpc::Result;

use super::files::View;
use super::language::origin_link;
use super::server::{CancelOnDrop, Server, with_llvm};
use crate::lock;
use crate::toolchains::Llvm;

/// After this long a hover answers with what is ready.
const PATIENCE: Duration = Duration::from_millis(700);
const HISTORY_PATIENCE: Duration = Duration::from_millis(100);

type History = (PassesJob, watch::Sender<Option<Arc<Passes>>>);
type Stages = Vec<(NamedStage, Progress)>;

/// The previews of the function that the user is at. Dropping it ends those still running.
pub struct Focus {
    revision: u64,
    function: TextRange,
    llvm: Llvm,
    stages: watch::Receiver<Stages>,
    /// Listing the passes costs more than all else, so only a hover starts it.
    history: Mutex<Option<History>>,
    passes: watch::Receiver<Option<Arc<Passes>>>,
    running: CancelOnDrop,
}

impl Focus {
    /// The file's focus, moved to `function` if it was elsewhere.
    pub fn on(server: &Server, view: &View, function: Subject<'_>) -> Arc<Self> {
        let context = &view.context;
        let is_there =
            |it: &Arc<Self>| (it.revision, it.function) == (context.revision, function.range());
        if let Some(focus) = lock(&context.memory.focus).clone().filter(is_there) {
            return focus;
        }
        let groups = lowering::plans(function, &context.config);
        let waiting = groups
            .iter()
            .flatten()
            .filter_map(|plan| Some((name(plan)?, Progress::Running(plan.early()))));
        let (progress, stages) = watch::channel(waiting.collect::<Stages>());
        let running = CancelOnDrop::default();
        let first_line = function.extent().first_line();
        for group in groups {
            let (progress, cancel) = (progress.clone(), running.0.clone());
            let (server, context) = (server.clone(), context.clone());
            tokio::task::spawn_blocking(move || {
                for plan in group.iter().take_while(|_| !cancel.is_cancelled()) {
                    let answer = context.llvm.run(plan, &cancel);
                    if name(plan) == Some(NamedStage::Asm) && !cancel.is_cancelled() {
                        let failure = answer.as_ref().err().cloned();
                        tokio::spawn(server.clone().note_backend(
                            context.clone(),
                            first_line,
                            failure,
                        ));
                    }
                    progress.send_modify(|stages| {
                        if let Some((_, slot)) =
                            stages.iter_mut().find(|it| Some(it.0) == name(plan))
                        {
                            *slot = Progress::Done(answer);
                        }
                    });
                }
            });
        }
        let (listed, passes) = watch::channel(None);
        let job = lowering::history_job(function, &context.config);
        let history = Mutex::new(job.map(|job| (job, listed)));
        let (revision, function, llvm) = (context.revision, function.range(), context.llvm.clone());
        let focus = Arc::new(Self { revision, function, llvm, stages, history, passes, running });
        *lock(&context.memory.focus) = Some(focus.clone());
        focus
    }

    async fn sections(&self, mut line: Line) -> Result<Vec<Block>> {
        let deadline = Instant::now() + PATIENCE;
        // If it is late it goes on, and the next hover finds its result in the cache.
        let cost = line.cost.take().map(|plan| {
            let (llvm, cancel) = (self.llvm.clone(), self.running.0.clone());
            tokio::task::spawn_blocking(move || llvm.run(&plan, &cancel))
        });
        let mut stages = self.stages.clone();
        let is_done =
            |stages: &Stages| stages.iter().all(|(_, it)| matches!(it, Progress::Done(_)));
        let is_done = timeout_at(deadline, stages.wait_for(is_done)).await.is_ok();
        let history = lock(&self.history).take_if(|_| is_done);
        if let Some((job, listed)) = history {
            let (llvm, cancel) = (self.llvm.clone(), self.running.0.clone());
            let list =
                move || listed.send(llvm.runner().and_then(|it| it.passes(&job, &cancel)).ok());
            _ = timeout(HISTORY_PATIENCE, tokio::task::spawn_blocking(list)).await;
        }
        let (mut stages, passes) = (stages.borrow().clone(), self.passes.borrow().clone());
        if let Some(cost) = cost {
            let answer = timeout_at(deadline, cost).await.ok().and_then(|it| it.ok());
            stages.push((NamedStage::Cost, answer.map_or(Progress::Running(None), Progress::Done)));
        }
        with_llvm(move |_| lowering::sections(&line, stages, passes.as_deref())).await
    }
}

fn name(plan: &Plan) -> Option<NamedStage> {
    match plan.stage {
        Stage::Named(name) => Some(name),
        Stage::Pass(_) => None,
    }
}

impl Server {
    pub async fn hover_at(&self, params: HoverParams) -> Result<Option<Hover>> {
        let place = params.text_document_position_params;
        let server = self.clone();
        let found = self.read(&place.text_document.uri, move |view| {
            let positions = &view.context.positions;
            let at = positions.offset(place.position);
            // After an edit, the diagnostics are reading this item on another thread meanwhile.
            _ = view.snapshot.item_at(at).map(|item| item.outline());
            let mut description = hover::describe(&view.snapshot, at);
            if let Some(Description { blocks, origin: Some(origin), .. }) = &mut description {
                blocks.insert(0, origin_link(origin, &positions.uri));
            }
            let is_alone = description.as_ref().is_some_and(|it| it.standing == Standing::Alone);
            let line =
                if is_alone { None } else { Line::at(&view.snapshot, at, &view.context.config) };
            let lowering = line.map(|(function, line)| (Focus::on(&server, view, function), line));
            Ok((positions.clone(), description, lowering))
        });
        let (positions, description, lowering) = found.await?;
        let mut parts = Vec::new();
        if let Some((focus, line)) = lowering {
            parts.push((line.range, focus.sections(line).await?));
        }
        if let Some(Description { range, blocks, standing, .. }) = description {
            parts.insert(if standing == Standing::Last { parts.len() } else { 0 }, (range, blocks));
        }
        parts.retain(|(_, blocks)| !blocks.is_empty());
        // An editor keeps a hover while the pointer is in its range, so that is the narrower one.
        let range = parts.iter().map(|(range, _)| *range).min_by_key(|range| range.len());
        let range = range.map(|range| positions.range(range));
        let blocks = parts.into_iter().map(|(_, it)| it).collect::<Vec<_>>().join(&Block::Rule);
        Ok((!blocks.is_empty()).then(|| Hover { contents: self.markup(&blocks).into(), range }))
    }

    /// Clients that list no format get Markdown, which is readable as it is.
    pub fn markup(&self, blocks: &[Block]) -> MarkupContent {
        let offers = |format| self.peer().offers("/textDocument/hover/contentFormat", format);
        if offers("plaintext") && !offers("markdown") {
            MarkupContent { kind: MarkupKind::PlainText, value: markup::plain_text(blocks) }
        } else {
            MarkupContent { kind: MarkupKind::Markdown, value: markup::markdown(blocks) }
        }
    }
}
