//! Owns the bytes that parsed binaries borrow, and opens untrusted paths safely.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use elsa::sync::{FrozenMap, FrozenVec};
use memmap2::{Mmap, UncheckedAdvice};
use rustix::fs::{Mode, OFlags};

use crate::miss::Miss;
use crate::unpacked::{FileVersion, Unpacked};

/// The device and inode of every file that any storage has opened.
static OPENED: Mutex<BTreeSet<(u64, u64)>> = Mutex::new(BTreeSet::new());

/// Whether this process has opened `file` as a binary, a list of symbols or a source, so that it must not replace it.
pub fn was_read(file: &Metadata) -> bool {
    OPENED.lock().unwrap_or_else(PoisonError::into_inner).contains(&(file.dev(), file.ino()))
}

/// Mapped files and decompressed sections. They live until this is dropped.
#[derive(Default)]
pub struct Storage {
    /// By their address.
    maps: FrozenMap<usize, Box<(Mmap, FileVersion)>>,
    sections: FrozenVec<Arc<Unpacked>>,
    buffers: FrozenVec<Vec<u8>>,
}

impl Storage {
    /// Maps a regular file. A recording can name any path, and opening a device or a pipe may hang or act.
    #[allow(unsafe_code)]
    pub(crate) fn map(&self, path: &Path) -> Result<(&[u8], Metadata), Miss> {
        let regular =
            |metadata: Metadata| if metadata.is_file() { Ok(metadata) } else { Err(Miss::NotRegular) };
        regular(fs::metadata(path)?)?;
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty()).map_err(std::io::Error::from)?);
        let metadata = regular(file.metadata()?)?;
        OPENED.lock().unwrap_or_else(PoisonError::into_inner).insert((metadata.dev(), metadata.ino()));
        if metadata.len() == 0 {
            return Ok((&[], metadata));
        }
        // SAFETY: another process can change the file. Every read is bounds-checked and no value is
        // trusted, so that gives wrong names at worst; a file that shrinks raises SIGBUS.
        let map = unsafe { Mmap::map(&file) }?;
        Ok((&self.maps.insert(map.as_ptr().addr(), Box::new((map, FileVersion::of(&metadata)))).0, metadata))
    }

    /// Gives back the pages of the file that was mapped as `bytes`. They return when they are read.
    #[allow(unsafe_code)]
    pub(crate) fn release(&self, bytes: &[u8]) {
        if let Some((map, _)) = self.maps.get(&bytes.as_ptr().addr()) {
            // SAFETY: the map is read-only and backed by a file, so a later read finds the same bytes.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// The place for a compressed section of the file that was mapped as `bytes`.
    pub(crate) fn unpacked(&self, bytes: &[u8], section: usize) -> &Unpacked {
        let mapped = self.maps.get(&bytes.as_ptr().addr());
        self.sections.push_get(mapped.map_or_default(|&(_, file)| Unpacked::of(file, section)))
    }

    /// Keeps `bytes` for as long as the storage lives.
    pub fn keep(&self, bytes: Vec<u8>) -> &[u8] {
        self.buffers.push_get(bytes)
    }

    /// `bytes` as text, with anything that is not UTF-8 replaced.
    pub fn text<'s>(&'s self, bytes: &'s [u8]) -> &'s str {
        str::from_utf8(bytes).unwrap_or_else(|_| self.keep_text(String::from_utf8_lossy(bytes).into_owned()))
    }

    /// Keeps `text` for as long as the storage lives.
    pub fn keep_text(&self, text: String) -> &str {
        str::from_utf8(self.keep(text.into_bytes())).unwrap_or_default()
    }
}
