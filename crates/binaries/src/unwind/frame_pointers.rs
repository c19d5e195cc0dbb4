//! Which functions keep a frame pointer. Unwind entries do not always say so: Go's never do, and OCaml's need not.

use std::ops::Range;

use super::{Architecture, Rule, Step};
use crate::binary::Binary;

/// `push %rbp; mov %rsp, %rbp`, and how far into a function it is looked for.
const X86_64_PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
const PROLOGUE_REACH: u64 = 32;

/// C code that is linked into a Go program has no package in its names.
fn is_in_package(name: Option<&str>) -> bool {
    name.is_none_or(|name| name.contains('.'))
}

impl Binary<'_> {
    fn has_prologue(&self, range: &Range<u64>, architecture: Architecture) -> bool {
        let start = self.bytes(range.start..range.end.min(range.start.saturating_add(PROLOGUE_REACH)));
        architecture == Architecture::X86_64
            && start.is_some_and(|start| start.windows(4).any(|bytes| bytes == X86_64_PROLOGUE))
    }

    /// Whether the function at `address`, with this `label` if any, keeps a frame pointer that its rules leave out.
    pub fn hides_frame_pointer(&self, address: u64, label: Option<&str>, architecture: Architecture) -> bool {
        // Only Go's labels and OCaml's have dots. Reading other code would cost memory for nothing.
        let may_hide = is_in_package(label) && (self.is_go || label.is_some());
        may_hide
            && self
                .unwind_range(address)
                .is_some_and(|range| self.is_go || self.has_prologue(&range, architecture))
    }

    /// `None` for a function that makes no frame, and so leaves its caller's frame pointer alone.
    pub(crate) fn keeps_frame_pointer(
        &self,
        range: &Range<u64>,
        rules: &[Rule],
        architecture: Architecture,
    ) -> Option<bool> {
        let steps =
            || rules.iter().filter_map(|rule| if let Rule::Step(step) = rule { Some(step) } else { None });
        // On AArch64, gcc goes on counting from the stack pointer after it has made a frame record.
        let has_record = |step: &Step| {
            let is_pair = step.frame_pointer_at != 0
                && step.frame_pointer_at.checked_add(8) == Some(step.return_address_at);
            is_pair && (step.from_frame_pointer || !architecture.frame_record_ends_frame())
        };
        let has_frame = |step: &Step| match architecture.link_register() {
            Some(_) => step.return_address_at != 0,
            None => step.cfa_offset > 8,
        };
        let is_go = || self.is_go && is_in_package(self.symbol_at(range.start).map(|it| it.names[0].text));
        if steps().any(has_record) || self.has_prologue(range, architecture) || is_go() {
            Some(true)
        } else {
            steps().any(has_frame).then_some(false)
        }
    }
}
