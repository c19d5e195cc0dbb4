//! Interning.

use std::hash::Hash;

use foldhash::HashMap;

/// Gives equal values equal numbers, counting from 0.
pub struct Numbering<T> {
    /// The distinct values, by their number.
    pub values: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    /// An empty numbering with room for this many values.
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            values: Vec::with_capacity(capacity),
            numbers: HashMap::with_capacity_and_hasher(capacity, Default::default()),
        }
    }

    /// The number of `value`.
    #[inline]
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}
