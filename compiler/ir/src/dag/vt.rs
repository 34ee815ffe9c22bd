//! Value types.

use std::fmt;

use super::Name;

/// The type of one result of a node: a scalar, or a vector of `lanes` of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vt {
    pub element: Element,
    pub lanes: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Int(u32),
    F16,
    Bf16,
    F32,
    F64,
    /// Orders side effects.
    Chain,
    /// Keeps two nodes next to each other.
    Glue,
    /// A type that only passes through, such as a scalable vector.
    Other(Name),
}

const NAMED: [(&str, Element); 6] = [
    ("f16", Element::F16),
    ("bf16", Element::Bf16),
    ("f32", Element::F32),
    ("f64", Element::F64),
    ("ch", Element::Chain),
    ("glue", Element::Glue),
];

impl Vt {
    pub const CHAIN: Self = Self::of(Element::Chain);
    pub const GLUE: Self = Self::of(Element::Glue);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::of(Element::F16);
    pub const F32: Self = Self::of(Element::F32);
    pub const F64: Self = Self::of(Element::F64);

    pub const fn of(element: Element) -> Self {
        Self { element, lanes: None }
    }

    pub const fn int(bits: u32) -> Self {
        Self::of(Element::Int(bits))
    }

    pub fn parse(text: &str) -> Self {
        let element = |text: &str| match text.strip_prefix('i').map(str::parse) {
            Some(Ok(bits @ 1..=0x80_0000)) => Some(Element::Int(bits)),
            _ => NAMED.iter().find(|(name, _)| *name == text).map(|&(_, element)| element),
        };
        let vector = || {
            let rest = text.strip_prefix('v')?;
            let (lanes, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let lanes = lanes.parse().ok().filter(|&lanes| lanes != 0)?;
            Some(Self { element: element(rest)?, lanes: Some(lanes) })
        };
        element(text)
            .map(Self::of)
            .or_else(vector)
            .unwrap_or_else(|| Self::of(Element::Other(Name::new(text))))
    }

    /// The type of one lane.
    #[inline]
    pub const fn scalar(self) -> Self {
        Self::of(self.element)
    }

    /// A vector of this type's elements.
    pub const fn vector(self, lanes: u32) -> Self {
        Self { element: self.element, lanes: Some(lanes as u16) }
    }

    /// The same number of lanes, each of type `scalar`.
    pub const fn with_element(self, scalar: Self) -> Self {
        Self { element: scalar.element, lanes: self.lanes }
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.lanes.is_some()
    }

    /// One for a scalar.
    #[inline]
    pub fn lane_count(self) -> u32 {
        self.lanes.map_or(1, u32::from)
    }

    /// Whether this is a scalar integer.
    #[inline]
    pub fn is_int(self) -> bool {
        !self.is_vector() && self.has_int_lanes()
    }

    #[inline]
    pub fn has_int_lanes(self) -> bool {
        matches!(self.element, Element::Int(_))
    }

    /// The width of one lane; zero for a type that holds no bits that we know of.
    #[inline]
    pub fn lane_bits(self) -> u32 {
        match self.element {
            Element::Int(bits) => bits,
            Element::F16 | Element::Bf16 => 16,
            Element::F32 => 32,
            Element::F64 => 64,
            Element::Chain | Element::Glue | Element::Other(_) => 0,
        }
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.lane_bits().saturating_mul(self.lane_count())
    }
}

impl fmt::Display for Vt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(lanes) = self.lanes {
            write!(f, "v{lanes}")?;
        }
        f.write_str(match self.element {
            Element::Int(32) => "i32",
            Element::Int(64) => "i64",
            Element::Int(bits) => return write!(f, "i{bits}"),
            Element::Other(name) => name.as_str(),
            named => NAMED.iter().find(|(_, known)| *known == named).map_or("", |(name, _)| name),
        })
    }
}
