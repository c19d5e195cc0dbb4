//! One module for each command.

pub mod demangle;
mod inspect;
pub mod report;
pub mod script;
