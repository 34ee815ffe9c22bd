//! The memory operand of a load, store or atomic node.

use std::fmt;

use smol_str::SmolStr;

use super::Vt;

/// What fills the bits of a load's result that memory does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extension {
    Any,
    Sign,
    Zero,
    /// A store's value loses its high bits.
    Truncate,
}

const EXTENSIONS: [(&str, Extension); 4] = [
    (", anyext from ", Extension::Any),
    (", sext from ", Extension::Sign),
    (", zext from ", Extension::Zero),
    (", trunc to ", Extension::Truncate),
];

/// As in `<(volatile load (s8) from %ir.p + 4, align 4, addrspace 1), zext from i8>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The words before the size: `volatile load`.
    pub kind: SmolStr,
    pub bits: u32,
    /// The IR value or stack slot from which `offset` counts, if it is known.
    pub base: Option<SmolStr>,
    pub offset: i64,
    /// The alignment of the base, in bytes.
    pub base_align: u64,
    pub address_space: u32,
    /// How the value differs from what is in memory, and the type in memory.
    pub extension: Option<(Extension, Vt)>,
}

const UNKNOWN_BASE: &str = "unknown-address";

impl Access {
    pub fn align(&self) -> u64 {
        1 << (self.base_align | self.offset as u64).trailing_zeros().min(63)
    }

    /// Whether it may be narrowed, split, merged or dropped.
    pub fn is_simple(&self) -> bool {
        let plain = ["load", "store", "dereferenceable", "invariant", "non-temporal"];
        self.kind.split(' ').all(|word| plain.contains(&word) || word.starts_with('"'))
    }

    /// The access of a value of type `memory`, `offset` bytes further on.
    pub fn part(&self, offset: u32, memory: Vt) -> Self {
        let offset = self.offset.wrapping_add(offset.into());
        Self { bits: memory.bits().next_multiple_of(8), offset, extension: None, ..self.clone() }
    }

    /// Reads the text between a memory node's angle brackets. Metadata is dropped: LLVM prints it
    /// as addresses, or as numbers that the source does not have.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (operand, after) = text.strip_prefix('(')?.rsplit_once(')')?;
        let extension = match after {
            "" => None,
            _ => Some(EXTENSIONS.iter().find_map(|&(words, extension)| {
                Some((extension, Vt::parse(after.strip_prefix(words)?)))
            })?),
        };
        let (kind, rest) = operand.split_once(" (s")?;
        let (bits, rest) = rest.split_once(')')?;
        let bits: u32 = bits.parse().ok()?;
        let mut parts = super::parse::split(rest);
        let place = parts.next().unwrap_or("");
        let mut access = Self {
            kind: kind.into(),
            bits,
            base: None,
            offset: 0,
            base_align: bits.div_ceil(8).into(),
            address_space: 0,
            extension,
        };
        if let Some((_, mut base)) = place.trim_start().split_once(' ') {
            for (sign, factor) in [(" + ", 1), (" - ", -1)] {
                if let Some((before, digits)) = base.rsplit_once(sign)
                    && let Ok(offset) = digits.parse::<i64>()
                {
                    (base, access.offset) = (before, offset.wrapping_mul(factor));
                }
            }
            access.base = (base != UNKNOWN_BASE).then(|| base.into());
        }
        for part in parts {
            match part.split_once(' ')? {
                ("align" | "basealign", bytes) => access.base_align = bytes.parse().ok()?,
                ("addrspace", space) => access.address_space = space.parse().ok()?,
                (word, _) if word.starts_with('!') => {}
                _ => return None,
            }
        }
        Some(access)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} (s{})", self.kind, self.bits)?;
        if self.base.is_some() || self.offset != 0 {
            let word = match (self.kind.contains("load"), self.kind.contains("store")) {
                (true, true) => "on",
                (true, false) => "from",
                (false, _) => "into",
            };
            write!(f, " {word} {}", self.base.as_deref().unwrap_or(UNKNOWN_BASE))?;
        }
        if self.offset != 0 {
            let sign = if self.offset < 0 { '-' } else { '+' };
            write!(f, " {sign} {}", self.offset.unsigned_abs())?;
        }
        if self.align() != u64::from(self.bits.div_ceil(8)) {
            write!(f, ", align {}", self.align())?;
        }
        if self.align() != self.base_align {
            write!(f, ", basealign {}", self.base_align)?;
        }
        if self.address_space != 0 {
            write!(f, ", addrspace {}", self.address_space)?;
        }
        f.write_str(")")?;
        let Some((extension, memory)) = self.extension else { return Ok(()) };
        let words = EXTENSIONS.iter().find(|(_, known)| *known == extension);
        write!(f, "{}{memory}", words.map_or("", |(words, _)| words))
    }
}
