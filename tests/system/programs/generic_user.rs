//! `spin::<u8>` takes two thirds of the time, half of it in each crate, and `spin::<u64>` a third.

fn main() {
    shared_generic::in_library();
    shared_generic::spin(1_u8);
    shared_generic::spin(1_u64);
}
