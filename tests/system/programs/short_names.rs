//! `inlined::work` takes two thirds of the time, and `called::work` the rest.

use std::hint::black_box;

unsafe extern "C" {
    /// Microseconds of CPU time.
    safe fn clock() -> i64;
}

macro_rules! worker {
    ($module:ident, $inlining:ident, $milliseconds:expr) => {
        mod $module {
            #[inline($inlining)]
            pub fn work() {
                let end = crate::clock() + $milliseconds * 1000;
                while crate::clock() < end {
                    (0..400_000).for_each(|turn| _ = crate::black_box(turn));
                }
            }
        }
    };
}

worker!(inlined, always, 200);
worker!(called, never, 100);

fn main() {
    called::work();
    inlined::work();
}
