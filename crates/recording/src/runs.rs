//! Runs of samples, which are ordered and tracked as if they were one record.
//!
//! That work is serial, and a small sample would cost as much there as it does in a worker. What a run's first
//! sample sees of its thread and process must hold for all, so a run is split wherever that changes.

use linux_perf_data::linux_perf_event_reader::{CpuMode, RecordType, SampleFormat};

use crate::bytes::ByteOrder;
use crate::envelope::Envelope;
use crate::event::Event;
use crate::header::Header;
use crate::prefetch::prefetch;
use crate::sample::Sample;
use crate::stream::{Framed, RECORD_HEADER_SIZE, SMALL_RECORD};

/// Splitting a run reads it again.
const LONGEST_RUN: usize = 32 << 10;
const PREFETCH_DISTANCE: usize = 2048;
/// The `pid` of a record that concerns every process.
const EVERY_PROCESS: i32 = -1;

impl Event {
    /// Counter values and deferred chains tie a sample to other records.
    pub(crate) fn can_have_runs(&self) -> bool {
        !self.fields.contains(SampleFormat::READ) && !self.defers_user_chains()
    }
}

impl Envelope {
    /// Adds `next` to this run if it can be a part of it.
    #[inline(always)]
    pub(crate) fn absorb(&mut self, next: &Self) -> bool {
        let end = self.offset as usize + usize::from(self.length) + RECORD_HEADER_SIZE;
        let length = usize::from(self.length) + RECORD_HEADER_SIZE + usize::from(next.length);
        let duration = next.time.wrapping_sub(self.time);
        let follows = (next.kind, next.event, next.pid, next.tid) == (self.kind, self.event, self.pid, self.tid)
            && next.offset as usize == end
            && (self.duration.into()..=u32::MAX.into()).contains(&duration)
            && next.time >= self.time
            && usize::from(next.length) < SMALL_RECORD
            && length <= LONGEST_RUN
            // The first sample in user mode ends an exec.
            && (self.mode() == CpuMode::User || next.mode() != CpuMode::User);
        if follows {
            (self.count, self.length, self.duration) = (self.count + 1, length as u16, duration as u32);
        }
        follows
    }

    /// Its records, given the bytes of its chunk.
    #[inline(always)]
    fn records<'a>(&self, chunk: &'a [u8], order: ByteOrder) -> Records<'a> {
        let (start, end) =
            (self.offset as usize - RECORD_HEADER_SIZE, self.offset as usize + usize::from(self.length));
        Records { bytes: &chunk[..end], next: start, order }
    }
}

/// The records that one envelope stands for.
struct Records<'a> {
    bytes: &'a [u8],
    next: usize,
    order: ByteOrder,
}

impl<'a> Iterator for Records<'a> {
    type Item = Framed<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Framed<'a>> {
        let record = Framed::at(self.bytes, self.next, self.order).ok()?;
        // A large record is in no run, and what lies ahead of its start is a stack copy that is mostly never read.
        if record.body.len() < SMALL_RECORD {
            prefetch(self.bytes, self.next + PREFETCH_DISTANCE, record.body.len());
        }
        self.next = record.end();
        Some(record)
    }
}

/// The samples that one envelope stands for. Each is read over the one before, since they are large to copy.
pub struct Samples<'a> {
    records: Records<'a>,
    sample: Sample<'a>,
}

impl<'a> Samples<'a> {
    #[inline(always)]
    pub(crate) fn new(
        run: &Envelope,
        chunk: &'a [u8],
        user_chain: Option<&'a [u8]>,
        header: &'a Header,
    ) -> Self {
        let sample = Sample::blank(&header.events[usize::from(run.event)], user_chain, header.order);
        Self { records: run.records(chunk, header.order), sample }
    }

    /// The next one, if there is any. A malformed one is `Some(None)`.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<Option<&Sample<'a>>> {
        Some(self.sample.read(self.records.next()?).map(|()| &self.sample))
    }
}

/// Whether a record may map a jitdump, whose functions come and go at times that no record marks.
pub(crate) fn maps_jitdump(record: Framed) -> bool {
    matches!(RecordType(record.kind), RecordType::MMAP | RecordType::MMAP2)
        && memchr::memchr_iter(b'.', record.body).any(|at| record.body[at..].starts_with(b".dump\0"))
}

/// The moments at which something changes for a process.
pub(crate) struct Changes(Vec<(i32, u64)>);

impl Changes {
    /// Those that `records` make, and one for every process at `moment`.
    pub fn new<'a>(records: impl Iterator<Item = &'a Envelope>, moment: u64) -> Self {
        const KINDS: [RecordType; 6] = [
            RecordType::MMAP,
            RecordType::MMAP2,
            RecordType::COMM,
            RecordType::FORK,
            RecordType::KSYMBOL,
            RecordType::CGROUP,
        ];
        let changes = records.filter(|record| KINDS.contains(&record.record_type()));
        let mut changes: Vec<_> =
            changes.map(|record| (record.pid, record.time)).chain([(EVERY_PROCESS, moment)]).collect();
        changes.sort_unstable();
        Self(changes)
    }

    /// The first that concerns `pid`, at or after `time`.
    fn next(&self, pid: i32, time: u64) -> u64 {
        let of = |pid| {
            let next = self.0.get(self.0.partition_point(|&change| change < (pid, time)));
            next.filter(|change| change.0 == pid).map_or(u64::MAX, |change| change.1)
        };
        of(pid).min(of(EVERY_PROCESS))
    }

    /// Whether a change falls within `run`.
    pub fn interrupt(&self, run: &Envelope) -> bool {
        self.next(run.pid, run.time) <= run.last_time()
    }
}

/// Gives `take` the samples of `run` up to the time `floor`, and returns the rest.
///
/// They come as runs that no change interrupts, or one by one without `changes`.
pub(crate) fn split(
    run: Envelope,
    chunk: &[u8],
    header: &Header,
    (changes, floor): (Option<&Changes>, u64),
    mut take: impl FnMut(Envelope),
) -> Option<Envelope> {
    // Each piece with the time before which it must end.
    let (mut piece, mut count, mut rest) = (None::<(Envelope, u64)>, run.count, None);
    for record in run.records(chunk, header.order).take(run.count.into()) {
        let Ok(sample) = Envelope::read(record, header) else { break };
        let sample = Envelope { chunk: run.chunk, ..sample };
        if sample.time > floor {
            let length = run.length - (sample.offset - run.offset) as u16;
            let duration = run.last_time().saturating_sub(sample.time) as u32;
            rest = Some(Envelope { count, length, duration, is_remainder: true, ..sample });
            break;
        }
        count -= 1;
        if !piece.as_mut().is_some_and(|(piece, end)| sample.time < *end && piece.absorb(&sample)) {
            let end = changes.map_or(0, |changes| changes.next(sample.pid, sample.time));
            piece.replace((sample, end)).into_iter().for_each(|(piece, _)| take(piece));
        }
    }
    piece.into_iter().for_each(|(piece, _)| take(piece));
    rest
}
