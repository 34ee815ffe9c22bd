//! Which few items may hold what concerns a whole module, so that no request reads all the others.

use memchr::memmem;

use crate::{ItemId, ItemKind};

/// An item without a clue surely lacks the thing. One with it may only mention it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clue {
    RunLine,
    /// The triple, the data layout, or an attribute group that names a processor or its features.
    Target,
    /// A function whose first line names a processor or one of AMDGPU's calling conventions.
    GpuHeader,
    /// What applies to every function: the target, the file's name, assembly, named metadata.
    Setting,
    /// A variable in AMDGPU's local data share.
    Lds,
    AddressSanitizer,
}

const ALL: [Clue; 6] = [
    Clue::RunLine,
    Clue::Target,
    Clue::GpuHeader,
    Clue::Setting,
    Clue::Lds,
    Clue::AddressSanitizer,
];

impl Clue {
    fn is_in(self, kind: ItemKind, text: &str) -> bool {
        let any = |text: &str, words: &[&str]| {
            words.iter().any(|word| memmem::find(text.as_bytes(), word.as_bytes()).is_some())
        };
        let is_named = |line: &str| {
            line.trim_start()
                .strip_prefix('!')
                .is_some_and(|it| !it.starts_with(|c: char| c.is_ascii_digit()))
        };
        match (self, kind) {
            (Self::RunLine, _) => any(text, &["RUN:"]),
            (Self::AddressSanitizer, _) => any(text, &["sanitize_address"]),
            (Self::Target, ItemKind::Globals) => any(text, &["target"]),
            (Self::Lds, ItemKind::Globals) => any(text, &["addrspace(3)"]),
            (Self::GpuHeader, ItemKind::Function) => {
                any(text.lines().next().unwrap_or_default(), &["amdgpu_", "target-cpu"])
            }
            (Self::Setting, ItemKind::Globals) => {
                any(text, &["target", "source_filename", "module", "!"])
            }
            (Self::Setting, ItemKind::Metadata) => crate::lines(text).any(is_named),
            _ => false,
        }
    }
}

/// The clues of one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemClues([bool; ALL.len()]);

impl ItemClues {
    pub fn new(kind: ItemKind, text: &str) -> Self {
        Self(ALL.map(|clue| clue.is_in(kind, text)))
    }
}

/// For each clue, the items of a module that have it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clues([Vec<ItemId>; ALL.len()]);

impl Clues {
    pub fn items(&self, clue: Clue) -> impl DoubleEndedIterator<Item = ItemId> {
        self.0[clue as usize].iter().copied()
    }
}

impl FromIterator<ItemClues> for Clues {
    fn from_iter<T: IntoIterator<Item = ItemClues>>(items: T) -> Self {
        let mut clues = Self::default();
        for (item, ItemClues(has)) in (0..).map(ItemId).zip(items) {
            clues
                .0
                .iter_mut()
                .zip(has)
                .filter(|(_, has)| *has)
                .for_each(|(list, _)| list.push(item));
        }
        clues
    }
}
