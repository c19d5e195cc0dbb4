//! The direct callers and callees of some functions.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::call_tree::CallTree;
use super::{Node, View};
use crate::model::{FunctionId, Weight};

/// The samples in which one function directly calls another. Each counts once, however often it recurses.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The function at the other end, with line granularity at one of its lines.
    pub node: Node,
    /// The weight of those samples.
    pub weight: Weight,
}

/// A function and its direct neighbours, heaviest first.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Neighbours {
    pub function: FunctionId,
    /// Children.
    pub total: Weight,
    /// Self.
    pub own: Weight,
    pub callers: Vec<Edge>,
    pub callees: Vec<Edge>,
}

/// Adds up subtrees, leaving out those inside one that was already counted.
#[derive(Clone, Copy, Default)]
struct Outermost {
    weight: Weight,
    until: u32,
}

impl Outermost {
    fn add(&mut self, tree: &CallTree, node: u32) {
        if node >= self.until {
            *self = Self { weight: self.weight + tree.total(node), until: tree.nodes[node as usize].end };
        }
    }
}

impl View<'_> {
    /// The neighbours of the functions that the query asks about, heaviest function first.
    pub fn neighbours(&self, tree: &CallTree) -> Vec<Neighbours> {
        let (profile, pattern) = (self.profile, self.query.neighbours_of.as_ref());
        self.neighbours_where(tree, self.query.by_line, |id| pattern.is_none_or(|it| profile[id].matches(it)))
    }

    /// The neighbours of each function in the tree that `is_wanted`, heaviest function first.
    /// Each line of a neighbour is one of its own `by_line`.
    pub fn neighbours_where(
        &self,
        tree: &CallTree,
        by_line: bool,
        is_wanted: impl Fn(FunctionId) -> bool,
    ) -> Vec<Neighbours> {
        let wanted: Vec<_> =
            (0..self.profile.functions.len() as u32).map(FunctionId).map(is_wanted).collect();
        let function_at = |node: u32| self.frame_at(tree, node).function;
        let end_at = |node: u32| {
            let frame = self.frame_at(tree, node);
            Node { function: frame.function, line: frame.line.filter(|_| by_line) }
        };
        let mut totals: HashMap<FunctionId, Outermost> = HashMap::default();
        let mut callers: HashMap<(FunctionId, Node), Outermost> = HashMap::default();
        let mut callees = callers.clone();
        for node in tree.groups.iter().flat_map(|group| tree.nodes_of(group)) {
            let callee = function_at(node);
            if wanted[callee.index()] {
                totals.entry(callee).or_default().add(tree, node);
            }
            let Some(caller) = tree.caller(node).map(end_at) else { continue };
            if wanted[callee.index()] {
                callers.entry((callee, caller)).or_default().add(tree, node);
            }
            if wanted[caller.function.index()] {
                callees.entry((caller.function, end_at(node))).or_default().add(tree, node);
            }
        }

        let start = |(function, total): (FunctionId, Outermost)| {
            (function, Neighbours { function, total: total.weight, ..Neighbours::default() })
        };
        let mut found: HashMap<_, _> = totals.into_iter().map(start).collect();
        for (index, leaf) in tree.leaves.iter().enumerate() {
            found.entry(function_at(leaf.owner)).and_modify(|it| it.own += tree.weight_of(index..index + 1));
        }
        for ((function, node), Outermost { weight, .. }) in callers {
            found.entry(function).and_modify(|it| it.callers.push(Edge { node, weight }));
        }
        for ((function, node), Outermost { weight, .. }) in callees {
            found.entry(function).and_modify(|it| it.callees.push(Edge { node, weight }));
        }

        let rank = |weight: Weight, function: FunctionId| {
            (Reverse(weight.period), &self.profile[function].label, function)
        };
        let mut found: Vec<_> = found.into_values().collect();
        found.sort_unstable_by_key(|it| rank(it.total, it.function));
        for edges in found.iter_mut().flat_map(|it| [&mut it.callers, &mut it.callees]) {
            edges.sort_unstable_by_key(|edge| (rank(edge.weight, edge.node.function), edge.node.line));
        }
        found
    }
}
