//! What one name may cost. A name that exceeds a limit stays mangled.
//!
//! Substitutions let a short name describe exponentially long text, and symbol tables are untrusted input.

use std::fmt;

/// The longest mangled name that is decoded, in bytes.
pub const MAX_MANGLED_LEN: usize = 16 * 1024;

/// The longest demangled text, in bytes.
pub const MAX_DEMANGLED_LEN: usize = 256 * 1024;

/// How deeply the parts of a name may nest. This fits a 2 MB stack even in an unoptimised build.
pub const MAX_DEPTH: u32 = 256;

/// How many parts of a name may be visited while it is printed. This bounds the time to tens of milliseconds,
/// also where the parts print nothing.
pub const MAX_STEPS: usize = 256 * 1024;

/// What is left of the limits while one name is printed.
pub(crate) struct Budget {
    depth: u32,
    steps: usize,
    max_out_len: usize,
}

impl Budget {
    pub(crate) fn new(out: &str) -> Self {
        Budget { depth: MAX_DEPTH, steps: MAX_STEPS, max_out_len: out.len() + MAX_DEMANGLED_LEN }
    }

    pub(crate) fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.checked_sub(steps)?;
        Some(())
    }

    pub(crate) fn step(&mut self) -> Option<()> {
        self.spend(1)
    }

    pub(crate) fn descend(&mut self, out: &str) -> Option<()> {
        self.depth = self.depth.checked_sub(1).filter(|_| self.has_room(out))?;
        self.step()
    }

    pub(crate) fn ascend(&mut self) {
        self.depth += 1;
    }

    pub(crate) fn has_room(&self, out: &str) -> bool {
        out.len() <= self.max_out_len
    }
}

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
