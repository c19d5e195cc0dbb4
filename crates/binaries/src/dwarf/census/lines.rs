//! The code that line tables cover.

use std::ops::Range;

use crate::dwarf::unit::Unit;
use crate::spans::Spans;

#[derive(Default)]
pub(crate) struct LinedCode {
    pub all: Spans,
    /// Without line 0.
    pub numbered: Spans,
}

impl LinedCode {
    /// `None` if the unit's table is damaged.
    pub(super) fn of(unit: &Unit, code: &Spans) -> Option<Self> {
        let Some(program) = unit.line_program() else { return Some(Self::default()) };
        let (mut all, mut numbered) = (Vec::new(), Vec::<Range<u64>>::new());
        let (mut rows, mut first, mut numbered_since) = (program.rows(), None, None);
        while let Some((_, row)) = rows.next_row().ok()? {
            let (start, address) = (*first.get_or_insert(row.address()), row.address());
            // The sequence of a discarded function starts at 0, and a long one reaches into real code.
            if row.line().is_some() && !row.end_sequence() {
                numbered_since.get_or_insert(address);
            } else if let Some(since) = numbered_since.take().filter(|_| code.contains(start)) {
                numbered.push(since..address);
            }
            if row.end_sequence() {
                all.extend(code.contains(start).then_some(start..address));
                first = None;
            }
        }
        Some(Self {
            all: all.into_iter().chain(numbered.clone()).collect(),
            numbered: numbered.into_iter().collect(),
        })
    }

    pub(super) fn union<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self {
            all: parts.clone().flat_map(|part| part.all.iter()).collect(),
            numbered: parts.flat_map(|part| part.numbered.iter()).collect(),
        }
    }
}
