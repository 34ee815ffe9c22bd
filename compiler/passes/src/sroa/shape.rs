//! Chooses a partition's type, and how accesses to parts of it can work on a register.

use lowerlens_ir::ll::{DataLayout, Type};

use super::edit::{Body, Conversions};
use super::facts::Role;
use super::partition::Partition;
use super::slices::Slice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Only accesses to the whole can be promoted.
    Whole,
    /// Integer widening: parts are shifted and masked.
    Integer,
    /// Vector promotion: parts are lanes.
    Vector,
}

pub struct Shape {
    pub ty: Type,
    pub mode: Mode,
}

struct Chooser<'c, 'a> {
    body: &'c Body<'a>,
    layout: &'a DataLayout,
    partition: &'c Partition<'c>,
}

/// The shape of a partition of an alloca of type `allocated`.
pub fn choose(body: &Body, partition: &Partition, allocated: &Type) -> Shape {
    let (layout, size) = (body.layout, partition.size());
    let chooser = Chooser { body, layout, partition };
    let vector = chooser.vector().map(|ty| Shape { ty, mode: Mode::Vector });
    let whole = |ty| Shape { ty, mode: Mode::Whole };
    let widened =
        |ty: &Type| chooser.widens(ty).then(|| Shape { ty: ty.clone(), mode: Mode::Integer });
    let covers = |ty: &Type| !ty.is_scalable() && layout.alloc_size(ty) >= size;
    let legal_int =
        || layout.is_legal_int(size.saturating_mul(8)).then(|| Type::Int(size as u32 * 8));

    // Lanes suit floats. Integer vectors that are read in several ways suit bit operations better.
    let has_floats = |ty: &Type| ty.scalar().is_float() && ty.member_count() > Some(1);
    let vector = match vector {
        Some(shape) if has_floats(&shape.ty) => return shape,
        other => other,
    };
    let (common, widest_int) = chooser.used_types();
    let widest_int = widest_int.filter(covers);
    if let Some(ty) = common.filter(covers) {
        return vector.or_else(|| widened(&ty)).unwrap_or_else(|| whole(ty));
    }
    let Some(mut ty) = member_type(layout, allocated, partition.begin, size) else {
        return whole(widest_int.or_else(legal_int).unwrap_or_else(|| Type::array(Type::I8, size)));
    };
    if matches!(&ty, Type::Array(array) if array.element.is_int()) {
        ty = legal_int().unwrap_or(ty);
    }
    widened(&ty).or(vector).or_else(|| widened(&widest_int?)).unwrap_or_else(|| whole(ty))
}

impl<'c> Chooser<'c, '_> {
    fn type_of(&self, slice: &Slice) -> Option<&'c Type> {
        self.body.accessed_type(slice.at.user)
    }

    /// Of the accesses to the whole: the type that all have, and the widest integer.
    fn used_types(&self) -> (Option<Type>, Option<Type>) {
        let Partition { slices, end, .. } = *self.partition;
        let (mut common, mut agree, mut widest) = (None, true, None);
        for slice in
            slices.iter().filter(|slice| (slice.begin, slice.end) == (slices[0].begin, end))
        {
            let ty = self.type_of(slice);
            if self.body[slice.at.user].op.call().is_some() {
                continue;
            }
            if let Some(bits) = ty.and_then(Type::int_bits) {
                if bits % 8 != 0 || u64::from(bits / 8) > end - slice.begin {
                    continue;
                }
                widest = widest.max(Some(bits));
            }
            agree &= ty.is_some() && (common.is_none() || common == ty);
            common = ty;
        }
        (common.filter(|_| agree).cloned(), widest.map(Type::Int))
    }

    /// Whether a load or store of `used` can work on a register of type `held`.
    fn converts(&self, rules: Conversions, slice: &Slice, used: &Type, held: &Type) -> bool {
        match self.body.role(slice.at.user) {
            Role::Load => rules.allows(held, used),
            _ => rules.allows(used, held),
        }
    }

    /// Whether an alloca of type `ty` can be handled as one integer, and is ever used as a whole.
    fn widens(&self, ty: &Type) -> bool {
        let (bits, rules) = (self.layout.size_in_bits(ty), self.body.conversions().fixed());
        if bits > Type::MAX_INT_BITS.into()
            || bits % 8 != 0
            || !rules.allows(ty, &Type::Int(bits as u32))
        {
            return false;
        }
        let (begin, size) = (self.partition.begin, bits / 8);
        let mut used_whole = self.partition.slices.is_empty() && self.layout.is_legal_int(bits);
        let all_fit = self.partition.all_slices().all(|slice| {
            let (inst, role) = (slice.at.user, self.body.role(slice.at.user));
            if role == Role::Lifetime {
                return true;
            }
            if slice.end - begin > size || self.body.is_volatile(inst) {
                return false;
            }
            let Some(used) = self.type_of(slice) else { return slice.splittable };
            if used.is_scalable() || self.layout.store_size(used) > size || slice.begin < begin {
                return false;
            }
            let is_whole = slice.begin == begin && slice.end - begin == size;
            used_whole |= is_whole && !used.is_vector();
            match used.int_bits() {
                Some(bits) => bits % 8 == 0,
                None => is_whole && self.converts(rules, slice, used, ty),
            }
        });
        all_fit && used_whole
    }

    /// The vector type of whose lanes every access covers a whole number.
    fn vector(&self) -> Option<Type> {
        let accesses = || self.partition.slices.iter().filter_map(|s| Some((s, self.type_of(s)?)));
        let mut candidates = Candidates::default();
        for (_, ty) in accesses().filter(|(slice, _)| self.partition.is_exactly(slice)) {
            candidates.offer(self.layout, ty);
        }
        let seeds = candidates.types.clone();
        if seeds.is_empty() {
            return None;
        }
        // A scalar access suggests a vector of its type. Pointers are the last resort.
        [false, true].into_iter().find_map(|pointers| {
            for (slice, lane) in
                accesses().filter(|(_, ty)| ty.is_int() || ty.is_float() || ty.is_ptr())
            {
                if pointers != (lane.is_ptr() && !self.partition.is_exactly(slice)) {
                    continue;
                }
                let lane_bits = self.layout.size_in_bits(lane);
                for seed in &seeds {
                    let bits = self.layout.size_in_bits(seed);
                    let is_new =
                        lane_bits != bits && lane_bits != self.layout.size_in_bits(seed.scalar());
                    if is_new && bits.is_multiple_of(lane_bits) {
                        let ty = Type::vector(lane.clone(), (bits / lane_bits) as u32);
                        candidates.offer(self.layout, &ty);
                    }
                }
            }
            candidates.take_ranked(self.layout).into_iter().find(|ty| self.has_lanes_for_all(ty))
        })
    }

    fn has_lanes_for_all(&self, vector: &Type) -> bool {
        let (partition, lane) = (self.partition, vector.scalar());
        let (lane_bits, lanes) =
            (self.layout.size_in_bits(lane), vector.member_count().unwrap_or(0));
        if lane_bits % 8 != 0 || lanes > u16::MAX.into() {
            return false;
        }
        let (lane_size, rules) = (lane_bits / 8, self.body.conversions());
        partition.all_slices().all(|slice| {
            let begin = slice.begin.saturating_sub(partition.begin);
            let end = slice.end.min(partition.end) - partition.begin;
            let on_lanes =
                begin % lane_size == 0 && end % lane_size == 0 && end <= lanes * lane_size;
            if !on_lanes || self.body.is_volatile(slice.at.user) {
                return false;
            }
            let Some(used) = self.type_of(slice) else { return slice.splittable };
            let part = partition.cuts(slice).then(|| Type::Int(8 * (end - begin) as u32));
            let used = part.as_ref().unwrap_or(used);
            self.converts(rules, slice, used, &lanes_type(lane, ((end - begin) / lane_size) as u32))
        })
    }
}

/// The type of `count` lanes on their own.
pub fn lanes_type(lane: &Type, count: u32) -> Type {
    if count == 1 { lane.clone() } else { Type::vector(lane.clone(), count) }
}

/// The vector types that accesses suggest.
#[derive(Default)]
struct Candidates {
    /// All of one size.
    types: Vec<Type>,
    /// Every lane type so far, also those of types that were dropped since.
    lanes: Vec<Type>,
    pointer_vectors: Vec<Type>,
}

impl Candidates {
    fn offer(&mut self, layout: &DataLayout, ty: &Type) {
        let add = |list: &mut Vec<Type>, ty: &Type| {
            if !list.contains(ty) {
                list.push(ty.clone());
            }
        };
        if !ty.is_vector() || ty.is_scalable() {
            return;
        }
        if self
            .types
            .first()
            .is_some_and(|first| layout.size_in_bits(first) != layout.size_in_bits(ty))
        {
            return self.types.clear();
        }
        add(&mut self.types, ty);
        add(&mut self.lanes, ty.scalar());
        if ty.scalar().is_ptr() {
            add(&mut self.pointer_vectors, ty);
        }
    }

    /// The best first: pointers must stay pointers, and mixed lanes become the widest integers.
    fn take_ranked(&mut self, layout: &DataLayout) -> Vec<Type> {
        let mut types = std::mem::take(&mut self.types);
        if types.is_empty() || self.pointer_vectors.len() > 1 {
            return Vec::new();
        }
        if !self.pointer_vectors.is_empty() {
            return self.pointer_vectors.clone();
        }
        if self.lanes.len() > 1 {
            for ty in &mut types {
                *ty = ty.with_scalar(Type::Int(layout.size_in_bits(ty.scalar()) as u32));
            }
            types.sort_by_key(Type::member_count);
        }
        types
    }
}

/// The member of `ty`, or the run of members, that takes up exactly these bytes.
fn member_type(layout: &DataLayout, ty: &Type, offset: u64, size: u64) -> Option<Type> {
    let total = layout.alloc_size(ty);
    if offset == 0 && size == total {
        return Some(unwrapped(layout, ty).clone());
    }
    let end = offset.checked_add(size).filter(|&end| end <= total)?;
    let (index, start) = match ty {
        Type::Struct(fields) => {
            let places = layout.struct_layout(fields);
            places.field_at(offset).map(|index| (index as u64, places.offsets[index]))?
        }
        _ => {
            let stride = layout.alloc_size(ty.member(0)?);
            offset.checked_div(stride).map(|index| (index, index * stride))?
        }
    };
    let member = ty.member(index).filter(|_| Some(index) < ty.member_count())?;
    let member_size = layout.alloc_size(member);
    if offset > start || size <= member_size {
        return member_type(layout, member, offset - start, size);
    }
    let Type::Struct(fields) = ty else {
        return size
            .is_multiple_of(member_size)
            .then(|| Type::array(member.clone(), size / member_size));
    };
    let places = layout.struct_layout(fields);
    let last = match end < places.size {
        true => places.field_at(end).filter(|&last| places.offsets[last] == end)?,
        false => fields.fields.len(),
    };
    let run = Type::literal_struct(&fields.fields[index as usize..last], fields.packed);
    (member_size > 0 && layout.store_size(&run) == size).then_some(run)
}

/// `ty` without the structs and arrays around it that add no bytes.
fn unwrapped<'t>(layout: &DataLayout, ty: &'t Type) -> &'t Type {
    let inner = match ty {
        Type::Array(array) => Some(&array.element),
        Type::Struct(fields) => {
            layout.struct_layout(fields).field_at(0).map(|at| &fields.fields[at])
        }
        _ => None,
    };
    let fills = |inner: &&Type| {
        layout.alloc_size(inner) >= layout.alloc_size(ty)
            && layout.size_in_bits(inner) >= layout.size_in_bits(ty)
    };
    inner.filter(fills).map_or(ty, |inner| unwrapped(layout, inner))
}
