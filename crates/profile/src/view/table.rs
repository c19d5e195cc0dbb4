//! Rows with Self and Children, each read off the call tree in one sweep, and the graphs under them.

use std::cmp::Reverse;

use foldhash::HashMap;
use rayon::prelude::*;

use super::View;
use super::call_tree::CallTree;
use super::graph::{Branch, Cursor, Explorer, Follows, Graph, LeafSet, Threshold};
use super::keys::{Cell, Key, KeyValues};
use crate::model::{FunctionId, FunctionKind, Level, Weight};
use crate::numbering::IndexedNumbering;
use crate::query::Order;

const NO_ROW: u32 = u32::MAX;

/// The graph under each row.
#[derive(Clone, Copy, Debug)]
pub struct GraphOptions {
    /// Where it starts.
    pub order: Order,
    /// The least percentage that a branch must have.
    pub threshold: f64,
    /// Whether that is a percentage of the siblings, not of the event.
    pub fractal: bool,
}

/// What a table shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct TableOptions {
    /// Whether callers are credited too.
    pub children: bool,
    /// The least percentage that a row must have.
    pub percent_limit: f64,
    /// The graph under each row.
    pub graphs: Option<GraphOptions>,
}

/// The samples that agree in every key.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// One for each key of the query.
    pub values: KeyValues,
    /// Self.
    pub own: Weight,
    /// Children; equal to Self in a table without.
    pub total: Weight,
    /// The period of Self that was spent in the kernel.
    pub kernel_period: u64,
    /// Whether its function was only met inlined.
    pub is_inlined: bool,
    /// Whether another row would read the same without the name of the function's module.
    pub needs_module: bool,
    /// Empty without graphs, and for rows below their threshold.
    pub graph: Graph,
    group: u32,
    frame_key: u32,
    /// The length of its longest chain, which puts callers before their callees in a tie.
    longest_chain: u32,
}

impl Row {
    /// The same row in an event that has none of its samples.
    pub fn without_weight(&self) -> Self {
        Self {
            values: self.values.clone(),
            is_inlined: self.is_inlined,
            needs_module: self.needs_module,
            ..Self::default()
        }
    }
}

/// The rows of one event, in order.
#[derive(Clone, Debug)]
pub struct Table {
    /// The index of the event in the profile.
    pub event: usize,
    /// What percentages divide by.
    pub total: Weight,
    /// The rows.
    pub rows: Vec<Row>,
    /// The weight of the samples that add to any row.
    pub credited: Weight,
    keys: FrameKeys,
    has_children: bool,
}

/// What the frames of a view contribute to the values of rows.
#[derive(Clone, Debug)]
struct FrameKeys {
    /// For each frame, an index into `values`, or [`NO_ROW`].
    of_frame: Vec<u32>,
    values: Vec<KeyValues>,
}

/// Where a row's stacks are in the tree.
#[derive(Default)]
struct Occurrences {
    /// The leaves of its own samples.
    own: LeafSet,
    /// The nodes that it has Children from, in preorder.
    nodes: Vec<u32>,
}

impl View<'_> {
    fn frame_keys(&self) -> FrameKeys {
        let Self { profile, query, frames, .. } = self;
        let shows_markers = query.keys.iter().any(|key| key.is_of_functions());
        let has_function = query.keys.iter().any(|key| key.is_of_functions() && key.is_of_frames());
        let accepts_module: Vec<_> =
            profile.modules.iter().map(|module| query.rows.accepts_module(module)).collect();
        let mut keys = IndexedNumbering::new(profile.functions.len(), frames.all.len());
        let of_frame = frames.all.iter().zip(0..).map(|(frame, index)| {
            let function = &profile[frame.row_function];
            let is_cut = function.kind == FunctionKind::Marker && frame.function != FunctionId::HIDDEN;
            if (is_cut && !shows_markers)
                || !accepts_module[function.module.index()]
                || !query.rows.accepts_function(function)
            {
                return NO_ROW;
            }
            let value = |&key| self.lookup.of_frame(key, profile, query, frame, frames.node_index(index));
            let index = if has_function { frame.row_function.index() } else { usize::MAX };
            keys.number(index, query.keys.iter().map(value).collect::<KeyValues>())
        });
        FrameKeys { of_frame: of_frame.collect(), values: keys.values }
    }

    /// What percentages of whole stacks divide by.
    pub fn whole(&self, tree: &CallTree) -> Weight {
        if self.query.relative { tree.shown() } else { tree.counted }
    }

    /// The table of one event.
    pub fn table(&self, tree: &CallTree, options: TableOptions) -> Table {
        let chains = || (options.children && options.graphs.is_some()).then(|| chain_lengths(tree));
        let (keys, chains) = rayon::join(|| self.frame_keys(), chains);
        let (mut rows, credited) = self.sweep(tree, &keys, chains, options);
        let total = if self.query.relative { credited } else { tree.counted };
        rows.retain(|row| row.total.percent_of(total) >= options.percent_limit);
        if let Some(graphs) = options.graphs.filter(|_| self.event(tree).has_stacks) {
            let threshold = match graphs.fractal {
                true => Threshold::PercentOfSiblings(graphs.threshold),
                false => Threshold::percent_of(total, graphs.threshold),
            };
            let least = threshold.least(Weight::default());
            let mut heavy: Vec<_> = rows.iter_mut().filter(|row| row.total.period >= least).collect();
            let unchanged: Vec<&Row> = heavy.iter().map(|row| &**row).collect();
            let occurrences = self.occurrences(tree, &keys, &unchanged, options.children, graphs.order);
            heavy.par_iter_mut().zip(occurrences).with_max_len(1).for_each(|(row, occurrences)| {
                row.graph = self.explore_row(tree, row, &occurrences, graphs.order).graph(threshold, false);
            });
        }
        let callers_first = options.graphs.is_none_or(|graphs| graphs.order == Order::Caller);
        let ranks = self.ranks(&rows);
        let place = |(index, row): (usize, &Row)| {
            let depth = if callers_first { !row.longest_chain } else { row.longest_chain };
            (Reverse(row.total.period), depth, Reverse(row.own.period), ranks[index], index as u32)
        };
        let mut order: Vec<_> = rows.iter().enumerate().map(place).collect();
        order.par_sort_unstable();
        permute(&mut rows, order.into_iter().map(|(.., index)| index as usize).collect());
        self.mark_namesakes(&mut rows);
        Table { event: tree.event, total, rows, credited, keys, has_children: options.children }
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

    /// For each row, a number that orders it by its values.
    fn ranks(&self, rows: &[Row]) -> Vec<u64> {
        let columns: Vec<_> = (0..self.query.keys.len())
            .into_par_iter()
            .map(|column| self.column_ranks(rows, column))
            .collect();
        let (mut ranks, mut bound) = (vec![0_u64; rows.len()], 1_u64);
        for column in columns {
            let values = column.iter().max().map_or(1, |&last| u64::from(last) + 1);
            if bound.checked_mul(values).is_none() {
                let mut sorted = ranks.clone();
                sorted.sort_unstable();
                ranks.iter_mut().for_each(|rank| *rank = sorted.partition_point(|other| other < rank) as u64);
                bound = rows.len() as u64;
            }
            ranks.iter_mut().zip(column).for_each(|(rank, own)| *rank = *rank * values + u64::from(own));
            bound *= values;
        }
        ranks
    }

    /// For each row, the place of its value in one column among all values there.
    fn column_ranks(&self, rows: &[Row], column: usize) -> Vec<u32> {
        let mut values = IndexedNumbering::new(self.profile.functions.len(), 0);
        let numbers: Vec<_> =
            rows.iter().map(|row| values.number(row.values[column] as usize, row.values[column])).collect();
        let cell = |(&value, number)| (self.cell(self.query.keys[column], value), value, number);
        let mut sorted: Vec<(_, _, usize)> =
            values.values.par_iter().zip(0..values.values.len()).map(cell).collect();
        sorted.par_sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&(.., number), rank)| ranks[number] = rank);
        numbers.into_iter().map(|number| ranks[number as usize]).collect()
    }

    /// Credits each row at its outermost node in every stack. Also gives the weight that reached any row.
    fn sweep(
        &self,
        tree: &CallTree,
        keys: &FrameKeys,
        chains: Option<Vec<ChainLengths>>,
        options: TableOptions,
    ) -> (Vec<Row>, Weight) {
        #[derive(Clone, Copy, Default)]
        struct Open {
            /// Counts from 1; rows of earlier groups are closed.
            row: u32,
            /// Nodes before this one are below the row's last credited node.
            until: u32,
            met_out_of_line: bool,
        }
        let mut open = vec![Open::default(); keys.values.len()];
        let mut rows: Vec<Row> = Vec::with_capacity(keys.values.len() + keys.values.len() / 4);
        let (mut credited, mut credited_until) = (Weight::default(), 0);
        for (group_index, group) in (0..).zip(&tree.groups) {
            let first_row = rows.len() as u32;
            let row_of = |open: &mut Open, rows: &mut Vec<Row>, frame_key: u32| {
                if open.row <= first_row {
                    let values = keys.values[frame_key as usize]
                        .iter()
                        .zip(&group.values)
                        .map(|(a, b)| a | b)
                        .collect();
                    rows.push(Row {
                        values,
                        group: group_index,
                        frame_key,
                        is_inlined: true,
                        ..Row::default()
                    });
                    *open = Open { row: rows.len() as u32, ..Open::default() };
                }
                open.row as usize - 1
            };
            for index in tree.nodes_of(group).filter(|_| options.children) {
                let node = tree.nodes[index as usize];
                let frame_key = keys.of_frame[node.frame as usize];
                let Some(open) = open.get_mut(frame_key as usize) else { continue };
                if index >= open.until {
                    let row = row_of(open, &mut rows, frame_key);
                    let (row, weight) = (&mut rows[row], tree.total(index));
                    open.until = node.end;
                    row.total += weight;
                    row.longest_chain = row
                        .longest_chain
                        .max(chains.as_ref().map_or(0, |it| it[index as usize].below.into()));
                    if index >= credited_until {
                        (credited, credited_until) = (credited + weight, node.end);
                    }
                }
                if !open.met_out_of_line && !self.frames.is_inlined(node.frame) {
                    open.met_out_of_line = true;
                    rows[open.row as usize - 1].is_inlined = false;
                }
            }
            for index in tree.leaves_below(group.node) {
                let (leaf, weight) = (tree.leaves[index], tree.weight_of(index..index + 1));
                let frame = tree.nodes[leaf.owner as usize].frame;
                let (frame_key, frame) = (keys.of_frame[frame as usize], &self.frames.all[frame as usize]);
                let Some(open) = open.get_mut(frame_key as usize) else { continue };
                let row = row_of(open, &mut rows, frame_key);
                let row = &mut rows[row];
                row.own += weight;
                row.is_inlined &= frame.is_inlined && frame.function == frame.row_function;
                row.longest_chain = row
                    .longest_chain
                    .max(chains.as_ref().map_or(0, |it| it[leaf.node as usize].above.into()));
                if self.profile[self.profile[frame.function].module].level == Level::Kernel {
                    row.kernel_period = row.kernel_period.wrapping_add(weight.period);
                }
                if !options.children {
                    row.total = row.own;
                    credited += weight;
                }
            }
        }
        (rows, credited)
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

    /// Labels are unique only within a module, so without a key for modules two rows can read alike.
    pub(super) fn mark_namesakes(&self, rows: &mut [Row]) {
        let keys = &self.query.keys;
        let has = |key| keys.contains(&key);
        let is_told_apart = |key| match key {
            Key::SymbolFrom => has(Key::DsoFrom),
            Key::SymbolTo => has(Key::DsoTo),
            _ => has(Key::Dso),
        };
        if keys.iter().all(|&key| !key.is_of_functions() || is_told_apart(key)) {
            return;
        }
        let mut first_reading: HashMap<Vec<Cell>, usize> = HashMap::default();
        for index in 0..rows.len() {
            let reading = self.cells(&rows[index].values).map(|cell| match cell {
                Cell::Function { is_unresolved, label, line, .. } => {
                    Cell::Function { is_unresolved, label, line, module: "", id: FunctionId::default() }
                }
                cell => cell,
            });
            let first = *first_reading.entry(reading.collect()).or_insert(index);
            let module = |row: &Row| {
                self.cells(&row.values)
                    .filter_map(
                        |cell| if let Cell::Function { module, .. } = cell { Some(module) } else { None },
                    )
                    .collect::<Vec<_>>()
            };
            if first != index && module(&rows[first]) != module(&rows[index]) {
                (rows[first].needs_module, rows[index].needs_module) = (true, true);
            }
        }
    }
}

/// Puts the row from `sources[index]` at each index, without a second copy of all rows.
fn permute(rows: &mut [Row], mut sources: Vec<usize>) {
    for start in 0..rows.len() {
        let mut at = start;
        while let source = std::mem::replace(&mut sources[at], at)
            && source != start
            && source != at
        {
            rows.swap(at, source);
            at = source;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct ChainLengths {
    /// From the root down to the node.
    above: u16,
    /// From the node down to its deepest leaf.
    below: u16,
}

fn chain_lengths(tree: &CallTree) -> Vec<ChainLengths> {
    let nodes = &tree.nodes[..tree.nodes.len() - 1];
    let mut lengths = Vec::<ChainLengths>::with_capacity(nodes.len());
    for node in nodes {
        let above = lengths.get(node.parent as usize).map_or(0, |parent| parent.above.saturating_add(1));
        lengths.push(ChainLengths { above, below: 1 });
    }
    for (index, node) in nodes.iter().enumerate().rev() {
        let through = lengths[index].below.saturating_add(1);
        if let Some(parent) = lengths.get_mut(node.parent as usize) {
            parent.below = parent.below.max(through);
        }
    }
    lengths
}
