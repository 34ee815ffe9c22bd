//! Reads a `target datalayout` string.

use std::hash::BuildHasher;
use std::str::FromStr;

use rustc_hash::FxBuildHasher;

use super::{Align, Alignments, DataLayout, PointerSpec, SPACE_LIMIT, Table, space_stand_in};

impl Default for DataLayout {
    /// LLVM's layout for a module that has neither a layout nor a triple.
    fn default() -> Self {
        let align = |abi, preferred| Alignments {
            abi: Align::covering(abi),
            preferred: Align::covering(preferred),
        };
        let natural = |bits: u32| (bits, align(u64::from(bits / 8), u64::from(bits / 8)));
        Self {
            big_endian: false,
            alloca_space: 0,
            program_space: 0,
            globals_space: 0,
            ints: vec![natural(8), natural(16), natural(32), (64, align(4, 8))],
            floats: [16, 32, 64, 128].map(natural).into(),
            vectors: [64, 128].map(natural).into(),
            pointers: vec![(0, PointerSpec { bits: 64, index_bits: 64, align: align(8, 8) })],
            aggregate: align(1, 8),
            native_ints: Vec::new(),
            non_integral: Vec::new(),
            named_spaces: Vec::new(),
            fingerprint: 0,
        }
    }
}

impl FromStr for DataLayout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut layout = Self::default();
        if !text.is_empty() {
            layout.fingerprint = FxBuildHasher.hash_one(text);
            for spec in text.split('-') {
                layout
                    .apply(spec)
                    .map_err(|why| format!("in the data layout's `{spec}`: {why}"))?;
            }
        }
        Ok(layout)
    }
}

type Parsed<T> = Result<T, &'static str>;

fn address_space(text: &str) -> Parsed<u32> {
    let space = text.parse().ok().filter(|&space| space < SPACE_LIMIT);
    space.ok_or("an address space is a number below 2^24")
}

fn size(text: &str) -> Parsed<u32> {
    let bits = text.parse().ok().filter(|bits| (1..1 << 24).contains(bits));
    bits.ok_or("a size is a number from 1 to 2^24 - 1")
}

fn alignment(text: &str) -> Parsed<Align> {
    let bits = text.parse::<u16>().ok().filter(|bits| bits % 8 == 0);
    bits.and_then(|bits| Align::new((bits / 8).into()))
        .ok_or("an alignment is in bits: 8 times a power of two, below 2^16")
}

fn alignments(abi: Align, preferred: Option<&&str>) -> Parsed<Alignments> {
    let preferred = preferred.map_or(Ok(abi), |text| alignment(text))?;
    if preferred < abi {
        return Err("the preferred alignment is less than the ABI alignment");
    }
    Ok(Alignments { abi, preferred })
}

fn set<T>(table: &mut Table<T>, key: u32, value: T) {
    match table.binary_search_by_key(&key, |(row, _)| *row) {
        Ok(index) => table[index].1 = value,
        Err(index) => table.insert(index, (key, value)),
    }
}

impl DataLayout {
    fn apply(&mut self, spec: &str) -> Parsed<()> {
        if let Some(spaces) = spec.strip_prefix("ni:") {
            for space in spaces.split(':') {
                match address_space(space)? {
                    0 => return Err("address space 0 cannot be non-integral"),
                    space => self.non_integral.push(space),
                }
            }
            return Ok(());
        }
        let (letter, rest) = spec.split_at_checked(1).ok_or("a specification is missing")?;
        let parts: Vec<_> = rest.split(':').collect();
        match (letter, parts.as_slice()) {
            ("e" | "E", [""]) => self.big_endian = letter == "E",
            ("m", ["", "e" | "l" | "o" | "m" | "x" | "w" | "a"]) | ("s", _) | ("S", ["0"]) => {}
            ("S", [align]) => _ = alignment(align)?,
            ("F", [align]) if align.starts_with(['i', 'n']) => _ = alignment(&align[1..])?,
            ("A", [space]) => self.alloca_space = address_space(space)?,
            ("P", [space]) => self.program_space = address_space(space)?,
            ("G", [space]) => self.globals_space = address_space(space)?,
            ("n", widths) => {
                for width in widths {
                    self.native_ints.push(size(width)?);
                }
            }
            ("a", ["" | "0", abi, preferred @ ..]) if preferred.len() <= 1 => {
                let abi = if *abi == "0" { Align::ONE } else { alignment(abi)? };
                self.aggregate = alignments(abi, preferred.first())?;
            }
            ("i" | "f" | "v", [bits, abi, preferred @ ..]) if preferred.len() <= 1 => {
                let (bits, align) = (size(bits)?, alignments(alignment(abi)?, preferred.first())?);
                let table = match letter {
                    "i" if bits == 8 && align.abi != Align::ONE => {
                        return Err("`i8` must be aligned to 8 bits");
                    }
                    "i" => &mut self.ints,
                    "f" => &mut self.floats,
                    _ => &mut self.vectors,
                };
                set(table, bits, align);
            }
            ("p", [space, bits, abi, rest @ ..]) if rest.len() <= 2 => {
                self.apply_pointer(space, size(bits)?, alignment(abi)?, rest)?;
            }
            _ => return Err("LLVM knows no specification of this form"),
        }
        Ok(())
    }

    fn apply_pointer(&mut self, head: &str, bits: u32, abi: Align, rest: &[&str]) -> Parsed<()> {
        let named = head.strip_suffix(')').and_then(|head| head.split_once('('));
        let head = named.map_or(head, |(head, _)| head);
        // `u` marks an unstable representation, and `e` external state.
        let number = head.trim_start_matches(['u', 'e']);
        let space = if number.is_empty() { 0 } else { address_space(number)? };
        let index_bits = rest.get(1).map_or(Ok(bits), |text| size(text))?;
        if index_bits > bits {
            return Err("the index is wider than the pointer");
        }
        if number.len() < head.len() {
            if space == 0 && head.contains('e') {
                return Err("address space 0 cannot have external state");
            }
            self.non_integral.push(space);
        }
        if let Some((_, name)) = named {
            set(&mut self.named_spaces, space_stand_in(name), space);
        }
        let align = alignments(abi, rest.first())?;
        set(&mut self.pointers, space, PointerSpec { bits, index_bits, align });
        Ok(())
    }
}
