//! Calls, and debug records in both their forms.

use std::sync::Arc;

use lowerlens_syntax::ll::TokenKind;
use lowerlens_syntax::{Space, Symbol};

use super::body::Body;
use super::cursor::Read;
use super::expect::{CallSite, Expected};
use crate::ll::*;

impl Body<'_, '_> {
    /// What follows `call`, `invoke` or `callbr`.
    pub fn call(&mut self, word: &str, tail: Option<TailKind>, inst: &mut InstData) -> Read<Op> {
        if word == "call" {
            inst.flags = self.reader.flags(Flags::FAST);
        }
        let calling_conv = self.reader.calling_conv()?;
        let mut attributes = AttributeList::default();
        attributes.result = self.reader.attributes(Position::RESULT)?;
        let pointer = match self.reader.address_space()? {
            Some(space) => Type::Ptr(space),
            None if self.reader.is_program_space_unsure() => Type::Unknown,
            None => Type::Ptr(self.reader.program_space()),
        };
        let start = self.reader.pos;
        let written = self.reader.result_type()?;
        if !matches!(written, Type::Function(_)) {
            self.reader.check_result_type(start, &written);
        }
        self.reader.want(|| Expected::Callee(written.clone()));
        let callee_start = self.reader.pos;
        let callee = self.callee(&pointer)?;
        let callee_source = OperandSource {
            whole: self.reader.since(start),
            value: self.reader.since(callee_start),
        };
        self.arguments(callee, tail, &mut attributes, inst)?;
        let ty = match written {
            Type::Function(ty) => ty,
            result => {
                let params =
                    inst.operands.iter().map(|&it| self.written_type(it).clone()).collect();
                Arc::new(FunctionType { result, params, variadic: false })
            }
        };
        attributes.function = self.reader.function_attributes(false)?;
        let bundles = self.bundles(inst)?;
        inst.operands.push(callee);
        self.function.operand_sources.push(callee_source);
        inst.ty = ty.result.clone();
        let call = Box::new(Call { ty, tail, calling_conv, attributes, bundles });
        if word == "call" {
            return Ok(Op::Call(call));
        }
        self.reader.expect_word("to")?;
        self.label(inst)?;
        if word == "callbr" {
            return self.bracketed(|body| body.label(inst)).map(|()| Op::CallBr(call));
        }
        self.reader.expect_word("unwind")?;
        self.label(inst).map(|()| Op::Invoke(call))
    }

    fn callee(&mut self, pointer: &Type) -> Read<Value> {
        let reader = &mut *self.reader;
        let kind = if reader.eat_word("asm") {
            let [side_effect, align_stack, intel_dialect, unwind] =
                ["sideeffect", "alignstack", "inteldialect", "unwind"]
                    .map(|word| reader.eat_word(word));
            let text = reader.string()?;
            reader.comma()?;
            let constraints = reader.string()?;
            let asm =
                InlineAsm { text, constraints, side_effect, align_stack, intel_dialect, unwind };
            ConstKind::InlineAsm(Arc::new(asm))
        } else if reader.kind() == TokenKind::Global
            && reader.tree.spelling(reader.pos)[1..].trim_start_matches('"').starts_with("llvm.")
            && let Some(name) = reader.tree.name(reader.pos)
            && reader.scope.entry(&Symbol::new(Space::Global, name.clone())).is_none()
        {
            // LLVM declares an intrinsic at its first call.
            reader.pos += 1;
            ConstKind::Global(name)
        } else {
            return self.value(pointer);
        };
        Ok(self.function.constant(Constant { ty: pointer.clone(), kind }))
    }

    fn arguments(
        &mut self,
        callee: Value,
        tail: Option<TailKind>,
        attributes: &mut AttributeList,
        inst: &mut InstData,
    ) -> Read<()> {
        let mut forwards = false;
        self.reader.expect(TokenKind::LParen)?;
        self.list(TokenKind::RParen, |body| {
            if let Some(probe) = &mut body.reader.probe {
                let callee =
                    body.function.as_constant(callee).and_then(Constant::as_global).cloned();
                probe.call = Some(CallSite { callee, argument: inst.operands.len() });
            }
            let start = body.reader.pos;
            if body.reader.peek(1) == TokenKind::RParen && body.reader.eat(TokenKind::Ellipsis) {
                forwards = true;
                return Ok(());
            }
            let ty = body.reader.param_type()?;
            if ty != Type::Metadata {
                let own = body.reader.attributes(Position::PARAM)?;
                if !own.0.is_empty() {
                    *attributes.param_mut(inst.operands.len()) = own;
                }
            }
            body.operand_from(start, &ty, inst)
        })?;
        if let Some(probe) = &mut self.reader.probe {
            probe.call = None;
        }
        let own = &self.function.signature.ty;
        if own.result.is_known() && forwards != (own.variadic && tail == Some(TailKind::MustTail)) {
            let message = "`...` ends the arguments of a `musttail` call in a variadic function, \
                           and those of no other call";
            return Err(self.reader.fail(self.reader.last(), message));
        }
        Ok(())
    }

    fn bundles(&mut self, inst: &mut InstData) -> Read<Vec<(Quoted, usize)>> {
        let mut bundles = Vec::new();
        if self.reader.kind() == TokenKind::LBracket {
            self.bracketed(|body| {
                let (tag, first) = (body.reader.string()?, inst.operands.len());
                body.reader.expect(TokenKind::LParen)?;
                body.list(TokenKind::RParen, |body| body.operand(inst).map(drop))?;
                bundles.push((tag, inst.operands.len() - first));
                Ok(())
            })?;
            if bundles.is_empty() {
                return Err(self.reader.fail(self.reader.last(), "remove these empty brackets"));
            }
        }
        Ok(bundles)
    }

    /// What follows the type `metadata`.
    pub fn metadata_operand(&mut self) -> Read<Value> {
        let metadata = self.local_metadata()?;
        Ok(Value::Meta(self.function.metas.push(metadata)))
    }

    /// Metadata that may name the function's values.
    fn local_metadata(&mut self) -> Read<Metadata> {
        if !self.reader.at_metadata() {
            return self.wrapped_value();
        }
        if self.reader.tree.spelling(self.reader.pos) != "!DIArgList" {
            return self.reader.metadata();
        }
        self.reader.pos += 1;
        let mut values = Vec::new();
        self.reader.expect(TokenKind::LParen)?;
        self.list(TokenKind::RParen, |body| body.wrapped_value().map(|value| values.push(value)))?;
        Ok(Metadata::node(NodeBody::ArgList(values)))
    }

    fn wrapped_value(&mut self) -> Read<Metadata> {
        let ty = self.reader.wrapped_type()?;
        self.value(&ty).map(Metadata::Local)
    }

    pub fn debug_record(&mut self, inst: &mut InstData) -> Read<Op> {
        let spelling = self.reader.bump();
        let Some(kind) = spelling.strip_prefix("#dbg_").and_then(|kind| kind.parse().ok()) else {
            return Err(self
                .reader
                .fail(self.reader.last(), format!("LLVM 22 has no `{spelling}`")));
        };
        self.reader.expect(TokenKind::LParen)?;
        let mut parts = [const { Metadata::Null }; 6];
        for (index, part) in parts[..part_count(kind)].iter_mut().enumerate() {
            let holds_values = kind != RecordKind::Label && matches!(index, 0 | 4);
            *part =
                if holds_values { self.local_metadata()? } else { self.reader.node_reference()? };
            self.reader.comma()?;
        }
        inst.attachments.0.push(("dbg".into(), self.reader.node_reference()?));
        self.reader.expect(TokenKind::RParen)?;
        Ok(record(kind, false, parts, inst))
    }

    /// Turns a call of `llvm.dbg.value` or its like into a record, as LLVM does.
    pub fn upgrade_debug_call(&mut self, inst: &mut InstData) {
        let (Op::Call(_), Type::Void, Some(Value::Meta(_))) =
            (&inst.op, &inst.ty, inst.operands.first())
        else {
            return;
        };
        let callee =
            inst.callee().and_then(|callee| self.function.as_constant(callee)?.as_global());
        let kind = callee.and_then(|name| name.as_text()?.strip_prefix("llvm.dbg.")?.parse().ok());
        let Some(kind) = kind.filter(|&kind| part_count(kind) == inst.arguments().len()) else {
            return;
        };
        let mut parts = [const { Metadata::Null }; 6];
        for (part, argument) in parts.iter_mut().zip(inst.arguments()) {
            let Value::Meta(meta) = argument else { return };
            *part = self.function[*meta].clone();
        }
        inst.operands.clear();
        inst.op = record(kind, true, parts, inst);
    }
}

/// How many parts come before a record's `DILocation`.
fn part_count(kind: RecordKind) -> usize {
    match kind {
        RecordKind::Label => 1,
        RecordKind::Assign => 6,
        _ => 3,
    }
}

/// Makes a record of its parts, and their values the operands of `inst`.
fn record(kind: RecordKind, is_call: bool, mut parts: [Metadata; 6], inst: &mut InstData) -> Op {
    if kind == RecordKind::Label {
        parts.swap(0, 1);
    }
    let [location, variable, expression, id, address, address_expression] = parts;
    let mut place = |metadata| match metadata {
        Metadata::Local(value) => {
            inst.operands.push(value);
            RecordLocation::Value
        }
        Metadata::Node(ref node) if let NodeBody::ArgList(values) = &node.body => {
            inst.operands.extend(values.iter().filter_map(Metadata::as_local));
            RecordLocation::List(values.len())
        }
        other => RecordLocation::Other(other),
    };
    let location = place(location);
    let assignment = (kind == RecordKind::Assign).then(|| Assignment {
        id,
        address: place(address),
        address_expression,
    });
    Op::Debug(Record(Box::new(DebugRecord {
        kind,
        is_call,
        location,
        variable,
        expression,
        assignment,
    })))
}
