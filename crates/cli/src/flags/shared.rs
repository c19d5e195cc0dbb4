//! The flags of every command that reads a profile.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgAction, Args, ValueEnum};
use perfread_profile::names::Naming;
use perfread_profile::{Pattern, Query, Selection, Transforms};

use super::binaries::Binaries;
use super::{usage, values};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Granularity {
    #[default]
    Function,
    Symbol,
    Line,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum SelfOwner {
    Host,
    Inlined,
}

#[derive(Args)]
pub struct Shared {
    /// A recording, a pprof file, or - for standard input; repeat it to add them up [default: perf.data]
    #[arg(short, long, value_name = "FILE", help_heading = "Input and output")]
    pub input: Vec<PathBuf>,
    /// Write to this file
    #[arg(short, long, value_name = "FILE", help_heading = "Input and output")]
    pub output: Option<PathBuf>,
    /// Threads to use [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Input and output")]
    pub jobs: Option<u16>,
    /// No headings and no warnings
    #[arg(short, long, help_heading = "Input and output")]
    pub quiet: bool,
    /// Tell where each binary's names came from
    #[arg(short, long, action = ArgAction::Count, help_heading = "Input and output")]
    pub verbose: u8,
    /// Use JIT files that another user owns
    #[arg(short, long, help_heading = "Input and output")]
    pub force: bool,
    /// Do not page on a terminal
    #[arg(long, help_heading = "Input and output")]
    pub no_pager: bool,

    /// Only these threads
    #[arg(
        long,
        value_name = "IDS",
        value_delimiter = ',',
        allow_negative_numbers = true,
        help_heading = "Samples"
    )]
    tid: Vec<i32>,
    /// Only these processes
    #[arg(
        long,
        value_name = "IDS",
        value_delimiter = ',',
        allow_negative_numbers = true,
        help_heading = "Samples"
    )]
    pid: Vec<i32>,
    /// Only threads of these names
    #[arg(short, long, value_name = "NAMES", help_heading = "Samples")]
    comms: Vec<String>,
    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "CPUS", value_delimiter = ',', value_parser = values::range::<u32>, help_heading = "Samples")]
    cpu: Vec<RangeInclusive<u32>>,
    /// Only START,STOP in seconds, or a part such as 10%-20%
    #[arg(long, value_name = "RANGE", help_heading = "Samples")]
    pub time: Option<String>,
    /// Only this event
    #[arg(long, value_name = "NAME", help_heading = "Samples")]
    event: Vec<String>,

    /// Leave out inlined functions
    #[arg(long, overrides_with = "inline", help_heading = "Frames")]
    pub no_inline: bool,
    #[arg(long, hide = true)]
    inline: bool,
    /// Show linkage names
    #[arg(long, overrides_with = "demangle", help_heading = "Frames")]
    no_demangle: bool,
    #[arg(long, hide = true)]
    demangle: bool,
    /// Keep this many frames of each stack, from its leaf
    #[arg(long, value_name = "N", help_heading = "Frames")]
    pub max_stack: Option<usize>,
    /// What a row or frame stands for: a function (the default), symbol or line
    #[arg(
        long,
        value_enum,
        value_name = "UNIT",
        default_value_t,
        hide_default_value = true,
        hide_possible_values = true,
        help_heading = "Frames"
    )]
    granularity: Granularity,
    /// Fold template and generic arguments, and add the instances up
    #[arg(long, help_heading = "Frames")]
    short_names: bool,
    /// Who gets inlined code's Self: host (default, but not for MLton), inlined
    #[arg(
        long = "self",
        value_enum,
        value_name = "OWNER",
        hide_possible_values = true,
        help_heading = "Frames"
    )]
    self_owner: Option<SelfOwner>,

    /// Keep the samples whose stack has a match
    #[arg(long, value_name = "RE", value_parser = values::pattern, help_heading = "Stacks")]
    focus: Vec<Pattern>,
    /// Drop the samples whose stack has a match
    #[arg(long, value_name = "RE", value_parser = values::pattern, help_heading = "Stacks")]
    ignore: Vec<Pattern>,
    /// Remove matching frames, giving their Self to the caller
    #[arg(long, value_name = "RE", value_parser = values::pattern, help_heading = "Stacks")]
    hide: Vec<Pattern>,
    /// Cut away the callers of the outermost match
    #[arg(long, value_name = "RE", value_parser = values::pattern, help_heading = "Stacks")]
    root: Option<Pattern>,
    /// Cut away the callees of the outermost match
    #[arg(long, value_name = "RE", value_parser = values::pattern, help_heading = "Stacks")]
    ignore_callees: Option<Pattern>,
    /// Make one frame of a function that calls itself
    #[arg(long, help_heading = "Stacks")]
    collapse_recursion: bool,
    /// Drop samples and frames that have no name
    #[arg(short = 'U', long, help_heading = "Stacks")]
    hide_unresolved: bool,

    #[command(flatten)]
    pub binaries: Binaries,
}

/// The help of `-i`, for the commands that neither add inputs up nor read pprof files.
pub const ONE_RECORDING: &str = "A recording, or - for standard input [default: perf.data]";

impl Shared {
    /// Those of `-i` and then `paths`, or else the default.
    pub fn inputs(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let inputs = [&self.input[..], paths].concat();
        if inputs.is_empty() { vec!["perf.data".into()] } else { inputs }
    }

    pub fn naming(&self) -> Naming {
        Naming {
            by_symbol: self.granularity == Granularity::Symbol,
            raw: self.no_demangle,
            short: self.short_names,
            hides_inlined: self.no_inline,
            ..Naming::default()
        }
    }

    /// What `--time` selects in a recording whose first and last sample have the times of `span`.
    pub fn times(&self, span: Option<(u64, u64)>) -> Result<Vec<RangeInclusive<u64>>> {
        self.time.as_ref().map_or(Ok(Vec::new()), |text| values::time_ranges(text, span))
    }

    /// The query, without the times, which depend on the recording.
    pub fn query(&self) -> Result<Query> {
        let most = Transforms::MOST_FOCUS_PATTERNS;
        ensure!(self.focus.len() <= most, usage(format!("give --focus at most {most} times")));
        Ok(Query {
            selection: Selection {
                tids: self.tid.clone(),
                pids: self.pid.clone(),
                comms: values::names(&self.comms)?,
                cpus: self.cpu.clone(),
                times: Vec::new(),
                events: self.event.clone(),
            },
            transforms: Transforms {
                focus: self.focus.clone(),
                ignore: self.ignore.clone(),
                hide: self.hide.clone(),
                root: self.root.clone(),
                ignore_callees: self.ignore_callees.clone(),
                collapse_recursion: self.collapse_recursion,
                hide_unresolved: self.hide_unresolved,
            },
            by_line: self.granularity == Granularity::Line,
            self_to_inlined: self.self_owner.map(|owner| owner == SelfOwner::Inlined),
            ..Query::default()
        })
    }
}
