//! Sorts by address in linear time, and finds an address in a step or two. Code is spread evenly enough for that.

use std::ops::Range;

const ITEMS_PER_BUCKET: usize = 4;

/// Equal slices of the addresses that some sorted items have.
pub(crate) struct Buckets {
    lowest: u64,
    shift: u32,
    /// The position of each bucket's first item, and then the number of items.
    firsts: Vec<u32>,
}

impl Buckets {
    /// `items` in the order of their addresses. Those of one address keep their order.
    pub fn sort<T: Copy>(items: &[T], address: impl Fn(&T) -> u64) -> (Vec<T>, Self) {
        let lowest = items.iter().map(&address).min().unwrap_or(0);
        let width = items.iter().map(&address).max().unwrap_or(0) - lowest;
        let shift = (width / (items.len() / ITEMS_PER_BUCKET + 1) as u64).max(1).ilog2();
        let mut buckets = Self { lowest, shift, firsts: vec![0; (width >> shift) as usize + 2] };
        for item in items {
            let bucket = buckets.of(address(item));
            buckets.firsts[bucket] += 1;
        }
        // Filling each bucket from its end leaves its first position behind.
        buckets.firsts.iter_mut().fold(0, |before, count| {
            *count += before;
            *count
        });
        let mut sorted = items.to_vec();
        for item in items.iter().rev() {
            let bucket = buckets.of(address(item));
            buckets.firsts[bucket] -= 1;
            sorted[buckets.firsts[bucket] as usize] = *item;
        }
        for bounds in buckets.firsts.windows(2) {
            sorted[bounds[0] as usize..bounds[1] as usize].sort_by_key(&address);
        }
        (sorted, buckets)
    }

    #[inline]
    fn of(&self, address: u64) -> usize {
        (address.saturating_sub(self.lowest) >> self.shift).min(self.firsts.len() as u64 - 2) as usize
    }

    /// Some positions, such that all earlier items are below `address` and all later ones above it.
    #[inline]
    pub fn near(&self, address: u64) -> Range<usize> {
        let bucket = self.of(address);
        self.firsts[bucket] as usize..self.firsts[bucket + 1] as usize
    }
}

#[cfg(test)]
mod tests {
    use super::Buckets;

    #[test]
    fn sorting_and_finding_agree_with_the_standard_library() {
        let spread =
            |count: u64, mask: u64| (0..count).map(move |n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) & mask);
        for (count, mask) in
            [0, 1, 2, 5, 300].into_iter().flat_map(|n| [0, 0xf0, 0xffff, !0].map(|mask| (n, mask)))
        {
            let items: Vec<_> = spread(count, mask).zip(0..).collect();
            let (sorted, buckets) = Buckets::sort(&items, |item| item.0);
            let mut expected = items.clone();
            expected.sort_unstable();
            assert_eq!(sorted, expected);
            for address in spread(count + 50, mask).chain([0, 7, u64::MAX]) {
                let near = buckets.near(address);
                assert!(sorted[..near.start].iter().all(|item| item.0 < address));
                assert!(sorted[near.end..].iter().all(|item| item.0 > address));
            }
        }
    }
}
