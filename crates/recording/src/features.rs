//! The optional sections that describe the recorded machine and command.

use linux_perf_data::Feature;
use linux_perf_data::linux_perf_event_reader::CpuMode;

use crate::bytes::{Cursor, text};

const LONGEST_BUILD_ID: usize = 20;
const MISC_BUILD_ID_SIZE: u16 = 1 << 15;

/// The build id that perf noted for a file.
#[derive(Clone, Debug)]
pub struct BuildIdEntry {
    /// The path, or a name such as `[kernel.kallsyms]`.
    pub path: String,
    /// The id. Old versions of perf pad a short one with zeros to 20 bytes.
    pub id: Vec<u8>,
}

/// Events that were recorded as a group.
#[derive(Clone, Debug)]
pub struct Group {
    /// The name, usually `{anon_group}`.
    pub name: String,
    /// The index of the first event.
    pub leader: usize,
    /// The number of events, with the leader.
    pub members: usize,
}

/// What a recording says about its origin. Whatever it does not say is empty.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Features {
    pub hostname: Option<String>,
    pub os_release: Option<String>,
    pub perf_version: Option<String>,
    pub architecture: Option<String>,
    pub cpu_description: Option<String>,
    pub cpu_id: Option<String>,
    /// Available and online.
    pub cpus: Option<(u32, u32)>,
    pub memory_kb: Option<u64>,
    pub command_line: Vec<String>,
    /// The times of the first and the last sample.
    pub sample_times: Option<(u64, u64)>,
    pub pmus: Vec<(String, u32)>,
    pub build_ids: Vec<BuildIdEntry>,
    pub groups: Vec<Group>,
    /// Sections that are newer than this reader.
    pub unknown: u64,
}

impl Features {
    /// The first feature number that perf 7.3 does not define.
    const FIRST_UNKNOWN: u32 = 35;

    /// The times of the first and the last sample, if known. perf leaves both 0 unless it reads the samples again.
    pub fn span(&self) -> Option<(u64, u64)> {
        self.sample_times.filter(|&times| times != (0, 0))
    }

    /// Takes in one section. Gives `None` if it is damaged.
    pub(crate) fn read(&mut self, feature: Feature, mut section: Cursor) -> Option<()> {
        match feature {
            Feature::HOSTNAME => self.hostname = Some(section.string()?),
            Feature::OSRELEASE => self.os_release = Some(section.string()?),
            Feature::VERSION => self.perf_version = Some(section.string()?),
            Feature::ARCH => self.architecture = Some(section.string()?),
            Feature::CPUDESC => self.cpu_description = Some(section.string()?),
            Feature::CPUID => self.cpu_id = Some(section.string()?),
            Feature::NRCPUS => self.cpus = Some((section.u32()?, section.u32()?)),
            Feature::TOTAL_MEM => self.memory_kb = Some(section.u64()?),
            Feature::SAMPLE_TIME => self.sample_times = Some((section.u64()?, section.u64()?)),
            Feature::CMDLINE => self.command_line = list(section, Cursor::string)?,
            Feature::PMU_MAPPINGS => {
                self.pmus = list(section, |item| item.u32().and_then(|kind| Some((item.string()?, kind))))?;
            }
            Feature::GROUP_DESC => {
                self.groups = list(section, |item| {
                    Some(Group { name: item.string()?, leader: item.u32()? as _, members: item.u32()? as _ })
                })?;
            }
            Feature::BUILD_ID => {
                while !section.rest.is_empty() {
                    let (_, misc, size) = (section.u32()?, section.u16()?, section.u16()?);
                    let body = section.take(usize::from(size).checked_sub(8)?)?;
                    self.read_build_id(misc, Cursor::new(body, section.order))?;
                }
            }
            Feature(number) => self.unknown += u64::from(number >= Self::FIRST_UNKNOWN),
        }
        Some(())
    }

    pub(crate) fn read_build_id(&mut self, misc: u16, mut body: Cursor) -> Option<()> {
        let (_pid, padded) = (body.i32()?, body.take(24)?);
        let stated = (misc & MISC_BUILD_ID_SIZE != 0).then(|| usize::from(padded[LONGEST_BUILD_ID]));
        let id = padded[..stated.unwrap_or(LONGEST_BUILD_ID).min(LONGEST_BUILD_ID)].to_vec();
        let of_guest = matches!(CpuMode::from_misc(misc), CpuMode::GuestKernel | CpuMode::GuestUser);
        if !of_guest && id.iter().any(|&byte| byte != 0) {
            self.build_ids.push(BuildIdEntry { path: text(body.rest).into_owned(), id });
        }
        Some(())
    }
}

/// A count, then that many items. Nothing is reserved up front, since the count may be damaged.
fn list<'a, T>(mut section: Cursor<'a>, item: impl Fn(&mut Cursor<'a>) -> Option<T>) -> Option<Vec<T>> {
    (0..section.u32()?).map(|_| item(&mut section)).collect()
}
