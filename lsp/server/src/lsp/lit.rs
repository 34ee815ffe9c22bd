//! Running a lit test and updating its checks. Both need a command and a trusted workspace.

use std::path::PathBuf;
use std::sync::Arc;

use lowerlens_ide::Subject;
use lowerlens_ide::lit::{self, Action, Finding, Lens, Results};
use lowerlens_llvm::lit::{Outcome, Report, Test, Updater};
use lowerlens_llvm::{Failure, FailureKind};
use lowerlens_syntax::{Source, TextRange};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error, Result};

use super::background::diagnostic;
use super::convert::{Positions, file_path};
use super::files::{Context, Memory, View};
use super::language::parse;
use super::server::{CancelOnDrop, Server, refusal, with_llvm};
use crate::lock;

pub const TEST_COMMAND: &str = "lowerlens.test";
pub const OUTPUT_COMMAND: &str = "lowerlens.testOutput";
pub const UPDATE_COMMAND: &str = "lowerlens.updateChecks";

const UNTRUSTED: &str = "a test starts whatever programs it names, so this needs a trusted \
    workspace: trust the folder in VS Code, use `:Lowerlens trust` in Neovim, or else set `trusted`";

/// What has been run of one file.
#[derive(Default)]
pub struct Tests {
    results: Results,
    /// The files that hold the output of failed RUN lines, by the lines' numbers.
    outputs: FxHashMap<usize, Uri>,
    /// A newer run, or the file's closing, drops it and so ends its processes.
    running: Option<(Action, CancelOnDrop)>,
}

#[derive(Deserialize)]
struct Choice {
    uri: Uri,
    run: Option<usize>,
}

#[derive(Deserialize)]
struct Update {
    uri: Uri,
    function: Option<String>,
}

fn command(title: String, name: &str, argument: Value) -> Command {
    Command { title, tooltip: None, command: name.into(), arguments: Some(vec![argument]) }
}

pub fn lenses(View { snapshot, context, .. }: &View) -> Vec<CodeLens> {
    let Context { positions, revision, is_trusted, .. } = context;
    let runs = lit::script(snapshot).runs;
    let tests = lock(&context.memory.tests);
    let mut lenses = tests.results.lenses(&runs, *revision, tests.running.as_ref().map(|it| it.0));
    if !is_trusted {
        lenses.truncate(1);
        lenses.iter_mut().for_each(|it| it.title = "Run test (needs a trusted workspace)".into());
    }
    let convert = |Lens { line, title, action }| {
        let (name, run) = match action {
            Action::Run(only) => (TEST_COMMAND, only),
            Action::ShowOutput(number) => (OUTPUT_COMMAND, Some(number)),
        };
        CodeLens {
            range: positions.range(positions.text.line_range(line)),
            command: Some(command(title, name, json!({ "uri": positions.uri, "run": run }))),
            data: None,
        }
    };
    lenses.into_iter().map(convert).collect()
}

pub fn diagnostics(Context { positions, revision, memory, .. }: &Context) -> Vec<Diagnostic> {
    let tests = lock(&memory.tests);
    let convert = |Finding { problem, output }| {
        let related = output.and_then(|(number, line)| {
            let start = Position::new(line, 0);
            let location =
                Location::new(tests.outputs.get(&number)?.clone(), Range::new(start, start));
            let message = format!("the output of RUN line {number}");
            Some(vec![DiagnosticRelatedInformation { location, message }])
        });
        Diagnostic { related_information: related, ..diagnostic(positions, &problem) }
    };
    tests.results.findings(&positions.text, *revision).into_iter().map(convert).collect()
}

/// The actions that update the checks of the function at `line`, and of the file.
pub fn update_actions(view: &View, line: u32) -> Vec<CodeAction> {
    let Ok(Updater { name, .. }) = updater(&view.context) else { return Vec::new() };
    let action = |function: Option<String>| {
        let scope =
            function.as_ref().map_or("all checks".into(), |it| format!("the checks of @{it}"));
        let title = format!("Update {scope} with {name}");
        let argument = json!({ "uri": view.context.positions.uri, "function": function });
        CodeAction {
            command: Some(command(title.clone(), UPDATE_COMMAND, argument)),
            kind: Some(CodeActionKind::RefactorRewrite),
            title,
            ..Default::default()
        }
    };
    let function = Subject::at_line(&view.snapshot, line).and_then(|it| it.extent().name);
    function.map(Some).into_iter().chain([None]).map(action).collect()
}

/// The only way to a test's path, so that nothing starts without trust.
fn trusted_path(context: &Context) -> Result<PathBuf> {
    if !context.is_trusted {
        return Err(refusal(UNTRUSTED));
    }
    file_path(&context.positions.uri)
        .ok_or_else(|| refusal("a test needs a folder for `%S`; save the file first"))
}

fn updater(context: &Context) -> Result<Updater> {
    let (path, text) = (trusted_path(context)?, &context.positions.text);
    Updater::find(&text.slice(text.line_range(0)), &path).ok_or_else(|| {
        refusal("the first line names no `update_*_test_checks.py` of a checkout around this file")
    })
}

fn whole_text(positions: &Positions) -> String {
    positions.text.slice(TextRange::up_to(positions.text.end()))
}

fn refused(failure: Failure) -> Error {
    match failure.kind {
        FailureKind::Cancelled => Error::request_cancelled(),
        _ => refusal(failure.message),
    }
}

impl Server {
    /// Answers with lit's result code when the run has ended.
    pub async fn test(&self, argument: Value) -> Result<Option<Value>> {
        let Choice { uri, run: only } = parse(argument)?;
        let context = self.read(&uri, |view| Ok(view.context.clone())).await?;
        let path = trusted_path(&context)?;
        let Context { positions, revision, llvm, memory, .. } = context;
        // The request ends the run if it is cancelled, and the file if it is closed.
        let request = CancelOnDrop::default();
        let cancel = request.0.clone();
        lock(&memory.tests).running = Some((Action::Run(only), CancelOnDrop(cancel.clone())));
        let (server, weak) = (self.clone(), Arc::downgrade(&memory));
        drop(memory);
        tokio::spawn(self.clone().refresh_client());
        let run = move || {
            let test = Test { text: whole_text(&positions), path, only };
            let report = llvm.runner().and_then(|runner| runner.test(&test, &cancel));
            let Some(memory) = weak.upgrade() else { return Err(Error::request_cancelled()) };
            // The run that is noted may be a newer one, which is not cancelled.
            cancel.cancel();
            lock(&memory.tests).running.take_if(|(_, it)| it.0.is_cancelled());
            let outcome = report.map_err(refused).map(|report| {
                let outcome = report.outcome;
                server.record(&memory, report, only, revision);
                outcome
            });
            tokio::spawn(server.clone().refresh_client());
            outcome
        };
        let outcome = with_llvm(move |_| run()).await??;
        // If an edit came first, the results are stale and its own diagnostics follow.
        _ = self.diagnose(&uri, None).await;
        Ok(Some(json!({ "outcome": outcome.code() })))
    }

    fn record(&self, memory: &Memory, report: Report, only: Option<usize>, revision: u64) {
        let failed = report.runs.iter().filter(|it| it.outcome != Outcome::Pass);
        let written: Vec<_> = failed
            .filter_map(|it| {
                let number = it.run.number;
                Some((number, self.write_shown(&format!("run{number}"), ".txt", &it.output).ok()?))
            })
            .collect();
        let mut tests = lock(&memory.tests);
        tests.results.record(report, only, revision);
        for (number, uri) in written {
            if let Some(old) = tests.outputs.insert(number, uri).as_ref().and_then(file_path) {
                _ = std::fs::remove_file(old);
            }
        }
    }

    /// Gives what a RUN line last printed, and has the client open a file that holds it.
    pub async fn test_output(&self, argument: Value) -> Result<Option<Value>> {
        let Choice { uri, run } = parse(argument)?;
        let (number, server) = (run.unwrap_or(1), self.clone());
        self.read(&uri, move |view| {
            let text = lock(&view.context.memory.tests).results.output(number).map(String::from);
            let text = text.ok_or_else(|| refusal(format!("RUN line {number} has not run yet")))?;
            server.show_file(Some(&format!("run{number}")), ".txt", &text)?;
            Ok(Some(json!({ "text": text })))
        })
        .await
    }

    /// Answers whether there was anything to change. The change itself goes through the client.
    pub async fn update_checks(&self, argument: Value) -> Result<Option<Value>> {
        let Update { uri, function } = parse(argument)?;
        let planned = self.read(&uri, move |View { snapshot, context, .. }| {
            let subject = match &function {
                Some(name) => Subject::named(snapshot, name),
                None => Subject::file(snapshot),
            };
            let subject = subject.ok_or_else(Error::content_modified)?;
            let function = function.map(|name| (name, subject.range()));
            Ok((updater(context)?, context.clone(), subject.module.language(), function))
        });
        let (updater, context, language, function) = planned.await?;
        let (positions, llvm) = (context.positions.clone(), context.llvm.clone());
        let edit = with_llvm(move |cancel| {
            let text = whole_text(&positions);
            let updated = llvm.runner().and_then(|it| it.update_checks(&updater, &text, cancel));
            let function = function.as_ref().map(|(name, range)| (&**name, *range));
            lit::update(&positions.text, language, &updated.map_err(refused)?, function)
                .map_err(refusal)
        });
        let edit = edit.await??;
        let (client, changed) = (self.client.clone(), edit.is_some());
        if let Some(edit) = edit {
            let version = self.read(&uri, |view| Ok(view.context.positions.version)).await;
            if version != Ok(context.positions.version) {
                return Err(refusal("the file changed while the script ran; try again"));
            }
            let edit = self.workspace_edit(vec![edit], &context.positions);
            tokio::spawn(async move { client.apply_edit(edit).await });
        } else {
            let message = "lowerlens: the checks are up to date";
            tokio::spawn(async move { client.show_message(MessageType::Info, message).await });
        }
        Ok(Some(json!({ "changed": changed })))
    }
}
