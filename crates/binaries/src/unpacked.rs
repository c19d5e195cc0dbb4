//! Decompressed sections, which the storages of inputs that are loaded side by side share.
//!
//! Two runs usually have the same libraries, whose debug info can take longer to decompress than all else together.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

/// A file's device and inode, and the moment of its last change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileVersion(u64, u64, i64, i64);

impl FileVersion {
    pub fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino(), file.ctime(), file.ctime_nsec())
    }
}

/// By file and section index.
static IN_USE: Mutex<BTreeMap<(FileVersion, usize), Weak<Unpacked>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub(crate) struct Unpacked {
    is_begun: AtomicBool,
    bytes: OnceLock<Option<Vec<u8>>>,
}

impl Unpacked {
    /// The same one for as long as anybody holds it.
    pub fn of(file: FileVersion, section: usize) -> Arc<Self> {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let known = in_use.entry((file, section)).or_default();
        known.upgrade().unwrap_or_else(|| {
            let new = Arc::default();
            *known = Arc::downgrade(&new);
            new
        })
    }

    /// True for only one caller.
    pub fn claim(&self) -> bool {
        !self.is_begun.swap(true, Ordering::Relaxed)
    }

    /// Waits if another thread is at it.
    pub fn get(&self, unpack: impl FnOnce() -> Option<Vec<u8>>) -> Option<&[u8]> {
        self.bytes.get_or_init(unpack).as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::{FileVersion, Unpacked};

    #[test]
    fn a_section_is_shared_only_while_it_is_held_and_its_file_is_the_same() {
        let read = |file, section, byte| Unpacked::of(file, section).get(|| Some(vec![byte])).unwrap()[0];
        let (file, rewritten) = (FileVersion(u64::MAX, 1, 2, 3), FileVersion(u64::MAX, 1, 2, 4));
        let held = Unpacked::of(file, 7);
        assert_eq!(
            [read(file, 7, 1), read(file, 7, 2), read(file, 8, 3), read(rewritten, 7, 4)],
            [1, 1, 3, 4]
        );
        drop(held);
        assert_eq!(read(file, 7, 5), 5);
    }
}
