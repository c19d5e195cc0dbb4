//! How far a recording can be trusted.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use perfread_binaries::{Attempt, Miss};
use perfread_load::{Cause, Coverage, Diagnosis, Findings, Loss, ModuleSource, Needs};
use perfread_output::text::printable;
use perfread_profile::{ModuleId, Profile};
use serde_json::{Value, json};

use super::{attempt_to_json, install, share};
use crate::Outcome;
use crate::flags::{Doctor, TextOrJson, usage};
use crate::packages::DebugPackages;
use crate::session::Session;

/// How many binaries, losses and absent paths the text shows without `-v`.
const BINARIES_SHOWN: usize = 15;
const LOSSES_SHOWN: usize = 8;
const PATHS_SHOWN: usize = 3;

pub fn run(flags: &Doctor) -> Result<Outcome> {
    let session = Session::start(&flags.shared, &flags.paths)?;
    let recording = session.only_recording("doctor")?;
    let query = session.fit(&flags.shared.query()?, &recording, &session.name())?;
    ensure!(
        !query.needs_stacks() && flags.shared.max_stack.is_none(),
        usage(
            "doctor examines stacks as they were recorded; choose samples with --pid, --comms, --time or --event"
        )
    );
    let needs = Needs { depth: usize::MAX, lines: true, addresses: true, ..Needs::default() };
    let (profile, findings) = session.load(recording, &session.name(), &query, needs)?;
    let profile = &*Box::leak(Box::new(profile));

    let mut diagnosis = findings.diagnose(profile);
    name_packages(&mut diagnosis.losses, profile, flags.shared.binaries.symfs.as_deref());
    let warnings = session.warnings(profile, &findings, &query, diagnosis.total.samples == 0);
    let examination = Examination { profile, findings: &findings, diagnosis, warnings: &warnings };
    session.destination.write(|out| {
        Ok(match flags.format {
            TextOrJson::Json => writeln!(out, "{:#}", examination.to_json()),
            TextOrJson::Text => examination.write_text(out, flags.shared.verbose > 0),
        }?)
    })?;
    Ok(session.finish(&warnings, Outcome::of(&findings.statistics)))
}

/// Makes "install the debug package" exact, where the package manager knows the binary.
fn name_packages(losses: &mut [Loss], profile: &Profile, symfs: Option<&Path>) {
    let path_of = |loss: &Loss| {
        let module = loss.module.filter(|_| matches!(loss.cause, Cause::Stripped | Cause::NoLines));
        module.map(|module| profile[module].path.as_str()).filter(|path| path.starts_with('/'))
    };
    let packages = DebugPackages::find(symfs.unwrap_or(Path::new("/")), losses.iter().filter_map(path_of));
    for loss in losses {
        if let Some(package) = path_of(loss).and_then(|path| packages.of(path)) {
            loss.explanation.remedy = install(package);
        }
    }
}

struct Examination<'a> {
    profile: &'a Profile,
    findings: &'a Findings,
    diagnosis: Diagnosis,
    warnings: &'a [String],
}

impl Examination<'_> {
    fn paths_tried(&self, loss: &Loss) -> &[Attempt] {
        let module = loss.module.filter(|_| loss.cause.is_about_files());
        module.map_or(&[], |module| &self.findings.modules[module.index()].attempts)
    }

    fn to_json(&self) -> Value {
        let with_counts = |mut object: Value, coverage: &Coverage| {
            object["samples"] = coverage.samples.into();
            object["with_symbol"] = coverage.with_symbol.into();
            object["with_line"] = coverage.with_line.into();
            object["with_whole_stack"] =
                (coverage.with_stack > 0).then_some(coverage.with_whole_stack).into();
            object
        };
        let binary = |(id, coverage): &(ModuleId, Coverage)| {
            let module = &self.profile[*id];
            let file = match &self.findings.modules[id.index()].source {
                ModuleSource::Binary { path, .. } => Some(path.to_string_lossy()),
                _ => None,
            };
            with_counts(
                json!({"dso": module.name, "path": module.path, "build_id": module.build_id, "file": file}),
                coverage,
            )
        };
        let loss = |loss: &Loss| {
            json!({
                "cause": loss.cause.name(),
                "dso": loss.module.map(|module| &self.profile[module].name),
                "samples": loss.samples,
                "reason": loss.explanation.reason,
                "remedy": loss.explanation.remedy,
                "tried": self.paths_tried(loss).iter().map(attempt_to_json).collect::<Value>(),
            })
        };
        let mut document = with_counts(json!({}), &self.diagnosis.total);
        document["binaries"] = self.diagnosis.modules.iter().map(binary).collect();
        document["losses"] = self.diagnosis.losses.iter().map(loss).collect();
        document["warnings"] = self.warnings.into();
        document
    }

    fn write_text(&self, out: &mut dyn Write, shows_all: bool) -> io::Result<()> {
        let Diagnosis { total, modules, losses } = &self.diagnosis;
        let limit = |usual: usize| if shows_all { usize::MAX } else { usual };
        writeln!(out, "   Samples   Share  Symbol    Line  Whole stack  Binary")?;
        self.write_row(out, total, "(all)")?;
        for (module, coverage) in modules.iter().take(limit(BINARIES_SHOWN)) {
            self.write_row(out, coverage, &self.profile[*module].name)?;
        }
        write_rest(out, modules.len(), limit(BINARIES_SHOWN), "binaries")?;
        for loss in losses.iter().take(limit(LOSSES_SHOWN)) {
            self.write_loss(out, loss, limit(PATHS_SHOWN))?;
        }
        write_rest(out, losses.len(), limit(LOSSES_SHOWN), "losses")?;
        if total.with_stack == 0 && total.samples > 0 {
            writeln!(out, "\nNo callers were recorded; for those, record with --call-graph dwarf or -g.")?;
        }
        match self.warnings.len() {
            0 => writeln!(out, "\nNo loss is large enough to mislead."),
            1 => writeln!(out, "\nThis profile may mislead: it has a warning."),
            count => writeln!(out, "\nThis profile may mislead: it has {count} warnings."),
        }
    }

    fn write_row(&self, out: &mut dyn Write, coverage: &Coverage, name: &str) -> io::Result<()> {
        writeln!(
            out,
            "{:10} {:>7} {:>7} {:>7} {:>12}  {}",
            coverage.samples,
            share(coverage.samples, self.diagnosis.total.samples),
            share(coverage.with_symbol, coverage.samples),
            share(coverage.with_line, coverage.samples),
            share(coverage.with_whole_stack, coverage.with_stack),
            printable(name)
        )
    }

    fn write_loss(&self, out: &mut dyn Write, loss: &Loss, most_absent: usize) -> io::Result<()> {
        let lost = if loss.cause == Cause::LostSamples { loss.samples } else { 0 };
        let size = share(loss.samples, self.diagnosis.total.samples.saturating_add(lost));
        let place =
            loss.module.map(|it| format!(", {}", printable(&self.profile[it].name))).unwrap_or_default();
        writeln!(out, "\n{}{place}: {size} of samples ({})", loss.cause.name(), loss.samples)?;
        writeln!(out, "  Cause: {}", printable(&loss.explanation.reason))?;
        writeln!(out, "  Mend:  {}", printable(&loss.explanation.remedy))?;
        let (absent, refused): (Vec<_>, Vec<_>) =
            self.paths_tried(loss).iter().partition(|attempt| attempt.miss == Miss::Absent);
        for attempt in refused.iter().chain(absent.iter().take(most_absent)) {
            writeln!(out, "  Tried: {}", printable(&attempt.to_string()))?;
        }
        write_rest(out, absent.len(), most_absent, "paths")
    }
}

fn write_rest(out: &mut dyn Write, count: usize, shown: usize, what: &str) -> io::Result<()> {
    if count > shown { writeln!(out, "  (-v lists all {count} {what})") } else { Ok(()) }
}
