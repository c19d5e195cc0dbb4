//! A recording and its binaries to a profile.
//!
//! One thread at a time follows the records in time order (`track`). All threads turn batches of samples
//! into stacks of sites (`walk`). Names come last, once for each distinct site (`name`).

#![warn(missing_docs)]

mod accumulate;
mod causes;
mod chains;
mod chores;
mod diagnosis;
mod findings;
mod listing;
mod machine;
mod name;
mod options;
mod stream;
mod supply;
mod track;
mod walk;
mod warnings;
mod workers;

pub use accumulate::load;
pub use causes::Explanation;
pub use diagnosis::{Cause, Coverage, Diagnosis, Loss};
pub use findings::{Findings, ModuleFinding, ModuleSource};
pub use listing::{Detail, Inputs, Lister, SourceSearch};
pub use name::source_of;
pub use options::{Needs, Options};
pub use stream::stream;
pub use track::{Inventory, MappedRange, TaskSummary, inventory};
pub use warnings::damage_warnings;
