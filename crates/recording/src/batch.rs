//! Records in time order, with the bytes they borrow.

use std::sync::Arc;

use crate::chunk::Chunk;
use crate::envelope::Envelope;
use crate::header::Header;
use crate::prefetch::prefetch;
use crate::record::Record;
use crate::sample::Sample;

/// Large enough to make handing over cheap, small enough to keep all workers busy to the end.
const BATCH_BYTES: usize = 2 << 20;
const BATCH_RECORDS: usize = 4096;

/// The chunks that hold records which are not yet in a batch.
#[derive(Default)]
pub(crate) struct Chunks {
    slots: Vec<Option<(Arc<Chunk>, u32)>>,
    free: Vec<u32>,
    latest: u32,
    bytes: usize,
    owned_bytes: usize,
}

impl Chunks {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn owned_bytes(&self) -> usize {
        self.owned_bytes
    }

    /// Keeps `chunk` for one more record. Plain counts spare an atomic operation for each record.
    #[inline]
    pub fn hold(&mut self, chunk: &Arc<Chunk>) -> u32 {
        if let Some(Some((latest, records))) = self.slots.get_mut(self.latest as usize)
            && Arc::ptr_eq(latest, chunk)
        {
            *records += 1;
            return self.latest;
        }
        self.latest = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slots[self.latest as usize] = Some((chunk.clone(), 1));
        self.bytes += chunk.bytes().len();
        self.owned_bytes += owned_size(chunk);
        self.latest
    }

    #[inline]
    fn chunk(&self, slot: u32) -> &Arc<Chunk> {
        &self.slots[slot as usize].as_ref().expect("a held record keeps its chunk").0
    }

    pub fn body(&self, record: &Envelope) -> &[u8] {
        body(self.chunk(record.chunk), record)
    }

    /// Hands over the chunk of `records` records that leave.
    fn let_go(&mut self, slot: u32, records: u32) -> Arc<Chunk> {
        let chunk = self.chunk(slot).clone();
        let is_last = |(_, held): &mut (_, u32)| {
            *held -= records;
            *held == 0
        };
        if self.slots[slot as usize].take_if(is_last).is_some() {
            self.bytes -= chunk.bytes().len();
            self.owned_bytes -= owned_size(&chunk);
            self.free.push(slot);
        }
        chunk
    }
}

fn owned_size(chunk: &Chunk) -> usize {
    if let Chunk::Owned(bytes) = chunk { bytes.len() } else { 0 }
}

#[inline]
fn body<'a>(chunk: &'a Chunk, record: &Envelope) -> &'a [u8] {
    &chunk.bytes()[record.offset as usize..][..record.length.into()]
}

#[derive(Default)]
pub(crate) struct BatchBuilder {
    records: Vec<Envelope>,
    user_chains: Vec<(u32, u32)>,
    bytes: usize,
}

impl BatchBuilder {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.records.len() >= BATCH_RECORDS
    }

    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// Adds a record, and gives its index.
    pub fn push(&mut self, record: Envelope) -> u32 {
        self.bytes += usize::from(record.length);
        self.records.push(record);
        self.records.len() as u32 - 1
    }

    /// Adds the first of `records` until it is full, and tells how many.
    pub fn fill(&mut self, records: &[Envelope]) -> usize {
        let has_room = |record: &&Envelope| {
            let has_room = self.bytes < BATCH_BYTES;
            self.bytes += usize::from(record.length);
            has_room
        };
        let count = records.iter().take(BATCH_RECORDS - self.records.len()).take_while(has_room).count();
        self.records.extend_from_slice(&records[..count]);
        count
    }

    /// Notes that the sample just pushed has its user chain in the record `chain`.
    pub fn link_user_chain(&mut self, sample: u32, chain: u32) {
        self.user_chains.push((sample, chain));
    }

    /// Takes the chunks of its records from `held`.
    pub fn finish(self, header: &Arc<Header>, held: &mut Chunks) -> Option<Batch> {
        let Self { records, user_chains, bytes } = self;
        let mut counts = vec![0; held.slots.len()];
        records.iter().for_each(|record| counts[record.chunk as usize] += 1);
        let chunks =
            (0..).zip(counts).map(|(slot, count)| (count > 0).then(|| held.let_go(slot, count))).collect();
        (!records.is_empty()).then(|| Batch { header: header.clone(), records, chunks, user_chains, bytes })
    }
}

/// Consecutive records of a recording.
pub struct Batch {
    header: Arc<Header>,
    records: Vec<Envelope>,
    /// By their slot in [`Chunks`].
    chunks: Vec<Option<Arc<Chunk>>>,
    /// Pairs of a sample and the record with its deferred user chain, sorted.
    user_chains: Vec<(u32, u32)>,
    bytes: usize,
}

impl Batch {
    /// The header as it was known when these records were read.
    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    /// About how many bytes its records have.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Whether they are in a mapped file.
    pub fn is_mapped(&self) -> bool {
        self.chunks.iter().flatten().any(|chunk| owned_size(chunk) == 0)
    }

    /// The records, in time order.
    pub fn envelopes(&self) -> &[Envelope] {
        &self.records
    }

    #[inline]
    fn body(&self, record: &Envelope) -> &[u8] {
        self.chunks[record.chunk as usize].as_ref().map_or(&[], |chunk| body(chunk, record))
    }

    /// Starts loading the first `length` bytes of the record at `index`, if there is one, and its end.
    #[inline]
    pub fn prefetch(&self, index: usize, length: usize) {
        if let Some(body) = self.records.get(index).map(|record| self.body(record)) {
            prefetch(body, 0, length);
            prefetch(body, body.len().saturating_sub(1), 1);
        }
    }

    /// Parses the sample at `index`. Gives `None` if it is malformed.
    #[inline(always)]
    pub fn sample(&self, index: usize) -> Option<Sample<'_>> {
        let record = &self.records[index];
        let link = self.user_chains.binary_search_by_key(&(index as u32), |link| link.0).ok();
        let user_chain = link.map(|link| self.body(&self.records[self.user_chains[link].1 as usize]));
        Sample::parse(self.body(record), user_chain, record, &self.header)
    }

    /// Parses the record at `index`, which is no sample. Gives `None` if it is malformed.
    pub fn record(&self, index: usize) -> Option<Record<'_>> {
        let record = &self.records[index];
        Record::parse(self.body(record), record, self.header.order)
    }
}
