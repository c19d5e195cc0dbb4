//! A query's filters as flags, for the status line and for the command line that gives the same view.

use std::ops::RangeInclusive;

use perfread_output::text::seconds;
use perfread_profile::{Pattern, Query};
use unicode_width::UnicodeWidthStr;

fn joined<T>(items: &[T], separator: &str, text: impl Fn(&T) -> String) -> Option<String> {
    (!items.is_empty()).then(|| items.iter().map(text).collect::<Vec<_>>().join(separator))
}

fn time_range(range: &RangeInclusive<u64>) -> String {
    let time = |time: u64| seconds(time, true).trim_end_matches('0').trim_end_matches('.').to_owned();
    format!(
        "{},{}",
        time(*range.start()),
        if *range.end() == u64::MAX { String::new() } else { time(*range.end()) }
    )
}

fn cpu_range(range: &RangeInclusive<u32>) -> String {
    let (first, last) = (range.start(), range.end());
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

/// The flags and their values. Filters of rows are left out unless `with_rows` is set.
pub fn flags(query: &Query, with_rows: bool) -> Vec<(&'static str, String)> {
    let (selection, transforms, rows) = (&query.selection, &query.transforms, &query.rows);
    let lists = [
        ("--tid", joined(&selection.tids, ",", i32::to_string)),
        ("--pid", joined(&selection.pids, ",", i32::to_string)),
        ("--comms", joined(&selection.comms, ",", String::clone)),
        ("--cpu", joined(&selection.cpus, ",", cpu_range)),
        ("--time", joined(&selection.times, " ", time_range)),
        ("--dsos", joined(&rows.modules, ",", String::clone).filter(|_| with_rows)),
        ("--symbols", joined(&rows.symbols, ",", String::clone).filter(|_| with_rows)),
        ("--symbol-filter", rows.substring.clone().filter(|_| with_rows)),
    ];
    let patterns: [(_, &[Pattern]); 5] = [
        ("--focus", &transforms.focus),
        ("--ignore", &transforms.ignore),
        ("--hide", &transforms.hide),
        ("--root", transforms.root.as_slice()),
        ("--ignore-callees", transforms.ignore_callees.as_slice()),
    ];
    let patterns =
        patterns.into_iter().flat_map(|(flag, all)| all.iter().map(move |it| (flag, it.to_string())));
    lists.into_iter().filter_map(|(flag, value)| Some((flag, value?))).chain(patterns).collect()
}

/// The parts of `wanted` that are within `limits`. No limits allow everything.
pub fn overlap(wanted: &[RangeInclusive<u64>], limits: &[RangeInclusive<u64>]) -> Vec<RangeInclusive<u64>> {
    let everything = 0..=u64::MAX;
    let limits = if limits.is_empty() { std::slice::from_ref(&everything) } else { limits };
    let pairs = wanted.iter().flat_map(|range| limits.iter().map(move |limit| (range, limit)));
    pairs
        .map(|(a, b)| *a.start().max(b.start())..=*a.end().min(b.end()))
        .filter(|part| !part.is_empty())
        .collect()
}

/// `text` as one word for a shell.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), String::from)
}

/// `command` in lines of at most `width` cells where its words allow, which a shell reads as one.
pub fn continued(command: &str, width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in shlex::Shlex::new(command).map(|word| quoted(&word)) {
        match lines.last_mut() {
            Some(line) if line.width() + word.width() + 3 <= width => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    lines.join(" \\\n")
}

/// A pattern that matches just this label.
pub fn exactly(label: &str) -> Option<Pattern> {
    regex::Regex::new(&format!("^{}$", regex::escape(label))).ok()
}
