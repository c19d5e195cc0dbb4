//! Runs a worker on every thread. Each takes its turn at the tracker, then finishes its batch alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use perfread_binaries::Binary;
use perfread_profile::Cut;
use perfread_recording::{Envelope, Error, Sample};
use rayon::prelude::*;

use crate::machine::{Kind, Machine};
use crate::options::Options;
use crate::supply::Supply;
use crate::track::{Context, Job, Tracker};
use crate::walk::Walker;

/// Enough for the records that a round marker releases at once, so that reading need not wait for them.
const JOBS_AHEAD: usize = 48;
const OWNED_BYTES_AHEAD: usize = 24 << 20;
/// Large records in a plain file are quick to frame, unlike compressed ones.
const MAPPED_BYTES_AHEAD: usize = 4 << 20;

/// A sample that counts, with its stack in the walker unless its thread is hidden.
pub(crate) struct Visit<'a> {
    pub job: &'a Job,
    pub context: &'a Context,
    pub envelope: &'a Envelope,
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

pub(crate) struct Worker<'m, 's, S> {
    pub walker: Walker<'m, 's>,
    pub sink: S,
    pub tally: Tally,
}

impl<S: Sink> Worker<'_, '_, S> {
    fn finish(&mut self, job: &Job, options: &Options) {
        let header = job.batch.header();
        let wants_event: Vec<_> =
            header.events.iter().map(|event| options.selection.wants_event(&event.name)).collect();
        self.walker.sites_mut().job = job.number;
        let mut walked_record = None;
        let all_names = options.needs.all_names;
        for task in job.tasks.iter().filter(|task| all_names || wants_event[usize::from(task.event)]) {
            let (context, envelope) =
                (&job.contexts[task.context as usize], &job.batch.envelopes()[task.record as usize]);
            job.batch.prefetch(task.record as usize + 2, if options.needs.depth > 1 { 640 } else { 64 });
            let Some(sample) = &job.batch.sample(task.record as usize) else {
                self.tally.malformed += 1;
                continue;
            };
            let counts = wants_event[usize::from(task.event)]
                && options.selection.counts_moment(sample.cpu, Some(envelope.time));
            if all_names && !(counts && context.is_shown) && walked_record != Some(task.record) {
                // The walker notes the sites that it meets, and all of those get names.
                self.walker.walk(sample, context, header.order);
            }
            if !counts {
                continue;
            }
            if context.is_shown && walked_record.replace(task.record) != Some(task.record) {
                self.walker.walk(sample, context, header.order);
                if all_names {
                    self.walker.keep(options.needs.depth.max(1));
                }
                self.tally.walked += 1;
                if let (Some(cut), Some(last)) = (self.walker.cut, self.walker.frames.last()) {
                    *self
                        .tally
                        .cuts
                        .entry((cut, self.walker.sites().keys[last.site.index()].module))
                        .or_default() += 1;
                }
            }
            let visit = Visit {
                job,
                context,
                envelope,
                sample,
                event: task.event,
                period: task.growth.map_or(sample.period, u64::from),
            };
            self.sink.add(visit, &mut self.walker, options);
        }
    }

    /// Starts on what naming will need and threads cannot share, while the others have samples to work on.
    fn read_ahead(&mut self, options: &Options) {
        let sites = self.walker.sites_mut();
        let (machine, mut modules) = (sites.machine, std::mem::take(&mut sites.new_modules));
        let claim = |is_claimed: &AtomicBool| !is_claimed.swap(true, Ordering::Relaxed);
        let needs_kernel =
            machine.expects_kernel() || modules.iter().any(|module| module.kind == Kind::Kernel);
        let reads_kernel = needs_kernel && claim(&machine.kernel_is_claimed);
        modules.retain(|module| options.needs.inlines && claim(&module.is_claimed));
        if reads_kernel || !modules.is_empty() {
            let read_dwarf = |module: Arc<_>| _ = machine.binary(&module).and_then(Binary::dwarf);
            rayon::join(
                || modules.into_par_iter().with_max_len(1).for_each(read_dwarf),
                || _ = reads_kernel.then(|| machine.kernel()),
            );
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
            walker: Walker::new(machine, options.needs.examined()),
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
                worker.read_ahead(&self.options);
            }
            Ok::<_, Error>(())
        })?;
        Ok(self.tracker.jobs >= end)
    }
}
