//! The small languages of flag values: lists, ranges, times and percentages.

use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result};
use perfread_profile::Pattern;
use regex::Regex;

use super::usage;
use crate::lists;

const NANOSECONDS: u64 = 1_000_000_000;

pub fn pattern(text: &str) -> Result<Pattern, regex::Error> {
    Regex::new(text)
}

pub fn uses_colour(choice: clap::ColorChoice, is_terminal: bool) -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    choice == clap::ColorChoice::Always || (choice == clap::ColorChoice::Auto && is_terminal && !is_refused)
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("give a percentage from 0 to 100")
}

pub fn range<T: FromStr + PartialOrd>(text: &str) -> Result<RangeInclusive<T>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.trim().parse().ok().zip(last.trim().parse().ok()).map(|(first, last)| first..=last);
    range.filter(|range| !range.is_empty()).ok_or("give a number, or a range such as 0-3")
}

/// A duration such as `100ms`, in nanoseconds.
pub fn duration(text: &str) -> Result<u64, &'static str> {
    let units = [("ns", 1), ("us", 1_000), ("ms", 1_000_000), ("s", NANOSECONDS), ("", 1)];
    let parsed = units
        .iter()
        .find_map(|(unit, scale)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(*scale));
    parsed.filter(|&duration| duration > 0).ok_or("give a duration such as 100ms, in s, ms, us or ns")
}

/// The items of comma-separated lists. An item `file://PATH` stands for the lines of that file.
///
/// Names hold commas too, so a comma inside brackets separates nothing.
pub fn names(lists: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for list in lists {
        let mut depth = 0_i32;
        let items = list.split(|letter| {
            depth = (depth + i32::from("(<[".contains(letter)) - i32::from(")>]".contains(letter))).max(0);
            letter == ',' && depth == 0
        });
        for item in items.map(str::trim).filter(|item| !item.is_empty()) {
            let Some(path) = item.strip_prefix("file://") else {
                names.push(item.to_owned());
                continue;
            };
            let text = std::fs::read_to_string(path).with_context(|| {
                format!("{path}: cannot read the list of names, which must be UTF-8 text")
            })?;
            let before = names.len();
            names.extend(lists::items(&text).map(String::from));
            anyhow::ensure!(
                names.len() > before,
                "{path}: the list of names is empty; put one name on each line"
            );
        }
    }
    Ok(names)
}

/// Seconds with up to nine decimals, exactly.
fn seconds(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction: u64 = format!("{fraction:0<9}").parse().ok().filter(|_| fraction.len() <= 9)?;
    whole.parse::<u64>().ok()?.checked_mul(NANOSECONDS)?.checked_add(fraction)
}

/// perf's `--time`: `START,STOP` in seconds, several with spaces between; or `10%-20%` and `10%/2`, with commas.
/// `span` has the times of the first and the last sample.
pub fn time_ranges(text: &str, span: Option<(u64, u64)>) -> Result<Vec<RangeInclusive<u64>>> {
    let in_seconds = |range: &str| {
        let (start, stop) = range.split_once(',').unwrap_or((range, ""));
        let or = |text: &str, open| if text.is_empty() { Some(open) } else { seconds(text) };
        Some(or(start, 0)?..=or(stop, u64::MAX)?)
    };
    let ranges: Option<Vec<_>> = if text.contains('%') {
        let (first, last) = span
            .context("the recording does not say when its samples start and end; give --time in seconds")?;
        let at = |percent: f64| {
            first.saturating_add((last.saturating_sub(first) as f64 * percent / 100.0).round() as u64)
        };
        let in_percent = |range: &str| {
            let (start, stop) = match (range.split_once('-'), range.split_once('/').unwrap_or((range, "1"))) {
                (Some((start, stop)), _) => (percent(start).ok()?, percent(stop).ok()?),
                (None, (size, number)) => {
                    let (size, number) =
                        (percent(size).ok()?, f64::from(number.parse::<u32>().ok()?.checked_sub(1)?));
                    (size * number, size * (number + 1.0))
                }
            };
            // Neighbouring slices share no sample.
            (stop <= 100.0 && start < stop).then(|| {
                at(start)..=if stop == 100.0 { last } else { at(stop).saturating_sub(1).max(at(start)) }
            })
        };
        text.split(',').map(str::trim).map(in_percent).collect()
    } else {
        text.split_whitespace().map(in_seconds).collect()
    };
    let ranges = ranges.filter(|ranges| !ranges.is_empty() && ranges.iter().all(|range| !range.is_empty()));
    Ok(ranges.ok_or_else(|| {
        usage(format!("--time {text}: give START,STOP in seconds, or percentages such as 10%-20% or 10%/2"))
    })?)
}
