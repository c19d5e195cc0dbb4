//! How time and memory grow when an input is ten times larger.

mod compression;
mod crowds;
mod layout;
mod lengthen;
mod perf_data;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use self::crowds::CROWDS;
use self::layout::Layout;
use self::perf_data::PerfData;
use crate::markdown::{self, megabytes, ratio, seconds};
use crate::measure::{Measurement, median_seconds};
use crate::programs::Programs;
use crate::workloads::PYTHON_DWARF;

const GROWTH: u64 = 10;
const LONG_RECORDING_BYTES: u64 = 5_000_000_000;

/// Leaves room above [`GROWTH`] for sorting and cache misses; quadratic work would show as 100.
const MAX_TIME_GROWTH: f64 = 15.0;
const MAX_MEMORY_GROWTH: f64 = 2.0;
const MAX_COMPRESSION_COST: f64 = 1.3;

const REPORT_FILE: &str = "perfread report -i INPUT --stdio";
const REPORT_PIPE: &str = "cat INPUT | perfread report -i - --stdio";

const LAYOUTS: &[(&str, Layout, &str)] = &[
    ("file", Layout::File, REPORT_FILE),
    ("pipe", Layout::Pipe, REPORT_PIPE),
    ("zstd", Layout::Compressed, REPORT_FILE),
    ("no round markers", Layout::WithoutRounds, REPORT_FILE),
];

pub fn run(programs: &Programs, dir: &Path, shrink: NonZeroU64, runs: NonZeroUsize) -> Result<()> {
    let study = Study { programs, dir, shrink, runs };
    study.longer_recordings()?;
    study.larger_crowds()
}

struct Study<'a> {
    programs: &'a Programs,
    dir: &'a Path,
    shrink: NonZeroU64,
    runs: NonZeroUsize,
}

/// The same command on a small input and on one [`GROWTH`] times larger.
struct Growth {
    small: Measurement,
    large: Measurement,
}

impl Study<'_> {
    fn longer_recordings(&self) -> Result<()> {
        let source = PerfData::open(&PYTHON_DWARF.recording(&self.programs.perf, self.dir)?)?;
        let short_bytes = self.small_size(LONG_RECORDING_BYTES);
        let mut rows = Vec::new();
        let (mut plain, mut compressed, mut decompression) = (0.0, 0.0, 0.0);
        for &(name, layout, command) in LAYOUTS {
            eprintln!("timing a longer recording: {name}");
            let growth = Growth::measure(short_bytes, |bytes| {
                let scratch = self.scratch()?;
                let input = scratch.path().join("perf.data");
                layout.write(&input, &source, |sink| lengthen::repeat_samples(&source, bytes, sink))?;
                let measurement = self.programs.pipeline(command, &input).measure(self.runs)?;
                // The long recording comes second, so its figures are the ones that stay.
                match layout {
                    Layout::File => plain = measurement.seconds,
                    Layout::Compressed => {
                        compressed = measurement.seconds;
                        decompression = median_seconds(self.runs, || compression::decompress(&input))?;
                    }
                    Layout::Pipe | Layout::WithoutRounds => {}
                }
                Ok(measurement)
            })?;
            rows.push(
                growth.row(name, growth.time() <= MAX_TIME_GROWTH && growth.memory() < MAX_MEMORY_GROWTH),
            );
        }

        println!(
            "\n### A recording {GROWTH} times longer\n\n`{REPORT_FILE}` on the samples of {}, repeated to {} and \
             to {}. Goal: time grows at most {MAX_TIME_GROWTH}x, and memory less than {MAX_MEMORY_GROWTH}x.",
            PYTHON_DWARF.name,
            megabytes(short_bytes),
            megabytes(short_bytes * GROWTH)
        );
        markdown::print_table(Growth::HEADINGS, &rows);
        print_compression_cost(plain, compressed, decompression);
        Ok(())
    }

    fn larger_crowds(&self) -> Result<()> {
        let mut rows = Vec::new();
        for crowd in CROWDS {
            eprintln!("timing many {}", crowd.name);
            let small_count = self.small_size(crowd.count);
            let growth = Growth::measure(small_count, |count| {
                let scratch = self.scratch()?;
                let input = scratch.path().join("perf.data");
                let _symbol_file = (crowd.write)(&input, count)?;
                self.programs.pipeline(REPORT_FILE, &input).measure(self.runs)
            })?;
            let name = format!("{small_count} {}", crowd.name);
            rows.push(growth.row(&name, growth.time() <= MAX_TIME_GROWTH));
        }
        println!(
            "\n### {GROWTH} times as many processes or mappings\n\n`{REPORT_FILE}` on synthetic recordings. \
             Goal: time grows at most {MAX_TIME_GROWTH}x."
        );
        markdown::print_table(Growth::HEADINGS, &rows);
        Ok(())
    }

    fn small_size(&self, full_large_size: u64) -> u64 {
        (full_large_size / GROWTH / self.shrink).max(1)
    }

    /// Beside the recordings, because the system's temporary directory may be in memory.
    fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::with_prefix_in("scale-", self.dir)?)
    }
}

impl Growth {
    const HEADINGS: [&str; 8] = ["Input", "Time", "Larger", "Growth", "Memory", "Larger", "Growth", "Goal"];

    fn measure(small_size: u64, mut at_size: impl FnMut(u64) -> Result<Measurement>) -> Result<Self> {
        Ok(Self { small: at_size(small_size)?, large: at_size(small_size * GROWTH)? })
    }

    fn time(&self) -> f64 {
        self.large.seconds / self.small.seconds
    }

    fn memory(&self) -> f64 {
        self.large.peak_bytes as f64 / self.small.peak_bytes as f64
    }

    fn row(&self, name: &str, goal_met: bool) -> [String; 8] {
        [
            name.to_owned(),
            seconds(self.small.seconds),
            seconds(self.large.seconds),
            ratio(self.time()),
            megabytes(self.small.peak_bytes),
            megabytes(self.large.peak_bytes),
            ratio(self.memory()),
            verdict(goal_met),
        ]
    }
}

fn print_compression_cost(plain: f64, compressed: f64, decompression: f64) {
    let cost = compressed / plain.max(decompression);
    println!(
        "\n### The cost of compression\n\nOn the longer recording. Goal: the compressed file takes at most \
         {MAX_COMPRESSION_COST}x the larger of the other two times."
    );
    let goal = verdict(cost <= MAX_COMPRESSION_COST);
    markdown::print_table(
        ["Compressed file", "Plain file", "Bare decompression", "Cost", "Goal"],
        &[[seconds(compressed), seconds(plain), seconds(decompression), ratio(cost), goal]],
    );
}

fn verdict(goal_met: bool) -> String {
    if goal_met { "met" } else { "**missed**" }.to_owned()
}
