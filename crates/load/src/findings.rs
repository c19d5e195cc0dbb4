//! What loading found out about a recording and its binaries, beside the profile itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use perfread_binaries::{Attempt, Binary};
use perfread_profile::{Cut, ModuleId};
use perfread_recording::{Header, Statistics};

use crate::chains::broken_chains;
use crate::machine::Kind;
use crate::name::{ModuleNamer, Namer};
use crate::track::{JitDumpState, Tracker};
use crate::workers::Tally;

/// Where a module's names came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModuleSource {
    /// No file could name these addresses.
    Nameless,
    /// The recording itself.
    Recorded,
    /// An ELF file.
    Binary {
        /// Where it was found.
        path: PathBuf,
        /// Whether it has its instructions and unwind tables, unlike a debug file.
        has_code: bool,
        /// Whether it has more than its exported symbols.
        has_symbols: bool,
        /// Whether it has DWARF.
        has_dwarf: bool,
    },
    /// No matching ELF file was found.
    MissingBinary,
    /// The kernel's symbol list.
    Kallsyms,
    /// No symbols of the recorded kernel were found.
    MissingKernel,
    /// A jitdump, and whether its times could be used.
    JitDump {
        /// If not, the last function at an address gets all its samples.
        is_timed: bool,
    },
    /// A perf map.
    PerfMap {
        /// Lines that were skipped.
        bad_lines: usize,
        /// Entries that cover an earlier one.
        overlaps: usize,
    },
    /// Neither was found.
    MissingJit,
}

/// The search for one module's names.
#[derive(Clone, Debug)]
pub struct ModuleFinding {
    /// What came of it.
    pub source: ModuleSource,
    /// The paths that were tried in vain.
    pub attempts: Vec<Attempt>,
}

impl ModuleFinding {
    /// Where the names came from, or why there are none. `None` where no file could have given any.
    pub fn describe(&self) -> Option<String> {
        let yes_no = |has: bool| if has { "with" } else { "without" };
        Some(match &self.source {
            ModuleSource::Nameless | ModuleSource::Recorded => return None,
            ModuleSource::Binary { path, has_symbols, has_dwarf, .. } => {
                format!(
                    "read {}, {} a symbol table, {} DWARF",
                    path.display(),
                    yes_no(*has_symbols),
                    yes_no(*has_dwarf)
                )
            }
            ModuleSource::Kallsyms => "read kallsyms".into(),
            ModuleSource::JitDump { .. } => "read the jitdump".into(),
            ModuleSource::PerfMap { .. } => "read the perf map".into(),
            ModuleSource::MissingBinary | ModuleSource::MissingKernel | ModuleSource::MissingJit => {
                let attempt = self.refusal().or(self.attempts.first());
                attempt.map_or("not found".into(), Attempt::to_string)
            }
        })
    }
}

/// How far a profile can be trusted.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The recording's header.
    pub header: Arc<Header>,
    /// Its records, and its damage.
    pub statistics: Statistics,
    /// By the profile's module.
    pub modules: Vec<ModuleFinding>,
    /// The number of samples whose stack was looked at.
    pub(crate) walked: u64,
    /// How many of those were cut, by cause and by the module of their last frame.
    pub(crate) cuts: BTreeMap<(Cut, ModuleId), u64>,
    /// Samples whose recorded chain ends in code without frame pointers, by the module of their leaf and of that code.
    pub(crate) broken_chains: BTreeMap<(ModuleId, ModuleId), u64>,
    /// By site, the samples that a stream handed out and did not keep.
    pub(crate) streamed: Vec<u64>,
    /// Why the given kernel image was refused, if the symbol list stood in for it.
    pub(crate) refused_vmlinux: Option<Attempt>,
}

impl Findings {
    pub(crate) fn new<'a, 's>(
        tracker: &Tracker<'_, 's>,
        tallies: impl Iterator<Item = &'a Tally>,
        namer: &Namer<'_, 's>,
    ) -> Self {
        let mut findings = Self {
            header: tracker.recording.header().clone(),
            statistics: tracker.recording.statistics(),
            modules: namer.modules.iter().map(|module| module_finding(module, tracker, namer)).collect(),
            ..Self::default()
        };
        findings.statistics.malformed += tracker.malformed;
        if namer.options.needs.depth == usize::MAX {
            findings.broken_chains = broken_chains(namer, &findings.header);
            let binaries = namer.modules.iter().filter_map(|named| named.module.binary.get());
            binaries.filter(|_| !findings.broken_chains.is_empty()).for_each(Binary::release);
        }
        let listed = findings.modules.iter().filter(|module| module.source == ModuleSource::Kallsyms);
        let is_given = |attempt: &&Attempt| Some(&attempt.path) == namer.machine.search.vmlinux.as_ref();
        findings.refused_vmlinux = listed.flat_map(|module| &module.attempts).find(is_given).cloned();
        for tally in tallies {
            findings.statistics.malformed += tally.malformed;
            findings.walked += tally.walked;
            for (&(cut, module), count) in &tally.cuts {
                let module = namer.module_ids[module as usize].expect("every site has been named");
                *findings.cuts.entry((cut, module)).or_default() += count;
            }
        }
        findings
    }
}

fn binary_finding(binary: &Binary) -> ModuleFinding {
    let source = binary.path().map_or(ModuleSource::MissingBinary, |path| ModuleSource::Binary {
        path: path.to_owned(),
        has_code: binary.has_code(),
        has_symbols: binary.has_symbol_table(),
        has_dwarf: binary.has_dwarf(),
    });
    ModuleFinding { source, attempts: binary.attempts().to_vec() }
}

fn module_finding<'s>(
    named: &ModuleNamer<'s>,
    tracker: &Tracker<'_, 's>,
    namer: &Namer<'_, 's>,
) -> ModuleFinding {
    let (machine, module) = (namer.machine, &named.module);
    let plain = |source| ModuleFinding { source, attempts: Vec::new() };
    match module.kind {
        Kind::Nameless => plain(ModuleSource::Nameless),
        Kind::KernelSymbol => plain(ModuleSource::Recorded),
        Kind::File | Kind::Vdso => {
            machine.binary(module).map_or(plain(ModuleSource::Nameless), binary_finding)
        }
        Kind::Kernel | Kind::KernelModule(_) => {
            let kernel = machine.kernel();
            let source = match (&kernel.vmlinux, &kernel.kallsyms) {
                (Some((image, _)), _) if module.kind == Kind::Kernel => return binary_finding(image),
                (_, Some(_)) => ModuleSource::Kallsyms,
                (_, None) => ModuleSource::MissingKernel,
            };
            ModuleFinding { source, attempts: kernel.attempts.clone() }
        }
        Kind::Jit(pid) => match (tracker.jitdumps.get(&pid), module.perf_map.get()) {
            (Some(JitDumpState::Timed), _) => plain(ModuleSource::JitDump { is_timed: true }),
            (Some(JitDumpState::Untimed), _) => plain(ModuleSource::JitDump { is_timed: false }),
            (_, Some(Ok(map))) => {
                plain(ModuleSource::PerfMap { bad_lines: map.bad_lines, overlaps: map.overlaps })
            }
            (_, None) => plain(ModuleSource::Recorded),
            (dump, Some(Err(map))) => {
                let dump = dump.and_then(|dump| {
                    if let JitDumpState::Missed(attempt) = dump { Some(attempt) } else { None }
                });
                ModuleFinding {
                    source: ModuleSource::MissingJit,
                    attempts: dump.into_iter().chain([map]).cloned().collect(),
                }
            }
        },
    }
}
