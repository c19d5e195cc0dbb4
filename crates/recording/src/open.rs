//! Tells a file, a pipe and a `--threads` directory apart, and opens their streams.

use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::chunk::{Contents, Input};
use crate::error::Error;
use crate::header::{Header, PIPE_HEADER_SIZE};
use crate::order::Recording;
use crate::stream::Stream;

impl Recording {
    /// Opens a file, a directory from `perf record --threads`, or a named pipe.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.is_dir() {
            return Self::from_file(File::open(path)?, &[]);
        }
        let main = path.join("data");
        if !main.is_file() {
            return Err(Error::NotARecordingDirectory);
        }
        let mut parts = Vec::new();
        for entry in fs::read_dir(path)? {
            let part = entry?.path();
            let number = part.file_name().and_then(|name| name.to_str()?.strip_prefix("data.")?.parse().ok());
            parts.extend(number.filter(|_| part.is_file()).map(|number: u32| (number, part)));
        }
        parts.sort();
        Self::from_file(File::open(main)?, &parts)
    }

    fn from_file(file: File, parts: &[(u32, PathBuf)]) -> Result<Self, Error> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::from_reader(file);
        }
        let parts = parts.iter().map(|(_, path)| Contents::map(&File::open(path)?));
        let modified = metadata.modified()?;
        let written = metadata.created().unwrap_or(modified)..modified;
        Self::from_contents(Contents::map(&file)?, parts.collect::<io::Result<_>>()?, written)
    }

    /// Reads from a pipe. A recording in the file layout is buffered, since its header is at its end.
    pub fn from_reader(mut reader: impl Read + Send + 'static) -> Result<Self, Error> {
        let started = SystemTime::now();
        let mut bytes = Vec::new();
        reader.by_ref().take(PIPE_HEADER_SIZE as u64).read_to_end(&mut bytes)?;
        let (order, is_pipe) = Header::identify(&bytes)?;
        if is_pipe {
            let stream = Stream::new(Input::Pipe(Box::new(reader)), PIPE_HEADER_SIZE as u64, order);
            return Self::new(Header::of_pipe(order), vec![stream], Vec::new(), started..started);
        }
        reader.read_to_end(&mut bytes)?;
        Self::from_contents(Contents::Buffered(bytes), Vec::new(), started..started)
    }

    fn from_contents(
        main: Contents,
        parts: Vec<Contents>,
        written: Range<SystemTime>,
    ) -> Result<Self, Error> {
        let bytes = main.bytes();
        let mut damage = Vec::new();
        let (header, records) = match Header::identify(bytes)? {
            (order, true) => (Header::of_pipe(order), PIPE_HEADER_SIZE..bytes.len()),
            (order, false) => Header::of_file(bytes, order, &mut damage)?,
        };
        let parts = parts.into_iter().map(|part| (0..part.bytes().len(), part));
        let streams = [(records, main)].into_iter().chain(parts).map(|(records, contents)| {
            Stream::new(
                Input::seekable(Arc::new(contents), records.clone()),
                records.start as u64,
                header.order,
            )
        });
        let streams = streams.collect();
        Self::new(header, streams, damage, written)
    }
}
