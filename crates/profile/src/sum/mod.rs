//! Adds profiles up, one at a time, in the memory of the result.
//!
//! Adding is exact: it merges only what is the same function of the same build, so the order of the inputs and
//! any partial sums make no difference. Different builds are paired once, at the end.

mod builds;
mod closures;
mod events;
mod functions;
mod generated;
mod pairing;
mod undeclared;

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

pub use builds::Pairing;
use functions::FunctionKey;

use crate::model::{
    Cut, Details, FileId, FunctionId, FunctionKind, Level, Line, Module, ModuleId, Profile, Sample, Site,
    SiteFrame, SiteId, SourceFile, StackId, Thread, ThreadId, Weight,
};
use crate::names::{Naming, relabel};
use crate::numbering::Numbering;
use crate::prefix_tree::PrefixTree;

/// What a sum keeps of its inputs.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Keep {
    /// The most sites of a stack, from its leaf.
    pub depth: usize,
    pub inlines: bool,
    /// Without `inlines`, whether inlined code has the line of its call in the host, and not its own.
    pub call_lines: bool,
    pub lines: bool,
    pub addresses: bool,
    /// Whether threads of one name stay apart.
    pub threads: bool,
}

/// A build id or, failing that, a path with the side that it is on.
type BuildKey = (Option<String>, String, Level, u8);
type SiteKey = (ModuleId, u64, bool, SmallVec<SiteFrame, 2>);
type Totals = HashMap<(u16, ThreadId, StackId, Details), Weight>;

/// A growing sum of profiles.
pub struct Sum {
    keep: Keep,
    naming: Naming,
    /// Whether it has several runs, so that process ids and the places of binaries mean nothing.
    is_of_runs: bool,
    profile: Profile,
    /// For each event, its side and what like events share.
    events: Vec<(u8, String)>,
    /// For each module, a bit for each side that has it.
    sides: Vec<u8>,
    modules: HashMap<BuildKey, ModuleId>,
    functions: HashMap<FunctionKey, FunctionId>,
    sites: HashMap<SiteKey, SiteId>,
    files: Numbering<String>,
    threads: Numbering<Thread>,
    cgroups: Numbering<String>,
    stacks: PrefixTree,
    samples: Totals,
    branches: Totals,
}

/// What the sum calls the parts of one input, for those that have been met.
struct Input<'p> {
    profile: &'p Profile,
    side: u8,
    modules: Vec<Option<ModuleId>>,
    functions: Vec<Option<FunctionId>>,
    files: Vec<Option<FileId>>,
    sites: Vec<Option<SiteId>>,
}

impl Sum {
    /// An empty sum. Without `is_of_runs` it only trims and relabels one profile.
    pub fn new(keep: Keep, naming: Naming, is_of_runs: bool) -> Self {
        let mut sum = Self {
            keep,
            naming,
            is_of_runs,
            profile: Profile::with_markers(),
            events: Vec::new(),
            sides: Vec::new(),
            modules: HashMap::default(),
            functions: HashMap::default(),
            sites: HashMap::default(),
            files: Numbering::default(),
            threads: Numbering::default(),
            cgroups: Numbering::default(),
            stacks: PrefixTree::default(),
            samples: Totals::default(),
            branches: Totals::default(),
        };
        sum.build(&Module::unknown(), 0);
        sum
    }

    /// Adds a profile to side 0 or 1. The events of the sides stay apart, so that they can be compared.
    pub fn add(&mut self, profile: &Profile, side: u8) {
        let mut input = Input {
            profile,
            side,
            modules: vec![None; profile.modules.len()],
            functions: vec![None; profile.functions.len()],
            files: vec![None; profile.files.len()],
            sites: vec![None; profile.sites.len()],
        };
        Cut::ALL.into_iter().for_each(|cut| input.sites[cut.site().index()] = Some(cut.site()));
        let events = self.add_events(profile, side);
        let threads: Vec<_> = profile.threads.iter().map(|thread| self.thread(thread)).collect();
        let cgroups: Vec<_> = profile
            .cgroups
            .iter()
            .map(|path| u16::try_from(self.cgroups.number(path.clone())).ok())
            .collect();
        let (stacks, names_all) = (self.add_stacks(&mut input), self.naming.other_labels);
        // Labels depend on namesakes, also on those in frames that are not kept.
        for (function, id) in profile.functions.iter().zip(0..).filter(|_| names_all) {
            if function.kind == FunctionKind::Named {
                self.function(&mut input, FunctionId(id));
            }
        }
        for (samples, are_branches) in [(&profile.samples, false), (&profile.branches, true)] {
            for sample in samples {
                let Some(event) = events[usize::from(sample.event)] else { continue };
                let details = Details {
                    cgroup: sample.details.cgroup.and_then(|index| cgroups[usize::from(index)]),
                    target: sample.details.target.map(|(site, missed)| (self.site(&mut input, site), missed)),
                    ..sample.details
                };
                let stack = stacks.get(sample.stack.index()).map_or(StackId::EMPTY, |&stack| StackId(stack));
                let totals = if are_branches { &mut self.branches } else { &mut self.samples };
                *totals.entry((event, threads[sample.thread.index()], stack, details)).or_default() +=
                    sample.weight;
            }
        }
        self.profile.is_foreign |= profile.is_foreign;
        let lost = &mut self.profile.lost;
        lost.samples = lost.samples.saturating_add(profile.lost.samples);
        lost.chunks = lost.chunks.saturating_add(profile.lost.chunks);
        lost.records = lost.records.saturating_add(profile.lost.records);
    }

    /// The sum's stack for each of the input's that a sample has.
    fn add_stacks(&mut self, input: &mut Input) -> Vec<u32> {
        let profile = input.profile;
        let sampled = || profile.samples.iter().chain(&profile.branches).map(|sample| sample.stack);
        let depth = self.keep.depth.max(1);
        let mut is_kept = vec![depth == usize::MAX; profile.sites.len()];
        for stack in sampled().take_while(|_| depth < usize::MAX) {
            profile.sites_of(stack).take(depth).for_each(|site| is_kept[site.index()] = true);
        }
        // Sites bring their functions in the order in which those were met, however many threads loaded the input.
        let site = |(is_kept, site)| if is_kept { self.site(input, SiteId(site)).0 } else { 0 };
        let sites: Vec<_> = is_kept.into_iter().zip(0..).map(site).collect();
        let (mut stacks, mut path) = (vec![PrefixTree::ROOT; profile.stacks.len()], Vec::new());
        if depth == usize::MAX {
            for (index, node) in profile.stacks.iter().enumerate() {
                let caller = stacks.get(node.caller.index()).copied().unwrap_or(PrefixTree::ROOT);
                stacks[index] = self.stacks.child(caller, sites[node.site.index()]);
            }
            return stacks;
        }
        for stack in sampled().filter(|&stack| stack != StackId::EMPTY) {
            path.extend(profile.sites_of(stack).take(depth));
            let extend = |caller, site: SiteId| self.stacks.child(caller, sites[site.index()]);
            stacks[stack.index()] = path.drain(..).rev().fold(PrefixTree::ROOT, extend);
        }
        stacks
    }

    fn thread(&mut self, thread: &Thread) -> ThreadId {
        let comm = || Arc::clone(&thread.comm);
        let named = || Thread { pid: 0, tid: 0, comm: comm(), last_comm: comm(), process_comm: comm() };
        ThreadId(self.threads.number(if self.keep.threads { thread.clone() } else { named() }))
    }

    fn build(&mut self, module: &Module, side: u8) -> ModuleId {
        let mut module = module.clone();
        if self.is_of_runs && module.is_jit() {
            (module.name, module.path) = ("[JIT]".into(), "[JIT]".into());
        }
        let (path, side_of_key) = match module.build_id {
            Some(_) if self.is_of_runs => (String::new(), 0),
            // Nothing says that the code was the same on both sides.
            None if module.path.starts_with('/') || module.is_jit() => (module.path.clone(), side),
            _ => (module.path.clone(), 0),
        };
        let key = (module.build_id.clone(), path, module.level, side_of_key);
        let id = *self.modules.entry(key).or_insert(ModuleId(self.profile.modules.len() as u32));
        self.sides.resize(self.modules.len(), 0);
        self.sides[id.index()] |= 1 << side;
        match self.profile.modules.get_mut(id.index()) {
            Some(known) if builds::preference(&module) > builds::preference(known) => *known = module,
            Some(_) => {}
            None => self.profile.modules.push(module),
        }
        id
    }

    fn module(&mut self, input: &mut Input, id: ModuleId) -> ModuleId {
        *input.modules[id.index()].get_or_insert_with(|| self.build(&input.profile[id], input.side))
    }

    fn line(&mut self, input: &mut Input, line: Line) -> Line {
        let number = || FileId(self.files.number(input.profile[line.file].path.clone()));
        Line { file: *input.files[line.file.index()].get_or_insert_with(number), ..line }
    }

    fn site(&mut self, input: &mut Input, id: SiteId) -> SiteId {
        if let Some(known) = input.sites[id.index()] {
            return known;
        }
        let (site, all) = (&input.profile[id], input.profile.frames_of(id));
        let Keep { inlines, call_lines, lines, addresses, .. } = self.keep;
        let is_sml = input.profile[all[0].function].is_sml;
        let inlines = inlines || (is_sml && !self.naming.hides_inlined);
        // MLton's tables have no lines of calls.
        let host =
            [SiteFrame { line: all[if call_lines && !is_sml { 0 } else { all.len() - 1 }].line, ..all[0] }];
        let frame = |frame: &SiteFrame| SiteFrame {
            function: self.function(input, frame.function),
            line: frame.line.filter(|_| lines).map(|line| self.line(input, line)),
        };
        let frames: SmallVec<_, _> = (if inlines { all } else { &host }).iter().map(frame).collect();
        let module = self.module(input, site.module);
        let key = (module, if addresses { site.address } else { 0 }, site.is_detached, frames);
        let add = |key: &SiteKey| self.profile.push_site(Site { module, ..site.clone() }, &key.3);
        *input.sites[id.index()].insert(*self.sites.entry(key).or_insert_with_key(add))
    }

    /// The side of each event.
    pub fn sides(&self) -> Vec<u8> {
        self.events.iter().map(|(side, _)| *side).collect()
    }

    /// The names of the old program and the new one, if only [`Pairing::Programs`] pairs them.
    pub fn lone_programs(&self) -> Option<[String; 2]> {
        builds::lone_program_names(&self.profile, &self.sides)
    }

    /// The sum, with different builds of a binary paired as asked.
    pub fn finish(self, pairing: Pairing) -> Profile {
        let samples = |totals: Totals| {
            let sample =
                |((event, thread, stack, details), weight)| Sample { event, thread, stack, details, weight };
            let mut samples: Vec<_> = totals.into_iter().map(sample).collect();
            // Views walk stacks much faster in the order in which they lie in memory.
            samples.sort_unstable_by_key(|sample| sample.stack);
            samples
        };
        let mut profile = Profile {
            threads: self.threads.values,
            files: self
                .files
                .values
                .into_iter()
                .map(|path| SourceFile { path, name: String::new() })
                .collect(),
            stacks: self.stacks.into_stacks(),
            samples: samples(self.samples),
            branches: samples(self.branches),
            cgroups: self.cgroups.values,
            ..self.profile
        };
        undeclared::merge(&mut profile, self.naming.short);
        if self.is_of_runs && pairing != Pairing::None {
            builds::pair(&mut profile, &self.sides, pairing);
        }
        profile.name_files();
        relabel(&mut profile, self.naming);
        profile
    }
}
