//! Results by content key, within a byte budget, each computed by one thread at a time.

use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use lru::LruCache;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::Xxh3;

use crate::process::{POLL, lock};
use crate::{Cancel, Failure};

/// What an entry costs beside its value.
const OVERHEAD: usize = 256;

/// A digest of everything that a result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    pub(crate) fn of(content: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        content.hash(&mut hasher);
        Self(hasher.digest128())
    }
}

pub(crate) type Outcome<T> = Result<Arc<T>, Failure>;

pub(crate) struct Memo<T> {
    state: Mutex<State<T>>,
    finished: Condvar,
    budget: usize,
    weigh: fn(&T) -> usize,
}

struct State<T> {
    results: LruCache<Key, (Outcome<T>, usize)>,
    bytes: usize,
    running: FxHashSet<Key>,
}

impl<T> Memo<T> {
    pub fn new(budget: usize, weigh: fn(&T) -> usize) -> Self {
        let state =
            State { results: LruCache::unbounded(), bytes: 0, running: FxHashSet::default() };
        Self { state: Mutex::new(state), finished: Condvar::new(), budget, weigh }
    }

    pub fn get(&self, key: Key) -> Option<Outcome<T>> {
        lock(&self.state).results.get(&key).map(|(outcome, _)| outcome.clone())
    }

    /// If another thread is at work on `key`, waits for it, and takes over if it is cancelled.
    pub fn get_or_compute(
        &self,
        key: Key,
        cancel: &Cancel,
        compute: impl FnOnce() -> Result<T, Failure>,
    ) -> Outcome<T> {
        let mut state = lock(&self.state);
        loop {
            if let Some((outcome, _)) = state.results.get(&key) {
                return outcome.clone();
            }
            cancel.check()?;
            if state.running.insert(key) {
                break;
            }
            state =
                self.finished.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(state);
        let _claim = Claim { memo: self, key };
        let outcome = compute().map(Arc::new);
        // A cancelled computation may have lost a part and gone on without it.
        cancel.check()?;
        let weight = match &outcome {
            Ok(value) => Some((self.weigh)(value)),
            Err(failure) => failure.is_lasting().then_some(failure.message.len()),
        };
        if let Some(weight) = weight.map(|bytes| bytes + OVERHEAD).filter(|&w| w <= self.budget) {
            let mut state = lock(&self.state);
            state.results.put(key, (outcome.clone(), weight));
            state.bytes += weight;
            while state.bytes > self.budget
                && let Some((_, (_, freed))) = state.results.pop_lru()
            {
                state.bytes -= freed;
            }
        }
        outcome
    }
}

/// Frees a key for the next thread, even after a panic.
struct Claim<'a, T> {
    memo: &'a Memo<T>,
    key: Key,
}

impl<T> Drop for Claim<'_, T> {
    fn drop(&mut self) {
        lock(&self.memo.state).running.remove(&self.key);
        self.memo.finished.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_result_makes_room() {
        let memo = Memo::new(2 * (1000 + OVERHEAD), |bytes: &usize| *bytes);
        let add =
            |key: u8, bytes| memo.get_or_compute(Key::of(key), &Cancel::default(), || Ok(bytes));
        let held = || [1_u8, 2, 3, 4].map(|key| memo.get(Key::of(key)).is_some());
        for key in [1, 2, 1, 3] {
            add(key, 1000).unwrap();
        }
        assert_eq!(held(), [true, false, true, false]);
        add(4, 1_000_000).unwrap();
        assert_eq!(held(), [true, false, true, false]);
    }
}
