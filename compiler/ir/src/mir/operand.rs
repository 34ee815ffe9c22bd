//! Operands and memory operands.

use lowerlens_syntax::TextRange;

use super::{Block, Llt, Slot, Vreg, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub kind: OperandKind,
    /// The whole of `target-flags(...)`.
    pub target_flags: Option<Word>,
    /// Empty where a pass made the operand.
    pub range: TextRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandKind {
    Reg(RegOperand),
    Immediate(i64),
    /// `i32 5`
    Integer {
        bits: u32,
        value: i64,
    },
    /// An integer constant whose value needs more than 64 bits.
    WideInteger {
        bits: u32,
        digits: Word,
    },
    /// `float 1.0`, with both words in `text`.
    Float {
        bits: u32,
        text: Word,
    },
    Block(Block),
    Slot {
        slot: Slot,
        offset: i64,
    },
    /// `intpred(eq)` or `floatpred(oeq)`.
    Predicate {
        float: bool,
        name: Word,
    },
    /// `intrinsic(@llvm.x)`, with `llvm.x`.
    Intrinsic(Word),
    /// An operand that is kept as written.
    Opaque(OpaqueKind, Word),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OpaqueKind {
    Global,
    Symbol,
    Metadata,
    ShuffleMask,
    SubregisterIndex,
    /// A register mask, a CFI directive, a block address, a target's own immediate.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    /// `$noreg`
    None,
    Virtual(Vreg),
    /// Its name without the `$`.
    Physical(Word),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub reg: Reg,
    pub flags: RegFlags,
    pub subregister: Option<Word>,
    /// The operand in `(tied-def N)`.
    pub tied: Option<u16>,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        const DEF = 1;
        const IMPLICIT = 2;
        const INTERNAL = 4;
        const DEAD = 8;
        const KILLED = 16;
        const UNDEF = 32;
        const EARLY_CLOBBER = 64;
        const RENAMABLE = 128;
        const DEBUG_USE = 256;
    }
}

impl RegFlags {
    /// In the order in which LLVM prints them.
    pub(super) const WORDS: [(&str, Self); 10] = [
        ("implicit-def", Self::IMPLICIT.union(Self::DEF)),
        ("implicit", Self::IMPLICIT),
        ("def", Self::DEF),
        ("internal", Self::INTERNAL),
        ("dead", Self::DEAD),
        ("killed", Self::KILLED),
        ("undef", Self::UNDEF),
        ("early-clobber", Self::EARLY_CLOBBER),
        ("renamable", Self::RENAMABLE),
        ("debug-use", Self::DEBUG_USE),
    ];
}

impl From<OperandKind> for Operand {
    fn from(kind: OperandKind) -> Self {
        Self { kind, target_flags: None, range: TextRange::default() }
    }
}

/// A use of the register.
impl From<Vreg> for Operand {
    fn from(vreg: Vreg) -> Self {
        Self::register(Reg::Virtual(vreg), RegFlags::empty())
    }
}

impl Operand {
    pub fn register(reg: Reg, flags: RegFlags) -> Self {
        OperandKind::Reg(RegOperand { reg, flags, subregister: None, tied: None }).into()
    }

    pub fn def(vreg: Vreg) -> Self {
        Self::register(Reg::Virtual(vreg), RegFlags::DEF)
    }

    pub fn as_reg(&self) -> Option<&RegOperand> {
        match &self.kind {
            OperandKind::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    pub fn vreg(&self) -> Option<Vreg> {
        match self.as_reg()?.reg {
            Reg::Virtual(vreg) => Some(vreg),
            _ => None,
        }
    }

    /// Replaces a register operand's register, and keeps its flags.
    pub fn set_vreg(&mut self, vreg: Vreg) {
        if let OperandKind::Reg(operand) = &mut self.kind {
            operand.reg = Reg::Virtual(vreg);
        }
    }

    pub fn has(&self, flags: RegFlags) -> bool {
        self.as_reg().is_some_and(|reg| reg.flags.contains(flags))
    }

    pub fn is_def(&self) -> bool {
        self.has(RegFlags::DEF)
    }

    pub fn block(&self) -> Option<Block> {
        match self.kind {
            OperandKind::Block(block) => Some(block),
            _ => None,
        }
    }

    pub fn immediate(&self) -> Option<i64> {
        match self.kind {
            OperandKind::Immediate(value) => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    LoadStore,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct MemFlags: u8 {
        const VOLATILE = 1;
        const NON_TEMPORAL = 2;
        const DEREFERENCEABLE = 4;
        const INVARIANT = 8;
    }
}

impl MemFlags {
    pub(super) const WORDS: [(&str, Self); 4] = [
        ("volatile", Self::VOLATILE),
        ("non-temporal", Self::NON_TEMPORAL),
        ("dereferenceable", Self::DEREFERENCEABLE),
        ("invariant", Self::INVARIANT),
    ];
}

/// One parenthesis after `::`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemOperand {
    pub access: Access,
    pub flags: MemFlags,
    /// The quoted flags, as written: `"amdgpu-noclobber"`.
    pub target_flags: Option<Word>,
    /// The scope and the orderings of an atomic access, as written.
    pub atomic: Option<Word>,
    /// Nothing for `unknown-size`.
    pub ty: Option<Llt>,
    /// What follows `from`, `into` or `on`, without its offset: `%ir.p`, `@g`, `got`.
    pub pointer: Option<Word>,
    pub offset: i64,
    /// As written. Without either, the access is aligned to its size.
    pub align: Option<u64>,
    pub base_align: Option<u64>,
    pub address_space: Option<u32>,
    /// The attachments, each with the comma before it: `, !tbaa !3`.
    pub metadata: Option<Word>,
    pub range: TextRange,
}

impl Access {
    /// The words before the type and before the pointer.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Load => ("load", "from"),
            Self::Store => ("store", "into"),
            Self::LoadStore => ("load store", "on"),
        }
    }
}
