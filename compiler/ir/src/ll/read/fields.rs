//! The fields of each specialized metadata node, in the order in which LLVM prints them.

use crate::ll::NodeKind;
use crate::ll::dwarf::{self, Vocabulary};

#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    /// Metadata or `null`.
    Node,
    /// A node of this class, or `null`.
    To(&'static Class),
    NotNull(&'static Class),
    Text,
    NotEmpty,
    Bool,
    /// With its greatest value.
    Unsigned(u64),
    Signed,
    /// An integer of any size.
    Huge,
    UnsignedOrNode,
    SignedOrNode,
    /// A word, or a number up to the limit.
    Word(&'static Vocabulary, u64),
    /// Words and numbers, joined by `|`.
    Flags(&'static Vocabulary),
    List,
}

/// The kinds of node that may stand in a field. LLVM parses any other, and then drops it.
#[derive(Debug)]
pub(super) struct Class {
    pub what: &'static str,
    pub kinds: &'static [NodeKind],
}

macro_rules! classes {
    ($($name:ident = $what:literal: $($kind:ident),+;)+) => {
        $(static $name: Class = Class { what: $what, kinds: &[$(NodeKind::$kind),+] };)+
    };
}

classes! {
    FILES = "a `!DIFile`": DIFile;
    LOCATIONS = "a `!DILocation`": DILocation;
    UNITS = "a `!DICompileUnit`": DICompileUnit;
    SIGNATURES = "a `!DISubroutineType`": DISubroutineType;
    GLOBALS = "a `!DIGlobalVariable`": DIGlobalVariable;
    EXPRESSIONS = "a `!DIExpression`": DIExpression;
    TUPLES = "a tuple": Tuple;
    LOCAL_SCOPES = "a subprogram or a lexical block":
        DISubprogram, DILexicalBlock, DILexicalBlockFile;
    TYPES = "a type": DIDerivedType, DICompositeType, DIBasicType, DISubroutineType, DIStringType,
        DISubrangeType, DIFixedPointType;
}

#[derive(Debug)]
pub(super) struct FieldSpec {
    pub name: &'static str,
    pub form: Form,
    pub is_required: bool,
}

const U16: Form = Form::Unsigned(u16::MAX as u64);
const U32: Form = Form::Unsigned(u32::MAX as u64);
const U64: Form = Form::Unsigned(u64::MAX);
const TAG: Form = Form::Word(&dwarf::TAGS, 0xffff);
const ENCODING: Form = Form::Word(&dwarf::ENCODINGS, 0xff);
const LANGUAGE: Form = Form::Word(&dwarf::LANGUAGES, 0xffff);
const MACRO_KIND: Form = Form::Word(&dwarf::MACRO_KINDS, 0xff);
const FILE: Form = Form::To(&FILES);
const TUPLE: Form = Form::To(&TUPLES);
const TYPE: Form = Form::To(&TYPES);
const FLAGS: Form = Form::Flags(&dwarf::FLAGS);

/// `name: form` is an optional field, and `name = form` a required one.
macro_rules! nodes {
    (@required :) => { false };
    (@required =) => { true };
    ($($kind:ident { $($name:ident $mark:tt $form:expr),* $(,)? })+) => {
        pub(super) fn fields(kind: NodeKind) -> &'static [FieldSpec] {
            use Form::*;
            match kind {
                $(NodeKind::$kind => {
                    static FIELDS: &[FieldSpec] = &[$(FieldSpec {
                        name: stringify!($name),
                        form: $form,
                        is_required: nodes!(@required $mark),
                    }),*];
                    FIELDS
                })+
                NodeKind::Tuple | NodeKind::DIArgList | NodeKind::DIExpression => &[],
            }
        }
    };
}

nodes! {
    DIAssignID {}
    DIBasicType {
        tag: TAG, name: Text, size: UnsignedOrNode, align: U32, dataSize: U32, encoding: ENCODING,
        num_extra_inhabitants: U32, flags: FLAGS,
    }
    DICommonBlock { scope = Node, declaration: Node, name: Text, file: FILE, line: U32 }
    DICompileUnit {
        language: LANGUAGE, sourceLanguageName: Word(&dwarf::LANGUAGE_NAMES, 0xffff),
        sourceLanguageVersion: U32, file = NotNull(&FILES), producer: Text, isOptimized: Bool,
        flags: Text, runtimeVersion: U32, splitDebugFilename: Text,
        emissionKind: Word(&dwarf::EMISSION_KINDS, 3), enums: TUPLE, retainedTypes: TUPLE,
        globals: TUPLE, imports: TUPLE, macros: TUPLE, dwoId: U64, splitDebugInlining: Bool,
        debugInfoForProfiling: Bool, nameTableKind: Word(&dwarf::NAME_TABLES, 3),
        rangesBaseAddress: Bool, sysroot: Text, sdk: Text,
    }
    DICompositeType {
        tag = TAG, name: Text, scope: Node, file: FILE, line: U32, baseType: TYPE,
        size: UnsignedOrNode, align: U32, offset: UnsignedOrNode, num_extra_inhabitants: U32,
        flags: FLAGS, elements: TUPLE, runtimeLang: LANGUAGE, vtableHolder: TYPE,
        templateParams: TUPLE, identifier: Text, discriminator: Node, dataLocation: Node,
        associated: Node, allocated: Node, rank: SignedOrNode, annotations: Node,
        specification: Node, enumKind: Word(&dwarf::ENUM_KINDS, 1), bitStride: Node,
    }
    DIDerivedType {
        tag = TAG, name: Text, scope: Node, file: FILE, line: U32, baseType = TYPE,
        size: UnsignedOrNode, align: U32, offset: UnsignedOrNode, flags: FLAGS, extraData: Node,
        dwarfAddressSpace: U32, annotations: Node, ptrAuthKey: Unsigned(7),
        ptrAuthIsAddressDiscriminated: Bool, ptrAuthExtraDiscriminator: U16,
        ptrAuthIsaPointer: Bool, ptrAuthAuthenticatesNullValues: Bool,
    }
    DIEnumerator { name = Text, value = Huge, isUnsigned: Bool }
    DIFile {
        filename = Text, directory = Text, checksumkind: Word(&dwarf::CHECKSUMS, 0), checksum: Text,
        source: Text,
    }
    DIFixedPointType {
        tag: TAG, name: Text, size: UnsignedOrNode, align: U32, encoding: ENCODING, flags: FLAGS,
        kind: Word(&dwarf::FIXED_POINT_KINDS, 2), factor: Huge, numerator: Huge, denominator: Huge,
    }
    DIGenericSubrange {
        count: SignedOrNode, lowerBound: SignedOrNode, upperBound: SignedOrNode,
        stride: SignedOrNode,
    }
    DIGlobalVariable {
        name: NotEmpty, linkageName: Text, scope: Node, file: FILE, line: U32, type: TYPE,
        isLocal: Bool, isDefinition: Bool, declaration: Node, templateParams: TUPLE, align: U32,
        annotations: Node,
    }
    DIGlobalVariableExpression { var = To(&GLOBALS), expr = To(&EXPRESSIONS) }
    DIImportedEntity {
        tag = TAG, name: Text, scope = Node, entity: Node, file: FILE, line: U32, elements: TUPLE,
    }
    DILabel {
        scope = NotNull(&LOCAL_SCOPES), name = Text, file = FILE, line = U32, column: U16,
        isArtificial: Bool, coroSuspendIdx: U64,
    }
    DILexicalBlock { scope = NotNull(&LOCAL_SCOPES), file: FILE, line: U32, column: U16 }
    DILexicalBlockFile { scope = NotNull(&LOCAL_SCOPES), file: FILE, discriminator = U32 }
    DILocalVariable {
        name: Text, arg: U16, scope = NotNull(&LOCAL_SCOPES), file: FILE, line: U32, type: TYPE,
        flags: FLAGS, align: U32, annotations: Node,
    }
    DILocation {
        line: U32, column: U16, scope = NotNull(&LOCAL_SCOPES), inlinedAt: To(&LOCATIONS),
        isImplicitCode: Bool, atomGroup: U64, atomRank: Unsigned(0xff),
    }
    DIMacro { type = MACRO_KIND, line: U32, name = Text, value: Text }
    DIMacroFile { type: MACRO_KIND, line: U32, file = FILE, nodes: TUPLE }
    DIModule {
        scope = Node, name = Text, configMacros: Text, includePath: Text, apinotes: Text,
        file: Node, line: U32, isDecl: Bool,
    }
    DINamespace { name: Text, scope = Node, exportSymbols: Bool }
    DIObjCProperty {
        name: Text, file: FILE, line: U32, setter: Text, getter: Text, attributes: U32, type: TYPE,
    }
    DIStringType {
        tag: TAG, name: Text, stringLength: Node, stringLengthExpression: Node,
        stringLocationExpression: Node, size: UnsignedOrNode, align: U32, encoding: ENCODING,
    }
    DISubprogram {
        name: Text, linkageName: Text, scope: Node, file: FILE, line: U32, type: To(&SIGNATURES),
        scopeLine: U32, containingType: TYPE, virtualIndex: U32, thisAdjustment: Signed,
        flags: FLAGS, spFlags: Flags(&dwarf::SUBPROGRAM_FLAGS), unit: To(&UNITS),
        templateParams: TUPLE, declaration: Node, retainedNodes: TUPLE, thrownTypes: TUPLE,
        annotations: Node, targetFuncName: Text, keyInstructions: Bool, isLocal: Bool,
        isDefinition: Bool, isOptimized: Bool, virtuality: Word(&dwarf::VIRTUALITIES, 2),
    }
    DISubrange {
        count: SignedOrNode, lowerBound: SignedOrNode, upperBound: SignedOrNode,
        stride: SignedOrNode,
    }
    DISubrangeType {
        name: Text, file: FILE, line: U32, scope: Node, size: UnsignedOrNode, align: U32,
        flags: FLAGS, baseType: TYPE, lowerBound: SignedOrNode, upperBound: SignedOrNode,
        stride: SignedOrNode, bias: SignedOrNode,
    }
    DISubroutineType { flags: FLAGS, cc: Word(&dwarf::CONVENTIONS, 0xff), types = TUPLE }
    DITemplateTypeParameter { name: Text, type = TYPE, defaulted: Bool }
    DITemplateValueParameter { tag: TAG, name: Text, type: TYPE, defaulted: Bool, value = Node }
    GenericDINode { tag = TAG, header: Text, operands: List }
}
