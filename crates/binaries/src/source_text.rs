//! The text of a source file, whose path comes from an untrusted binary.

use std::path::Path;
use std::time::SystemTime;

use crate::miss::Miss;
use crate::storage::Storage;

const LARGEST_FILE: usize = 64 << 20;
/// Generated code can have a whole program on one line.
const LONGEST_LINE: usize = 1000;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A source file, split into lines.
pub struct SourceText<'s> {
    bytes: &'s [u8],
    /// Where each line ends, after the character that ends it.
    ends: Vec<u32>,
    /// When it was last written.
    pub modified: SystemTime,
}

impl<'s> SourceText<'s> {
    /// Opens a regular file of a sensible size.
    pub fn open(storage: &'s Storage, path: &Path) -> Result<Self, Miss> {
        let (bytes, metadata) = storage.map(path)?;
        if bytes.len() > LARGEST_FILE {
            return Err(Miss::Unreadable(std::io::ErrorKind::FileTooLarge));
        }
        // C compilers also end a line at a carriage return, as the classic Mac OS did.
        let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut ends: Vec<_> = memchr::memchr_iter(end, bytes).map(|at| at as u32 + 1).collect();
        ends.extend(bytes.last().filter(|&&last| last != end).map(|_| bytes.len() as u32));
        Ok(Self { bytes, ends, modified: metadata.modified()? })
    }

    /// Whether this is the text with that MD5. A checkout may have changed its line ends, which moves no line.
    pub fn has_checksum(&self, checksum: [u8; 16]) -> bool {
        let with_ends = |end: &[u8]| {
            let mut context = md5::Context::new();
            for line in self.bytes.split_inclusive(|&byte| byte == b'\n') {
                context.consume(without_end(line));
                context.consume(if line.ends_with(b"\n") { end } else { b"" });
            }
            context.finalize().0
        };
        md5::compute(self.bytes).0 == checksum
            || with_ends(b"\n") == checksum
            || with_ends(b"\r\n") == checksum
    }

    /// The number of its last line.
    pub fn line_count(&self) -> u32 {
        self.ends.len() as u32
    }

    /// A line, counting from 1, without its end and with anything that is not UTF-8 replaced.
    pub fn line(&self, number: u32) -> Option<String> {
        let index = (number as usize).checked_sub(1)?;
        let end = *self.ends.get(index)? as usize;
        let line = match index.checked_sub(1) {
            Some(previous) => &self.bytes[self.ends[previous] as usize..end],
            None => self.bytes[..end].trim_prefix(BYTE_ORDER_MARK),
        };
        let line = without_end(line);
        let kept = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
        Some(if line.len() > LONGEST_LINE { format!("{kept}…") } else { kept.into_owned() })
    }
}

fn without_end(line: &[u8]) -> &[u8] {
    line.trim_suffix(b"\n").trim_suffix(b"\r")
}
