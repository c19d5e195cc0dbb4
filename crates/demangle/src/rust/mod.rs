//! Rust: legacy names (`_ZN…17h<hash>E`) and v0 names (`_R…`).

mod v0;

use std::borrow::Cow;
use std::fmt::Write;

use crate::limits::Bounded;
use crate::registry::{Detail, Scheme};
use crate::suffix::is_hex;

pub(crate) struct Rust;

impl Scheme for Rust {
    fn stem_len(&self, symbol: &str, first_dot: usize) -> Option<usize> {
        match symbol.as_bytes() {
            // `_R` alone would claim C names such as `_RTLD_START`.
            [b'_', b'R', b'N', b'a'..=b'z' | b'C' | b'S', b'A'..=b'Z', ..]
            | [b'_', b'R', b'I', b'N' | b'M' | b'X' | b'Y' | b'C', ..]
            | [b'_', b'R', b'C', b's' | b'0'..=b'9', ..] => Some(first_dot),
            [b'_', b'Z', b'N', b'1'..=b'9', ..] if first_dot == symbol.len() => {
                without_hash(symbol).map(|_| first_dot)
            }
            [b'_', b'Z', b'N', b'1'..=b'9', ..] => legacy_stem_len(symbol),
            _ => None,
        }
    }

    fn demangle(&self, stem: &str, _detail: Detail, out: &mut String) -> Option<()> {
        let start = out.len();
        if stem.starts_with("_R") {
            match v0::demangle(stem, out)? {
                v0::Outcome::Printed => return Some(()),
                v0::Outcome::HasRareConstruct => out.truncate(start),
            }
        }
        write!(Bounded::new(out), "{:#}", rustc_demangle::try_demangle(stem).ok()?).ok()?;
        // rustc-demangle reports a fault behind a back-reference in the text itself.
        let faults = ["{invalid syntax}", "{recursion limit reached}"];
        let text = &out[start..];
        // Punycode can spell control characters, which a terminal would obey.
        (!faults.iter().any(|fault| text.contains(fault)) && !text.contains(char::is_control)).then_some(())
    }

    /// Every crate that uses an instance of a generic may compile its own copy.
    fn canonical_stem<'a>(&self, stem: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(v0::without_instantiating_crate(stem).unwrap_or(stem))
    }

    fn stable_key(&self, stem: &str) -> Option<String> {
        let mut label = String::with_capacity(stem.len());
        self.demangle(stem, Detail::Label, &mut label).map(|()| label)
    }
}

/// What comes before a legacy name's hash.
pub(crate) fn without_hash(stem: &str) -> Option<&str> {
    let (path, hash) = stem.split_at_checked(stem.len().checked_sub("17h0123456789abcdefE".len())?)?;
    (path.starts_with("_ZN") && is_hex(hash.strip_circumfix("17h", 'E')?)).then_some(path)
}

/// A v0 name without the crate at its end, if one is spelled out there. The rest is not parsed.
pub(crate) fn without_last_crate(stem: &str) -> &str {
    let is_crate = |text: &str| {
        let Some((_, identifier)) = text.split_once('_') else { return false };
        let (length, name) = identifier.split_at(identifier.bytes().take_while(u8::is_ascii_digit).count());
        length.parse() == Ok(name.len())
    };
    stem.rmatch_indices("Cs")
        .take(2)
        .find(|&(at, _)| is_crate(&stem[at..]))
        .map_or(stem, |(at, _)| &stem[..at])
}

/// Legacy names spell `::` as `..`, so only the lengths of their segments show where the suffixes start.
fn legacy_stem_len(symbol: &str) -> Option<usize> {
    let mut rest = symbol.strip_prefix("_ZN")?;
    while !rest.starts_with('E') {
        let (length, segment) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        rest = segment.get(length.parse::<usize>().ok()?..)?;
    }
    let (stem, chain) = symbol.split_at(symbol.len() - rest.len() + 1);
    (without_hash(stem).is_some() && (chain.is_empty() || chain.starts_with('.'))).then_some(stem.len())
}
