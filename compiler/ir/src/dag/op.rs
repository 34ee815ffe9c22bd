//! Opcodes, condition codes and node flags, under the names that LLVM prints.

use std::fmt;

use strum::{EnumString, IntoStaticStr};

use super::Name;

/// The opcodes that the built-in passes know. Every other one is `Other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Op {
    // Structure
    #[strum(serialize = "EntryToken")] EntryToken,
    #[strum(serialize = "TokenFactor")] TokenFactor,
    #[strum(serialize = "CopyFromReg")] CopyFromReg,
    #[strum(serialize = "CopyToReg")] CopyToReg,
    #[strum(serialize = "AssertSext")] AssertSext,
    #[strum(serialize = "AssertZext")] AssertZext,
    #[strum(serialize = "AssertAlign")] AssertAlign,
    MergeValues, Freeze, Br, Brcond,
    /// What the built-in engine has no rule for. LLVM has no such node.
    Opaque,

    // Leaves
    #[strum(serialize = "Constant")] Constant,
    #[strum(serialize = "TargetConstant")] TargetConstant,
    #[strum(serialize = "OpaqueConstant")] OpaqueConstant,
    #[strum(serialize = "ConstantFP")] ConstantFp,
    #[strum(serialize = "Register")] Register,
    #[strum(serialize = "ValueType")] ValueType,
    #[strum(serialize = "BasicBlock")] BasicBlock,
    #[strum(serialize = "FrameIndex")] FrameIndex,
    #[strum(serialize = "GlobalAddress")] GlobalAddress,
    Undef, Poison,
    #[strum(disabled)] CondCode(Cond),

    // Integer arithmetic
    Add, Sub, Mul, Sdiv, Udiv, Srem, Urem, Sdivrem, Udivrem, Ptradd,
    Mulhs, Mulhu, SmulLohi, UmulLohi,
    Addc, Adde, Subc, Sube, UaddoCarry, UsuboCarry,
    Saddo, Uaddo, Ssubo, Usubo, Smulo, Umulo,
    Saddsat, Uaddsat, Ssubsat, Usubsat, Sshlsat, Ushlsat,
    Smulfix, Umulfix, Smulfixsat, Umulfixsat,
    Smin, Smax, Umin, Umax, Abs, Abds, Abdu, Scmp, Ucmp,

    // Bits
    And, Or, Xor, Shl, Srl, Sra, Rotl, Rotr, Fshl, Fshr,
    Ctpop, Ctlz, Cttz, CtlzZeroUndef, CttzZeroUndef, Parity, Bswap, Bitreverse,

    // Comparison and choice
    Setcc, Select, Vselect, SelectCc,

    // Conversion
    SignExtend, ZeroExtend, AnyExtend, Truncate, SignExtendInreg, Bitcast,
    BuildPair, ExtractElement,
    SintToFp, UintToFp, FpToSint, FpToUint, FpToSintSat, FpToUintSat, FpExtend, FpRound,
    #[strum(serialize = "fp16_to_fp")] Fp16ToFp,
    #[strum(serialize = "fp_to_fp16")] FpToFp16,
    #[strum(serialize = "bf16_to_fp")] Bf16ToFp,
    #[strum(serialize = "fp_to_bf16")] FpToBf16,

    // Floating point
    Fadd, Fsub, Fmul, Fdiv, Frem, Fma, Fmad, Fneg, Fabs, Fminnum, Fmaxnum, Fcanonicalize, Fexp2,
    Ftrunc,

    // Vectors
    #[strum(serialize = "BUILD_VECTOR")] BuildVector,
    ExtractVectorElt, InsertVectorElt, ExtractSubvector, InsertSubvector, ConcatVectors,
    ScalarToVector, VectorShuffle, ZeroExtendVectorInreg,

    // Memory
    Load, Store,
    #[strum(serialize = "AtomicLoad")] AtomicLoad,
    #[strum(serialize = "AtomicStore")] AtomicStore,
    #[strum(serialize = "AtomicCmpSwap")] AtomicCmpSwap,
    #[strum(serialize = "AtomicCmpSwapWithSuccess")] AtomicCmpSwapWithSuccess,

    // AMDGPU
    #[strum(serialize = "AMDGPUISD::MUL_U24")] MulU24,
    #[strum(serialize = "AMDGPUISD::MUL_I24")] MulI24,
    #[strum(serialize = "AMDGPUISD::MULHI_U24")] MulhiU24,
    #[strum(serialize = "AMDGPUISD::MULHI_I24")] MulhiI24,
    #[strum(serialize = "AMDGPUISD::MAD_U64_U32")] MadU64U32,
    #[strum(serialize = "AMDGPUISD::MAD_I64_I32")] MadI64I32,
    #[strum(serialize = "AMDGPUISD::BFE_U32")] BfeU32,
    #[strum(serialize = "AMDGPUISD::BFE_I32")] BfeI32,
    #[strum(serialize = "AMDGPUISD::FFBH_U32")] FfbhU32,
    #[strum(serialize = "AMDGPUISD::FFBL_B32")] FfblB32,
    #[strum(serialize = "AMDGPUISD::RCP")] Rcp,
    #[strum(serialize = "AMDGPUISD::URECIP")] Urecip,
    #[strum(serialize = "AMDGPUISD::FMAX3")] Fmax3,
    #[strum(serialize = "AMDGPUISD::FMIN3")] Fmin3,
    #[strum(serialize = "AMDGPUISD::SMAX3")] Smax3,
    #[strum(serialize = "AMDGPUISD::SMIN3")] Smin3,
    #[strum(serialize = "AMDGPUISD::UMAX3")] Umax3,
    #[strum(serialize = "AMDGPUISD::UMIN3")] Umin3,
    #[strum(serialize = "llvm.amdgcn.rcp")] RcpIntrinsic,
    #[strum(serialize = "llvm.amdgcn.fmad.ftz")] FmadFtzIntrinsic,
    #[strum(serialize = "llvm.amdgcn.mul.u24")] MulU24Intrinsic,
    #[strum(serialize = "llvm.amdgcn.mul.i24")] MulI24Intrinsic,
    #[strum(serialize = "AMDGPUISD::RET_GLUE")] RetGlue,
    #[strum(serialize = "AMDGPUISD::ENDPGM")] Endpgm,

    #[strum(disabled)] Other(Name),
}

impl Op {
    pub fn named(name: &str) -> Self {
        name.parse()
            .or_else(|_| name.parse().map(Self::CondCode))
            .unwrap_or_else(|_| Self::Other(Name::new(name)))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::CondCode(cond) => cond.into(),
            Self::Other(name) => name.as_str(),
            known => known.into(),
        }
    }

    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | Mulhs | Mulhu | SmulLohi | UmulLohi)
            || matches!(self, Smin | Smax | Umin | Umax | Abds | Abdu | Saddsat | Uaddsat)
            || matches!(self, Addc | Saddo | Uaddo | Smulo | Umulo)
            || matches!(self, Fadd | Fmul | Fminnum | Fmaxnum)
    }

    pub fn is_extension(self) -> bool {
        matches!(self, Self::SignExtend | Self::ZeroExtend | Self::AnyExtend)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Srl | Self::Sra)
    }

    pub fn is_logic(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Xor)
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The predicate of a comparison. On integers, `Lt` and its kin are signed and `Ult` and its kin
/// unsigned; on floats, `U` means unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[rustfmt::skip]
pub enum Cond {
    #[strum(serialize = "seteq")] Eq,
    #[strum(serialize = "setne")] Ne,
    #[strum(serialize = "setlt")] Lt,
    #[strum(serialize = "setle")] Le,
    #[strum(serialize = "setgt")] Gt,
    #[strum(serialize = "setge")] Ge,
    #[strum(serialize = "setult")] Ult,
    #[strum(serialize = "setule")] Ule,
    #[strum(serialize = "setugt")] Ugt,
    #[strum(serialize = "setuge")] Uge,
    #[strum(serialize = "setueq")] Ueq,
    #[strum(serialize = "setune")] Une,
    #[strum(serialize = "setoeq")] Oeq,
    #[strum(serialize = "setone")] One,
    #[strum(serialize = "setolt")] Olt,
    #[strum(serialize = "setole")] Ole,
    #[strum(serialize = "setogt")] Ogt,
    #[strum(serialize = "setoge")] Oge,
    #[strum(serialize = "seto")] Ordered,
    #[strum(serialize = "setuo")] Unordered,
}

impl Cond {
    fn partner(self, pairs: &[(Self, Self)]) -> Option<Self> {
        pairs.iter().find_map(|&(a, b)| (a == self).then_some(b).or((b == self).then_some(a)))
    }

    /// The predicate that holds with the operands exchanged.
    pub fn swapped(self) -> Self {
        use Cond::*;
        let pairs = [(Lt, Gt), (Le, Ge), (Ult, Ugt), (Ule, Uge), (Olt, Ogt), (Ole, Oge)];
        self.partner(&pairs).unwrap_or(self)
    }

    /// The predicate that holds where this one does not.
    pub fn inverse(self, integer: bool) -> Self {
        use Cond::*;
        let on_floats = [(Ult, Oge), (Ule, Ogt), (Ugt, Ole), (Uge, Olt)];
        let on_both = [(Eq, Ne), (Lt, Ge), (Le, Gt), (Ueq, One), (Une, Oeq), (Ordered, Unordered)];
        let own: &[_] = if integer { &[(Ult, Uge), (Ule, Ugt)] } else { &on_floats };
        self.partner(own).or_else(|| self.partner(&on_both)).unwrap_or(self)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    pub fn holds_when_equal(self) -> bool {
        matches!(self, Self::Eq | Self::Le | Self::Ge | Self::Ule | Self::Uge)
    }

    /// The same order on unsigned integers.
    pub fn unsigned(self) -> Self {
        match self {
            Self::Lt => Self::Ult,
            Self::Le => Self::Ule,
            Self::Gt => Self::Ugt,
            Self::Ge => Self::Uge,
            other => other,
        }
    }
}

bitflags::bitflags! {
    /// In the order in which LLVM prints them, which is in lower case.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const DISJOINT = 1 << 3;
        const SAMESIGN = 1 << 4;
        const INBOUNDS = 1 << 5;
        const NNEG = 1 << 6;
        const NNAN = 1 << 7;
        const NINF = 1 << 8;
        const NSZ = 1 << 9;
        const ARCP = 1 << 10;
        const CONTRACT = 1 << 11;
        const AFN = 1 << 12;
        const REASSOC = 1 << 13;
        const NOFPEXCEPT = 1 << 14;
        const NOCONVERGENT = 1 << 15;
    }
}

impl Flags {
    /// What `fast` stands for.
    pub const FAST: Self = Self::NNAN
        .union(Self::NINF)
        .union(Self::NSZ)
        .union(Self::ARCP)
        .union(Self::CONTRACT)
        .union(Self::AFN)
        .union(Self::REASSOC);

    /// The flag that LLVM prints as `word`.
    pub fn named(word: &str) -> Option<Self> {
        let mut all = Self::all().iter_names();
        all.find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, flag)| flag)
    }
}
