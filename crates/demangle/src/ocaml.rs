//! OCaml: `caml`, the compilation unit, a separator, the function with hex escapes, and a numeric stamp.

use crate::registry::{Detail, Scheme};
use crate::suffix::is_decimal;

const FLAMBDA_ANONYMOUS: &str = "anon_fn";

pub(crate) struct Ocaml;

impl Scheme for Ocaml {
    fn stem_len(&self, symbol: &str, _first_dot: usize) -> Option<usize> {
        // `caml_apply2` and the C runtime are not mangled. A dot in an OCaml name is no suffix.
        matches!(symbol.as_bytes(), [b'c', b'a', b'm', b'l', b'A'..=b'Z', ..]).then_some(symbol.len())
    }

    fn demangle(&self, stem: &str, _detail: Detail, out: &mut String) -> Option<()> {
        out.push_str(&decode(stem)?);
        Some(())
    }

    fn stable_key(&self, stem: &str) -> Option<String> {
        let mut label = decode(stem)?;
        label.truncate(without_stamp(&label).len());
        Some(label)
    }
}

pub(crate) fn is_anonymous(stem: &str) -> bool {
    decode(stem).is_some_and(|label| without_stamp(&label).ends_with(".fun") || label.contains(".anon_fn["))
}

fn without_stamp(label: &str) -> &str {
    fn without_number(text: &str) -> Option<&str> {
        let (name, number) = text.rsplit_once('_')?;
        // A bare unit such as `Sha_256` has no stamp.
        (is_decimal(number) && name.contains('.')).then_some(name)
    }
    let oxcaml = || without_number(without_number(label.strip_suffix("_code")?)?);
    oxcaml().or_else(|| without_number(label)).unwrap_or(label)
}

fn decode(stem: &str) -> Option<String> {
    let path = stem.strip_prefix("caml")?;
    let with_dollar = || {
        let (unit, function) = path.split_once('$')?;
        let is_unit = !unit.contains('.') && unit.rsplit("__").next()?.starts_with(char::is_uppercase);
        is_unit.then(|| join(unit, function, "$$"))?
    };
    let with_dot_or_underscores = || match path.split_once('.') {
        Some((unit, function)) => join(unit, function, "$"),
        // flambda puts a file name after `anon_fn`, and `__` in that separates nothing.
        None => match path
            .find(FLAMBDA_ANONYMOUS)
            .and_then(|at| Some((path[..at].strip_suffix("__")?, &path[at..])))
        {
            Some((unit, function)) => join(unit, function, "$"),
            None => unescape(&path.replace("__", "."), "$"),
        },
    };
    // `$ad` in `Names$add` could be an escape, so position decides. The other reading is for names whose
    // escapes then make no sense, such as `Stdlib__List$map`.
    let dollar_comes_first =
        path.split_once('$').is_some_and(|(unit, _)| !unit.contains('.') && !unit.contains("__"));
    if dollar_comes_first {
        with_dollar().or_else(with_dot_or_underscores)
    } else {
        with_dot_or_underscores().or_else(with_dollar)
    }
}

/// `__` in the unit is dune's wrapping; in the function it is the user's own.
fn join(unit: &str, function: &str, escape: &str) -> Option<String> {
    unescape(&[&unit.replace("__", "."), ".", function].concat(), escape)
}

/// Fails unless the escapes spell printable UTF-8.
fn unescape(text: &str, escape: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some(dollar) = rest.find('$') {
        bytes.extend_from_slice(&rest.as_bytes()[..dollar]);
        let (digits, after) = rest[dollar..].strip_prefix(escape)?.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?);
        rest = after;
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control))
}
