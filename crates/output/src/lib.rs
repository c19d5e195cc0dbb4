//! A view to bytes, one module for each format. Names from a recording stay text in all of them.

#![warn(missing_docs)]

pub mod callers;
pub mod data;
pub mod diff;
pub mod report;
pub mod script;
pub mod text;
pub mod tree;
