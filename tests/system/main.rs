//! End-to-end tests that build and record programs on the spot: `cargo test -- --ignored`.
//! `.ci/run` lists the packages that they need.

#[path = "../support/mod.rs"]
mod support;

mod against_perf;
mod annotate;
mod binary_doctor;
mod debug_files;
mod exports;
mod flamegraph;
mod interactive;
mod jit;
mod linking;
mod llvm_sample;
mod names;
mod ocaml;
mod rebuilds;
mod recordings;
mod same_text;
mod source_map;
mod stack_ends;
mod symbol_tables;
mod system_code;
mod terminal;
mod workshop;
