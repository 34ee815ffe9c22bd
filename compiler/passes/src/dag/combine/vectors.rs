//! Nodes that move lanes about.

use lowerlens_ir::dag::Op::*;
use lowerlens_ir::dag::{Level, Vt};

use super::{Combiner, Rule, refold, rule};
use crate::dag::graph::{Val, Vals};

pub(super) const RULES: &[Rule] = &[
    // extract_vector_elt (BUILD_VECTOR x, y), 1
    // -> y
    rule(&[ExtractVectorElt], "a lane that was just put in a vector is read directly", refold),
    // concat_vectors (BUILD_VECTOR a, b), (BUILD_VECTOR c, d)
    // -> BUILD_VECTOR a, b, c, d
    rule(&[BuildVector, ConcatVectors, ExtractSubvector], "`{op}` folds with its operands", refold),
    // insert_vector_elt (insert_vector_elt undef, x, 0), y, 1
    // -> BUILD_VECTOR x, y
    rule(&[InsertVectorElt], "insertions that give every lane become a `BUILD_VECTOR`", insertions),
    // extract_subvector (BUILD_VECTOR a, b, c, d), 2
    // -> BUILD_VECTOR c, d
    rule(&[ExtractSubvector], "part of a `BUILD_VECTOR` is built directly", |_, n| {
        let (whole, start) =
            n.by(ExtractSubvector).filter(|(whole, _)| whole.op() == BuildVector)?;
        let lanes = whole.args().into_iter().skip(start as usize);
        Some(n.g.vector(n.vt(), lanes.take(n.vt().lane_count() as usize)))
    }),
    // extract_subvector (bitcast v4i32 v to v16i8), 8
    // -> bitcast (extract_vector_elt v, 2)
    rule(&[ExtractSubvector], "part of a cast vector is cast alone", |_, n| {
        let (cast, start) = n.by(ExtractSubvector)?;
        let [source] = cast.of(Bitcast).filter(|[source]| source.vt().is_vector())?;
        let (offset, size, bits) = (start * n.bits(), n.vt().bits(), source.bits().max(1));
        let at = n.g.int(Vt::I32, offset / bits);
        let part = match size / bits {
            _ if offset % bits != 0 || size % bits != 0 => return None,
            1 => source.lane(offset / bits),
            lanes => n.g.make(ExtractSubvector, source.vt().vector(lanes), &[source, at]),
        };
        n.g.gpu.is_legal(part.vt()).then(|| part.bitcast(n.vt()))
    }),
    // extract_vector_elt (extract_subvector v, 2), 1
    // -> extract_vector_elt v, 3
    rule(&[ExtractVectorElt], "a lane of a part is read from the whole vector", |_, n| {
        let (part, index) =
            n.by(ExtractVectorElt).filter(|(part, _)| part.vt().scalar() == n.vt())?;
        let (whole, start) = part.by(ExtractSubvector)?;
        Some(whole.lane(start + index))
    }),
    // extract_vector_elt (vector_shuffle<3,0> v, w), 0
    // -> extract_vector_elt w, 1
    rule(&[ExtractVectorElt], "a lane of a shuffle is read from its source", |_, n| {
        let (shuffle, index) = n.by(ExtractVectorElt)?;
        let source = *shuffle.shuffle_mask()?.get(index as usize)?;
        (shuffle.vt().scalar() == n.vt()).then(|| shuffle.shuffled_lane(source))
    }),
    // extract_vector_elt (bitcast i64 x), 0
    // -> truncate x
    rule(&[ExtractVectorElt], "the low lane of a cast integer is a truncation", |c, n| {
        let (cast, _) = n.by(ExtractVectorElt).filter(|&(_, index)| index == 0)?;
        let [whole] = cast.of(Bitcast).filter(|[whole]| whole.vt().is_int() && n.vt().is_int())?;
        let is_free = cast.has_one_use() && (c.level < Level::AfterOperations || c.g.replaying());
        (is_free && n.bits() == cast.bits()).then(|| whole.to(Truncate, n.vt()))
    }),
    // extract_vector_elt (add v, w), 1
    // -> add (extract_vector_elt v, 1), (extract_vector_elt w, 1)
    rule(&[ExtractVectorElt], "only the lane that is read is computed", |c, n| {
        let (vector, index) = n.by(ExtractVectorElt).filter(|_| c.before_legalization())?;
        let op = vector.op();
        let is_cheap =
            matches!(op, Add | Fadd | Fsub | Fmul | Smin | Smax | Umin | Umax | Fminnum | Fmaxnum);
        let lane = |operand| vector.arg(operand).lane(index);
        (is_cheap && vector.has_one_use() && vector.vt().scalar() == n.vt())
            .then(|| lane(0).binary_with(op, vector.flags(), lane(1)))
    }),
    // vector_shuffle<3,0> (BUILD_VECTOR a, b), (BUILD_VECTOR c, d)
    // -> BUILD_VECTOR d, a
    rule(&[VectorShuffle], "a shuffle of known lanes becomes a `BUILD_VECTOR`", |_, n| {
        let is_known = |source: Val| source.is_undef() || source.op() == BuildVector;
        let lanes = n.shuffle_mask()?.into_iter().map(|source| n.shuffled_lane(source));
        n.first::<2>().into_iter().all(is_known).then(|| n.g.vector(n.vt(), lanes))
    }),
    // vector_shuffle<1,1> (insert_vector_elt v, x, 1), w
    // -> BUILD_VECTOR x, x
    rule(&[VectorShuffle], "a splat of an inserted lane becomes a `BUILD_VECTOR`", |_, n| {
        let ([_, lane, index], mask) = (n.arg(0).of(InsertVectorElt)?, n.shuffle_mask()?);
        let is_splat = mask.iter().all(|&source| source.is_none() || source == index.small());
        (is_splat && index.is_constant()).then(|| n.g.vector(n.vt(), mask.iter().map(|_| lane)))
    }),
    // vector_shuffle<2,3,4,5> (concat_vectors a, b), (concat_vectors c, d)
    // -> concat_vectors b, c
    rule(&[VectorShuffle], "a shuffle of whole parts becomes `concat_vectors`", whole_parts),
    // concat_vectors (concat_vectors a, b), (concat_vectors c, d)
    // -> concat_vectors a, b, c, d
    rule(&[ConcatVectors], "nested `concat_vectors` become one", |_, n| {
        let parts = n.args();
        let piece = parts.iter().find(|part| part.op() == ConcatVectors)?.arg(0).vt();
        let pieces = |part: Val<'_>| match part.op() {
            ConcatVectors if part.arg(0).vt() == piece => Some(part.args().len()),
            _ => part.is_undef().then(|| (part.vt().lane_count() / piece.lane_count()) as usize),
        };
        let mut all = Vals::new();
        for part in parts {
            let piece = |index| if part.is_undef() { n.g.undef(piece) } else { part.arg(index) };
            all.extend((0..pieces(part)?).map(piece));
        }
        Some(n.g.make(ConcatVectors, n.vt(), &all))
    }),
    // concat_vectors (bitcast x), (bitcast y)
    // -> bitcast (BUILD_VECTOR x, y)
    rule(&[ConcatVectors], "joined casts of scalars become one cast of a vector", |c, n| {
        let parts = (!c.g.gpu.is_legal(n.arg(0).vt())).then(|| n.args())?;
        let scalar = parts.iter().find_map(|part| part.of::<1>(Bitcast))?[0].vt();
        let lane = |part: &Val<'_>| match part.of(Bitcast) {
            Some([source]) if source.vt() == scalar && !scalar.is_vector() => Some(source.value),
            _ => part.is_undef().then(|| n.g.undef(scalar).value),
        };
        let lanes: Vals =
            parts.iter().map(|part| Some(n.g.val(lane(part)?))).collect::<Option<_>>()?;
        Some(n.g.vector(scalar.vector(lanes.len() as u32), lanes).bitcast(n.vt()))
    }),
    // zero_extend_vector_inreg (concat_vectors v, w)
    // -> zero_extend v
    rule(
        &[ZeroExtendVectorInreg],
        "an extension of a vector's first part is a plain one",
        |_, n| {
            let [part] = n.arg(0).of(ConcatVectors)?;
            (part.vt().lanes == n.vt().lanes).then(|| part.to(ZeroExtend, n.vt()))
        },
    ),
];

fn insertions<'g>(_: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    let mut lanes = vec![None; n.vt().lane_count() as usize];
    let (mut vector, lane_type) = (n, n.arg(1).vt());
    for _ in 0..2 * lanes.len() {
        let Some([below, lane, index]) = vector.of(InsertVectorElt) else { break };
        (lane.vt() == lane_type && (vector == n || vector.has_one_use())).then_some(())?;
        lanes.get_mut(index.small()? as usize)?.get_or_insert(lane);
        vector = below;
    }
    let rest = |index: usize| match vector.op() {
        Undef | Poison => Some(n.g.undef(lane_type)),
        BuildVector if vector.has_one_use() => {
            Some(vector.arg(index)).filter(|v| v.vt() == lane_type)
        }
        _ => None,
    };
    let lanes = lanes.into_iter().enumerate().map(|(index, lane)| lane.or_else(|| rest(index)));
    Some(n.g.vector(n.vt(), lanes.collect::<Option<Vals>>()?))
}

fn whole_parts<'g>(_: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    let ([a, b], mask) = (n.first(), n.shuffle_mask()?);
    let part = a.of::<1>(ConcatVectors)?[0].vt();
    let size = part.lane_count();
    let mut parts = a.args();
    parts.extend(
        b.of(ConcatVectors)
            .filter(|[first]| first.vt() == part)
            .map_or_else(Vals::new, |_| b.args()),
    );
    let pick = |lanes: &[Option<u32>]| {
        let Some(first) = lanes.iter().flatten().next() else { return Some(n.g.undef(part)) };
        let start = first / size * size;
        let in_order = (start..).zip(lanes).all(|(own, lane)| lane.is_none_or(|lane| lane == own));
        parts.get((first / size) as usize).copied().filter(|_| in_order)
    };
    let picked: Vals = mask.chunks(size as usize).map(pick).collect::<Option<_>>()?;
    Some(n.g.make(ConcatVectors, n.vt(), &picked))
}
