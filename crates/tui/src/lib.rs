//! The interactive report. Keys change a query, and every view is read off that query's result,
//! so its numbers are those of the other commands.

#![warn(missing_docs)]

mod actions;
mod app;
mod draw;
mod filters;
mod flame;
mod keys;
mod outline;
mod prompts;
mod terminal;
mod threads;

pub use app::{ListingRequest, Screen, Setup};
pub use filters::quoted;
pub use terminal::run;
