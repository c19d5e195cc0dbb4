//! Compilation units, each parsed on first use, with their split halves, file names and lines.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};
use gimli::{DebugAbbrevOffset, Encoding, UnitHeader, UnitOffset, UnitRef};

use super::Dwarf;
use super::abbreviations::{Shape, Shared, shapes};
use super::declaration::{Declaration, Position};
use super::functions::Outline;
use super::lines::LineTable;
use super::locations::Context;
use crate::elf::Reader;
use crate::storage::Storage;

type LazyUnit<'s> = OnceLock<Option<Box<Unit<'s>>>>;
pub(super) type Sections<'s> = Arc<gimli::Dwarf<Reader<'s>>>;

/// The units of one `.debug_info` section.
pub(super) struct Units<'s> {
    pub sections: Sections<'s>,
    slots: Vec<(UnitHeader<Reader<'s>>, LazyUnit<'s>)>,
    /// Only those that several units have, as after link-time optimisation or dwz.
    abbreviations: HashMap<(DebugAbbrevOffset, Encoding), Shared>,
}

fn table_of(header: &UnitHeader<Reader>) -> (DebugAbbrevOffset, Encoding) {
    (header.debug_abbrev_offset(), header.encoding())
}

impl<'s> Units<'s> {
    pub fn new(sections: gimli::Dwarf<Reader<'s>>) -> Self {
        let slots: Vec<_> =
            sections.units().map_while(Result::ok).map(|header| (header, OnceLock::new())).collect();
        let mut seen = HashSet::default();
        let repeated = slots.iter().map(|(header, _)| table_of(header)).filter(|&table| !seen.insert(table));
        let abbreviations = repeated.map(|table| (table, Shared::default())).collect();
        Self { sections: Arc::new(sections), slots, abbreviations }
    }

    fn parse(&self, header: UnitHeader<Reader<'s>>) -> Option<(gimli::Unit<Reader<'s>>, Arc<[Shape]>)> {
        let own = Shared::default();
        let shared = self.abbreviations.get(&table_of(&header)).unwrap_or(&own);
        let (table, shapes) = shared.get(&self.sections, &header)?;
        Some((gimli::Unit::new_with_abbreviations(&self.sections, header, table).ok()?, shapes))
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// The unit that holds this offset of the section.
    pub fn index_of(&self, offset: usize) -> Option<usize> {
        self.slots.partition_point(|(header, _)| header.offset().0 <= offset).checked_sub(1)
    }

    pub fn get(&self, index: usize, dwarf: &Dwarf<'s>) -> Option<&Unit<'s>> {
        let (header, unit) = &self.slots[index];
        unit.get_or_init(|| Unit::new(self, *header, dwarf).map(Box::new)).as_deref()
    }

    /// The entry at this offset of the section.
    pub fn entry(&self, offset: usize, dwarf: &Dwarf<'s>) -> Option<(&Unit<'s>, UnitOffset)> {
        let index = self.index_of(offset)?;
        Some((self.get(index, dwarf)?, UnitOffset(offset - self.slots[index].0.offset().0)))
    }

    /// The code of a unit. The parsed unit is not kept, since few are needed again.
    pub fn ranges(&self, index: usize) -> Vec<gimli::Range> {
        let ranges =
            self.parse(self.slots[index].0).and_then(|(unit, _)| self.sections.unit_ranges(&unit).ok());
        ranges.into_iter().flatten().map_while(Result::ok).collect()
    }
}

pub(super) struct Unit<'s> {
    /// The unit in the binary. With split DWARF it has only the line table.
    pub skeleton: (Sections<'s>, gimli::Unit<Reader<'s>>),
    split: Option<(Sections<'s>, gimli::Unit<Reader<'s>>)>,
    /// Of the half that has the entries.
    pub shapes: Arc<[Shape]>,
    pub storage: &'s Storage,
    pub is_in_supplement: bool,
    pub outline: Outline<'s>,
    pub declarations: Mutex<HashMap<UnitOffset, Arc<Declaration<'s>>>>,
    paths: Vec<OnceLock<Option<&'s str>>>,
    lines: OnceLock<LineTable>,
    pub locations: OnceLock<Option<Context<'s>>>,
}

impl<'s> Unit<'s> {
    fn new(units: &Units<'s>, header: UnitHeader<Reader<'s>>, dwarf: &Dwarf<'s>) -> Option<Self> {
        let (skeleton, own_shapes) = units.parse(header)?;
        let split = skeleton.dwo_id.and_then(|id| dwarf.find_split(skeleton.unit_ref(&units.sections), id));
        let files = skeleton.line_program.as_ref().map_or(0, |program| program.header().file_names().len());
        Some(Self {
            skeleton: (units.sections.clone(), skeleton),
            shapes: split.as_ref().map_or(own_shapes, |(_, unit)| shapes(&unit.abbreviations, &unit.header)),
            split,
            storage: dwarf.elf.storage,
            is_in_supplement: !Arc::ptr_eq(&units.sections, &dwarf.units.sections),
            outline: Outline::default(),
            declarations: Mutex::default(),
            paths: vec![OnceLock::new(); files + 1],
            lines: OnceLock::new(),
            locations: OnceLock::new(),
        })
    }

    /// The half of the unit that has the entries.
    pub fn entries(&self) -> UnitRef<'_, Reader<'s>> {
        let (sections, unit) = self.split.as_ref().unwrap_or(&self.skeleton);
        unit.unit_ref(sections)
    }

    pub fn line_header(&self) -> Option<&gimli::LineProgramHeader<Reader<'s>>> {
        Some(self.skeleton.1.line_program.as_ref()?.header())
    }

    pub fn line_program(&self) -> Option<gimli::IncompleteLineProgram<Reader<'s>>> {
        self.skeleton.1.line_program.clone()
    }

    pub fn is_split(&self) -> bool {
        self.split.is_some()
    }

    pub fn text(&self, value: gimli::AttributeValue<Reader<'s>>) -> Option<&'s str> {
        Some(self.storage.text(self.entries().attr_string(value).ok()?.slice()))
    }

    pub fn path(&self) -> Option<&'s str> {
        Some(self.join([self.skeleton.1.comp_dir, Some(self.entries().name?)]))
    }

    /// The normalised path of a file in the line table.
    pub fn file(&self, index: u64) -> Option<&'s str> {
        *self.paths.get(usize::try_from(index).ok()?)?.get_or_init(|| {
            let unit = self.skeleton.1.unit_ref(&self.skeleton.0);
            let header = unit.line_program.as_ref()?.header();
            let file = header.file(index).filter(|_| index != 0 || header.version() >= 5)?;
            // Directory 0 is the compilation directory itself, which may be relative.
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
            Some(self.join([unit.comp_dir, folder, Some(unit.attr_string(file.path_name()).ok()?)]))
        })
    }

    fn join<const N: usize>(&self, parts: [Option<Reader<'s>>; N]) -> &'s str {
        let path: PathBuf = parts.into_iter().flatten().map(|part| self.storage.text(part.slice())).collect();
        self.storage.keep_text(normalised(&path))
    }

    pub fn lines(&self) -> &LineTable {
        self.lines.get_or_init(|| LineTable::new(self.line_program()))
    }

    /// Fills `lines` with the position and the discriminator of each address.
    pub fn find_lines(&self, addresses: &[u64], lines: &mut [Option<(Position<'s>, u32)>]) {
        let table = self.lines();
        for (&address, slot) in addresses.iter().zip(lines) {
            *slot = table.row_at(address).and_then(|row| {
                Some((Position { path: self.file(row.file.into())?, line: row.line }, row.discriminator))
            });
        }
    }
}

/// Removes `.` and `dir/..`, so that one header reached from two folders has one path.
pub(super) fn normalised(path: &Path) -> String {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            _ => result.push(part),
        }
    }
    result.to_string_lossy().into_owned()
}
