//! Lists that people write, with an item on each line.

/// The items, whatever the line ends, without blank lines or a byte order mark.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    lines.map(str::trim).filter(|line| !line.is_empty())
}
