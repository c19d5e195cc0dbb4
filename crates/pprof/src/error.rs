//! Why a file cannot be read as pprof.

/// The messages complete "FILE: ...".
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot be read or unpacked ({0}); copy it again, or export it again")]
    Io(#[from] std::io::Error),
    #[error("is a compressed archive with no pprof profile in it; if it holds a recording, unpack it first")]
    Archive,
    #[error(
        "is not a perf.data file, and not a pprof profile; give a file from `perf record` or `perfread export`"
    )]
    Foreign,
    #[error("is a damaged pprof profile ({0}); copy it again, or export it again")]
    Damaged(&'static str),
    #[error(
        "has negative values, as a difference of profiles does; give the two profiles to `perfread diff`"
    )]
    Negative,
    #[error("has more than {0}; export less of it, with --comms or --focus")]
    TooLarge(&'static str),
    #[error("was saved by a newer perfread, in format {0}; upgrade to read it")]
    Newer(u32),
}
