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
    /// The number of `value`.
    #[inline]
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

/// A [`Numbering`] of values that nearly always differ in a small index, which then spares the hashing.
pub(crate) struct IndexedNumbering<T> {
    pub values: Vec<T>,
    /// For each index, the number of its first value.
    firsts: Vec<u32>,
    others: HashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> IndexedNumbering<T> {
    pub fn new(indexes: usize, capacity: usize) -> Self {
        Self {
            values: Vec::with_capacity(capacity),
            firsts: vec![u32::MAX; indexes],
            others: HashMap::default(),
        }
    }

    /// Starts with `values`, which all have different indexes.
    pub fn with_values(indexes: usize, values: Vec<T>, index_of: impl Fn(usize) -> usize) -> Self {
        let mut numbering = Self { values, ..Self::new(indexes, 0) };
        (0..numbering.values.len()).for_each(|number| numbering.firsts[index_of(number)] = number as u32);
        numbering
    }

    /// Every number: those of first values in the order of their indexes, and then the others.
    pub fn numbers_by_index(&self) -> impl Iterator<Item = u32> {
        self.firsts.iter().filter(|&&first| first != u32::MAX).chain(self.others.values()).copied()
    }

    /// The number of `value`. Equal values must come with equal indexes; those out of range are hashed.
    #[inline]
    pub fn number(&mut self, index: usize, value: T) -> u32 {
        let fresh = self.values.len() as u32;
        let number = match self.firsts.get_mut(index) {
            Some(first @ &mut u32::MAX) => {
                *first = fresh;
                fresh
            }
            Some(&mut first) if self.values[first as usize] == value => first,
            _ => *self.others.entry(value.clone()).or_insert(fresh),
        };
        if number == fresh {
            self.values.push(value);
        }
        number
    }
}
