//! The built-in DAG passes against LLVM's, as the tap reports them.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow};
use lowerlens_ir::dag::{Dag, DagStage, Phase, Trace};
use lowerlens_ir::ll::Module;
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Cancel, DEFAULT_CPU, DEFAULT_TRIPLE, Job, Options, Subject, Target};
use lowerlens_passes::dag::{Gpu, explain, has_only_illegal_scalars, legalize_types, lower};
use lowerlens_syntax::{Language, PlainSource};

use super::dag::{runner, tap, target_flags, wild_kernels};
use super::{Context, Row, rows_over};

/// On both sides of each legal width, and of the first two that expand.
const ODD_WIDTHS: [u32; 14] = [3, 7, 13, 17, 24, 31, 33, 48, 63, 65, 96, 127, 129, 200];

const BINARY: &str = "add sub mul udiv sdiv urem srem and or xor shl lshr ashr";
const COMPARISONS: &str = "eq ne ult uge slt sgt";
const BINARY_INTRINSICS: &str =
    "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat";
const CHECKED: &str = "sadd uadd ssub usub smul umul";

/// Each operation as the type of its result and its text, in which `T` is the type under test.
fn operations() -> Vec<(&'static str, String)> {
    let each = |names: &'static str, result, text: &'static str| {
        names.split(' ').map(move |name| (result, text.replace("OP", name)))
    };
    let groups = [
        each(BINARY, "T", "OP T %a, %b"),
        each("shl lshr ashr mul", "T", "OP T %a, 2"),
        each(COMPARISONS, "i1", "icmp OP T %a, %b"),
        each(BINARY_INTRINSICS, "T", "call T @llvm.OP.T(T %a, T %b)"),
        each(CHECKED, "{T, i1}", "call {T, i1} @llvm.OP.with.overflow.T(T %a, T %b)"),
        each("ctpop bitreverse", "T", "call T @llvm.OP.T(T %a)"),
        each("ctlz cttz abs", "T", "call T @llvm.OP.T(T %a, i1 false)"),
        each("fshl fshr", "T", "call T @llvm.OP.T(T %a, T %b, T %c)"),
        each("zext sext", "i256", "OP T %a to i256"),
        each("trunc", "i2", "OP T %a to i2"),
        each("select", "T", "OP i1 %p, T %a, T %b"),
    ];
    groups.into_iter().flatten().collect()
}

pub fn measure(context: &Context) -> Result<Vec<Row>> {
    Ok([type_legalizer(context)?, one_operation(context)?, combines(context)?]
        .into_iter()
        .flatten()
        .collect())
}

/// The tap's report on a whole module. The oracle takes a path for a tool of its own.
fn report(context: &Context, flags: Vec<String>, text: &str) -> Result<Trace> {
    let own =
        ["llc", "-report-dag", "-stop-after=finalize-isel", "-filetype=null"].map(String::from);
    let output = context.llvm.run(&tap()?.to_string_lossy(), &[&own[..], &flags].concat(), text)?;
    Ok(Trace::parse(&output.stderr, |_| None))
}

fn type_legalizer(context: &Context) -> Result<Vec<Row>> {
    let title =
        "From LLVM's DAG, type legalization gives LLVM's (blocks with illegal scalars only)";
    context.rows([title], |file, [row]| {
        let source = PlainSource::new(&*file.text, file.language);
        let target = Target::choose(&source, Subject::Module, &Options::default())?;
        let is_for_gpu = file.language == Language::Ir
            && (file.text.contains("amdgcn") || file.text.contains("amdgpu"));
        let gpu = Gpu::named(target.cpu.as_deref().unwrap_or_default());
        let Some(gpu) = gpu.filter(|_| is_for_gpu && target.is_amdgcn()) else { return Ok(()) };
        for (block, theirs) in
            report(context, target_flags(&target), &file.text)?.graphs(DagStage::Types)
        {
            let before = &block.stages[DagStage::Combined as usize];
            if has_only_illegal_scalars(before, gpu) {
                let agrees = legalize_types(before, gpu).fingerprint() == theirs.fingerprint();
                row.case(agrees, || format!("{} {}", file.name, block.title));
            }
        }
        Ok(())
    })
}

/// How often each opcode occurs with each list of types.
fn census<'a>(graphs: impl Iterator<Item = &'a Dag>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for (_, node) in graphs.flat_map(Dag::nodes).filter(|(_, node)| !node.is_leaf()) {
        *counts.entry(format!("{}:{}", node.op, node.types[0])).or_default() += 1;
    }
    counts
}

fn one_operation(context: &Context) -> Result<Vec<Row>> {
    let operations = operations();
    let cases: Vec<_> =
        operations.iter().flat_map(|it| ODD_WIDTHS.map(|width| (it, width))).collect();
    let titles = [
        "From source, `dag-types` has LLVM's operations (one operation at an odd width)",
        "The same without divisions, which `llc` expands before the DAG",
    ];
    rows_over(&cases, titles, |&((result, operation), width), [all, without_divisions]| {
        let text = format!(
            "define {result} @f(T %a, T %b, T %c, i1 %p) {{\n  %r = {operation}\n  ret {result} %r\n}}\n"
        );
        let text = text.replace('T', &format!("i{width}"));
        let flags = vec![format!("-mtriple={DEFAULT_TRIPLE}"), format!("-mcpu={DEFAULT_CPU}")];
        let theirs = report(context, flags, &text)?;
        let module = Module::read(&text);
        let function = module.function("f").with_context(|| format!("reading {text}"))?;
        let ours = lower(function, &text, &module, (DEFAULT_TRIPLE, DEFAULT_CPU));
        let ours = ours.map_err(|why| anyhow!(why))?;
        let [ours, theirs] = [ours.trace(), &theirs]
            .map(|trace| census(trace.graphs(DagStage::Types).map(|(_, dag)| dag)));
        let only = |own: &BTreeMap<String, usize>, other: &BTreeMap<String, usize>| {
            let more = own.iter().filter_map(|(op, &count)| {
                let extra = count.checked_sub(other.get(op).copied().unwrap_or(0) + 1)? + 1;
                Some(format!("{extra} {op}"))
            });
            more.collect::<Vec<_>>().join(", ")
        };
        let failure = || {
            format!(
                "i{width} {operation}: ours [{}], LLVM's [{}]",
                only(&ours, &theirs),
                only(&theirs, &ours)
            )
        };
        all.case(ours == theirs, failure);
        if !operation.contains("div ") && !operation.contains("rem ") {
            without_divisions.count((ours == theirs).into(), 1);
        }
        Ok(())
    })
}

fn combines(context: &Context) -> Result<Vec<Row>> {
    let runner = runner(context)?.explaining_dags(explain);
    context.rows(["LLVM's combines in real kernels get a name"], |file, [row]| {
        let source = PlainSource::new(&*file.text, file.language);
        for (_, subject) in wild_kernels(file, &source) {
            let job =
                Job::plan(&source, NamedStage::DagLegal.into(), subject, &Options::default())?;
            let Ok(selection) = runner.selection(&job, &Cancel::default()) else { continue };
            let steps = selection.trace.blocks.iter().flat_map(|block| &block.steps);
            for step in steps.filter(|step| matches!(step.phase, Phase::Combine(_))) {
                row.count(step.rule.is_some().into(), 1);
            }
        }
        Ok(())
    })
}
