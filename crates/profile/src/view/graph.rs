//! Merges parts of a call tree into a graph, top-down or bottom-up, opening only what is asked for.
//!
//! A [`Branch`] is a set of places in the tree that read alike. Nothing below a threshold is ever built.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;

use super::View;
use super::call_tree::{CallTree, Group};
use super::frames::Node;
use crate::model::{FunctionId, Weight};
use crate::query::Order;

/// Some leaves of a tree: a row's own samples, which its graph treats apart. Empty for a whole tree.
#[derive(Default)]
pub struct LeafSet {
    /// In preorder.
    pub(super) nodes: Vec<u32>,
    running: Vec<Weight>,
}

impl LeafSet {
    pub(super) fn push(&mut self, node: u32, weight: Weight) {
        self.nodes.push(node);
        self.running.push(self.running.last().copied().unwrap_or_default() + weight);
    }

    #[inline]
    pub(super) fn weight_of(&self, range: &Range<u32>) -> Weight {
        let before =
            |index: u32| index.checked_sub(1).map_or(Weight::default(), |last| self.running[last as usize]);
        if range.is_empty() { Weight::default() } else { before(range.end) - before(range.start) }
    }

    /// The part of `within` that lies in the subtree of `node`.
    #[inline]
    pub(super) fn below(&self, tree: &CallTree, node: u32, within: &Range<u32>) -> Range<u32> {
        if within.is_empty() {
            return within.clone();
        }
        let candidates = &self.nodes[within.start as usize..within.end as usize];
        let end = tree.nodes[node as usize].end;
        let first = candidates.partition_point(|&leaf| leaf < node);
        let count = candidates[first..].partition_point(|&leaf| leaf < end);
        within.start + first as u32..within.start + (first + count) as u32
    }

    pub(super) fn all(&self) -> Range<u32> {
        0..self.nodes.len() as u32
    }
}

/// Which of the stacks through a node a cursor follows.
#[derive(Clone)]
pub(super) enum Follows {
    /// Down, along all but these of the marked leaves.
    AllBut(Range<u32>),
    /// Down, to just these of the marked leaves.
    Only(Range<u32>),
    /// Up.
    Callers,
}

#[derive(Clone)]
pub(super) struct Cursor {
    pub node: u32,
    pub weight: Weight,
    pub follows: Follows,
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
    cursors: Vec<Cursor>,
}

/// A node of a finished graph.
#[derive(Clone, Copy, Debug)]
pub struct GraphNode {
    /// What it stands for.
    pub node: Node,
    /// Whether the function is inlined in all its stacks.
    pub is_inlined: bool,
    /// Whether a sibling from another module has the same label.
    pub needs_module: bool,
    /// 0 at the top.
    pub depth: u32,
    /// The weight of the stacks through it.
    pub total: Weight,
    /// The weight of those that end at it.
    pub ending: Weight,
    /// Its Self, if that was asked for. With inlining it differs from `ending`.
    pub own: Weight,
}

/// Nodes in preorder, heavier siblings first.
pub type Graph = Vec<GraphNode>;

/// Which branches a graph leaves out.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    /// Those with a smaller period.
    Period(u64),
    /// Those below this percentage of what their siblings and they weigh together.
    PercentOfSiblings(f64),
}

impl Threshold {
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
    view: &'a View<'a>,
    tree: &'a CallTree,
    marked: &'a LeafSet,
    /// Scratch space: the next cursors with their slots, and for each slot its node and sums.
    next: Vec<(u32, Cursor)>,
    slots: Vec<Slot>,
    slot_of_node: HashMap<u32, u32>,
}

struct Slot {
    node: u32,
    total: Weight,
    is_inlined: bool,
    cursors: usize,
}

/// Up to this many siblings are found faster by comparing than by hashing.
const FEW_SIBLINGS: usize = 16;

impl<'a> Explorer<'a> {
    pub fn new(view: &'a View<'a>, tree: &'a CallTree, marked: &'a LeafSet) -> Self {
        Self { view, tree, marked, next: Vec::new(), slots: Vec::new(), slot_of_node: HashMap::default() }
    }

    /// Adds a cursor to the siblings being gathered.
    #[inline]
    pub fn gather(&mut self, cursor: Cursor) {
        if cursor.weight.samples == 0 && cursor.weight.period == 0 {
            return;
        }
        let frames = &self.view.frames;
        let frame = self.tree.nodes[cursor.node as usize].frame;
        let (node, fresh) = (frames.node_index(frame), self.slots.len() as u32);
        let index = match self.slots.iter().take(FEW_SIBLINGS).position(|slot| slot.node == node) {
            Some(index) => index as u32,
            None if self.slots.len() < FEW_SIBLINGS => fresh,
            None => *self.slot_of_node.entry(node).or_insert(fresh),
        };
        if index == fresh {
            self.slots.push(Slot { node, total: Weight::default(), is_inlined: true, cursors: 0 });
        }
        let slot = &mut self.slots[index as usize];
        slot.total += cursor.weight;
        slot.is_inlined &= frames.is_inlined(frame);
        slot.cursors += 1;
        self.next.push((index, cursor));
    }

    /// Gathers what follows a cursor.
    #[inline]
    pub fn advance(&mut self, cursor: &Cursor) {
        let (tree, marked) = (self.tree, self.marked);
        match &cursor.follows {
            Follows::Callers => {
                if let Some(node) = tree.caller(cursor.node) {
                    self.gather(Cursor { node, ..cursor.clone() });
                }
            }
            Follows::AllBut(range) => {
                for node in tree.children(cursor.node) {
                    let range = marked.below(tree, node, range);
                    let weight = tree.total(node) - marked.weight_of(&range);
                    self.gather(Cursor { node, weight, follows: Follows::AllBut(range) });
                }
            }
            Follows::Only(range) => {
                let (mut rest, mut node) = (range.clone(), cursor.node + 1);
                while let Some(&leaf) = marked.nodes[..rest.end as usize].get(rest.start as usize) {
                    if leaf == cursor.node {
                        rest.start += 1;
                        continue;
                    }
                    node = tree.sibling_holding(node, leaf);
                    let range = marked.below(tree, node, &rest);
                    rest.start = range.end;
                    self.gather(Cursor {
                        node,
                        weight: marked.weight_of(&range),
                        follows: Follows::Only(range),
                    });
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
            let node = self.view.frames.nodes[slot.node as usize];
            slot.node = u32::MAX;
            if slot.total.period >= least {
                slot.node = branches.len() as u32;
                branches.push(Branch {
                    node,
                    is_inlined: slot.is_inlined,
                    total: slot.total,
                    cursors: Vec::with_capacity(slot.cursors),
                });
            }
        }
        for (slot, cursor) in self.next.drain(..) {
            if let Some(branch) = branches.get_mut(self.slots[slot as usize].node as usize) {
                branch.cursors.push(cursor);
            }
        }
        self.slots.clear();
        self.slot_of_node.clear();
        let profile = self.view.profile;
        branches.sort_unstable_by_key(|branch| {
            let function = &profile[branch.node.function];
            (Reverse(branch.total.period), &function.label, &profile[function.module].name, branch.node)
        });
        (branches, all)
    }

    fn open(&mut self, branch: &Branch, threshold: Threshold) -> (Vec<Branch>, Weight) {
        branch.cursors.iter().for_each(|cursor| self.advance(cursor));
        self.take(threshold)
    }

    /// Opens the gathered siblings all the way down to the threshold.
    pub fn graph(&mut self, threshold: Threshold, with_self: bool) -> Graph {
        let (view, tree) = (self.view, self.tree);
        let mut graph = Graph::new();
        let mut pending = Vec::new();
        let queue = |pending: &mut Vec<_>, siblings: Vec<Branch>, depth: u32| {
            let needs_module = view.namesakes(&siblings);
            let flagged = siblings.into_iter().enumerate().rev();
            pending.extend(flagged.map(|(index, branch)| (branch, depth, needs_module.contains(&index))));
        };
        queue(&mut pending, self.take(threshold).0, 0);
        while let Some((branch, depth, needs_module)) = pending.pop() {
            let (children, below) = self.open(&branch, threshold);
            let own = if with_self { view.self_of(tree, &branch) } else { Weight::default() };
            let Branch { node, is_inlined, total, .. } = branch;
            graph.push(GraphNode {
                node,
                is_inlined,
                needs_module,
                depth,
                total,
                ending: total - below,
                own,
            });
            queue(&mut pending, children, depth + 1);
        }
        graph
    }

    fn gather_roots<'g>(
        &mut self,
        groups: impl IntoIterator<Item = &'g Group>,
        order: Order,
        from_innermost: bool,
    ) {
        let tree = self.tree;
        for group in groups {
            match order {
                Order::Caller => self.advance(&Cursor {
                    node: group.node,
                    weight: group.weight,
                    follows: Follows::AllBut(0..0),
                }),
                Order::Callee => {
                    for index in tree.leaves_below(group.node) {
                        let leaf = tree.leaves[index];
                        let node = if from_innermost { leaf.node } else { leaf.owner };
                        self.gather(Cursor {
                            node,
                            weight: tree.weight_of(index..index + 1),
                            follows: Follows::Callers,
                        });
                    }
                }
            }
        }
    }
}

impl View<'_> {
    /// The whole stacks of `groups` as one graph. Bottom-up, it starts at the functions that have the Self.
    pub fn graph(&self, tree: &CallTree, groups: &[Group], order: Order, threshold: Threshold) -> Graph {
        let none = LeafSet::default();
        let mut explorer = Explorer::new(self, tree, &none);
        explorer.gather_roots(groups, order, false);
        explorer.graph(threshold, true)
    }

    /// The top of that graph, unopened.
    pub fn roots(&self, tree: &CallTree, groups: &[Group], order: Order) -> Vec<Branch> {
        let none = LeafSet::default();
        let mut explorer = Explorer::new(self, tree, &none);
        explorer.gather_roots(groups, order, false);
        explorer.take(Threshold::Period(0)).0
    }

    /// The branches below one. `own` is what [`Self::row_roots`] gave, or empty below [`Self::roots`].
    pub fn open(&self, tree: &CallTree, own: &LeafSet, branch: &Branch) -> Vec<Branch> {
        Explorer::new(self, tree, own).open(branch, Threshold::Period(0)).0
    }

    /// Whether anything may lie below a branch.
    pub fn can_open(&self, tree: &CallTree, branch: &Branch) -> bool {
        branch.cursors.iter().any(|cursor| match cursor.follows {
            Follows::Callers => tree.caller(cursor.node).is_some(),
            _ => tree.children(cursor.node).next().is_some(),
        })
    }

    /// The way from the top of a graph to the heaviest place of a function.
    pub fn path_to(&self, tree: &CallTree, function: FunctionId, order: Order) -> Option<Vec<Node>> {
        let node_at =
            |node: u32| self.frames.nodes[self.frames.node_index(tree.nodes[node as usize].frame) as usize];
        let places = tree.groups.iter().flat_map(|group| tree.nodes_of(group));
        let place = places
            .filter(|&node| node_at(node).function == function)
            .max_by_key(|&node| (tree.total(node), Reverse(node)))?;
        let callers = |node| std::iter::successors(Some(node), |&node| tree.caller(node));
        if order == Order::Caller {
            let mut path: Vec<_> = callers(place).map(node_at).collect();
            path.reverse();
            return Some(path);
        }
        let rank = |&leaf: &usize| {
            (node_at(tree.leaves[leaf].owner).function == function, tree.weight_of(leaf..leaf + 1))
        };
        let start = tree.leaves[tree.leaves_below(place).max_by_key(rank)?].owner;
        let mut path: Vec<_> = callers(start).map(node_at).collect();
        path.truncate(path.iter().position(|node| node.function == function).map_or(1, |at| at + 1));
        Some(path)
    }

    /// The Self of a top-down branch: its own stacks, and those that end in code inlined into it.
    pub fn self_of(&self, tree: &CallTree, branch: &Branch) -> Weight {
        let mut own = Weight::default();
        let mut inlined = Vec::new();
        for cursor in branch.cursors.iter().filter(|cursor| !matches!(cursor.follows, Follows::Callers)) {
            inlined.push(cursor.node);
            while let Some(node) = inlined.pop() {
                let index = tree.nodes[node as usize].leaves_before as usize;
                if tree.leaves.get(index).is_some_and(|leaf| leaf.node == node && leaf.owner == cursor.node) {
                    own += tree.weight_of(index..index + 1);
                }
                let yields = |node: &u32| self.frames.yields_self(tree.nodes[*node as usize].frame);
                if node != cursor.node || !yields(&node) || tree.caller(node).is_none() {
                    inlined.extend(tree.children(node).filter(yields));
                }
            }
        }
        own
    }

    /// The positions of the siblings that share their label with one from another module.
    pub fn namesakes(&self, siblings: &[Branch]) -> Vec<usize> {
        let function = |index: usize| &self.profile[siblings[index].node.function];
        if (1..siblings.len()).all(|index| function(index).module == function(0).module) {
            return Vec::new();
        }
        let mut sorted: Vec<_> = (0..siblings.len()).collect();
        sorted.sort_unstable_by_key(|&index| &function(index).label);
        let equals = sorted.chunk_by(|&a, &b| function(a).label == function(b).label);
        let mixed = equals
            .filter(|equal| equal.iter().any(|&index| function(index).module != function(equal[0]).module));
        mixed.flatten().copied().collect()
    }
}
