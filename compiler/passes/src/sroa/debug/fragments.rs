//! Describes each piece of a split alloca as a fragment of the variables that lived in it.

use lowerlens_ir::ll::{Expression, Inst, RecordKind};

use super::assignments::{assign_id, link, value_record};
use super::expression::{self, Fragment};
use super::expression_node;
use crate::sroa::edit::Body;

/// A new alloca, and the bits of the old one that it holds.
pub struct Piece {
    pub alloca: Inst,
    pub offset: u64,
    pub size: u64,
}

pub fn describe_pieces(body: &mut Body, old: Inst, pieces: &[Piece]) {
    let kinds = [RecordKind::Declare, RecordKind::Value];
    let mut records = kinds.map(|kind| body.records_of(old, kind)).concat();
    records.extend(body.assignments_of(old));
    for record in records {
        let Some(place) = Place::of(body, old, record) else { continue };
        for piece in pieces {
            describe(body, old, record, &place, piece);
        }
    }
}

/// Where in the old alloca a record's bits are.
struct Place {
    /// The bits of the variable that the record is about.
    bits: Fragment,
    /// The bit of the alloca at which they start.
    start: i128,
    /// How much of `start` is due to an extraction of bits.
    extracted: i128,
    /// The address expression after its leading offset.
    rest: Vec<u64>,
}

impl Place {
    fn of(body: &Body, alloca: Inst, statement: Inst) -> Option<Self> {
        let record = body.record(statement);
        let (address, path) = match &record.assignment {
            Some(assignment) if assignment.address.operand_count() == 1 => {
                (*body[statement].operands.last()?, body.expression(&assignment.address_expression))
            }
            Some(_) => return None,
            None => (*body.location_values(statement).first()?, body.expression_of(statement)),
        };
        let (_, pointer_offset) =
            body.alloca_and_offset(address).filter(|&(base, _)| base == alloca)?;
        let (offset, rest) = expression::leading_offset(path)?;
        let whole = || Some(Fragment { offset: 0, size: body.variable_bits(statement)? });
        let extracted = expression::extraction(path).map_or(0, |bits| bits.offset.into());
        let start = 8 * (i128::from(pointer_offset) + i128::from(offset)) + extracted;
        Some(Self {
            bits: body.fragment_of(statement).or_else(whole)?,
            start,
            extracted,
            rest: rest.into(),
        })
    }
}

fn describe(body: &mut Body, old: Inst, model: Inst, place: &Place, piece: &Piece) -> Option<()> {
    // The piece's bounds, counted from the first of the record's bits.
    let begin = i128::from(piece.offset) - place.start;
    let (low, high) = (begin.max(0), (begin + i128::from(piece.size)).min(place.bits.size.into()));
    let size = u64::try_from(high - low).ok().filter(|&size| size > 0)?;
    let part = Fragment { offset: place.bits.offset.wrapping_add(low as u64), size };
    let part = if part == place.bits { body.fragment_of(model) } else { Some(part) };

    let inside = -begin - place.extracted;
    let offset = (inside > 0).then(|| [Expression::PLUS_UCONST, (inside as u64).div_ceil(8)]);
    let path = Expression(offset.into_iter().flatten().chain(place.rest.iter().copied()).collect());

    // A piece that is split again must not keep the record from the time before.
    for kind in [RecordKind::Declare, RecordKind::Value] {
        for record in body.records_of(piece.alloca, kind) {
            if body.variable(record) == body.variable(model) && body.is_live(record) {
                body.erase(record);
            }
        }
    }

    let kind = body.record(model).kind;
    let expression = if kind == RecordKind::Assign { body.expression_of(model) } else { &path };
    let ops = match part {
        Some(part) => expression::with_fragment(expression, part, inside.min(0) as i64)?,
        None => expression.0.clone(),
    };
    if kind != RecordKind::Assign {
        let data = body.record_like(model, kind, piece.alloca.into(), expression_node(ops));
        body.insert_before(data, old, model);
        return Some(());
    }
    let id = body[piece.alloca].attachments.get("DIAssignID").cloned();
    let id = id.unwrap_or_else(|| assign_id(body, piece.alloca));
    let mut data = value_record(body, model, None, expression_node(ops));
    link(&mut data, id, piece.alloca.into(), expression_node(path.0));
    body.insert_before(data, body.next_statement(piece.alloca)?, model);
    Some(())
}
