//! What both test binaries need: a clean place to run in, and the reports read back as numbers.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

pub mod compiled;
mod counts;
pub mod exports;
mod flamegraph;
mod listings;
mod profile;
mod report;
mod sandbox;
pub mod synthetic;

pub use counts::Counts;
pub use flamegraph::Flamegraph;
pub use listings::Listings;
pub use profile::{Profile, testdata};
pub use report::{Report, Table};
pub use sandbox::{Outcome, Sandbox};
