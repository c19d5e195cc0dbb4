//! Labels the commonest names, such as `_ZN4llvm3Foo3barE…`, without building a tree.

use crate::cursor::Cursor;

/// Fails on anything but nested identifiers and a final constructor or destructor.
pub(super) fn label(stem: &str, out: &mut String) -> Option<()> {
    let mut input = Cursor::new(stem.strip_prefix("_ZN")?);
    input.eat(b'K');
    let mut last = identifier(&mut input)?;
    out.push_str(last);
    while !input.eat(b'E') {
        match input.peek_pair() {
            [b'C', b'1'..=b'4'] => input.skip(2),
            [b'D', b'0'..=b'4'] => {
                input.skip(2);
                out.extend(["::~", last]);
                return input.expect(b'E');
            }
            _ => last = identifier(&mut input)?,
        }
        out.push_str("::");
        out.push_str(last);
    }
    Some(())
}

/// A length and that many bytes.
pub(super) fn identifier<'a>(input: &mut Cursor<'a>) -> Option<&'a str> {
    let len = input.decimal().filter(|&len| len > 0)?;
    let identifier = input.take(len as usize)?;
    Some(if identifier.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { identifier })
}
