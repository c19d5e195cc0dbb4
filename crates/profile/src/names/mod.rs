//! Which pieces of code are one function, and what to call it.
//!
//! Identity never depends on a label: labels are made afterwards, for the functions that were met.

mod identity;
mod labels;
mod paths;

pub use identity::{FunctionSet, Known, Naming, Origin, Place, Sighting, Source};
pub use paths::distinguishing_ends;
