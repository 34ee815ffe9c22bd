//! Results that move to a wider integer, in which the new high bits are arbitrary.

use lowerlens_ir::dag::{Access, Cond, Detail, Extension, Int, Op, Vt};

use super::half_floats::to_bits;
use super::vectors::is_packed;
use super::{Form, Legalizer, Outcome};
use crate::dag::expansions;
use crate::dag::gpu::TypeAction;
use crate::dag::graph::{Val, Vals};
use crate::dag::semantics::is_signed;

impl<'g> Legalizer<'g> {
    pub(super) fn promote(&self, n: Val<'g>, wide: Vt) -> Outcome<Form<'g>> {
        if matches!(n.op(), Op::Rotl | Op::Rotr) {
            let how = "becomes two shifts, since the bits must wrap at the old width";
            return Some((Form::Replaced([expansions::rotate(n)][..].into()), how));
        }
        if n.op() == Op::Load && wide.is_vector() && is_packed(n) {
            return self.packed_load(n);
        }
        let (value, how) = self
            .promote_arithmetic(n, wide)
            .or_else(|| self.promote_bit_counts(n, wide))
            .or_else(|| self.promote_checked(n, wide))
            .or_else(|| self.promote_conversion(n, wide))
            .or_else(|| self.promote_memory(n, wide))?;
        Some((Form::One(value), how))
    }

    /// Both operands, extended as `n` reads them.
    fn both_extended(&self, n: Val<'g>) -> Option<[Val<'g>; 2]> {
        let signed = is_signed(n.op());
        Some([self.extended(n.arg(0), signed)?, self.extended(n.arg(1), signed)?])
    }

    /// Two operands that keep their unsigned order. Either extension does that, so those that
    /// already fill their high bits with the sign need nothing.
    pub(super) fn in_unsigned_order(&self, a: Val<'g>, b: Val<'g>) -> Option<[Val<'g>; 2]> {
        let wide = [self.any(a)?, self.any(b)?];
        if wide.iter().all(|wide| wide.fits_signed(a.bits())) {
            return Some(wide);
        }
        Some([self.extended(a, false)?, self.extended(b, false)?])
    }

    fn promote_arithmetic(&self, n: Val<'g>, wide: Vt) -> Outcome<Val<'g>> {
        use Op::*;
        let (g, op, [a, b, c]) = (self.g, n.op(), n.first());
        Some(match op {
            Add | Sub | Mul | And | Or | Xor | Ptradd => {
                (self.any(a)?.binary(op, self.any(b)?), "ignores the new high bits")
            }
            Sdiv | Srem | Smin | Smax | Abds => {
                let [a, b] = self.both_extended(n)?;
                (a.binary(op, b), "sign-extends its operands first")
            }
            Udiv | Urem | Abdu => {
                let [a, b] = self.both_extended(n)?;
                (a.binary(op, b), "zero-extends its operands first")
            }
            Umin | Umax | Usubsat => {
                let [a, b] = self.in_unsigned_order(a, b)?;
                (a.binary(op, b), "extends its operands first, which keeps their order")
            }
            Mulhs | Mulhu => {
                let double = wide.with_element(Vt::int(2 * n.bits()));
                let extension = if op == Mulhs { SignExtend } else { ZeroExtend };
                let high = (a.to(extension, double) * b.to(extension, double)) >> n.bits();
                (high.resize(AnyExtend, wide), "takes the high half of a full product")
            }
            Shl => (self.any(a)? << self.extended(b, false)?, "ignores the new high bits"),
            Srl | Sra => {
                let shifted = self.extended(a, op == Sra)?.binary(op, self.extended(b, false)?);
                (shifted, "first extends the value, since its high bits move down")
            }
            Fshl | Fshr => self.promote_funnel_shift(n, wide)?,
            Abs if !g.gpu.supports(Abs, wide) && !g.gpu.has(Smax, wide) && !wide.is_vector() => {
                (expansions::abs(a.unary(Freeze)).to(AnyExtend, wide), "flips and adds the sign")
            }
            Abs => (self.extended(a, true)?.unary(Abs), "sign-extends its operand first"),
            Scmp | Ucmp => (g.make(op, wide, &[a, b]), "gives -1, 0 or 1 in the wider type"),
            Select | Vselect => (a.select(self.any(b)?, self.any(c)?), "picks among wider values"),
            SelectCc => {
                let args = [a, b, self.any(c)?, self.any(n.arg(3))?, n.arg(4)];
                (g.make(op, wide, &args), "picks among wider values")
            }
            Freeze => (self.any(a)?.unary(op), "ignores the new high bits"),
            Smulfix | Umulfix => {
                let [a, b] = self.both_extended(n)?;
                (g.make(op, wide, &[a, b, c]), "extends its operands first")
            }
            Smulfixsat | Umulfixsat => {
                let ([a, b], spare) = (self.both_extended(n)?, wide.lane_bits() - n.bits());
                let product = g.make(op, wide, &[a << spare, b, c]);
                let back = product.shift(if is_signed(op) { Sra } else { Srl }, spare);
                (back, "works in the top bits, so that it saturates at the old width")
            }
            _ => return None,
        })
    }

    fn promote_funnel_shift(&self, n: Val<'g>, wide: Vt) -> Outcome<Val<'g>> {
        let (op, bits, spare) = (n.op(), n.bits(), wide.lane_bits() - n.bits());
        let (high, low) = (self.any(n.arg(0))?, self.any(n.arg(1))?);
        let amount = self.extended(n.arg(2), false)?;
        let amount = amount.binary(Op::Urem, amount.like(bits));
        if spare >= bits && !amount.is_constant() && !self.g.gpu.supports(op, wide) {
            let both = (high << high.like(bits)) | low.zero_extend_inreg(bits);
            let shifted =
                if op == Op::Fshr { both >> amount } else { (both << amount) >> both.like(bits) };
            return Some((shifted, "shifts both operands side by side in one register"));
        }
        let offset = amount.like(spare);
        let amount = if op == Op::Fshr { amount + offset } else { amount };
        let shifted = self.g.make(op, wide, &[high, low << offset, amount]);
        Some((shifted, "moves its low operand up to meet the high one"))
    }

    fn promote_bit_counts(&self, n: Val<'g>, wide: Vt) -> Outcome<Val<'g>> {
        use Op::*;
        let (op, a, spare) = (n.op(), n.arg(0), wide.lane_bits() - n.bits());
        Some(match op {
            // AMDGPU counts in 32 bits whatever the next legal type is.
            Ctlz | CtlzZeroUndef if matches!(n.vt(), Vt::I8 | Vt::I16) => {
                let spare = 32 - n.bits();
                let count = match op {
                    Ctlz => a.to(ZeroExtend, Vt::I32).unary(op) - self.g.int(Vt::I32, spare),
                    _ => (a.to(AnyExtend, Vt::I32) << spare).unary(op),
                };
                (count.resize(AnyExtend, wide), "counts in 32 bits, without the new zeros")
            }
            Ctlz => {
                let count = self.extended(a, false)?.unary(op);
                (count - count.like(spare), "subtracts the new zeros from its count")
            }
            CtlzZeroUndef => {
                ((self.any(a)? << spare).unary(op), "first moves the value to the top")
            }
            Cttz => {
                let stop = self.g.int(wide, Int::bit(wide.lane_bits(), n.bits()).unsigned());
                let count = (self.any(a)? | stop).unary(CttzZeroUndef);
                (count, "sets the bit above the value, at which the count stops")
            }
            CttzZeroUndef => (self.any(a)?.unary(op), "ignores the new high bits"),
            Ctpop | Parity => (self.extended(a, false)?.unary(op), "clears the new bits first"),
            Bswap | Bitreverse => (
                self.any(a)?.unary(op) >> spare,
                "reverses the whole wider value and shifts it back down",
            ),
            _ => return None,
        })
    }

    /// Operations that report or clamp an overflow.
    fn promote_checked(&self, n: Val<'g>, wide: Vt) -> Outcome<Val<'g>> {
        use Op::*;
        let (g, op, bits) = (self.g, n.op(), n.bits());
        let (signed, spare) = (is_signed(op), wide.lane_bits() - bits);
        let narrowed = |value: Val<'g>| match signed {
            true => value.sign_extend_inreg(bits),
            false => value.zero_extend_inreg(bits),
        };
        let plain = if matches!(op, Saddo | Uaddo | Saddsat) { Add } else { Sub };
        Some(match op {
            _ if n.value.result != 0 => return None,
            Saddo | Uaddo | Ssubo | Usubo => {
                let [a, b] = self.both_extended(n)?;
                let exact = a.binary(plain, b);
                self.replace(n.result(1), narrowed(exact).compare(Cond::Ne, exact));
                (exact, "overflows if the exact result does not fit the old width")
            }
            UaddoCarry | UsuboCarry => {
                let [a, b] = [self.extended(n.arg(0), true)?, self.extended(n.arg(1), true)?];
                let [sum, carry] = g.make_two(op, [wide, n.result(1).vt()], &[a, b, n.arg(2)]);
                self.replace(n.result(1), carry);
                (sum, "sign-extends its operands, so that a carry runs through the new bits")
            }
            Smulo | Umulo => {
                let operands = self.both_extended(n)?;
                let [product, overflow] = g.make_two(op, [wide, n.result(1).vt()], &operands);
                let too_wide = match signed {
                    true => narrowed(product).compare(Cond::Ne, product),
                    false => (product >> bits).compare(Cond::Ne, product.like(0)),
                };
                self.replace(n.result(1), too_wide | overflow);
                (product, "also overflows if the product does not fit the old width")
            }
            Uaddsat => {
                let [a, b] = self.both_extended(n)?;
                let limit = a.like(Int::low_bits(bits, bits).unsigned());
                ((a + b).binary(Umin, limit), "clamps the exact sum")
            }
            Saddsat | Ssubsat if !g.gpu.has(op, wide) => {
                let [a, b] = self.both_extended(n)?;
                let below = a.binary(plain, b).binary(Smin, a.like(Int::signed_max(bits).signed()));
                (
                    below.binary(Smax, a.like(Int::signed_min(bits).signed())),
                    "clamps the exact result",
                )
            }
            Saddsat | Ssubsat | Sshlsat | Ushlsat => {
                let [first, second] = match op {
                    Saddsat | Ssubsat => self.both_extended(n)?.map(|operand| operand << spare),
                    _ => [self.any(n.arg(0))? << spare, self.extended(n.arg(1), false)?],
                };
                let top = first.binary(op, second);
                let back = top.shift(if signed { Sra } else { Srl }, spare);
                (back, "works in the top bits, so that it saturates at the old width")
            }
            _ => return None,
        })
    }

    fn promote_conversion(&self, n: Val<'g>, wide: Vt) -> Outcome<Val<'g>> {
        use Op::*;
        let (g, op, [a, b]) = (self.g, n.op(), n.first());
        Some(match op {
            Truncate => (self.any(a)?.to(Truncate, wide), "need not clear the bits that it drops"),
            SignExtend | ZeroExtend | AnyExtend => match self.any(a)? {
                source if source.vt() != wide => (a.to(op, wide), "extends further"),
                source if op == AnyExtend => (source, "has nothing left to do"),
                _ => (self.extended(a, op == SignExtend)?, "happens inside one register"),
            },
            SignExtendInreg => (self.any(a)?.binary(op, b), "extends further"),
            AssertSext | AssertZext => {
                (self.extended(a, op == AssertSext)?.binary(op, b), "holds for the new bits too")
            }
            ExtractElement => {
                ((a >> (b.small()? * n.bits())).resize(AnyExtend, wide), "shifts its half down")
            }
            BuildPair => (a.join(b).to(AnyExtend, wide), "joins its halves with a shift"),
            FpToSint | FpToUint => {
                let promise = if op == FpToSint { AssertSext } else { AssertZext };
                // The wider type has room for a sign, so the signed conversion can serve both.
                let is_native = wide.scalar() == Vt::I32 && !g.gpu.has_16_bit_instructions();
                let converted = a
                    .to(if is_native { op } else { FpToSint }, wide)
                    .binary(promise, g.type_operand(n.vt().scalar()));
                (converted, "converts to the wider type, where a defined result is the same")
            }
            FpToSintSat | FpToUintSat | FpToFp16 | FpToBf16 | Setcc | ExtractVectorElt
            | ScalarToVector => {
                let mut args = n.args();
                if op == ExtractVectorElt && self.any(a)?.bits() >= wide.bits() {
                    args[0] = self.any(a)?;
                    let lane = g.make(op, args[0].vt().scalar(), &args);
                    return Some((lane.to(Truncate, wide), "reads a lane that is wider too"));
                }
                (g.make(op, wide, &args), "gives its result in the wider type")
            }
            BuildVector => {
                let widened = |lane: Val<'g>| match lane.bits() < wide.lane_bits() {
                    true => lane.to(AnyExtend, wide.scalar()),
                    false => lane,
                };
                (g.vector(wide, n.args().into_iter().map(widened)), "extends each lane")
            }
            InsertVectorElt => {
                let args = [self.any(a)?, b.resize(AnyExtend, wide.scalar()), n.arg(2)];
                (g.make(op, wide, &args), "extends the new lane")
            }
            Bitcast if !wide.is_vector() => (self.bits_of(a, wide)?, "gathers the bits"),
            Bitcast | ConcatVectors | ExtractSubvector | VectorShuffle => {
                let lanes =
                    self.lanes_of(n)?.into_iter().map(|v| v.resize(AnyExtend, wide.scalar()));
                (g.vector(wide, lanes), "is rebuilt lane by lane")
            }
            _ => return None,
        })
    }

    /// The bits of `source` at the low end of the integer `wide`.
    fn bits_of(&self, source: Val<'g>, wide: Vt) -> Option<Val<'g>> {
        let (g, vt) = (self.g, source.vt());
        let as_int = |part: Val<'g>| part.bitcast(Vt::int(part.vt().bits()));
        let padded = vt.vector(wide.bits() / vt.lane_bits().max(1));
        let exact = match self.action(source) {
            TypeAction::Split(_) => self.form(source).map(|[a, b]| as_int(a).join(as_int(b)))?,
            TypeAction::Scalarize => as_int(self.form(source)?[0]),
            TypeAction::Promote(Vt::F32) => to_bits(self.any(source)?, vt),
            TypeAction::Widen(widened) if widened.bits() == wide.bits() => {
                return Some(self.form(source)?[0].bitcast(wide));
            }
            _ if !vt.is_vector() => return None,
            TypeAction::Legal if padded.bits() == wide.bits() && g.gpu.is_legal(padded) => {
                let args = [g.undef(padded), source, g.int(Vt::I32, 0)];
                return Some(g.make(Op::InsertSubvector, padded, &args).bitcast(wide));
            }
            _ => source.lanes().map(as_int).reduce(Val::join)?,
        };
        Some(exact.to(Op::AnyExtend, wide))
    }

    fn promote_memory(&self, n: Val<'g>, wide: Vt) -> Outcome<Val<'g>> {
        let access = n.access().filter(|_| n.value.result == 0)?;
        let filling = if n.op() == Op::Load { Extension::Any } else { Extension::Zero };
        let extension = access.extension.or(Some((filling, n.vt())));
        let mut types: Vec<_> = n.results().iter().map(|result| result.vt()).collect();
        types[0] = wide;
        let (new, how) = match n.op() {
            Op::Load | Op::AtomicLoad => {
                let detail = Detail::Access(Box::new(Access { extension, ..access }));
                (
                    self.g.node(n.op(), &types, &n.args(), detail),
                    "reads the same bytes, and extends",
                )
            }
            op if op.name().starts_with("Atomic") => {
                let mut args: Vals =
                    n.args().iter().map(|&v| self.any(v)).collect::<Option<_>>()?;
                if matches!(op, Op::AtomicCmpSwap | Op::AtomicCmpSwapWithSuccess) {
                    args[2] = self.extended(n.arg(2), false)?;
                }
                (n.remake(&types, &args), "touches the same bytes, from a wider register")
            }
            _ => return None,
        };
        n.results().into_iter().zip(new.results()).skip(1).for_each(|(a, b)| self.replace(a, b));
        Some((new, how))
    }
}
