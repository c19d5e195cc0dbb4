//! DWARF: which functions are inlined at an address, where they are declared, and its source line.
//!
//! addr2line gives the lines of samples. The rest is read with gimli: addr2line has neither the declarations that
//! identity needs nor discriminators, and one pass that skips whatever holds no sampled address is faster.

mod abbreviations;
pub(crate) mod census;
mod chains;
mod checksums;
mod declaration;
mod entries;
mod functions;
mod lines;
mod locations;
pub(crate) mod openings;
mod range_index;
mod scopes;
mod split;
mod unit;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use gimli::{DwarfPackage, SectionId};
use rayon::prelude::*;

pub use declaration::{Declaration, Position};
use range_index::RangeIndex;
pub use scopes::{Scope, Scopes};
use unit::{Unit, Units};

use crate::elf::{Elf, Reader};
use crate::search::Search;

/// The sections that names and lines need. Others are never decompressed.
const NEEDED: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugAbbrev,
    SectionId::DebugStr,
    SectionId::DebugRngLists,
    SectionId::DebugRanges,
    SectionId::DebugAranges,
    SectionId::DebugLineStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugAddr,
];

/// The debugging information of one binary.
pub struct Dwarf<'s> {
    search: &'s Search,
    elf: Arc<Elf<'s>>,
    binary_path: PathBuf,
    units: Units<'s>,
    /// The units that dwz moved to a shared file.
    supplement: Option<Units<'s>>,
    listed: RangeIndex<usize>,
    /// The units that `.debug_aranges` leaves out, as clang's do.
    unlisted: OnceLock<RangeIndex<usize>>,
    package: OnceLock<Option<DwarfPackage<Reader<'s>>>>,
    defined_names: OnceLock<HashSet<&'s str>>,
}

fn sections<'s>(elf: &Elf<'s>) -> gimli::Dwarf<Reader<'s>> {
    // The thread of another input may be at one section, and this one then takes the others before it waits.
    NEEDED.par_iter().with_max_len(1).for_each(|id| elf.read_ahead(id.name()));
    let read = |id: SectionId| {
        if NEEDED.contains(&id) { elf.reader(id.name()) } else { Reader::new(&[], elf.endian()) }
    };
    let Ok(dwarf) = gimli::Dwarf::load(|id| Ok::<_, !>(read(id)));
    dwarf
}

impl<'s> Dwarf<'s> {
    pub(crate) fn new(search: &'s Search, elf: Arc<Elf<'s>>, binary_path: &Path) -> Self {
        let supplement = search.find_supplement(&elf).map(|elf| Units::new(sections(&elf)));
        let mut main = sections(&elf);
        main.sup = supplement.as_ref().map(|units| units.sections.clone());
        let units = Units::new(main);

        let mut ranges = Vec::new();
        for header in units.sections.debug_aranges.headers().map_while(Result::ok) {
            if let Some(unit) = units.index_of(header.debug_info_offset().0) {
                ranges.extend(header.entries().map_while(Result::ok).map(|entry| (entry.range(), unit)));
            }
        }
        Self {
            search,
            elf,
            binary_path: binary_path.to_owned(),
            units,
            supplement,
            listed: RangeIndex::new(ranges),
            unlisted: OnceLock::new(),
            package: OnceLock::new(),
            defined_names: OnceLock::new(),
        }
    }

    fn unlisted(&self) -> &RangeIndex<usize> {
        self.unlisted.get_or_init(|| {
            let listed: HashSet<usize> = self.listed.iter().map(|&(_, unit)| unit).collect();
            let rest = (0..self.units.len()).into_par_iter().filter(|index| !listed.contains(index));
            let ranges =
                rest.flat_map_iter(|index| self.units.ranges(index).into_iter().map(move |it| (it, index)));
            RangeIndex::new(ranges.collect())
        })
    }

    /// Finds the code of every unit, which [`Self::leaves_out`] does not wait for.
    pub(crate) fn locate_units(&self) {
        self.unlisted();
    }

    /// Whether it is known to say nothing about `addresses`.
    pub(crate) fn leaves_out(&self, addresses: &Range<u64>) -> bool {
        self.listed.leaves_out(addresses) && self.unlisted.get().is_some_and(|it| it.leaves_out(addresses))
    }

    fn unit_index_at(&self, address: u64) -> Option<usize> {
        self.listed.get(address).or_else(|| self.unlisted().get(address))
    }

    fn unit_at(&self, address: u64) -> Option<&Unit<'s>> {
        self.units.get(self.unit_index_at(address)?, self)
    }

    /// Calls `answer` in parallel with each run of `addresses` that lies in one unit, and joins the results.
    fn by_unit<T: Default + Send>(
        &self,
        addresses: &[u64],
        answer: impl Fn(&Unit<'s>, &[u64], &mut [T]) + Sync,
    ) -> Vec<T> {
        let mut results: Vec<T> = addresses.iter().map(|_| T::default()).collect();
        let units: Vec<_> = addresses.iter().map(|&address| self.unit_index_at(address)).collect();
        let (mut addresses, mut unanswered) = (addresses, &mut results[..]);
        let runs: Vec<_> = units
            .chunk_by(|a, b| a == b)
            .filter_map(|run| {
                Some((run[0], addresses.split_off(..run.len())?, unanswered.split_off_mut(..run.len())?))
            })
            .collect();
        runs.into_par_iter().with_max_len(1).for_each(|(unit, addresses, results)| {
            if let Some(unit) = unit.and_then(|index| self.units.get(index, self)) {
                answer(unit, addresses, results);
            }
        });
        results
    }

    /// The compiler of the code at `address`, as it describes itself.
    pub fn producer(&self, address: u64) -> Option<&'s str> {
        let unit = self.unit_at(address)?;
        let root = unit.entries().entry(unit.entries().header.root_offset()).ok()?;
        unit.text(root.attr_value(gimli::DW_AT_producer)?)
    }

    /// The path of the source file that was compiled into the code at `address`.
    pub fn unit_path(&self, address: u64) -> Option<&'s str> {
        self.unit_at(address)?.path()
    }
}
