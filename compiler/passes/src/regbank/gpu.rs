//! What the rules need to know of a GPU.

use lowerlens_ir::mir::{Element, Llt};
use strum::EnumString;

use super::Refusal;

/// The processors that are not named by their version.
const NICKNAMES: [(&str, u32); 6] = [
    ("generic tahiti pitcairn verde oland hainan", 0x600),
    ("generic-hsa kaveri hawaii kabini mullins bonaire", 0x700),
    ("carrizo iceland tonga fiji polaris10 polaris11 tongapro stoney", 0x800),
    ("gfx9-generic gfx9-4-generic", 0x900),
    ("gfx10-1-generic gfx10-3-generic", 0xa10),
    ("gfx11-generic", 0xb00),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    pub(super) name: String,
    /// The major version, then a hexadecimal digit each for the minor and the stepping.
    version: u32,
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
        let name = if name.is_empty() { "generic" } else { name };
        let numbered = || {
            let digits = name.strip_prefix("gfx")?;
            let digits = if digits == "12-generic" { "1200" } else { digits };
            let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
            let major = major.parse::<u8>().ok().filter(|&major| major >= 6)?;
            Some(u32::from(major) << 8 | u32::from_str_radix(rest, 16).ok()?)
        };
        let nickname = NICKNAMES.iter().find(|(names, _)| names.split(' ').any(|it| it == name));
        let version = nickname.map(|&(_, version)| version).or_else(numbered);
        let version = version.ok_or_else(|| Refusal::UnknownGpu(name.into()))?;
        let setting = |feature: &str| {
            let last = features.rsplit(',').find(|setting| setting.get(1..) == Some(feature));
            last.map(|setting| setting.starts_with('+'))
        };
        let is_wave32 = version >= 0xa00 && setting("wavefrontsize64") != Some(true);
        Ok(Self {
            name: name.into(),
            version,
            wave_size: if is_wave32 { 32 } else { 64 },
            true16: version >= 0xb00 && setting("real-true16").unwrap_or(version < 0xc00),
        })
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        match feature {
            Feature::ScalarCompare64 => self.version >= 0x800,
            Feature::ScalarMulHi => self.version >= 0x900,
            Feature::ScalarFloat => self.version >= 0xb50,
            Feature::ScalarMul64 | Feature::ScalarSubwordLoads | Feature::ScalarLoad96 => {
                self.version >= 0xc00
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
