//! pprof's format, as the way to keep a profile and as an input from other tools.
//!
//! The standard fields hold all that other tools can use. One hidden comment holds the rest.

#![warn(missing_docs)]

mod error;
mod messages;
mod notes;
mod read;
mod write;

pub use error::Error;
pub use read::{Saved, may_start_with, read};
pub use write::write;
