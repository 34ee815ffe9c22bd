//! What follows a change to a file: our diagnostics at once, and after a pause LLVM's verdict and
//! the previews of the function being edited. The next change drops whatever is left of it.

use std::sync::Arc;
use std::time::Duration;

use lowerlens_ide::Subject;
use lowerlens_ide::diagnostics::{Problem, problems};
use lowerlens_ide::stages::EngineChoice;
use lowerlens_ide::verdicts::Question;
use lowerlens_llvm::{Failure, FailureKind};
use lowerlens_syntax::Severity;
use tower_lsp_server::gen_lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Uri,
};
use tower_lsp_server::jsonrpc::{Error, Result};

use super::convert::Positions;
use super::files::{Context, View};
use super::hover::Focus;
use super::lit;
use super::server::{Server, with_llvm};
use crate::lock;

/// Longer than the gap between two keys of one word.
const TYPING_PAUSE: Duration = Duration::from_millis(250);
/// Before LLVM reads the whole of a large file again.
const THINKING_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Opened,
    Edited,
    Saved,
}

pub async fn follow(server: Server, uri: Uri, cause: Cause) -> Result<()> {
    let (context, mut shown) = server.diagnose(&uri, None).await?;
    if cause == Cause::Edited {
        tokio::time::sleep(TYPING_PAUSE).await;
    }
    let edited = server.read(&uri, |view| Ok(view.unchecked.last().copied())).await?;
    let mut awaits_whole_check = false;
    if context.config.engine != EngineChoice::Builtin {
        awaits_whole_check = server.ask_llvm(&context, cause == Cause::Edited).await?;
        shown = server.diagnose(&uri, Some(shown)).await?.1;
    }
    // A hover is likeliest where the user types, or in a file's only function.
    let starter = server.clone();
    let ahead = move |view: &View| {
        let mut functions = Subject::functions(&view.snapshot);
        let function = match edited {
            Some(at) => Subject::of_item(view.snapshot.item_at(at)?)?,
            None => functions.next().filter(|_| functions.next().is_none())?,
        };
        let (item, _) = function.function?;
        let is_wanted = lock(&view.context.memory.focus).is_none();
        (is_wanted && item.first_error().is_none()).then_some(())?;
        Some(Focus::on(&starter, view, function))
    };
    server.read(&uri, move |view| Ok(ahead(view))).await?;
    if awaits_whole_check {
        tokio::time::sleep(THINKING_PAUSE).await;
        server.ask_llvm(&context, false).await?;
        server.diagnose(&uri, Some(shown)).await?;
    }
    Ok(())
}

impl Server {
    /// Publishes a file's diagnostics, unless they are those already `shown`.
    pub async fn diagnose(
        &self,
        uri: &Uri,
        shown: Option<Vec<Problem>>,
    ) -> Result<(Context, Vec<Problem>)> {
        let server = self.clone();
        let diagnose = move |View { snapshot, context, .. }: &View| {
            let verdicts = lock(&context.memory.verdicts).clone();
            let problems = problems(snapshot, &verdicts);
            if shown.as_ref() != Some(&problems) {
                let mut diagnostics: Vec<_> =
                    problems.iter().map(|it| diagnostic(&context.positions, it)).collect();
                let context = context.clone();
                server.queue(move |files| {
                    // Only now, so that no slower read takes back a test's newer results.
                    diagnostics.extend(lit::diagnostics(&context));
                    files.publish(&context, diagnostics);
                });
            }
            Ok((context.clone(), problems))
        };
        self.read(uri, diagnose).await
    }

    /// Tells whether a part of the file is still unchecked.
    async fn ask_llvm(&self, context: &Context, only_edits: bool) -> Result<bool> {
        let questions = self.read_unchanged(context, move |view| {
            let (snapshot, options) = (&view.snapshot, &view.context.config.options);
            match only_edits
                .then(|| Question::about_edits(snapshot, options, &view.unchecked))
                .flatten()
            {
                Some((questions, is_complete)) => {
                    (questions, view.awaits_whole_check || !is_complete)
                }
                None => (Question::about_all(snapshot, options), false),
            }
        });
        let ((questions, awaits_whole_check), llvm) = (questions.await?, context.llvm.clone());
        let (answers, failure) = with_llvm(move |cancel| llvm.ask(questions, cancel)).await?;
        match failure {
            Some(failure) if failure.kind == FailureKind::NoToolchain => {
                self.say_once(failure.message)
            }
            // An error elsewhere has its own diagnostic.
            Some(failure)
                if !matches!(failure.kind, FailureKind::Rejected | FailureKind::Cancelled) =>
            {
                self.say_once(format!("only the built-in checks ran: {failure}"));
            }
            _ => {}
        }
        let recorded = self.read_unchanged(context, move |View { snapshot, context, .. }| {
            Arc::make_mut(&mut lock(&context.memory.verdicts)).record(snapshot, &answers);
        });
        recorded.await?;
        let context = context.clone();
        self.queue(move |files| files.mark_checked(&context, awaits_whole_check));
        Ok(awaits_whole_check)
    }

    /// Shows or clears what stops `llc` on the function that starts on `first_line`.
    pub async fn note_backend(
        self,
        context: Context,
        first_line: u32,
        failure: Option<Failure>,
    ) -> Result<()> {
        let is_news = self.read_unchanged(&context, move |View { snapshot, context, .. }| {
            snapshot.item_at_line(first_line).is_some_and(|function| {
                Arc::make_mut(&mut lock(&context.memory.verdicts)).record_backend(
                    function,
                    failure.as_ref(),
                    &context.config.options,
                )
            })
        });
        if is_news.await? {
            self.diagnose(&context.positions.uri, None).await?;
        }
        Ok(())
    }

    /// Reads a file again, if it is still as `context` saw it.
    async fn read_unchanged<T: Send + 'static>(
        &self,
        context: &Context,
        read: impl FnOnce(&View) -> T + Send + 'static,
    ) -> Result<T> {
        let revision = context.revision;
        let read = move |view: &View| (view.context.revision == revision).then(|| read(view));
        self.read(&context.positions.uri, |view| read(view).ok_or_else(Error::content_modified))
            .await
    }
}

pub fn diagnostic(positions: &Positions, problem: &Problem) -> Diagnostic {
    let related = problem.related.iter().map(|(range, message)| DiagnosticRelatedInformation {
        location: positions.location(*range),
        message: message.clone(),
    });
    Diagnostic {
        range: positions.range(problem.range),
        severity: Some(match problem.severity {
            Severity::Error => DiagnosticSeverity::Error,
            Severity::Warning => DiagnosticSeverity::Warning,
            Severity::Note => DiagnosticSeverity::Information,
        }),
        code: Some(problem.code.0.to_owned().into()),
        code_description: None,
        source: Some("lowerlens".into()),
        message: problem.message.clone().into(),
        tags: None,
        related_information: (!problem.related.is_empty()).then(|| related.collect()),
        data: None,
    }
}
