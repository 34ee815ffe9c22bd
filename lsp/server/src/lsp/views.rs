//! Side views and graphs, and a stand-in for clients that have neither.

use std::fmt::Display;
use std::path::PathBuf;

use lowerlens_ide::graph::{self, Graph};
use lowerlens_ide::markup::Syntax;
use lowerlens_ide::stages::{self, Answer, Config, Plan};
use lowerlens_ide::view::{self, Detail};
use lowerlens_ide::{Extent, Subject, occupancy};
use lowerlens_ir::preview::{Engine, Listing, NamedStage, Stage};
use lowerlens_llvm::{PassesJob, Selector, Step};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower_lsp_server::gen_lsp_types::{
    CodeAction, CodeActionKind, Command, ShowDocumentParams, Uri,
};
use tower_lsp_server::jsonrpc::{Error, Result};

use super::files::{Context, View};
use super::occupancy::Extras;
use super::server::{Server, failed, refusal, with_llvm};
use super::status::FileParams;
use crate::lock;
use crate::toolchains::Llvm;

pub const SHOW_COMMAND: &str = "lowerlens.show";
const CONTROL_FLOW: &str = "cfg";

#[derive(Clone, Deserialize)]
pub struct ViewParams {
    #[serde(flatten)]
    place: Place,
    #[serde(default = "assembly")]
    stage: String,
    full: Option<bool>,
    diff: Option<bool>,
    against: Option<Against>,
    trials: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct PassesParams {
    #[serde(flatten)]
    place: Place,
    history: Option<bool>,
}

fn assembly() -> String {
    NamedStage::Asm.to_string()
}

#[derive(Clone, Deserialize)]
pub struct Place {
    pub uri: Uri,
    function: Option<String>,
    pub line: Option<u32>,
    pipeline: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Against {
    cpu: Option<String>,
    llvm: Option<PathBuf>,
    global_isel: Option<bool>,
}

#[derive(Serialize)]
pub struct Shown<T> {
    function: Option<String>,
    range: Option<[u32; 2]>,
    version: i32,
    title: String,
    provenance: String,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize)]
pub struct Text {
    language: &'static str,
    text: String,
    links: Vec<(u32, u32, bool)>,
    notes: Vec<String>,
    #[serde(flatten)]
    pub extras: Option<Extras>,
}

impl Text {
    pub fn new(syntax: Syntax, listing: Listing, extent: &Extent, notes: Vec<String>) -> Self {
        let links = listing
            .links
            .iter()
            .map(|it| (it.output, extent.first_line() + it.source, it.inferred));
        Self {
            language: syntax.id(),
            links: links.collect(),
            text: listing.text,
            notes,
            extras: None,
        }
    }
}

impl Place {
    /// Nothing if the line is in no function.
    pub fn subject<'a>(&self, view: &'a View) -> Result<Option<Subject<'a>>> {
        let snapshot = &view.snapshot;
        match (&self.function, self.line) {
            (Some(name), _) => Subject::named(snapshot, name)
                .ok_or(format!("there is no function `{name}`"))
                .map(Some),
            (None, Some(line)) => Ok(Subject::at_line(snapshot, line)),
            (None, None) => Subject::file(snapshot)
                .ok_or("this is neither LLVM IR nor Machine IR".into())
                .map(Some),
        }
        .map_err(refusal)
    }

    pub fn config(&self, view: &View) -> Config {
        view.context.config.clone().with_pipeline(self.pipeline.as_deref())
    }
}

impl<T> Shown<T> {
    pub fn new(
        context: &Context,
        extent: &Extent,
        title: &str,
        provenance: String,
        content: T,
    ) -> Self {
        Self {
            function: extent.name.clone(),
            range: extent.name.as_ref().map(|_| [*extent.lines.start(), *extent.lines.end()]),
            version: context.positions.version,
            title: title.into(),
            provenance,
            content,
        }
    }
}

fn parse_stage(name: &str) -> Result<Stage> {
    name.parse().map_err(Error::invalid_params::<String>)
}

async fn run(llvm: Llvm, plan: Plan, extent: &Extent) -> Result<Answer> {
    with_llvm(move |cancel| llvm.run(&plan, cancel)).await?.map_err(|it| failed(&it, extent))
}

impl Server {
    pub async fn view(&self, params: ViewParams) -> Result<Option<Shown<Text>>> {
        let ViewParams { place, stage, full, diff, against, trials } = params;
        if stage == occupancy::NAME {
            if against.is_some() {
                return Err(refusal("this view compares through trials; use What If"));
            }
            return self.occupancy(place, &trials.unwrap_or_default()).await;
        }
        let (server, stage) = (self.clone(), parse_stage(&stage)?);
        let planned = self.read(&place.uri.clone(), move |view| {
            let Some(subject) = place.subject(view)? else { return Ok(None) };
            let mut config = place.config(view);
            let plan = Plan::new(subject, stage.clone(), &config);
            let other = against.map(|Against { cpu, llvm, global_isel }| {
                config.options.cpu = cpu.or(config.options.cpu.take());
                let selector =
                    |global| if global { Selector::GlobalIsel } else { Selector::SelectionDag };
                config.options.selector = global_isel.map(selector);
                let llvm =
                    llvm.map_or(view.context.llvm.clone(), |it| server.toolchains.get(Some(it)));
                let selector = global_isel
                    .map(|global| if global { ", GlobalISel" } else { ", SelectionDAG" });
                (llvm, Plan::new(subject, stage, &config), selector.unwrap_or_default())
            });
            let source = (diff == Some(true)).then(|| view.snapshot.text().slice(subject.range()));
            Ok(Some((view.context.clone(), subject.extent(), plan, other, source)))
        });
        let Some((context, extent, plan, other, source)) = planned.await? else { return Ok(None) };

        let other = async {
            let Some((llvm, plan, selector)) = other else { return Ok(None) };
            run(llvm, plan, &extent).await.map(|answer| Some((answer, selector)))
        };
        let (answer, other) = tokio::try_join!(run(context.llvm.clone(), plan, &extent), other)?;
        let (preview, mut notes) = (&answer.preview, answer.notes());
        let detail = if full == Some(true) { Detail::Full } else { Detail::Code };
        let mut provenance = preview.provenance();
        let (syntax, listing) = match (other, source) {
            (Some((other, selector)), _) => {
                let name = other.preview.provenance() + selector;
                let [ours, theirs] = [preview, &other.preview].map(|it| view::output(it, detail));
                let listing = view::diff((&provenance, &ours), (&name, &theirs));
                provenance += &format!(" against {name}");
                notes
                    .extend(other.notes().into_iter().filter(|note| !preview.notes.contains(note)));
                (Syntax::Diff, listing)
            }
            (None, Some(source)) => (Syntax::Diff, view::against_input(preview, &source, detail)),
            (None, None) => (stages::syntax(preview), view::output(preview, detail)),
        };
        let text = Text::new(syntax, listing, &extent, notes);
        Ok(Some(Shown::new(
            &context,
            &extent,
            stages::stage_title(&preview.stage),
            provenance,
            text,
        )))
    }

    pub async fn graph(
        &self,
        ViewParams { place, stage, .. }: ViewParams,
    ) -> Result<Option<Shown<Value>>> {
        let stage = (stage != CONTROL_FLOW).then(|| parse_stage(&stage)).transpose()?;
        let planned = self.read(&place.uri.clone(), move |view| {
            let Some(subject) = place.subject(view)? else { return Ok(None) };
            let plan = stage.map(|stage| Plan::new(subject, stage, &place.config(view)));
            let flow = if plan.is_none() { graph::control_flow(subject) } else { Vec::new() };
            Ok(Some((view.context.clone(), subject.extent(), plan, flow)))
        });
        let Some((context, extent, plan, flow)) = planned.await? else { return Ok(None) };
        let (title, provenance, graphs) = match plan {
            None => ("Control flow".to_owned(), Engine::Builtin.to_string(), flow),
            Some(plan) => {
                let preview = run(context.llvm.clone(), plan, &extent).await?.preview;
                (
                    stages::stage_title(&preview.stage).into(),
                    preview.provenance(),
                    graph::selection_dags(&preview),
                )
            }
        };
        let graphs: Vec<_> = graphs.iter().map(|graph| graph_json(graph, &extent)).collect();
        Ok(Some(Shown::new(&context, &extent, &title, provenance, json!({ "graphs": graphs }))))
    }

    pub async fn passes(
        &self,
        PassesParams { place, history }: PassesParams,
    ) -> Result<Option<Value>> {
        let planned = self.read(&place.uri.clone(), move |view| {
            let Some(subject) = place.subject(view)? else { return Ok(None) };
            let line = place
                .line
                .filter(|line| history == Some(true) && subject.extent().lines.contains(line));
            let config = place.config(view);
            let job = config
                .needing_llvm("passes")
                .and_then(|options| PassesJob::plan(&subject.module, subject.for_llvm(), options));
            Ok(Some((
                view.context.llvm.clone(),
                subject.extent(),
                job,
                line.map(|it| subject.preview_line(it)),
            )))
        });
        let Some((llvm, extent, job, line)) = planned.await? else { return Ok(None) };
        let passes = with_llvm(move |cancel| llvm.runner()?.passes(&job?, cancel)).await?;
        let passes = passes.map_err(|failure| failed(&failure, &extent))?;
        let entry = |step: &Step| json!({ "stage": format!("pass:{}", step.name), "title": format!("{} ({})", step.title, step.name) });
        let entries: Vec<_> = match line {
            Some(line) => passes.history(line).map(entry).collect(),
            None => passes.steps.iter().map(entry).collect(),
        };
        Ok(Some(json!({ "function": extent.name, "passes": entries })))
    }

    pub async fn stages(&self, FileParams { uri }: FileParams) -> Result<Vec<Value>> {
        let named = self.read(&uri, |view| {
            Ok(Subject::file(&view.snapshot).map(|file| view::stages(file, &view.context.config)))
        });
        let Some(named) = named.await? else { return Ok(Vec::new()) };
        let entry =
            |stage: &str, title, graph| json!({ "stage": stage, "title": title, "graph": graph });
        let named =
            named.iter().map(|&it| entry(&it.to_string(), stages::title(it), stages::is_dag(it)));
        let others = [
            entry(occupancy::NAME, occupancy::TITLE, false),
            entry(CONTROL_FLOW, "Control flow", true),
        ];
        Ok(named.chain(others).collect())
    }

    /// The command that opens a stage beside the source. Without a line, it is the whole file's.
    pub fn open_command(
        &self,
        title: String,
        uri: &Uri,
        stage: impl Display,
        line: Option<u32>,
    ) -> Command {
        let has_views = self.peer().can("/experimental/lowerlensViews");
        let command = if has_views { "lowerlens.openView" } else { SHOW_COMMAND }.into();
        let mut argument = json!({ "uri": uri, "stage": stage.to_string() });
        if let Some(line) = line {
            argument["line"] = line.into();
        }
        Command { title, tooltip: None, command, arguments: Some(vec![argument]) }
    }

    pub fn assembly_actions(&self, view: &View, line: u32) -> Vec<CodeAction> {
        let Some(file) = Subject::file(&view.snapshot) else { return Vec::new() };
        let uri = &view.context.positions.uri;
        let action = |title: String, stage: &dyn Display, line| CodeAction {
            command: Some(self.open_command(title.clone(), uri, stage, line)),
            // VS Code keeps actions of the kind `source` out of the light bulb.
            kind: Some(CodeActionKind::Empty),
            title,
            ..CodeAction::default()
        };
        let function = Subject::at_line(&view.snapshot, line);
        let (config, line) = (&view.context.config, function.map(|_| line));
        let mut actions = Vec::new();
        if view::stages(file, config).starts_with(&[NamedStage::Run]) {
            actions.push(action("Show what the RUN line prints".into(), &NamedStage::Run, line));
        }
        if let Some(function) = function {
            let name = stages::short_name(&function.extent().name.unwrap_or_default());
            actions.push(action(format!("Show the assembly of @{name}"), &NamedStage::Asm, line));
            if occupancy::is_offered(function, config) {
                let title = format!("Explain the occupancy and spills of @{name}");
                actions.push(action(title, &occupancy::NAME, line));
            }
        }
        actions.push(action("Show the file's assembly".into(), &NamedStage::Asm, None));
        actions
    }

    /// Gives the view, and has the client open a file that holds its text.
    pub async fn show(&self, argument: Value) -> Result<Option<Value>> {
        let params =
            serde_json::from_value(argument).map_err(|it| Error::invalid_params(it.to_string()))?;
        let shown =
            self.view(params).await?.ok_or_else(|| refusal("this line is in no function"))?;
        let (extension, comment) = match shown.content.language {
            "amdgpu-asm" | "llvm-asm" => (".s", ';'),
            "diff" => (".diff", '#'),
            _ => (".txt", ';'),
        };
        let heading = format!("{}: {}", shown.title, shown.provenance);
        let comments = [&heading].into_iter().chain(&shown.content.notes);
        let text = comments.map(|it| format!("{comment} {it}\n")).collect::<String>()
            + &shown.content.text;
        self.show_file(shown.function.as_deref(), extension, &text)?;
        Ok(serde_json::to_value(shown).ok())
    }

    /// Has the client open a new file that is named after a function, if it can open one.
    pub fn show_file(&self, function: Option<&str>, extension: &str, text: &str) -> Result<()> {
        if self.peer().can("/window/showDocument/support") {
            let uri = self
                .write_shown(function.unwrap_or("module"), extension, text)
                .map_err(|it| refusal(format!("cannot write the view: {it}")))?;
            let params =
                ShowDocumentParams { uri, external: None, take_focus: Some(true), selection: None };
            let client = self.client.clone();
            tokio::spawn(async move { client.show_document(params).await });
        }
        Ok(())
    }

    pub fn write_shown(&self, name: &str, extension: &str, text: &str) -> std::io::Result<Uri> {
        let mut folder = lock(&self.shown_files);
        let folder = match &mut *folder {
            Some(folder) => folder,
            None => folder.insert(tempfile::Builder::new().prefix("lowerlens-").tempdir()?),
        };
        let name =
            stages::short_name(name).replace(|c: char| !c.is_ascii_alphanumeric(), "_") + "-";
        // A new file each time, since an editor would go on showing the text it had read.
        let (_, path) =
            tempfile::Builder::new().prefix(&name).suffix(extension).tempfile_in(folder)?.keep()?;
        std::fs::write(&path, text)?;
        Ok(super::convert::file_uri(&path))
    }
}

fn graph_json(Graph { title, nodes, edges }: &Graph, extent: &Extent) -> Value {
    let line = |line: Option<u32>| line.map(|line| extent.first_line() + line);
    let nodes =
        nodes.iter().map(|it| json!({ "id": it.id, "label": it.label, "line": line(it.line) }));
    let edges = edges.iter().map(|it| json!({ "from": it.from, "to": it.to, "label": it.label, "kind": it.kind.to_string() }));
    json!({ "title": title, "nodes": nodes.collect::<Vec<_>>(), "edges": edges.collect::<Vec<_>>() })
}
