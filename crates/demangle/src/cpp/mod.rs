//! C++ under the Itanium ABI.
//!
//! This module has its own parser because cpp_demangle takes four times as long, leaves about one in 400 of LLVM's
//! names raw, prints `Foo<T, >` for an empty pack, and backtracks in time exponential in a name's depth.
//! cpp_demangle gets the names whose grammar is not known here, and never one that hit a limit.

mod fallback;
mod parse;
mod plain;
mod print;
mod tree;

use std::borrow::Cow;

use crate::limits::MAX_MANGLED_LEN;
use crate::registry::{Detail, Scheme};
use crate::suffix::Suffix;

/// gcc names a coroutine's frame type `<the coroutine's symbol>.Frame`.
const FRAME: &str = ".Frame";

pub(crate) struct Cpp;

impl Scheme for Cpp {
    fn stem_len(&self, symbol: &str, first_dot: usize) -> Option<usize> {
        let [b'_', b'Z', b'A'..=b'Z' | b'a'..=b'z' | b'1'..=b'9', ..] = symbol.as_bytes() else {
            return None;
        };
        let mut end = first_dot;
        while is_inside_identifier(symbol, end) {
            end = symbol[end + 1..].find('.').map_or(symbol.len(), |next| end + 1 + next);
        }
        Some(end)
    }

    fn demangle(&self, stem: &str, detail: Detail, out: &mut String) -> Option<()> {
        let start = out.len();
        if detail == Detail::Label && plain::label(stem, out).is_some() {
            return Some(());
        }
        out.truncate(start);
        match parse::parse(stem, detail) {
            Ok(parsed) => print::print(&parsed.tree, parsed.root, detail, out),
            Err(parse::Failure::UnknownGrammar) => fallback::demangle(stem, detail, out),
            Err(parse::Failure::TooDeep) => None,
        }
    }

    /// The complete, base, allocating and unified variants all become the base one, `C2` or `D2`.
    fn canonical_stem<'a>(&self, stem: &'a str) -> Cow<'a, str> {
        let is_other_variant = |digit: u8| matches!(digit, b'1' | b'3' | b'4');
        let may_have_one = stem
            .as_bytes()
            .array_windows()
            .any(|&[code, digit]| matches!(code, b'C' | b'D' | b'I') && is_other_variant(digit));
        let mut canonical = Cow::Borrowed(stem);
        if may_have_one && stem.len() <= MAX_MANGLED_LEN {
            for offset in parse::variant_offsets(stem).unwrap_or_default() {
                if is_other_variant(stem.as_bytes()[offset]) {
                    canonical.to_mut().replace_range(offset..=offset, "2");
                }
            }
        }
        canonical
    }

    fn source_stem<'a>(&self, stem: &'a str) -> &'a str {
        coroutine_of_part(stem).or_else(|| function_of_dispatcher(stem)).unwrap_or(stem)
    }

    fn write_suffix(&self, suffix: Suffix<'_>, out: &mut String) {
        out.extend([" [clone ", suffix.text, "]"]);
    }
}

/// gcc puts dots in the names of coroutine frames and of unnamed types (`._anon_3`, `._3`).
fn is_inside_identifier(symbol: &str, dot: usize) -> bool {
    let rest = &symbol[dot..];
    matches!(rest.as_bytes(), [b'.', b'_', b'0'..=b'9', ..])
        || rest.starts_with("._anon_")
        || rest.starts_with(FRAME)
}

/// The parts of a gcc coroutine take a pointer to its frame as their only parameter.
fn coroutine_of_part(stem: &str) -> Option<&str> {
    let before_frame = stem.strip_suffix(FRAME).or_else(|| stem.strip_suffix('E')?.strip_suffix(FRAME))?;
    let has_length_prefix = |&start: &usize| {
        before_frame[..start].ends_with(&(before_frame.len() - start + FRAME.len()).to_string())
    };
    let start = before_frame.rmatch_indices("_Z").map(|(start, _)| start).find(has_length_prefix)?;
    Some(&before_frame[start..])
}

/// gcc mangles the dispatcher of a multiversioned function twice: `_Z12_ZN2ns3verEmm`.
fn function_of_dispatcher(stem: &str) -> Option<&str> {
    let rest = stem.strip_prefix("_Z")?;
    let (length, identifier) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    if !identifier.starts_with("_Z") {
        return None;
    }
    identifier.get(..length.parse().ok()?).filter(|inner| inner.len() > "_Z".len())
}
