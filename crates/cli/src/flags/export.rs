//! The flags of `perfread export`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Shared;

const EXAMPLES: &str = "Examples:
  perfread export --format pprof -o saved.pb.gz        keep a profile, to open without its binaries
  perfread export --format pprof -o all.pb.gz runs/*   add profiles up
  perfread export --format firefox -o profile.json.gz  a timeline for profiler.firefox.com
  perfread export --format folded | inferno-flamegraph > flame.svg
  perfread export --format llvm-sample --binary ./app -o app.prof

An output whose name ends in .gz is compressed, and pprof always is.";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExportFormat {
    /// For perfread itself, go tool pprof and profile stores
    Pprof,
    /// A line for each stack, for flame graph tools
    Folded,
    /// For the Firefox Profiler, with a track for each thread
    Firefox,
    /// For KCachegrind and callgrind_annotate
    Callgrind,
    /// For clang -fprofile-sample-use; needs --binary
    LlvmSample,
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// Profiles, as with -i
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// What to write
    #[arg(long, value_enum)]
    pub format: ExportFormat,
    /// For llvm-sample, the recorded build of the program or library to describe
    #[arg(long, value_name = "FILE")]
    pub binary: Option<PathBuf>,
    #[command(flatten)]
    pub shared: Shared,
}
