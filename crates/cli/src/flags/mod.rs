//! The command line. Raw flags become validated settings once, here.

mod binaries;
mod call_graph;
mod doctor;
mod report;
mod script;
mod shared;
mod values;

use std::fmt;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, Parser, Subcommand, ValueEnum};

pub use doctor::Doctor;
pub use report::{Format, HeaderFlags, Report, ReportSettings};
pub use script::Script;
pub use shared::Shared;

/// The flags of `perf report` and `perf script` that perfread lacks.
const PERF_ONLY: &str = "-D --dump-raw-trace -T --threads --pretty --gtk --branch-history --total-cycles --stitch-lbr \
    --mem-mode --itrace --socket-filter --source --no-source --asm-raw -M --disassembler-style --objdump --prefix \
    --prefix-strip --percent-type --latency --parallelism --addr2line --addr2line-style --unwind-style -m --modules \
    --ignore-vmlinux --demangle-kernel --group-sort-idx --skip-empty --no-skip-empty --show-ref-call-graph --raw-trace \
    --samples --switch-on --switch-off --show-on-off-events --disable-order -s --script -g --gen-script -l --list -L \
    --Latency -a --all-cpus -d --debug-mode --dsos -S --symbols --addr-range --call-trace --call-ret-trace --deltatime \
    --reltime --dlarg --dlfilter --list-dlfilters --dump-unsorted-raw-trace --graph-function --guest-code \
    --guestkallsyms --guestmodules --guestmount --guestvmlinux --insn-trace --xed --max-blocks --merge-callchains \
    --per-event-dump --show-bpf-events --show-cgroup-events --show-kernel-path --show-lost-events --show-mmap-events \
    --show-namespace-events --show-round-events --show-switch-events --show-task-events --show-text-poke-events --stop-bt";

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
    let error = match CommandLine::try_parse() {
        Ok(parsed) => return parsed.command,
        Err(error) => error,
    };
    if let (ErrorKind::UnknownArgument, Some(ContextValue::String(flag))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
        && PERF_ONLY.split(' ').any(|known| Some(known) == flag.split('=').next())
    {
        crate::tell(
            "error",
            &format!("perfread does not support perf's {flag}; use perf for that, or see --help"),
        );
        std::process::exit(2);
    }
    error.exit()
}
