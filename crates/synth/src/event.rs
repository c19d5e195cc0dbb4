//! What was counted, and which fields its samples carry: a `perf_event_attr`.

use crate::encoder::Encoder;
use crate::sample::x86_64;

/// The bits of `sample_type`, named as in `perf_event.h`.
pub mod field {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// The bits of `read_format`, named as in `perf_event.h`.
pub mod read_format {
    pub const TOTAL_TIME_ENABLED: u64 = 1 << 0;
    pub const TOTAL_TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

pub(crate) const ATTR_SIZE: u32 = 128;
const TYPE_SOFTWARE: u32 = 1;
const BRANCH_ANY: u64 = 1 << 3;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const CLOCK_MONOTONIC: u32 = 1;

/// One event of a recording.
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    /// `perf_event_attr.type`.
    pub kind: u32,
    pub config: u64,
    /// The weight of samples that have no period of their own.
    pub period: u64,
    /// A set of [`field`] bits.
    pub fields: u64,
    /// A set of [`read_format`] bits.
    pub read_format: u64,
    pub branch_sample_type: u64,
    /// The mask of registers in a sample.
    pub registers: u64,
    /// The size of each stack copy.
    pub stack_size: u32,
    /// The kernel's depth limit for recorded chains.
    pub max_stack: u16,
    /// Whether records other than samples carry a thread and a time.
    pub sample_id_all: bool,
    /// Whether user call chains come in records of their own.
    pub defers_chains: bool,
    /// Whether each thread has counters of its own.
    pub is_inherited: bool,
    /// Whether `period` is a frequency.
    pub uses_frequency: bool,
}

impl Event {
    /// A software event whose samples have an id, address, thread, time, CPU and period.
    pub fn software(name: &str, config: u64) -> Self {
        Self {
            name: name.into(),
            kind: TYPE_SOFTWARE,
            config,
            period: 1,
            fields: field::IDENTIFIER | field::IP | field::TID | field::TIME | field::CPU | field::PERIOD,
            read_format: read_format::ID,
            branch_sample_type: BRANCH_ANY,
            registers: x86_64::ALL_REGISTERS,
            stack_size: 0,
            max_stack: 127,
            sample_id_all: true,
            defers_chains: false,
            is_inherited: false,
            uses_frequency: false,
        }
    }

    pub fn cpu_clock() -> Self {
        Self::software("cpu-clock", 0)
    }

    pub fn page_faults() -> Self {
        Self::software("page-faults", 2)
    }

    /// Adds [`field`]s to each sample.
    pub fn with(self, fields: u64) -> Self {
        Self { fields: self.fields | fields, ..self }
    }

    /// Takes [`field`]s from each sample.
    pub fn without(self, fields: u64) -> Self {
        Self { fields: self.fields & !fields, ..self }
    }

    /// What `--call-graph dwarf,SIZE` records.
    pub fn with_stack_copies(self, stack_size: u32) -> Self {
        Self { stack_size, ..self.with(field::CALLCHAIN | field::REGS_USER | field::STACK_USER) }
    }

    /// What `-e '{a,b}:S'` records: each sample of the leader has every member's counter.
    pub fn reading_group(self) -> Self {
        Self { read_format: self.read_format | read_format::GROUP, ..self.with(field::READ) }
    }

    /// The sample id of the event at this position in the header.
    pub fn id(index: usize) -> u64 {
        1000 + index as u64
    }

    pub(crate) fn has(&self, fields: u64) -> bool {
        self.fields & fields != 0
    }

    pub(crate) fn has_branch_index(&self) -> bool {
        self.branch_sample_type & BRANCH_HW_INDEX != 0
    }

    pub(crate) fn encode(&self, out: &mut Encoder) {
        let [mmap, comm, task, mmap2, comm_exec, use_clockid] = [8, 9, 13, 23, 24, 25].map(|bit| 1 << bit);
        let sample_id_all = u64::from(self.sample_id_all) << 18;
        let exclude_callchain_user = u64::from(self.has(field::STACK_USER)) << 22;
        let defer_callchain = u64::from(self.defers_chains) << 38;
        let (inherit, freq) = (u64::from(self.is_inherited) << 1, u64::from(self.uses_frequency) << 10);
        let only_with = |field, value| if self.has(field) { value } else { 0 };

        out.u32(self.kind).u32(ATTR_SIZE).u64s(&[self.config, self.period, self.fields, self.read_format]);
        out.bit_fields(
            mmap | comm
                | inherit
                | freq
                | task
                | mmap2
                | comm_exec
                | use_clockid
                | sample_id_all
                | exclude_callchain_user
                | defer_callchain,
        );
        out.padded(&[], 24); // Wake-up and breakpoint settings.
        out.u64(only_with(field::BRANCH_STACK, self.branch_sample_type));
        out.u64(only_with(field::REGS_USER, self.registers)).u32(self.stack_size).u32(CLOCK_MONOTONIC);
        out.u64(only_with(field::REGS_INTR, self.registers));
        out.u32(0).u16(self.max_stack).padded(&[], 18);
    }
}
