//! Keeps the bytes of the records that wait for their turn.

use std::sync::Arc;

use crate::chunk::Chunk;
use crate::envelope::Envelope;

/// The chunks that hold records which are not yet in a batch.
#[derive(Default)]
pub(crate) struct Chunks {
    /// Each with its number of such records. Plain counts spare an atomic operation for each.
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

    /// Keeps `chunk` for one more record, and gives its slot.
    #[inline]
    pub fn hold(&mut self, chunk: &Arc<Chunk>) -> u32 {
        if let Some(Some((latest, held))) = self.slots.get_mut(self.latest as usize)
            && Arc::ptr_eq(latest, chunk)
        {
            *held += 1;
            return self.latest;
        }
        self.latest = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.slots[self.latest as usize] = Some((chunk.clone(), 1));
        self.bytes += chunk.bytes().len();
        self.owned_bytes += chunk.owned_size();
        self.latest
    }

    /// Keeps the chunk in `slot` for some more records.
    pub fn hold_again(&mut self, slot: u32, records: u16) {
        self.slots[slot as usize].iter_mut().for_each(|(_, held)| *held += u32::from(records));
    }

    /// Gives back the pages of the latest chunk, which return when they are read.
    pub fn set_latest_aside(&self) {
        self.slots.get(self.latest as usize).into_iter().flatten().for_each(|(chunk, _)| chunk.set_aside());
    }

    #[inline]
    fn chunk(&self, slot: u32) -> &Arc<Chunk> {
        &self.slots[slot as usize].as_ref().expect("a held record keeps its chunk").0
    }

    /// The bytes of the chunk that `record` is in.
    pub fn bytes_of(&self, record: &Envelope) -> &[u8] {
        self.chunk(record.chunk).bytes()
    }

    /// Hands over the chunks of `records`, which leave, by their slots.
    pub fn let_go(&mut self, records: &[Envelope]) -> Vec<Option<Arc<Chunk>>> {
        let mut counts = vec![0; self.slots.len()];
        records.iter().for_each(|record| counts[record.chunk as usize] += u32::from(record.count));
        (0..).zip(counts).map(|(slot, count)| (count > 0).then(|| self.let_go_of(slot, count))).collect()
    }

    fn let_go_of(&mut self, slot: u32, records: u32) -> Arc<Chunk> {
        let chunk = self.chunk(slot).clone();
        let is_last = |(_, held): &mut (_, u32)| {
            *held -= records;
            *held == 0
        };
        if self.slots[slot as usize].take_if(is_last).is_some() {
            self.bytes -= chunk.bytes().len();
            self.owned_bytes -= chunk.owned_size();
            self.free.push(slot);
        }
        chunk
    }
}
