//! Long vectors of one value.

use rayon::prelude::*;

/// `vec![value; count]` on all threads. The first write to fresh memory is slow, since the kernel clears it.
pub(crate) fn filled<T: Clone + Send>(value: T, count: usize) -> Vec<T> {
    rayon::iter::repeat_n(value, count).with_min_len((256 << 10) / size_of::<T>()).collect()
}
