//! Instructions. Every instruction has the same shape: an operation, value operands and blocks.

use std::sync::Arc;

use lowerlens_syntax::{Name, TextRange};
use smallvec::SmallVec;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::attribute::AttributeList;
use super::calling_conv::CallingConv;
use super::function::{Block, Value};
use super::layout::Align;
use super::metadata::{Attachments, DebugRecord};
use super::text::Quoted;
use super::types::{FunctionType, Type};

#[derive(Clone, Debug)]
pub struct InstData {
    pub op: Op,
    /// The result's type: `Void` when there is none.
    pub ty: Type,
    /// In the order that `Op` gives for each operation.
    pub operands: SmallVec<Value, 3>,
    /// A terminator's successors, or a phi's incoming blocks.
    pub blocks: SmallVec<Block, 4>,
    pub flags: Flags,
    pub attachments: Attachments,
    /// An unnamed result that was read has its number here. The printer numbers one with `None`,
    /// and adds a suffix to a name that is taken.
    pub name: Option<Name>,
    /// Where it was read. A pass gives a new instruction the source of the one it stands for.
    pub source: Option<InstSource>,
}

/// Ranges in the item's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstSource {
    /// The whole statement.
    pub range: TextRange,
    /// The `%name` before the `=`.
    pub name: Option<TextRange>,
    pub opcode: TextRange,
    /// Where its operands' ranges start in the function's table.
    pub(super) first_operand: u32,
}

/// An operation, and whatever it needs besides values and blocks. Each comment gives the operands,
/// then after a semicolon the blocks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The value, if any.
    Ret,
    /// `; target`, or `condition; then, else`.
    Br,
    /// `value, cases..; default, targets..`, so that operand `i` leads to block `i`.
    Switch,
    /// `address; targets..`
    IndirectBr,
    /// As `Call`; `normal, unwind`.
    Invoke(Box<Call>),
    /// As `Call`; `fallthrough, targets..`.
    CallBr(Box<Call>),
    /// `exception`
    Resume,
    Unreachable,
    /// `pad; unwind`, with no block for `unwind to caller`.
    CleanupRet,
    /// `pad; target`
    CatchRet,
    /// `parent; handlers.., unwind`
    CatchSwitch {
        unwinds_to_caller: bool,
    },
    /// `value`
    FNeg,
    /// `left, right`
    Binary(BinaryOp),
    /// `value`
    Cast(CastOp),
    /// `left, right`
    ICmp(IntPredicate),
    /// `left, right`
    FCmp(FloatPredicate),
    /// The number of elements, if written.
    Alloca {
        allocated: Type,
        align: Align,
    },
    /// `pointer`
    Load(MemoryAccess),
    /// `value, pointer`
    Store(MemoryAccess),
    Fence(Atomic),
    /// `pointer, expected, new`, with the ordering on failure.
    CmpXchg(MemoryAccess, Ordering),
    /// `pointer, value`
    AtomicRmw(MemoryAccess, RmwOp),
    /// `pointer, indices..`, with the source element type.
    GetElementPtr(Type),
    /// `vector, index`
    ExtractElement,
    /// `vector, element, index`
    InsertElement,
    /// `left, right, mask`
    ShuffleVector,
    /// `aggregate`
    ExtractValue(SmallVec<u32, 4>),
    /// `aggregate, member`
    InsertValue(SmallVec<u32, 4>),
    /// `values..; blocks..`, pairwise.
    Phi,
    /// `condition, then, else`
    Select,
    /// `value`
    Freeze,
    /// `arguments.., bundle operands.., callee`
    Call(Box<Call>),
    /// `list`
    VaArg,
    /// `clauses..`: an array is a `filter`, anything else a `catch`.
    LandingPad {
        cleanup: bool,
    },
    /// `catchswitch, arguments..`
    CatchPad,
    /// `parent, arguments..`
    CleanupPad,
    /// No instruction to LLVM. `Function::insts` leaves it out.
    Debug(Record),
    /// A statement that failed to read. It keeps the labels that it names, and is taken for a
    /// terminator when it ends its block.
    Invalid {
        terminator: bool,
    },
}

/// A boxed `DebugRecord`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(pub Box<DebugRecord>);

impl std::hash::Hash for Record {
    /// Only constant expressions hash their operation, and none is a record.
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub ty: Arc<FunctionType>,
    pub tail: Option<TailKind>,
    pub calling_conv: CallingConv,
    pub attributes: AttributeList,
    /// Each bundle's tag and number of operands.
    pub bundles: Vec<(Quoted, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemoryAccess {
    /// As written, or the data layout's default.
    pub align: Align,
    pub atomic: Option<Atomic>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub ordering: Ordering,
    pub scope: Option<Quoted>,
}

macro_rules! keywords {
    ($($(#[$meta:meta])* $name:ident($case:literal) { $($variant:ident),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, IntoStaticStr)]
        #[strum(serialize_all = $case)]
        pub enum $name { $($variant),+ }
    )+};
}
pub(super) use keywords;

keywords! {
    BinaryOp("lowercase") {
        Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor, FAdd, FSub, FMul, FDiv,
        FRem,
    }
    CastOp("lowercase") {
        Trunc, ZExt, SExt, FpTrunc, FpExt, FpToUi, FpToSi, UiToFp, SiToFp, PtrToInt, PtrToAddr,
        IntToPtr, BitCast, AddrSpaceCast,
    }
    IntPredicate("lowercase") { Eq, Ne, Ugt, Uge, Ult, Ule, Sgt, Sge, Slt, Sle }
    FloatPredicate("lowercase") {
        False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Uno, Ueq, Ugt, Uge, Ult, Ule, Une, True,
    }
    RmwOp("snake_case") {
        Xchg, Add, Sub, And, Nand, Or, Xor, Max, Min, Umax, Umin, Fadd, Fsub, Fmax, Fmin, Fmaximum,
        Fminimum, UincWrap, UdecWrap, UsubCond, UsubSat,
    }
    Ordering("snake_case") { Unordered, Monotonic, Acquire, Release, AcqRel, SeqCst }
    TailKind("lowercase") { Tail, MustTail, NoTail }
}

bitflags::bitflags! {
    /// The keywords that follow an opcode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const INBOUNDS = 1;
        const NUSW = 1 << 1;
        const NUW = 1 << 2;
        const NSW = 1 << 3;
        const EXACT = 1 << 4;
        const DISJOINT = 1 << 5;
        const NNEG = 1 << 6;
        const SAMESIGN = 1 << 7;
        const FAST = 0x7f << 8;
        const REASSOC = 1 << 8;
        const NNAN = 1 << 9;
        const NINF = 1 << 10;
        const NSZ = 1 << 11;
        const ARCP = 1 << 12;
        const CONTRACT = 1 << 13;
        const AFN = 1 << 14;
        const WEAK = 1 << 15;
        const VOLATILE = 1 << 16;
        const INALLOCA = 1 << 17;
        const SWIFTERROR = 1 << 18;
    }
}

impl Flags {
    /// In the order in which they are printed.
    #[rustfmt::skip]
    pub(super) const KEYWORDS: [(&str, Self); 20] = [
        ("inbounds", Self::INBOUNDS), ("nusw", Self::NUSW), ("nuw", Self::NUW), ("nsw", Self::NSW),
        ("exact", Self::EXACT), ("disjoint", Self::DISJOINT), ("nneg", Self::NNEG),
        ("samesign", Self::SAMESIGN), ("fast", Self::FAST), ("reassoc", Self::REASSOC),
        ("nnan", Self::NNAN), ("ninf", Self::NINF), ("nsz", Self::NSZ), ("arcp", Self::ARCP),
        ("contract", Self::CONTRACT), ("afn", Self::AFN), ("weak", Self::WEAK),
        ("volatile", Self::VOLATILE), ("inalloca", Self::INALLOCA), ("swifterror", Self::SWIFTERROR),
    ];
}

impl CastOp {
    /// Whether it may be a constant expression.
    pub fn is_constant(self) -> bool {
        use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToAddr, PtrToInt, Trunc};
        matches!(self, Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast)
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }
}

impl Call {
    /// A plain call of a function of type `ty`.
    pub fn new(ty: Arc<FunctionType>) -> Self {
        Self {
            ty,
            tail: None,
            calling_conv: CallingConv::C,
            attributes: AttributeList::default(),
            bundles: Vec::new(),
        }
    }
}

impl Op {
    /// The opcode's keyword.
    pub fn mnemonic(&self) -> &'static str {
        match self {
            Self::Ret => "ret",
            Self::Br => "br",
            Self::Switch => "switch",
            Self::IndirectBr => "indirectbr",
            Self::Invoke(_) => "invoke",
            Self::CallBr(_) => "callbr",
            Self::Resume => "resume",
            Self::Unreachable => "unreachable",
            Self::CleanupRet => "cleanupret",
            Self::CatchRet => "catchret",
            Self::CatchSwitch { .. } => "catchswitch",
            Self::FNeg => "fneg",
            Self::Binary(op) => op.into(),
            Self::Cast(op) => op.into(),
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Alloca { .. } => "alloca",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Fence(_) => "fence",
            Self::CmpXchg(..) => "cmpxchg",
            Self::AtomicRmw(..) => "atomicrmw",
            Self::GetElementPtr(_) => "getelementptr",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::ShuffleVector => "shufflevector",
            Self::ExtractValue(_) => "extractvalue",
            Self::InsertValue(_) => "insertvalue",
            Self::Phi => "phi",
            Self::Select => "select",
            Self::Freeze => "freeze",
            Self::Call(_) => "call",
            Self::VaArg => "va_arg",
            Self::LandingPad { .. } => "landingpad",
            Self::CatchPad => "catchpad",
            Self::CleanupPad => "cleanuppad",
            Self::Debug(_) => "debug record",
            Self::Invalid { .. } => "invalid instruction",
        }
    }

    /// The flags that may follow the opcode of an operation that only computes.
    pub(super) fn allowed_flags(&self) -> Flags {
        use {BinaryOp as B, CastOp as C};
        match self {
            Self::Binary(B::Add | B::Sub | B::Mul | B::Shl) | Self::Cast(C::Trunc) => {
                Flags::NUW | Flags::NSW
            }
            Self::Binary(B::UDiv | B::SDiv | B::LShr | B::AShr) => Flags::EXACT,
            Self::Binary(B::Or) => Flags::DISJOINT,
            Self::Binary(op) if op.is_float() => Flags::FAST,
            Self::FNeg | Self::FCmp(_) | Self::Select | Self::Cast(C::FpTrunc | C::FpExt) => {
                Flags::FAST
            }
            Self::Cast(C::ZExt | C::UiToFp) => Flags::NNEG,
            Self::ICmp(_) => Flags::SAMESIGN,
            Self::GetElementPtr(_) => Flags::INBOUNDS | Flags::NUSW | Flags::NUW,
            _ => Flags::empty(),
        }
    }

    /// Arithmetic, a comparison, a select or an access to memory.
    pub fn computes_or_accesses(&self) -> bool {
        use Op::*;
        matches!(self, FNeg | Binary(_) | ICmp(_) | FCmp(_) | Select)
            || matches!(self, Load(_) | Store(_) | AtomicRmw(..) | CmpXchg(..))
    }

    pub fn is_terminator(&self) -> bool {
        matches!(
            self,
            Self::Ret
                | Self::Br
                | Self::Switch
                | Self::IndirectBr
                | Self::Invoke(_)
                | Self::CallBr(_)
                | Self::Resume
                | Self::Unreachable
                | Self::CleanupRet
                | Self::CatchRet
                | Self::CatchSwitch { .. }
                | Self::Invalid { terminator: true }
        )
    }

    /// Whether it begins a block that only unwinding enters.
    pub fn is_eh_pad(&self) -> bool {
        use Op::{CatchPad, CatchSwitch, CleanupPad, LandingPad};
        matches!(self, LandingPad { .. } | CatchPad | CleanupPad | CatchSwitch { .. })
    }

    /// Of a `call`, `invoke` or `callbr`.
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) | Self::Invoke(call) | Self::CallBr(call) => Some(call),
            _ => None,
        }
    }

    pub fn call_mut(&mut self) -> Option<&mut Call> {
        match self {
            Self::Call(call) | Self::Invoke(call) | Self::CallBr(call) => Some(call),
            _ => None,
        }
    }

    pub fn access(&self) -> Option<&MemoryAccess> {
        match self {
            Self::Load(access)
            | Self::Store(access)
            | Self::CmpXchg(access, _)
            | Self::AtomicRmw(access, _) => Some(access),
            _ => None,
        }
    }

    pub fn debug_record(&self) -> Option<&DebugRecord> {
        if let Self::Debug(record) = self { Some(&record.0) } else { None }
    }
}

impl InstData {
    pub fn new(op: Op, ty: Type, operands: impl IntoIterator<Item = Value>) -> Self {
        Self {
            op,
            ty,
            operands: operands.into_iter().collect(),
            blocks: SmallVec::new(),
            flags: Flags::empty(),
            attachments: Attachments::default(),
            name: None,
            source: None,
        }
    }

    pub fn is_debug(&self) -> bool {
        matches!(self.op, Op::Debug(_))
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.op, Op::Phi)
    }

    pub fn is_volatile(&self) -> bool {
        self.flags.contains(Flags::VOLATILE)
    }

    /// A block that two edges lead to is there twice.
    pub fn successors(&self) -> &[Block] {
        if self.op.is_terminator() { &self.blocks } else { &[] }
    }

    /// A phi's values, each with the block that it comes from.
    pub fn incoming(&self) -> impl Iterator<Item = (Value, Block)> {
        self.operands.iter().copied().zip(self.blocks.iter().copied())
    }

    pub fn callee(&self) -> Option<Value> {
        self.op.call().and(self.operands.last().copied())
    }

    /// A call's arguments; nothing for any other instruction.
    pub fn arguments(&self) -> &[Value] {
        let Some(call) = self.op.call() else { return &[] };
        let in_bundles: usize = call.bundles.iter().map(|(_, count)| count).sum();
        &self.operands[..self.operands.len() - in_bundles - 1]
    }

    /// A call's operand bundles, each with its tag.
    pub fn bundles(&self) -> impl Iterator<Item = (&Quoted, &[Value])> {
        let mut end = self.arguments().len();
        self.op.call().into_iter().flat_map(|call| &call.bundles).map(move |(tag, count)| {
            end += count;
            (tag, &self.operands[end - count..end])
        })
    }
}
