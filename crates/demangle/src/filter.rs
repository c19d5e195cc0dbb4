//! Demangles the names inside arbitrary text.

use crate::name::{Name, is_symbol_byte};

/// Appends `text` to `out` with every mangled name replaced by [`Name::full`], as `c++filt` does.
///
/// All other bytes pass through unchanged, including invalid UTF-8 and line endings. No name spans lines, so
/// long input may be filtered a few lines at a time.
///
/// ```
/// let mut out = Vec::new();
/// perfread_demangle::filter(b"call <_ZN2ns4overEd+0x10>\r\n", &mut out);
/// assert_eq!(out, b"call <ns::over(double)+0x10>\r\n");
/// ```
pub fn filter(text: &[u8], out: &mut Vec<u8>) {
    out.reserve(text.len());
    let mut demangled = String::new();
    let mut rest = text;
    while !rest.is_empty() {
        // Assembly puts `$` or `.` in front of a symbol.
        let starts_word = |&byte: &u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let (gap, from_word) = rest.split_at(rest.iter().position(starts_word).unwrap_or(rest.len()));
        let word = &from_word[..from_word.iter().take_while(|&&byte| is_symbol_byte(byte)).count()];
        // A full stop may end the sentence.
        let word = &word[..word.len() - word.iter().rev().take_while(|&&byte| byte == b'.').count()];
        rest = &from_word[word.len()..];

        demangled.clear();
        let is_mangled =
            str::from_utf8(word).is_ok_and(|word| Name::parse(word).write_full(&mut demangled).is_some());
        out.extend_from_slice(gap);
        out.extend_from_slice(if is_mangled { demangled.as_bytes() } else { word });
    }
}
