//! Types. They are cheap to clone and need no interner: named structs compare by name, and all
//! others by structure. A named struct carries its body, so sizes need no look-up.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use lowerlens_syntax::Name;
use strum::{Display, EnumString};

use super::layout::KnownLayouts;
use super::text::Quoted;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Label,
    Metadata,
    Token,
    X86Amx,
    /// The width in bits.
    Int(u32),
    Float(FloatKind),
    /// The address space.
    Ptr(u32),
    Vector(Arc<VectorType>),
    Array(Arc<ArrayType>),
    Struct(Arc<StructType>),
    Function(Arc<FunctionType>),
    Target(Arc<TargetType>),
    /// The type of something that failed to read. No error is reported about it.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum FloatKind {
    Half,
    BFloat,
    Float,
    Double,
    #[strum(serialize = "x86_fp80")]
    X86Fp80,
    Fp128,
    #[strum(serialize = "ppc_fp128")]
    PpcFp128,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VectorType {
    pub element: Type,
    /// The number of lanes; of a scalable vector, the least number.
    pub len: u32,
    pub scalable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    pub element: Type,
    pub len: u64,
}

#[derive(Debug)]
pub struct StructType {
    /// `None` for a literal struct.
    pub name: Option<Name>,
    pub fields: Box<[Type]>,
    pub packed: bool,
    /// Has no body, and so no size.
    pub opaque: bool,
    facts: Facts,
    /// Structs that nest each other twice over would otherwise cost exponential time.
    pub(super) layout: OnceLock<KnownLayouts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Type,
    pub params: Box<[Type]>,
    pub variadic: bool,
}

/// `target("name", types.., integers..)`
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetType {
    pub name: Quoted,
    pub types: Box<[Type]>,
    pub ints: Box<[u32]>,
}

bitflags::bitflags! {
    /// What a type holds at any depth.
    #[derive(Clone, Copy, Debug)]
    struct Facts: u8 {
        const UNSIZED = 1;
        const SCALABLE = 2;
        const UNKNOWN = 4;
    }
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }
}

impl StructType {
    pub fn new(name: Option<Name>, fields: Box<[Type]>, packed: bool) -> Self {
        let mut facts = fields.iter().fold(Facts::empty(), |facts, field| facts | field.facts());
        // Scalable vectors give a struct a size only when it holds nothing else.
        let is_tuple = || fields[0].is_vector() && fields.iter().all(|field| *field == fields[0]);
        if facts.contains(Facts::SCALABLE) && !is_tuple() {
            facts |= Facts::UNSIZED;
        }
        Self { name, fields, packed, opaque: false, facts, layout: OnceLock::new() }
    }

    pub fn opaque(name: Name) -> Self {
        Self { opaque: true, facts: Facts::UNSIZED, ..Self::new(Some(name), [].into(), false) }
    }
}

impl PartialEq for StructType {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.name.is_some() || (self.packed == other.packed && self.fields == other.fields))
    }
}

impl Eq for StructType {}

impl Hash for StructType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.name {
            Some(name) => name.hash(state),
            None => self.fields.len().hash(state),
        }
    }
}

impl TargetType {
    /// Whether it has a `zeroinitializer`.
    pub fn has_zero(&self) -> bool {
        match self.name.as_written() {
            "spirv.Image" | "spirv.SignedImage" | "spirv.Padding" => false,
            "aarch64.svcount" | "riscv.vector.tuple" => true,
            name => name.starts_with("spirv.") && self.layout_type().is_some(),
        }
    }

    /// The type that stands for this one in memory, if it can be there.
    pub fn layout_type(&self) -> Option<Type> {
        let int = |index: usize| self.ints.get(index).copied().unwrap_or(0);
        Some(match self.name.as_written() {
            "spirv.IntegralConstant" | "spirv.Literal" => return None,
            "spirv.Padding" | "dx.Padding" => Type::array(Type::I8, int(0).into()),
            "aarch64.svcount" => Type::scalable_vector(Type::I1, 16),
            "amdgcn.named.barrier" => Type::vector(Type::I32, 4),
            "llvm.test.vectorelement" => Type::I32,
            "riscv.vector.tuple" => {
                let lanes = self.types.first()?.as_vector()?.len.max(8);
                Type::scalable_vector(Type::I8, lanes.saturating_mul(int(0)))
            }
            name if name.starts_with("spirv.") || name.starts_with("dx.") => Type::PTR,
            _ => return None,
        })
    }
}

impl Type {
    pub const I1: Self = Self::Int(1);
    pub const I8: Self = Self::Int(8);
    pub const I32: Self = Self::Int(32);
    pub const I64: Self = Self::Int(64);
    pub const PTR: Self = Self::Ptr(0);
    /// The widest integer that LLVM has.
    pub const MAX_INT_BITS: u32 = 1 << 23;

    pub fn vector(element: Self, len: u32) -> Self {
        Self::Vector(Arc::new(VectorType { element, len, scalable: false }))
    }

    pub fn scalable_vector(element: Self, len: u32) -> Self {
        Self::Vector(Arc::new(VectorType { element, len, scalable: true }))
    }

    pub fn array(element: Self, len: u64) -> Self {
        Self::Array(Arc::new(ArrayType { element, len }))
    }

    pub fn literal_struct(fields: impl Into<Box<[Self]>>, packed: bool) -> Self {
        Self::Struct(Arc::new(StructType::new(None, fields.into(), packed)))
    }

    pub fn is_int(&self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_ptr(&self) -> bool {
        matches!(self, Self::Ptr(_))
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(_))
    }

    /// An array or a struct.
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Struct(_))
    }

    /// Whether an instruction can produce a value of this type.
    pub fn is_first_class(&self) -> bool {
        match self {
            Self::Void | Self::Function(_) => false,
            Self::Struct(ty) => !ty.opaque,
            _ => true,
        }
    }

    /// Whether values of this type fit a register: first class, and no aggregate.
    pub fn is_single_value(&self) -> bool {
        use Type::{Float, Int, Ptr, Target, Vector, X86Amx};
        matches!(self, Int(_) | Float(_) | Ptr(_) | Vector(_) | X86Amx | Target(_))
    }

    pub fn is_sized(&self) -> bool {
        !self.facts().contains(Facts::UNSIZED)
    }

    /// Whether its size is a multiple of `vscale`.
    pub fn is_scalable(&self) -> bool {
        self.facts().contains(Facts::SCALABLE)
    }

    /// Whether no part of it failed to read.
    pub fn is_known(&self) -> bool {
        !self.facts().contains(Facts::UNKNOWN)
    }

    fn facts(&self) -> Facts {
        match self {
            Self::Int(_) | Self::Float(_) | Self::Ptr(_) | Self::X86Amx => Facts::empty(),
            Self::Void | Self::Label | Self::Metadata | Self::Token => Facts::UNSIZED,
            Self::Vector(ty) if ty.scalable => ty.element.facts() | Facts::SCALABLE,
            Self::Vector(ty) => ty.element.facts(),
            Self::Array(ty) => ty.element.facts(),
            Self::Struct(ty) => ty.facts,
            Self::Function(ty) => {
                ty.params
                    .iter()
                    .fold(ty.result.facts() | Facts::UNSIZED, |all, ty| all | ty.facts())
                    - Facts::SCALABLE
            }
            Self::Target(ty) => ty.layout_type().map_or(Facts::UNSIZED, |ty| ty.facts()),
            Self::Unknown => Facts::UNKNOWN,
        }
    }

    pub fn int_bits(&self) -> Option<u32> {
        if let Self::Int(bits) = self { Some(*bits) } else { None }
    }

    pub fn as_vector(&self) -> Option<&VectorType> {
        if let Self::Vector(ty) = self { Some(ty) } else { None }
    }

    pub fn as_struct(&self) -> Option<&StructType> {
        if let Self::Struct(ty) = self { Some(ty) } else { None }
    }

    /// The address space of a pointer, or of a vector of pointers.
    pub fn address_space(&self) -> Option<u32> {
        if let Self::Ptr(space) = self.scalar() { Some(*space) } else { None }
    }

    /// A vector's element type; any other type itself.
    pub fn scalar(&self) -> &Self {
        self.as_vector().map_or(self, |vector| &vector.element)
    }

    /// A vector's length and whether it is scalable.
    pub fn lanes(&self) -> Option<(u32, bool)> {
        self.as_vector().map(|vector| (vector.len, vector.scalable))
    }

    /// `element` in the shape of this type: a vector of it, or itself.
    pub fn with_scalar(&self, element: Self) -> Self {
        match self.as_vector() {
            Some(vector) => Self::Vector(Arc::new(VectorType { element, ..*vector })),
            None => element,
        }
    }

    /// The width of a number or a vector of numbers, which no data layout changes. It is the least
    /// width of a scalable vector.
    pub fn primitive_bits(&self) -> Option<u64> {
        match self {
            Self::Int(bits) => Some((*bits).into()),
            Self::Float(kind) => Some(kind.bits().into()),
            Self::X86Amx => Some(8192),
            Self::Vector(ty) => Some(ty.element.primitive_bits()?.saturating_mul(ty.len.into())),
            _ => None,
        }
    }

    /// The number of fields, elements or lanes.
    pub fn member_count(&self) -> Option<u64> {
        match self {
            Self::Vector(ty) => Some(ty.len.into()),
            Self::Array(ty) => Some(ty.len),
            Self::Struct(ty) => Some(ty.fields.len() as u64),
            _ => None,
        }
    }

    /// The type of a field, or of an array's or vector's element whatever the index.
    pub fn member(&self, index: u64) -> Option<&Self> {
        match self {
            Self::Vector(ty) => Some(&ty.element),
            Self::Array(ty) => Some(&ty.element),
            Self::Struct(ty) => ty.fields.get(usize::try_from(index).ok()?),
            _ => None,
        }
    }
}
