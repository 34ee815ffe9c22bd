//! The verifier. It takes one entity as the reader left it, and checks:
//!
//! - `global`: linkage, visibility, comdats and types of globals; what aliases and ifuncs point to;
//!   LLVM's own variables; what a calling convention allows of a signature.
//! - `attribute`: that each attribute suits its type, its neighbours and its function.
//! - `flow`: that nothing branches to the entry block; phis against predecessors; that each
//!   definition dominates its uses.
//! - `instruction`: the types and operands of every instruction; atomic orderings; address spaces.
//! - `call`: arguments, operand bundles, `musttail` and inline assembly.
//! - `intrinsic`: signatures, immediate arguments, and the rules of particular intrinsics.
//! - `exceptions`: where pads stand and what leads to them.
//! - `metadata`: attachments, module flags, and the kinds of node in debug locations and records.
//!
//! An error is something that LLVM 22 rejects, whichever of its tools reads the file. So a rule that
//! depends on the data layout holds only if the module has its own, and broken debug info, which
//! LLVM drops, is a warning. Nothing is said of an operand or a type that already has an error.

mod attribute;
mod call;
mod exceptions;
mod flow;
mod global;
mod instruction;
mod intrinsic;
mod metadata;

use lowerlens_syntax::ll::{self, Tree};
use lowerlens_syntax::{Code, Diagnostic, TextRange};

use super::typing::{Checked, Fault, Operands};
use super::*;

pub(super) struct Verifier<'a> {
    pub tree: &'a Tree<'a>,
    pub scope: &'a dyn Scope,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

/// Where an entity is.
#[derive(Clone, Copy)]
struct Span {
    name: TextRange,
    /// Without any body.
    header: TextRange,
}

/// An instruction, with what nearly every rule asks about it.
#[derive(Clone, Copy)]
struct Site<'f> {
    function: &'f Function,
    inst: Inst,
    data: &'f InstData,
    source: InstSource,
}

impl<'f> Site<'f> {
    fn new(function: &'f Function, inst: Inst) -> Option<Self> {
        let data = &function[inst];
        Some(Self { function, inst, data, source: data.source? })
    }

    fn span(&self) -> Span {
        Span { name: self.source.opcode, header: self.source.range }
    }

    fn operands(&self) -> Operands<'f> {
        Operands::Values(self.function, &self.data.operands)
    }

    fn operand(&self, index: usize) -> OperandSource {
        let opcode = OperandSource { whole: self.source.opcode, value: self.source.opcode };
        self.function.operand_source(self.inst, index).unwrap_or(opcode)
    }

    /// The name of one of its blocks.
    fn block(&self, index: usize) -> TextRange {
        self.operand(self.data.operands.len() + index).value
    }

    fn constant(&self, index: usize) -> Option<&'f Constant> {
        self.function.as_constant(*self.data.operands.get(index)?)
    }

    /// The instruction that defines an operand.
    fn definition(&self, index: usize) -> Option<&'f InstData> {
        Some(&self.function[self.data.operands.get(index)?.as_inst()?])
    }

    /// The next instruction of its block.
    fn next(&self) -> Option<Self> {
        let mut later =
            std::iter::successors(Some(self.inst), |&it| self.function.next_statement(it));
        Self::new(
            self.function,
            later.find(|&it| it != self.inst && !self.function[it].is_debug())?,
        )
    }
}

#[cold]
pub(super) fn wrong_debug_node(range: TextRange, wanted: &str) -> Diagnostic {
    let message = format!("this must be {wanted}; LLVM drops debug info that is broken");
    Diagnostic::warning(codes::DEBUG_INFO, range, message)
}

/// Fails at the opcode.
fn ensure(holds: bool, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Fault::new(message)) }
}

fn ensure_at(holds: bool, operand: usize, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Fault::at(operand, message)) }
}

fn is_intrinsic_name(name: &lowerlens_syntax::Name) -> bool {
    name.as_text().is_some_and(|name| name.starts_with("llvm."))
}

impl Verifier<'_> {
    pub fn entity(&mut self, entity: &Entity, syntax: &ll::Entity) {
        let end = syntax.body.as_ref().map_or(syntax.tokens.end, |body| body.open);
        let span = Span {
            name: self.tree.tokens[syntax.name.unwrap_or(syntax.tokens.start)].range,
            header: self.tree.range(syntax.tokens.start..end),
        };
        match entity {
            Entity::Function(function) => {
                if function.signature.ty.result.is_known() {
                    self.header(
                        function,
                        syntax.kind == lowerlens_syntax::EntityKind::Function,
                        span,
                    );
                }
                self.body(function);
            }
            Entity::Variable(variable) => self.variable(variable, span),
            Entity::Alias(alias) => self.alias(alias, span),
            Entity::NamedMetadata(name, nodes) => self.named_metadata(name, nodes, span),
            _ => {}
        }
    }

    fn body(&mut self, function: &Function) {
        let Some(entry) = function.entry() else { return };
        let mut has_exceptions = false;
        let mut first_record = None;
        let statements = function.blocks().flat_map(|block| function.statements(block));
        for site in statements.filter_map(|inst| Site::new(function, inst)) {
            let op = &site.data.op;
            has_exceptions |= op.is_eh_pad()
                || matches!(op, Op::Invoke(_) | Op::Resume | Op::CatchRet | Op::CleanupRet);
            if let Some(record) = op.debug_record() {
                self.debug_record(site, record, *first_record.get_or_insert(record.is_call));
            } else if site.operands().are_sound() {
                self.instruction(site);
            }
            self.attachments(site);
        }
        self.flow(function, entry);
        if has_exceptions {
            self.exceptions(function);
        }
    }

    #[cold]
    fn error(&mut self, code: Code, range: TextRange, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(code, range, message));
    }

    /// Gives whether the check passed.
    #[inline]
    fn report(&mut self, code: Code, site: Site<'_>, checked: Checked) -> bool {
        let Err(Fault { operand, message }) = checked else { return true };
        self.error(code, operand.map_or(site.source.opcode, |at| site.operand(at).whole), message);
        false
    }

    /// The first token in `range` that is spelled `word`. Only errors pay for finding their token.
    #[cold]
    fn find(&self, range: TextRange, word: &str) -> Option<TextRange> {
        let first = self.tree.tokens.partition_point(|token| token.range.start() < range.start());
        let ranges = self.tree.tokens[first..].iter().map(|token| token.range);
        ranges.take_while(|it| it.end() <= range.end()).find(|&it| &self.tree.text[it] == word)
    }

    /// Reports an error at a word of an entity's header, or else at its name.
    #[cold]
    fn error_at(&mut self, code: Code, span: Span, word: &str, message: impl Into<String>) {
        self.error(code, self.find(span.header, word).unwrap_or(span.name), message);
    }

    /// The data layout, if every tool of LLVM will use this one.
    fn own_layout(&self) -> Option<&DataLayout> {
        let target = self.scope.target();
        target.has_layout.then_some(&target.layout)
    }
}
