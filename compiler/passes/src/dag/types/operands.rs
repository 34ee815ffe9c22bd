//! Nodes whose results are legal, but that use a promoted or an expanded integer.

use lowerlens_ir::dag::{Access, Cond, Extension, Op, Vt};

use super::vectors::is_packed;
use super::{Legalizer, Outcome};
use crate::dag::combine::simplify_comparison;
use crate::dag::graph::{Val, Vals};

impl<'g> Legalizer<'g> {
    pub(super) fn promoted_operand(&self, n: Val<'g>, index: usize) -> Outcome<Val<'g>> {
        use Op::*;
        let (g, op, vt, x) = (self.g, n.op(), n.vt(), n.arg(index));
        let wide = self.any(x)?;
        Some(match op {
            AnyExtend | Truncate => (wide.resize(AnyExtend, vt), "ignores the new high bits"),
            ZeroExtend => {
                let masked = wide.resize(AnyExtend, vt).zero_extend_inreg(x.bits());
                (masked, "becomes a mask of the old bits")
            }
            SignExtend => {
                let extended = wide.resize(AnyExtend, vt).sign_extend_inreg(x.bits());
                (extended, "extends from the old width inside the register")
            }
            Setcc | SelectCc | Scmp | Ucmp => {
                let mut args = n.args();
                let signed = op == Scmp || args.last()?.as_cond().is_some_and(Cond::is_signed);
                [args[0], args[1]] = match signed {
                    true => [self.extended(args[0], true)?, self.extended(args[1], true)?],
                    false => self.in_unsigned_order(args[0], args[1])?,
                };
                (n.with_args(&args), "extends both sides first")
            }
            Store if x.vt().is_vector() && is_packed(n) => self.vector_operand(n, index)?,
            Store if index == 1 => {
                let extension = Some((Extension::Truncate, n.memory_type()));
                let store = g.store(n.arg(0), wide, n.arg(2), Access { extension, ..n.access()? });
                (store, "writes only the old bytes")
            }
            AtomicStore => (n.with_arg(index, wide), "writes only the old bytes"),
            BuildVector => {
                let lanes: Vals = n.args().iter().map(|&v| self.any(v)).collect::<Option<_>>()?;
                (n.with_args(&lanes), "drops each lane's new high bits")
            }
            InsertVectorElt | ScalarToVector if index < 2 => {
                (n.with_arg(index, wide), "drops the lane's new high bits")
            }
            ExtractVectorElt if index == 0 => {
                let lane = g.make(op, wide.vt().scalar(), &[wide, n.arg(1)]);
                (lane.resize(AnyExtend, vt), "reads a wider lane")
            }
            InsertVectorElt | ExtractVectorElt => {
                (n.with_arg(index, x.resize(ZeroExtend, Vt::I32)), "zero-extends the index")
            }
            Shl | Srl | Sra | Rotl | Rotr | Fshl | Fshr | Sshlsat | Ushlsat | UintToFp
            | Fp16ToFp | Bf16ToFp => {
                (n.with_arg(index, self.extended(x, false)?), "clears the new high bits first")
            }
            ExtractElement => {
                ((wide >> (n.arg(1).small()? * n.bits())).to(Truncate, vt), "shifts its half down")
            }
            BuildPair => {
                let joined = self.extended(n.arg(0), false)? | (self.any(n.arg(1))? << x.bits());
                (joined, "joins its halves with a shift")
            }
            Bitcast if vt.is_vector() && !x.vt().is_vector() => {
                let padded = vt.vector(wide.bits() / vt.lane_bits().max(1));
                let lanes = match padded.bits() == wide.bits() && g.gpu.is_legal(padded) {
                    true => {
                        g.make(ExtractSubvector, vt, &[wide.bitcast(padded), g.int(Vt::I32, 0)])
                    }
                    false => g.vector(vt, self.lanes_of(n)?),
                };
                (lanes, "takes its lanes from the low bits")
            }
            Bitcast | ConcatVectors | ExtractSubvector if x.vt().is_vector() => {
                self.vector_operand(n, index)?
            }
            op if op.name().starts_with("llvm.amdgcn.swmmac.") => {
                (n.with_arg(index, x.to(AnyExtend, Vt::I32)), "takes its index in 32 bits")
            }
            op if op == SintToFp || op.name() == "fldexp" => {
                (n.with_arg(index, self.extended(x, true)?), "sign-extends its operand first")
            }
            _ => return None,
        })
    }

    pub(super) fn expanded_operand(&self, n: Val<'g>, index: usize) -> Outcome<Val<'g>> {
        use Op::*;
        let (g, vt) = (self.g, n.vt());
        let [low, high] = self.halves(n.arg(index))?;
        Some(match n.op() {
            Truncate => (low.to(Truncate, vt), "needs only the low one"),
            ExtractElement => (if n.arg(1).is_zero() { low } else { high }, "takes one of them"),
            Shl | Srl | Sra | Rotl | Rotr | Fshl | Fshr => {
                (n.with_arg(index, low), "needs only the amount's low half")
            }
            InsertVectorElt | ExtractVectorElt if index == n.args().len() - 1 => {
                (n.with_arg(index, low), "needs only the index's low half")
            }
            Setcc => self.compare_halves(n.arg(0), n.arg(2).as_cond()?, n.arg(1))?,
            SelectCc => {
                let (condition, how) =
                    self.compare_halves(n.arg(0), n.arg(4).as_cond()?, n.arg(1))?;
                let [a, b, cond] = match condition.of(Setcc) {
                    Some(parts) => parts,
                    None => [condition, condition.like(0), g.cond(Cond::Ne)],
                };
                (n.with_args(&[a, b, n.arg(2), n.arg(3), cond]), how)
            }
            Scmp | Ucmp => crate::dag::expansions::in_simpler_operations(n)?,
            Bitcast if vt.is_vector() => {
                let pair = low.vt().vector(2);
                let lanes = match g.gpu.is_legal(pair) {
                    true => g.vector(pair, [low, high]).bitcast(vt),
                    false => g.vector(vt, self.lanes_of(n)?),
                };
                (lanes, "builds the vector from them")
            }
            Store if index == 1 => self.store_halves(n, [low, high])?,
            _ => return None,
        })
    }

    fn compare_halves(&self, a: Val<'g>, cond: Cond, b: Val<'g>) -> Outcome<Val<'g>> {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a)?, self.halves(b)?);
        if cond.is_equality() && b.is_ones() {
            return Some(((a_low & a_high).compare(cond, b_low), "tests the `and` of both"));
        }
        if cond.is_equality() {
            let difference = (a_low ^ b_low) | (a_high ^ b_high);
            return Some((difference.compare(cond, a_low.like(0)), "tests whether either differs"));
        }
        if (cond == Cond::Lt && b.is_zero()) || (cond == Cond::Gt && b.is_ones()) {
            return Some((a_high.compare(cond, b_high), "finds the sign in the high one"));
        }
        let simplest = |a: Val<'g>, cond, b| {
            let plain = a.compare(cond, b);
            if self.g.gpu.is_legal(a.vt()) { simplify_comparison(plain) } else { plain }
        };
        let (low, high) = (simplest(a_low, cond.unsigned(), b_low), simplest(a_high, cond, b_high));
        let high_decides = match cond.holds_when_equal() {
            true => high.is_zero(),
            false => high.is_one() || low.is_zero(),
        };
        Some(match () {
            _ if high_decides => (high, "is decided by the high ones"),
            _ if a_high == b_high => (low, "is decided by the low ones"),
            _ => {
                let tie = simplest(a_high, Cond::Eq, b_high);
                (tie.select(low, high), "compares the high ones, and the low ones on a tie")
            }
        })
    }

    fn store_halves(&self, n: Val<'g>, [low, high]: [Val<'g>; 2]) -> Outcome<Val<'g>> {
        let (g, [chain, _, pointer], access) = (self.g, n.first(), n.access()?);
        let (half, memory) = (low.vt(), n.memory_type());
        if memory.bits() <= half.bits() {
            return Some((g.store(chain, low, pointer, access), "writes only the low one"));
        }
        let (bytes, rest) = (half.bits() / 8, Vt::int(memory.bits() - half.bits()));
        let upper =
            Access { extension: Some((Extension::Truncate, rest)), ..access.part(bytes, rest) };
        let low = g.store(chain, low, pointer, access.part(0, half));
        let high = g.store(chain, high, pointer.offset(bytes), upper);
        Some((g.token_factor(&[low, high]), "writes each with a store of its own"))
    }
}
