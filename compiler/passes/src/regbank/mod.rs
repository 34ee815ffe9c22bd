//! AMDGPU's register banks on Machine IR: `amdgpu-regbankselect`, then `amdgpu-regbanklegalize`
//! with its combiner.
//!
//! Selection gives each register a bank from its uniformity. Legalization looks each generic
//! instruction up in `rules.txt`, which covers more than LLVM 22's own table. The combiner then
//! removes the detours between banks that the rules leave.

mod builder;
mod combine;
mod conditions;
mod editor;
mod explain;
mod from_ir;
mod gpu;
mod legalize;
mod lower;
mod select;
mod table;
#[cfg(test)]
mod tests;
mod uniformity;
mod waterfall;

use std::fmt;

use lowerlens_ir::analysis::uniformity::TooComplex;
use lowerlens_ir::mir::{self, Constraint, Flow, Function, Inst, IrBody, Properties, Reg, amdgpu};
use lowerlens_ir::preview::{Engine, Lines, Link, Listing, NamedStage, Preview};
use lowerlens_syntax::Name;
use rustc_hash::FxHashSet;

use self::builder::Builder;
use self::conditions::Setting;
use self::editor::{Editor, Point};
pub use self::from_ir::{from_ir, told_alone};
pub use self::gpu::Gpu;
use self::legalize::{Legalizer, Outcome};
use self::select::Choice;
pub use self::uniformity::{explain_uniformity, uniformity};

/// Why there is no preview.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    UnknownGpu(String),
    /// With a register that AMDGPU does not have.
    OtherTarget(String),
    Invalid,
    FailedSelection,
    NothingGeneric,
    TooComplex(TooComplex),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownGpu(name) => {
                write!(f, "`{name}` is no AMDGPU processor; choose one such as `gfx942`")
            }
            Self::OtherTarget(register) => {
                write!(f, "this stage is for AMDGPU, which has no register `${register}`")
            }
            Self::Invalid => write!(f, "this function has errors; correct them first"),
            Self::FailedSelection => write!(
                f,
                "this function is marked `failedISel` or `failsVerification`; take MIR from before the pass that failed"
            ),
            Self::NothingGeneric => write!(
                f,
                "this function has no generic instructions, so banks do not apply; take MIR from \
                 `llc -global-isel -new-reg-bank-select -stop-before=amdgpu-regbankselect`"
            ),
            Self::TooComplex(cause) => cause.fmt(f),
        }
    }
}

impl std::error::Error for Refusal {}

impl From<TooComplex> for Refusal {
    fn from(cause: TooComplex) -> Self {
        Self::TooComplex(cause)
    }
}

/// Where to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// The stage `regbank-rules`.
    Rules,
    /// The stage `regbank`.
    Combiner,
}

impl Until {
    fn stage(self) -> NamedStage {
        if self == Self::Rules { NamedStage::RegbankRules } else { NamedStage::Regbank }
    }
}

/// A function after the pass, with the record of what happened.
pub struct Banked<'a> {
    pub function: Function,
    source: &'a Function,
    setting: Setting<'a>,
    until: Until,
    uniformity: amdgpu::Uniformity,
    choices: Vec<Choice>,
    outcomes: Vec<Outcome>,
    events: Vec<(u32, combine::Event)>,
    shared: Vec<(Inst, u32)>,
}

/// Runs the pass on a function in which [`mir::verify`] finds no error. `ir` is the IR of the same
/// function, which tells what pointers are uniform. Without it, all are taken to be.
pub fn run<'a>(
    source: &'a Function,
    ir: Option<&'a IrBody>,
    gpu: &'a Gpu,
    until: Until,
) -> Result<Banked<'a>, Refusal> {
    admit(source)?;
    let is_generic = |inst: &mir::Instruction| source.is_generic(inst.opcode);
    let has_generic_registers = source.registers.values().any(|it| it.ty.is_some());
    if source.properties.contains(Properties::SELECTED)
        || !(has_generic_registers || source.insts.values().any(is_generic))
    {
        return Err(Refusal::NothingGeneric);
    }
    let setting = Setting { gpu, ir };

    let uniformity = amdgpu::uniformity(source, &Flow::new(source))?;
    let mut editor = Editor::new(working_copy(source));
    let choices = select::run(&mut editor, &uniformity);
    let start = Point::End(*source.layout.first().ok_or(Refusal::NothingGeneric)?);
    let mut legalizer =
        Legalizer::new(Builder::new(editor, start), setting, &uniformity, source.registers.len());
    let outcomes = legalizer.run();
    let mut builder = legalizer.b;
    let events = if until == Until::Combiner { combine::run(&mut builder) } else { Vec::new() };
    let Builder { editor, shared, .. } = builder;
    Ok(Banked {
        function: editor.finish(),
        source,
        setting,
        until,
        uniformity,
        choices,
        outcomes,
        events,
        shared,
    })
}

fn working_copy(source: &Function) -> Function {
    let mut function = source.clone();
    function.properties |= Properties::BANKS_SELECTED;
    // These count instructions within blocks.
    function.sections.retain(|section| !matches!(&*section.key, "callSites" | "calledGlobals"));
    // LLVM lists every register under `registers:`, which doubles the text and adds nothing.
    let sections = function.sections.iter().flat_map(|section| section.text.split('%').skip(1));
    let numbers = sections
        .filter_map(|rest| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok());
    let needed: FxHashSet<_> = numbers.map(Name::Number).collect();
    for register in
        function.registers.values_mut().filter(|it| it.constraint == Constraint::Generic)
    {
        register.declaration.take_if(|fields| {
            function.words[*fields].is_empty() && !needed.contains(&register.name)
        });
    }
    function
}

impl Banked<'_> {
    /// The whole YAML document. Source lines count from the start of the function's item.
    pub fn preview(&self) -> Preview {
        self.excerpt(Lines::All)
    }

    /// For one line, the text is only the instructions that came from it.
    pub fn excerpt(&self, lines: Lines) -> Preview {
        let printed = match lines {
            Lines::All => mir::print(&self.function),
            Lines::Only(line) => {
                let shared = self.shared.iter().filter(|(_, source)| *source == line);
                let shared: FxHashSet<_> = shared.map(|(inst, _)| inst).collect();
                let insts = self.function.instructions().map(|(_, inst)| inst);
                let is_wanted =
                    |inst: &Inst| self.function.insts[*inst].line == line || shared.contains(inst);
                mir::Printer::new(&self.function).instructions(insts.filter(is_wanted))
            }
        };
        let mut links = Vec::with_capacity(printed.lines.len());
        let shared = lowerlens_ir::analysis::MultiMap::new(self.function.insts.len(), &self.shared);
        for &(output, inst) in &printed.lines {
            links.push(Link { output, source: self.function.insts[inst].line, inferred: false });
            links.extend(shared[inst].iter().map(|&source| Link {
                output,
                source,
                inferred: false,
            }));
        }
        links.dedup();

        Preview {
            changes: self.changes(&links, lines),
            reasons: self.reasons(lines),
            notes: self.notes(),
            ..bare_preview(
                self.until.stage(),
                self.setting.gpu,
                Listing { text: printed.text, links },
            )
        }
    }

    /// The source lines of the generic instructions, each with how the table covers it.
    pub fn coverage(&self) -> impl Iterator<Item = (u32, Coverage)> {
        self.outcomes.iter().map(|outcome| {
            let coverage = match outcome.rule {
                None => Coverage::None,
                Some(_) if outcome.is_ours => Coverage::Ours,
                Some(_) => Coverage::Llvm,
            };
            (self.source.insts[outcome.inst].line, coverage)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// LLVM 22 has the same rule.
    Llvm,
    /// LLVM 22 stops here.
    Ours,
    /// The instruction is left as it is.
    None,
}

fn bare_preview(stage: NamedStage, gpu: &Gpu, output: Listing) -> Preview {
    Preview {
        stage: stage.into(),
        engine: Engine::Builtin,
        target: format!("amdgcn, {}", gpu.name),
        output,
        input: None,
        changes: Vec::new(),
        reasons: Vec::new(),
        notes: Vec::new(),
    }
}

/// Refuses what is not AMDGPU's, was not verified, or could not be read.
fn admit(function: &Function) -> Result<(), Refusal> {
    let operands = function.insts.values().flat_map(|inst| &inst.operands);
    let mut physical = operands.filter_map(|operand| match operand.as_reg()?.reg {
        Reg::Physical(name) => Some(&function.words[name]),
        _ => None,
    });
    if let Some(foreign) = physical.find(|name| !amdgpu::is_register(name)) {
        return Err(Refusal::OtherTarget(foreign.into()));
    }
    if function.properties.intersects(Properties::FAILED_ISEL | Properties::FAILS_VERIFICATION) {
        return Err(Refusal::FailedSelection);
    }
    let is_damaged = function.insts.values().any(|inst| inst.broken)
        || function.blocks.values().any(|block| block.broken)
        || function
            .registers
            .values()
            .any(|it| it.doubtful || it.constraint == Constraint::Missing);
    if is_damaged { Err(Refusal::Invalid) } else { Ok(()) }
}
