//! The sorted table in `.eh_frame_hdr`. gimli decodes each probe by its general rules, which is slow.

use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4, Endianity, RunTimeEndian};

use crate::elf::Elf;

/// The version, and how the pointer to `.eh_frame`, the count and the rows are encoded. All linkers write this.
const USUAL_FORMAT: [u8; 4] =
    [1, DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0, DW_EH_PE_udata4.0, DW_EH_PE_datarel.0 | DW_EH_PE_sdata4.0];

const ROWS_PER_RUN: usize = 32;

pub(super) struct SearchTable<'s> {
    /// Where a function and its entry start, each counted from `address`.
    rows: &'s [[[u8; 4]; 2]],
    /// Where the function of each run's first row starts. These stay in the cache, unlike the rows.
    firsts: Vec<i32>,
    address: u64,
    eh_frame: u64,
    endian: RunTimeEndian,
}

impl<'s> SearchTable<'s> {
    /// The file's table, if it has one in the usual format.
    pub fn of(elf: &Elf<'s>) -> Option<Self> {
        let [USUAL_FORMAT, _, count, rows @ ..] = elf.section(".eh_frame_hdr").as_chunks().0 else {
            return None;
        };
        let rows: &[[[u8; 4]; 2]] = rows.as_chunks().0;
        let rows = rows.get(..elf.endian().read_u32(count) as usize).filter(|rows| !rows.is_empty())?;
        Some(Self {
            rows,
            firsts: rows
                .iter()
                .step_by(ROWS_PER_RUN)
                .map(|[start, _]| elf.endian().read_i32(start))
                .collect(),
            address: elf.addresses(".eh_frame_hdr")?.start,
            eh_frame: elf.addresses(".eh_frame")?.start,
            endian: elf.endian(),
        })
    }

    /// The offset in `.eh_frame` of the last entry that starts at or below `address`, and where the next one starts.
    pub fn around(&self, address: u64) -> (Option<usize>, u64) {
        let distance = |field: &[u8; 4]| i64::from(self.endian.read_i32(field));
        let wanted = address.wrapping_sub(self.address).cast_signed();
        let run = self.firsts.partition_point(|&first| i64::from(first) <= wanted).saturating_sub(1);
        // Counting reads all cache lines at once, where a search would wait for each.
        let rows = self.rows[run * ROWS_PER_RUN..].iter().take(ROWS_PER_RUN);
        let (below, above) = self
            .rows
            .split_at(run * ROWS_PER_RUN + rows.filter(|[start, _]| distance(start) <= wanted).count());
        let absolute = |field| self.address.wrapping_add_signed(distance(field));
        let offset = |[_, entry]: &'s [_; 2]| absolute(entry).checked_sub(self.eh_frame)?.try_into().ok();
        (below.last().and_then(offset), above.first().map_or(u64::MAX, |[start, _]| absolute(start)))
    }
}
