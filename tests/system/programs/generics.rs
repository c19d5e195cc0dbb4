//! `convert::<u8>` takes half of the time, `convert::<u64>` and each of two closures a sixth.

use std::hint::black_box;

unsafe extern "C" {
    /// Microseconds of CPU time.
    safe fn clock() -> i64;
}

macro_rules! spin {
    ($milliseconds:expr) => {{
        let end = clock() + $milliseconds * 1000;
        while clock() < end {
            for turn in 0..400_000 {
                black_box(turn);
            }
        }
    }};
}

#[inline(never)]
fn convert<T>(value: T, milliseconds: i64) {
    black_box(value);
    spin!(milliseconds);
}

#[inline(never)]
fn call(action: &dyn Fn()) {
    black_box(action)();
}

fn main() {
    convert(1_u8, 240);
    convert(1_u64, 80);
    call(&|| spin!(80));
    call(&|| spin!(81));
    black_box(());
}
