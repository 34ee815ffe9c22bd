//! Names for what LLVM did: our rules run on LLVM's graphs, and speak where they get its result.

use lowerlens_ir::dag::{BlockTrace, Dag, DagStage, Trace};

use super::gpu::Gpu;
use super::graph::Graph;
use super::{combine, types};

/// Adds to a trace of LLVM's the rules that are shown to give the same nodes.
pub fn explain(trace: &mut Trace, cpu: &str) {
    let Some(gpu) = Gpu::named(cpu) else { return };
    for block in &mut trace.blocks {
        explain_steps(block, gpu);
        explain_types(block, gpu);
    }
}

/// Goes through LLVM's steps from the last to the first, winding the graph back.
fn explain_steps(block: &mut BlockTrace, gpu: Gpu) {
    let g = Graph::new(block.history.clone(), gpu);
    for step in block.steps.iter_mut().rev() {
        let Some(replacement) = &step.replacement else { continue };
        step.rule = combine::name_step(&g, step.phase, replacement);
        for (id, node) in &replacement.earlier {
            g.edit().overwrite(*id, node.clone());
        }
    }
}

fn explain_types(block: &mut BlockTrace, gpu: Gpu) {
    let (Some(before), Some(after)) = (block.at(DagStage::Combined), block.at(DagStage::Types))
    else {
        return;
    };
    let (ours, mut report) = run_legalizer(before, gpu);
    if !report.steps.is_empty() && ours.fingerprint() != after.fingerprint() {
        let (ours, theirs) = (ours.line_shapes(), after.line_shapes());
        let declined = |line| report.declined.iter().any(|(own, _)| *own == Some(line));
        let agrees = |line| ours.get(&line) == theirs.get(&line) && !declined(line);
        report.steps.retain(|step| step.line.is_some_and(agrees));
    }
    block.steps.append(&mut report.steps);
}

fn run_legalizer(dag: &Dag, gpu: Gpu) -> (Dag, types::Report) {
    let g = Graph::new(dag.clone(), gpu);
    let report = types::legalize(&g);
    (g.into_dag(), report)
}

/// What the built-in type legalizer makes of `dag`.
pub fn legalize_types(dag: &Dag, gpu: Gpu) -> Dag {
    run_legalizer(dag, gpu).0
}

/// Whether `dag` has an illegal scalar integer, and no illegal vector.
pub fn has_only_illegal_scalars(dag: &Dag, gpu: Gpu) -> bool {
    let illegal = || {
        let nodes = dag.nodes().filter(|(_, node)| !types::is_exempt(node.op));
        nodes.flat_map(|(_, node)| &node.types).filter(|&&vt| !gpu.is_legal(vt))
    };
    illegal().any(|vt| vt.is_int()) && !illegal().any(|vt| vt.is_vector())
}
