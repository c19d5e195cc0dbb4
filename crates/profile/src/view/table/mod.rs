//! Rows with Self and Children, each read off the call tree in one sweep.

mod graphs;
mod order;

use std::sync::Arc;

use foldhash::HashMap;

use super::View;
use super::call_tree::CallTree;
use super::graph::Graph;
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
    keys: Arc<FrameKeys>,
    has_children: bool,
}

/// What the frames of a view contribute to the values of rows.
#[derive(Debug, Default)]
pub(super) struct FrameKeys {
    /// For each frame, an index into `values`, or [`NO_ROW`].
    of_frame: Vec<u32>,
    values: Vec<KeyValues>,
}

impl View<'_> {
    pub(super) fn find_frame_keys(&self) -> FrameKeys {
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
        let chains = (options.children && options.graphs.is_some()).then(|| chain_lengths(tree));
        let keys = self.frame_keys.clone();
        let (mut rows, credited) = self.sweep(tree, &keys, chains, options);
        let total = if self.query.relative { credited } else { tree.counted };
        rows.retain(|row| row.total.percent_of(total) >= options.percent_limit);
        if let Some(graphs) = options.graphs.filter(|_| self.event(tree).has_stacks) {
            self.add_graphs(tree, &keys, &mut rows, total, options.children, graphs);
        }
        let callers_first = options.graphs.is_none_or(|graphs| graphs.order == Order::Caller);
        self.sort_rows(&mut rows, callers_first);
        self.mark_namesakes(&mut rows);
        Table { event: tree.event, total, rows, credited, keys, has_children: options.children }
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
