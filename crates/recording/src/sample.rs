//! `PERF_RECORD_SAMPLE`, in the field order of the kernel's `perf_output_sample`.
//!
//! linux-perf-data's parser has no branch stacks, fails on counter values beside a call chain and shifts
//! the fields after `WEIGHT_STRUCT`, so this one is written out.

use linux_perf_data::linux_perf_event_reader::{
    BranchSampleFormat, CpuMode, ReadFormat, SampleFormat as Field, constants,
};

use crate::bytes::{ByteOrder, Cursor, Words};
use crate::envelope::time_or_zero;
use crate::event::Event;
use crate::stream::Framed;

const CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
const READ_LOST: u64 = 1 << 4;
const BRANCH_COUNTERS: u64 = 1 << 19;
const REGISTERS_ABI_64: u64 = 2;
/// The fields that a sample is malformed without, apart from its first words.
const OF_VARYING_SIZE: Field = Field::READ
    .union(Field::CALLCHAIN)
    .union(Field::RAW)
    .union(Field::BRANCH_STACK)
    .union(Field::REGS_USER)
    .union(Field::STACK_USER);

/// One sample, borrowed from its record.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// The event whose layout this sample has.
    pub event: &'a Event,
    /// The privilege level of `ip`.
    pub mode: CpuMode,
    /// Nanoseconds, or 0 where it has no time.
    pub time: u64,
    /// The sampled instruction.
    pub ip: u64,
    /// The data address, for events that have one.
    pub data_address: u64,
    /// The CPU, if it was recorded.
    pub cpu: Option<u32>,
    /// The weight of the sample, unless it has [`Self::counters`].
    pub period: u64,
    /// The last branches taken, latest first.
    pub branches: Branches<'a>,
    /// The user registers, if they were recorded.
    pub registers: Option<UserRegisters<'a>>,
    /// The user stack, from the stack pointer up.
    pub stack: &'a [u8],
    /// Identifies a user chain that the kernel deferred.
    pub(crate) cookie: Option<u64>,
    counters: Words<'a>,
    chain: Words<'a>,
    deferred_chain: Words<'a>,
    /// The fields after the stack, which few commands need.
    rest: Cursor<'a>,
}

/// The privilege level that a marker in a call chain announces.
fn context_of(marker: u64) -> CpuMode {
    match marker {
        constants::PERF_CONTEXT_KERNEL => CpuMode::Kernel,
        constants::PERF_CONTEXT_USER | CONTEXT_USER_DEFERRED => CpuMode::User,
        constants::PERF_CONTEXT_HV => CpuMode::Hypervisor,
        constants::PERF_CONTEXT_GUEST_KERNEL => CpuMode::GuestKernel,
        constants::PERF_CONTEXT_GUEST_USER => CpuMode::GuestUser,
        _ => CpuMode::Unknown,
    }
}

/// The registers of the interrupted user code.
#[derive(Clone, Copy, Debug)]
pub struct UserRegisters<'a> {
    /// Whether the process is a 64-bit one.
    pub is_64_bit: bool,
    mask: u64,
    values: Words<'a>,
}

impl UserRegisters<'_> {
    /// The register with this number in the kernel's `perf_regs.h`, if it was recorded.
    #[inline]
    pub fn get(&self, number: u8) -> Option<u64> {
        let bit = 1_u64 << number;
        (self.mask & bit != 0).then(|| self.values.get((self.mask & (bit - 1)).count_ones() as usize))?
    }
}

/// A branch that was taken.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// The branch instruction.
    pub from: u64,
    /// Its target.
    pub to: u64,
    /// Whether the CPU guessed wrong; `None` where it does not tell.
    pub mispredicted: Option<bool>,
    /// The bit fields of the kernel's `perf_branch_entry`, the first in the lowest bit.
    pub flags: u64,
}

/// The branch stack of a sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Branches<'a>(Words<'a>);

impl<'a> Branches<'a> {
    /// The branches, latest first.
    pub fn iter(&self) -> impl Iterator<Item = Branch> + use<'a> {
        let words = self.0;
        (0..words.len() / 3).filter_map(move |index| {
            let word = words.get(3 * index + 2)?;
            let fields = [(0, 1), (1, 1), (2, 1), (3, 1), (4, 16), (20, 4), (24, 2)];
            let flags = fields
                .iter()
                .fold(0, |flags, &(first, count)| flags | words.order.bit_field(word, first, count) << first);
            let mispredicted = (flags & 3 != 0).then_some(flags & 1 != 0);
            Some(Branch { from: words.get(3 * index)?, to: words.get(3 * index + 1)?, mispredicted, flags })
        })
    }
}

impl<'a> Sample<'a> {
    /// A sample of `event` that has yet to be read. `deferred` is the record with its user chain.
    #[inline(always)]
    pub(crate) fn blank(event: &'a Event, deferred: Option<&'a [u8]>, order: ByteOrder) -> Self {
        let (time, ip, data_address, cpu, branches, registers, stack, cookie, counters, chain) =
            Default::default();
        Self {
            event,
            mode: CpuMode::Unknown,
            time,
            ip,
            data_address,
            cpu,
            period: event.usual_period,
            branches,
            registers,
            stack,
            cookie,
            counters,
            chain,
            deferred_chain: deferred.and_then(|record| read_user_chain(record, order)).unwrap_or_default(),
            rest: Cursor::new(&[], order),
        }
    }

    /// Becomes another sample of the same event. Most events have few of the fields, and the rest are left alone.
    #[inline(always)]
    pub(crate) fn read(&mut self, record: Framed<'a>) -> Option<()> {
        let (layout, order) = (&self.event.layout, self.rest.order);
        let (head, rest) = record.body.split_at_checked(layout.head_size.into())?;
        let word = |at: Option<u8>| order.u64(head, at?.into());
        self.mode = CpuMode::from_misc(record.misc);
        self.time = word(layout.time).map_or(0, time_or_zero);
        self.ip = word(layout.ip).unwrap_or(0);
        self.data_address = word(layout.data_address).unwrap_or(0);
        self.cpu = layout.cpu.and_then(|at| order.u32(head, at.into()));
        self.period = word(layout.period).unwrap_or(self.period);
        self.rest.rest = rest;
        if self.event.fields.intersects(OF_VARYING_SIZE) {
            self.read_varying(Cursor::new(rest, order))
        } else {
            Some(())
        }
    }

    #[inline(always)]
    fn read_varying(&mut self, mut body: Cursor<'a>) -> Option<()> {
        let event = self.event;
        let has = |field| event.fields.contains(field);
        if has(Field::READ) {
            self.counters = read_counters(&mut body, event)?;
        }
        if has(Field::CALLCHAIN) {
            let depth = body.u64()?;
            let mut chain = body.words(depth)?;
            let is_deferred = chain.len() >= 2 && chain.get(chain.len() - 2) == Some(CONTEXT_USER_DEFERRED);
            self.cookie = is_deferred.then(|| chain.get(chain.len() - 1)).flatten();
            self.chain = chain.take(chain.len() - usize::from(is_deferred));
        }
        if has(Field::RAW) {
            let size = body.u32()?;
            body.take(size as usize)?;
        }
        if has(Field::BRANCH_STACK) {
            self.branches = read_branches(&mut body, event)?;
        }
        if has(Field::REGS_USER) {
            let (abi, mask) = (body.u64()?, event.user_registers);
            let values = body.words(if abi == 0 { 0 } else { mask.count_ones().into() })?;
            self.registers =
                (abi != 0).then_some(UserRegisters { is_64_bit: abi & REGISTERS_ABI_64 != 0, mask, values });
        }
        if has(Field::STACK_USER) {
            self.stack = match body.u64()? {
                0 => &[],
                size => body.take(usize::try_from(size).ok()?)?.get(..usize::try_from(body.u64()?).ok()?)?,
            };
        }
        self.rest.rest = body.rest;
        Some(())
    }

    /// The call chain that the kernel recorded, leaf first, in runs of one privilege level.
    /// A run starts with an interrupted instruction, and the rest are return addresses.
    #[inline]
    pub fn chain(&self) -> impl Iterator<Item = (CpuMode, Words<'a>)> + use<'a> {
        let (mut rest, mut deferred) = (self.chain, self.deferred_chain);
        std::iter::from_fn(move || {
            if rest.is_empty() {
                rest = std::mem::take(&mut deferred);
            }
            let is_marker = |word: u64| word >= constants::PERF_CONTEXT_MAX;
            let marker = Some(rest.get(0)?).filter(|&word| is_marker(word));
            rest.take(marker.is_some().into());
            let mode = marker.map_or(CpuMode::User, context_of);
            // User addresses have no top bit, which is far quicker to check than each of them.
            let is_last = mode == CpuMode::User && rest.any_bits() >> 63 == 0;
            let length = if is_last { None } else { rest.iter().position(is_marker) };
            Some((mode, rest.take(length.unwrap_or(rest.len()))))
        })
    }

    /// The id and the running total of each counter that was read with the sample (`:S`).
    pub fn counters(&self) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let (words, format) = (self.counters, self.event.read_format);
        let id_offset = if format.contains(ReadFormat::GROUP) { 1 } else { 1 + time_words(format) as usize };
        let stride = id_offset + per_counter_words(format) as usize - 1;
        let count = if format.contains(ReadFormat::ID) { words.len() / stride } else { 0 };
        (0..count)
            .filter_map(move |index| words.get(index * stride + id_offset).zip(words.get(index * stride)))
    }

    /// The id of the sampled task's control group, if it was recorded.
    pub fn cgroup(&self) -> Option<u64> {
        let (mut rest, event) = (self.rest, self.event);
        if !event.fields.contains(Field::CGROUP) {
            return None;
        }
        rest.words(event.fields.intersects(Field::WEIGHT | Field::WEIGHT_STRUCT).into())?;
        skip(&mut rest, event, Field::DATA_SRC | Field::TRANSACTION)?;
        if event.fields.contains(Field::REGS_INTR) && rest.u64()? != 0 {
            rest.words(event.interrupt_registers.count_ones().into())?;
        }
        skip(&mut rest, event, Field::PHYS_ADDR)?;
        rest.u64()
    }
}

/// Passes over those one-word `fields` that the event has.
fn skip(body: &mut Cursor, event: &Event, fields: Field) -> Option<()> {
    body.words((event.fields & fields).bits().count_ones().into()).map(drop)
}

fn time_words(format: ReadFormat) -> u64 {
    (format & (ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING)).bits().count_ones().into()
}

fn per_counter_words(format: ReadFormat) -> u64 {
    1 + u64::from(format.contains(ReadFormat::ID)) + u64::from(format.bits() & READ_LOST != 0)
}

fn read_user_chain(record: &[u8], order: ByteOrder) -> Option<Words<'_>> {
    let mut body = Cursor::new(record, order);
    let (_cookie, depth) = (body.u64()?, body.u64()?);
    body.words(depth)
}

fn read_counters<'a>(body: &mut Cursor<'a>, event: &Event) -> Option<Words<'a>> {
    let format = event.read_format;
    if !format.contains(ReadFormat::GROUP) {
        return body.words(time_words(format) + per_counter_words(format));
    }
    let members = body.u64()?;
    body.words(time_words(format))?;
    body.words(members.checked_mul(per_counter_words(format))?)
}

fn read_branches<'a>(body: &mut Cursor<'a>, event: &Event) -> Option<Branches<'a>> {
    let count = body.u64()?;
    body.words(event.branch_format.contains(BranchSampleFormat::HW_INDEX).into())?;
    let branches = body.words(count.checked_mul(3)?)?;
    if event.branch_format.bits() & BRANCH_COUNTERS != 0 {
        body.words(count)?;
    }
    Some(Branches(branches))
}
