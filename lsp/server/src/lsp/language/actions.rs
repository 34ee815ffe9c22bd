//! Code actions, and the command behind the one that makes a new file.

use lowerlens_ide::language::actions::{self, Action, Effect};
use lowerlens_syntax::Language;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::*;
use tower_lsp_server::jsonrpc::{Error, Result};

use crate::lsp::files::View;
use crate::lsp::lit;
use crate::lsp::server::{Server, refusal};

pub const EXTRACT_COMMAND: &str = "lowerlens.extract";

/// What an action needs to be resolved later.
#[derive(Deserialize, Serialize)]
struct Deferred {
    uri: Uri,
    version: i32,
    position: Position,
    refactoring: String,
}

#[derive(Deserialize)]
struct Extraction {
    uri: Uri,
    line: u32,
}

pub fn parse<T: serde::de::DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| Error::invalid_params(error.to_string()))
}

/// Whether `kind` is one of `only`, or below one of them.
fn is_wanted(kind: &CodeActionKind, only: Option<&[CodeActionKind]>) -> bool {
    let parts = |kind| {
        json!(kind)
            .as_str()
            .unwrap_or_default()
            .split_terminator('.')
            .map(String::from)
            .collect::<Vec<_>>()
    };
    only.is_none_or(|only| only.iter().any(|wanted| parts(kind).starts_with(&parts(wanted))))
}

impl Server {
    pub async fn actions(&self, params: CodeActionParams) -> Result<Vec<CodeAction>> {
        let server = self.clone();
        self.read(&params.text_document.uri, move |view| {
            let (range, context) = (params.range, &params.context);
            let found = actions::actions(
                &view.snapshot,
                view.context.positions.text_range(range),
                &view.context.config.options,
            );
            let mut all: Vec<_> = found
                .into_iter()
                .filter_map(|it| server.action(view, it, range.start, context))
                .collect();
            if is_wanted(&CodeActionKind::RefactorRewrite, context.only.as_deref()) {
                all.extend(lit::update_actions(view, range.start.line));
            }
            if is_wanted(&CodeActionKind::Empty, context.only.as_deref()) {
                all.extend(server.assembly_actions(view, range.start.line));
            }
            Ok(all)
        })
        .await
    }

    fn action(
        &self,
        view: &View,
        action: Action,
        position: Position,
        context: &CodeActionContext,
    ) -> Option<CodeAction> {
        let Action { title, fixes, effect } = action;
        let positions = &view.context.positions;
        let kind = match (fixes, &effect) {
            (Some(_), _) => CodeActionKind::QuickFix,
            (None, Effect::Reproducer) => CodeActionKind::RefactorExtract,
            (None, _) => CodeActionKind::RefactorRewrite,
        };
        let kind = Some(kind).filter(|kind| is_wanted(kind, context.only.as_deref()))?;
        let is_fixed = |it: &&Diagnostic| {
            fixes.is_some_and(|fixes| fixes.contains_range(positions.text_range(it.range)))
        };
        let fixed: Vec<_> = context.diagnostics.iter().filter(is_fixed).cloned().collect();
        let diagnostics = (!fixed.is_empty()).then_some(fixed);
        let mut action = CodeAction { title, kind: Some(kind), diagnostics, ..Default::default() };
        match effect {
            Effect::Edits(edits) => action.edit = Some(self.workspace_edit(edits, positions)),
            Effect::Refactoring(refactoring) => {
                let (uri, version) = (positions.uri.clone(), positions.version);
                let deferred =
                    Deferred { uri, version, position, refactoring: refactoring.to_string() };
                match self.peer().resolves_edits() {
                    true => action.data = Some(json!(deferred)),
                    false => action.edit = Some(self.refactor(view, &deferred).ok()?),
                }
            }
            Effect::Reproducer => {
                action.command = Some(Command {
                    title: action.title.clone(),
                    command: EXTRACT_COMMAND.into(),
                    arguments: Some(vec![json!({ "uri": positions.uri, "line": position.line })]),
                    tooltip: None,
                });
            }
        }
        Some(action)
    }

    pub async fn resolve_action(&self, mut action: CodeAction) -> Result<CodeAction> {
        if let Some(data) = action.data.take() {
            let (deferred, server): (Deferred, _) = (parse(data)?, self.clone());
            let edit =
                self.read(&deferred.uri.clone(), move |view| server.refactor(view, &deferred));
            action.edit = Some(edit.await?);
        }
        Ok(action)
    }

    fn refactor(&self, view: &View, deferred: &Deferred) -> Result<WorkspaceEdit> {
        let (positions, options) = (&view.context.positions, &view.context.config.options);
        if deferred.version != positions.version {
            return Err(Error::content_modified());
        }
        let refactoring = deferred
            .refactoring
            .parse()
            .map_err(|_| Error::invalid_params("there is no such refactoring"))?;
        let edits = actions::refactor(
            &view.snapshot,
            positions.offset(deferred.position),
            refactoring,
            options,
        );
        Ok(self.workspace_edit(edits.map_err(refusal)?, positions))
    }

    /// Gives the reproducer's text, and has the client open a file that holds it.
    pub async fn extract(&self, argument: Value) -> Result<Option<Value>> {
        let Extraction { uri, line } = parse(argument)?;
        let found = self.about_file(&uri, move |snapshot, _| {
            actions::reproducer(snapshot, snapshot.text().line_range(line).start())
        });
        let (function, text) = found.await?.map_err(refusal)?;
        let extension = if function.language == Language::Mir { ".mir" } else { ".ll" };
        self.show_file(function.name.as_deref(), extension, &text)?;
        Ok(Some(json!({ "text": text })))
    }
}
