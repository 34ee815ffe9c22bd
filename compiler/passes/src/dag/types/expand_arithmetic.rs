//! Results that become a low and a high half: sums, products, and the choices between values.

use lowerlens_ir::dag::{Cond, Op, Vt};

use super::expand::Halves;
use super::{Legalizer, Outcome};
use crate::dag::expansions;
use crate::dag::graph::Val;

impl<'g> Legalizer<'g> {
    pub(super) fn expand_arithmetic(&self, n: Val<'g>, half: Vt) -> Outcome<Halves<'g>> {
        use Op::*;
        let (g, op, [a, b]) = (self.g, n.op(), n.first());
        let with_flag = |[value, flag]: [Val<'g>; 2]| {
            self.replace(n.result(1), flag);
            value.split()
        };
        Some(match op {
            Add | Ptradd | Sub | Addc | Subc | Adde | Sube | UaddoCarry | UsuboCarry => {
                (self.carry_chain(n, half)?, "passes the low half's carry on to the high half")
            }
            Uaddo if b.is_one() => {
                let [low, high] = (a + b).split();
                self.replace(n.result(1), (low | high).compare(Cond::Eq, low.like(0)));
                ([low, high], "overflows if both come out as zero")
            }
            Uaddo | Usubo => {
                let how = "overflows if the result lies on the wrong side of the first operand";
                (with_flag(expansions::unsigned_overflow(n)), how)
            }
            Saddo | Ssubo => {
                let result = a.binary(if op == Saddo { Add } else { Sub }, b);
                let may_overflow = if op == Saddo { !(a ^ b) } else { a ^ b };
                let overflow = (may_overflow & (a ^ result)).compare(Cond::Lt, a.like(0));
                (with_flag([result, overflow]), "finds the overflow from the three signs")
            }
            Mul => {
                let ([a_low, a_high], [b_low, b_high]) = (self.halves(a)?, self.halves(b)?);
                let [low, high] = expansions::long_product(false, a_low, b_low);
                let halves = [low, high + (b_high * a_low + b_low * a_high)];
                (halves, "multiplies the low halves in full, and adds the two cross products")
            }
            Mulhs | Mulhu => {
                let [_, high] = expansions::long_product(op == Mulhs, a, b);
                (high.split(), "multiplies piece by piece")
            }
            Umulo => (self.checked_product(n, half)?, "checks each partial product for overflow"),
            Smulo => {
                let how = "overflows unless the full product's top is all sign";
                (with_flag(expansions::checked_product(n)), how)
            }
            // A rotate of an odd width takes its amount modulo that width.
            Urem if b.small().is_some_and(|divisor| divisor != 0) => {
                let ([low, high], divisor) = (self.halves(a)?, g.int(half, b.small()?));
                let weight = (b.like(1) << half.bits()).binary(Urem, b).to(Truncate, half);
                let reduce = |value: Val<'g>| value.binary(Urem, divisor);
                let remainder = reduce(reduce(high) * weight + reduce(low));
                ([remainder, low.like(0)], "adds up their remainders (LLVM 22 aborts here)")
            }
            Smin | Smax | Umin | Umax => self.min_max(n)?,
            Abs if a.fits_signed(half.bits()) => {
                let [low, _] = self.halves(a)?;
                ([low.unary(Abs), low.like(0)], "needs only the low half, which holds the value")
            }
            Abs => {
                let (own, negated) = (self.halves(a)?, (-a).split());
                let negative = own[1].compare(Cond::Lt, g.int(half, 0));
                let halves = [0, 1].map(|at| negative.select(negated[at], own[at]));
                (halves, "selects the negated value if the high half is negative")
            }
            _ => {
                let (value, how) = expansions::in_simpler_operations(n)?;
                (value.split(), how)
            }
        })
    }

    fn carry_chain(&self, n: Val<'g>, half: Vt) -> Option<Halves<'g>> {
        use Op::*;
        let (op, a, b) = (n.op(), self.halves(n.arg(0))?, self.halves(n.arg(1))?);
        let (first, next, carry_type) = match op {
            Add | Ptradd | Addc => (Addc, Adde, Vt::GLUE),
            Sub | Subc => (Subc, Sube, Vt::GLUE),
            _ => (op, op, n.result(1).vt()),
        };
        let operands = [a[0], b[0], n.arg(2)];
        let count = if first == next { 3 } else { 2 };
        let [low, carry] = self.g.make_two(first, [half, carry_type], &operands[..count]);
        let [high, carry] = self.g.make_two(next, [half, carry_type], &[a[1], b[1], carry]);
        if !matches!(op, Add | Ptradd | Sub) {
            self.replace(n.result(1), carry);
        }
        Some([low, high])
    }

    fn checked_product(&self, n: Val<'g>, half: Vt) -> Option<Halves<'g>> {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(n.arg(0))?, self.halves(n.arg(1))?);
        let (g, types, zero) = (self.g, [half, n.result(1).vt()], a_low.like(0));
        let both_high = a_high.compare(Cond::Ne, zero) & b_high.compare(Cond::Ne, zero);
        let [one, first] = g.make_two(Op::Umulo, types, &[a_high, b_low]);
        let [two, second] = g.make_two(Op::Umulo, types, &[b_high, a_low]);
        let widen = |low: Val<'g>| low.to(Op::ZeroExtend, n.vt());
        let [low, high] = (widen(a_low) * widen(b_low)).split();
        let [high, third] = g.make_two(Op::Uaddo, types, &[high, one + two]);
        self.replace(n.result(1), both_high | first | second | third);
        Some([low, high])
    }

    fn min_max(&self, n: Val<'g>) -> Outcome<Halves<'g>> {
        let (op, [a, b], bits) = (n.op(), n.first(), n.bits() / 2);
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a)?, self.halves(b)?);
        if a.fits_signed(bits) && b.fits_signed(bits) {
            let low = a_low.binary(op, b_low);
            return Some((
                [low, low.sign_mask()],
                "needs only the low halves, which hold the values",
            ));
        }
        if (op == Op::Smax && b.is_zero()) || (op == Op::Smin && b.is_ones()) {
            let negative = a_high.compare(Cond::Lt, a_high.like(0));
            let low = match op {
                Op::Smin => negative.select(a_low, b_low),
                _ => negative.select(b_low, a_low),
            };
            return Some(([low, a_high.binary(op, b_high)], "depends on the sign alone"));
        }
        let (wins, wins_or_ties) = expansions::winning_conditions(op);
        if !wins.is_signed() && b.is_constant() && (b_high.is_zero() || b_high.is_ones()) {
            let by_high = a_high.compare(wins, b_high).select(a_low, b_low);
            let low = a_high.compare(Cond::Eq, b_high).select(a_low.binary(op, b_low), by_high);
            return Some((
                [low, a_high.binary(op, b_high)],
                "compares the low halves only on a tie",
            ));
        }
        // Against such a constant, the comparison that allows a tie can ignore the low halves.
        let is_max = matches!(op, Op::Smax | Op::Umax);
        let extreme = b.is_constant() && if is_max { b_low.is_zero() } else { b_low.is_ones() };
        let chosen = a.compare(if extreme { wins_or_ties } else { wins }, b).select(a, b);
        Some((chosen.split(), "becomes compares and selects on the halves"))
    }
}
