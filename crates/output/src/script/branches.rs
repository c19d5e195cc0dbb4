//! The branch stack of a sample.

use perfread_profile::{Profile, TraceFrame};

use super::{Field, Script};
use crate::text::{printable, push};

impl Script {
    pub(super) fn push_branches(
        &self,
        out: &mut String,
        profile: &Profile,
        branches: &[(TraceFrame, TraceFrame, u64)],
    ) {
        let by_address = self.has(Field::Brstack);
        for &(from, to, flags) in branches {
            out.push_str(if by_address { " " } else { "" });
            for end in [from, to] {
                match by_address {
                    true => push(out, format_args!("{:#x}", end.address)),
                    false => Self::push_symbol(out, profile, end.site, 0, Some(0)),
                }
                if self.has(Field::Dso) {
                    out.extend([" (", &printable(&profile[profile[end.site].module].path), ")"]);
                }
                out.push('/');
            }
            push_branch_flags(out, flags);
        }
    }
}

/// Prediction, transaction, abort, cycles, type and speculation, as perf spells them.
fn push_branch_flags(out: &mut String, flags: u64) {
    const TYPES: [&str; 15] = [
        "",
        "COND",
        "UNCOND",
        "IND",
        "CALL",
        "IND_CALL",
        "RET",
        "SYSCALL",
        "SYSRET",
        "COND_CALL",
        "COND_RET",
        "ERET",
        "IRQ",
        "SERROR",
        "NO_TX",
    ];
    const SPECULATION: [&str; 4] = ["-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"];
    let bits = |first: u32, count: u32| (flags >> first) as usize & ((1 << count) - 1);
    let guess = ["-", "M", "P", "M"][bits(0, 2)];
    let (transaction, abort) = (["-", "X"][bits(2, 1)], ["-", "A"][bits(3, 1)]);
    let (cycles, kind) = (bits(4, 16), TYPES.get(bits(20, 4)).unwrap_or(&""));
    push(out, format_args!("{guess}/{transaction}/{abort}/{cycles}/{kind}/{} ", SPECULATION[bits(24, 2)]));
}
