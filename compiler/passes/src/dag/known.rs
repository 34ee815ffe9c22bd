//! Known bits and sign bits. Nothing is known about lanes wider than a `Mask`.

use cranelift_entity::SecondaryMap;
use lowerlens_ir::dag::{Dag, Extension, Flags, NodeId, Op};
use smallvec::SmallVec;

use super::graph::Val;
use super::mask::{MASK_BITS, Mask, low};

/// How far below a value the analyses look, as in LLVM.
pub(super) const MAX_DEPTH: u32 = 6;

/// The bits that are the same in every lane, whatever the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Known {
    pub width: u32,
    pub zero: Mask,
    pub one: Mask,
}

impl Known {
    pub fn nothing(width: u32) -> Self {
        Self { width, zero: Mask::NONE, one: Mask::NONE }
    }

    pub fn exactly(width: u32, value: Mask) -> Self {
        Self::new(width, !value, value)
    }

    pub fn new(width: u32, zero: Mask, one: Mask) -> Self {
        let mask = if width > MASK_BITS { Mask::NONE } else { low(width) };
        Self { width, zero: zero & mask, one: one & mask }
    }

    /// A value of at most `bits` significant bits.
    fn below(width: u32, bits: u32) -> Self {
        Self::new(width, !low(bits), Mask::NONE)
    }

    /// The bits that may be set.
    pub fn possible(self) -> Mask {
        !self.zero & low(self.width)
    }

    /// How many bits the value needs, as unsigned.
    pub fn active_bits(self) -> u32 {
        if self.width > MASK_BITS { self.width } else { self.possible().active_bits() }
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
        let fill = |bits: Mask, set: bool| if set { bits | !low(from) } else { bits & low(from) };
        let top = |bits: Mask| bits.has(from.wrapping_sub(1));
        let (zero, one) = if signed { (top(self.zero), top(self.one)) } else { (true, false) };
        Self::new(width, fill(self.zero, zero), fill(self.one, one))
    }

    pub fn shift(self, op: Op, by: u32) -> Self {
        match op {
            _ if by >= self.width || self.width > MASK_BITS => Self::nothing(self.width),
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
    fn add(self, other: Self, carry: bool) -> Self {
        let sum = |a: Mask, b: Mask| a.add(b, carry);
        let carries = |a: Mask, b: Mask| sum(a, b) ^ a ^ b;
        let settled = !(carries(self.one, other.one) ^ carries(self.possible(), other.possible()));
        let known = (self.zero | self.one) & (other.zero | other.one) & settled;
        let least = sum(self.one, other.one);
        Self::new(self.width, !least & known, least & known)
    }

    fn multiply(self, other: Self, width: u32) -> Self {
        let greatest = self.possible().saturated().checked_mul(other.possible().saturated());
        let active = match greatest {
            Some(greatest) if greatest != u128::MAX => 128 - greatest.leading_zeros(),
            _ => self.active_bits() + other.active_bits(),
        };
        let zeros = self.trailing_zeros() + other.trailing_zeros();
        Self::new(width, !low(active) | low(zeros), Mask::NONE)
    }

    /// For the operations that need nothing but their operands' bits.
    pub fn binary(op: Op, a: Self, b: Self) -> Self {
        let width = a.width;
        let least = || b.one.saturated().min(width.into()) as u32;
        match op {
            Op::And => Self::new(width, a.zero | b.zero, a.one & b.one),
            Op::Or => Self::new(width, a.zero & b.zero, a.one | b.one),
            Op::Xor => {
                Self::new(width, a.zero & b.zero | a.one & b.one, a.zero & b.one | a.one & b.zero)
            }
            Op::Add | Op::Ptradd => a.add(b, false),
            Op::Sub => a.add(b.not(), true),
            Op::Mul => a.multiply(b, width),
            Op::MulU24 => a.extend(24, width, false).multiply(b.extend(24, width, false), width),
            Op::Shl | Op::Srl | Op::Sra if b.one == b.possible() && b.width <= MASK_BITS => {
                a.shift(op, least())
            }
            Op::Shl => Self::new(width, low(a.trailing_zeros() + least()), Mask::NONE),
            Op::Srl => Self::below(width, a.active_bits().saturating_sub(least())),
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

/// Known bits by node, each with the depth from which they were found. Every rule asks about the
/// same few nodes. It keeps nothing until it is started.
#[derive(Default)]
pub(super) struct Cache {
    is_on: bool,
    entries: SecondaryMap<NodeId, Option<(u32, Known)>>,
    /// From each depth, or 0.
    sign_bits: SecondaryMap<NodeId, [u32; MAX_DEPTH as usize]>,
}

impl Cache {
    /// Forgets everything, and goes on keeping answers or stops.
    pub fn reset(&mut self, is_on: bool) {
        self.is_on = is_on;
        self.entries.clear();
        self.sign_bits.clear();
    }

    /// Forgets what may rest on `changed`, which is about to be replaced.
    pub fn forget_above(&mut self, dag: &Dag, changed: NodeId) {
        let mut pending: SmallVec<_, 16> = dag.users(changed).into();
        while let Some(id) = pending.pop() {
            // `known_lane` looks through these without leaving an entry.
            let is_clear = || matches!(dag[id].op, Op::BuildVector | Op::Bitcast);
            let had_sign_bits = std::mem::take(&mut self.sign_bits[id]) != [0; _];
            if self.entries[id].take().is_some() || had_sign_bits || is_clear() {
                pending.extend(dag.users(id).iter().copied());
            }
        }
    }

    fn get(&self, node: NodeId, depth: u32) -> Option<Known> {
        self.entries[node].filter(|&(from, _)| from <= depth).map(|(_, known)| known)
    }

    fn insert(&mut self, node: NodeId, depth: u32, known: Known) {
        if self.is_on {
            self.entries[node] = Some((depth, known));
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
        if self.value.result != 0 {
            return Known::nothing(self.bits());
        } else if let Some(known) = self.g.known.borrow().get(self.value.node, depth) {
            return known;
        }
        let known = self.find_known(depth);
        // A constant is the same from any depth.
        let depth = if known.zero | known.one == low(known.width) { 0 } else { depth };
        self.g.known.borrow_mut().insert(self.value.node, depth, known);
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
        if depth >= MAX_DEPTH || width > MASK_BITS || !vt.has_int_lanes() {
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
        if let Some(int) = self.constant() {
            return if int.is_negative() { int.not() } else { int }.leading_zeros();
        }
        if depth >= MAX_DEPTH || !self.vt().has_int_lanes() || self.value.result != 0 {
            return 1;
        }
        let mut count = self.g.known.borrow().sign_bits[self.value.node][depth as usize];
        if count == 0 {
            count = self.find_sign_bits(depth);
            let mut cache = self.g.known.borrow_mut();
            if cache.is_on {
                cache.sign_bits[self.value.node][depth as usize] = count;
            }
        }
        count
    }

    fn find_sign_bits(self, depth: u32) -> u32 {
        use Op::*;
        let width = self.bits();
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

    /// Whether no bit is undefined or poison. LLVM takes that of every register, too.
    pub fn is_well_defined(self) -> bool {
        self.is_well_defined_at(1)
    }

    fn is_well_defined_at(self, depth: u32) -> bool {
        use Op::*;
        let is_total = match self.op() {
            Freeze => return true,
            _ if depth >= MAX_DEPTH => return false,
            Constant | ConstantFp | CopyFromReg | FrameIndex | CondCode(_) | ValueType => {
                return true;
            }
            Shl | Srl | Sra => self.arg(1).small().is_some_and(|by| by < self.bits()),
            Add | Sub | Mul | And | Or | Xor | Smin | Smax | Umin | Umax | Setcc | Select => true,
            ZeroExtend | SignExtend | SignExtendInreg | Truncate | Bitcast | BuildPair => true,
            _ => false,
        };
        is_total
            && self.flags().is_empty()
            && self.args().iter().all(|arg| arg.is_well_defined_at(depth + 1))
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
        !own.zero.is_empty() && own.possible().is_within(other.known().zero)
    }
}

fn concatenated(width: u32, parts: impl IntoIterator<Item = Known>) -> Known {
    let (mut whole, mut at) = (Known::nothing(width), 0);
    for part in parts.into_iter().filter(|part| part.width != 0) {
        whole.zero = whole.zero | part.zero << at;
        whole.one = whole.one | part.one << at;
        at += part.width;
    }
    whole
}
