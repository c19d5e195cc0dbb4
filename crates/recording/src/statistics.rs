//! Counts of a recording's records and faults.

use std::collections::BTreeMap;

use linux_perf_data::linux_perf_event_reader::RecordType;

use crate::error::Damage;
use crate::record::record_type_name;
use crate::stream::AUXTRACE;

/// What was met while reading.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// The number of records of each type.
    pub records: BTreeMap<u32, u64>,
    /// Records that were too short for their type.
    pub malformed: u64,
    /// Samples whose id belongs to no event.
    pub unattributed: u64,
    /// Records older than one that had been released.
    pub out_of_order: u64,
    /// Faults of the file as a whole.
    pub damage: Vec<Damage>,
}

impl Statistics {
    /// The number of sample records.
    pub fn samples(&self) -> u64 {
        self.records.get(&RecordType::SAMPLE.0).copied().unwrap_or(0)
    }

    /// The number of records whose type is newer than this reader.
    pub fn unknown_records(&self) -> u64 {
        self.records
            .iter()
            .filter(|&(&kind, _)| record_type_name(kind).is_none())
            .map(|(_, count)| count)
            .sum()
    }

    pub(crate) fn mappings(&self) -> u64 {
        let kinds = [RecordType::MMAP, RecordType::MMAP2, RecordType::KSYMBOL];
        kinds.iter().filter_map(|kind| self.records.get(&kind.0)).sum()
    }

    /// The number of pieces of hardware trace, which are not decoded.
    pub fn hardware_traces(&self) -> u64 {
        self.records.get(&AUXTRACE).copied().unwrap_or(0)
    }
}
