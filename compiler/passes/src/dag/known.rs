//! Known bits and sign bits. Nothing is known about lanes wider than 128 bits.

use lowerlens_ir::dag::{Extension, Flags, Op};

use super::graph::Val;

/// How far below a value the analyses look, as in LLVM.
pub(super) const MAX_DEPTH: u32 = 6;

/// The mask of the low `count` bits.
pub(super) fn low(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count.min(128)).unwrap_or(0)
}

/// The bits that are the same in every lane, whatever the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Known {
    pub width: u32,
    pub zero: u128,
    pub one: u128,
}

impl Known {
    pub fn nothing(width: u32) -> Self {
        Self { width, zero: 0, one: 0 }
    }

    pub fn exactly(width: u32, value: u128) -> Self {
        Self::new(width, !value, value)
    }

    pub fn new(width: u32, zero: u128, one: u128) -> Self {
        let mask = if width > 128 { 0 } else { low(width) };
        Self { width, zero: zero & mask, one: one & mask }
    }

    /// A value of at most `bits` significant bits.
    fn below(width: u32, bits: u32) -> Self {
        Self::new(width, !low(bits), 0)
    }

    /// The bits that may be set.
    pub fn possible(self) -> u128 {
        !self.zero & low(self.width)
    }

    /// How many bits the value needs, as unsigned.
    pub fn active_bits(self) -> u32 {
        if self.width > 128 { self.width } else { 128 - self.possible().leading_zeros() }
    }

    pub fn trailing_zeros(self) -> u32 {
        self.zero.trailing_ones()
    }

    pub fn is_non_negative(self) -> bool {
        self.active_bits() < self.width
    }

    fn either(self, other: Self) -> Self {
        Self::new(self.width, self.zero & other.zero, self.one & other.one)
    }

    fn not(self) -> Self {
        Self::new(self.width, self.one, self.zero)
    }

    fn resize(self, width: u32) -> Self {
        Self::new(width, self.zero, self.one)
    }

    /// Extends the low `from` bits to `width`, with copies of their sign or with zeros.
    pub fn extend(self, from: u32, width: u32, signed: bool) -> Self {
        let fill = |bits: u128, set: bool| bits & low(from) | if set { !low(from) } else { 0 };
        let top = |bits: u128| (1..=128).contains(&from) && bits >> (from - 1) & 1 == 1;
        let (zero, one) = if signed { (top(self.zero), top(self.one)) } else { (true, false) };
        Self::new(width, fill(self.zero, zero), fill(self.one, one))
    }

    pub fn shift(self, op: Op, by: u32) -> Self {
        match op {
            _ if by >= self.width || self.width > 128 => Self::nothing(self.width),
            Op::Shl => Self::new(self.width, self.zero << by | low(by), self.one << by),
            _ => Self::new(self.width, self.zero >> by, self.one >> by).extend(
                self.width - by,
                self.width,
                op == Op::Sra,
            ),
        }
    }

    /// A bit of a sum is known where both addends are, and the carry into it is the same for the
    /// least and the greatest sum.
    fn add(self, other: Self, carry: u128) -> Self {
        let sum = |a: u128, b: u128| a.wrapping_add(b).wrapping_add(carry);
        let carries = |a: u128, b: u128| sum(a, b) ^ a ^ b;
        let settled = !(carries(self.one, other.one) ^ carries(self.possible(), other.possible()));
        let known = (self.zero | self.one) & (other.zero | other.one) & settled;
        let least = sum(self.one, other.one);
        Self::new(self.width, !least & known, least & known)
    }

    fn multiply(self, other: Self, width: u32) -> Self {
        let greatest = self.possible().checked_mul(other.possible());
        let active = greatest.map_or(128, |greatest| 128 - greatest.leading_zeros());
        Self::new(width, !low(active) | low(self.trailing_zeros() + other.trailing_zeros()), 0)
    }

    /// For the operations that need nothing but their operands' bits.
    pub fn binary(op: Op, a: Self, b: Self) -> Self {
        let width = a.width;
        match op {
            Op::And => Self::new(width, a.zero | b.zero, a.one & b.one),
            Op::Or => Self::new(width, a.zero & b.zero, a.one | b.one),
            Op::Xor => {
                Self::new(width, a.zero & b.zero | a.one & b.one, a.zero & b.one | a.one & b.zero)
            }
            Op::Add | Op::Ptradd => a.add(b, 0),
            Op::Sub => a.add(b.not(), 1),
            Op::Mul => a.multiply(b, width),
            Op::MulU24 => a.extend(24, width, false).multiply(b.extend(24, width, false), width),
            Op::Shl | Op::Srl | Op::Sra if b.one == b.possible() && b.width <= 128 => {
                a.shift(op, b.one.try_into().unwrap_or(u32::MAX))
            }
            Op::Shl => Self::new(width, low(a.trailing_zeros() + b.one.min(128) as u32), 0),
            Op::Srl => Self::below(width, a.active_bits().saturating_sub(b.one.min(128) as u32)),
            Op::Udiv => Self::below(width, a.active_bits()),
            Op::Umin | Op::Urem => Self::below(width, a.active_bits().min(b.active_bits())),
            Op::Umax | Op::Smin | Op::Smax => a.either(b),
            Op::Mulhu => {
                Self::below(width, (a.active_bits() + b.active_bits()).saturating_sub(width))
            }
            _ => Self::nothing(width),
        }
    }
}

impl Val<'_> {
    pub fn known(self) -> Known {
        self.known_at(0)
    }

    /// The known bits of lane `index` alone.
    fn known_lane(self, index: u32, depth: u32) -> Known {
        let (x, bits) = (self.arg(0), self.bits());
        match self.op() {
            _ if depth >= MAX_DEPTH => Known::nothing(bits),
            Op::BuildVector => self.arg(index as usize).known_at(depth + 1).resize(bits),
            Op::Bitcast if x.vt().is_int() => {
                x.known_at(depth + 1).shift(Op::Srl, index * bits).resize(bits)
            }
            _ => self.known_at(depth),
        }
    }

    fn known_at(self, depth: u32) -> Known {
        let cached = self.g.known.borrow().as_ref().and_then(|all| all.get(&self.value).copied());
        if let Some((_, known)) = cached.filter(|&(from, _)| from <= depth) {
            return known;
        }
        let known = self.find_known(depth);
        if let Some(all) = &mut *self.g.known.borrow_mut() {
            all.insert(self.value, (depth, known));
        }
        known
    }

    fn find_known(self, depth: u32) -> Known {
        use Op::*;
        let (op, vt) = (self.op(), self.vt());
        let width = vt.lane_bits();
        let nothing = Known::nothing(width);
        if op == Constant {
            return self.mask().map_or(nothing, |value| Known::exactly(width, value));
        }
        if depth >= MAX_DEPTH || width > 128 || !vt.has_int_lanes() || self.value.result != 0 {
            return nothing;
        }
        let arg = |index| self.arg(index).known_at(depth + 1);
        let named_bits = || self.arg(1).as_type().map_or(width, |vt| vt.lane_bits());
        match op {
            And | Or | Xor | Add | Ptradd | Sub | Mul | MulU24 | Mulhu | Shl | Srl | Sra | Udiv
            | Urem | Umin | Umax | Smin | Smax => Known::binary(op, arg(0), arg(1)),
            ZeroExtend | SignExtend => arg(0).extend(self.arg(0).bits(), width, op == SignExtend),
            AnyExtend | Truncate => arg(0).resize(width),
            SignExtendInreg | AssertZext => arg(0).extend(named_bits(), width, op != AssertZext),
            AssertSext | AssertAlign => arg(0),
            Select | Vselect => arg(1).either(arg(2)),
            SelectCc => arg(2).either(arg(3)),
            Setcc => Known::below(width, 1),
            Ctpop | Ctlz | Cttz | CtlzZeroUndef | CttzZeroUndef => {
                Known::below(width, width.ilog2() + 1)
            }
            BfeU32 => self.arg(2).small().map_or(nothing, |bits| Known::below(width, bits % 32)),
            BuildPair => concatenated(width, [arg(0), arg(1)]),
            ExtractElement => self.arg(1).small().map_or(nothing, |index| {
                arg(0).shift(Srl, index.saturating_mul(width)).resize(width)
            }),
            BuildVector => (0..vt.lane_count())
                .map(|index| self.known_lane(index, depth))
                .reduce(Known::either)
                .unwrap_or(nothing),
            ExtractVectorElt => match self.arg(1).small() {
                Some(index) => self.arg(0).known_lane(index.min(u16::MAX.into()), depth + 1),
                None => arg(0),
            }
            .resize(width),
            Bitcast if vt.is_int() && self.arg(0).vt().has_int_lanes() => {
                let lanes = 0..self.arg(0).vt().lane_count();
                concatenated(width, lanes.map(|index| self.arg(0).known_lane(index, depth + 1)))
            }
            Load => match self.read(|node| node.access()?.extension) {
                Some((Extension::Zero, memory)) => Known::below(width, memory.lane_bits()),
                _ => nothing,
            },
            _ => nothing,
        }
    }

    /// How many of the high bits are copies of the sign, with the sign itself.
    pub fn sign_bits(self) -> u32 {
        self.sign_bits_at(0)
    }

    fn sign_bits_at(self, depth: u32) -> u32 {
        use Op::*;
        let width = self.bits();
        if let Some(int) = self.constant() {
            return if int.is_negative() { int.not() } else { int }.leading_zeros();
        }
        if depth >= MAX_DEPTH || !self.vt().has_int_lanes() || self.value.result != 0 {
            return 1;
        }
        let arg = |index| self.arg(index).sign_bits_at(depth + 1);
        let above = |bits: u32| width.saturating_sub(bits) + 1;
        let named = || self.arg(1).as_type().map_or(1, |vt| above(vt.lane_bits()));
        let amount = || self.arg(1).small().filter(|&amount| amount < width);
        let structural = match self.op() {
            SignExtend => return arg(0) + width - self.arg(0).bits(),
            SignExtendInreg => return named().max(arg(0)),
            AssertSext => named(),
            Sra => return (arg(0) + amount().unwrap_or(0)).min(width),
            Shl => amount().map_or(1, |amount| arg(0).saturating_sub(amount)),
            Truncate => arg(0).saturating_sub(self.arg(0).bits() - width),
            And | Or | Xor | Smin | Smax | Umin | Umax => arg(0).min(arg(1)),
            Select | Vselect => arg(1).min(arg(2)),
            Add | Sub => arg(0).min(arg(1)) - 1,
            Mul => (arg(0) + arg(1)).saturating_sub(width + 1),
            BfeI32 => self.arg(2).small().map_or(1, |bits| above(bits % 32).min(width)),
            Load => match self.read(|node| node.access()?.extension) {
                Some((Extension::Sign, memory)) => above(memory.lane_bits()),
                _ => 1,
            },
            _ => 1,
        };
        let known = self.known_at(depth);
        let leading = |known: Known| width - known.active_bits();
        structural.max(leading(known)).max(leading(known.not())).max(1)
    }

    pub fn fits_unsigned(self, bits: u32) -> bool {
        let narrow = self.of(Op::ZeroExtend).is_some_and(|[narrow]| narrow.bits() <= bits);
        narrow || self.known().active_bits() <= bits
    }

    pub fn fits_signed(self, bits: u32) -> bool {
        self.bits() < bits + self.sign_bits()
    }

    /// Whether this is an `add`, or an `or` that gives the same.
    pub fn is_sum(self) -> bool {
        let is_disjoint =
            |[a, b]: [Self; 2]| self.flags().contains(Flags::DISJOINT) || a.is_disjoint_from(b);
        self.op() == Op::Add || self.of(Op::Or).is_some_and(is_disjoint)
    }

    /// Whether no bit can be set in both, so that their sum is their `or`.
    pub fn is_disjoint_from(self, other: Self) -> bool {
        let own = self.known();
        self.bits() <= 128 && own.zero != 0 && own.possible() & other.known().possible() == 0
    }
}

fn concatenated(width: u32, parts: impl IntoIterator<Item = Known>) -> Known {
    let (mut whole, mut at) = (Known::nothing(width), 0);
    for part in parts.into_iter().filter(|part| part.width != 0) {
        whole.zero |= part.zero.checked_shl(at).unwrap_or(0);
        whole.one |= part.one.checked_shl(at).unwrap_or(0);
        at += part.width;
    }
    whole
}
