//! The stacks of one event as a tree in preorder, so that a subtree is a range and its weight a subtraction.

use std::ops::Range;

use super::frames::Frames;
use super::keys::KeyValues;
use crate::model::{Sample, Weight};
use crate::prefix_tree::{PrefixNode, PrefixTree};

/// The node at which some samples' stack ends.
#[derive(Clone, Copy)]
pub(super) struct Ending<'a> {
    pub node: u32,
    pub sample: &'a Sample,
}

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
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub node: u32,
    /// The node that their Self belongs to: the nearest one that is not inlined.
    pub owner: u32,
}

/// The shown samples of one event.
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
}

impl CallTree {
    pub(super) fn new(
        event: usize,
        counted: Weight,
        groups: Vec<KeyValues>,
        unordered: Vec<PrefixNode>,
        endings: Vec<Ending>,
        frames: &Frames,
        keeps_samples: bool,
    ) -> Self {
        // Parents come before children, so one pass backwards gives sizes and one forwards gives places.
        let mut sizes = vec![1_u32; unordered.len()];
        for (index, node) in
            unordered.iter().enumerate().rev().filter(|(_, node)| node.parent != PrefixTree::ROOT)
        {
            sizes[node.parent as usize] += sizes[index];
        }
        let count = unordered.len() as u32;
        let mut nodes = vec![TreeNode { end: count + 1, ..TreeNode::default() }; unordered.len() + 1];
        let mut places = Vec::with_capacity(unordered.len());
        let mut next_top = 0;
        // A size is needed only until its node is placed; from then on the slot holds its next child's place.
        let mut next_child = sizes;
        for (index, node) in unordered.into_iter().enumerate() {
            let size = next_child[index];
            let next = next_child.get_mut(node.parent as usize).unwrap_or(&mut next_top);
            let place = std::mem::replace(next, *next + size);
            next_child[index] = place + 1;
            let parent = places.get(node.parent as usize).copied().unwrap_or(PrefixTree::ROOT);
            nodes[place as usize] =
                TreeNode { frame: node.label, parent, end: place + size, leaves_before: 0 };
            places.push(place);
        }
        drop(next_child);

        for ending in &endings {
            nodes[places[ending.node as usize] as usize].leaves_before = 1;
        }
        let mut leaves = Vec::new();
        for index in 0..nodes.len() {
            if std::mem::replace(&mut nodes[index].leaves_before, leaves.len() as u32) == 1 {
                leaves.push(Leaf { node: index as u32, owner: owner(&nodes, index as u32, frames) });
            }
        }
        let mut running = vec![Weight::default(); leaves.len() + 1];
        let kept = endings.iter().take_while(|_| keeps_samples);
        let samples = kept.map(|ending| (*ending.sample, places[ending.node as usize])).collect();
        for ending in endings {
            running[nodes[places[ending.node as usize] as usize].leaves_before as usize + 1] +=
                ending.sample.weight;
        }
        for index in 1..running.len() {
            running[index] = running[index] + running[index - 1];
        }

        let mut tree = Self { event, counted, groups: Vec::new(), samples, nodes, leaves, running };
        let tops =
            std::iter::successors(Some(0), |&top: &u32| tree.nodes.get(top as usize).map(|node| node.end));
        tree.groups = groups
            .into_iter()
            .zip(tops)
            .map(|(values, node)| Group { values, weight: tree.total(node), node })
            .collect();
        tree
    }

    /// The weight of the shown samples.
    pub fn shown(&self) -> Weight {
        self.running[self.leaves.len()]
    }

    /// The leaves in the subtree of `node`.
    #[inline]
    pub(super) fn leaves_below(&self, node: u32) -> Range<usize> {
        let node = &self.nodes[node as usize];
        node.leaves_before as usize..self.nodes[node.end as usize].leaves_before as usize
    }

    #[inline]
    pub(super) fn weight_of(&self, leaves: Range<usize>) -> Weight {
        self.running[leaves.end] - self.running[leaves.start]
    }

    /// The weight of the stacks that end at `node`.
    #[inline]
    pub(super) fn ending_at(&self, node: u32) -> Weight {
        let leaves_before = |node: u32| self.nodes[node as usize].leaves_before as usize;
        self.weight_of(leaves_before(node)..leaves_before(node + 1))
    }

    #[inline]
    pub(super) fn total(&self, node: u32) -> Weight {
        self.weight_of(self.leaves_below(node))
    }

    #[inline]
    pub(super) fn children(&self, node: u32) -> impl Iterator<Item = u32> {
        let end = self.nodes[node as usize].end;
        let inside = move |child: u32| (child < end).then_some(child);
        std::iter::successors(inside(node + 1), move |&child| inside(self.nodes[child as usize].end))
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
        caller(&self.nodes, node)
    }

    /// The nodes of a group that stand for frames.
    pub(super) fn nodes_of(&self, group: &Group) -> Range<u32> {
        group.node + 1..self.nodes[group.node as usize].end
    }
}

#[inline]
fn caller(nodes: &[TreeNode], node: u32) -> Option<u32> {
    Some(nodes[node as usize].parent).filter(|&parent| nodes[parent as usize].parent != PrefixTree::ROOT)
}

fn owner(nodes: &[TreeNode], mut node: u32, frames: &Frames) -> u32 {
    while frames.yields_self(nodes[node as usize].frame)
        && let Some(caller) = caller(nodes, node)
    {
        node = caller;
    }
    node
}
