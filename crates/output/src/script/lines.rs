//! The text of the frames that a thread printed lately. Most frames are printed by copying it.

use perfread_profile::{SiteId, TraceFrame};
use smallvec::SmallVec;

use crate::text::push_hex;

pub(super) const ADDRESS_WIDTH: usize = 16;
const SLOTS: usize = 1 << 13;

/// The line of each frame of a site, innermost first.
#[derive(Clone, Default)]
pub(super) struct Lines {
    /// The site, and whether it is met as a recorded return address.
    key: Option<(SiteId, bool)>,
    /// The run-time address that they start with. Another process may have the site elsewhere.
    address: u64,
    text: String,
    ends: SmallVec<u32, 4>,
}

impl Lines {
    /// Adds a line, of which `write` gives what follows the address.
    pub fn add(&mut self, write: impl FnOnce(&mut String)) {
        push_address(&mut self.text, self.address);
        write(&mut self.text);
        self.ends.push(self.text.len() as u32);
    }

    #[inline]
    pub fn push_all(&self, out: &mut String, address: u64) {
        match address == self.address {
            true => out.push_str(&self.text),
            false => (0..self.ends.len()).for_each(|at| self.push(out, at, address)),
        }
    }

    #[inline]
    pub fn push(&self, out: &mut String, at: usize, address: u64) {
        push_address(out, address);
        out.push_str(self.after_address(at));
    }

    #[inline]
    pub fn after_address(&self, at: usize) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before] as usize);
        &self.text[start + 1 + ADDRESS_WIDTH..self.ends[at] as usize]
    }
}

#[inline]
fn push_address(out: &mut String, address: u64) {
    out.push('\t');
    push_hex(out, address, ADDRESS_WIDTH);
}

/// It has a fixed size, since junk in stacks can make a site of every other frame.
pub(super) struct RecentLines(Vec<Lines>);

impl Default for RecentLines {
    fn default() -> Self {
        Self(vec![Lines::default(); SLOTS])
    }
}

/// Sites are numbered as they are met, so the hot ones lie close together.
#[inline]
fn slot(frame: &TraceFrame) -> usize {
    (frame.site.index() + usize::from(frame.is_past) * SLOTS / 2) % SLOTS
}

impl RecentLines {
    /// Takes the cache misses for the lines of many frames at once.
    pub fn load<'t>(&self, frames: impl Iterator<Item = &'t TraceFrame>) {
        let first_bytes = frames.filter_map(|frame| self.0[slot(frame)].text.bytes().next());
        std::hint::black_box(first_bytes.max());
    }

    /// The lines of a frame's site. `fill` adds them if they are not known.
    #[inline]
    pub fn get(&mut self, frame: &TraceFrame, fill: impl FnOnce(&mut Lines)) -> &Lines {
        let lines = &mut self.0[slot(frame)];
        if lines.key != Some((frame.site, frame.is_past)) {
            (lines.key, lines.address) = (Some((frame.site, frame.is_past)), frame.address);
            lines.text.clear();
            lines.ends.clear();
            fill(lines);
        }
        lines
    }
}
