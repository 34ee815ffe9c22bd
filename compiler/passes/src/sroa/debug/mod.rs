//! Keeps debug records true while allocas are split and promoted.

mod assignments;
mod expression;
mod fragments;
mod location;
mod promotion;
mod redundancy;

use std::iter::successors;
use std::sync::Arc;

use lowerlens_ir::ll::{
    DebugRecord, Expression, Inst, InstData, Metadata, Node, NodeBody, NodeKind, Op, Record,
    RecordKind, RecordLocation, Type, Value,
};

pub use self::assignments::{Written, erase_assignments, move_assignments, repoint_assignments};
use self::expression::Fragment;
pub use self::fragments::{Piece, describe_pieces};
pub use self::location::Merger;
pub use self::promotion::Variables;
pub use self::redundancy::remove_redundant_records;
use super::edit::Body;

/// Bounds a walk along metadata, which may be cyclic.
const MAX_CHAIN: usize = 1024;

/// The identity of a metadata node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKey {
    Numbered(u32),
    /// The address of a node that has no number yet.
    Made(usize),
}

impl NodeKey {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        match metadata {
            Metadata::Ref(number) => Some(Self::Numbered(*number)),
            Metadata::Node(node) => Some(Self::Made(Arc::as_ptr(node).addr())),
            _ => None,
        }
    }
}

/// A source variable, and the call into which its function was inlined.
type Variable = (Option<NodeKey>, Option<NodeKey>);

impl Body<'_> {
    /// # Panics
    /// If the statement is an instruction.
    fn record(&self, statement: Inst) -> &DebugRecord {
        self[statement].op.debug_record().expect("the statement is a debug record")
    }

    /// The records of one kind that name `value`, newest first.
    pub fn records_of(&self, value: Inst, kind: RecordKind) -> Vec<Inst> {
        let is_wanted = |&statement: &Inst| self.record(statement).kind == kind;
        let mut records = Vec::from_iter(self.debug_users(value).filter(is_wanted));
        records.dedup();
        records
    }

    fn field<'m>(&'m self, node: &'m Metadata, name: &str) -> Option<&'m Metadata> {
        self.module.follow(node)?.metadata_field(name).filter(|field| **field != Metadata::Null)
    }

    fn variable(&self, statement: Inst) -> Variable {
        let inlined_at =
            self[statement].attachments.get("dbg").and_then(|at| self.field(at, "inlinedAt"));
        (NodeKey::of(&self.record(statement).variable), inlined_at.and_then(NodeKey::of))
    }

    /// The type of a record's variable, and then the types on which that is based.
    fn types_of<'m>(&'m self, statement: Inst) -> impl Iterator<Item = &'m Node> {
        let first = self.field(&self.record(statement).variable, "type");
        let base = |ty: &&'m Node| {
            let base =
                ty.metadata_field("baseType").filter(|_| ty.kind() == NodeKind::DIDerivedType);
            self.module.follow(base?)
        };
        successors(first.and_then(|ty| self.module.follow(ty)), base).take(MAX_CHAIN)
    }

    fn variable_bits(&self, statement: Inst) -> Option<u64> {
        self.types_of(statement).find_map(|ty| ty.int_field("size").filter(|&size| size > 0))
    }

    fn expression<'m>(&'m self, node: &'m Metadata) -> &'m Expression {
        static EMPTY: Expression = Expression(Vec::new());
        self.module.follow(node).and_then(Node::as_expression).unwrap_or(&EMPTY)
    }

    fn expression_of(&self, statement: Inst) -> &Expression {
        self.expression(&self.record(statement).expression)
    }

    fn fragment_of(&self, statement: Inst) -> Option<Fragment> {
        expression::fragment(self.expression_of(statement))
    }

    /// The values of a record's location.
    fn location_values(&self, statement: Inst) -> &[Value] {
        &self[statement].operands[..self.record(statement).location.operand_count()]
    }

    /// A record of the same variable and source location as `model`, for one value.
    fn record_like(
        &self,
        model: Inst,
        kind: RecordKind,
        value: Value,
        expression: Metadata,
    ) -> InstData {
        let DebugRecord { is_call, variable, .. } = self.record(model);
        let (is_call, variable, location) = (*is_call, variable.clone(), RecordLocation::Value);
        let record =
            DebugRecord { kind, is_call, location, variable, expression, assignment: None };
        let data = InstData::new(Op::Debug(Record(Box::new(record))), Type::Void, [value]);
        InstData { attachments: self[model].attachments.clone(), ..data }
    }
}

fn record_mut(data: &mut InstData) -> &mut DebugRecord {
    let Op::Debug(Record(record)) = &mut data.op else { unreachable!("it was made as a record") };
    record
}

fn expression_node(ops: Vec<u64>) -> Metadata {
    Metadata::node(NodeBody::Expression(Expression(ops)))
}
