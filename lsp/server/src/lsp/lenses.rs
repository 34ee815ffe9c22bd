//! A test's lenses, and cost lenses, whose figures are worked out when the client resolves them.

use std::sync::Mutex;

use lowerlens_db::{Document, Text};
use lowerlens_ide::{Subject, cost};
use lowerlens_llvm::{Cancel, Cost};
use lowerlens_syntax::{Language, TextRange, TextSize};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tower_lsp_server::gen_lsp_types::{CodeLens, Command, Uri};
use tower_lsp_server::jsonrpc::{Error, Result};

use super::files::Context;
use super::lit;
use super::server::{Server, with_llvm};
use crate::lock;

/// Reading a larger text again, only to compare with it, would take longer than `llc` does.
const LARGEST_REREAD: TextSize = TextSize::new(4 << 20);

/// A file as it was last opened or saved.
pub struct Saved {
    pub version: i32,
    pub text: Text,
    costs: Mutex<FxHashMap<String, Option<Cost>>>,
}

impl Saved {
    pub fn new(version: i32, text: Text) -> Self {
        Self { version, text, costs: Mutex::default() }
    }

    fn cost(&self, function: &str, context: &Context, cancel: &Cancel) -> Option<Cost> {
        if let Some(known) = lock(&self.costs).get(function) {
            return known.clone();
        }
        let compute = || {
            let whole =
                Some(TextRange::up_to(self.text.end())).filter(|it| it.end() <= LARGEST_REREAD)?;
            let snapshot = Document::new(&self.text.slice(whole), Language::Ir).ok()?.snapshot();
            let job =
                cost::job(Subject::named(&snapshot, function)?, &context.config.options).ok()?;
            context.llvm.runner().ok()?.costs(&job, cancel).ok()?.functions.pop()
        };
        let cost = compute();
        if !cancel.is_cancelled() {
            lock(&self.costs).insert(function.into(), cost.clone());
        }
        cost
    }
}

#[derive(Deserialize, Serialize)]
struct Data {
    uri: Uri,
    function: String,
}

impl Server {
    pub async fn lenses(&self, uri: &Uri) -> Result<Vec<CodeLens>> {
        let lenses = self.read(uri, |view| {
            let Context { positions, config, llvm, .. } = &view.context;
            let lens = |(range, function)| {
                let data = serde_json::to_value(Data { uri: positions.uri.clone(), function }).ok();
                CodeLens { range: positions.range(range), command: None, data }
            };
            let mut lenses = lit::lenses(view);
            lenses.extend(cost::places(&view.snapshot, config).into_iter().map(lens));
            Ok((lenses, llvm.clone()))
        });
        let (lenses, llvm) = lenses.await?;
        // That LLVM is missing is said once, not over each function.
        let has_llvm = !lenses.is_empty() && with_llvm(move |_| llvm.runner().is_ok()).await?;
        Ok(if has_llvm { lenses } else { Vec::new() })
    }

    pub async fn resolve_lens(&self, mut lens: CodeLens) -> Result<CodeLens> {
        if lens.data.is_none() && lens.command.is_some() {
            return Ok(lens);
        }
        let data = serde_json::from_value(lens.data.clone().unwrap_or_default());
        let Data { uri, function } = data.map_err(|it| Error::invalid_params(it.to_string()))?;
        let _turn = self.spare_core.acquire().await;
        let name = function.clone();
        let planned = self.read(&uri, move |view| {
            let function =
                Subject::named(&view.snapshot, &name).ok_or_else(Error::content_modified)?;
            let job = cost::job(function, &view.context.config.options);
            Ok((view.context.clone(), function.extent().first_line(), job))
        });
        let (context, first_line, job) = planned.await?;
        let (context, costs, saved) = with_llvm(move |cancel| {
            let costs = job.and_then(|job| context.llvm.runner()?.costs(&job, cancel));
            let saved = match &costs {
                Ok(costs) if context.saved.version == context.positions.version => {
                    lock(&context.saved.costs).insert(function, costs.functions.first().cloned());
                    None
                }
                Ok(_) => context.saved.cost(&function, &context, cancel),
                Err(_) => None,
            };
            (context, costs, saved)
        })
        .await?;
        let (title, tooltip) = cost::lens(&costs, saved.as_ref());
        let command = self.open_command(title, &uri, cost::lens_view(&costs), Some(first_line));
        lens.command = Some(Command { tooltip, ..command });
        tokio::spawn(self.clone().note_backend(context, first_line, costs.err()));
        Ok(lens)
    }
}
