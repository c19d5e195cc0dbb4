//! Takes in framed records: counts them, joins samples into runs, and queues them for ordering.

use std::collections::VecDeque;
use std::sync::Arc;

use linux_perf_data::UserRecordType;
use linux_perf_data::linux_perf_event_reader::RecordType;

use crate::chunk::Chunk;
use crate::envelope::{Envelope, Unreadable};
use crate::header::Header;
use crate::held::Chunks;
use crate::record::record_type_name;
use crate::runs::maps_jitdump;
use crate::statistics::Statistics;
use crate::stream::Framed;

pub(crate) const FIRST_USER_TYPE: u32 = 64;

/// The records that have been read and are not yet in a batch.
pub(crate) struct Intake {
    pub header: Arc<Header>,
    pub chunks: Chunks,
    /// Those that wait for their time, in file order.
    pub held: Vec<Envelope>,
    pub ready: VecDeque<Envelope>,
    pub samples: u64,
    /// Of all but the samples.
    pub statistics: Statistics,
    pub allows_runs: bool,
    pub has_jitdump: bool,
    /// The run that is still growing, and the address of its chunk.
    run: Option<(Envelope, usize)>,
    latest_time: u64,
}

impl Intake {
    pub fn new(header: Header, statistics: Statistics) -> Self {
        let (chunks, held, ready, samples, allows_runs, has_jitdump, run, latest_time) = Default::default();
        let header = Arc::new(header);
        Self { header, chunks, held, ready, samples, statistics, allows_runs, has_jitdump, run, latest_time }
    }

    #[inline(always)]
    pub fn add(&mut self, chunk: &Arc<Chunk>, record: Framed) {
        if let Some((run, its_chunk)) = &mut self.run
            && record.kind == RecordType::SAMPLE.0
            && *its_chunk == Arc::as_ptr(chunk).addr()
            && Envelope::read(record, &self.header).is_ok_and(|sample| run.absorb(&sample))
        {
            return;
        }
        self.add_apart(chunk, record);
    }

    #[inline(never)]
    fn add_apart(&mut self, chunk: &Arc<Chunk>, record: Framed) {
        self.end_run();
        if record.kind == RecordType::SAMPLE.0 {
            self.samples += 1;
        } else {
            *self.statistics.records.entry(record.kind).or_default() += 1;
            self.has_jitdump |= maps_jitdump(record);
        }
        if record.kind >= FIRST_USER_TYPE {
            return self.read_user_record(record);
        }
        let envelope = match Envelope::read(record, &self.header) {
            Ok(envelope) => Envelope { chunk: self.chunks.hold(chunk), ..envelope },
            Err(Unreadable::UnknownEvent) => return self.statistics.unattributed += 1,
            Err(Unreadable::TooShort) => {
                return self.statistics.malformed += u64::from(record_type_name(record.kind).is_some());
            }
        };
        self.latest_time = self.latest_time.max(envelope.time);
        let event = &self.header.events[usize::from(envelope.event)];
        // Mappings without times can only be placed among the samples by their order in the file.
        if envelope.time == 0 || event.layout.trailer_time.is_none() {
            self.ready.push_back(envelope);
        } else if self.allows_runs && !self.has_jitdump && envelope.is_sample() && event.can_have_runs() {
            self.run = Some((envelope, Arc::as_ptr(chunk).addr()));
        } else {
            self.held.push(envelope);
        }
    }

    #[inline]
    fn end_run(&mut self) {
        if let Some((run, _)) = self.run.take() {
            self.samples += u64::from(run.count - 1);
            self.chunks.hold_again(run.chunk, run.count - 1);
            self.latest_time = self.latest_time.max(run.last_time());
            self.held.push(run);
        }
    }

    /// Queues all that was added, and gives the latest time among what was since the last call.
    pub fn flush(&mut self) -> u64 {
        self.end_run();
        std::mem::take(&mut self.latest_time)
    }

    fn read_user_record(&mut self, record: Framed) {
        let kind = UserRecordType::try_from(RecordType(record.kind));
        if let Some(kind) = kind.filter(|&kind| Header::is_described_by(kind)) {
            let read = Arc::make_mut(&mut self.header).read_record(kind, record.misc, record.body);
            self.statistics.malformed += u64::from(read.is_none());
        }
    }
}
