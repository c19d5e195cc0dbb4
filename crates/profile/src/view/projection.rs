//! Selects samples and carries their stacks of sites over to a tree of frames, transforming them on the way.

use rayon::prelude::*;

use super::call_tree::CallTree;
use super::frames::Frames;
use super::keys::{KeyValues, Lookup};
use super::piece::{Ending, Piece};
use super::shares::Shares;
use crate::model::{FunctionId, FunctionKind, Profile, Sample, StackId, Thread, Weight};
use crate::numbering::Numbering;
use crate::prefix_tree::{PrefixNode, PrefixTree};
use crate::query::{Order, Parent, Query};
use crate::transform::{Edit, Role, Stage};

/// How far a stack has been carried over.
#[derive(Clone, Copy)]
struct Progress {
    node: u32,
    stage: Stage,
}

/// The progress of every stack in the current piece, in four bytes each.
struct Memo {
    /// The node counted from `base`, above two bits for the stage. Earlier pieces have left smaller numbers.
    by_stack: Vec<u32>,
    /// The number of the current piece's root.
    base: u32,
}

impl Memo {
    /// A stack's progress, if it is known. The empty stack is at the `start`.
    #[inline]
    fn get(&self, stack: StackId, start: Progress) -> Option<Progress> {
        let Some(&known) = self.by_stack.get(stack.index()) else { return Some(start) };
        let stage = [Stage::AboveRoot, Stage::Kept, Stage::BelowLast, Stage::Kept][known as usize & 3];
        Some(Progress { node: (known >> 2).checked_sub(self.base)?.wrapping_sub(1), stage })
    }

    #[inline]
    fn set(&mut self, stack: StackId, Progress { node, stage }: Progress) {
        self.by_stack[stack.index()] = (self.base + node.wrapping_add(1)) << 2 | stage as u32;
    }
}

pub(super) struct Projection<'a> {
    profile: &'a Profile,
    query: &'a Query,
    frames: &'a Frames,
    lookup: &'a Lookup<'a>,
    shows_thread: Vec<bool>,
    /// For each stack; empty if all are shown.
    shows_stack: Vec<bool>,
    /// For each stack; empty without a `parent` pattern.
    parents: Vec<Option<FunctionId>>,
    /// For each function; empty if there are no transforms.
    roles: Vec<Role>,
}

/// For each stack, its outermost or innermost function that can be a parent.
fn find_parents(profile: &Profile, parent: &Parent) -> Vec<Option<FunctionId>> {
    let is_parent: Vec<_> =
        profile.functions.par_iter().map(|function| function.matches(&parent.pattern)).collect();
    profile.fold_stacks(None, |above, site| {
        let mut here =
            profile.frames_of(site).iter().map(|frame| frame.function).filter(|it| is_parent[it.index()]);
        match parent.order {
            Order::Caller => above.or_else(|| here.next()),
            Order::Callee => here.next_back().or(above),
        }
    })
}

impl<'a> Projection<'a> {
    pub fn new(profile: &'a Profile, query: &'a Query, frames: &'a Frames, lookup: &'a Lookup<'a>) -> Self {
        let transforms = &query.transforms;
        let (mut roles, mut shows_stack) = (Vec::new(), Vec::new());
        if !transforms.are_empty() {
            transforms.extend_roles(profile, &mut roles);
            if query.merges_junk {
                let as_shown = roles[FunctionId::JUNK.index()];
                let junk = roles.iter_mut().zip(&profile.functions).filter(|(_, it)| profile.is_junk(it));
                junk.for_each(|(role, _)| *role = *role | as_shown);
            }
            let with_site = |above, site| {
                profile.frames_of(site).iter().fold(above, |all, it| all | roles[it.function.index()])
            };
            shows_stack.extend(
                profile.fold_stacks(Role::default(), with_site).into_iter().map(|all| transforms.show(all)),
            );
        }
        let parents = query.parent.as_ref().map_or_else(Vec::new, |parent| find_parents(profile, parent));
        let shows =
            |thread: &Thread| query.selection.shows_thread(thread.pid, thread.tid, Some(&thread.comm));
        Self {
            profile,
            query,
            frames,
            lookup,
            shows_thread: profile.threads.iter().map(shows).collect(),
            shows_stack,
            parents,
            roles,
        }
    }

    pub fn counts(&self, sample: &Sample) -> bool {
        let is_unresolved = || {
            self.profile
                .sites_of(sample.stack)
                .next()
                .is_some_and(|leaf| self.profile[self.profile.host_of(leaf)].is_unresolved())
        };
        self.query.selection.counts(&sample.details)
            && !(self.query.transforms.hide_unresolved && is_unresolved())
    }

    pub fn shows(&self, sample: &Sample) -> bool {
        let stack = sample.stack.index();
        sample.stack != StackId::EMPTY
            && self.shows_thread[sample.thread.index()]
            && self.shows_stack.get(stack).is_none_or(|&shown| shown)
            && self
                .query
                .parent
                .as_ref()
                .is_none_or(|parent| !parent.required || self.parents[stack].is_some())
    }

    pub fn call_tree(&self, event: usize, samples: &[&Sample], shares: &Shares) -> CallTree {
        let pieces_of = |share| self.pieces(shares.members(share, samples), shares.are_merged);
        let (mut counted, mut numbers) = (Weight::default(), Numbering::default());
        let mut groups: Vec<Vec<Piece>> = Vec::new();
        for (weight, pieces) in (0..shares.count).into_par_iter().map(pieces_of).collect::<Vec<_>>() {
            counted += weight;
            for (values, piece) in pieces {
                let group = numbers.number(values) as usize;
                groups.resize_with(numbers.values.len(), Vec::new);
                groups[group].push(piece);
            }
        }
        CallTree::new(
            event,
            counted,
            numbers.values.into_iter().zip(groups).collect(),
            self.frames,
            self.query.keeps_samples,
        )
    }

    /// The weight of the samples that count, and a piece for each group of those that are shown.
    fn pieces<'s>(
        &self,
        samples: impl Iterator<Item = &'s Sample>,
        merges: bool,
    ) -> (Weight, Vec<(KeyValues, Piece<'s>)>) {
        let (profile, query) = (self.profile, self.query);
        let mut counted = Weight::default();
        let mut groups: Numbering<KeyValues> = Numbering::default();
        let mut members: Vec<(Vec<Ending>, Weight)> = Vec::new();
        let thread_decides = query.keys.iter().all(|key| key.is_of_frames() || key.is_of_threads());
        let mut group_of_thread = vec![None; profile.threads.len()];
        for sample in samples.filter(|sample| self.counts(sample)) {
            counted += sample.weight;
            if !self.shows(sample) {
                continue;
            }
            let known = &mut group_of_thread[sample.thread.index()];
            let group = known.filter(|_| thread_decides).unwrap_or_else(|| {
                let parent = self.parents.get(sample.stack.index()).copied().flatten();
                let value = |&key| self.lookup.of_sample(key, profile, query, sample, parent);
                let group = groups.number(query.keys.iter().map(value).collect());
                members.resize_with(groups.values.len(), Default::default);
                group
            });
            *known = Some(group);
            let (endings, weight) = &mut members[group as usize];
            // Until it is carried over, a sample ends at its stack.
            endings.push(Ending { node: sample.stack.0, sample });
            *weight += sample.weight;
        }

        let (mut progress, mut path) =
            (Memo { by_stack: vec![0; profile.stacks.len()], base: 1 }, Vec::new());
        let piece = |(mut endings, weight): (Vec<Ending<'s>>, Weight)| {
            let nodes = profile.stacks.len() * endings.len() / profile.samples.len().max(endings.len());
            let mut tree =
                PrefixTree::with_capacity(nodes + nodes / 4, if merges { endings.len() } else { 0 });
            let start = Progress { node: PrefixTree::ROOT, stage: query.transforms.first_stage() };
            for Ending { node, .. } in &mut endings {
                *node = self.carry_over(StackId(*node), start, &mut progress, &mut path, &mut tree, merges);
                let is_marker = |last: &PrefixNode| {
                    profile[self.frames.all[last.label as usize].function].kind == FunctionKind::Marker
                };
                if *node == PrefixTree::ROOT
                    || (!self.roles.is_empty() && is_marker(&tree.nodes()[*node as usize]))
                {
                    *node = tree.child(*node, self.frames.hidden);
                }
            }
            progress.base += tree.nodes().len() as u32 + 1;
            Piece::new(tree.into_nodes(), endings, weight)
        };
        (counted, groups.values.into_iter().zip(members.into_iter().map(piece)).collect())
    }

    /// The node of a stack. Only the part that no earlier stack of the group shares is walked.
    #[inline]
    fn carry_over(
        &self,
        stack: StackId,
        start: Progress,
        progress: &mut Memo,
        path: &mut Vec<StackId>,
        tree: &mut PrefixTree,
        merges: bool,
    ) -> u32 {
        let profile = self.profile;
        let mut at = stack;
        let mut state = loop {
            if let Some(known) = progress.get(at, start) {
                break known;
            }
            path.push(at);
            at = self.caller_of(at);
        };
        while let Some(stack) = path.pop() {
            for &frame in self.frames.of_site(profile, profile[stack].site) {
                state = match self.roles.is_empty() && !self.is_merged(frame) {
                    true if merges => Progress { node: tree.child(state.node, frame), ..state },
                    true => Progress { node: tree.push(state.node, frame), ..state },
                    false => self.transform(state, frame, tree),
                };
            }
            progress.set(stack, state);
        }
        state.node
    }

    /// A sampled address that merely skidded within its function takes the place of the chain's first.
    #[inline]
    fn caller_of(&self, stack: StackId) -> StackId {
        let (profile, node) = (self.profile, self.profile[stack]);
        match profile.stacks.get(node.caller.index()).filter(|_| !self.frames.is_plain(node.site)) {
            Some(above)
                if profile[node.site].is_detached
                    && profile.host_of(above.site) == profile.host_of(node.site) =>
            {
                above.caller
            }
            _ => node.caller,
        }
    }

    #[inline]
    fn is_merged(&self, frame: u32) -> bool {
        self.query.merges_junk && self.frames.shown_function(frame) == FunctionId::JUNK
    }

    fn transform(&self, state: Progress, frame: u32, tree: &mut PrefixTree) -> Progress {
        let function = |frame: u32| self.frames.shown_function(frame);
        let (above, mut stage) = (tree.nodes().get(state.node as usize).copied(), state.stage);
        let recurses = above.is_some_and(|above| function(above.label) == function(frame));
        let role =
            self.roles.get(self.frames.all[frame as usize].function.index()).copied().unwrap_or_default();
        let node = match self.query.transforms.edit(&mut stage, role, recurses, self.frames.is_inlined(frame))
        {
            Edit::Drop => state.node,
            // A frame pointer that points to itself repeats its junk up to the kernel's limit.
            Edit::Keep if recurses && self.is_merged(frame) => state.node,
            Edit::Keep => tree.child(state.node, frame),
            Edit::Replace => tree.child(above.map_or(PrefixTree::ROOT, |above| above.parent), frame),
        };
        Progress { node, stage }
    }
}
