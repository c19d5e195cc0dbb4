//! The messages of pprof's `profile.proto`, without the fields that nothing here uses.
//!
//! Every text is an index into the string table.

use prost::Message;
use prost::encoding::{self, DecodeContext, WireType};

use crate::Error;

/// Samples are most of a file, so they are read and written one by one, apart from [`Tables`].
pub const SAMPLE_FIELD: u32 = 2;

/// A `Profile` without its samples.
#[derive(Message)]
pub struct Tables {
    #[prost(message, repeated, tag = "1")]
    pub sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "3")]
    pub mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    pub locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    pub functions: Vec<Function>,
    /// Bytes, because writers do not check that names are UTF-8.
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub strings: Vec<Vec<u8>>,
    #[prost(uint64, tag = "7")]
    pub drop_frames: u64,
    #[prost(uint64, tag = "8")]
    pub keep_frames: u64,
    #[prost(message, optional, tag = "11")]
    pub period_type: Option<ValueType>,
    #[prost(uint64, repeated, tag = "13")]
    pub comments: Vec<u64>,
    #[prost(uint64, tag = "14")]
    pub default_sample_type: u64,
}

#[derive(Clone, Copy, Message)]
pub struct ValueType {
    #[prost(uint64, tag = "1")]
    pub name: u64,
    #[prost(uint64, tag = "2")]
    pub unit: u64,
}

#[derive(Message)]
pub struct Sample {
    /// Leaf first.
    #[prost(uint64, repeated, tag = "1")]
    pub locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    pub values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    pub labels: Vec<Label>,
}

#[derive(Clone, Copy, Message)]
pub struct Label {
    #[prost(uint64, tag = "1")]
    pub key: u64,
    #[prost(uint64, tag = "2")]
    pub text: u64,
    #[prost(int64, tag = "3")]
    pub number: i64,
}

#[derive(Message)]
pub struct Mapping {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub start: u64,
    #[prost(uint64, tag = "3")]
    pub limit: u64,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub path: u64,
    #[prost(uint64, tag = "6")]
    pub build_id: u64,
    #[prost(bool, tag = "7")]
    pub has_functions: bool,
    #[prost(bool, tag = "8")]
    pub has_files: bool,
    #[prost(bool, tag = "9")]
    pub has_lines: bool,
    #[prost(bool, tag = "10")]
    pub has_inlines: bool,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub mapping: u64,
    #[prost(uint64, tag = "3")]
    pub address: u64,
    /// Innermost first.
    #[prost(message, repeated, tag = "4")]
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, Message)]
pub struct Line {
    #[prost(uint64, tag = "1")]
    pub function: u64,
    #[prost(int64, tag = "2")]
    pub number: i64,
}

#[derive(Message)]
pub struct Function {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub label: u64,
    #[prost(uint64, tag = "3")]
    pub linkage_name: u64,
    #[prost(uint64, tag = "4")]
    pub path: u64,
    #[prost(int64, tag = "5")]
    pub start_line: i64,
}

/// The keys of a sample's labels.
pub mod label {
    pub const PID: &str = "pid";
    pub const TID: &str = "tid";
    pub const COMM: &str = "thread";
    pub const LAST_COMM: &str = "last_thread_name";
    pub const PROCESS_COMM: &str = "process";
}

/// What the name of an event's number of samples ends in.
pub const COUNT_SUFFIX: &str = "_samples";

/// Shows `visit` the tag and the contents of each field of a message that has a length.
pub fn for_each_field(
    mut bytes: &[u8],
    mut visit: impl FnMut(u32, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let broken = |_| Error::Damaged("a field is cut short or malformed");
    while !bytes.is_empty() {
        let (tag, kind) = encoding::decode_key(&mut bytes).map_err(broken)?;
        let mut field = bytes;
        encoding::skip_field(kind, tag, &mut bytes, DecodeContext::default()).map_err(broken)?;
        if kind == WireType::LengthDelimited {
            let length = encoding::decode_varint(&mut field).map_err(broken)?;
            visit(tag, &field[..length as usize])?;
        }
    }
    Ok(())
}
