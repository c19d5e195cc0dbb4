//! The graph under each row of a table.

use std::ops::Range;

use rayon::prelude::*;

use super::sweep::Tally;
use super::{GraphOptions, Place, Table};
use crate::model::Weight;
use crate::query::Order;
use crate::view::View;
use crate::view::call_tree::CallTree;
use crate::view::explorer::{Branch, Cursor, Explorer, LeafSet, Threshold, in_bursts};
use crate::view::graph::Graph;

const NO_ROW: u32 = u32::MAX;

/// Where a row's stacks are in the tree.
#[derive(Clone, Default)]
struct Occurrences {
    /// The leaves of its own samples.
    leaves: Vec<u32>,
    /// The nodes that it has Children from, in preorder.
    nodes: Vec<u32>,
}

impl View<'_> {
    /// The graph of each row that reaches the threshold.
    pub(super) fn row_graphs(
        &self,
        tree: &CallTree,
        rows: &[Tally],
        total: Weight,
        children: bool,
        graphs: GraphOptions,
    ) -> Vec<(Place, Graph)> {
        let threshold = match graphs.fractal {
            true => Threshold::PercentOfSiblings(graphs.threshold),
            false => Threshold::percent_of(total, graphs.threshold),
        };
        let least = threshold.least(Weight::default());
        let mut heavy: Vec<_> =
            rows.iter().filter(|row| row.total.period >= least).map(|row| row.place).collect();
        heavy.sort_unstable();
        let graph = |(&row, occurrences): (&Place, Occurrences)| {
            let own = LeafSet::new(tree, &occurrences.leaves);
            (row, self.explore_row(tree, row, &own, &occurrences.nodes, graphs.order).graph(threshold, false))
        };
        let occurrences = self.occurrences(tree, &heavy, children, graphs.order);
        heavy.par_iter().zip(occurrences).with_max_len(1).map(graph).collect()
    }

    /// The tops of the graphs under some rows of `table`, unopened, each with its row's position.
    pub fn row_roots(
        &self,
        tree: &CallTree,
        table: &Table,
        mut positions: Vec<usize>,
        order: Order,
    ) -> Vec<(usize, LeafSet, Vec<Branch>)> {
        positions.sort_by_key(|&position| table.rows[position].place.group);
        let rows: Vec<_> = positions.iter().map(|&position| table.rows[position].place).collect();
        let occurrences = self.occurrences(tree, &rows, table.has_children, order);
        let roots = |(position, occurrences): (usize, Occurrences)| {
            let (own, row) = (LeafSet::new(tree, &occurrences.leaves), table.rows[position].place);
            let (branches, _) =
                self.explore_row(tree, row, &own, &occurrences.nodes, order).take(Threshold::NONE);
            (position, own, branches)
        };
        positions.into_par_iter().zip(occurrences).map(roots).collect()
    }

    /// `rows` are in the order of their groups.
    fn occurrences(&self, tree: &CallTree, rows: &[Place], children: bool, order: Order) -> Vec<Occurrences> {
        let keys = self.frame_keys();
        let key_at = |node: u32| keys.of_frame[tree.nodes[node as usize].frame as usize] as usize;
        // For each frame key, `open` has its row in the piece's group and the end of that row's last subtree.
        let in_piece = |open: &mut Vec<(u32, u32)>, (group, nodes): &(u32, Range<u32>)| {
            let first = rows.partition_point(|row| row.group < *group);
            let rows = &rows[first..rows.partition_point(|row| row.group <= *group)];
            let nodes = if rows.is_empty() { 0..0 } else { nodes.clone() };
            let mut found = vec![Occurrences::default(); rows.len()];
            (0..).zip(rows).for_each(|(index, row)| open[row.frame_key as usize] = (index, 0));
            for index in if children { nodes.clone() } else { 0..0 } {
                if let Some((row, until)) =
                    open.get_mut(key_at(index)).filter(|(row, until)| *row != NO_ROW && index >= *until)
                {
                    found[*row as usize].nodes.push(index);
                    // Going up starts at the innermost occurrence, so that needs them all.
                    *until = if order == Order::Caller { tree.nodes[index as usize].end } else { 0 };
                }
            }
            for index in tree.leaves_among(&nodes) {
                let row = open.get(key_at(tree.leaves[index].owner));
                if let Some(row) = row.and_then(|&(row, _)| found.get_mut(row as usize)) {
                    row.leaves.push(index as u32);
                }
            }
            rows.iter().for_each(|row| open[row.frame_key as usize].0 = NO_ROW);
            (first, found)
        };
        let closed = || vec![(NO_ROW, 0); keys.values.len()];
        let mut all = vec![Occurrences::default(); rows.len()];
        for (first, found) in tree.pieces().map_init(closed, in_piece).collect::<Vec<_>>() {
            for (all, Occurrences { leaves, nodes }) in all[first..].iter_mut().zip(found) {
                all.leaves.extend(leaves);
                all.nodes.extend(nodes);
            }
        }
        all
    }

    /// As in perf, a row's own samples bring their whole stack, and the others the part from the row on.
    fn explore_row<'a>(
        &'a self,
        tree: &'a CallTree,
        row: Place,
        own: &'a LeafSet,
        nodes: &[u32],
        order: Order,
    ) -> Explorer<'a> {
        let mut explorer = Explorer::new(self, tree, own);
        let mut rest = own.all();
        let mut others = |node: u32| {
            let marked = own.below(tree, node, rest);
            rest.start = marked.start;
            Cursor::all_but(node, tree.total(node) - own.weight_of(marked), marked)
        };
        if order == Order::Caller {
            let node = tree.groups[row.group as usize].node;
            explorer.advance(&Cursor::only(node, own.weight_of(own.all()), own.all()));
            in_bursts(nodes, |burst| tree.prefetch_totals(burst), |&node| explorer.gather(others(node)));
            return explorer;
        }
        own.iter().for_each(|(node, weight)| explorer.gather(Cursor::upward(node, weight)));
        let mut enclosing: Vec<Cursor> = Vec::new();
        for &node in nodes {
            while let Some(closed) = enclosing.pop_if(|outer| tree.nodes[outer.node as usize].end <= node) {
                explorer.gather(closed);
            }
            let cursor = Cursor::upward(node, others(node).weight);
            if let Some(outer) = enclosing.last_mut() {
                outer.weight = outer.weight - cursor.weight;
            }
            enclosing.push(cursor);
        }
        enclosing.into_iter().for_each(|cursor| explorer.gather(cursor));
        explorer
    }
}
