//! Merges parts of a call tree into the branches of a graph, one level at a time.
//!
//! A [`Branch`] is a set of places in the tree that read alike. Nothing below a threshold is ever built.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::call_tree::CallTree;
use super::frames::Node;
use super::{BURST, View};
use crate::model::Weight;

/// Some leaves of a tree: a row's own samples, which its graph treats apart. Empty for a whole tree.
#[derive(Default)]
pub struct LeafSet {
    /// In preorder.
    nodes: Vec<u32>,
    running: Vec<Weight>,
}

/// Consecutive members of a [`LeafSet`].
#[derive(Clone, Copy, Default)]
pub(super) struct Marked {
    pub start: u32,
    end: u32,
}

impl LeafSet {
    pub(super) fn new(tree: &CallTree, leaves: &[u32]) -> Self {
        let mut sum = Weight::default();
        let with_sum = |&leaf: &u32| {
            sum += tree.weight_of(leaf as usize..leaf as usize + 1);
            (tree.leaves[leaf as usize].node, sum)
        };
        let (nodes, running) = leaves.iter().map(with_sum).unzip();
        Self { nodes, running }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, Weight)> {
        (0..).zip(&self.nodes).map(|(start, &node)| (node, self.weight_of(Marked { start, end: start + 1 })))
    }

    #[inline(always)]
    pub(super) fn weight_of(&self, Marked { start, end }: Marked) -> Weight {
        let before =
            |index: u32| index.checked_sub(1).map_or(Weight::default(), |last| self.running[last as usize]);
        if start == end { Weight::default() } else { before(end) - before(start) }
    }

    /// The part of `within` that lies in the subtree of `node`.
    #[inline(always)]
    pub(super) fn below(&self, tree: &CallTree, node: u32, within: Marked) -> Marked {
        if within.start == within.end {
            return within;
        }
        let candidates = &self.nodes[within.start as usize..within.end as usize];
        let first = count_below(candidates, node);
        let count = count_below(&candidates[first..], tree.nodes[node as usize].end);
        Marked { start: within.start + first as u32, end: within.start + (first + count) as u32 }
    }

    pub(super) fn all(&self) -> Marked {
        Marked { start: 0, end: self.nodes.len() as u32 }
    }
}

/// Searches from the start in doubling steps, since the answer is nearly always small.
#[inline]
fn count_below(sorted: &[u32], limit: u32) -> usize {
    let mut end = 1;
    while sorted.get(end - 1).is_some_and(|&value| value < limit) {
        end *= 2;
    }
    end / 2 + sorted[end / 2..sorted.len().min(end - 1)].partition_point(|&value| value < limit)
}

/// Which of the stacks through a node a cursor follows.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
enum Follows {
    /// Down, along all but its marked leaves.
    AllBut,
    /// Down, to just its marked leaves.
    Only,
    /// Up.
    Callers,
}

#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub node: u32,
    pub weight: Weight,
    follows: Follows,
    marked: Marked,
}

impl Cursor {
    pub fn all_but(node: u32, weight: Weight, marked: Marked) -> Self {
        Self { node, weight, follows: Follows::AllBut, marked }
    }

    pub fn only(node: u32, weight: Weight, marked: Marked) -> Self {
        Self { node, weight, follows: Follows::Only, marked }
    }

    pub fn upward(node: u32, weight: Weight) -> Self {
        Self { node, weight, follows: Follows::Callers, marked: Marked::default() }
    }

    pub fn goes_up(&self) -> bool {
        self.follows == Follows::Callers
    }
}

/// A node of a graph that can be opened.
#[derive(Clone)]
pub struct Branch {
    /// What it stands for.
    pub node: Node,
    /// Whether the function is inlined in all its stacks.
    pub is_inlined: bool,
    /// The weight of the stacks through it.
    pub total: Weight,
    pub(super) cursors: Vec<Cursor>,
}

/// Which branches a graph leaves out.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    /// Those with a smaller period.
    Period(u64),
    /// Those below this percentage of what their siblings and they weigh together.
    PercentOfSiblings(f64),
}

impl Threshold {
    /// Leaves out nothing.
    pub const NONE: Self = Self::Period(0);

    /// Leaves out what is below `percent` of `whole`.
    pub fn percent_of(whole: Weight, percent: f64) -> Self {
        Self::Period((whole.period as f64 * (percent / 100.0)) as u64)
    }

    pub(super) fn least(self, siblings: Weight) -> u64 {
        match self {
            Self::Period(least) => least,
            Self::PercentOfSiblings(percent) => (siblings.period as f64 * (percent / 100.0)) as u64,
        }
    }
}

/// Opens branches of one tree.
pub(super) struct Explorer<'a> {
    pub view: &'a View<'a>,
    pub tree: &'a CallTree,
    marked: &'a LeafSet,
    /// The siblings being gathered: their cursors, the slot of each, and for each slot its node and sums.
    cursors: Vec<Cursor>,
    slot_of_cursor: Vec<u32>,
    slots: Vec<Slot>,
    /// The slot that a node with these low bits had last. It may be that of another node by now.
    likely_slots: Vec<u32>,
    /// The slots that another node has pushed out of `likely_slots`.
    displaced: HashMap<u32, u32>,
}

#[derive(Clone, Copy)]
struct Slot {
    node: u32,
    total: Weight,
    is_inlined: bool,
    cursors: u32,
}

/// Up to this many scattered nodes stay in the cache from one level of a graph to the next.
const CACHED_NODES: usize = 1024;

/// Visits nodes of the tree. Where they are many, `prefetch` first takes the cache misses of several at once.
#[inline]
pub(super) fn in_bursts<T>(nodes: &[T], prefetch: impl Fn(&[T]), mut visit: impl FnMut(&T)) {
    for burst in nodes.chunks(BURST) {
        if nodes.len() > CACHED_NODES {
            prefetch(burst);
        }
        burst.iter().for_each(&mut visit);
    }
}

/// Beyond this many, every node gets a likely slot of its own.
const FEW_SIBLINGS: usize = 512;

impl<'a> Explorer<'a> {
    pub fn new(view: &'a View<'a>, tree: &'a CallTree, marked: &'a LeafSet) -> Self {
        let (cursors, slot_of_cursor, slots, displaced) = Default::default();
        Self {
            view,
            tree,
            marked,
            cursors,
            slot_of_cursor,
            slots,
            likely_slots: vec![0; FEW_SIBLINGS],
            displaced,
        }
    }

    /// Adds a cursor to the siblings being gathered.
    #[inline(always)]
    pub fn gather(&mut self, cursor: Cursor) {
        if cursor.weight == Weight::default() {
            return;
        }
        let frames = &self.view.frames;
        let frame = self.tree.nodes[cursor.node as usize].frame;
        let node = frames.node_index(frame);
        let likely = self.likely_slots[node as usize & (self.likely_slots.len() - 1)];
        let is_right = self.slots.get(likely as usize).is_some_and(|slot| slot.node == node);
        let index = if is_right { likely } else { self.find_slot(node) };
        let slot = &mut self.slots[index as usize];
        slot.total += cursor.weight;
        slot.is_inlined &= frames.is_inlined(frame);
        // On the way up, neighbours meet.
        if let Some(last) =
            self.cursors.last_mut().filter(|last| cursor.goes_up() && last.node == cursor.node)
        {
            return last.weight += cursor.weight;
        }
        slot.cursors += 1;
        self.cursors.push(cursor);
        self.slot_of_cursor.push(index);
    }

    #[inline(never)]
    fn find_slot(&mut self, node: u32) -> u32 {
        let (mask, fresh) = (self.likely_slots.len() - 1, self.slots.len() as u32);
        let likely = &mut self.likely_slots[node as usize & mask];
        let is_alike = |slot: &&Slot| (slot.node ^ node) as usize & mask == 0;
        match self.slots.get(*likely as usize).filter(is_alike) {
            Some(other) => {
                self.displaced.insert(other.node, *likely);
                *likely = self.displaced.get(&node).copied().unwrap_or(fresh);
            }
            None => *likely = fresh,
        }
        let index = *likely;
        if index == fresh {
            self.slots.push(Slot { node, total: Weight::default(), is_inlined: true, cursors: 0 });
        }
        if self.slots.len() > self.likely_slots.len() {
            self.likely_slots = vec![0; self.view.frames.nodes.len().next_power_of_two()];
            (0..).zip(&self.slots).for_each(|(index, slot)| self.likely_slots[slot.node as usize] = index);
        }
        index
    }

    /// Gathers what follows a cursor.
    #[inline(always)]
    pub fn advance(&mut self, cursor: &Cursor) {
        let (tree, leaves, mut rest) = (self.tree, self.marked, cursor.marked);
        match cursor.follows {
            Follows::Callers => {
                if let Some(node) = tree.caller(cursor.node) {
                    self.gather(Cursor::upward(node, cursor.weight));
                }
            }
            // Most nodes are links of a chain, which all the same stacks go through.
            _ if tree.has_all_stacks_of_parent(cursor.node + 1) => {
                self.gather(Cursor { node: cursor.node + 1, ..*cursor })
            }
            Follows::AllBut => {
                for node in tree.children(cursor.node) {
                    let marked = leaves.below(tree, node, rest);
                    rest.start = marked.end;
                    self.gather(Cursor::all_but(node, tree.total(node) - leaves.weight_of(marked), marked));
                }
            }
            Follows::Only => {
                let mut node = cursor.node + 1;
                while let Some(&leaf) = leaves.nodes[..rest.end as usize].get(rest.start as usize) {
                    if leaf == cursor.node {
                        rest.start += 1;
                        continue;
                    }
                    node = tree.sibling_holding(node, leaf);
                    let marked = leaves.below(tree, node, rest);
                    rest.start = marked.end;
                    self.gather(Cursor::only(node, leaves.weight_of(marked), marked));
                }
            }
        }
    }

    /// The gathered siblings that reach the threshold, heaviest first, and the weight of all.
    pub fn take(&mut self, threshold: Threshold) -> (Vec<Branch>, Weight) {
        let all: Weight = self.slots.iter().map(|slot| slot.total).sum();
        let least = threshold.least(all);
        let mut branches = Vec::new();
        for slot in &mut self.slots {
            let node = std::mem::replace(&mut slot.node, u32::MAX);
            if slot.total.period >= least {
                slot.node = branches.len() as u32;
                let (node, Slot { is_inlined, total, .. }) = (self.view.frames.nodes[node as usize], *slot);
                branches.push(Branch {
                    node,
                    is_inlined,
                    total,
                    cursors: Vec::with_capacity(slot.cursors as usize),
                });
            }
        }
        match (&mut branches[..], self.slots.len()) {
            ([], _) => {}
            ([only], 1) => only.cursors.extend_from_slice(&self.cursors),
            _ => {
                for (&slot, cursor) in self.slot_of_cursor.iter().zip(&self.cursors) {
                    if let Some(branch) = branches.get_mut(self.slots[slot as usize].node as usize) {
                        branch.cursors.push(*cursor);
                    }
                }
            }
        }
        self.cursors.clear();
        self.slot_of_cursor.clear();
        self.slots.clear();
        self.displaced.clear();
        let profile = self.view.profile;
        branches.sort_unstable_by_key(|branch| {
            let function = &profile[branch.node.function];
            (Reverse(branch.total.period), &function.label, &profile[function.module].name, branch.node)
        });
        (branches, all)
    }

    pub fn open(&mut self, branch: &Branch, threshold: Threshold) -> (Vec<Branch>, Weight) {
        let tree = self.tree;
        let prefetch = |cursors: &[Cursor]| tree.prefetch(cursors.iter().map(|cursor| cursor.node));
        in_bursts(&branch.cursors, prefetch, |cursor| self.advance(cursor));
        self.take(threshold)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_search_in_steps_agrees_with_counting() {
        let odd: Vec<u32> = (0..20).map(|half| 2 * half + 1).collect();
        for (sorted, limit) in (0..=20).flat_map(|count| (0..42).map(move |limit| (count, limit))) {
            let sorted = &odd[..sorted];
            assert_eq!(
                super::count_below(sorted, limit),
                sorted.iter().filter(|&&value| value < limit).count()
            );
        }
    }
}
