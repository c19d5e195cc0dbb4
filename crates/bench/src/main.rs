//! Times perfread beside perf. Tables go to standard output, as Markdown, and progress to standard error.
//!
//! Besides perf it needs GNU `time` and `timeout`, and, to record, the programs that the workloads profile.

mod cases;
mod compare;
mod hardware;
mod markdown;
mod measure;
mod programs;
mod scale;
mod subjects;
mod tui;
mod workloads;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Parser, Subcommand};

use crate::cases::CASES;
use crate::programs::Programs;
use crate::workloads::WORKLOADS;

/// Times perfread beside perf, on real recordings.
#[derive(Parser)]
struct Options {
    /// The perf that records, and that perfread is compared with
    #[arg(long, global = true, value_name = "PATH", default_value = "perf")]
    perf: PathBuf,
    /// The program to time [default: a release build of this checkout]
    #[arg(long, global = true, value_name = "PATH")]
    perfread: Option<PathBuf>,
    /// Where recordings are kept; missing ones are recorded [default: target/bench]
    #[arg(long, global = true)]
    dir: Option<PathBuf>,
    /// Only these workloads
    #[arg(long, global = true, value_delimiter = ',', value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|w| w.name)))]
    workloads: Vec<String>,
    /// Only these cases
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(CASES.iter().map(|c| c.name)))]
    cases: Vec<String>,
    /// How many runs each median is taken from
    #[arg(long, global = true, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// Stops a peer after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    peer_limit: u64,
    #[command(subcommand)]
    study: Option<Study>,
}

#[derive(Subcommand)]
enum Study {
    /// Shows how time and memory grow when an input is ten times larger; needs 6 GB of disk
    Scale {
        /// Divides the size of every input by N, for a quick trial
        #[arg(long, value_name = "N", default_value = "1")]
        shrink: NonZeroU64,
    },
    /// Shows how soon the interactive report opens and answers keys, on the large workloads
    Tui,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let programs = Programs::prepare(options.perf, options.perfread)?;
    let dir = options.dir.unwrap_or_else(|| programs::workspace_root().join("target/bench"));
    let dir = std::path::absolute(dir)?;
    std::fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;

    println!("{}. {}.\n", hardware::describe()?, programs.perf_version()?);
    println!(
        "Wall time is a median, with a warm page cache (runs: {}). Memory is the peak resident set, mapped files \
         included.",
        options.runs
    );
    let workloads = select(WORKLOADS, &options.workloads, |workload| workload.name);
    match options.study {
        Some(Study::Tui) => tui::run(&programs, &dir, &workloads, options.runs),
        Some(Study::Scale { shrink }) => scale::run(&programs, &dir, shrink, options.runs),
        None => {
            let cases = select(CASES, &options.cases, |case| case.name);
            compare::run(
                &programs,
                &dir,
                &workloads,
                &cases,
                options.runs,
                Duration::from_secs(options.peer_limit),
            )
        }
    }
}

/// The entries with these names, or all of them when no name is given.
fn select<'a, T>(table: &'a [T], names: &[String], name_of: fn(&T) -> &str) -> Vec<&'a T> {
    table.iter().filter(|entry| names.is_empty() || names.iter().any(|name| name == name_of(entry))).collect()
}
