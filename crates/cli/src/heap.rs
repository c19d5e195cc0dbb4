//! The allocator: mimalloc, with tables of middling size packed side by side.
//!
//! Names and graphs are many small allocations on all threads, which mimalloc is quick at. But it keeps pages apart
//! by size and thread, and with huge pages all their free room is resident. That doubled the memory.

use std::alloc::{GlobalAlloc, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mimalloc::MiMalloc;
use talc::base::Talc;
use talc::base::binning::DefaultBinning;
use talc::source::GlobalAllocSource;

/// Smaller ones are too frequent to share a lock. Larger ones should go back to the system when they are freed.
const PACKED_SIZES: Range<usize> = 8 << 10..16 << 20;
const BLOCK_BYTES: usize = 64 << 20;

type Packer = Talc<GlobalAllocSource<MiMalloc>, DefaultBinning>;

struct Heap(Mutex<Packer>);

#[global_allocator]
static HEAP: Heap = Heap(Mutex::new(Talc::new(GlobalAllocSource::with_block_size(MiMalloc, BLOCK_BYTES))));

impl Heap {
    fn packer(&self) -> MutexGuard<'_, Packer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[inline]
fn is_packed(size: usize) -> bool {
    PACKED_SIZES.contains(&size)
}

// SAFETY: a block's size alone says which of the two allocators has it, and callers give that size with every
// call. Each allocator gets the arguments that its own contract asks for, which is that of `GlobalAlloc`.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match is_packed(layout.size()) {
            true => unsafe { self.packer().allocate(layout) }.map_or(ptr::null_mut(), NonNull::as_ptr),
            false => unsafe { MiMalloc.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if !is_packed(layout.size()) {
            return unsafe { MiMalloc.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match is_packed(layout.size()) {
            true => unsafe { self.packer().deallocate(block, layout) },
            false => unsafe { MiMalloc.dealloc(block, layout) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_packed(layout.size()), is_packed(size)) {
            (false, false) => unsafe { MiMalloc.realloc(block, layout, size) },
            (true, true) if unsafe { self.packer().try_realloc_in_place(block, layout, size) } => block,
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PACKED_SIZES;

    /// Sizes on both sides of each border between the allocators.
    const SIZES: [usize; 6] =
        [1, PACKED_SIZES.start - 1, PACKED_SIZES.start, 1 << 20, PACKED_SIZES.end - 1, PACKED_SIZES.end];

    #[test]
    fn a_block_keeps_its_bytes_from_any_size_to_any_other() {
        let pattern: Vec<u8> = (1..=251).collect::<Vec<_>>().repeat(PACKED_SIZES.end / 251 + 1);
        for (from, to) in SIZES.into_iter().flat_map(|from| SIZES.map(|to| (from, to))) {
            let mut block = pattern[..from].to_vec();
            block.truncate(to);
            block.reserve_exact(to - block.len());
            block.shrink_to(to);
            assert_eq!(block.capacity(), to);
            assert!(block == pattern[..from.min(to)], "from {from} to {to}");
        }
    }

    #[test]
    fn a_zeroed_block_has_nothing_of_an_earlier_one() {
        for size in SIZES {
            drop(std::hint::black_box(vec![0xff_u8; size]));
            assert!(!std::hint::black_box(vec![0_u8; size]).contains(&0xff), "{size}");
        }
    }
}
