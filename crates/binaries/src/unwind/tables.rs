//! Finds the call frame information for an address in `.eh_frame` or `.debug_frame`.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{
    BaseAddresses, CieOrFde, CommonInformationEntry, DebugFrame, EhFrame, FrameDescriptionEntry, Section,
    UnwindContext, UnwindSection, UnwindTableRow, Vendor,
};
use object::Object;

use super::architecture::Architecture;
use super::rule::{Row, Rule};
use super::search_table::SearchTable;
use crate::binary::{Binary, Files};
use crate::elf::{Elf, Reader};

/// The dynamic loader's entry code has no unwind entry. It is shorter than this, and has no caller.
const ENTRY_CODE_SIZE: u64 = 128;
/// How far from an address its rule is vouched for, which bounds the search for trampolines.
const FARTHEST_REACH: u64 = 2048;

type Fde<'s> = FrameDescriptionEntry<Reader<'s>>;
/// The first address and the offset of each entry of a section, sorted.
type Index = Vec<(u64, usize)>;

/// Memory that one thread reuses for every rule it computes.
#[derive(Default)]
pub struct Workspace(UnwindContext<usize>);

enum Found<'t, 's> {
    EhFrame(&'t EhFrame<Reader<'s>>, Fde<'s>),
    DebugFrame(&'t DebugFrame<Reader<'s>>, Fde<'s>),
}

impl<'s> Found<'_, 's> {
    fn fde(&self) -> &Fde<'s> {
        let (Self::EhFrame(_, fde) | Self::DebugFrame(_, fde)) = self;
        fde
    }

    fn row<'w>(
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
    bases: BaseAddresses,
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

/// Keeps `same` to the side of `fde` that `address` is on, and tells whether that is the inside.
fn narrow(same: &mut Range<u64>, fde: &Fde, address: u64) -> bool {
    let is_inside = fde.contains(address);
    match is_inside {
        true => *same = same.start.max(fde.initial_address())..same.end.min(fde.end_address()),
        false => same.start = same.start.max(fde.end_address()),
    }
    is_inside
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

    /// The entry of `address`, and the addresses around it that have the same one.
    fn find(&self, address: u64) -> Option<(Found<'_, 's>, Range<u64>)> {
        let mut same = 0..u64::MAX;
        let found = self.in_eh_frame(address, &mut same).or_else(|| self.in_debug_frame(address, &mut same))?;
        Some((found, same))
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
        let fde = section.fde_from_offset(&self.bases, offset?.into(), common_entry).ok()?;
        narrow(same, &fde, address).then_some(Found::EhFrame(section, fde))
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
        let fde = section.fde_from_offset(&self.bases, offset?.into(), DebugFrame::cie_from_offset).ok()?;
        narrow(same, &fde, address).then_some(Found::DebugFrame(section, fde))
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
    fn unwind_tables(&self) -> &UnwindTables<'s> {
        self.unwind.get_or_init(|| UnwindTables::new(&self.files))
    }

    /// The range of the unwind entry at `address`. That is one function, even in stripped code.
    pub fn unwind_range(&self, address: u64) -> Option<Range<u64>> {
        self.unwind_tables()
            .find(address)
            .map(|(found, _)| found.fde().initial_address()..found.fde().end_address())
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

    /// A return address points at the trampoline, and is looked up one byte earlier.
    fn signal_trampoline(&self, address: u64, architecture: Architecture) -> Option<Row<'s>> {
        architecture.link_register()?;
        let starts =
            [address.wrapping_add(1), address, address.wrapping_sub(4)].into_iter().filter(|at| at % 4 == 0);
        starts
            .filter_map(|start| self.bytes(start..start.wrapping_add(8)))
            .find_map(|code| architecture.signal_trampoline(code))
    }

    fn may_have_signal_trampoline(&self, addresses: &Range<u64>, architecture: Architecture) -> bool {
        let has_one = |code: &[u8]| {
            code.windows(8).step_by(4).any(|code| architecture.signal_trampoline(code).is_some())
        };
        let code = (addresses.start & !3).saturating_sub(4)..addresses.end.saturating_add(8);
        architecture.link_register().is_some() && self.bytes(code).is_none_or(has_one)
    }

    /// How to leave the frame of the code at `address`, and addresses around it for which the same holds.
    pub fn unwind_rule(
        &self,
        address: u64,
        architecture: Architecture,
        workspace: &mut Workspace,
    ) -> (Rule, Range<u64>) {
        let alone = address..address.saturating_add(1);
        if self.signal_trampoline(address, architecture).is_some() {
            return (Rule::Complex, alone);
        }
        let tables = self.unwind_tables();
        let Some((found, same)) = tables.find(address) else {
            return (self.rule_without_entry(address, architecture), alone);
        };
        let (cie, row) = (found.fde().cie(), found.row(&tables.bases, address, workspace));
        let Some(row) = row else { return (Rule::Missing, alone) };
        if cie.is_signal_trampoline() {
            return (Rule::Complex, alone);
        }
        let start = same.start.max(row.start_address()).max(address.saturating_sub(FARTHEST_REACH));
        let same = start..same.end.min(row.end_address()).min(address.saturating_add(FARTHEST_REACH));
        let is_sound = same.contains(&address) && !self.may_have_signal_trampoline(&same, architecture);
        (Rule::of(row, cie.return_address_register(), architecture), if is_sound { same } else { alone })
    }

    fn rule_without_entry(&self, address: u64, architecture: Architecture) -> Rule {
        if let Some(plt) = self.plt.as_ref().and_then(|plt| plt.section_of(address)) {
            let starts_with_push =
                self.bytes(plt.addresses.start..plt.addresses.start.wrapping_add(2)) == Some(&[0xff, 0x35]);
            return Rule::Step(architecture.plt_step(starts_with_push, address - plt.addresses.start));
        }
        let entry = self.files.any().map(|elf| elf.file.entry()).filter(|&entry| entry != 0);
        let in_entry_code = entry.is_some_and(|entry| {
            let same_function =
                || self.symbol_at(address).is_none_or(|it| !it.is_sized || it.names[0].text == "_start");
            address.wrapping_sub(entry) < ENTRY_CODE_SIZE && same_function()
        });
        if in_entry_code { Rule::Outermost } else { Rule::Missing }
    }

    /// Everything that is known about the frame of the code at `address`.
    pub fn unwind_row(
        &self,
        address: u64,
        architecture: Architecture,
        workspace: &mut Workspace,
    ) -> Option<Row<'s>> {
        if let Some(row) = self.signal_trampoline(address, architecture) {
            return Some(row);
        }
        let tables = self.unwind_tables();
        let (found, _) = tables.find(address)?;
        let (cie, row) = (found.fde().cie(), found.row(&tables.bases, address, workspace)?);
        let section = match found {
            Found::EhFrame(section, _) => *section.reader(),
            Found::DebugFrame(section, _) => *section.reader(),
        };
        Some(Row {
            cfa: row.cfa().clone(),
            registers: row.registers().cloned().collect(),
            return_address: cie.return_address_register(),
            is_signal_frame: cie.is_signal_trampoline(),
            expressions: Some((section, cie.encoding())),
        })
    }
}
