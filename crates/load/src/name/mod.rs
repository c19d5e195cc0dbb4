//! Gives names to sites, each once, and puts them in a profile. Modules are named in parallel.

mod covers;
mod folding;
mod module;
mod sources;

use foldhash::HashMap;
use perfread_binaries::{BuildId, Position};
use perfread_profile::names::distinguishing_ends;
use perfread_profile::{
    Cut, Event, FileId, Function, FunctionId, FunctionKind, Line, ModuleId, Profile, Site, SiteFrame, SiteId,
    SourceFile,
};
use perfread_recording::{Header, SampleFormat};
use rayon::prelude::*;

pub(crate) use module::ModuleNamer;
use module::NamedSite;
pub use module::source_of;
use sources::Symbols;

use crate::machine::{Kind, Machine};
use crate::options::Options;
use crate::track::Tracker;
use crate::walk::{MARKERS, SiteKey, SiteKeys, Sites};

pub(crate) struct Namer<'m, 's> {
    pub machine: &'m Machine<'s>,
    pub options: Options<'m>,
    pub profile: Profile,
    /// By site. Those beyond the profile's sites are yet to be named.
    keys: SiteKeys,
    /// By the profile's module.
    pub modules: Vec<ModuleNamer<'s>>,
    /// By the machine's index.
    pub module_ids: Vec<Option<ModuleId>>,
    file_ids: HashMap<&'s str, FileId>,
    /// The sites whose symbol holds several functions, with its start.
    folded: HashMap<SiteId, u64>,
    /// The same by site, which is quicker to ask for every frame.
    is_folded: Vec<bool>,
    /// The site that a folded one becomes under a caller.
    resolved_calls: HashMap<(SiteId, SiteId), SiteId>,
}

/// A module, with its namer and its sites that have no name yet.
type Work<'w, 's> = (ModuleId, (&'w mut ModuleNamer<'s>, &'w mut Vec<(SiteKey, SiteId)>));

impl<'m, 's> Namer<'m, 's> {
    pub fn new(machine: &'m Machine<'s>, options: Options<'m>) -> Self {
        Self {
            machine,
            options,
            profile: Profile::with_markers(),
            keys: SiteKeys::default(),
            modules: Vec::new(),
            module_ids: Vec::new(),
            file_ids: HashMap::default(),
            folded: HashMap::default(),
            is_folded: Vec::new(),
            resolved_calls: HashMap::default(),
        }
    }

    /// The id of a site. If it is new, it waits for [`Self::name_pending`].
    #[inline]
    pub fn number(&mut self, key: SiteKey) -> SiteId {
        SiteId(self.keys.number(key))
    }

    /// Numbers the sites of all workers, and tells for each worker what its own are called here.
    ///
    /// They are numbered in the order of the batches that met them, whichever worker had those. An address
    /// without a name gets a site for each worker that met it: there can be very many, and few are met twice.
    pub fn number_all(&mut self, workers: &[&Sites]) -> Vec<Vec<SiteId>> {
        let mut runs = Vec::new();
        for (worker, sites) in workers.iter().enumerate() {
            let mut keys = &sites.keys[..];
            for &(job, first) in sites.firsts_of_jobs.iter().rev() {
                runs.extend(keys.split_off(first as usize..).map(|keys| (job, worker, keys)));
            }
        }
        runs.sort_unstable_by_key(|&(job, ..)| job);
        let is_nameless = self.machine.are_nameless();
        let all = runs.iter().flat_map(|(.., keys)| *keys);
        self.keys.reserve(all.filter(|key| !is_nameless[key.module as usize]).count());
        let mut number = |&key: &SiteKey| match is_nameless[key.module as usize] {
            true => SiteId(self.keys.push(key)),
            false => self.number(key),
        };
        let mut ids = vec![Vec::from(Cut::ALL.map(Cut::site)); workers.len()];
        for (_, worker, keys) in runs {
            ids[worker].extend(keys.iter().map(&mut number));
        }
        ids
    }

    fn module_id(&mut self, index: u32) -> ModuleId {
        if self.module_ids.len() <= index as usize {
            self.module_ids.resize(index as usize + 1, None);
        }
        *self.module_ids[index as usize].get_or_insert_with(|| {
            self.modules.push(ModuleNamer::new(self.machine.module(index), self.options.naming));
            ModuleId(self.modules.len() as u32 - 1)
        })
    }

    /// Names the sites that have a number and no name.
    pub fn name_pending(&mut self, tracker: &Tracker<'_, 's>) {
        let first = self.profile.sites.len();
        self.module_id(0);
        let mut pending: Vec<Vec<(SiteKey, SiteId)>> = Vec::new();
        for index in first..self.keys.len() {
            let module = self.module_id(self.keys[index].module);
            if pending.len() <= module.index() {
                pending.resize_with(self.modules.len(), Vec::new);
            }
            pending[module.index()].push((self.keys[index], SiteId(index as u32)));
        }
        self.describe_recording(tracker);

        let (machine, needs, generated) = (self.machine, self.options.needs, &tracker.modules.generated);
        let names: Vec<_> = self.profile.modules.iter().map(|module| module.name.clone()).collect();
        let mut modules = std::mem::take(&mut self.modules);
        let work = (0..)
            .map(ModuleId)
            .zip(modules.iter_mut().zip(&mut pending))
            .filter(|(_, (_, sites))| !sites.is_empty());
        let (nameless, mut named): (Vec<_>, Vec<_>) =
            work.partition(|(_, (namer, _))| namer.module.kind == Kind::Nameless);
        named.sort_by_key(|(_, (_, sites))| std::cmp::Reverse(sites.len()));
        let sort = |sites: &mut [(SiteKey, SiteId)]| {
            sites.par_sort_unstable_by_key(|(key, _)| {
                u128::from(key.offset) << 32 | u128::from(key.variant())
            });
        };
        let look_up = |(module, (namer, sites)): &mut Work<'_, 's>| {
            sort(sites);
            namer.look_up(
                sites,
                &Symbols::of(&namer.module, &names[module.index()], machine, generated),
                needs,
            )
        };
        let finish = |(module, (namer, sites)): Work<'_, 's>, looked_up| {
            let source = namer.module.clone();
            let binary = Symbols::of(&source, &names[module.index()], machine, generated).binary();
            namer.name(sites, looked_up, binary, needs);
        };
        let name_by_address = || {
            self.profile.sites.resize(self.keys.len(), Site::default());
            // Some room for the named ones too saves a copy of these.
            let count: usize = nameless.iter().map(|(_, (_, sites))| sites.len()).sum();
            self.profile.functions.reserve(count + count / 2);
            for (module, (_, sites)) in nameless {
                sort(sites);
                self.name_by_address(module, &std::mem::take(sites), first);
            }
        };
        // All threads look up the largest module, and the others fill the time in which one names it.
        let mut named = named.into_iter();
        let largest = named.next().map(|mut work| (look_up(&mut work), work));
        let name_other = |mut work| {
            let looked_up = look_up(&mut work);
            finish(work, looked_up);
        };
        rayon::join(
            || largest.map(|(looked_up, work)| finish(work, looked_up)),
            || rayon::join(|| named.par_bridge().for_each(name_other), name_by_address),
        );
        self.modules = modules;

        // Another profile can know a build by its id although this one's recording lacks it.
        for (module, namer) in
            self.profile.modules.iter_mut().zip(&self.modules).filter(|_| needs.declarations)
        {
            let found = || Some(BuildId(namer.module.binary.get()?.build_id()?.to_vec()).to_string());
            module.build_id = module.build_id.take().or_else(found);
        }
        self.is_folded.resize(self.keys.len(), false);
        self.profile.functions.reserve(self.modules.iter().map(ModuleNamer::new_function_count).sum());
        let known_files = self.profile.files.len();
        for (index, sites) in pending.iter().enumerate().filter(|(_, sites)| !sites.is_empty()) {
            self.take_names(ModuleId(index as u32), sites);
        }
        if self.profile.files.len() > known_files {
            self.profile.name_files();
        }
    }

    fn line(&mut self, position: Position<'s>) -> Line {
        let file = *self.file_ids.entry(position.path).or_insert_with(|| {
            self.profile.files.push(SourceFile { path: position.path.into(), name: String::new() });
            FileId(self.profile.files.len() as u32 - 1)
        });
        Line { file, number: position.line }
    }

    /// Junk in recorded chains can make more such sites than of any other kind. Those before `first` have names.
    fn name_by_address(&mut self, module: ModuleId, sites: &[(SiteKey, SiteId)], first: usize) {
        let mut offsets = Vec::with_capacity(sites.len());
        self.profile.frames.reserve(sites.len());
        for &(key, id) in sites {
            let twin = (first > MARKERS).then(|| self.keys.find(key.twin())).flatten().map(SiteId);
            let profile = &mut self.profile;
            let known = twin.filter(|twin| twin.index() < first).map(|twin| profile.host_of(twin));
            offsets.extend((known.is_none() && offsets.last() != Some(&key.offset)).then_some(key.offset));
            let function = known.unwrap_or(FunctionId((profile.functions.len() + offsets.len() - 1) as u32));
            let (frame, offset, is_detached) = (profile.frames.len() as u32, key.offset, key.is_detached());
            profile.frames.push(SiteFrame { function, line: None });
            let frames = frame..frame + 1;
            profile.sites[id.index()] =
                Site { module, address: offset, offset, symbol_offset: 0, frames, is_detached };
        }
        let unnamed = |offset| Function { module, ..Function::unnamed(FunctionKind::Address, offset, "") };
        self.profile.functions.par_extend(offsets.into_par_iter().with_min_len(1024).map(unnamed));
    }

    fn take_names(&mut self, module: ModuleId, sites: &[(SiteKey, SiteId)]) {
        let (functions, named) = self.modules[module.index()].take_results();
        for (declaration, function) in functions {
            self.modules[module.index()].function_ids.push(FunctionId(self.profile.functions.len() as u32));
            let declaration = declaration.map(|position| self.line(position));
            self.profile.functions.push(Function { module, declaration, ..function });
        }
        let (namer, all) = (&mut self.modules[module.index()], &mut self.profile.functions);
        let module_name = &self.profile.modules[module.index()].name;
        namer.unnamed_ids.extend((all.len() as u32..).take(namer.new_unnamed.len()).map(FunctionId));
        let unnamed = |(kind, offset)| Function { module, ..Function::unnamed(kind, offset, module_name) };
        all.par_extend(
            std::mem::take(&mut namer.new_unnamed).into_par_iter().with_min_len(1024).map(unnamed),
        );
        for (&(key, id), NamedSite { address, symbol_offset, folded, frames }) in sites.iter().zip(named) {
            let start = self.profile.frames.len() as u32;
            for (function, position) in frames {
                let function = self.modules[module.index()].function_id(function);
                let line = position.map(|position| self.line(position));
                self.profile.frames.push(SiteFrame { function, line });
            }
            let frames = start..self.profile.frames.len() as u32;
            self.profile.sites[id.index()] = Site {
                module,
                address,
                offset: key.offset,
                symbol_offset,
                frames,
                is_detached: key.is_detached(),
            };
            self.folded.extend(folded.map(|start| (id, start)));
            self.is_folded[id.index()] = folded.is_some();
        }
    }

    /// Brings the events, threads and modules of the profile up to date.
    fn describe_recording(&mut self, tracker: &Tracker<'_, 's>) {
        let profile = &mut self.profile;
        profile.events = events(tracker.recording.header());
        tracker.threads.extend(&mut profile.threads);
        profile.cgroups.extend_from_slice(&tracker.cgroups[profile.cgroups.len()..]);
        profile.lost = tracker.lost;
        if profile.modules.len() == self.modules.len() {
            return;
        }

        let modules = || self.modules.iter().map(|namer| &namer.module);
        let paths: Vec<_> = modules().map(|module| &*module.path).collect();
        let mut builds_at_path: HashMap<&str, usize> = HashMap::default();
        paths.iter().for_each(|path| *builds_at_path.entry(path).or_default() += 1);
        let new = modules().zip(distinguishing_ends(&paths)).skip(profile.modules.len());
        profile.modules.extend(new.map(|(module, end)| {
            let build_id = module.build_id.get().map(ToString::to_string);
            let name = module.special_name().unwrap_or_else(|| match &build_id {
                Some(id) if builds_at_path[&*module.path] > 1 => format!("{end} [{id:.8}]"),
                _ => end.to_owned(),
            });
            perfread_profile::Module { name, path: module.path.clone(), build_id, level: module.level }
        }));
    }
}

fn events(header: &Header) -> Vec<Event> {
    let event = |(index, event): (usize, &perfread_recording::Event)| {
        let group =
            header.features.groups.iter().find(|group| index.wrapping_sub(group.leader) < group.members);
        // A member whose counter is read with the leader's sample shares its stack.
        let leader = group.and_then(|group| header.events.get(group.leader));
        let shares_stacks =
            leader.is_some_and(|leader| leader.fields.contains(SampleFormat::READ) && leader.has_stacks());
        Event {
            name: event.name.clone(),
            counts_time: event.counts_time(),
            unit: None,
            has_stacks: event.has_stacks() || shares_stacks,
            group: group.map(|group| (group.name.clone(), group.leader)),
        }
    };
    header.events.iter().enumerate().map(event).collect()
}
