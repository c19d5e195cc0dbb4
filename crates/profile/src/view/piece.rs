//! Some stacks of one group as a tree of their own, which one thread builds and then lays out in preorder.

use super::call_tree::{Leaf, TreeNode};
use super::frames::Frames;
use crate::model::{Sample, Weight};
use crate::prefix_tree::{PrefixNode, PrefixTree};

/// The node at which some samples' stack ends.
#[derive(Clone, Copy)]
pub(super) struct Ending<'a> {
    pub node: u32,
    pub sample: &'a Sample,
}

pub(super) struct Piece<'a> {
    nodes: Vec<PrefixNode>,
    endings: Vec<Ending<'a>>,
    pub leaf_count: usize,
    pub weight: Weight,
}

/// The part of a call tree that a piece fills, and what comes before it there.
pub(super) struct Room<'t> {
    /// The top node of its group.
    pub top: u32,
    pub nodes: &'t mut [TreeNode],
    pub nodes_before: u32,
    pub leaves: &'t mut [Leaf],
    pub leaves_before: u32,
    /// The weight up to and including each leaf.
    pub running: &'t mut [Weight],
    pub weight_before: Weight,
}

impl<'a> Piece<'a> {
    pub fn new(nodes: Vec<PrefixNode>, endings: Vec<Ending<'a>>, weight: Weight) -> Self {
        let mut is_leaf = vec![false; nodes.len()];
        let is_new = |ending: &&Ending| !std::mem::replace(&mut is_leaf[ending.node as usize], true);
        Self { leaf_count: endings.iter().filter(is_new).count(), nodes, endings, weight }
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Fills `room`. If it `keeps_samples`, gives each with its last node.
    pub fn lay_out(self, room: Room, frames: &Frames, keeps_samples: bool) -> Vec<(Sample, u32)> {
        let Room { top, nodes, nodes_before, leaves, leaves_before, running, weight_before } = room;
        // Parents come before children, so one pass backwards gives sizes and one forwards gives places.
        let mut slots = vec![Slot { place: 0, room: 1 }; self.nodes.len()];
        for (index, node) in
            self.nodes.iter().enumerate().rev().filter(|(_, it)| it.parent != PrefixTree::ROOT)
        {
            slots[node.parent as usize].room += slots[index].room;
        }
        let mut above_all = Slot { place: top, room: nodes_before };
        for (index, node) in self.nodes.into_iter().enumerate() {
            let size = slots[index].room;
            let parent = slots.get_mut(node.parent as usize).unwrap_or(&mut above_all);
            let (place, end) = (parent.room, parent.room + size);
            parent.room = end;
            nodes[(place - nodes_before) as usize] =
                TreeNode { frame: node.label, parent: parent.place, end, leaves_before: 0 };
            slots[index] = Slot { place, room: place + 1 };
        }

        let own = |node: u32| (node - nodes_before) as usize;
        let mut endings = self.endings;
        for ending in &mut endings {
            ending.node = slots[ending.node as usize].place;
            nodes[own(ending.node)].leaves_before = 1;
        }
        drop(slots);
        let mut count = 0;
        for (node, index) in nodes.iter_mut().zip(nodes_before..) {
            // Writing every node's index spares a branch that cannot be predicted.
            if let Some(leaf) = leaves.get_mut(count as usize) {
                leaf.node = index;
            }
            count += std::mem::replace(&mut node.leaves_before, leaves_before + count);
        }
        for leaf in leaves {
            leaf.owner = leaf.node;
            while let TreeNode { frame, parent, .. } = nodes[own(leaf.owner)]
                && frames.yields_self(frame)
                && parent != top
            {
                leaf.owner = parent;
            }
        }
        for Ending { node, sample } in &endings {
            running[(nodes[own(*node)].leaves_before - leaves_before) as usize] += sample.weight;
        }
        running.iter_mut().fold(weight_before, |before, weight| {
            *weight += before;
            *weight
        });
        endings.iter().take_while(|_| keeps_samples).map(|ending| (*ending.sample, ending.node)).collect()
    }
}

#[derive(Clone, Copy)]
struct Slot {
    place: u32,
    /// The size of the node's subtree until it is placed; from then on, its next child's place.
    room: u32,
}
