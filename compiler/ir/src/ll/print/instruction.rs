//! Instructions and debug records.

use std::fmt::{self, Display, Formatter, from_fn};

use super::leaf::{address_space, params};
use super::{Printer, commas, optional, when};
use crate::ll::*;

/// Before the later lines of an instruction.
const CONTINUED: &str = "\n          ";

impl Printer<'_> {
    /// Without the indentation of its first line.
    pub fn inst(&self, inst: Inst) -> impl Display {
        from_fn(move |f| {
            let data = &self.function[inst];
            if let Some(record) = data.op.debug_record() {
                return self.record(f, record, data);
            }
            if data.ty != Type::Void {
                write!(f, "{} = ", self.value(inst.into()))?;
            }
            if let Some(tail) = data.op.call().and_then(|call| call.tail) {
                write!(f, "{tail} ")?;
            }
            let is_atomic = matches!(&data.op, Op::Load(it) | Op::Store(it) if it.atomic.is_some());
            write!(f, "{}{}{}", data.op.mnemonic(), when(is_atomic, " atomic"), data.flags)?;
            self.after_flags(f, data)?;
            self.context().attachments(", ", &data.attachments).fmt(f)
        })
    }

    fn typed_values(&self, values: &[Value]) -> impl Display {
        commas(values.iter().map(|&value| self.typed_value(value)))
    }

    fn labels(&self, blocks: &[Block]) -> impl Display {
        commas(
            blocks
                .iter()
                .map(move |&block| from_fn(move |f| write!(f, "label {}", self.block(block)))),
        )
    }

    fn unwind(&self, target: &[Block]) -> impl Display {
        from_fn(move |f| {
            write!(f, " unwind {}{}", when(target.is_empty(), "to caller"), self.labels(target))
        })
    }

    fn after_flags(&self, f: &mut Formatter<'_>, data: &InstData) -> fmt::Result {
        let InstData { op, ty, operands, blocks, .. } = data;
        let all = self.typed_values(operands);
        let first = || self.value(operands[0]);
        let pair = from_fn(|f| {
            write!(f, "{}, {}", self.typed_value(operands[0]), self.value(operands[1]))
        });
        match op {
            Op::Unreachable | Op::Debug(_) | Op::Invalid { .. } => Ok(()),
            Op::Ret if operands.is_empty() => f.write_str(" void"),
            Op::Br => {
                write!(f, " {all}{}{}", when(!operands.is_empty(), ", "), self.labels(blocks))
            }
            Op::Switch => {
                for (index, (value, block)) in data.incoming().enumerate() {
                    let (before, after) = if index == 0 { (" ", " [") } else { ("\n    ", "") };
                    write!(
                        f,
                        "{before}{}, label {}{after}",
                        self.typed_value(value),
                        self.block(block)
                    )?;
                }
                f.write_str("\n  ]")
            }
            Op::IndirectBr => write!(f, " {all}, [{}]", self.labels(blocks)),
            Op::Call(call) => self.call(f, call, data),
            Op::Invoke(call) | Op::CallBr(call) => {
                self.call(f, call, data)?;
                write!(f, "{CONTINUED}to {}", self.labels(&blocks[..1]))?;
                match op {
                    Op::Invoke(_) => self.unwind(&blocks[1..]).fmt(f),
                    _ => write!(f, " [{}]", self.labels(&blocks[1..])),
                }
            }
            Op::CleanupRet => write!(f, " from {}{}", first(), self.unwind(blocks)),
            Op::CatchRet => write!(f, " from {} to {}", first(), self.labels(blocks)),
            Op::CatchSwitch { unwinds_to_caller } => {
                let (handlers, target) =
                    blocks.split_at(blocks.len() - usize::from(!unwinds_to_caller));
                write!(f, " within {} [{}]{}", first(), self.labels(handlers), self.unwind(target))
            }
            Op::CatchPad | Op::CleanupPad => {
                write!(f, " within {} [{}]", first(), self.typed_values(&operands[1..]))
            }
            Op::LandingPad { cleanup } => {
                write!(f, " {ty}{}", optional(CONTINUED, cleanup.then_some("cleanup")))?;
                operands.iter().try_for_each(|&clause| {
                    let is_filter = matches!(self.function.type_of(clause), Type::Array(_));
                    let word = if is_filter { "filter" } else { "catch" };
                    write!(f, "{CONTINUED}{word} {}", self.typed_value(clause))
                })
            }
            Op::Binary(_) => write!(f, " {pair}"),
            Op::ICmp(predicate) => write!(f, " {predicate} {pair}"),
            Op::FCmp(predicate) => write!(f, " {predicate} {pair}"),
            Op::Cast(_) => write!(f, " {all} to {ty}"),
            Op::VaArg => write!(f, " {all}, {ty}"),
            Op::Alloca { allocated, align } => {
                write!(f, " {allocated}{}{all}, align {align}", when(!operands.is_empty(), ", "))?;
                let space = ty.address_space().filter(|&space| space != 0);
                optional(",", space.map(|space| address_space(space, 0))).fmt(f)
            }
            Op::Load(access) => write!(f, " {ty}, {all}{}", self::access(access, None)),
            Op::Store(access) => write!(f, " {all}{}", self::access(access, None)),
            Op::CmpXchg(access, failure) => {
                write!(f, " {all}{}", self::access(access, Some(*failure)))
            }
            Op::AtomicRmw(access, op) => write!(f, " {op} {all}{}", self::access(access, None)),
            Op::Fence(fence) => atomic(fence).fmt(f),
            Op::GetElementPtr(source) => write!(f, " {source}, {all}"),
            Op::ExtractValue(indices) | Op::InsertValue(indices) => {
                write!(f, " {all}, {}", commas(indices))
            }
            Op::Phi => {
                write!(f, " {ty}")?;
                data.incoming().enumerate().try_for_each(|(index, (value, block))| {
                    write!(
                        f,
                        "{} [ {}, {} ]",
                        when(index > 0, ","),
                        self.value(value),
                        self.block(block)
                    )
                })
            }
            Op::Ret | Op::Resume | Op::FNeg | Op::Freeze | Op::Select => write!(f, " {all}"),
            Op::ExtractElement | Op::InsertElement | Op::ShuffleVector => write!(f, " {all}"),
        }
    }

    fn call(&self, f: &mut Formatter<'_>, call: &Call, data: &InstData) -> fmt::Result {
        let Call { ty, attributes, .. } = call;
        let callee = data.operands[data.operands.len() - 1];
        let convention = Some(call.calling_conv).filter(|&it| it != CallingConv::C);
        write!(f, "{}{}", optional(" ", convention), attributes.result)?;
        if let Some(space) = self.function.type_of(callee).address_space() {
            address_space(space, self.program_space).fmt(f)?;
        }
        if ty.variadic {
            write!(f, " {ty}")?
        } else {
            write!(f, " {}", ty.result)?
        }
        let arguments = data.arguments().iter().enumerate().map(|(index, &value)| {
            let ty = self.function.type_of(value);
            from_fn(move |f| write!(f, "{ty}{} {}", attributes.param(index), self.value(value)))
        });
        let forwards = call.tail == Some(TailKind::MustTail) && self.function.signature.ty.variadic;
        write!(
            f,
            " {}({}){}",
            self.value(callee),
            params(arguments, forwards),
            attributes.function
        )?;
        for (index, (tag, values)) in data.bundles().enumerate() {
            write!(
                f,
                "{}{tag}({})",
                if index == 0 { " [ " } else { ", " },
                self.typed_values(values)
            )?;
        }
        f.write_str(when(!call.bundles.is_empty(), " ]"))
    }

    fn record(&self, f: &mut Formatter<'_>, record: &DebugRecord, data: &InstData) -> fmt::Result {
        let context = self.context();
        let (located, address) = data.operands.split_at(record.location.operand_count());
        let place = |location: &RecordLocation, values: &[Value]| match location {
            RecordLocation::Value => Metadata::Local(values[0]),
            RecordLocation::List(_) => Metadata::node(NodeBody::ArgList(
                values.iter().copied().map(Metadata::Local).collect(),
            )),
            RecordLocation::Other(metadata) => metadata.clone(),
        };
        let mut parts = match record.kind {
            RecordKind::Label => vec![record.variable.clone()],
            _ => vec![
                place(&record.location, located),
                record.variable.clone(),
                record.expression.clone(),
            ],
        };
        if let Some(it) = &record.assignment {
            parts.extend([
                it.id.clone(),
                place(&it.address, address),
                it.address_expression.clone(),
            ]);
        }
        if record.is_call {
            let arguments =
                commas(parts.iter().map(|part| format!("metadata {}", context.metadata(part))));
            let attachments = context.attachments(", ", &data.attachments);
            return write!(f, "call void @llvm.dbg.{}({arguments}){attachments}", record.kind);
        }
        parts.extend(data.attachments.get("dbg").cloned());
        write!(f, "#dbg_{}({})", record.kind, context.list(&parts))
    }
}

fn atomic(atomic: &Atomic) -> impl Display {
    from_fn(|f| {
        atomic.scope.iter().try_for_each(|scope| write!(f, " syncscope({scope})"))?;
        write!(f, " {}", atomic.ordering)
    })
}

fn access(access: &MemoryAccess, on_failure: Option<Ordering>) -> impl Display {
    from_fn(move |f| {
        let ordering = optional("", access.atomic.as_ref().map(atomic));
        write!(f, "{ordering}{}, align {}", optional(" ", on_failure), access.align)
    })
}
