//! The numbers that compilers give closures, which change when one is added above.

/// What a number follows, and how much of that is left out with the number.
const MARKERS: &[(&str, usize)] = &[
    // Rust's `{closure#0}` and `{closure_env#0}`, and C++'s `{lambda()#1}` and `{unnamed type#1}`.
    ("#", 1),
    // clang.
    ("$_", 0),
    // Go.
    (".func", 0),
    (".gowrap", 0),
    (".deferwrap", 0),
    ("-range", 0),
];

/// A name that has numbered closures in it: as the function, around it, or as type arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbered {
    /// The name without the numbers.
    pub text: String,
    /// The numbers, from left to right.
    pub numbers: Vec<u32>,
}

impl Numbered {
    /// Takes the numbers out of a demangled name, if it has any.
    ///
    /// ```
    /// use perfread_demangle::Numbered;
    ///
    /// let closure = Numbered::parse("run<app::main::{closure#2}>").unwrap();
    /// assert_eq!((&*closure.text, &*closure.numbers), ("run<app::main::{closure}>", &[2][..]));
    /// ```
    pub fn parse(label: &str) -> Option<Self> {
        let mut found = Self { text: String::new(), numbers: Vec::new() };
        let (mut copied, mut end) = (0, 0);
        while let Some(offset) = label.as_bytes()[end..].iter().position(u8::is_ascii_digit) {
            let start = end + offset;
            end = start + label[start..].bytes().take_while(u8::is_ascii_digit).count();
            let (before, after) = (&label[..start], &label[end..]);
            // Go calls a closure in a closure `func1.2`.
            let is_nested = &label[copied..start] == "." && found.text.ends_with(".func");
            let dropped = match MARKERS.iter().find(|(marker, _)| before.ends_with(marker)) {
                _ if after.starts_with(is_word) => continue,
                Some(("#", _)) if !after.starts_with('}') => continue,
                Some(&(_, dropped)) => dropped,
                None if is_nested => 1,
                None if is_java_lambda(before) => 0,
                None => continue,
            };
            let Ok(number) = label[start..end].parse() else { continue };
            found.text += &label[copied..start - dropped];
            found.numbers.push(number);
            copied = end;
        }
        (copied > 0).then(|| Self { text: found.text + &label[copied..], ..found })
    }
}

/// A digest of how the first identifiers of a mangled name begin, which the numbers of closures do not change.
pub(crate) fn sketch(mangled: &str) -> u64 {
    const IDENTIFIERS: usize = 12;
    let (mut digest, mut left, mut rest) = (0_u64, IDENTIFIERS, mangled.as_bytes());
    while left > 0
        && let [first, tail @ ..] = rest
    {
        // In Rust an `s` after a short identifier can start a closure's number.
        if let (b'0'..=b'9', &[a @ b'a'..=b'z', b @ b'a'..=b'z', c @ b'a'..=b'z', ..]) = (first, tail)
            && b != b's'
            && c != b's'
        {
            digest = digest.rotate_left(17) ^ u64::from(u32::from_le_bytes([a, b, c, 0]));
            left -= 1;
        }
        rest = tail;
    }
    digest
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// javac calls the body of a lambda in `main` `lambda$main$0`.
fn is_java_lambda(before_number: &str) -> bool {
    before_number
        .strip_suffix('$')
        .is_some_and(|method| method.trim_end_matches(is_word).ends_with("lambda$"))
}
