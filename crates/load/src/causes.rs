//! The words for each loss: why it happened, and what mends it.

use perfread_binaries::{Attempt, Miss};
use perfread_profile::{Cut, Module, ModuleId};

use crate::findings::{Findings, ModuleFinding, ModuleSource};

/// The largest stack copy that fits in a record.
const LARGEST_COPY: u32 = 65_528;
const USE_FRAME_POINTERS: &str =
    "build with frame pointers (-fno-omit-frame-pointer) and record with --call-graph fp";

/// A loss in words.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// Why it happened.
    pub reason: String,
    /// What mends it.
    pub remedy: String,
}

impl Explanation {
    pub(crate) fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: remedy.into() }
    }

    pub(crate) fn of_lost_samples(samples: u64, chunks: u64) -> Self {
        Self::new(
            format!("the kernel lost {} and {}", plural(samples, "sample"), plural(chunks, "chunk")),
            "record with a larger buffer (-m 16M) or a lower rate (-F)",
        )
    }

    pub(crate) fn of_broken_chains(module: &Module) -> Self {
        Self::new(
            format!("{} has no frame pointers", module.name),
            match module.is_jit() {
                true => "have the runtime keep them (java -XX:+PreserveFramePointer)",
                false => {
                    "record with --call-graph dwarf, or build it with -fno-omit-frame-pointer (rustc: -C force-frame-pointers=yes)"
                }
            },
        )
    }
}

pub(crate) fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Why a module's code has no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NameLoss {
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
    /// The recording has no mapping for the address.
    Unmapped,
}

impl ModuleFinding {
    /// The first file that was there and was refused.
    pub(crate) fn refusal(&self) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| !matches!(attempt.miss, Miss::Absent | Miss::Download(_)))
    }

    /// `reason`, followed by what came of asking a debuginfod server.
    pub(crate) fn with_failed_download(&self, reason: String) -> String {
        match self.attempts.iter().find(|attempt| matches!(attempt.miss, Miss::Download(_))) {
            Some(download) => format!("{reason}, and {download}"),
            None => reason,
        }
    }
}

impl Findings {
    /// Why some of a module's code may have no names.
    pub(crate) fn name_loss(&self, module: ModuleId) -> Option<NameLoss> {
        let finding = &self.modules[module.index()];
        let is_other_build = |attempt: &Attempt| {
            matches!(
                attempt.miss,
                Miss::OtherBuild | Miss::Newer | Miss::Replaced | Miss::ReplacedWhileRecording
            )
        };
        Some(match finding.source {
            ModuleSource::MissingBinary if finding.refusal().is_some_and(is_other_build) => {
                NameLoss::Mismatched
            }
            ModuleSource::MissingBinary => NameLoss::Missing,
            ModuleSource::Binary { has_symbols: false, .. } => NameLoss::Stripped,
            ModuleSource::MissingKernel => NameLoss::Kernel,
            ModuleSource::MissingJit => NameLoss::Jit,
            _ if module == ModuleId::UNKNOWN => NameLoss::Unmapped,
            _ => return None,
        })
    }

    pub(crate) fn explain_cut(&self, cut: Cut) -> Explanation {
        let events = &self.header.events;
        let copied = events.iter().map(|event| event.user_stack_size).max().unwrap_or(0);
        match cut {
            Cut::CopyTooSmall if copied < LARGEST_COPY => Explanation::new(
                format!("the stack copy of {copied} bytes is too small"),
                format!("record with --call-graph dwarf,{}", (copied * 4).clamp(16_384, LARGEST_COPY)),
            ),
            Cut::CopyTooSmall => Explanation::new("the largest stack copy is too small", USE_FRAME_POINTERS),
            Cut::NoCopy => Explanation::new(
                "the kernel could copy no user stack, as in exec, exit and stack growth",
                USE_FRAME_POINTERS,
            ),
            Cut::DepthLimit => {
                let limit = events.iter().map(|event| event.max_stack).max().unwrap_or(0);
                Explanation::new(
                    format!("the kernel stops at {limit} frames"),
                    "raise the sysctl kernel.perf_event_max_stack and record with --call-graph fp,1024",
                )
            }
            Cut::NoRules => Explanation::new(
                "code has neither usable unwind rules nor frame pointers",
                "make sure that its binary is found, and build C with -fasynchronous-unwind-tables; \
                 JIT code and assembly need frame pointers, and --call-graph fp",
            ),
            Cut::Unsupported => {
                let architecture = match self.header.features.architecture.as_deref() {
                    Some(name @ ("x86_64" | "aarch64" | "arm64")) => format!("32-bit programs on {name}"),
                    name => name.unwrap_or("an unknown architecture").into(),
                };
                Explanation::new(
                    format!(
                        "DWARF stacks of {architecture} cannot be unwound, only those of x86_64 and aarch64"
                    ),
                    USE_FRAME_POINTERS,
                )
            }
            Cut::StackSwitch => Explanation::new(
                "their callers are on another stack, as in OCaml 5, Go and some signal handlers, and perf copies one",
                "record with --call-graph fp, which needs frame pointers (C: -fno-omit-frame-pointer; OCaml: opam's ocaml-option-fp)",
            ),
        }
    }
}

impl NameLoss {
    pub fn explain(self, module: &Module, finding: &ModuleFinding) -> Explanation {
        let refusal = finding.refusal();
        let reason = match (self, refusal.or(finding.attempts.first())) {
            (Self::Stripped, _) => format!("{} is stripped", module.name),
            (Self::Unmapped, _) => "the recording does not say what was mapped there".into(),
            (_, None) => "the recording does not say where the kernel was".into(),
            (Self::Kernel, _) if refusal.is_none() => "no symbols of the recorded kernel were found".into(),
            (_, Some(attempt)) => attempt.to_string(),
        };
        let remedy = match (self, refusal.map(|attempt| &attempt.miss)) {
            (_, Some(Miss::OtherOwner)) => "use --force if you trust it",
            (_, Some(Miss::HiddenAddresses)) => {
                "run as root or set the sysctl kernel.kptr_restrict=0, or give --kallsyms FILE"
            }
            (Self::Missing, _) if module.path == "[vdso]" => {
                "give a copy of the recording machine's ~/.debug with --buildid-dir DIR"
            }
            (Self::Mismatched, Some(Miss::Newer | Miss::Replaced)) => {
                "record again, give the recorded build with --symfs DIR, or use --trust-binaries if it is that build"
            }
            (Self::Mismatched, Some(Miss::ReplacedWhileRecording)) => {
                "record again without rebuilding it meanwhile, or use --trust-binaries if it is the same build"
            }
            (Self::Mismatched, _) => "record again, or give the recorded build with --symfs DIR",
            (Self::Missing, _) => "copy the recorded files under a folder and give it with --symfs DIR",
            (Self::Stripped, _) => "install the debug package, or use --debug-dir DIR or --debuginfod",
            (Self::Kernel, _) => "give the recorded kernel's symbols with --kallsyms FILE or --vmlinux FILE",
            (Self::Jit, _) => {
                "have the runtime write a jitdump or a perf map (node --perf-prof, java -XX:+DumpPerfMapAtExit)"
            }
            (Self::Unmapped, _) => {
                "record with a larger buffer (-m 16M), so that no mapping is lost or overwritten"
            }
        };
        Explanation::new(finding.with_failed_download(reason), remedy)
    }
}
