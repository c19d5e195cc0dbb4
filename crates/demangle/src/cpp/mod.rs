//! C++ under the Itanium ABI.

mod general;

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
        general::demangle(stem, detail, out)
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
