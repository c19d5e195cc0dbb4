//! Hands out named samples in time order, in bounded memory.

use perfread_binaries::Storage;
use perfread_profile::names::Naming;
use perfread_profile::{Profile, Trace, TraceSample};
use perfread_recording::{Error, Recording};
use rayon::prelude::*;

use crate::findings::Findings;
use crate::machine::Machine;
use crate::name::Namer;
use crate::options::{Needs, Options};
use crate::track::Tracker;
use crate::walk::Walker;
use crate::workers::{Crew, Sink, Visit};

/// The batches that are unwound before their new sites are named. It is fixed, so that labels do not
/// depend on the number of threads.
const WAVE: u32 = 16;

/// The traces of some batches, each with its number.
#[derive(Default)]
struct Traces(Vec<(u32, Trace)>);

impl Sink for Traces {
    #[inline]
    fn add(&mut self, visit: Visit, walker: &mut Walker, options: &Options) {
        let Visit { job, context, envelope, sample, event, period } = visit;
        if !context.is_shown {
            return;
        }
        if self.0.last().is_none_or(|(number, _)| *number != job.number) {
            // Growing by doubling would leave as much again unused.
            let frames = Vec::with_capacity(self.0.last().map_or(0, |(_, last)| last.frames.len() * 9 / 8));
            let samples = Vec::with_capacity(job.tasks.len());
            self.0.push((job.number, Trace { samples, frames, branches: Vec::new() }));
        }
        let Some((_, trace)) = self.0.last_mut() else { return };
        let (first_frame, first_branch) = (trace.frames.len(), trace.branches.len());
        trace.frames.extend_from_slice(&walker.frames);
        for branch in sample.branches.iter().take_while(|_| options.needs.branches) {
            trace.branches.push((
                walker.branch_end(context, branch.from),
                walker.branch_end(context, branch.to),
                branch.flags,
            ));
        }
        trace.samples.push(TraceSample {
            event,
            thread: context.thread,
            cpu: sample.cpu,
            time: envelope.time,
            period,
            data_address: sample.data_address,
            frames: first_frame..trace.frames.len(),
            branches: first_branch..trace.branches.len(),
        });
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
        let site_ids = namer.number_new_sites(workers.iter().map(|worker| worker.walker.sites()));
        let of_workers = workers.iter_mut().zip(site_ids);
        let mut numbered: Vec<_> =
            of_workers.flat_map(|(worker, ids)| worker.sink.0.drain(..).map(move |it| (it, ids))).collect();
        numbered.sort_unstable_by_key(|((number, _), _)| *number);
        let renumber = |((_, mut trace), ids): ((u32, Trace), &Vec<_>)| {
            let ends = trace.branches.iter_mut().flat_map(|(from, to, _)| [from, to]);
            trace.frames.iter_mut().chain(ends).for_each(|frame| frame.site = ids[frame.site.index()]);
            trace
        };
        let mut traces: Vec<Trace> = numbered.into_par_iter().map(renumber).collect();

        namer.name_pending(tracker);
        if namer.has_folded_code() {
            for Trace { samples, frames, .. } in &mut traces {
                for index in
                    samples.iter().flat_map(|sample| (sample.frames.start + 1..sample.frames.end).rev())
                {
                    if namer.is_folded(frames[index - 1].site) {
                        frames[index - 1].site =
                            namer.as_called_from(frames[index].site, frames[index - 1].site);
                    }
                }
            }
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
