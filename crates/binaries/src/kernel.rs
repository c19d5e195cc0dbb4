//! Finds the symbols and the vdso of the recorded kernel, and never those of another one.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::binary::Binary;
use crate::build_id::BuildId;
use crate::elf::Elf;
use crate::kallsyms::Kallsyms;
use crate::miss::{Attempt, Miss};
use crate::search::{Finder, Search, VDSO_PATH, is_build};
use crate::storage::Storage;

const RUNNING_KALLSYMS: &str = "/proc/kallsyms";
const NT_GNU_BUILD_ID: u32 = 3;

/// What a recording says about its kernel.
#[derive(Clone, Debug, Default)]
pub struct WantedKernel {
    /// The recorded build id.
    pub build_id: Option<BuildId>,
    /// What `uname -r` printed.
    pub release: Option<String>,
    /// The name and the recorded address of a symbol, usually `_text`.
    pub anchor: Option<(String, u64)>,
    /// Where the kernel's code was.
    pub addresses: Range<u64>,
}

/// The symbols of a kernel. Each source comes with what must be added to a recorded address to get its own.
pub struct Kernel<'s> {
    /// The image, which also has DWARF.
    pub vmlinux: Option<(Binary<'s>, u64)>,
    /// The list, which also has the modules.
    pub kallsyms: Option<(Kallsyms<'s>, u64)>,
    /// The paths that were tried in vain.
    pub attempts: Vec<Attempt>,
}

impl WantedKernel {
    /// How far the kernel was moved at boot, given where a source has the anchor.
    fn shift(&self, address_of: impl Fn(&str) -> Option<u64>) -> u64 {
        let anchor = self.anchor.as_ref();
        anchor.and_then(|(name, recorded)| Some(address_of(name)?.wrapping_sub(*recorded))).unwrap_or(0)
    }

    /// Whether this is the running kernel; `None` if the recording does not tell.
    fn is_running(&self) -> Option<bool> {
        if let (Some(id), Some(running)) = (&self.build_id, running_build_id()) {
            return Some(id.matches(&running));
        }
        let running = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        self.release.as_ref().filter(|release| *release != running.trim()).map(|_| false)
    }

    /// Without a build id, only a list with the very same start and end can be the recorded kernel's.
    fn has_layout_of(&self, list: &Kallsyms) -> bool {
        let starts_alike = self.anchor.as_ref().is_some_and(|(name, at)| list.address_of(name) == Some(*at));
        let ends_alike =
            || ["_etext", "_edata"].iter().any(|end| list.address_of(end) == Some(self.addresses.end));
        starts_alike && ends_alike()
    }
}

impl Search {
    /// Finds the recorded kernel's image and symbol list.
    pub fn find_kernel<'s>(&'s self, storage: &'s Storage, wanted: &WantedKernel) -> Kernel<'s> {
        let image = self.find_vmlinux(storage, wanted);
        let mut attempts = image.attempts().to_vec();
        let has_image = image.has_symbol_table() && (self.kallsyms.is_none() || self.vmlinux.is_some());
        let shift = wanted.shift(|name| image.symbol_table().address_of(name));

        let cached = wanted.build_id.as_ref().and_then(|id| self.cached(id, "kallsyms"));
        let candidates = match &self.kallsyms {
            Some(given) => vec![given.clone()],
            // Without the anchor, nothing says where that boot had put the kernel.
            None if wanted.anchor.is_none() => Vec::new(),
            None => cached.into_iter().chain([self.rooted(RUNNING_KALLSYMS)]).collect(),
        };
        let list = candidates.into_iter().find_map(|path| {
            let list = self.read_kallsyms(storage, &path, wanted);
            list.map_err(|miss| attempts.push(Attempt { path, miss })).ok()
        });
        let list_shift = list.as_ref().map(|list| wanted.shift(|name| list.address_of(name)));
        Kernel { vmlinux: has_image.then_some((image, shift)), kallsyms: list.zip(list_shift), attempts }
    }

    fn read_kallsyms<'s>(
        &self,
        storage: &'s Storage,
        path: &Path,
        wanted: &WantedKernel,
    ) -> Result<Kallsyms<'s>, Miss> {
        if path != Path::new(RUNNING_KALLSYMS) {
            let is_given = self.kallsyms.is_some();
            let text = if is_given && !path.is_file() {
                storage.keep(fs::read(path)?)
            } else {
                storage.map(path)?.0
            };
            return Kallsyms::parse(text, storage);
        }
        let is_running = wanted.is_running();
        if is_running == Some(false) {
            return Err(Miss::OtherKernel);
        }
        let list = Kallsyms::parse(storage.keep(fs::read(path)?), storage)?;
        let is_vouched_for = is_running.is_some() || self.kallsyms.is_some();
        if is_vouched_for || wanted.has_layout_of(&list) { Ok(list) } else { Err(Miss::OtherKernel) }
    }

    fn find_vmlinux<'s>(&'s self, storage: &'s Storage, wanted: &WantedKernel) -> Binary<'s> {
        let mut finder = Finder::new(storage);
        if let Some(given) = &self.vmlinux {
            finder.offer(given.clone(), |elf, _| {
                wanted.build_id.as_ref().map_or(Ok(()), |id| is_build(elf, id))
            });
        }
        if let Some(id) = &wanted.build_id {
            let release = wanted.release.as_deref().unwrap_or_default();
            let installed = [
                "/boot/vmlinux".to_owned(),
                format!("/boot/vmlinux-{release}"),
                format!("/usr/lib/debug/boot/vmlinux-{release}"),
                format!("/lib/modules/{release}/build/vmlinux"),
                format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
            ];
            for path in [PathBuf::from("vmlinux")].into_iter().chain(installed.map(|path| self.rooted(path)))
            {
                finder.offer_build(path, id);
            }
        }
        self.finish(finder, Path::new("/boot/vmlinux"), wanted.build_id.as_ref(), (0, 0))
    }

    /// Finds the library that the recorded kernel mapped into 64-bit processes.
    pub fn find_vdso<'s>(
        &'s self,
        storage: &'s Storage,
        id: Option<&BuildId>,
        kernel: &WantedKernel,
    ) -> Binary<'s> {
        let mut finder = Finder::new(storage);
        let own = own_vdso().and_then(|bytes| Elf::parse("[vdso]".into(), storage.keep(bytes), storage).ok());
        let is_recorded =
            |own: &Elf| id.map_or(kernel.is_running() == Some(true), |id| is_build(own, id).is_ok());
        match own {
            Some(own) if is_recorded(&own) => finder.files.add(Arc::new(own)),
            _ => {
                finder.attempts.push(Attempt { path: "this machine's vdso".into(), miss: Miss::OtherKernel })
            }
        }
        if let (Some(root), Some(id)) = (&self.symfs, id) {
            ["[vdso]", "vdso.so", "vdso"]
                .into_iter()
                .for_each(|name| finder.offer_build(root.join(name), id));
        }
        self.finish(finder, Path::new(VDSO_PATH), id, (0, 0))
    }
}

fn running_build_id() -> Option<Vec<u8>> {
    let notes = fs::read("/sys/kernel/notes").ok()?;
    let mut rest = &notes[..];
    loop {
        let mut word = || Some(u32::from_ne_bytes(*rest.split_off(..4)?.first_chunk()?));
        let (name_size, size, kind) = (word()? as usize, word()? as usize, word()?);
        let name = rest.split_off(..name_size.next_multiple_of(4))?;
        let value = rest.split_off(..size.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return Some(value[..size].to_vec());
        }
    }
}

fn own_vdso() -> Option<Vec<u8>> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let (start, end) =
        maps.lines().find(|line| line.ends_with("[vdso]"))?.split(' ').next()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    let mut bytes = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut bytes, start).ok()?;
    Some(bytes)
}
