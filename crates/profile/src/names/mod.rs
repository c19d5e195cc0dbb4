//! Which pieces of code are one function, and what to call it.
//!
//! Identity never depends on a label: labels are made afterwards, for the functions that were met.

mod identity;
mod labels;
mod paths;
mod relabel;
mod sighting;
mod traits;

pub use identity::{FunctionSet, Known};
pub use paths::distinguishing_ends;
pub(crate) use relabel::relabel;
pub use sighting::{Naming, Origin, Place, Rank, Sighting, Source};
pub(crate) use sighting::{folded_label, is_piece};
pub use traits::TableSymbol;
