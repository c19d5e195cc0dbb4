//! Runs a worker on every thread. Each takes its turn at the tracker, then finishes its batch alone.

use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use perfread_profile::Cut;
use perfread_recording::{ByteOrder, Error, Sample};
use rayon::prelude::*;

use crate::machine::Machine;
use crate::options::Options;
use crate::supply::Supply;
use crate::track::{Context, Job, Task, Tracker};
use crate::walk::Walker;

/// Enough for the records that a round marker releases at once, so that reading need not wait for them.
const JOBS_AHEAD: usize = 48;
const OWNED_BYTES_AHEAD: usize = 24 << 20;
/// Large records in a plain file are quick to frame, unlike compressed ones.
const MAPPED_BYTES_AHEAD: usize = 4 << 20;

/// About as many cache misses as a CPU can wait for at once.
const UNWOUND_AT_ONCE: usize = 16;
/// The bytes of a sample up to its first return addresses, unless it is deep in the kernel.
const HEAD_WITH_REGISTERS: usize = 384;

/// A sample that counts, with its stack in the walker unless its thread is hidden.
pub(crate) struct Visit<'a> {
    pub job: &'a Job,
    pub context: &'a Context,
    pub sample: &'a Sample<'a>,
    pub event: u16,
    pub period: u64,
}

/// What a worker does with samples.
pub(crate) trait Sink: Default + Send {
    fn add(&mut self, visit: Visit, walker: &mut Walker, options: &Options);
}

/// Counts of the samples that one worker has seen.
#[derive(Default)]
pub(crate) struct Tally {
    pub malformed: u64,
    pub walked: u64,
    /// By cause and by the module of the last frame.
    pub cuts: HashMap<(Cut, u32), u64>,
}

impl Tally {
    /// Counts the stack that was walked last.
    #[inline]
    fn count(&mut self, walker: &Walker) {
        self.walked += 1;
        if let (Some(cut), Some(last)) = (walker.cut, walker.frames.last()) {
            *self.cuts.entry((cut, walker.sites().keys[last.site.index()].module)).or_default() += 1;
        }
    }
}

pub(crate) struct Worker<'m, 's, S> {
    pub walker: Walker<'m, 's>,
    pub sink: S,
    pub tally: Tally,
}

impl<S: Sink> Worker<'_, '_, S> {
    fn finish(&mut self, job: &Job, options: &Options) {
        let (batch, header) = (&job.batch, job.batch.header());
        let wants_event: Vec<_> =
            header.events.iter().map(|event| options.selection.wants_event(&event.name)).collect();
        let counts = |task: &Task, sample: &Sample| {
            wants_event[usize::from(task.event)]
                && options.selection.counts_moment(sample.cpu, Some(sample.time))
        };
        // The walker notes the sites that it meets, and all of those get names.
        let needs_walk =
            |counts: bool, context: &Context| (counts && context.is_shown) || options.needs.all_names;
        let unwinds =
            header.order == ByteOrder::Little && header.events.iter().any(|event| self.walker.unwinds(event));
        self.walker.sites_mut().job = job.number;
        let (mut upcoming, mut walked_record) = (Vec::new(), None);
        let prefetch = |record: usize| batch.prefetch(record, if unwinds { HEAD_WITH_REGISTERS } else { 64 });
        (0..UNWOUND_AT_ONCE).for_each(prefetch);
        for tasks in job.tasks.chunks(UNWOUND_AT_ONCE) {
            if unwinds {
                upcoming.clear();
                for task in tasks.chunk_by(|a, b| a.record == b.record).map(|members| &members[0]) {
                    let context = &job.contexts[task.context as usize];
                    let mut samples = batch.samples(task.record as usize);
                    while let Some(sample) = samples.advance() {
                        let walked = sample.filter(|it| needs_walk(counts(task, it), context));
                        upcoming.extend(walked.and_then(|sample| self.walker.start(sample, context)));
                    }
                }
                self.walker.look_ahead(&upcoming);
            }
            for task in tasks {
                prefetch(task.record as usize + UNWOUND_AT_ONCE);
                let context = &job.contexts[task.context as usize];
                let mut samples = batch.samples(task.record as usize);
                while let Some(sample) = samples.advance() {
                    let Some(sample) = sample else {
                        self.tally.malformed += u64::from(wants_event[usize::from(task.event)]);
                        continue;
                    };
                    let counts = counts(task, sample);
                    // The members of a group share a stack.
                    let is_walked = task.growth.is_some() && walked_record == Some(task.record);
                    if !is_walked && needs_walk(counts, context) {
                        self.walker.walk(sample, context, header.order);
                        if counts && context.is_shown {
                            walked_record = Some(task.record);
                            self.tally.count(&self.walker);
                        }
                    }
                    if counts {
                        let period = task.growth.map_or(sample.period, u64::from);
                        let visit = Visit { job, context, sample, event: task.event, period };
                        self.sink.add(visit, &mut self.walker, options);
                    }
                }
            }
        }
    }
}

pub(crate) struct Crew<'m, 's, S> {
    pub tracker: Tracker<'m, 's>,
    pub workers: Vec<Worker<'m, 's, S>>,
    options: Options<'m>,
}

impl<'m, 's, S: Sink> Crew<'m, 's, S> {
    pub fn new(tracker: Tracker<'m, 's>, machine: &'m Machine<'s>, options: Options<'m>) -> Self {
        let worker = |_| Worker {
            walker: Walker::new(machine, options.needs),
            sink: S::default(),
            tally: Tally::default(),
        };
        let workers = (0..rayon::current_num_threads()).map(worker).collect();
        Self { tracker, workers, options }
    }

    /// Works until the batch numbered `end` is next. Tells whether the recording has more.
    pub fn run_until(&mut self, end: u32) -> Result<bool, Error> {
        let supply = Supply::<Job>::new(match self.workers.len() {
            1 => |_, _| true,
            _ => |count, latest| {
                let most_bytes =
                    if latest.batch.is_mapped() { MAPPED_BYTES_AHEAD } else { OWNED_BYTES_AHEAD };
                count >= JOBS_AHEAD || count * latest.batch.size() >= most_bytes
            },
        });
        let tracker = Mutex::new(&mut self.tracker);
        let read = || {
            let mut tracker = tracker.lock().unwrap_or_else(PoisonError::into_inner);
            if tracker.jobs >= end {
                return Ok(None);
            }
            let (read, total) = tracker.recording.progress();
            (self.options.progress)(read, total);
            tracker.next_job()
        };
        self.workers.par_iter_mut().with_max_len(1).try_for_each(|worker| {
            while let Some(job) = supply.take(read)? {
                worker.finish(&job, &self.options);
                drop(job);
                worker.walker.sites().machine.do_chores(self.options.needs);
            }
            Ok::<_, Error>(())
        })?;
        Ok(self.tracker.jobs >= end)
    }
}
