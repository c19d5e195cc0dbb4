//! The immutable profile, the rules that say which code is one function, and queries and views. No I/O.
//!
//! Every command runs the same [`Query`] to get a [`View`], so their totals cannot disagree.

#![warn(missing_docs)]

mod filled;
mod hex;
mod listing;
mod model;
pub mod names;
mod numbering;
mod prefix_tree;
mod query;
mod sum;
mod trace;
mod transform;
mod unmatched;
mod view;

pub use hex::hex_digits;
pub use listing::*;
pub use model::*;
pub use numbering::Numbering;
pub use prefix_tree::{PrefixNode, PrefixTree};
pub use query::*;
pub use sum::{Keep, Pairing, Sum};
pub use trace::*;
pub use transform::Role;
pub use view::*;
