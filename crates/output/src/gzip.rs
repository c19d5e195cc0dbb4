//! Compresses on all cores, to one gzip member: browsers refuse a file of several.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rayon::prelude::*;

/// Fixed, so that the bytes do not depend on the number of threads.
const PIECE: usize = 256 << 10;
const WAVE: usize = 32 * PIECE;
/// Deflate, with no name and no time, from Unix.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

struct Packer<'a> {
    out: &'a mut dyn Write,
    waiting: Vec<u8>,
    checksum: Crc,
}

impl Write for Packer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting.len() == WAVE {
            self.flush()?;
        }
        let taken = bytes.len().min(WAVE - self.waiting.len());
        self.waiting.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        let pack = |piece: &[u8]| {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
            encoder.write_all(piece)?;
            // This ends on a byte and leaves the stream open, so pieces can follow each other.
            encoder.flush_finish()
        };
        for packed in self.waiting.par_chunks(PIECE).map(pack).collect::<Vec<_>>() {
            self.out.write_all(&packed?)?;
        }
        self.checksum.update(&self.waiting);
        self.waiting.clear();
        Ok(())
    }
}

/// Compresses what `write` writes.
pub fn write(out: &mut dyn Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    out.write_all(&HEADER)?;
    let mut packer = Packer { out, waiting: Vec::new(), checksum: Crc::new() };
    write(&mut packer)?;
    packer.flush()?;
    let Packer { out, checksum, .. } = packer;
    out.write_all(&EMPTY_LAST_BLOCK)?;
    out.write_all([checksum.sum(), checksum.amount()].map(u32::to_le_bytes).as_flattened())
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn any_length_unpacks_as_one_member() {
        for length in [0, 1, PIECE + 1, WAVE + 5] {
            let original = b"0123456".repeat(length / 7 + 1)[..length].to_vec();
            let (mut packed, mut unpacked) = (Vec::new(), Vec::new());
            write(&mut packed, |out| out.write_all(&original)).unwrap();
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked).unwrap();
            assert!(unpacked == original, "{length}");
        }
    }
}
