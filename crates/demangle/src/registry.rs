//! The languages, and what each must provide.

use std::borrow::Cow;

use crate::suffix::{Suffix, SuffixClass};
use crate::{cpp, ocaml, rust};

/// Rust comes before C++ because a legacy Rust name is also a valid C++ name.
const REGISTRY: &[(Language, &dyn Scheme)] =
    &[(Language::Ocaml, &ocaml::Ocaml), (Language::Rust, &rust::Rust), (Language::Cpp, &cpp::Cpp)];

/// A language whose mangling this crate understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// OCaml, with `__`, `.` or `$` after the unit.
    Ocaml,
    /// Rust, legacy and v0.
    Rust,
    /// C++ under the Itanium ABI.
    Cpp,
}

impl Language {
    /// `ocaml`, `rust` or `c++`.
    pub fn as_str(self) -> &'static str {
        match self {
            Language::Ocaml => "ocaml",
            Language::Rust => "rust",
            Language::Cpp => "c++",
        }
    }

    pub(crate) fn scheme(self) -> Option<&'static dyn Scheme> {
        REGISTRY.iter().find(|(language, _)| *language == self).map(|(_, scheme)| *scheme)
    }
}

/// How much of a function's type to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    Label,
    Signature,
    Full,
}

/// One language's mangling. A stem is a symbol without its suffixes and version.
pub(crate) trait Scheme {
    /// The length of the stem, if `symbol` has this language's shape. Runs for every symbol, so it must not
    /// demangle. `first_dot` is the length of `symbol` when it has no dot.
    fn stem_len(&self, symbol: &str, first_dot: usize) -> Option<usize>;

    /// Appends the demangled stem. The caller discards what a failed attempt wrote.
    fn demangle(&self, stem: &str, detail: Detail, out: &mut String) -> Option<()>;

    /// The stem of the function that the compiler derived this one from.
    fn source_stem<'a>(&self, stem: &'a str) -> &'a str {
        stem
    }

    /// One spelling for all the variants of a function.
    fn canonical_stem<'a>(&self, stem: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(stem)
    }

    /// Text that names the same function after a rebuild, if the canonical stem does not.
    fn stable_key(&self, _stem: &str) -> Option<String> {
        None
    }

    /// Appends a suffix to a full demangling.
    fn write_suffix(&self, suffix: Suffix<'_>, out: &mut String) {
        if suffix.class != SuffixClass::Local {
            out.push_str(suffix.text);
        }
    }
}

/// The language of `symbol` and the length of its stem.
pub(crate) fn recognise(symbol: &str, first_dot: usize) -> Option<(Language, usize)> {
    REGISTRY.iter().find_map(|(language, scheme)| Some((*language, scheme.stem_len(symbol, first_dot)?)))
}
