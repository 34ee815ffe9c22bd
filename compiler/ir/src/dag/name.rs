//! Names that LLVM prints and that we pass through: target opcodes, intrinsics, exotic types.

use std::fmt;
use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

/// An interned name, which keeps opcodes and types `Copy`. Names live as long as the process;
/// LLVM's vocabulary bounds their number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

#[derive(Default)]
struct Table {
    texts: Vec<&'static str>,
    names: FxHashMap<&'static str, Name>,
}

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);

impl Name {
    pub fn new(text: &str) -> Self {
        let mut table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(&name) = table.names.get(text) {
            return name;
        }
        let (name, text) = (Self(table.texts.len() as u32), &*text.to_owned().leak());
        table.texts.push(text);
        table.names.insert(text, name);
        name
    }

    pub fn as_str(self) -> &'static str {
        TABLE.read().unwrap_or_else(PoisonError::into_inner).texts[self.0 as usize]
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
