//! Rows with Self and Children.

mod frame_keys;
mod graphs;
mod order;
mod sweep;

use foldhash::HashMap;
use rayon::prelude::*;

pub(super) use frame_keys::FrameKeys;

use super::call_tree::CallTree;
use super::graph::Graph;
use super::keys::{Cell, Key, KeyValues};
use super::{BURST, View};
use crate::model::{FunctionId, Weight};
use crate::query::Order;

/// What a row stands for in its tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Place {
    group: u32,
    frame_key: u32,
}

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
    place: Place,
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
    has_children: bool,
}

impl View<'_> {
    /// What percentages of whole stacks divide by.
    pub fn whole(&self, tree: &CallTree) -> Weight {
        if self.query.relative { tree.shown() } else { tree.counted }
    }

    /// The table of one event.
    pub fn table(&self, tree: &CallTree, options: TableOptions) -> Table {
        let keys = self.frame_keys();
        let (mut tallies, credited) = self.sweep(tree, keys, options);
        let total = if self.query.relative { credited } else { tree.counted };
        tallies.retain(|tally| tally.total.percent_of(total) >= options.percent_limit);
        let callers_first = options.graphs.is_none_or(|graphs| graphs.order == Order::Caller);
        let graphs = options.graphs.filter(|_| self.event(tree).has_stacks);
        let (order, graphs) = rayon::join(
            || self.order_of_rows(tree, &tallies, callers_first),
            || {
                graphs
                    .map_or_else(Vec::new, |it| self.row_graphs(tree, &tallies, total, options.children, it))
            },
        );
        let row = |(position, &index): (usize, &u32)| {
            if position % BURST == 0 {
                keys.prefetch(order[position..].iter().take(BURST).map(|&index| &tallies[index as usize]));
            }
            let tally = &tallies[index as usize];
            Row {
                values: keys.values_of(tree, tally.place),
                own: tally.own,
                total: tally.total,
                kernel_period: tally.kernel_period,
                is_inlined: !tally.is_met_out_of_line,
                place: tally.place,
                ..Row::default()
            }
        };
        let mut rows: Vec<_> = order.par_iter().enumerate().with_min_len(1024).map(row).collect();
        // The rows that have graphs are the heaviest, and so the first.
        let mut graphs: HashMap<_, _> = graphs.into_iter().collect();
        for row in rows.iter_mut().take(graphs.len()) {
            row.graph = graphs.remove(&row.place).unwrap_or_default();
        }
        self.mark_namesakes(&mut rows);
        Table { event: tree.event, total, rows, credited, has_children: options.children }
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
