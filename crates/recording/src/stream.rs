//! Finds where records start in one input, looking inside compressed records.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use crate::bytes::ByteOrder;
use crate::chunk::{Chunk, Input, OWNED_CHUNK};
use crate::error::Damage;
use crate::prefetch::prefetch;

pub(crate) const RECORD_HEADER_SIZE: usize = 8;
pub(crate) const SMALL_RECORD: usize = 1200;
const TRACING_DATA: u32 = 66;
const FINISHED_ROUND: u32 = 68;
pub(crate) const AUXTRACE: u32 = 71;
const COMPRESSED: u32 = 81;
const COMPRESSED2: u32 = 83;
/// Real records differ in their times or addresses, so each takes several compressed bytes.
const MOST_RECORDS_PER_COMPRESSED_BYTE: u64 = 64;
const RECORDS_ALWAYS_ALLOWED: u64 = 1 << 20;

/// One whole record inside a chunk.
#[derive(Clone, Copy)]
pub(crate) struct Framed<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
    /// Where the body starts in the chunk.
    pub offset: usize,
}

impl<'a> Framed<'a> {
    /// The record that starts at `start`.
    #[inline(always)]
    pub fn at(bytes: &'a [u8], start: usize, order: ByteOrder) -> Result<Self, Pause> {
        let rest = bytes.get(start..).unwrap_or_default();
        let (Some(size), Some(misc), Some(kind)) =
            (order.u16(rest, 6), order.u16(rest, 4), order.u32(rest, 0))
        else {
            return Err(Pause::NeedsBytes);
        };
        if usize::from(size) < RECORD_HEADER_SIZE {
            return Err(Pause::BadSize);
        }
        let body = rest.get(RECORD_HEADER_SIZE..size.into()).ok_or(Pause::NeedsBytes)?;
        Ok(Self { kind, misc, body, offset: start + RECORD_HEADER_SIZE })
    }

    /// Where the next record starts.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.offset + self.body.len()
    }
}

/// Why framing paused.
pub(crate) enum Pause {
    NeedsBytes,
    RoundEnded,
    Compressed(Range<usize>),
    BadSize,
}

/// A position among the records of a chunk.
struct Position {
    chunk: Arc<Chunk>,
    offset: usize,
    /// Bytes still to pass over: trace data that follows a record but is not counted in its size.
    skip: u64,
}

impl Position {
    fn empty() -> Self {
        Self { chunk: Arc::new(Chunk::Owned(Vec::new())), offset: 0, skip: 0 }
    }

    fn tail(&self) -> &[u8] {
        &self.chunk.bytes()[self.offset..]
    }

    fn enter(&mut self, chunk: Chunk) {
        (self.chunk, self.offset) = (Arc::new(chunk), 0);
    }

    fn is_inside_record(&self) -> bool {
        !self.tail().is_empty() || self.skip > 0
    }

    #[inline]
    fn frame(&mut self, order: ByteOrder, visit: &mut impl FnMut(&Arc<Chunk>, Framed)) -> Pause {
        let bytes = self.chunk.bytes();
        loop {
            let skipped = self.skip.min((bytes.len() - self.offset) as u64);
            self.skip -= skipped;
            let mut at = self.offset + skipped as usize;
            let special = loop {
                let record = match Framed::at(bytes, at, order) {
                    Ok(record) => record,
                    Err(pause) => break Err(pause),
                };
                // Small records are all read. Large ones have nearly one size, which tells where later ones start.
                match record.end() - at {
                    size @ ..SMALL_RECORD => prefetch(bytes, at + 4 * SMALL_RECORD, size),
                    size => prefetch(bytes, at + 4 * size - 64, 256),
                }
                at = record.end();
                visit(&self.chunk, record);
                if record.kind >= TRACING_DATA {
                    break Ok(record);
                }
            };
            self.offset = at;
            let (Framed { kind, body, offset, .. }, end) = match special {
                Ok(record) => (record, at),
                Err(pause) => return pause,
            };
            match kind {
                TRACING_DATA => self.skip = u64::from(order.u32(body, 0).unwrap_or(0)).next_multiple_of(8),
                AUXTRACE => self.skip = order.u64(body, 0).unwrap_or(0),
                FINISHED_ROUND => return Pause::RoundEnded,
                COMPRESSED => return Pause::Compressed(offset..end),
                COMPRESSED2 => {
                    // The stated length leaves out the padding, which is not zstd data.
                    let length = order.u64(body, 0).filter(|&length| length <= body.len() as u64 - 8);
                    let Some(length) = length else { return Pause::BadSize };
                    return Pause::Compressed(offset + 8..offset + 8 + length as usize);
                }
                _ => {}
            }
        }
    }
}

/// The compressed records of an input are one zstd stream, and records inside it span their borders.
struct Inflater {
    decoder: Decoder<'static>,
    /// The part of the current compressed record that the decoder has not finished.
    input: Option<Range<usize>>,
    output: Vec<u8>,
    position: Position,
    compressed_bytes: u64,
    records: u64,
}

impl Inflater {
    /// Decompresses until the input is used up, or enough has come out to make a chunk.
    fn inflate(&mut self, chunk: &Chunk) -> io::Result<()> {
        let Some(range) = self.input.take() else { return Ok(()) };
        if self.output.capacity() == 0 {
            self.output.reserve_exact(OWNED_CHUNK);
            self.output.extend_from_slice(self.position.tail());
        }
        let mut input = InBuffer::around(&chunk.bytes()[range.clone()]);
        loop {
            let (filled, consumed) = (self.output.len(), input.pos());
            self.decoder.run(&mut input, &mut OutBuffer::around_pos(&mut self.output, filled))?;
            self.compressed_bytes += (input.pos() - consumed) as u64;
            if self.output.len() == self.output.capacity() {
                self.input = Some(range.start + input.pos()..range.end);
                return Ok(());
            }
            if input.pos() == range.len() {
                return Ok(());
            }
        }
    }

    fn is_out_of_proportion(&self) -> bool {
        self.records > RECORDS_ALWAYS_ALLOWED + self.compressed_bytes * MOST_RECORDS_PER_COMPRESSED_BYTE
    }

    /// Makes the output so far the chunk being framed. Tells whether there was any.
    fn seal(&mut self) -> bool {
        let mut output = std::mem::take(&mut self.output);
        let any = !output.is_empty();
        if any {
            output.shrink_to_fit();
            self.position.enter(Chunk::Owned(output));
        }
        any
    }
}

/// How a step of framing ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Continued,
    RoundEnded,
    Finished,
}

/// The records of one file or pipe, in file order.
pub(crate) struct Stream {
    input: Input,
    order: ByteOrder,
    position: Position,
    /// The place in the file of the current chunk's first byte.
    chunk_start: u64,
    first_record: u64,
    inflater: Option<Inflater>,
    pub damage: Option<Damage>,
}

impl Stream {
    pub fn new(input: Input, first_record: u64, order: ByteOrder) -> Self {
        let position = Position::empty();
        Self { input, order, position, chunk_start: first_record, first_record, inflater: None, damage: None }
    }

    /// The same stream from its start, if it can be read twice. It takes the same steps.
    pub fn rewound(&self) -> Option<Self> {
        Some(Self::new(self.input.rewound()?, self.first_record, self.order))
    }

    /// The bytes consumed, and those there are.
    pub fn progress(&self) -> (u64, Option<u64>) {
        (self.chunk_start + self.position.offset as u64 - self.first_record, self.input.size())
    }

    /// Shows `visit` the next records: about a chunk of them, or those up to the end of a round.
    pub fn step(&mut self, visit: &mut impl FnMut(&Arc<Chunk>, Framed)) -> io::Result<Step> {
        loop {
            if let Some(inflater) = &mut self.inflater {
                if inflater.inflate(&self.position.chunk).is_err() {
                    return Ok(self.finish(Some(Damage::Compression), visit));
                }
                if inflater.input.is_some() {
                    return Ok(self.frame_inflated(Step::Continued, visit));
                }
            }
            match self.position.frame(self.order, visit) {
                Pause::RoundEnded => return Ok(self.frame_inflated(Step::RoundEnded, visit)),
                Pause::BadSize => {
                    let place = self.chunk_start + self.position.offset as u64;
                    return Ok(self.finish(Some(Damage::BadRecordSize(place)), visit));
                }
                Pause::Compressed(payload) => self.inflater()?.input = Some(payload),
                Pause::NeedsBytes => {
                    let Some(chunk) = self.input.next_chunk(self.position.tail())? else {
                        return Ok(
                            self.finish(self.position.is_inside_record().then_some(Damage::CutShort), visit)
                        );
                    };
                    self.chunk_start += self.position.offset as u64;
                    self.position.enter(chunk);
                    return Ok(Step::Continued);
                }
            }
        }
    }

    fn inflater(&mut self) -> io::Result<&mut Inflater> {
        Ok(match &mut self.inflater {
            Some(inflater) => inflater,
            none => {
                let (decoder, position) = (Decoder::new()?, Position::empty());
                none.insert(Inflater {
                    decoder,
                    input: None,
                    output: Vec::new(),
                    position,
                    compressed_bytes: 0,
                    records: 0,
                })
            }
        })
    }

    /// Frames what has been decompressed, and gives `step` unless that is damaged.
    fn frame_inflated(&mut self, step: Step, visit: &mut impl FnMut(&Arc<Chunk>, Framed)) -> Step {
        let Some(inflater) = &mut self.inflater else { return step };
        if !inflater.seal() {
            return step;
        }
        loop {
            let pause = inflater.position.frame(self.order, &mut |chunk, record| {
                inflater.records += 1;
                visit(chunk, record);
            });
            match pause {
                Pause::NeedsBytes if inflater.is_out_of_proportion() => {
                    self.damage = Some(Damage::TooManyRecords);
                    return Step::Finished;
                }
                Pause::NeedsBytes => return step,
                // perf writes round markers outside compression. Passing over one only delays a release.
                Pause::RoundEnded => {}
                Pause::Compressed(_) | Pause::BadSize => {
                    self.damage = Some(Damage::Compression);
                    return Step::Finished;
                }
            }
        }
    }

    fn finish(&mut self, damage: Option<Damage>, visit: &mut impl FnMut(&Arc<Chunk>, Framed)) -> Step {
        self.frame_inflated(Step::Finished, visit);
        let inflated_tail = self.inflater.take().is_some_and(|inflater| inflater.position.is_inside_record());
        self.damage = self.damage.take().or(damage).or(inflated_tail.then_some(Damage::CutShort));
        Step::Finished
    }
}
