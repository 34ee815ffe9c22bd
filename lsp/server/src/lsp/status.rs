//! The toolchain and target in use, the choice of others, and telling the client when they change.

use std::path::PathBuf;
use std::time::Duration;

use lowerlens_ide::{Subject, stages};
use lowerlens_llvm::{FailureKind, Search, Target, run_lines};
use lowerlens_syntax::ModuleKind;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower_lsp_server::gen_lsp_types::{
    ConfigurationItem, LspNotificationMethod, MessageDirection, Notification, Uri,
};
use tower_lsp_server::jsonrpc::Result;

use super::server::{Server, with_llvm};
use crate::settings::TargetChoice;

const WATCH_INTERVAL: Duration = Duration::from_secs(2);

const GPUS: [&str; 9] =
    ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200", "gfx1250"];
const TRIPLES: [&str; 4] = [
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-gnu",
    "riscv64-unknown-linux-gnu",
    "nvptx64-nvidia-cuda",
];

#[derive(Deserialize)]
pub struct FileParams {
    pub uri: Uri,
}

#[derive(Deserialize)]
pub struct ChooseParams {
    uri: Uri,
    choice: Option<TargetChoice>,
    llvm: Option<PathBuf>,
}

enum Refresh {}

impl Notification for Refresh {
    type Params = Value;
    const METHOD: LspNotificationMethod<'static> =
        LspNotificationMethod::Custom("lowerlens/refresh");
    const MESSAGE_DIRECTION: MessageDirection = MessageDirection::ServerToClient;
}

impl Server {
    pub async fn status(&self, FileParams { uri }: FileParams) -> Result<Value> {
        let of_file = self.read(&uri, |view| {
            let mut choices = vec![("As the file says".to_owned(), TargetChoice::default())];
            let modules = view.snapshot.modules().filter(|it| *it.role() != ModuleKind::Preamble);
            let mut runs: Vec<_> =
                modules.flat_map(|it| run_lines(&it)).filter(|run| run.command.is_some()).collect();
            runs.sort_by_key(|run| run.number);
            runs.dedup();
            choices.extend(runs.iter().map(|run| {
                let choice = TargetChoice { run: Some(run.number), ..TargetChoice::default() };
                (format!("RUN {}: {}", run.number, run.text), choice)
            }));
            let choose = |file: Subject<'_>| {
                Target::choose(&file.module, file.for_llvm(), &view.context.config.options)
            };
            let target = Subject::file(&view.snapshot).map(choose);
            choices.extend(GPUS.map(|it| {
                (it.into(), TargetChoice { cpu: Some(it.into()), ..TargetChoice::default() })
            }));
            choices.extend(TRIPLES.map(|it| {
                (it.into(), TargetChoice { triple: Some(it.into()), ..TargetChoice::default() })
            }));
            Ok((view.context.llvm.clone(), target.transpose(), choices))
        });
        let (llvm, target, choices) = of_file.await?;
        let trial = target.iter().flatten().next().and_then(|target| stages::trial(target).ok());
        let survey = with_llvm(move |cancel| {
            let tried = trial.and_then(|job| llvm.runner().ok()?.run(&job, cancel).err());
            (llvm.toolchain(), tried, Search::from_environment().survey(None).candidates)
        });
        let (toolchain, tried, candidates) = survey.await?;
        // Not every target has such a function: a shader's, say.
        let tried = tried.filter(|failure| {
            !matches!(failure.kind, FailureKind::Backend | FailureKind::Rejected)
        });
        let usable = candidates.iter().filter_map(|it| {
            let label =
                format!("LLVM {} ({})", it.build.as_ref().ok()?.version.text, it.path.display());
            Some(json!({ "label": label, "llvm": it.path.to_string_lossy() }))
        });
        let choices =
            choices.iter().map(|(label, choice)| json!({ "label": label, "choice": choice }));
        Ok(json!({
            "toolchain": toolchain.as_ref().ok().map(|it| format!("LLVM {}", it.llc.build.version.text)),
            "target": target.iter().flatten().next().map_or("no target".into(), Target::to_string),
            "problem": toolchain.err().or(target.err()).or(tried).map(|failure| failure.message),
            "toolchains": usable.collect::<Vec<_>>(),
            "targets": choices.collect::<Vec<_>>(),
        }))
    }

    pub async fn choose(&self, ChooseParams { uri, choice, llvm }: ChooseParams) -> Result<()> {
        self.queue(|files| files.choose(uri, choice, llvm));
        Ok(())
    }

    pub async fn pull_settings(self) {
        let section = ConfigurationItem { scope_uri: None, section: Some("lowerlens".into()) };
        if self.peer().can("/workspace/configuration")
            && let Ok(mut answers) = self.client.configuration(vec![section]).await
            && let Some(section) = answers.pop()
        {
            self.queue(move |files| files.configure(&section));
        }
    }

    /// Has the client ask again for all that depends on the settings or the toolchain.
    pub async fn refresh_client(self) {
        if self.peer().can("/experimental/lowerlensViews") {
            self.client.send_notification::<Refresh>(json!({})).await;
        }
        if self.peer().can("/workspace/semanticTokens/refreshSupport") {
            _ = self.client.semantic_tokens_refresh().await;
        }
        self.refresh_lenses().await;
    }

    pub async fn refresh_lenses(self) {
        if self.peer().can("/workspace/codeLens/refreshSupport") {
            _ = self.client.code_lens_refresh().await;
        }
    }

    /// Starts over whenever the toolchain in use is rebuilt, removed or installed.
    pub async fn watch_toolchain(self) {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let (reply, llvm) = oneshot::channel();
            self.queue(|files| _ = reply.send(files.llvm()));
            if let Ok(llvm) = llvm.await
                && with_llvm(move |_| llvm.has_changed()).await == Ok(true)
            {
                self.queue(|files| files.start_over(None));
            }
        }
    }
}
