//! The flags of `perfread export`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Shared;

const EXAMPLES: &str = "Examples:
  perfread export --format pprof -o saved.pb.gz     keep a profile, to open without its binaries
  perfread export --format pprof -o all.pb.gz *.gz  add profiles up";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExportFormat {
    /// For perfread itself, go tool pprof and profile stores
    Pprof,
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
    #[command(flatten)]
    pub shared: Shared,
}
