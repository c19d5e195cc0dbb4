//! Follows threads and address spaces through the records, and gives each sample those of its moment.
//!
//! This is the only part of loading that is serial, so it does not look inside samples unless it must.

mod counters;
mod inventory;
mod modules;
mod space;
mod threads;

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::sync::Arc;

use foldhash::HashMap;
use perfread_binaries::{Attempt, BuildId, JitCode};
use perfread_profile::{Level, Lost, Selection, ThreadId};
use perfread_recording::{Batch, CpuMode, Envelope, Error, Mapping, Record, Recording, SampleFormat};

use counters::Counters;
pub use inventory::{Inventory, MappedRange, TaskSummary, inventory};
use modules::Modules;
pub(crate) use modules::{GeneratedCode, GeneratedName, unmapped_module};
pub(crate) use space::{Mapped, Space};
use threads::Threads;

use crate::machine::{Kind, Machine};

/// A process is still sampled on its way out, in the kernel, so its space is kept this long after its last exit.
const LINGER_NANOSECONDS: u64 = 1_000_000_000;

/// What the samples of one thread need to know, for as long as nothing changes.
pub(crate) struct Context {
    pub thread: ThreadId,
    /// The first thread that had the same name.
    pub namesake: ThreadId,
    pub is_shown: bool,
    pub user: Space,
    pub kernel: Space,
}

/// A sample or a run of a batch. A record with the counters of a group gives one for each member.
pub(crate) struct Task {
    pub record: u32,
    pub context: u32,
    pub event: u16,
    /// How much the member's counter grew.
    pub growth: Option<NonZeroU64>,
}

/// A batch that any worker can finish alone.
pub(crate) struct Job {
    /// Counts batches from 0.
    pub number: u32,
    pub batch: Batch,
    pub contexts: Vec<Context>,
    pub tasks: Vec<Task>,
    pub cgroups: Arc<HashMap<u64, u16>>,
}

#[derive(Default)]
struct Process<'s> {
    space: Space,
    /// The functions of its jitdump that have yet to appear, latest first.
    upcoming: Vec<JitCode<'s>>,
    jitdump: Option<String>,
    /// Set if it was seen to start and has had one thread since, so that this one's exit is its end.
    is_single: bool,
    end: Option<u64>,
}

/// What is known of the jitdump of a process.
#[derive(Clone, Debug)]
pub(crate) enum JitDumpState {
    Timed,
    /// Its clock is not the recording's.
    Untimed,
    Missed(Attempt),
}

pub(crate) struct Tracker<'m, 's> {
    pub recording: Recording,
    machine: &'m Machine<'s>,
    selection: &'m Selection,
    pub modules: Modules<'m, 's>,
    pub threads: Threads,
    processes: HashMap<i32, Process<'s>>,
    /// The time and the id of each process that has ended lately.
    ended: VecDeque<(u64, i32)>,
    /// Whether processes are forgotten once they have ended.
    forgets: bool,
    kernel: Space,
    pub jitdumps: HashMap<i32, JitDumpState>,
    counters: Counters,
    cgroup_indexes: Arc<HashMap<u64, u16>>,
    pub cgroups: Vec<String>,
    pub lost: Lost,
    pub malformed: u64,
    /// Grows with every batch and every change, which ends the life of all contexts.
    epoch: u64,
    versions: u32,
    pub jobs: u32,
}

impl<'m, 's> Tracker<'m, 's> {
    pub fn new(recording: Recording, machine: &'m Machine<'s>, selection: &'m Selection) -> Self {
        Self {
            recording,
            machine,
            selection,
            modules: Modules::new(machine),
            threads: Threads::new(),
            processes: HashMap::default(),
            ended: VecDeque::new(),
            forgets: true,
            kernel: Space::default(),
            jitdumps: HashMap::default(),
            counters: Counters::default(),
            cgroup_indexes: Arc::default(),
            cgroups: Vec::new(),
            lost: Lost::default(),
            malformed: 0,
            epoch: 0,
            versions: 0,
            jobs: 0,
        }
    }

    pub fn next_job(&mut self) -> Result<Option<Job>, Error> {
        let Some(batch) = self.recording.next_batch()? else {
            self.processes.retain(|_, _| !self.forgets);
            return Ok(None);
        };
        let header = batch.header();
        self.modules.note_build_ids(header);
        self.epoch += 1;
        let mut contexts = Vec::new();
        let mut tasks = Vec::with_capacity(batch.envelopes().len());
        for (index, envelope) in batch.envelopes().iter().enumerate() {
            if !envelope.is_sample() {
                match batch.record(index) {
                    Some(record) => self.apply(record, envelope.time),
                    None => self.malformed += 1,
                }
                continue;
            }
            let context = self.context(envelope, &mut contexts);
            let task = Task { record: index as u32, context, event: envelope.event, growth: None };
            if header.events[usize::from(envelope.event)].fields.contains(SampleFormat::READ) {
                self.split_group(task, &batch, &mut tasks);
            } else {
                tasks.push(task);
            }
        }
        self.jobs += 1;
        Ok(Some(Job { number: self.jobs - 1, batch, contexts, tasks, cgroups: self.cgroup_indexes.clone() }))
    }

    /// Makes a sample for each counter that has grown since it was last read.
    fn split_group(&mut self, task: Task, batch: &Batch, tasks: &mut Vec<Task>) {
        let index = task.record as usize;
        let mut samples = batch.samples(index);
        let Some(sample) = samples.advance().flatten().filter(|sample| sample.counters().next().is_some())
        else {
            return tasks.push(task);
        };
        let Envelope { pid, tid, .. } = batch.envelopes()[index];
        let owner = if sample.event.is_inherited() { self.counters.owner(pid, tid) } else { -1 };
        for (id, value) in sample.counters() {
            let Some(event) = batch.header().event_of(id) else { continue };
            let growth = self.counters.growth(id, owner, value);
            tasks.extend(NonZeroU64::new(growth).map(|growth| Task { event, growth: Some(growth), ..task }));
        }
    }

    #[inline]
    fn context(&mut self, sample: &Envelope, contexts: &mut Vec<Context>) -> u32 {
        let known = self.threads.cached_context(sample, self.epoch);
        known.unwrap_or_else(|| self.new_context(sample, contexts))
    }

    #[cold]
    fn new_context(&mut self, sample: &Envelope, contexts: &mut Vec<Context>) -> u32 {
        let process = self.processes.entry(sample.pid).or_default();
        let mut has_changed = sample.mode() == CpuMode::User && process.space.before_exec.take().is_some();
        while let Some(code) = process.upcoming.pop_if(|code| code.time <= sample.time) {
            let mapped = self.modules.generate(sample.pid, code.addresses, GeneratedName::Known(code.name));
            process.space.generated.get_or_insert_default().insert(mapped);
            has_changed = true;
        }
        if has_changed {
            (self.epoch, self.versions) = (self.epoch + 1, self.versions + 1);
            (process.space.version, process.space.code_version) = (self.versions, self.versions);
        }
        let next_change = process.upcoming.last().map_or(u64::MAX, |code| code.time);
        let valid_before = if process.space.before_exec.is_some() { 0 } else { next_change };

        let index = contexts.len() as u32;
        let (thread, comm) = self.threads.sampled(sample, (self.epoch, valid_before, index));
        let is_shown = self.selection.shows_thread(sample.pid, sample.tid, comm);
        contexts.push(Context {
            thread: thread.id,
            namesake: thread.namesake,
            is_shown,
            user: process.space.clone(),
            kernel: self.kernel.clone(),
        });
        index
    }

    /// The space of a process or of the kernel, with a new version.
    fn change(&mut self, pid: Option<i32>) -> &mut Space {
        let space = self.change_data(pid);
        space.code_version = space.version;
        space
    }

    /// The same, for a change that leaves its code alone.
    fn change_data(&mut self, pid: Option<i32>) -> &mut Space {
        let space = match pid {
            Some(pid) => &mut self.processes.entry(pid).or_default().space,
            None => &mut self.kernel,
        };
        self.versions += 1;
        space.version = self.versions;
        space
    }

    fn apply(&mut self, record: Record, time: u64) {
        match record {
            Record::Map(mapping) => self.map(&mapping),
            Record::Comm { pid, tid, name, is_exec } => {
                self.threads.rename(pid, tid, &name);
                if is_exec {
                    // An exec ends all other threads.
                    let old = self.processes.insert(pid, Process { is_single: true, ..Process::default() });
                    self.change(Some(pid)).before_exec = old.map(|process| process.space.mapped);
                }
            }
            Record::Fork { pid, tid, parent_pid, parent_tid, is_made_up } => {
                self.threads.fork(pid, tid, parent_tid);
                if pid != parent_pid && !is_made_up {
                    let space = self.processes.get(&parent_pid).map(|parent| parent.space.clone());
                    self.processes.insert(
                        pid,
                        Process { space: space.unwrap_or_default(), is_single: true, ..Process::default() },
                    );
                } else if let Some(process) = self.processes.get_mut(&pid) {
                    process.is_single = false;
                }
            }
            Record::KernelSymbol { start, length, name, is_removed } => {
                self.kernel_symbol(start, start.saturating_add(length.into()), &name, is_removed);
            }
            Record::LostChunk { records } => {
                self.lost.chunks += 1;
                return self.lost.records = self.lost.records.saturating_add(records);
            }
            Record::LostSamples { samples, is_filtered: false } => {
                return self.lost.samples = self.lost.samples.saturating_add(samples);
            }
            Record::Cgroup { id, path } => {
                if let Ok(index) = u16::try_from(self.cgroups.len()) {
                    Arc::make_mut(&mut self.cgroup_indexes).insert(id, index);
                    self.cgroups.push(path.into_owned());
                }
                return;
            }
            Record::Exit { pid, tid } => return self.note_exit(pid, tid, time),
            Record::LostSamples { .. } | Record::Other => return,
        }
        self.epoch += 1;
    }

    /// Forgets the processes that ended a while ago, so that memory does not grow with their number.
    fn note_exit(&mut self, pid: i32, tid: i32, time: u64) {
        self.counters.note_exit(pid, tid);
        if pid != tid {
            return;
        }
        // A lost record may have started a thread.
        let is_sure = self.forgets && self.lost.chunks == 0;
        if let Some(process) = self.processes.get_mut(&pid).filter(|process| process.is_single && is_sure) {
            process.end = Some(time);
            self.ended.push_back((time, pid));
        }
        while let Some((end, pid)) =
            self.ended.pop_front_if(|(end, _)| time.saturating_sub(*end) > LINGER_NANOSECONDS)
        {
            // The id may belong to a new process by now.
            if self.processes.get(&pid).is_some_and(|process| process.end == Some(end)) {
                self.processes.remove(&pid);
            }
        }
    }

    fn kernel_symbol(&mut self, start: u64, end: u64, name: &str, is_removed: bool) {
        let holder = self.kernel.get(start).map(|mapped| self.machine.module(mapped.module));
        if holder.is_some_and(|module| matches!(module.kind, Kind::KernelModule(_))) {
            return;
        }
        if is_removed {
            return self.change(None).generated.get_or_insert_default().remove(start, end);
        }
        let module = self.modules.named(name, Kind::KernelSymbol, Level::Kernel, None);
        let mapped = Mapped::code(start..end, start, module);
        self.change(None).generated.get_or_insert_default().insert(mapped);
    }

    fn map(&mut self, mapping: &Mapping) {
        if matches!(mapping.mode, CpuMode::GuestKernel | CpuMode::GuestUser) {
            return;
        }
        let file_name = mapping.path.rsplit('/').next().unwrap_or_default();
        if file_name.starts_with("jitted-") && file_name.ends_with(".so") {
            let (path, build_id) = (mapping.path.to_string(), mapping.build_id.clone().map(BuildId));
            let name = GeneratedName::InFile { path, build_id, offset: mapping.offset };
            let mapped = self.modules.generate(
                mapping.pid,
                mapping.start..mapping.start.saturating_add(mapping.length),
                name,
            );
            return self.change(Some(mapping.pid)).generated.get_or_insert_default().insert(mapped);
        }
        if file_name.starts_with("jit-") && file_name.ends_with(".dump") {
            self.read_jitdump(mapping.pid, &mapping.path);
        }
        let mapped = self.modules.mapped(mapping);
        let space = self.change_data((mapping.mode != CpuMode::Kernel).then_some(mapping.pid));
        if space.changes_code(&mapped) {
            space.code_version = space.version;
        }
        space.mapped.insert(mapped);
    }

    fn read_jitdump(&mut self, pid: i32, path: &str) {
        let process = self.processes.entry(pid).or_default();
        if process.jitdump.replace(path.into()).is_some_and(|known| known == path) {
            return;
        }
        let state = match self.machine.search.find_jitdump(self.machine.storage, path) {
            Err(attempt) => JitDumpState::Missed(attempt),
            Ok(dump) => {
                let has_clock = self.recording.header().events.iter().any(|event| event.has_shared_clock());
                let is_timed = has_clock && !dump.uses_cpu_counter;
                let timed =
                    |code: JitCode<'s>| JitCode { time: if is_timed { code.time } else { 0 }, ..code };
                process.upcoming = dump.code.into_iter().rev().map(timed).collect();
                if is_timed { JitDumpState::Timed } else { JitDumpState::Untimed }
            }
        };
        self.jitdumps.insert(pid, state);
    }
}
