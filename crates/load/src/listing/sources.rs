//! Finds a source file, and judges whether it is the one that was compiled.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use perfread_binaries::{Attempt, Miss, SourceText};
use perfread_profile::{ModuleId, SourceOrigin, SourceState};

use super::Lister;

pub(super) struct Source<'s> {
    pub origin: SourceOrigin,
    /// Only if it may be shown.
    text: Option<SourceText<'s>>,
}

impl Source<'_> {
    pub fn line(&self, number: u32) -> Option<String> {
        self.text.as_ref()?.line(number)
    }

    pub fn line_count(&self) -> u32 {
        self.text.as_ref().map_or(0, SourceText::line_count)
    }
}

impl<'s> Lister<'s> {
    /// The file at `path`, from whose line `number` the code at `address` of `module` was compiled.
    pub(super) fn source(
        &mut self,
        module: ModuleId,
        path: &str,
        number: u32,
        address: u64,
    ) -> Rc<Source<'s>> {
        let key = (module, path.to_owned());
        if let Some(known) = self.sources.get(&key) {
            return known.clone();
        }
        let source = Rc::new(self.find_source(module, path, number, address));
        self.sources.insert(key, source.clone());
        source
    }

    /// Where the file may be, each path with whether the user pointed there.
    fn candidates(&self, path: &str, has_checksum: bool) -> Vec<(PathBuf, bool)> {
        let (files, search) = (&self.view.profile.files, self.source_search);
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let names: Vec<_> = Path::new(path).components().filter(is_name).collect();
        // One library's `src/lib.rs` must not stand in for another's.
        let is_own = |end: &PathBuf| {
            has_checksum
                || files.iter().all(|file| file.path == path || !Path::new(&file.path).ends_with(end))
        };
        let ends: Vec<PathBuf> = (0..names.len()).map(|start| names[start..].iter().collect()).collect();
        let in_folders = (ends.iter().enumerate())
            .filter(|&(index, end)| !search.folders.is_empty() && (index == 0 || is_own(end)))
            .flat_map(|(_, end)| search.folders.iter().map(move |folder| folder.join(end)));
        let remapped = search.remaps.iter().filter_map(|(from, to)| {
            let rest = Path::new(path).strip_prefix(from).ok()?;
            Some(to.components().chain(rest.components()).collect())
        });
        let in_symfs = self.search.symfs.iter().zip(ends.first()).map(|(root, whole)| root.join(whole));
        let recorded = in_symfs.chain([path.into()]).map(|path| (path, false));
        remapped.map(|path| (path, true)).chain(recorded).chain(in_folders.map(|path| (path, true))).collect()
    }

    fn find_source(&mut self, module: ModuleId, path: &str, number: u32, address: u64) -> Source<'s> {
        let build = self.build(module);
        let binary = build.as_ref().as_ref().ok();
        let checksum = binary.and_then(|binary| binary.dwarf()?.source_checksum(address, path));
        // A copy of a binary is younger than its build, so the profile's date can be the closer bound.
        let built = binary.and_then(|binary| binary.path()?.metadata().ok()?.modified().ok());
        let written = &self.inputs.written;
        let latest = built.map_or(*written.start(), |built| built.min(*written.end()));
        let judge = |text: &SourceText| match checksum {
            Some(checksum) if text.has_checksum(checksum) => SourceState::Verified,
            Some(_) => SourceState::Changed,
            None if text.line_count() < number => SourceState::Changed,
            None if text.modified > latest => SourceState::Newer,
            None if built.is_some() => SourceState::Older,
            None => SourceState::Unverified,
        };

        let (mut opened, mut refused) = (Vec::new(), None);
        for (path, is_chosen) in self.candidates(path, checksum.is_some()) {
            match SourceText::open(self.storage, &path) {
                Ok(text) => opened.push((judge(&text), is_chosen, path, text)),
                Err(Miss::Absent) => {}
                Err(miss) => refused = refused.or(Some(Attempt { path, miss })),
            }
        }
        let best = opened
            .into_iter()
            .min_by_key(|&(state, is_chosen, ..)| (state, state >= SourceState::Newer && !is_chosen));
        let Some((state, is_chosen, found, text)) = best else {
            let reason = refused.map_or("was not found".into(), |attempt| format!("was not read: {attempt}"));
            let caveat = Some(format!("{reason}; point to it with --source-dir or --remap-source"));
            let origin = SourceOrigin { path: path.into(), found: None, state: SourceState::Missing, caveat };
            return Source { origin, text: None };
        };

        // Copies and checkouts have new dates, so for a file that the user pointed to a date is only a doubt.
        let is_shown = state < SourceState::Newer
            || self.source_search.trusts_all
            || (state == SourceState::Newer && is_chosen);
        let consequence = if is_shown {
            "its lines may not match"
        } else {
            "its text is left out; --trust-sources shows it"
        };
        let caveat = match state {
            SourceState::Unverified => {
                Some("cannot be checked without its binary; its lines may not match".into())
            }
            SourceState::Newer => {
                Some(format!("is newer than the build and may have changed; {consequence}"))
            }
            SourceState::Changed => Some(format!("has changed since the build; {consequence}")),
            _ => None,
        };
        let origin = SourceOrigin { path: path.into(), found: Some(found), state, caveat };
        Source { origin, text: is_shown.then_some(text) }
    }
}
