//! Just enough of the perf.data format to copy a little-endian recording. perfread's own reader hides the bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub const MAGIC: &[u8] = b"PERFILE2";
pub const RECORD_HEADER_SIZE: usize = 8;
/// An offset and a size.
pub const SECTION_SIZE: usize = 16;

/// Offsets in the file header.
pub mod header {
    pub const OWN_SIZE: usize = 8;
    pub const ATTR_SIZE: usize = 16;
    pub const ATTRS_SECTION: usize = 24;
    pub const DATA_OFFSET: usize = 40;
    pub const DATA_SIZE: usize = 48;
    pub const FEATURE_BITS: usize = 72;
    pub const END: usize = 104;
}

/// Record types.
pub mod kind {
    pub const EXIT: u32 = 4;
    pub const SAMPLE: u32 = 9;
    /// From here on, records come from perf and not from the kernel.
    pub const FIRST_OF_PERF: u32 = 64;
    pub const ATTR: u32 = 64;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
}

/// Takes whole records, one at a time.
pub type RecordSink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

pub struct PerfData {
    file: File,
    /// Everything before the records.
    pub prelude: Vec<u8>,
    pub features: BTreeMap<usize, Vec<u8>>,
}

impl PerfData {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(File::open(path)?).with_context(|| format!("cannot read {}", path.display()))
    }

    fn read(file: File) -> Result<Self> {
        let fixed = read_at(&file, 0, header::END as u64)?;
        ensure!(
            fixed.starts_with(MAGIC) && word(&fixed, header::OWN_SIZE) == header::END as u64,
            "not a little-endian perf.data file"
        );
        let data_offset = word(&fixed, header::DATA_OFFSET);
        let feature_table = data_offset + word(&fixed, header::DATA_SIZE);
        let bits = &fixed[header::FEATURE_BITS..];
        let present = (0..bits.len() * 8).filter(|bit| bits[bit / 8] >> (bit % 8) & 1 == 1);
        let mut features = BTreeMap::new();
        for (feature, entry) in present.zip((feature_table..).step_by(SECTION_SIZE)) {
            features.insert(feature, read_section(&file, &read_at(&file, entry, SECTION_SIZE as u64)?)?);
        }
        Ok(Self { prelude: read_at(&file, 0, data_offset)?, file, features })
    }

    /// Each event's `perf_event_attr`, followed by its sample ids.
    pub fn events(&self) -> Result<Vec<Vec<u8>>> {
        read_section(&self.file, &self.prelude[header::ATTRS_SECTION..])?
            .chunks_exact(word(&self.prelude, header::ATTR_SIZE) as usize)
            .map(|entry| {
                let (attr, ids_section) = entry.split_at(entry.len() - SECTION_SIZE);
                Ok([attr, &read_section(&self.file, ids_section)?].concat())
            })
            .collect()
    }

    pub fn for_each_record(&self, mut visit: impl FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        let mut file = BufReader::with_capacity(256 << 10, &self.file);
        file.seek(SeekFrom::Start(self.prelude.len() as u64))?;
        let mut data = file.take(word(&self.prelude, header::DATA_SIZE));
        let mut record = vec![0; usize::from(u16::MAX)];
        while data.limit() > 0 {
            data.read_exact(&mut record[..RECORD_HEADER_SIZE])?;
            let size = size_of_record(&record);
            data.read_exact(record.get_mut(RECORD_HEADER_SIZE..size).context("a record is too short")?)?;
            visit(&mut record[..size])?;
        }
        Ok(())
    }
}

pub fn kind_of(record: &[u8]) -> u32 {
    word(record, 0) as u32
}

pub fn misc_of(record: &[u8]) -> u16 {
    (word(record, 0) >> 32) as u16
}

pub fn size_of_record(record: &[u8]) -> usize {
    (word(record, 0) >> 48) as usize
}

pub fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*bytes[offset..].first_chunk().expect("the word is within the bytes"))
}

pub fn set_word(bytes: &mut [u8], offset: usize, value: u64) {
    bytes[offset..][..8].copy_from_slice(&value.to_le_bytes());
}

pub fn write_record(out: &mut impl Write, kind: u32, misc: u16, body: &[u8]) -> Result<()> {
    let size = u16::try_from(RECORD_HEADER_SIZE + body.len()).context("a record is too long")?;
    out.write_all(&(u64::from(kind) | u64::from(misc) << 32 | u64::from(size) << 48).to_le_bytes())?;
    Ok(out.write_all(body)?)
}

fn read_section(file: &File, section: &[u8]) -> Result<Vec<u8>> {
    read_at(file, word(section, 0), word(section, 8))
}

fn read_at(file: &File, offset: u64, size: u64) -> Result<Vec<u8>> {
    ensure!(offset.saturating_add(size) <= file.metadata()?.len(), "the file is cut short");
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}
