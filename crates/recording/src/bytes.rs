//! Bounds-checked reading of integers and strings in a recording's byte order.

use std::borrow::Cow;

use linux_perf_data::Endianness;

/// The byte order of the machine that made a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByteOrder {
    /// Least significant byte first.
    #[default]
    Little,
    /// Most significant byte first.
    Big,
}

macro_rules! integers {
    ($($int:ident)*) => {
        impl ByteOrder {$(
            /// The integer at `offset`, if `bytes` reaches that far.
            #[inline(always)]
            pub fn $int(self, bytes: &[u8], offset: usize) -> Option<$int> {
                let raw = *bytes.get(offset..offset.wrapping_add(size_of::<$int>()))?.first_chunk()?;
                Some(match self {
                    Self::Little => $int::from_le_bytes(raw),
                    Self::Big => $int::from_be_bytes(raw),
                })
            }
        )*}

        impl Cursor<'_> {$(
            #[inline(always)]
            pub fn $int(&mut self) -> Option<$int> {
                self.order.$int(self.take(size_of::<$int>())?, 0)
            }
        )*}
    };
}
integers!(u16 u32 i32 u64);

impl ByteOrder {
    /// A word of one-bit C bit fields, with the first field in bit 0. Big-endian compilers fill from the top.
    pub(crate) fn bit_fields(self, word: u64) -> u64 {
        match self {
            Self::Little => word,
            Self::Big => word.reverse_bits(),
        }
    }

    /// The number in `count` bits of such a word, whose own bits a big-endian machine also stores highest first.
    pub(crate) fn bit_field(self, word: u64, first: u32, count: u32) -> u64 {
        match self {
            Self::Little => word >> first & ((1 << count) - 1),
            Self::Big => word << first >> (64 - count),
        }
    }
}

impl From<ByteOrder> for Endianness {
    fn from(order: ByteOrder) -> Self {
        match order {
            ByteOrder::Little => Self::LittleEndian,
            ByteOrder::Big => Self::BigEndian,
        }
    }
}

/// Reads fields one after another. Every read past the end gives `None`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
    pub order: ByteOrder,
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a [u8], order: ByteOrder) -> Self {
        Self { rest, order }
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    #[inline(always)]
    pub fn words(&mut self, count: u64) -> Option<Words<'a>> {
        let bytes = self.take(usize::try_from(count).ok()?.checked_mul(8)?)?;
        Some(Words { words: bytes.as_chunks().0, order: self.order })
    }

    /// A string of a feature section: a length, then that many bytes padded with NULs.
    pub fn string(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(text(self.take(length as usize)?).into_owned())
    }
}

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    std::ffi::CStr::from_bytes_until_nul(bytes)
        .map_or_else(|_| String::from_utf8_lossy(bytes), |text| text.to_string_lossy())
}

/// A borrowed array of 64-bit words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    pub(crate) order: ByteOrder,
}

impl<'a> Words<'a> {
    /// The number of words.
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The word at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<u64> {
        self.order.u64(self.words.get(index)?, 0)
    }

    /// The words in order.
    #[inline(always)]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + use<'a> {
        let order = self.order;
        self.words.iter().map(move |word| order.u64(word, 0).unwrap_or_default())
    }

    /// The bits that any word has.
    #[inline]
    pub(crate) fn any_bits(&self) -> u64 {
        let bits = self.words.iter().fold(0, |bits, &word| bits | u64::from_ne_bytes(word));
        self.order.u64(&bits.to_ne_bytes(), 0).unwrap_or_default()
    }

    /// Splits off the first `count` words.
    #[inline]
    pub fn take(&mut self, count: usize) -> Self {
        Self { words: self.words.split_off(..count).unwrap_or_default(), order: self.order }
    }
}
