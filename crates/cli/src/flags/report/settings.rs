//! The query and the layout that the flags of `report` make.

use anyhow::{Result, bail, ensure};
use perfread_load::Needs;
use perfread_output::data::Shape;
use perfread_output::report::{Column, GraphMode, Layout};
use perfread_output::tree::TreeOptions;
use perfread_profile::{GraphOptions, Key, Order, Parent, Query, RowFilter, TableOptions};

use super::{Report, is_path};
use crate::flags::columns::{columns, without_repeats};
use crate::flags::{Format, usage, values};

const DEFAULT_THRESHOLD: f64 = 0.5;
/// perf's, which finds the system call or page fault of a kernel sample.
const DEFAULT_PARENT: &str = "^sys_|^do_page_fault";

pub struct ReportSettings {
    pub query: Query,
    pub needs: Needs,
    pub shape: Shape,
    pub layout: Layout,
}

impl Report {
    fn row_filter(&self) -> Result<RowFilter> {
        let mut parts = self.words.iter().filter(|word| !is_path(word)).chain(&self.symbol_filter);
        let substring = parts.next().cloned();
        if let (Some(first), Some(second)) = (&substring, parts.next()) {
            bail!(usage(format!(
                "`{first}` and `{second}` are no files, and there can be only one symbol filter"
            )));
        }
        self.rows.filter(substring)
    }

    /// The keys, the columns, and what orders rows if it is not their weight.
    fn table_columns(&self, children: bool) -> Result<(Vec<Key>, Vec<Column>, Vec<Column>)> {
        let usual: &[Key] = match ((self.tree || self.callers.is_some()) && !self.tui, self.branch_stack) {
            (true, _) => &[],
            (_, true) => &[Key::Comm, Key::DsoFrom, Key::SymbolFrom, Key::SymbolTo],
            _ => &[Key::Comm, Key::Dso, Key::Symbol],
        };
        let usual = || usual.iter().copied().map(Column::Key);
        let (fields, adds_fields) =
            self.fields.as_ref().map_or(Ok((Vec::new(), true)), |list| columns("--fields", list))?;
        let sort = self.sort.as_ref().map(|list| columns("--sort", list)).transpose()?;
        let mut sort: Vec<_> = match sort {
            Some((sort, true)) => usual().chain(sort).collect(),
            Some((sort, false)) => sort,
            None => usual().filter(|_| adds_fields).collect(),
        };
        sort.extend((self.parent.is_some() && !self.tree).then_some(Column::Key(Key::Parent)));

        let measures = [
            (Column::Children, children),
            (Column::Overhead, true),
            (Column::System, self.show_cpu_utilization),
            (Column::User, self.show_cpu_utilization),
            (Column::Samples, self.show_nr_samples),
            (Column::Period, self.show_total_period),
        ];
        let measures =
            measures.into_iter().filter(|&(_, is_shown)| is_shown && adds_fields).map(|(column, _)| column);
        let shown = without_repeats(measures.chain(fields.iter().copied()).chain(sort.iter().copied()));
        let order = without_repeats(sort.iter().chain(&fields).copied());
        let keys = order.iter().filter_map(|column| column.key()).collect();
        Ok((keys, shown, if adds_fields { Vec::new() } else { order }))
    }

    /// Completes the `query` of the shared flags. `has_stacks` tells whether the recording has callers.
    pub fn settings(&self, mut query: Query, has_stacks: bool, is_terminal: bool) -> Result<ReportSettings> {
        let is_text = self.format == Format::Text;
        let has_stacks = has_stacks && !self.branch_stack;
        let children = !self.no_children && (has_stacks || !is_text);
        let graph = self.call_graph.unwrap_or_default();
        let usual_order = if children || self.inverted || (self.tree && !self.no_children) {
            Order::Caller
        } else {
            Order::Callee
        };
        let order = graph.order.unwrap_or(usual_order);
        let threshold = graph.threshold.or(self.percent_limit);
        let graphs = GraphOptions {
            order,
            threshold: threshold.unwrap_or(DEFAULT_THRESHOLD),
            fractal: graph.style.mode == GraphMode::Fractal,
        };
        let graphs = (has_stacks && is_text && !graph.is_off && !self.no_call_graph).then_some(graphs);

        let (keys, mut columns, row_order) = self.table_columns(children)?;
        if let Some(key) = keys.iter().find(|key| key.is_of_branches() && !self.branch_stack) {
            bail!(usage(format!("the key {} describes branches, so it needs -b", key.name())));
        }
        if let Some(key) = keys.iter().find(|key| key.is_of_frames() && self.tree && !self.tui) {
            bail!(usage(format!(
                "--tree cannot be split by {}; use comm, tid, tgid, cpu, time or cgroup",
                key.name()
            )));
        }
        ensure!(
            children || !columns.contains(&Column::Children),
            usage("overhead_children needs call chains, and no --no-children")
        );
        ensure!(!self.hierarchy || !keys.is_empty(), usage("--hierarchy needs at least one key"));
        if self.parent.is_some() || self.exclude_other || keys.contains(&Key::Parent) {
            let pattern = self.parent.clone().map_or_else(|| values::pattern(DEFAULT_PARENT), Ok)?;
            query.parent = Some(Parent { pattern, order, required: self.exclude_other });
        }
        let rows = self.row_filter()?;
        if let Some(word) = rows.substring.as_ref().filter(|_| self.tree || self.callers.is_some()) {
            bail!(usage(format!("`{word}` is no file; to choose the stacks with a function, use --focus")));
        }
        let query = Query {
            keys,
            rows,
            time_quantum: self.time_quantum,
            graphs_by_line: graph.by_line,
            neighbours_of: self.callers.clone(),
            relative: self.rows.is_relative(),
            branches: self.branch_stack,
            ..query
        };

        let filters = [
            (Key::Dso, &query.rows.modules),
            (Key::Comm, &query.selection.comms),
            (Key::Symbol, &query.rows.symbols),
        ];
        let is_fixed = |(key, values): &(Key, &Vec<String>)| {
            values.len() == 1
                && self.fields.is_none()
                && !self.hierarchy
                && columns.contains(&Column::Key(*key))
        };
        let mut fixed: Vec<_> =
            filters.into_iter().filter(is_fixed).map(|(key, values)| (key, values[0].clone())).collect();
        fixed.sort_by_key(|&(key, _)| query.position_of(key));
        if fixed.len() < query.keys.len() {
            columns.retain(|column| fixed.iter().all(|(key, _)| column.key() != Some(*key)));
        }

        let shape = match (self.tree, &self.callers) {
            (true, _) => Shape::Tree(TreeOptions { order, threshold }),
            (_, Some(_)) => Shape::Callers,
            _ => Shape::Table,
        };
        let needs_stacks =
            !self.branch_stack && (children || graphs.is_some() || self.tree || query.needs_stacks());
        let needs = Needs {
            depth: if needs_stacks { usize::MAX } else { 1 },
            inlines: needs_stacks || query.self_to_inlined == Some(true),
            time: query.keys.contains(&Key::Time).then_some(self.time_quantum),
            addresses: self.branch_stack,
            branches: self.branch_stack,
            ..Needs::default()
        };
        let layout = Layout {
            table: TableOptions { children, percent_limit: self.percent_limit.unwrap_or(0.0), graphs },
            columns,
            order: row_order,
            graph: graph.style,
            separator: self.field_separator.clone(),
            widths: self.column_widths.iter().map(|&width| width.into()).collect(),
            side_by_side: (self.group || self.no_group).then_some(self.group),
            fixed,
            time_slices: self.shared.time.clone(),
            quiet: self.shared.quiet,
            colour: values::uses_colour(self.stdio_color, is_terminal),
            full_paths: self.full_source_path,
            nanoseconds: self.ns,
        };
        Ok(ReportSettings { query, needs, shape, layout })
    }
}
