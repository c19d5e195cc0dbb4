//! One recorded event: its `perf_event_attr`, and the name perf would give it.
//!
//! linux-perf-data's attribute parser refuses unknown clocks and event ids and misreads big-endian flags,
//! so the few fields that matter are read here, into its flag types.

use linux_perf_data::linux_perf_event_reader::{AttrFlags, BranchSampleFormat, ReadFormat, SampleFormat};

use crate::bytes::ByteOrder;
use crate::layout::Layout;

/// The position of an event in [`Header::events`](crate::Header::events).
pub type EventIndex = u16;

const SMALLEST_ATTRIBUTE: usize = 64;
const DEFER_CALLCHAIN: u64 = 1 << 38;
/// The kernel's default for `kernel.perf_event_max_stack`.
const DEFAULT_MAX_STACK: u16 = 127;

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const TRACEPOINT: u32 = 2;
const CACHE: u32 = 3;
const RAW: u32 = 4;

/// An event and the layout of its samples.
#[derive(Clone, Debug)]
pub struct Event {
    /// The name given to `perf record -e`, or one made from the attribute.
    pub name: String,
    /// The PMU type.
    pub kind: u32,
    /// Which of the PMU's events this is.
    pub config: u64,
    /// The sampling period or frequency.
    pub period_or_frequency: u64,
    /// The weight of a sample without a period.
    pub(crate) usual_period: u64,
    /// The fields of a sample.
    pub fields: SampleFormat,
    /// The user registers in a sample, as a bit mask.
    pub user_registers: u64,
    /// How many bytes of the user stack a sample copies.
    pub user_stack_size: u32,
    /// The depth at which the kernel cuts a recorded call chain.
    pub max_stack: u16,
    /// The ids that records carry to refer to this event.
    pub ids: Vec<u64>,
    pub(crate) flags: AttrFlags,
    pub(crate) read_format: ReadFormat,
    pub(crate) branch_format: BranchSampleFormat,
    pub(crate) interrupt_registers: u64,
    pub(crate) layout: Layout,
}

impl Event {
    /// Reads an attribute of any length. Fields that an old one lacks are zero, as in the kernel.
    pub(crate) fn parse(attribute: &[u8], order: ByteOrder) -> Option<Self> {
        if attribute.len() < SMALLEST_ATTRIBUTE {
            return None;
        }
        let word = |offset| order.u64(attribute, offset).unwrap_or(0);
        let fields = SampleFormat::from_bits_retain(word(24));
        let flags = AttrFlags::from_bits_retain(order.bit_fields(word(40)));
        let mut event = Self {
            name: String::new(),
            kind: order.u32(attribute, 0)?,
            config: word(8),
            period_or_frequency: word(16),
            usual_period: word(16),
            fields,
            read_format: ReadFormat::from_bits_retain(word(32)),
            flags,
            layout: Layout::new(fields, flags),
            branch_format: BranchSampleFormat::from_bits_retain(word(72)),
            user_registers: word(80),
            user_stack_size: order.u32(attribute, 88).unwrap_or(0),
            interrupt_registers: word(96),
            max_stack: order.u16(attribute, 108).filter(|&depth| depth > 0).unwrap_or(DEFAULT_MAX_STACK),
            ids: Vec::new(),
        };
        event.name = event.generic_name();
        // The kernel turns the frequency of a clock into a fixed period.
        if event.uses_frequency() && event.counts_time() {
            event.usual_period = 1_000_000_000 / event.period_or_frequency.max(1);
        }
        Some(event)
    }

    /// Whether samples have call stacks of any kind.
    pub fn has_stacks(&self) -> bool {
        self.fields.contains(SampleFormat::CALLCHAIN) || self.has_stack_copies() || self.has_lbr_stacks()
    }

    /// Whether samples carry the registers and stack that DWARF unwinding needs.
    pub fn has_stack_copies(&self) -> bool {
        self.fields.contains(SampleFormat::REGS_USER | SampleFormat::STACK_USER)
    }

    /// Whether branch stacks have every taken branch, so that the code between two ran straight through.
    pub fn has_all_branches(&self) -> bool {
        self.fields.contains(SampleFormat::BRANCH_STACK)
            && self.branch_format.contains(BranchSampleFormat::ANY)
            && !self.has_lbr_stacks()
    }

    /// Whether the branch stack of a sample is its user call stack.
    pub fn has_lbr_stacks(&self) -> bool {
        self.fields.contains(SampleFormat::BRANCH_STACK)
            && self.branch_format.contains(BranchSampleFormat::CALL_STACK)
    }

    /// Whether `period_or_frequency` is a frequency.
    pub fn uses_frequency(&self) -> bool {
        self.flags.contains(AttrFlags::FREQ)
    }

    /// Whether samples can be taken in the kernel.
    pub fn includes_kernel(&self) -> bool {
        !self.flags.contains(AttrFlags::EXCLUDE_KERNEL)
    }

    /// Whether new threads get counters of their own.
    pub fn is_inherited(&self) -> bool {
        self.flags.contains(AttrFlags::INHERIT)
    }

    /// Whether times come from a clock chosen with `perf record -k`, which other programs can read too.
    pub fn has_shared_clock(&self) -> bool {
        self.flags.contains(AttrFlags::USE_CLOCKID)
    }

    /// Whether periods are nanoseconds.
    pub fn counts_time(&self) -> bool {
        self.kind == SOFTWARE && self.config <= 1
    }

    /// Whether this is a tracepoint.
    pub(crate) fn is_tracepoint(&self) -> bool {
        self.kind == TRACEPOINT
    }

    pub(crate) fn defers_user_chains(&self) -> bool {
        self.flags.bits() & DEFER_CALLCHAIN != 0
    }

    fn generic_name(&self) -> String {
        const HARDWARE_NAMES: &str = "cycles instructions cache-references cache-misses branches \
            branch-misses bus-cycles stalled-cycles-frontend stalled-cycles-backend ref-cycles";
        const SOFTWARE_NAMES: &str = "cpu-clock task-clock page-faults context-switches cpu-migrations \
            minor-faults major-faults alignment-faults emulation-faults dummy bpf-output cgroup-switches";
        // The upper half of a generic event's number names the PMU on hybrid CPUs.
        let number = self.config & u64::from(u32::MAX);
        let nth = |names: &'static str, index: u64| names.split(' ').nth(index as usize);
        let cache_event = || {
            let cache = nth("L1-dcache L1-icache LLC dTLB iTLB branch node", number & 0xff)?;
            let outcomes = ["loads stores prefetches", "load-misses store-misses prefetch-misses"];
            Some(format!("{cache}-{}", nth(outcomes.get(number as usize >> 16)?, number >> 8 & 0xff)?))
        };
        let known = match self.kind {
            HARDWARE => nth(HARDWARE_NAMES, number).map(String::from),
            SOFTWARE => nth(SOFTWARE_NAMES, number).map(String::from),
            TRACEPOINT => return format!("tracepoint {}", self.config),
            CACHE => cache_event(),
            RAW => Some(format!("raw {:#x}", self.config)),
            _ => None,
        };
        let name = known.unwrap_or_else(|| format!("type {} config {:#x}", self.kind, self.config));
        match self.modifiers() {
            modifiers if modifiers.is_empty() => name,
            modifiers => format!("{name}:{modifiers}"),
        }
    }

    fn modifiers(&self) -> String {
        let included = |choices: &[(AttrFlags, char)]| -> String {
            let kept = choices.iter().filter(|(excluded, _)| !self.flags.contains(*excluded));
            let letters: String = kept.map(|&(_, letter)| letter).collect();
            if letters.len() < choices.len() { letters } else { String::new() }
        };
        let modes =
            [(AttrFlags::EXCLUDE_KERNEL, 'k'), (AttrFlags::EXCLUDE_USER, 'u'), (AttrFlags::EXCLUDE_HV, 'h')];
        let machines = [(AttrFlags::EXCLUDE_HOST, 'H'), (AttrFlags::EXCLUDE_GUEST, 'G')];
        let precision = self.flags.bits() >> 15 & 3;
        included(&modes) + &"p".repeat(precision as usize) + &included(&machines)
    }
}
