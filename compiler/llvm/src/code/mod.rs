//! Reads what LLVM prints as instructions, with their tags and the flow of values between them.
//!
//! What is shown always comes from the untagged slice. The tagged slice is compiled beside it, and
//! its links are carried over wherever the two outputs have the same instructions.

mod alloca;
mod asm;
mod ir;
mod link;
mod mir;

use std::hash::{Hash, Hasher};
use std::ops::Range;

use lowerlens_syntax::Name;
use rustc_hash::{FxHashMap, FxHasher};

pub(crate) use self::alloca::alloca_links;
pub(crate) use self::asm::{asm_functions, is_reload, is_spill};
pub(crate) use self::link::{Origins, changes, common, link_at};
use crate::slice::TAG_FILE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Ir,
    /// A `.mir` file, or a machine function as `-print-after` prints it.
    Mir,
    Asm,
}

impl Dialect {
    /// The part of a whole output that belongs to one function.
    pub fn function<'a>(self, text: &'a str, name: &Name) -> Option<&'a str> {
        match self {
            Self::Ir => ir::function(text, name),
            Self::Mir => mir::function(text, name),
            Self::Asm => asm_functions(text).into_iter().find(|it| it.0 == *name).map(|it| it.1),
        }
    }
}

/// Debug instructions are left out.
#[derive(Debug, Default)]
pub(crate) struct Code<'a> {
    pub text: &'a str,
    pub instructions: Vec<Instruction<'a>>,
    pub flows: Vec<Flow>,
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub lines: Range<u32>,
    pub opcode: &'a str,
    /// The source line that its tag names.
    pub source: Option<u32>,
    /// A hash of its text that ignores debug info.
    pub shape: u64,
    /// Likewise, but it also stays the same when values are only numbered anew.
    pub meaning: u64,
}

/// One instruction uses what another defines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flow {
    pub def: usize,
    pub user: usize,
    /// Which of the user's operands it is.
    pub operand: u32,
}

impl<'a> Code<'a> {
    pub fn read(dialect: Dialect, text: &'a str, tags: &Tags) -> Self {
        let mut code = Self { text, ..Self::default() };
        match dialect {
            Dialect::Ir => ir::read(&mut code, tags),
            Dialect::Mir => mir::read(&mut code, tags),
            Dialect::Asm => asm::read(&mut code),
        }
        code
    }
}

/// The source line of each numbered location in a printed module.
#[derive(Default)]
pub(crate) struct Tags(FxHashMap<u32, u32>);

impl Tags {
    pub fn read(module: &str) -> Self {
        let locations = memchr::memmem::find_iter(module.as_bytes(), "!DILocation(line: ");
        let entries = locations.filter_map(|at| {
            let before = module[..at].trim_end().trim_end_matches("distinct").trim_end();
            let (_, node) = before.strip_suffix(" =")?.rsplit_once('!')?;
            Some((node.parse().ok()?, inline_location(&module[at..])?))
        });
        Self(entries.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For text that starts with `!7` or with the location itself.
    pub fn source(&self, node: &str) -> Option<u32> {
        inline_location(node).or_else(|| self.0.get(&leading_number(node.get(1..)?)?).copied())
    }
}

fn inline_location(text: &str) -> Option<u32> {
    leading_number(text.strip_prefix("!DILocation(line: ")?)?.checked_sub(1)
}

/// The source line of the first tag that `text` spells as `file:line`, as messages and dumps do.
pub(crate) fn spelled_tag(text: &str) -> Option<u32> {
    let mut after_file = text.split(TAG_FILE).skip(1);
    after_file.find_map(|rest| leading_number(rest.strip_prefix(':')?)?.checked_sub(1))
}

pub(crate) fn leading_number(text: &str) -> Option<u32> {
    text[..text.bytes().take_while(u8::is_ascii_digit).count()].parse().ok()
}

pub(crate) fn hash_of(parts: impl IntoIterator<Item = impl Hash>) -> u64 {
    let mut hasher = FxHasher::default();
    parts.into_iter().for_each(|part| part.hash(&mut hasher));
    hasher.finish()
}
