//! The format of `perf record -z`: one zstd stream of the kernel's records, cut into records of its own.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use zstd::stream::raw::{Decoder, Operation};
use zstd::stream::write::Encoder;

use super::perf_data::{PerfData, RECORD_HEADER_SIZE, kind, kind_of, write_record};

const FEATURE_COMPRESSED: usize = 27;
const ALGORITHM_ZSTD: u32 = 1;
/// perf's default.
const LEVEL: u32 = 1;
/// Readers rely on no record decompressing to more than the ring buffer that the header states.
const RING_BUFFER_BYTES: u32 = 4 << 20;
const MAX_BODY_BYTES: usize = u16::MAX as usize - RECORD_HEADER_SIZE;

/// The number and contents of the header's entry that announces compression.
pub fn feature() -> (usize, Vec<u8>) {
    let (version, ratio) = (0, 1);
    let fields = [version, ALGORITHM_ZSTD, LEVEL, ratio, RING_BUFFER_BYTES];
    (FEATURE_COMPRESSED, fields.map(u32::to_le_bytes).concat())
}

pub struct Compressor<W> {
    out: W,
    encoder: Encoder<'static, Vec<u8>>,
    unflushed_bytes: usize,
}

impl<W: Write> Compressor<W> {
    pub fn new(out: W) -> Result<Self> {
        Ok(Self { out, encoder: Encoder::new(Vec::new(), LEVEL as i32)?, unflushed_bytes: 0 })
    }

    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        if kind_of(record) >= kind::FIRST_OF_PERF {
            self.flush()?;
            return Ok(self.out.write_all(record)?);
        }
        if self.unflushed_bytes + record.len() >= RING_BUFFER_BYTES as usize {
            self.flush()?;
        }
        self.unflushed_bytes += record.len();
        Ok(self.encoder.write_all(record)?)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.encoder.flush()?;
        self.unflushed_bytes = 0;
        std::mem::take(self.encoder.get_mut())
            .chunks(MAX_BODY_BYTES)
            .try_for_each(|body| write_record(&mut self.out, kind::COMPRESSED, 0, body))
    }
}

/// Decompresses a recording and discards the result: the least that any reader has to do.
pub fn decompress(path: &Path) -> Result<()> {
    let mut decoder = Decoder::new()?;
    let mut discarded = vec![0; zstd::zstd_safe::DCtx::out_size()];
    PerfData::open(path)?.for_each_record(|record| {
        if kind_of(record) != kind::COMPRESSED {
            return Ok(());
        }
        let mut body = &record[RECORD_HEADER_SIZE..];
        loop {
            let progress = decoder.run_on_buffers(body, &mut discarded)?;
            body = &body[progress.bytes_read..];
            if body.is_empty() && progress.bytes_written < discarded.len() {
                return Ok(());
            }
        }
    })
}
