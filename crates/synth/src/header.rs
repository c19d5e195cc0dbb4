//! What surrounds the records, in the file layout and in the pipe layout.

use std::borrow::Borrow;
use std::io::{self, Seek, SeekFrom, Write};

use crate::encoder::{ByteOrder, Encoder};
use crate::event::{ATTR_SIZE, Event};
use crate::record::{Mode, Record};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const FILE_HEADER_SIZE: u64 = 104;
const PIPE_HEADER_SIZE: u64 = 16;
/// An offset and a size.
const SECTION_SIZE: u64 = 16;

const RECORD_ATTR: u32 = 64;
const RECORD_BUILD_ID: u32 = 67;
const RECORD_FEATURE: u32 = 80;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

const FEATURE_BUILD_ID: u64 = 2;
const FEATURE_HOSTNAME: u64 = 3;
const FEATURE_ARCH: u64 = 6;
const FEATURE_NRCPUS: u64 = 7;
const FEATURE_EVENT_DESC: u64 = 12;
const FEATURE_GROUP_DESC: u64 = 17;

/// An entry of the header's table of build ids.
#[derive(Clone, Debug)]
pub struct BuildId {
    pub path: String,
    pub id: Vec<u8>,
    pub mode: Mode,
}

/// Consecutive events that were scheduled together.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub leader: u32,
    pub members: u32,
}

/// Everything in a recording but its records.
#[derive(Clone, Debug)]
pub struct Header {
    pub events: Vec<Event>,
    pub byte_order: ByteOrder,
    pub arch: String,
    pub cpus: u32,
    /// Whether to write the events' names.
    pub event_names: bool,
    pub build_ids: Vec<BuildId>,
    pub groups: Vec<Group>,
}

impl Header {
    pub fn new(events: impl IntoIterator<Item = Event>) -> Self {
        Self {
            events: events.into_iter().collect(),
            byte_order: ByteOrder::Little,
            arch: "x86_64".into(),
            cpus: 8,
            event_names: true,
            build_ids: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// Streams a whole file to an empty `out`, holding one record at a time. It seeks only to fill in the size.
    pub fn write_file(
        &self,
        mut out: impl Write + Seek,
        records: impl IntoIterator<Item: Borrow<Record>>,
    ) -> io::Result<()> {
        let features = self.features();
        out.write_all(&self.file_prelude(0, &features))?;
        let data_start = out.stream_position()?;
        self.write_records(&mut out, records)?;
        let data_end = out.stream_position()?;

        let mut table = Encoder::new(self.byte_order);
        let mut offset = data_end + SECTION_SIZE * features.len() as u64;
        for (_, bytes) in &features {
            table.u64(offset).u64(bytes.len() as u64);
            offset += bytes.len() as u64;
        }
        out.write_all(&table.bytes)?;
        features.iter().try_for_each(|(_, bytes)| out.write_all(bytes))?;

        out.seek(SeekFrom::Start(0))?;
        out.write_all(&self.file_prelude(data_end - data_start, &features))?;
        out.flush()
    }

    /// Streams what `perf record -o -` writes.
    pub fn write_pipe(
        &self,
        mut out: impl Write,
        records: impl IntoIterator<Item: Borrow<Record>>,
    ) -> io::Result<()> {
        let mut prelude = Encoder::new(self.byte_order);
        prelude.u64(MAGIC).u64(PIPE_HEADER_SIZE);
        for (index, event) in self.events.iter().enumerate() {
            prelude.record(RECORD_ATTR, 0, |out| {
                event.encode(out);
                out.u64(Event::id(index));
            });
        }
        for (feature, bytes) in self.features() {
            if feature == FEATURE_BUILD_ID {
                prelude.raw(&bytes);
            } else {
                prelude.record(RECORD_FEATURE, 0, |out| {
                    out.u64(feature).padded(&bytes, bytes.len().next_multiple_of(8));
                });
            }
        }
        out.write_all(&prelude.bytes)?;
        self.write_records(&mut out, records)?;
        out.flush()
    }

    fn write_records(
        &self,
        out: &mut impl Write,
        records: impl IntoIterator<Item: Borrow<Record>>,
    ) -> io::Result<()> {
        let mut encoder = Encoder::new(self.byte_order);
        records.into_iter().try_for_each(|record| {
            encoder.bytes.clear();
            record.borrow().encode(&self.events, &mut encoder);
            out.write_all(&encoder.bytes)
        })
    }

    /// The fixed header, the sample ids and the attributes.
    fn file_prelude(&self, data_size: u64, features: &[(u64, Vec<u8>)]) -> Vec<u8> {
        let count = self.events.len() as u64;
        let entry_size = u64::from(ATTR_SIZE) + SECTION_SIZE;
        let attrs_start = FILE_HEADER_SIZE + 8 * count;
        let attrs_size = entry_size * count;

        let mut out = Encoder::new(self.byte_order);
        out.u64s(&[MAGIC, FILE_HEADER_SIZE, entry_size, attrs_start, attrs_size]);
        out.u64s(&[attrs_start + attrs_size, data_size]).padded(&[], SECTION_SIZE as usize);
        out.u64s(&[features.iter().map(|(feature, _)| 1 << feature).sum(), 0, 0, 0]);
        for index in 0..self.events.len() {
            out.u64(Event::id(index));
        }
        for (index, event) in (0..).zip(&self.events) {
            event.encode(&mut out);
            out.u64(FILE_HEADER_SIZE + 8 * index).u64(8);
        }
        out.bytes
    }

    /// Each feature that has something to say, in the order of their numbers.
    fn features(&self) -> Vec<(u64, Vec<u8>)> {
        [
            FEATURE_BUILD_ID,
            FEATURE_HOSTNAME,
            FEATURE_ARCH,
            FEATURE_NRCPUS,
            FEATURE_EVENT_DESC,
            FEATURE_GROUP_DESC,
        ]
        .into_iter()
        .map(|feature| (feature, self.feature(feature)))
        .filter(|(_, bytes)| !bytes.is_empty())
        .collect()
    }

    fn feature(&self, feature: u64) -> Vec<u8> {
        let mut out = Encoder::new(self.byte_order);
        match feature {
            FEATURE_BUILD_ID => {
                for BuildId { path, id, mode } in &self.build_ids {
                    out.record(RECORD_BUILD_ID, *mode as u16 | MISC_BUILD_ID_SIZE, |out| {
                        out.u32(u32::MAX).padded(id, 20).padded(&[id.len() as u8], 4);
                        // The fixed part is 36 bytes long, so this ends the record on a word.
                        out.c_string(path).u32(0);
                    });
                }
            }
            // perf looks for this feature's bit to learn the byte order of the others.
            FEATURE_HOSTNAME => {
                out.sized_string("synthetic");
            }
            FEATURE_ARCH => {
                out.sized_string(&self.arch);
            }
            FEATURE_NRCPUS => {
                out.u32(self.cpus).u32(self.cpus);
            }
            FEATURE_EVENT_DESC if self.event_names => {
                out.u32(self.events.len() as u32).u32(ATTR_SIZE);
                for (index, event) in self.events.iter().enumerate() {
                    event.encode(&mut out);
                    out.u32(1).sized_string(&event.name).u64(Event::id(index));
                }
            }
            FEATURE_GROUP_DESC if !self.groups.is_empty() => {
                out.u32(self.groups.len() as u32);
                for group in &self.groups {
                    out.sized_string(&group.name).u32(group.leader).u32(group.members);
                }
            }
            _ => {}
        }
        out.bytes
    }
}
