//! Assignment tracking: each `#dbg_assign` follows the store to which it is linked.

use std::sync::Arc;

use lowerlens_ir::ll::{
    Assignment, Constant, Inst, InstData, Metadata, Node, NodeBody, NodeKind, RecordKind,
    RecordLocation, Type, Use, Value,
};

use super::expression::{self, Fragment};
use super::{expression_node, record_mut};
use crate::sroa::edit::Body;

/// What a new store or memory intrinsic writes.
pub struct Written {
    /// The alloca from before the rewrite.
    pub alloca: Inst,
    /// Whether it is only a part of what the old instruction wrote.
    pub is_split: bool,
    /// In bits, within `alloca`.
    pub offset: u64,
    pub size: u64,
    pub value: Option<Value>,
}

pub fn erase_assignments(body: &mut Body, inst: Inst) {
    body.assignments_of(inst).into_iter().for_each(|record| body.erase(record));
}

pub fn repoint_assignments(body: &mut Body, inst: Inst, old: Value, new: Value) {
    for user in body.assignments_of(inst) {
        for operand in 0..body[user].operands.len() {
            if body[user].operands[operand] == old {
                body.set_operand(Use { user, operand }, new);
            }
        }
    }
}

/// Gives `new` a record for each of `old`'s.
pub fn move_assignments(body: &mut Body, old: Inst, new: Inst, written: Written) {
    let mut id = None;
    for model in body.assignments_of(old) {
        let (mut expression, mut is_lost) = (body.record(model).expression.clone(), false);
        if written.is_split {
            let Some(part) = written_part(body, model, &written) else { continue };
            if let Some(part) = part {
                let ops = expression::narrowed(body.expression_of(model), part);
                is_lost = ops.is_none();
                expression = expression_node(ops.unwrap_or_else(|| part.ops().into()));
            }
        }
        let is_list = matches!(body.record(model).location, RecordLocation::List(_));
        is_lost |= written.value.is_some()
            && (is_list || expression::single_location(body.expression_of(model)).is_none());

        let mut data = value_record(body, model, written.value, expression);
        if is_list && !written.is_split {
            data.operands.extend(body.location_values(model).iter().skip(1).copied());
            record_mut(&mut data).location = RecordLocation::List(data.operands.len());
        }
        for operand in data.operands.iter_mut().filter(|_| is_lost) {
            *operand = body.poison_like(*operand);
        }
        let kept = body.record(model).assignment.as_ref().filter(|_| !written.is_split);
        let path =
            kept.map_or_else(|| expression_node(Vec::new()), |old| old.address_expression.clone());
        let address = body[new].operands[body.address_use(new).operand];
        link(&mut data, id.get_or_insert_with(|| assign_id(body, new)).clone(), address, path);
        body.insert_before(data, model, model);
        if !written.is_split {
            body.erase(model);
        }
    }
}

/// Which bits of what `record` describes are written: `Some(None)` for all, and `None` for none or
/// for more than it describes.
fn written_part(body: &Body, record: Inst, written: &Written) -> Option<Option<Fragment>> {
    let is_same = |&other: &Inst| body.variable(other) == body.variable(record);
    let home = body.assignments_of(written.alloca).into_iter().rfind(is_same)?;
    let stored = body.fragment_of(home).unwrap_or(Fragment { offset: 0, size: u64::MAX });
    let offset = written.offset.wrapping_add(stored.offset);
    let part = Fragment { offset, size: written.size.min(stored.size) };
    let whole = || Some(Fragment { offset: 0, size: body.variable_bits(record)? });
    match body.fragment_of(record).or_else(whole) {
        None => Some(Some(part)),
        Some(known) if known == part => Some(None),
        Some(known) => {
            let offset =
                part.offset.checked_sub(known.offset).filter(|_| part.end() <= known.end())?;
            Some(Some(Fragment { offset, ..part }))
        }
    }
}

/// A `#dbg_value` for the variable of `model`, with `value` or else with the model's first value.
pub(super) fn value_record(
    body: &mut Body,
    model: Inst,
    value: Option<Value>,
    expression: Metadata,
) -> InstData {
    let value = value.or(body.location_values(model).first().copied());
    let value = value.unwrap_or_else(|| body.constant(Constant::poison(Type::I1)));
    body.record_like(model, RecordKind::Value, value, expression)
}

/// Turns a `#dbg_value` into a `#dbg_assign`.
pub(super) fn link(
    data: &mut InstData,
    id: Metadata,
    address: Value,
    address_expression: Metadata,
) {
    data.operands.push(address);
    let record = record_mut(data);
    record.kind = RecordKind::Assign;
    record.assignment = Some(Assignment { id, address: RecordLocation::Value, address_expression });
}

/// Gives `inst` a `DIAssignID` of its own.
pub(super) fn assign_id(body: &mut Body, inst: Inst) -> Metadata {
    let fields = NodeBody::Fields(NodeKind::DIAssignID, Vec::new());
    let id = Metadata::Node(Arc::new(Node { distinct: true, body: fields }));
    body.data_mut(inst).attachments.set("DIAssignID", id.clone());
    id
}
