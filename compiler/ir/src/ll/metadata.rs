//! Metadata, and the debug records that use it.

use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::SmolStr;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::constant::Constant;
use super::function::Value;
use super::text::Quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metadata {
    Null,
    /// `!N`
    Ref(u32),
    String(Quoted),
    Const(Arc<Constant>),
    /// A value of the function, constant or not, in a `metadata` operand of a call.
    Local(Value),
    /// A node written in place, or one that a pass made. A distinct node is the same node as its
    /// clones: the printer gives it a number.
    Node(Arc<Node>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub distinct: bool,
    pub body: NodeBody,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeBody {
    /// `!{..}`
    Tuple(Vec<Metadata>),
    /// `!DIExpression(..)`
    Expression(Expression),
    /// `!DIArgList(..)`
    ArgList(Vec<Metadata>),
    /// Any other specialized node.
    Fields(NodeKind, Vec<Field>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: &'static str,
    pub value: FieldValue,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldValue {
    Metadata(Metadata),
    String(Quoted),
    /// A number, a boolean, a DWARF constant, or flags joined by ` | `, as written.
    Words(SmolStr),
    /// The `{..}` of a `GenericDINode`.
    List(Vec<Metadata>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, IntoStaticStr)]
pub enum NodeKind {
    #[strum(disabled)]
    Tuple,
    DIArgList,
    DIAssignID,
    DIBasicType,
    DICommonBlock,
    DICompileUnit,
    DICompositeType,
    DIDerivedType,
    DIEnumerator,
    DIExpression,
    DIFile,
    DIFixedPointType,
    DIGenericSubrange,
    DIGlobalVariable,
    DIGlobalVariableExpression,
    DIImportedEntity,
    DILabel,
    DILexicalBlock,
    DILexicalBlockFile,
    DILocalVariable,
    DILocation,
    DIMacro,
    DIMacroFile,
    DIModule,
    DINamespace,
    DIObjCProperty,
    DIStringType,
    DISubprogram,
    DISubrange,
    DISubrangeType,
    DISubroutineType,
    DITemplateTypeParameter,
    DITemplateValueParameter,
    GenericDINode,
}

impl Metadata {
    pub fn node(body: NodeBody) -> Self {
        Self::Node(Arc::new(Node { distinct: false, body }))
    }

    pub fn as_const(&self) -> Option<&Constant> {
        if let Self::Const(constant) = self { Some(constant) } else { None }
    }

    pub fn as_local(&self) -> Option<Value> {
        if let Self::Local(value) = self { Some(*value) } else { None }
    }

    /// The text of a string, with its escapes.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text.as_written()) } else { None }
    }
}

impl Node {
    pub fn kind(&self) -> NodeKind {
        match &self.body {
            NodeBody::Tuple(_) => NodeKind::Tuple,
            NodeBody::Expression(_) => NodeKind::DIExpression,
            NodeBody::ArgList(_) => NodeKind::DIArgList,
            NodeBody::Fields(kind, _) => *kind,
        }
    }

    pub fn as_tuple(&self) -> Option<&[Metadata]> {
        if let NodeBody::Tuple(operands) = &self.body { Some(operands) } else { None }
    }

    pub fn as_expression(&self) -> Option<&Expression> {
        if let NodeBody::Expression(expression) = &self.body { Some(expression) } else { None }
    }

    pub fn field(&self, name: &str) -> Option<&FieldValue> {
        let NodeBody::Fields(_, fields) = &self.body else { return None };
        fields.iter().find(|field| field.name == name).map(|field| &field.value)
    }

    pub fn metadata_field(&self, name: &str) -> Option<&Metadata> {
        if let FieldValue::Metadata(metadata) = self.field(name)? { Some(metadata) } else { None }
    }

    pub fn string_field(&self, name: &str) -> Option<&Quoted> {
        if let FieldValue::String(text) = self.field(name)? { Some(text) } else { None }
    }

    pub fn word_field(&self, name: &str) -> Option<&str> {
        if let FieldValue::Words(words) = self.field(name)? { Some(words) } else { None }
    }

    pub fn int_field(&self, name: &str) -> Option<u64> {
        self.word_field(name)?.parse().ok()
    }
}

/// A DWARF expression: each operation's code, then its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expression(pub Vec<u64>);

impl Expression {
    pub const DEREF: u64 = 0x06;
    pub const CONSTU: u64 = 0x10;
    pub const PLUS_UCONST: u64 = 0x23;
    pub const STACK_VALUE: u64 = 0x9f;
    pub const FRAGMENT: u64 = 0x1000;
    pub const CONVERT: u64 = 0x1001;
    pub const ARG: u64 = 0x1005;
    pub const EXTRACT_BITS_SEXT: u64 = 0x1006;
    pub const EXTRACT_BITS_ZEXT: u64 = 0x1007;

    /// The number of arguments that LLVM gives an operation.
    pub fn arity(code: u64) -> usize {
        match code {
            Self::FRAGMENT | Self::CONVERT | Self::EXTRACT_BITS_SEXT | Self::EXTRACT_BITS_ZEXT => 2,
            // bregx
            0x92 => 2,
            Self::CONSTU | Self::PLUS_UCONST | Self::ARG => 1,
            // consts, breg0 to breg31, regx, deref_size, LLVM_tag_offset, LLVM_entry_value
            0x11 | 0x70..=0x90 | 0x94 | 0x1002 | 0x1003 => 1,
            _ => 0,
        }
    }

    /// Each operation with its arguments, of which the last may have too few.
    pub fn ops(&self) -> impl Iterator<Item = (u64, &[u64])> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let (&code, tail) = rest.split_first()?;
            let args;
            (args, rest) = tail.split_at(Self::arity(code).min(tail.len()));
            Some((code, args))
        })
    }
}

/// The `!kind !N` pairs on an instruction or a global, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachments(pub SmallVec<(SmolStr, Metadata), 1>);

impl Attachments {
    /// `kind` is without its `!`.
    pub fn get(&self, kind: &str) -> Option<&Metadata> {
        self.0.iter().rev().find(|(name, _)| name == kind).map(|(_, node)| node)
    }

    pub fn set(&mut self, kind: &str, node: Metadata) {
        self.remove(kind);
        self.0.push((kind.into(), node));
    }

    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|(name, _)| name != kind);
    }
}

/// `#dbg_value(..)` and its like, or the call to `llvm.dbg.value` that LLVM reads as one.
///
/// The values that it names are its instruction's operands: those of `location`, then that of an
/// assignment's `address`. Its `DILocation` is the instruction's `dbg` attachment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugRecord {
    pub kind: RecordKind,
    /// Written as a call. A module must keep to one form, so a new record takes an old one's.
    pub is_call: bool,
    pub location: RecordLocation,
    /// The variable, or the label.
    pub variable: Metadata,
    /// `Null` for a label.
    pub expression: Metadata,
    pub assignment: Option<Assignment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum RecordKind {
    Value,
    Declare,
    DeclareValue,
    Assign,
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordLocation {
    /// One operand.
    Value,
    /// A `DIArgList` of this many operands.
    List(usize),
    /// No operand: `!{}`, or `Null` for a label.
    Other(Metadata),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub id: Metadata,
    pub address: RecordLocation,
    pub address_expression: Metadata,
}

impl RecordLocation {
    pub fn operand_count(&self) -> usize {
        match self {
            Self::Value => 1,
            Self::List(count) => *count,
            Self::Other(_) => 0,
        }
    }
}
