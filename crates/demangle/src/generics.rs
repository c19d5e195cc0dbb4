//! Shortens labels by folding their template and generic arguments.

use std::borrow::Cow;

/// Longest first, so that `operator<<` is not read as `operator<` with arguments.
const OPERATORS: &[&str] = &[
    "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "==", "!=", "&&", "||", "++", "--",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "~",
    "!", "=", ",",
];

/// Replaces each list of template or generic arguments in `label` with `<…>`.
///
/// Brackets that are not arguments stay: Rust's `<T as Trait>`, C++'s `operator<<`, OCaml's operators.
///
/// ```
/// use perfread_demangle::fold_generics;
///
/// assert_eq!(fold_generics("std::vector<int>::push_back"), "std::vector<…>::push_back");
/// assert_eq!(fold_generics("<Vec<u8> as Drop>::drop"), "<Vec<…> as Drop>::drop");
/// ```
pub fn fold_generics(label: &str) -> Cow<'_, str> {
    if !label.contains('<') {
        return Cow::Borrowed(label);
    }
    let bytes = label.as_bytes();
    let mut folded = String::new();
    let (mut copied, mut at) = (0, 0);
    let mut operator_end = None;
    while at < bytes.len() {
        if let Some(len) = operator_len(bytes, at) {
            at += len;
            operator_end = Some(at);
        } else if bytes[at] == b'<' && (operator_end == Some(at) || opens_arguments(label, at)) {
            let Some(close) = closing_bracket(bytes, at) else { break };
            folded.extend([&label[copied..=at], "…"]);
            (copied, at) = (close, close + 1);
        } else {
            at += 1;
        }
    }
    if folded.is_empty() { Cow::Borrowed(label) } else { Cow::Owned(folded + &label[copied..]) }
}

/// The length of a C++ operator's name at `at`, with the space that may part it from its arguments.
fn operator_len(bytes: &[u8], at: usize) -> Option<usize> {
    let rest = bytes[at..].strip_prefix(b"operator")?;
    if at > 0 && is_identifier_byte(bytes[at - 1]) {
        return None;
    }
    let symbol = OPERATORS.iter().find(|symbol| rest.starts_with(symbol.as_bytes()))?;
    Some("operator".len() + symbol.len() + usize::from(rest[symbol.len()..].starts_with(b" <")))
}

fn opens_arguments(label: &str, at: usize) -> bool {
    let (before, from_bracket) = label.split_at(at);
    if before.ends_with("::") {
        return !from_bracket.starts_with("<impl ");
    }
    let is_ocaml_binding_operator = before.ends_with(".let") || before.ends_with(".and");
    // `]` ends an ABI tag.
    before.bytes().next_back().is_some_and(|byte| is_identifier_byte(byte) || byte == b']')
        && !is_ocaml_binding_operator
}

fn closing_bracket(bytes: &[u8], open: usize) -> Option<usize> {
    // Inside parentheses, `<` and `>` may be comparisons.
    let (mut angles, mut parentheses) = (0_usize, 0_usize);
    let mut at = open;
    loop {
        at += match bytes.get(at..)? {
            [] => return None,
            [b'o', ..] => operator_len(bytes, at).unwrap_or(1),
            [b'-', b'>', ..] => 2,
            [b'\'', _, b'\'', ..] => 3,
            [byte, ..] => {
                match byte {
                    b'(' => parentheses += 1,
                    b')' => parentheses = parentheses.saturating_sub(1),
                    b'<' if parentheses == 0 => angles += 1,
                    b'>' if parentheses == 0 && angles == 1 => return Some(at),
                    b'>' if parentheses == 0 => angles -= 1,
                    _ => {}
                }
                1
            }
        };
    }
}

fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}
