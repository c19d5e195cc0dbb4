//! Finds what holds an address.

use std::ops::Range;

/// Address ranges with a value each, sorted by their start.
pub(super) struct RangeIndex<T>(Vec<(gimli::Range, T)>);

impl<T: Copy + Ord> RangeIndex<T> {
    pub fn new(mut ranges: Vec<(gimli::Range, T)>) -> Self {
        // Linkers move the ranges of discarded code to 0 or 1.
        ranges.retain(|(range, _)| range.begin > 1 && range.begin < range.end);
        // Of equal ranges, the first one's code is what the linker kept.
        ranges.sort_unstable_by_key(|&(range, value)| (range.begin, value));
        ranges.dedup_by(|later, earlier| later.0.end <= earlier.0.end && later.0.begin == earlier.0.begin);
        Self(ranges)
    }

    pub fn get(&self, address: u64) -> Option<T> {
        let (range, value) = self.0[..self.0.partition_point(|(range, _)| range.begin <= address)].last()?;
        (address < range.end).then_some(*value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(gimli::Range, T)> {
        self.0.iter()
    }

    /// Whether [`Self::get`] finds nothing for any of `addresses`.
    pub fn leaves_out(&self, addresses: &Range<u64>) -> bool {
        let last = self.0[..self.0.partition_point(|(range, _)| range.begin < addresses.end)].last();
        last.is_none_or(|(range, _)| range.end <= addresses.start)
    }
}

#[cfg(test)]
mod tests {
    use super::RangeIndex;

    #[test]
    fn addresses_are_left_out_just_if_no_range_has_any() {
        let ranges = [10..12, 12..15, 18..19, 22..30];
        let entry = |it: &std::ops::Range<u64>| (gimli::Range { begin: it.start, end: it.end }, ());
        let index = RangeIndex::new(ranges.iter().map(entry).collect());
        for addresses in (0..34).flat_map(|start| (start + 1..35).map(move |end| start..end)) {
            let has_any = addresses.clone().any(|address| ranges.iter().any(|it| it.contains(&address)));
            assert_eq!(index.leaves_out(&addresses), !has_any, "{addresses:?}");
        }
    }
}
