//! The records of a data section, built as sentences: `thread.at(time).exec("app")`.

use crate::encoder::Encoder;
use crate::event::{Event, field};
use crate::sample::{Sample, context};

const MMAP: u32 = 1;
const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;
const LOST_SAMPLES: u32 = 13;
const KSYMBOL: u32 = 17;
const FINISHED_ROUND: u32 = 68;

const MISC_COMM_EXEC: u16 = 1 << 13;
const MISC_FORK_EXEC: u16 = 1 << 13;
const MISC_MMAP_DATA: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;

const READ_EXECUTE: u32 = 5;
const READ_WRITE: u32 = 3;
const MAP_PRIVATE: u32 = 2;
const KSYMBOL_BPF: u16 = 1;

/// The privilege level of a sample or a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    Kernel = 1,
    #[default]
    User = 2,
    Hypervisor = 3,
    GuestKernel = 4,
    GuestUser = 5,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

impl Thread {
    /// The owner of the kernel's mappings.
    pub const KERNEL: Self = Self { pid: u32::MAX, tid: 0 };

    /// The first thread of a process.
    pub const fn main(pid: u32) -> Self {
        Self { pid, tid: pid }
    }

    /// Another thread of the same process.
    pub const fn sibling(self, tid: u32) -> Self {
        Self { pid: self.pid, tid }
    }

    /// This thread at a time in nanoseconds, on CPU 0, seen by the first event.
    pub const fn at(self, time: u64) -> Moment {
        Moment { thread: self, time, cpu: 0, event: 0 }
    }
}

/// A range of addresses and the file behind it.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub path: String,
    pub start: u64,
    pub length: u64,
    pub file_offset: u64,
    pub build_id: Option<Vec<u8>>,
    pub executable: bool,
    pub mode: Mode,
}

impl Mapping {
    /// User code, from the start of a file.
    pub fn new(path: &str, start: u64, length: u64) -> Self {
        Self {
            path: path.into(),
            start,
            length,
            file_offset: 0,
            build_id: None,
            executable: true,
            mode: Mode::User,
        }
    }

    /// The kernel's text, where `_text` is at `start`.
    pub fn kernel(start: u64, length: u64) -> Self {
        Self { file_offset: start, ..Self::kernel_module("[kernel.kallsyms]_text", start, length) }
    }

    pub fn kernel_module(path: &str, start: u64, length: u64) -> Self {
        Self { mode: Mode::Kernel, ..Self::new(path, start, length) }
    }

    fn misc(&self) -> u16 {
        self.mode as u16 | if self.executable { 0 } else { MISC_MMAP_DATA }
    }
}

/// Who a record is about, when, where, and which event saw it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub thread: Thread,
    pub time: u64,
    pub cpu: u32,
    /// An index into the header's events.
    pub event: usize,
}

impl Moment {
    pub fn on_cpu(self, cpu: u32) -> Self {
        Self { cpu, ..self }
    }

    pub fn of_event(self, event: usize) -> Self {
        Self { event, ..self }
    }

    /// A user sample of period 1, with no caller.
    pub fn sample(self, ip: u64) -> Sample {
        self.stack(&[ip])
    }

    /// A user sample of period 1. `frames` are root first; with none, its chain is empty.
    pub fn stack(self, frames: &[u64]) -> Sample {
        let marker = frames.first().map(|_| context::USER);
        let chain = marker.into_iter().chain(frames.iter().rev().copied()).collect();
        Sample {
            moment: self,
            ip: frames.last().copied().unwrap_or(0),
            period: 1,
            chain,
            ..Sample::default()
        }
    }

    pub fn rename(self, name: &str) -> Record {
        self.record(COMM, 0, Body::Comm(name.into()))
    }

    pub fn exec(self, name: &str) -> Record {
        self.record(COMM, MISC_COMM_EXEC, Body::Comm(name.into()))
    }

    /// An MMAP2 record.
    pub fn mmap(self, mapping: Mapping) -> Record {
        let build_id = if mapping.build_id.is_some() { MISC_MMAP_BUILD_ID } else { 0 };
        self.record(MMAP2, mapping.misc() | build_id, Body::Mmap2(mapping))
    }

    /// An MMAP record, which has no room for a build id.
    pub fn old_mmap(self, mapping: Mapping) -> Record {
        self.record(MMAP, mapping.misc(), Body::Mmap(mapping))
    }

    /// This thread starts `child`: a thread if their pids agree, else a process.
    pub fn fork(self, child: Thread) -> Record {
        self.record(FORK, 0, Body::Task { task: child, parent: self.thread })
    }

    /// The fork that perf makes up for a task that was already running.
    pub fn synthesized_fork(self, child: Thread) -> Record {
        self.record(FORK, MISC_FORK_EXEC, Body::Task { task: child, parent: self.thread })
    }

    pub fn exit(self) -> Record {
        self.record(EXIT, 0, Body::Task { task: self.thread, parent: self.thread })
    }

    /// Records dropped because the ring buffer was full.
    pub fn lost(self, count: u64) -> Record {
        self.record(LOST, 0, Body::Words(vec![Event::id(self.event), count]))
    }

    pub fn lost_samples(self, count: u64) -> Record {
        self.record(LOST_SAMPLES, 0, Body::Words(vec![count]))
    }

    /// A BPF program is loaded.
    pub fn register_ksymbol(self, name: &str, start: u64, length: u32) -> Record {
        self.record(KSYMBOL, 0, Body::Ksymbol { name: name.into(), start, length, unregister: false })
    }

    pub fn unregister_ksymbol(self, name: &str, start: u64, length: u32) -> Record {
        self.record(KSYMBOL, 0, Body::Ksymbol { name: name.into(), start, length, unregister: true })
    }

    fn record(self, kind: u32, misc: u16, body: Body) -> Record {
        Record { kind, misc, moment: self, body }
    }

    /// The `sample_id` that ends every kernel record but a sample.
    fn encode_trailer(self, event: &Event, out: &mut Encoder) {
        let order = [field::TID, field::TIME, field::ID, field::STREAM_ID, field::CPU, field::IDENTIFIER];
        for field in order.into_iter().filter(|&field| event.sample_id_all && event.has(field)) {
            match field {
                field::TID => out.u32(self.thread.pid).u32(self.thread.tid),
                field::TIME => out.u64(self.time),
                field::CPU => out.u32(self.cpu).u32(0),
                _ => out.u64(Event::id(self.event)),
            };
        }
    }
}

/// One record. [`Moment`] makes those of the kernel.
#[derive(Clone, Debug)]
pub struct Record {
    kind: u32,
    misc: u16,
    moment: Moment,
    body: Body,
}

#[derive(Clone, Debug)]
enum Body {
    Sample(Sample),
    Comm(String),
    Mmap(Mapping),
    Mmap2(Mapping),
    Task { task: Thread, parent: Thread },
    Ksymbol { name: String, start: u64, length: u32, unregister: bool },
    Words(Vec<u64>),
    Raw(Vec<u8>),
}

impl From<Sample> for Record {
    fn from(sample: Sample) -> Self {
        sample.moment.record(SAMPLE, sample.mode as u16, Body::Sample(sample))
    }
}

impl Record {
    /// The marker that perf writes after each pass over the ring buffers.
    pub fn round() -> Self {
        Self::raw(FINISHED_ROUND, 0, &[])
    }

    /// Any record: a header, then exactly these bytes.
    pub fn raw(kind: u32, misc: u16, body: &[u8]) -> Self {
        Moment::default().record(kind, misc, Body::Raw(body.to_vec()))
    }

    pub(crate) fn encode(&self, events: &[Event], out: &mut Encoder) {
        let event = &events[self.moment.event];
        let Thread { pid, tid } = self.moment.thread;
        let range = |mapping: &Mapping| [mapping.start, mapping.length, mapping.file_offset];
        out.record(self.kind, self.misc, |out| {
            match &self.body {
                Body::Sample(sample) => return sample.encode(event, out),
                Body::Raw(bytes) => return out.bytes.extend(bytes),
                Body::Words(words) => out.u64s(words),
                Body::Comm(name) => out.u32(pid).u32(tid).c_string(name),
                Body::Mmap(mapping) => out.u32(pid).u32(tid).u64s(&range(mapping)).c_string(&mapping.path),
                Body::Mmap2(mapping) => {
                    // Without a build id these 24 bytes are the device and inode, left as zeros.
                    let id = mapping.build_id.as_deref().unwrap_or_default();
                    out.u32(pid).u32(tid).u64s(&range(mapping)).padded(&[id.len() as u8], 4).padded(id, 20);
                    let protection = if mapping.executable { READ_EXECUTE } else { READ_WRITE };
                    out.u32(protection).u32(MAP_PRIVATE).c_string(&mapping.path)
                }
                Body::Task { task, parent } => {
                    out.u32(task.pid).u32(parent.pid).u32(task.tid).u32(parent.tid).u64(self.moment.time)
                }
                Body::Ksymbol { name, start, length, unregister } => {
                    out.u64(*start).u32(*length).u16(KSYMBOL_BPF).u16(u16::from(*unregister)).c_string(name)
                }
            };
            self.moment.encode_trailer(event, out);
        });
    }
}
