//! Demangles C++, Rust and OCaml symbols, and tells which source function a symbol belongs to.
//!
//! A compiler turns one function into several symbols (`f.cold`, `f.isra.0`) and gives different functions
//! names that read alike. A [`Name`] therefore answers three separate questions:
//!
//! | Question | Method |
//! |---|---|
//! | Which function is this, within one binary? | [`Name::identity`] |
//! | Which function is this, across rebuilds? | [`Name::match_key`] |
//! | What should a person read? | [`Name::label`], [`Name::signature`], [`Name::piece_label`], [`Name::full`] |
//!
//! ```
//! use perfread_demangle::{Language, Name, SuffixClass};
//!
//! let name = Name::parse("_ZN2ns5splitEmi.cold");
//! assert_eq!(name.language(), Some(Language::Cpp));
//! assert_eq!(name.suffixes()[0].class, SuffixClass::Part);
//! assert_eq!(name.identity(), "_ZN2ns5splitEmi");
//! assert_eq!(name.label(), "ns::split");
//! assert_eq!(name.full(), "ns::split(unsigned long, int) [clone .cold]");
//!
//! assert_eq!(Name::parse("camlStdlib__List.map_340").label(), "Stdlib.List.map_340");
//! ```
//!
//! Nothing here fails or panics: a name that is not understood, or that exceeds one of the [`limits`], stays
//! as it is spelled.

#![warn(missing_docs)]

mod closures;
mod cpp;
mod cursor;
mod filter;
mod generics;
mod jit;
pub mod limits;
mod name;
mod ocaml;
mod registry;
mod rust;
mod suffix;

pub use closures::Numbered;
pub use filter::filter;
pub use generics::fold_generics;
pub use jit::{jit_function, jit_without_line, jit_without_place};
pub use name::Name;
pub use registry::Language;
pub use suffix::{Suffix, SuffixClass};
