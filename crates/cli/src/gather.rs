//! Makes one profile of a command's inputs: a recording as it is, anything else through a sum.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use perfread_load::Needs;
use perfread_pprof::Saved;
use perfread_profile::{FunctionKind, Keep, Key, Pairing, Profile, Query, Sum, View};
use rayon::prelude::*;

use crate::Outcome;
use crate::input::{self, Input};
use crate::notices::{extent, no_samples};
use crate::session::Session;

/// Loading has serial parts, which those of a second input fill in.
pub const LOADED_AT_ONCE: usize = 2;

/// How to gather.
pub struct Plan {
    pub needs: Needs,
    /// The first input, if it is already open.
    pub first: Option<Input>,
    pub pairing: Pairing,
    /// How many inputs, from the first, make the old side of a comparison.
    pub old_inputs: usize,
}

impl Plan {
    pub fn new(needs: Needs) -> Self {
        Self { needs, first: None, pairing: Pairing::ByName, old_inputs: 0 }
    }
}

pub struct Gathered {
    pub profile: &'static Profile,
    /// The query as it applies to the profile.
    pub query: Query,
    pub outcome: Outcome,
    /// Whether it adds up several runs.
    pub is_sum: bool,
    /// For each event of a comparison, whether it is on the old side.
    pub is_old: Vec<bool>,
    /// The names of an old program and a new one that the plan did not pair, though another could.
    pub unpaired_programs: Option<[String; 2]>,
    /// What is wrong with the inputs.
    faults: LazyLock<Vec<String>, Box<dyn FnOnce() -> Vec<String> + Send>>,
    extent: String,
    has_samples: bool,
}

/// A view with all that its reader should know.
pub struct Viewed {
    pub view: &'static View<'static>,
    pub warnings: Vec<String>,
    pub outcome: Outcome,
}

impl Gathered {
    /// `is_empty` tells that no sample was shown.
    pub fn warnings(&self, session: &Session, is_empty: bool) -> Vec<String> {
        let of_filters = self
            .has_samples
            .then(|| session.filter_warnings(self.profile, &self.query, is_empty, &self.extent));
        [self.faults.clone(), of_filters.unwrap_or_default()].concat()
    }

    pub fn view(&self, session: &Session) -> Viewed {
        // A view starts on one thread.
        let (view, _) =
            rayon::join(|| View::new(self.profile, self.query.clone()), || LazyLock::force(&self.faults));
        let view = &*Box::leak(Box::new(view));
        let is_empty = view.trees.iter().all(|tree| tree.shown().samples == 0);
        Viewed { view, warnings: self.warnings(session, is_empty), outcome: self.outcome }
    }
}

/// Tells what is wrong with an input, given its profile.
type FindFaults = Box<dyn FnOnce(&Profile) -> Vec<String> + Send>;

/// One input, loaded.
struct Part {
    profile: Profile,
    query: Query,
    faults: FindFaults,
    outcome: Outcome,
    extent: String,
    has_samples: bool,
    is_sum: bool,
}

/// Adds the last labels that `query` may use. The profile then lasts as long as the process.
fn finished(mut profile: Profile, query: &Query) -> &'static Profile {
    if query.has_detailed_name() {
        for function in profile.functions.iter_mut().filter(|it| it.kind == FunctionKind::Named) {
            function.add_labels_with_module(&profile.modules[function.module.index()].name);
        }
    }
    Box::leak(Box::new(profile))
}

impl Session<'_> {
    pub fn gather(&self, query: Query, plan: Plan) -> Result<Gathered> {
        let first = plan.first.map_or_else(|| Input::open(&self.inputs[0]), Ok)?;
        let is_plain = first.recording().is_some() && self.inputs.len() == 1;
        let declarations = plan.needs.declarations || !is_plain;
        // Whether a sum merges junk depends on all its inputs, so each of those keeps its addresses.
        let ignores_junk = plan.needs.ignores_junk || (query.merges_junk && is_plain);
        let needs = self.needs(&query, Needs { declarations, ignores_junk, ..plan.needs });
        if is_plain {
            let Part { profile, query, faults, outcome, extent, has_samples, .. } =
                self.part(0, first, &query, needs)?;
            let profile = finished(profile, &query);
            return Ok(Gathered {
                profile,
                query,
                outcome,
                is_sum: false,
                is_old: Vec::new(),
                unpaired_programs: None,
                faults: LazyLock::new(Box::new(move || faults(profile))),
                extent,
                has_samples,
            });
        }

        let Needs { depth, inlines, call_lines, lines, addresses, threads, .. } = needs;
        // A saved profile has folded code under the function that its caller meant, so recordings need the caller too.
        let has_saved =
            first.recording().is_none() || self.inputs[1..].iter().any(|it| input::may_be_saved(it));
        let needs = Needs { depth: if has_saved { depth.max(2) } else { depth }, ..needs };
        let (mut sum, mut first) = (None, Some(first));
        let (mut faults, mut outcome, mut has_samples, mut is_sum) =
            (Vec::new(), Outcome::Done, false, false);
        let at_once = rayon::current_num_threads().min(LOADED_AT_ONCE);
        for start in (0..self.inputs.len()).step_by(at_once) {
            let indexes = start..self.inputs.len().min(start + at_once);
            let opened: Vec<_> = indexes.clone().map(|index| (index, first.take())).collect();
            let load = |(index, input): (usize, Option<Input>)| {
                self.part(index, input.map_or_else(|| Input::open(&self.inputs[index]), Ok)?, &query, needs)
            };
            for (index, part) in indexes.zip(opened.into_par_iter().map(load).collect::<Vec<_>>()) {
                let part = part?;
                is_sum = part.is_sum || self.inputs.len() > 1;
                let keep = Keep { depth, inlines, call_lines, lines, addresses, threads };
                let sum = sum.get_or_insert_with(|| Sum::new(keep, self.naming(&query), is_sum));
                sum.add(&part.profile, u8::from(index >= plan.old_inputs));
                faults.extend(
                    (part.faults)(&part.profile).into_iter().map(|fault| self.naming_input(index, fault)),
                );
                (outcome, has_samples) = (outcome.max(part.outcome), has_samples || part.has_samples);
            }
        }
        self.abridge(&mut faults);
        let sum = sum.expect("there is an input");
        let is_old = sum.sides().into_iter().map(|side| side == 0).collect();
        let unpaired_programs = sum.lone_programs().filter(|_| plan.pairing == Pairing::ByName);
        let profile = finished(sum.finish(plan.pairing), &query);
        Ok(Gathered {
            profile,
            query,
            outcome,
            is_sum,
            is_old,
            unpaired_programs,
            faults: LazyLock::new(Box::new(|| faults)),
            extent: String::new(),
            has_samples,
        })
    }

    fn naming_input(&self, index: usize, fault: String) -> String {
        let name = input::name(&self.inputs[index]);
        if fault.starts_with(&name) { fault } else { format!("{name}: {fault}") }
    }

    fn part(&self, index: usize, input: Input, query: &Query, needs: Needs) -> Result<Part> {
        let name = input::name(&self.inputs[index]);
        let recording = match input {
            Input::Recording(recording) => *recording,
            Input::Saved(saved) => return self.saved_part(*saved, &name, query),
        };
        let query = self.fit(query, &recording, &name)?;
        let (profile, findings) = self.load(recording, &name, &query, needs)?;
        self.explain_sources(&profile, &findings);
        let (outcome, has_samples) = (Outcome::of(&findings.statistics), findings.statistics.samples() > 0);
        let extent = extent(&findings, &query);
        let faults = Box::new(move |profile: &Profile| {
            findings.warnings(profile, &name).into_iter().chain(no_samples(&findings, &name)).collect()
        });
        Ok(Part { extent, profile, query, faults, outcome, has_samples, is_sum: false })
    }

    /// The profile of the pprof file called `name`, if it has all that `query` needs.
    pub fn saved_profile(&self, saved: Saved, name: &str, query: &Query) -> Result<Profile> {
        Ok(self.saved_part(saved, name, query)?.profile)
    }

    fn saved_part(&self, saved: Saved, name: &str, query: &Query) -> Result<Part> {
        let Saved { profile, is_sum, by_function } = saved;
        let has = |key| query.keys.contains(&key);
        for (is_needed, what) in [
            (self.flags.time.is_some() || has(Key::Time), "times"),
            (!query.selection.cpus.is_empty() || has(Key::Cpu), "CPUs"),
            (has(Key::Cgroup), "cgroups"),
            (query.branches, "branches"),
        ] {
            if is_needed {
                bail!(
                    "{name}: a pprof file has no {what}; use the recording, or select its samples when you export it"
                );
            }
        }
        ensure!(
            !(by_function && self.flags.naming().by_symbol),
            "{name}: its symbols are added up by function; export it again with --granularity symbol"
        );
        let has_samples = !profile.samples.is_empty();
        let emptiness = (!has_samples).then(|| format!("{name} has no samples"));
        let faults = Box::new(|_: &Profile| Vec::from_iter(emptiness));
        Ok(Part {
            profile,
            query: query.clone(),
            faults,
            outcome: Outcome::Done,
            extent: String::new(),
            has_samples,
            is_sum,
        })
    }
}
