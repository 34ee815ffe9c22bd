//! Results that become a low and a high half: conversions, bit operations, shifts and loads.

use lowerlens_ir::dag::{Access, Cond, Extension, Flags, Op, Vt};

use super::{Form, Legalizer, Outcome, stack};
use crate::dag::gpu::{TypeAction, shift_amount_type};
use crate::dag::graph::{Val, Vals};
use crate::dag::mask::low;

pub(super) type Halves<'g> = [Val<'g>; 2];

impl<'g> Legalizer<'g> {
    pub(super) fn expand(&self, n: Val<'g>, half: Vt) -> Outcome<Form<'g>> {
        let (halves, how) = self
            .expand_conversion(n, half)
            .or_else(|| self.expand_bits(n, half))
            .or_else(|| self.expand_arithmetic(n, half))
            .or_else(|| self.expand_load(n, half))?;
        Some((Form::Two(halves), how))
    }

    fn expand_conversion(&self, n: Val<'g>, half: Vt) -> Outcome<Halves<'g>> {
        use Op::*;
        let (g, op, [a, b], bits) = (self.g, n.op(), n.first(), half.bits());
        let named = || Some(b.as_type()?.bits());
        let assert = |part: Val<'g>, bits| part.binary(op, g.type_operand(Vt::int(bits)));
        Some(match op {
            BuildPair => ([a, b], "already has them"),
            ExtractElement => {
                let whole = self.halves(a)?[usize::from(!b.is_zero())];
                let part = |index| g.make(op, half, &[whole, g.int(Vt::I64, index)]);
                ([0, 1].map(part), "takes a half of a half")
            }
            Truncate => ([a, a >> bits].map(|part| part.to(op, half)), "takes each from its place"),
            SignExtend | ZeroExtend | AnyExtend if a.bits() <= bits => {
                let low = a.to(op, half);
                match op {
                    SignExtend => ([low, low.sign_mask()], "fills the high half with the sign"),
                    ZeroExtend => ([low, low.like(0)], "has zero as its high half"),
                    _ => ([low, g.undef(half)], "leaves the high half undefined"),
                }
            }
            SignExtend | ZeroExtend | AnyExtend => {
                let [low, high] = self.any(a)?.split();
                let high = match op {
                    SignExtend => high.sign_extend_inreg(a.bits() - bits),
                    ZeroExtend => high.zero_extend_inreg(a.bits() - bits),
                    _ => high,
                };
                ([low, high], "extends inside the high half")
            }
            SignExtendInreg | AssertSext | AssertZext => {
                let [low, high] = self.halves(a)?;
                if named()? > bits {
                    return Some(([low, assert(high, named()? - bits)], "acts on the high half"));
                }
                let low = assert(low, named()?);
                let high = if op == AssertZext { low.like(0) } else { low.sign_mask() };
                ([low, high], "acts on the low half, which decides the high one")
            }
            Bitcast => (self.halves_of_bits(a, half)?, "takes them from the lanes"),
            ExtractVectorElt => {
                let lanes = a.vt().lane_count();
                let parts =
                    a.resize(AnyExtend, n.vt().vector(lanes)).bitcast(half.vector(2 * lanes));
                let at = [b + b, b + b + b.like(1)];
                (at.map(|at| g.make(op, half, &[parts, at])), "reads two lanes of half the width")
            }
            _ => return None,
        })
    }

    fn halves_of_bits(&self, source: Val<'g>, half: Vt) -> Option<Halves<'g>> {
        let whole = Vt::int(2 * half.bits());
        match self.action(source) {
            TypeAction::Split(_) => return Some(self.form(source)?.map(|part| part.bitcast(half))),
            TypeAction::Scalarize => return Some(self.form(source)?[0].bitcast(whole).split()),
            _ if !source.vt().is_vector() => return None,
            _ => {}
        }
        let mut views = [64, 32].into_iter().map(|bits| Vt::int(bits).vector(whole.bits() / bits));
        let view = views.find(|&view| self.g.gpu.is_legal(view))?;
        let mut parts: Vals = source.bitcast(view).lanes().collect();
        while parts.len() > 2 {
            let pair =
                |two: &[Val<'g>]| self.g.make(Op::BuildPair, Vt::int(2 * two[0].bits()), two);
            parts = parts.chunks(2).map(pair).collect();
        }
        parts[..].try_into().ok()
    }

    fn expand_bits(&self, n: Val<'g>, half: Vt) -> Outcome<Halves<'g>> {
        use Op::*;
        let (g, op, [a, b, c]) = (self.g, n.op(), n.first());
        let zero = || g.int(half, 0);
        Some(match op {
            And | Or | Xor => {
                let (a, b, flags) = (self.halves(a)?, self.halves(b)?, n.flags() & Flags::DISJOINT);
                ([0, 1].map(|at| a[at].binary_with(op, flags, b[at])), "acts on each alone")
            }
            Freeze => (self.halves(a)?.map(|part| part.unary(op)), "acts on each alone"),
            Select => {
                let (b, c) = (self.halves(b)?, self.halves(c)?);
                ([0, 1].map(|at| a.select(b[at], c[at])), "picks each under the same condition")
            }
            SelectCc => {
                let (c, d) = (self.halves(c)?, self.halves(n.arg(3))?);
                let pick = |at: usize| g.make(op, half, &[a, b, c[at], d[at], n.arg(4)]);
                ([0, 1].map(pick), "picks each under the same condition")
            }
            Bswap | Bitreverse => {
                let [low, high] = self.halves(a)?;
                ([high.unary(op), low.unary(op)], "reverses each, and exchanges them")
            }
            Ctpop => {
                let [low, high] = self.halves(a)?;
                ([low.unary(op) + high.unary(op), zero()], "adds their counts")
            }
            Parity => {
                let [low, high] = self.halves(a)?;
                ([(low ^ high).unary(op), zero()], "takes the parity of their `xor`")
            }
            Ctlz | CtlzZeroUndef | Cttz | CttzZeroUndef => {
                let [low, high] = self.halves(a)?;
                let (first, second, nonzero) = match op {
                    Ctlz | CtlzZeroUndef => (high, low, CtlzZeroUndef),
                    _ => (low, high, CttzZeroUndef),
                };
                let found = first.compare(Cond::Ne, zero());
                let count =
                    found.select(first.unary(nonzero), second.unary(op) + g.int(half, half.bits()));
                ([count, zero()], "counts on into the second half only if the first is zero")
            }
            Shl | Srl | Sra => shift(n, self.halves(a)?),
            Rotl | Rotr => {
                let funnel = g.make(if op == Rotl { Fshl } else { Fshr }, n.vt(), &[a, a, b]);
                (funnel.split(), "is a funnel shift of the value with itself")
            }
            Fshl | Fshr => {
                let ([p, q], [r, s]) = (self.halves(b)?, self.halves(a)?);
                let test = if op == Fshl { Cond::Ne } else { Cond::Eq };
                let lower = (c & c.like(half.bits())).compare(test, c.like(0));
                let amount = c.resize(AnyExtend, shift_amount_type(half));
                let [p, q, r] = [lower.select(p, q), lower.select(q, r), lower.select(r, s)];
                let halves = [[q, p, amount], [r, q, amount]].map(|args| g.make(op, half, &args));
                (halves, "picks three of its operands' four halves, and funnels those")
            }
            _ => return None,
        })
    }

    fn expand_load(&self, n: Val<'g>, half: Vt) -> Outcome<Halves<'g>> {
        let (g, [chain, pointer], access) = (self.g, n.of(Op::Load)?, n.access()?);
        let memory = n.memory_type();
        if let Some((extension, _)) = access.extension.filter(|_| memory.bits() <= half.bits()) {
            let low = g.load(half, chain, pointer, access);
            self.replace(n.result(1), low.result(1));
            let high = match extension {
                Extension::Sign => low.sign_mask(),
                Extension::Zero => low.like(0),
                _ => g.undef(half),
            };
            return Some(([low, high], "reads only the low half from memory"));
        }
        let (bytes, rest) = (half.bits() / 8, Vt::int(memory.bits() - half.bits()));
        let extension = access.extension.map(|(extension, _)| (extension, rest));
        let further = match extension {
            Some(_) => pointer.binary(pointer.pointer_add(), pointer.like(bytes)),
            None => pointer.offset(bytes),
        };
        let low = g.load(half, chain, pointer, access.part(0, half));
        let high = g.load(half, chain, further, Access { extension, ..access.part(bytes, rest) });
        self.replace(n.result(1), g.token_factor(&[low.result(1), high.result(1)]));
        Some(([low, high], "reads each with a load of its own"))
    }
}

/// A shift moves bits from the `near` half into the `far` one. Seen that way, a right shift is a
/// left shift with the halves exchanged.
fn shift<'g>(n: Val<'g>, [low_half, high_half]: Halves<'g>) -> (Halves<'g>, &'static str) {
    let (op, amount) = (n.op(), n.arg(1));
    let (bits, left) = (low_half.bits(), op == Op::Shl);
    let (near, far) = if left { (low_half, high_half) } else { (high_half, low_half) };
    let (onward, back) = if left { (Op::Shl, Op::Srl) } else { (Op::Srl, Op::Shl) };
    let in_order = |near, far| if left { [near, far] } else { [far, near] };
    let emptied = || if op == Op::Sra { near.sign_mask() } else { near.like(0) };

    if amount.is_constant() {
        return match amount.small().filter(|&by| by < 2 * bits) {
            None => ([emptied(); 2], "shifts everything out"),
            Some(0) => ([low_half, high_half], "shifts by nothing"),
            Some(by) if by >= bits => {
                let moved = if by == bits { near } else { near.shift(op, by - bits) };
                (in_order(emptied(), moved), "moves one half into the other's place")
            }
            Some(by) => {
                let joined = far.shift(onward, by) | near.shift(back, bits - by);
                (in_order(near.shift(op, by), joined), "shifts each, and carries bits across")
            }
        };
    }
    let known = amount.known();
    let beyond = low(amount.bits()) & !low(bits.ilog2());
    if !(known.one & beyond).is_empty() {
        let moved = near.binary(op, amount & amount.like(bits - 1));
        return (in_order(emptied(), moved), "is known to move one half into the other's place");
    }
    if beyond.is_within(known.zero) {
        // In two steps, since a single one would be by the whole width when the amount is zero.
        let carried =
            near.binary(back, amount.like(1)).binary(back, amount ^ amount.like(bits - 1));
        let joined = far.binary(onward, amount) | carried;
        return (in_order(near.binary(op, amount), joined), "is known to be by less than a half");
    }
    if !n.g.gpu.is_legal(low_half.vt()) {
        let how = "goes through the stack, where the address does most of the shift";
        return (stack::shift(n).split(), how);
    }
    let width = amount.like(bits);
    let (short, none) =
        (amount.compare(Cond::Ult, width), amount.compare(Cond::Eq, amount.like(0)));
    let joined = far.binary(onward, amount) | near.binary(back, width - amount);
    let moved = near.binary(op, amount - width);
    let halves = in_order(
        short.select(near.binary(op, amount), emptied()),
        none.select(far, short.select(joined, moved)),
    );
    (halves, "computes both a short and a long shift, and selects by the amount")
}
