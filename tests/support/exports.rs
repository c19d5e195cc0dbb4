//! Exported files and comparisons, read back as numbers.

use std::io::Read;

use serde_json::Value;

use super::{Counts, Profile, Sandbox};

/// Like a browser, this reads only the first member.
pub fn gunzip(packed: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(packed).read_to_end(&mut bytes).unwrap();
    bytes
}

/// The weights of lines of the form `STACK WEIGHT`.
pub fn folded(text: &str) -> Counts {
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(stack, weight)| (stack, weight.parse().unwrap())).collect()
}

impl Profile {
    #[track_caller]
    pub fn export(&self, format: &str, flags: &str) -> String {
        self.subcommand("export", &format!("--format {format} {flags}")).success().stdout
    }

    /// Exports a pprof file, and opens it without any binaries.
    #[track_caller]
    pub fn save(&self, name: &str, flags: &str) -> Self {
        self.export("pprof", &format!("-o {name} {flags}"));
        Self::new(&self.sandbox, name)
    }
}

/// The rows of `diff --format json`, for one event.
#[derive(Debug)]
pub struct Changes(pub Vec<Value>);

impl Changes {
    #[track_caller]
    pub fn of(sandbox: &Sandbox, arguments: &str) -> Self {
        let json = sandbox.perfread(&format!("diff --format json {arguments}")).success().stdout;
        let events = serde_json::from_str::<Value>(&json).unwrap()["events"].take();
        assert_eq!(events.as_array().unwrap().len(), 1, "{json}");
        Self(events[0]["rows"].as_array().unwrap().clone())
    }

    /// A number of each row, by the value of `key`.
    pub fn column(&self, key: &str, field: &str) -> Counts {
        self.0.iter().map(|row| (row[key].as_str().unwrap(), row[field].as_u64().unwrap())).collect()
    }

    /// The old and the new Self period of each symbol.
    pub fn sides(&self) -> [Counts; 2] {
        ["old_self_period", "new_self_period"].map(|field| self.column("symbol", field))
    }

    /// The symbols for which `field` is true, sorted.
    pub fn marked(&self, field: &str) -> Vec<&str> {
        let rows = self.0.iter().filter(|row| row[field].as_bool().unwrap());
        let mut symbols: Vec<_> = rows.map(|row| row["symbol"].as_str().unwrap()).collect();
        symbols.sort_unstable();
        symbols
    }
}
