//! What every command that reads a recording does: open it, load it with a progress bar, and warn.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use perfread_binaries::{Search, Storage};
use perfread_load::{Findings, Needs, Options, damage_warnings};
use perfread_output::text::seconds;
use perfread_profile::{Profile, Query};
use perfread_recording::{Recording, SampleFormat, Statistics};

use crate::destination::Destination;
use crate::flags::{Shared, usage};
use crate::{Outcome, tell};

const PROGRESS_AFTER: Duration = Duration::from_millis(500);

pub struct Session<'a> {
    pub flags: &'a Shared,
    pub input: PathBuf,
    pub destination: Destination,
    search: Search,
}

impl<'a> Session<'a> {
    /// `paths` are the inputs that were given without `-i`.
    pub fn start(flags: &'a Shared, paths: &[PathBuf]) -> Result<Self> {
        let input = match &[&flags.input[..], paths].concat()[..] {
            [] => PathBuf::from("perf.data"),
            [input] => input.clone(),
            _ => bail!(usage("give one recording at a time")),
        };
        let destination =
            Destination::new(flags.output.as_deref(), !flags.no_pager, std::slice::from_ref(&input))?;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(flags.jobs.unwrap_or(0).into());
        pool.use_current_thread().build_global().context("cannot start threads; ask for fewer with -j")?;
        Ok(Self { flags, input, destination, search: flags.binaries.search(flags.force)? })
    }

    /// What messages call the input.
    pub fn name(&self) -> String {
        if self.input == Path::new("-") { "standard input".into() } else { self.input.display().to_string() }
    }

    pub fn open(&self) -> Result<Recording> {
        let recording = if self.input == Path::new("-") {
            Recording::from_reader(io::stdin())
        } else {
            Recording::open(&self.input)
        };
        recording.with_context(|| self.name())
    }

    /// The query that the shared flags make. Some of them mean something only for one recording.
    pub fn query(&self, recording: &Recording) -> Result<Query> {
        let query = self.flags.query(recording.header().features.sample_times)?;
        for (is_used, field, flag, option) in [
            (!query.selection.cpus.is_empty(), SampleFormat::CPU, "--cpu", "--sample-cpu"),
            (!query.selection.times.is_empty(), SampleFormat::TIME, "--time", "-T"),
        ] {
            if is_used {
                self.require(recording, field, flag, option)?;
            }
        }
        Ok(query)
    }

    /// Fails unless samples have `field`, which `what` needs and `perf record` adds with `option`.
    pub fn require(
        &self,
        recording: &Recording,
        field: SampleFormat,
        what: &str,
        option: &str,
    ) -> Result<()> {
        if !recording.header().events.iter().any(|event| event.fields.contains(field)) {
            bail!("{}: its samples lack what {what} needs; record with `perf record {option}`", self.name());
        }
        Ok(())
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
            if shows_progress && !self.flags.quiet && started.elapsed() > PROGRESS_AFTER {
                bar.get_or_init(|| progress_bar(total)).set_position(read);
            }
        };
        let needs = Needs {
            depth: needs.depth.min(self.flags.max_stack.unwrap_or(usize::MAX)),
            inlines: needs.inlines && !self.flags.no_inline,
            lines: needs.lines || query.needs_lines(),
            ..needs
        };
        let options = Options {
            search: &self.search,
            selection: &query.selection,
            needs,
            naming: self.flags.naming(),
            progress: &progress,
        };
        // The process ends soon, and unmapping all at once is cheaper than one by one.
        let result = read(Box::leak(Box::default()), options);
        bar.get().inspect(|bar| bar.finish_and_clear());
        result
    }

    pub fn load(
        &self,
        recording: Recording,
        query: &Query,
        needs: Needs,
    ) -> Result<(&'static Profile, Findings)> {
        let loaded = self.with_options(query, needs, true, |storage, options| {
            perfread_load::load(recording, storage, options)
        });
        let (profile, findings) = loaded.with_context(|| self.name())?;
        Ok((Box::leak(Box::new(profile)), findings))
    }

    /// Everything that a reader of the result should know. `is_empty` tells that no sample was shown.
    pub fn warnings(
        &self,
        profile: &Profile,
        findings: &Findings,
        query: &Query,
        is_empty: bool,
    ) -> Vec<String> {
        let mut warnings = findings.warnings(profile, &self.name());
        let unmatched = query.unmatched(profile);
        if findings.statistics.samples() == 0 {
            warnings
                .push(format!("{} has no samples; record for longer, or at a higher rate (-F)", self.name()));
        } else if is_empty && unmatched.is_empty() {
            let features = &findings.header.features;
            let times = features.sample_times.filter(|_| !query.selection.times.is_empty());
            let times = times.map(|(first, last)| {
                format!("; its times are {},{}", seconds(first, false), seconds(last, false))
            });
            let cpus = features.cpus.filter(|_| !query.selection.cpus.is_empty());
            let cpus = cpus.map(|(available, _)| format!("; its CPUs are 0-{}", available.saturating_sub(1)));
            warnings.push(format!(
                "the filters match nothing in {}{}{}",
                self.name(),
                times.unwrap_or_default(),
                cpus.unwrap_or_default()
            ));
        } else {
            warnings.extend(unmatched);
        }
        warnings
    }

    /// Prints the warnings, after the result so that they stay on the screen.
    pub fn finish(&self, warnings: &[String], statistics: &Statistics) -> Outcome {
        warnings.iter().filter(|_| !self.flags.quiet).for_each(|warning| tell("warning", warning));
        if damage_warnings(statistics, "").is_empty() { Outcome::Done } else { Outcome::Damaged }
    }

    /// With `-v`, tells where each module's names came from.
    pub fn explain_sources(&self, profile: &Profile, findings: &Findings) {
        for (module, finding) in
            profile.modules.iter().zip(&findings.modules).filter(|_| self.flags.verbose > 0)
        {
            finding.describe().inspect(|source| tell("note", &format!("{}: {source}", module.path)));
        }
    }
}

fn progress_bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "Reading {wide_bar} {percent:>3}% of {total_bytes}"),
        None => (ProgressBar::no_length(), "Reading {spinner} {bytes}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is fixed"))
}
