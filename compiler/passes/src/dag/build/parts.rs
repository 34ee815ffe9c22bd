//! Values as the registers that carry them into a function, out of it, or between its blocks.

use lowerlens_ir::dag::{Op, Vt};

use crate::dag::gpu::{Gpu, TypeAction};
use crate::dag::graph::{Val, Vals};

/// `count` registers of type `part`.
#[derive(Clone, Copy)]
pub(in crate::dag) struct Registers {
    pub part: Vt,
    pub count: u32,
}

impl Registers {
    /// Between blocks, a value travels as the legal types that it will become.
    pub fn between_blocks(gpu: Gpu, vt: Vt) -> Self {
        let (part, count) = match gpu.type_action(vt) {
            TypeAction::Legal => (vt, 1),
            _ if vt.is_vector() => return Self::lane_by_lane(gpu, vt, Self::between_blocks),
            TypeAction::Promote(wide) if gpu.is_legal(wide) => (wide, 1),
            _ => (Vt::I64, vt.bits().div_ceil(64)),
        };
        Self { part, count }
    }

    /// Arguments and results travel in registers of at most 32 bits.
    pub fn of_call(gpu: Gpu, vt: Vt) -> Self {
        let pair = vt.vector(2);
        let (part, count) = match vt.bits() {
            _ if vt.is_vector() && vt.lane_bits() == 16 && gpu.is_legal(pair) => {
                (pair, vt.lane_count().div_ceil(2))
            }
            _ if vt.is_vector() => return Self::lane_by_lane(gpu, vt, Self::of_call),
            bits @ (1 | 33..) => (Vt::I32, bits.div_ceil(32)),
            _ => return Self::between_blocks(gpu, vt),
        };
        Self { part, count }
    }

    fn lane_by_lane(gpu: Gpu, vt: Vt, of_lane: fn(Gpu, Vt) -> Self) -> Self {
        let Self { part, count } = of_lane(gpu, vt.scalar());
        Self { part, count: count * vt.lane_count() }
    }

    /// Cuts `value` up. `extension` fills the bits that it does not have.
    pub fn cut<'g>(self, value: Val<'g>, extension: Op) -> Vals<'g> {
        let (g, vt, Self { part, count }) = (value.g, value.vt(), self);
        if vt == part {
            [value][..].into()
        } else if part.is_vector() {
            (0..count)
                .map(|at| g.vector(part, [value.lane(2 * at), value.lane(2 * at + 1)]))
                .collect()
        } else if vt.is_vector() {
            let lane = Self { part, count: count / vt.lane_count() };
            value.lanes().flat_map(|value| lane.cut(value, extension)).collect()
        } else if !part.is_int() {
            [value.to(Op::FpExtend, part)][..].into()
        } else {
            let bits = value.bitcast(Vt::int(vt.bits()));
            cut_integer(bits.to(extension, Vt::int(part.bits() * count)), count)
        }
    }

    /// The value of type `vt` in `parts`. `promise` is an assertion on the bits above it.
    pub fn join<'g>(parts: &[Val<'g>], vt: Vt, promise: Option<Op>) -> Val<'g> {
        let (first, count) = (parts[0], parts.len() as u32);
        let g = first.g;
        if first.vt() == vt {
            first
        } else if first.vt().is_vector() {
            let whole = g.make(Op::ConcatVectors, vt.vector(2 * count), parts);
            g.make(Op::ExtractSubvector, vt, &[whole, g.int(Vt::I32, 0)])
        } else if vt.is_vector() {
            let lanes = parts.chunks((count / vt.lane_count()) as usize);
            g.vector(vt, lanes.map(|parts| Self::join(parts, vt.scalar(), None)))
        } else if !first.vt().is_int() {
            g.make(Op::FpRound, vt, &[first, g.immediate(Vt::I64, 1)])
        } else {
            let (whole, bits) = (join_integer(parts), Vt::int(vt.bits()));
            let whole =
                promise.map_or(whole, |promise| whole.binary(promise, g.type_operand(bits)));
            whole.to(Op::Truncate, bits).bitcast(vt)
        }
    }
}

/// Halves a power of two of parts again and again, after shifting any others off the top.
fn cut_integer(whole: Val<'_>, count: u32) -> Vals<'_> {
    let (g, bits, round) = (whole.g, whole.bits() / count, 1 << count.ilog2());
    let mut parts = Vals::new();
    if count == 1 {
        parts.push(whole);
    } else if round == count {
        let half = |at: u8| {
            g.make(Op::ExtractElement, Vt::int(whole.bits() / 2), &[whole, g.int(Vt::I64, at)])
        };
        parts.extend([0, 1].into_iter().flat_map(|at| cut_integer(half(at), count / 2)));
    } else {
        for (from, count) in [(0, round), (round, count - round)] {
            let some = (whole >> (from * bits)).to(Op::Truncate, Vt::int(count * bits));
            parts.extend(cut_integer(some, count));
        }
    }
    parts
}

fn join_integer<'g>(parts: &[Val<'g>]) -> Val<'g> {
    let round = 1 << parts.len().ilog2();
    if let [only] = *parts {
        return only;
    } else if round != parts.len() {
        return join_integer(&parts[..round]).join(join_integer(&parts[round..]));
    }
    let halves = [&parts[..round / 2], &parts[round / 2..]].map(join_integer);
    halves[0].g.make(Op::BuildPair, Vt::int(2 * halves[0].bits()), &halves)
}
