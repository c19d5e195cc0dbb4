//! End-to-end tests on committed and synthetic recordings. They need no perf, network or root.

#[path = "../support/mod.rs"]
mod support;

mod aarch64;
mod address_spaces;
mod annotate;
mod bad_input;
mod call_chains;
mod damage;
mod debug_files;
mod debuginfod;
mod demangle;
mod diff;
mod doctor;
mod export;
mod filters;
mod finding_binaries;
mod fixtures;
mod flamegraph;
mod formats;
mod installed;
mod jit;
mod jobs;
mod junk;
mod kernel;
mod labels;
mod layout;
mod llvm_sample;
mod mlton;
#[cfg(target_arch = "x86_64")]
mod mlton_layouts;
mod mutation;
mod namesakes;
mod ordering;
mod other_machines;
mod pprof;
mod properties;
mod recordings;
mod report_flags;
mod script;
mod source_map;
mod sums;
mod symbols;
mod trees;
mod unwinding;
