//! What machine functions need of the IR at the top of their file, taken from its tokens alone, so
//! that an error in the IR is not repeated at every reference to it.

use std::cell::RefCell;
use std::rc::Rc;

use lowerlens_syntax::ll::{StatementKind, TokenKind, Tree};
use lowerlens_syntax::{EntityKind, Name, Source, Space, Symbol};
use rustc_hash::FxHashSet;

use super::{EmbeddedIr, IrLocal};

/// The local names of one IR function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IrBody {
    values: FxHashSet<Name>,
    blocks: FxHashSet<Name>,
    /// LLVM numbers what has no name, and uses no number above this.
    last_number: u32,
    /// The arguments that arrive in scalar registers, and the results marked `!amdgpu.uniform`.
    uniform: FxHashSet<Name>,
    is_kernel: bool,
    /// The results of the instructions, as opposed to the arguments.
    results: FxHashSet<Name>,
}

impl IrBody {
    /// Takes the text of a `define` or a `declare`.
    pub fn new(text: &str) -> Self {
        let tree = Tree::new(text);
        let mut body = Self::default();
        let header = tree.statements.first().map_or(tree.tokens.len(), |it| it.tokens.start);
        let mut in_register = false;
        for token in 0..header {
            match tree.spelling(token) {
                "amdgpu_kernel" | "spir_kernel" => body.is_kernel = true,
                "inreg" => in_register = true,
                "," => in_register = false,
                _ if tree.kind(token) == TokenKind::Local => {
                    body.values.extend(tree.name(token));
                    body.uniform.extend(tree.name(token).filter(|_| in_register));
                }
                _ => {}
            }
        }
        let mut unnamed = header as u32;
        for statement in &tree.statements {
            let first = statement.tokens.start;
            match (statement.kind, tree.name(first)) {
                (StatementKind::Label, name) => body.blocks.extend(name),
                (_, Some(name)) if tree.kind(first) == TokenKind::Local => {
                    if statement.tokens.clone().any(|it| tree.spelling(it) == "!amdgpu.uniform") {
                        body.uniform.insert(name.clone());
                    }
                    body.results.insert(name.clone());
                    body.values.insert(name);
                }
                _ => unnamed += 2,
            }
        }
        let number = |name: &Name| if let Name::Number(number) = *name { number } else { 0 };
        let written = body.values.iter().chain(&body.blocks).map(number).max();
        body.last_number = written.unwrap_or(0).saturating_add(unnamed);
        body
    }

    pub fn has(&self, kind: IrLocal, name: &Name) -> bool {
        let (own, other) = match kind {
            IrLocal::Value => (&self.values, &self.blocks),
            IrLocal::Block => (&self.blocks, &self.results),
        };
        own.contains(name)
            || match name {
                Name::Number(number) => *number <= self.last_number && !other.contains(name),
                // LLVM takes a block's name where it expects a value's.
                Name::Text(_) => self.blocks.contains(name),
            }
    }

    /// Whether the IR says that all lanes of an AMDGPU wave hold the same pointer in `value`.
    pub fn is_uniform_pointer(&self, value: &Name) -> bool {
        self.uniform.contains(value) || (self.is_kernel && !self.results.contains(value))
    }
}

/// Answers for the IR items of a module.
pub struct SourceIr<'a> {
    source: &'a dyn Source,
    exists: bool,
    /// A machine function asks about one body many times in a row.
    latest: RefCell<Option<(Name, Option<Rc<IrBody>>)>>,
}

impl<'a> SourceIr<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        let exists = source.items().any(|item| source.kind(item).is_ir());
        Self { source, exists, latest: RefCell::default() }
    }

    pub fn body(&self, function: &Name) -> Option<Rc<IrBody>> {
        let mut latest = self.latest.borrow_mut();
        latest.take_if(|(name, _)| name != function);
        let read = || {
            let id = self.source.find(&Symbol::new(Space::Global, function.clone()))?;
            let kind = self.source.entity(id).kind;
            matches!(kind, EntityKind::Function | EntityKind::Declaration)
                .then(|| Rc::new(IrBody::new(self.source.entity_text(id))))
        };
        latest.get_or_insert_with(|| (function.clone(), read())).1.clone()
    }
}

impl EmbeddedIr for SourceIr<'_> {
    fn exists(&self) -> bool {
        self.exists
    }

    fn defines(&self, symbol: &Symbol) -> bool {
        self.source.index().defines_for_mir(symbol, self.exists)
    }

    fn has_local(&self, function: &Name, kind: IrLocal, name: &Name) -> bool {
        self.body(function).is_none_or(|body| body.has(kind, name))
    }
}
