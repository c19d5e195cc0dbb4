//! The flags of `diff`, and the query and layout that they make.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Args, ColorChoice};
use perfread_load::Needs;
use perfread_output::diff::{Computation, DiffLayout};
use perfread_output::report::Layout;
use perfread_profile::{Key, Query, TableOptions};

use super::columns::{columns, without_repeats};
use super::rows::Rows;
use super::{Format, Shared, usage, values};

const EXAMPLES: &str = "Examples:
  perfread diff                                  perf.data.old against perf.data
  perfread diff old.data new.data --children     with callees
  perfread diff base.pb.gz new.data --fail-above 2   exit with 4 if a function's share grew by 2 points";

#[derive(Args)]
// These letters keep the meanings that they have in `perf diff`.
#[command(after_help = EXAMPLES, mut_arg("comms", |flag| flag.short('C')), mut_arg("cpu", |flag| flag.short(None)))]
#[command(mut_arg("output", |flag| flag.short(None)), mut_arg("input", |flag| flag.help("OLD, and then NEW")))]
pub struct Diff {
    /// Recordings or pprof files [default: perf.data.old perf.data]
    #[arg(value_name = "OLD NEW")]
    paths: Vec<PathBuf>,
    /// For people or for programs
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Compare Children too, and order rows by it
    #[arg(long)]
    children: bool,
    /// delta-abs, delta, ratio or wdiff:A,B
    #[arg(short, long, value_name = "HOW", default_value = "delta-abs", value_parser = computation)]
    compute: Computation,
    /// Order rows by 0, the baseline, or by 1, what is computed
    #[arg(short, long, value_name = "COLUMN", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=1))]
    order: u8,
    /// What tells rows apart: comm, dso, symbol, srcline, srcfile, cpu, cgroup, pid, tid, tgid
    #[arg(short, long, value_name = "KEYS", default_value = "dso,symbol")]
    sort: String,
    /// Exit with 4 if a function's Self share grew by more points than this, beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    pub fail_above: Option<f64>,

    /// Only rows that both profiles have
    #[arg(short, long, help_heading = "Rows and columns")]
    baseline_only: bool,
    /// Hide rows whose share changed by fewer points than this
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, help_heading = "Rows and columns")]
    percent_limit: Option<f64>,
    #[command(flatten)]
    rows: Rows,

    /// Show costs as exact periods
    #[arg(short, long, help_heading = "Rows and columns")]
    period: bool,
    /// Put this between cells
    #[arg(short = 't', long, value_name = "TEXT", help_heading = "Rows and columns")]
    field_separator: Option<String>,
    /// Colour changes that are beyond noise
    #[arg(long, alias = "color", value_name = "WHEN", num_args = 0..=1, default_value = "auto", default_missing_value = "always", help_heading = "Rows and columns")]
    stdio_color: ColorChoice,

    #[command(flatten)]
    pub shared: Shared,
}

fn computation(text: &str) -> Result<Computation, &'static str> {
    let weights = || {
        let (old, new) = text.strip_prefix("wdiff:")?.split_once(',')?;
        Some(Computation::Weighted(old.parse().ok()?, new.parse().ok()?))
    };
    match text {
        "delta-abs" => Ok(Computation::AbsoluteDelta),
        "delta" => Ok(Computation::Delta),
        "ratio" => Ok(Computation::Ratio),
        "cycles" => Err("perfread does not support perf's -c cycles"),
        _ => weights().ok_or("expected delta-abs, delta, ratio, or wdiff with two weights, as in wdiff:1,2"),
    }
}

impl Diff {
    /// The old input and the new one.
    pub fn inputs(&self) -> Result<Vec<PathBuf>> {
        let mut inputs = [&self.shared.input[..], &self.paths].concat();
        ensure!(
            inputs.len() <= 2,
            usage("diff compares two profiles; add others up first, with export --format pprof")
        );
        // As in perf, a single file is the new one.
        inputs.extend(inputs.is_empty().then(|| "perf.data".into()));
        Ok((inputs.len() == 1).then(|| "perf.data.old".into()).into_iter().chain(inputs).collect())
    }

    pub fn settings(&self, is_terminal: bool) -> Result<(Query, Needs, DiffLayout)> {
        let (sort, is_added) = columns("--sort", &self.sort)?;
        let mut keys = if is_added { vec![Key::Dso, Key::Symbol] } else { Vec::new() };
        for column in sort {
            match column.key() {
                Some(
                    key @ (Key::Comm
                    | Key::Dso
                    | Key::Symbol
                    | Key::Srcline
                    | Key::Srcfile
                    | Key::Cpu
                    | Key::Pid
                    | Key::Tid
                    | Key::Tgid
                    | Key::Cgroup),
                ) => keys.push(key),
                _ => bail!(usage(
                    "diff sorts by comm, dso, symbol, srcline, srcfile, cpu, cgroup, pid, tid or tgid"
                )),
            }
        }
        // Lines are paired within their function.
        keys.extend(keys.contains(&Key::Srcline).then_some(Key::Symbol));
        let query = Query {
            keys: without_repeats(keys),
            rows: self.rows.filter(None)?,
            relative: self.rows.is_relative(),
            ..self.shared.query()?
        };
        let needs_stacks = self.children || query.needs_stacks();
        let depth = if needs_stacks { usize::MAX } else { 1 };
        let needs =
            Needs { depth, inlines: needs_stacks || query.self_to_inlined == Some(true), ..Needs::default() };
        let layout = DiffLayout {
            computation: self.compute,
            orders_by_baseline: self.order == 0,
            shared_rows_only: self.baseline_only,
            exact_periods: self.period,
            table: Layout {
                table: TableOptions {
                    children: self.children,
                    percent_limit: self.percent_limit.unwrap_or(0.0),
                    graphs: None,
                },
                separator: self.field_separator.clone(),
                quiet: self.shared.quiet,
                colour: values::uses_colour(self.stdio_color, is_terminal),
                ..Layout::default()
            },
        };
        Ok((query, needs, layout))
    }
}
