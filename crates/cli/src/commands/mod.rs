//! One module for each command.

pub mod demangle;
pub mod doctor;
mod inspect;
mod interactive;
pub mod report;
pub mod script;
