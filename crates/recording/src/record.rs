//! The records beside samples that change what an address or a thread id means.

use std::borrow::Cow;

use linux_perf_data::linux_perf_event_reader::{
    BranchSampleFormat, CpuMode, EventRecord, Mmap2FileId, RawData, RawEventRecord, ReadFormat,
    RecordIdParseInfo, RecordParseInfo, RecordType, SampleFormat, constants,
};

use crate::bytes::{ByteOrder, Cursor, text};
use crate::envelope::Envelope;

const PROT_EXEC: u32 = 4;
const MAP_HUGETLB: u32 = 0x40000;
const KSYMBOL_UNREGISTER: u16 = 1;
/// Where the length of the build id lies in an MMAP2 record.
const BUILD_ID_LENGTH_AT: usize = 32;

/// A range of addresses that was mapped.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Mapping<'a> {
    pub pid: i32,
    pub mode: CpuMode,
    pub start: u64,
    pub length: u64,
    /// The offset in the file; for the kernel, the address of the symbol that ends `path`.
    pub offset: u64,
    pub path: Cow<'a, str>,
    pub build_id: Option<Vec<u8>>,
    /// 0 if it is not known.
    pub inode: u64,
    /// Tells the files apart that have had this inode; 0 if it is not known.
    pub generation: u32,
    /// `PROT_*` bits.
    pub protection: u32,
    /// `MAP_*` bits.
    pub flags: u32,
}

impl Mapping<'_> {
    /// Whether the range holds code.
    pub fn is_executable(&self) -> bool {
        self.protection & PROT_EXEC != 0
    }

    /// Whether no file backs the range, so that code in it was generated at run time.
    pub fn is_anonymous(&self) -> bool {
        const PREFIXES: [&str; 8] =
            ["//anon", "/dev/zero", "/anon_hugepage", "[stack", "/SYSV", "[heap]", "[anon:", "/memfd:"];
        self.flags & MAP_HUGETLB != 0 || PREFIXES.iter().any(|prefix| self.path.starts_with(prefix))
    }
}

/// A record other than a sample.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Record<'a> {
    Map(Mapping<'a>),
    Comm {
        pid: i32,
        tid: i32,
        name: Cow<'a, str>,
        is_exec: bool,
    },
    /// `is_made_up` marks a task that was running before the recording began.
    Fork {
        pid: i32,
        tid: i32,
        parent_pid: i32,
        parent_tid: i32,
        is_made_up: bool,
    },
    Exit {
        pid: i32,
        tid: i32,
    },
    /// The ring buffer was full, and this many records of any type were dropped.
    LostChunk {
        records: u64,
    },
    /// `is_filtered` marks samples that a BPF filter dropped on purpose.
    LostSamples {
        samples: u64,
        is_filtered: bool,
    },
    /// Code that the kernel generated, such as a BPF program.
    KernelSymbol {
        start: u64,
        length: u32,
        name: Cow<'a, str>,
        is_removed: bool,
    },
    Cgroup {
        id: u64,
        path: Cow<'a, str>,
    },
    /// Nothing that a profile depends on.
    Other,
}

impl<'a> Record<'a> {
    pub(crate) fn parse(bytes: &'a [u8], envelope: &Envelope, order: ByteOrder) -> Option<Self> {
        let (kind, misc) = (envelope.record_type(), envelope.misc);
        let mut body = Cursor::new(bytes, order);
        Some(match kind {
            RecordType::LOST_SAMPLES => {
                Self::LostSamples { samples: body.u64()?, is_filtered: misc & 1 << 15 != 0 }
            }
            RecordType::CGROUP => Self::Cgroup { id: body.u64()?, path: text(body.rest) },
            RecordType::KSYMBOL => {
                let (start, length, _kind, flags) = (body.u64()?, body.u32()?, body.u16()?, body.u16()?);
                let is_removed = flags & KSYMBOL_UNREGISTER != 0;
                Self::KernelSymbol { start, length, name: text(body.rest), is_removed }
            }
            // The library asserts on this length.
            RecordType::MMAP2
                if misc & constants::PERF_RECORD_MISC_MMAP_BUILD_ID != 0
                    && *bytes.get(BUILD_ID_LENGTH_AT)? > 20 =>
            {
                return None;
            }
            RecordType::MMAP
            | RecordType::MMAP2
            | RecordType::COMM
            | RecordType::FORK
            | RecordType::EXIT
            | RecordType::LOST => {
                let raw = RawEventRecord::new(kind, misc, RawData::Single(bytes), parse_info(order));
                Self::from_library(raw.parse().ok()?, misc)
            }
            _ => Self::Other,
        })
    }

    fn from_library(record: EventRecord<'a>, misc: u16) -> Self {
        let borrowed = |data: RawData<'a>| match data {
            RawData::Single(bytes) | RawData::Split(bytes, _) => text(bytes),
        };
        match record {
            EventRecord::Mmap(map) => Self::Map(Mapping {
                pid: map.pid,
                mode: map.cpu_mode,
                start: map.address,
                length: map.length,
                offset: map.page_offset,
                path: borrowed(map.path),
                build_id: None,
                inode: 0,
                generation: 0,
                protection: if map.is_executable { 1 | PROT_EXEC } else { 1 },
                flags: 0,
            }),
            EventRecord::Mmap2(map) => {
                let (build_id, inode, generation) = match map.file_id {
                    Mmap2FileId::BuildId(id) => {
                        (Some(id).filter(|id| id.iter().any(|&byte| byte != 0)), 0, 0)
                    }
                    Mmap2FileId::InodeAndVersion(file) => (None, file.inode, file.inode_generation as u32),
                };
                Self::Map(Mapping {
                    pid: map.pid,
                    mode: map.cpu_mode,
                    start: map.address,
                    length: map.length,
                    offset: map.page_offset,
                    path: borrowed(map.path),
                    build_id,
                    inode,
                    generation,
                    protection: map.protection,
                    flags: map.flags,
                })
            }
            EventRecord::Comm(comm) => Self::Comm {
                pid: comm.pid,
                tid: comm.tid,
                name: borrowed(comm.name),
                is_exec: comm.is_execve,
            },
            EventRecord::Fork(fork) => Self::Fork {
                pid: fork.pid,
                tid: fork.tid,
                parent_pid: fork.ppid,
                parent_tid: fork.ptid,
                is_made_up: misc & constants::PERF_RECORD_MISC_FORK_EXEC != 0,
            },
            EventRecord::Exit(exit) => Self::Exit { pid: exit.pid, tid: exit.tid },
            EventRecord::Lost(lost) => Self::LostChunk { records: lost.count },
            _ => Self::Other,
        }
    }
}

/// Only the byte order matters to the records that are given to the library.
fn parse_info(order: ByteOrder) -> RecordParseInfo {
    RecordParseInfo {
        endian: order.into(),
        sample_format: SampleFormat::empty(),
        branch_sample_format: BranchSampleFormat::empty(),
        read_format: ReadFormat::empty(),
        common_data_offset_from_end: None,
        sample_regs_user: 0,
        user_regs_count: 0,
        sample_regs_intr: 0,
        intr_regs_count: 0,
        id_parse_info: RecordIdParseInfo {
            nonsample_record_id_offset_from_end: None,
            sample_record_id_offset_from_start: None,
        },
        nonsample_record_time_offset_from_end: None,
        sample_record_time_offset_from_start: None,
    }
}

/// perf's name for a record type, or `None` for one that is newer than this reader.
pub fn record_type_name(kind: u32) -> Option<&'static str> {
    const KERNEL: &str = "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START \
        LOST_SAMPLES SWITCH SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE AUX_OUTPUT_HW_ID \
        CALLCHAIN_DEFERRED";
    const USER: &str = "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE \
        AUXTRACE_ERROR THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV FEATURE COMPRESSED \
        FINISHED_INIT COMPRESSED2 BPF_METADATA SCHEDSTAT_CPU SCHEDSTAT_DOMAIN";
    match kind.checked_sub(64) {
        Some(index) => USER.split(' ').nth(index as usize),
        None => KERNEL.split(' ').nth(kind.checked_sub(1)? as usize),
    }
}
