//! The programs under test, and the pipelines that name them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::measure::Pipeline;

pub struct Programs {
    pub perf: PathBuf,
    perfread: PathBuf,
}

impl Programs {
    /// Builds perfread unless one is given.
    pub fn prepare(perf: PathBuf, perfread: Option<PathBuf>) -> Result<Self> {
        // Recording changes directory. A bare name is left to the search of PATH.
        let perf = if perf.components().count() > 1 { std::path::absolute(perf)? } else { perf };
        Ok(Self { perf, perfread: perfread.map_or_else(build_perfread, Ok)? })
    }

    pub fn perf_version(&self) -> Result<String> {
        Ok(output_of(Command::new(&self.perf).arg("--version"))?.trim().to_owned())
    }

    pub fn report(&self, recording: &Path, flags: &str) -> Result<String> {
        output_of(Command::new(&self.perfread).args(["report", "-i"]).arg(recording).args(flags.split(' ')))
    }

    /// Splits `template` into stages at `|` and words at spaces, and fills in `perf`, `perfread`,
    /// `INPUT`, and `OUTPUT`, `ADDRESSES` and `SYMBOLS`, which are files beside it.
    pub fn pipeline(&self, template: &str, input: &Path) -> Pipeline {
        let (output, addresses) = (input.with_extension("out.json"), input.with_extension("addresses"));
        let symbols = input.with_extension("symbols");
        let fill = |word| -> OsString {
            match word {
                "perf" => self.perf.as_os_str(),
                "perfread" => self.perfread.as_os_str(),
                "INPUT" => input.as_os_str(),
                "OUTPUT" => output.as_os_str(),
                "ADDRESSES" => addresses.as_os_str(),
                "SYMBOLS" => symbols.as_os_str(),
                _ => OsStr::new(word),
            }
            .to_owned()
        };
        let stages = template.split('|').map(|stage| stage.split_whitespace().map(fill).collect()).collect();
        Pipeline { stages, time_limit: None }
    }
}

pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/bench")
}

fn build_perfread() -> Result<PathBuf> {
    let messages = output_of(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--bin=perfread", "--message-format=json-render-diagnostics"])
            .arg("--manifest-path")
            .arg(workspace_root().join("Cargo.toml")),
    )?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo built no executable")
}

fn output_of(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
