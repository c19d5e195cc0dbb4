//! The flags of `flamegraph`, and the query that they make.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use perfread_profile::{Key, Query};

use super::columns::{columns, without_repeats};
use super::{Shared, usage};

const EXAMPLES: &str = "Examples:
  perfread flamegraph                          perf.data to flamegraph.svg
  perfread flamegraph --per-thread             a root for each thread
  perfread flamegraph --reverse                where time is spent, and then who called that
  perfread flamegraph --base old.data new.data red for what grew, blue for what shrank";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |flag| flag.help("Write to this file, or with - to standard output [default: flamegraph.svg]")))]
pub struct Flamegraph {
    /// Profiles, as with -i
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Start at the functions that have the Self, and go on to their callers
    #[arg(long)]
    pub reverse: bool,
    /// Give each thread a root of its own, as -s tid does
    #[arg(long, conflicts_with = "sort")]
    per_thread: bool,
    /// Give a root to each comm, tid, tgid, cpu or cgroup; several keys nest
    #[arg(short, long, value_name = "KEYS")]
    sort: Option<String>,
    /// Colour frames by their change since this profile, and show what vanished
    #[arg(long, value_name = "OLD")]
    pub base: Option<PathBuf>,

    /// The heading [default: the input's name]
    #[arg(long, value_name = "TEXT", help_heading = "Layout")]
    pub title: Option<String>,
    /// The width of the picture [default: 1200, and in a browser that of the window]
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u32).range(400..=100_000), help_heading = "Layout")]
    pub width: Option<u32>,
    /// Leave out narrower frames; 0 keeps all [default: 0.1, or up to 1 where that keeps the file small]
    #[arg(long, value_name = "PIXELS", value_parser = pixels, help_heading = "Layout")]
    pub min_width: Option<f64>,
    /// Put the root at the top
    #[arg(long, help_heading = "Layout")]
    pub icicle: bool,

    #[command(flatten)]
    pub shared: Shared,
}

fn pixels(text: &str) -> Result<f64, &'static str> {
    let pixels = text.parse().ok().filter(|pixels: &f64| pixels.is_finite() && *pixels >= 0.0);
    pixels.ok_or("expected a number of pixels, such as 0.1")
}

impl Flamegraph {
    /// The inputs beside the base.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.shared.inputs(&self.paths)
    }

    pub fn query(&self) -> Result<Query> {
        let mut keys = Vec::from_iter(self.per_thread.then_some(Key::Tid));
        for column in
            self.sort.as_ref().map_or(Ok(Vec::new()), |list| columns("--sort", list).map(|it| it.0))?
        {
            match column.key() {
                Some(key @ (Key::Comm | Key::Pid | Key::Tid | Key::Tgid | Key::Cpu | Key::Cgroup)) => {
                    keys.push(key)
                }
                _ => bail!(usage("a flame graph's roots are comm, tid, tgid, cpu or cgroup")),
            }
        }
        ensure!(
            self.base.is_none() || !keys.iter().any(|key| matches!(key, Key::Pid | Key::Tid | Key::Tgid)),
            usage("the ids of threads differ between runs, so --base cannot pair them; use -s comm")
        );
        Ok(Query { keys: without_repeats(keys), merges_junk: true, ..self.shared.query()? })
    }
}
