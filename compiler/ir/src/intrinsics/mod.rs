//! LLVM 22's intrinsics: their names, signatures and effects.
//!
//! `cargo xtask intrinsics` writes `table.tsv`, which is searched in place. Its lines are sorted
//! and have these columns:
//!
//! 1. The name, without `llvm.`.
//! 2. The results' type patterns, described in `signature`. `i32*3` stands for three.
//! 3. The parameters' patterns, each followed by its [`ParameterFlags`].
//! 4. The [`Properties`].
//! 5. `divergent` for AMDGPU's sources of divergence, `uniform` for its always-uniform intrinsics.

mod mangling;
mod signature;
#[cfg(test)]
mod tests;

use bitflags::bitflags;

pub use self::signature::{Expected, Fit, Mismatch};
use crate::analysis::uniformity::Nature;

static TABLE: &str = include_str!("table.tsv");

const PREFIX: &str = "llvm.";

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u8 {
        const READS_MEMORY = 1 << 0;
        const WRITES_MEMORY = 1 << 1;
        /// With this or the next flag set, it touches no memory but the kinds that are set.
        const ARGUMENT_MEMORY = 1 << 2;
        const INACCESSIBLE_MEMORY = 1 << 3;
        const SIDE_EFFECTS = 1 << 4;
        const CONVERGENT = 1 << 5;
        const SPECULATABLE = 1 << 6;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ParameterFlags: u8 {
        const IMMARG = 1 << 0;
        const NO_CAPTURE = 1 << 1;
        const READ_ONLY = 1 << 2;
        const WRITE_ONLY = 1 << 3;
    }
}

/// How the table writes each flag, from the lowest bit up.
const PROPERTY_LETTERS: &str = "rwaiecs";
const PARAMETER_MARKS: &str = "!^<>";

fn bits(text: &str, alphabet: &str) -> u8 {
    text.chars().filter_map(|letter| alphabet.find(letter)).fold(0, |bits, bit| bits | 1 << bit)
}

/// One line of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Intrinsic(&'static str);

impl Intrinsic {
    /// The intrinsic that a function's name denotes: `llvm.umax.i32` is `umax`. As in LLVM, an
    /// overloaded intrinsic takes any suffix, since reading a module corrects the mangling.
    pub fn find(function: &str) -> Option<Self> {
        let name = function.strip_prefix(PREFIX)?;
        let mut stem = name;
        loop {
            let candidate = Self::from_line(lower_bound(stem)).next();
            if let Some(found) = candidate.filter(|found| found.name() == stem) {
                return (stem.len() == name.len() || found.is_overloaded()).then_some(found);
            }
            stem = stem.rsplit_once('.')?.0;
        }
    }

    /// In order of name, those whose name, `llvm.` included, starts with `prefix`.
    pub fn starting_with(prefix: &str) -> impl Iterator<Item = Self> {
        let stem = prefix.strip_prefix(PREFIX).or(PREFIX.starts_with(prefix).then_some(""));
        stem.into_iter().flat_map(|stem| {
            Self::from_line(lower_bound(stem)).take_while(move |found| found.0.starts_with(stem))
        })
    }

    fn from_line(offset: usize) -> impl Iterator<Item = Self> {
        TABLE[offset..].lines().map(Self)
    }

    fn column(self, index: usize) -> &'static str {
        self.0.split('\t').nth(index).unwrap_or_default()
    }

    /// Without `llvm.` and without mangled types: `amdgcn.readfirstlane`.
    pub fn name(self) -> &'static str {
        self.column(0)
    }

    pub fn is_overloaded(self) -> bool {
        self.column(1).contains("any") || self.column(2).contains("any")
    }

    pub fn properties(self) -> Properties {
        Properties::from_bits_retain(bits(self.column(3), PROPERTY_LETTERS))
    }

    /// Empty for a variadic argument.
    pub fn parameter_flags(self, index: usize) -> ParameterFlags {
        let parameter = self.patterns(2).nth(index).unwrap_or_default();
        ParameterFlags::from_bits_retain(bits(parameter, PARAMETER_MARKS))
    }

    /// Whether the argument must be a literal.
    pub fn is_immarg(self, index: usize) -> bool {
        self.parameter_flags(index).contains(ParameterFlags::IMMARG)
    }

    /// What holds for every call. A few intrinsics also depend on their operands or function.
    pub fn amdgpu_nature(self) -> Nature {
        match self.column(4) {
            "divergent" => Nature::Source,
            "uniform" => Nature::AlwaysUniform,
            _ => Nature::Inherited,
        }
    }

    fn patterns(self, column: usize) -> impl Iterator<Item = &'static str> {
        self.column(column).split_terminator(' ').flat_map(|run| {
            let (pattern, count) = run.split_once('*').unwrap_or((run, "1"));
            std::iter::repeat_n(pattern, count.parse().unwrap_or(1))
        })
    }
}

/// The offset of the first line that is not below `name`. The tab after a name sorts before any
/// character of a longer one, so comparing lines is comparing names.
fn lower_bound(name: &str) -> usize {
    let table = TABLE.as_bytes();
    let (mut low, mut high) = (0, table.len());
    while low < high {
        let middle = low.midpoint(high);
        let is_break = |&byte: &u8| byte == b'\n';
        let start = table[low..middle].iter().rposition(is_break).map_or(low, |at| low + at + 1);
        if &table[start..] < name.as_bytes() {
            low = table[middle..].iter().position(is_break).map_or(high, |at| middle + at + 1);
        } else {
            high = start;
        }
    }
    low
}
