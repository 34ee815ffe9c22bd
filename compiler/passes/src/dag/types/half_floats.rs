//! 16-bit floats on the GPUs that have no 16-bit registers: they are computed as `f32`, and meet
//! the integer rules wherever their bits are needed.

use lowerlens_ir::dag::{Element, Op, Vt};

use super::{Legalizer, Outcome};
use crate::dag::graph::{Val, Vals};

/// From the bits of a 16-bit float of type `vt` to an `f32`.
pub(super) fn from_bits(bits: Val<'_>, vt: Vt) -> Val<'_> {
    bits.to(if vt.element == Element::Bf16 { Op::Bf16ToFp } else { Op::Fp16ToFp }, Vt::F32)
}

/// From any float to the bits of the nearest one of type `vt`.
pub(super) fn to_bits(float: Val<'_>, vt: Vt) -> Val<'_> {
    float.to(if vt.element == Element::Bf16 { Op::FpToBf16 } else { Op::FpToFp16 }, Vt::I16)
}

impl<'g> Legalizer<'g> {
    /// The operands of `n`, with its 16-bit floats as `f32`.
    fn float_operands(&self, n: Val<'g>) -> Option<Vals<'g>> {
        let widen = |arg: Val<'g>| if arg.vt().has_int_lanes() { Some(arg) } else { self.any(arg) };
        n.args().into_iter().map(widen).collect()
    }

    pub(super) fn promote_float(&self, n: Val<'g>) -> Outcome<Val<'g>> {
        let (vt, a) = (n.vt(), n.arg(0));
        let bits = match n.op() {
            Op::Bitcast => a.bitcast(Vt::I16),
            Op::FpRound => to_bits(a, vt),
            Op::SintToFp | Op::UintToFp => to_bits(a.to(n.op(), Vt::F32), vt),
            Op::Load | Op::AtomicLoad => {
                let load = n.remake(&[Vt::I16, Vt::CHAIN], &n.args());
                self.replace(n.result(1), load.result(1));
                load
            }
            _ if n.results().len() != 1 || n.args().iter().any(|v| v.vt().is_vector()) => {
                return None;
            }
            _ => return Some((n.remake(&[Vt::F32], &self.float_operands(n)?), "is done in it")),
        };
        Some((from_bits(bits, vt), "converts from the 16 bits"))
    }

    pub(super) fn promoted_float_operand(&self, n: Val<'g>, index: usize) -> Outcome<Val<'g>> {
        let (x, wide) = (n.arg(index), self.any(n.arg(index))?);
        Some(match n.op() {
            Op::Bitcast => (to_bits(wide, x.vt()).bitcast(n.vt()), "converts back to 16 bits"),
            Op::Store | Op::AtomicStore => {
                (n.with_arg(index, to_bits(wide, x.vt())), "converts back to 16 bits")
            }
            Op::FpExtend if n.vt() == Vt::F32 => (wide, "has nothing left to do"),
            Op::BuildVector | Op::CopyToReg => return None,
            _ => (n.with_args(&self.float_operands(n)?), "reads the wider value"),
        })
    }
}
