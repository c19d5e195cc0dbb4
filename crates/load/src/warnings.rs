//! One line for each loss that is large enough to mislead, with its size and its remedy.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perfread_profile::{Cut, ModuleId, Profile, SiteId};
use perfread_recording::{Damage, Statistics};

use crate::causes::{Explanation, NameLoss, plural};
use crate::diagnosis::lost_samples;
use crate::findings::{Findings, ModuleSource};

/// A loss below the default threshold of call graphs changes no picture.
const NOTABLE_PERCENT: f64 = 0.5;
/// For losses that healthy recordings have a little of, as in a stripped libc or while a process starts.
const NOTABLE_USUAL_PERCENT: f64 = 10.0;
const NAMES_LISTED: usize = 3;

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// What is wrong with the records of the recording called `name`. With any of these, the exit status is 3.
pub fn damage_warnings(statistics: &Statistics, name: &str) -> Vec<String> {
    let mut warnings: Vec<_> = statistics
        .damage
        .iter()
        .map(|damage| match damage {
            Damage::Unfinished | Damage::CutShort | Damage::HeaderSection => {
                format!("{name} {damage}. Every whole record was used")
            }
            _ => format!("{name} {damage}. Only the records before that were used"),
        })
        .collect();
    warnings.dedup();
    for (count, fault) in
        [(statistics.malformed, "malformed record"), (statistics.unattributed, "unattributable record")]
    {
        warnings.extend((count > 0).then(|| {
            format!("{name} is damaged: skipped {}; copy it again, or record again", plural(count, fault))
        }));
    }
    warnings
}

/// The first few names of `modules`.
fn list_names(profile: &Profile, modules: &[ModuleId]) -> String {
    let mut names: Vec<_> = modules.iter().take(NAMES_LISTED).map(|&it| profile[it].name.clone()).collect();
    names.extend((modules.len() > NAMES_LISTED).then(|| format!("{} more", modules.len() - NAMES_LISTED)));
    names.join(", ")
}

fn sites(profile: &Profile) -> impl Iterator<Item = SiteId> {
    (0..profile.sites.len() as u32).map(SiteId)
}

impl Findings {
    /// The warnings for a profile that was loaded from the recording called `name`.
    pub fn warnings(&self, profile: &Profile, name: &str) -> Vec<String> {
        let mut warnings = damage_warnings(&self.statistics, name);
        warnings.extend(self.lost_warning(profile));
        warnings.extend(self.record_warnings());
        warnings.extend(self.name_warnings(profile));
        warnings.extend(self.refused_vmlinux.iter().map(|attempt| {
            format!("{attempt}, so the kernel has no lines; give the recorded kernel's image with --vmlinux")
        }));
        warnings.extend(self.jit_warnings(profile));
        warnings.extend(self.cut_warnings());
        warnings.extend(self.chain_warning(profile));
        warnings
    }

    fn lost_warning(&self, profile: &Profile) -> Option<String> {
        let loss = lost_samples(profile)?;
        let share = percent(loss.samples, self.statistics.samples().saturating_add(loss.samples));
        let Explanation { reason, remedy } = loss.explanation;
        // A lost chunk may have held a mapping, which costs far more than its own samples.
        (share >= NOTABLE_PERCENT || profile.lost.chunks > 0)
            .then(|| format!("{reason} ({share:.1}% of all samples); {remedy}"))
    }

    fn record_warnings(&self) -> Vec<String> {
        let Self { statistics, .. } = self;
        let mut warnings = Vec::new();
        if let count @ 1.. = statistics.unknown_records() + self.header.features.unknown {
            warnings.push(format!(
                "skipped {} of an unknown type; a newer perfread may read them",
                plural(count, "record or header section")
            ));
        }
        if let count @ 1.. = statistics.hardware_traces() {
            warnings.push(format!(
                "skipped {} of hardware trace data; `perf inject --itrace` turns it into samples",
                plural(count, "block")
            ));
        }
        if percent(statistics.out_of_order, statistics.samples()) >= NOTABLE_PERCENT {
            warnings.push(format!(
                "{} came out of order, and may have the mappings of a later time; record with -k mono",
                plural(statistics.out_of_order, "record")
            ));
        }
        warnings
    }

    fn cut_warnings(&self) -> Vec<String> {
        let mut by_cause: BTreeMap<Cut, u64> = BTreeMap::new();
        self.cuts.iter().for_each(|(&(cut, _), count)| *by_cause.entry(cut).or_default() += count);
        let is_notable = |cut: Cut, count: u64| {
            let least = if cut == Cut::NoCopy { NOTABLE_USUAL_PERCENT } else { NOTABLE_PERCENT };
            percent(count, self.walked) >= least
        };
        let warning = |marker: &str, causes: BTreeMap<Cut, u64>| {
            let notable = causes.iter().filter(|&(&cut, &count)| is_notable(cut, count));
            let (&commonest, &its_count) = notable.max_by_key(|&(_, count)| count)?;
            let count: u64 = causes.values().sum();
            let Explanation { reason, remedy } = self.explain_cut(commonest);
            let how_many = if its_count < count { format!("{its_count} of them ") } else { String::new() };
            let share = percent(count, self.walked);
            Some(format!(
                "{share:.1}% of stacks ({count}) hang under {marker}, {how_many}because {reason}; {remedy}"
            ))
        };
        let (switched, truncated) = by_cause.into_iter().partition(|&(cut, _)| cut == Cut::StackSwitch);
        warning("[truncated]", truncated).into_iter().chain(warning("[stack switch]", switched)).collect()
    }

    fn chain_warning(&self, profile: &Profile) -> Option<String> {
        let by_end = self.chains_broken_in();
        let (&heaviest, _) = by_end.iter().max_by_key(|&(_, count)| count)?;
        let count = by_end.values().sum();
        let share = percent(count, self.walked);
        let Explanation { reason, remedy } = Explanation::of_broken_chains(&profile[heaviest]);
        let mostly = if by_end.len() > 1 { "mostly " } else { "" };
        (share >= NOTABLE_USUAL_PERCENT)
            .then(|| format!("{share:.1}% of stacks ({count}) end early, {mostly}because {reason}; {remedy}"))
    }

    /// By site, the samples that were taken there.
    fn samples_by_site(&self, profile: &Profile) -> Vec<u64> {
        let mut counts = self.streamed.clone();
        counts.resize(profile.sites.len(), 0);
        for sample in &profile.samples {
            profile
                .sites_of(sample.stack)
                .take(1)
                .for_each(|leaf| counts[leaf.index()] += sample.weight.samples);
        }
        counts
    }

    /// Whether enough stacks pass through `modules`. A missing program may hold only callers.
    fn hold_callers(&self, profile: &Profile, modules: &[ModuleId], own: &[u64]) -> bool {
        let mut is_listed = vec![false; profile.modules.len()];
        modules.iter().for_each(|module| is_listed[module.index()] = true);
        let is_inside = |site: SiteId| is_listed[profile[site].module.index()];
        if profile.samples.is_empty() {
            // A stream keeps no stacks, so any caller counts.
            return sites(profile).any(|site| is_inside(site) && own[site.index()] == 0);
        }
        let passes = profile.fold_stacks(false, |passes, site| passes || is_inside(site));
        let passing = profile.samples.iter().filter(|sample| passes.get(sample.stack.index()) == Some(&true));
        percent(passing.map(|sample| sample.weight.samples).sum(), own.iter().sum()) >= NOTABLE_PERCENT
    }

    fn name_warnings(&self, profile: &Profile) -> Vec<String> {
        let own = self.samples_by_site(profile);
        let mut unnamed = vec![None; profile.modules.len()];
        for (site, &own) in sites(profile).zip(&own) {
            let count = &mut unnamed[profile[site].module.index()];
            if (own > 0 || count.is_none()) && profile[profile.host_of(site)].is_unresolved() {
                *count.get_or_insert(0) += own;
            }
        }
        let mut by_loss: BTreeMap<NameLoss, Vec<(u64, ModuleId)>> = BTreeMap::new();
        for (module, count) in (0..).map(ModuleId).zip(unnamed) {
            if let Some((count, loss)) = count.zip(self.name_loss(module)) {
                by_loss.entry(loss).or_default().push((count, module));
            }
        }
        let warning = |(loss, mut counts): (NameLoss, Vec<(u64, ModuleId)>)| {
            let share = percent(counts.iter().map(|it| it.0).sum(), own.iter().sum());
            counts.sort_by_key(|&(count, module)| (Reverse(count), module));
            let modules: Vec<_> = counts.into_iter().map(|(_, module)| module).collect();
            let is_notable = match loss {
                NameLoss::Mismatched => true,
                NameLoss::Missing => share >= NOTABLE_PERCENT || self.hold_callers(profile, &modules, &own),
                NameLoss::Stripped | NameLoss::Unmapped => share >= NOTABLE_USUAL_PERCENT,
                NameLoss::Kernel | NameLoss::Jit => share >= NOTABLE_PERCENT,
            };
            is_notable.then(|| {
                let Explanation { reason, remedy } =
                    loss.explain(&profile[modules[0]], &self.modules[modules[0].index()]);
                let what = if share > 0.0 { format!("{share:.1}% of samples,") } else { "callers".into() };
                format!("no names for {what} in {}: {reason}; {remedy}", list_names(profile, &modules))
            })
        };
        by_loss.into_iter().filter_map(warning).collect()
    }

    fn jit_warnings(&self, profile: &Profile) -> Vec<String> {
        let (mut bad, mut overlapping, mut untimed) = (Vec::new(), Vec::new(), Vec::new());
        for (finding, module) in self.modules.iter().zip(&profile.modules) {
            match finding.source {
                ModuleSource::PerfMap { bad_lines, overlaps } => {
                    bad.extend((bad_lines > 0).then_some((bad_lines as u64, &module.path)));
                    overlapping.extend((overlaps > 0).then_some((overlaps as u64, &module.path)));
                }
                ModuleSource::JitDump { is_timed: false } => untimed.push((1, &module.name)),
                _ => {}
            }
        }
        let summary = |found: &[(u64, &String)]| {
            let others = if found.len() > 1 { " and others" } else { "" };
            Some((found.iter().map(|it| it.0).sum::<u64>(), format!("{}{others}", found.first()?.1)))
        };
        let warnings = [
            summary(&bad).map(|(count, files)| format!("skipped {} in {files}; each must read START SIZE NAME, in hexadecimal", plural(count, "bad line"))),
            summary(&overlapping).map(|(count, files)| {
                format!("{count} entries of {files} overlap earlier ones, so some samples may have a later function's name; record a jitdump, which has times (perf record -k mono, node --perf-prof)")
            }),
            summary(&untimed).map(|(_, names)| {
                format!("the jitdump of {names} has another clock than the recording, so reused addresses get their last name; record with -k mono")
            }),
        ];
        warnings.into_iter().flatten().collect()
    }
}
