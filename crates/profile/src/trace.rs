//! Samples one by one, in time order, for commands that stream.

use std::ops::Range;

use crate::model::{SiteId, ThreadId};

/// A site as one sample met it.
#[derive(Clone, Copy, Debug, Default)]
pub struct TraceFrame {
    /// The run-time address, as perf prints it.
    pub address: u64,
    /// The site.
    pub site: SiteId,
    /// Whether `address` is a recorded return address, one byte past the site.
    pub is_past: bool,
}

/// One sample.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct TraceSample {
    pub event: u16,
    pub thread: ThreadId,
    pub cpu: Option<u32>,
    pub time: u64,
    pub period: u64,
    pub data_address: u64,
    /// Its part of [`Trace::frames`], leaf first. The first is the sampled address.
    pub frames: Range<usize>,
    /// Its part of [`Trace::branches`], latest first.
    pub branches: Range<usize>,
}

/// Consecutive samples. Their ids refer to a [`Profile`](crate::Profile) that has names but no samples.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Trace {
    pub samples: Vec<TraceSample>,
    pub frames: Vec<TraceFrame>,
    /// Source, target, and the bit fields of the kernel's `perf_branch_entry`.
    pub branches: Vec<(TraceFrame, TraceFrame, u64)>,
}
