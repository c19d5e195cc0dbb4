//! Adds up, by address, what the inputs recorded in one build of one binary.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use foldhash::HashMap;
use perfread_binaries::{Binary, BuildId, Storage};
use perfread_load::{ModuleSource, Needs};
use perfread_profile::{Module, Profile, Query, Sample, SiteId, View};
use rayon::prelude::*;

use crate::Outcome;
use crate::gather::LOADED_AT_ONCE;
use crate::input::{self, Input};
use crate::session::Session;

#[derive(Default)]
pub struct Counts {
    /// By the first and the last instruction of code that ran straight through. A plain sample is a run of one.
    pub runs: HashMap<(u64, u64), u64>,
    /// By source, if that is in the binary, and target.
    pub branches: HashMap<(Option<u64>, u64), u64>,
}

impl Counts {
    pub fn are_of_branches(&self) -> bool {
        !self.branches.is_empty()
    }

    fn add(&mut self, other: Self) {
        other.runs.into_iter().for_each(|(run, count)| add(self.runs.entry(run).or_default(), count));
        other
            .branches
            .into_iter()
            .for_each(|(ends, count)| add(self.branches.entry(ends).or_default(), count));
    }
}

/// Saturates, since a saved profile can claim any count.
pub fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

/// How a module of a profile relates to the binary.
#[derive(Clone, Copy, PartialEq)]
enum Kinship {
    /// It is the binary, and the profile knows its sites' addresses if `is_found`, or else only their offsets.
    Same {
        is_found: bool,
    },
    OtherBuild,
    /// It has the binary's file name, but nothing shows which build it was.
    Unproven,
    Unrelated,
}

/// The binary to describe.
pub struct Subject<'a, 's> {
    pub path: &'a Path,
    pub binary: &'a Binary<'s>,
    pub session: &'a Session<'a>,
}

impl Subject<'_, '_> {
    /// The counts of all inputs, with warnings.
    pub fn count(&self, query: &Query) -> Result<(Counts, Vec<String>, Outcome)> {
        let (mut plain, mut of_branches) = (Counts::default(), Counts::default());
        let (mut warnings, mut outcome, mut without_branches) = (Vec::new(), Outcome::Done, Vec::new());
        for paths in self.session.inputs.chunks(LOADED_AT_ONCE) {
            let parts: Vec<_> = paths.par_iter().map(|path| self.count_input(path, query)).collect();
            for (path, part) in paths.iter().zip(parts) {
                let (counts, faults, ending) = part?;
                warnings.extend(faults);
                outcome = outcome.max(ending);
                if counts.are_of_branches() {
                    of_branches.add(counts);
                } else if !counts.runs.is_empty() {
                    without_branches.push(input::name(path));
                    plain.add(counts);
                }
            }
        }
        let counts = if of_branches.are_of_branches() { of_branches } else { plain };
        warnings.extend(without_branches.iter().filter(|_| counts.are_of_branches()).map(|name| {
            format!("{name} is left out: it has no branch stacks, and its samples cannot be added to those of others")
        }));
        self.session.abridge(&mut warnings);
        if counts.runs.is_empty() {
            bail!("there is nothing to export: {}", warnings.join("; "));
        }
        Ok((counts, warnings, outcome))
    }

    fn count_input(&self, path: &Path, query: &Query) -> Result<(Counts, Vec<String>, Outcome)> {
        let (session, name, binary_name) = (self.session, input::name(path), self.path.display());
        let (profile, query, findings) = match Input::open(path)? {
            Input::Saved(saved) => (session.saved_profile(*saved, &name, query)?, query.clone(), None),
            Input::Recording(recording) => {
                let query = session.fit(query, &recording, &name)?;
                let (inlines, depth) = if query.needs_stacks() { (true, usize::MAX) } else { (false, 1) };
                let has_runs = recording.header().events.iter().any(|event| event.has_all_branches());
                let needs = Needs {
                    depth,
                    inlines,
                    addresses: true,
                    branches: has_runs,
                    runs: has_runs,
                    ..Needs::default()
                };
                let (profile, findings) = session.load(*recording, &name, &query, needs)?;
                session.explain_sources(&profile, &findings);
                (profile, query, Some(findings))
            }
        };
        let statistics = findings.as_ref().map(|findings| &findings.statistics);
        let mut warnings = statistics.map(|it| perfread_load::damage_warnings(it, &name)).unwrap_or_default();
        let source = |index: usize| findings.as_ref().map(|findings| &findings.modules[index].source);
        let kinships: Vec<_> = profile
            .modules
            .iter()
            .enumerate()
            .map(|(index, module)| self.kinship(module, source(index)))
            .collect();
        for kinship in &kinships {
            warnings.extend(match kinship {
                Kinship::OtherBuild => Some(format!(
                    "{name}: its samples of another build of {binary_name} are left out; give --binary the recorded build"
                )),
                Kinship::Unproven => Some(format!(
                    "{name}: its samples are left out, since no build id shows that it recorded this build of \
                     {binary_name}; if it did, pass --trust-binaries"
                )),
                _ => None,
            });
        }
        warnings.dedup();

        let view = View::new(&profile, query);
        let mut of_events = self.count_events(&view, &kinships);
        of_events.sort_by_key(|(_, counts)| !counts.are_of_branches());
        let mut of_events = of_events.into_iter();
        let (first, others): (_, Vec<_>) = (of_events.next(), of_events.map(|(event, _)| event).collect());
        match (&first, &others[..]) {
            (Some((event, _)), [_, ..]) => warnings.push(format!(
                "{name}: this format holds one event, so it has {event} and not {}; choose with --event",
                others.join(", ")
            )),
            (None, _) if kinships.iter().any(|it| matches!(it, Kinship::Same { .. })) => {
                warnings.extend(view.query.unmatched(&profile));
                warnings
                    .push(format!("{name}: none of the selected samples is in the code of {binary_name}"));
            }
            (None, _) if kinships.iter().all(|it| *it == Kinship::Unrelated) => warnings.push(format!(
                "{name}: none of the selected samples is in {binary_name}; `perfread report -s dso` shows where they are"
            )),
            _ => {}
        }
        Ok((
            first.map(|(_, counts)| counts).unwrap_or_default(),
            warnings,
            statistics.map(Outcome::of).unwrap_or_default(),
        ))
    }

    /// Each event that has samples of the binary, by name.
    fn count_events<'p>(&self, view: &View<'p>, kinships: &[Kinship]) -> Vec<(&'p str, Counts)> {
        let profile: &Profile = view.profile;
        let address = |site: SiteId| match (&profile[site], kinships[profile[site].module.index()]) {
            (site, Kinship::Same { is_found: true }) => Some(site.address),
            (site, Kinship::Same { is_found: false }) => self.binary.address_of(site.offset),
            _ => None,
        };
        let source = |sample: &Sample| address(profile.sites_of(sample.stack).next()?);
        let target = |sample: &Sample| address(sample.details.target?.0);

        let mut of_events: Vec<Counts> = profile.events.iter().map(|_| Counts::default()).collect();
        for run in view.shown_among(&profile.runs) {
            if let Some(ends) = source(run).zip(target(run)).filter(|(first, last)| first <= last) {
                add(of_events[usize::from(run.event)].runs.entry(ends).or_default(), run.weight.samples);
            }
        }
        for branch in view.shown_among(&profile.branches) {
            let counts = &mut of_events[usize::from(branch.event)];
            if let Some(to) = target(branch).filter(|_| !counts.runs.is_empty()) {
                add(counts.branches.entry((source(branch), to)).or_default(), branch.weight.samples);
            }
        }
        for sample in view.shown_among(&profile.samples) {
            let counts = &mut of_events[usize::from(sample.event)];
            if let Some(at) = source(sample).filter(|_| !counts.are_of_branches()) {
                add(counts.runs.entry((at, at)).or_default(), sample.weight.samples);
            }
        }
        let names = profile.events.iter().map(|event| &*event.name);
        names.zip(of_events).filter(|(_, counts)| !counts.runs.is_empty()).collect()
    }

    /// `source` says which file, if any, was accepted as the recorded one.
    fn kinship(&self, module: &Module, source: Option<&ModuleSource>) -> Kinship {
        let found = if let Some(ModuleSource::Binary { path, .. }) = source { Some(path) } else { None };
        let is_same = match (module.build_id.as_deref().and_then(BuildId::parse), found) {
            (Some(recorded), _) => Some(self.binary.build_id().is_some_and(|id| recorded.matches(id))),
            (None, Some(found)) => Some(self.is_same_build_as(found)),
            (None, None) => None,
        };
        let recorded_path = Path::new(module.path.trim_end_matches(" (deleted)"));
        match is_same {
            Some(true) => Kinship::Same { is_found: found.is_some() },
            _ if recorded_path.file_name() != self.path.file_name() => Kinship::Unrelated,
            Some(false) => Kinship::OtherBuild,
            None if self.session.search.trust_binaries => Kinship::Same { is_found: false },
            None => Kinship::Unproven,
        }
    }

    fn is_same_build_as(&self, other: &Path) -> bool {
        if let Some(id) = self.binary.build_id() {
            return perfread_binaries::Search::default().open(&Storage::default(), other).build_id()
                == Some(id);
        }
        let size = |path| fs::metadata(path).ok().map(|file| file.len());
        size(self.path) == size(other)
            && fs::read(self.path).is_ok_and(|own| fs::read(other).is_ok_and(|it| it == own))
    }
}
