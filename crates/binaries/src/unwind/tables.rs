//! Finds the call frame information for an address in `.eh_frame` or `.debug_frame`.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{
    BaseAddresses, CieOrFde, CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry,
    UnwindContext, UnwindSection, UnwindTableRow, Vendor,
};
use object::Object;

use super::architecture::Architecture;
use super::rule::Rule;
use super::search_table::SearchTable;
use crate::binary::{Binary, Files};
use crate::elf::{Elf, Reader};

type Fde<'s> = FrameDescriptionEntry<Reader<'s>>;
/// The first address and the offset of each entry of a section, sorted.
type Index = Vec<(u64, usize)>;

/// Memory that one thread reuses for every rule it computes.
#[derive(Default)]
pub struct Workspace(UnwindContext<usize>);

pub(super) enum Found<'t, 's> {
    EhFrame(&'t EhFrame<Reader<'s>>, Fde<'s>),
    DebugFrame(&'t DebugFrame<Reader<'s>>, Fde<'s>),
}

impl<'s> Found<'_, 's> {
    pub(super) fn fde(&self) -> &Fde<'s> {
        let (Self::EhFrame(_, fde) | Self::DebugFrame(_, fde)) = self;
        fde
    }

    pub(super) fn row<'w>(
        &self,
        bases: &BaseAddresses,
        address: u64,
        workspace: &'w mut Workspace,
    ) -> Option<&'w UnwindTableRow<usize>> {
        match self {
            Self::EhFrame(section, fde) => {
                fde.unwind_info_for_address(*section, bases, &mut workspace.0, address)
            }
            Self::DebugFrame(section, fde) => {
                fde.unwind_info_for_address(*section, bases, &mut workspace.0, address)
            }
        }
        .ok()
    }
}

pub(crate) struct UnwindTables<'s> {
    pub(super) bases: BaseAddresses,
    eh_frame: Option<EhFrame<Reader<'s>>>,
    search_table: Option<SearchTable<'s>>,
    /// The first common entries of `.eh_frame` that were needed. Linkers leave only a few.
    common_entries: [OnceLock<CommonInformationEntry<Reader<'s>>>; 4],
    /// Made only where the linker left no search table, as in static links.
    eh_index: OnceLock<Index>,
    debug_file: Option<Arc<Elf<'s>>>,
    debug_frame: OnceLock<(DebugFrame<Reader<'s>>, Index)>,
}

/// The offset of the last entry that starts at or below `address`, and where the next one starts.
fn around(index: &Index, address: u64) -> (Option<usize>, u64) {
    let (below, above) = index.split_at(index.partition_point(|entry| entry.0 <= address));
    (below.last().map(|entry| entry.1), above.first().map_or(u64::MAX, |entry| entry.0))
}

/// `fde`, if it has `address`. Either way `same` keeps only addresses that get the same answer.
fn containing<'s>(fde: gimli::Result<Fde<'s>>, address: u64, same: &mut Range<u64>) -> Option<Fde<'s>> {
    match fde {
        Ok(fde) if fde.contains(address) => {
            *same = same.start.max(fde.initial_address())..same.end.min(fde.end_address());
            return Some(fde);
        }
        Ok(fde) => same.start = same.start.max(fde.end_address()),
        Err(_) => same.start = address,
    }
    None
}

fn address_size(elf: &Elf) -> u8 {
    if elf.file.is_64() { 8 } else { 4 }
}

/// AArch64 gives one opcode a meaning of its own, for pointer authentication.
fn vendor(elf: &Elf) -> Vendor {
    if elf.file.architecture() == object::Architecture::Aarch64 { Vendor::AArch64 } else { Vendor::Default }
}

impl<'s> UnwindTables<'s> {
    fn new(files: &Files<'s>) -> Self {
        let code = files.code.as_deref();
        let start = |name| code.and_then(|elf| elf.addresses(name)).map_or(0, |addresses| addresses.start);
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(start(".eh_frame_hdr"))
            .set_eh_frame(start(".eh_frame"))
            .set_text(start(".text"))
            .set_got(start(".got"));
        let eh_frame = code.map(|elf| {
            let mut section = EhFrame::from(elf.reader(".eh_frame"));
            section.set_address_size(address_size(elf));
            section.set_vendor(vendor(elf));
            section
        });
        let debug_file = [&files.code, &files.dwarf, &files.symbols]
            .into_iter()
            .flatten()
            .find(|elf| elf.has(".debug_frame"));
        Self {
            bases,
            eh_frame,
            search_table: code.and_then(SearchTable::of),
            common_entries: Default::default(),
            eh_index: OnceLock::new(),
            debug_file: debug_file.cloned(),
            debug_frame: OnceLock::new(),
        }
    }

    /// The entry of `address`, if it has one, and the addresses around it that get the same answer.
    pub(super) fn find(&self, address: u64) -> (Option<Found<'_, 's>>, Range<u64>) {
        let mut same = 0..u64::MAX;
        (self.in_eh_frame(address, &mut same).or_else(|| self.in_debug_frame(address, &mut same)), same)
    }

    fn in_eh_frame(&self, address: u64, same: &mut Range<u64>) -> Option<Found<'_, 's>> {
        let section = self.eh_frame.as_ref()?;
        let (offset, next) = match &self.search_table {
            Some(table) => table.around(address),
            None => around(self.eh_index.get_or_init(|| self.index(section)), address),
        };
        same.end = same.end.min(next);
        let common_entry = |section: &EhFrame<Reader<'s>>,
                            bases: &BaseAddresses,
                            offset: gimli::EhFrameOffset| {
            if let Some(known) =
                self.common_entries.iter().map_while(OnceLock::get).find(|it| it.offset() == offset.0)
            {
                return Ok(known.clone());
            }
            let entry = section.cie_from_offset(bases, offset)?;
            self.common_entries.iter().find(|slot| slot.get().is_none()).map(|slot| slot.set(entry.clone()));
            Ok(entry)
        };
        let fde = section.fde_from_offset(&self.bases, offset?.into(), common_entry);
        Some(Found::EhFrame(section, containing(fde, address, same)?))
    }

    fn debug_frame(&self) -> Option<&(DebugFrame<Reader<'s>>, Index)> {
        let elf = self.debug_file.as_ref()?;
        Some(self.debug_frame.get_or_init(|| {
            let mut section = DebugFrame::from(elf.reader(".debug_frame"));
            section.set_address_size(address_size(elf));
            section.set_vendor(vendor(elf));
            (section, self.index(&section))
        }))
    }

    fn in_debug_frame(&self, address: u64, same: &mut Range<u64>) -> Option<Found<'_, 's>> {
        let (section, index) = self.debug_frame()?;
        let (offset, next) = around(index, address);
        same.end = same.end.min(next);
        let fde = section.fde_from_offset(&self.bases, offset?.into(), DebugFrame::cie_from_offset);
        Some(Found::DebugFrame(section, containing(fde, address, same)?))
    }

    fn index<S: UnwindSection<Reader<'s>>>(&self, section: &S) -> Index {
        let mut index = Vec::new();
        let mut entries = section.entries(&self.bases);
        while let Ok(Some(entry)) = entries.next() {
            // The entries of discarded functions start at 0.
            if let CieOrFde::Fde(partial) = entry
                && let Ok(fde) = partial.parse(S::cie_from_offset)
                && fde.initial_address() != 0
                && fde.len() != 0
            {
                index.push((fde.initial_address(), fde.offset()));
            }
        }
        index.sort_unstable();
        index
    }

    fn visit_all<S: UnwindSection<Reader<'s>>>(
        &self,
        section: &S,
        architecture: Option<Architecture>,
        visit: &mut impl FnMut(Range<u64>, &[Rule]),
    ) {
        let (mut context, mut rules) = (UnwindContext::new(), Vec::new());
        for (_, offset) in self.index(section) {
            let Ok(fde) = section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset) else {
                continue;
            };
            rules.clear();
            if let (Some(architecture), Ok(mut rows)) =
                (architecture, fde.rows(section, &self.bases, &mut context))
            {
                while let Ok(Some(row)) = rows.next_row() {
                    rules.push(Rule::of(row, fde.cie().return_address_register(), architecture));
                }
            }
            visit(fde.initial_address()..fde.end_address(), &rules);
        }
    }
}

impl<'s> Binary<'s> {
    pub(super) fn unwind_tables(&self) -> &UnwindTables<'s> {
        self.unwind.get_or_init(|| UnwindTables::new(&self.files))
    }

    /// The range of the unwind entry at `address`. That is one function, even in stripped code.
    pub fn unwind_range(&self, address: u64) -> Option<Range<u64>> {
        let found = self.unwind_tables().find(address).0?;
        Some(found.fde().initial_address()..found.fde().end_address())
    }

    /// Shows `visit` the range of every unwind entry, and its rules if the architecture is known.
    pub(crate) fn visit_unwind_entries(
        &self,
        architecture: Option<Architecture>,
        mut visit: impl FnMut(Range<u64>, &[Rule]),
    ) {
        let tables = self.unwind_tables();
        if let Some(section) = &tables.eh_frame {
            tables.visit_all(section, architecture, &mut visit);
        }
        if let Some((section, _)) = tables.debug_frame() {
            tables.visit_all(section, architecture, &mut visit);
        }
    }
}
