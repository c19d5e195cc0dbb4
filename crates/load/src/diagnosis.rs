//! How far a profile can be trusted: what each binary's samples have, and every loss however small.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perfread_profile::{Cut, Level, ModuleId, Profile, SiteId};

use crate::causes::{Explanation, NameLoss};
use crate::findings::{Findings, ModuleSource};
use crate::walk::MARKERS;

/// Numbers of samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// All of them.
    pub samples: u64,
    /// Those whose sampled instruction is in a named function.
    pub with_symbol: u64,
    /// Those whose sampled instruction has a source line.
    pub with_line: u64,
    /// Those of events that record callers.
    pub with_stack: u64,
    /// Those whose stack is not known to end early.
    pub with_whole_stack: u64,
}

/// The kinds of loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Cause {
    Missing,
    Mismatched,
    Stripped,
    Unmapped,
    NoLines,
    NoFramePointers,
    Cut(Cut),
    LostSamples,
}

impl Cause {
    /// The name that scripts rely on.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Mismatched => "mismatched",
            Self::Stripped => "stripped",
            Self::Unmapped => "unmapped",
            Self::NoLines => "no-lines",
            Self::NoFramePointers => "no-frame-pointers",
            Self::Cut(Cut::CopyTooSmall) => "stack-copy-too-small",
            Self::Cut(Cut::NoCopy) => "no-stack-copy",
            Self::Cut(Cut::DepthLimit) => "depth-limit",
            Self::Cut(Cut::NoRules) => "no-unwind-rules",
            Self::Cut(Cut::Unsupported) => "unsupported-architecture",
            Self::Cut(Cut::StackSwitch) => "stack-switch",
            Self::LostSamples => "lost-samples",
        }
    }

    /// Whether it comes from a file that was not found, so that the paths tried matter.
    pub fn is_about_files(self) -> bool {
        matches!(self, Self::Missing | Self::Mismatched | Self::Stripped | Self::NoLines)
    }
}

/// Something that some samples lack.
#[derive(Clone, Debug)]
pub struct Loss {
    /// Its kind.
    pub cause: Cause,
    /// The module at fault, if one is.
    pub module: Option<ModuleId>,
    /// The samples that it touches. For names, callers count too.
    pub samples: u64,
    /// The same in words.
    pub explanation: Explanation,
}

/// The answer of `perfread doctor`.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// Of the whole profile.
    pub total: Coverage,
    /// By the module of the sampled instruction, heaviest first.
    pub modules: Vec<(ModuleId, Coverage)>,
    /// Heaviest first.
    pub losses: Vec<Loss>,
}

/// Samples by cause and by the module at fault.
#[derive(Default)]
struct Tallies {
    coverage: BTreeMap<ModuleId, Coverage>,
    unnamed: BTreeMap<ModuleId, u64>,
    cuts: BTreeMap<(Cut, Option<ModuleId>), u64>,
}

impl Tallies {
    fn of(profile: &Profile) -> Self {
        let is_named = |site| !profile[profile.host_of(site)].is_unresolved();
        let mut tallies = Self::default();
        let (mut sites, mut unnamed): (Vec<SiteId>, Vec<ModuleId>) = Default::default();
        for sample in &profile.samples {
            sites.clear();
            sites.extend(profile.sites_of(sample.stack));
            let marker = sites.pop_if(|root| root.index() < MARKERS);
            let (Some(&leaf), Some(&last)) = (sites.first(), sites.last()) else { continue };
            let (count, has_stack) =
                (sample.weight.samples, profile.events[usize::from(sample.event)].has_stacks);
            let count_if = |condition: bool| if condition { count } else { 0 };
            let has_line = profile.frames_of(leaf).iter().any(|frame| frame.line.is_some());
            tallies.coverage.entry(profile[leaf].module).or_default().add(Coverage {
                samples: count,
                with_symbol: count_if(is_named(leaf)),
                with_line: count_if(has_line),
                with_stack: count_if(has_stack),
                with_whole_stack: count_if(has_stack && marker.is_none()),
            });

            // An unmapped caller is the junk at the end of a chain, and no lost name.
            let is_code = |site: SiteId| site == leaf || profile[site].module != ModuleId::UNKNOWN;
            unnamed.clear();
            unnamed.extend(
                sites.iter().filter(|&&it| !is_named(it) && is_code(it)).map(|&it| profile[it].module),
            );
            unnamed.sort_unstable();
            unnamed.dedup();
            unnamed.iter().for_each(|&module| *tallies.unnamed.entry(module).or_default() += count);

            if let Some(cut) = marker.map(|marker| Cut::ALL[marker.index()]) {
                let at_fault = (cut == Cut::NoRules).then_some(profile[last].module);
                *tallies.cuts.entry((cut, at_fault)).or_default() += count;
            }
        }
        tallies
    }
}

impl Coverage {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.with_symbol += other.with_symbol;
        self.with_line += other.with_line;
        self.with_stack += other.with_stack;
        self.with_whole_stack += other.with_whole_stack;
    }
}

impl Findings {
    /// Examines a profile that was loaded with whole stacks and lines.
    pub fn diagnose(&self, profile: &Profile) -> Diagnosis {
        let Tallies { mut coverage, unnamed, cuts } = Tallies::of(profile);
        for (&(leaf, _), &count) in &self.broken_chains {
            coverage
                .entry(leaf)
                .and_modify(|it| it.with_whole_stack = it.with_whole_stack.saturating_sub(count));
        }
        let mut losses: Vec<Loss> = unnamed
            .into_iter()
            .filter_map(|(module, samples)| self.lost_names(profile, module, samples))
            .collect();
        losses.extend(coverage.iter().filter_map(|(&module, it)| self.lost_lines(profile, module, it)));
        losses.extend(cuts.into_iter().map(|((cut, module), samples)| Loss {
            cause: Cause::Cut(cut),
            module,
            samples,
            explanation: self.explain_cut(cut),
        }));
        losses.extend(self.chains_broken_in().into_iter().map(|(module, samples)| Loss {
            cause: Cause::NoFramePointers,
            module: Some(module),
            samples,
            explanation: Explanation::of_broken_chains(&profile[module]),
        }));
        losses.extend(lost_samples(profile));
        losses.sort_by_key(|loss| (Reverse(loss.samples), loss.cause, loss.module));

        let mut total = Coverage::default();
        coverage.values().for_each(|&it| total.add(it));
        let mut modules: Vec<_> = coverage.into_iter().collect();
        modules.sort_by_key(|&(module, it)| (Reverse(it.samples), &profile[module].name));
        Diagnosis { total, modules, losses }
    }

    fn lost_names(&self, profile: &Profile, module: ModuleId, samples: u64) -> Option<Loss> {
        let loss = self.name_loss(module)?;
        let cause = match loss {
            NameLoss::Mismatched => Cause::Mismatched,
            NameLoss::Missing | NameLoss::Kernel | NameLoss::Jit => Cause::Missing,
            NameLoss::Stripped => Cause::Stripped,
            NameLoss::Unmapped => Cause::Unmapped,
        };
        let explanation = loss.explain(&profile[module], &self.modules[module.index()]);
        Some(Loss { cause, module: Some(module), samples, explanation })
    }

    fn lost_lines(&self, profile: &Profile, module: ModuleId, coverage: &Coverage) -> Option<Loss> {
        let finding = &self.modules[module.index()];
        let name = &profile[module].name;
        // Samples without even a name count as stripped.
        let samples = coverage.with_symbol.saturating_sub(coverage.with_line);
        let reason = match finding.source {
            ModuleSource::Binary { has_dwarf: false, .. } | ModuleSource::Kallsyms => {
                format!("no DWARF was found for {name}")
            }
            // Start-up code, PLT stubs and assembly lack lines in every binary.
            ModuleSource::Binary { .. } if samples > coverage.with_line => {
                format!("the DWARF of {name} covers only a part of its code")
            }
            _ => return None,
        };
        let remedy = match profile[module].level {
            Level::User => {
                "build it with -g (Cargo: debug = true), install the debug package, or use --debug-dir DIR or --debuginfod"
            }
            _ => "install the kernel's debug package, or use --vmlinux FILE or --debuginfod",
        };
        let explanation = Explanation::new(finding.with_failed_download(reason), remedy);
        (samples > 0).then_some(Loss { cause: Cause::NoLines, module: Some(module), samples, explanation })
    }

    /// The samples whose chain ends early, by the module that it ends in.
    pub(crate) fn chains_broken_in(&self) -> BTreeMap<ModuleId, u64> {
        let mut by_end = BTreeMap::new();
        self.broken_chains.iter().for_each(|(&(_, end), count)| *by_end.entry(end).or_default() += count);
        by_end
    }
}

pub(crate) fn lost_samples(profile: &Profile) -> Option<Loss> {
    let lost = profile.lost;
    let samples = lost.missing_samples();
    (samples > 0 || lost.chunks > 0).then(|| Loss {
        cause: Cause::LostSamples,
        module: None,
        samples,
        explanation: Explanation::of_lost_samples(samples, lost.chunks),
    })
}
