//! What a recording holds apart from its stacks: its tasks, their mappings, and counts of its records.

use std::ops::Range;
use std::sync::Arc;

use perfread_binaries::{Search, Storage};
use perfread_profile::Selection;
use perfread_recording::{Error, Header, Recording, Statistics};

use super::Tracker;
use crate::machine::Machine;

/// A mapping at the end of the recording.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct MappedRange {
    pub addresses: Range<u64>,
    pub offset: u64,
    /// `PROT_*` bits.
    pub protection: u32,
    /// `MAP_*` bits.
    pub flags: u32,
    pub inode: u64,
    pub build_id: Option<String>,
    pub path: String,
}

/// A thread at the end of the recording.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct TaskSummary {
    pub pid: i32,
    pub tid: i32,
    pub parent_tid: Option<i32>,
    pub comm: String,
    /// Those of its process, if it is the main thread.
    pub mappings: Vec<MappedRange>,
}

/// The contents of a recording.
#[derive(Clone, Debug)]
pub struct Inventory {
    /// The header.
    pub header: Arc<Header>,
    /// The number of records of each type, and any damage.
    pub statistics: Statistics,
    /// The number of sample records of each event.
    pub samples: Vec<u64>,
    /// By thread id.
    pub tasks: Vec<TaskSummary>,
}

/// Reads a recording without opening any binary.
pub fn inventory(mut recording: Recording) -> Result<Inventory, Error> {
    recording.allow_runs();
    let (search, storage, selection) = (Search::default(), Storage::default(), Selection::default());
    let machine = Machine::new(&recording, &search, &storage);
    let mut tracker = Tracker::new(recording, &machine, &selection);
    tracker.forgets = false;
    let mut samples = Vec::new();
    while let Some(job) = tracker.next_job()? {
        samples.resize(job.batch.header().events.len(), 0);
        let records = job.batch.envelopes().iter().filter(|record| record.is_sample());
        records.for_each(|sample| samples[usize::from(sample.event)] += u64::from(sample.count));
    }

    let summary = |(&tid, task): (&i32, &super::threads::Task)| {
        let process = tracker.processes.get(&task.pid).filter(|_| task.pid == tid);
        let mappings = process.into_iter().flat_map(|process| process.space.mapped.iter()).map(|mapped| {
            let (protection, flags, inode) = mapped.details;
            let module = machine.module(mapped.module);
            MappedRange {
                addresses: mapped.start..mapped.end,
                offset: mapped.start.wrapping_sub(mapped.bias),
                protection,
                flags,
                inode,
                build_id: module.build_id.get().filter(|_| inode == 0).map(ToString::to_string),
                path: module.path.clone(),
            }
        });
        let comm = task.comm.as_deref().map_or_else(|| format!(":{tid}"), String::from);
        TaskSummary { pid: task.pid, tid, parent_tid: task.parent_tid, comm, mappings: mappings.collect() }
    };
    let mut tasks: Vec<_> = tracker.threads.by_tid.iter().map(summary).collect();
    tasks.sort_by_key(|task| task.tid);
    let mut statistics = tracker.recording.statistics();
    statistics.malformed += tracker.malformed;
    Ok(Inventory { header: tracker.recording.header().clone(), statistics, samples, tasks })
}
