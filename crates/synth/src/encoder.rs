//! Integers and strings to bytes.

/// The byte order of the machine that a file pretends to come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

#[derive(Default)]
pub(crate) struct Encoder {
    order: ByteOrder,
    pub bytes: Vec<u8>,
}

impl Encoder {
    pub fn new(order: ByteOrder) -> Self {
        Self { order, bytes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    fn integer<const SIZE: usize>(&mut self, mut little_endian: [u8; SIZE]) -> &mut Self {
        if self.order == ByteOrder::Big {
            little_endian.reverse();
        }
        self.raw(&little_endian)
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.integer(value.to_le_bytes())
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.integer(value.to_le_bytes())
    }

    pub fn u64(&mut self, value: u64) -> &mut Self {
        self.integer(value.to_le_bytes())
    }

    pub fn u64s(&mut self, values: &[u64]) -> &mut Self {
        values.iter().fold(self, |out, &value| out.u64(value))
    }

    /// A word of one-bit C fields, which big-endian compilers lay out from the other end.
    pub fn bit_fields(&mut self, bits: u64) -> &mut Self {
        self.u64(if self.order == ByteOrder::Big { bits.reverse_bits() } else { bits })
    }

    /// `bytes`, then zeros up to `size`.
    pub fn padded(&mut self, bytes: &[u8], size: usize) -> &mut Self {
        assert!(bytes.len() <= size, "{} bytes do not fit a field of {size}", bytes.len());
        let end = self.len() + size;
        self.raw(bytes).bytes.resize(end, 0);
        self
    }

    /// A string with its terminator, padded to whole words.
    pub fn c_string(&mut self, text: &str) -> &mut Self {
        self.padded(text.as_bytes(), (text.len() + 1).next_multiple_of(8))
    }

    /// A string as feature sections hold it: its padded size comes first.
    pub fn sized_string(&mut self, text: &str) -> &mut Self {
        let size = (text.len() + 1).next_multiple_of(64);
        self.u32(size as u32).padded(text.as_bytes(), size)
    }

    /// A `perf_event_header` and whatever `body` writes.
    pub fn record(&mut self, kind: u32, misc: u16, body: impl FnOnce(&mut Self)) {
        let start = self.len();
        self.u32(kind).u16(misc).u16(0);
        body(self);
        let size = u16::try_from(self.len() - start).expect("a record holds under 64 KiB");
        let size = if self.order == ByteOrder::Big { size.to_be_bytes() } else { size.to_le_bytes() };
        self.bytes[start + 6..start + 8].copy_from_slice(&size);
    }
}
