//! Decides which module a mapping belongs to.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use perfread_binaries::{BuildId, WantedKernel};
use perfread_profile::Level;
use perfread_recording::{CpuMode, Header, Mapping};

use super::space::Mapped;
use crate::machine::{KERNEL_NAME, Kind, Machine, Module};

/// The levels, in the order of their `[unknown]` modules, which come first.
const LEVELS: [Level; 5] =
    [Level::User, Level::Kernel, Level::Hypervisor, Level::GuestKernel, Level::GuestUser];

/// The index of the module for unmapped addresses of a level.
pub(crate) fn unmapped_module(level: Level) -> u32 {
    level as u32
}

/// A function that a JIT compiler made.
pub(crate) struct GeneratedCode<'s> {
    pub addresses: Range<u64>,
    pub name: GeneratedName<'s>,
}

pub(crate) enum GeneratedName<'s> {
    Known(&'s str),
    /// `perf inject --jit` wrote an ELF file for it, which has the code at this offset.
    InFile {
        path: String,
        build_id: Option<BuildId>,
        offset: u64,
    },
}

/// Finds the modules that have been mapped before.
pub(crate) struct Modules<'m, 's> {
    machine: &'m Machine<'s>,
    pub generated: Vec<GeneratedCode<'s>>,
    by_path: HashMap<String, AtPath<'s>>,
    by_pid: HashMap<i32, Arc<Module<'s>>>,
    noted: usize,
}

#[derive(Default)]
struct AtPath<'s> {
    modules: Vec<Arc<Module<'s>>>,
    /// The builds that the header notes. Mappings cannot tell two apart.
    noted_ids: Vec<BuildId>,
    /// By inode and generation, whether a mapped file was replaced during the recording.
    was_replaced: HashMap<(u64, u32), bool>,
    /// Stands for all those that were.
    replaced: Option<Arc<Module<'s>>>,
}

impl<'m, 's> Modules<'m, 's> {
    pub fn new(machine: &'m Machine<'s>) -> Self {
        for level in LEVELS {
            let is_guest = matches!(level, Level::GuestKernel | Level::GuestUser);
            machine.add_module(if is_guest { "[guest]" } else { "[unknown]" }, Kind::Nameless, level);
        }
        let (generated, by_path, by_pid) = Default::default();
        Self { machine, generated, by_path, by_pid, noted: 0 }
    }

    /// Takes in the build ids that the header has gained.
    pub fn note_build_ids(&mut self, header: &Header) {
        for entry in &header.features.build_ids[self.noted..] {
            let id = BuildId(entry.id.clone());
            let AtPath { modules, noted_ids, .. } = self.by_path.entry(entry.path.clone()).or_default();
            modules.iter().for_each(|module| _ = module.build_id.get_or_init(|| id.clone()));
            noted_ids.extend((noted_ids.len() < 2 && !noted_ids.contains(&id)).then_some(id));
        }
        self.noted = header.features.build_ids.len();
    }

    pub fn named(&mut self, path: &str, kind: Kind, level: Level, recorded_id: Option<&[u8]>) -> &Module<'s> {
        let AtPath { modules, noted_ids, .. } = self.by_path.entry_ref(path).or_default();
        let id = recorded_id.or(if let [only] = &noted_ids[..] { Some(&only.0) } else { None });
        let is_same =
            |module: &Arc<Module>| module.kind == kind && module.build_id.get().map(|id| &id.0[..]) == id;
        let from_end = modules.iter().rev().take(64).position(is_same).unwrap_or_else(|| {
            let module = self.machine.add_module(path, kind, level);
            id.map(|id| module.build_id.set(BuildId(id.to_vec())));
            modules.push(module);
            0
        });
        &modules[modules.len() - 1 - from_end]
    }

    /// Whether another file took the place of the mapped one during the recording.
    fn was_replaced(&mut self, mapping: &Mapping) -> bool {
        let known = &mut self.by_path.entry_ref(&*mapping.path).or_default().was_replaced;
        *known
            .entry((mapping.inode, mapping.generation))
            .or_insert_with(|| self.machine.was_replaced(mapping))
    }

    fn replaced(&mut self, path: &str) -> &Module<'s> {
        self.by_path.entry_ref(path).or_default().replaced.get_or_insert_with(|| {
            let module = self.machine.add_module(path, Kind::File, Level::User);
            module.binary.get_or_init(|| self.machine.search.replaced(self.machine.storage, path));
            module
        })
    }

    fn jit(&mut self, pid: i32) -> &Module<'s> {
        let add = || self.machine.add_module(&format!("/tmp/perf-{pid}.map"), Kind::Jit(pid), Level::User);
        self.by_pid.entry(pid).or_insert_with(add)
    }

    pub fn generate(&mut self, pid: i32, addresses: Range<u64>, name: GeneratedName<'s>) -> Mapped {
        self.generated.push(GeneratedCode { addresses: addresses.clone(), name });
        let code = self.generated.len() as u32;
        Mapped { code, ..Mapped::code(addresses, 0, self.jit(pid)) }
    }

    /// What an MMAP record maps.
    pub fn mapped(&mut self, mapping: &Mapping) -> Mapped {
        let machine = self.machine;
        let (path, id) = (&*mapping.path, mapping.build_id.as_deref());
        let (start, mut end) = (mapping.start, mapping.start.saturating_add(mapping.length));
        let in_file = start.wrapping_sub(mapping.offset);
        let (module, bias) = if mapping.mode != CpuMode::Kernel {
            match path {
                _ if mapping.is_anonymous() && mapping.is_executable() => (self.jit(mapping.pid), 0),
                // A 32-bit process has another vdso, which perf files under another name.
                "[vdso]" if end <= 1 << 32 && machine.architecture.is_some() => {
                    (self.named("[vdso32]", Kind::Nameless, Level::User, None), start)
                }
                "[vdso]" => (self.named(path, Kind::Vdso, Level::User, id), start),
                _ if mapping.is_anonymous() || path.starts_with('[') => {
                    (self.named(path, Kind::Nameless, Level::User, None), 0)
                }
                _ if mapping.inode != 0 && mapping.is_executable() && self.was_replaced(mapping) => {
                    (self.replaced(path), in_file)
                }
                _ => (self.named(path, Kind::File, Level::User, id), in_file),
            }
        } else if let Some(anchor) = path.strip_prefix(KERNEL_NAME) {
            // With `kptr_restrict`, perf does not know where the kernel is.
            end = if end == 0 { u64::MAX } else { end };
            let module = self.named(KERNEL_NAME, Kind::Kernel, Level::Kernel, id);
            machine.mapped_kernel.get_or_init(|| WantedKernel {
                build_id: module.build_id.get().cloned(),
                anchor: (mapping.offset != 0 && !anchor.is_empty())
                    .then(|| (anchor.to_owned(), mapping.offset)),
                addresses: start..end,
                ..machine.kernel_in_header.clone()
            });
            if machine.expects_kernel {
                machine.chores.add(&machine.module(module.index));
            }
            (module, 0)
        } else if path.starts_with(['/', '[']) {
            (self.named(path, Kind::KernelModule(start..end), Level::Kernel, id), start)
        } else {
            // The entry trampolines are aliases of kernel code, whose address is given as the offset.
            (
                self.named(
                    KERNEL_NAME,
                    Kind::Kernel,
                    Level::Kernel,
                    machine.mapped_kernel.get().and_then(|it| Some(&it.build_id.as_ref()?.0[..])),
                ),
                in_file,
            )
        };
        // perf marks the kernel's own mappings as data in some versions.
        let is_executable = mapping.is_executable() || mapping.mode == CpuMode::Kernel;
        if is_executable {
            module.text.get_or_init(|| (mapping.offset, mapping.length));
        }
        let details = (mapping.protection, mapping.flags, mapping.inode);
        Mapped { is_executable, details, ..Mapped::code(start..end, bias, module) }
    }
}

impl Module<'_> {
    /// The name that perf gives the module where it is no file name.
    pub fn special_name(&self) -> Option<String> {
        match &self.kind {
            Kind::Jit(pid) => Some(format!("[JIT] tid {pid}")),
            Kind::KernelModule(_) if !self.path.starts_with('[') => {
                let file = self.path.rsplit('/').next()?;
                Some(format!("[{}]", file.split_once(".ko").map_or(file, |(stem, _)| stem).replace('-', "_")))
            }
            Kind::File => None,
            _ => Some(self.path.clone()),
        }
    }
}
