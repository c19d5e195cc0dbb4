//! The whole C++ grammar, through cpp_demangle.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use crate::limits::{Bounded, MAX_DEPTH};
use crate::registry::Detail;

pub(super) fn demangle(stem: &str, detail: Detail, out: &mut String) -> Option<()> {
    let symbol = Symbol::new_with_options(stem, &ParseOptions::default().recursion_limit(MAX_DEPTH)).ok()?;
    let options = DemangleOptions::new().recursion_limit(MAX_DEPTH);
    let options = match detail {
        Detail::Label => options.no_return_type().no_params(),
        Detail::Signature => options.no_return_type(),
        Detail::Full => options,
    };
    symbol.structured_demangle(&mut Bounded::new(out), &options).ok()
}
