//! Fits long names into a column, keeping in sight the part by which they differ from their neighbours.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// How much is shown before the first difference.
const CONTEXT: usize = 8;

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

/// `name` in at most `width` cells. `others` are the names shown with it.
pub fn shorten<'a>(name: &str, width: usize, others: impl Iterator<Item = &'a str>) -> String {
    if name.width() <= width {
        return name.to_owned();
    }
    if width < 2 * CONTEXT {
        // The end of a path is the function's own name.
        let own = name
            .split(['<', '('])
            .next()
            .and_then(|path| path.rsplit("::").next())
            .filter(|own| !own.is_empty());
        let own = own.unwrap_or(name);
        return if own.width() <= width || width < 3 {
            head(own, width).into()
        } else {
            format!("{}…", head(own, width - 1))
        };
    }
    let (start, end) = (head(name, width / 3), tail(name, width - width / 3 - 1));
    let looks_alike = |other: &&str| *other != name && other.starts_with(start) && other.ends_with(end);
    let shared = |other: &str| {
        name.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let Some(difference) = others.filter(looks_alike).map(shared).max() else {
        return format!("{start}…{end}");
    };

    let start = head(name, width / 5);
    let from = (difference - tail(&name[..difference], CONTEXT.min(width / 5)).len()).max(start.len());
    let room = width - start.width() - 2;
    match head(&name[from..], room) {
        middle if from + middle.len() == name.len() => format!("{start}…{middle}"),
        middle => format!("{start}…{middle}…"),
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
        let [a, b] = [0, 1].map(|index| shorten(&names[index], 36, names.iter().map(String::as_str)));
        assert!(a.contains("unsigned") && b.contains("double"), "{a} {b}");
    }

    #[test]
    fn wide_characters_never_overflow() {
        let names = [
            "関数::長い名前の関数::もっと長い名前::甲::終わりの部分も長い",
            "関数::長い名前の関数::もっと長い名前::乙::終わりの部分も長い",
        ];
        for width in 0..70 {
            assert!(shorten(names[0], width, names.into_iter()).width() <= width, "{width}");
        }
    }
}
