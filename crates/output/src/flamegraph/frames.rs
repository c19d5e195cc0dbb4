//! Which frames are drawn: walks a tree and its base in lockstep, and opens only what is wide enough.

use std::cmp::Reverse;

use foldhash::HashMap;
use perfread_profile::{Branch, CallTree, Group, Key, LeafSet, Node, Order, Shift, Threshold, View, Weight};
use rayon::prelude::*;

use super::Options;

/// Indexes of the two sides, in the order of [`Shift`].
pub(super) const OLD: usize = 0;
pub(super) const NEW: usize = 1;

/// Frames under a pixel are what a zoom reveals, so a graph takes the first of these widths that leaves it small.
const FINE_WIDTHS: [f64; 3] = [0.1, 0.25, 0.5];
/// About 4 MB.
const MOST_FINE_FRAMES: usize = 20_000;

/// What a frame stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    All,
    Vanished,
    /// The samples with this value of a key.
    Group(Key, u64),
    Code(Node),
    /// Siblings that are each too narrow to draw.
    Narrow,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub subject: Subject,
    pub is_inlined: bool,
    pub depth: usize,
    /// What its width stands for.
    pub weight: Weight,
    /// Its Self, in a top-down graph.
    pub own: Weight,
    /// The weight of its children that are too narrow to draw.
    pub pruned: Weight,
    /// The weight of all stacks through it, on each side.
    pub sides: [Weight; 2],
}

/// The frames under one root.
pub(super) struct Part<'t> {
    pub tree: &'t CallTree,
    /// What percentages divide by.
    pub whole: Weight,
    /// The same for each side, if there is a base.
    pub wholes: Option<[Weight; 2]>,
    /// In preorder, from the root.
    pub frames: Vec<Frame>,
}

impl Part<'_> {
    pub fn shift(&self, frame: &Frame) -> Option<Shift> {
        self.wholes
            .filter(|_| frame.subject != Subject::Narrow)
            .map(|wholes| Shift { parts: frame.sides, wholes })
    }

    pub fn is_of_vanished(&self) -> bool {
        self.frames[0].subject == Subject::Vanished
    }
}

/// The stacks of one side that pass through a frame.
enum Stacks {
    Groups(Vec<Group>),
    Branch(Branch),
}

/// A frame whose children are not known yet, with the stacks of each side.
type Unopened = (Subject, [Option<Stacks>; 2]);

impl Stacks {
    fn weight(&self) -> Weight {
        match self {
            Self::Groups(groups) => groups.iter().map(|group| group.weight).sum(),
            Self::Branch(branch) => branch.total,
        }
    }

    /// The children of the frame at `depth`, heaviest first, and the weight of those left out.
    fn open(
        self,
        view: &View,
        tree: &CallTree,
        depth: usize,
        order: Order,
        threshold: Threshold,
    ) -> (Vec<(Subject, Self)>, Weight) {
        let (branches, all) = match (self, view.query.keys.get(depth)) {
            (Self::Groups(mut groups), Some(&key)) => {
                groups.sort_by_key(|group| view.cell(key, group.values[depth]));
                let alike = groups.chunk_by(|a, b| a.values[depth] == b.values[depth]);
                let mut children: Vec<_> = alike
                    .map(|it| (Subject::Group(key, it[0].values[depth]), Self::Groups(it.to_vec())))
                    .collect();
                children.sort_by_cached_key(|(_, stacks)| Reverse(stacks.weight().period));
                return (children, Weight::default());
            }
            (Self::Groups(groups), None) => view.roots(tree, &groups, order, threshold),
            (Self::Branch(branch), _) => view.open(tree, &LeafSet::default(), &branch, threshold),
        };
        let left_out = all - branches.iter().map(|branch| branch.total).sum();
        (
            branches.into_iter().map(|branch| (Subject::Code(branch.node), Self::Branch(branch))).collect(),
            left_out,
        )
    }
}

/// The graph of `tree`, and then that of the stacks which only `base` has, if there are any.
pub(super) fn parts<'t>(
    view: &View,
    tree: &'t CallTree,
    base: Option<&'t CallTree>,
    options: &Options,
) -> Vec<Part<'t>> {
    let down_to = |min_width, most_frames| parts_down_to(min_width, most_frames, view, tree, base, options);
    let is_small =
        |parts: &Vec<Part>| parts.iter().map(|part| part.frames.len()).sum::<usize>() <= MOST_FINE_FRAMES;
    let fine_widths = FINE_WIDTHS.into_iter().filter(|_| options.min_width.is_none());
    let fine = fine_widths.filter_map(|min_width| down_to(min_width, MOST_FINE_FRAMES)).find(is_small);
    fine.or_else(|| down_to(options.min_width.unwrap_or(1.0), usize::MAX)).unwrap_or_default()
}

/// Gives up once `tree` alone has more than `most_frames`.
fn parts_down_to<'t>(
    min_width: f64,
    most_frames: usize,
    view: &View,
    tree: &'t CallTree,
    base: Option<&'t CallTree>,
    options: &Options,
) -> Option<Vec<Part<'t>>> {
    let trees = [base.unwrap_or(tree), tree];
    let wholes = trees.map(|tree| view.whole(tree));
    let shown = trees.map(|tree| tree.shown().percent_of(view.whole(tree)));
    let least_percent = shown[OLD].max(shown[NEW]) * min_width / options.inner_width();
    let is_wide =
        |side: usize, weight: Weight| weight.period > 0 && weight.percent_of(wholes[side]) >= least_percent;
    // What is narrow on one side can be wide on the other.
    let threshold =
        Threshold::percent_of(wholes[NEW], if base.is_some() { 0.0 } else { least_percent / 2.0 });
    let weigh = |stacks: &[Option<Stacks>; 2]| {
        stacks.each_ref().map(|stacks| stacks.as_ref().map_or(Weight::default(), Stacks::weight))
    };

    let open = |depth: usize, (subject, stacks): Unopened| {
        let sides = weigh(&stacks);
        let (mut frames, mut children) = ([None; 2], Vec::<Unopened>::new());
        let mut positions = HashMap::default();
        for (side, stacks) in stacks.into_iter().enumerate().rev() {
            let Some(stacks) = stacks else { continue };
            let (is_inlined, own) = match &stacks {
                Stacks::Branch(branch) => (branch.is_inlined, view.self_of(trees[side], branch)),
                Stacks::Groups(_) => (false, Weight::default()),
            };
            let (opened, mut pruned) = stacks.open(view, trees[side], depth, options.order, threshold);
            for (subject, child) in opened {
                if !is_wide(side, child.weight()) {
                    pruned += child.weight();
                }
                let position = *positions.entry(subject).or_insert(children.len());
                if position == children.len() {
                    children.push((subject, [None, None]));
                }
                children[position].1[side] = Some(child);
            }
            let frame = Frame { subject, is_inlined, depth, weight: sides[side], own, pruned, sides };
            frames[side] = (depth == 0 || is_wide(side, sides[side])).then_some(frame);
        }
        children
            .retain(|(_, stacks)| weigh(stacks).into_iter().enumerate().any(|(side, it)| is_wide(side, it)));
        (frames, children)
    };

    // Every frame that is wide enough on either side. Threads share the frames of one depth.
    let tops = [base, Some(tree)].map(|tree| tree.map(|tree| Stacks::Groups(tree.groups.clone())));
    let (mut level, mut by_depth, mut count) = (vec![(Subject::All, tops)], Vec::new(), 0);
    while !level.is_empty() {
        let opened = std::mem::take(&mut level).into_par_iter().map(|it| open(by_depth.len(), it));
        let (frames, children): (Vec<_>, Vec<_>) = opened.unzip();
        count += frames.iter().filter(|sides| sides[NEW].is_some()).count();
        if count > most_frames {
            return None;
        }
        let child_counts: Vec<_> = children.iter().map(Vec::len).collect();
        by_depth.push(frames.into_iter().zip(child_counts));
        level.extend(children.into_iter().flatten());
    }

    let [old, new] = in_preorder(by_depth);
    let part = |side: usize, frames| Part {
        tree: trees[side],
        whole: wholes[side],
        wholes: base.map(|_| wholes),
        frames: with_narrow(frames, |weight| is_wide(side, weight)),
    };
    let parts = [part(NEW, new), part(OLD, vanished(old))].into_iter();
    Some(parts.filter(|part| part.frames.first().is_some_and(|root| root.weight.period > 0)).collect())
}

/// The frames of each side, given those of each depth in order, each with its number of children.
fn in_preorder(mut by_depth: Vec<impl Iterator<Item = ([Option<Frame>; 2], usize)>>) -> [Vec<Frame>; 2] {
    let (mut all, mut depths) = (<[Vec<Frame>; 2]>::default(), vec![0]);
    while let Some(depth) = depths.pop()
        && let Some((sides, children)) = by_depth[depth].next()
    {
        all.iter_mut().zip(sides).for_each(|(all, frame)| all.extend(frame));
        depths.extend(std::iter::repeat_n(depth + 1, children));
    }
    all
}

/// The frames that the new side lacks, and their callers, narrowed to just those.
fn vanished(mut frames: Vec<Frame>) -> Vec<Frame> {
    // For each depth, the weight of the siblings that were passed on the way back to their parent.
    let mut passed: Vec<Weight> = Vec::new();
    for frame in frames.iter_mut().rev() {
        passed.resize(frame.depth + 2, Weight::default());
        let children = passed.pop().unwrap_or_default();
        if frame.sides[NEW].period > 0 {
            *frame = Frame { weight: children, own: Weight::default(), pruned: Weight::default(), ..*frame };
        }
        passed[frame.depth] += frame.weight;
        if frame.depth == 0 {
            frame.subject = Subject::Vanished;
        }
    }
    frames.retain(|frame| frame.weight.period > 0);
    frames
}

/// Adds a last child for what a frame's children leave out, which would otherwise look like its Self.
fn with_narrow(frames: Vec<Frame>, is_wide: impl Fn(Weight) -> bool) -> Vec<Frame> {
    let (mut all, mut waiting) = (Vec::new(), Vec::<Frame>::new());
    for frame in frames {
        all.extend(std::iter::from_fn(|| waiting.pop_if(|narrow| narrow.depth > frame.depth)));
        all.push(frame);
        waiting.extend(is_wide(frame.pruned).then(|| Frame {
            subject: Subject::Narrow,
            is_inlined: false,
            depth: frame.depth + 1,
            weight: frame.pruned,
            own: Weight::default(),
            pruned: Weight::default(),
            sides: Default::default(),
        }));
    }
    all.extend(waiting.into_iter().rev());
    all
}
