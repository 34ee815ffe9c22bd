//! What a rule can ask beyond types and uniformity.

use lowerlens_ir::mir::{Bank, Function, Instruction, IrBody, MemFlags, MemOperand, OperandKind};
use lowerlens_syntax::Name;
use strum::EnumString;

use super::builder::S1;
use super::editor::Editor;
use super::gpu::{Feature, Gpu, bits};

const CONSTANT: u32 = 4;
const CONSTANT_32_BIT: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Condition {
    #[strum(disabled)]
    Has(Feature),
    /// A load may go through the scalar cache, which does not see the wave's own stores.
    Unchanging,
    Align4,
    Align16,
    /// An access is aligned to its size, or to 4 bytes if it is larger.
    Aligned,
    /// An access has 8 or 16 bits.
    Subword,
    Equality,
    Signed,
    /// An image operation takes a sampler.
    Sampler,
    /// Something reads the second result.
    CarryUsed,
    /// The first result is in a VGPR, whatever its uniformity.
    InVgpr,
    /// The first result is an `s1`.
    Boolean,
}

/// What conditions are judged against.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub gpu: &'a Gpu,
    pub ir: Option<&'a IrBody>,
}

impl Condition {
    pub fn parse(word: &str) -> Option<Self> {
        word.parse().map(Self::Has).or_else(|_| word.parse()).ok()
    }

    pub fn holds(self, setting: Setting<'_>, editor: &Editor, inst: &Instruction) -> bool {
        let function = &editor.function;
        let memory = |test: &dyn Fn(&MemOperand) -> bool| inst.memory.first().is_some_and(test);
        let predicate = || match inst.operands.get(1).map(|operand| operand.kind) {
            Some(OperandKind::Predicate { name, .. }) => &function.words[name],
            _ => "",
        };
        match self {
            Self::Has(feature) => setting.gpu.has(feature),
            Self::Unchanging => why_changing(setting, function, inst).is_none(),
            Self::Align4 => memory(&|it| alignment(it) >= 4),
            Self::Align16 => memory(&|it| alignment(it) >= 16),
            Self::Aligned => memory(&|it| alignment(it) >= size(it).min(4)),
            Self::Subword => memory(&|it| matches!(size(it), 1 | 2)),
            Self::Equality => matches!(predicate(), "eq" | "ne"),
            Self::Signed => predicate().starts_with('s'),
            Self::Sampler => function.intrinsic(inst).is_some_and(|name| {
                [".sample", ".gather4", ".getlod"].iter().any(|kind| name.contains(kind))
            }),
            Self::CarryUsed => inst.vreg(1).is_some_and(|carry| editor.is_used(carry)),
            Self::InVgpr => {
                inst.vreg(0).is_some_and(|result| editor.bank(result) == Some(Bank::Vgpr))
            }
            Self::Boolean => inst.vreg(0).is_some_and(|result| editor.ty(result) == S1),
        }
    }

    /// A clause that says that the condition holds, or why it does not, unless that is plain to see.
    pub fn describe(
        self,
        holds: bool,
        setting: Setting<'_>,
        function: &Function,
        inst: &Instruction,
    ) -> Option<String> {
        let (is, takes) = if holds { ("is", "takes a") } else { ("is not", "takes no") };
        Some(match self {
            Self::Has(feature) => {
                let has = if holds { "has" } else { "lacks" };
                format!("{} {has} {}", setting.gpu.name, feature.description())
            }
            Self::Unchanging => {
                why_changing(setting, function, inst).unwrap_or("the memory does not change").into()
            }
            Self::Align4 => format!("the access {is} aligned to 4 bytes"),
            Self::Align16 => format!("the access {is} aligned to 16 bytes"),
            Self::Aligned => format!("the access {is} aligned well enough for a scalar load"),
            Self::Subword => format!("the access {is} narrower than 32 bits"),
            Self::Equality => format!("the comparison {is} for equality"),
            Self::Signed => format!("the comparison {is} signed"),
            Self::Sampler => format!("it {takes} sampler"),
            Self::CarryUsed => format!("the carry {is} used"),
            Self::InVgpr | Self::Boolean => return None,
        })
    }
}

/// In bytes.
pub(super) fn size(memory: &MemOperand) -> u64 {
    memory.ty.map_or(0, |ty| bits(ty).div_ceil(8).into())
}

/// The alignment of the pointer before the offset is added.
pub(super) fn base_alignment(memory: &MemOperand) -> u64 {
    memory.base_align.or(memory.align).unwrap_or(size(memory).next_power_of_two())
}

pub(super) fn alignment(memory: &MemOperand) -> u64 {
    1 << (base_alignment(memory) | memory.offset as u64).trailing_zeros().min(63)
}

/// What keeps a load off the scalar unit, apart from its size and alignment.
fn why_changing(
    setting: Setting<'_>,
    function: &Function,
    load: &Instruction,
) -> Option<&'static str> {
    let Some(memory) = load.memory.first() else { return Some("the load has no memory operand") };
    let of_pointer = || function.ty(load.operands.get(1)?)?.address_space();
    let space = memory.address_space.or_else(of_pointer);
    let is_constant = matches!(space, Some(CONSTANT | CONSTANT_32_BIT));
    let value = memory.pointer.and_then(|pointer| function.words[pointer].strip_prefix("%ir."));
    let is_marked =
        value.zip(setting.ir).is_none_or(|(value, ir)| ir.is_uniform_pointer(&Name::parse(value)));
    let is_unclobbered =
        memory.target_flags.is_some_and(|it| function.words[it].contains("amdgpu-noclobber"));
    if memory.atomic.is_some() {
        Some("the load is atomic")
    } else if memory.pointer.is_none() {
        Some("the memory operand names no pointer, so nothing says that it is uniform")
    } else if !is_marked && space != Some(CONSTANT_32_BIT) {
        Some("the IR does not mark the pointer as uniform")
    } else if is_constant {
        None
    } else if memory.flags.contains(MemFlags::VOLATILE) {
        Some("the load is volatile")
    } else if !is_unclobbered && !memory.flags.contains(MemFlags::INVARIANT) {
        Some(
            "a store may have changed the memory (the load is neither `invariant` nor `amdgpu-noclobber`)",
        )
    } else {
        None
    }
}
