//! Pieces of input that records borrow from, and where they come from.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Weak};

use memmap2::{Mmap, UncheckedAdvice};

/// A multiple of the largest page-cache folio, so that one is never mapped by halves.
const MAPPED_WINDOW: usize = 2 << 20;
/// Giving pages back interrupts every other thread, so a large file does it for this many windows at once.
const WINDOWS_PER_LEASE: usize = 4;
/// How much of a file Linux maps for one fault.
const FAULT_AROUND: usize = 64 << 10;
const LARGE_FILE: usize = 256 << 20;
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
        let map = unsafe { Mmap::map(file) }?;
        // What has to come from the disk then comes in huge pages, which take a fraction of the time to map.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped(map))
    }

    /// Takes the page faults of `range` now, since the CPU drops a prefetch of a page that is not mapped yet.
    ///
    /// `MADV_POPULATE_READ` is slower, because it visits every page.
    fn fault_in(&self, range: Range<usize>) {
        std::hint::black_box(
            self.bytes()[range].iter().step_by(FAULT_AROUND).fold(0, |all, byte| all | byte),
        );
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Buffered(bytes) => bytes,
        }
    }
}

/// A part of a seekable input whose pages stay in memory until this is dropped.
pub(crate) struct Lease {
    contents: Arc<Contents>,
    range: Range<usize>,
}

impl Drop for Lease {
    /// Gives consumed pages back, so that memory does not grow with the file.
    fn drop(&mut self) {
        self.give_back(&self.range);
    }
}

impl Lease {
    #[allow(unsafe_code)]
    fn give_back(&self, range: &Range<usize>) {
        if let Contents::Mapped(map) = &*self.contents {
            // A record that straddles two windows may have mapped the earlier one again.
            let start = range.start - range.start % MAPPED_WINDOW;
            // SAFETY: the map is read-only and backed by a file, so a later read finds the same bytes.
            let _ =
                unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, range.end - start) };
        }
    }
}

/// Bytes that stay in memory for as long as a record in them is in use.
pub(crate) enum Chunk {
    Window { lease: Arc<Lease>, range: Range<usize> },
    Owned(Vec<u8>),
}

impl Chunk {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Window { lease, range } => &lease.contents.bytes()[range.clone()],
            Self::Owned(bytes) => bytes,
        }
    }

    /// The memory that it takes which no file backs.
    pub fn owned_size(&self) -> usize {
        if let Self::Owned(bytes) = self { bytes.len() } else { 0 }
    }

    /// Gives its pages back until they are read again.
    pub fn set_aside(&self) {
        if let Self::Window { lease, range } = self {
            lease.give_back(range);
        }
    }
}

/// A sequence of records, as bytes.
pub(crate) enum Input {
    Seekable { contents: Arc<Contents>, whole: Range<usize>, next: usize, lease: Weak<Lease> },
    Pipe(Box<dyn Read + Send>),
}

impl Input {
    pub fn seekable(contents: Arc<Contents>, whole: Range<usize>) -> Self {
        Self::Seekable { contents, next: whole.start, whole, lease: Weak::new() }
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
            Self::Seekable { contents, whole, next, lease: latest } => {
                let window = *next - *next % MAPPED_WINDOW;
                let up_to =
                    |windows: usize| *next - tail.len()..whole.end.min(window + windows * MAPPED_WINDOW);
                let lease = latest.upgrade().filter(|lease| *next < lease.range.end).unwrap_or_else(|| {
                    let range = up_to(if whole.len() < LARGE_FILE { 1 } else { WINDOWS_PER_LEASE });
                    Arc::new(Lease { contents: contents.clone(), range })
                });
                let range = up_to(1);
                contents.fault_in(*next..range.end);
                (*next, *latest) = (range.end, Arc::downgrade(&lease));
                Ok(Some(Chunk::Window { lease, range }))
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
