//! Tells a recording from a saved profile by its first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use perfread_pprof::Saved;
use perfread_recording::{Error, Recording};

pub enum Input {
    Recording(Box<Recording>),
    Saved(Box<Saved>),
}

/// What messages call an input.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| name(path))
    }

    fn read(path: &Path) -> Result<Self> {
        let is_standard = path == Path::new("-");
        let recording = |recording: Result<Recording, Error>| Ok(Self::Recording(Box::new(recording?)));
        if !is_standard && path.is_dir() {
            return recording(Recording::open(path));
        }
        let mut reader: Box<dyn Read + Send> = if is_standard {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(Error::from)?)
        };
        let mut start = Vec::new();
        reader.by_ref().take(2).read_to_end(&mut start).map_err(Error::from)?;
        let is_pprof = perfread_pprof::may_start_with(&start);
        let reader = Cursor::new(start).chain(reader);
        match (is_pprof, !is_standard && path.is_file()) {
            (true, _) => Ok(Self::Saved(Box::new(perfread_pprof::read(reader)?))),
            (false, true) => recording(Recording::open(path)),
            (false, false) => recording(Recording::from_reader(reader)),
        }
    }

    pub fn recording(&self) -> Option<&Recording> {
        if let Self::Recording(recording) = self { Some(recording) } else { None }
    }
}
