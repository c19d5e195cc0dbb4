//! The flags of `perfread doctor`.

use std::path::PathBuf;

use clap::{Arg, Args};

use super::shared::ONE_RECORDING;
use super::{Shared, TextOrJson};

const ABOUT_SAMPLES: [&str; 13] = [
    "paths",
    "input",
    "tid",
    "pid",
    "comms",
    "cpu",
    "time",
    "event",
    "focus",
    "ignore",
    "hide",
    "root",
    "max_stack",
];

/// Stacks are examined as they were recorded, so the help leaves out the flags that change them.
fn without_transforms(flag: Arg) -> Arg {
    let changes_stacks = flag.get_help_heading() == Some("Stacks") || flag.get_id() == "max_stack";
    if changes_stacks { flag.hide(true) } else { flag }
}

#[derive(Args)]
#[command(mut_args(without_transforms), mut_arg("input", |flag| flag.help(ONE_RECORDING)))]
#[command(
    after_help = "Examples:\n  perfread doctor\n  perfread doctor -v -i other.data --symfs copied-root\n  perfread doctor --binary ./program"
)]
pub struct Doctor {
    /// A recording, as with -i
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// Examine this executable or library, and no recording
    #[arg(long, value_name = "FILE", conflicts_with_all = ABOUT_SAMPLES)]
    pub binary: Option<PathBuf>,
    /// Text shows the heaviest binaries and losses, or all with -v. JSON has everything
    #[arg(long, value_enum, default_value_t)]
    pub format: TextOrJson,
    #[command(flatten)]
    pub shared: Shared,
}
