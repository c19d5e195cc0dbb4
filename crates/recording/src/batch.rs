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

    #[inline]
    fn let_go(&mut self, slot: u32) {
        let entry = &mut self.slots[slot as usize];
        if let Some((chunk, _)) = entry.take_if(|(_, records)| {
            *records -= 1;
            *records == 0
        }) {
            self.bytes -= chunk.bytes().len();
            self.owned_bytes -= owned_size(&chunk);
            self.free.push(slot);
        }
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
    chunks: Vec<Arc<Chunk>>,
    /// For each slot of [`Chunks`], where its chunk was last put in `chunks`.
    place_of_slot: Vec<u32>,
    user_chains: Vec<(u32, u32)>,
    bytes: usize,
}

impl BatchBuilder {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes >= BATCH_BYTES || self.records.len() >= BATCH_RECORDS
    }

    /// Moves a record from `held` into the batch, and gives its index.
    #[inline]
    pub fn push(&mut self, record: Envelope, held: &mut Chunks) -> u32 {
        let (slot, chunk) = (record.chunk as usize, held.chunk(record.chunk));
        if slot >= self.place_of_slot.len() {
            self.place_of_slot.resize(slot + 1, 0);
        }
        let place = &mut self.place_of_slot[slot];
        if !self.chunks.get(*place as usize).is_some_and(|known| Arc::ptr_eq(known, chunk)) {
            *place = self.chunks.len() as u32;
            self.chunks.push(chunk.clone());
        }
        held.let_go(record.chunk);
        self.bytes += usize::from(record.length);
        self.records.push(Envelope { chunk: *place, ..record });
        self.records.len() as u32 - 1
    }

    /// Notes that the sample just pushed has its user chain in the record `chain`.
    pub fn link_user_chain(&mut self, sample: u32, chain: u32) {
        self.user_chains.push((sample, chain));
    }

    pub fn finish(self, header: &Arc<Header>) -> Option<Batch> {
        let Self { records, chunks, user_chains, .. } = self;
        (!records.is_empty()).then(|| Batch { header: header.clone(), records, chunks, user_chains })
    }
}

/// Consecutive records of a recording.
pub struct Batch {
    header: Arc<Header>,
    records: Vec<Envelope>,
    chunks: Vec<Arc<Chunk>>,
    /// Pairs of a sample and the record with its deferred user chain, sorted.
    user_chains: Vec<(u32, u32)>,
}

impl Batch {
    /// The header as it was known when these records were read.
    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    /// The records, in time order.
    pub fn envelopes(&self) -> &[Envelope] {
        &self.records
    }

    #[inline]
    fn body(&self, record: &Envelope) -> &[u8] {
        body(&self.chunks[record.chunk as usize], record)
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
