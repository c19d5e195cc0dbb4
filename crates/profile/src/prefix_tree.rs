//! A growing set of sequences that share their prefixes, in one flat array.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::model::{SiteId, StackId, StackNode};

/// The last element of a sequence, and the sequence before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct PrefixNode {
    pub parent: u32,
    pub label: u32,
}

/// A prefix tree in which parents come before their children.
///
/// The new part of a sequence is appended in one piece, so a node's first child is nearly always the next
/// node. Only the other children are hashed: at most one for each sequence, however long it is.
#[derive(Default)]
pub struct PrefixTree {
    nodes: Vec<PrefixNode>,
    /// Only their ids: the node that a lookup compares lies beside the one that the next step reads.
    later_children: HashTable<u32>,
    hasher: RandomState,
}

impl PrefixTree {
    /// The empty sequence.
    pub const ROOT: u32 = u32::MAX;

    /// An empty tree with room for about this many nodes and sequences.
    pub fn with_capacity(nodes: usize, sequences: usize) -> Self {
        let later_children = HashTable::with_capacity(sequences.min(nodes));
        Self { nodes: Vec::with_capacity(nodes), later_children, hasher: RandomState::default() }
    }

    /// The sequence `parent` followed by `label`.
    #[inline]
    pub fn child(&mut self, parent: u32, label: u32) -> u32 {
        let (node, next) = (PrefixNode { parent, label }, parent.wrapping_add(1));
        let fresh = self.nodes.len() as u32;
        let id = match self.nodes.get(next as usize) {
            Some(first) if *first == node => return next,
            Some(_) => {
                let Self { nodes, later_children, hasher } = self;
                let hash = |node: PrefixNode| hasher.hash_one(node);
                let is_it = |&id: &u32| nodes[id as usize] == node;
                *later_children
                    .entry(hash(node), is_it, |&id| hash(nodes[id as usize]))
                    .or_insert(fresh)
                    .get()
            }
            None => fresh,
        };
        if id == fresh {
            self.nodes.push(node);
        }
        id
    }

    /// The same with a new id, whether or not the tree has it. [`Self::child`] may not find it.
    #[inline]
    pub fn push(&mut self, parent: u32, label: u32) -> u32 {
        self.nodes.push(PrefixNode { parent, label });
        self.nodes.len() as u32 - 1
    }

    /// The nodes so far, by id.
    pub fn nodes(&self) -> &[PrefixNode] {
        &self.nodes
    }

    /// The nodes, by id.
    pub fn into_nodes(self) -> Vec<PrefixNode> {
        self.nodes
    }

    /// The stacks of a profile, if the labels are its sites.
    pub fn into_stacks(self) -> Vec<StackNode> {
        let stack = |node: PrefixNode| StackNode { caller: StackId(node.parent), site: SiteId(node.label) };
        self.nodes.into_iter().map(stack).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_sequences_get_one_id_and_others_their_own() {
        let mut tree = PrefixTree::default();
        let sequences: [&[u32]; 6] = [&[1, 2, 3], &[1, 4], &[2], &[1, 2], &[1, 2, 3, 3], &[1, 4, 4]];
        let mut insert =
            |labels: &[u32]| labels.iter().fold(PrefixTree::ROOT, |at, &label| tree.child(at, label));
        let first = sequences.map(&mut insert);
        assert_eq!(sequences.map(&mut insert), first);
        assert_eq!(first, [2, 3, 4, 1, 5, 6]);
    }
}
