//! Real programs, profiled the way their users do it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub struct Workload {
    pub name: &'static str,
    /// Whether it counts towards the geometric mean.
    pub large: bool,
    record_flags: &'static str,
    /// Bash, run in a directory that holds only `files`. Its arguments are the prefix that records a command.
    script: &'static str,
    /// Names and contents.
    files: &'static [(&'static str, &'static str)],
}

/// One process, so that repeating its samples is the same as running it for longer.
pub const PYTHON_DWARF: Workload = Workload {
    name: "python-dwarf",
    large: true,
    record_flags: "-F 4999 --call-graph dwarf",
    script: include_str!("../workloads/python.sh"),
    files: &[("analyse_sources.py", include_str!("../workloads/analyse_sources.py"))],
};

const JVM_FP: Workload = Workload {
    name: "jvm-fp",
    large: false,
    record_flags: "-F 9999 -g",
    script: include_str!("../workloads/java.sh"),
    files: &[],
};

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "ocaml-dwarf",
        large: true,
        record_flags: "-F 4999 --call-graph dwarf",
        script: include_str!("../workloads/ocaml.sh"),
        files: &[],
    },
    PYTHON_DWARF,
    Workload {
        name: "rustc-dwarf",
        large: true,
        record_flags: "-F 1999 --call-graph dwarf",
        script: include_str!("../workloads/rustc.sh"),
        files: &[],
    },
    Workload {
        name: "rust-dwarf",
        large: true,
        record_flags: "-F 4999 --call-graph dwarf",
        script: include_str!("../workloads/ripgrep.sh"),
        files: &[],
    },
    Workload {
        name: "node-fp",
        large: true,
        record_flags: "-F 24999 -g",
        script: include_str!("../workloads/node.sh"),
        files: &[("walk_trees.js", include_str!("../workloads/walk_trees.js"))],
    },
    Workload {
        name: "build-fp",
        large: true,
        record_flags: "-F 9999 -g",
        script: include_str!("../workloads/build.sh"),
        files: &[],
    },
    Workload {
        name: "python-dwarf-z",
        large: false,
        record_flags: "-F 4999 --call-graph dwarf -z",
        ..PYTHON_DWARF
    },
    Workload {
        name: "python-64k",
        large: false,
        record_flags: "-F 799 --call-graph dwarf,65528",
        ..PYTHON_DWARF
    },
    Workload { name: "jvm-dwarf", record_flags: "-F 1999 --call-graph dwarf,16384", ..JVM_FP },
    JVM_FP,
    Workload {
        name: "go-fp",
        large: false,
        record_flags: "-F 19999 -g",
        script: include_str!("../workloads/go.sh"),
        files: &[],
    },
    Workload {
        name: "threads-dwarf",
        large: false,
        record_flags: "-F 4999 --call-graph dwarf,4096",
        script: include_str!("../workloads/threads.sh"),
        files: &[("sort_in_threads.c", include_str!("../workloads/sort_in_threads.c"))],
    },
    Workload {
        name: "flat-10m",
        large: false,
        record_flags: "-F 100000",
        script: include_str!("../workloads/flat.sh"),
        files: &[],
    },
    Workload {
        name: "tiny",
        large: false,
        record_flags: "-g",
        script: include_str!("../workloads/tiny.sh"),
        files: &[],
    },
];

impl Workload {
    /// The path of its recording in `dir`, which is made first if it is missing.
    pub fn recording(&self, perf: &Path, dir: &Path) -> Result<PathBuf> {
        let path = dir.join(format!("{}.data", self.name));
        if !path.exists() {
            self.record(perf, &path).with_context(|| format!("cannot record {}", self.name))?;
        }
        Ok(path)
    }

    fn record(&self, perf: &Path, path: &Path) -> Result<()> {
        eprintln!("recording {}", self.name);
        // It outlives the recording, because it may hold the binaries that were profiled.
        let work_dir = path.with_extension("work");
        if work_dir.exists() {
            fs::remove_dir_all(&work_dir)?;
        }
        fs::create_dir(&work_dir)?;
        for (name, contents) in self.files {
            fs::write(work_dir.join(name), contents)?;
        }

        let unfinished = work_dir.join("perf.data");
        let status = Command::new("bash")
            .args(["-euo", "pipefail", "-c", self.script, self.name])
            .arg(perf)
            // Virtual machines often have no cycle counter, and stack copies overflow the default buffer.
            .args(["record", "--event=cpu-clock", "--mmap-pages=16M", "-o"])
            .arg(&unfinished)
            .args(self.record_flags.split_whitespace())
            .arg("--")
            .current_dir(&work_dir)
            .env("DEBUGINFOD_URLS", "")
            .stdout(Stdio::null())
            .status()?;
        ensure!(status.success(), "its script failed: {status}");
        Ok(fs::rename(unfinished, path)?)
    }
}
