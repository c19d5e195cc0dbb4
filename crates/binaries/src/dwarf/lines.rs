//! The line table of one unit, sorted by address, with the discriminators that addr2line leaves out.

use super::RangeIndex;
use crate::elf::Reader;

/// What holds for the code from `address` to the next row's.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub address: u64,
    pub file: u32,
    pub line: u32,
    pub discriminator: u32,
}

pub(super) struct LineTable {
    rows: Vec<Row>,
    /// Each run of code, with the index of its first row and of the one after its last.
    sequences: RangeIndex<(usize, usize)>,
}

impl LineTable {
    /// Damage ends the table after its last whole sequence.
    pub fn new(program: Option<gimli::IncompleteLineProgram<Reader>>) -> Self {
        let (mut rows, mut sequences, mut first) = (Vec::<Row>::new(), Vec::new(), 0);
        let mut program = program.map(gimli::IncompleteLineProgram::rows);
        while let Some(Ok(Some((_, row)))) = program.as_mut().map(gimli::LineRows::next_row) {
            let address = row.address();
            if row.end_sequence() {
                let code = rows.get(first).map(|start| gimli::Range { begin: start.address, end: address });
                sequences.extend(code.map(|code| (code, (first, rows.len()))));
                first = rows.len();
                continue;
            }
            // Of several rows at one address, only the last covers any code.
            if rows[first..].last().is_some_and(|last| last.address == address) {
                rows.pop();
            }
            rows.push(Row {
                address,
                file: row.file_index().try_into().unwrap_or(u32::MAX),
                line: row.line().map_or(0, |line| line.get() as u32),
                discriminator: row.discriminator() as u32,
            });
        }
        Self { rows, sequences: RangeIndex::new(sequences) }
    }

    pub fn row_at(&self, address: u64) -> Option<&Row> {
        let (first, end) = self.sequences.get(address)?;
        let rows = &self.rows[first..end];
        rows[..rows.partition_point(|row| row.address <= address)].last()
    }

    /// Every address at which a row starts or a sequence ends.
    pub fn boundaries(&self) -> impl Iterator<Item = u64> {
        let of_sequence = |&(code, (first, end)): &(gimli::Range, (usize, usize))| {
            self.rows[first..end].iter().map(|row| row.address).chain([code.end])
        };
        self.sequences.iter().flat_map(of_sequence)
    }
}
