//! Wall time and peak memory.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// The exit status of `timeout` when it has sent SIGKILL.
const KILLED: i32 = 128 + 9;
const READ_BUFFER_BYTES: usize = 256 << 10;

/// Commands joined by pipes. The last one's output is discarded.
pub struct Pipeline {
    pub stages: Vec<Vec<OsString>>,
    pub time_limit: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Measurement {
    pub seconds: f64,
    /// The sum of the peaks of the stages.
    pub peak_bytes: u64,
    /// The run reached its time limit, so both figures are lower bounds.
    pub cut_short: bool,
}

impl Measurement {
    /// The median time and the highest peak.
    pub fn summary(runs: &[Self]) -> Self {
        Self {
            seconds: median(runs.iter().map(|run| run.seconds).collect()),
            peak_bytes: runs.iter().map(|run| run.peak_bytes).max().unwrap_or(0),
            cut_short: runs.iter().any(|run| run.cut_short),
        }
    }
}

impl Pipeline {
    pub fn measure(&self, runs: NonZeroUsize) -> Result<Measurement> {
        let runs: Vec<_> = (0..runs.get()).map(|_| self.measure_once()).collect::<Result<_>>()?;
        Ok(Measurement::summary(&runs))
    }

    pub fn measure_once(&self) -> Result<Measurement> {
        let errors = NamedTempFile::new()?;
        let peaks: Vec<_> = self.stages.iter().map(|_| NamedTempFile::new()).collect::<io::Result<_>>()?;

        let start = Instant::now();
        let mut children: Vec<Child> = Vec::new();
        for (stage, peak) in self.stages.iter().zip(&peaks) {
            let previous_output = children.last_mut().and_then(|child| child.stdout.take());
            let is_last = children.len() + 1 == self.stages.len();
            let child = self
                .instrumented(stage, peak.path())
                .stdin(previous_output.map_or_else(Stdio::null, Stdio::from))
                .stdout(if is_last { Stdio::null() } else { Stdio::piped() })
                .stderr(errors.as_file().try_clone()?)
                .spawn();
            children.push(child.context("cannot run GNU time")?);
        }
        let statuses: Vec<_> = children.iter_mut().map(Child::wait).collect::<io::Result<_>>()?;
        let elapsed = start.elapsed();

        let cut_short = self.time_limit.is_some_and(|limit| elapsed >= limit)
            && statuses.iter().any(|status| status.code() == Some(KILLED));
        // Last stage first, because its failure breaks the pipes of the others.
        for (stage, status) in self.stages.iter().zip(statuses).rev() {
            ensure!(
                status.success() || cut_short,
                "`{}` failed: {status}\n{}",
                stage.join(OsStr::new(" ")).display(),
                String::from_utf8_lossy(&fs::read(&errors)?).trim_end()
            );
        }
        Ok(Measurement {
            seconds: self.time_limit.filter(|_| cut_short).unwrap_or(elapsed).as_secs_f64(),
            peak_bytes: peaks.iter().map(|peak| read_peak_bytes(peak.path())).sum::<Result<_>>()?,
            cut_short,
        })
    }

    fn instrumented(&self, stage: &[OsString], peak_file: &Path) -> Command {
        let mut command = Command::new("time");
        command.args(["--quiet", "--format=%M", "--output"]).arg(peak_file);
        if let Some(limit) = self.time_limit {
            // In the foreground, Ctrl-C still reaches the command.
            command.args(["timeout", "--foreground", "--signal=KILL", &limit.as_secs_f64().to_string()]);
        }
        command.args(stage).env("DEBUGINFOD_URLS", "");
        command
    }
}

fn read_peak_bytes(peak_file: &Path) -> Result<u64> {
    let kibibytes: u64 = fs::read_to_string(peak_file)?.trim().parse().context("time gave no peak memory")?;
    Ok(kibibytes << 10)
}

/// The time that one thread takes to read a file. It also brings the file into the page cache.
pub fn read_seconds(path: &Path, runs: NonZeroUsize) -> Result<f64> {
    let read = || {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        io::copy(&mut BufReader::with_capacity(READ_BUFFER_BYTES, file), &mut io::sink())?;
        Ok(())
    };
    read()?;
    median_seconds(runs, read)
}

pub fn median_seconds(runs: NonZeroUsize, work: impl Fn() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    (0..runs.get()).map(time).collect::<Result<_>>().map(median)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
