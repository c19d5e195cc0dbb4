//! Addresses as text.

/// All 16 hexadecimal digits of `number`. Reports can have a hundred thousand addresses, and `format!` is slow.
#[inline]
pub fn hex_digits(number: u64) -> [u8; 16] {
    const ONES: u128 = u128::MAX / 0xff;
    let spread = |half: u32| {
        let pairs = (u64::from(half) | u64::from(half) << 16) & 0x0000_ffff_0000_ffff;
        let bytes = (pairs | pairs << 8) & 0x00ff_00ff_00ff_00ff;
        u128::from((bytes | bytes << 4) & 0x0f0f_0f0f_0f0f_0f0f)
    };
    let values = spread((number >> 32) as u32) << 64 | spread(number as u32);
    let letters = ((values + 6 * ONES) >> 4) & ONES;
    (values + u128::from(b'0') * ONES + u128::from(b'a' - b'0' - 10) * letters).to_be_bytes()
}
