//! Graphs of a call tree, top-down or bottom-up: whole down to a threshold, or opened branch by branch.

use rayon::prelude::*;

use super::View;
use super::call_tree::{CallTree, Group, TreeNode};
use super::explorer::{Branch, Cursor, Explorer, LeafSet, Marked, Threshold};
use super::frames::Node;
use crate::model::{FunctionId, Weight};
use crate::prefix_tree::PrefixTree;
use crate::query::Order;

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

impl Explorer<'_> {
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

    fn gather_roots(&mut self, groups: &[Group], order: Order) {
        let tree = self.tree;
        for group in groups {
            match order {
                Order::Caller => self.advance(&Cursor::all_but(group.node, group.weight, Marked::default())),
                Order::Callee => {
                    for index in tree.leaves_below(group.node) {
                        self.gather(Cursor::upward(
                            tree.leaves[index].owner,
                            tree.weight_of(index..index + 1),
                        ));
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
        explorer.gather_roots(groups, order);
        explorer.graph(threshold, true)
    }

    /// The top of that graph, unopened, and the weight of all its branches, also those below the threshold.
    pub fn roots(
        &self,
        tree: &CallTree,
        groups: &[Group],
        order: Order,
        threshold: Threshold,
    ) -> (Vec<Branch>, Weight) {
        let none = LeafSet::default();
        let mut explorer = Explorer::new(self, tree, &none);
        explorer.gather_roots(groups, order);
        explorer.take(threshold)
    }

    /// The same below a branch. `own` is what [`Self::row_roots`] gave, or empty below [`Self::roots`].
    pub fn open(
        &self,
        tree: &CallTree,
        own: &LeafSet,
        branch: &Branch,
        threshold: Threshold,
    ) -> (Vec<Branch>, Weight) {
        Explorer::new(self, tree, own).open(branch, threshold)
    }

    /// The weight of the stacks whose outermost frame is `function`.
    pub fn starting_with(&self, tree: &CallTree, function: FunctionId) -> Weight {
        let roots = tree.pieces().flat_map_iter(|(_, nodes)| tree.outermost(nodes.clone()));
        let is_wanted = |&root: &u32| self.frame_at(tree, root).function == function;
        roots.filter(is_wanted).map(|root| tree.total(root)).sum()
    }

    /// Whether anything may lie below a branch.
    pub fn can_open(&self, tree: &CallTree, branch: &Branch) -> bool {
        branch.cursors.iter().any(|cursor| match cursor.goes_up() {
            true => tree.caller(cursor.node).is_some(),
            false => tree.children(cursor.node).next().is_some(),
        })
    }

    /// The way from the top of a graph to the heaviest place of a function.
    pub fn path_to(&self, tree: &CallTree, function: FunctionId, order: Order) -> Option<Vec<Node>> {
        let node_at =
            |node: u32| self.frames.nodes[self.frames.node_index(tree.nodes[node as usize].frame) as usize];
        let callers = |node| std::iter::successors(Some(node), |&node| tree.caller(node));
        // Groups and pieces repeat stacks, so the places that read alike are added up.
        let (mut paths, mut path_of) = (PrefixTree::default(), vec![PrefixTree::ROOT; tree.nodes.len()]);
        let mut places = Vec::new();
        for node in tree.groups.iter().flat_map(|group| tree.nodes_of(group)) {
            let TreeNode { frame, parent, .. } = tree.nodes[node as usize];
            path_of[node as usize] = paths.child(path_of[parent as usize], self.frames.node_index(frame));
            places.extend((node_at(node).function == function).then(|| (node, tree.total(node))));
        }
        let heaviest = |mut places: Vec<(u32, Weight)>| {
            places.sort_unstable_by_key(|&(node, _)| path_of[node as usize]);
            let rank = |alike: &[(u32, Weight)]| {
                let weight: Weight = alike.iter().map(|&(_, weight)| weight).sum();
                (node_at(alike[0].0).function == function, weight)
            };
            let all = places.chunk_by(|a, b| path_of[a.0 as usize] == path_of[b.0 as usize]);
            let best = all.clone().map(rank).max();
            // The order of nodes depends on the threads, so it must not break a tie.
            let tied = all.filter(|alike| Some(rank(alike)) == best);
            let first = tied.reduce(|a, b| {
                std::cmp::min_by(a, b, |a, b| callers(a[0].0).map(node_at).cmp(callers(b[0].0).map(node_at)))
            })?;
            Some(first.iter().map(|&(node, _)| node).collect::<Vec<_>>())
        };
        let alike = heaviest(places)?;
        let place = alike[0];
        if order == Order::Caller {
            let mut path: Vec<_> = callers(place).map(node_at).collect();
            path.reverse();
            return Some(path);
        }
        let leaves = alike.iter().flat_map(|&node| tree.leaves_below(node));
        let owners = leaves.map(|leaf| (tree.leaves[leaf].owner, tree.weight_of(leaf..leaf + 1)));
        let start = heaviest(owners.collect())?[0];
        let mut path: Vec<_> = callers(start).map(node_at).collect();
        path.truncate(path.iter().position(|node| node.function == function).map_or(1, |at| at + 1));
        Some(path)
    }

    /// The Self of a top-down branch: its own stacks, and those that end in code inlined into it.
    pub fn self_of(&self, tree: &CallTree, branch: &Branch) -> Weight {
        let mut own = Weight::default();
        let mut inlined = Vec::new();
        for cursor in branch.cursors.iter().filter(|cursor| !cursor.goes_up()) {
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
