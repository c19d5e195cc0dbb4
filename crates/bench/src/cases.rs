//! What is timed, and beside what.

use crate::workloads::Workload;

pub struct Case {
    pub name: &'static str,
    /// Like `peer`, a template for [`crate::programs::Programs::pipeline`].
    pub perfread: &'static str,
    pub peer: &'static str,
    pub applies_to: fn(&Workload) -> bool,
}

const EVERYWHERE: Case = Case { name: "", perfread: "", peer: "", applies_to: |_| true };

pub const CASES: &[Case] = &[
    Case {
        name: "report",
        perfread: "perfread report -i INPUT --stdio",
        peer: "perf report -i INPUT --stdio",
        ..EVERYWHERE
    },
    Case {
        name: "no-children",
        perfread: "perfread report -i INPUT --stdio --no-children",
        peer: "perf report -i INPUT --stdio --no-children",
        ..EVERYWHERE
    },
    Case {
        name: "flat",
        perfread: "perfread report -i INPUT --stdio --no-children -g none",
        peer: "perf report -i INPUT --stdio --no-children -g none",
        ..EVERYWHERE
    },
    Case {
        name: "srcline",
        perfread: "perfread report -i INPUT --stdio -s srcline",
        peer: "perf report -i INPUT --stdio -s srcline",
        ..EVERYWHERE
    },
    Case { name: "script", perfread: "perfread script -i INPUT", peer: "perf script -i INPUT", ..EVERYWHERE },
    Case {
        name: "no-inline",
        perfread: "perfread report -i INPUT --stdio",
        peer: "perf report -i INPUT --stdio --no-inline",
        ..EVERYWHERE
    },
    Case {
        name: "json",
        perfread: "perfread report -i INPUT --format json",
        peer: "perf report -i INPUT --stdio -g none",
        ..EVERYWHERE
    },
    Case {
        name: "flamegraph",
        perfread: "perfread flamegraph -i INPUT -o -",
        peer: "perf script -i INPUT | inferno-collapse-perf | inferno-flamegraph",
        ..EVERYWHERE
    },
    Case {
        name: "folded",
        perfread: "perfread export -i INPUT --format folded",
        peer: "perf script -i INPUT | inferno-collapse-perf",
        ..EVERYWHERE
    },
    Case {
        name: "firefox",
        perfread: "perfread export -i INPUT --format firefox -o OUTPUT",
        peer: "samply import INPUT --save-only --unstable-presymbolicate -o OUTPUT",
        ..EVERYWHERE
    },
    // perf writes neither format, so its converters start from the text of `perf script`.
    Case {
        name: "pprof",
        perfread: "perfread export -i INPUT --format pprof -o OUTPUT",
        peer: "perf script -i INPUT",
        ..EVERYWHERE
    },
    Case {
        name: "callgrind",
        perfread: "perfread export -i INPUT --format callgrind",
        peer: "perf script -i INPUT",
        ..EVERYWHERE
    },
    Case { name: "diff", perfread: "perfread diff INPUT INPUT", peer: "perf diff INPUT INPUT", ..EVERYWHERE },
    Case {
        name: "jobs",
        perfread: "perfread report -i INPUT --stdio -j2",
        peer: "perfread report -i INPUT --stdio -j1",
        applies_to: |workload| workload.large,
    },
];
