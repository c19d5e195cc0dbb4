//! The command line. Raw flags become validated settings once, here.

mod binaries;
mod call_graph;
mod doctor;
mod perf_habits;
mod report;
mod script;
mod shared;
mod values;

use std::fmt;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

pub use doctor::Doctor;
pub use report::{Format, HeaderFlags, Report, ReportSettings};
pub use script::Script;
pub use shared::Shared;

/// Flags that parse but make no sense.
#[derive(Debug)]
pub struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Usage {}

pub fn usage(message: impl Into<String>) -> Usage {
    Usage(message.into())
}

/// Reads Linux perf.data, fast. Type `perfread` where you typed `perf`.
#[derive(Parser)]
#[command(
    name = "perfread",
    version,
    infer_long_args = true,
    args_override_self = true,
    max_term_width = 110
)]
#[command(after_help = "Example:\n  perf record --call-graph dwarf ./program\n  perfread report")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Tables and call trees
    Report(Box<Report>),
    /// Every sample with its stack, in the layout of `perf script`
    Script(Box<Script>),
    /// How far a profile can be trusted, and how to mend it
    Doctor(Box<Doctor>),
    /// Demangle OCaml, Rust and C++ names; with no name, filter text as c++filt does
    Demangle(Demangle),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum TextOrJson {
    #[default]
    Text,
    Json,
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  perfread demangle camlStdlib__List.map_340\n  nm ./program | perfread demangle"
)]
pub struct Demangle {
    /// Linkage names
    pub names: Vec<String>,
    /// JSON gives the language and the class of each suffix, and reads a name from each line of input
    #[arg(long, value_enum, default_value_t)]
    pub format: TextOrJson,
}

pub fn parse() -> Command {
    let arguments: Vec<_> = std::env::args_os().collect();
    let mut command = perf_habits::with_negations(CommandLine::command());
    let matches = command.try_get_matches_from_mut(&arguments);
    if let Some(flag) = perf_habits::unsupported(&command, &arguments, matches.as_ref().err()) {
        crate::tell(
            "error",
            &format!("perfread does not support perf's {flag}; use perf for that, or see --help"),
        );
        std::process::exit(2);
    }
    matches
        .and_then(|matches| CommandLine::from_arg_matches(&matches))
        .unwrap_or_else(|error| error.exit())
        .command
}
