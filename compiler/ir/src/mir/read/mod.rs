//! From a machine function's syntax to typed MIR. A line that cannot be read costs only itself.

mod body;
mod cursor;
mod memory;
mod names;
mod operands;
mod wrapper;

use lowerlens_syntax::mir::{Token, Tree};
use lowerlens_syntax::{Diagnostic, Name, Symbol, TextRange};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Block, Function, Slot, SlotKind, Vreg, Word};

/// What a machine function needs to know of the IR module at the top of its file.
pub trait EmbeddedIr {
    /// Whether the file has one.
    fn exists(&self) -> bool;

    /// Whether it defines this global or metadata node. Without a module, LLVM makes a global of
    /// each machine function.
    fn defines(&self, symbol: &Symbol) -> bool;

    /// Whether the body of `function` has this value or block. Say yes when in doubt.
    fn has_local(&self, function: &Name, kind: IrLocal, name: &Name) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IrLocal {
    /// An argument or an instruction's result.
    Value,
    Block,
}

/// Takes every reference into the IR on trust, as for text that LLVM printed.
pub struct Unchecked;

impl EmbeddedIr for Unchecked {
    fn exists(&self) -> bool {
        true
    }

    fn defines(&self, _: &Symbol) -> bool {
        true
    }

    fn has_local(&self, _: &Name, _: IrLocal, _: &Name) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub function: Function,
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    /// In the order of the text, and never overlapping.
    pub occurrences: Vec<Occurrence>,
}

/// One mention of a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    /// With its sigil. `%bb.1.entry` is two occurrences: `%bb.1` and `entry`.
    pub range: TextRange,
    /// The end of `range` that a new name replaces: `1` in `%bb.1`.
    pub name: TextRange,
    pub role: Role,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Definition,
    /// A register's entry in `registers:`, or the function's `name:`.
    Declaration,
    Use,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Register(Vreg),
    Physical(Word),
    Block(Block),
    Slot(Slot),
    /// A node of `machineMetadataNodes:`.
    MachineMetadata(u32),
    /// A global or a metadata node of the IR module.
    Module(Symbol),
    /// A value or block in the IR body of the function.
    Ir(IrLocal, Name),
}

/// Reads the item `text`, whose syntax is `tree`.
pub fn read(text: &str, tree: &Tree, ir: &dyn EmbeddedIr) -> Reading {
    let name = tree.name.as_ref().map(|(name, _)| name.clone()).unwrap_or_default();
    let mut reader = Reader {
        text,
        ir,
        ir_name: names::plain_name(&name),
        function: Function { name, ..Function::default() },
        diagnostics: Vec::new(),
        occurrences: Vec::with_capacity(tree.tokens.len() / 4),
        registers: FxHashMap::with_capacity_and_hasher(tree.statements.len(), FxBuildHasher),
        blocks: FxHashMap::default(),
        slots: FxHashMap::default(),
        machine_metadata: Vec::new(),
        tokens: &[],
        at: 0,
    };
    let labels = reader.declare_blocks(tree);
    reader.wrapper(tree);
    reader.body(tree, labels);
    reader.check_registers();
    let Reader { function, mut diagnostics, mut occurrences, .. } = reader;
    diagnostics.sort_by_key(|diagnostic| diagnostic.range.start());
    occurrences.sort_by_key(|occurrence| occurrence.range.start());
    occurrences.dedup_by_key(|occurrence| occurrence.range);
    Reading { function, diagnostics, occurrences }
}

/// The rest of a statement cannot be read. The error is already reported.
struct Stop;

type Parsed<T> = Result<T, Stop>;

struct Reader<'a> {
    text: &'a str,
    ir: &'a dyn EmbeddedIr,
    /// The function's name in the IR module.
    ir_name: Name,
    function: Function,
    diagnostics: Vec<Diagnostic>,
    occurrences: Vec<Occurrence>,
    registers: FxHashMap<Name, Vreg>,
    blocks: FxHashMap<u32, Block>,
    slots: FxHashMap<(SlotKind, u32), Slot>,
    /// Sorted.
    machine_metadata: Vec<u32>,
    /// The statement being read, and the position in it.
    tokens: &'a [Token],
    at: usize,
}
