//! What one item may see of the others.

use std::sync::Arc;

use lowerlens_syntax::{Name, Space, Symbol};
use rustc_hash::FxHashMap;

use super::attribute::{Attribute, Attributes};
use super::global::{Linkage, Selection, Signature};
use super::layout::{Align, DataLayout};
use super::metadata::{Metadata, Node, NodeKind};
use super::text::Quoted;
use super::types::{FunctionType, StructType, TargetType, Type};

/// How deep types, constants and metadata may nest.
pub(super) const MAX_NESTING: u32 = 128;

/// What an item shows to the others: one entry for each entity of its tree. It holds no position
/// and nothing from a function's body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    pub entries: Box<[Entry]>,
}

/// An entry is read with no context. So a named type in it has no body, and an address space may
/// be one of the data layout's: a [`Resolver`] completes both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Global(Box<GlobalEntry>),
    /// What follows `type`; `None` for `opaque`.
    Type(Option<Box<Type>>),
    Comdat(Selection),
    AttributeGroup(Box<Attributes>),
    /// A specialized node.
    Node {
        kind: NodeKind,
        distinct: bool,
    },
    /// A tuple of this many operands, each a node or `null`.
    List {
        len: u32,
        distinct: bool,
    },
    /// A tuple that holds a constant or a string.
    Tuple(Box<Node>),
    Triple(Box<Quoted>),
    DataLayout(Box<Quoted>),
    /// Nothing about it matters elsewhere, or it failed to read.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalEntry {
    pub kind: GlobalKind,
    pub address_space: u32,
    pub linkage: Linkage,
    pub is_declaration: bool,
    pub is_thread_local: bool,
    /// As written.
    pub align: Option<Align>,
}

impl Entry {
    pub fn node_kind(&self) -> Option<NodeKind> {
        match self {
            Self::Node { kind, .. } => Some(*kind),
            Self::List { .. } | Self::Tuple(_) => Some(NodeKind::Tuple),
            _ => None,
        }
    }
}

impl GlobalEntry {
    /// Whether it is a function, or stands for one.
    pub fn is_code(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(_) => true,
            GlobalKind::Variable { .. } => false,
            GlobalKind::Alias { ty, .. } | GlobalKind::IFunc { ty } => {
                matches!(ty, Type::Function(_))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GlobalKind {
    Function(Signature),
    Variable {
        ty: Type,
        is_constant: bool,
    },
    /// `target` is the global that it stands for, if that is all that is written.
    Alias {
        ty: Type,
        target: Option<Name>,
    },
    IFunc {
        ty: Type,
    },
}

/// A module's triple and data layout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// Empty if the module names none.
    pub triple: String,
    /// The module's own, or else its triple's default.
    pub layout: DataLayout,
    /// Whether the module has a `target datalayout`.
    pub has_layout: bool,
}

impl Target {
    /// Finds both among a module's entries. The last of each counts.
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let (mut triple, mut layout) = ("", "");
        for entry in entries {
            match entry {
                Entry::Triple(text) => triple = text.as_written(),
                Entry::DataLayout(text) => layout = text.as_written(),
                _ => {}
            }
        }
        let own = layout.parse().ok().filter(|_| !layout.is_empty());
        Self {
            triple: triple.to_owned(),
            has_layout: own.is_some(),
            layout: own.unwrap_or_else(|| DataLayout::for_triple(triple)),
        }
    }

    /// The triple's first part.
    pub fn arch(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }
}

/// The module around an item.
pub trait Scope {
    /// The entry of the first definition of `symbol`.
    fn entry(&self, symbol: &Symbol) -> Option<&Entry>;
    fn target(&self) -> &Target;
}

/// A scope that also has whole metadata nodes, which passes need and checks do not.
pub trait Definitions: Scope {
    fn node(&self, number: u32) -> Option<&Node>;
    /// The operands of `!name`; none if the module lacks it.
    fn named_metadata(&self, name: &str) -> &[Metadata];
}

impl dyn Scope + '_ {
    pub fn global(&self, name: &Name) -> Option<&GlobalEntry> {
        match self.entry(&Symbol::new(Space::Global, name.clone()))? {
            Entry::Global(global) => Some(global),
            _ => None,
        }
    }

    /// A function's signature, in which named types have no bodies.
    pub fn signature(&self, name: &Name) -> Option<&Signature> {
        match &self.global(name)?.kind {
            GlobalKind::Function(signature) => Some(signature),
            _ => None,
        }
    }

    /// The attributes, with those of each group in its place.
    pub fn expand<'a>(&'a self, attributes: &'a Attributes) -> impl Iterator<Item = &'a Attribute> {
        attributes.0.iter().flat_map(|attribute| match attribute {
            Attribute::Group(number) => {
                match self.entry(&Symbol::new(Space::Attributes, Name::Number(*number))) {
                    Some(Entry::AttributeGroup(group)) => group.0.as_slice(),
                    _ => &[],
                }
            }
            _ => std::slice::from_ref(attribute),
        })
    }
}

impl dyn Definitions + '_ {
    /// The value of the entry of `!llvm.module.flags` that has this key.
    pub fn module_flag(&self, key: &str) -> Option<&Metadata> {
        self.named_metadata("llvm.module.flags").iter().find_map(|flag| {
            let [_, name, value] = self.follow(flag)?.as_tuple()? else { return None };
            (name.as_str() == Some(key)).then_some(value)
        })
    }

    /// The node that `metadata` is, or refers to.
    pub fn follow<'a>(&'a self, metadata: &'a Metadata) -> Option<&'a Node> {
        match metadata {
            Metadata::Ref(number) => self.node(*number),
            Metadata::Node(node) => Some(node),
            _ => None,
        }
    }
}

/// Completes the types of a scope's entries. A name that is undefined, that holds itself or that
/// nests too deep becomes `Type::Unknown`.
pub struct Resolver<'a> {
    scope: &'a dyn Scope,
    /// Each type with how deep it nests; `None` while it is being completed.
    named: FxHashMap<Name, Option<(Type, u32)>>,
    depth: u32,
    /// The types that were met inside themselves.
    pub(super) recursive: Vec<Name>,
}

impl<'a> Resolver<'a> {
    pub fn new(scope: &'a dyn Scope) -> Self {
        Self { scope, named: FxHashMap::default(), depth: 0, recursive: Vec::new() }
    }

    pub fn address_space(&self, space: u32) -> u32 {
        self.scope.target().layout.real_space(space).unwrap_or(0)
    }

    /// The type that `%name` stands for; `None` if the module does not define it.
    pub fn named(&mut self, name: &Name) -> Option<Type> {
        self.named_with_height(name).map(|(ty, _)| ty)
    }

    pub fn resolve(&mut self, ty: &Type) -> Type {
        self.complete(ty, &mut 0)
    }

    pub fn function_type(&mut self, ty: &FunctionType) -> FunctionType {
        self.complete_function(ty, &mut 0)
    }

    fn named_with_height(&mut self, name: &Name) -> Option<(Type, u32)> {
        match self.named.get(name) {
            Some(Some(known)) => return Some(known.clone()),
            Some(None) => {
                self.recursive.push(name.clone());
                return Some((Type::Unknown, 0));
            }
            None => {}
        }
        let entry = self.scope.entry(&Symbol::new(Space::Type, name.clone()))?;
        self.named.insert(name.clone(), None);
        let mut height = 0;
        let ty = match entry {
            Entry::Type(None) => Type::Struct(Arc::new(StructType::opaque(name.clone()))),
            Entry::Type(Some(body)) => match &**body {
                Type::Struct(body) if body.name.is_none() => {
                    let fields = self.complete_all(&body.fields, &mut height);
                    Type::Struct(Arc::new(StructType::new(Some(name.clone()), fields, body.packed)))
                }
                other => self.complete(other, &mut height),
            },
            _ => Type::Unknown,
        };
        let known = if height < MAX_NESTING { (ty, height) } else { (Type::Unknown, height) };
        self.named.insert(name.clone(), Some(known.clone()));
        Some(known)
    }

    fn complete_all(&mut self, types: &[Type], height: &mut u32) -> Box<[Type]> {
        types.iter().map(|ty| self.complete(ty, height)).collect()
    }

    fn complete_function(&mut self, ty: &FunctionType, height: &mut u32) -> FunctionType {
        FunctionType {
            result: self.complete(&ty.result, height),
            params: self.complete_all(&ty.params, height),
            variadic: ty.variadic,
        }
    }

    /// Raises `height` to how deep the result nests.
    fn complete(&mut self, ty: &Type, height: &mut u32) -> Type {
        if self.depth >= MAX_NESTING {
            *height = MAX_NESTING;
            return Type::Unknown;
        }
        self.depth += 1;
        let mut inner = 0;
        let complete = match ty {
            Type::Ptr(space) => Type::Ptr(self.address_space(*space)),
            Type::Vector(vector) => ty.with_scalar(self.complete(&vector.element, &mut inner)),
            Type::Array(array) => Type::array(self.complete(&array.element, &mut inner), array.len),
            Type::Struct(body) => match &body.name {
                Some(name) => {
                    let named;
                    (named, inner) = self.named_with_height(name).unwrap_or((Type::Unknown, 0));
                    named
                }
                None => {
                    Type::literal_struct(self.complete_all(&body.fields, &mut inner), body.packed)
                }
            },
            Type::Function(ty) => Type::Function(Arc::new(self.complete_function(ty, &mut inner))),
            Type::Target(ty) => {
                let types = self.complete_all(&ty.types, &mut inner);
                Type::Target(Arc::new(TargetType { types, ..(**ty).clone() }))
            }
            _ => ty.clone(),
        };
        self.depth -= 1;
        *height = (*height).max(inner + 1);
        complete
    }
}
