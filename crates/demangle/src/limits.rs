//! What one name may cost. A name that exceeds a limit stays mangled.
//!
//! Substitutions let a short name describe exponentially long text, and symbol tables are untrusted input.

use std::fmt;

/// The longest mangled name that is decoded, in bytes.
pub const MAX_MANGLED_LEN: usize = 16 * 1024;

/// The longest demangled text, in bytes.
pub const MAX_DEMANGLED_LEN: usize = 256 * 1024;

/// How deeply the parts of a C++ name may nest. Rust names have rustc-demangle's limit of 500.
pub const MAX_DEPTH: u32 = 128;

/// A writer that fails once it has taken [`MAX_DEMANGLED_LEN`] bytes.
pub(crate) struct Bounded<'a> {
    out: &'a mut String,
    room: usize,
}

impl<'a> Bounded<'a> {
    pub(crate) fn new(out: &'a mut String) -> Self {
        Bounded { out, room: MAX_DEMANGLED_LEN }
    }
}

impl fmt::Write for Bounded<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.room = self.room.checked_sub(text.len()).ok_or(fmt::Error)?;
        self.out.push_str(text);
        Ok(())
    }
}
