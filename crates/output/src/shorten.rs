//! Fits long names into a column, keeping in sight the part by which they differ from their neighbours.

use perfread_demangle::fold_generics;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How much is shown before the first difference.
const CONTEXT: usize = 8;

const ALTERNATIVES: &str = " | …";

/// The length in bytes of as many of `letters` as fit in `width` cells.
fn fitting(letters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fits = |letter: &char| {
        used += letter.width().unwrap_or(0);
        used <= width
    };
    letters.take_while(fits).map(char::len_utf8).sum()
}

fn head(text: &str, width: usize) -> &str {
    &text[..fitting(text.chars(), width)]
}

fn tail(text: &str, width: usize) -> &str {
    &text[text.len() - fitting(text.chars().rev(), width)..]
}

/// The start of `text`, in at most `width` cells.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width || width < 3 {
        head(text, width).into()
    } else {
        format!("{}…", head(text, width - 1))
    }
}

/// `text` in at most `width` cells, without its middle.
pub fn elide(text: &str, width: usize) -> String {
    if text.width() <= width || width < CONTEXT {
        return cut(text, width);
    }
    format!("{}…{}", head(text, width / 3), tail(text, width - width / 3 - 1))
}

/// A label from the function's own name on: without its namespaces, type or OCaml modules.
pub(crate) fn own_name(label: &str) -> &str {
    let path = label.split('(').next().unwrap_or(label);
    let mut separators = path.rmatch_indices("::").map(|(at, _)| at + 2);
    let mut own = &label[separators.find(|&at| !label[at..].starts_with(['<', '{'])).unwrap_or(0)..];
    while let Some((module, rest)) = own.split_once('.')
        && module.starts_with(char::is_uppercase)
        && module.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        && rest.starts_with(char::is_alphabetic)
    {
        own = rest;
    }
    own
}

/// A label in at most `width` cells. Type arguments go first, then the path, then the end of its own name.
pub fn abridge(label: &str, width: usize) -> String {
    if label.width() <= width {
        return label.to_owned();
    }
    // Any one name alone would claim that folded code is that function.
    if let Some((first, _)) = label.split_once(" | ") {
        return match width.checked_sub(ALTERNATIVES.width()) {
            Some(room @ 1..) => abridge(first, room) + ALTERNATIVES,
            _ => head("…", width).into(),
        };
    }
    let label = fold_generics(label);
    let own = own_name(&label);
    match width.checked_sub(own.width() + 1) {
        _ if label.width() <= width => label.into(),
        Some(room @ 3..) => format!("{}…{own}", head(&label, room)),
        _ if width < 3 * CONTEXT => cut(own, width),
        _ => elide(own, width),
    }
}

/// Each name within its width, as [`abridge`] gives it unless another one would then read the same.
pub fn shorten(names: &[(&str, usize)]) -> Vec<String> {
    let short: Vec<_> = names.iter().map(|&(name, width)| abridge(name, width)).collect();
    let tell_apart = |(&(name, width), own): (&(&str, usize), &String)| {
        let shared = |other: &str| {
            name.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
        };
        let alike = names.iter().zip(&short).filter(|&(other, short)| short == own && other.0 != name);
        match alike.map(|(other, _)| shared(other.0)).max() {
            Some(difference) if own != name && width >= 2 * CONTEXT => around(name, difference, width),
            _ => own.clone(),
        }
    };
    names.iter().zip(&short).map(tell_apart).collect()
}

/// The function's own name and the part at the byte `difference`, in their order and at most `width` cells.
fn around(name: &str, difference: usize, width: usize) -> String {
    let folded = fold_generics(name);
    let own = own_name(&folded).split(['<', ':', '(']).next().unwrap_or_default();
    let (follows_own, own) = (name[..difference].contains(own), head(own, width / 2 - 1));
    let word = name[..difference].rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next();
    let part = &name[difference - tail(word.unwrap_or_default(), CONTEXT.min(width / 5)).len()..];
    let room = width - own.width() - 1;
    match follows_own {
        true => format!("{own}…{}", cut(part, room)),
        false if part.width() <= room => format!("…{part}"),
        false => format!("…{}{own}", cut(part, room)),
    }
}

/// `text` followed by as many spaces as fill `width` cells.
pub fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.width()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_the_middle_stay_different() {
        let name = |argument| {
            format!("std::collections::hash::Table<{argument}, std::allocator<char>>::insert_or_assign")
        };
        let names = [name("unsigned"), name("double")];
        let short = shorten(&[(&names[0], 36), (&names[1], 36)]);
        assert!(short[0].contains("unsigned") && short[1].contains("double"), "{short:?}");
        assert!(short.iter().all(|name| name.ends_with("insert_or_assign")), "{short:?}");
    }

    #[test]
    fn the_own_name_stays_longest() {
        let rust = "rustc_query::plumbing::try_execute::<rustc_query::Cache<Erased<[u8; 8]>>, false>";
        for (label, width, kept) in [
            (rust, 28, "try_execute"),
            ("llvm::PassManager<llvm::Module, llvm::Analysis>::run(llvm::Module&)", 30, "run("),
            ("Stdlib.List.fold_left_275", 13, "fold_left_275"),
            ("memcpy.part.0", 8, "memcpy"),
        ] {
            let short = abridge(label, width);
            assert!(short.contains(kept) && short.width() <= width, "{short}");
        }
    }

    #[test]
    fn folded_code_never_reads_as_one_of_its_functions() {
        let label = "<io::Pipe as io::Read>::read | <fs::File as io::Read>::read";
        for width in 1..label.len() {
            let short = abridge(label, width);
            assert!((short == "…" || short.ends_with(" | …")) && short.width() <= width, "{short}");
        }
    }

    #[test]
    fn wide_characters_never_overflow() {
        let names = [
            "関数::長い名前の関数::もっと長い名前::甲::終わりの部分も長い",
            "関数::長い名前の関数::もっと長い名前::乙::終わりの部分も長い",
        ];
        for width in 0..70 {
            assert!(shorten(&names.map(|name| (name, width)))[0].width() <= width, "{width}");
        }
    }
}
