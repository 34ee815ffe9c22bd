//! A machine function in arenas. The order of blocks and instructions is kept apart from their
//! data, so a pass adds to the arenas and rewrites only the lists.

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};
use lowerlens_syntax::mir::{Bundling, INSTRUCTION_FLAGS};
use lowerlens_syntax::{Name, TextRange};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;
use strum::{Display, EnumString};

use super::llt::push_number;
use super::{Llt, MemOperand, Opcode, Operand, OperandKind, RegFlags};

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name);
    )+};
}

entities! {
    Block
    Inst
    /// A virtual register.
    Vreg
    /// A stack object, a constant-pool entry or a jump table.
    Slot
    /// A piece of text in its function's [`Words`].
    Word
}

/// Interned text, which keeps operands small and `Copy`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Words {
    texts: PrimaryMap<Word, SmolStr>,
    words: FxHashMap<SmolStr, Word>,
}

impl Words {
    pub fn intern(&mut self, text: &str) -> Word {
        if let Some(&word) = self.words.get(text) {
            return word;
        }
        let word = self.texts.push(text.into());
        self.words.insert(self.texts[word].clone(), word);
        word
    }
}

impl Index<Word> for Words {
    type Output = str;

    fn index(&self, word: Word) -> &str {
        &self.texts[word]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub name: SmolStr,
    /// The properties that the wrapper sets to `true`.
    pub properties: Properties,
    /// Those that it sets to `false`.
    pub denied: Properties,
    /// The wrapper's other keys, which the printer repeats.
    pub sections: Vec<Section>,
    pub registers: PrimaryMap<Vreg, Register>,
    pub slots: PrimaryMap<Slot, SlotData>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub layout: Vec<Block>,
    pub insts: PrimaryMap<Inst, Instruction>,
    pub words: Words,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u16 {
        const LEGALIZED = 1;
        const BANKS_SELECTED = 2;
        const SELECTED = 4;
        const FAILED_ISEL = 8;
        const TRACKS_LIVENESS = 16;
        const NO_PHIS = 32;
        const SSA = 64;
        const NO_VREGS = 128;
        const FAILS_VERIFICATION = 256;
    }
}

impl Properties {
    pub(super) const KEYS: [(&str, Self); 9] = [
        ("legalized", Self::LEGALIZED),
        ("regBankSelected", Self::BANKS_SELECTED),
        ("selected", Self::SELECTED),
        ("failedISel", Self::FAILED_ISEL),
        ("tracksRegLiveness", Self::TRACKS_LIVENESS),
        ("noPhis", Self::NO_PHIS),
        ("isSSA", Self::SSA),
        ("noVRegs", Self::NO_VREGS),
        ("failsVerification", Self::FAILS_VERIFICATION),
    ];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub key: SmolStr,
    /// From the key to the end of its value.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub name: Name,
    pub constraint: Constraint,
    pub ty: Option<Llt>,
    /// Its entry in `registers:` has these fields beside `id` and `class`, each after a comma.
    pub declaration: Option<Word>,
    /// Where it is first named.
    pub range: TextRange,
    /// A line that could not be read names it, so its definitions are not all known.
    pub doubtful: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// The text gives none, which is an error.
    Missing,
    /// `_`: a generic register with no bank yet.
    Generic,
    Bank(Bank),
    /// A register class, or another target's bank: only that target's tables tell them apart.
    Class(Word),
}

/// AMDGPU's register banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Bank {
    Sgpr,
    Vgpr,
    Vcc,
    Agpr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum SlotKind {
    Stack,
    FixedStack,
    Const,
    JumpTable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub kind: SlotKind,
    pub id: u32,
    /// A stack object's `alloca`.
    pub name: Option<Word>,
    /// Its entry in the wrapper.
    pub range: TextRange,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockData {
    pub number: u32,
    /// The IR block in `bb.1.name`.
    pub name: Option<Word>,
    /// What the label has in parentheses.
    pub attributes: Option<Word>,
    /// Without a `successors:` line they follow from the instructions: see [`super::Flow`].
    pub successors: Option<Vec<Successor>>,
    /// Each register as written, with its `$` and any lane mask.
    pub liveins: Vec<Word>,
    pub insts: Vec<Inst>,
    /// The label's first token.
    pub range: TextRange,
    /// Counted from 0 at the start of the item.
    pub line: u32,
    /// Its label or successors could not be read.
    pub broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    pub block: Block,
    pub probability: Option<u32>,
    pub range: TextRange,
}

/// A set of [`INSTRUCTION_FLAGS`], one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InstFlags(pub(super) u32);

impl InstFlags {
    /// The flags among `words`.
    pub fn of(words: &[&str]) -> Self {
        let set = INSTRUCTION_FLAGS.iter().enumerate().filter(|(_, flag)| words.contains(flag));
        Self(set.fold(0, |flags, (bit, _)| flags | 1 << bit))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: InstFlags,
    /// The results come first.
    pub operands: SmallVec<Operand, 3>,
    pub memory: Vec<MemOperand>,
    /// The clauses between the operands and `::`, as written: `debug-instr-number 1`.
    pub annotations: Option<Word>,
    /// What follows `debug-location`.
    pub debug_location: Option<Word>,
    pub bundling: Bundling,
    pub range: TextRange,
    pub opcode_range: TextRange,
    /// Counted from 0 at the start of the item. A pass gives a new instruction its origin's line.
    pub line: u32,
    /// It could not be read to its end, and has only the operands before the error.
    pub broken: bool,
}

impl Instruction {
    pub fn new(opcode: Opcode, operands: impl IntoIterator<Item = Operand>, line: u32) -> Self {
        Self {
            opcode,
            flags: InstFlags::default(),
            operands: operands.into_iter().collect(),
            memory: Vec::new(),
            annotations: None,
            debug_location: None,
            bundling: Bundling::Alone,
            range: TextRange::default(),
            opcode_range: TextRange::default(),
            line,
            broken: false,
        }
    }

    /// How many operands stand before the `=`.
    pub fn result_count(&self) -> usize {
        self.operands.iter().take_while(|it| it.is_def() && !it.has(RegFlags::IMPLICIT)).count()
    }

    /// The operands before the first implicit register.
    pub fn explicit(&self) -> &[Operand] {
        let implicit = self.operands.iter().position(|it| it.has(RegFlags::IMPLICIT));
        &self.operands[..implicit.unwrap_or(self.operands.len())]
    }

    pub fn vreg(&self, operand: usize) -> Option<Vreg> {
        self.operands.get(operand)?.vreg()
    }

    pub fn defs(&self) -> impl Iterator<Item = Vreg> {
        self.operands.iter().filter(|operand| operand.is_def()).filter_map(Operand::vreg)
    }

    pub fn uses(&self) -> impl Iterator<Item = Vreg> {
        self.operands.iter().filter(|operand| !operand.is_def()).filter_map(Operand::vreg)
    }

    /// A phi's pairs of value and block.
    pub fn incoming(&self) -> impl Iterator<Item = (&Operand, &Operand)> {
        self.operands
            .get(1..)
            .unwrap_or(&[])
            .as_chunks()
            .0
            .iter()
            .map(|[value, block]| (value, block))
    }
}

impl Function {
    /// Every instruction with its block, in the order of the text.
    pub fn instructions(&self) -> impl Iterator<Item = (Block, Inst)> {
        let of = |&block: &Block| self.blocks[block].insts.iter().map(move |&inst| (block, inst));
        self.layout.iter().flat_map(of)
    }

    pub fn opcode_name(&self, opcode: Opcode) -> &str {
        match opcode {
            Opcode::Target(word) => &self.words[word],
            known => known.known_name().unwrap_or_default(),
        }
    }

    /// The opcode of this name, known or not.
    pub fn opcode(&mut self, name: &str) -> Opcode {
        Opcode::known(name).unwrap_or_else(|| Opcode::Target(self.words.intern(name)))
    }

    /// Whether the opcode is one of GlobalISel's, of any target.
    pub fn is_generic(&self, opcode: Opcode) -> bool {
        self.opcode_name(opcode).starts_with("G_")
    }

    /// The intrinsic that an instruction names: `llvm.amdgcn.rcp`.
    pub fn intrinsic(&self, instruction: &Instruction) -> Option<&str> {
        match instruction.operands.get(instruction.result_count())?.kind {
            OperandKind::Intrinsic(name) => Some(&self.words[name]),
            _ => None,
        }
    }

    pub fn ty(&self, operand: &Operand) -> Option<Llt> {
        self.registers[operand.vreg()?].ty
    }

    /// `%5` or `%name`.
    pub fn register_name(&self, vreg: Vreg) -> String {
        let mut name = String::new();
        self.push_register_name(&mut name, vreg);
        name
    }

    pub fn push_register_name(&self, out: &mut String, vreg: Vreg) {
        out.push('%');
        match &self.registers[vreg].name {
            Name::Number(number) => push_number(out, *number),
            Name::Text(text) => out.push_str(text),
        }
    }

    /// What follows the colon in `%5:vgpr`.
    pub fn constraint_name(&self, constraint: Constraint) -> &str {
        match constraint {
            Constraint::Missing | Constraint::Generic => "_",
            Constraint::Bank(Bank::Sgpr) => "sgpr",
            Constraint::Bank(Bank::Vgpr) => "vgpr",
            Constraint::Bank(Bank::Vcc) => "vcc",
            Constraint::Bank(Bank::Agpr) => "agpr",
            Constraint::Class(class) => &self.words[class],
        }
    }
}
