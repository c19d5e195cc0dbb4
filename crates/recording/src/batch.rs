//! Records in time order, with the bytes they borrow.

use std::sync::Arc;

use crate::chunk::Chunk;
use crate::envelope::Envelope;
use crate::event::Event;
use crate::header::Header;
use crate::held::Chunks;
use crate::prefetch::prefetch;
use crate::record::Record;
use crate::runs::Samples;

/// Large enough to make handing over cheap, small enough to keep all workers busy to the end.
const BATCH_BYTES: usize = 2 << 20;
const BATCH_RECORDS: usize = 4096;
/// Every word of a call chain is a frame, while most of a stack copy is never read.
const BATCH_BYTES_OF_CHAINS: usize = 512 << 10;

pub(crate) struct BatchBuilder {
    records: Vec<Envelope>,
    user_chains: Vec<(u32, u32)>,
    bytes: usize,
    count: usize,
    most_bytes: usize,
}

impl BatchBuilder {
    pub fn new(header: &Header) -> Self {
        let has_copies = header.events.iter().any(Event::has_stack_copies);
        let most_bytes = if has_copies { BATCH_BYTES } else { BATCH_BYTES_OF_CHAINS };
        Self { records: Vec::new(), user_chains: Vec::new(), bytes: 0, count: 0, most_bytes }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes >= self.most_bytes || self.count >= BATCH_RECORDS
    }

    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// Adds a record, and gives its index.
    #[inline]
    pub fn push(&mut self, record: Envelope) -> u32 {
        self.count += usize::from(record.count);
        self.bytes += usize::from(record.length);
        self.records.push(record);
        self.records.len() as u32 - 1
    }

    /// Notes that the sample just pushed has its user chain in the record `chain`.
    pub fn link_user_chain(&mut self, sample: u32, chain: u32) {
        self.user_chains.push((sample, chain));
    }

    /// Takes the chunks of its records from `held`.
    pub fn finish(self, header: &Arc<Header>, held: &mut Chunks) -> Option<Batch> {
        let Self { records, user_chains, bytes, .. } = self;
        let chunks = held.let_go(&records);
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

    /// How many bytes its records have.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Whether they are in a mapped file.
    pub fn is_mapped(&self) -> bool {
        self.chunks.iter().flatten().any(|chunk| chunk.owned_size() == 0)
    }

    /// The records and runs, in time order.
    pub fn envelopes(&self) -> &[Envelope] {
        &self.records
    }

    #[inline]
    fn chunk(&self, record: &Envelope) -> &[u8] {
        self.chunks[record.chunk as usize].as_ref().expect("a batch has the chunks of its records").bytes()
    }

    #[inline]
    fn body(&self, record: &Envelope) -> &[u8] {
        record.body(self.chunk(record))
    }

    /// Starts loading the first `length` bytes of the record at `index`, if there is one, and its end.
    #[inline]
    pub fn prefetch(&self, index: usize, length: usize) {
        if let Some(body) = self.records.get(index).map(|record| self.body(record)) {
            prefetch(body, 0, length);
            prefetch(body, body.len().saturating_sub(1), 1);
        }
    }

    /// The sample or the run at `index`.
    #[inline(always)]
    pub fn samples(&self, index: usize) -> Samples<'_> {
        let link = self.user_chains.binary_search_by_key(&(index as u32), |link| link.0).ok();
        let user_chain = link.map(|link| self.body(&self.records[self.user_chains[link].1 as usize]));
        Samples::new(&self.records[index], self.chunk(&self.records[index]), user_chain, &self.header)
    }

    /// Parses the record at `index`, which is no sample. Gives `None` if it is malformed.
    pub fn record(&self, index: usize) -> Option<Record<'_>> {
        let record = &self.records[index];
        Record::parse(self.body(record), record, self.header.order)
    }
}
