//! The flags that choose rows in both `report` and `diff`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use perfread_profile::RowFilter;

use super::values;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Percentage {
    #[default]
    Absolute,
    Relative,
}

#[derive(Args)]
pub(super) struct Rows {
    /// Divide by all samples (absolute, default) or those shown (relative)
    #[arg(
        long,
        value_enum,
        value_name = "BASE",
        default_value_t,
        hide_default_value = true,
        hide_possible_values = true,
        help_heading = "Rows and columns"
    )]
    percentage: Percentage,
    /// Only rows of these binaries
    #[arg(short, long, value_name = "NAMES", help_heading = "Rows and columns")]
    dsos: Vec<String>,
    /// Only rows of these functions
    #[arg(short = 'S', long, value_name = "NAMES", help_heading = "Rows and columns")]
    symbols: Vec<String>,
}

impl Rows {
    pub fn is_relative(&self) -> bool {
        self.percentage == Percentage::Relative
    }

    pub fn filter(&self, substring: Option<String>) -> Result<RowFilter> {
        Ok(RowFilter {
            modules: values::names(&self.dsos)?,
            symbols: values::names(&self.symbols)?,
            substring,
        })
    }
}
