//! `PERF_RECORD_SAMPLE`, in the field order of the kernel's `perf_output_sample`.
//!
//! linux-perf-data's parser has no branch stacks, fails on counter values beside a call chain and shifts
//! the fields after `WEIGHT_STRUCT`, so this one is written out.

use linux_perf_data::linux_perf_event_reader::{
    BranchSampleFormat, CpuMode, ReadFormat, SampleFormat as Field, constants,
};

use crate::bytes::{Cursor, Words};
use crate::envelope::Envelope;
use crate::event::Event;
use crate::header::Header;

const CONTEXT_USER_DEFERRED: u64 = -640_i64 as u64;
const READ_LOST: u64 = 1 << 4;
const BRANCH_COUNTERS: u64 = 1 << 19;
const REGISTERS_ABI_64: u64 = 2;

/// One sample, borrowed from its record.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    /// The event whose layout this sample has.
    pub event: &'a Event,
    /// The privilege level of `ip`.
    pub mode: CpuMode,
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
    /// `deferred` is the record with its user chain. Inlining spares a copy of the large result.
    #[inline(always)]
    pub(crate) fn parse(
        body: &'a [u8],
        deferred: Option<&'a [u8]>,
        envelope: &Envelope,
        header: &'a Header,
    ) -> Option<Self> {
        let event = &header.events[usize::from(envelope.event)];
        let has = |field| event.fields.contains(field);
        let mut body = Cursor::new(body, header.order);
        let word = |body: &mut Cursor, field, absent| if has(field) { body.u64() } else { Some(absent) };

        skip(&mut body, event, Field::IDENTIFIER)?;
        let ip = word(&mut body, Field::IP, 0)?;
        skip(&mut body, event, Field::TID | Field::TIME)?;
        let data_address = word(&mut body, Field::ADDR, 0)?;
        skip(&mut body, event, Field::ID | Field::STREAM_ID)?;
        let cpu = if has(Field::CPU) { header.order.u32(body.take(8)?, 0) } else { None };
        let period = word(&mut body, Field::PERIOD, event.period_or_frequency)?;
        let counters = if has(Field::READ) { read_counters(&mut body, event)? } else { Words::default() };

        let depth = word(&mut body, Field::CALLCHAIN, 0)?;
        let mut chain = body.words(depth)?;
        let mut cookie = None;
        if chain.len() >= 2 && chain.get(chain.len() - 2) == Some(CONTEXT_USER_DEFERRED) {
            cookie = chain.get(chain.len() - 1);
            chain = chain.take(chain.len() - 1);
        }
        if has(Field::RAW) {
            let size = body.u32()?;
            body.take(size as usize)?;
        }
        let branches =
            if has(Field::BRANCH_STACK) { read_branches(&mut body, event)? } else { Branches::default() };

        let mut registers = None;
        if let abi @ 1.. = word(&mut body, Field::REGS_USER, 0)? {
            let (mask, is_64_bit) = (event.user_registers, abi & REGISTERS_ABI_64 != 0);
            registers =
                Some(UserRegisters { is_64_bit, mask, values: body.words(mask.count_ones().into())? });
        }
        let mut stack = &[][..];
        if let size @ 1.. = word(&mut body, Field::STACK_USER, 0)? {
            stack = body.take(usize::try_from(size).ok()?)?.get(..usize::try_from(body.u64()?).ok()?)?;
        }

        Some(Self {
            event,
            mode: CpuMode::from_misc(envelope.misc),
            ip,
            data_address,
            cpu,
            period,
            branches,
            registers,
            stack,
            cookie,
            counters,
            chain,
            deferred_chain: deferred.and_then(|record| read_user_chain(record, header)).unwrap_or_default(),
            rest: body,
        })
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
#[inline(always)]
fn skip(body: &mut Cursor, event: &Event, fields: Field) -> Option<()> {
    body.words((event.fields & fields).bits().count_ones().into()).map(drop)
}

fn time_words(format: ReadFormat) -> u64 {
    (format & (ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING)).bits().count_ones().into()
}

fn per_counter_words(format: ReadFormat) -> u64 {
    1 + u64::from(format.contains(ReadFormat::ID)) + u64::from(format.bits() & READ_LOST != 0)
}

fn read_user_chain<'a>(record: &'a [u8], header: &Header) -> Option<Words<'a>> {
    let mut body = Cursor::new(record, header.order);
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
