//! Walks the entries of a unit, reading only the attributes of those that matter.

use gimli::{
    AttributeSpecification, AttributeValue, DwTag, EntriesRaw, Reader as _, UnitOffset, UnitRef,
    constants as dw,
};

use super::abbreviations::Shape;
use super::unit::Unit;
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
    pub call_column: Option<u64>,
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
pub(super) struct Entry {
    pub offset: UnitOffset,
    pub depth: isize,
    code: u64,
    shape: Shape,
}

impl Entry {
    pub fn tag(&self) -> DwTag {
        self.shape.tag
    }

    /// Whether reading it could give any addresses.
    pub fn may_have_code(&self) -> bool {
        self.shape.may_have_code
    }
}

pub(super) struct Walker<'u, 's> {
    unit: UnitRef<'u, Reader<'s>>,
    shapes: &'u [Shape],
    rest: Reader<'s>,
    /// The offset at which `rest` ends.
    end: usize,
    /// That of the next entry; the first has 0.
    depth: isize,
    has_begun: bool,
    sibling: Option<UnitOffset>,
}

impl<'u, 's> Walker<'u, 's> {
    /// Walks the entry at `start`, or the unit's root, and all below it.
    pub fn new(whole: &'u Unit<'s>, start: Option<UnitOffset>) -> Option<Self> {
        let (unit, shapes) = (whole.entries(), &*whole.shapes);
        let start = start.unwrap_or(unit.header.root_offset());
        let rest = unit.header.range_from(start..).ok()?;
        Some(Self {
            unit,
            shapes,
            rest,
            end: start.0 + rest.len(),
            depth: 0,
            has_begun: false,
            sibling: None,
        })
    }

    #[inline(always)]
    fn offset(&self) -> UnitOffset {
        UnitOffset(self.end - self.rest.len())
    }

    /// The next entry, or `None` at the end or at damage.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Entry> {
        loop {
            if std::mem::replace(&mut self.has_begun, true) && self.depth <= 0 {
                return None;
            }
            let (offset, depth) = (self.offset(), self.depth);
            let code = match *self.rest.slice().first()? {
                short @ ..0x80 => self.rest.skip(1).map(|()| short.into()),
                _ => self.rest.read_uleb128(),
            };
            let code @ 1.. = code.ok()? else {
                self.depth -= 1;
                continue;
            };
            let shape = self.shapes.get(code as usize - 1).copied().or_else(|| self.unlisted_shape(code))?;
            self.depth += isize::from(shape.has_children);
            return Some(Entry { offset, depth, code, shape });
        }
    }

    #[cold]
    fn unlisted_shape(&self, code: u64) -> Option<Shape> {
        Some(Shape::of(self.unit.unit.abbreviations.get(code)?, &self.unit.header))
    }

    /// Lets `read` consume the attributes of `entry`.
    #[inline(always)]
    fn with_attributes<T>(
        &mut self,
        entry: &Entry,
        read: impl FnOnce(&mut EntriesRaw<'u, Reader<'s>>, &'u [AttributeSpecification]) -> Option<T>,
    ) -> Option<T> {
        let (table, start) = (&*self.unit.unit.abbreviations, self.offset());
        let mut raw = EntriesRaw::new(self.rest, self.unit.encoding(), table, start);
        let result = read(&mut raw, table.get(entry.code)?.attributes())?;
        self.rest.skip(raw.next_offset().0 - start.0).ok()?;
        Some(result)
    }

    /// Passes over the attributes, on to the children.
    #[inline(always)]
    pub fn enter(&mut self, entry: &Entry) -> Option<()> {
        match entry.shape.size {
            Some(size) => self.rest.skip(size.into()).ok(),
            None => self.with_attributes(entry, |raw, all| raw.skip_attributes(all).ok()),
        }
    }

    /// Reads the attributes. The children come next, unless [`Self::leap`] is called.
    #[inline]
    pub fn read(&mut self, entry: &Entry) -> Option<Placement<'s>> {
        let (mut placement, mut sibling) = (Placement::default(), None);
        self.with_attributes(entry, |raw, all| {
            for &spec in all {
                let mut value = || raw.read_attribute_inline(spec).ok();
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
                    dw::DW_AT_call_column => placement.call_column = value()?.udata_value(),
                    dw::DW_AT_GNU_discriminator => {
                        placement.discriminator = value()?.udata_value().unwrap_or(0) as u32
                    }
                    dw::DW_AT_declaration => placement.is_declaration = value().is_some(),
                    dw::DW_AT_sibling => sibling = in_unit(value()?.raw_value()),
                    _ => raw.skip_attributes(&[spec]).ok()?,
                }
            }
            Some(())
        })?;
        self.sibling = sibling;
        Some(placement)
    }

    /// Shows every attribute to `visit`. The children come next.
    #[inline]
    pub fn read_all(&mut self, entry: &Entry, mut visit: impl FnMut(gimli::DwAt, Value<'s>)) -> Option<()> {
        self.with_attributes(entry, |raw, all| {
            for &spec in all {
                visit(spec.name(), raw.read_attribute_inline(spec).ok()?.raw_value());
            }
            Some(())
        })
    }

    /// Whether the walk reached the end of its entry's children, and not damage.
    pub fn is_done(&self) -> bool {
        self.rest.is_empty() || self.depth <= 0
    }

    /// Leaps over the children of the entry just read, where the compiler says how far they reach.
    #[inline]
    pub fn leap(&mut self, entry: &Entry) -> Option<()> {
        if let Some(sibling) = self.sibling.take().filter(|&sibling| sibling > self.offset()) {
            self.rest = self.unit.header.range_from(sibling..).ok()?;
            self.depth = entry.depth;
        }
        Some(())
    }

    /// Passes over an entry, and over its children too where that is free.
    #[inline(always)]
    pub fn pass(&mut self, entry: &Entry) -> Option<()> {
        if entry.shape.ends_with_sibling { self.pass_with_children(entry) } else { self.enter(entry) }
    }

    fn pass_with_children(&mut self, entry: &Entry) -> Option<()> {
        self.sibling = self.with_attributes(entry, |raw, all| {
            let (&last, others) = all.split_last()?;
            raw.skip_attributes(others).ok()?;
            Some(in_unit(raw.read_attribute_inline(last).ok()?.raw_value()))
        })?;
        self.leap(entry)
    }
}

fn in_unit(reference: Value) -> Option<UnitOffset> {
    if let AttributeValue::UnitRef(offset) = reference { Some(offset) } else { None }
}
