//! A pprof file to a profile.

mod code;
mod events;

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use foldhash::HashMap;
use perfread_profile::{Details, Lost, Numbering, PrefixTree, Profile, Sample, StackId, Thread, ThreadId};
use prost::Message;

use crate::Error;
use crate::messages::{self, Label, SAMPLE_FIELD, Tables, for_each_field, label};
use crate::notes::Notes;

const GZIP: &[u8] = &[0x1f, 0x8b];
const MOST_BYTES: u64 = 1 << 30;
const MOST_SAMPLE_BYTES: usize = 1 << 20;
/// Each takes thirty times its smallest encoding in memory.
const MOST_ENTRIES: usize = 30_000_000;
const LOCATION_FIELD: u32 = 4;

/// A profile from a file.
pub struct Saved {
    /// The profile.
    pub profile: Profile,
    /// Whether it adds up several runs, whose builds are yet to be paired.
    pub is_sum: bool,
    /// Whether perfread added its symbols up by source function.
    pub by_function: bool,
}

/// Whether these first bytes can be a pprof file's: gzip, or the field that one of the known writers starts with.
pub fn may_start_with(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP) || matches!(bytes, [0x0a | 0x48, ..] | [0x32, 0, ..])
}

fn read_all(reader: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let length = reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
    if length as u64 > MOST_BYTES { Err(Error::TooLarge("1 GiB of data")) } else { Ok(bytes) }
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>, Error> {
    let (mut decoder, mut start) = (MultiGzDecoder::new(packed), Vec::new());
    decoder.by_ref().take(8).read_to_end(&mut start)?;
    if start.starts_with(b"PERFILE2") { Err(Error::Archive) } else { read_all(start.chain(decoder)) }
}

fn decode_tables(bytes: &[u8]) -> Result<Tables, Error> {
    let mut entries = 0;
    for_each_field(bytes, |tag, field| {
        entries += usize::from(tag != SAMPLE_FIELD) + if tag == LOCATION_FIELD { field.len() / 8 } else { 0 };
        if entries > MOST_ENTRIES {
            Err(Error::TooLarge("30 million locations, functions and names"))
        } else {
            Ok(())
        }
    })?;
    let tables =
        Tables::decode(bytes).ok().filter(|tables| tables.strings.first().is_some_and(Vec::is_empty));
    tables.ok_or(Error::Foreign)
}

/// The string table.
pub(super) struct Texts<'a>(Vec<Cow<'a, str>>);

impl Texts<'_> {
    fn get(&self, index: u64) -> Result<&str, Error> {
        self.0
            .get(index as usize)
            .map(|text| &**text)
            .ok_or(Error::Damaged("a name is not in the string table"))
    }
}

/// Reads a file, which may be gzipped.
pub fn read(reader: impl Read) -> Result<Saved, Error> {
    let bytes = read_all(reader)?;
    let is_packed = bytes.starts_with(GZIP);
    let bytes = if is_packed { unpack(&bytes)? } else { bytes };
    let tables = decode_tables(&bytes).map_err(|error| match error {
        Error::TooLarge(_) => error,
        _ if is_packed => Error::Archive,
        _ => Error::Foreign,
    })?;
    let texts = Texts(tables.strings.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect());
    let notes = Notes::find(tables.comments.iter().filter_map(|&comment| texts.get(comment).ok()))?;
    let (mut profile, locations) = code::read(&tables, &texts, notes.as_ref())?;
    let columns = events::read(&tables, &texts, notes.as_ref(), &mut profile.events)?;

    let program = profile.modules.get(1).map_or("[unknown]", |module| &module.name).to_owned();
    let mut threads = Threads { program: program.into(), ..Threads::default() };
    let (mut stacks, mut sample) = (PrefixTree::default(), messages::Sample::default());
    for_each_field(&bytes, |tag, field| {
        if tag != SAMPLE_FIELD {
            return Ok(());
        } else if field.len() > MOST_SAMPLE_BYTES {
            return Err(Error::TooLarge("1 MiB in one sample"));
        }
        sample.clear();
        sample.merge(field).map_err(|_| Error::Damaged("a sample is malformed"))?;
        if sample.values.len() != tables.sample_types.len() {
            return Err(Error::Damaged("a sample has the wrong number of values"));
        }
        let stack = StackId(locations.stack(&sample.locations, &mut stacks)?);
        let thread = threads.of(&sample.labels, &texts)?;
        for (column, event) in columns.iter().zip(0..) {
            let weight = column.weight(&sample.values)?;
            profile.samples.extend(weight.map(|weight| Sample {
                event,
                thread,
                stack,
                details: Details::default(),
                weight,
            }));
        }
        Ok(())
    })?;
    (profile.stacks, profile.threads) = (stacks.into_stacks(), threads.all.values);
    let [samples, chunks, records] = notes.as_ref().map_or([0; 3], |notes| notes.lost);
    profile.lost = Lost { samples, chunks, records };
    let (is_sum, by_function) = notes.map_or((false, false), |notes| (notes.is_sum, !notes.by_symbol));
    Ok(Saved { profile, is_sum, by_function })
}

#[derive(Default)]
struct Threads {
    /// The name of threads that have none.
    program: Arc<str>,
    all: Numbering<Thread>,
    by_labels: HashMap<([u64; 3], [i32; 2]), ThreadId>,
}

impl Threads {
    fn of(&mut self, labels: &[Label], texts: &Texts) -> Result<ThreadId, Error> {
        let (mut names, mut ids) = ([0; 3], [0; 2]);
        for &Label { key, text, number } in labels {
            let id = || texts.get(text).ok()?.parse().ok().or(number.try_into().ok());
            match texts.get(key)? {
                label::COMM | "comm" | "thread_name" | "thread name" => names[0] = text,
                label::LAST_COMM => names[1] = text,
                label::PROCESS_COMM => names[2] = text,
                label::PID => ids[0] = id().unwrap_or(0),
                label::TID | "thread_id" | "thread id" => ids[1] = id().unwrap_or(0),
                _ => {}
            }
        }
        if let Some(&known) = self.by_labels.get(&(names, ids)) {
            return Ok(known);
        }
        let name = |index: u64, or: &Arc<str>| {
            if index == 0 { Ok(or.clone()) } else { texts.get(index).map(Arc::from) }
        };
        let comm = name(names[0], &self.program)?;
        let (last_comm, process_comm) = (name(names[1], &comm)?, name(names[2], &comm)?);
        let id =
            ThreadId(self.all.number(Thread { pid: ids[0], tid: ids[1], comm, last_comm, process_comm }));
        self.by_labels.insert((names, ids), id);
        Ok(id)
    }
}
