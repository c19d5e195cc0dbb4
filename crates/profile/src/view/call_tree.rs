//! The stacks of one event as a tree in preorder, so that a subtree is a range and its weight a subtraction.

use std::ops::Range;

use rayon::prelude::*;

use super::frames::Frames;
use super::keys::KeyValues;
use super::piece::{Piece, Room};
use crate::filled::filled;
use crate::model::{Sample, Weight};
use crate::prefix_tree::PrefixTree;

const MOST_RUNS: usize = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct TreeNode {
    /// The frame; for the top node of a group, the group.
    pub frame: u32,
    pub parent: u32,
    /// The first node after the subtree.
    pub end: u32,
    /// How many leaves come before this node. A leaf is a node at which stacks end.
    pub leaves_before: u32,
}

/// The samples that agree in every key that does not depend on the frame.
#[derive(Clone, Debug)]
pub struct Group {
    /// One value for each key of the query; 0 for keys of frames.
    pub values: KeyValues,
    /// The weight of its samples.
    pub weight: Weight,
    pub(super) node: u32,
}

/// A node at which stacks end.
#[derive(Clone, Copy, Default)]
pub(super) struct Leaf {
    pub node: u32,
    /// The node that their Self belongs to: the nearest one that is not inlined.
    pub owner: u32,
}

/// The shown samples of one event.
///
/// Threads build it in pieces, so unless the query keeps samples, one stack may be in it more than once.
pub struct CallTree {
    /// The index of the event in the profile.
    pub event: usize,
    /// The weight of all samples that count, shown or not.
    pub counted: Weight,
    /// The groups, in no particular order.
    pub groups: Vec<Group>,
    /// If the query keeps them: the shown samples in no particular order, each with its last [`Step`](super::Step).
    pub samples: Vec<(Sample, u32)>,
    /// In preorder, with one more node at the end that closes the last subtree.
    pub(super) nodes: Vec<TreeNode>,
    pub(super) leaves: Vec<Leaf>,
    /// The weight before each leaf, and then of all.
    running: Vec<Weight>,
    pieces: Vec<(u32, Range<u32>)>,
}

impl CallTree {
    pub(super) fn new(
        event: usize,
        counted: Weight,
        groups: Vec<(KeyValues, Vec<Piece>)>,
        frames: &Frames,
        keeps_samples: bool,
    ) -> Self {
        let pieces = || groups.iter().flat_map(|(_, pieces)| pieces);
        let node_count = groups.len() + pieces().map(Piece::node_count).sum::<usize>();
        let leaf_count = pieces().map(|piece| piece.leaf_count).sum();
        let nodes = filled(TreeNode::default(), node_count + 1);
        let (leaves, running) =
            (filled(Leaf::default(), leaf_count), filled(Weight::default(), leaf_count + 1));
        let (samples, pieces) = Default::default();
        let mut tree = Self { event, counted, groups: Vec::new(), samples, nodes, leaves, running, pieces };
        tree.nodes[node_count] =
            TreeNode { end: node_count as u32 + 1, leaves_before: leaf_count as u32, ..TreeNode::default() };

        let mut free = (&mut tree.nodes[..], &mut tree.leaves[..], &mut tree.running[1..]);
        let (mut nodes_before, mut leaves_before, mut weight_before) = (0, 0, Weight::default());
        let mut work = Vec::new();
        for (group, (values, pieces)) in (0..).zip(groups) {
            let (top, weight) = (nodes_before, pieces.iter().map(|piece| piece.weight).sum());
            let end = top + 1 + pieces.iter().map(Piece::node_count).sum::<usize>() as u32;
            take(&mut free.0, 1)[0] = TreeNode { frame: group, parent: PrefixTree::ROOT, end, leaves_before };
            tree.groups.push(Group { values, weight, node: top });
            nodes_before += 1;
            for piece in pieces {
                let (nodes, leaves) =
                    (take(&mut free.0, piece.node_count()), take(&mut free.1, piece.leaf_count));
                let running = take(&mut free.2, piece.leaf_count);
                let room = Room { top, nodes, nodes_before, leaves, leaves_before, running, weight_before };
                nodes_before += piece.node_count() as u32;
                leaves_before += piece.leaf_count as u32;
                weight_before += piece.weight;
                tree.pieces.push((group, room.nodes_before..nodes_before));
                work.push((piece, room));
            }
        }
        let lay_out = |(piece, room): (Piece, Room)| piece.lay_out(room, frames, keeps_samples);
        tree.samples = work.into_par_iter().with_max_len(1).flat_map_iter(lay_out).collect();
        tree
    }

    /// The group and the nodes of each piece, in order. Each is whole subtrees, which one thread can read alone.
    pub(super) fn pieces(&self) -> impl IndexedParallelIterator<Item = &(u32, Range<u32>)> {
        // Their sizes differ widely, but each run of them costs a reader its own scratch space.
        self.pieces.par_iter().with_max_len(self.pieces.len().div_ceil(MOST_RUNS).max(1))
    }

    /// The weight of the shown samples.
    pub fn shown(&self) -> Weight {
        self.running[self.leaves.len()]
    }

    /// The leaves in the subtree of `node`.
    #[inline]
    pub(super) fn leaves_below(&self, node: u32) -> Range<usize> {
        self.leaves_among(&(node..self.nodes[node as usize].end))
    }

    /// The leaves among some nodes.
    #[inline]
    pub(super) fn leaves_among(&self, nodes: &Range<u32>) -> Range<usize> {
        let leaves_before = |node: u32| self.nodes[node as usize].leaves_before as usize;
        leaves_before(nodes.start)..leaves_before(nodes.end)
    }

    #[inline]
    pub(super) fn weight_of(&self, leaves: Range<usize>) -> Weight {
        self.running[leaves.end] - self.running[leaves.start]
    }

    /// The weight of the stacks that end at `node`.
    #[inline]
    pub(super) fn ending_at(&self, node: u32) -> Weight {
        self.weight_of(self.leaves_among(&(node..node + 1)))
    }

    #[inline]
    pub(super) fn total(&self, node: u32) -> Weight {
        self.weight_of(self.leaves_below(node))
    }

    #[inline]
    pub(super) fn children(&self, node: u32) -> impl Iterator<Item = u32> {
        self.outermost(node + 1..self.nodes[node as usize].end)
    }

    /// Takes the cache misses for many nodes, and for the node after each, at once.
    #[inline]
    pub(super) fn prefetch(&self, nodes: impl Iterator<Item = u32>) {
        std::hint::black_box(
            nodes
                .fold(0, |all, node| all ^ self.nodes[node as usize].end ^ self.nodes[node as usize + 1].end),
        );
    }

    /// The same for their weights too.
    #[inline]
    pub(super) fn prefetch_totals(&self, nodes: &[u32]) {
        self.prefetch(nodes.iter().copied());
        std::hint::black_box(nodes.iter().fold(0, |all, &node| all ^ self.total(node).period));
    }

    /// Whether `node` is the only child of the node before it, at which no stack ends.
    #[inline]
    pub(super) fn has_all_stacks_of_parent(&self, node: u32) -> bool {
        let (before, this) = (&self.nodes[node as usize - 1], &self.nodes[node as usize]);
        (before.end, before.leaves_before) == (this.end, this.leaves_before)
    }

    /// The tops of the subtrees that `nodes` consists of.
    #[inline]
    pub(super) fn outermost(&self, Range { start, end }: Range<u32>) -> impl Iterator<Item = u32> {
        let inside = move |child: u32| (child < end).then_some(child);
        std::iter::successors(inside(start), move |&child| inside(self.nodes[child as usize].end))
    }

    /// The one of `first` and its later siblings that has `leaf` in its subtree.
    #[inline]
    pub(super) fn sibling_holding(&self, first: u32, leaf: u32) -> u32 {
        // A node can have thousands of children, and a leaf can be far below, so both ways are tried in step.
        let (parent, mut across, mut upward) = (self.nodes[first as usize].parent, first, leaf);
        loop {
            let (end, above) = (self.nodes[across as usize].end, self.nodes[upward as usize].parent);
            if leaf < end {
                return across;
            } else if above == parent {
                return upward;
            }
            (across, upward) = (end, above);
        }
    }

    /// The caller of `node`, unless it is the outermost frame.
    #[inline]
    pub(super) fn caller(&self, node: u32) -> Option<u32> {
        Some(self.nodes[node as usize].parent)
            .filter(|&parent| self.nodes[parent as usize].parent != PrefixTree::ROOT)
    }

    /// The nodes of a group that stand for frames.
    pub(super) fn nodes_of(&self, group: &Group) -> Range<u32> {
        group.node + 1..self.nodes[group.node as usize].end
    }
}

fn take<'t, T>(free: &mut &'t mut [T], count: usize) -> &'t mut [T] {
    free.split_off_mut(..count).expect("the pieces were counted")
}
