//! What every command that reads profiles starts with, and the loading of one recording.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use perfread_binaries::{Search, Storage};
use perfread_load::{Findings, Needs, Options};

use perfread_profile::names::Naming;
use perfread_profile::{Key, Profile, Query};
use perfread_recording::{Recording, SampleFormat};

use crate::destination::Destination;
use crate::flags::{Shared, usage};
use crate::input::{self, Input};
use crate::process::{start_threads, widen_pipes};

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
        let search = flags.binaries.search(flags.force)?;
        let read: Vec<_> = inputs.iter().chain(&search.vmlinux).chain(&search.kallsyms).cloned().collect();
        let destination = Destination::new(output, !flags.no_pager, &read)?;
        start_threads(flags.jobs)?;
        widen_pipes();
        Ok(Self { flags, inputs, destination, search, is_silent: false.into() })
    }

    /// Stops progress bars and notes, for when the screen belongs to the interactive report.
    pub fn fall_silent(&self) {
        self.is_silent.store(true, Ordering::Relaxed);
    }

    pub fn may_speak(&self) -> bool {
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
        query.selection.times = self.flags.times(recording.header().features.span())?;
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

    /// `needs` as the query and the flags change them. Junk is never ignored if a filter may name some of it.
    pub fn needs(&self, query: &Query, needs: Needs) -> Needs {
        // The Self of inlined code goes to the line of its call, which only the inlined frames tell.
        let has_places = query.keys.iter().any(|key| matches!(key, Key::Srcline | Key::Srcfile));
        Needs {
            call_lines: needs.call_lines || (query.by_line && !has_places),
            depth: needs.depth.min(self.flags.max_stack.unwrap_or(usize::MAX)),
            inlines: (needs.inlines || query.by_line) && !self.flags.no_inline,
            lines: needs.lines || query.needs_lines(),
            addresses: needs.addresses || query.keys.contains(&Key::Address),
            ignores_junk: needs.ignores_junk && !query.needs_stacks(),
            threads: needs.threads || query.needs_threads(),
            cpu: needs.cpu || query.keys.contains(&Key::Cpu),
            cgroup: needs.cgroup || query.keys.contains(&Key::Cgroup),
            ..needs
        }
    }

    pub fn naming(&self, query: &Query) -> Naming {
        Naming { other_labels: query.has_detailed_name(), ..self.flags.naming() }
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
            naming: self.naming(query),
            progress: &progress,
        };
        let storage = Storage::default();
        let result = read(&storage, options);
        if self.inputs.len() == 1 {
            // A view starts on one thread, and can use the memory.
            rayon::spawn(|| drop(storage));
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
        let needs = Needs { all_names: query.has_detailed_name(), ..needs };
        let load = |storage: &Storage, options: Options| perfread_load::load(recording, storage, options);
        self.with_options(query, needs, true, load).with_context(|| name.to_owned())
    }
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

fn progress_bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "Reading {wide_bar} {percent:>3}% of {total_bytes}"),
        None => (ProgressBar::no_length(), "Reading {spinner} {bytes}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is fixed"))
}
