//! One table per case: perfread beside its peer, on each workload.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::cases::Case;
use crate::markdown::{self, megabytes, ratio, seconds};
use crate::measure::{Measurement, Pipeline, read_seconds};
use crate::programs::Programs;
use crate::subjects;
use crate::workloads::{WORKLOADS, Workload};

const SLOW_PEER_SECONDS: f64 = 1.0;

struct Comparison {
    perfread: Measurement,
    peer: Measurement,
}

pub fn run(
    programs: &Programs,
    dir: &Path,
    workloads: &[&Workload],
    cases: &[&Case],
    runs: NonZeroUsize,
    peer_limit: Duration,
) -> Result<()> {
    // Recording comes first, so that a missing tool shows before the long part.
    let inputs: Vec<_> =
        workloads.iter().map(|workload| workload.recording(&programs.perf, dir)).collect::<Result<_>>()?;
    println!(
        "A peer that takes over {SLOW_PEER_SECONDS} s runs once. \">\" marks one stopped at its time limit."
    );

    for case in cases {
        let mut rows = Vec::new();
        let mut large = Vec::new();
        for (workload, input) in workloads.iter().zip(&inputs).filter(|(w, _)| (case.applies_to)(w)) {
            eprintln!("timing {} on {}", case.name, workload.name);
            let input = &if case.is_of_binary { subjects::binary(input)? } else { input.clone() };
            let reading = read_seconds(input, runs)?;
            let comparison = Comparison::measure(programs, case, input, runs, peer_limit)?;
            rows.push(comparison.row(workload.name, input.metadata()?.len(), reading));
            large.extend(workload.large.then_some(comparison));
        }
        if !rows.is_empty() {
            print_case(case, &rows, &large);
        }
    }
    Ok(())
}

impl Comparison {
    /// Takes turns, so that a change in the machine's load affects both sides.
    fn measure(
        programs: &Programs,
        case: &Case,
        input: &Path,
        runs: NonZeroUsize,
        peer_limit: Duration,
    ) -> Result<Self> {
        let hottest =
            case.peer.contains("HOTTEST").then(|| subjects::hottest_function(programs, input)).transpose()?;
        let pipeline = |template: &str| {
            programs.pipeline(&template.replace("HOTTEST", hottest.as_deref().unwrap_or_default()), input)
        };
        let perfread = pipeline(case.perfread);
        let peer = Pipeline { time_limit: Some(peer_limit), ..pipeline(case.peer) };
        let mut perfread_runs = Vec::new();
        let mut peer_runs: Vec<Measurement> = Vec::new();
        for _ in 0..runs.get() {
            perfread_runs.push(perfread.measure_once()?);
            if peer_runs.first().is_none_or(|run| run.seconds <= SLOW_PEER_SECONDS) {
                peer_runs.push(peer.measure_once()?);
            }
        }
        Ok(Self { perfread: Measurement::summary(&perfread_runs), peer: Measurement::summary(&peer_runs) })
    }

    fn speedup(&self) -> f64 {
        self.peer.seconds / self.perfread.seconds
    }

    fn row(&self, workload: &str, file_bytes: u64, reading: f64) -> [String; 9] {
        let Self { perfread, peer } = self;
        let memory_saving = peer.peak_bytes as f64 / perfread.peak_bytes as f64;
        let bounded = |figure| mark_lower_bound(figure, peer.cut_short);
        [
            workload.to_owned(),
            megabytes(file_bytes),
            seconds(reading),
            seconds(perfread.seconds),
            bounded(seconds(peer.seconds)),
            bounded(ratio(self.speedup())),
            megabytes(perfread.peak_bytes),
            bounded(megabytes(peer.peak_bytes)),
            bounded(ratio(memory_saving)),
        ]
    }
}

fn print_case(case: &Case, rows: &[[String; 9]], large: &[Comparison]) {
    println!("\n### {}\n\n`{}` beside `{}`", case.name, case.perfread, case.peer);
    markdown::print_table(
        ["Workload", "File", "Reading it", "Time", "Peer", "Faster by", "Memory", "Peer", "Smaller by"],
        rows,
    );
    if !large.is_empty() {
        let mean = (large.iter().map(|each| each.speedup().ln()).sum::<f64>() / large.len() as f64).exp();
        println!(
            "\nGeometric mean over {} of the {} large workloads: **{}**",
            large.len(),
            WORKLOADS.iter().filter(|workload| workload.large).count(),
            mark_lower_bound(ratio(mean), large.iter().any(|each| each.peer.cut_short))
        );
    }
}

fn mark_lower_bound(figure: String, is_lower_bound: bool) -> String {
    if is_lower_bound { format!("> {figure}") } else { figure }
}
