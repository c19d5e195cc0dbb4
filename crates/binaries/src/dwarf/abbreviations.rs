//! Tables of abbreviations, each parsed once however many units share it.

use std::sync::{Arc, OnceLock};

use gimli::{AttributeSpecification, DwTag, UnitHeader, constants as dw};

use crate::elf::Reader;

/// What it takes to pass over an entry without looking at its attributes, which is the fate of most.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub tag: DwTag,
    pub has_children: bool,
    /// Whether it has an attribute that says where its code is.
    pub may_have_code: bool,
    /// Whether its last attribute says where its children end.
    pub ends_with_sibling: bool,
    /// The bytes of its attributes, if that never varies.
    pub size: Option<u16>,
}

impl Shape {
    pub fn of(abbreviation: &gimli::Abbreviation, header: &UnitHeader<Reader>) -> Self {
        let names = || abbreviation.attributes().iter().map(AttributeSpecification::name);
        let size: Option<usize> = abbreviation.attributes().iter().map(|spec| spec.size(header)).sum();
        Self {
            tag: abbreviation.tag(),
            has_children: abbreviation.has_children(),
            may_have_code: names().any(|name| matches!(name, dw::DW_AT_low_pc | dw::DW_AT_ranges)),
            ends_with_sibling: names().next_back() == Some(dw::DW_AT_sibling),
            size: size.and_then(|size| size.try_into().ok()),
        }
    }
}

/// The shapes of the codes from 1 on, as far as they are consecutive. Compilers leave no gaps.
pub(super) fn shapes(table: &gimli::Abbreviations, header: &UnitHeader<Reader>) -> Arc<[Shape]> {
    (1..).map_while(|code| table.get(code)).map(|abbreviation| Shape::of(abbreviation, header)).collect()
}

type Table = (Arc<gimli::Abbreviations>, Arc<[Shape]>);

/// A table, for the units that have its offset and one encoding.
#[derive(Default)]
pub(super) struct Shared(OnceLock<Option<Table>>);

impl Shared {
    pub fn get<'s>(
        &self,
        sections: &gimli::Dwarf<Reader<'s>>,
        header: &UnitHeader<Reader<'s>>,
    ) -> Option<Table> {
        let read = || {
            let table = sections.abbreviations(header).ok()?;
            let shapes = shapes(&table, header);
            Some((table, shapes))
        };
        self.0.get_or_init(read).clone()
    }
}
