//! Why a recording cannot be read at all, or not to its end.

use std::io;

/// A recording that gives no result. The messages complete "FILE: ...".
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("no such file; make one with `perf record`, or name another with -i FILE")]
    Missing,
    #[error("permission denied; a recording made with sudo belongs to root, so change its owner with chown")]
    Forbidden,
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("is empty; `perf record` wrote nothing, so record again and check its messages")]
    Empty,
    #[error("is not a perf.data file ({0}); give a file written by `perf record`")]
    Foreign(&'static str),
    #[error("is a directory with no `data` file; give a file, or a directory from `perf record --threads`")]
    NotARecordingDirectory,
    #[error("has a damaged header ({0}); record again, or copy the file again")]
    Header(&'static str),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::PermissionDenied => Self::Forbidden,
            _ => Self::Io(error),
        }
    }
}

/// A fault that leaves a recording usable in part. The messages complete "FILE ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Damage {
    #[error("is unfinished: `perf record` was killed or is still running; stop it with Ctrl-C or SIGTERM")]
    Unfinished,
    #[error("is cut short (truncated); copy it again, or record again with enough free disk space")]
    CutShort,
    #[error("is damaged at byte {0}, so the records after it are lost; copy it again, or record again")]
    BadRecordSize(u64),
    #[error("has damaged compressed data, so the records after it are lost; copy it again, or record again")]
    Compression,
    #[error("unpacks to more records than its size allows, so the rest is lost; record again without -z")]
    TooManyRecords,
    #[error("has more than {0} mappings, so the rest is not read; record for less time, or fewer processes")]
    TooManyMappings(u64),
    #[error("has a damaged header section, so names or build ids may be missing; copy it again")]
    HeaderSection,
}
