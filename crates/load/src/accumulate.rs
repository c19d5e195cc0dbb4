//! Builds a profile: each worker adds up its own samples and stacks, and the parts are put end to end.

use std::hash::BuildHasher;
use std::num::NonZeroU64;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use perfread_binaries::Storage;
use perfread_profile::{
    Details, PrefixTree, Profile, Sample, Selection, SiteId, StackId, StackNode, ThreadId, Weight,
};
use perfread_recording::{Error, Recording};
use rayon::prelude::*;

use crate::findings::Findings;
use crate::machine::Machine;
use crate::name::Namer;
use crate::options::Options;
use crate::track::Tracker;
use crate::walk::{RECENT_THREADS, Walker};
use crate::workers::{Crew, Sink, Visit};

/// Samples, with equal ones added up.
#[derive(Default)]
struct Totals {
    samples: Vec<Sample>,
    /// For each stack, where the sample is that last had it, counting from 1. That is nearly always the one.
    latest_of_stack: Vec<u32>,
    /// A hash and a position, for the samples that are no longer the latest of their stack.
    earlier: HashTable<(u32, u32)>,
    /// Samples are added in bursts, in which the CPU can wait for many cache misses at once.
    waiting: Vec<Sample>,
}

impl Totals {
    const BURST: usize = 128;

    #[inline]
    fn add(&mut self, sample: Sample) {
        self.waiting.push(sample);
        if self.waiting.len() == Self::BURST {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let Self { samples, latest_of_stack, earlier, waiting } = self;
        // The empty stack takes the first slot.
        let slot = |sample: &Sample| sample.stack.0.wrapping_add(1) as usize;
        let slots = waiting.iter().map(slot).max().map_or(0, |last| last + 1);
        latest_of_stack.resize(slots.max(latest_of_stack.len()), 0);
        let latest = |sample| samples.get((latest_of_stack[slot(sample)] as usize).wrapping_sub(1));
        std::hint::black_box(
            waiting
                .iter()
                .filter_map(latest)
                .fold(0, |sum, it| sum ^ it.weight.samples ^ u64::from(it.event)),
        );

        let key = |sample: &Sample| (sample.stack, sample.thread, sample.event, sample.details);
        let hash = |sample: &Sample| FixedState::default().hash_one(key(sample)) as u32;
        let spread = |short: u32| u64::from(short) << 32 | u64::from(short);
        for new in waiting.drain(..) {
            let latest = &mut latest_of_stack[slot(&new)];
            let mut equal = latest.checked_sub(1);
            if let Some(at) = equal.filter(|&at| key(&samples[at as usize]) != key(&new)) {
                let (old, wanted) = (hash(&samples[at as usize]), hash(&new));
                earlier
                    .entry(spread(old), |known| known.1 == at, |known| spread(known.0))
                    .or_insert((old, at));
                let is_equal =
                    |&(hash, at): &(u32, u32)| hash == wanted && key(&samples[at as usize]) == key(&new);
                equal = earlier.find(spread(wanted), is_equal).map(|&(_, at)| at);
            }
            match equal {
                Some(at) => samples[at as usize].weight += new.weight,
                None => samples.push(new),
            }
            *latest = equal.map_or(samples.len() as u32, |at| at + 1);
        }
    }

    fn finish(mut self) -> Vec<Sample> {
        self.flush();
        self.samples
    }
}

#[derive(Default)]
struct Accumulator {
    stacks: PrefixTree,
    /// Root first, each site with its stack. A thread's next sample usually shares most of it.
    recent: [Vec<(u32, u32)>; RECENT_THREADS],
    samples: Totals,
    branches: Totals,
    runs: Totals,
}

/// The stacks, samples, branches and runs of one worker, with its own numbers for sites.
type Part = (Vec<StackNode>, Vec<Sample>, Vec<Sample>, Vec<Sample>);

impl Accumulator {
    fn finish(self) -> Part {
        (self.stacks.into_stacks(), self.samples.finish(), self.branches.finish(), self.runs.finish())
    }

    #[inline]
    fn stack(&mut self, thread: ThreadId, walker: &Walker) -> StackId {
        let recent = &mut self.recent[thread.index() % RECENT_THREADS];
        let marker = walker.cut.map(|cut| cut.site().0);
        let (mut shared, mut frames) = (0, &walker.frames[..]);
        if marker.is_none_or(|marker| recent.first().is_some_and(|root| root.0 == marker)) {
            let skipped = usize::from(marker.is_some());
            let equal = frames
                .iter()
                .rev()
                .zip(&recent[skipped..])
                .take_while(|(new, old)| new.site.0 == old.0)
                .count();
            (shared, frames) = (skipped + equal, &frames[..frames.len() - equal]);
        }
        recent.truncate(shared);
        let mut stack = recent.last().map_or(PrefixTree::ROOT, |last| last.1);
        let mut extend = |site| {
            stack = self.stacks.child(stack, site);
            (site, stack)
        };
        recent.extend(marker.filter(|_| shared == 0).map(&mut extend));
        recent.extend(frames.iter().rev().map(|frame| extend(frame.site.0)));
        StackId(stack)
    }
}

/// `time` rounded down, but not out of the range that selected it.
#[inline]
fn rounded(time: u64, step: u64, selection: &Selection) -> Option<NonZeroU64> {
    let earliest =
        selection.times.iter().find(|range| range.contains(&time)).map_or(0, |range| *range.start());
    NonZeroU64::new((time - time % step).max(earliest).max(time.min(1)))
}

impl Sink for Accumulator {
    #[inline]
    fn add(&mut self, visit: Visit, walker: &mut Walker, options: &Options) {
        let Visit { job, context, envelope, sample, event, period } = visit;
        let needs = options.needs;
        let thread = if needs.threads { context.thread } else { context.namesake };
        let details = Details {
            time: needs.time.and_then(|step| rounded(envelope.time, step, options.selection)),
            cpu: sample.cpu.filter(|_| needs.cpu).and_then(|cpu| cpu.try_into().ok()),
            cgroup: needs.cgroup.then(|| job.cgroups.get(&sample.cgroup()?).copied()).flatten(),
            target: None,
        };
        let stack = if context.is_shown { self.stack(context.thread, walker) } else { StackId::EMPTY };
        self.samples.add(Sample { event, thread, stack, details, weight: Weight { period, samples: 1 } });

        let has_runs =
            needs.runs && job.batch.header().events[usize::from(envelope.event)].has_all_branches();
        let mut next_source = None;
        for branch in sample.branches.iter().take_while(|_| needs.branches) {
            // Slots that the CPU had not filled yet are all zero.
            if branch.from == 0 && branch.to == 0 {
                next_source = None;
                continue;
            }
            let (from, to) = (walker.branch_end(context, branch.from), walker.branch_end(context, branch.to));
            let mut between = |first: SiteId, last: SiteId, mispredicted| Sample {
                event,
                thread,
                stack: StackId(self.stacks.child(PrefixTree::ROOT, first.0)),
                details: Details { target: Some((last, mispredicted)), ..details },
                weight: Weight { period: 1, samples: 1 },
            };
            self.branches.add(between(from.site, to.site, branch.mispredicted));
            if let Some(last) = next_source.replace(from.site).filter(|_| has_runs) {
                self.runs.add(between(to.site, last, None));
            }
        }
    }
}

/// Reads a whole recording into a profile. Mapped binaries stay in `storage`.
pub fn load(recording: Recording, storage: &Storage, options: Options) -> Result<(Profile, Findings), Error> {
    let machine = Machine::new(&recording, options.search, storage);
    let tracker = Tracker::new(recording, &machine, options.selection);
    let mut crew = Crew::<Accumulator>::new(tracker, &machine, options);
    crew.run_until(u32::MAX)?;

    let mut workers = std::mem::take(&mut crew.workers);
    let (tracker, _) = crew.parts();
    let parts = workers.iter_mut().map(|worker| std::mem::take(&mut worker.sink).finish()).collect();
    let mut namer = Namer::new(&machine, options);
    let site_ids = namer.number_new_sites(workers.iter().map(|worker| worker.walker.sites())).to_vec();
    // Naming takes the most memory, so all that can be freed goes first.
    let tallies: Vec<_> = workers.into_iter().map(|worker| worker.tally).collect();
    concatenate(parts, site_ids, &mut namer.profile);
    namer.name_pending(tracker);

    if namer.has_folded_code() {
        let mut stacks = std::mem::take(&mut namer.profile.stacks);
        for index in 0..stacks.len() {
            if let Some(caller) = stacks.get(stacks[index].caller.index()) {
                stacks[index].site = namer.as_called_from(caller.site, stacks[index].site);
            }
        }
        namer.profile.stacks = stacks;
        namer.name_pending(tracker);
    }
    let findings = Findings::new(tracker, tallies.iter(), &namer);
    Ok((namer.profile, findings))
}

/// Equal stacks of different workers stay apart: a view has to merge stacks anyway, by their functions.
fn concatenate(mut parts: Vec<Part>, site_ids: Vec<Vec<SiteId>>, profile: &mut Profile) {
    let starts: Vec<u32> = parts
        .iter()
        .scan(0, |next, part| Some(std::mem::replace(next, *next + part.0.len() as u32)))
        .collect();
    parts.par_iter_mut().zip(site_ids).zip(starts).for_each(
        |(((stacks, samples, branches, runs), site_ids), start)| {
            let moved =
                |stack: StackId| if stack == StackId::EMPTY { stack } else { StackId(start + stack.0) };
            for node in stacks {
                *node = StackNode { caller: moved(node.caller), site: site_ids[node.site.index()] };
            }
            for sample in samples.iter_mut().chain(branches).chain(runs) {
                sample.stack = moved(sample.stack);
                sample.details.target =
                    sample.details.target.map(|(site, missed)| (site_ids[site.index()], missed));
            }
        },
    );
    for (stacks, samples, branches, runs) in parts {
        append(&mut profile.stacks, stacks);
        append(&mut profile.samples, samples);
        append(&mut profile.branches, branches);
        append(&mut profile.runs, runs);
    }
}

fn append<T>(all: &mut Vec<T>, mut part: Vec<T>) {
    if all.is_empty() {
        return *all = part;
    }
    all.reserve_exact(part.len());
    all.append(&mut part);
}
