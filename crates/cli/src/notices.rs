//! What a command tells beside its result: warnings, and the notes of `-v`.

use perfread_load::Findings;
use perfread_output::text::seconds;
use perfread_profile::{Details, Key, Profile, Query};

use crate::session::Session;
use crate::{Outcome, tell};

/// So that a thousand inputs with one fault do not fill the screen.
const MOST_WARNINGS: usize = 12;

impl Session<'_> {
    /// Everything that a reader of one recording's result should know. `is_empty` tells that no sample was shown.
    pub fn warnings(
        &self,
        profile: &Profile,
        findings: &Findings,
        query: &Query,
        is_empty: bool,
    ) -> Vec<String> {
        let mut warnings = findings.warnings(profile, &self.name());
        warnings.extend(no_samples(findings, &self.name()).map_or_else(
            || self.filter_warnings(profile, query, is_empty, &extent(findings, query)),
            |warning| vec![warning],
        ));
        warnings
    }

    /// Why a result is empty, or which filters match nothing. `extent` says what times and CPUs there are.
    pub fn filter_warnings(
        &self,
        profile: &Profile,
        query: &Query,
        is_empty: bool,
        extent: &str,
    ) -> Vec<String> {
        let mut warnings = query.unmatched(profile);
        let lacks = |key, has: fn(&Details) -> bool| {
            query.keys.contains(&key)
                && !is_empty
                && !profile.samples.iter().any(|sample| has(&sample.details))
        };
        for (is_lacking, what, option) in [
            (lacks(Key::Cpu, |details| details.cpu.is_some()), "CPU", "--sample-cpu"),
            (lacks(Key::Time, |details| details.time.is_some()), "time", "-T"),
        ] {
            warnings.extend(
                is_lacking.then(|| format!("no sample has its {what}; record with `perf record {option}`")),
            );
        }
        if is_empty && warnings.is_empty() {
            let name = if self.inputs.len() == 1 { self.name() } else { "any input".into() };
            warnings.push(format!("the filters match nothing in {name}{extent}"));
        }
        warnings
    }

    /// Cuts a long list of warnings short, unless `-v` is given.
    pub fn abridge(&self, warnings: &mut Vec<String>) {
        if let Some(more @ 2..) =
            warnings.len().checked_sub(MOST_WARNINGS).filter(|_| self.flags.verbose == 0)
        {
            warnings.truncate(MOST_WARNINGS);
            warnings.push(format!("{more} more warnings are left out; -v shows all"));
        }
    }

    /// Prints the warnings, after the result so that they stay on the screen.
    pub fn finish(&self, warnings: &[String], outcome: Outcome) -> Outcome {
        warnings.iter().filter(|_| !self.flags.quiet).for_each(|warning| tell("warning", warning));
        outcome
    }

    /// With `-v`, tells where each module's names came from.
    pub fn explain_sources(&self, profile: &Profile, findings: &Findings) {
        for (module, finding) in profile
            .modules
            .iter()
            .zip(&findings.modules)
            .filter(|_| self.flags.verbose > 0 && self.may_speak())
        {
            finding.describe().inspect(|source| tell("note", &format!("{}: {source}", module.path)));
        }
    }
}

pub fn no_samples(findings: &Findings, name: &str) -> Option<String> {
    let is_empty = findings.statistics.samples() == 0;
    is_empty.then(|| format!("{name} has no samples; record for longer, or at a higher rate (-F)"))
}

/// The times and the CPUs of a recording, if the query selects by them.
pub fn extent(findings: &Findings, query: &Query) -> String {
    let features = &findings.header.features;
    let times = features.span().filter(|_| !query.selection.times.is_empty());
    let times = times
        .map(|(first, last)| format!("; its times are {},{}", seconds(first, false), seconds(last, false)));
    let cpus = features.cpus.filter(|_| !query.selection.cpus.is_empty());
    let cpus = cpus.map(|(available, _)| format!("; its CPUs are 0-{}", available.saturating_sub(1)));
    times.into_iter().chain(cpus).collect()
}
