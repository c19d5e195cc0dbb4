//! The lines of kallsyms and of perf maps, which start with hexadecimal numbers.

/// The lines of a text file that are not blank, trimmed.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.trim_prefix("\u{feff}".as_bytes());
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    let lines = ends.scan(0, |start, end| Some(text[std::mem::replace(start, end + 1)..end].trim_ascii()));
    lines.filter(|line| !line.is_empty())
}

/// The hexadecimal number that starts `line`, and what follows the blanks after it.
#[inline(always)]
pub(crate) fn leading_hex(line: &[u8]) -> Option<(u64, &[u8])> {
    if let Some((&high, rest)) = line.split_first_chunk()
        && let Some((&low, [b' ', rest @ ..])) = rest.split_first_chunk()
        && let Some((high, low)) = eight_digits(high).zip(eight_digits(low))
    {
        return Some((high << 32 | low, rest.trim_ascii_start()));
    }
    any_leading_hex(line)
}

fn any_leading_hex(line: &[u8]) -> Option<(u64, &[u8])> {
    let line = line.strip_prefix(b"0x").or_else(|| line.strip_prefix(b"0X")).unwrap_or(line);
    let (digits, rest) = line.split_at(memchr::memchr2(b' ', b'\t', line)?);
    Some((u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?, rest.trim_ascii_start()))
}

/// Half of a number as the kernel prints it, on over 100,000 lines. All digits are taken at once.
#[inline(always)]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::MAX / 0xff;
    let text = u64::from_be_bytes(text);
    let values = ((text & (0xf * ONES)) + 9 * ((text >> 6) & ONES)) & (0xf * ONES);
    let letters = ((values + 6 * ONES) >> 4) & ONES;
    let spelled = values + u64::from(b'0') * ONES + u64::from(b'a' - b'0' - 10) * letters;
    let bytes = (values | values >> 4) & 0x00ff_00ff_00ff_00ff;
    let pairs = (bytes | bytes >> 8) & 0x0000_ffff_0000_ffff;
    (spelled == text).then_some((pairs | pairs >> 16) & 0xffff_ffff)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_with_any_byte_in_any_place_reads_as_the_standard_library_has_it() {
        for (place, byte) in (1..16).flat_map(|place| (b'!'..=u8::MAX).map(move |byte| (place, byte))) {
            let mut line = *b"f123456789abcde0 T name";
            line[place] = byte;
            let expected =
                str::from_utf8(&line[..16]).ok().and_then(|text| u64::from_str_radix(text, 16).ok());
            assert_eq!(super::leading_hex(&line), expected.map(|number| (number, &b"T name"[..])));
        }
    }
}
