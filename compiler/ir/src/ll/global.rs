//! Module-level entities.

use std::sync::Arc;

use lowerlens_syntax::Name;
use smol_str::SmolStr;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::attribute::{AttributeList, Attributes};
use super::calling_conv::CallingConv;
use super::constant::Constant;
use super::function::Function;
use super::instruction::keywords;
use super::layout::Align;
use super::metadata::{Attachments, Metadata, Node};
use super::text::Quoted;
use super::types::{FunctionType, Type};

/// Whatever stands at the top level of a module.
#[derive(Clone, Debug)]
pub enum Entity {
    Function(Box<Function>),
    Variable(Box<Variable>),
    Alias(Box<Alias>),
    /// The type is the named struct, or whatever else the name stands for.
    Type(Name, Type),
    Comdat(Name, Selection),
    AttributeGroup(u32, Attributes),
    Node(u32, Node),
    NamedMetadata(SmolStr, Vec<Metadata>),
    Triple(Quoted),
    DataLayout(Quoted),
    SourceFilename(Quoted),
    ModuleAsm(Quoted),
    /// A summary entry or a use-list order, neither of which changes what the module means.
    Ignored,
    /// It failed to read.
    Invalid,
}

keywords! {
    Linkage("snake_case") {
        External, Private, Internal, AvailableExternally, Linkonce, LinkonceOdr, Weak, WeakOdr,
        Common, Appending, ExternWeak,
    }
    Visibility("lowercase") { Default, Hidden, Protected }
    DllStorage("lowercase") { DllImport, DllExport }
    UnnamedAddr("snake_case") { UnnamedAddr, LocalUnnamedAddr }
    ThreadLocal("lowercase") { GeneralDynamic, LocalDynamic, InitialExec, LocalExec }
    Selection("lowercase") { Any, ExactMatch, Largest, NoDeduplicate, SameSize }
    Sanitizer("snake_case") {
        NoSanitizeAddress, NoSanitizeHwaddress, SanitizeMemtag, SanitizeAddressDyninit,
    }
}

impl Entity {
    pub fn as_function(&self) -> Option<&Function> {
        if let Self::Function(function) = self { Some(function) } else { None }
    }
}

impl Linkage {
    /// Whether a variable on which it is written has no initializer.
    pub fn declares(self) -> bool {
        matches!(self, Self::External | Self::ExternWeak)
    }

    /// Whether no other module can name the global.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }
}

/// What functions, variables and aliases share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GlobalProps {
    /// `None` where none is written, which means `external`.
    pub linkage: Option<Linkage>,
    pub dso_local: bool,
    pub visibility: Option<Visibility>,
    pub dll_storage: Option<DllStorage>,
    pub thread_local: Option<ThreadLocal>,
    pub unnamed_addr: Option<UnnamedAddr>,
    pub address_space: u32,
    pub section: Option<Quoted>,
    pub partition: Option<Quoted>,
    pub comdat: Option<Name>,
    pub align: Option<Align>,
    pub attachments: Attachments,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub ty: Arc<FunctionType>,
    pub calling_conv: CallingConv,
    pub attributes: AttributeList,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: Name,
    pub props: GlobalProps,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub ty: Type,
    pub initializer: Option<Constant>,
    pub code_model: Option<Quoted>,
    pub sanitizers: Vec<Sanitizer>,
    pub attributes: Attributes,
}

/// An `alias` or an `ifunc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    pub name: Name,
    pub props: GlobalProps,
    pub is_ifunc: bool,
    pub ty: Type,
    /// The aliasee, or the resolver.
    pub target: Constant,
}
