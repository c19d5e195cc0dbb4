//! The source lines of sampled addresses, from addr2line.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use gimli::Section;

use super::Dwarf;
use super::declaration::Position;
use super::unit::{Unit, normalised};
use crate::elf::Reader;

pub(super) type Context<'s> = Mutex<addr2line::Context<Reader<'s>>>;

impl<'s> Dwarf<'s> {
    /// The source line of each of the sorted `addresses`. For inlined code that is the innermost line.
    pub fn lines(&self, addresses: &[u64]) -> Vec<Option<Position<'s>>> {
        self.by_unit(addresses, locate)
    }
}

fn locate<'s>(unit: &Unit<'s>, addresses: &[u64], lines: &mut [Option<Position<'s>>]) {
    let Some(context) = unit.locations.get_or_init(|| context(unit)) else { return };
    let context = context.lock().unwrap_or_else(PoisonError::into_inner);
    let mut paths: HashMap<&str, &'s str> = HashMap::default();
    for (&address, slot) in addresses.iter().zip(lines) {
        if let Ok(Some(addr2line::Location { file: Some(file), line, .. })) = context.find_location(address) {
            let path =
                *paths.entry(file).or_insert_with(|| unit.storage.keep_text(normalised(Path::new(file))));
            *slot = Some(Position { path, line: line.unwrap_or(0) });
        }
    }
}

/// A context parses every unit that it is shown and serves one thread, so it is shown only this unit.
fn context<'s>(unit: &Unit<'s>) -> Option<Context<'s>> {
    let (sections, unit) = &unit.skeleton;
    let (all, start) = (sections.debug_info.reader(), unit.header.offset().0);
    let alone = gimli::Dwarf {
        debug_info: all.range(start..start + unit.header.length_including_self()).into(),
        debug_abbrev: sections.debug_abbrev,
        debug_addr: sections.debug_addr,
        debug_line: sections.debug_line,
        debug_line_str: sections.debug_line_str,
        debug_str: sections.debug_str,
        debug_str_offsets: sections.debug_str_offsets,
        ranges: sections.ranges,
        sup: sections.sup.clone(),
        ..gimli::Dwarf::default()
    };
    addr2line::Context::from_dwarf(alone).ok().map(Mutex::new)
}
