//! A view to bytes, one module for each format. Names from a recording stay text in all of them.

#![warn(missing_docs)]

pub mod callers;
pub mod callgrind;
pub mod data;
pub mod diff;
pub mod firefox;
pub mod flamegraph;
pub mod folded;
pub mod gzip;
pub mod listing;
pub mod llvm_sample;
mod pieces;
pub mod report;
pub mod script;
pub mod shorten;
pub mod text;
pub mod tree;
