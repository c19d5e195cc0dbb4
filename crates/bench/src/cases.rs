//! What is timed, and beside what.

use crate::workloads::Workload;

pub struct Case {
    pub name: &'static str,
    /// Like `peer`, a template for [`crate::programs::Programs::pipeline`]. `HOTTEST` is a function's name.
    pub perfread: &'static str,
    pub peer: &'static str,
    /// Whether `INPUT` is the workload's program, and not its recording.
    pub is_of_binary: bool,
    pub applies_to: fn(&Workload) -> bool,
}

const EVERYWHERE: Case = Case { name: "", perfread: "", peer: "", is_of_binary: false, applies_to: |_| true };

const ON_RIPGREP: Case =
    Case { is_of_binary: true, applies_to: |workload| workload.name == "rust-dwarf", ..EVERYWHERE };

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
        name: "annotate",
        perfread: "perfread annotate -i INPUT --asm HOTTEST",
        peer: "perf annotate -i INPUT --stdio --no-demangle HOTTEST",
        ..EVERYWHERE
    },
    Case {
        name: "source-map",
        perfread: "cat ADDRESSES | perfread source-map INPUT -",
        peer: "cat ADDRESSES | llvm-addr2line -afi -e INPUT",
        ..ON_RIPGREP
    },
    Case {
        name: "doctor-binary",
        perfread: "perfread doctor --binary INPUT",
        peer: "llvm-dwarfdump --statistics INPUT",
        ..ON_RIPGREP
    },
    Case {
        name: "demangle",
        perfread: "cat SYMBOLS | perfread demangle",
        peer: "cat SYMBOLS | c++filt",
        ..ON_RIPGREP
    },
    Case {
        name: "jobs",
        perfread: "perfread report -i INPUT --stdio -j2",
        peer: "perfread report -i INPUT --stdio -j1",
        applies_to: |workload| workload.large,
        ..EVERYWHERE
    },
    // Twice this ratio is what the machine's second core gives to work that shares nothing.
    Case {
        name: "cores",
        perfread: "perfread report -i INPUT --stdio -j1 -o /dev/null | perfread report -i INPUT --stdio -j1",
        peer: "perfread report -i INPUT --stdio -j1",
        applies_to: |workload| workload.large,
        ..EVERYWHERE
    },
];
