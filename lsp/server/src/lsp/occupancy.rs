//! The occupancy report as a side view, with its marks in the source and its trials' edits.

use lowerlens_ide::Subject;
use lowerlens_ide::language::actions::set_attributes;
use lowerlens_ide::markup::Syntax;
use lowerlens_ide::occupancy::{self, Plan, TITLE, Trial};
use serde::Serialize;
use tower_lsp_server::gen_lsp_types::WorkspaceEdit;
use tower_lsp_server::jsonrpc::{Error, Result};

use super::files::View;
use super::server::{Server, failed, refusal, with_llvm};
use super::views::{Place, Shown, Text};
use crate::study;

/// What this view has that a stage's lacks.
#[derive(Serialize)]
pub struct Extras {
    marks: Vec<(u32, String, &'static str)>,
    peak: Option<u32>,
    suggestions: Vec<String>,
    actions: Vec<Action>,
}

#[derive(Serialize)]
struct Action {
    title: String,
    edit: WorkspaceEdit,
}

/// Of a whole file, its first kernel.
fn function<'a>(place: &Place, view: &'a View) -> Result<Option<Subject<'a>>> {
    match place.subject(view)? {
        Some(file) if file.function.is_none() => {
            let first = occupancy::kernels(file).first().copied();
            first.map(Some).ok_or_else(|| refusal("this file defines no function"))
        }
        function => Ok(function),
    }
}

impl Server {
    pub async fn occupancy(&self, place: Place, trials: &[String]) -> Result<Option<Shown<Text>>> {
        let trials = trials.iter().map(|it| it.parse().map_err(|it: String| refusal(it)));
        let trials: Vec<Trial> = trials.collect::<Result<_>>()?;
        let (uri, asked) = (place.uri.clone(), (place.clone(), trials.clone()));
        let planned = self.read(&uri, move |view| {
            let (place, trials) = asked;
            let Some(function) = function(&place, view)? else { return Ok(None) };
            let plan = Plan::new(function, &view.context.config, &trials);
            Ok(Some((view.context.clone(), function.extent(), plan)))
        });
        let Some((context, extent, plan)) = planned.await? else { return Ok(None) };
        let llvm = context.llvm.clone();
        let findings = with_llvm(move |cancel| study::run(&llvm, &plan?, cancel)).await?;
        let findings = findings.map_err(|failure| failed(&failure, &extent))?;

        // The report quotes the source and its debug info, so it needs the same text again.
        let server = self.clone();
        self.read(&uri, move |view| {
            let is_same = view.context.positions.version == context.positions.version;
            let function = if is_same { function(&place, view)? } else { None };
            let function = function.ok_or_else(Error::content_modified)?;
            let report = occupancy::report(function, &findings, &trials);
            let compiled = trials.iter().zip(&findings.trials).filter(|(_, it)| it.is_ok());
            let actions = compiled.filter_map(|(trial, _)| {
                let edits = set_attributes(function, &trial.attrs)?;
                Some(Action {
                    title: format!("Apply {}", Trial::of_attrs(trial.attrs.clone())),
                    edit: server.workspace_edit(edits, &context.positions),
                })
            });
            let marks = (extent.first_line()..).zip(report.marks);
            let extras = Extras {
                marks: marks.map(|(line, it)| (line, it.text, it.level.into())).collect(),
                peak: report.peak.map(|line| extent.first_line() + line),
                suggestions: report.suggestions.iter().map(Trial::to_string).collect(),
                actions: actions.collect(),
            };
            let costs = findings.costs;
            let provenance = format!("{}, {}", costs.engine, costs.target);
            let mut text = Text::new(Syntax::Plain, report.listing, &extent, costs.notes);
            text.extras = Some(extras);
            Ok(Some(Shown::new(&context, &extent, TITLE, provenance, text)))
        })
        .await
    }
}
