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

/// Whether `path` may be a saved profile. A pipe cannot be looked at twice, so it may.
pub fn may_be_saved(path: &Path) -> bool {
    let starts_so = |mut file| Ok(perfread_pprof::may_start_with(&first_bytes(&mut file)?));
    match path != Path::new("-") && path.is_file() {
        true => File::open(path).and_then(starts_so).unwrap_or(false),
        false => !path.is_dir(),
    }
}

fn first_bytes(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(2).read_to_end(&mut start)?;
    Ok(start)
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
        let start = first_bytes(&mut reader).map_err(Error::from)?;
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
