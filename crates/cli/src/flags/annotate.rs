//! The flags of `perfread annotate`, and those that say where sources are.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use perfread_binaries::Syntax;
use perfread_load::{Detail, SourceSearch};
use perfread_output::listing::Style;
use perfread_profile::{PLACE_KEYS, Query};

use super::{Shared, TextOrJson, values};

const EXAMPLES: &str = "Examples:
  perfread annotate                      the hottest functions, line by line
  perfread annotate parse --asm          one function, with its instructions
  perfread annotate --file src/parse.c   a whole file
  perfread annotate --remap-source /build=$HOME/project";

#[derive(Clone, Copy, Default, ValueEnum)]
enum DisassemblerStyle {
    #[default]
    Att,
    Intel,
}

#[derive(Args)]
#[command(next_help_heading = "Input and output")]
pub struct Sources {
    /// A folder that holds moved sources, under any end of their paths
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// Read the sources that were under FROM from under TO
    #[arg(long, value_name = "FROM=TO", value_parser = remap)]
    remap_source: Vec<(PathBuf, PathBuf)>,
    /// Show sources even if they have changed since the build
    #[arg(long)]
    trust_sources: bool,
}

fn remap(text: &str) -> Result<(PathBuf, PathBuf), String> {
    let (from, to) = text.split_once('=').ok_or("give it as FROM=TO, such as /build=/home/me/project")?;
    // Recorded paths have no `.` in them.
    Ok((from.strip_prefix("./").unwrap_or(if from == "." { "" } else { from }).into(), to.into()))
}

impl Sources {
    pub fn search(&self) -> Result<SourceSearch> {
        for path in &self.source_dir {
            ensure!(
                path.is_dir(),
                "{}: no such folder; check the path given to --source-dir",
                path.display()
            );
        }
        let (folders, remaps) = (self.source_dir.clone(), self.remap_source.clone());
        Ok(SourceSearch { folders, remaps, trusts_all: self.trust_sources })
    }
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Annotate {
    /// A label or linkage name, or else a part of a label [default: the hottest functions]
    #[arg(value_name = "FUNCTION", conflicts_with = "symbol")]
    function: Option<String>,
    /// The same, as perf spells it
    #[arg(short, long, value_name = "FUNCTION")]
    symbol: Option<String>,
    /// List a whole source file, named by any end of its path
    #[arg(long, value_name = "PATH", conflicts_with_all = ["function", "symbol", "asm", "no_source"])]
    pub file: Option<PathBuf>,
    /// Only functions in these binaries
    #[arg(short, long, value_name = "NAMES")]
    dsos: Vec<String>,
    /// Also list the instructions, between their source lines
    #[arg(long)]
    asm: bool,
    /// List only the instructions
    #[arg(long, overrides_with = "source")]
    no_source: bool,
    /// The syntax of x86-64 instructions
    #[arg(short = 'M', long, value_enum, value_name = "STYLE", default_value_t)]
    disassembler_style: DisassemblerStyle,
    /// The most functions to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub top: u32,
    /// Lines to show around each sampled one
    #[arg(long, value_name = "N", default_value_t = Detail::default().context)]
    context: u32,
    /// Leave out lines with a smaller total share, and without FUNCTION, functions with a smaller Self
    #[arg(long, value_name = "PERCENT", default_value_t = 0.0, value_parser = values::percent)]
    percent_limit: f64,
    /// Leave out functions that have nothing to list
    #[arg(long)]
    pub skip_missing: bool,
    /// Unwind nothing, so that totals leave out what is called
    #[arg(long)]
    pub no_children: bool,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub format: TextOrJson,
    /// Colour heavy shares
    #[arg(long, alias = "color", value_name = "WHEN", num_args = 0..=1, default_value = "auto", default_missing_value = "always")]
    stdio_color: clap::ColorChoice,

    // perf's flags for what is always done here.
    #[arg(long, alias = "stdio2", hide = true)]
    stdio: bool,
    #[arg(long, hide = true)]
    source: bool,
    #[arg(short = 'n', long, hide = true)]
    show_nr_samples: bool,
    #[arg(short = 'l', long, hide = true)]
    print_line: bool,
    #[arg(short = 'P', long, hide = true)]
    full_paths: bool,

    #[command(flatten)]
    pub shared: Shared,
    #[command(flatten)]
    pub sources: Sources,
}

impl Annotate {
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref().or(self.symbol.as_deref())
    }

    pub fn query(&self) -> Result<Query> {
        let mut query = Query { keys: PLACE_KEYS.into(), ..self.shared.query()? };
        query.rows.modules = values::names(&self.dsos)?;
        Ok(query)
    }

    pub fn detail(&self) -> Detail {
        let syntax = match self.disassembler_style {
            DisassemblerStyle::Att => Syntax::Att,
            DisassemblerStyle::Intel => Syntax::Intel,
        };
        Detail {
            source: !self.no_source,
            instructions: (self.asm || self.no_source).then_some(syntax),
            context: self.context,
            percent_limit: self.percent_limit,
        }
    }

    pub fn style(&self, is_terminal: bool) -> Style {
        Style { colour: values::uses_colour(self.stdio_color, is_terminal), quiet: self.shared.quiet }
    }
}
