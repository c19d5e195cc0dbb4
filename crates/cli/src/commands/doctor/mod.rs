//! `perfread doctor`.

mod binary;
mod checks;
mod recording;

use anyhow::Result;
use perfread_binaries::Attempt;
use serde_json::{Value, json};

use crate::Outcome;
use crate::flags::Doctor;

pub fn run(flags: &Doctor) -> Result<Outcome> {
    match &flags.binary {
        Some(path) => binary::run(flags, path),
        None => recording::run(flags),
    }
}

fn attempt_to_json(attempt: &Attempt) -> Value {
    json!({"path": attempt.path.to_string_lossy(), "result": attempt.miss.to_string()})
}

fn install(package: &str) -> String {
    format!("install the package {package}, or use --debuginfod")
}

fn share(part: u64, whole: u64) -> String {
    if whole == 0 {
        return "-".into();
    }
    // Only the whole makes 100%, and only nothing makes 0%.
    let percent = 100.0 * part as f64 / whole as f64;
    format!("{:.1}%", if part == 0 || part >= whole { percent } else { percent.clamp(0.1, 99.9) })
}
