//! Pieces of input that records borrow from, and where they come from.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};

/// A multiple of the largest page-cache folio, so that one is never mapped by halves.
const MAPPED_WINDOW: usize = 2 << 20;
/// Giving a window back interrupts every other thread, so a large file has larger ones.
const LARGE_WINDOW: usize = 8 << 20;
const LARGE_FILE: usize = 32 * LARGE_WINDOW;
pub(crate) const OWNED_CHUNK: usize = 1 << 20;

/// A whole input that can be read in any order.
pub(crate) enum Contents {
    Mapped(Mmap),
    Buffered(Vec<u8>),
}

impl Contents {
    /// Mapping is ten times as fast as reading here, because most of a stack copy is never looked at.
    #[allow(unsafe_code)]
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: another process can change the file. Every read is bounds-checked and no value is
        // trusted, so that gives wrong numbers at worst; a file that shrinks raises SIGBUS.
        unsafe { Mmap::map(file) }.map(Self::Mapped)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Buffered(bytes) => bytes,
        }
    }
}

/// Bytes that stay in memory for as long as a record in them is in use.
pub(crate) enum Chunk {
    Window { contents: Arc<Contents>, range: Range<usize> },
    Owned(Vec<u8>),
}

impl Chunk {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Window { contents, range, .. } => &contents.bytes()[range.clone()],
            Self::Owned(bytes) => bytes,
        }
    }
}

impl Drop for Chunk {
    /// Gives consumed pages back, so that memory does not grow with the file.
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        if let Self::Window { contents, range } = self
            && let Contents::Mapped(map) = &**contents
        {
            // A record that straddles two windows may have mapped the earlier one again.
            let start = range.start - range.start % MAPPED_WINDOW;
            // SAFETY: the map is read-only and backed by a file, so a later read finds the same bytes.
            let _ =
                unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, range.end - start) };
        }
    }
}

/// A sequence of records, as bytes.
pub(crate) enum Input {
    Seekable { contents: Arc<Contents>, whole: Range<usize>, next: usize },
    Pipe(Box<dyn Read + Send>),
}

impl Input {
    pub fn seekable(contents: Arc<Contents>, whole: Range<usize>) -> Self {
        Self::Seekable { contents, next: whole.start, whole }
    }

    /// The same input from its start, if it can be read twice.
    pub fn rewound(&self) -> Option<Self> {
        match self {
            Self::Seekable { contents, whole, .. } => Some(Self::seekable(contents.clone(), whole.clone())),
            Self::Pipe(_) => None,
        }
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Seekable { whole, .. } => Some(whole.len() as u64),
            Self::Pipe(_) => None,
        }
    }

    /// The unfinished record `tail` of the previous chunk and some more bytes, or `None` at the end.
    pub fn next_chunk(&mut self, tail: &[u8]) -> io::Result<Option<Chunk>> {
        match self {
            Self::Seekable { whole, next, .. } if *next == whole.end => Ok(None),
            Self::Seekable { contents, whole, next } => {
                let size = if whole.len() < LARGE_FILE { MAPPED_WINDOW } else { LARGE_WINDOW };
                let range = *next - tail.len()..whole.end.min(*next - *next % size + size);
                *next = range.end;
                Ok(Some(Chunk::Window { contents: contents.clone(), range }))
            }
            Self::Pipe(reader) => {
                let mut bytes = Vec::with_capacity(tail.len() + OWNED_CHUNK);
                bytes.extend_from_slice(tail);
                let read = reader.take(OWNED_CHUNK as u64).read_to_end(&mut bytes)?;
                Ok((read > 0).then_some(Chunk::Owned(bytes)))
            }
        }
    }
}
