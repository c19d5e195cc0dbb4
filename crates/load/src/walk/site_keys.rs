//! Numbers for places. Junk in stacks can make a new one of every other frame, so each takes few bytes.

use std::hash::BuildHasher;
use std::ops::Deref;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::sites::{MARKERS, SiteKey};

/// The key of each site, by its number.
pub(crate) struct SiteKeys {
    keys: Vec<SiteKey>,
    numbers: HashTable<u32>,
}

impl Default for SiteKeys {
    fn default() -> Self {
        Self { keys: vec![SiteKey::default(); MARKERS], numbers: HashTable::new() }
    }
}

impl Deref for SiteKeys {
    type Target = [SiteKey];

    #[inline]
    fn deref(&self) -> &[SiteKey] {
        &self.keys
    }
}

#[inline]
fn hash(key: SiteKey) -> u64 {
    FixedState::default().hash_one(key)
}

impl SiteKeys {
    #[inline]
    pub fn find(&self, key: SiteKey) -> Option<u32> {
        self.numbers.find(hash(key), |&number| self.keys[number as usize] == key).copied()
    }

    /// The number of `key`, which is the next one if it is new.
    #[inline]
    pub fn number(&mut self, key: SiteKey) -> u32 {
        self.reserve(1);
        let Self { keys, numbers } = self;
        let entry = numbers.entry(hash(key), |&at| keys[at as usize] == key, |&at| hash(keys[at as usize]));
        let number = *entry.or_insert(keys.len() as u32).get();
        if number as usize == keys.len() {
            keys.push(key);
        }
        number
    }

    /// The next number, whether or not `key` has one. [`Self::find`] may not find it.
    #[inline]
    pub fn push(&mut self, key: SiteKey) -> u32 {
        self.keys.push(key);
        self.keys.len() as u32 - 1
    }

    /// Makes room for `count` more. A table that grew by itself would read the keys out of order.
    #[inline]
    pub fn reserve(&mut self, count: usize) {
        if self.numbers.len() + count > self.numbers.capacity() {
            std::hint::cold_path();
            let Self { keys, numbers } = self;
            // Freed first, so that the new table can take its memory.
            *numbers = HashTable::new();
            *numbers = HashTable::with_capacity(keys.len() + count.max(keys.len() / 2));
            for (number, &key) in (0..).zip(&*keys).skip(MARKERS) {
                numbers.insert_unique(hash(key), number, |&at| hash(keys[at as usize]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{MARKERS, SiteKey, SiteKeys};

    #[test]
    fn a_key_keeps_its_number_while_the_table_grows() {
        let (mut keys, key) = (SiteKeys::default(), |offset: u32| SiteKey::in_file(0, offset.into()));
        for offset in 0..3000 {
            assert_eq!(keys.find(key(offset)), None);
            assert_eq!(keys.number(key(offset)), MARKERS as u32 + offset);
            assert_eq!(keys.number(key(offset / 2)), MARKERS as u32 + offset / 2);
        }
        assert_eq!(keys.len(), MARKERS + 3000);
    }
}
