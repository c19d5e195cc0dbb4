//! A pprof file to a profile.

mod code;
mod events;

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;
use foldhash::HashMap;
use perfread_profile::{
    Details, Lost, Numbering, PrefixTree, Profile, Sample, StackId, Thread, ThreadId, Weight,
};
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
const STRING_FIELD: u32 = 6;
/// Other kinds of file do not start with this many of a profile's fields by chance.
const CONVINCING_FIELDS: usize = 4;

/// A profile from a file.
pub struct Saved {
    /// The profile.
    pub profile: Profile,
    /// Whether it adds up several runs, whose builds are yet to be paired.
    pub is_sum: bool,
    /// Whether perfread added its symbols up by source function.
    pub by_function: bool,
}

/// Whether these first bytes can be a pprof file's: gzip, or any field of a profile, since their order is free.
pub fn may_start_with(bytes: &[u8]) -> bool {
    match bytes {
        // `PERFILE2`, which would pass for a field.
        [b'P', b'E', ..] => false,
        // The first string is empty.
        [key, length, ..] if key >> 3 == STRING_FIELD as u8 => key & 7 == 2 && *length == 0,
        [key, ..] if matches!((key >> 3, key & 7), (1..=5 | 11 | 13, 2) | (7..=10 | 12..=15, 0)) => true,
        _ => bytes.starts_with(GZIP),
    }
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

/// `stranger` is the error for bytes that never were a profile.
fn decode_tables(bytes: &[u8], stranger: Error) -> Result<Tables, Error> {
    let (mut entries, mut known_fields) = (0, 0);
    let framed = for_each_field(bytes, |tag, field| {
        known_fields += usize::from(tag <= STRING_FIELD);
        entries += usize::from(tag != SAMPLE_FIELD) + if tag == LOCATION_FIELD { field.len() / 8 } else { 0 };
        if entries > MOST_ENTRIES {
            Err(Error::TooLarge("30 million locations, functions and names"))
        } else {
            Ok(())
        }
    });
    let tables = framed.and_then(|()| {
        let tables = Tables::decode(bytes).map_err(|_| Error::Damaged("a table is malformed"))?;
        let has_strings = tables.strings.first().is_some_and(Vec::is_empty);
        has_strings.then_some(tables).ok_or(Error::Damaged("the string table is missing"))
    });
    tables.map_err(|error| if known_fields < CONVINCING_FIELDS { stranger } else { error })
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
    let tables = decode_tables(&bytes, if is_packed { Error::Archive } else { Error::Foreign })?;
    let texts = Texts(tables.strings.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect());
    let notes = Notes::find(tables.comments.iter().filter_map(|&comment| texts.get(comment).ok()))?;
    let (mut profile, locations) = code::read(&tables, &texts, notes.as_ref())?;
    let columns = events::read(&tables, &texts, notes.as_ref(), &mut profile.events)?;

    let program = profile.modules.get(1).map_or("[unknown]", |module| &module.name).to_owned();
    let mut threads = Threads { program: program.into(), ..Threads::default() };
    let (mut stacks, mut sample) = (PrefixTree::default(), messages::Sample::default());
    let mut totals = vec![Weight::default(); columns.len()];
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
        for ((column, total), event) in columns.iter().zip(&mut totals).zip(0..) {
            let Some(weight) = column.weight(&sample.values)? else { continue };
            *total += weight;
            if weight.period.max(total.period).max(total.samples) > i64::MAX as u64 {
                return Err(Error::Damaged("its values add up to more than 63 bits"));
            }
            profile.samples.push(Sample { event, thread, stack, details: Details::default(), weight });
        }
        Ok(())
    })?;
    (profile.stacks, profile.threads) = (stacks.into_stacks(), threads.all.values);
    let [samples, chunks, records] = notes.as_ref().map_or([0; 3], |notes| notes.lost);
    profile.lost = Lost { samples, chunks, records };
    profile.is_foreign = notes.as_ref().is_none_or(|notes| notes.is_foreign);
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
