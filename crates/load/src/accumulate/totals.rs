//! Adds up equal samples.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use perfread_profile::{Details, Numbering, Sample, StackId, ThreadId, Weight};
use rayon::prelude::*;

/// Samples are added in bursts, in which the CPU can wait for many cache misses at once.
const BURST: usize = 128;

/// What tells samples apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    stack: StackId,
    thread: ThreadId,
    event: u32,
    /// Counts from 1, since most samples have none.
    details: u32,
}

/// Little more than half the size of a [`Sample`].
#[derive(Clone, Copy)]
struct Entry {
    key: Key,
    weight: Weight,
}

#[derive(Default)]
pub(super) struct Totals {
    entries: Vec<Entry>,
    details: Numbering<Details>,
    /// For each stack, where the entry is that last had it, counting from 1. That is nearly always the one.
    latest_of_stack: Vec<u32>,
    /// A hash and a position, for the entries that are no longer the latest of their stack.
    earlier: HashTable<(u32, u32)>,
    waiting: Vec<Entry>,
}

impl Totals {
    #[inline(always)]
    pub fn add(&mut self, Sample { event, thread, stack, details, weight }: Sample) {
        let details = if details == Details::default() { 0 } else { self.details.number(details) + 1 };
        self.waiting.push(Entry { key: Key { stack, thread, event: event.into(), details }, weight });
        if self.waiting.len() == BURST {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let Self { entries, latest_of_stack, earlier, waiting, .. } = self;
        // The empty stack takes the first slot.
        let slot = |entry: &Entry| entry.key.stack.0.wrapping_add(1) as usize;
        let slots = waiting.iter().map(slot).max().map_or(0, |last| last + 1);
        latest_of_stack.resize(slots.max(latest_of_stack.len()), 0);
        let latest = |entry| entries.get((latest_of_stack[slot(entry)] as usize).saturating_sub(1));
        std::hint::black_box(waiting.iter().filter_map(latest).fold(0, |sum, it| sum ^ it.key.event));

        let hash = |key: Key| FixedState::default().hash_one(key) as u32;
        let spread = |short: u32| u64::from(short) << 32 | u64::from(short);
        for new in &*waiting {
            let latest = &mut latest_of_stack[slot(new)];
            let mut equal = latest.checked_sub(1);
            if let Some(at) = equal.filter(|&at| entries[at as usize].key != new.key) {
                let (old, wanted) = (hash(entries[at as usize].key), hash(new.key));
                earlier
                    .entry(spread(old), |known| known.1 == at, |known| spread(known.0))
                    .or_insert((old, at));
                let is_equal =
                    |&(hash, at): &(u32, u32)| hash == wanted && entries[at as usize].key == new.key;
                equal = earlier.find(spread(wanted), is_equal).map(|&(_, at)| at);
            }
            match equal {
                Some(at) => entries[at as usize].weight += new.weight,
                None => entries.push(*new),
            }
            *latest = equal.map_or(entries.len() as u32, |at| at + 1);
        }
        waiting.clear();
    }

    /// Adds up what is waiting, and frees what only further samples would need.
    pub fn finish(&mut self) {
        self.flush();
        (self.latest_of_stack, self.earlier) = Default::default();
    }

    pub fn samples(&self) -> impl IndexedParallelIterator<Item = Sample> {
        self.entries.par_iter().with_min_len(1 << 12).map(|&Entry { key, weight }| {
            let details =
                self.details.values.get((key.details as usize).wrapping_sub(1)).copied().unwrap_or_default();
            Sample { event: key.event as u16, thread: key.thread, stack: key.stack, details, weight }
        })
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }
}
