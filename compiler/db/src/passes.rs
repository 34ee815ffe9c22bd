//! The built-in passes as queries on one function.

use std::sync::Arc;

use lowerlens_ir::dag::DagStage;
use lowerlens_ir::preview::{Lines, NamedStage, Preview};
use lowerlens_ir::{ll, mir};
use lowerlens_passes::{dag, regbank, sroa, undef_phi, uniformity};
use lowerlens_syntax::{Diagnostic, ItemKind, Severity, TextRange};
use salsa::Database;

use crate::inputs::ItemInput;
use crate::queries::{self, Surroundings};

/// What a pass compiles for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Processor {
    pub triple: String,
    pub cpu: String,
    pub features: String,
    /// As it is shown to the user.
    pub label: String,
}

/// Why the built-in engine has no preview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Declined {
    /// The function's first error.
    Invalid(Diagnostic),
    /// The stage has no meaning for this function or target.
    Inapplicable(String),
    /// The function is past one of the pass's limits.
    Limit(String),
}

impl Declined {
    /// Passes need code that was read in full, and has no errors.
    pub fn unless_sound(diagnostics: &[Diagnostic]) -> Result<(), Self> {
        if let Some(error) = diagnostics.iter().find(|it| it.severity == Severity::Error) {
            return Err(Self::Invalid(error.clone()));
        }
        let unread = diagnostics.iter().find(|it| it.code == ll::codes::PAST_LIMIT);
        unread.map_or(Ok(()), |it| Err(Self::Limit(format!("{}; use LLVM's engine", it.message))))
    }
}

impl Processor {
    pub fn gpu(&self) -> Result<uniformity::Gpu, Declined> {
        uniformity::Gpu::new(&self.triple, &self.cpu).ok_or_else(|| self.no_amd_gpu())
    }

    pub fn amd_gpu(&self) -> Result<uniformity::Gpu, Declined> {
        self.gpu().ok().filter(|_| self.is_amd_gpu()).ok_or_else(|| self.no_amd_gpu())
    }

    pub fn bank_gpu(&self) -> Result<regbank::Gpu, Declined> {
        self.amd_gpu()?;
        Ok(regbank::Gpu::new(&self.cpu, &self.features)?)
    }

    fn is_amd_gpu(&self) -> bool {
        self.triple.starts_with("amdg")
    }

    fn no_amd_gpu(&self) -> Declined {
        let triple = &self.triple;
        Declined::Inapplicable(format!(
            "this stage is for AMDGPU, and the target is `{triple}`; choose a GPU such as `gfx942`"
        ))
    }
}

impl From<regbank::Refusal> for Declined {
    fn from(refusal: regbank::Refusal) -> Self {
        match refusal {
            regbank::Refusal::TooComplex(_) => Self::Limit(refusal.to_string()),
            _ => Self::Inapplicable(refusal.to_string()),
        }
    }
}

impl From<lowerlens_ir::analysis::uniformity::TooComplex> for Declined {
    fn from(cause: lowerlens_ir::analysis::uniformity::TooComplex) -> Self {
        Self::Limit(cause.to_string())
    }
}

#[salsa::tracked(no_eq, lru = 32)]
pub(crate) fn preview(
    db: &dyn Database,
    item: ItemInput,
    stage: NamedStage,
    processor: Processor,
    lines: Lines,
) -> Result<Arc<Preview>, Declined> {
    Declined::unless_sound(queries::diagnostics_of_reading(db, item))?;
    if let Some(stage) = DagStage::of(stage) {
        let lowering = lowering(db, item, processor.clone(), None).clone()?;
        return Ok(Arc::new(lowering.excerpt(stage, processor.label, lines)));
    }
    let module = Surroundings::of(db, item);
    let preview = if item.kind(db) == ItemKind::MachineFunction {
        let name = queries::outline(db, item).entities.first().and_then(|it| it.symbol.as_ref());
        let ir = name.and_then(|symbol| module.ir_body(&symbol.name));
        of_machine_function(
            &queries::machine_reading(db, item).function,
            ir,
            stage,
            &processor,
            lines,
        )
    } else {
        let function = queries::reading(db, item).entities.iter().find_map(ll::Entity::as_function);
        let function = function.ok_or(Declined::Inapplicable("this is no function".into()))?;
        of_function(function, item.text(db), &module, stage, &processor, lines)
    };
    Ok(Arc::new(Preview { target: processor.label, ..preview? }))
}

/// The SelectionDAGs of some or all of a function's blocks, which the four DAG stages share.
#[salsa::tracked(no_eq, lru = 4)]
pub(crate) fn lowering(
    db: &dyn Database,
    item: ItemInput,
    processor: Processor,
    blocks: Option<Vec<ll::Block>>,
) -> Result<Arc<dag::Lowering>, Declined> {
    Declined::unless_sound(queries::diagnostics_of_reading(db, item))?;
    processor.amd_gpu()?;
    let function = queries::reading(db, item).entities.iter().find_map(ll::Entity::as_function);
    let function = function.ok_or(Declined::Inapplicable("this is no function".into()))?;
    let (module, target) = (Surroundings::of(db, item), (&*processor.triple, &*processor.cpu));
    let blocks = blocks.unwrap_or_else(|| function.blocks().collect());
    let lowering = dag::lower_blocks(function, item.text(db), &module, target, &blocks);
    lowering.map(Arc::new).map_err(Declined::Limit)
}

/// The IR instruction at `range`, and its function.
pub(crate) fn instruction(
    db: &dyn Database,
    item: ItemInput,
    range: TextRange,
) -> Option<(&ll::Function, ll::Inst)> {
    let function = queries::reading(db, item).entities.iter().find_map(ll::Entity::as_function)?;
    let is_there = |&inst: &ll::Inst| function[inst].source.is_some_and(|it| it.range == range);
    Some((function, function.all_insts().find(is_there)?))
}

/// Why the instruction at `range` of a valid function is divergent. Words for every instruction
/// would take ten times as long as the analysis.
pub(crate) fn divergence(
    db: &dyn Database,
    item: ItemInput,
    range: TextRange,
    processor: Processor,
) -> Option<Preview> {
    let preview = if item.kind(db) == ItemKind::MachineFunction {
        let function = &queries::machine_reading(db, item).function;
        let place =
            function.instructions().find(|&(_, inst)| function.insts[inst].range == range)?;
        regbank::explain_uniformity(function, &processor.bank_gpu().ok()?, place).ok()?
    } else {
        let (function, inst) = instruction(db, item, range)?;
        let module = Surroundings::of(db, item);
        uniformity::explanation(function, item.text(db), &module, &processor.gpu().ok()?, inst)
            .ok()?
    };
    Some(Preview { target: processor.label, ..preview })
}

fn of_function(
    function: &ll::Function,
    text: &str,
    module: &dyn ll::Definitions,
    stage: NamedStage,
    processor: &Processor,
    lines: Lines,
) -> Result<Preview, Declined> {
    let rewrite = match stage {
        NamedStage::Sroa => sroa::run(function, module),
        NamedStage::UndefPhi => undef_phi::run(function, module, &processor.amd_gpu()?)?,
        NamedStage::Uniformity => {
            return Ok(uniformity::preview(function, text, module, &processor.gpu()?)?);
        }
        _ => return Err(not_built_in(stage)),
    };
    Ok(rewrite.preview(function, text, stage, lines))
}

fn of_machine_function(
    function: &mir::Function,
    ir: Option<&mir::IrBody>,
    stage: NamedStage,
    processor: &Processor,
    lines: Lines,
) -> Result<Preview, Declined> {
    let gpu = processor.bank_gpu()?;
    Ok(match stage {
        NamedStage::Uniformity => regbank::uniformity(function, &gpu)?,
        NamedStage::RegbankRules => {
            regbank::run(function, ir, &gpu, regbank::Until::Rules)?.excerpt(lines)
        }
        NamedStage::Regbank => {
            regbank::run(function, ir, &gpu, regbank::Until::Combiner)?.excerpt(lines)
        }
        _ => return Err(not_built_in(stage)),
    })
}

fn not_built_in(stage: NamedStage) -> Declined {
    Declined::Inapplicable(format!(
        "only LLVM can show `{stage}` here; choose the engine `auto` or `llvm`"
    ))
}
