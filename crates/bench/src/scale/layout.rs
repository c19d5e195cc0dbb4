//! The ways in which perf stores the same records.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Result;

use super::compression::{self, Compressor};
use super::perf_data::{
    MAGIC, PerfData, RECORD_HEADER_SIZE, RecordSink, SECTION_SIZE, header, kind, kind_of, misc_of, set_word,
    size_of_record, write_record,
};

const PIPE_HEADER_SIZE: u64 = 16;
const FEATURE_BUILD_ID: usize = 2;
/// Host name, kernel release, architecture, CPU count and event names: all that a report needs, and all small.
const PIPE_FEATURES: [usize; 5] = [3, 4, 6, 7, 12];

#[derive(Clone, Copy)]
pub enum Layout {
    File,
    Pipe,
    Compressed,
    WithoutRounds,
}

type Output = BufWriter<File>;

impl Layout {
    /// Writes the events and features of `source` around the records that `produce` gives.
    pub fn write(
        self,
        path: &Path,
        source: &PerfData,
        produce: impl Fn(RecordSink) -> Result<()>,
    ) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 20, File::create(path)?);
        let copy = |out: &mut Output| produce(&mut |record| Ok(out.write_all(record)?));
        match self {
            Self::File => write_file(&mut out, &source.prelude, &source.features, copy)?,
            Self::Pipe => {
                write_pipe_prelude(&mut out, source)?;
                copy(&mut out)?;
            }
            Self::Compressed => {
                let mut features = source.features.clone();
                features.extend([compression::feature()]);
                write_file(&mut out, &source.prelude, &features, |out| {
                    let mut compressor = Compressor::new(out)?;
                    produce(&mut |record| compressor.push(record))?;
                    compressor.flush()
                })?;
            }
            Self::WithoutRounds => write_file(&mut out, &source.prelude, &source.features, |out| {
                produce(&mut |record| match kind_of(record) {
                    kind::FINISHED_ROUND => Ok(()),
                    _ => Ok(out.write_all(record)?),
                })
            })?,
        }
        // Otherwise the kernel would write it back during the measurement.
        Ok(out.into_inner()?.sync_data()?)
    }
}

fn write_file(
    out: &mut Output,
    prelude: &[u8],
    features: &BTreeMap<usize, Vec<u8>>,
    write_records: impl FnOnce(&mut Output) -> Result<()>,
) -> Result<()> {
    out.write_all(prelude)?;
    write_records(out)?;
    let data_end = out.stream_position()?;

    let mut fixed = prelude[..header::END].to_vec();
    set_word(&mut fixed, header::DATA_SIZE, data_end - prelude.len() as u64);
    let mut offset = data_end + (SECTION_SIZE * features.len()) as u64;
    for (feature, bytes) in features {
        fixed[header::FEATURE_BITS + feature / 8] |= 1 << (feature % 8);
        let size = bytes.len() as u64;
        out.write_all([offset, size].map(u64::to_le_bytes).as_flattened())?;
        offset += size;
    }
    features.values().try_for_each(|bytes| out.write_all(bytes))?;
    out.rewind()?;
    Ok(out.write_all(&fixed)?)
}

fn write_pipe_prelude(out: &mut Output, source: &PerfData) -> Result<()> {
    out.write_all(MAGIC)?;
    out.write_all(&PIPE_HEADER_SIZE.to_le_bytes())?;
    for event in source.events()? {
        write_record(out, kind::ATTR, 0, &event)?;
    }
    for (&feature, bytes) in source.features.iter().filter(|(feature, _)| PIPE_FEATURES.contains(feature)) {
        let mut body = [&(feature as u64).to_le_bytes(), bytes.as_slice()].concat();
        body.resize(body.len().next_multiple_of(8), 0);
        write_record(out, kind::FEATURE, 0, &body)?;
    }
    // The table's entries are records already, but they lack a type and the alignment that a pipe needs.
    let mut build_ids = source.features.get(&FEATURE_BUILD_ID).map_or(&[][..], Vec::as_slice);
    while !build_ids.is_empty() {
        let (entry, rest) = build_ids.split_at(size_of_record(build_ids));
        let mut body = entry[RECORD_HEADER_SIZE..].to_vec();
        body.resize(body.len().next_multiple_of(8), 0);
        write_record(out, kind::BUILD_ID, misc_of(entry), &body)?;
        build_ids = rest;
    }
    Ok(())
}
