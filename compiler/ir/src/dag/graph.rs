//! The graph of one basic block.

use std::hash::BuildHasher;
use std::ops::Index;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Access, Element, Flags, Int, Op, Vt};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);
entity_impl!(NodeId, "node");

/// One result of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub node: NodeId,
    pub result: u32,
}

impl NodeId {
    #[inline]
    pub fn result(self, result: u32) -> Value {
        Value { node: self, result }
    }
}

impl From<NodeId> for Value {
    fn from(node: NodeId) -> Self {
        node.result(0)
    }
}

/// What a node holds besides its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Detail {
    #[default]
    None,
    Int(Int),
    /// A float's bits. LLVM prints seven digits, so those read from a report are only close.
    Float(u64),
    Type(Vt),
    Access(Box<Access>),
    /// For each lane of a shuffle, the lane of the two operands that it takes, if it is defined.
    Mask(Box<[Option<u32>]>),
    /// Anything else, as LLVM prints it straight after the opcode.
    Text(SmolStr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub op: Op,
    pub types: SmallVec<Vt, 2>,
    pub operands: SmallVec<Value, 3>,
    pub detail: Detail,
    pub flags: Flags,
    /// Whether its value can differ between the lanes of a wave.
    pub divergent: bool,
    /// The source line, counted as in a preview.
    pub line: Option<u32>,
    /// The `N` of its name `tN`, which it keeps from stage to stage.
    pub number: u32,
}

impl Node {
    pub fn new(op: Op, types: &[Vt], operands: &[Value]) -> Self {
        Self {
            op,
            types: SmallVec::from(types),
            operands: SmallVec::from(operands),
            detail: Detail::None,
            flags: Flags::empty(),
            divergent: false,
            line: None,
            number: 0,
        }
    }

    /// Whether it is printed inside its users, as constants and registers are.
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.operands.is_empty() && self.op != Op::EntryToken
    }

    pub fn access(&self) -> Option<&Access> {
        match &self.detail {
            Detail::Access(access) => Some(access),
            _ => None,
        }
    }

    /// What two nodes must share to be one. Glue has a single user, so it is never shared.
    fn key(&self) -> Option<(Op, &[Vt], &[Value], &Detail)> {
        let glued = self.types.last().is_some_and(|vt| vt.element == Element::Glue);
        (!glued).then_some((self.op, &self.types, &self.operands, &self.detail))
    }

    fn key_hash(&self) -> Option<u64> {
        self.key().map(|key| FxBuildHasher.hash_one(key))
    }
}

/// Nodes, with their use lists. `add` and the edits keep equal nodes merged.
#[derive(Clone, Debug)]
pub struct Dag {
    nodes: PrimaryMap<NodeId, Node>,
    /// A user appears once for each use. Leaves, which thousands may use, keep no list.
    users: SecondaryMap<NodeId, SmallVec<NodeId, 4>>,
    removed: EntitySet<NodeId>,
    by_key: FxHashMap<u64, NodeId>,
    next_number: u32,
    /// How many stack slots the function is known to have.
    pub stack_slots: u32,
    /// The chain on which the block ends.
    pub root: Value,
}

impl PartialEq for Dag {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root && self.nodes().eq(other.nodes())
    }
}

impl Eq for Dag {}

impl Default for Dag {
    fn default() -> Self {
        let mut dag = Self {
            nodes: PrimaryMap::new(),
            users: SecondaryMap::new(),
            removed: EntitySet::new(),
            by_key: FxHashMap::default(),
            next_number: 0,
            stack_slots: 0,
            root: Self::ENTRY,
        };
        dag.add(Node::new(Op::EntryToken, &[Vt::CHAIN, Vt::GLUE], &[]));
        dag
    }
}

impl Index<NodeId> for Dag {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Index<Value> for Dag {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.node]
    }
}

impl Dag {
    /// The chain on which the block starts.
    pub const ENTRY: Value = Value { node: NodeId(0), result: 0 };

    /// The nodes in their order of creation.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().filter(|&(id, _)| !self.removed.contains(id))
    }

    /// How many nodes were ever made. Their ids lie below it.
    #[inline]
    pub fn created(&self) -> usize {
        self.nodes.len()
    }

    /// The number that the next node will get.
    pub fn next_number(&self) -> u32 {
        self.next_number
    }

    /// The index of a stack slot that nothing in the block uses yet.
    pub fn new_stack_slot(&mut self) -> u32 {
        let index = |(_, node): (_, &Node)| match &node.detail {
            Detail::Text(text) if node.op == Op::FrameIndex => {
                text.trim_matches(['<', '>']).parse::<u32>().ok()?.checked_add(1)
            }
            _ => None,
        };
        let free = self.nodes().filter_map(index).fold(self.stack_slots, u32::max);
        self.stack_slots = free.saturating_add(1);
        free
    }

    #[inline]
    pub fn is_removed(&self, id: NodeId) -> bool {
        self.removed.contains(id)
    }

    #[inline]
    pub fn vt(&self, value: Value) -> Vt {
        self[value].types[value.result as usize]
    }

    /// The users of any result of `id`, once for each use. Empty for a leaf.
    #[inline]
    pub fn users(&self, id: NodeId) -> &[NodeId] {
        &self.users[id]
    }

    /// The value of a `Constant`.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<&Int> {
        match &self[value] {
            Node { op: Op::Constant, detail: Detail::Int(int), .. } => Some(int),
            _ => None,
        }
    }

    /// Adds `node` under a new number, unless an equal node exists.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        let hash = node.key_hash();
        if let Some(twin) = self.twin(&node, hash) {
            self.absorb(twin, node.flags, node.line);
            return twin;
        }
        node.number = self.next_number;
        self.insert(node, hash)
    }

    /// Adds `node` as it is, under its own number.
    pub(super) fn push(&mut self, node: Node) -> NodeId {
        let hash = node.key_hash();
        self.insert(node, hash)
    }

    fn insert(&mut self, node: Node, hash: Option<u64>) -> NodeId {
        self.next_number = self.next_number.max(node.number.saturating_add(1));
        let id = self.nodes.push(node);
        self.link(id, hash);
        id
    }

    fn twin(&self, node: &Node, hash: Option<u64>) -> Option<NodeId> {
        self.by_key.get(&hash?).copied().filter(|&twin| self[twin].key() == node.key())
    }

    /// A node that stands for two makes the promises of both, and belongs to the earlier line.
    fn absorb(&mut self, id: NodeId, flags: Flags, line: Option<u32>) {
        let node = &mut self.nodes[id];
        node.flags &= flags;
        node.line = node.line.min(line.or(node.line));
    }

    fn link(&mut self, id: NodeId, hash: Option<u64>) {
        for operand in &self.nodes[id].operands {
            if !self.nodes[operand.node].operands.is_empty() {
                self.users[operand.node].push(id);
            }
        }
        if let Some(hash) = hash {
            self.by_key.entry(hash).or_insert(id);
        }
    }

    fn unlink(&mut self, id: NodeId) {
        for operand in &self.nodes[id].operands {
            let users = &mut self.users[operand.node];
            if let Some(at) = users.iter().rposition(|&user| user == id) {
                users.remove(at);
            }
        }
        if let Some(hash) = self[id].key_hash().filter(|hash| self.by_key.get(hash) == Some(&id)) {
            self.by_key.remove(&hash);
        }
    }

    /// Gives `id` other operands. If that would make it equal to another node, it is left as it
    /// was and the other is returned.
    pub fn set_operands(&mut self, id: NodeId, operands: &[Value]) -> NodeId {
        if self[id].operands[..] == *operands {
            return id;
        }
        let node = Node { operands: SmallVec::from(operands), ..self[id].clone() };
        let hash = node.key_hash();
        if let Some(twin) = self.twin(&node, hash) {
            self.absorb(twin, node.flags, node.line);
            return twin;
        }
        self.overwrite(id, node);
        id
    }

    /// Puts `node` in the place of `id` without merging, and returns what was there.
    pub fn overwrite(&mut self, id: NodeId, node: Node) -> Node {
        let hash = node.key_hash();
        self.unlink(id);
        let before = std::mem::replace(&mut self.nodes[id], node);
        self.link(id, hash);
        before
    }

    /// Takes promises away from a node whose operands no longer keep them.
    pub fn drop_flags(&mut self, id: NodeId, flags: Flags) {
        self.nodes[id].flags -= flags;
    }

    /// Makes every user of `old` use `new`, and merges the users that become equal to other nodes.
    /// `old` may not be a leaf.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        let mut merged = FxHashMap::default();
        let mut pending = vec![(old, new)];
        while let Some((old, mut new)) = pending.pop() {
            while let Some(&twin) = merged.get(&new.node) {
                new.node = twin;
            }
            let swap = |value| if value == old { new } else { value };
            self.root = swap(self.root);
            // From the end, where a use is cheapest to take off the list.
            for user in self.users[old.node].clone().into_iter().rev() {
                if self.is_removed(user) || user == new.node {
                    continue;
                }
                let operands: SmallVec<_, 4> =
                    self[user].operands.iter().map(|&operand| swap(operand)).collect();
                let twin = self.set_operands(user, &operands);
                if twin != user {
                    let results = 0..self[user].types.len() as u32;
                    pending.extend(results.map(|index| (user.result(index), twin.result(index))));
                    merged.insert(user, twin);
                    self.remove(user);
                }
            }
        }
    }

    /// Whether nothing uses `id`, so that it can be removed. Leaves are never dead.
    #[inline]
    pub fn is_dead(&self, id: NodeId) -> bool {
        self.users[id].is_empty() && !self[id].operands.is_empty() && self.root.node != id
    }

    pub fn remove(&mut self, id: NodeId) {
        if self.removed.insert(id) {
            self.unlink(id);
        }
    }

    /// Removes all that the root does not depend on.
    pub fn remove_unreachable(&mut self) {
        let mut live = EntitySet::with_capacity(self.created());
        live.extend(self.postorder([Self::ENTRY.node, self.root.node]));
        for id in self.nodes.keys().rev().filter(|&id| !live.contains(id)) {
            self.remove(id);
        }
    }

    /// What `starts` depend on and `starts` themselves, each after its operands.
    pub fn postorder(&self, starts: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut seen = EntitySet::with_capacity(self.created());
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        for start in starts {
            if seen.insert(start) {
                stack.push((start, self[start].operands.iter()));
            }
            while let Some((id, operands)) = stack.last_mut() {
                match operands.find(|operand| seen.insert(operand.node)) {
                    Some(next) => stack.push((next.node, self[*next].operands.iter())),
                    None => {
                        order.push(*id);
                        stack.pop();
                    }
                }
            }
        }
        order
    }

    /// The nodes that get a line of their own, each after its operands, with the root last.
    pub fn printed(&self) -> Vec<NodeId> {
        let root = self.root.node;
        let mut order = self.postorder(self.nodes().map(|(id, _)| id));
        order.retain(|&id| id != root && !self[id].is_leaf());
        order.push(root);
        order
    }
}
