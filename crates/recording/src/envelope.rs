//! The few fields that ordering and thread tracking need, read without parsing a whole record.

use linux_perf_data::linux_perf_event_reader::{AttrFlags, CpuMode, RecordType, SampleFormat as Field};

use crate::event::{Event, EventIndex};
use crate::header::Header;
use crate::stream::Framed;

/// When a record happened and whose it is.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// Nanoseconds, or 0 where the record has no time.
    pub time: u64,
    /// The process of a sample, or -1.
    pub pid: i32,
    /// The thread of a sample, or -1.
    pub tid: i32,
    /// The event whose layout the record has.
    pub event: EventIndex,
    pub(crate) kind: u16,
    pub(crate) misc: u16,
    pub(crate) length: u16,
    pub(crate) chunk: u32,
    pub(crate) offset: u32,
}

/// Why a record has no envelope.
pub(crate) enum Unreadable {
    TooShort,
    UnknownEvent,
}

/// The bytes that those of `fields` take which `event` has; each is one word.
#[inline(always)]
fn span(event: &Event, fields: Field) -> usize {
    (event.fields & fields).bits().count_ones() as usize * 8
}

/// Where the envelope's fields lie in the records of one event.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    sample_id: Option<usize>,
    sample_thread: Option<usize>,
    sample_time: Option<usize>,
    /// Other records end in a trailer, so these count from the end.
    trailer_id: Option<usize>,
    trailer_time: Option<usize>,
}

impl Layout {
    pub fn times_every_record(&self) -> bool {
        self.trailer_time.is_some()
    }

    pub fn of(event: &Event) -> Self {
        let has = |field| event.fields.contains(field);
        let after = |field, earlier| has(field).then(|| span(event, Field::IDENTIFIER | Field::IP | earlier));
        let has_trailer = event.flags.contains(AttrFlags::SAMPLE_ID_ALL);
        let before = |field, later| (has_trailer && has(field)).then(|| span(event, field | later));
        let after_id = Field::STREAM_ID | Field::CPU | Field::IDENTIFIER;
        Self {
            sample_id: has(Field::IDENTIFIER)
                .then_some(0)
                .or(after(Field::ID, Field::TID | Field::TIME | Field::ADDR)),
            sample_thread: after(Field::TID, Field::empty()),
            sample_time: after(Field::TIME, Field::TID),
            trailer_id: before(Field::IDENTIFIER, Field::empty()).or(before(Field::ID, after_id)),
            trailer_time: before(Field::TIME, Field::ID | after_id),
        }
    }
}

impl Envelope {
    /// Whether the record is a sample.
    #[inline]
    pub fn is_sample(&self) -> bool {
        u32::from(self.kind) == RecordType::SAMPLE.0
    }

    /// The privilege level of a sample.
    pub fn mode(&self) -> CpuMode {
        CpuMode::from_misc(self.misc)
    }

    /// Reads the envelope of a kernel record. perf keeps the id at one place for all events of a recording.
    #[inline(always)]
    pub(crate) fn read(record: Framed, header: &Header, layouts: &[Layout]) -> Result<Self, Unreadable> {
        let Framed { kind, misc, body, offset } = record;
        let order = header.order;
        let word = |at: usize| order.u64(body, at).ok_or(Unreadable::TooShort);
        let from_end = |back: usize| word(body.len().checked_sub(back).ok_or(Unreadable::TooShort)?);
        let first = layouts.first().ok_or(Unreadable::UnknownEvent)?;
        let (event, (pid, tid), time) = if kind == RecordType::SAMPLE.0 {
            let event = match (first.sample_id, layouts.len()) {
                (Some(at), 2..) => {
                    let id = word(at)?;
                    // Records that perf makes up itself have id 0.
                    header.event_of(id).or((id == 0).then_some(0)).ok_or(Unreadable::UnknownEvent)?
                }
                _ => 0,
            };
            let layout = &layouts[usize::from(event)];
            let ids = |at| order.i32(body, at).zip(order.i32(body, at + 4)).ok_or(Unreadable::TooShort);
            (event, layout.sample_thread.map_or(Ok((-1, -1)), ids)?, layout.sample_time.map_or(Ok(0), word)?)
        } else {
            let event = match (first.trailer_id, layouts.len()) {
                (Some(back), 2..) => header.event_of(from_end(back)?).unwrap_or(0),
                _ => 0,
            };
            (event, (-1, -1), layouts[usize::from(event)].trailer_time.map_or(Ok(0), from_end)?)
        };
        let (kind, length, offset) = (kind as u16, body.len() as u16, offset as u32);
        let time = if time == u64::MAX { 0 } else { time };
        Ok(Self { time, pid, tid, event, kind, misc, length, chunk: 0, offset })
    }
}
