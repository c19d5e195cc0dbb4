//! Pairs samples with user call chains that the kernel wrote later, on its way back to user space.

use std::collections::BTreeMap;

use crate::batch::BatchBuilder;
use crate::envelope::Envelope;
use crate::header::Header;
use crate::held::Chunks;
use crate::runs::Samples;

const CALLCHAIN_DEFERRED: u8 = 22;

/// Samples that wait for their user chain, by its cookie, which no other kernel entry shares.
#[derive(Default)]
pub(crate) struct Waiting {
    by_cookie: BTreeMap<u64, Vec<Envelope>>,
}

impl Waiting {
    /// Puts `record` in the batch unless it must wait, followed by the samples that waited for it.
    pub fn pass(&mut self, record: Envelope, header: &Header, held: &Chunks, batch: &mut BatchBuilder) {
        if record.kind == CALLCHAIN_DEFERRED {
            let cookie = header.order.u64(record.body(held.bytes_of(&record)), 0);
            let chain = batch.push(record);
            for sample in cookie.and_then(|cookie| self.by_cookie.remove(&cookie)).unwrap_or_default() {
                let sample = batch.push(sample);
                batch.link_user_chain(sample, chain);
            }
        } else if header.events[usize::from(record.event)].defers_user_chains()
            && record.is_sample()
            && let Some(Some(sample)) = Samples::new(&record, held.bytes_of(&record), None, header).advance()
            && let Some(cookie) = sample.cookie
        {
            self.by_cookie.entry(cookie).or_default().push(record);
        } else {
            batch.push(record);
        }
    }

    /// Lets the samples go whose chain never came.
    pub fn give_up(&mut self, batch: &mut BatchBuilder) {
        let mut samples: Vec<_> = std::mem::take(&mut self.by_cookie).into_values().flatten().collect();
        samples.sort_by_key(|sample| sample.time);
        for sample in samples {
            batch.push(sample);
        }
    }
}
