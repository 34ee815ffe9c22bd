//! Type legalization: rewrites a DAG until every value has a type that the GPU has registers for.
//!
//! Nodes are taken operands first. A node with an illegal result gets a *form*, the legal or more
//! nearly legal values that stand for it, and its users fetch that form. A node with legal results
//! and an illegal operand is replaced. New nodes join the queue, so `i96` becomes `i128` and then
//! two `i64`s. The order is LLVM's, since it decides what the folds in `Graph::make` get to see.

mod buffers;
mod expand;
mod expand_arithmetic;
mod half_floats;
mod operands;
mod promote;
mod stack;
mod vectors;

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;
use lowerlens_ir::dag::{NodeId, Op, Phase, Step, Value, Vt};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(super) use self::vectors::{is_lanewise, on_parts};
use super::gpu::TypeAction;
use super::graph::{Graph, Val, Vals};

/// The widest integer, and the widest vector, that is legalized. Each doubling of a width doubles
/// the nodes of a sum, and quadruples those of a product.
pub(super) const MAX_BITS: u32 = 2048;
/// The legalizer gives up on a block once it has made this many nodes.
const MAX_NODES: usize = 400_000;

/// What a rule makes of a node.
enum Form<'g> {
    /// A promoted, widened or scalarized result.
    One(Val<'g>),
    /// The low and high halves of an expanded or split result.
    Two([Val<'g>; 2]),
    /// Values of the same types, for each of the node's results.
    Replaced(Vals<'g>),
}

/// What a rule made, and how, in words that go on from the type's or the operation's name.
type Outcome<T> = Option<(T, &'static str)>;

#[derive(Clone, Default, PartialEq)]
enum State {
    #[default]
    Unseen,
    /// Its operands before this one are done.
    Waiting(usize),
    Done,
}

struct Legalizer<'g> {
    g: &'g Graph,
    forms: FxHashMap<Value, [Val<'g>; 2]>,
    replaced: RefCell<FxHashMap<Value, Value>>,
    states: SecondaryMap<NodeId, State>,
    waiters: SecondaryMap<NodeId, SmallVec<NodeId, 2>>,
    ready: Vec<NodeId>,
    report: Report,
    told: FxHashSet<(Option<u32>, Op, Vt, &'static str)>,
}

#[derive(Default)]
pub(super) struct Report {
    pub steps: Vec<Step>,
    /// The nodes that were left with illegal types: their lines, and why.
    pub declined: Vec<(Option<u32>, String)>,
}

pub(super) fn legalize(g: &Graph) -> Report {
    let is_legal = |vt: &Vt| g.gpu.is_legal(*vt);
    if g.dag().nodes().all(|(_, node)| is_exempt(node.op) || node.types.iter().all(is_legal)) {
        return Report::default();
    }
    let mut legalizer = Legalizer {
        g,
        forms: FxHashMap::default(),
        replaced: RefCell::default(),
        states: SecondaryMap::new(),
        waiters: SecondaryMap::new(),
        ready: Vec::new(),
        report: Report::default(),
        told: FxHashSet::default(),
    };
    g.edit().remove_unreachable();
    let nodes: Vec<_> = g.dag().nodes().map(|(id, _)| id).collect();
    nodes.into_iter().for_each(|id| legalizer.enqueue(id));
    legalizer.ready.reverse();
    while let Some(id) = legalizer.ready.pop() {
        legalizer.process(id);
        // No user waits for what replaces the root.
        let root = legalizer.current(g.val(g.dag().root)).value;
        g.edit().root = root;
        legalizer.enqueue(root.node);
    }
    g.edit().remove_unreachable();
    legalizer.report
}

/// These leaves are part of their users' encoding, whatever their type.
pub(super) fn is_exempt(op: Op) -> bool {
    matches!(op, Op::TargetConstant | Op::Register)
}

impl<'g> Legalizer<'g> {
    fn current(&self, mut val: Val<'g>) -> Val<'g> {
        while let Some(&newer) = self.replaced.borrow().get(&val.value) {
            val.value = newer;
        }
        val
    }

    /// For a result other than the one that a rule returns.
    fn replace(&self, old: Val<'g>, new: Val<'g>) {
        let new = self.current(new);
        if old != new {
            self.replaced.borrow_mut().insert(old.value, new.value);
        }
    }

    fn enqueue(&mut self, id: NodeId) {
        if self.states[id] == State::Unseen {
            self.states[id] = State::Waiting(0);
            self.advance(id);
        }
    }

    /// Makes `id` ready, or has it wait for its next operand, which is enqueued if it is new.
    fn advance(&mut self, id: NodeId) {
        let mut next = Some(id);
        while let Some(id) = next.take() {
            let State::Waiting(from) = self.states[id] else { return };
            let node = self.g.val(id);
            let operands = (from..node.read(|node| node.operands.len()))
                .map(|index| (index, self.current(node.arg(index))));
            let mut unfinished = operands.filter(|(_, operand)| {
                self.states[operand.value.node] != State::Done
                    && operand.read(|node| !node.operands.is_empty())
            });
            let Some((index, operand)) = unfinished.next() else { return self.ready.push(id) };
            let operand = operand.value.node;
            self.states[id] = State::Waiting(index);
            self.waiters[operand].push(id);
            if self.states[operand] == State::Unseen {
                self.states[operand] = State::Waiting(0);
                next = Some(operand);
            }
        }
    }

    fn process(&mut self, id: NodeId) {
        let node = self.g.val(id);
        let operands: SmallVec<_, 4> =
            node.args().into_iter().map(|operand| self.current(operand).value).collect();
        let twin = self.g.edit().set_operands(id, &operands);
        if twin != id {
            node.results().into_iter().for_each(|old| {
                self.replace(old, self.g.val(twin.result(old.value.result)));
            });
        } else if !operands.is_empty() {
            self.g.line.set(node.read(|node| node.line));
            self.legalize_node(node);
        }
        self.states[id] = State::Done;
        let mut waiters = std::mem::take(&mut self.waiters[id]);
        waiters.sort_unstable_by(|a, b| b.cmp(a));
        waiters.into_iter().for_each(|waiter| self.advance(waiter));
    }

    fn action(&self, val: Val) -> TypeAction {
        if is_exempt(val.op()) { TypeAction::Legal } else { self.g.gpu.type_action(val.vt()) }
    }

    fn legalize_node(&mut self, node: Val<'g>) {
        let is_illegal = |val: &Val| self.action(*val) != TypeAction::Legal;
        let result = node.results().into_iter().find(is_illegal);
        let index = node.args().iter().position(is_illegal);
        let Some(culprit) = result.or(index.map(|index| node.arg(index))) else { return };
        let (op, vt, line) = (node.op(), culprit.vt(), self.g.line.get());
        let action = self.action(culprit);
        let refusal = if vt.bits() > MAX_BITS {
            Some(format!("`{vt}` is wider than the limit of {MAX_BITS} bits"))
        } else if self.g.dag().created() > MAX_NODES {
            Some(format!("the block grew past the limit of {MAX_NODES} nodes"))
        } else {
            None
        };
        if let Some(refusal) = refusal {
            return self.report.declined.push((line, refusal));
        }
        let outcome = self.buffer_access(node).or_else(|| match (result, index) {
            (Some(result), _) => self.result(result, action),
            (None, index) => self.operand(node, index?, action),
        });
        let Some((form, how)) = outcome else {
            // Where an operand was declined, its own note says why.
            if node.args().iter().all(|arg| !is_illegal(arg) || self.form(*arg).is_some()) {
                self.report.declined.push((line, format!("there is no rule for `{op}` on `{vt}`")));
            }
            return;
        };
        let values = match form {
            Form::One(value) => [value; 2],
            Form::Two(halves) => halves,
            Form::Replaced(values) => {
                node.results()
                    .into_iter()
                    .zip(values)
                    .for_each(|(old, new)| self.replace(old, new));
                return self.tell(op, vt, action, result.is_some(), how);
            }
        };
        self.forms.insert(culprit.value, values);
        values.into_iter().for_each(|value| self.enqueue(value.value.node));
        self.tell(op, vt, action, true, how);
    }

    fn result(&self, result: Val<'g>, action: TypeAction) -> Outcome<Form<'g>> {
        if result.op() == Op::MergeValues {
            return Some((Form::Replaced(result.args()), "only bundles its operands"));
        }
        match action {
            TypeAction::Promote(Vt::F32) => {
                self.promote_float(result).map(|(wide, how)| (Form::One(wide), how))
            }
            TypeAction::Promote(wide) => self.promote(result, wide),
            TypeAction::Expand(half) => self.expand(result, half),
            _ => self.vector_result(result, action),
        }
    }

    fn operand(&self, node: Val<'g>, index: usize, action: TypeAction) -> Outcome<Form<'g>> {
        let (new, how) = match action {
            TypeAction::Promote(Vt::F32) => self.promoted_float_operand(node, index),
            TypeAction::Promote(_) => self.promoted_operand(node, index),
            TypeAction::Expand(_) => self.expanded_operand(node, index),
            _ => self.vector_operand(node, index),
        }?;
        let is_single = node.read(|node| node.types.len() == 1);
        Some((Form::Replaced(if is_single { [new][..].into() } else { new.results() }), how))
    }

    fn tell(&mut self, op: Op, vt: Vt, action: TypeAction, is_result: bool, how: &'static str) {
        let line = self.g.line.get();
        if line.is_none() || !self.told.insert((line, op, vt, how)) {
            return;
        }
        let rule = match action {
            TypeAction::Expand(half) if is_result => {
                format!("`{op} {vt}` expands to two `{half}` halves: it {how}")
            }
            TypeAction::Expand(half) => format!("`{vt}` is two `{half}` halves: `{op}` {how}"),
            TypeAction::Promote(wide) => format!("`{vt}` is promoted to `{wide}`: `{op}` {how}"),
            TypeAction::Split(half) => format!("`{vt}` is split into two `{half}`: `{op}` {how}"),
            TypeAction::Widen(wide) => format!("`{vt}` is widened to `{wide}`: `{op}` {how}"),
            _ => format!("`{vt}` becomes a scalar: `{op}` {how}"),
        };
        self.report.steps.push(Step::told(Phase::Types, line, rule));
    }

    /// The form of an operand, twice over if it is one value. `None` if it was declined.
    fn form(&self, val: Val<'g>) -> Option<[Val<'g>; 2]> {
        let g = self.g;
        if let Some(form) = self.forms.get(&val.value) {
            return Some(form.map(|part| self.current(part)));
        }
        let part = match self.action(val) {
            TypeAction::Legal => return None,
            TypeAction::Scalarize => val.vt().scalar(),
            TypeAction::Promote(part)
            | TypeAction::Expand(part)
            | TypeAction::Split(part)
            | TypeAction::Widen(part) => part,
        };
        if val.is_undef() {
            return Some([g.undef(part); 2]);
        }
        if val.op() == Op::ConstantFp {
            return Some([half_floats::from_bits(val.bitcast(Vt::I16), val.vt()); 2]);
        }
        let int = g.dag().constant(val.value)?.clone();
        let bits = part.bits();
        Some(match bits < int.width() {
            true => [0, bits].map(|offset| g.constant(int.extract(offset, bits))),
            // Either extension would do. The signed one keeps small negative numbers small.
            false if int.width() % 8 == 0 => [g.int(part, int.signed()); 2],
            false => [g.int(part, int.unsigned()); 2],
        })
    }

    /// A promoted operand, whose new high bits are arbitrary. A legal operand stays as it is.
    fn any(&self, val: Val<'g>) -> Option<Val<'g>> {
        match self.action(val) {
            TypeAction::Promote(_) => Some(self.form(val)?[0]),
            _ => Some(val),
        }
    }

    /// A promoted operand with its new high bits cleared, or filled with its sign.
    fn extended(&self, val: Val<'g>, signed: bool) -> Option<Val<'g>> {
        let wide = self.any(val)?;
        Some(match signed {
            _ if wide == val => val,
            true => wide.sign_extend_inreg(val.bits()),
            false => wide.zero_extend_inreg(val.bits()),
        })
    }

    fn halves(&self, val: Val<'g>) -> Option<[Val<'g>; 2]> {
        self.form(val).filter(|_| matches!(self.action(val), TypeAction::Expand(_)))
    }
}
