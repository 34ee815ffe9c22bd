//! The DAG combiner: a worklist of nodes, and tables of rules that rewrite them.
//!
//! To add a combine, add a row to a table and an example to `tests/rules.rs`.

mod amdgpu;
mod arithmetic;
mod casts;
mod chains;
mod compares;
mod demanded;
mod quotients;
mod replay;
mod shifts;
mod vectors;

use std::cell::RefCell;
use std::sync::LazyLock;

use cranelift_entity::{EntityRef, EntitySet};
use lowerlens_ir::dag::{Level, NodeId, Op, Phase, Step};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) use self::amdgpu::{from_words, words};
#[cfg(test)]
pub(super) use self::demanded::RULES as DEMANDED_RULES;
pub(super) use self::replay::name_step;
use super::graph::{Graph, Val};
use super::{operations, types};

/// The combiner stops after this many rewrites for each node that it began with.
const FUEL_PER_NODE: usize = 24;

/// A rewrite of the nodes with one of `ops`, if `apply` gives a new first result.
pub(super) struct Rule {
    pub ops: &'static [Op],
    /// What the hover says. `{op}` stands for the node's opcode.
    pub text: &'static str,
    apply: Apply,
}

type Apply = for<'g> fn(&Combiner<'g>, Val<'g>) -> Option<Val<'g>>;

const fn rule(ops: &'static [Op], text: &'static str, apply: Apply) -> Rule {
    Rule { ops, text, apply }
}

/// In the order in which they are tried. The target's come after the generic ones.
pub(super) const TABLES: [&[Rule]; 9] = [
    chains::RULES,
    arithmetic::RULES,
    quotients::RULES,
    shifts::RULES,
    casts::RULES,
    compares::RULES,
    vectors::RULES,
    demanded::SEARCH,
    amdgpu::RULES,
];

fn rules_for(op: Op) -> &'static [&'static Rule] {
    static BY_OP: LazyLock<FxHashMap<Op, Vec<&Rule>>> = LazyLock::new(|| {
        let mut by_op = FxHashMap::<_, Vec<_>>::default();
        for rule in TABLES.into_iter().flatten() {
            rule.ops.iter().for_each(|&op| by_op.entry(op).or_default().push(rule));
        }
        by_op
    });
    BY_OP.get(&op).map_or(&[], Vec::as_slice)
}

/// Makes the node again, which applies the folds that its first operands did not allow.
fn refold<'g>(_: &Combiner<'g>, n: Val<'g>) -> Option<Val<'g>> {
    super::fold::fold(n.g, n.op(), n.flags(), n.vt(), &n.args())
}

/// What a rule asks for: values with what takes their place, and the rule in words.
#[derive(Default)]
pub(super) struct Rewrite<'g> {
    pub values: SmallVec<(Val<'g>, Val<'g>), 2>,
    pub text: &'static str,
}

impl Rewrite<'_> {
    fn words(&self) -> std::borrow::Cow<'static, str> {
        match self.text.contains("{op}") {
            true => self.text.replace("{op}", self.values[0].0.op().name()).into(),
            false => self.text.into(),
        }
    }
}

/// What a rule can know and do besides making nodes: LLVM's `DAGCombinerInfo`.
pub(super) struct Combiner<'g> {
    g: &'g Graph,
    level: Level,
    /// A legalizer wants one new node simplified. Use lists are not to be trusted then.
    called_by_legalizer: bool,
    pending: RefCell<Rewrite<'g>>,
    worklist: RefCell<(Vec<NodeId>, EntitySet<NodeId>)>,
}

impl<'g> Combiner<'g> {
    pub fn new(g: &'g Graph, level: Level) -> Self {
        let (pending, worklist) = Default::default();
        Self { g, level, called_by_legalizer: false, pending, worklist }
    }

    fn before_legalization(&self) -> bool {
        self.level == Level::BeforeTypes
    }

    fn add_to_worklist(&self, id: NodeId) {
        let (stack, queued) = &mut *self.worklist.borrow_mut();
        if !self.g.dag()[id].operands.is_empty() && queued.insert(id) {
            stack.push(id);
        }
    }

    /// Has `new` replace the results of `old`, from that one on, if the rule succeeds. It can be
    /// the visited node or another. Returns the first, for the rule to return.
    fn combine_to(&self, old: Val<'g>, new: &[Val<'g>]) -> Option<Val<'g>> {
        let results = (old.value.result..).map(|index| old.result(index));
        self.pending.borrow_mut().values.extend(results.zip(new.iter().copied()));
        new.first().copied()
    }

    /// Removes `id` if nothing uses it, and so on down. What stays may now have a single use,
    /// which opens more rules, so it is visited again.
    fn delete_unused(&self, id: NodeId) {
        let mut pending: SmallVec<_, 8> = [id][..].into();
        while let Some(id) = pending.pop() {
            let mut dag = self.g.edit();
            if dag.is_removed(id) {
                continue;
            } else if dag.is_dead(id) {
                dag.remove(id);
                pending.extend(dag[id].operands.iter().map(|operand| operand.node));
            } else {
                drop(dag);
                self.add_to_worklist(id);
            }
        }
    }

    /// What one rule makes of `n`. Nothing is replaced yet.
    pub fn attempt(&self, rule: &Rule, n: Val<'g>) -> Option<Rewrite<'g>> {
        let new = rule.ops.contains(&n.op()).then(|| (rule.apply)(self, n));
        let mut rewrite = self.pending.take();
        let new = new??;
        if rewrite.values.iter().all(|&(_, other)| other != new) {
            rewrite.values.insert(0, (n, new));
        }
        if rewrite.text.is_empty() {
            rewrite.text = rule.text;
        }
        let is_change = |&(old, new): &(Val, Val)| old.value.node != new.value.node;
        rewrite.values.iter().all(is_change).then_some(rewrite)
    }

    /// Whether the nodes from `first` on undo none of the legalization so far.
    fn keeps_legality(&self, first: usize) -> bool {
        let gpu = self.g.gpu;
        let mut made = (first..self.g.dag().created()).map(|index| self.g.val(NodeId::new(index)));
        self.before_legalization()
            || made.all(|n| {
                let legal_types = n.read(|node| node.types.iter().all(|&vt| gpu.is_legal(vt)));
                (legal_types || types::is_exempt(n.op()))
                    && (self.level < Level::AfterOperations || !operations::is_expanded(n))
            })
    }

    /// Applies the first rule that fits, or lowers the node if it is time for that.
    fn visit(&self, n: Val<'g>) -> Option<Step> {
        let (g, line) = (self.g, n.read(|node| node.line));
        g.line.set(line);
        let lowering = (self.level >= Level::AfterVectors).then_some(None);
        lowering.into_iter().chain(rules_for(n.op()).iter().map(Some)).find_map(|rule| {
            let (first, fresh) = (g.dag().created(), g.dag().next_number());
            let rewrite = match rule {
                Some(rule) => self.attempt(rule, n).filter(|_| self.keeps_legality(first)),
                None => operations::lower(n, self.level),
            };
            let step = rewrite.map(|rewrite| {
                let (old, new) = rewrite.values[0];
                let phase = rule.map_or(Phase::Operations, |_| Phase::Combine(self.level));
                let mut step = Step::replacing(phase, &g.dag(), old.value, new.value, fresh);
                step.rule = Some(rewrite.words());
                // A rewrite below `n` leaves it in place, perhaps with more to find.
                if old.value.node != n.value.node {
                    self.add_to_worklist(n.value.node);
                }
                self.commit(&rewrite, first);
                step
            });
            g.discard_unused(first, &[]);
            step
        })
    }

    fn commit(&self, rewrite: &Rewrite<'g>, first: usize) {
        let made = first..self.g.dag().created();
        made.for_each(|index| self.add_to_worklist(NodeId::new(index)));
        for &(old, new) in &rewrite.values {
            // A leaf keeps no list of users, so they are taken from the old value.
            let users: SmallVec<_, 8> = self.g.dag().users(old.value.node).into();
            // A demanded-bits rewrite changes bits of the values above it.
            self.g.known.borrow_mut().forget_above(&self.g.dag(), old.value.node);
            self.g.edit().replace_uses(old.value, new.value);
            users.into_iter().for_each(|user| self.add_to_worklist(user));
            self.add_to_worklist(new.value.node);
        }
        rewrite.values.iter().for_each(|(old, _)| self.delete_unused(old.value.node));
    }
}

/// Combines until no rule fits. From `AfterVectors` on, it also legalizes operations.
pub(super) fn run(g: &Graph, level: Level, steps: &mut Vec<Step>) {
    let combiner = Combiner::new(g, level);
    g.edit().remove_unreachable();
    g.known.borrow_mut().reset(true);
    let nodes = g.dag().printed();
    let mut fuel = FUEL_PER_NODE * nodes.len() + 1000;
    nodes.into_iter().for_each(|id| combiner.add_to_worklist(id));
    let next = || {
        let (stack, queued) = &mut *combiner.worklist.borrow_mut();
        stack.pop().inspect(|&id| _ = queued.remove(id))
    };
    while let Some(id) = next().filter(|_| fuel != 0) {
        if g.dag().is_removed(id) || g.dag().is_dead(id) {
            combiner.delete_unused(id);
        } else if let Some(step) = combiner.visit(g.val(id)) {
            steps.extend(step.line.is_some().then_some(step));
            fuel -= 1;
        }
    }
    g.known.borrow_mut().reset(false);
    g.edit().remove_unreachable();
}

/// A comparison that a legalizer has just made, in its simplest form.
pub(super) fn simplify_comparison(n: Val<'_>) -> Val<'_> {
    let combiner = Combiner { called_by_legalizer: true, ..Combiner::new(n.g, Level::AfterTypes) };
    let rewrite = compares::RULES.iter().find_map(|rule| combiner.attempt(rule, n));
    rewrite.map_or(n, |rewrite| rewrite.values[0].1)
}
