//! Decides which module a mapping belongs to.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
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

/// Every module that has been mapped.
pub(crate) struct Modules<'s> {
    pub all: Vec<Arc<Module<'s>>>,
    pub generated: Vec<GeneratedCode<'s>>,
    by_path: HashMap<String, Vec<u32>>,
    by_pid: HashMap<i32, u32>,
    /// What the header notes for a path; `None` if it notes two builds, which mappings then cannot tell apart.
    noted_ids: HashMap<String, Option<BuildId>>,
    noted: usize,
}

impl<'s> Modules<'s> {
    pub fn new() -> Self {
        let (by_path, by_pid, noted_ids) = Default::default();
        let mut modules =
            Self { all: Vec::new(), generated: Vec::new(), by_path, by_pid, noted_ids, noted: 0 };
        for level in LEVELS {
            let is_guest = matches!(level, Level::GuestKernel | Level::GuestUser);
            modules.add(if is_guest { "[guest]" } else { "[unknown]" }, Kind::Nameless, level);
        }
        modules
    }

    fn add(&mut self, path: &str, kind: Kind, level: Level) -> u32 {
        let index = self.all.len() as u32;
        let (build_id, text, binary, perf_map) = Default::default();
        self.all.push(Arc::new(Module {
            index,
            path: path.into(),
            kind,
            level,
            build_id,
            text,
            binary,
            perf_map,
        }));
        index
    }

    /// Takes in the build ids that the header has gained.
    pub fn note_build_ids(&mut self, header: &Header) {
        for entry in &header.features.build_ids[self.noted..] {
            let id = BuildId(entry.id.clone());
            for &index in self.by_path.get(&entry.path).into_iter().flatten() {
                self.all[index as usize].build_id.get_or_init(|| id.clone());
            }
            let noted = self.noted_ids.entry(entry.path.clone()).or_insert_with(|| Some(id.clone()));
            noted.take_if(|noted| *noted != id);
        }
        self.noted = header.features.build_ids.len();
    }

    pub fn named(
        &mut self,
        path: &str,
        kind: Kind,
        level: Level,
        recorded_id: Option<&[u8]>,
    ) -> Arc<Module<'s>> {
        let id = recorded_id.or_else(|| Some(&self.noted_ids.get(path)?.as_ref()?.0));
        let is_same = |&&index: &&u32| {
            let module = &self.all[index as usize];
            module.kind == kind && module.build_id.get().map(|id| &id.0[..]) == id
        };
        if let Some(&index) =
            self.by_path.get(path).and_then(|known| known.iter().rev().take(64).find(is_same))
        {
            return self.all[index as usize].clone();
        }
        let id = id.map(|id| BuildId(id.to_vec()));
        let index = self.add(path, kind, level);
        self.by_path.entry(path.into()).or_default().push(index);
        let module = self.all[index as usize].clone();
        id.map(|id| module.build_id.set(id));
        module
    }

    pub fn jit(&mut self, pid: i32) -> Arc<Module<'s>> {
        let known = self.by_pid.get(&pid).copied();
        let index =
            known.unwrap_or_else(|| self.add(&format!("/tmp/perf-{pid}.map"), Kind::Jit(pid), Level::User));
        self.by_pid.insert(pid, index);
        self.all[index as usize].clone()
    }

    pub fn generate(&mut self, pid: i32, addresses: Range<u64>, name: GeneratedName<'s>) -> Mapped<'s> {
        let Range { start, end } = addresses;
        self.generated.push(GeneratedCode { addresses, name });
        let code = self.generated.len() as u32;
        Mapped { start, end, bias: 0, module: self.jit(pid), code, is_executable: true, details: (5, 0, 0) }
    }

    /// What an MMAP record maps.
    pub fn mapped(&mut self, mapping: &Mapping, machine: &Machine) -> Mapped<'s> {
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
                ..machine.kernel_release.clone()
            });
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
        Mapped {
            start,
            end,
            bias,
            module,
            code: 0,
            is_executable,
            details: (mapping.protection, mapping.flags, mapping.inode),
        }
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
