//! Under assignment tracking, splitting leaves records that say nothing new. This removes them.

use lowerlens_ir::ll::{Block, Constant, Inst, Metadata, RecordKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::NodeKey;
use crate::sroa::edit::Body;

/// The `DIAssignID`s that instructions still have.
type Linked = FxHashSet<NodeKey>;

pub fn remove_redundant_records(body: &mut Body) {
    let flag = body.module.module_flag("debug-info-assignment-tracking");
    if flag.and_then(Metadata::as_const).is_none_or(Constant::is_zero) {
        return;
    }
    let id = |inst: Inst| NodeKey::of(body[inst].attachments.get("DIAssignID")?);
    let linked: Linked = body.all_insts().filter_map(id).collect();
    for block in Vec::from_iter(body.blocks()) {
        for find in [overwritten, undefined_at_entry, repeated] {
            find(body, block, &linked).into_iter().for_each(|record| body.erase(record));
        }
    }
}

/// Whether the record marks a store, and so is more than a statement of a value.
fn is_linked(body: &Body, record: Inst, linked: &Linked) -> bool {
    let id =
        body.record(record).assignment.as_ref().and_then(|assignment| NodeKey::of(&assignment.id));
    id.is_some_and(|id| linked.contains(&id))
}

fn value_records(body: &Body, block: Block) -> impl Iterator<Item = Inst> {
    let kind = |statement: Inst| body[statement].op.debug_record().map(|record| record.kind);
    body.statements(block)
        .filter(move |&at| matches!(kind(at), Some(RecordKind::Value | RecordKind::Assign)))
}

/// The records after which another describes the same bits, with no instruction between.
fn overwritten(body: &Body, block: Block, linked: &Linked) -> Vec<Inst> {
    let (mut later, mut found) = (FxHashSet::default(), Vec::new());
    for statement in Vec::from_iter(body.statements(block)).into_iter().rev() {
        if !body[statement].is_debug() {
            later = FxHashSet::default();
        } else if body.record(statement).kind != RecordKind::Label
            && !later.insert((body.variable(statement), body.fragment_of(statement)))
            && !is_linked(body, statement, linked)
        {
            found.push(statement);
        }
    }
    found
}

/// The `#dbg_assign`s that call a variable unknown before it ever had a value.
fn undefined_at_entry(body: &Body, block: Block, linked: &Linked) -> Vec<Inst> {
    let mut defined = FxHashSet::default();
    let is_redundant = |&record: &Inst| {
        let is_undefined =
            |&value| body.as_constant(value).is_some_and(|value| value.is_undef_or_poison());
        let values = body.location_values(record);
        if is_linked(body, record, linked)
            || !(values.is_empty() || values.iter().any(is_undefined))
        {
            defined.insert(body.variable(record));
        }
        body.record(record).kind == RecordKind::Assign && !defined.contains(&body.variable(record))
    };
    value_records(body, block)
        .filter(|_| Some(block) == body.entry())
        .filter(is_redundant)
        .collect()
}

/// The records that say what the last one for their variable said.
fn repeated(body: &Body, block: Block, linked: &Linked) -> Vec<Inst> {
    let mut last = FxHashMap::default();
    let is_redundant = |&record: &Inst| {
        let said = (body.location_values(record), body.expression_of(record));
        let said = (!is_linked(body, record, linked)).then_some(said);
        last.insert(body.variable(record), said)
            .is_some_and(|before| said.is_some() && before == said)
    };
    value_records(body, block).filter(is_redundant).collect()
}
