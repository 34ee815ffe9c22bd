//! What to compile for: an explicit choice, else the RUN line, else the file, else a default GPU.

pub(crate) mod flags;
mod run_line;

use std::fmt;

use lowerlens_ir::amdgpu::Processor;
use lowerlens_syntax::{Clue, EntityId, EntityKind, Source, Space};

pub use flags::Flag;
pub use run_line::{RunCommand, RunLine, run_lines};

use crate::{Failure, Subject};

pub const DEFAULT_TRIPLE: &str = "amdgcn-amd-amdhsa";
pub const DEFAULT_CPU: &str = "gfx942";

/// For code that asks for waves of 32, which the default lacks.
const WAVE32_CPU: &str = "gfx1100";

/// HSA refuses graphics shaders.
const SHADER_TRIPLE: &str = "amdgcn-amd-amdpal";

/// The user's choices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Either of these replaces the RUN line altogether.
    pub triple: Option<String>,
    pub cpu: Option<String>,
    /// The number of a RUN line, from 1. The default is the first that runs `opt` or `llc`.
    pub run: Option<usize>,
    /// Function attributes to try. One with an empty value may be a keyword, such as `noinline`.
    pub attrs: Vec<(String, String)>,
    /// `llc`'s level, from 0 to 3.
    pub opt_level: Option<u8>,
    /// What `opt` runs before `llc` in the list of passes, such as `default<O2>`.
    pub pipeline: Option<String>,
    /// How much LDS the launch adds to a kernel that has dynamic LDS, for its occupancy.
    pub dynamic_lds_bytes: Option<u32>,
    pub selector: Option<Selector>,
    /// Leaves out links, changes and the stage's input, so that one process does the job.
    pub text_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selector {
    SelectionDag,
    GlobalIsel,
}

/// Who made a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Explicit,
    /// With its number.
    RunLine(usize),
    File,
    Default,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// Empty only in [`Target::of_file`], for a file that names none.
    pub triple: String,
    pub origin: Origin,
    /// The processor that the subject is compiled for.
    pub cpu: Option<String>,
    pub cpu_origin: Origin,
    /// As for `-mattr`: the RUN line's, then the subject's own `target-features`.
    pub features: Option<String>,
    /// The layout that the file or its RUN line spells out, unless the choice overrides it.
    pub layout: Option<String>,
    /// The selected RUN line's command.
    pub run: Option<RunCommand>,
    /// Whether the user or the default replaced the file's architecture.
    pub is_retargeted: bool,
    /// Whether the file names another architecture, so that its features mean nothing here.
    pub(crate) is_foreign: bool,
    /// What `-mcpu` says, which a function's own `target-cpu` beats.
    pub(crate) mcpu: Option<String>,
    mattr: Option<String>,
}

impl Target {
    /// The target of the stages that need one.
    pub fn choose(
        source: &dyn Source,
        subject: Subject,
        options: &Options,
    ) -> Result<Self, Failure> {
        let is_explicit = options.triple.is_some() || options.cpu.is_some();
        let run = if is_explicit { None } else { select_run(source, options.run)? };
        let run = run.and_then(|run| Some((run.number, run.compiler.or(run.command)?)));
        Ok(Self::with_run(source, subject, options, run))
    }

    fn with_run(
        source: &dyn Source,
        subject: Subject,
        options: &Options,
        run: Option<(usize, RunCommand)>,
    ) -> Self {
        let file = FileTarget::read(source, subject);
        let from_run = |value: Option<String>| Some((value?, Origin::RunLine(run.as_ref()?.0)));
        let command = run.as_ref().map(|(_, command)| command);
        let run_cpu = command.and_then(|command| command.value("mcpu")).map(str::to_owned);
        let wants_gpu = options.cpu.as_ref().is_some_and(|cpu| cpu.starts_with("gfx"));
        let default = if file.has_shader { SHADER_TRIPLE } else { DEFAULT_TRIPLE };
        let own = file.triple.clone().filter(|triple| !wants_gpu || is_amdgcn(triple));
        let (triple, origin) = (options.triple.clone().map(|triple| (triple, Origin::Explicit)))
            .or_else(|| from_run(run_triple(command?, file.triple.as_deref())))
            .or(own.map(|triple| (triple, Origin::File)))
            .unwrap_or((default.to_owned(), Origin::Default));
        let is_retargeted = matches!(origin, Origin::Explicit | Origin::Default)
            && file.triple.as_deref().map(architecture) != Some(architecture(&triple));

        let is_foreign = is_retargeted && file.triple.is_some();

        // A RUN line that leaves the triple to the host has nothing to say about a GPU.
        let is_for_host = origin == Origin::Default
            && !run_cpu.as_ref().is_some_and(|cpu| cpu.starts_with("gfx"));
        let file_cpu = |cpu: &Option<String>| {
            let fits =
                |cpu: &String| !is_retargeted || is_amdgcn(&triple) && cpu.starts_with("gfx");
            cpu.clone().filter(fits).map(|cpu| (cpu, Origin::File))
        };
        // A target ID, as in `gfx942:xnack+`, names features too.
        let mut id = options.cpu.iter().flat_map(|id| id.split(':'));
        let explicit = id.next().map(|cpu| (cpu.to_owned(), Origin::Explicit));
        let signed = |it: &str| match it.strip_suffix('-') {
            Some(off) => format!("-{off}"),
            None => format!("+{}", it.trim_end_matches('+')),
        };
        let id_features =
            Some(id.map(signed).collect::<Vec<_>>().join(",")).filter(|it| !it.is_empty());
        let runs_llc = !is_for_host && command.is_some_and(|command| !command.is_opt);
        let mcpu =
            explicit.clone().or_else(|| from_run(run_cpu.filter(|_| !is_for_host))).or_else(|| {
                let default = if file.wants_wave32 { WAVE32_CPU } else { DEFAULT_CPU };
                let default = (default.to_owned(), Origin::Default);
                (is_amdgcn(&triple) && !runs_llc)
                    .then(|| file_cpu(&file.cpu).or(file_cpu(&file.any_cpu)).unwrap_or(default))
            });
        let (cpu, cpu_origin) = explicit.or(file_cpu(&file.cpu)).or(mcpu.clone()).unzip();

        let mut run = run.map(|(_, command)| command);
        if let Some(command) = run.as_mut().filter(|_| is_for_host) {
            command.flags.retain(|flag| flag.class() != flags::Class::Target);
        }
        let own_features =
            file.features.filter(|_| !is_foreign && (cpu == file.cpu || file.cpu.is_none()));
        let mattr = id_features.or_else(|| run.as_ref()?.list("mattr"));
        let features: Vec<_> = mattr.iter().cloned().chain(own_features).collect();
        let run_layout = run.as_ref().and_then(|command| command.value("data-layout"));
        Self {
            layout: run_layout.map(str::to_owned).or(file.layout.filter(|_| !is_retargeted)),
            features: Some(features.join(",")).filter(|features| !features.is_empty()),
            cpu_origin: cpu_origin.unwrap_or(origin),
            mcpu: mcpu.map(|(cpu, _)| cpu),
            mattr,
            triple,
            origin,
            cpu,
            run,
            is_retargeted,
            is_foreign,
        }
    }

    /// The target for which Machine IR is judged. A choice may hold for a whole workspace, and does
    /// not make a file for another architecture wrong.
    pub(crate) fn for_verdict(
        source: &dyn Source,
        subject: Subject,
        options: &Options,
    ) -> Result<Self, Failure> {
        let chosen = Self::choose(source, subject, options)?;
        let own =
            Self::choose(source, subject, &Options { run: options.run, ..Options::default() })?;
        let is_other = own.origin != Origin::Default
            && architecture(&own.triple) != architecture(&chosen.triple);
        Ok(if is_other { own } else { chosen })
    }

    /// What `opt` assumes when it is given the file alone: the target of `check` and `sroa`.
    pub fn of_file(source: &dyn Source) -> Self {
        let file = FileTarget::read(source, Subject::Module);
        Self {
            triple: file.triple.unwrap_or_default(),
            origin: Origin::File,
            cpu: None,
            cpu_origin: Origin::File,
            features: None,
            layout: file.layout,
            run: None,
            is_retargeted: false,
            is_foreign: false,
            mattr: None,
            mcpu: None,
        }
    }

    pub fn is_amdgcn(&self) -> bool {
        is_amdgcn(&self.triple)
    }

    /// The major version of an AMD GPU's instruction set: 9 for `gfx942`, 11 for `gfx1100`.
    pub fn generation(&self) -> Option<u32> {
        self.is_amdgcn().then(|| generation(self.cpu.as_deref().unwrap_or_default(), &self.triple))
    }

    /// What the selected RUN line runs on, which is the host if neither it nor the file says.
    pub(crate) fn of_run(
        source: &dyn Source,
        subject: Subject,
        run: Option<usize>,
    ) -> Result<Self, Failure> {
        let run = select_run(source, run)?.and_then(|run| Some((run.number, run.command?)));
        if run.is_none()
            && let Some(fault) = run_lines(source).into_iter().find_map(|run| run.fault)
        {
            return Err(Failure::inapplicable(fault));
        }
        let target = Self::with_run(source, subject, &Options::default(), run.clone());
        let run = run.map(|(_, command)| command);
        Ok(match (target.origin, target.cpu_origin) {
            (Origin::Default, _) => Self { run, ..Self::of_file(source) },
            (_, Origin::Default) => Self { cpu: None, mcpu: None, ..target },
            _ => target,
        })
    }

    /// The flags that tell `opt` or `llc` about it.
    pub(crate) fn args(&self) -> Vec<String> {
        let triple = (self.origin != Origin::File).then(|| format!("-mtriple={}", self.triple));
        let cpu = self.mcpu.as_ref().map(|cpu| format!("-mcpu={cpu}"));
        let features = self.mattr.as_ref();
        [triple, cpu, features.map(|list| format!("-mattr={list}"))].into_iter().flatten().collect()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.triple.is_empty() { "no target" } else { &self.triple })?;
        self.cpu.iter().try_for_each(|cpu| write!(f, " {cpu}"))
    }
}

pub(crate) fn generation(cpu: &str, triple: &str) -> u32 {
    let named = Processor::named(cpu).filter(|_| !matches!(cpu, "" | "generic"));
    named.map_or(if triple.contains("amdhsa") { 7 } else { 6 }, Processor::generation)
}

fn convention(function: &str) -> Option<&str> {
    function.split('@').next()?.split_whitespace().find_map(|word| word.strip_prefix("amdgpu_"))
}

/// Whether a function is a shader for one of the stages of the graphics pipeline.
pub(crate) fn is_graphics(function: &str) -> bool {
    matches!(convention(function), Some("ps" | "vs" | "gs" | "hs" | "es" | "ls"))
}

fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or_default()
}

fn is_amdgcn(triple: &str) -> bool {
    architecture(triple) == "amdgcn" || architecture(triple).starts_with("amdgpu")
}

fn select_run(source: &dyn Source, number: Option<usize>) -> Result<Option<RunLine>, Failure> {
    let all = run_lines(source);
    let Some(number) = number else { return Ok(all.into_iter().find(|run| run.command.is_some())) };
    let problem = match (all.iter().find(|run| run.number == number), source.part()) {
        (Some(run), _) if run.command.is_some() => return Ok(Some(run.clone())),
        (Some(RunLine { fault: Some(fault), .. }), _) => fault.clone(),
        (Some(_), _) => format!("RUN line {number} runs neither `opt` nor `llc`; choose another"),
        (None, Some((part, _))) => {
            format!("RUN line {number} is not for the part `{part}`; choose another")
        }
        (None, None) => format!("there is no RUN line {number}; the file has {}", all.len()),
    };
    Err(Failure::inapplicable(problem))
}

/// `-march` replaces the architecture of whichever triple applies.
fn run_triple(command: &RunCommand, own: Option<&str>) -> Option<String> {
    let triple = command.value("mtriple").filter(|triple| !triple.is_empty());
    let Some(march) = command.value("march") else { return triple.map(str::to_owned) };
    let rest = triple.or(own).map_or("", |triple| &triple[architecture(triple).len()..]);
    let march = match march {
        "x86-64" => "x86_64",
        "x86" => "i386",
        other => other,
    };
    Some(format!("{march}{rest}"))
}

/// What the file says about its target.
#[derive(Default)]
struct FileTarget {
    triple: Option<String>,
    layout: Option<String>,
    /// Of the subject.
    cpu: Option<String>,
    features: Option<String>,
    any_cpu: Option<String>,
    has_shader: bool,
    wants_wave32: bool,
}

impl FileTarget {
    fn read(source: &dyn Source, subject: Subject) -> Self {
        let mut file = Self::default();
        let telling = source.clues().items(Clue::Target);
        for (id, entity) in telling.flat_map(|item| source.entities(item)) {
            let text = source.entity_text(id);
            let quoted = || text.split('"').nth(1).filter(|it| !it.is_empty()).map(str::to_owned);
            match entity.kind {
                EntityKind::Triple => file.triple = quoted(),
                EntityKind::DataLayout => file.layout = quoted(),
                EntityKind::Attributes => {
                    file.any_cpu =
                        file.any_cpu.or(attribute(text, "target-cpu").map(str::to_owned));
                    file.wants_wave32 |= text.contains("+wavefrontsize32");
                }
                _ => {}
            }
        }
        let first_line = |item| source.text(item).lines().next().unwrap_or_default();
        let functions = || source.clues().items(Clue::GpuHeader);
        let declares_shader =
            |item| is_graphics(first_line(item)) || convention(first_line(item)) == Some("cs");
        match subject.ir_function(source) {
            Some(function) => {
                let own = |key| function_attribute(source, function, key).map(str::to_owned);
                (file.cpu, file.features) = (own("target-cpu"), own("target-features"));
                file.has_shader = declares_shader(function.item);
            }
            None => file.has_shader = functions().any(declares_shader),
        }
        if file.any_cpu.is_none() && subject == Subject::Module {
            let inline = functions().find_map(|item| attribute(first_line(item), "target-cpu"));
            file.any_cpu = inline.map(str::to_owned);
        }
        file
    }
}

/// The value of a string attribute on a function's first line, or in a group that it names there.
pub(crate) fn function_attribute<'a>(
    source: &'a dyn Source,
    function: EntityId,
    key: &str,
) -> Option<&'a str> {
    let header = crate::slice::header(source.entity_text(function));
    let tree = lowerlens_syntax::ll::Tree::new(header);
    let symbols = (0..tree.tokens.len()).rev().filter_map(|token| tree.symbol(token));
    let groups =
        symbols.filter(|it| it.space == Space::Attributes).filter_map(|it| source.find(&it));
    groups.map(|id| source.entity_text(id)).chain([header]).find_map(|text| attribute(text, key))
}

/// The value in `"key"="value"`.
fn attribute<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = text.rsplit_once(&format!("\"{key}\""))?;
    let value = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix('"')?;
    value.split('"').next().filter(|value| !value.is_empty())
}
