//! `PERF_RECORD_SAMPLE`.

use crate::encoder::Encoder;
use crate::event::{Event, field, read_format};
use crate::record::{Mode, Moment};

/// Markers in a call chain that say whose addresses follow.
pub mod context {
    pub const KERNEL: u64 = -128_i64 as u64;
    pub const USER: u64 = -512_i64 as u64;
    pub const GUEST: u64 = -2048_i64 as u64;
}

/// The kernel's register numbers on x86-64.
pub mod x86_64 {
    pub const BP: u32 = 6;
    pub const SP: u32 = 7;
    pub const IP: u32 = 8;
    /// The mask that `--call-graph dwarf` asks for.
    pub const ALL_REGISTERS: u64 = 0xff_0fff;
}

const REGISTERS_ABI_64: u64 = 2;

/// Fills the fields that no report shows, so that a reader that loses its place sees nonsense and not zeros.
const FILLER: u64 = 0x0123_4567_89ab_cdef;

/// An entry of a branch stack.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub from: u64,
    pub to: u64,
    pub flags: u64,
}

/// One sample. Only the fields that its event asks for are written.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub moment: Moment,
    pub mode: Mode,
    pub ip: u64,
    pub period: u64,
    pub data_address: u64,
    pub weight: u64,
    /// Leaf first, with [`context`] markers.
    pub chain: Vec<u64>,
    /// Running totals, of this event and then of the events that follow it in the header.
    pub counters: Vec<u64>,
    pub raw: Vec<u8>,
    pub branches: Vec<Branch>,
    /// Pairs of number and value; the others are zero. With none, the sample has no user state.
    pub registers: Vec<(u32, u64)>,
    /// The bytes from the stack pointer up.
    pub user_stack: Vec<u8>,
}

impl Sample {
    pub fn period(self, period: u64) -> Self {
        Self { period, ..self }
    }

    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub fn counters(self, counters: &[u64]) -> Self {
        Self { counters: counters.to_vec(), ..self }
    }

    pub fn user_state(self, registers: &[(u32, u64)], stack: &[u8]) -> Self {
        Self { registers: registers.to_vec(), user_stack: stack.to_vec(), ..self }
    }

    /// Moves the sample into the kernel, below its user frames. `frames` are root first.
    pub fn in_kernel(mut self, frames: &[u64]) -> Self {
        self.chain.splice(0..0, [context::KERNEL].into_iter().chain(frames.iter().rev().copied()));
        Self { mode: Mode::Kernel, ip: *frames.last().expect("a stack has a leaf"), ..self }
    }

    pub(crate) fn encode(&self, event: &Event, out: &mut Encoder) {
        let Moment { thread, time, cpu, event: index } = self.moment;
        let words = |out: &mut Encoder, fields: &[(u64, u64)]| {
            for &(_, value) in fields.iter().filter(|(field, _)| event.has(*field)) {
                out.u64(value);
            }
        };
        let id = Event::id(index);

        words(out, &[(field::IDENTIFIER, id), (field::IP, self.ip)]);
        if event.has(field::TID) {
            out.u32(thread.pid).u32(thread.tid);
        }
        words(
            out,
            &[(field::TIME, time), (field::ADDR, self.data_address), (field::ID, id), (field::STREAM_ID, id)],
        );
        if event.has(field::CPU) {
            out.u32(cpu).u32(0);
        }
        words(out, &[(field::PERIOD, self.period)]);
        if event.has(field::READ) {
            self.encode_counters(event, out);
        }
        if event.has(field::CALLCHAIN) {
            out.u64(self.chain.len() as u64).u64s(&self.chain);
        }
        if event.has(field::RAW) {
            let size = (self.raw.len() + 4).next_multiple_of(8) - 4;
            out.u32(size as u32).padded(&self.raw, size);
        }
        if event.has(field::BRANCH_STACK) {
            self.encode_branches(event, out);
        }
        if event.has(field::REGS_USER) {
            self.encode_registers(event, out);
        }
        if event.has(field::STACK_USER) {
            self.encode_stack(event, out);
        }
        let weight = field::WEIGHT | field::WEIGHT_STRUCT;
        words(out, &[(weight, self.weight), (field::DATA_SRC, FILLER), (field::TRANSACTION, FILLER)]);
        if event.has(field::REGS_INTR) {
            self.encode_registers(event, out);
        }
        words(out, &[(field::PHYS_ADDR, FILLER), (field::CGROUP, FILLER)]);
        words(out, &[(field::DATA_PAGE_SIZE, 4096), (field::CODE_PAGE_SIZE, 4096), (field::AUX, 0)]);
    }

    fn encode_counters(&self, event: &Event, out: &mut Encoder) {
        let optional = |out: &mut Encoder, bit: u64, value: u64| {
            if event.read_format & bit != 0 {
                out.u64(value);
            }
        };
        let times = |out: &mut Encoder| {
            optional(out, read_format::TOTAL_TIME_ENABLED, self.moment.time);
            optional(out, read_format::TOTAL_TIME_RUNNING, self.moment.time);
        };
        let identity = |out: &mut Encoder, member: usize| {
            optional(out, read_format::ID, Event::id(self.moment.event + member));
            optional(out, read_format::LOST, 0);
        };
        if event.read_format & read_format::GROUP == 0 {
            times(out.u64(*self.counters.first().expect("a READ sample has a counter")));
            identity(out, 0);
            return;
        }
        times(out.u64(self.counters.len() as u64));
        for (member, &value) in self.counters.iter().enumerate() {
            identity(out.u64(value), member);
        }
    }

    fn encode_branches(&self, event: &Event, out: &mut Encoder) {
        out.u64(self.branches.len() as u64);
        if event.has_branch_index() {
            out.u64(0);
        }
        for branch in &self.branches {
            out.u64s(&[branch.from, branch.to, branch.flags]);
        }
    }

    fn encode_registers(&self, event: &Event, out: &mut Encoder) {
        if self.registers.is_empty() {
            out.u64(0);
            return;
        }
        out.u64(REGISTERS_ABI_64);
        for number in (0..64).filter(|number| event.registers >> number & 1 == 1) {
            out.u64(
                self.registers.iter().find(|register| register.0 == number).map_or(0, |register| register.1),
            );
        }
    }

    fn encode_stack(&self, event: &Event, out: &mut Encoder) {
        if self.registers.is_empty() {
            out.u64(0);
            return;
        }
        let size = event.stack_size as usize;
        let copied = &self.user_stack[..self.user_stack.len().min(size)];
        out.u64(size as u64).padded(copied, size).u64(copied.len() as u64);
    }
}
