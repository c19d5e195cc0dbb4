//! Address spaces as persistent maps: a copy is free, so a fork or a batch of samples just takes one.

use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use crate::machine::{Kind, Module};

/// A range of addresses and what is mapped there.
#[derive(Clone)]
pub(crate) struct Mapped<'s> {
    pub start: u64,
    pub end: u64,
    /// What to subtract from an address to get its offset in the module.
    pub bias: u64,
    pub module: Arc<Module<'s>>,
    /// Which generated function this is, counting from 1; otherwise 0.
    pub code: u32,
    pub is_executable: bool,
    /// `PROT_*` bits, `MAP_*` bits and the inode, for listings.
    pub details: (u32, u32, u64),
}

/// Disjoint ranges, by their end.
#[derive(Clone, Default)]
struct Tree<'s>(RedBlackTreeMapSync<u64, Mapped<'s>>);

impl<'s> Tree<'s> {
    fn first_ending_after(&self, address: u64) -> Option<&Mapped<'s>> {
        self.0.range(address.checked_add(1)?..).next().map(|(_, mapped)| mapped)
    }

    fn get(&self, address: u64) -> Option<&Mapped<'s>> {
        self.first_ending_after(address).filter(|mapped| mapped.start <= address)
    }

    /// Unmaps a range. The uncovered parts of older mappings survive.
    fn remove(&mut self, start: u64, end: u64) {
        while let Some(old) =
            self.first_ending_after(start).filter(|old| old.start < end && start < end).cloned()
        {
            self.0.remove_mut(&old.end);
            if old.start < start {
                self.0.insert_mut(start, Mapped { end: start, ..old.clone() });
            }
            if end < old.end {
                self.0.insert_mut(old.end, Mapped { start: end, ..old });
            }
        }
    }
}

/// Disjoint ranges. A change after a copy duplicates a path of a tree, so new ranges gather in a shallow one.
#[derive(Clone, Default)]
pub(crate) struct Ranges<'s> {
    recent: Tree<'s>,
    settled: Tree<'s>,
}

impl<'s> Ranges<'s> {
    const SETTLE_AT: usize = 64;

    fn get(&self, address: u64) -> Option<&Mapped<'s>> {
        self.recent.get(address).or_else(|| self.settled.get(address))
    }

    pub fn remove(&mut self, start: u64, end: u64) {
        self.recent.remove(start, end);
        self.settled.remove(start, end);
    }

    pub fn insert(&mut self, mapped: Mapped<'s>) {
        if mapped.start >= mapped.end {
            return;
        }
        self.remove(mapped.start, mapped.end);
        self.recent.0.insert_mut(mapped.end, mapped);
        if self.recent.0.size() >= Self::SETTLE_AT {
            for mapped in std::mem::take(&mut self.recent).0.values() {
                self.settled.0.insert_mut(mapped.end, mapped.clone());
            }
        }
    }

    /// In the order of their addresses.
    pub fn iter(&self) -> impl Iterator<Item = &Mapped<'s>> {
        let mut all: Vec<_> = self.settled.0.values().chain(self.recent.0.values()).collect();
        all.sort_by_key(|mapped| mapped.end);
        all.into_iter()
    }

    fn end(&self) -> Option<u64> {
        [&self.recent, &self.settled].into_iter().filter_map(|tree| Some(*tree.0.last()?.0)).max()
    }
}

/// The address space of a process, or of the kernel, at one moment.
#[derive(Clone, Default)]
pub(crate) struct Space<'s> {
    /// Changes with the contents, so that lookups can be cached. Empty spaces have 0.
    pub version: u32,
    pub mapped: Ranges<'s>,
    /// Functions from a jitdump. They outlast changes to the anonymous memory that holds them.
    pub generated: Option<Ranges<'s>>,
    /// While the kernel is still in `execve`, the user registers point into the old program.
    pub before_exec: Option<Ranges<'s>>,
}

impl<'s> Space<'s> {
    pub fn get(&self, address: u64) -> Option<&Mapped<'s>> {
        let mapped = self.mapped.get(address);
        let may_be_generated =
            mapped.is_none_or(|mapped| !matches!(mapped.module.kind, Kind::File | Kind::Vdso));
        let generated =
            self.generated.as_ref().filter(|_| may_be_generated).and_then(|ranges| ranges.get(address));
        generated.or(mapped).or_else(|| self.before_exec.as_ref()?.get(address))
    }

    /// The bits that addresses of this process use. A signed return address has more.
    pub fn address_mask(&self) -> u64 {
        let highest = self.mapped.end().map_or(u64::MAX, |end| end - 1);
        u64::MAX >> highest.leading_zeros().min(64 - 39)
    }
}
