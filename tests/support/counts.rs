//! Weights by name, which compare with literals: `assert_eq!(counts, [("main", 2)])`.

use std::collections::BTreeMap;

/// How many percentage points a share may be off in a program that spins for fixed CPU times.
const SAMPLING_NOISE: f64 = 10.0;

/// Equal names add up, and names of no weight are left out.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Counts(BTreeMap<String, u64>);

impl<Name: Into<String>> FromIterator<(Name, u64)> for Counts {
    fn from_iter<I: IntoIterator<Item = (Name, u64)>>(pairs: I) -> Self {
        let mut counts = BTreeMap::new();
        for (name, weight) in pairs.into_iter().filter(|&(_, weight)| weight > 0) {
            *counts.entry(name.into()).or_default() += weight;
        }
        Self(counts)
    }
}

impl<const N: usize> PartialEq<[(&str, u64); N]> for Counts {
    fn eq(&self, expected: &[(&str, u64); N]) -> bool {
        *self == expected.iter().copied().collect::<Self>()
    }
}

impl Counts {
    /// Reads the lines of the form `COUNT NAME`, and skips a report's rows and comments.
    pub fn from_folded(text: &str) -> Self {
        text.lines()
            .filter_map(|line| {
                let (count, name) = line.split_once(' ')?;
                Some((name.trim(), count.parse().ok()?))
            })
            .collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, &weight)| (name.as_str(), weight))
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// The weights in rising order, for when the names are not the point.
    pub fn weights(&self) -> Vec<u64> {
        let mut weights: Vec<u64> = self.0.values().copied().collect();
        weights.sort_unstable();
        weights
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    pub fn filter(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(name, _)| keep(name)).collect()
    }

    pub fn containing(&self, text: &str) -> Self {
        self.filter(|name| name.contains(text))
    }

    /// The weight of each stack's last frame.
    pub fn leaves(&self) -> Self {
        self.iter().map(|(stack, weight)| (stack.rsplit(';').next().unwrap(), weight)).collect()
    }

    /// Cuts each stack down to the part from `frame` to the leaf. Stacks without it stay whole.
    pub fn starting_at(&self, frame: &str) -> Self {
        self.iter()
            .map(|(stack, weight)| {
                let frames: Vec<&str> = stack.split(';').collect();
                (frames[frames.iter().position(|name| *name == frame).unwrap_or(0)..].join(";"), weight)
            })
            .collect()
    }

    /// Checks that each name is there and has about its percentage of the total.
    #[track_caller]
    pub fn assert_shares(&self, expected: &[(&str, u32)]) {
        for &(name, percent) in expected {
            self.assert_share_of(|candidate| candidate == name, percent);
        }
    }

    /// Checks that exactly one name has all of `parts` in it, and about this percentage of the total.
    #[track_caller]
    pub fn assert_one_with(&self, parts: &[&str], percent: u32) {
        let matches = |name: &str| parts.iter().all(|part| name.contains(part));
        assert_eq!(self.filter(matches).0.len(), 1, "expected one name with {parts:?} in {self:#?}");
        self.assert_share_of(matches, percent);
    }

    /// Checks that the matching names have about this percentage of the total between them.
    #[track_caller]
    pub fn assert_share_of(&self, matches: impl Fn(&str) -> bool, percent: u32) {
        let matching = self.filter(matches);
        let share = 100.0 * matching.total() as f64 / self.total() as f64;
        assert!(
            share > 0.0 && (share - f64::from(percent)).abs() <= SAMPLING_NOISE,
            "expected {percent}%, found {share:.1}% in {:?} of {self:#?}",
            matching.names(),
        );
    }
}
