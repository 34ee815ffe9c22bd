//! The built-in DAG passes against LLVM's, as the tap reports them.

use anyhow::{Context as _, Result, anyhow};
use lowerlens_ir::dag::{DagStage, Phase, Trace};
use lowerlens_ir::ll::Module;
use lowerlens_ir::preview::NamedStage;
use lowerlens_llvm::{Cancel, DEFAULT_CPU, DEFAULT_TRIPLE, Job, Options, Subject, Target};
use lowerlens_passes::dag::{Gpu, explain, has_only_illegal_scalars, legalize_types, lower};
use lowerlens_syntax::{Language, PlainSource};

use super::dag::{runner, tap, target_flags, wild_kernels};
use super::dag_operations::{Case, difference};
use super::{Context, Row, rows_over};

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

/// `DAG_SEED` draws other random cases.
fn one_operation(context: &Context) -> Result<Vec<Row>> {
    let seed = std::env::var("DAG_SEED").map_or(Ok(1), |seed| seed.parse()).context("DAG_SEED")?;
    let judge = |case: &Case, [row]: &mut [Row; 1]| {
        let text = case.text();
        let flags = vec![format!("-mtriple={DEFAULT_TRIPLE}"), format!("-mcpu={}", case.cpu)];
        let theirs = report(context, flags, &text)?;
        let module = Module::read(&text);
        let function = module.function("f").with_context(|| format!("reading {text}"))?;
        let ours = lower(function, &text, &module, (DEFAULT_TRIPLE, case.cpu));
        let difference = difference(ours.map_err(|why| anyhow!(why))?.trace(), &theirs);
        row.case(difference.is_none(), || format!("{case}: {}", difference.unwrap_or_default()));
        Ok(())
    };
    let title = "From source, `dag-types` has LLVM's operations (one operation at an odd width)";
    let mut rows = rows_over(&Case::at_edges(DEFAULT_CPU), [title], judge)?;
    let title = "The same at random widths on six GPUs, also with constants, floats and memory";
    rows.extend(rows_over(&Case::random(seed), [title], judge)?);
    Ok(rows)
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
