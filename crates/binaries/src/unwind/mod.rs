//! How to find the caller of the code at an address.

mod architecture;
mod frame_pointers;
mod lookup;
mod rule;
mod search_table;
mod tables;

pub use architecture::Architecture;
pub(crate) use architecture::SIGRETURN_CODE;
pub use rule::{Row, Rule, Step};
pub(crate) use tables::UnwindTables;
pub use tables::Workspace;
