//! Data layouts: the sizes and alignments of types on a target.
//!
//! Sizes saturate rather than wrap. The size of a scalable type is its least size, and that of a
//! type with no size is 0: ask `Type::is_scalable` and `Type::is_sized` first.

mod parse;
mod triples;

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxBuildHasher;

use super::types::{StructType, Type};

/// A power of two, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    pub const ONE: Self = Self(0);
    /// The greatest that LLVM allows.
    pub const MAX: Self = Self(32);

    pub fn new(bytes: u64) -> Option<Self> {
        bytes.is_power_of_two().then(|| Self(bytes.trailing_zeros() as u8))
    }

    /// The least alignment that is no less than `bytes`.
    pub fn covering(bytes: u64) -> Self {
        bytes.checked_next_power_of_two().and_then(Self::new).unwrap_or(Self::MAX)
    }

    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    /// What is left of this alignment `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Self {
        self.min(Self(offset.trailing_zeros() as u8))
    }

    pub fn round_up(self, size: u64) -> u64 {
        size.checked_next_multiple_of(self.bytes()).unwrap_or(u64::MAX)
    }
}

impl fmt::Display for Align {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Alignments {
    abi: Align,
    preferred: Align,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct PointerSpec {
    bits: u32,
    index_bits: u32,
    align: Alignments,
}

/// Rows in order of their key: a width in bits, or an address space.
type Table<T> = Vec<(u32, T)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    pub big_endian: bool,
    pub alloca_space: u32,
    pub program_space: u32,
    pub globals_space: u32,
    ints: Table<Alignments>,
    floats: Table<Alignments>,
    vectors: Table<Alignments>,
    pointers: Table<PointerSpec>,
    aggregate: Alignments,
    native_ints: Vec<u32>,
    non_integral: Vec<u32>,
    /// The address spaces that have names, by their stand-ins.
    named_spaces: Table<u32>,
    /// A hash of the text, which tells whose layout a struct has cached.
    fingerprint: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    /// In bytes, with the padding at the end.
    pub size: u64,
    /// That of the most aligned field.
    pub align: Align,
    pub offsets: Box<[u64]>,
}

/// A struct's layout under each data layout that has asked, by that one's fingerprint.
#[derive(Debug)]
pub(super) struct KnownLayouts {
    owner: u64,
    layout: Arc<StructLayout>,
    others: OnceLock<Box<Self>>,
}

impl StructLayout {
    /// The last field that starts at or before `offset`.
    pub fn field_at(&self, offset: u64) -> Option<usize> {
        self.offsets.partition_point(|&start| start <= offset).checked_sub(1)
    }
}

fn exact<T: Copy>(table: &Table<T>, key: u64) -> Option<T> {
    table.iter().find(|(row, _)| u64::from(*row) == key).map(|(_, value)| *value)
}

/// Real address spaces are below this.
pub(super) const SPACE_LIMIT: u32 = 1 << 24;

/// What stands for `addrspace("name")` until a layout is at hand: a number above every real space.
pub(super) fn space_stand_in(name: &str) -> u32 {
    FxBuildHasher.hash_one(name) as u32 | SPACE_LIMIT
}

impl DataLayout {
    /// The address space that a stand-in means, if it means any; a real one itself.
    pub(super) fn real_space(&self, space: u32) -> Option<u32> {
        if space < SPACE_LIMIT {
            return Some(space);
        }
        let letters =
            [("A", self.alloca_space), ("G", self.globals_space), ("P", self.program_space)];
        let letter = letters.into_iter().find(|(name, _)| space_stand_in(name) == space);
        letter.map(|(_, space)| space).or_else(|| exact(&self.named_spaces, space.into()))
    }

    fn pointer(&self, space: u32) -> PointerSpec {
        exact(&self.pointers, space.into()).unwrap_or(self.pointers[0].1)
    }

    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer(space).bits
    }

    /// The width in which offsets from such a pointer are computed.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer(space).index_bits
    }

    pub fn is_non_integral(&self, space: u32) -> bool {
        self.non_integral.contains(&space)
    }

    /// Whether the target has registers of this width.
    pub fn is_legal_int(&self, bits: u64) -> bool {
        self.native_ints.iter().any(|&native| u64::from(native) == bits)
    }

    /// The bits that hold a value: 1 for `i1`, 80 for `x86_fp80`.
    pub fn size_in_bits(&self, ty: &Type) -> u64 {
        match ty {
            Type::Ptr(space) => self.pointer_bits(*space).into(),
            Type::Vector(ty) => self.size_in_bits(&ty.element).saturating_mul(ty.len.into()),
            Type::Array(ty) => {
                self.alloc_size(&ty.element).saturating_mul(ty.len).saturating_mul(8)
            }
            Type::Struct(ty) => self.struct_layout(ty).size.saturating_mul(8),
            Type::Target(ty) => ty.layout_type().map_or(0, |ty| self.size_in_bits(&ty)),
            _ => ty.primitive_bits().unwrap_or(0),
        }
    }

    /// The bytes that a store may overwrite.
    pub fn store_size(&self, ty: &Type) -> u64 {
        self.size_in_bits(ty).div_ceil(8)
    }

    /// The bytes from one element of an array to the next.
    pub fn alloc_size(&self, ty: &Type) -> u64 {
        self.abi_align(ty).round_up(self.store_size(ty))
    }

    pub fn abi_align(&self, ty: &Type) -> Align {
        self.alignments(ty).abi
    }

    pub fn preferred_align(&self, ty: &Type) -> Align {
        self.alignments(ty).preferred
    }

    fn alignments(&self, ty: &Type) -> Alignments {
        let both = |align| Alignments { abi: align, preferred: align };
        let listed_or_natural = |table| {
            exact(table, self.size_in_bits(ty))
                .unwrap_or_else(|| both(Align::covering(self.store_size(ty))))
        };
        match ty {
            Type::Int(bits) => {
                let narrower = self.ints.partition_point(|(width, _)| width < bits);
                self.ints[narrower.min(self.ints.len() - 1)].1
            }
            Type::Float(_) => listed_or_natural(&self.floats),
            Type::Vector(_) => listed_or_natural(&self.vectors),
            Type::Ptr(space) => self.pointer(*space).align,
            Type::Array(ty) => self.alignments(&ty.element),
            Type::Struct(ty) => {
                let fields = self.struct_layout(ty).align;
                Alignments {
                    abi: if ty.packed { Align::ONE } else { fields.max(self.aggregate.abi) },
                    preferred: fields.max(self.aggregate.preferred),
                }
            }
            Type::X86Amx => both(Align(6)),
            Type::Target(ty) => {
                ty.layout_type().map_or(both(Align::ONE), |ty| self.alignments(&ty))
            }
            _ => both(Align::ONE),
        }
    }

    pub fn struct_layout(&self, ty: &StructType) -> Arc<StructLayout> {
        let compute = || {
            let (mut end, mut align) = (0u64, Align::ONE);
            let place = |field| {
                let needed = if ty.packed { Align::ONE } else { self.abi_align(field) };
                let offset = needed.round_up(end);
                end = offset.saturating_add(self.alloc_size(field));
                align = align.max(needed);
                offset
            };
            let offsets = ty.fields.iter().map(place).collect();
            let layout = Arc::new(StructLayout { size: align.round_up(end), align, offsets });
            KnownLayouts { owner: self.fingerprint, layout, others: OnceLock::new() }
        };
        let mut known = ty.layout.get_or_init(compute);
        while known.owner != self.fingerprint {
            known = known.others.get_or_init(|| compute().into());
        }
        known.layout.clone()
    }

    /// The bytes that a `getelementptr` over `source` with these constant indices adds, wrapped to
    /// 64 bits. `None` if that depends on `vscale`, or the indices do not fit the type.
    pub fn gep_offset(&self, source: &Type, indices: &[i64]) -> Option<i64> {
        let step = |ty: &Type, index: i64, size: u64| {
            (index == 0 || !ty.is_scalable()).then(|| index.wrapping_mul(size as i64))
        };
        let Some((&first, rest)) = indices.split_first() else { return Some(0) };
        let mut offset = step(source, first, self.alloc_size(source))?;
        let mut ty = source;
        for &index in rest {
            let member = ty.member(index as u64)?;
            offset = offset.wrapping_add(match ty {
                Type::Struct(fields) => {
                    let start = self.struct_layout(fields).offsets[index as usize];
                    step(ty, i64::from(index != 0), start)?
                }
                Type::Vector(_) => step(member, index, self.store_size(member))?,
                _ => step(member, index, self.alloc_size(member))?,
            });
            ty = member;
        }
        Some(offset)
    }
}
