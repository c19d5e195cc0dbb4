//! Values that hold for a range of places, such as a function or the body of one.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::sites::SiteKey;

/// Holds a few functions, so that its list is short and the table of lists stays in the cache.
const BLOCK_BYTES: u64 = 2048;

/// The part of a block that a value holds for.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Span<T> {
    start: u16,
    length: u16,
    value: T,
}

/// By module and block.
#[derive(Default)]
pub(super) struct Spans<T: Copy>(HashMap<(u32, u64), SmallVec<Span<T>, 2>>);

impl<T: Copy> Spans<T> {
    #[inline]
    pub fn get(&self, key: SiteKey) -> Option<T> {
        let spans = self.0.get(&(key.module, key.offset / BLOCK_BYTES))?;
        let inside = (key.offset % BLOCK_BYTES) as u16;
        spans.iter().find(|span| inside.wrapping_sub(span.start) < span.length).map(|span| span.value)
    }

    /// Notes that `value` holds around `key`, as far as its block goes.
    ///
    /// `same` contains `at`, which is where `key` is. Both may be offsets, or both addresses.
    pub fn insert(&mut self, key: SiteKey, at: u64, same: Range<u64>, value: T) {
        let inside = key.offset % BLOCK_BYTES;
        let start = inside.saturating_sub(at - same.start);
        let end = inside.saturating_add(same.end - at).min(BLOCK_BYTES);
        let span = Span { start: start as u16, length: (end - start) as u16, value };
        self.0.entry((key.module, key.offset / BLOCK_BYTES)).or_default().push(span);
    }
}

#[cfg(test)]
mod tests {
    use super::{BLOCK_BYTES, SiteKey, Spans};

    #[test]
    fn a_value_holds_for_the_part_of_its_range_that_is_in_the_block() {
        const BIAS: u64 = 0x40_0123;
        let block = BLOCK_BYTES..2 * BLOCK_BYTES;
        let at = block.start + 100;
        for same in [at..at + 1, at - 7..at + 9, 0..at + 1, at..block.end, 5..1 << 40] {
            let mut spans = Spans::default();
            spans.insert(SiteKey::in_file(1, at), at + BIAS, same.start + BIAS..same.end + BIAS, 7);
            for offset in 0..3 * BLOCK_BYTES {
                let expected = (same.contains(&offset) && block.contains(&offset)).then_some(7);
                assert_eq!(spans.get(SiteKey::in_file(1, offset)), expected, "{offset} of {same:?}");
                assert_eq!(spans.get(SiteKey::in_file(2, offset)), None);
            }
        }
    }
}
