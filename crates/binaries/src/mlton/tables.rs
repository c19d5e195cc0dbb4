//! The tables that every release has: names, sources, sequences of sources, and the sequence of each frame.

use foldhash::HashMap;

use super::SmlFunction;
use super::image::{Image, POINTER_SIZE};
use crate::{Position, Storage};

/// These bound what a damaged file can make of one pointer.
const LONGEST_NAME: usize = 2048;
const LONGEST_SEQUENCE: usize = 512;

/// The index of a name, and that of the sequence of its successors.
const SOURCE_SIZE: u64 = 8;
/// The table, the size of an entry, and the offset of its sequence index. The second is that of 20180207.
const FRAME_LAYOUTS: [(&str, u64, u64); 2] = [("frameInfos", 24, 20), ("frameSources", 4, 0)];

pub(super) struct Tables<'s> {
    storage: &'s Storage,
    /// For each source, its name's text.
    sources: Vec<Option<&'s [u8]>>,
    /// Indexes into `sources`, outermost first. A damaged one is empty.
    sequences: Vec<&'s [[u8; 4]]>,
    /// For each sequence, the first with the same functions. MLton numbers each inlined copy of a function.
    ids: Vec<u32>,
    frames: Vec<Option<u32>>,
}

impl<'s> Tables<'s> {
    pub fn read(image: &Image<'_, 's>, storage: &'s Storage) -> Option<Self> {
        let name = |slot| {
            let rest = image.rest(image.pointer(slot)?)?;
            Some(&rest[..memchr::memchr(0, &rest[..rest.len().min(LONGEST_NAME)])?])
        };
        let names: Vec<_> = image.elements("sourceNames", POINTER_SIZE).map(name).collect();
        let source = |entry| *names.get(image.number(entry)? as usize)?;
        let sources: Vec<_> = image.elements("sources", SOURCE_SIZE).map(source).collect();
        let sequence = |slot| {
            let (length, rest) = image.rest(image.pointer(slot)?)?.as_chunks().0.split_first()?;
            rest.get(..u32::from_le_bytes(*length) as usize).filter(|it| it.len() <= LONGEST_SEQUENCE)
        };
        let sequences: Vec<_> = image
            .elements("sourceSeqs", POINTER_SIZE)
            .map(|slot| sequence(slot).unwrap_or_default())
            .collect();
        let frames = FRAME_LAYOUTS.into_iter().flat_map(|(table, size, offset)| {
            image.elements(table, size).map(move |entry| image.number(entry + offset))
        });
        let ids = first_equals(&sources, &sequences);
        (!ids.is_empty()).then(|| Self { storage, sources, sequences, ids, frames: frames.collect() })
    }

    /// What the sequence with this index is known by, if there is one.
    pub fn sequence_id(&self, index: u32) -> Option<u32> {
        self.ids.get(index as usize).copied()
    }

    pub fn sequence_of_frame(&self, frame: u32) -> Option<u32> {
        self.sequence_id((*self.frames.get(frame as usize)?)?)
    }

    /// The functions of a sequence, outermost first; unless it is empty or any is damaged.
    pub fn functions(&self, sequence: u32) -> Option<Vec<SmlFunction<'s>>> {
        let function = |source: &[u8; 4]| {
            let text = (*self.sources.get(u32::from_le_bytes(*source) as usize)?)?;
            Some(parse(self.storage.text(text))).filter(|function| !function.name.is_empty())
        };
        Some(self.sequences[sequence as usize]).filter(|it| !it.is_empty())?.iter().map(function).collect()
    }
}

fn first_equals(sources: &[Option<&[u8]>], sequences: &[&[[u8; 4]]]) -> Vec<u32> {
    let mut by_text = HashMap::default();
    let texts: Vec<u32> =
        sources.iter().zip(0..).map(|(text, index)| *by_text.entry(text).or_insert(index)).collect();
    let functions = |index: u32| {
        sequences[index as usize].iter().map(|source| texts.get(u32::from_le_bytes(*source) as usize))
    };
    let mut order: Vec<u32> = (0..sequences.len() as u32).collect();
    order.sort_by(|&a, &b| functions(a).cmp(functions(b)));
    let mut ids = vec![0; sequences.len()];
    for equal in order.chunk_by(|&a, &b| functions(a).eq(functions(b))) {
        equal.iter().for_each(|&index| ids[index as usize] = equal[0]);
    }
    ids
}

/// `NAME<TAB>FILE: LINE`, a position alone, or a name such as `<main>`.
fn parse(text: &str) -> SmlFunction<'_> {
    let (name, place) = text.split_once('\t').unwrap_or((text, text));
    let position =
        place.rsplit_once(": ").and_then(|(path, line)| Some(Position { path, line: line.parse().ok()? }));
    SmlFunction { name, position }
}
