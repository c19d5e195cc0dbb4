//! The allocator, and when it gets memory.

/// Names and graphs are many small allocations on all threads, which glibc's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Less than any large recording needs.
const PREPARED_BYTES: usize = 32 << 20;
const PAGE_BYTES: usize = 4 << 10;

/// Has the kernel clear memory on a second thread, which would otherwise wait for a recording's first round.
pub fn prepare() {
    if rayon::current_num_threads() > 1 {
        rayon::spawn(|| {
            let mut memory = Vec::<u8>::with_capacity(PREPARED_BYTES);
            memory.spare_capacity_mut().iter_mut().step_by(PAGE_BYTES).for_each(|byte| _ = byte.write(0));
            std::hint::black_box(memory);
        });
    }
}
