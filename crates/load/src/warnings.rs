//! One line for each loss that is large enough to mislead, with its size and its remedy.

use std::collections::BTreeMap;

use perfread_binaries::{Attempt, Miss};
use perfread_profile::{Cut, Level, ModuleId, Profile};
use perfread_recording::Statistics;

use crate::findings::{Findings, ModuleFinding, ModuleSource};

/// A loss below the default threshold of call graphs changes no picture.
const NOTABLE_PERCENT: f64 = 0.5;
/// Most stripped libraries cost a few rows their name, which misleads only when they are hot.
const NOTABLE_STRIPPED_PERCENT: f64 = 10.0;
const NAMES_LISTED: usize = 3;
/// The largest stack copy that fits in a record.
pub(crate) const LARGEST_COPY: u32 = 65_528;

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Why a module's code has no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameLoss {
    /// A file was found, but it is another build.
    Mismatched,
    /// No file was found.
    Missing,
    /// The file has only its exported symbols.
    Stripped,
    /// No symbols of the recorded kernel were found.
    Kernel,
    /// Generated code has neither a jitdump nor a perf map.
    Jit,
}

impl NameLoss {
    /// What mends it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Mismatched => {
                "record again, or give the recorded build with --symfs DIR (--trust-binaries if only its date changed)"
            }
            Self::Missing => "copy the recorded files under a folder and give it with --symfs DIR",
            Self::Stripped => "install the debug package, or use --debug-dir DIR or --debuginfod",
            Self::Kernel => "give the recorded kernel's symbols with --kallsyms FILE or --vmlinux FILE",
            Self::Jit => {
                "have the runtime write a jitdump or a perf map (node --perf-prof, java -XX:+DumpPerfMapAtExit)"
            }
        }
    }
}

impl ModuleFinding {
    /// The first file that was there and was refused.
    pub fn refusal(&self) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| attempt.miss != Miss::Absent)
    }

    /// Why some of the module's code may have no names.
    pub fn name_loss(&self) -> Option<NameLoss> {
        let is_other_build =
            |attempt: &Attempt| matches!(attempt.miss, Miss::OtherBuild | Miss::Newer | Miss::Replaced);
        match self.source {
            ModuleSource::MissingBinary if self.refusal().is_some_and(is_other_build) => {
                Some(NameLoss::Mismatched)
            }
            ModuleSource::MissingBinary => Some(NameLoss::Missing),
            ModuleSource::Binary { has_symbols: false, .. } => Some(NameLoss::Stripped),
            ModuleSource::MissingKernel => Some(NameLoss::Kernel),
            ModuleSource::MissingJit => Some(NameLoss::Jit),
            _ => None,
        }
    }

    /// What mends `loss` for this module.
    pub fn remedy(&self, loss: NameLoss) -> &'static str {
        match self.refusal().map(|attempt| &attempt.miss) {
            Some(Miss::OtherOwner) => "use --force if you trust it",
            Some(Miss::HiddenAddresses) => {
                "run as root or set the sysctl kernel.kptr_restrict=0, or give --kallsyms FILE"
            }
            _ => loss.remedy(),
        }
    }
}

/// What is wrong with the records of the recording called `name`. With any of these, the exit status is 3.
pub fn damage_warnings(statistics: &Statistics, name: &str) -> Vec<String> {
    let mut warnings: Vec<_> = statistics
        .damage
        .iter()
        .map(|damage| format!("{name} {damage}. Every whole record was used"))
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

impl Findings {
    /// The cause of a cut, and what mends it.
    pub fn explain(&self, cut: Cut) -> (String, String) {
        let events = &self.header.events;
        let copied = events.iter().map(|event| event.user_stack_size).max().unwrap_or(0);
        let frame_pointers =
            "build with frame pointers (-fno-omit-frame-pointer) and record with --call-graph fp";
        let (cause, remedy): (String, String) = match cut {
            Cut::CopyTooSmall if copied < LARGEST_COPY => {
                (format!("the stack copy of {copied} bytes is too small"), format!("record with --call-graph dwarf,{}", copied.saturating_mul(4).clamp(16_384, LARGEST_COPY)))
            }
            Cut::CopyTooSmall => ("the largest stack copy is too small".into(), frame_pointers.into()),
            Cut::NoCopy => ("the kernel could copy no user stack, as in exec, exit and stack growth".into(), frame_pointers.into()),
            Cut::DepthLimit => (
                format!("the kernel stops at {} frames", events.iter().map(|event| event.max_stack).max().unwrap_or(0)),
                "raise the sysctl kernel.perf_event_max_stack and record with --call-graph fp,1024".into(),
            ),
            Cut::NoRules => (
                "code has neither unwind rules nor frame pointers".into(),
                "make sure that its binary is found, or build with -fasynchronous-unwind-tables for --call-graph dwarf".into(),
            ),
            Cut::Unsupported => {
                let architecture = match self.header.features.architecture.as_deref() {
                    Some(name @ ("x86_64" | "aarch64" | "arm64")) => format!("32-bit programs on {name}"),
                    name => name.unwrap_or("an unknown architecture").into(),
                };
                (format!("DWARF stacks of {architecture} cannot be unwound, only those of x86_64 and aarch64"), frame_pointers.into())
            }
            Cut::StackSwitch => (
                "OCaml 5 runs OCaml and C on different stacks, and perf copies one".into(),
                "use a compiler with frame pointers (opam's ocaml-option-fp) and record with --call-graph fp".into(),
            ),
        };
        (cause, remedy)
    }

    /// The warnings for a profile that was loaded from the recording called `name`.
    pub fn warnings(&self, profile: &Profile, name: &str) -> Vec<String> {
        let mut warnings = damage_warnings(&self.statistics, name);
        warnings.extend(self.record_warnings(profile));
        warnings.extend(self.name_warnings(profile));
        warnings.extend(self.jit_warnings(profile));
        warnings.extend(self.cut_warnings());
        warnings
    }

    pub(crate) fn record_warnings(&self, profile: &Profile) -> Vec<String> {
        let Self { statistics, .. } = self;
        let mut warnings = Vec::new();
        let lost = profile.lost;
        // perf reports the samples of lost chunks a second time, at the end.
        let lost_records = lost.samples.max(lost.records);
        let share = percent(lost_records, statistics.samples().saturating_add(lost_records));
        if share >= NOTABLE_PERCENT || lost.chunks > 0 {
            warnings.push(format!(
                "the kernel lost {} and {} ({share:.1}% of all samples); record with a larger buffer (-m 16M) or a lower rate (-F)",
                plural(lost.samples, "sample"),
                plural(lost.chunks, "chunk"),
            ));
        }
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
        let switched = by_cause.remove_entry(&Cut::StackSwitch);
        let commonest =
            by_cause.iter().max_by_key(|(_, count)| **count).map(|(&cut, _)| (cut, by_cause.values().sum()));
        let marked = [("[truncated]", commonest), ("[stack switch]", switched)];
        let warning = |(marker, found): (&str, Option<(Cut, u64)>)| {
            let (cut, count) = found.filter(|&(_, count)| percent(count, self.walked) >= NOTABLE_PERCENT)?;
            let (cause, remedy) = self.explain(cut);
            let mostly = if cut != Cut::StackSwitch && by_cause.len() > 1 { "mostly " } else { "" };
            Some(format!(
                "{:.1}% of stacks ({count}) hang under {marker}, {mostly}because {cause}; {remedy}",
                percent(count, self.walked)
            ))
        };
        marked.into_iter().filter_map(warning).collect()
    }

    /// For each module with a loss, the samples with a frame in it that has no name; and all samples.
    fn unnamed_samples(&self, profile: &Profile) -> (BTreeMap<NameLoss, (u64, Vec<(u64, ModuleId)>)>, u64) {
        let losses: Vec<_> = self.modules.iter().map(ModuleFinding::name_loss).collect();
        let mut by_module = vec![0; losses.len()];
        let mut by_loss: BTreeMap<NameLoss, (u64, Vec<(u64, ModuleId)>)> = BTreeMap::new();
        let is_unnamed = |site| profile[profile.host_of(site)].is_unresolved();
        let loss_of_site: Vec<_> = (0..profile.sites.len() as u32)
            .map(perfread_profile::SiteId)
            .map(|site| losses[profile[site].module.index()].filter(|_| is_unnamed(site)))
            .collect();
        if loss_of_site.iter().all(Option::is_none) {
            return (by_loss, 0);
        }
        // A stream keeps no samples, so each site stands in for one.
        let leaves: Box<dyn Iterator<Item = _>> = match profile.samples.is_empty() {
            true => Box::new((0..profile.sites.len() as u32).map(|site| (perfread_profile::SiteId(site), 1))),
            false => Box::new(
                profile
                    .samples
                    .iter()
                    .filter_map(|it| Some((profile.sites_of(it.stack).next()?, it.weight.samples))),
            ),
        };
        let mut all = 0;
        for (site, count) in leaves {
            all += count;
            by_module[profile[site].module.index()] +=
                if loss_of_site[site.index()].is_some() { count } else { 0 };
        }
        for (index, (loss, count)) in losses.into_iter().zip(by_module).enumerate() {
            if let Some(loss) = loss {
                let (total, modules) = by_loss.entry(loss).or_default();
                *total += count;
                modules.push((count, ModuleId(index as u32)));
            }
        }
        (by_loss, all)
    }

    fn name_warnings(&self, profile: &Profile) -> Vec<String> {
        let (by_loss, all) = self.unnamed_samples(profile);
        let warning = |(loss, (count, mut modules)): (NameLoss, (u64, Vec<(u64, ModuleId)>))| {
            let share = percent(count, all);
            modules.sort_by_key(|&(count, module)| (std::cmp::Reverse(count), module));
            let (heaviest, finding) = (&profile[modules[0].1], &self.modules[modules[0].1.index()]);
            // A missing program may hold only callers, which are no less needed.
            let holds_callers = modules.iter().any(|&(count, module)| {
                count == 0 && profile[module].path.starts_with('/') && profile[module].level == Level::User
            });
            let is_notable = match loss {
                NameLoss::Mismatched => true,
                NameLoss::Missing => share >= NOTABLE_PERCENT || holds_callers,
                NameLoss::Stripped => share >= NOTABLE_STRIPPED_PERCENT,
                NameLoss::Kernel | NameLoss::Jit => share >= NOTABLE_PERCENT,
            };
            let mut names: Vec<_> =
                modules.iter().take(NAMES_LISTED).map(|&(_, module)| profile[module].name.clone()).collect();
            names.extend(
                (modules.len() > NAMES_LISTED).then(|| format!("{} more", modules.len() - NAMES_LISTED)),
            );
            let cause = match finding.refusal().or(finding.attempts.first()) {
                _ if loss == NameLoss::Stripped => format!("{} is stripped", heaviest.name),
                None => "the recording does not say where the kernel was".into(),
                Some(_) if loss == NameLoss::Kernel && finding.refusal().is_none() => {
                    "no symbols of the recorded kernel were found".into()
                }
                Some(Attempt { path, miss }) => format!("{} {miss}", path.display()),
            };
            let unit = if profile.samples.is_empty() { "addresses" } else { "samples" };
            is_notable.then(|| {
                format!(
                    "no names for {share:.1}% of {unit}, in {}: {cause}; {}",
                    names.join(", "),
                    finding.remedy(loss)
                )
            })
        };
        by_loss.into_iter().filter_map(warning).collect()
    }

    pub(crate) fn jit_warnings(&self, profile: &Profile) -> Vec<String> {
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
