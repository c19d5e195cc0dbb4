//! Puts the records of all CPUs and streams in time order, holding back as few as possible.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use linux_perf_data::linux_perf_event_reader::RecordType;

use crate::batch::{Batch, BatchBuilder};
use crate::deferred::Waiting;
use crate::envelope::Envelope;
use crate::error::{Damage, Error};
use crate::event::Event;
use crate::header::Header;
use crate::intake::{FIRST_USER_TYPE, Intake};
use crate::runs::{self, Changes};
use crate::statistics::Statistics;
use crate::stream::{Step, Stream};

/// With this much held and no round marker seen, a file is read ahead to learn what may be released.
const LOOK_AHEAD_AFTER_BYTES: usize = 48 << 20;
/// With this much held in memory that no file backs, the older half goes out, in order or not.
const MOST_OWNED_BYTES: usize = 2 << 30;
/// Above this many held records, a release waits for enough new ones to pay for looking at all.
const CHEAP_TO_PASS_OVER: usize = 1 << 16;
/// Each may stay in memory to the end. This is thirty times what a very busy JIT compiler makes.
const MOST_MAPPINGS: u64 = 30_000_000;
/// Pages are mapped a second time if holding them would take more than one part in this many of the file.
const MOST_HELD_SHARE: u64 = 8;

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

/// How long perf may take to start and to finish, beside reading its samples again.
const LONGEST_SETUP: Duration = Duration::from_secs(3);

/// An open recording.
pub struct Recording {
    written: Range<SystemTime>,
    sources: Vec<Source>,
    intake: Intake,
    /// How many held records the last release left.
    passed_over: usize,
    released_until: u64,
    has_begun: bool,
    waiting: Waiting,
    most_mappings: u64,
}

impl Recording {
    pub(crate) fn new(
        header: Header,
        streams: Vec<Stream>,
        damage: Vec<Damage>,
        written: Range<SystemTime>,
    ) -> Result<Self, Error> {
        let source = |stream| Source { stream, horizon: Horizon::Unknown, steps: 0, latest: 0, floor: 0 };
        let mut recording = Self {
            written,
            sources: streams.into_iter().map(source).collect(),
            intake: Intake::new(header, Statistics { damage, ..Statistics::default() }),
            passed_over: 0,
            released_until: 0,
            has_begun: false,
            waiting: Waiting::default(),
            most_mappings: MOST_MAPPINGS,
        };
        // A pipe describes its events in records, which come before the first sample.
        while recording.intake.header.data.is_none()
            && recording.intake.samples == 0
            && recording.intake.chunks.owned_bytes() <= MOST_OWNED_BYTES
            && recording.advance()?
        {}
        if recording.intake.header.events.is_empty() {
            return Err(Error::Header("it ends before any event is described"));
        }
        Ok(recording)
    }

    /// Lets samples come in runs from now on. They then keep their order with respect to the records that concern
    /// their process, but not to other samples.
    pub fn allow_runs(&mut self) {
        self.intake.allows_runs = true;
    }

    /// The header as far as it is known. A pipe can add to it later.
    pub fn header(&self) -> &Arc<Header> {
        &self.intake.header
    }

    /// When the file was last written; for a pipe, when reading began.
    pub fn written(&self) -> SystemTime {
        self.written.end
    }

    /// When perf was recording, if the file's times can be those: a copy is made sooner, or overwrites an older file.
    pub fn period_of_writing(&self) -> Option<Range<SystemTime>> {
        let sampled = self.header().features.span().map_or(0, |(first, last)| last.saturating_sub(first));
        let sampled = Duration::from_nanos(sampled);
        let taken = self.written.end.duration_since(self.written.start).ok()?;
        (sampled < taken && taken < 2 * sampled + LONGEST_SETUP).then(|| self.written.clone())
    }

    /// The bytes read so far, and the total where it is known.
    pub fn progress(&self) -> (u64, Option<u64>) {
        let parts = || self.sources.iter().map(|source| source.stream.progress());
        (parts().map(|part| part.0).sum(), parts().map(|part| part.1).sum())
    }

    /// What has been met so far.
    pub fn statistics(&self) -> Statistics {
        let mut statistics = self.intake.statistics.clone();
        statistics
            .records
            .extend((self.intake.samples > 0).then_some((RecordType::SAMPLE.0, self.intake.samples)));
        statistics
    }

    /// The next records in time order, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        let mut batch = BatchBuilder::new(&self.intake.header);
        while !batch.is_full() {
            if self.intake.ready.is_empty() {
                // What was mapped before recording began need not wait for two rounds to be read.
                if batch.has_records() && !std::mem::replace(&mut self.has_begun, true) {
                    break;
                } else if !self.advance()? {
                    self.waiting.give_up(&mut batch);
                    (self.intake.held, self.intake.ready) = Default::default();
                    break;
                }
            } else {
                let has_deferred = self.intake.header.events.iter().any(Event::defers_user_chains);
                while let Some(record) = self.intake.ready.pop_front_if(|_| !batch.is_full()) {
                    match has_deferred {
                        true => {
                            self.waiting.pass(record, &self.intake.header, &self.intake.chunks, &mut batch)
                        }
                        false => _ = batch.push(record),
                    }
                }
            }
        }
        Ok(batch.finish(&self.intake.header, &mut self.intake.chunks))
    }

    /// Takes one step in the stream that is furthest behind. Gives `false` when all have ended.
    fn advance(&mut self) -> Result<bool, Error> {
        let unfinished = (0..self.sources.len()).filter(|&index| self.sources[index].floor != u64::MAX);
        let Some(index) = unfinished.min_by_key(|&index| self.sources[index].floor) else { return Ok(false) };
        if self.intake.chunks.bytes() > LOOK_AHEAD_AFTER_BYTES
            && matches!(self.sources[index].horizon, Horizon::Unknown)
        {
            self.sources[index].horizon = self.look_ahead(&self.sources[index])?;
        }

        let step = self.sources[index].stream.step(&mut |chunk, record| self.intake.add(chunk, record))?;
        let most_held = self.progress().1.map_or(u64::MAX, |size| size / MOST_HELD_SHARE);
        if step == Step::Continued && self.intake.chunks.bytes() as u64 > most_held {
            self.intake.chunks.set_latest_aside();
        }
        let source = &mut self.sources[index];
        source.steps += 1;
        source.latest = source.latest.max(self.intake.flush());
        match (step, &mut source.horizon) {
            (Step::Finished, _) => {
                source.floor = u64::MAX;
                // A cut or unfinished file is already known to end in the middle of a record.
                let known = &mut self.intake.statistics.damage;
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
        if self.intake.statistics.mappings() > self.most_mappings {
            self.intake.statistics.damage.push(Damage::TooManyMappings(self.most_mappings));
            self.sources.iter_mut().for_each(|source| source.floor = u64::MAX);
        }
        self.release();
        Ok(true)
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
                    && let Ok(Envelope { time: time @ 1.., .. }) = Envelope::read(record, &self.intake.header)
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
        let mut floor = self.sources.iter().map(|source| source.floor).min().unwrap_or(u64::MAX);
        let is_worth_it = self.passed_over < CHEAP_TO_PASS_OVER
            || self.intake.held.len() - self.passed_over > self.passed_over / 4;
        if self.intake.chunks.owned_bytes() > MOST_OWNED_BYTES && !self.intake.held.is_empty() {
            let mut times: Vec<_> = self.intake.held.iter().map(|record| record.time).collect();
            floor = floor.max(*times.select_nth_unstable(self.intake.held.len() / 2).1);
        } else if floor != u64::MAX && !(floor > self.released_until && is_worth_it) {
            return;
        }
        let Intake { header, chunks, held, ready, statistics, has_jitdump, .. } = &mut self.intake;
        let released_until = &mut self.released_until;
        let are_due = held.iter().filter(|record| record.time <= floor);
        let changes = (!*has_jitdump).then(|| Changes::new(are_due.clone(), *released_until));
        let first = ready.len();
        ready.reserve_exact(are_due.count());
        let mut release = |record: &Envelope| {
            let is_whole = || {
                let is_interrupted = changes.as_ref().is_none_or(|changes| changes.interrupt(record));
                record.last_time() <= floor && !record.is_remainder && !is_interrupted
            };
            if record.count == 1 || is_whole() {
                ready.push_back(*record);
                return None;
            }
            let limits = (changes.as_ref(), floor);
            runs::split(*record, chunks.bytes_of(record), header, limits, |piece| ready.push_back(piece))
        };
        held.retain_mut(|record| record.time > floor || release(record).map(|rest| *record = rest).is_some());
        self.passed_over = held.len();

        // Each CPU's records are in order, and a stable sort merges them. Equal times keep file order.
        let due = &mut ready.make_contiguous()[first..];
        due.sort_by_key(|record| record.time);
        let late = due.iter().take_while(|record| record.time < *released_until);
        statistics.out_of_order += late.map(|record| u64::from(record.count)).sum::<u64>();
        *released_until = due.iter().map(Envelope::last_time).fold(*released_until, u64::max);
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
