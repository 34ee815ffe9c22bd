//! The built-in engine's DAG stages: a function from source to legal operations.

use std::sync::OnceLock;

use lowerlens_ir::dag::{BlockTrace, DagStage, Level, Trace};
use lowerlens_ir::ll::{Block, DataLayout, Definitions, Function, Inst};
use lowerlens_ir::preview::{Engine, Lines, Preview};

use super::build::FunctionInfo;
use super::gpu::Gpu;
use super::graph::Graph;
use super::{combine, types};
use crate::uniformity::{self, Divergence};

/// The most instructions in one block. The work on a block grows faster than its length.
const MAX_BLOCK: usize = 20_000;

/// The most nodes left with illegal types that are each given a note.
const MAX_NOTES: usize = 5;

const MODEL: &str =
    "This is a model of LLVM's DAG, made with few of the IR passes that `llc` runs first.";

/// A function's DAGs as built. The passes run when a preview is first asked for, which needs
/// nothing of the module any more.
#[derive(Debug)]
pub struct Lowering {
    /// Each block with its first stage.
    built: Vec<BlockTrace>,
    gpu: Gpu,
    /// With why some nodes kept illegal types. Their blocks stop after type legalization.
    result: OnceLock<(Trace, Vec<String>)>,
}

impl Lowering {
    fn result(&self) -> &(Trace, Vec<String>) {
        self.result.get_or_init(|| {
            let mut declined = Vec::new();
            let block = |built: &BlockTrace| run(built.clone(), self.gpu, &mut declined);
            let trace = Trace { blocks: self.built.iter().map(block).collect() };
            declined.sort_unstable();
            declined.dedup();
            (trace, declined)
        })
    }

    pub fn trace(&self) -> &Trace {
        &self.result().0
    }

    pub fn preview(&self, stage: DagStage, target: String) -> Preview {
        self.excerpt(stage, target, Lines::All)
    }

    pub fn excerpt(&self, stage: DagStage, target: String, lines: Lines) -> Preview {
        let (trace, declined) = self.result();
        let mut preview = trace.excerpt(stage, Engine::Builtin, target, lines);
        preview.notes.push(MODEL.to_owned());
        if stage >= DagStage::Types {
            preview.notes.extend(declined.iter().take(MAX_NOTES).map(|why| {
                format!(
                    "A block keeps an illegal type and goes no further: {why}. Use LLVM's engine."
                )
            }));
        }
        preview
    }
}

/// Builds the DAGs of a valid function. `text` is the item that it was read from. The error
/// says why the function is declined, and what to do instead.
pub fn lower(
    function: &Function,
    text: &str,
    module: &dyn Definitions,
    target: (&str, &str),
) -> Result<Lowering, String> {
    lower_blocks(function, text, module, target, &Vec::from_iter(function.blocks()))
}

/// As [`lower`], for some of the blocks. No block's DAG depends on another's.
pub fn lower_blocks(
    function: &Function,
    text: &str,
    module: &dyn Definitions,
    (triple, cpu): (&str, &str),
    blocks: &[Block],
) -> Result<Lowering, String> {
    let target = uniformity::Gpu::new(triple, cpu).filter(|_| triple.starts_with("amdgcn"));
    let (Some(target), Some(gpu)) = (target, Gpu::named(cpu)) else {
        return Err(format!(
            "the built-in DAG is for AMD GPUs, and the target is `{}`; choose a GPU such as \
             `gfx942`, or use LLVM's engine",
            format!("{triple} {cpu}").trim_end()
        ));
    };
    if blocks.iter().any(|&block| function.insts(block).nth(MAX_BLOCK).is_some()) {
        return Err(format!(
            "a block is past the built-in DAG's limit of {MAX_BLOCK} instructions; use LLVM's engine"
        ));
    }
    let own = Some(module.target()).filter(|target| target.triple.starts_with("amdgcn"));
    let layout = own.map_or_else(|| DataLayout::for_triple(triple), |target| target.layout.clone());
    let divergence =
        Divergence::new(function, module, &target).map_err(|error| error.to_string())?;
    let info = FunctionInfo::new(function, text, &layout, divergence, gpu)?;
    let built = blocks.iter().map(|&block| info.build(block));
    Ok(Lowering { built: built.collect(), gpu, result: OnceLock::new() })
}

/// The blocks whose DAGs may have nodes of `inst`. A phi's are made wherever it is read.
pub fn blocks_showing(function: &Function, inst: Inst) -> Vec<Block> {
    let mut blocks = Vec::from_iter(function.block_of(inst));
    for user in function.all_insts().filter(|_| function[inst].is_phi()) {
        let data = &function[user];
        if data.operands.contains(&inst.into()) {
            blocks.extend(function.block_of(user));
            blocks.extend(data.blocks.iter().filter(|_| data.is_phi()));
        }
    }
    blocks.sort_unstable();
    blocks.dedup();
    blocks
}

pub(super) fn run(built: BlockTrace, gpu: Gpu, declined: &mut Vec<String>) -> BlockTrace {
    let BlockTrace { mut stages, mut steps, .. } = built;
    let g = Graph::new(stages[0].clone(), gpu);
    combine::run(&g, Level::BeforeTypes, &mut steps);
    stages.push(g.dag().clone());

    let before = g.dag().created();
    let report = types::legalize(&g);
    stages.push(g.dag().clone());
    steps.extend(report.steps);
    if report.declined.is_empty() {
        let has_vectors = g.dag().nodes().any(|(_, node)| node.types[0].is_vector());
        let levels = [
            (Level::AfterTypes, g.dag().created() != before),
            (Level::AfterVectors, has_vectors),
            (Level::AfterOperations, true),
        ];
        for (level, _) in levels.into_iter().filter(|&(_, is_needed)| is_needed) {
            combine::run(&g, level, &mut steps);
        }
        stages.push(g.into_dag());
    }
    declined.extend(report.declined.into_iter().map(|(_, why)| why));
    BlockTrace { stages, steps, ..built }
}
