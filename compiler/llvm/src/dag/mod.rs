//! The four DAG stages, from one run of the tap or of an `llc` that has assertions.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use lowerlens_ir::dag::{DagStage, Node, Trace};
use lowerlens_ir::preview::{Preview, Reason};
use lowerlens_syntax::{ItemKind, unescape};

use crate::code::Dialect;
use crate::memo::{Memo, Outcome};
use crate::session::{Session, joined};
use crate::{Cancel, Failure, Job, Key, Runner, Tool, complaint};

/// Adds the names of rules to a trace of LLVM's, given the AMD GPU's name.
pub type Explain = fn(&mut Trace, &str);

/// What instruction selection did with a job's subject.
pub struct Selection {
    pub trace: Trace,
    /// What stopped LLVM part of the way through.
    pub abort: Option<Failure>,
}

pub(crate) struct Selections {
    memo: Memo<Selection>,
    explain: Option<Explain>,
}

impl Selections {
    pub fn new(budget: usize) -> Self {
        let weigh = |selection: &Selection| {
            let blocks = selection.trace.blocks.iter();
            let graphs = blocks.flat_map(|block| block.stages.iter().chain([&block.history]));
            graphs.map(|dag| 2 * dag.created() * size_of::<Node>()).sum()
        };
        Self { memo: Memo::new(budget, weigh), explain: None }
    }
}

impl Runner {
    /// Has `explain` name the steps in the DAG stages' reasons, once for each run of LLVM.
    #[must_use]
    pub fn explaining_dags(mut self, explain: Explain) -> Self {
        self.selections.explain = Some(explain);
        self
    }

    /// The graphs behind a job for any DAG stage. It shares that job's process.
    pub fn selection(&self, job: &Job, cancel: &Cancel) -> Result<Arc<Selection>, Failure> {
        Session::drive(&self.tools(cancel)?, &job.plan, selection)
    }
}

/// The program that can print its DAG, and the flag that makes it.
fn reporter<'a>(session: &'a Session<'_>) -> Result<(&'a Tool, &'static str), Failure> {
    let llc = session.llc();
    if llc.build.has_assertions && !llc.is_tap {
        return Ok((llc, "-debug-only=isel-dump"));
    }
    let tap = session.tools.toolchain.tap().map_err(|missing| Failure {
        message: format!(
            "{} is a release build, which cannot print its SelectionDAG, and {}; an `llc` built \
             with assertions works too",
            llc.engine(),
            missing.message
        ),
        ..missing
    })?;
    Ok((tap, "-report-dag"))
}

/// The subject's name as LLVM prints it in a block's title, where a numbered function has none.
fn subject_name(session: &Session<'_>) -> Option<String> {
    let text = session.slice.focus.as_ref()?.name.as_text().unwrap_or_default();
    Some(String::from_utf8_lossy(&unescape(text)).into_owned())
}

fn selection(session: &Session<'_>) -> Outcome<Selection> {
    let (tool, flag) = reporter(session)?;
    let selecting = joined(
        &session.llc_args(),
        ["-global-isel=0", "-fast-isel=0", "-stop-after=finalize-isel", "-filetype=null"],
    );
    let mut args = joined(&selecting, [flag]);
    let name = subject_name(session);
    // Without neighbours the name is left out, so that a process started ahead fits any function.
    let functions = session.slice.parts.iter().filter(|part| part.kind == ItemKind::Function);
    let is_plain = |name: &&String| !name.is_empty() && !name.contains([',', '\0']);
    let filter = name.as_ref().filter(is_plain).filter(|_| functions.count() > 1);
    args.extend(filter.map(|name| format!("-filter-print-funcs={name}")));

    let (input, tools) = (session.tagged(tool.role), session.tools);
    let selections = &tools.runner.selections;
    let explain =
        selections.explain.filter(|_| session.target.is_amdgcn() && !session.options.text_only);
    let key = Key::of((tool.command_line(args.clone()), input, &name, explain.is_some()));
    selections.memo.get_or_compute(key, tools.cancel, || {
        let output = tools.exec(tool, &args, input)?;
        let abort = match complaint::failure(tool, &output) {
            Some(failure) if !failure.is_abort() => return Err(failure),
            Some(failure) if failure.line.is_none() => {
                Some(session.blamed(failure, tool, &selecting))
            }
            abort => abort,
        };
        let mut trace = Trace::parse(&output.stderr, |tag| tag.checked_sub(1));
        if let Some(prefix) = name.map(|name| format!("{name}:")) {
            let function = |title: &str| Some(title.split_once(" '")?.1.starts_with(&prefix));
            trace.blocks.retain(|block| function(&block.title) == Some(true));
            if trace.blocks.is_empty() {
                abort.clone().map_or(Ok(()), Err)?;
                // No function is in an empty text, so this words the reason why there is no code.
                session.subject_of(Dialect::Mir, "", &output.stderr)?;
            }
        }
        if let Some(explain) = explain {
            explain(&mut trace, session.target.cpu.as_deref().unwrap_or_default());
        }
        Ok(Selection { trace, abort })
    })
}

pub(crate) fn preview(session: &Session<'_>, stage: DagStage) -> Result<Preview, Failure> {
    let (selection, (tool, _)) = (selection(session)?, reporter(session)?);
    let mut preview = selection.trace.preview(stage, tool.engine(), session.target.to_string());
    preview.notes.clone_from(&session.notes);
    let (llc, own) = (&session.llc().build.version.text, &tool.build.version.text);
    if llc != own {
        preview.notes.push(format!(
            "This DAG is LLVM {own}'s, from the tap. Your `llc` is {llc}, and may differ."
        ));
    }
    let mut args = session.llc_args().into_iter();
    let selector = args.rfind(|flag| flag.split('=').next() == Some("-global-isel"));
    if selector.is_some_and(|flag| !flag.ends_with("=0") && !flag.ends_with("=false")) {
        preview.notes.push("GlobalISel builds no DAG, so this is `-global-isel=0`.".to_owned());
    }
    if let Some(abort) = &selection.abort {
        if selection.trace.graphs(stage).next().is_none() {
            return Err(abort.clone());
        }
        preview.notes.push(format!("{}. The blocks after that are missing.", abort.message));
        if stage == DagStage::Legal {
            let text = abort.message.clone();
            let reason = |source| Reason { source, text, figure: Vec::new(), blame: None };
            preview.reasons.extend(abort.line.map(reason));
        }
    }
    Ok(preview)
}
