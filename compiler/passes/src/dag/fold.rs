//! The folds that happen as a node is made, so that it never exists: LLVM's `getNode`.

use lowerlens_ir::dag::{Detail, Flags, Int, Op, Vt};

use super::graph::{Graph, Val, Vals};
use super::semantics::{compare, compute};

/// Whether a commutative operation has a constant on the left only.
pub(super) fn belongs_on_the_right(op: Op, a: Val, b: Val) -> bool {
    let is_constant = |value: Val| match value.op() {
        Op::BuildVector => value.args().iter().all(|lane| lane.is_constant() || lane.is_undef()),
        op => matches!(op, Op::Constant | Op::ConstantFp),
    };
    op.is_commutative() && is_constant(a) && !is_constant(b)
}

pub(super) fn fold<'g>(
    g: &'g Graph,
    op: Op,
    flags: Flags,
    vt: Vt,
    args: &[Val<'g>],
) -> Option<Val<'g>> {
    match (op, args) {
        (Op::TokenFactor, _) => token_factor(g, args),
        (Op::BuildVector, _) => build_vector(g, vt, args),
        (Op::ConcatVectors, _) => concat(g, vt, args),
        (Op::ExtractVectorElt, &[vector, index]) => extract_lane(vt, vector, index),
        (Op::ExtractSubvector, &[vector, index]) => extract_subvector(vt, vector, index.small()?),
        (Op::InsertVectorElt, &[_, _, index]) if index.small() >= Some(vt.lane_count()) => {
            Some(g.undef(vt))
        }
        (Op::InsertVectorElt, &[vector, lane, _]) => (lane.op() == Op::Poison).then_some(vector),
        (Op::Select | Op::Vselect, &[cond, a, b]) => select(cond, a, b),
        (Op::Setcc, &[a, b, cond]) if a.vt().has_int_lanes() => {
            let cond = cond.as_cond()?;
            let holds = match a.constant().zip(b.constant()) {
                Some((a, b)) => compare(cond, &a, &b),
                None if a == b => cond.holds_when_equal(),
                None => return None,
            };
            Some(g.int(vt, u8::from(holds)))
        }
        (_, &[a]) => unary(op, flags, vt, a).or_else(|| constants(g, op, 0, vt, args)),
        (_, &[a, b]) => binary(op, vt, a, b).or_else(|| constants(g, op, 0, vt, args)),
        (Op::Fshl | Op::Fshr, _) => constants(g, op, 0, vt, args),
        _ => None,
    }
}

pub(super) fn fold_two<'g>(
    g: &'g Graph,
    op: Op,
    [first, second]: [Vt; 2],
    args: &[Val<'g>],
) -> Option<[Val<'g>; 2]> {
    match (op, args) {
        (Op::Saddo | Op::Uaddo | Op::Ssubo | Op::Usubo, &[a, b]) if b.is_zero() => {
            Some([a, g.int(second, 0)])
        }
        (Op::SmulLohi | Op::UmulLohi, _) => {
            Some([constants(g, op, 0, first, args)?, constants(g, op, 1, second, args)?])
        }
        _ => None,
    }
}

fn constants<'g>(g: &'g Graph, op: Op, index: u32, vt: Vt, args: &[Val<'g>]) -> Option<Val<'g>> {
    // LLVM leaves these to the combiner.
    let waits = matches!(op, Op::Scmp | Op::Ucmp | Op::BuildPair | Op::Bitcast | Op::Parity);
    if waits || !vt.has_int_lanes() {
        return None;
    }
    if vt.is_vector() {
        let is_table =
            |arg: &Val| arg.op() == Op::BuildVector && arg.args().iter().all(|v| v.is_constant());
        let lane = |lane: u32| {
            let at =
                |arg: &Val<'g>| arg.arg(lane as usize).resize(Op::AnyExtend, arg.vt().scalar());
            constants(g, op, index, vt.scalar(), &args.iter().map(at).collect::<Vals>())
        };
        args.iter().all(is_table).then_some(())?;
        return Some(g.vector(vt, (0..vt.lane_count()).map(lane).collect::<Option<Vals>>()?));
    }
    args.iter().all(|arg| arg.op() == Op::Constant).then_some(())?;
    let ints: Vec<Int> = args.iter().map(|arg| arg.constant()).collect::<Option<_>>()?;
    let op = match op {
        Op::CtlzZeroUndef => Op::Ctlz,
        Op::CttzZeroUndef => Op::Cttz,
        op => op,
    };
    Some(g.constant(compute(op, index, vt.bits(), &ints)?))
}

fn unary<'g>(op: Op, flags: Flags, vt: Vt, a: Val<'g>) -> Option<Val<'g>> {
    use Op::*;
    let (g, inner, x) = (a.g, a.op(), a.arg(0));
    Some(match (op, inner) {
        (SignExtend | ZeroExtend | AnyExtend | Truncate | Bitcast, _) if a.vt() == vt => a,
        (SignExtend | ZeroExtend | Abs, Undef | Poison) => g.int(vt, 0),
        (AnyExtend | Truncate | Bitcast | Bswap | ScalarToVector, Undef | Poison) => g.undef(vt),
        (SignExtend, SignExtend | ZeroExtend)
        | (ZeroExtend, ZeroExtend)
        | (AnyExtend, SignExtend | ZeroExtend | AnyExtend) => {
            g.flagged(inner, a.flags() & Flags::NNEG, vt, &[x])
        }
        (AnyExtend, Truncate) if x.vt() == vt => x,
        (ZeroExtend, Truncate) if x.vt() == vt && x.op() != And && x.fits_unsigned(a.bits()) => x,
        (SignExtend, Truncate) if x.vt() == vt && x.fits_signed(a.bits()) => x,
        (Truncate, Truncate) => x.to(Truncate, vt),
        (Truncate, SignExtend | ZeroExtend | AnyExtend) if x.bits() < vt.lane_bits() => {
            g.flagged(inner, a.flags() & Flags::NNEG, vt, &[x])
        }
        (Truncate, SignExtend | ZeroExtend | AnyExtend) => x.to(Truncate, vt),
        (Bitcast, Bitcast) => x.bitcast(vt),
        (Bitcast, Constant) if !vt.is_vector() && (1..=64).contains(&vt.bits()) => {
            g.leaf(ConstantFp, vt, Detail::Float(a.mask()?.saturated() as u64))
        }
        (Bitcast, ConstantFp) if vt.is_int() => match a.read(|node| node.detail.clone()) {
            Detail::Float(bits) => g.int(vt, bits),
            _ => return None,
        },
        (FpToBf16, Bf16ToFp) if x.vt() == vt => x,
        (Fneg, Fneg) => x,
        (Fabs, Fneg) => g.flagged(Fabs, flags, vt, &[x]),
        (Freeze, _) if a.is_well_defined() => a,
        (Ctpop, _) if vt.scalar() == Vt::I1 => a,
        (Ctlz | Cttz, _) if vt.scalar() == Vt::I1 => !a,
        _ => return None,
    })
}

fn binary<'g>(op: Op, vt: Vt, a: Val<'g>, b: Val<'g>) -> Option<Val<'g>> {
    use Op::*;
    let (g, boolean) = (a.g, vt.scalar() == Vt::I1);
    Some(match op {
        And | Mul if b.is_zero() => b,
        And if b.is_ones() => a,
        Or | Xor | Add | Sub | Ptradd | Rotl | Rotr if b.is_zero() => a,
        Add | Sub if boolean => a ^ b,
        Mul | Smax | Umin if boolean => a & b,
        Smin | Umax | Saddsat | Uaddsat if boolean => a | b,
        Ssubsat | Usubsat if boolean => a & !b,
        Shl | Srl | Sra if a.is_undef() => a.like(0),
        Shl | Srl | Sra if b.is_undef() => g.undef(vt),
        Shl | Srl | Sra if a.is_zero() || b.is_zero() => a,
        Shl | Srl | Sra if b.is_constant() && b.small().is_none_or(|by| by >= a.bits()) => {
            g.undef(vt)
        }
        Shl | Srl | Sra if boolean => a,
        SignExtendInreg | AssertSext | AssertZext if b.as_type()?.scalar() == vt.scalar() => a,
        SignExtendInreg if a.is_undef() => a.like(0),
        SignExtendInreg => a.like(a.constant()?.extract(0, b.as_type()?.lane_bits()).signed()),
        ExtractElement if a.op() == BuildPair => a.arg(b.small()? as usize),
        _ if !a.is_undef() && !b.is_undef() => return None,
        Add | Ptradd | Sub | Xor | Mul | And | Or if a.op() == Poison => a,
        Add | Sub | Xor | Mul | And | Or if b.op() == Poison => b,
        Xor if a == b => a.like(0),
        Add | Sub | Xor | Ptradd => g.undef(vt),
        Sdiv | Udiv | Srem | Urem if b.is_undef() => g.undef(vt),
        Mul | And | Ssubsat | Usubsat | Sdiv | Udiv | Srem | Urem => a.like(0),
        Or | Saddsat | Uaddsat => a.like(-1),
        _ => return None,
    })
}

fn select<'g>(cond: Val<'g>, a: Val<'g>, b: Val<'g>) -> Option<Val<'g>> {
    Some(match cond.constant() {
        _ if cond.is_undef() && a.is_constant() => a,
        _ if cond.is_undef() || a.is_undef() => b,
        _ if b.is_undef() || a == b => a,
        Some(cond) if cond.is_zero() => b,
        Some(_) => a,
        None => return None,
    })
}

fn token_factor<'g>(g: &'g Graph, chains: &[Val<'g>]) -> Option<Val<'g>> {
    match *chains {
        [] => Some(g.entry()),
        [only] => Some(only),
        [a, b] if a == g.entry() => Some(b),
        [a, b] if b == g.entry() || a == b => Some(a),
        _ => None,
    }
}

/// The vector from which `parts` take all the lanes, in order, by `op`.
fn taken_in_order<'g>(op: Op, vt: Vt, parts: &[Val<'g>]) -> Option<Val<'g>> {
    let source = parts.first()?.arg(0);
    let step = vt.lane_count() / parts.len() as u32;
    let in_place = |(index, part): (u32, &Val<'g>)| part.by(op) == Some((source, index * step));
    (source.vt() == vt && (0..).zip(parts).all(in_place)).then_some(source)
}

fn build_vector<'g>(g: &'g Graph, vt: Vt, lanes: &[Val<'g>]) -> Option<Val<'g>> {
    match lanes.iter().all(|lane| lane.is_undef()) {
        true => Some(g.undef(vt)),
        false => taken_in_order(Op::ExtractVectorElt, vt, lanes),
    }
}

fn concat<'g>(g: &'g Graph, vt: Vt, parts: &[Val<'g>]) -> Option<Val<'g>> {
    if let [only] = *parts {
        return Some(only);
    }
    if !parts.iter().all(|part| part.is_undef() || part.op() == Op::BuildVector) {
        return taken_in_order(Op::ExtractSubvector, vt, parts);
    }
    let lanes = parts.iter().flat_map(|part| match part.is_undef() {
        true => part.lanes().collect(),
        false => part.args(),
    });
    let lanes: Vals = lanes.collect();
    // After promotion, some lanes are given by integers wider than they are.
    let widest = lanes.iter().map(|lane| lane.vt()).max_by_key(|vt| vt.bits())?;
    let widen = |lane: Val<'g>| match lane.is_undef() {
        true => g.undef(widest),
        false => lane.resize(Op::ZeroExtend, widest),
    };
    Some(g.vector(vt, lanes.into_iter().map(widen)))
}

fn extract_lane<'g>(vt: Vt, mut vector: Val<'g>, index: Val<'g>) -> Option<Val<'g>> {
    let g = vector.g;
    if vector.is_undef() || index.is_undef() || index.small() >= Some(vector.vt().lane_count()) {
        return Some(g.undef(vt));
    }
    let (at, start) = (index.small()?, vector);
    for _ in 0..2 * vector.vt().lane_count() {
        let Some([below, lane, place]) = vector.of(Op::InsertVectorElt) else { break };
        match place.small() {
            Some(place) if place == at => return Some(lane.resize(Op::SignExtend, vt)),
            Some(_) => vector = below,
            None => break,
        }
    }
    let from = |vector, at: u32| g.make(Op::ExtractVectorElt, vt, &[vector, g.int(Vt::I32, at)]);
    match vector.op() {
        Op::BuildVector => Some(vector.arg(at as usize).resize(Op::AnyExtend, vt)),
        Op::ConcatVectors => {
            let lanes = vector.arg(0).vt().lane_count();
            Some(from(vector.arg((at / lanes) as usize), at % lanes))
        }
        Op::ExtractSubvector if vector.vt().lane_count() == 1 => {
            Some(from(vector.arg(0), vector.arg(1).small()?))
        }
        _ if vector.is_undef() => Some(g.undef(vt)),
        _ => (vector != start)
            .then(|| g.node(Op::ExtractVectorElt, &[vt], &[vector, index], Detail::None)),
    }
}

fn extract_subvector(vt: Vt, vector: Val<'_>, at: u32) -> Option<Val<'_>> {
    match vector.op() {
        _ if vector.vt() == vt => Some(vector),
        Op::Undef | Op::Poison => Some(vector.g.undef(vt)),
        Op::ConcatVectors if vector.arg(0).vt() == vt => {
            Some(vector.arg((at / vt.lane_count()) as usize))
        }
        Op::InsertSubvector if vector.arg(1).vt() == vt && vector.arg(2).small() == Some(at) => {
            Some(vector.arg(1))
        }
        _ => None,
    }
}
