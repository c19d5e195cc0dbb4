//! Walks the entries of a unit, reading only the attributes of those that matter.

use gimli::{Abbreviation, AttributeValue, DwTag, EntriesRaw, UnitOffset, UnitRef, constants as dw};

use crate::elf::Reader;

type Value<'s> = AttributeValue<Reader<'s>>;

/// The attributes that place an entry in the code.
#[derive(Default)]
pub(super) struct Placement<'s> {
    low: Option<Value<'s>>,
    high: Option<Value<'s>>,
    ranges: Option<Value<'s>>,
    pub name: Option<Value<'s>>,
    pub origin: Option<Value<'s>>,
    pub call_file: Option<u64>,
    pub call_line: u32,
    pub discriminator: u32,
    pub is_declaration: bool,
}

impl<'s> Placement<'s> {
    pub fn has_code(&self) -> bool {
        self.low.is_some() || self.ranges.is_some()
    }

    /// The first address; for a call site, the return address.
    pub fn low(&self, unit: UnitRef<Reader<'s>>) -> Option<u64> {
        unit.attr_address(self.low?).ok()?
    }

    pub fn for_each_range(&self, unit: UnitRef<Reader<'s>>, mut visit: impl FnMut(gimli::Range)) {
        if let Some(list) = self.ranges.and_then(|ranges| unit.attr_ranges(ranges).ok()?) {
            list.map_while(Result::ok).for_each(visit);
        } else if let (Some(begin), Some(high)) = (self.low(unit), self.high) {
            let end = high.udata_value().map(|size| begin.saturating_add(size));
            end.or_else(|| unit.attr_address(high).ok()?)
                .into_iter()
                .for_each(|end| visit(gimli::Range { begin, end }));
        }
    }
}

/// An entry whose attributes have not been read. One of the walker's methods must consume it.
pub(super) struct Entry<'u> {
    pub offset: UnitOffset,
    pub depth: isize,
    abbreviation: &'u Abbreviation,
}

impl Entry<'_> {
    pub fn tag(&self) -> DwTag {
        self.abbreviation.tag()
    }
}

pub(super) struct Walker<'u, 's> {
    unit: UnitRef<'u, Reader<'s>>,
    raw: EntriesRaw<'u, Reader<'s>>,
    /// The depth at which `raw` started, which it counts as 0.
    base_depth: isize,
    sibling: Option<UnitOffset>,
}

impl<'u, 's> Walker<'u, 's> {
    /// Walks the entry at `start`, or the unit's root, and all below it.
    pub fn new(unit: UnitRef<'u, Reader<'s>>, start: Option<UnitOffset>) -> Option<Self> {
        Some(Self { unit, raw: unit.unit.entries_raw(start).ok()?, base_depth: -1, sibling: None })
    }

    /// The next entry, or `None` at the end or at damage.
    #[inline]
    pub fn next(&mut self) -> Option<Entry<'u>> {
        loop {
            let is_first = self.base_depth < 0;
            self.base_depth = self.base_depth.max(0);
            let (offset, depth) = (self.raw.next_offset(), self.base_depth + self.raw.next_depth());
            if self.raw.is_empty() || (depth <= 0 && !is_first) {
                return None;
            }
            if let Some(abbreviation) = self.raw.read_abbreviation().ok()? {
                return Some(Entry { offset, depth, abbreviation });
            }
        }
    }

    /// Passes over the attributes, on to the children.
    #[inline]
    pub fn enter(&mut self, entry: &Entry) -> Option<()> {
        self.raw.skip_attributes(entry.abbreviation.attributes()).ok()
    }

    /// Reads the attributes. The children come next, unless [`Self::leap`] is called.
    #[inline]
    pub fn read(&mut self, entry: &Entry) -> Option<Placement<'s>> {
        let mut placement = Placement::default();
        self.sibling = None;
        for &spec in entry.abbreviation.attributes() {
            let mut value = || self.raw.read_attribute_inline(spec).ok();
            match spec.name() {
                dw::DW_AT_low_pc | dw::DW_AT_call_return_pc => placement.low = Some(value()?.raw_value()),
                dw::DW_AT_high_pc => placement.high = Some(value()?.raw_value()),
                dw::DW_AT_ranges => placement.ranges = Some(value()?.value()),
                dw::DW_AT_name => placement.name = Some(value()?.raw_value()),
                dw::DW_AT_abstract_origin | dw::DW_AT_call_origin => {
                    placement.origin = Some(value()?.raw_value())
                }
                dw::DW_AT_call_file => placement.call_file = value()?.udata_value(),
                dw::DW_AT_call_line => placement.call_line = value()?.udata_value().unwrap_or(0) as u32,
                dw::DW_AT_GNU_discriminator => {
                    placement.discriminator = value()?.udata_value().unwrap_or(0) as u32
                }
                dw::DW_AT_declaration => placement.is_declaration = value().is_some(),
                dw::DW_AT_sibling => {
                    if let AttributeValue::UnitRef(sibling) = value()?.raw_value() {
                        self.sibling = Some(sibling);
                    }
                }
                _ => self.raw.skip_attributes(&[spec]).ok()?,
            }
        }
        Some(placement)
    }

    /// Shows every attribute to `visit`. The children come next.
    #[inline]
    pub fn read_all(&mut self, entry: &Entry, mut visit: impl FnMut(gimli::DwAt, Value<'s>)) -> Option<()> {
        for &spec in entry.abbreviation.attributes() {
            visit(spec.name(), self.raw.read_attribute_inline(spec).ok()?.raw_value());
        }
        Some(())
    }

    /// Whether the walk reached the end of its entry's children, and not damage.
    pub fn is_done(&self) -> bool {
        self.raw.is_empty() || self.base_depth + self.raw.next_depth() <= 0
    }

    /// Leaps over the children of the entry just read, where the compiler says how far they reach.
    #[inline]
    pub fn leap(&mut self, entry: &Entry) -> Option<()> {
        if let Some(sibling) = self.sibling.take().filter(|&sibling| sibling > self.raw.next_offset()) {
            self.raw = self.unit.unit.entries_raw(Some(sibling)).ok()?;
            self.base_depth = entry.depth;
        }
        Some(())
    }

    /// Passes over an entry, and over its children too where that is free.
    #[inline]
    pub fn pass(&mut self, entry: &Entry) -> Option<()> {
        match entry.abbreviation.attributes().split_last() {
            Some((last, others)) if last.name() == dw::DW_AT_sibling => {
                self.raw.skip_attributes(others).ok()?;
                if let AttributeValue::UnitRef(sibling) =
                    self.raw.read_attribute_inline(*last).ok()?.raw_value()
                {
                    self.sibling = Some(sibling);
                }
                self.leap(entry)
            }
            _ => self.enter(entry),
        }
    }
}
