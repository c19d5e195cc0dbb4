//! Puts the records of all CPUs and streams in time order, holding back as few as possible.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use linux_perf_data::UserRecordType;
use linux_perf_data::linux_perf_event_reader::RecordType;

use crate::batch::{Batch, BatchBuilder, Chunks};
use crate::deferred::Waiting;
use crate::envelope::{Envelope, Layout, Unreadable};
use crate::error::{Damage, Error};
use crate::event::Event;
use crate::header::Header;
use crate::record::record_type_name;
use crate::statistics::Statistics;
use crate::stream::{Framed, Step, Stream};

/// With this much held and no round marker seen, a file is read ahead to learn what may be released.
const LOOK_AHEAD_AFTER_BYTES: usize = 48 << 20;
/// With this much held in memory that no file backs, the older half goes out, in order or not.
const MOST_OWNED_BYTES: usize = 2 << 30;
/// Above this many held records, sorting waits for enough new ones to pay for it.
const CHEAP_TO_SORT: usize = 1 << 16;
/// Each may stay in memory to the end. This is thirty times what a very busy JIT compiler makes.
const MOST_MAPPINGS: u64 = 30_000_000;
const SMALLEST_SAMPLE: usize = 40;
const USUALLY_HELD: usize = 1 << 19;
const FIRST_USER_TYPE: u32 = 64;

/// How a stream knows that no earlier record will come.
enum Horizon {
    /// No marker so far.
    Unknown,
    /// A marker releases everything up to the latest time known at the marker before it.
    Rounds { latest_at_marker: u64 },
    /// For each remaining step, last one first: the earliest time in that step or after it.
    LookedAhead(Vec<u64>),
}

struct Source {
    stream: Stream,
    horizon: Horizon,
    steps: usize,
    latest: u64,
    /// No later record of this stream is older than this. The maximum means that there is none.
    floor: u64,
}

/// An open recording.
pub struct Recording {
    header: Arc<Header>,
    layouts: Vec<Layout>,
    written: SystemTime,
    sources: Vec<Source>,
    chunks: Chunks,
    /// Sorted up to `sorted`; the rest is in file order.
    held: Vec<Envelope>,
    sorted: usize,
    released_until: u64,
    has_begun: bool,
    ready: VecDeque<Envelope>,
    waiting: Waiting,
    samples: u64,
    statistics: Statistics,
    most_mappings: u64,
}

impl Recording {
    pub(crate) fn new(
        header: Header,
        streams: Vec<Stream>,
        damage: Vec<Damage>,
        written: SystemTime,
    ) -> Result<Self, Error> {
        let source = |stream| Source { stream, horizon: Horizon::Unknown, steps: 0, latest: 0, floor: 0 };
        let mut recording = Self {
            layouts: header.events.iter().map(Layout::of).collect(),
            header: Arc::new(header),
            written,
            sources: streams.into_iter().map(source).collect(),
            chunks: Chunks::default(),
            held: Vec::new(),
            sorted: 0,
            released_until: 0,
            has_begun: false,
            ready: VecDeque::new(),
            waiting: Waiting::default(),
            samples: 0,
            statistics: Statistics { damage, ..Statistics::default() },
            most_mappings: MOST_MAPPINGS,
        };
        // Growing would copy this again and again while nothing else can start. Room that is not used costs nothing.
        let records = (recording.progress().1.unwrap_or(0) as usize / SMALLEST_SAMPLE).min(USUALLY_HELD);
        recording.held.reserve_exact(records);
        // A pipe describes its events in records, which come before the first sample.
        while recording.header.data.is_none()
            && recording.samples == 0
            && recording.chunks.owned_bytes() <= MOST_OWNED_BYTES
            && recording.advance()?
        {}
        if recording.layouts.is_empty() {
            return Err(Error::Header("it ends before any event is described"));
        }
        Ok(recording)
    }

    /// The header as far as it is known. A pipe can add to it later.
    pub fn header(&self) -> &Arc<Header> {
        &self.header
    }

    /// When the file was last written; for a pipe, when reading began.
    pub fn written(&self) -> SystemTime {
        self.written
    }

    /// The bytes read so far, and the total where it is known.
    pub fn progress(&self) -> (u64, Option<u64>) {
        let parts = || self.sources.iter().map(|source| source.stream.progress());
        (parts().map(|part| part.0).sum(), parts().map(|part| part.1).sum())
    }

    /// What has been met so far.
    pub fn statistics(&self) -> Statistics {
        let mut statistics = self.statistics.clone();
        statistics.records.extend((self.samples > 0).then_some((RecordType::SAMPLE.0, self.samples)));
        statistics
    }

    /// The next records in time order, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        let mut batch = BatchBuilder::default();
        while !batch.is_full() {
            if self.ready.is_empty() {
                // What was mapped before recording began need not wait for two rounds to be read.
                if batch.has_records() && !std::mem::replace(&mut self.has_begun, true) {
                    break;
                } else if !self.advance()? {
                    self.waiting.give_up(&mut batch);
                    (self.held, self.ready) = Default::default();
                    break;
                }
            } else if self.header.events.iter().any(Event::defers_user_chains) {
                while let Some(record) = self.ready.pop_front_if(|_| !batch.is_full()) {
                    self.waiting.pass(record, &self.header, &self.chunks, &mut batch);
                }
            } else {
                let count = batch.fill(self.ready.as_slices().0);
                self.ready.drain(..count);
            }
        }
        Ok(batch.finish(&self.header, &mut self.chunks))
    }

    /// Takes one step in the stream that is furthest behind. Gives `false` when all have ended.
    fn advance(&mut self) -> Result<bool, Error> {
        let unfinished = (0..self.sources.len()).filter(|&index| self.sources[index].floor != u64::MAX);
        let Some(index) = unfinished.min_by_key(|&index| self.sources[index].floor) else { return Ok(false) };
        if self.chunks.bytes() > LOOK_AHEAD_AFTER_BYTES
            && matches!(self.sources[index].horizon, Horizon::Unknown)
        {
            self.sources[index].horizon = self.look_ahead(&self.sources[index])?;
        }

        let step = self.frame(index)?;
        let source = &mut self.sources[index];
        source.steps += 1;
        match (step, &mut source.horizon) {
            (Step::Finished, _) => {
                source.floor = u64::MAX;
                // A cut or unfinished file is already known to end in the middle of a record.
                let known = &mut self.statistics.damage;
                known.extend(
                    source.stream.damage.take().filter(|new| known.is_empty() || *new != Damage::CutShort),
                );
            }
            (_, Horizon::LookedAhead(earliest)) => source.floor = earliest.pop().unwrap_or(source.floor),
            (Step::RoundEnded, Horizon::Rounds { latest_at_marker }) => {
                source.floor = std::mem::replace(latest_at_marker, source.latest);
            }
            (Step::RoundEnded, horizon) => *horizon = Horizon::Rounds { latest_at_marker: source.latest },
            (Step::Continued, _) => {}
        }
        if self.statistics.mappings() > self.most_mappings {
            self.statistics.damage.push(Damage::TooManyMappings(self.most_mappings));
            self.sources.iter_mut().for_each(|source| source.floor = u64::MAX);
        }
        self.release();
        Ok(true)
    }

    fn frame(&mut self, index: usize) -> Result<Step, Error> {
        let Self { header, layouts, chunks, held, ready, samples, statistics, .. } = self;
        let Source { stream, latest, .. } = &mut self.sources[index];
        let mut untimed = Vec::new();
        let step = stream.step(&mut |chunk, record| {
            if record.kind == RecordType::SAMPLE.0 {
                *samples += 1;
            } else {
                *statistics.records.entry(record.kind).or_default() += 1;
            }
            if record.kind >= FIRST_USER_TYPE {
                return read_user_record(record, header, layouts, statistics);
            }
            match Envelope::read(record, header, layouts) {
                Ok(envelope) => {
                    let envelope = Envelope { chunk: chunks.hold(chunk), ..envelope };
                    *latest = envelope.time.max(*latest);
                    // Mappings without times can only be placed among the samples by their order in the file.
                    let has_time =
                        envelope.time != 0 && layouts[usize::from(envelope.event)].times_every_record();
                    if has_time { &mut *held } else { &mut untimed }.push(envelope);
                }
                Err(Unreadable::UnknownEvent) => statistics.unattributed += 1,
                Err(Unreadable::TooShort) => {
                    statistics.malformed += u64::from(record_type_name(record.kind).is_some());
                }
            }
        });
        ready.extend(&untimed);
        Ok(step?)
    }

    /// Reads a stream a second time to find the earliest time of each step, unless it has markers after all.
    fn look_ahead(&self, source: &Source) -> Result<Horizon, Error> {
        let has_markers = Horizon::Rounds { latest_at_marker: 0 };
        let Some(mut stream) = source.stream.rewound() else { return Ok(has_markers) };
        let mut earliest_of_step = Vec::new();
        loop {
            let mut earliest = u64::MAX - 1;
            let step = stream.step(&mut |_, record| {
                if record.kind < FIRST_USER_TYPE
                    && let Ok(Envelope { time: time @ 1.., .. }) =
                        Envelope::read(record, &self.header, &self.layouts)
                {
                    earliest = earliest.min(time);
                }
            })?;
            earliest_of_step.push(earliest);
            match step {
                Step::Continued => {}
                Step::RoundEnded => return Ok(has_markers),
                Step::Finished => break,
            }
        }
        let remaining = earliest_of_step.into_iter().skip(source.steps + 1).rev();
        let from_here_on = remaining.scan(u64::MAX, |earliest, time| {
            *earliest = time.min(*earliest);
            Some(*earliest)
        });
        Ok(Horizon::LookedAhead(from_here_on.collect()))
    }

    fn release(&mut self) {
        let floor = self.sources.iter().map(|source| source.floor).min().unwrap_or(u64::MAX);
        let overflows = self.chunks.owned_bytes() > MOST_OWNED_BYTES;
        let worth_sorting = self.sorted < CHEAP_TO_SORT || self.held.len() - self.sorted > self.sorted / 4;
        if !(floor == u64::MAX || overflows || (floor > self.released_until && worth_sorting)) {
            return;
        }
        let earliest_new =
            self.held[self.sorted..].iter().map(|record| record.time).min().unwrap_or(u64::MAX);
        let settled = self.held[..self.sorted].partition_point(|record| record.time <= earliest_new);
        // Each CPU's records are a sorted run, which a stable sort merges. Equal times keep file order.
        self.held[settled..].sort_by_key(|record| record.time);
        self.statistics.out_of_order +=
            self.held.partition_point(|record| record.time < self.released_until) as u64;
        let due = self.held.partition_point(|record| record.time <= floor);
        let count = if overflows { due.max(self.held.len().div_ceil(2)) } else { due };
        self.released_until = self.held[..count].last().map_or(0, |last| last.time).max(self.released_until);
        self.ready.reserve_exact(count);
        self.ready.extend(&self.held[..count]);
        self.held.drain(..count);
        self.sorted = self.held.len();
    }
}

fn read_user_record(
    record: Framed,
    header: &mut Arc<Header>,
    layouts: &mut Vec<Layout>,
    statistics: &mut Statistics,
) {
    let kind = UserRecordType::try_from(RecordType(record.kind));
    if let Some(kind) = kind.filter(|&kind| Header::is_described_by(kind)) {
        let header = Arc::make_mut(header);
        statistics.malformed += u64::from(header.read_record(kind, record.misc, record.body).is_none());
        layouts.extend(header.events[layouts.len()..].iter().map(Layout::of));
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use perfread_synth::{Mapping, Record, Thread};

    use super::{Damage, Recording};

    #[test]
    fn reading_stops_after_the_round_that_has_too_many_mappings() {
        let (mut written, thread) = (perfread_synth::Recording::cpu_clock(), Thread::main(100));
        for round in 1..=10 {
            written.push(thread.at(2 * round).mmap(Mapping::new("//anon", round << 12, 1 << 12)));
            written.push(thread.at(2 * round + 1).sample(round << 12));
            written.push(Record::round());
        }
        for (limit, records, damage) in [(10, 20, vec![]), (4, 10, vec![Damage::TooManyMappings(4)])] {
            let mut recording = Recording::from_reader(Cursor::new(written.to_bytes())).unwrap();
            recording.most_mappings = limit;
            let batches = std::iter::from_fn(|| recording.next_batch().unwrap());
            assert_eq!(batches.map(|batch| batch.envelopes().len()).sum::<usize>(), records);
            assert_eq!(recording.statistics().damage, damage);
        }
    }
}
