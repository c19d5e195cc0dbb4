//! The flags of `perfread source-map`.

use std::path::PathBuf;

use clap::Args;

use super::TextOrJson;
use super::binaries::Binaries;

const EXAMPLES: &str = "Examples:
  perfread source-map ./program                      every range
  perfread source-map ./program main 0x1139          a function and an address
  perfread source-map ./program - < addresses.txt    an address or a symbol on each line";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct SourceMap {
    /// An executable, a library, a kernel image, or the debug file of one
    pub binary: PathBuf,
    /// Hexadecimal addresses as `nm` prints them, names, or - to read both from standard input [default: all code]
    #[arg(value_name = "ADDRESS or SYMBOL")]
    pub targets: Vec<String>,
    /// JSON also has linkage names, and where each function is defined
    #[arg(long, value_enum, default_value_t)]
    pub format: TextOrJson,
    /// Show linkage names
    #[arg(long)]
    pub no_demangle: bool,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Threads to use [default: all cores]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// No warnings
    #[arg(short, long)]
    pub quiet: bool,
    /// Do not page on a terminal
    #[arg(long)]
    pub no_pager: bool,
    #[command(flatten)]
    pub binaries: Binaries,
}
