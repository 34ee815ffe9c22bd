//! A function's body: its blocks, its local names and their numbering.
//!
//! A name that is used before its definition gets a stand-in, which is replaced at the end.

use std::collections::hash_map::Entry as Slot;
use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use lowerlens_syntax::ll::{self, Statement, StatementKind, TokenKind};
use lowerlens_syntax::{Code, Diagnostic, Name, Place, TextRange};
use rustc_hash::FxHashMap;

use super::constant::clash;
use super::cursor::{Mode, Read, Reader};
use super::expect::Expected;
use super::occurrence::{Occurrence, Referent};
use crate::ll::*;

/// Indices from here on are stand-ins: the rest indexes `Body::forward`.
const FORWARD: usize = 1 << 31;

#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    Block(Block),
}

struct Forward {
    name: Name,
    range: TextRange,
    /// `Label` for a block.
    ty: Type,
    /// It is in a statement that failed, so it is not reported.
    is_guess: bool,
}

pub(super) struct Body<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub function: Function,
    entity: usize,
    /// Each with the range of its definition.
    locals: FxHashMap<Name, (Local, TextRange)>,
    next_number: u32,
    /// The header failed to read, so numbers that were never written may be off.
    is_numbering_unsure: bool,
    forward: Vec<Forward>,
    /// The block that has no terminator yet.
    open: Option<Block>,
    /// The blocks of the instruction being read; its operands go straight to the function's table.
    pub block_sources: Vec<OperandSource>,
}

impl<'r, 'a> Body<'r, 'a> {
    /// Reads the header, and defines the arguments.
    pub fn start(reader: &'r mut Reader<'a>, entity: &ll::Entity, index: usize) -> Self {
        let header =
            entity.tokens.start..entity.body.as_ref().map_or(entity.tokens.end, |it| it.open);
        let first_diagnostic = reader.diagnostics.len();
        reader.enter(header.clone());
        reader.block_addresses.clear();
        let read = reader.header().and_then(|function| match reader.kind() {
            TokenKind::End => Ok(function),
            _ if entity.body.is_some() => Err(reader.expected("an attribute or `{`")),
            _ => Err(reader.expected("an attribute or the end of the declaration")),
        });
        let is_numbering_unsure = read.is_err();
        let function = read.unwrap_or_else(|_| {
            reader.keep_last_diagnostic(first_diagnostic);
            guess_header(reader, header, entity.name)
        });
        let statements = entity.body.as_ref().map_or(0, |body| body.statements.len());
        let mut body = Self {
            reader,
            function,
            entity: index,
            locals: FxHashMap::with_capacity_and_hasher(statements, Default::default()),
            next_number: 0,
            is_numbering_unsure,
            forward: Vec::new(),
            open: None,
            block_sources: Vec::new(),
        };
        body.function.reserve(statements);
        for arg in body.function.args.keys() {
            let ArgData { name, range, name_range, .. } = &mut body.function[arg];
            let (name, range) =
                (name.take(), name_range.unwrap_or(TextRange::empty(range.start())));
            body.function[arg].name = Some(body.define(name, range, Local::Value(Value::Arg(arg))));
        }
        body
    }

    pub fn read(&mut self, body: &ll::Body) {
        let tree = self.reader.tree;
        let statements = &tree.statements[body.statements.clone()];
        let mut orders = Vec::new();
        for (index, statement) in statements.iter().enumerate() {
            match statement.kind {
                StatementKind::Label => {
                    if let Some(&(token, _)) = orders
                        .last()
                        .filter(|_| statements[index - 1].kind == StatementKind::UseListOrder)
                    {
                        let message = "use-list orders come after the last block";
                        self.reader.error(Code::SYNTAX, tree.range(token..token + 1), message);
                    }
                    let token = statement.tokens.start;
                    self.close_block();
                    self.open_block(tree.name(token), tree.tokens[token].range);
                }
                StatementKind::UseListOrder => {
                    self.reader.enter(statement.tokens.clone());
                    orders.extend(self.use_list_order().ok());
                }
                _ => {
                    let next = statements.get(index + 1).map(|next| next.kind);
                    self.statement(statement, matches!(next, None | Some(StatementKind::Label)));
                }
            }
        }
        self.close_block();
        let open = tree.tokens[body.open].range;
        if body.close.is_none() {
            self.reader.error(Code::SYNTAX, open, "this function has no closing `}`");
        } else if self.function.is_declaration() {
            self.reader.error(codes::TERMINATOR, open, "a body needs at least one instruction");
        }
        for (function, name, range) in std::mem::take(&mut self.reader.block_addresses) {
            if function == self.function.name {
                self.forward.push(Forward { name, range, ty: Type::Label, is_guess: false });
            }
        }
        self.resolve_forward();
        self.function.finish_reading();
        self.check_use_counts(&orders);
    }

    fn open_block(&mut self, name: Option<Name>, range: TextRange) -> Block {
        let label = name.as_ref().map(|_| range);
        let block = self.function.add_block(BlockData { name: None, label }, None);
        self.function[block].name = Some(self.define(name, range, Local::Block(block)));
        *self.open.insert(block)
    }

    fn close_block(&mut self) {
        let Some(block) = self.open.take() else { return };
        let last = self.function.last_statement(block).and_then(|last| self.function[last].source);
        let range = last.map(|source| source.opcode).or(self.function[block].label);
        let message = "the block ends here with no terminator: add a `br`, `ret` or `unreachable`";
        self.reader.error(codes::TERMINATOR, range.unwrap_or_default(), message);
    }

    /// A line that starts with an unknown word is part of the statement before it, so one
    /// statement may hold several instructions.
    fn statement(&mut self, statement: &Statement, ends_block: bool) {
        self.reader.enter(statement.tokens.clone());
        while self.reader.pos < self.reader.end {
            let (start, place) = (self.reader.pos, TextRange::empty(self.reader.here().start()));
            let block = self.open.unwrap_or_else(|| self.open_block(None, place));
            let (first_diagnostic, first_forward) =
                (self.reader.diagnostics.len(), self.forward.len());
            let first_operand = self.function.operand_sources.len();
            let has_name =
                self.reader.kind() == TokenKind::Local && self.reader.peek(1) == TokenKind::Equal;
            let mut data = self.instruction().unwrap_or_else(|_| {
                self.reader.keep_last_diagnostic(first_diagnostic);
                self.forward[first_forward..].iter_mut().for_each(|it| it.is_guess = true);
                self.function.operand_sources.truncate(first_operand);
                self.guess_instruction(start, has_name, ends_block)
            });
            self.function.operand_sources.append(&mut self.block_sources);

            let token =
                |index: usize| self.reader.tree.tokens[index.min(self.reader.pos - 1)].range;
            let (name, opcode) =
                (has_name.then(|| token(start)), token(start + 2 * usize::from(has_name)));
            let range = self.reader.since(start);
            data.source =
                Some(InstSource { range, name, opcode, first_operand: first_operand as u32 });
            let inst = self.function.insts.next_key();
            if let Some(range) = name.filter(|_| data.ty == Type::Void) {
                let message = "this instruction has no result to name: remove the name and the `=`";
                self.reader.error(codes::INVALID_OPERAND, range, message);
                data.ty = Type::Unknown;
            }
            if data.ty != Type::Void {
                let written = name.and_then(|_| self.reader.tree.name(start));
                data.name =
                    Some(self.define(written, name.unwrap_or(place), Local::Value(inst.into())));
            }
            if data.op.is_terminator() {
                self.open = None;
            }
            self.function.create(data);
            self.function.append(inst, block);
        }
    }

    /// What is left of a statement that failed: a result of unknown type, and its labels.
    fn guess_instruction(&mut self, start: usize, has_name: bool, terminator: bool) -> InstData {
        let ty = if has_name { Type::Unknown } else { Type::Void };
        let mut data = InstData::new(Op::Invalid { terminator }, ty, []);
        self.block_sources.clear();
        for token in start..self.reader.end - 1 {
            self.reader.pos = token + 1;
            if self.reader.tree.is_word(token, "label")
                && self.reader.kind() == TokenKind::Local
                && let Ok(block) = self.block_name(token)
            {
                data.blocks.push(block);
                self.forward.last_mut().into_iter().for_each(|forward| forward.is_guess = true);
            }
        }
        self.reader.pos = self.reader.end;
        data
    }

    /// Gives the name that was written, or else the next number.
    fn define(&mut self, written: Option<Name>, range: TextRange, local: Local) -> Name {
        let is_implicit = written.is_none();
        let written = written.filter(|name| name.as_text() != Some(""));
        let name = written.unwrap_or(Name::Number(self.next_number));
        let mut error = None;
        if let Name::Number(number) = name {
            if number < self.next_number && !self.is_numbering_unsure {
                let message =
                    format!("numbers must rise: this must be `%{}` or more", self.next_number);
                error = Some(Diagnostic::error(codes::NUMBERING, range, message));
            }
            self.next_number = number.saturating_add(1);
        }
        match self.locals.entry(name.clone()) {
            Slot::Vacant(slot) => _ = slot.insert((local, range)),
            // A number that nobody wrote gives way to one that somebody did.
            Slot::Occupied(mut first) if first.get().1.is_empty() => {
                let related = Place::Here(first.insert((local, range)).1);
                let message = format!("what starts here has no name, and so is `%{name}`");
                error = error.map(|error| error.with_related(related, message));
            }
            Slot::Occupied(_) if is_implicit => {}
            Slot::Occupied(first) => {
                let message = format!("`%{name}` is already defined in this function");
                let error =
                    error.take().unwrap_or(Diagnostic::error(Code::DUPLICATE, range, message));
                let error = error.with_related(Place::Here(first.get().1), "first defined here");
                self.reader.diagnostics.push(error);
            }
        }
        self.reader.diagnostics.extend(error);
        if self.reader.mode == Mode::Full {
            let referent = referent(self.entity, local);
            self.reader.marks.push(Occurrence {
                range,
                is_definition: true,
                is_implicit,
                referent,
            });
        }
        name
    }

    /// A value of type `ty`, which is not noted as an operand.
    #[inline]
    pub fn value(&mut self, ty: &Type) -> Read<Value> {
        self.reader.want(|| Expected::Value(ty.clone()));
        if self.reader.kind() != TokenKind::Local {
            let constant = self.reader.constant(ty)?;
            return Ok(self.function.constant(constant));
        }
        let name = self.reader.name(TokenKind::Local)?;
        if let Some(&(Local::Value(value), _)) = self.locals.get(&name)
            && self.function.type_of(value) == ty
        {
            return Ok(value);
        }
        Ok(Value::Inst(Inst::new(self.defer(name, ty.clone()))))
    }

    /// A block's `%name`, as one of the instruction's blocks, which starts at token `start`.
    pub fn block_name(&mut self, start: usize) -> Read<Block> {
        self.reader.want(|| Expected::Label);
        let name = self.reader.name(TokenKind::Local)?;
        self.block_sources
            .push(OperandSource { whole: self.reader.since(start), value: self.reader.last() });
        Ok(Block::new(self.defer(name, Type::Label)))
    }

    fn defer(&mut self, name: Name, ty: Type) -> usize {
        self.forward.push(Forward { name, range: self.reader.last(), ty, is_guess: false });
        FORWARD + self.forward.len() - 1
    }

    /// The type that was written for a value, which may be a stand-in.
    pub fn written_type(&self, value: Value) -> &Type {
        match forward_index(value) {
            Some(index) => &self.forward[index].ty,
            None => self.function.type_of(value),
        }
    }

    fn resolve_forward(&mut self) {
        let resolved: Vec<_> =
            std::mem::take(&mut self.forward).iter().map(|it| self.resolve(it)).collect();
        if resolved.is_empty() {
            return;
        }
        // What no label defines is a block that is in no place.
        let mut nowhere = None;
        let function = &mut self.function;
        for block in function.insts.values_mut().flat_map(|inst| &mut inst.blocks) {
            let known = resolved[block.index() - FORWARD].1;
            *block = known.unwrap_or_else(|| {
                *nowhere.get_or_insert_with(|| function.blocks.push(BlockData::default()))
            });
        }
        function.map_values(|value| forward_index(value).map_or(value, |index| resolved[index].0));
    }

    /// What a stand-in is replaced with: as a value, and as a block.
    fn resolve(&mut self, forward: &Forward) -> (Value, Option<Block>) {
        let Forward { name, range, ty, is_guess } = forward;
        let mismatch = |message| Diagnostic::error(codes::TYPE_MISMATCH, *range, message);
        let mut found_block = None;
        let error = match self.locals.get(name).copied() {
            Some((Local::Block(block), _)) if *ty == Type::Label => {
                found_block = Some(block);
                None
            }
            Some((Local::Value(value), _))
                if *ty != Type::Label && !clash(ty, self.function.type_of(value)) =>
            {
                return (value, None);
            }
            Some((local, definition)) => {
                let error = mismatch(match local {
                    Local::Block(_) => format!("`%{name}` is a block, but is used as `{ty}`"),
                    Local::Value(_) if *ty == Type::Label => {
                        format!("`%{name}` is a value, not a block")
                    }
                    Local::Value(value) => {
                        let own = self.function.type_of(value);
                        format!("`%{name}` has type `{own}`, but is used as `{ty}`")
                    }
                });
                Some(error.with_related(Place::Here(definition), "defined here"))
            }
            None if self.is_numbering_unsure && matches!(name, Name::Number(_)) => None,
            None => {
                let what = if *ty == Type::Label { "the block " } else { "" };
                let message = format!("{what}`%{name}` is not defined in this function");
                Some(Diagnostic::error(Code::UNDEFINED_LOCAL, *range, message))
            }
        };
        self.reader.diagnostics.extend(error.filter(|_| !is_guess));
        // A block where a value belongs has had no error yet, and its type will bring one.
        let kind = if found_block.is_some() { ConstKind::Poison } else { ConstKind::Invalid };
        (self.function.constant(Constant { ty: ty.clone(), kind }), found_block)
    }

    /// Gives the value's token and the number of uses that the order lists.
    fn use_list_order(&mut self) -> Read<(usize, usize)> {
        self.reader.pos += 1;
        let ty = self.reader.ty()?;
        let token = self.reader.pos;
        self.value(&ty)?;
        let count = self.reader.use_order()?;
        self.reader.expect_end()?;
        Ok((token, count))
    }

    fn check_use_counts(&mut self, orders: &[(usize, usize)]) {
        let uses = if orders.is_empty() { return } else { self.function.uses() };
        for &(token, count) in orders {
            let name = self
                .reader
                .tree
                .name(token)
                .filter(|_| self.reader.tree.kind(token) == TokenKind::Local);
            let Some((Local::Value(value), _)) = name.and_then(|name| self.locals.get(&name))
            else {
                continue;
            };
            let all = uses.get(value).into_iter().flatten();
            let found = all.filter(|it| !self.function[it.user].is_debug()).count();
            if found != count {
                let message = format!("this value has {found} uses, but the order lists {count}");
                self.reader.error(
                    codes::INVALID_OPERAND,
                    self.reader.tree.tokens[token].range,
                    message,
                );
            }
        }
    }

    /// Ends the reading. `occurrences` is added to only in `Mode::Full`.
    pub fn finish(self, entity: &ll::Entity, occurrences: &mut Vec<Occurrence>) -> Function {
        if self.reader.mode == Mode::Full {
            let local =
                |name: &Name| self.locals.get(name).map(|&(local, _)| referent(self.entity, local));
            self.reader.collect_occurrences(entity.tokens.clone(), entity.name, local, occurrences);
        }
        self.function
    }
}

fn referent(entity: usize, local: Local) -> Referent {
    match local {
        Local::Value(value) => Referent::Value { entity, value },
        Local::Block(block) => Referent::Block { entity, block },
    }
}

fn forward_index(value: Value) -> Option<usize> {
    value.as_inst()?.index().checked_sub(FORWARD)
}

/// A function of unknown type, whose arguments are the names that end a parameter.
fn guess_header(reader: &Reader<'_>, header: Range<usize>, name: Option<usize>) -> Function {
    let tree = reader.tree;
    let ty = Arc::new(FunctionType { result: Type::Unknown, params: [].into(), variadic: true });
    let signature =
        Signature { ty, calling_conv: CallingConv::C, attributes: AttributeList::default() };
    let own_name = name.and_then(|token| tree.name(token)).unwrap_or(Name::Text("".into()));
    let mut function = Function::new(own_name, GlobalProps::default(), signature);
    for token in name.unwrap_or(header.start) + 1..header.end {
        let ends_param = token + 1 == header.end
            || matches!(tree.kind(token + 1), TokenKind::Comma | TokenKind::RParen);
        let is_type = matches!(tree.kind(token - 1), TokenKind::LParen | TokenKind::Comma)
            && tree.symbol(token).is_some_and(|symbol| reader.scope.entry(&symbol).is_some());
        let follows_type = tree.kind(token - 1) == TokenKind::Word;
        if tree.kind(token) == TokenKind::Local && (ends_param || follows_type) && !is_type {
            let range = tree.tokens[token].range;
            function.args.push(ArgData {
                ty: Type::Unknown,
                name: tree.name(token),
                range,
                name_range: Some(range),
            });
        }
    }
    function
}
