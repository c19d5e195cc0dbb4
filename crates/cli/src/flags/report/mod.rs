//! The flags of `report`.

mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ColorChoice};
use perfread_profile::{Order, Pattern};

use super::call_graph::{self, CallGraph};
use super::rows::Rows;
use super::{Format, Shared, usage, values};

pub use settings::ReportSettings;

const EXAMPLES: &str = "Examples:
  perfread report                     the top-down report of ./perf.data
  perfread report --no-children       the bottom-up one
  perfread report --tree -s tid       one call tree for each thread
  perfread report --callers malloc    who calls malloc, and what it calls";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// A recording; a word that is no path is a --symbol-filter
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
    words: Vec<String>,
    /// Print text
    #[arg(long, overrides_with = "tui")]
    stdio: bool,
    /// Explore interactively, which is the default for a table on a terminal
    #[arg(long, conflicts_with_all = ["hierarchy", "branch_stack", "format", "output"])]
    tui: bool,
    /// Text (default) or data for scripts
    #[arg(long, value_enum, default_value_t, hide_default_value = true, conflicts_with_all = ["stats", "tasks", "mmaps", "header_only"])]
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
    /// Columns: keys, overhead[_children|_sys|_us], sample, period; + adds
    #[arg(short = 'F', long, value_name = "COLUMNS")]
    fields: Option<String>,
    /// none|graph|fractal|flat|folded, threshold, limit, caller|callee, function|srcline, percent|period|count; -G is -g caller
    #[arg(short = 'g', long, value_name = "STYLE", num_args = 0..=1, default_missing_value = call_graph::BARE, value_parser = call_graph::parse)]
    call_graph: Option<CallGraph>,
    #[arg(long, hide = true, overrides_with = "call_graph")]
    no_call_graph: bool,
    #[arg(short = 'G', long, hide = true)]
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
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, help_heading = "Rows and columns")]
    percent_limit: Option<f64>,
    #[command(flatten)]
    rows: Rows,
    /// Only rows whose function has this in its name
    #[arg(long, value_name = "TEXT", help_heading = "Rows and columns")]
    symbol_filter: Option<String>,
    /// Add a column with the caller that matches
    #[arg(short, long, value_name = "RE", value_parser = values::pattern, help_heading = "Rows and columns")]
    parent: Option<Pattern>,
    /// Hide samples that have no such caller
    #[arg(short = 'x', long, help_heading = "Rows and columns")]
    exclude_other: bool,
    /// The step of the time key
    #[arg(long, value_name = "STEP", default_value = "100ms", value_parser = values::duration, help_heading = "Rows and columns")]
    time_quantum: u64,

    /// Add the number of samples
    #[arg(short = 'n', long, help_heading = "Rows and columns")]
    show_nr_samples: bool,
    /// Add the sum of periods
    #[arg(long, help_heading = "Rows and columns")]
    show_total_period: bool,
    /// Add the shares of kernel and user code
    #[arg(long, alias = "showcpuutilization", help_heading = "Rows and columns")]
    show_cpu_utilization: bool,
    /// Put this between cells
    #[arg(short = 't', long, value_name = "TEXT", help_heading = "Rows and columns")]
    field_separator: Option<String>,
    /// The widths of the columns
    #[arg(short = 'w', long, value_name = "WIDTHS", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(..=4096), help_heading = "Rows and columns")]
    column_widths: Vec<u16>,
    /// Show whole paths of source files
    #[arg(long, help_heading = "Rows and columns")]
    full_source_path: bool,
    /// Show times in nanoseconds
    #[arg(long, help_heading = "Rows and columns")]
    ns: bool,
    /// Colour heavy shares
    #[arg(long, alias = "color", value_name = "WHEN", num_args = 0..=1, default_value = "auto", hide_default_value = true, default_missing_value = "always", help_heading = "Rows and columns")]
    stdio_color: ColorChoice,

    #[command(flatten)]
    pub header: HeaderFlags,
    /// Only count the records
    #[arg(long)]
    pub stats: bool,
    /// Only list the threads
    #[arg(long)]
    pub tasks: bool,
    /// Only list the threads and their mappings
    #[arg(long)]
    pub mmaps: bool,

    #[command(flatten)]
    pub shared: Shared,
    #[command(flatten)]
    pub sources: super::annotate::Sources,
}

#[derive(Args)]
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
}
