//! `/tmp/perf-PID.map`: the names that a JIT compiler gave its code, without times.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::list_lines::{leading_hex, lines};
use crate::miss::Attempt;
use crate::search::Search;
use crate::storage::Storage;
use crate::symbols::{Binding, Symbol};

/// The entries of a perf map. Where they overlap, the later line wins.
pub struct PerfMap<'s> {
    entries: Vec<(Range<u64>, &'s [u8])>,
    /// Disjoint ranges by their start, each with its end and its entry.
    visible: BTreeMap<u64, (u64, usize)>,
    storage: &'s Storage,
    /// Lines that are not `START SIZE NAME`.
    pub bad_lines: usize,
    /// Entries that cover a part of an earlier one with another name.
    pub overlaps: usize,
}

impl Search {
    /// Reads the perf map of a process.
    pub fn find_perf_map<'s>(&self, storage: &'s Storage, pid: i32) -> Result<PerfMap<'s>, Attempt> {
        let path = self.rooted(format!("/tmp/perf-{pid}.map"));
        Ok(PerfMap::parse(self.map_owned(storage, &path).map_err(|miss| Attempt { path, miss })?, storage))
    }
}

impl<'s> PerfMap<'s> {
    /// Reads the text of a map.
    pub fn parse(text: &'s [u8], storage: &'s Storage) -> Self {
        let mut map =
            Self { entries: Vec::new(), visible: BTreeMap::new(), storage, bad_lines: 0, overlaps: 0 };
        for line in lines(text) {
            let entry = leading_hex(line).and_then(|(start, rest)| {
                let (size, name) = leading_hex(rest)?;
                Some((start..start.checked_add(size)?, name))
            });
            match entry {
                Some((addresses, name)) if !addresses.is_empty() => map.insert(addresses, name),
                Some(_) => {}
                None => map.bad_lines += 1,
            }
        }
        map
    }

    fn insert(&mut self, addresses: Range<u64>, name: &'s [u8]) {
        let mut hides_another = false;
        while let Some((&start, &(end, entry))) =
            self.visible.range(..addresses.end).next_back().filter(|(_, (end, _))| *end > addresses.start)
        {
            hides_another |= self.entries[entry].1 != name;
            self.visible.remove(&start);
            self.visible.extend((start < addresses.start).then_some((start, (addresses.start, entry))));
            self.visible.extend((addresses.end < end).then_some((addresses.end, (end, entry))));
        }
        self.overlaps += usize::from(hides_another);
        self.visible.insert(addresses.start, (addresses.end, self.entries.len()));
        self.entries.push((addresses, name));
    }

    /// The addresses around `address` that have its entry.
    pub fn same_name_around(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &(end, _)) = self.visible.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    /// The entry that covers `address`.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol<'s>> {
        let (_, &(end, entry)) = self.visible.range(..=address).next_back()?;
        let (addresses, name) = self.entries[entry].clone();
        (address < end).then(|| Symbol {
            same_until: end,
            ..Symbol::new(addresses, self.storage.text(name), Binding::Global)
        })
    }
}
