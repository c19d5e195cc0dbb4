//! The recorded machine: its modules, and their binaries, found when a sample first needs them.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::time::SystemTime;

use perfread_binaries::unwind::Architecture;
use perfread_binaries::{
    Attempt, Binary, BuildId, Kernel, PerfMap, Search, Storage, Wanted, WantedKernel, is_this_host,
};
use perfread_profile::Level;
use perfread_recording::{Mapping, Recording};

use crate::chores::Chores;

pub(crate) const KERNEL_NAME: &str = "[kernel.kallsyms]";
/// Below this, a recording may well have no sample in the kernel, and its first records are soon read.
const LONG_RECORDING_BYTES: u64 = 4 << 20;

/// Where a module's names come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// Nowhere: unmapped addresses, data, or a guest.
    Nameless,
    File,
    Vdso,
    /// Code that this process generated.
    Jit(i32),
    Kernel,
    KernelModule(Range<u64>),
    /// One function that the kernel generated, named by the module's path.
    KernelSymbol,
}

/// Something that can be mapped.
pub(crate) struct Module<'s> {
    /// The position among all modules, in the order in which they were first mapped.
    pub index: u32,
    pub path: String,
    pub kind: Kind,
    pub level: Level,
    /// A pipe can give it after the mapping.
    pub build_id: OnceLock<BuildId>,
    /// The file offset and length of its first executable mapping.
    pub text: OnceLock<(u64, u64)>,
    pub binary: OnceLock<Binary<'s>>,
    pub perf_map: OnceLock<Result<PerfMap<'s>, Attempt>>,
    /// Whether it has become one of the [`Chores`].
    pub was_chore: AtomicBool,
}

pub(crate) struct Machine<'s> {
    pub search: &'s Search,
    pub storage: &'s Storage,
    pub architecture: Option<Architecture>,
    modules: RwLock<Vec<Arc<Module<'s>>>>,
    recorded: SystemTime,
    /// Only for a recording of this machine, whose inodes and times can be compared.
    period_of_recording: Option<Range<SystemTime>>,
    /// What the header says; the kernel's mapping adds its addresses.
    pub kernel_in_header: WantedKernel,
    /// Whether the kernel's symbols are worth reading before a sample needs them.
    pub expects_kernel: bool,
    pub mapped_kernel: OnceLock<WantedKernel>,
    kernel: OnceLock<Kernel<'s>>,
    pub chores: Chores<'s>,
}

impl<'s> Machine<'s> {
    pub fn new(recording: &Recording, search: &'s Search, storage: &'s Storage) -> Self {
        let header = recording.header();
        let features = &header.features;
        let architecture = match &features.architecture {
            Some(name) => Architecture::named(name),
            None => header.events.iter().find_map(|event| Architecture::sampling(event.user_registers)),
        };
        let kernel_id = features.build_ids.iter().find(|entry| entry.path == KERNEL_NAME);
        let kernel_in_header = WantedKernel {
            build_id: kernel_id.map(|entry| BuildId(entry.id.clone())),
            release: features.os_release.clone(),
            ..WantedKernel::default()
        };
        // Where perf lists build ids, they are those of what was sampled. A mere guess must cost no download.
        let is_long = recording.progress().1.is_some_and(|size| size >= LONG_RECORDING_BYTES);
        let expects_kernel = match features.build_ids.is_empty() {
            true => {
                is_long
                    && search.debuginfod.is_none()
                    && header.events.iter().any(|event| event.includes_kernel())
            }
            false => kernel_id.is_some(),
        };
        let (mapped_kernel, kernel, chores) = Default::default();
        Self {
            search,
            storage,
            architecture,
            modules: RwLock::default(),
            recorded: recording.written(),
            period_of_recording: recording
                .period_of_writing()
                .filter(|_| is_this_host(features.hostname.as_deref())),
            kernel_in_header,
            expects_kernel,
            mapped_kernel,
            chores,
            kernel,
        }
    }

    pub fn add_module(&self, path: &str, kind: Kind, level: Level) -> Arc<Module<'s>> {
        let mut modules = self.modules.write().unwrap_or_else(PoisonError::into_inner);
        let (index, path) = (modules.len() as u32, path.into());
        let (build_id, text, binary, perf_map, was_chore) = Default::default();
        let module =
            Arc::new(Module { index, path, kind, level, build_id, text, binary, perf_map, was_chore });
        modules.push(module.clone());
        module
    }

    pub fn module(&self, index: u32) -> Arc<Module<'s>> {
        self.modules.read().unwrap_or_else(PoisonError::into_inner)[index as usize].clone()
    }

    /// For each module, whether it is [`Kind::Nameless`].
    pub fn are_nameless(&self) -> Vec<bool> {
        let modules = self.modules.read().unwrap_or_else(PoisonError::into_inner);
        modules.iter().map(|module| module.kind == Kind::Nameless).collect()
    }

    fn wanted_kernel(&self) -> &WantedKernel {
        self.mapped_kernel.get().unwrap_or(&self.kernel_in_header)
    }

    pub fn kernel(&self) -> &Kernel<'s> {
        self.kernel.get_or_init(|| self.search.find_kernel(self.storage, self.wanted_kernel()))
    }

    /// The kernel's symbols, if they have been read.
    pub fn kernel_if_ready(&self) -> Option<&Kernel<'s>> {
        self.kernel.get()
    }

    /// The binary of a user-space module. It may have no files.
    pub fn binary<'m>(&self, module: &'m Module<'s>) -> Option<&'m Binary<'s>> {
        let find = || match module.kind {
            Kind::Vdso => self.search.find_vdso(self.storage, module.build_id.get(), self.wanted_kernel()),
            _ => {
                self.find(&module.path, module.build_id.get(), module.text.get().copied().unwrap_or_default())
            }
        };
        matches!(module.kind, Kind::File | Kind::Vdso).then(|| module.binary.get_or_init(find))
    }

    pub fn perf_map<'m>(&self, module: &'m Module<'s>, pid: i32) -> &'m Result<PerfMap<'s>, Attempt> {
        module.perf_map.get_or_init(|| self.search.find_perf_map(self.storage, pid))
    }

    pub fn was_replaced(&self, mapping: &Mapping) -> bool {
        let file = (mapping.inode, mapping.generation);
        self.period_of_recording.as_ref().is_some_and(|it| self.search.was_replaced(&mapping.path, file, it))
    }

    pub fn find(&self, path: &str, build_id: Option<&BuildId>, text: (u64, u64)) -> Binary<'s> {
        self.search.find(self.storage, Wanted { path, build_id, text, recorded: self.recorded })
    }
}
