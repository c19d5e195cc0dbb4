//! The `perfread` command: flags to settings, wiring, and the exit status.

mod commands;
mod destination;
mod event_pairs;
mod flags;
mod gather;
mod heap;
mod input;
mod lists;
mod named_binary;
mod notices;
mod packages;
mod process;
mod session;
mod shrinking;

use std::io;

use perfread_output::text::printable;

use crate::flags::{Command, Usage};

/// How a command ended that did not fail.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    #[default]
    Done = 0,
    /// The output came from a damaged or unfinished recording.
    Damaged = 3,
    /// `diff --fail-above` was exceeded.
    Regressed = 4,
}

impl Outcome {
    fn of(statistics: &perfread_recording::Statistics) -> Self {
        if perfread_load::damage_warnings(statistics, "").is_empty() { Self::Done } else { Self::Damaged }
    }
}

/// A closed standard error is no reason to stop.
fn tell(kind: &str, message: &str) {
    use io::Write;
    // In one write, so that the output of a pipeline cannot land inside the line.
    let _ = io::stderr().write_all(format!("{kind}: {}\n", printable(message)).as_bytes());
}

fn main() {
    shrinking::report_instead_of_crashing();
    let result = match flags::parse() {
        Command::Report(flags) => commands::report::run(&flags),
        Command::Script(flags) => commands::script::run(&flags),
        Command::Flamegraph(flags) => commands::flamegraph::run(&flags),
        Command::Diff(flags) => commands::diff::run(&flags),
        Command::Annotate(flags) => commands::annotate::run(&flags),
        Command::Export(flags) => commands::export::run(&flags),
        Command::Doctor(flags) => commands::doctor::run(&flags),
        Command::SourceMap(flags) => commands::source_map::run(&flags),
        Command::Demangle(flags) => commands::demangle::run(&flags),
        Command::Completions { shell } => commands::manual::completions(shell, flags::definitions()),
        Command::Man => commands::manual::man(flags::definitions()),
    };
    process::exit(match result {
        Ok(outcome) => outcome as u8,
        Err(error) => {
            tell("error", &format!("{error:#}"));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    })
}
