//! The command line. Raw flags become validated settings once, here.

mod annotate;
mod binaries;
mod call_graph;
mod columns;
mod diff;
mod doctor;
mod export;
mod flamegraph;
mod perf_habits;
mod report;
mod rows;
mod script;
mod shared;
mod source_map;
mod values;

use std::fmt;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use perfread_tui::quoted;

pub use annotate::Annotate;
pub use diff::Diff;
pub use doctor::Doctor;
pub use export::{Export, ExportFormat};
pub use flamegraph::Flamegraph;
pub use report::{HeaderFlags, Report, ReportSettings};
pub use script::Script;
pub use shared::Shared;
pub use source_map::SourceMap;
pub use values::time_ranges;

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

/// A fast reader and reporter for the recordings of `perf record`
#[derive(Parser)]
#[command(
    name = "perfread",
    version,
    infer_long_args = true,
    args_override_self = true,
    max_term_width = 110,
    disable_help_flag = true
)]
#[command(after_help = "Example:\n  perf record --call-graph dwarf ./program\n  perfread report")]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    // The long form of help puts every flag on three lines.
    /// Print help
    #[arg(short, long, global = true, action = clap::ArgAction::HelpShort, display_order = usize::MAX)]
    help: Option<bool>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Tables and call trees
    Report(Box<Report>),
    /// Every sample with its stack, in the layout of `perf script`
    Script(Box<Script>),
    /// An interactive flame graph, as one SVG file
    Flamegraph(Box<Flamegraph>),
    /// What changed between two profiles, also across builds
    Diff(Box<Diff>),
    /// Source lines and instructions, with their cost
    Annotate(Box<Annotate>),
    /// Save a profile, or convert it for another tool
    Export(Box<Export>),
    /// How far a profile can be trusted, and how to mend it
    Doctor(Box<Doctor>),
    /// Machine code to source positions, without a profile
    SourceMap(Box<SourceMap>),
    /// Demangle OCaml, Rust and C++ names; with no name, filter text as c++filt does
    Demangle(Demangle),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  perfread completions bash > ~/.local/share/bash-completion/completions/perfread"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(
        after_help = "Examples:\n  perfread man | man -l -\n  perfread man > ~/.local/share/man/man1/perfread.1"
    )]
    Man,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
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

/// The definitions of all commands and flags.
pub fn definitions() -> clap::Command {
    CommandLine::command()
}

pub fn parse() -> Command {
    let arguments: Vec<_> = std::env::args_os().collect();
    let mut command = perf_habits::with_negations(CommandLine::command());
    let matches = command.try_get_matches_from_mut(&arguments);
    if let Some(word) = perf_habits::unsupported(&command, &arguments, matches.as_ref().err()) {
        crate::tell(
            "error",
            &format!("perfread does not support perf's {word}; use perf for that, or see --help"),
        );
        std::process::exit(2);
    }
    matches
        .and_then(|matches| CommandLine::from_arg_matches(&matches))
        .unwrap_or_else(|error| error.exit())
        .command
}

/// The flags on this process's command line whose id is wanted, as words for a shell, each after a space.
pub fn as_given(is_wanted: impl Fn(&str) -> bool) -> String {
    let command = CommandLine::command();
    // A negation has already removed its flag from the matches, so it need not be repeated.
    let matches = perf_habits::with_negations(command.clone()).get_matches();
    let Some((name, given)) = matches.subcommand() else { return String::new() };
    let mut words = String::new();
    for flag in command.find_subcommand(name).into_iter().flat_map(|command| command.get_arguments()) {
        let id = flag.get_id().as_str();
        let is_given =
            is_wanted(id) && given.value_source(id) == Some(clap::parser::ValueSource::CommandLine);
        let Some(long) = flag.get_long().filter(|_| is_given) else { continue };
        for value in given.get_raw(id).into_iter().flatten() {
            words += &format!(" --{long}");
            if flag.get_action().takes_values() {
                words += &format!(" {}", quoted(&value.to_string_lossy()));
            }
        }
    }
    words
}
