//! What every command that reads profiles starts with, and the loading of one recording with its warnings.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use perfread_binaries::{Search, Storage};
use perfread_load::{Findings, Needs, Options};
use perfread_output::text::seconds;
use perfread_profile::{Key, Profile, Query};
use perfread_recording::{Recording, SampleFormat};

use crate::destination::Destination;
use crate::flags::{Shared, usage};
use crate::input::{self, Input};
use crate::{Outcome, tell};

/// The most that Linux lets any user ask for.
const PIPE_BYTES: usize = 1 << 20;
const LARGE_RECORDING_BYTES: u64 = 16 << 20;
const PROGRESS_AFTER: Duration = Duration::from_millis(500);

pub struct Session<'a> {
    pub flags: &'a Shared,
    /// There is at least one.
    pub inputs: Vec<PathBuf>,
    pub destination: Destination,
    pub search: Search,
    /// Whether standard error is left alone while loading.
    is_silent: AtomicBool,
}

impl<'a> Session<'a> {
    /// `paths` are the inputs that were given without `-i`.
    pub fn start(flags: &'a Shared, paths: &[PathBuf]) -> Result<Self> {
        Self::with(flags, flags.inputs(paths), flags.output.as_deref())
    }

    pub fn with(flags: &'a Shared, inputs: Vec<PathBuf>, output: Option<&Path>) -> Result<Self> {
        let standard = inputs.iter().filter(|input| *input == Path::new("-"));
        ensure!(standard.count() <= 1, usage("standard input can be read only once"));
        let destination = Destination::new(output, !flags.no_pager, &inputs)?;
        start_threads(flags.jobs)?;
        widen_pipes();
        Ok(Self {
            flags,
            inputs,
            destination,
            search: flags.binaries.search(flags.force)?,
            is_silent: false.into(),
        })
    }

    /// Stops progress bars and notes, for when the screen belongs to the interactive report.
    pub fn fall_silent(&self) {
        self.is_silent.store(true, Ordering::Relaxed);
    }

    fn may_speak(&self) -> bool {
        !self.is_silent.load(Ordering::Relaxed)
    }

    /// What messages call the first input.
    pub fn name(&self) -> String {
        input::name(&self.inputs[0])
    }

    /// The only input, for `what`, which can neither add inputs up nor use a saved profile.
    pub fn only_recording(&self, what: &str) -> Result<Recording> {
        ensure!(self.inputs.len() == 1, usage(format!("{what} takes one recording at a time")));
        match Input::open(&self.inputs[0])? {
            Input::Recording(recording) => Ok(*recording),
            Input::Saved(_) => {
                bail!("{}: is a pprof file, and {what} needs the recording itself", self.name())
            }
        }
    }

    /// `query` with the times that `--time` means in the recording called `name`, if that has all that it needs.
    pub fn fit(&self, query: &Query, recording: &Recording, name: &str) -> Result<Query> {
        let mut query = query.clone();
        query.selection.times = self.flags.times(recording.header().features.sample_times)?;
        for (is_needed, field, what, option) in [
            (!query.selection.cpus.is_empty(), SampleFormat::CPU, "--cpu", "--sample-cpu"),
            (!query.selection.times.is_empty(), SampleFormat::TIME, "--time", "-T"),
            (query.branches, SampleFormat::BRANCH_STACK, "-b", "-b"),
            (query.keys.contains(&Key::Cgroup), SampleFormat::CGROUP, "the cgroup key", "--all-cgroups"),
        ] {
            if is_needed {
                require(recording, name, field, what, option)?;
            }
        }
        Ok(query)
    }

    /// `needs` as the query and the flags change them.
    pub fn needs(&self, query: &Query, needs: Needs) -> Needs {
        Needs {
            depth: needs.depth.min(self.flags.max_stack.unwrap_or(usize::MAX)),
            inlines: needs.inlines && !self.flags.no_inline,
            lines: needs.lines || query.needs_lines(),
            addresses: needs.addresses || query.keys.contains(&Key::Address),
            threads: needs.threads || query.needs_threads(),
            cpu: needs.cpu || query.keys.contains(&Key::Cpu),
            cgroup: needs.cgroup || query.keys.contains(&Key::Cgroup),
            ..needs
        }
    }

    /// Calls `read` with the options for a query, showing progress if it is slow and `shows_progress` is set.
    pub fn with_options<T>(
        &self,
        query: &Query,
        needs: Needs,
        shows_progress: bool,
        read: impl FnOnce(&Storage, Options) -> T,
    ) -> T {
        let (started, bar) = (Instant::now(), OnceLock::new());
        let progress = |read: u64, total: Option<u64>| {
            if shows_progress && self.may_speak() && !self.flags.quiet && started.elapsed() > PROGRESS_AFTER {
                bar.get_or_init(|| progress_bar(total)).set_position(read);
            }
        };
        let options = Options {
            search: &self.search,
            selection: &query.selection,
            needs: self.needs(query, needs),
            naming: self.flags.naming(),
            progress: &progress,
        };
        let storage = Storage::default();
        let result = read(&storage, options);
        if self.inputs.len() <= 2 {
            // The process ends soon, and unmapping all at once is cheaper than one by one.
            std::mem::forget(storage);
        }
        bar.get().inspect(|bar| bar.finish_and_clear());
        result
    }

    /// Loads the recording called `name` for a query that [fits](Self::fit) it.
    pub fn load(
        &self,
        recording: Recording,
        name: &str,
        query: &Query,
        needs: Needs,
    ) -> Result<(Profile, Findings)> {
        if recording.progress().1 >= Some(LARGE_RECORDING_BYTES) && self.inputs.len() == 1 && needs.depth > 1
        {
            crate::heap::prepare();
        }
        let load = |storage: &Storage, options: Options| perfread_load::load(recording, storage, options);
        self.with_options(query, needs, true, load).with_context(|| name.to_owned())
    }

    /// Everything that a reader of one recording's result should know. `is_empty` tells that no sample was shown.
    pub fn warnings(
        &self,
        profile: &Profile,
        findings: &Findings,
        query: &Query,
        is_empty: bool,
    ) -> Vec<String> {
        let mut warnings = findings.warnings(profile, &self.name());
        warnings.extend(no_samples(findings, &self.name()).map_or_else(
            || self.filter_warnings(profile, query, is_empty, &extent(findings, query)),
            |warning| vec![warning],
        ));
        warnings
    }

    /// Why a result is empty, or which filters match nothing. `extent` says what times and CPUs there are.
    pub fn filter_warnings(
        &self,
        profile: &Profile,
        query: &Query,
        is_empty: bool,
        extent: &str,
    ) -> Vec<String> {
        let mut warnings = query.unmatched(profile);
        if is_empty && warnings.is_empty() {
            let name = if self.inputs.len() == 1 { self.name() } else { "any input".into() };
            warnings.push(format!("the filters match nothing in {name}{extent}"));
        }
        warnings
    }

    /// Prints the warnings, after the result so that they stay on the screen.
    pub fn finish(&self, warnings: &[String], outcome: Outcome) -> Outcome {
        warnings.iter().filter(|_| !self.flags.quiet).for_each(|warning| tell("warning", warning));
        outcome
    }

    /// With `-v`, tells where each module's names came from.
    pub fn explain_sources(&self, profile: &Profile, findings: &Findings) {
        for (module, finding) in profile
            .modules
            .iter()
            .zip(&findings.modules)
            .filter(|_| self.flags.verbose > 0 && self.may_speak())
        {
            finding.describe().inspect(|source| tell("note", &format!("{}: {source}", module.path)));
        }
    }
}

/// Starts as many workers as `-j` asks for.
pub fn start_threads(jobs: Option<u16>) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.unwrap_or(0).into());
    pool.use_current_thread().build_global().context("cannot start threads; ask for fewer with -j")
}

/// Fails unless samples have `field`, which `what` needs and `perf record` adds with `option`.
pub fn require(
    recording: &Recording,
    name: &str,
    field: SampleFormat,
    what: &str,
    option: &str,
) -> Result<()> {
    let is_recorded = recording.header().events.iter().any(|event| event.fields.contains(field));
    ensure!(is_recorded, "{name}: its samples lack what {what} needs; record with `perf record {option}`");
    Ok(())
}

pub fn no_samples(findings: &Findings, name: &str) -> Option<String> {
    let is_empty = findings.statistics.samples() == 0;
    is_empty.then(|| format!("{name} has no samples; record for longer, or at a higher rate (-F)"))
}

/// The times and the CPUs of a recording, if the query selects by them.
pub fn extent(findings: &Findings, query: &Query) -> String {
    let features = &findings.header.features;
    let times = features.sample_times.filter(|_| !query.selection.times.is_empty());
    let times = times
        .map(|(first, last)| format!("; its times are {},{}", seconds(first, false), seconds(last, false)));
    let cpus = features.cpus.filter(|_| !query.selection.cpus.is_empty());
    let cpus = cpus.map(|(available, _)| format!("; its CPUs are 0-{}", available.saturating_sub(1)));
    times.into_iter().chain(cpus).collect()
}

/// A pipe's usual 64 KiB make both ends wait for each other. Anything that is no pipe refuses this.
pub fn widen_pipes() {
    #[cfg(target_os = "linux")]
    for stream in [std::io::stdin().as_fd(), std::io::stdout().as_fd()] {
        let _ = rustix::pipe::fcntl_setpipe_size(stream, PIPE_BYTES);
    }
}

fn progress_bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "Reading {wide_bar} {percent:>3}% of {total_bytes}"),
        None => (ProgressBar::no_length(), "Reading {spinner} {bytes}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is fixed"))
}
