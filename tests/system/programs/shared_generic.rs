//! A library that compiles its own copy of `spin::<u8>`, as does its user.

unsafe extern "C" {
    /// Microseconds of CPU time.
    safe fn clock() -> i64;
}

#[inline]
pub fn spin<T>(value: T) {
    let end = clock() + 100_000;
    while clock() < end {
        for _ in 0..400_000 {
            std::hint::black_box(&value);
        }
    }
}

#[inline(never)]
pub fn in_library() {
    spin(1_u8);
}
