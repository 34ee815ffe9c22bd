//! What the rules need to know of a GPU.

use lowerlens_ir::amdgpu::{Features, Processor};
use lowerlens_ir::mir::{Element, Llt};
use strum::EnumString;

use super::Refusal;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    pub(super) name: String,
    processor: Processor,
    pub(super) wave_size: u32,
    true16: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Feature {
    ScalarFloat,
    ScalarMulHi,
    ScalarMul64,
    ScalarCompare64,
    ScalarSubwordLoads,
    ScalarLoad96,
    True16,
}

impl Feature {
    /// Follows "has" or "lacks".
    pub fn description(self) -> &'static str {
        match self {
            Self::ScalarFloat => "scalar floating-point instructions",
            Self::ScalarMulHi => "`s_mul_hi`",
            Self::ScalarMul64 => "`s_mul_u64`",
            Self::ScalarCompare64 => "`s_cmp_eq_u64`",
            Self::ScalarSubwordLoads => "scalar loads of 8 and 16 bits",
            Self::ScalarLoad96 => "scalar loads of 96 bits",
            Self::True16 => "16-bit vector registers",
        }
    }
}

impl Gpu {
    /// Takes a processor such as `gfx942`, and features as `-mattr` and `target-features` list them.
    /// Without a processor, `llc` compiles for the oldest.
    pub fn new(name: &str, features: &str) -> Result<Self, Refusal> {
        let processor = Processor::named(name).ok_or_else(|| Refusal::UnknownGpu(name.into()))?;
        let (features, generation) = (Features(features), processor.generation());
        Ok(Self {
            name: if name.is_empty() { "generic" } else { name }.into(),
            processor,
            wave_size: features.wave_size(Some(processor)),
            true16: generation >= 11 && features.setting("real-true16").unwrap_or(generation == 11),
        })
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        let version = self.processor.version;
        match feature {
            Feature::ScalarCompare64 => version >= 0x800,
            Feature::ScalarMulHi => version >= 0x900,
            Feature::ScalarFloat => version >= 0x1150,
            Feature::ScalarMul64 | Feature::ScalarSubwordLoads | Feature::ScalarLoad96 => {
                version >= 0x1200
            }
            Feature::True16 => self.true16,
        }
    }
}

/// A type's width under AMDGPU's data layout.
pub(super) fn bits(ty: Llt) -> u32 {
    let element = match ty.element {
        Element::Scalar(bits) => bits,
        Element::Pointer(2 | 3 | 5 | 6) => 32,
        Element::Pointer(7) => 160,
        Element::Pointer(8) => 128,
        Element::Pointer(9) => 192,
        Element::Pointer(_) => 64,
    };
    element.saturating_mul(ty.lanes.max(1).into())
}
