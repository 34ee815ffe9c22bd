//! Built-in register banks and MIR uniformity against `llc`.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;
use lowerlens_ir::mir::{self, Function, OperandKind, Properties, SourceIr};
use lowerlens_passes::regbank::{self, Coverage, Gpu, Refusal, Until};
use lowerlens_syntax::{Language, Name};
use regex::Regex;

use super::mir::{complaint, map_functions, target_flags};
use super::{Context, Row};
use crate::corpus::File;
use crate::oracle::Output;

const GPUS: [&str; 3] = ["gfx942", "gfx1100", "gfx1200"];

macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
        &*REGEX
    }};
}

/// An AMDGPU file, made to follow `-mcpu`.
struct Job<'a> {
    context: &'a Context,
    file: &'a File,
    triple: &'a str,
    cpu: &'a str,
    text: String,
}

impl<'a> Job<'a> {
    fn new(context: &'a Context, file: &'a File, cpu: &'a str) -> Option<Self> {
        let triple = match regex!(r#"triple[ ="]+(amdgcn[-\w]*)"#).captures(&file.text) {
            Some(found) => found.get(1)?.as_str(),
            None if !file.text.contains("triple") && file.text.contains("amdgpu_kernel") => {
                "amdgcn-amd-amdhsa"
            }
            None => return None,
        };
        let text =
            regex!(r#""target-(cpu|features)"="[^"]*""#).replace_all(&file.text, "\"target\"");
        Some(Self { context, file, triple, cpu, text: text.into() })
    }

    /// With `fallback`, a function that GlobalISel gives up on does not end the run.
    fn llc(&self, fallback: bool, flags: &str, input: &str) -> Result<Output> {
        let abort = if fallback { 2 } else { 1 };
        let Self { triple, cpu, .. } = self;
        let args = format!(
            "-mtriple={triple} -mcpu={cpu} -global-isel-abort={abort} -disable-symbolication -o - {flags}"
        );
        self.context.llvm.run("llc", &args.split(' ').collect::<Vec<_>>(), input)
    }

    /// LLVM's own print of the MIR before bank selection.
    fn input(&self) -> Result<Option<String>> {
        let flags = match self.file.language {
            Language::Ir => "-global-isel -new-reg-bank-select -stop-before=amdgpu-regbankselect",
            Language::Mir if self.text.contains(" G_") => "-x mir -run-pass=none",
            Language::Mir => return Ok(None),
        };
        let output = self.llc(true, flags, &self.text)?;
        Ok(Some(output)
            .filter(|it| it.succeeded() && it.stdout.contains(" G_"))
            .map(|it| it.stdout))
    }

    fn llvm_passes(&self, input: &str, selects: bool) -> Result<Output> {
        let select = if selects { "amdgpu-regbankselect," } else { "" };
        let flags =
            format!("-x mir -pass-remarks-missed=.* -run-pass={select}amdgpu-regbanklegalize");
        self.llc(true, &flags, if self.file.language == Language::Mir { &self.text } else { input })
    }

    /// Our result, and how the table covered each instruction.
    fn ours(
        &self,
        function: &Function,
        ir: &SourceIr<'_>,
    ) -> Result<(Function, Vec<(u32, Coverage)>), Refusal> {
        let body = ir.body(&Name::parse(&format!("\"{}\"", function.name)));
        let gpu = Gpu::new(self.cpu, "")?;
        let banked = regbank::run(function, body.as_deref(), &gpu, Until::Combiner)?;
        let coverage = banked.coverage().collect();
        Ok((banked.function, coverage))
    }
}

/// The body, with registers and blocks numbered in order of appearance.
fn canonical(mut function: Function) -> String {
    let insts: Vec<_> = function.instructions().map(|(_, inst)| inst).collect();
    let mut numbers = HashMap::new();
    for vreg in
        insts.iter().flat_map(|&inst| &function.insts[inst].operands).filter_map(|it| it.vreg())
    {
        let next = numbers.len() as u32;
        function.registers[vreg].name = Name::Number(*numbers.entry(vreg).or_insert(next));
    }
    for (number, &block) in (0..).zip(&function.layout) {
        function.blocks[block].number = number;
    }
    // LLVM numbers the fixed stack objects backwards each time that it prints them.
    let mut slots = HashMap::new();
    for operand in insts.iter().flat_map(|&inst| &function.insts[inst].operands) {
        if let OperandKind::Slot { slot, .. } = operand.kind {
            let next = slots.len() as u32;
            function.slots[slot].id = *slots.entry(slot).or_insert(next);
        }
    }
    function.sections.clear();
    let text = mir::print(&function).text;
    let body = text.split_once("\nbody:").map_or("", |(_, body)| body);
    regex!(r"(from|into) %fixed-stack\.\d+").replace_all(body, "$1 %fixed-stack").into()
}

fn first_difference(ours: &str, theirs: &str) -> String {
    let differs = ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
    differs.map_or("one is longer".into(), |(a, b)| {
        format!("ours `{}`, llc's `{}`", a.trim(), b.trim())
    })
}

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    let titles = [
        "a function that llc changes without aborting is equal up to register numbers",
        "the same, for functions of .ll files",
        "the same, for functions of .mir files",
        "a legalized function needs a rule beyond LLVM's exactly when llc aborts",
    ];
    context.rows(titles, |file, [all, from_ir, from_mir, marked]| {
        for job in GPUS.iter().filter_map(|cpu| Job::new(context, file, cpu)) {
            let Some(input) = job.input()? else { continue };
            let mut answers = [None, None];
            let mut failure = Ok(());
            map_functions(&input, |_, reading, ir| {
                let function = reading.function;
                let defined = || function.insts.values().flat_map(|inst| inst.defs());
                let selects = file.language == Language::Ir
                    || defined()
                        .any(|it| function.registers[it].constraint == mir::Constraint::Generic);
                let answers = answers[usize::from(selects)].get_or_insert_with(|| {
                    let output =
                        job.llvm_passes(&input, selects).map_err(|error| failure = Err(error));
                    functions(
                        &output
                            .ok()
                            .filter(Output::succeeded)
                            .map(|it| it.stdout)
                            .unwrap_or_default(),
                    )
                });
                let failed =
                    |function: &Function| function.properties.contains(Properties::FAILED_ISEL);
                let Some(theirs) = answers.remove(&*function.name).filter(|_| !failed(&function))
                else {
                    return String::new();
                };
                let place = format!("{} {} {}", file.name, job.cpu, function.name);
                let ours = job.ours(&function, ir);
                if let (Ok((_, coverage)), true) =
                    (&ours, function.properties.contains(Properties::LEGALIZED))
                {
                    let beyond = coverage.iter().find(|(_, coverage)| *coverage != Coverage::Llvm);
                    let blamed = beyond
                        .and_then(|(line, _)| function.insts.values().find(|it| it.line == *line));
                    marked.case(beyond.is_some() == failed(&theirs), || {
                        format!(
                            "{place}: {:?}",
                            blamed.map(|inst| mir::Printer::verbose(&function).instruction(inst))
                        )
                    });
                }
                let theirs = Some(theirs).filter(|it| !failed(it)).map(canonical);
                if let Some(theirs) = theirs.filter(|theirs| *theirs != canonical(function)) {
                    let ours = ours
                        .map_or_else(|refusal| format!("\n{refusal}"), |(ours, _)| canonical(ours));
                    all.case(ours == theirs, || {
                        format!("{place}: {}", first_difference(&ours, &theirs))
                    });
                    let kind =
                        if file.language == Language::Ir { &mut *from_ir } else { &mut *from_mir };
                    kind.count((ours == theirs).into(), 1);
                }
                String::new()
            });
            failure?;
        }
        Ok(())
    })
}

fn functions(text: &str) -> HashMap<String, Function> {
    let mut functions = HashMap::new();
    map_functions(text, |_, reading, _| {
        functions.insert(reading.function.name.to_string(), reading.function);
        String::new()
    });
    functions
}

/// Each `.ll` file is taken on its own GPU, or else on the first of ours on which the older path
/// compiles it.
pub fn measure_assembly(context: &Context) -> Result<Vec<Row>> {
    let titles = [
        "where llc lacks a rule but its older path works, our output compiles to assembly",
        "a generic instruction that GlobalISel translates has a rule",
    ];
    context.rows(titles, |file, [compiled, covered]| {
        let own = regex!(r#""target-cpu"="(gfx\w+)""#).captures(&file.text).and_then(|it| it.get(1));
        let cpus = own.map(|cpu| cpu.as_str()).into_iter().chain(GPUS).filter(|_| file.language == Language::Ir);
        for job in cpus.filter_map(|cpu| Job::new(context, file, cpu)) {
            let Some(input) = job.input()? else { continue };
            if !job.llvm_passes(&input, true)?.stderr.contains("RegBankLegalize") {
                break;
            }
            if !job.llc(false, "-global-isel -filetype=null", &job.text)?.succeeded() {
                continue;
            }
            let output = map_functions(&input, |text, reading, ir| {
                let Ok((function, coverage)) = job.ours(&reading.function, ir) else { return text.into() };
                let missing = |(_, coverage): &&(u32, Coverage)| *coverage == Coverage::None;
                covered.count(coverage.len() - coverage.iter().filter(missing).count(), coverage.len());
                if let Some((line, _)) = coverage.iter().find(missing) {
                    covered.failures.push(format!("{}: {}", file.name, text.lines().nth(*line as usize).unwrap_or("")));
                }
                mir::print(&function).text
            });
            let flags = "-x mir -global-isel -new-reg-bank-select -start-after=amdgpu-regbanklegalize -verify-machineinstrs";
            let verdict = job.llc(false, flags, &output)?;
            compiled.case(verdict.succeeded(), || format!("{} {}: {}", file.name, job.cpu, complaint(&verdict)));
            break;
        }
        Ok(())
    })
}

pub fn measure_uniformity(context: &Context) -> Result<Vec<Row>> {
    let titles = [
        "a generic machine function has llc's divergent registers and branches",
        "the same, for a function after instruction selection",
    ];
    let gpu = Gpu::new(GPUS[0], "")?;
    // What LLVM prints of an instruction depends on the target's tables, and it renumbers blocks.
    let verdicts = |report: &str| {
        let lines = report.lines().skip(1).map(|line| {
            if line.starts_with("BLOCK") { "BLOCK" } else { line.get(..13).unwrap_or(line) }
        });
        lines.collect::<Vec<_>>().join("\n")
    };
    context.rows(titles, |file, [generic, selected]| {
        let mut args = target_flags(&file.text);
        if file.language != Language::Mir || !args.iter().any(|flag| flag.contains("=amdgcn")) {
            return Ok(());
        }
        args.extend(
            ["-x", "mir", "-run-pass=print-machine-uniformity", "-filetype=null"].map(String::from),
        );
        let output = context.llvm.run("llc", &args, &file.text)?;
        let reports = output
            .stderr
            .split("MachineUniformityInfo for function: @")
            .filter(|_| output.succeeded());
        let reports: HashMap<_, _> =
            reports.filter_map(|it| Some((it.lines().next()?, it))).collect();
        map_functions(&file.text, |_, reading, _| {
            let function = &reading.function;
            if let Some(theirs) = reports.get(&*function.name) {
                let ours = regbank::uniformity(function, &gpu)
                    .map_or_else(|it| format!("\n{it}"), |it| it.output.text);
                let is_generic = function.insts.values().any(|it| function.is_generic(it.opcode));
                let row = if is_generic { &mut *generic } else { &mut *selected };
                row.case(verdicts(&ours) == verdicts(theirs), || {
                    let differs = ours
                        .lines()
                        .zip(theirs.lines())
                        .skip(1)
                        .find(|(a, b)| a.get(..13) != b.get(..13));
                    format!("{} {}: {differs:?}", file.name, function.name)
                });
            }
            String::new()
        });
        Ok(())
    })
}
