//! Pieces of text that every format for people shares.

use std::borrow::Cow;
use std::fmt::NumBuffer;
use std::fmt::Write;

use perfread_profile::{Event, FunctionKind, Level, Line, Node, Profile, hex_digits};

/// Whether a character can move the cursor, start an escape sequence or reorder the text around it.
fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with control characters spelled out, so that a name from a recording cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Without an early exit the compiler can check many bytes at once.
    let is_plain_ascii =
        text.bytes().fold(0, |worst, byte| byte.wrapping_sub(b' ').max(worst)) <= b'~' - b' ';
    if is_plain_ascii || !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            _ if !is_unsafe(letter) => escaped.push(letter),
            ..='\u{ff}' => push(&mut escaped, format_args!("\\x{:02x}", u32::from(letter))),
            _ => escaped.extend(letter.escape_unicode()),
        }
    }
    Cow::Owned(escaped)
}

/// Appends formatted text.
pub fn push(out: &mut String, text: std::fmt::Arguments) {
    // Writing to a string cannot fail.
    let _ = out.write_fmt(text);
}

/// Appends `count` spaces.
pub(crate) fn push_spaces(out: &mut String, mut count: usize) {
    const SPACES: &str = "                                                                ";
    while count > 0 {
        let step = count.min(SPACES.len());
        out.push_str(&SPACES[..step]);
        count -= step;
    }
}

/// `digits`, right-aligned in `width`, and then `unit`. `format!` is slow at padding.
#[inline]
pub(crate) fn push_decimal(out: &mut String, digits: &str, width: usize, unit: &str) {
    push_spaces(out, width.saturating_sub(digits.len()));
    out.extend([digits, unit]);
}

/// The last `digits` decimal digits of `number`, at most 18.
#[inline]
pub(crate) fn push_zero_padded(out: &mut String, number: u64, digits: u32) {
    let one = 10_u64.pow(digits);
    out.push_str(&(one + number % one).format_into(&mut NumBuffer::new())[1..]);
}

/// `number` in hexadecimal, right-aligned in `width`, which is at most 16.
#[inline]
pub(crate) fn push_hex(out: &mut String, number: u64, width: usize) {
    let (mut text, count) = (hex_digits(number), (number | 1).ilog2() as usize / 4 + 1);
    text[..16 - count].fill(b' ');
    out.push_str(str::from_utf8(&text[16 - count.max(width)..]).unwrap_or_default());
}

/// `number` with two decimals, as C's `%.2f` rounds it, right-aligned in `width`.
pub(crate) fn push_hundredths(out: &mut String, number: f64, width: usize) {
    let scaled = number * 100.0;
    // Exact decimal conversion is slow, and only a value near a tie needs it.
    if (0.0..1e6).contains(&scaled) && (scaled.fract() - 0.5).abs() > 1e-6 {
        let hundredths = (scaled + 0.5) as u32;
        push_decimal(
            out,
            (hundredths / 100).format_into(&mut NumBuffer::new()),
            width.saturating_sub(3),
            ".",
        );
        push_zero_padded(out, hundredths.into(), 2);
    } else {
        push(out, format_args!("{number:width$.2}"));
    }
}

/// The same with a percent sign, which counts towards `width`.
pub(crate) fn push_percent(out: &mut String, percent: f64, width: usize) {
    push_hundredths(out, percent, width.saturating_sub(1));
    out.push('%');
}

/// Runs `write`, in red for a heavy share and green for a notable one if `colour` is set, as perf does.
pub(crate) fn with_heat(out: &mut String, colour: bool, percent: f64, write: impl FnOnce(&mut String)) {
    let is_coloured = colour && percent > 0.5;
    if is_coloured {
        out.push_str(if percent >= 5.0 { "\x1b[31m" } else { "\x1b[32m" });
    }
    write(out);
    if is_coloured {
        out.push_str("\x1b[m");
    }
}

/// perf's mark for a privilege level.
pub fn level_mark(level: Level) -> &'static str {
    match level {
        Level::User => "[.]",
        Level::Kernel => "[k]",
        Level::Hypervisor => "[H]",
        Level::GuestKernel => "[g]",
        Level::GuestUser => "[u]",
    }
}

/// `file:line`, with the file's short name.
pub(crate) fn line_label(profile: &Profile, line: Line) -> String {
    format!("{}:{}", profile[line.file].name, line.number)
}

/// What a node of a graph is called, before control characters are spelled out.
pub fn node_label(profile: &Profile, node: Node, needs_module: bool) -> Cow<'_, str> {
    let function = &profile[node.function];
    let mut label = Cow::Borrowed(&*function.label);
    if function.kind == FunctionKind::Address {
        let digits = function.label.trim_start_matches(['0', 'x']);
        label = if digits.is_empty() { "0".into() } else { format!("0x{digits}").into() };
    }
    if let Some(line) = node.line {
        label = format!("{label} {}", line_label(profile, line)).into();
    }
    if needs_module { format!("{label} [{}]", profile[function.module].name).into() } else { label }
}

/// A period of `event` with three digits and its unit, such as `1.23 s` or `45.6 M`.
pub fn cost(event: &Event, period: u64) -> String {
    let units =
        if event.counts_time { &["ns", "µs", "ms", "s"][..] } else { &["", "k", "M", "G", "T", "P"] };
    let (mut amount, mut step) = (period as f64, 0);
    while amount >= 999.5 && step + 1 < units.len() {
        (amount, step) = (amount / 1000.0, step + 1);
    }
    let decimals = if step == 0 { 0 } else { usize::from(amount < 99.95) + usize::from(amount < 9.995) };
    let unit = event
        .unit
        .as_deref()
        .map_or(Cow::Borrowed(""), |unit| if unit == "bytes" { "B".into() } else { printable(unit) });
    format!("{amount:.decimals$} {}{unit}", units[step]).trim_end().to_owned()
}

/// Seconds with six decimals, or nine.
pub fn seconds(nanoseconds: u64, is_exact: bool) -> String {
    let (whole, part) = (nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000);
    if is_exact { format!("{whole}.{part:09}") } else { format!("{whole}.{:06}", part / 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_round_as_exact_formatting_does() {
        for whole in [3_u32, 8, 160, 800, 4000, 9973] {
            for percent in (0..=whole).map(|part| 100.0 * f64::from(part) / f64::from(whole)) {
                let mut out = String::new();
                push_percent(&mut out, percent, 8);
                assert_eq!(out, format!("{percent:7.2}%"));
            }
        }
    }

    #[test]
    fn numbers_read_as_format_has_them() {
        for number in (0..64).flat_map(|bits| [0xfedc_ba98_7654_3210_u64 >> bits, (1 << bits) - 1]) {
            let mut out = String::new();
            push_hex(&mut out, number, 16);
            push_hex(&mut out, number, 0);
            push_decimal(&mut out, number.format_into(&mut NumBuffer::new()), 10, "|");
            push_zero_padded(&mut out, number, 6);
            assert_eq!(out, format!("{number:16x}{number:x}{number:10}|{:06}", number % 1_000_000));
        }
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}größe\u{202e}"), "a\\x1b[2J\\x0a\\x9bgröße\\u{202e}");
    }
}
