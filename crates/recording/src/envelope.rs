//! The few fields that ordering and thread tracking need, read without parsing a whole record.

use linux_perf_data::linux_perf_event_reader::{CpuMode, RecordType};

use crate::event::EventIndex;
use crate::header::Header;
use crate::stream::Framed;

/// When a record happened and whose it is.
///
/// It can also stand for a run: samples of one thread and event that follow each other in the file. All else
/// then describes the first of them.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// Nanoseconds, or 0 where the record has no time.
    pub time: u64,
    /// The process that it is about, or -1.
    pub pid: i32,
    /// The thread of a sample, or -1.
    pub tid: i32,
    /// The event whose layout the record has.
    pub event: EventIndex,
    /// How many records it stands for.
    pub count: u16,
    /// The nanoseconds from the first of them to the last.
    pub(crate) duration: u32,
    /// Whether it is what is left of a run whose start has been released.
    pub(crate) is_remainder: bool,
    pub(crate) kind: u8,
    pub(crate) misc: u16,
    /// From the start of the first body to the end of the last.
    pub(crate) length: u16,
    pub(crate) chunk: u32,
    pub(crate) offset: u32,
}

/// Why a record has no envelope.
pub(crate) enum Unreadable {
    TooShort,
    UnknownEvent,
}

/// perf marks a missing time in either of two ways.
#[inline(always)]
pub(crate) fn time_or_zero(time: u64) -> u64 {
    if time == u64::MAX { 0 } else { time }
}

impl Envelope {
    /// Whether the record is a sample.
    #[inline]
    pub fn is_sample(&self) -> bool {
        self.record_type() == RecordType::SAMPLE
    }

    #[inline]
    pub(crate) fn record_type(&self) -> RecordType {
        RecordType(self.kind.into())
    }

    /// The privilege level of a sample.
    #[inline]
    pub fn mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    #[inline]
    pub(crate) fn last_time(&self) -> u64 {
        self.time + u64::from(self.duration)
    }

    /// The body of a single record, given the bytes of its chunk.
    #[inline]
    pub(crate) fn body<'a>(&self, chunk: &'a [u8]) -> &'a [u8] {
        &chunk[self.offset as usize..][..self.length.into()]
    }

    /// Reads the envelope of a kernel record. perf keeps the id at one place for all events of a recording.
    #[inline(always)]
    pub(crate) fn read(record: Framed, header: &Header) -> Result<Self, Unreadable> {
        let Framed { kind, misc, body, offset } = record;
        let (order, events) = (header.order, &header.events[..]);
        let word = |at: u8| order.u64(body, at.into()).ok_or(Unreadable::TooShort);
        let from_end = |back: u8| {
            let at = body.len().checked_sub(back.into());
            at.and_then(|at| order.u64(body, at)).ok_or(Unreadable::TooShort)
        };
        let first = &events.first().ok_or(Unreadable::UnknownEvent)?.layout;
        let (event, (pid, tid), time) = if kind == RecordType::SAMPLE.0 {
            let event = match (first.id, events.len()) {
                (Some(at), 2..) => {
                    let id = word(at)?;
                    // Records that perf makes up itself have id 0.
                    header.event_of(id).or((id == 0).then_some(0)).ok_or(Unreadable::UnknownEvent)?
                }
                _ => 0,
            };
            let layout = &events[usize::from(event)].layout;
            let ids = |at: u8| {
                let at = usize::from(at);
                order.i32(body, at).zip(order.i32(body, at + 4)).ok_or(Unreadable::TooShort)
            };
            (event, layout.thread.map_or(Ok((-1, -1)), ids)?, layout.time.map_or(Ok(0), word)?)
        } else {
            let event = match (first.trailer_id, events.len()) {
                (Some(back), 2..) => header.event_of(from_end(back)?).unwrap_or(0),
                _ => 0,
            };
            let pid = match RecordType(kind) {
                RecordType::MMAP | RecordType::MMAP2 if CpuMode::from_misc(misc) == CpuMode::Kernel => None,
                RecordType::MMAP | RecordType::MMAP2 | RecordType::COMM | RecordType::FORK => {
                    order.i32(body, 0)
                }
                _ => None,
            };
            let time = events[usize::from(event)].layout.trailer_time.map_or(Ok(0), from_end)?;
            (event, (pid.unwrap_or(-1), -1), time)
        };
        Ok(Self {
            time: time_or_zero(time),
            pid,
            tid,
            event,
            count: 1,
            duration: 0,
            is_remainder: false,
            kind: kind as u8,
            misc,
            length: body.len() as u16,
            chunk: 0,
            offset: offset as u32,
        })
    }
}
