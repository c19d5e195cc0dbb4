//! Address spaces as persistent maps: a copy is free, so a fork or a batch of samples just takes one.

use std::ops::Range;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync;

use crate::machine::{Kind, Module};

/// A range of addresses and what is mapped there.
#[derive(Clone, Copy)]
pub(crate) struct Mapped {
    pub start: u64,
    pub end: u64,
    /// What to subtract from an address to get its offset in the module.
    pub bias: u64,
    /// The module's index.
    pub module: u32,
    /// Whether a JIT compiler's functions can be here.
    pub may_be_generated: bool,
    /// Which generated function this is, counting from 1; otherwise 0.
    pub code: u32,
    pub is_executable: bool,
    /// `PROT_*` bits, `MAP_*` bits and the inode, for listings.
    pub details: (u32, u32, u64),
}

impl Mapped {
    /// A readable and executable part of `module`.
    pub fn code(Range { start, end }: Range<u64>, bias: u64, module: &Module) -> Self {
        let may_be_generated = !matches!(module.kind, Kind::File | Kind::Vdso);
        Self {
            start,
            end,
            bias,
            module: module.index,
            may_be_generated,
            code: 0,
            is_executable: true,
            details: (5, 0, 0),
        }
    }

    fn part_below(&self, end: u64) -> Option<Self> {
        (self.start < end).then_some(Self { end, ..*self })
    }

    fn part_from(&self, start: u64) -> Option<Self> {
        (start < self.end).then_some(Self { start, ..*self })
    }
}

/// Disjoint ranges, by their end.
#[derive(Clone, Default)]
struct Tree(RedBlackTreeMapSync<u64, Mapped>);

impl Tree {
    fn first_ending_after(&self, address: u64) -> Option<&Mapped> {
        self.0.range(address.checked_add(1)?..).next().map(|(_, mapped)| mapped)
    }

    fn get(&self, address: u64) -> Option<&Mapped> {
        self.first_ending_after(address).filter(|mapped| mapped.start <= address)
    }

    fn remove(&mut self, start: u64, end: u64) {
        while let Some(old) =
            self.first_ending_after(start).filter(|old| old.start < end && start < end).copied()
        {
            self.0.remove_mut(&old.end);
            let rest = [old.part_below(start), old.part_from(end)];
            rest.into_iter().flatten().for_each(|part| self.0.insert_mut(part.end, part));
        }
    }
}

/// Disjoint ranges. Most processes have so few that a sorted list is quickest to search and to copy.
/// Beyond that they settle in a tree, of which a change after a copy duplicates only a path.
#[derive(Clone, Default)]
pub(crate) struct Ranges {
    recent: Arc<Vec<Mapped>>,
    settled: Option<Tree>,
}

impl Ranges {
    const FIRST_SETTLE_AT: usize = 256;
    /// The list is copied for each change between two samples, and once there is a tree it spares few searches.
    const SETTLE_AGAIN_AT: usize = 16;

    fn first_ending_after(&self, address: u64) -> usize {
        self.recent.partition_point(|mapped| mapped.end <= address)
    }

    #[inline]
    fn get(&self, address: u64) -> Option<&Mapped> {
        // Much of the junk in chains is small numbers or text, which lie beyond both ends.
        let ends = self.recent.first().zip(self.recent.last());
        let is_among = ends.is_some_and(|(first, last)| (first.start..last.end).contains(&address));
        let recent = is_among.then(|| &self.recent[self.first_ending_after(address)]);
        recent.filter(|mapped| mapped.start <= address).or_else(|| self.settled.as_ref()?.get(address))
    }

    /// Whether any of the range is executable.
    fn has_code_in(&self, start: u64, end: u64) -> bool {
        let is_before_end = |mapped: &&Mapped| mapped.start < end;
        let recent = self.recent[self.first_ending_after(start)..].iter().take_while(is_before_end);
        let settled = self
            .settled
            .iter()
            .flat_map(|tree| tree.0.range(start.saturating_add(1)..).map(|(_, mapped)| mapped));
        recent.chain(settled.take_while(is_before_end)).any(|mapped| mapped.is_executable)
    }

    /// Unmaps a range. The uncovered parts of older mappings survive.
    pub fn remove(&mut self, start: u64, end: u64) {
        let covered =
            self.first_ending_after(start)..self.recent.partition_point(|mapped| mapped.start < end);
        if start < end && !covered.is_empty() {
            let (first, last) = (&self.recent[covered.start], &self.recent[covered.end - 1]);
            let rest = [first.part_below(start), last.part_from(end)];
            Arc::make_mut(&mut self.recent).splice(covered, rest.into_iter().flatten());
        }
        self.settled.iter_mut().for_each(|tree| tree.remove(start, end));
    }

    pub fn insert(&mut self, mapped: Mapped) {
        if mapped.start >= mapped.end {
            return;
        }
        if Arc::get_mut(&mut self.recent).is_none() {
            // `make_mut` would leave no room to insert.
            let mut copy = Vec::with_capacity(self.recent.len() + 4);
            copy.extend_from_slice(&self.recent);
            self.recent = Arc::new(copy);
        }
        self.remove(mapped.start, mapped.end);
        let position = self.first_ending_after(mapped.start);
        let recent = Arc::make_mut(&mut self.recent);
        recent.insert(position, mapped);
        if recent.len() >= if self.settled.is_some() { Self::SETTLE_AGAIN_AT } else { Self::FIRST_SETTLE_AT }
        {
            let settled = self.settled.get_or_insert_default();
            recent.drain(..).for_each(|mapped| settled.0.insert_mut(mapped.end, mapped));
        }
    }

    /// In the order of their addresses.
    pub fn iter(&self) -> impl Iterator<Item = &Mapped> {
        let mut all: Vec<_> =
            self.settled.iter().flat_map(|tree| tree.0.values()).chain(&*self.recent).collect();
        all.sort_by_key(|mapped| mapped.end);
        all.into_iter()
    }

    fn end(&self) -> Option<u64> {
        let settled = self.settled.as_ref().and_then(|tree| Some(*tree.0.last()?.0));
        settled.max(self.recent.last().map(|mapped| mapped.end))
    }
}

/// The address space of a process, or of the kernel, at one moment.
#[derive(Clone, Default)]
pub(crate) struct Space {
    /// Changes with the contents, so that lookups can be cached. Empty spaces have 0.
    pub version: u32,
    /// The same for its executable parts alone. Allocators map data all the time.
    pub code_version: u32,
    pub mapped: Ranges,
    /// Functions from a jitdump. They outlast changes to the anonymous memory that holds them.
    pub generated: Option<Ranges>,
    /// While the kernel is still in `execve`, the user registers point into the old program.
    pub before_exec: Option<Ranges>,
}

impl Space {
    #[inline]
    pub fn get(&self, address: u64) -> Option<&Mapped> {
        let mapped = self.mapped.get(address);
        let may_be_generated = mapped.is_none_or(|mapped| mapped.may_be_generated);
        let generated =
            self.generated.as_ref().filter(|_| may_be_generated).and_then(|ranges| ranges.get(address));
        generated.or(mapped).or_else(|| self.before_exec.as_ref()?.get(address))
    }

    /// Whether mapping `new` could change what code is at any address.
    pub fn changes_code(&self, new: &Mapped) -> bool {
        new.is_executable
            || self.generated.is_some()
            || self.before_exec.is_some()
            || self.mapped.has_code_in(new.start, new.end)
    }

    /// The bits that addresses of this process use. A signed return address has more.
    pub fn address_mask(&self) -> u64 {
        let highest = self.mapped.end().map_or(u64::MAX, |end| end - 1);
        u64::MAX >> highest.leading_zeros().min(64 - 39)
    }
}
