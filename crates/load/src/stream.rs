//! Hands out named samples in time order, in bounded memory.

use perfread_binaries::Storage;
use perfread_profile::names::Naming;
use perfread_profile::{Profile, SiteId, Trace, TraceSample};
use perfread_recording::{Error, Recording};
use rayon::prelude::*;

use crate::findings::Findings;
use crate::machine::Machine;
use crate::name::Namer;
use crate::options::{Needs, Options};
use crate::track::Tracker;
use crate::walk::Walker;
use crate::workers::{Crew, Sink, Visit, Worker};

/// The batches that are unwound before their new sites are named. It is fixed, so that labels do not
/// depend on the number of threads.
const WAVE: u32 = 16;

/// The traces of some batches, with a worker's own numbers for sites.
#[derive(Default)]
struct Traces {
    traces: Vec<Pending>,
    /// By site, whether any trace has had it.
    is_met: Vec<bool>,
    /// What the profile calls the sites of the traces that have been handed out.
    ids: Vec<SiteId>,
}

struct Pending {
    job: u32,
    trace: Trace,
    /// The sites that no earlier trace of the worker has, in the order in which they are printed.
    new_sites: Vec<SiteId>,
}

impl Sink for Traces {
    #[inline]
    fn add(&mut self, visit: Visit, walker: &mut Walker, options: &Options) {
        let Visit { job, context, sample, event, period } = visit;
        if !context.is_shown {
            return;
        }
        if self.traces.last().is_none_or(|last| last.job != job.number) {
            // Growing by doubling would leave as much again unused.
            let frames =
                Vec::with_capacity(self.traces.last().map_or(0, |last| last.trace.frames.len() * 9 / 8));
            let trace = Trace { samples: Vec::with_capacity(job.tasks.len()), frames, branches: Vec::new() };
            self.traces.push(Pending { job: job.number, trace, new_sites: Vec::new() });
        }
        let Some(Pending { trace, new_sites, .. }) = self.traces.last_mut() else { return };
        let (first_frame, first_branch) = (trace.frames.len(), trace.branches.len());
        trace.frames.extend_from_slice(&walker.frames);
        for branch in sample.branches.iter().take_while(|_| options.needs.branches) {
            trace.branches.push((
                walker.branch_end(context, branch.from),
                walker.branch_end(context, branch.to),
                branch.flags,
            ));
        }
        self.is_met.resize(walker.sites().keys.len(), false);
        let ends = trace.branches[first_branch..].iter().flat_map(|(from, to, _)| [from, to]);
        let sites = walker.frames.iter().chain(ends).map(|frame| frame.site);
        new_sites.extend(sites.filter(|site| !std::mem::replace(&mut self.is_met[site.index()], true)));
        trace.samples.push(TraceSample {
            event,
            thread: context.thread,
            cpu: sample.cpu,
            time: sample.time,
            period,
            data_address: sample.data_address,
            frames: first_frame..trace.frames.len(),
            branches: first_branch..trace.branches.len(),
        });
    }
}

/// The workers' traces in order, with the profile's numbers for sites. Of namesakes, the first gets the plain label.
fn take_traces(workers: &mut [Worker<Traces>], namer: &mut Namer) -> Vec<Trace> {
    let of_workers = workers.iter_mut().enumerate();
    let mut pending: Vec<_> = of_workers
        .flat_map(|(index, worker)| worker.sink.traces.drain(..).map(move |it| (index, it)))
        .collect();
    pending.sort_unstable_by_key(|(_, it)| it.job);
    for (worker, Pending { new_sites, .. }) in &pending {
        let Worker { walker, sink, .. } = &mut workers[*worker];
        let keys = &walker.sites().keys;
        sink.ids.resize(keys.len(), SiteId::default());
        new_sites.iter().for_each(|site| sink.ids[site.index()] = namer.number(keys[site.index()]));
    }
    let ids: Vec<_> = workers.iter().map(|worker| &worker.sink.ids).collect();
    let renumber = |(worker, Pending { mut trace, .. }): (usize, Pending)| {
        let ends = trace.branches.iter_mut().flat_map(|(from, to, _)| [from, to]);
        trace.frames.iter_mut().chain(ends).for_each(|frame| frame.site = ids[worker][frame.site.index()]);
        trace
    };
    pending.into_par_iter().map(renumber).collect()
}

/// Gives folded code the function that its caller meant.
fn resolve_folded_calls(traces: &mut [Trace], namer: &mut Namer) {
    let callees_in = |Trace { samples, frames, .. }: &Trace| -> Vec<_> {
        let callees = samples.iter().flat_map(|sample| (sample.frames.start..sample.frames.end - 1).rev());
        callees.filter(|&index| namer.is_folded(frames[index].site)).collect()
    };
    let callees: Vec<_> = traces.par_iter().map(callees_in).collect();
    for (Trace { frames, .. }, callees) in traces.iter_mut().zip(callees) {
        for index in callees {
            frames[index].site = namer.as_called_from(frames[index + 1].site, frames[index].site);
        }
    }
}

/// Calls `consume` with the names so far and the next traces, until the recording ends or it fails.
/// The profile that comes back has names and no samples.
pub fn stream<E: From<Error>>(
    recording: Recording,
    storage: &Storage,
    options: Options,
    mut consume: impl FnMut(&Profile, &[Trace]) -> Result<(), E>,
) -> Result<(Profile, Findings), E> {
    let (naming, needs) =
        (Naming { streaming: true, ..options.naming }, Needs { addresses: true, ..options.needs });
    let options = Options { naming, needs, ..options };
    let machine = Machine::new(&recording, options.search, storage);
    let tracker = Tracker::new(recording, &machine, options.selection);
    let mut crew = Crew::<Traces>::new(tracker, &machine, options);
    let mut namer = Namer::new(&machine, options);
    let mut streamed = Vec::new();
    for end in (WAVE..).step_by(WAVE as usize) {
        let has_more = crew.run_until(end)?;
        let Crew { tracker, workers, .. } = &mut crew;
        let mut traces = take_traces(workers, &mut namer);
        namer.name_pending(tracker);
        if namer.has_folded_code() {
            resolve_folded_calls(&mut traces, &mut namer);
            namer.name_pending(tracker);
        }
        streamed.resize(namer.profile.sites.len(), 0);
        for Trace { samples, frames, .. } in &traces {
            samples.iter().for_each(|sample| streamed[frames[sample.frames.start].site.index()] += 1);
        }
        consume(&namer.profile, &traces)?;
        if !has_more {
            break;
        }
    }
    let findings = Findings::new(&crew.tracker, crew.workers.iter().map(|worker| &worker.tally), &namer);
    Ok((namer.profile, Findings { streamed, ..findings }))
}
