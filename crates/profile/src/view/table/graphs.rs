//! The graph under each row of a table.

use rayon::prelude::*;

use super::{FrameKeys, GraphOptions, NO_ROW, Row, Table};
use crate::model::Weight;
use crate::query::Order;
use crate::view::View;
use crate::view::call_tree::CallTree;
use crate::view::graph::{Branch, Cursor, Explorer, Follows, LeafSet, Threshold};

/// Where a row's stacks are in the tree.
#[derive(Default)]
struct Occurrences {
    /// The leaves of its own samples.
    own: LeafSet,
    /// The nodes that it has Children from, in preorder.
    nodes: Vec<u32>,
}

impl View<'_> {
    /// Gives a graph to each row that reaches the threshold. `rows` are still in the order of their groups.
    pub(super) fn add_graphs(
        &self,
        tree: &CallTree,
        keys: &FrameKeys,
        rows: &mut [Row],
        total: Weight,
        children: bool,
        graphs: GraphOptions,
    ) {
        let threshold = match graphs.fractal {
            true => Threshold::PercentOfSiblings(graphs.threshold),
            false => Threshold::percent_of(total, graphs.threshold),
        };
        let least = threshold.least(Weight::default());
        let mut heavy: Vec<_> = rows.iter_mut().filter(|row| row.total.period >= least).collect();
        let unchanged: Vec<&Row> = heavy.iter().map(|row| &**row).collect();
        let occurrences = self.occurrences(tree, keys, &unchanged, children, graphs.order);
        heavy.par_iter_mut().zip(occurrences).with_max_len(1).for_each(|(row, occurrences)| {
            row.graph = self.explore_row(tree, row, &occurrences, graphs.order).graph(threshold, false);
        });
    }

    /// The tops of the graphs under some rows of `table`, unopened, each with its row's position.
    pub fn row_roots(
        &self,
        tree: &CallTree,
        table: &Table,
        mut positions: Vec<usize>,
        order: Order,
    ) -> Vec<(usize, LeafSet, Vec<Branch>)> {
        positions.sort_by_key(|&position| table.rows[position].group);
        let rows: Vec<_> = positions.iter().map(|&position| &table.rows[position]).collect();
        let occurrences = self.occurrences(tree, &table.keys, &rows, table.has_children, order);
        let roots = |(position, occurrences): (usize, Occurrences)| {
            let (branches, _) =
                self.explore_row(tree, &table.rows[position], &occurrences, order).take(Threshold::Period(0));
            (position, occurrences.own, branches)
        };
        positions.into_par_iter().zip(occurrences).map(roots).collect()
    }

    fn occurrences(
        &self,
        tree: &CallTree,
        keys: &FrameKeys,
        rows: &[&Row],
        children: bool,
        order: Order,
    ) -> Vec<Occurrences> {
        let mut found: Vec<_> = rows.iter().map(|_| Occurrences::default()).collect();
        // For each frame key, its row in the current group and the end of that row's last subtree.
        let mut open = vec![(NO_ROW, 0); keys.values.len()];
        let mut first = 0;
        for in_group in rows.chunk_by(|a, b| a.group == b.group) {
            let group = &tree.groups[in_group[0].group as usize];
            (first..).zip(in_group).for_each(|(index, row)| open[row.frame_key as usize] = (index, 0));
            let key_at = |node: u32| keys.of_frame[tree.nodes[node as usize].frame as usize] as usize;
            for index in tree.nodes_of(group).filter(|_| children) {
                if let Some((row, until)) =
                    open.get_mut(key_at(index)).filter(|(row, until)| *row != NO_ROW && index >= *until)
                {
                    found[*row as usize].nodes.push(index);
                    // Going up starts at the innermost occurrence, so that needs them all.
                    *until = if order == Order::Caller { tree.nodes[index as usize].end } else { 0 };
                }
            }
            for index in tree.leaves_below(group.node) {
                let leaf = tree.leaves[index];
                if let Some(row) =
                    open.get(key_at(leaf.owner)).and_then(|&(row, _)| found.get_mut(row as usize))
                {
                    row.own.push(leaf.node, tree.weight_of(index..index + 1));
                }
            }
            in_group.iter().for_each(|row| open[row.frame_key as usize].0 = NO_ROW);
            first += in_group.len() as u32;
        }
        found
    }

    /// As in perf, a row's own samples bring their whole stack, and the others the part from the row on.
    fn explore_row<'a>(
        &'a self,
        tree: &'a CallTree,
        row: &Row,
        occurrences: &'a Occurrences,
        order: Order,
    ) -> Explorer<'a> {
        let Occurrences { own, nodes } = occurrences;
        let mut explorer = Explorer::new(self, tree, own);
        let others = |node: u32| {
            let range = own.below(tree, node, &own.all());
            Cursor { node, weight: tree.total(node) - own.weight_of(&range), follows: Follows::AllBut(range) }
        };
        if order == Order::Caller {
            let node = tree.groups[row.group as usize].node;
            explorer.advance(&Cursor { node, weight: row.own, follows: Follows::Only(own.all()) });
            nodes.iter().for_each(|&node| explorer.gather(others(node)));
            return explorer;
        }
        for (index, &node) in (0..).zip(&own.nodes) {
            explorer.gather(Cursor {
                node,
                weight: own.weight_of(&(index..index + 1)),
                follows: Follows::Callers,
            });
        }
        let mut enclosing: Vec<Cursor> = Vec::new();
        for &node in nodes {
            while let Some(closed) = enclosing.pop_if(|outer| tree.nodes[outer.node as usize].end <= node) {
                explorer.gather(closed);
            }
            let cursor = Cursor { follows: Follows::Callers, ..others(node) };
            if let Some(outer) = enclosing.last_mut() {
                outer.weight = outer.weight - cursor.weight;
            }
            enclosing.push(cursor);
        }
        enclosing.into_iter().for_each(|cursor| explorer.gather(cursor));
        explorer
    }
}
