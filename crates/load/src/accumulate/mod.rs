//! Builds a profile: each worker adds up its own samples and stacks, and the parts are put end to end.

mod totals;

use std::num::NonZeroU64;

use perfread_binaries::Storage;
use perfread_profile::{
    Details, PrefixNode, PrefixTree, Profile, Sample, Selection, SiteId, StackId, StackNode, ThreadId, Weight,
};
use perfread_recording::{Error, Recording};
use rayon::prelude::*;

use self::totals::Totals;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::name::Namer;
use crate::options::Options;
use crate::track::Tracker;
use crate::walk::{RECENT_THREADS, Walker};
use crate::workers::{Crew, Sink, Visit};

#[derive(Default)]
struct Accumulator {
    stacks: PrefixTree,
    /// By site, the stack that has only that site, counting from 1. Junk in chains makes very many of those.
    roots: Vec<u32>,
    /// Root first, each site with its stack. A thread's next sample usually shares most of it.
    recent: [Vec<(u32, u32)>; RECENT_THREADS],
    samples: Totals,
    branches: Totals,
    runs: Totals,
}

#[inline]
fn root(stacks: &mut PrefixTree, roots: &mut Vec<u32>, site: SiteId) -> u32 {
    if roots.len() <= site.index() {
        roots.resize(2 * site.index() + 1, 0);
    }
    if roots[site.index()] == 0 {
        roots[site.index()] = stacks.push(PrefixTree::ROOT, site.0) + 1;
    }
    roots[site.index()] - 1
}

/// The stacks, samples, branches and runs of one worker, with its own numbers for sites.
type Part = (Vec<PrefixNode>, [Totals; 3]);

impl Accumulator {
    fn finish(self) -> Part {
        let mut totals = [self.samples, self.branches, self.runs];
        totals.iter_mut().for_each(Totals::finish);
        (self.stacks.into_nodes(), totals)
    }

    #[inline]
    fn stack(&mut self, thread: ThreadId, walker: &Walker) -> StackId {
        if let ([only], None) = (&walker.frames[..], walker.cut) {
            return StackId(root(&mut self.stacks, &mut self.roots, only.site));
        }
        let recent = &mut self.recent[thread.index() % RECENT_THREADS];
        let (outermost, mut frames) = match (walker.cut, walker.frames.split_last()) {
            (Some(cut), _) => (cut.site(), &walker.frames[..]),
            (None, Some((outermost, others))) => (outermost.site, others),
            (None, None) => return StackId::EMPTY,
        };
        match recent.split_first().filter(|(root, _)| root.0 == outermost.0) {
            Some((_, known)) => {
                let equal =
                    frames.iter().rev().zip(known).take_while(|(new, old)| new.site.0 == old.0).count();
                frames = &frames[..frames.len() - equal];
                recent.truncate(1 + equal);
            }
            None => {
                recent.clear();
                recent.push((outermost.0, root(&mut self.stacks, &mut self.roots, outermost)));
            }
        }
        let mut stack = recent[recent.len() - 1].1;
        for frame in frames.iter().rev() {
            stack = self.stacks.child(stack, frame.site.0);
            recent.push((frame.site.0, stack));
        }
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
    #[inline(always)]
    fn add(&mut self, visit: Visit, walker: &mut Walker, options: &Options) {
        let Visit { job, context, sample, event, period } = visit;
        let needs = options.needs;
        let thread = if needs.threads { context.thread } else { context.namesake };
        let details = Details {
            time: needs.time.and_then(|step| rounded(sample.time, step, options.selection)),
            cpu: sample.cpu.filter(|_| needs.cpu).and_then(|cpu| cpu.try_into().ok()),
            cgroup: needs.cgroup.then(|| job.cgroups.get(&sample.cgroup()?).copied()).flatten(),
            target: None,
        };
        let stack = if context.is_shown { self.stack(context.thread, walker) } else { StackId::EMPTY };
        self.samples.add(Sample { event, thread, stack, details, weight: Weight { period, samples: 1 } });

        let has_runs = needs.runs && sample.event.has_all_branches();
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
                stack: StackId(root(&mut self.stacks, &mut self.roots, first)),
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
pub fn load(
    mut recording: Recording,
    storage: &Storage,
    options: Options,
) -> Result<(Profile, Findings), Error> {
    recording.allow_runs();
    let machine = Machine::new(&recording, options.search, storage);
    let tracker = Tracker::new(recording, &machine, options.selection);
    let mut crew = Crew::<Accumulator>::new(tracker, &machine, options);
    crew.run_until(u32::MAX)?;

    let (tracker, mut workers) = (&crew.tracker, crew.workers);
    let parts = workers.iter_mut().map(|worker| std::mem::take(&mut worker.sink).finish()).collect();
    let mut namer = Namer::new(&machine, options);
    let site_ids = namer.number_all(&workers.iter().map(|worker| worker.walker.sites()).collect::<Vec<_>>());
    // Naming takes the most memory, so all that can be freed goes first.
    let tallies: Vec<_> = workers.into_iter().map(|worker| worker.tally).collect();
    // Each has serial parts, which the other fills in.
    let mut joined = Profile::default();
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| concatenate(parts, &site_ids, &mut joined));
        namer.name_pending(tracker);
    });
    let Profile { stacks, stack_borders, samples, branches, runs, .. } = joined;
    namer.profile = Profile { stacks, stack_borders, samples, branches, runs, ..namer.profile };

    if namer.has_folded_code() {
        let mut stacks = std::mem::take(&mut namer.profile.stacks);
        for index in 0..stacks.len() {
            if namer.is_folded(stacks[index].site)
                && let Some(caller) = stacks.get(stacks[index].caller.index())
            {
                stacks[index].site = namer.as_called_from(caller.site, stacks[index].site);
            }
        }
        namer.profile.stacks = stacks;
        namer.name_pending(tracker);
    }
    let findings = Findings::new(tracker, tallies.iter(), &namer);
    namer.modules.into_par_iter().with_max_len(1).for_each(drop);
    Ok((namer.profile, findings))
}

/// Equal stacks of different workers stay apart, since looking for them costs more than reading both.
fn concatenate(parts: Vec<Part>, site_ids: &[Vec<SiteId>], profile: &mut Profile) {
    let Profile { stacks, stack_borders, samples, branches, runs, .. } = profile;
    let mut columns = [samples, branches, runs];
    stacks.reserve_exact(parts.iter().map(|(nodes, _)| nodes.len()).sum());
    for (index, column) in columns.iter_mut().enumerate() {
        column.reserve_exact(parts.iter().map(|(_, totals)| totals[index].len()).sum());
    }
    for ((nodes, totals), site_ids) in parts.into_iter().zip(site_ids) {
        stack_borders.push(stacks.len());
        let start = stacks.len() as u32;
        let moved = |stack: StackId| if stack == StackId::EMPTY { stack } else { StackId(start + stack.0) };
        let node = |it: PrefixNode| StackNode {
            caller: moved(StackId(it.parent)),
            site: site_ids[it.label as usize],
        };
        stacks.par_extend(nodes.into_par_iter().with_min_len(1 << 14).map(node));
        let sample = |sample: Sample| {
            let target = sample.details.target.map(|(site, missed)| (site_ids[site.index()], missed));
            Sample { stack: moved(sample.stack), details: Details { target, ..sample.details }, ..sample }
        };
        columns
            .iter_mut()
            .zip(totals)
            .for_each(|(column, totals)| column.par_extend(totals.samples().map(sample)));
    }
}
