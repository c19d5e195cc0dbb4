//! The flags of `perfread doctor`.

use std::path::PathBuf;

use clap::Args;

use super::{Shared, TextOrJson};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  perfread doctor\n  perfread doctor -v -i other.data --symfs copied-root"
)]
pub struct Doctor {
    /// A recording, as with -i
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// Text shows the heaviest binaries and losses, or all with -v. JSON has everything
    #[arg(long, value_enum, default_value_t)]
    pub format: TextOrJson,
    #[command(flatten)]
    pub shared: Shared,
}
