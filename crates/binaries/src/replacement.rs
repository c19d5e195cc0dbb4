//! Tells whether a file took the place of a mapped one while perf was recording.
//!
//! Unless mappings have build ids, perf reads those from the files when it ends, so it vouches for the wrong build.

use std::fs::{self, Metadata};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::binary::Binary;
use crate::miss::{Attempt, Miss};
use crate::search::{Finder, Search};
use crate::storage::Storage;

/// Whether a recorded host name is that of this machine.
pub fn is_this_host(name: Option<&str>) -> bool {
    name.is_some_and(|name| name.as_bytes() == rustix::system::uname().nodename().to_bytes())
}

/// How many files have had the inode of this one, if its file system counts them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn generation(path: &str) -> Option<u32> {
    use std::os::fd::AsRawFd;
    let file = fs::File::open(path).ok()?;
    let mut value = [0_u32; 2];
    // SAFETY: the request's size is that of a `long`, for which `value` has room. File systems write an `int`.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, value.as_mut_ptr()) };
    (status == 0).then_some(value[0])
}

#[cfg(not(target_os = "linux"))]
fn generation(_: &str) -> Option<u32> {
    None
}

impl Search {
    /// Whether the file at `path` was written `during` the recording, and is not the mapped inode.
    /// A generation of 0 is unknown.
    pub fn was_replaced(&self, path: &str, (inode, mapped): (u64, u32), during: &Range<SystemTime>) -> bool {
        let is_new = |file: &Metadata| file.modified().is_ok_and(|at| during.start < at && at < during.end);
        // A linker deletes its old output first, and ext4 gives the same inode to the new one.
        let is_reused = || mapped != 0 && generation(path).is_some_and(|present| present != mapped);
        let is_other =
            |file: Metadata| file.is_file() && is_new(&file) && (file.ino() != inode || is_reused());
        !self.trusts_paths() && fs::metadata(path).is_ok_and(is_other)
    }

    /// A binary without files, which stands for one that [was replaced](Self::was_replaced).
    pub fn replaced<'s>(&'s self, storage: &'s Storage, path: &str) -> Binary<'s> {
        let mut finder = Finder::new(storage);
        finder.attempts.push(Attempt { path: path.into(), miss: Miss::ReplacedWhileRecording });
        Binary::new(self, finder, (0, 0))
    }
}
