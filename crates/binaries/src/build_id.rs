//! The hash by which a linker names one build of a binary.

use std::fmt;
use std::path::PathBuf;

/// The most that perf records of an id.
const RECORDED_LENGTH: usize = 20;

/// A GNU build id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BuildId(pub Vec<u8>);

impl BuildId {
    /// Reads one from hexadecimal.
    pub fn parse(text: &str) -> Option<Self> {
        let byte = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        (0..text.len()).step_by(2).map(byte).collect::<Option<_>>().map(Self)
    }

    /// Whether a file with the id `actual` is the recorded one. perf cuts long ids, and used to pad short ones.
    pub fn matches(&self, actual: &[u8]) -> bool {
        let actual = &actual[..actual.len().min(self.0.len().max(RECORDED_LENGTH))];
        !actual.is_empty()
            && self.0.strip_prefix(actual).is_some_and(|padding| padding.iter().all(|&byte| byte == 0))
    }

    /// `.build-id/ab/cdef…` with `suffix`, as caches and debug directories spell it.
    pub(crate) fn relative_path(&self, suffix: &str) -> PathBuf {
        let hex = self.to_string();
        let (folder, file) = hex.split_at(hex.len().min(2));
        format!(".build-id/{folder}/{file}{suffix}").into()
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}
