//! The latest results of a pure function, with their arguments.

use std::collections::VecDeque;

#[derive(Debug)]
pub struct Memo<K, V, const MOST: usize = 1>(VecDeque<(K, V)>);

impl<K, V, const MOST: usize> Default for Memo<K, V, MOST> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<K, V, const MOST: usize> Memo<K, V, MOST> {
    pub const EMPTY: Self = Self(VecDeque::new());
}

impl<K: PartialEq, V: Clone, const MOST: usize> Memo<K, V, MOST> {
    pub fn of(&mut self, key: K, compute: impl FnOnce(&K) -> V) -> V {
        self.known(&key).unwrap_or_else(|| {
            let value = compute(&key);
            self.keep(key, value.clone());
            value
        })
    }

    pub fn known(&self, key: &K) -> Option<V> {
        self.0.iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    pub fn keep(&mut self, key: K, value: V) {
        self.0.truncate(MOST - 1);
        self.0.reserve_exact(1);
        self.0.push_front((key, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_are_kept() {
        let (mut memo, mut computed) = (Memo::<_, _, 2>::default(), Vec::new());
        for key in [1, 2, 1, 3, 2, 1] {
            assert_eq!(memo.of(key, |key| (computed.push(*key), key * 10).1), key * 10);
        }
        assert_eq!(computed, [1, 2, 3, 1]);
    }
}
