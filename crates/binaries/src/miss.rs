//! Why a file was of no use.

use std::io;
use std::path::PathBuf;

/// Why a path gave nothing. The messages complete "PATH ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Miss {
    #[error("was not found")]
    Absent,
    #[error("cannot be read ({0})")]
    Unreadable(io::ErrorKind),
    #[error("is not a regular file")]
    NotRegular,
    #[error("is not a valid ELF file")]
    NotElf,
    #[error("has another build id than the recorded one")]
    OtherBuild,
    #[error("does not match the checksum in the debug link")]
    OtherChecksum,
    #[error("was modified after the recording, which has no build id for it")]
    Newer,
    #[error("took the place of a deleted file, and the recording has no build id for it")]
    Replaced,
    #[error("took the place of the program that ran, while perf was recording")]
    ReplacedWhileRecording,
    #[error("belongs to another user")]
    OtherOwner,
    #[error("belongs to another kernel than the recorded one")]
    OtherKernel,
    #[error("hides its addresses")]
    HiddenAddresses,
    #[error("is not in the expected format")]
    Malformed,
    #[error("could not be downloaded ({0})")]
    Download(String),
}

impl From<io::Error> for Miss {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Absent,
            kind => Self::Unreadable(kind),
        }
    }
}

/// A path that was tried in vain.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} {miss}", path.display())]
#[allow(missing_docs)]
pub struct Attempt {
    pub path: PathBuf,
    pub miss: Miss,
}
