//! `jit-PID.dump`: the code that a JIT compiler made, and when.

use std::ops::Range;
use std::path::Path;

use foldhash::HashMap;
use linux_perf_data::Endianness;
use linux_perf_data::jitdump::{
    JitCodeLoadRecord, JitCodeMoveRecord, JitDumpHeader, JitDumpRecordHeader, JitDumpRecordType,
};
use linux_perf_data::linux_perf_event_reader::RawData;

use crate::miss::{Attempt, Miss};
use crate::search::Search;
use crate::storage::Storage;

const USES_CPU_COUNTER: u64 = 1;

/// A function at one place.
#[derive(Clone, Debug)]
pub struct JitCode<'s> {
    /// When it was put there.
    pub time: u64,
    /// Where it is.
    pub addresses: Range<u64>,
    /// Its name.
    pub name: &'s str,
}

/// The code of a jitdump, in time order.
#[derive(Debug)]
pub struct JitDump<'s> {
    /// Every load and move.
    pub code: Vec<JitCode<'s>>,
    /// Whether times are ticks of the CPU's counter, and not of `CLOCK_MONOTONIC`.
    pub uses_cpu_counter: bool,
}

impl Search {
    /// Reads the jitdump that a process mapped from `path`.
    pub fn find_jitdump<'s>(&self, storage: &'s Storage, path: &str) -> Result<JitDump<'s>, Attempt> {
        let path = self.rooted(Path::new(path));
        let dump = self.map_owned(storage, &path).and_then(|bytes| JitDump::parse(bytes, storage));
        dump.map_err(|miss| Attempt { path, miss })
    }
}

impl<'s> JitDump<'s> {
    /// Reads every whole record. The library's reader trusts record sizes, so only its parsers are used.
    pub fn parse(bytes: &'s [u8], storage: &'s Storage) -> Result<Self, Miss> {
        let header = JitDumpHeader::parse(RawData::Single(bytes)).map_err(|_| Miss::Malformed)?;
        let endian = if &header.magic == b"JiTD" { Endianness::BigEndian } else { Endianness::LittleEndian };
        let mut rest = bytes.get(header.total_size as usize..).ok_or(Miss::Malformed)?;
        let mut code = Vec::new();
        let mut name_of_index = HashMap::default();
        while let Ok(record) = JitDumpRecordHeader::parse(endian, RawData::Single(rest)) {
            let whole = rest.split_off(..record.total_size as usize);
            let Some(body) = whole.and_then(|whole| whole.get(JitDumpRecordHeader::SIZE..)) else { break };
            let placed = match record.record_type {
                JitDumpRecordType::JIT_CODE_LOAD => {
                    JitCodeLoadRecord::parse(endian, RawData::Single(body)).ok().map(|load| {
                        let (RawData::Single(name) | RawData::Split(name, _)) = load.function_name;
                        let name = storage.text(name);
                        name_of_index.insert(load.code_index, name);
                        (load.code_addr, load.code_bytes.len() as u64, name)
                    })
                }
                JitDumpRecordType::JIT_CODE_MOVE => {
                    JitCodeMoveRecord::parse(endian, RawData::Single(body)).ok().and_then(|to| {
                        Some((to.new_code_addr, to.code_size, *name_of_index.get(&to.code_index)?))
                    })
                }
                _ => None,
            };
            code.extend(placed.map(|(start, size, name)| JitCode {
                time: record.timestamp,
                addresses: start..start.saturating_add(size),
                name,
            }));
        }
        code.sort_by_key(|code| code.time);
        Ok(Self { code, uses_cpu_counter: header.flags & USES_CPU_COUNTER != 0 })
    }
}
