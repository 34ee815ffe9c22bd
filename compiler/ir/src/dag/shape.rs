//! Comparison of graphs up to node numbers.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHasher;

use super::{Dag, Node, NodeId, Value};

impl Dag {
    /// Hashes each node with the hashes of the operands that `follows` picks, and only the types
    /// of the others.
    fn shapes(&self, follows: impl Fn(&Node, Value) -> bool) -> SecondaryMap<NodeId, u64> {
        let mut shapes = SecondaryMap::with_capacity(self.created());
        for id in self.postorder(self.nodes().map(|(id, _)| id)) {
            let node = &self[id];
            let mut hasher = FxHasher::default();
            (node.op, &node.types, &node.detail, node.flags).hash(&mut hasher);
            for &operand in &node.operands {
                match follows(node, operand) {
                    true => (shapes[operand.node], operand.result).hash(&mut hasher),
                    false => self.vt(operand).hash(&mut hasher),
                }
            }
            shapes[id] = hasher.finish();
        }
        shapes
    }

    /// Equal for two graphs whose roots compute the same nodes, whatever their numbers.
    pub fn fingerprint(&self) -> u64 {
        self.shapes(|_, _| true)[self.root.node]
    }

    /// A hash of each source line's nodes. What other lines feed into them counts by type alone,
    /// so a line keeps its hash when only its neighbours change.
    pub fn line_shapes(&self) -> BTreeMap<u32, u64> {
        let shapes =
            self.shapes(|node, operand| self[operand].is_leaf() || self[operand].line == node.line);
        let mut lines = BTreeMap::new();
        for (id, node) in self.nodes().filter(|(_, node)| !node.is_leaf()) {
            if let Some(line) = node.line {
                let sum: &mut u64 = lines.entry(line).or_default();
                *sum = sum.wrapping_add(shapes[id]);
            }
        }
        lines
    }
}
