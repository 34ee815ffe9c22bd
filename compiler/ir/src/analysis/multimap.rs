//! A list for each dense key, in two allocations.

use std::marker::PhantomData;
use std::ops::Index;

use cranelift_entity::EntityRef;

/// An immutable list of values for each key: a block's predecessors, a value's users.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MultiMap<K, V> {
    starts: Vec<u32>,
    values: Vec<V>,
    key: PhantomData<K>,
}

impl<K: EntityRef, V: Copy> MultiMap<K, V> {
    /// Groups `pairs` by key, keeping their order. Every key's index is below `keys`.
    pub fn new(keys: usize, pairs: &[(K, V)]) -> Self {
        let mut starts = vec![0u32; keys + 1];
        for (key, _) in pairs {
            starts[key.index()] += 1;
        }
        let mut end = 0;
        for slot in &mut starts {
            end += *slot;
            *slot = end;
        }
        let mut values: Vec<V> = pairs.iter().map(|&(_, value)| value).collect();
        for &(key, value) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            values[starts[key.index()] as usize] = value;
        }
        Self { starts, values, key: PhantomData }
    }
}

impl<K: EntityRef, V> Index<K> for MultiMap<K, V> {
    type Output = [V];

    fn index(&self, key: K) -> &[V] {
        &self.values[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}
