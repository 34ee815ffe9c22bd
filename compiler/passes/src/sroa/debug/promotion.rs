//! When an alloca is promoted, each store and phi gets a `#dbg_value` for the variables in it.

use lowerlens_ir::ll::{Expression, Inst, Metadata, NodeKind, RecordKind, Value};

use super::assignments::{erase_assignments, value_record};
use super::expression::{self, starts_with_deref};
use super::expression_node;
use super::location::Location;
use crate::sroa::edit::Body;

/// The records that place variables in one alloca.
#[derive(Default)]
pub struct Variables {
    /// Each `#dbg_declare`, and each `#dbg_value` that reads the alloca's memory, newest first.
    homes: Vec<Home>,
    /// One `#dbg_assign` of the alloca for each fragment of a variable.
    tracked: Vec<Home>,
}

struct Home {
    record: Inst,
    kind: RecordKind,
    /// The size of a value that gives all that the record describes.
    bits: Option<u64>,
    /// A value is known from no line in particular.
    location: Option<Metadata>,
}

impl Home {
    fn new(body: &Body, record: Inst, alloca: Inst) -> Self {
        let kind = body.record(record).kind;
        let allocated = body.allocated_type(alloca).filter(|_| kind == RecordKind::Declare);
        let storage = || allocated.map(|ty| body.layout.alloc_size(ty).saturating_mul(8));
        let location = body[record].attachments.get("dbg").and_then(|at| Location::read(body, at));
        let location = location.map(|at| {
            Location { inlined_at: at.inlined_at, ..Location::anywhere_in(at.scope) }.node()
        });
        Self { record, kind, bits: active_bits(body, record).or_else(storage), location }
    }

    fn is_covered_by(&self, body: &Body, value: Value) -> bool {
        let size = body.layout.alloc_size(body.type_of(value)).saturating_mul(8);
        self.bits.is_some_and(|bits| size >= bits)
    }

    fn insert(
        &self,
        body: &mut Body,
        value: Value,
        expression: Metadata,
        next: Inst,
        origin: Inst,
    ) {
        let mut data = body.record_like(self.record, RecordKind::Value, value, expression);
        if let Some(location) = &self.location {
            data.attachments.set("dbg", location.clone());
        }
        body.insert_before(data, next, origin);
    }

    /// A store to only a part of the variable leaves its value unknown.
    fn describe_store(&self, body: &mut Body, store: Inst) {
        let (value, expression) = (body[store].operands[0], body.expression_of(self.record));
        let is_known = expression::single_location(expression) == Some(&[Expression::DEREF])
            || (!starts_with_deref(expression) && self.is_covered_by(body, value));
        let value = if is_known { value } else { body.poison_like(value) };
        self.insert(body, value, body.record(self.record).expression.clone(), store, store);
    }
}

/// How many bits of its variable a record gives.
fn active_bits(body: &Body, record: Inst) -> Option<u64> {
    let basic = body.types_of(record).next().filter(|ty| ty.kind() == NodeKind::DIBasicType);
    let extension = match basic.and_then(|ty| ty.word_field("encoding")) {
        Some("DW_ATE_signed" | "DW_ATE_signed_char") => Some(Expression::EXTRACT_BITS_SEXT),
        Some("DW_ATE_unsigned" | "DW_ATE_unsigned_char") => Some(Expression::EXTRACT_BITS_ZEXT),
        _ => None,
    };
    let all = body.variable_bits(record);
    body.expression_of(record).ops().fold(all, |bits, (code, args)| match *args {
        [_, size] if code == Expression::FRAGMENT || Some(code) == extension => {
            Some(bits.map_or(size, |bits| bits.min(size)))
        }
        _ => all,
    })
}

impl Variables {
    pub fn of(body: &Body, alloca: Inst) -> Self {
        let home = |record| Home::new(body, record, alloca);
        let mut tracked = Vec::new();
        let key = |record| (body.variable(record), body.fragment_of(record));
        for record in body.assignments_of(alloca) {
            if tracked.iter().all(|other: &Home| key(other.record) != key(record)) {
                tracked.push(home(record));
            }
        }
        let needs_memory = |&record: &Inst| match body.record(record).kind {
            RecordKind::Value => starts_with_deref(body.expression_of(record)),
            kind => kind == RecordKind::Declare,
        };
        Self { homes: body.debug_users(alloca).filter(needs_memory).map(home).collect(), tracked }
    }

    /// Describes the value of a store that is about to go. Its `#dbg_assign`s join `spent`. If it
    /// `is_only`, what read the alloca's memory can name the stored value instead.
    pub fn describe_store(
        &self,
        body: &mut Body,
        store: Inst,
        is_only: bool,
        spent: &mut Vec<Inst>,
    ) {
        if !self.tracked.is_empty() {
            let linked = body.assignments_of(store);
            for &record in &linked {
                let data = value_record(body, record, None, body.record(record).expression.clone());
                body.insert_before(data, record, record);
            }
            for home in &self.tracked {
                if linked.iter().all(|&record| body.variable(record) != body.variable(home.record))
                {
                    home.describe_store(body, store);
                }
            }
            spent.extend(linked);
        }
        for home in &self.homes {
            if home.kind == RecordKind::Declare {
                home.describe_store(body, store);
            } else if is_only {
                let ops = expression::single_location(body.expression_of(home.record));
                let after_deref = ops.into_iter().flatten().skip(1).copied().collect();
                home.insert(
                    body,
                    body[store].operands[0],
                    expression_node(after_deref),
                    store,
                    store,
                );
            }
        }
    }

    pub fn describe_phi(&self, body: &mut Body, phi: Inst, next: &mut Option<Inst>) {
        for home in
            self.tracked.iter().chain(&self.homes).filter(|home| home.kind != RecordKind::Value)
        {
            let model = body.record(home.record);
            let says_the_same = |other: Inst| {
                body.record(other).variable == model.variable
                    && body.expression_of(other) == body.expression_of(home.record)
            };
            if let Some(place) = *next
                && home.is_covered_by(body, phi.into())
                && !body.debug_users(phi).any(says_the_same)
            {
                home.insert(body, phi.into(), model.expression.clone(), place, phi);
                *next = body.prev_statement(place);
            }
        }
    }

    /// Erases the records that need the alloca's memory.
    pub fn erase(&self, body: &mut Body, alloca: Inst) {
        erase_assignments(body, alloca);
        for home in &self.homes {
            if body.is_live(home.record) {
                body.erase(home.record);
            }
        }
    }
}
