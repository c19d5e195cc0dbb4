//! A small recording, held in memory.

use std::io::Cursor;

use crate::event::{Event, field};
use crate::header::Header;
use crate::record::Record;

/// A header and records in file order. For files too large to hold, see [`Header::write_file`].
#[derive(Clone, Debug)]
pub struct Recording {
    pub header: Header,
    pub records: Vec<Record>,
}

impl Recording {
    pub fn new(events: impl IntoIterator<Item = Event>) -> Self {
        Self { header: Header::new(events), records: Vec::new() }
    }

    /// What `perf record -e cpu-clock -g` starts with.
    pub fn cpu_clock() -> Self {
        Self::new([Event::cpu_clock().with(field::CALLCHAIN)])
    }

    pub fn push(&mut self, record: impl Into<Record>) {
        self.records.push(record.into());
    }

    /// The file layout.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Cursor::new(Vec::new());
        self.header.write_file(&mut out, &self.records).expect("memory accepts every write");
        out.into_inner()
    }

    /// The pipe layout.
    pub fn to_pipe_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.header.write_pipe(&mut out, &self.records).expect("memory accepts every write");
        out
    }
}
