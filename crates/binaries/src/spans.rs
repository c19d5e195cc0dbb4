//! Sets of addresses.

use std::ops::Range;

/// The same addresses as sorted, disjoint spans.
pub(crate) fn joined(mut spans: Vec<Range<u64>>) -> Vec<Range<u64>> {
    spans.retain(|span| !span.is_empty());
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

/// Sorted, disjoint ranges.
#[derive(Clone, Default)]
pub(crate) struct Spans(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        Self(joined(ranges.into_iter().collect()))
    }
}

impl Spans {
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    pub fn size(&self) -> u64 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    fn ending_after(&self, address: u64) -> &[Range<u64>] {
        &self.0[self.0.partition_point(|range| range.end <= address)..]
    }

    pub fn contains(&self, address: u64) -> bool {
        self.ending_after(address).first().is_some_and(|range| range.start <= address)
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Vec::new();
        for Range { mut start, end } in self.iter() {
            for hole in other.ending_after(start).iter().take_while(|hole| hole.start < end) {
                rest.push(start..hole.start);
                start = hole.end;
            }
            rest.push(start..end);
        }
        rest.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Spans;

    #[test]
    fn every_pair_of_small_sets_agrees_with_bit_masks() {
        // Each address is given twice, as overlapping descriptions of code do.
        let spans = |mask: u64| -> Spans {
            (0..12).map(|at| at % 6).filter(|at| mask >> at & 1 == 1).map(|at| at..at + 1).collect()
        };
        for (left, right) in (0..64).flat_map(|left| (0..64).map(move |right| (left, right))) {
            let (rest, expected) = (spans(left).without(&spans(right)), left & !right);
            assert_eq!(rest.size(), u64::from(expected.count_ones()));
            assert!((0..7).all(|at| rest.contains(at) == (expected >> at & 1 == 1)));
        }
    }
}
