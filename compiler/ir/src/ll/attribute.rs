//! Attributes of functions, calls, parameters and results.

use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::SmolStr;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::constant::Bits;
use super::text::Quoted;
use super::types::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    Known(AttrKind, AttrArg),
    /// `"key"="value"`; the value may be empty.
    String(Quoted, Quoted),
    /// `#N`. `Scope::expand` looks through it.
    Group(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrArg {
    None,
    /// `align`, `alignstack`, `dereferenceable` and `dereferenceable_or_null`.
    Int(u64),
    /// `allocsize` and `vscale_range`.
    Ints(u32, Option<u32>),
    Type(Type),
    /// The width, and the half-open range.
    Range(Arc<(u32, Bits, Bits)>),
    /// The half-open byte ranges of `initializes`.
    Ranges(Arc<[(i64, i64)]>),
    /// What stands between the parentheses of `allockind`, `nofpclass` and `uwtable`.
    Words(SmolStr),
    Memory(MemoryEffects),
    Captures(Captures),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Access: u8 {
        const READ = 1;
        const WRITE = 2;
    }

    /// What may be learned of a pointer. The wider parts include the narrower.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capture: u8 {
        const ADDRESS_IS_NULL = 1;
        const ADDRESS = 3;
        const READ_PROVENANCE = 4;
        const PROVENANCE = 12;
    }

    /// Where an attribute may stand.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Position: u8 {
        const FUNCTION = 1;
        const PARAM = 2;
        const RESULT = 4;
    }
}

impl Access {
    /// By the value of its bits.
    pub(super) const KEYWORDS: [&str; 4] = ["none", "read", "write", "readwrite"];
}

impl Capture {
    pub(super) const KEYWORDS: [(&str, Self); 5] = [
        ("none", Self::empty()),
        ("address", Self::ADDRESS),
        ("address_is_null", Self::ADDRESS_IS_NULL),
        ("provenance", Self::PROVENANCE),
        ("read_provenance", Self::READ_PROVENANCE),
    ];
}

/// `memory(..)`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryEffects {
    /// The access to memory that is none of `LOCATIONS`.
    pub other: Access,
    /// In the order of `LOCATIONS`.
    pub locations: [Access; 5],
}

impl MemoryEffects {
    pub const LOCATIONS: [&str; 5] =
        ["argmem", "inaccessiblemem", "errnomem", "target_mem0", "target_mem1"];

    pub fn everywhere(access: Access) -> Self {
        Self { other: access, locations: [access; 5] }
    }

    /// What both allow.
    pub fn meet(self, other: Self) -> Self {
        let locations = std::array::from_fn(|at| self.locations[at] & other.locations[at]);
        Self { other: self.other & other.other, locations }
    }

    pub fn argmem(self) -> Access {
        self.locations[0]
    }

    /// Every access, to whatever memory.
    pub fn any(self) -> Access {
        self.locations.into_iter().fold(self.other, Access::union)
    }
}

/// `captures(..)`; `nocapture` is read as the default value, `captures(none)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Captures {
    pub other: Capture,
    /// Through the call's result.
    pub ret: Capture,
}

/// The types that an attribute of a parameter or result applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppliesTo {
    Any,
    /// Anything but `void`.
    Value,
    Int,
    IntOrVector,
    Ptr,
    PtrOrVector,
    Floats,
}

macro_rules! attribute_kinds {
    ($($($position:ident)|+, $applies:ident { $($kind:ident = $name:literal,)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, IntoStaticStr)]
        pub enum AttrKind {
            $($(#[strum(serialize = $name)] $kind,)+)+
        }

        impl AttrKind {
            pub fn positions(self) -> Position {
                match self { $($(Self::$kind)|+ => $(Position::$position)|+,)+ }
            }

            pub fn applies_to(self) -> AppliesTo {
                match self { $($(Self::$kind)|+ => AppliesTo::$applies,)+ }
            }
        }
    };
}

attribute_kinds! {
    FUNCTION, Any {
        AllocKind = "allockind", AllocSize = "allocsize", AlwaysInline = "alwaysinline",
        Builtin = "builtin", Cold = "cold", Convergent = "convergent",
        CoroElideSafe = "coro_elide_safe",
        CoroOnlyDestroyWhenComplete = "coro_only_destroy_when_complete",
        DisableSanitizerInstrumentation = "disable_sanitizer_instrumentation",
        FnRetThunkExtern = "fn_ret_thunk_extern", Hot = "hot", HybridPatchable = "hybrid_patchable",
        InlineHint = "inlinehint", JumpTable = "jumptable", Memory = "memory", MinSize = "minsize",
        MustProgress = "mustprogress", Naked = "naked", NoBuiltin = "nobuiltin",
        NoCallback = "nocallback", NoCfCheck = "nocf_check",
        NoCreateUndefOrPoison = "nocreateundeforpoison", NoDivergenceSource = "nodivergencesource",
        NoDuplicate = "noduplicate", NoImplicitFloat = "noimplicitfloat", NoInline = "noinline",
        NoMerge = "nomerge", NonLazyBind = "nonlazybind", NoProfile = "noprofile",
        NoRecurse = "norecurse", NoRedZone = "noredzone", NoReturn = "noreturn",
        NoSanitizeBounds = "nosanitize_bounds", NoSanitizeCoverage = "nosanitize_coverage",
        NoSync = "nosync", NoUnwind = "nounwind", NullPointerIsValid = "null_pointer_is_valid",
        OptDebug = "optdebug", OptForFuzzing = "optforfuzzing", OptNone = "optnone",
        OptSize = "optsize", PresplitCoroutine = "presplitcoroutine", ReturnsTwice = "returns_twice",
        SafeStack = "safestack", SanitizeAddress = "sanitize_address",
        SanitizeAllocToken = "sanitize_alloc_token", SanitizeHwAddress = "sanitize_hwaddress",
        SanitizeMemory = "sanitize_memory", SanitizeMemTag = "sanitize_memtag",
        SanitizeNumericalStability = "sanitize_numerical_stability",
        SanitizeRealtime = "sanitize_realtime",
        SanitizeRealtimeBlocking = "sanitize_realtime_blocking", SanitizeThread = "sanitize_thread",
        SanitizeType = "sanitize_type", ShadowCallStack = "shadowcallstack",
        SkipProfile = "skipprofile", Speculatable = "speculatable",
        SpeculativeLoadHardening = "speculative_load_hardening", Ssp = "ssp", SspReq = "sspreq",
        SspStrong = "sspstrong", StrictFp = "strictfp", UwTable = "uwtable",
        VScaleRange = "vscale_range", WillReturn = "willreturn",
    }
    FUNCTION | PARAM, Any { NoFree = "nofree", }
    FUNCTION | PARAM, Ptr { Preallocated = "preallocated", }
    FUNCTION | PARAM | RESULT, Any { AlignStack = "alignstack", }
    PARAM, Any {
        ImmArg = "immarg", Returned = "returned", SwiftAsync = "swiftasync", SwiftSelf = "swiftself",
    }
    PARAM, Int { AllocAlign = "allocalign", }
    PARAM, Ptr {
        AllocPtr = "allocptr", ByRef = "byref", ByVal = "byval", Captures = "captures",
        DeadOnReturn = "dead_on_return", DeadOnUnwind = "dead_on_unwind",
        ElementType = "elementtype", InAlloca = "inalloca", Initializes = "initializes",
        Nest = "nest", ReadNone = "readnone", ReadOnly = "readonly", SRet = "sret",
        SwiftError = "swifterror", Writable = "writable",
    }
    PARAM, Any { WriteOnly = "writeonly", }
    PARAM | RESULT, Any { InReg = "inreg", NoExt = "noext", }
    PARAM | RESULT, Value { NoUndef = "noundef", }
    PARAM | RESULT, Int { SignExt = "signext", ZeroExt = "zeroext", }
    PARAM | RESULT, IntOrVector { Range = "range", }
    PARAM | RESULT, Floats { NoFpClass = "nofpclass", }
    PARAM | RESULT, PtrOrVector { Align = "align", }
    PARAM | RESULT, Ptr {
        Dereferenceable = "dereferenceable", DereferenceableOrNull = "dereferenceable_or_null",
        NoAlias = "noalias", NonNull = "nonnull",
    }
}

/// The attributes at one position, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(pub Vec<Attribute>);

impl Attributes {
    /// The argument of `kind`. Groups are not looked into.
    pub fn get(&self, kind: AttrKind) -> Option<&AttrArg> {
        self.0.iter().rev().find_map(|attribute| attribute.arg_of(kind))
    }

    pub fn has(&self, kind: AttrKind) -> bool {
        self.get(kind).is_some()
    }

    pub fn int(&self, kind: AttrKind) -> Option<u64> {
        if let AttrArg::Int(value) = self.get(kind)? { Some(*value) } else { None }
    }

    /// Adds `kind`, in place of any that was there.
    pub fn set(&mut self, kind: AttrKind, arg: AttrArg) {
        self.remove(kind);
        self.0.push(Attribute::Known(kind, arg));
    }

    pub fn remove(&mut self, kind: AttrKind) {
        self.0.retain(|attribute| attribute.arg_of(kind).is_none());
    }
}

impl Attribute {
    pub fn arg_of(&self, wanted: AttrKind) -> Option<&AttrArg> {
        match self {
            Self::Known(kind, arg) if *kind == wanted => Some(arg),
            _ => None,
        }
    }

    pub fn value_of(&self, wanted: &str) -> Option<&Quoted> {
        match self {
            Self::String(key, value) if key.as_written() == wanted => Some(value),
            _ => None,
        }
    }
}

/// All the attributes of a function or a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttributeList {
    /// May hold groups; the other positions cannot.
    pub function: Attributes,
    pub result: Attributes,
    /// May be shorter than the parameters: use `param`.
    pub params: SmallVec<Attributes, 2>,
}

impl AttributeList {
    pub fn param(&self, index: usize) -> &Attributes {
        static NONE: Attributes = Attributes(Vec::new());
        self.params.get(index).unwrap_or(&NONE)
    }

    pub fn param_mut(&mut self, index: usize) -> &mut Attributes {
        if self.params.len() <= index {
            self.params.resize_with(index + 1, Attributes::default);
        }
        &mut self.params[index]
    }
}
