//! Where the fields of fixed size lie in the records of one event.

use linux_perf_data::linux_perf_event_reader::{AttrFlags, SampleFormat as Field};

/// The one-word fields that start a sample, in their order.
const HEAD: [Field; 9] = [
    Field::IDENTIFIER,
    Field::IP,
    Field::TID,
    Field::TIME,
    Field::ADDR,
    Field::ID,
    Field::STREAM_ID,
    Field::CPU,
    Field::PERIOD,
];

/// The same for the trailer of any other record, from its end.
const TRAILER: [Field; 5] = [Field::IDENTIFIER, Field::CPU, Field::STREAM_ID, Field::ID, Field::TIME];

/// Offsets in bytes, for the fields that the event has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub id: Option<u8>,
    pub ip: Option<u8>,
    pub thread: Option<u8>,
    pub time: Option<u8>,
    pub data_address: Option<u8>,
    pub cpu: Option<u8>,
    pub period: Option<u8>,
    /// Where the fields of varying size start.
    pub head_size: u8,
    /// These count from the end.
    pub trailer_id: Option<u8>,
    pub trailer_time: Option<u8>,
}

impl Layout {
    pub fn new(fields: Field, flags: AttrFlags) -> Self {
        let size = |some: &[Field]| 8 * some.iter().filter(|&&field| fields.contains(field)).count() as u8;
        let offset = |all: &[Field], field| {
            all.iter().position(|&it| it == field && fields.contains(field)).map(|at| size(&all[..at]))
        };
        let in_head = |field| offset(&HEAD, field);
        let in_trailer =
            |field| flags.contains(AttrFlags::SAMPLE_ID_ALL).then_some(offset(&TRAILER, field)? + 8);
        Self {
            id: in_head(Field::IDENTIFIER).or(in_head(Field::ID)),
            ip: in_head(Field::IP),
            thread: in_head(Field::TID),
            time: in_head(Field::TIME),
            data_address: in_head(Field::ADDR),
            cpu: in_head(Field::CPU),
            period: in_head(Field::PERIOD),
            head_size: size(&HEAD),
            trailer_id: in_trailer(Field::IDENTIFIER).or(in_trailer(Field::ID)),
            trailer_time: in_trailer(Field::TIME),
        }
    }
}
