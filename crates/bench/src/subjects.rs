//! What the cases that are not about a whole recording work on.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::programs::Programs;

const ADDRESSES: usize = 100_000;

/// The raw name of the hottest function that is in a file and has a name.
pub fn hottest_function(programs: &Programs, recording: &Path) -> Result<String> {
    let flags = "--format json --no-children --no-demangle --granularity symbol -q -s dso,symbol";
    let report: serde_json::Value = serde_json::from_str(&programs.report(recording, flags)?)?;
    let rows = report["events"][0]["rows"].as_array().into_iter().flatten();
    let names = rows.filter_map(|row| row["dso"].as_str().zip(row["symbol"].as_str()));
    let mut named = names.filter(|(binary, name)| !binary.starts_with('[') && !name.contains("0x"));
    Ok(named.next().context("no function has a name")?.1.to_owned())
}

/// The program that `rust-dwarf` recorded, which has full debug info. Its symbols and random addresses of its
/// code are put beside it.
pub fn binary(recording: &Path) -> Result<PathBuf> {
    let path = recording.with_extension("work").join("bin/rg");
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let file = object::File::parse(&*bytes)?;
    let code = file.section_by_name(".text").context("the binary has no code")?;
    let (mut random, mut list) = (fastrand::Rng::with_seed(1), String::new());
    for _ in 0..ADDRESSES {
        writeln!(list, "{:#x}", code.address() + random.u64(..code.size()))?;
    }
    fs::write(path.with_extension("addresses"), list)?;
    let symbols: Vec<_> = file.symbols().filter_map(|symbol| symbol.name().ok()).collect();
    fs::write(path.with_extension("symbols"), symbols.join("\n"))?;
    Ok(path)
}
