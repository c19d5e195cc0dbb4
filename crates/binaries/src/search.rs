//! Finds the files of one recorded binary, and refuses every file that is not that build.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use object::Object;

use crate::binary::{Binary, Files};
use crate::build_id::BuildId;
use crate::debuginfod::{Artifact, Debuginfod};
use crate::elf::Elf;
use crate::miss::{Attempt, Miss};
use crate::storage::Storage;

/// Stands for the path of the vdso, which has none.
pub(crate) const VDSO_PATH: &str = "/vdso";
const SYSTEM_DEBUG_DIR: &str = "/usr/lib/debug";

/// Where to look for binaries, and how far to trust them.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// A directory that stands for the recorded machine's root.
    pub symfs: Option<PathBuf>,
    /// perf's build-id cache.
    pub build_id_cache: Option<PathBuf>,
    /// Directories with separate debug files, tried before the system's.
    pub debug_dirs: Vec<PathBuf>,
    /// The cache that debuginfod clients share.
    pub debuginfod_cache: Option<PathBuf>,
    /// The servers to download missing files from, into that cache.
    pub debuginfod: Option<Arc<Debuginfod>>,
    /// The kernel image.
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded kernel's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// Use a file for which no build id vouches, even if it is newer than the mapped one.
    pub trust_binaries: bool,
    /// Use JIT files that another user owns.
    pub any_owner: bool,
}

/// What a recording says about a binary.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// The recorded path.
    pub path: &'a str,
    /// The recorded build id.
    pub build_id: Option<&'a BuildId>,
    /// The file offset and the length of its first executable mapping.
    pub text: (u64, u64),
    /// When the recording was written.
    pub recorded: SystemTime,
}

/// The state of one search.
pub(crate) struct Finder<'s> {
    pub storage: &'s Storage,
    pub files: Files<'s>,
    pub attempts: Vec<Attempt>,
}

impl<'s> Finder<'s> {
    pub fn new(storage: &'s Storage) -> Self {
        Self { storage, files: Files::default(), attempts: Vec::new() }
    }

    /// Uses the file at `path` for whatever is still missing, if `check` finds no fault with it.
    pub fn offer(&mut self, path: PathBuf, check: impl FnOnce(&Elf, SystemTime) -> Result<(), Miss>) {
        if self.files.are_complete() || self.attempts.iter().any(|attempt| attempt.path == path) {
            return;
        }
        let opened = self.storage.map(&path).and_then(|(bytes, metadata)| {
            let elf = Elf::parse(path.clone(), bytes, self.storage)?;
            check(&elf, metadata.modified()?).map(|()| elf)
        });
        match opened {
            Ok(elf) => self.files.add(Arc::new(elf)),
            Err(miss) => self.attempts.push(Attempt { path, miss }),
        }
    }

    pub fn offer_build(&mut self, path: PathBuf, id: &BuildId) {
        self.offer(path, |elf, _| is_build(elf, id));
    }
}

pub(crate) fn is_build(elf: &Elf, id: &BuildId) -> Result<(), Miss> {
    if elf.build_id().is_some_and(|actual| id.matches(actual)) { Ok(()) } else { Err(Miss::OtherBuild) }
}

/// `path` below `root`, even if it is absolute.
pub(crate) fn below(root: &Path, path: impl AsRef<Path>) -> PathBuf {
    root.join(path.as_ref().trim_prefix("/"))
}

impl Search {
    /// Where a path of the recorded machine is here.
    pub(crate) fn rooted(&self, path: impl AsRef<Path>) -> PathBuf {
        self.symfs.as_ref().map_or_else(|| path.as_ref().to_owned(), |root| below(root, &path))
    }

    /// Whether the user vouches for the files at the recorded paths.
    pub(crate) fn trusts_paths(&self) -> bool {
        self.trust_binaries || self.symfs.is_some()
    }

    fn debug_roots(&self) -> impl Iterator<Item = PathBuf> {
        self.debug_dirs.iter().cloned().chain([self.rooted(SYSTEM_DEBUG_DIR)])
    }

    /// The file `name` in the folder that perf's cache keeps for `id`.
    pub(crate) fn cached(&self, id: &BuildId, name: &str) -> Option<PathBuf> {
        Some(self.build_id_cache.as_ref()?.join(id.relative_path("")).join(name))
    }

    /// Every place that is named after a build id. perf's cache calls its copy of the file `cached_as`.
    fn paths_by_id(&self, id: &BuildId, cached_as: &str) -> Vec<PathBuf> {
        let cached = [cached_as, "debug"].into_iter().filter_map(|name| self.cached(id, name));
        let installed = self.debug_roots().map(|root| root.join(id.relative_path(".debug")));
        // Other clients leave an empty file to note that a server had none.
        let downloaded = [Artifact::DebugInfo, Artifact::Executable]
            .into_iter()
            .filter_map(|artifact| self.downloaded(id, artifact))
            .filter(|path| !path.metadata().is_ok_and(|metadata| metadata.len() == 0));
        cached.chain(installed).chain(downloaded).collect()
    }

    /// Finds a user-space binary. It has no files if nothing matched; its attempts say why.
    pub fn find<'s>(&'s self, storage: &'s Storage, wanted: Wanted) -> Binary<'s> {
        let deleted = wanted.path.strip_suffix(" (deleted)");
        let path = Path::new(deleted.unwrap_or(wanted.path));
        let mut finder = Finder::new(storage);
        let check = |elf: &Elf, modified| match wanted.build_id {
            Some(id) => is_build(elf, id),
            None if self.trusts_paths() => Ok(()),
            None if deleted.is_some() => Err(Miss::Replaced),
            None if modified > wanted.recorded => Err(Miss::Newer),
            None => Ok(()),
        };
        finder.offer(self.rooted(path), check);
        // A folder of copied binaries is often flat. Only a build id can vouch for such a file.
        if let (Some(root), Some(name), Some(id)) = (&self.symfs, path.file_name(), wanted.build_id) {
            finder.offer_build(root.join(name), id);
        }
        self.finish(finder, path, wanted.build_id, wanted.text)
    }

    /// Opens a binary that the user named, with its debug files.
    pub fn open<'s>(&'s self, storage: &'s Storage, path: &Path) -> Binary<'s> {
        let mut finder = Finder::new(storage);
        finder.offer(path.to_owned(), |_, _| Ok(()));
        self.finish(finder, &path.canonicalize().unwrap_or_else(|_| path.to_owned()), None, (0, 0))
    }

    /// Adds the cached copies and separate debug files of whatever `finder` has, or `id` names.
    pub(crate) fn finish<'s>(
        &'s self,
        mut finder: Finder<'s>,
        path: &Path,
        id: Option<&BuildId>,
        text: (u64, u64),
    ) -> Binary<'s> {
        let own_id = finder.files.any().and_then(|elf| elf.build_id()).map(|id| BuildId(id.to_vec()));
        let id = own_id.as_ref().or(id);
        if let Some(id) = id {
            let cached_as = if path == Path::new(VDSO_PATH) { "vdso" } else { "elf" };
            self.paths_by_id(id, cached_as).into_iter().for_each(|path| finder.offer_build(path, id));
        }
        self.follow_debug_link(&mut finder, path, id);
        if let Some(id) = id {
            let mut with_suffix = path.as_os_str().to_owned();
            with_suffix.push(".debug");
            let unmerged = path.trim_prefix("/usr");
            for root in self.debug_roots() {
                for name in [Path::new(&with_suffix), path, unmerged] {
                    finder.offer_build(below(&root, name), id);
                }
            }
            self.download_missing(&mut finder, id);
        }
        Binary::new(self, finder, text)
    }

    fn follow_debug_link(&self, finder: &mut Finder, path: &Path, id: Option<&BuildId>) {
        let link = finder.files.any().and_then(|elf| elf.file.gnu_debuglink().ok().flatten());
        let Some((name, checksum)) = link else { return };
        let name = String::from_utf8_lossy(name).into_owned();
        let folder = path.parent().unwrap_or(Path::new("/"));
        let beside = [folder.join(&name), folder.join(".debug").join(&name)].map(|path| self.rooted(path));
        let installed =
            self.debug_roots().flat_map(|root| [below(&root, folder).join(&name), root.join(&name)]);
        for candidate in beside.into_iter().chain(installed) {
            // Equal build ids spare reading the whole file, and outlive dwz, which changes the checksum.
            finder.offer(candidate, |elf, _| match (id, elf.build_id()) {
                (Some(id), Some(_)) => is_build(elf, id),
                _ if crc32fast::hash(elf.bytes) == checksum => Ok(()),
                _ => Err(Miss::OtherChecksum),
            });
        }
    }

    /// The file in which dwz put what `debug` shares with other files.
    pub(crate) fn find_supplement<'s>(&self, debug: &Elf<'s>) -> Option<Arc<Elf<'s>>> {
        let (name, id) = debug.file.gnu_debugaltlink().ok()??;
        let (name, id) = (PathBuf::from(&*String::from_utf8_lossy(name)), BuildId(id.to_vec()));
        let real_path = debug.path.canonicalize().ok()?;
        let in_debug_dirs = name.strip_prefix(SYSTEM_DEBUG_DIR).ok();
        let by_name = [real_path.parent()?.join(&name), self.rooted(&name)].into_iter().chain(
            self.debug_dirs
                .iter()
                .filter_map(|root| Some(root.join(in_debug_dirs.or(name.file_name().map(Path::new))?))),
        );
        let local = by_name.chain(self.paths_by_id(&id, "elf")).find_map(|path| {
            let elf = Elf::open(path, debug.storage)?;
            is_build(&elf, &id).ok().map(|()| Arc::new(elf))
        });
        local.or_else(|| self.download(debug.storage, &id, Artifact::DebugInfo, &mut Vec::new()))
    }

    /// Maps a file that a JIT compiler wrote. Those lie in shared folders, where anyone could plant one.
    pub(crate) fn map_owned<'s>(&self, storage: &'s Storage, path: &Path) -> Result<&'s [u8], Miss> {
        use std::os::unix::fs::MetadataExt;
        let (bytes, metadata) = storage.map(path)?;
        let is_ours = [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid());
        if is_ours || self.any_owner { Ok(bytes) } else { Err(Miss::OtherOwner) }
    }
}
