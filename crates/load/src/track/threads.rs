//! The names of threads over time.

use std::sync::Arc;

use foldhash::HashMap;
use perfread_profile::{Thread, ThreadId};
use perfread_recording::Envelope;

/// The epoch of a context, the time before which it holds, and its index in the batch.
type CachedContext = (u64, u64, u32);

/// A thread under one name, and the first thread that had that name.
#[derive(Clone, Copy)]
pub(super) struct Sampled {
    pub id: ThreadId,
    pub namesake: ThreadId,
}

/// The thread that has an id now.
#[derive(Default)]
pub(super) struct Task {
    pub pid: i32,
    pub parent_tid: Option<i32>,
    pub comm: Option<Arc<str>>,
    /// Set once it has been sampled under its present name.
    thread: Option<Sampled>,
    context: CachedContext,
}

pub(crate) struct Threads {
    pub(super) by_tid: HashMap<i32, Task>,
    /// The pid, tid and name of every [`ThreadId`].
    sampled: Vec<(i32, i32, Option<Arc<str>>)>,
    first_named: HashMap<Arc<str>, ThreadId>,
}

impl Threads {
    pub fn new() -> Self {
        let idle = Task { comm: Some("swapper".into()), ..Task::default() };
        Self {
            by_tid: [(0, idle)].into_iter().collect(),
            sampled: Vec::new(),
            first_named: HashMap::default(),
        }
    }

    #[inline]
    pub(super) fn cached_context(&self, sample: &Envelope, epoch: u64) -> Option<u32> {
        let Task { pid, context: (its_epoch, valid_before, index), .. } = *self.by_tid.get(&sample.tid)?;
        (its_epoch == epoch && sample.time < valid_before && pid == sample.pid).then_some(index)
    }

    /// The id and the name of a sample's thread.
    pub(super) fn sampled(&mut self, sample: &Envelope, context: CachedContext) -> (Sampled, Option<&str>) {
        let task = self.by_tid.entry(sample.tid).or_default();
        if std::mem::replace(&mut task.pid, sample.pid) != sample.pid {
            task.thread = None;
        }
        task.context = context;
        let thread = *task.thread.get_or_insert_with(|| {
            self.sampled.push((sample.pid, sample.tid, task.comm.clone()));
            let id = ThreadId(self.sampled.len() as u32 - 1);
            Sampled {
                id,
                namesake: task.comm.clone().map_or(id, |comm| *self.first_named.entry(comm).or_insert(id)),
            }
        });
        (thread, task.comm.as_deref())
    }

    pub(super) fn rename(&mut self, pid: i32, tid: i32, name: &str) {
        let task = self.by_tid.entry(tid).or_default();
        let name = Some(Arc::from(name));
        match task.thread {
            // A first name also covers the samples from before it was recorded.
            Some(thread) if task.comm.is_none() => self.sampled[thread.id.index()].2.clone_from(&name),
            _ if task.comm == name && task.pid == pid => {}
            _ => task.thread = None,
        }
        (task.pid, task.comm) = (pid, name);
    }

    pub(super) fn fork(&mut self, pid: i32, tid: i32, parent_tid: i32) {
        let comm = self.by_tid.get(&parent_tid).and_then(|parent| parent.comm.clone());
        self.by_tid.insert(tid, Task { pid, parent_tid: Some(parent_tid), comm, ..Task::default() });
    }

    /// Appends the sampled threads that `threads` lacks, under the names known now.
    pub fn extend(&self, threads: &mut Vec<Thread>) {
        let known = threads.len();
        threads.extend(self.sampled[known..].iter().map(|&(pid, tid, ref comm)| {
            let comm = comm.clone().unwrap_or_else(|| format!(":{tid}").into());
            let now = |tid| {
                self.by_tid.get(&tid).and_then(|task| task.comm.clone()).unwrap_or_else(|| comm.clone())
            };
            Thread { pid, tid, last_comm: now(tid), process_comm: now(pid), comm }
        }));
    }
}
