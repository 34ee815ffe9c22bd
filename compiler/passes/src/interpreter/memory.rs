//! Byte-addressed memory, in either byte order.

use std::ops::Range;

use lowerlens_ir::ll::{Align, DataLayout, Type};

use super::Trap;
use super::value::{Bit, Datum, members};

pub type Byte = [Bit; 8];

pub const UNDEF: Byte = [Bit::Undef; 8];

/// The most that one run may allocate.
const CAPACITY: u64 = 1 << 20;

pub struct Memory<'a> {
    pub layout: &'a DataLayout,
    bytes: Vec<Byte>,
    objects: Vec<Range<u64>>,
}

impl<'a> Memory<'a> {
    pub fn new(layout: &'a DataLayout) -> Self {
        Self { layout, bytes: Vec::new(), objects: Vec::new() }
    }

    /// The address has the alignment asked for and no more, so that a claim of more traps.
    pub fn allocate(&mut self, size: u64, align: Align) -> Result<u64, Trap> {
        let start =
            (self.bytes.len() as u64 + 1).next_multiple_of(2 * align.bytes()) + align.bytes();
        let end = start.checked_add(size).filter(|&end| end <= CAPACITY).ok_or(Trap::OutOfFuel)?;
        self.bytes.resize(end as usize, UNDEF);
        self.objects.push(start..end);
        Ok(start)
    }

    /// All of the object that starts at `address`.
    pub fn object(&mut self, address: u64) -> Result<&mut [Byte], Trap> {
        let object = self.objects.iter().find(|object| object.start == address);
        let end = object.ok_or(Trap::Undefined("no object starts at the address"))?.end;
        self.span(address, end - address, Align::ONE)
    }

    pub fn span(&mut self, address: u64, size: u64, align: Align) -> Result<&mut [Byte], Trap> {
        let end = address.saturating_add(size);
        if size == 0 {
            Ok(&mut [])
        } else if !self.objects.iter().any(|object| object.start <= address && end <= object.end) {
            Err(Trap::Undefined("an access is out of bounds"))
        } else if !address.is_multiple_of(align.bytes()) {
            Err(Trap::Undefined("an access is misaligned"))
        } else {
            Ok(&mut self.bytes[address as usize..end as usize])
        }
    }

    pub fn load(&mut self, address: u64, ty: &Type, align: Align) -> Result<Datum, Trap> {
        let layout = self.layout;
        Ok(decode(self.span(address, layout.store_size(ty), align)?, ty, layout))
    }

    pub fn store(
        &mut self,
        address: u64,
        ty: &Type,
        align: Align,
        datum: &Datum,
    ) -> Result<(), Trap> {
        let layout = self.layout;
        let bytes = self.span(address, layout.store_size(ty), align)?;
        bytes.fill(UNDEF);
        encode(bytes, ty, layout, datum);
        Ok(())
    }
}

/// Each member of an aggregate, with its bytes.
fn places<'a>(ty: &'a Type, layout: &DataLayout) -> impl Iterator<Item = (&'a Type, Range<usize>)> {
    (0..).zip(members(ty)).map(move |(index, member)| {
        let start = layout.gep_offset(ty, &[0, index]).expect("the member exists") as usize;
        (member, start..start + layout.store_size(member) as usize)
    })
}

fn decode(bytes: &[Byte], ty: &Type, layout: &DataLayout) -> Datum {
    if ty.is_aggregate() {
        let members = places(ty, layout).map(|(ty, place)| decode(&bytes[place], ty, layout));
        return Datum::Members(members.collect());
    }
    let mut bytes = bytes.to_vec();
    if layout.big_endian {
        bytes.reverse();
    }
    Datum::unpacked(bytes.as_flattened(), ty, layout)
}

fn encode(bytes: &mut [Byte], ty: &Type, layout: &DataLayout, datum: &Datum) {
    if ty.is_aggregate() {
        for ((ty, place), member) in places(ty, layout).zip(datum.members()) {
            encode(&mut bytes[place], ty, layout, member);
        }
        return;
    }
    let bits = datum.packed(layout);
    bytes.as_flattened_mut()[..bits.len()].copy_from_slice(&bits);
    if layout.big_endian {
        bytes.reverse();
    }
}
