//! A position in a mangled name.

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub(crate) text: &'a str,
    pub(crate) at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Cursor { text, at: 0 }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The next byte, or 0 at the end.
    pub(crate) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    pub(crate) fn peek_pair(&self) -> [u8; 2] {
        [self.peek(), self.text.as_bytes().get(self.at + 1).copied().unwrap_or(0)]
    }

    pub(crate) fn next(&mut self) -> Option<u8> {
        let byte = *self.text.as_bytes().get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    pub(crate) fn skip(&mut self, len: usize) {
        self.at += len;
    }

    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == byte;
        self.at += usize::from(is_next);
        is_next
    }

    pub(crate) fn eat_pair(&mut self, pair: &[u8; 2]) -> bool {
        let is_next = self.peek_pair() == *pair;
        self.at += 2 * usize::from(is_next);
        is_next
    }

    pub(crate) fn expect(&mut self, byte: u8) -> Option<()> {
        self.eat(byte).then_some(())
    }

    pub(crate) fn take(&mut self, len: usize) -> Option<&'a str> {
        let taken = self.text.get(self.at..self.at.checked_add(len)?)?;
        self.at += len;
        Some(taken)
    }

    pub(crate) fn take_while(&mut self, accepts: impl Fn(u8) -> bool) -> Option<&'a str> {
        self.take(self.text.as_bytes().get(self.at..)?.iter().take_while(|&&byte| accepts(byte)).count())
    }

    /// At least one decimal digit.
    pub(crate) fn decimal(&mut self) -> Option<u32> {
        let mut value = char::from(self.next()?).to_digit(10)?;
        while let Some(digit) = char::from(self.peek()).to_digit(10) {
            value = value.checked_mul(10)?.checked_add(digit)?;
            self.at += 1;
        }
        Some(value)
    }
}
