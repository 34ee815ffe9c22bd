//! Every pass of `opt` and `llc` that changes one function, with the code before and after it.

use std::sync::Arc;

use lowerlens_ir::preview::{Change, Engine, Fate, Listing, Preview, Stage};
use lowerlens_syntax::{Language, Name, Source, unescape};
use rustc_hash::FxHashMap;

use crate::code::{Code, Dialect, Tags, changes, common, hash_of};
use crate::job::{Plan, check_pipeline, passes_need};
use crate::runner::weight;
use crate::session::{Session, both, joined, with_locations};
use crate::slice::Slice;
use crate::stages::{asm, ir::opt_args};
use crate::{Cancel, Failure, Key, Options, Role, Runner, Subject, Target, complaint};

#[derive(Clone, Debug)]
pub struct PassesJob(Plan);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passes {
    pub engine: Engine,
    pub target: String,
    /// In order. The last prints the assembly, unless a note says what stopped `llc`.
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// `early-cse@2` for the second run of that pass that changed the function. The stage
    /// `pass:early-cse@2` shows this step, given the same options.
    pub name: String,
    /// As LLVM describes the pass.
    pub title: String,
    pub tool: Role,
    pub before: Arc<Listing>,
    pub after: Arc<Listing>,
    pub changes: Vec<Change>,
}

impl PassesJob {
    /// `options.pipeline` is what `opt` runs first. Without one, the source goes straight to `llc`.
    pub fn plan(
        source: &dyn Source,
        function: Subject,
        options: &Options,
    ) -> Result<Self, Failure> {
        let target = Target::choose(source, function, options)?;
        let slice = Slice::cut(source, function, passes_need(&target, options))?;
        Ok(Self(Plan::new(slice, target, options, "passes")))
    }

    pub fn key(&self) -> Key {
        self.0.key
    }
}

impl Runner {
    pub fn passes(&self, job: &PassesJob, cancel: &Cancel) -> Result<Arc<Passes>, Failure> {
        let tools = self.tools(cancel)?;
        let compute = || Session::drive(&tools, &job.0, passes);
        self.pipelines.get_or_compute(self.key_on_disk(job.key()), cancel, compute)
    }

    /// What [`Runner::passes`] would return at once. Never blocks.
    pub fn cached_passes(&self, job: &PassesJob) -> Option<Result<Arc<Passes>, Failure>> {
        self.pipelines.get(self.key_on_disk(job.key()))
    }
}

impl Passes {
    /// The steps that changed what came from a source line.
    pub fn history(&self, line: u32) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .filter(move |step| step.changes.binary_search_by_key(&line, |it| it.source).is_ok())
    }

    pub(crate) fn weight(&self) -> usize {
        self.steps.iter().map(|step| weight(&step.after)).sum()
    }
}

/// The stage `pass:NAME@N`.
pub(crate) fn step_preview(session: &Session<'_>, name: &str) -> Result<Preview, Failure> {
    let passes = passes(session)?;
    let Some(step) = passes.steps.into_iter().find(|step| step.name == name) else {
        return Err(Failure::inapplicable(format!(
            "no step `{name}` changed this function; `lowerlens passes` lists those that did"
        )));
    };
    let tool =
        if step.tool == Role::Opt { session.tools.toolchain.opt()? } else { session.llc().clone() };
    let preview =
        session.preview(Stage::Pass(name.into()), &tool, Arc::unwrap_or_clone(step.after));
    let input = Some(Arc::unwrap_or_clone(step.before));
    Ok(Preview { input, changes: step.changes, notes: passes.notes, ..preview })
}

fn passes(session: &Session<'_>) -> Result<Passes, Failure> {
    let Some(focus) = &session.slice.focus else {
        return Err(Failure::inapplicable("passes are listed for one function; name it"));
    };
    let pipeline =
        session.options.pipeline.as_deref().filter(|_| session.slice.language == Language::Ir);
    pipeline.map_or(Ok(()), check_pipeline)?;
    let trace = |input| Trace::record(session, &focus.name, pipeline, input);
    let first_tool = if pipeline.is_some() { Role::Opt } else { Role::Llc };
    let tagged =
        || (!session.options.text_only).then(|| trace(session.tagged(first_tool)).ok()).flatten();
    let (plain, tagged) = both(|| trace(&session.slice.text), tagged);
    let (plain, tagged) = (plain?, tagged.map(|trace| trace.states).unwrap_or_default());

    let mut codes: Vec<Code<'_>> = Vec::new();
    for state in &tagged {
        let mut code = Code::read(state.dialect, &state.text, &state.tags);
        if state.dialect == Dialect::Mir {
            code.doubt_bank_copies(session.slice.subject_text());
        } else if let Some(previous) = codes.last().filter(|_| state.lacks_tags()) {
            for (own, other, _) in code.align(previous) {
                code.instructions[own].source = previous.instructions[other].source;
            }
        }
        if state.dialect == Dialect::Ir {
            ignore_value_names(&mut code);
        }
        codes.push(code);
    }
    let names =
        |states: &[State]| states.iter().map(|state| hash_of([&state.name])).collect::<Vec<_>>();
    let partners: FxHashMap<_, _> =
        common(&names(&plain.states), &names(&tagged)).into_iter().collect();

    let mut steps = Vec::new();
    let mut counts: FxHashMap<&str, u32> = FxHashMap::default();
    let mut previous: Option<(Arc<Listing>, usize)> = None;
    for (index, state) in plain.states.iter().enumerate() {
        let earlier = previous.as_ref().map_or(0, |it| it.1);
        let partner = partners.get(&index).copied().unwrap_or(earlier);
        let after = Arc::new(match codes.get(partner) {
            Some(code) => Code::read(state.dialect, &state.text, &Tags::default())
                .linked(code, &code.origins()),
            None => Listing { text: state.text.clone(), links: Vec::new() },
        });
        let Some((before, _)) = previous.replace((Arc::clone(&after), partner)) else { continue };
        let mut changes =
            codes.get(partner).map(|code| changes(&codes[earlier], code)).unwrap_or_default();
        if state.dialect == Dialect::Asm {
            // A line may have lost its tags and still have code.
            changes.retain(|change| change.fate == Fate::Rewritten);
        }
        let count = counts.entry(&state.name).and_modify(|count| *count += 1).or_insert(1);
        let (name, title) = (format!("{}@{count}", state.name), state.title.clone());
        steps.push(Step { name, title, tool: state.tool, before, after, changes });
    }
    let notes = session
        .notes
        .iter()
        .cloned()
        .chain(plain.stop.map(|failure| format!("{failure}.")))
        .collect();
    Ok(Passes { engine: session.llc().engine(), target: session.target.to_string(), steps, notes })
}

/// The function as a pass left it.
struct State {
    name: String,
    title: String,
    tool: Role,
    dialect: Dialect,
    text: String,
    tags: Tags,
    /// The same for two states that differ only in how metadata and attributes are numbered.
    fingerprint: u64,
}

impl State {
    /// A module pass prints the function without the metadata that its tags name.
    fn lacks_tags(&self) -> bool {
        self.dialect == Dialect::Ir && self.tags.is_empty()
    }
}

/// The states through which one input takes the function, beginning with the input itself.
struct Trace<'a> {
    function: &'a Name,
    states: Vec<State>,
    stop: Option<Failure>,
}

impl<'a> Trace<'a> {
    fn record(
        session: &Session<'_>,
        function: &'a Name,
        pipeline: Option<&str>,
        input: &Arc<str>,
    ) -> Result<Self, Failure> {
        let is_plain = Arc::ptr_eq(input, &session.slice.text);
        let mut trace = Self { function, states: Vec::new(), stop: None };
        let name = unescape(function.as_text().unwrap_or_default());
        let only = format!("-filter-print-funcs={}", String::from_utf8_lossy(&name));
        let (llc, mut input) = (session.llc(), Arc::clone(input));
        let dumping = joined(&asm::compile_args(session), [&only, "-filetype=null"]);
        if session.slice.language == Language::Mir {
            let printing =
                ["-run-pass=dead-mi-elimination", "-print-before=dead-mi-elimination", &only];
            trace.read(
                Role::Llc,
                &session.tools.exec(llc, &joined(&session.llc_args(), printing), &input)?.stderr,
            );
        } else {
            let opt = session.tools.toolchain.opt()?;
            let printing = joined(&opt_args(session), ["-S"]);
            trace.push(
                "",
                "",
                Role::Opt,
                Dialect::Ir,
                &session.run(&opt, &printing, &input)?.stdout,
            );
            if let Some(pipeline) = pipeline {
                let optimizing = joined(&printing, [&format!("-passes={pipeline}")]);
                let logging =
                    joined(&optimizing, [&only, "-print-changed=quiet", "-print-module-scope"]);
                trace.read(Role::Opt, &session.run(&opt, &logging, &input)?.stderr);
                let listing = joined(&optimizing, ["-print-pipeline-passes", "-disable-output"]);
                let names = session.tools.exec(&opt, &listing, &"".into())?;
                for state in &mut trace.states {
                    state.name = pipeline_name(&state.name, &names.stdout).to_owned();
                }
                // The filter applies to the result too, so that takes a run of its own.
                input = session.run(&opt, &optimizing, &input)?.stdout.as_str().into();
            }
            // `-print-changed` passes over `llc`'s IR passes. And a region pass prints only its
            // region, so the next pass has to show what the structurizer did.
            let flags = [
                "-print-after-all",
                "-print-module-scope",
                "-print-before=amdgpu-annotate-uniform",
                "-stop-after=stack-protector",
            ];
            let log = &session.tools.exec(llc, &joined(&dumping, flags), &input)?.stderr;
            trace.read(Role::Llc, &log[..log.find("\n# *** IR Dump").unwrap_or(log.len())]);
        }
        let output =
            session.tools.exec(llc, &joined(&dumping, ["-print-changed=quiet"]), &input)?;
        trace.read(Role::Llc, &output.stderr);
        let args = asm::asm_args(session);
        let output = session.tools.exec(
            llc,
            &if is_plain { args } else { with_locations(&args) },
            &input,
        )?;
        match complaint::failure(llc, &output) {
            Some(failure) if !failure.is_abort() => return Err(failure),
            Some(failure) => trace.stop = Some(failure),
            None => trace.push(
                "asm-printer",
                "Assembly Printer",
                Role::Llc,
                Dialect::Asm,
                &output.stdout,
            ),
        }
        Ok(trace)
    }

    fn read(&mut self, tool: Role, log: &str) {
        let mut last = ("", "");
        for dump in log.split("*** IR Dump ").skip(1) {
            let Some((banner, body)) = dump.split_once(" ***") else { continue };
            if let Some(banner) = banner.strip_prefix("After ") {
                // `Early CSE (early-cse)`, `Greedy Register Allocator (greedy) on f`, `SROAPass on f`
                last = match (tool, banner.rsplit_once(" (")) {
                    (Role::Llc, Some((title, rest))) => {
                        (rest.split(')').next().unwrap_or(rest), title)
                    }
                    _ => {
                        banner.split_once(" on ").map_or((banner, banner), |(name, _)| (name, name))
                    }
                };
            }
            let is_machine = body.trim_start_matches([':', '\n']).starts_with("# Machine code");
            self.push(
                last.0,
                last.1,
                tool,
                if is_machine { Dialect::Mir } else { Dialect::Ir },
                body,
            );
        }
    }

    /// Adds the function in `printed`, if it is there and has changed.
    fn push(&mut self, name: &str, title: &str, tool: Role, dialect: Dialect, printed: &str) {
        let text = match dialect {
            Dialect::Mir => Some(machine_dump(printed)),
            _ => dialect.function(printed, self.function).map(str::to_owned),
        };
        let Some(text) = text else { return };
        let fingerprint = fingerprint(&text);
        let tags = || if dialect == Dialect::Ir { Tags::read(printed) } else { Tags::default() };
        match self.states.last_mut() {
            Some(last)
                if last.fingerprint == fingerprint
                    && last.lacks_tags()
                    && text.contains(" !dbg ") =>
            {
                (last.text, last.tags) = (text, tags());
            }
            Some(last) if last.fingerprint == fingerprint => {}
            _ => {
                let (name, title) = (name.to_owned(), title.to_owned());
                self.states.push(State {
                    name,
                    title,
                    tool,
                    dialect,
                    text,
                    tags: tags(),
                    fingerprint,
                });
            }
        }
    }
}

/// A pass that only hands an instruction another operand has changed that operand's line.
fn ignore_value_names(code: &mut Code<'_>) {
    let lines: Vec<_> = code.text.lines().collect();
    for instruction in &mut code.instructions {
        let own = &lines[instruction.lines.start as usize..instruction.lines.end as usize];
        let words = own.iter().flat_map(|line| line.split([' ', ',', '(', ')']));
        instruction.meaning =
            hash_of(words.filter(|word| !word.is_empty() && !word.starts_with(['%', '!', '#'])));
    }
}

/// A dump names the class of a pass, such as `EarlyCSEPass`. This finds it in a printed pipeline.
fn pipeline_name<'a>(class: &'a str, pipeline: &'a str) -> &'a str {
    const UNLIKE: [(&str, &str); 7] = [
        ("CorrelatedValuePropagationPass", "correlated-propagation"),
        ("IndVarSimplifyPass", "indvars"),
        ("InlinerPass", "inline"),
        ("LoopFullUnrollPass", "loop-unroll-full"),
        ("LoopIdiomRecognizePass", "loop-idiom"),
        ("PostOrderFunctionAttrsPass", "function-attrs"),
        ("PromotePass", "mem2reg"),
    ];
    let stem = class.trim_end_matches("Pass");
    let mut names = pipeline.split([',', '(', ')', '<', '>', '\n']);
    let alike = names.find(|name| name.replace('-', "").eq_ignore_ascii_case(stem));
    UNLIKE.iter().find(|it| it.0 == class).map(|it| it.1).or(alike).unwrap_or(class)
}

/// A dumped machine function without the slot indexes, which come and go with analyses.
fn machine_dump(dump: &str) -> String {
    let lines = dump.lines().skip_while(|line| !line.starts_with("# Machine code"));
    let lines = lines.take_while(|line| !line.starts_with("# End machine code")).map(|line| {
        let is_index =
            |it: &str| it.trim_end_matches('B').bytes().all(|byte| byte.is_ascii_digit());
        line.split_once('\t').filter(|(index, _)| is_index(index)).map_or(line, |(_, code)| code)
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn fingerprint(text: &str) -> u64 {
    let is_number = |word: &&str| {
        word.starts_with(['!', '#']) && word[1..].bytes().all(|it| it.is_ascii_digit())
    };
    // The order of a block's predecessors, in the comment on its label, means nothing.
    let code = text.lines().filter_map(|line| line.split("; pred").next());
    hash_of(
        code.flat_map(|line| line.split([' ', ',', '(', ')']))
            .filter(|it| !it.is_empty() && !is_number(it)),
    )
}
