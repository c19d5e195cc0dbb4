//! Bytes to borrowed records: a perf.data file, pipe or `--threads` directory, in time order.
//!
//! A [`Recording`] frames records without parsing or copying them and hands them out as [`Batch`]es,
//! which other threads can take apart while the next one is framed.

#![warn(missing_docs)]

mod batch;
mod bytes;
mod chunk;
mod deferred;
mod envelope;
mod error;
mod event;
mod features;
mod header;
mod held;
mod intake;
mod layout;
mod open;
mod order;
mod prefetch;
mod record;
mod runs;
mod sample;
mod statistics;
mod stream;

pub use batch::Batch;
pub use bytes::{ByteOrder, Words};
pub use envelope::Envelope;
pub use error::{Damage, Error};
pub use event::{Event, EventIndex};
pub use features::{BuildIdEntry, Features, Group};
pub use header::Header;
pub use linux_perf_data::linux_perf_event_reader::{CpuMode, SampleFormat};
pub use order::Recording;
pub use prefetch::prefetch;
pub use record::{Mapping, Record, record_type_name};
pub use runs::Samples;
pub use sample::{Branch, Branches, Sample, UserRegisters};
pub use statistics::Statistics;
