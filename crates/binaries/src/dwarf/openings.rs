//! The lines on which functions open, from the line tables alone.
//!
//! One look at a compressed `.debug_info` costs all of it, and that is some eight times as large.

use std::path::PathBuf;

use gimli::{AttributeValue, DebugAranges, DebugLine, DebugLineOffset, IncompleteLineProgram};
use rayon::prelude::*;

use super::unit::normalised;
use super::{Position, RangeIndex};
use crate::elf::{Elf, Reader};

/// The unit and first row of each of `starts`, as far as DWARF 5 tells. Older tables lack their unit's folder.
pub(crate) fn opening_lines<'s>(elf: &Elf<'s>, starts: &[u64]) -> Vec<Option<(usize, Position<'s>)>> {
    let (units, texts) = (units_by_address(elf), elf.reader(".debug_line_str"));
    // Only a unit of DWARF 5 has this section.
    let lines = if texts.is_empty() { texts } else { elf.reader(".debug_line") };
    let offsets = program_offsets(lines);
    let opening = |&start: &u64| {
        // Linkers put both sections in the order of the units. If not, the program has no such row.
        let unit = units.get(start)?;
        let program = DebugLine::from(lines).program(*offsets.get(unit)?, 8, None, None).ok()?;
        Some((unit, first_row(program, start, texts.into(), elf)?))
    };
    starts.par_iter().map(opening).collect()
}

/// Numbers the units that `.debug_aranges` lists.
fn units_by_address(elf: &Elf) -> RangeIndex<usize> {
    let headers = DebugAranges::from(elf.reader(".debug_aranges")).headers().map_while(Result::ok);
    let ranges = headers
        .enumerate()
        .flat_map(|(unit, header)| header.entries().map_while(Result::ok).map(move |it| (it.range(), unit)));
    RangeIndex::new(ranges.collect())
}

fn program_offsets(lines: Reader) -> Vec<DebugLineOffset> {
    let mut rest = lines;
    let next = || {
        let offset = DebugLineOffset(lines.len() - rest.len());
        let (length, _) = gimli::Reader::read_initial_length(&mut rest).ok()?;
        gimli::Reader::skip(&mut rest, length).ok().map(|()| offset)
    };
    std::iter::from_fn(next).collect()
}

fn first_row<'s>(
    program: IncompleteLineProgram<Reader<'s>>,
    address: u64,
    texts: gimli::DebugLineStr<Reader<'s>>,
    elf: &Elf<'s>,
) -> Option<Position<'s>> {
    let text = |value| match value {
        AttributeValue::DebugLineStrRef(offset) => {
            Some(elf.storage.text(texts.get_str(offset).ok()?.slice()))
        }
        _ => None,
    };
    // With link-time optimisation, gcc puts the functions of many source files in one unit.
    if text(program.header().file(0)?.path_name())?.ends_with("<artificial>") {
        return None;
    }
    let mut rows = program.rows();
    while let Some((header, row)) = rows.next_row().ok()? {
        if row.address() == address && !row.end_sequence() {
            let file = row.file(header)?;
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            let parts = [header.directory(0), folder, Some(file.path_name())];
            let path: PathBuf = parts.into_iter().flatten().map(text).collect::<Option<_>>()?;
            let line = row.line()?.get().try_into().ok()?;
            return Some(Position { path: elf.storage.keep_text(normalised(&path)), line });
        }
    }
    None
}
