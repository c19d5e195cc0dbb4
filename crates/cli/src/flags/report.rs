//! The flags of `report`, and the query and layout that they make.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Args, ColorChoice, ValueEnum};
use perfread_load::Needs;
use perfread_output::data::Shape;
use perfread_output::report::{Column, GraphMode, Layout};
use perfread_output::tree::TreeOptions;
use perfread_profile::{GraphOptions, Key, Order, Parent, Pattern, Query, RowFilter, TableOptions};

use super::call_graph::{self, CallGraph};
use super::{Shared, usage, values};

const DEFAULT_THRESHOLD: f64 = 0.5;
/// perf's, which finds the system call or page fault of a kernel sample.
const DEFAULT_PARENT: &str = "^sys_|^do_page_fault";

const EXAMPLES: &str = "Examples:
  perfread report                     the top-down report of ./perf.data
  perfread report --no-children       the bottom-up one
  perfread report --tree -s tid       one call tree for each thread
  perfread report --callers malloc    who calls malloc, and what it calls";

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Percentage {
    #[default]
    Absolute,
    Relative,
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// A recording; a word that is no path is a --symbol-filter
    #[arg(value_name = "FILE")]
    words: Vec<String>,
    /// Print text
    #[arg(long, overrides_with = "tui")]
    stdio: bool,
    /// Explore interactively, which is the default for a table on a terminal
    #[arg(long, conflicts_with_all = ["hierarchy", "branch_stack", "format", "output"])]
    tui: bool,
    /// For people or for programs
    #[arg(long, value_enum, default_value_t, conflicts_with_all = ["stats", "tasks", "mmaps", "header_only"])]
    pub format: Format,
    /// Only Self, with graphs from callee to caller
    #[arg(long, overrides_with = "children")]
    no_children: bool,
    #[arg(long, hide = true)]
    children: bool,
    /// One call tree; with -s tid, one for each thread
    #[arg(long, conflicts_with_all = ["hierarchy", "callers", "fields", "branch_stack", "dsos", "symbols", "symbol_filter", "field_separator", "column_widths", "show_cpu_utilization"])]
    tree: bool,
    /// The direct callers and callees of the matching functions
    #[arg(long, value_name = "RE", value_parser = values::pattern, conflicts_with_all = ["hierarchy", "sort", "fields", "branch_stack", "dsos", "symbols", "symbol_filter", "field_separator", "column_widths", "show_cpu_utilization", "show_nr_samples", "show_total_period"])]
    callers: Option<Pattern>,
    /// Taken branches in place of samples
    #[arg(short, long, overrides_with = "no_branch_stack")]
    branch_stack: bool,
    #[arg(long, hide = true)]
    no_branch_stack: bool,
    /// What tells rows apart: comm, pid, tid, tgid, dso, symbol, srcline, srcfile, cpu, time, addr, parent, cgroup
    #[arg(short, long, value_name = "KEYS")]
    sort: Option<String>,
    /// The columns: keys, overhead, overhead_children, overhead_sys, overhead_us, sample, period; +NAME adds one
    #[arg(short = 'F', long, value_name = "COLUMNS")]
    fields: Option<String>,
    /// none|graph|fractal|flat|folded, threshold, limit, caller|callee, function|srcline, percent|period|count
    #[arg(short = 'g', long, value_name = "STYLE", num_args = 0..=1, default_missing_value = call_graph::BARE, value_parser = call_graph::parse)]
    call_graph: Option<CallGraph>,
    #[arg(long, hide = true, overrides_with = "call_graph")]
    no_call_graph: bool,
    /// The same as -g caller
    #[arg(short = 'G', long)]
    inverted: bool,
    /// Nest the rows, one level for each key
    #[arg(short = 'H', long, overrides_with = "no_hierarchy")]
    pub hierarchy: bool,
    #[arg(long, hide = true)]
    no_hierarchy: bool,
    /// Put all events side by side; --no-group puts none
    #[arg(long, overrides_with = "no_group")]
    group: bool,
    #[arg(long, hide = true)]
    no_group: bool,

    /// Hide rows and branches below this percentage
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, help_heading = "Rows")]
    percent_limit: Option<f64>,
    /// Divide by all samples, or by those shown
    #[arg(long, value_enum, value_name = "BASE", default_value_t, help_heading = "Rows")]
    percentage: Percentage,
    /// Only rows of these binaries
    #[arg(short, long, value_name = "NAMES", help_heading = "Rows")]
    dsos: Vec<String>,
    /// Only rows of these functions
    #[arg(short = 'S', long, value_name = "NAMES", help_heading = "Rows")]
    symbols: Vec<String>,
    /// Only rows whose function has this in its name
    #[arg(long, value_name = "TEXT", help_heading = "Rows")]
    symbol_filter: Option<String>,
    /// Add a column with the caller that matches
    #[arg(short, long, value_name = "RE", value_parser = values::pattern, help_heading = "Rows")]
    parent: Option<Pattern>,
    /// Hide samples that have no such caller
    #[arg(short = 'x', long, help_heading = "Rows")]
    exclude_other: bool,
    /// The step of the time key
    #[arg(long, value_name = "STEP", default_value = "100ms", value_parser = values::duration, help_heading = "Rows")]
    time_quantum: u64,

    /// Add the number of samples
    #[arg(short = 'n', long, help_heading = "Layout")]
    show_nr_samples: bool,
    /// Add the sum of periods
    #[arg(long, help_heading = "Layout")]
    show_total_period: bool,
    /// Add the shares of kernel and user code
    #[arg(long, alias = "showcpuutilization", help_heading = "Layout")]
    show_cpu_utilization: bool,
    /// Put this between cells
    #[arg(short = 't', long, value_name = "TEXT", help_heading = "Layout")]
    field_separator: Option<String>,
    /// The widths of the columns
    #[arg(short = 'w', long, value_name = "WIDTHS", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(..=4096), help_heading = "Layout")]
    column_widths: Vec<u16>,
    /// Show whole paths of source files
    #[arg(long, help_heading = "Layout")]
    full_source_path: bool,
    /// Show times in nanoseconds
    #[arg(long, help_heading = "Layout")]
    ns: bool,
    /// Colour heavy shares
    #[arg(long, alias = "color", value_name = "WHEN", num_args = 0..=1, default_value = "auto", default_missing_value = "always", help_heading = "Layout")]
    stdio_color: ColorChoice,

    #[command(flatten)]
    pub header: HeaderFlags,
    /// Only count the records
    #[arg(long, help_heading = "The recording")]
    pub stats: bool,
    /// Only list the threads
    #[arg(long, help_heading = "The recording")]
    pub tasks: bool,
    /// Only list the threads and their mappings
    #[arg(long, help_heading = "The recording")]
    pub mmaps: bool,

    #[command(flatten)]
    pub sources: super::annotate::Sources,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "The recording")]
pub struct HeaderFlags {
    /// Print the header first
    #[arg(long)]
    pub header: bool,
    /// Print only the header
    #[arg(long)]
    pub header_only: bool,
    /// Add the build ids to the header
    #[arg(short = 'I', long)]
    pub show_info: bool,
}

pub struct ReportSettings {
    pub query: Query,
    pub needs: Needs,
    pub shape: Shape,
    pub layout: Layout,
}

/// The columns of a list, and whether it starts with `+` to add to the usual ones.
pub(super) fn columns(flag: &str, list: &str) -> Result<(Vec<Column>, bool)> {
    let names = list.split([',', ' ', '+']).filter(|name| !name.is_empty());
    let column = |name: &str| {
        Column::named(&name.to_ascii_lowercase()).ok_or_else(|| {
            let known: Vec<_> =
                Key::all().map(Key::name).chain(Column::MEASURES.map(|(_, name)| name)).collect();
            usage(format!("perfread does not support the {flag} key `{name}`; it has {}", known.join(", ")))
        })
    };
    let columns: Vec<_> = names.map(column).collect::<Result<_, _>>()?;
    ensure!(!columns.is_empty(), usage(format!("{flag} needs at least one key")));
    Ok((columns, list.starts_with('+')))
}

pub(super) fn without_repeats<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        kept.extend((!kept.contains(&item)).then_some(item));
        kept
    })
}

fn is_path(word: &str) -> bool {
    let has_extension =
        [".data", ".data.old", ".pb.gz", ".pprof"].iter().any(|extension| word.ends_with(extension));
    let path = Path::new(word);
    // `perfread report main` is a filter even beside a program or a source folder of that name.
    let is_program =
        || std::fs::metadata(path).is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o111 != 0);
    word == "-"
        || has_extension
        || word.starts_with(['/', '.'])
        || path.join("data").is_file()
        || (path.exists() && !is_program())
}

impl Report {
    pub fn paths(&self) -> Vec<PathBuf> {
        self.words.iter().filter(|word| is_path(word)).map(PathBuf::from).collect()
    }

    pub fn is_interactive(&self, is_terminal: bool) -> Result<bool> {
        ensure!(is_terminal || !self.tui, usage("--tui needs a terminal; leave it out to get text"));
        let asks_for_text = self.stdio || self.format != Format::Text || self.tree || self.callers.is_some();
        let has_text_layout =
            self.hierarchy || self.branch_stack || self.header.header || self.field_separator.is_some();
        let can_draw = is_terminal && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        Ok(self.tui || (can_draw && !asks_for_text && !has_text_layout))
    }

    /// The order of graphs, if a flag gives it.
    pub fn graph_order(&self) -> Option<Order> {
        self.call_graph.and_then(|graph| graph.order).or(self.inverted.then_some(Order::Caller))
    }

    fn row_filter(&self) -> Result<RowFilter> {
        let mut parts = self.words.iter().filter(|word| !is_path(word)).chain(&self.symbol_filter);
        let substring = parts.next().cloned();
        if let (Some(first), Some(second)) = (&substring, parts.next()) {
            bail!(usage(format!(
                "`{first}` and `{second}` are no files, and there can be only one symbol filter"
            )));
        }
        Ok(RowFilter {
            modules: values::names(&self.dsos)?,
            symbols: values::names(&self.symbols)?,
            substring,
        })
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
            relative: self.percentage == Percentage::Relative,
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
        fixed.sort_by_key(|(key, _)| query.keys.iter().position(|known| known == key));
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
