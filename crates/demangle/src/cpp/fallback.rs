//! Asks cpp_demangle about grammar that the parser does not know.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

use crate::limits::Bounded;
use crate::registry::Detail;

/// Each level can triple cpp_demangle's backtracking: at 32, a name of 35 bytes takes it a large part of a second.
const PARSE_DEPTH: u32 = 20;
/// Substitutions make a name deeper in print.
const PRINT_DEPTH: u32 = 64;
/// Every item of a list may backtrack anew.
const MAX_LEN: usize = 512;

pub(super) fn demangle(stem: &str, detail: Detail, out: &mut String) -> Option<()> {
    if stem.len() > MAX_LEN {
        return None;
    }
    let symbol =
        Symbol::new_with_options(stem, &ParseOptions::default().recursion_limit(PARSE_DEPTH)).ok()?;
    let options = DemangleOptions::new().recursion_limit(PRINT_DEPTH);
    let options = match detail {
        Detail::Label => options.no_return_type().no_params(),
        Detail::Signature => options.no_return_type(),
        Detail::Full => options,
    };
    let mut text = String::new();
    symbol.structured_demangle(&mut Bounded::new(&mut text), &options).ok()?;
    out.push_str(&text.replace(", >", ">"));
    Some(())
}
