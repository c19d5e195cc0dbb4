//! One module for each command.

pub mod annotate;
pub mod demangle;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod flamegraph;
mod inspect;
mod interactive;
mod interactive_listings;
mod llvm_sample;
pub mod manual;
pub mod report;
pub mod script;
pub mod source_map;
