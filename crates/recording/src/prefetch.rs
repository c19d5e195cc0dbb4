//! Asks the CPU for memory before it is needed. Reading a recording is bound by memory latency otherwise.

const CACHE_LINE: usize = 64;

/// Starts loading the part of `bytes[start..start + length]` that exists. It is read once, so it is asked
/// for in a way that evicts no tables.
#[inline(always)]
pub fn prefetch(bytes: &[u8], start: usize, length: usize) {
    if length == 1 {
        return bytes.get(start).into_iter().for_each(prefetch_line);
    }
    let from = bytes.get(start..).unwrap_or_default();
    from[..length.min(from.len())].iter().step_by(CACHE_LINE).for_each(prefetch_line);
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
#[allow(unsafe_code)]
fn prefetch_line(byte: &u8) {
    use std::arch::x86_64::{_MM_HINT_NTA, _mm_prefetch};
    // SAFETY: a prefetch has no effect on the program's state, and every x86-64 CPU has SSE.
    unsafe { _mm_prefetch::<_MM_HINT_NTA>(std::ptr::from_ref(byte).cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: &u8) {}
