//! A DAG under construction, and handles to its values with which a rule reads like its formula.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::ops;

use cranelift_entity::EntityRef;
use lowerlens_ir::dag::{Access, Cond, Dag, Detail, Flags, Int, Node, NodeId, Op, Value, Vt};
use num_bigint::BigInt;
use smallvec::SmallVec;

use super::fold;
use super::gpu::{Gpu, shift_amount_type};
use super::known;
use super::mask::Mask;

pub(super) struct Graph {
    dag: RefCell<Dag>,
    pub gpu: Gpu,
    /// The source line that new nodes get.
    pub line: Cell<Option<u32>>,
    /// While a step of LLVM's is checked: the value that LLVM made.
    pub replayed: Cell<Option<Value>>,
    /// In use while the combiner runs.
    pub known: RefCell<known::Cache>,
}

#[derive(Clone, Copy)]
pub(super) struct Val<'g> {
    pub g: &'g Graph,
    pub value: Value,
}

pub(super) type Vals<'g> = SmallVec<Val<'g>, 4>;

impl PartialEq for Val<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Graph {
    pub fn new(dag: Dag, gpu: Gpu) -> Self {
        let (line, replayed, known) = Default::default();
        Self { dag: RefCell::new(dag), gpu, line, replayed, known }
    }

    /// Whether a step of LLVM's is being checked. LLVM has then found the step worthwhile, and the
    /// graph does not hold the users from which we could judge that, so a rule asks only whether
    /// it is correct.
    pub fn replaying(&self) -> bool {
        self.replayed.get().is_some()
    }

    pub fn dag(&self) -> Ref<'_, Dag> {
        self.dag.borrow()
    }

    pub fn edit(&self) -> RefMut<'_, Dag> {
        self.dag.borrow_mut()
    }

    pub fn into_dag(self) -> Dag {
        self.dag.into_inner()
    }

    pub fn val(&self, value: impl Into<Value>) -> Val<'_> {
        Val { g: self, value: value.into() }
    }

    pub fn entry(&self) -> Val<'_> {
        self.val(Dag::ENTRY)
    }

    /// Removes the nodes from `first` on that were made and not used, except those of `kept`.
    pub fn discard_unused(&self, first: usize, kept: &[Val]) {
        let mut dag = self.edit();
        for id in (first..dag.created()).rev().map(NodeId::new) {
            if dag.is_dead(id) && kept.iter().all(|kept| kept.value.node != id) {
                dag.remove(id);
            }
        }
    }

    /// Adds a node as it is, without folding.
    pub fn add(&self, mut node: Node) -> Val<'_> {
        let mut dag = self.edit();
        if !node.is_leaf() {
            node.line = self.line.get();
            let varies = |&value: &Value| dag[value].divergent && dag.vt(value) != Vt::CHAIN;
            node.divergent |= node.operands.iter().any(varies);
        }
        self.val(dag.add(node))
    }

    /// Adds a node without folding, and returns its first result.
    pub fn node(&self, op: Op, types: &[Vt], args: &[Val], detail: Detail) -> Val<'_> {
        let operands = args.iter().map(|arg| arg.value).collect();
        self.add(Node { operands, detail, ..Node::new(op, types, &[]) })
    }

    /// The value of `op` on `args`: a new node, unless it folds to something simpler.
    pub fn make<'g>(&'g self, op: Op, vt: Vt, args: &[Val<'g>]) -> Val<'g> {
        self.flagged(op, Flags::empty(), vt, args)
    }

    pub fn flagged<'g>(&'g self, op: Op, flags: Flags, vt: Vt, args: &[Val<'g>]) -> Val<'g> {
        if let &[a, b] = args
            && fold::belongs_on_the_right(op, a, b)
        {
            return self.flagged(op, flags, vt, &[b, a]);
        }
        fold::fold(self, op, flags, vt, args).unwrap_or_else(|| {
            let operands = args.iter().map(|arg| arg.value).collect();
            self.add(Node { operands, flags, ..Node::new(op, &[vt], &[]) })
        })
    }

    /// Both results of an operation that has two.
    pub fn make_two<'g>(&'g self, op: Op, types: [Vt; 2], args: &[Val<'g>]) -> [Val<'g>; 2] {
        if let &[a, b] = args
            && fold::belongs_on_the_right(op, a, b)
        {
            return self.make_two(op, types, &[b, a]);
        }
        fold::fold_two(self, op, types, args).unwrap_or_else(|| {
            let node = self.node(op, &types, args, Detail::None);
            [node, node.result(1)]
        })
    }

    pub fn leaf(&self, op: Op, vt: Vt, detail: Detail) -> Val<'_> {
        self.node(op, &[vt], &[], detail)
    }

    /// `value` in every lane of `vt`.
    pub fn int(&self, vt: Vt, value: impl Into<BigInt>) -> Val<'_> {
        let lane = self.constant(Int::new(vt.lane_bits(), value));
        if vt.is_vector() { self.vector(vt, (0..vt.lane_count()).map(|_| lane)) } else { lane }
    }

    pub fn constant(&self, int: Int) -> Val<'_> {
        self.leaf(Op::Constant, Vt::int(int.width()), Detail::Int(int))
    }

    pub fn float(&self, value: f32) -> Val<'_> {
        self.leaf(Op::ConstantFp, Vt::F32, Detail::Float(value.to_bits().into()))
    }

    /// A constant that is part of an instruction, not a value.
    pub fn immediate(&self, vt: Vt, value: impl Into<BigInt>) -> Val<'_> {
        self.leaf(Op::TargetConstant, vt, Detail::Int(Int::new(vt.bits(), value)))
    }

    pub fn undef(&self, vt: Vt) -> Val<'_> {
        self.leaf(Op::Undef, vt, Detail::None)
    }

    pub fn register(&self, vt: Vt, name: &str) -> Val<'_> {
        self.leaf(Op::Register, vt, Detail::Text(smol_str::format_smolstr!(" {name}")))
    }

    pub fn cond(&self, cond: Cond) -> Val<'_> {
        self.leaf(Op::CondCode(cond), Vt::CHAIN, Detail::None)
    }

    pub fn type_operand(&self, vt: Vt) -> Val<'_> {
        self.leaf(Op::ValueType, Vt::CHAIN, Detail::Type(vt))
    }

    pub fn vector<'g>(&'g self, vt: Vt, lanes: impl IntoIterator<Item = Val<'g>>) -> Val<'g> {
        self.make(Op::BuildVector, vt, &lanes.into_iter().collect::<Vals>())
    }

    pub fn token_factor<'g>(&'g self, chains: &[Val<'g>]) -> Val<'g> {
        self.make(Op::TokenFactor, Vt::CHAIN, chains)
    }

    /// The loaded value. The load's chain is its result 1.
    pub fn load(&self, vt: Vt, chain: Val, pointer: Val, mut access: Access) -> Val<'_> {
        access.extension = access.extension.filter(|&(_, memory)| memory != vt);
        let args = [chain, pointer, self.undef(pointer.vt())];
        self.node(Op::Load, &[vt, Vt::CHAIN], &args, Detail::Access(Box::new(access)))
    }

    pub fn store(&self, chain: Val, value: Val, pointer: Val, mut access: Access) -> Val<'_> {
        access.extension = access.extension.filter(|&(_, memory)| memory != value.vt());
        let args = [chain, value, pointer, self.undef(pointer.vt())];
        self.node(Op::Store, &[Vt::CHAIN], &args, Detail::Access(Box::new(access)))
    }
}

// Reading.
impl<'g> Val<'g> {
    pub fn read<T>(self, read: impl FnOnce(&Node) -> T) -> T {
        read(&self.g.dag()[self.value])
    }

    pub fn op(self) -> Op {
        self.read(|node| node.op)
    }

    pub fn vt(self) -> Vt {
        self.g.dag().vt(self.value)
    }

    /// The width of one lane.
    pub fn bits(self) -> u32 {
        self.vt().lane_bits()
    }

    pub fn flags(self) -> Flags {
        self.read(|node| node.flags)
    }

    pub fn is_divergent(self) -> bool {
        self.read(|node| node.divergent)
    }

    pub fn result(self, index: u32) -> Self {
        self.g.val(self.value.node.result(index))
    }

    /// All the results of its node.
    pub fn results(self) -> Vals<'g> {
        (0..self.read(|node| node.types.len() as u32)).map(|index| self.result(index)).collect()
    }

    /// The entry token stands for an operand that the node lacks, and matches no pattern.
    pub fn arg(self, index: usize) -> Self {
        self.g.val(self.read(|node| node.operands.get(index).copied().unwrap_or(Dag::ENTRY)))
    }

    pub fn args(self) -> Vals<'g> {
        self.read(|node| node.operands.iter().map(|&value| self.g.val(value)).collect())
    }

    /// The first `N` operands.
    pub fn first<const N: usize>(self) -> [Self; N] {
        std::array::from_fn(|index| self.arg(index))
    }

    /// The first `N` operands, if this is the first result of an `op`.
    pub fn of<const N: usize>(self, op: Op) -> Option<[Self; N]> {
        (self.op() == op && self.value.result == 0).then(|| self.first())
    }

    /// The first operand and the second's value, if this is an `op` by a small constant.
    pub fn by(self, op: Op) -> Option<(Self, u32)> {
        let [value, amount] = self.of(op)?;
        Some((value, amount.small()?))
    }

    fn read_splat<T>(self, read: impl FnOnce(&Int) -> Option<T>) -> Option<T> {
        let dag = self.g.dag();
        let lane = match &dag[self.value] {
            Node { op: Op::BuildVector, operands, .. } => {
                let first = *operands.first()?;
                let fits = dag.vt(first) == dag.vt(self.value).scalar();
                (fits && operands.iter().all(|&lane| lane == first)).then_some(first)?
            }
            _ => self.value,
        };
        read(dag.constant(lane)?)
    }

    /// The value of a constant, or of a vector that has one constant in every lane.
    pub fn constant(self) -> Option<Int> {
        self.read_splat(|int| Some(int.clone()))
    }

    pub fn is_constant(self) -> bool {
        self.read_splat(|_| Some(())).is_some()
    }

    pub fn small(self) -> Option<u32> {
        self.read_splat(Int::to_u32)
    }

    /// A constant that is narrow enough for a mask.
    pub fn mask(self) -> Option<Mask> {
        self.read_splat(Mask::of)
    }

    pub fn is_zero(self) -> bool {
        self.small() == Some(0)
    }

    pub fn is_one(self) -> bool {
        self.small() == Some(1)
    }

    pub fn is_ones(self) -> bool {
        self.read_splat(|int| Some(int.is_all_ones())) == Some(true)
    }

    pub fn is_undef(self) -> bool {
        matches!(self.op(), Op::Undef | Op::Poison)
    }

    /// `x`, if this is `xor x, -1`.
    pub fn inverted(self) -> Option<Self> {
        self.of(Op::Xor).filter(|[_, ones]| ones.is_ones()).map(|[value, _]| value)
    }

    pub fn as_cond(self) -> Option<Cond> {
        if let Op::CondCode(cond) = self.op() { Some(cond) } else { None }
    }

    /// The operands and predicate of a `setcc`.
    pub fn as_comparison(self) -> Option<(Self, Cond, Self)> {
        let [a, b, cond] = self.of(Op::Setcc)?;
        Some((a, cond.as_cond()?, b))
    }

    pub fn as_type(self) -> Option<Vt> {
        self.read(|node| if let Detail::Type(vt) = node.detail { Some(vt) } else { None })
    }

    pub fn access(self) -> Option<Access> {
        self.read(|node| node.access().cloned())
    }

    /// The type that a load or store has in memory.
    pub fn memory_type(self) -> Vt {
        let own = if self.op() == Op::Store { self.arg(1) } else { self.result(0) };
        self.read(|node| node.access()?.extension).map_or(own.vt(), |(_, memory)| memory)
    }

    /// Whether rewriting its one user makes it unused, so that the rewrite saves work.
    pub fn has_one_use(self) -> bool {
        let dag = self.g.dag();
        let users = dag.users(self.value.node);
        if let Some(made) = self.g.replayed.get() {
            // Which TokenFactors were shared shows only in those that LLVM left nested.
            let is_kept = || made == self.value || dag[made].operands.contains(&self.value);
            return dag[self.value].op != Op::TokenFactor || !is_kept();
        } else if dag[self.value].types.len() == 1 {
            return users.len() == 1;
        }
        let mut users = users.iter().filter(|&&user| dag[user].operands.contains(&self.value));
        users.next().is_some() && users.next().is_none()
    }

    pub fn is_unused(self) -> bool {
        self.g.replaying() || self.users().is_empty()
    }

    pub fn users(self) -> Vals<'g> {
        let dag = self.g.dag();
        let users = dag.users(self.value.node).iter();
        let users = users.filter(|&&user| dag[user].operands.contains(&self.value));
        users.map(|&user| self.g.val(user)).collect()
    }

    pub fn shuffle_mask(self) -> Option<Vec<Option<u32>>> {
        self.read(
            |node| if let Detail::Mask(mask) = &node.detail { Some(mask.to_vec()) } else { None },
        )
    }

    /// The lane that an entry of this shuffle's mask stands for.
    pub fn shuffled_lane(self, entry: Option<u32>) -> Self {
        let count = self.vt().lane_count();
        match entry {
            Some(index) => self.arg((index / count) as usize).lane(index % count),
            None => self.g.undef(self.vt().scalar()),
        }
    }
}

// Building.
impl<'g> Val<'g> {
    /// A constant of this value's type.
    pub fn like(self, value: impl Into<BigInt>) -> Self {
        self.g.int(self.vt(), value)
    }

    pub fn unary(self, op: Op) -> Self {
        self.to(op, self.vt())
    }

    pub fn binary(self, op: Op, other: Self) -> Self {
        self.g.make(op, self.vt(), &[self, other])
    }

    pub fn binary_with(self, op: Op, flags: Flags, other: Self) -> Self {
        self.g.flagged(op, flags, self.vt(), &[self, other])
    }

    /// A conversion.
    pub fn to(self, op: Op, vt: Vt) -> Self {
        self.g.make(op, vt, &[self])
    }

    pub fn bitcast(self, vt: Vt) -> Self {
        self.to(Op::Bitcast, vt)
    }

    /// Extends with `extension`, or truncates, as `vt` needs.
    pub fn resize(self, extension: Op, vt: Vt) -> Self {
        self.to(if vt.lane_bits() > self.bits() { extension } else { Op::Truncate }, vt)
    }

    /// Clears all but the low `bits`.
    pub fn zero_extend_inreg(self, bits: u32) -> Self {
        self & self.like(Int::low_bits(self.bits(), bits).unsigned())
    }

    pub fn sign_extend_inreg(self, bits: u32) -> Self {
        let from = self.vt().with_element(Vt::int(bits));
        self.binary(Op::SignExtendInreg, self.g.type_operand(from))
    }

    /// A shift or rotate by a constant, which gets the target's type for amounts.
    pub fn shift(self, op: Op, amount: u32) -> Self {
        self.binary(op, self.g.int(shift_amount_type(self.vt()), amount))
    }

    /// Copies of the sign in every bit.
    pub fn sign_mask(self) -> Self {
        self.shift(Op::Sra, self.bits() - 1)
    }

    pub fn compare(self, cond: Cond, other: Self) -> Self {
        self.g.make(Op::Setcc, self.vt().with_element(Vt::I1), &[self, other, self.g.cond(cond)])
    }

    /// `a` where this condition holds, and `b` elsewhere.
    pub fn select(self, a: Self, b: Self) -> Self {
        let op = if self.vt().is_vector() { Op::Vselect } else { Op::Select };
        self.g.make(op, a.vt(), &[self, a, b])
    }

    pub fn lane(self, index: u32) -> Self {
        self.g.make(Op::ExtractVectorElt, self.vt().scalar(), &[self, self.g.int(Vt::I32, index)])
    }

    pub fn lanes(self) -> impl Iterator<Item = Self> {
        (0..self.vt().lane_count()).map(move |index| self.lane(index))
    }

    /// The address `bytes` further on, inside the same object.
    pub fn offset(self, bytes: u32) -> Self {
        self.binary_with(self.pointer_add(), Flags::NUW | Flags::INBOUNDS, self.like(bytes))
    }

    /// AMDGPU keeps arithmetic on 64-bit pointers apart from that on integers.
    pub fn pointer_add(self) -> Op {
        if self.vt() == Vt::I64 { Op::Ptradd } else { Op::Add }
    }

    /// The low and the high half of an integer, as truncations.
    pub fn split(self) -> [Self; 2] {
        let half = Vt::int(self.bits() / 2);
        [self, self >> half.bits()].map(|part| part.to(Op::Truncate, half))
    }

    /// The integer with `high` above this one.
    pub fn join(self, high: Self) -> Self {
        let whole = Vt::int(self.bits() + high.bits());
        self.to(Op::ZeroExtend, whole) | (high.to(Op::AnyExtend, whole) << self.bits())
    }

    /// A node like this one, on other operands and types. Nothing is folded.
    pub fn remake(self, types: &[Vt], args: &[Self]) -> Self {
        self.remake_as(self.op(), types, args)
    }

    pub fn remake_as(self, op: Op, types: &[Vt], args: &[Self]) -> Self {
        let operands = args.iter().map(|arg| arg.value).collect();
        self.g.add(Node { op, operands, types: types.into(), ..self.read(Node::clone) })
    }

    /// The same node on other operands.
    pub fn with_args(self, args: &[Self]) -> Self {
        self.remake(&self.read(|node| node.types.clone()), args).result(self.value.result)
    }

    pub fn with_arg(self, index: usize, arg: Self) -> Self {
        let mut args = self.args();
        args[index] = arg;
        self.with_args(&args)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl ops::$name for Val<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(operators!(@op $name), other)
            }
        }
    )*};
    (@op BitAnd) => { Op::And };
    (@op BitOr) => { Op::Or };
    (@op BitXor) => { Op::Xor };
    (@op Shr) => { Op::Srl };
    (@op $name:ident) => { Op::$name };
}

operators!(Add add, Sub sub, Mul mul, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl, Shr shr);

impl ops::Shl<u32> for Val<'_> {
    type Output = Self;

    fn shl(self, amount: u32) -> Self {
        self.shift(Op::Shl, amount)
    }
}

/// A logical shift.
impl ops::Shr<u32> for Val<'_> {
    type Output = Self;

    fn shr(self, amount: u32) -> Self {
        self.shift(Op::Srl, amount)
    }
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ self.like(-1)
    }
}

impl ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}
