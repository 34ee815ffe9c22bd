//! The opcodes that are known by name, with their operands and effects.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Word;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u8 {
        const LOADS = 1;
        const STORES = 2;
        /// Must stay even if nothing uses its results.
        const OTHER = 4;
        const TERMINATES = 8;
        /// Control never reaches the next instruction.
        const BARRIER = 16;
    }
}

/// What stands at one position of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A virtual register. Those with one index have one type.
    Typed(u8),
    Immediate,
    Block,
    Predicate,
    /// Anything, or something that the opcode's own check looks at.
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub results: usize,
    /// The results, then the inputs.
    pub parameters: Vec<Parameter>,
    /// More operands may follow.
    pub variadic: bool,
}

impl Signature {
    /// Reads `results = inputs`, where a digit is a type index, `i` an immediate, `b` a block, `c`
    /// a predicate, `_` anything, and a last `*` any further operands.
    fn new(spelling: &str) -> Option<Self> {
        let parameter = |byte| match byte {
            b'0'..=b'9' => Some(Parameter::Typed(byte - b'0')),
            b'i' => Some(Parameter::Immediate),
            b'b' => Some(Parameter::Block),
            b'c' => Some(Parameter::Predicate),
            b'_' => Some(Parameter::Any),
            _ => None,
        };
        Some(Self {
            results: spelling.find('=')?,
            parameters: spelling.bytes().filter_map(parameter).collect(),
            variadic: spelling.ends_with('*'),
        })
    }
}

struct Facts {
    name: &'static str,
    signature: Option<Signature>,
    effects: Effects,
}

macro_rules! opcodes {
    ($($signature:literal $effects:tt: $($name:ident)+;)+) => {
        #[expect(non_camel_case_types, reason = "these are LLVM's names")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opcode {
            $($($name,)+)+
            /// Any other opcode.
            Target(Word),
        }

        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "as in `Opcode`")]
        enum Row { $($($name,)+)+ }

        static KNOWN: LazyLock<Vec<(Opcode, Facts)>> = LazyLock::new(|| {
            let mut known = Vec::new();
            $(for (opcode, name) in [$((Opcode::$name, stringify!($name))),+] {
                let signature = Signature::new($signature);
                known.push((opcode, Facts { name, signature, effects: effects!$effects }));
            })+
            known
        });

        impl Opcode {
            fn facts(self) -> Option<&'static Facts> {
                let row = match self {
                    $($(Self::$name => Row::$name,)+)+
                    Self::Target(_) => return None,
                };
                Some(&KNOWN[row as usize].1)
            }
        }
    };
}

macro_rules! effects {
    ($($effect:ident)*) => { Effects::empty()$(.union(Effects::$effect))* };
}

opcodes! {
    "0=" []: G_IMPLICIT_DEF;
    "0=_" []: G_CONSTANT G_FCONSTANT G_FRAME_INDEX G_GLOBAL_VALUE G_BLOCK_ADDR G_CONSTANT_POOL
        G_JUMP_TABLE G_STEP_VECTOR G_VSCALE;
    "0=0" []: G_ABS G_BITREVERSE G_BSWAP G_CONSTANT_FOLD_BARRIER G_FREEZE G_FABS G_FNEG
        G_FCANONICALIZE G_FCEIL G_FFLOOR G_FNEARBYINT G_FRINT G_INTRINSIC_ROUND
        G_INTRINSIC_ROUNDEVEN G_INTRINSIC_TRUNC G_FSQRT G_FEXP G_FEXP2 G_FEXP10 G_FLOG G_FLOG2
        G_FLOG10 G_FSIN G_FCOS G_FTAN G_FASIN G_FACOS G_FATAN G_FSINH G_FCOSH G_FTANH;
    "0=00" []: G_ADD G_SUB G_MUL G_SDIV G_UDIV G_SREM G_UREM G_AND G_OR G_XOR G_SMIN G_SMAX G_UMIN
        G_UMAX G_SMULH G_UMULH G_SADDSAT G_UADDSAT G_SSUBSAT G_USUBSAT G_ABDS G_ABDU G_SAVGCEIL
        G_SAVGFLOOR G_UAVGCEIL G_UAVGFLOOR G_FADD G_FSUB G_FMUL G_FDIV G_FREM G_FPOW G_FATAN2
        G_FMINNUM G_FMAXNUM G_FMINNUM_IEEE G_FMAXNUM_IEEE G_FMINIMUM G_FMAXIMUM G_FMINIMUMNUM
        G_FMAXIMUMNUM;
    "0=000" []: G_FMA G_FMAD;
    "0=01" []: G_SHL G_LSHR G_ASHR G_ROTL G_ROTR G_SSHLSAT G_USHLSAT G_FCOPYSIGN G_FLDEXP G_FPOWI
        G_PTR_ADD G_PTRMASK;
    "0=1" []: G_ANYEXT G_SEXT G_ZEXT G_TRUNC G_FPEXT G_FPTRUNC G_BITCAST G_ADDRSPACE_CAST
        G_INTTOPTR G_PTRTOINT G_FPTOSI G_FPTOUI G_FPTOSI_SAT G_FPTOUI_SAT G_SITOFP G_UITOFP
        G_TRUNC_SSAT_S G_TRUNC_SSAT_U G_TRUNC_USAT_U G_CTLZ G_CTLZ_ZERO_UNDEF G_CTTZ
        G_CTTZ_ZERO_UNDEF G_CTPOP G_INTRINSIC_LRINT G_INTRINSIC_LLRINT G_LROUND G_LLROUND
        G_SPLAT_VECTOR G_VECREDUCE_ADD G_VECREDUCE_MUL G_VECREDUCE_AND G_VECREDUCE_OR
        G_VECREDUCE_XOR G_VECREDUCE_SMIN G_VECREDUCE_SMAX G_VECREDUCE_UMIN G_VECREDUCE_UMAX
        G_VECREDUCE_FADD G_VECREDUCE_FMUL G_VECREDUCE_FMIN G_VECREDUCE_FMAX G_VECREDUCE_FMINIMUM
        G_VECREDUCE_FMAXIMUM;
    "0=0i" []: G_SEXT_INREG G_ASSERT_SEXT G_ASSERT_ZEXT G_ASSERT_ALIGN;
    "0=1i" []: G_EXTRACT G_EXTRACT_SUBVECTOR G_INTRINSIC_FPTRUNC_ROUND G_IS_FPCLASS;
    "0=01i" []: G_INSERT G_INSERT_SUBVECTOR;
    "0=00i" []: G_SMULFIX G_UMULFIX G_SMULFIXSAT G_UMULFIXSAT G_SDIVFIX G_UDIVFIX G_SDIVFIXSAT
        G_UDIVFIXSAT;
    "0=12" []: G_EXTRACT_VECTOR_ELT G_VECREDUCE_SEQ_FADD G_VECREDUCE_SEQ_FMUL;
    "0=012" []: G_INSERT_VECTOR_ELT;
    "0=11_" []: G_SHUFFLE_VECTOR;
    "0=010" []: G_VECTOR_COMPRESS;
    "0=001" []: G_FSHL G_FSHR;
    "0=011" []: G_SBFX G_UBFX;
    "0=11" []: G_SCMP G_UCMP;
    "0=c11" []: G_ICMP G_FCMP;
    "0=100" []: G_SELECT;
    "01=00" []: G_UADDO G_USUBO G_SADDO G_SSUBO G_UMULO G_SMULO;
    "01=001" []: G_UADDE G_USUBE G_SADDE G_SSUBE;
    "00=00" []: G_SDIVREM G_UDIVREM;
    "00=0" []: G_FSINCOS G_FMODF;
    "01=0" []: G_FFREXP;
    "0=__1_" []: G_PTRAUTH_GLOBAL_VALUE;
    "0=1*" []: G_MERGE_VALUES G_BUILD_VECTOR G_BUILD_VECTOR_TRUNC G_CONCAT_VECTORS;
    "0=_*" []: G_UNMERGE_VALUES;
    "0=*" []: G_PHI;
    "=_*" []: G_INTRINSIC G_INTRINSIC_CONVERGENT;
    "=_*" [LOADS STORES OTHER]: G_INTRINSIC_W_SIDE_EFFECTS G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS;
    "0=1" [LOADS]: G_LOAD G_SEXTLOAD G_ZEXTLOAD;
    "=01" [STORES]: G_STORE;
    "01=12_" [LOADS]: G_INDEXED_LOAD G_INDEXED_SEXTLOAD G_INDEXED_ZEXTLOAD;
    "0=102_" [STORES]: G_INDEXED_STORE;
    "0=10" [LOADS STORES]: G_ATOMICRMW_XCHG G_ATOMICRMW_ADD G_ATOMICRMW_SUB G_ATOMICRMW_AND
        G_ATOMICRMW_NAND G_ATOMICRMW_OR G_ATOMICRMW_XOR G_ATOMICRMW_MIN G_ATOMICRMW_MAX
        G_ATOMICRMW_UMIN G_ATOMICRMW_UMAX G_ATOMICRMW_FADD G_ATOMICRMW_FSUB G_ATOMICRMW_FMIN
        G_ATOMICRMW_FMAX G_ATOMICRMW_FMINIMUM G_ATOMICRMW_FMAXIMUM G_ATOMICRMW_UINC_WRAP
        G_ATOMICRMW_UDEC_WRAP G_ATOMICRMW_USUB_COND G_ATOMICRMW_USUB_SAT;
    "0=100" [LOADS STORES]: G_ATOMIC_CMPXCHG;
    "01=200" [LOADS STORES]: G_ATOMIC_CMPXCHG_WITH_SUCCESS;
    "=012i" [LOADS STORES]: G_MEMCPY G_MEMMOVE;
    "=012" [LOADS STORES]: G_MEMCPY_INLINE;
    "=012i" [STORES]: G_MEMSET;
    "=01i" [STORES]: G_BZERO;
    "=0" [STORES]: G_VASTART;
    "0=1_" [LOADS STORES]: G_VAARG;
    "=0iii" [LOADS STORES OTHER]: G_PREFETCH;
    "=ii" [OTHER]: G_FENCE;
    "0=1i" [OTHER]: G_DYN_STACKALLOC;
    "0=" [OTHER]: G_STACKSAVE G_GET_FPENV G_GET_FPMODE G_GET_ROUNDING G_READCYCLECOUNTER
        G_READSTEADYCOUNTER;
    "=0" [OTHER]: G_STACKRESTORE G_SET_FPENV G_SET_FPMODE G_SET_ROUNDING;
    "=" [OTHER]: G_TRAP G_DEBUGTRAP G_RESET_FPENV G_RESET_FPMODE;
    "=i" [OTHER]: G_UBSANTRAP;
    "0=_" [OTHER]: G_READ_REGISTER;
    "=_0" [OTHER]: G_WRITE_REGISTER;
    "0=0" [OTHER]: G_STRICT_FSQRT;
    "0=00" [OTHER]: G_STRICT_FADD G_STRICT_FSUB G_STRICT_FMUL G_STRICT_FDIV G_STRICT_FREM;
    "0=000" [OTHER]: G_STRICT_FMA;
    "0=01" [OTHER]: G_STRICT_FLDEXP;
    "=b" [TERMINATES BARRIER]: G_BR;
    "=0b" [TERMINATES]: G_BRCOND;
    "=0" [TERMINATES BARRIER]: G_BRINDIRECT;
    "=0_1" [TERMINATES BARRIER]: G_BRJT;
    "=" [TERMINATES]: G_INVOKE_REGION_START;

    "_=_" []: COPY;
    "_=" []: IMPLICIT_DEF;
    "_=*" []: PHI;
    "_=_*" []: REG_SEQUENCE;
    "_=___" []: INSERT_SUBREG SUBREG_TO_REG;
    "" [OTHER]: BUNDLE DBG_VALUE DBG_VALUE_LIST DBG_INSTR_REF DBG_PHI DBG_LABEL INLINEASM
        INLINEASM_BR;

    // What AMDGPU's register-bank passes write or look for.
    "0=0" []: G_AMDGPU_READANYLANE;
    "0=1" []: G_AMDGPU_COPY_VCC_SCC G_AMDGPU_COPY_SCC_VCC;
    "" [TERMINATES OTHER]: SI_IF SI_ELSE SI_LOOP SI_WATERFALL_LOOP;
}

impl Opcode {
    pub fn known(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, Opcode>> =
            LazyLock::new(|| KNOWN.iter().map(|(opcode, facts)| (facts.name, *opcode)).collect());
        BY_NAME.get(name).copied()
    }

    /// The names of all known opcodes.
    pub fn names() -> impl Iterator<Item = &'static str> {
        KNOWN.iter().map(|(_, facts)| facts.name)
    }

    pub fn known_name(self) -> Option<&'static str> {
        self.facts().map(|facts| facts.name)
    }

    pub fn signature(self) -> Option<&'static Signature> {
        self.facts()?.signature.as_ref()
    }

    /// Only the target knows the effects of its own opcodes.
    pub fn effects(self) -> Option<Effects> {
        self.facts().map(|facts| facts.effects)
    }

    pub fn is_phi(self) -> bool {
        matches!(self, Self::PHI | Self::G_PHI)
    }

    pub fn is_debug(self) -> bool {
        use Opcode::*;
        matches!(self, DBG_VALUE | DBG_VALUE_LIST | DBG_INSTR_REF | DBG_PHI | DBG_LABEL)
    }

    pub fn is_intrinsic(self) -> bool {
        matches!(
            self,
            Self::G_INTRINSIC
                | Self::G_INTRINSIC_CONVERGENT
                | Self::G_INTRINSIC_W_SIDE_EFFECTS
                | Self::G_INTRINSIC_CONVERGENT_W_SIDE_EFFECTS
        )
    }
}
