//! Builds the programs of `programs/` and `testdata/src`, records them, and asks perf for its view.

use std::path::Path;

use crate::support::{Counts, Outcome, Profile, Sandbox, testdata};

/// Small copies at a low rate, so that a busy machine loses no samples.
pub const DWARF: &str = "--all-user --call-graph dwarf,2048";
/// The flags that make perfread's rows perf's.
pub const AS_PERF: &str = "--no-inline --no-demangle --granularity symbol";
pub const RECORD: &str = "perf record -q -e cpu-clock -F 499 --no-buildid-cache --no-bpf-event";
/// rustc with each scheme of names. The legacy one, the default of older compilers, is an unstable option.
pub const RUST_COMPILERS: [&str; 2] = [
    "rustc --edition 2024",
    "env RUSTC_BOOTSTRAP=1 rustc --edition 2024 -Z unstable-options -C symbol-mangling-version=legacy",
];

/// A sandbox with every source in it. Builds are named `program`.
pub struct Workshop {
    pub sandbox: Sandbox,
}

impl Workshop {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let sources =
            [Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/system/programs/."), testdata("src/.")];
        Outcome::of(sandbox.command("cp").arg("-r").args(sources).arg(".")).success();
        Self { sandbox }
    }

    pub fn build(compiler_command: &str) -> Self {
        let workshop = Self::new();
        workshop.rebuild(compiler_command);
        workshop
    }

    pub fn rebuild(&self, compiler_command: &str) {
        self.sandbox.run(&format!("{compiler_command} -o program"));
    }

    pub fn record(&self, options: &str) -> Profile {
        self.record_command(options, "./program")
    }

    pub fn record_command(&self, options: &str, command: &str) -> Profile {
        self.sandbox.run(&format!("{RECORD} {options} -o perf.data -- {command}"));
        Profile::new(&self.sandbox, "perf.data")
    }

    /// Guards against a compiler that no longer makes what a test is about.
    #[track_caller]
    pub fn assert_has_symbols(&self, parts: &[&str]) {
        let symbols = self.sandbox.run("nm program");
        assert!(parts.iter().all(|part| symbols.contains(part)), "expected {parts:?} in\n{symbols}");
    }

    /// The address at which `objdump` puts a label, such as `main` or `read@plt`.
    pub fn address_of(&self, label: &str) -> u64 {
        let listing = self.sandbox.run("objdump -d program");
        let address = listing.lines().find_map(|line| line.strip_suffix(&format!(" <{label}>:")));
        u64::from_str_radix(address.unwrap_or_else(|| panic!("no label {label}")), 16).unwrap()
    }

    /// The Self `column` (`period` or `sample`) that perf gives each `DSO SYMBOL`.
    pub fn perf_self(&self, column: &str) -> Counts {
        let flags = "--stdio -q --no-children -g none --no-inline --no-demangle -t |";
        let report = self.sandbox.run(&format!("perf report -i perf.data {flags} -F {column},dso,sym"));
        let rows = report.lines().filter(|line| line.contains('|')).map(|line| {
            let cells: Vec<&str> = line.split('|').map(str::trim).collect();
            (format!("{} {}", cells[1], &cells[2]["[.] ".len()..]), cells[0].parse().unwrap())
        });
        rows.collect()
    }

    /// The number of samples that perf gives each whole stack.
    pub fn perf_stacks(&self) -> Counts {
        let script = self.sandbox.run("perf script -i perf.data --no-inline --no-demangle -F ip,sym");
        let stacks = script.split("\n\n").map(|sample| {
            let frames = sample.lines().rev().filter_map(|frame| frame.split_whitespace().nth(1));
            frames.collect::<Vec<_>>().join(";")
        });
        stacks.filter(|stack| !stack.is_empty()).map(|stack| (stack, 1)).collect()
    }
}
