//! Vectors that are split in two, widened, or reduced to their one lane.

use lowerlens_ir::dag::{Access, Cond, Extension, Op, Vt};

use super::{Form, Legalizer, Outcome};
use crate::dag::gpu::TypeAction;
use crate::dag::graph::{Val, Vals};

/// Whether each lane of the result depends only on that lane of the operands.
pub(in crate::dag) fn is_lanewise(op: Op) -> bool {
    use Op::*;
    let moves_lanes = matches!(op, Bitcast | BuildVector | ConcatVectors | ScalarToVector)
        || matches!(op, ExtractVectorElt | InsertVectorElt | ExtractSubvector | InsertSubvector);
    let is_special = matches!(op, VectorShuffle | MergeValues | CopyFromReg | CopyToReg | Other(_))
        || matches!(op, Load | Store | AtomicLoad | AtomicStore | RetGlue | Opaque);
    !moves_lanes && !is_special
}

/// `n`'s operation with the result type `vt`, on what `part` makes of each vector operand.
pub(in crate::dag) fn on_parts<'g>(
    n: Val<'g>,
    vt: Vt,
    part: impl Fn(Val<'g>) -> Option<Val<'g>>,
) -> Option<Val<'g>> {
    let operand = |arg: Val<'g>| match arg.as_type() {
        Some(named) if named.is_vector() => Some(n.g.type_operand(vt.with_element(named))),
        _ if arg.vt().is_vector() => part(arg),
        _ => Some(arg),
    };
    let args: Vals = n.args().into_iter().map(operand).collect::<Option<_>>()?;
    let op = if n.op() == Op::Vselect && !vt.is_vector() { Op::Select } else { n.op() };
    match &n.results()[..] {
        [_] => Some(n.g.flagged(op, n.flags(), vt, &args)),
        [first, second] => {
            let types = [first, second].map(|result| vt.with_element(result.vt()));
            Some(n.g.make_two(op, types, &args)[n.value.result as usize])
        }
        _ => None,
    }
}

impl<'g> Legalizer<'g> {
    /// `count` lanes of `vector` from `start`: a scalar, if `vt` is one. Past its end they are
    /// undefined.
    fn part(&self, vector: Val<'g>, start: u32, like: Vt) -> Option<Val<'g>> {
        let (g, vt) = (self.g, like.with_element(vector.vt()));
        let count = vt.lane_count();
        Some(match self.action(vector) {
            TypeAction::Scalarize if !vt.is_vector() => self.form(vector)?[0],
            TypeAction::Split(half) if half == vt => self.form(vector)?[(start / count) as usize],
            TypeAction::Widen(wide) if wide == vt => self.form(vector)?[0],
            _ if !vt.is_vector() => vector.lane(start),
            _ if start + count <= vector.vt().lane_count() => {
                g.make(Op::ExtractSubvector, vt, &[vector, g.int(Vt::I32, start)])
            }
            _ => g.vector(vt, (start..start + count).map(|index| vector.lane(index))),
        })
    }

    /// The lanes of a node that only moves lanes or bits about. After promotion, they may be wider
    /// than its element type.
    pub(super) fn lanes_of(&self, n: Val<'g>) -> Option<Vals<'g>> {
        let (g, vt, [a, b, c]) = (self.g, n.vt(), n.first());
        let (count, lane_type) = (vt.lane_count(), vt.scalar());
        let undefined = || g.undef(lane_type);
        let exact = |lane: Val<'g>| lane.resize(Op::AnyExtend, lane_type);
        Some(match n.op() {
            Op::BuildVector => n.args(),
            Op::ScalarToVector => {
                (0..count).map(|index| if index == 0 { exact(a) } else { undefined() }).collect()
            }
            Op::ConcatVectors => n.args().into_iter().flat_map(Val::lanes).collect(),
            Op::ExtractSubvector => {
                a.lanes().skip(b.small()? as usize).take(count as usize).collect()
            }
            Op::InsertSubvector => {
                let (mut lanes, start): (Vals, _) = (a.lanes().collect(), c.small()? as usize);
                lanes.iter_mut().skip(start).zip(b.lanes()).for_each(|(lane, new)| *lane = new);
                lanes
            }
            Op::InsertVectorElt => (0..count)
                .map(|index| c.compare(Cond::Eq, c.like(index)).select(exact(b), a.lane(index)))
                .collect(),
            Op::VectorShuffle => {
                n.shuffle_mask()?.into_iter().map(|at| n.shuffled_lane(at)).collect()
            }
            Op::Bitcast => {
                let mut pieces = Vals::new();
                cut(a.bitcast(Vt::int(vt.bits())), count, &mut pieces);
                pieces.into_iter().map(|piece| piece.bitcast(lane_type)).collect()
            }
            _ => return None,
        })
    }

    pub(super) fn vector_result(&self, n: Val<'g>, action: TypeAction) -> Outcome<Form<'g>> {
        let (vt, starts, how): (_, &[u32], _) = match action {
            TypeAction::Split(half) => (half, &[0, half.lane_count()], "acts on each half"),
            TypeAction::Widen(wide) => (wide, &[0], "leaves the new lanes undefined"),
            TypeAction::Scalarize => (n.vt().scalar(), &[0], "acts on the one lane"),
            _ => return None,
        };
        let parts: Vals = match n.op() {
            Op::Load if is_packed(n) => return self.packed_load(n),
            Op::Load => self.load_parts(n, vt, starts)?,
            _ => {
                starts.iter().map(|&start| self.result_part(n, vt, start)).collect::<Option<_>>()?
            }
        };
        if is_lanewise(n.op()) && n.results().len() == 2 {
            let other = n.result(1 - n.value.result);
            let others: Vals = parts.iter().map(|part| part.result(other.value.result)).collect();
            // A folded part has no second result to take.
            parts.iter().all(|part| part.op() == n.op()).then_some(())?;
            self.replace(other, self.rejoin(other.vt(), &others));
        }
        let form =
            if let [low, high] = parts[..] { Form::Two([low, high]) } else { Form::One(parts[0]) };
        Some((form, how))
    }

    /// A vector of type `vt` from its halves, its one lane, or its widened form.
    fn rejoin(&self, vt: Vt, parts: &[Val<'g>]) -> Val<'g> {
        match parts {
            [lane] if !lane.vt().is_vector() => self.g.vector(vt, [*lane]),
            [wide] => self.g.vector(vt, wide.lanes().take(vt.lane_count() as usize)),
            _ => self.g.make(Op::ConcatVectors, vt, parts),
        }
    }

    fn result_part(&self, n: Val<'g>, vt: Vt, start: u32) -> Option<Val<'g>> {
        let (g, op, [a, b, c], count) = (self.g, n.op(), n.first(), vt.lane_count());
        let is_half = vt.is_vector() && count < n.vt().lane_count();
        let may_trap = matches!(op, Op::Sdiv | Op::Udiv | Op::Srem | Op::Urem);
        let lanes: Vals = match op {
            // The new lanes could hold a zero divisor.
            _ if may_trap && count > n.vt().lane_count() => self.unrolled(n)?,
            _ if is_lanewise(op) => return on_parts(n, vt, |arg| self.part(arg, start, vt)),
            Op::ConcatVectors if is_half && n.args().len().is_multiple_of(2) => {
                let parts = n.args();
                return Some(g.make(
                    op,
                    vt,
                    parts.chunks(parts.len() / 2).nth((start / count) as usize)?,
                ));
            }
            Op::ExtractSubvector if is_half || !vt.is_vector() => {
                let from = g.int(Vt::I32, b.small()? + start);
                let op = if is_half { op } else { Op::ExtractVectorElt };
                return Some(g.make(op, vt, &[a, from]));
            }
            Op::InsertVectorElt if vt.is_vector() && c.is_constant() => {
                let part = self.part(a, start, vt)?;
                return Some(match c.small()?.checked_sub(start).filter(|&at| at < count) {
                    Some(at) => g.make(op, vt, &[part, b, g.int(Vt::I32, at)]),
                    None => part,
                });
            }
            Op::Bitcast if is_half => {
                let halves = match self.action(a) {
                    TypeAction::Split(_) | TypeAction::Expand(_) => self.form(a)?,
                    _ => a.bitcast(Vt::int(a.vt().bits())).split(),
                };
                return Some(halves[(start / count) as usize].bitcast(vt));
            }
            Op::Bitcast if !vt.is_vector() => return Some(a.bitcast(vt)),
            _ => self.lanes_of(n)?,
        };
        let padding = g.undef(lanes.first()?.vt());
        let mut lanes = lanes.into_iter().chain(std::iter::repeat(padding)).skip(start as usize);
        match vt.is_vector() {
            true => Some(g.vector(vt, lanes.take(count as usize))),
            false => Some(lanes.next()?.resize(Op::AnyExtend, vt)),
        }
    }

    fn unrolled(&self, n: Val<'g>) -> Option<Vals<'g>> {
        let lane = |index| on_parts(n, n.vt().scalar(), |arg| Some(arg.lane(index)));
        (0..n.vt().lane_count()).map(lane).collect()
    }

    /// The address of the lanes of type `vt` from `start` on, and their access. `None` if they do
    /// not start on a byte.
    fn place(&self, n: Val<'g>, pointer: Val<'g>, vt: Vt, start: u32) -> Option<(Val<'g>, Access)> {
        let (memory, access) = (vt.with_element(n.memory_type()), n.access()?);
        let bytes = start * memory.lane_bits() / 8;
        let extension = access.extension.map(|(extension, _)| (extension, memory));
        let on_bytes = memory.lane_bits() % 8 == 0 || (memory.bits() % 8 == 0 && vt.is_vector());
        on_bytes
            .then(|| (pointer.offset(bytes), Access { extension, ..access.part(bytes, memory) }))
    }

    pub(super) fn packed_load(&self, n: Val<'g>) -> Outcome<Form<'g>> {
        let bits = self.g.load(Vt::int(n.vt().bits()), n.arg(0), n.arg(1), n.access()?);
        let results = [bits.bitcast(n.vt()), bits.result(1)];
        Some((Form::Replaced(results[..].into()), "reads its lanes as one integer"))
    }

    fn load_parts(&self, n: Val<'g>, vt: Vt, starts: &[u32]) -> Option<Vals<'g>> {
        let (g, own) = (self.g, n.vt().lane_count());
        let load = |vt: Vt, start: u32| {
            let (pointer, access) = self.place(n, n.arg(1), vt, start)?;
            Some(g.load(vt, n.arg(0), pointer, access))
        };
        // A wider load could read past the object, so a widened vector is read lane by lane.
        let widened = vt.lane_count() > own;
        let loads: Vals = match widened {
            true => (0..own).map(|start| load(vt.scalar(), start)).collect::<Option<_>>()?,
            false => starts.iter().map(|&start| load(vt, start)).collect::<Option<_>>()?,
        };
        let chains: Vals = loads.iter().map(|load| load.result(1)).collect();
        self.replace(n.result(1), g.token_factor(&chains));
        if !widened {
            return Some(loads);
        }
        let padding = (own..vt.lane_count()).map(|_| g.undef(vt.scalar()));
        Some([g.vector(vt, loads.into_iter().chain(padding))][..].into())
    }

    pub(super) fn vector_operand(&self, n: Val<'g>, index: usize) -> Outcome<Val<'g>> {
        let (g, op, vt, x) = (self.g, n.op(), n.vt(), n.arg(index));
        let (action, count) = (self.action(x), x.vt().lane_count());
        let [low, high] = self.form(x)?;
        let half = low.vt().lane_count();
        let is_split = matches!(action, TypeAction::Split(_));
        Some(match op {
            Op::ExtractVectorElt if action == TypeAction::Scalarize => {
                (low.resize(Op::AnyExtend, vt), "has nothing left to do")
            }
            Op::ExtractVectorElt if is_split && !n.arg(1).is_constant() => {
                let (at, size) = (n.arg(1), n.arg(1).like(half));
                let from = |part| g.make(op, vt, &[part, at & at.like(half - 1)]);
                let lane = at.compare(Cond::Ult, size).select(from(low), from(high));
                (lane, "reads both halves, and selects by the index")
            }
            Op::ExtractVectorElt | Op::ExtractSubvector
                if is_split && n.arg(1).small()? % half + vt.lane_count() <= half =>
            {
                let at = n.arg(1).small()?;
                let args = [if at < half { low } else { high }, g.int(Vt::I32, at % half)];
                (g.make(op, vt, &args), "reads the half that holds its lanes")
            }
            Op::ExtractVectorElt => (g.make(op, vt, &[low, n.arg(1)]), "reads the wider vector"),
            Op::Store if is_packed(n) => {
                let bits = x.bitcast(Vt::int(x.vt().bits()));
                (n.with_arg(index, bits), "writes its lanes as one integer")
            }
            Op::Store => {
                let store = |value: Val<'g>, start: u32| {
                    let (pointer, mut access) = self.place(n, n.arg(2), value.vt(), start)?;
                    let memory = value.vt().with_element(n.memory_type());
                    access.extension = Some((Extension::Truncate, memory));
                    Some(g.store(n.arg(0), value, pointer, access))
                };
                let stores: Option<Vals> = match action {
                    TypeAction::Split(_) => {
                        [store(low, 0), store(high, half)].into_iter().collect()
                    }
                    TypeAction::Scalarize => [store(low, 0)].into_iter().collect(),
                    _ => (0..count).map(|start| store(low.lane(start), start)).collect(),
                };
                (g.token_factor(&stores?), "writes each part with a store of its own")
            }
            Op::Bitcast => {
                let as_int = |part: Val<'g>| part.bitcast(Vt::int(part.vt().bits()));
                let bits = match action {
                    TypeAction::Split(_) => as_int(low).join(as_int(high)),
                    TypeAction::Scalarize => low,
                    _ => x.lanes().map(as_int).reduce(Val::join)?,
                };
                (bits.bitcast(vt), "joins the parts' bits")
            }
            _ if !vt.is_vector() || n.results().len() != 1 => return None,
            _ if is_lanewise(op) && is_split => {
                let part = vt.vector(half);
                let halves =
                    [0, half].map(|start| on_parts(n, part, |arg| self.part(arg, start, part)));
                (self.rejoin(vt, &[halves[0]?, halves[1]?]), "acts on each half")
            }
            _ if is_lanewise(op) => (g.vector(vt, self.unrolled(n)?), "acts on each lane"),
            _ => (g.vector(vt, self.lanes_of(n)?), "is rebuilt lane by lane"),
        })
    }
}

/// Whether a load or store moves lanes that share bytes.
pub(super) fn is_packed(n: Val) -> bool {
    let is_plain = n.access().is_some_and(|access| access.extension.is_none());
    is_plain && !n.memory_type().lane_bits().is_multiple_of(8)
}

/// Cuts an integer into `count` pieces, by halves where it can.
fn cut<'g>(whole: Val<'g>, count: u32, pieces: &mut Vals<'g>) {
    let bits = whole.bits() / count;
    if count.is_multiple_of(2) {
        whole.split().into_iter().for_each(|half| cut(half, count / 2, pieces));
    } else {
        pieces.extend((0..count).map(|at| (whole >> (at * bits)).to(Op::Truncate, Vt::int(bits))));
    }
}
