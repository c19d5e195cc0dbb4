//! What unwinding must know of an instruction set. Supporting another one starts here.

use gimli::{AArch64, CfaRule, Register, RegisterRule, X86_64};

use super::rule::{Row, Step};

/// `mov x8, #__NR_rt_sigreturn; svc #0`
const AARCH64_SIGRETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
/// That, and x86-64's `mov $__NR_rt_sigreturn, %rax; syscall`.
pub(crate) const SIGRETURN_CODE: [&[u8]; 2] =
    [&AARCH64_SIGRETURN, &[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05]];
/// Where `uc_mcontext.regs` lies in the kernel's `rt_sigframe`.
const AARCH64_SAVED_REGISTERS: i64 = 312;
const AARCH64_PC: Register = Register(32);

/// An architecture whose stack copies can be unwound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    /// From what `uname -m` prints.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "x86_64" | "amd64" => Some(Self::X86_64),
            "aarch64" | "arm64" => Some(Self::Aarch64),
            _ => None,
        }
    }

    /// From the registers that `perf record --call-graph dwarf` asks for, in a file without a header.
    pub fn sampling(registers: u64) -> Option<Self> {
        match registers {
            0xff_0fff => Some(Self::X86_64),
            0x1_ffff_ffff | 0x4001_ffff_ffff => Some(Self::Aarch64),
            _ => None,
        }
    }

    /// The stack pointer.
    pub fn stack_pointer(self) -> Register {
        match self {
            Self::X86_64 => X86_64::RSP,
            Self::Aarch64 => AArch64::SP,
        }
    }

    /// The frame pointer.
    pub fn frame_pointer(self) -> Register {
        match self {
            Self::X86_64 => X86_64::RBP,
            Self::Aarch64 => AArch64::X29,
        }
    }

    /// The program counter.
    pub fn program_counter(self) -> Register {
        match self {
            Self::X86_64 => X86_64::RA,
            Self::Aarch64 => AARCH64_PC,
        }
    }

    /// The register in which a call leaves the return address, if there is one.
    pub fn link_register(self) -> Option<Register> {
        (self == Self::Aarch64).then_some(AArch64::X30)
    }

    /// Whether return addresses may carry a signature in their upper bits.
    pub fn signs_return_addresses(self) -> bool {
        self == Self::Aarch64
    }

    /// Whether the frame record is the top of a frame, so that it gives the caller's stack pointer.
    pub fn frame_record_ends_frame(self) -> bool {
        self == Self::X86_64
    }

    /// The number that the kernel's `perf_regs.h` gives a DWARF register.
    #[inline]
    pub fn perf_number(self, register: Register) -> Option<u8> {
        const X86_64_NUMBERS: [u8; 17] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8];
        match self {
            Self::X86_64 => X86_64_NUMBERS.get(usize::from(register.0)).copied(),
            Self::Aarch64 => (register <= AARCH64_PC).then_some(register.0 as u8),
        }
    }

    /// The step for a PLT stub that has no unwind entry, as with lld. `offset` counts from the section's start.
    pub(super) fn plt_step(self, binds_lazily: bool, offset: u64) -> Step {
        let pushed = match (self, binds_lazily, offset) {
            (Self::Aarch64, ..) => return Step::LEAF_WITH_LINK_REGISTER,
            (_, true, ..6) => 1,
            (_, true, ..16) => 2,
            (_, true, _) => i32::from(offset % 16 >= 11),
            (_, false, _) => 0,
        };
        Step {
            from_frame_pointer: false,
            cfa_offset: 8 + 8 * pushed,
            frame_pointer_at: 0,
            return_address_at: -8,
        }
    }

    /// How far above the stack pointer of a signal trampoline `uc_stack` is, which describes the `sigaltstack`.
    pub fn signal_stack_at(self) -> u64 {
        // After `uc_flags` and `uc_link`, and on AArch64 after the `siginfo_t` too.
        if self == Self::Aarch64 { 128 + 16 } else { 16 }
    }

    /// The rules for a signal trampoline that has none of its own. `code` starts at its first instruction.
    pub(super) fn signal_trampoline<'s>(self, code: &[u8]) -> Option<Row<'s>> {
        (self == Self::Aarch64 && code == AARCH64_SIGRETURN).then(|| {
            let saved = |number| RegisterRule::Offset(AARCH64_SAVED_REGISTERS + 8 * i64::from(number));
            Row {
                cfa: CfaRule::RegisterAndOffset { register: AArch64::SP, offset: 0 },
                registers: (0..=AARCH64_PC.0).map(|number| (Register(number), saved(number))).collect(),
                return_address: AARCH64_PC,
                is_signal_frame: true,
                expressions: None,
            }
        })
    }
}
