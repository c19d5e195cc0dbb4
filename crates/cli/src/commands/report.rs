//! `perfread report`.

use anyhow::{Context, Result};
use perfread_load::damage_warnings;
use perfread_output::data::{self, Shape};
use perfread_output::{callers, report, tree};
use perfread_profile::{Key, View};
use perfread_recording::{Recording, SampleFormat};

use super::inspect;
use crate::Outcome;
use crate::flags::{Format, Report, ReportSettings};
use crate::session::Session;

pub fn run(flags: &Report) -> Result<Outcome> {
    let session = Session::start(&flags.shared, &flags.paths())?;
    let recording = session.open()?;
    if flags.header.header_only {
        return inspect::only_header(&session, &recording, &flags.header);
    }
    if flags.stats || flags.tasks || flags.mmaps {
        return list_contents(&session, recording, flags);
    }

    let has_stacks = recording.header().events.iter().any(|event| event.has_stacks());
    let settings =
        flags.settings(session.query(&recording)?, has_stacks, session.destination.is_terminal())?;
    let query = &settings.query;
    for (is_needed, field, what, option) in [
        (query.branches, SampleFormat::BRANCH_STACK, "-b", "-b"),
        (query.keys.contains(&Key::Cgroup), SampleFormat::CGROUP, "the cgroup key", "--all-cgroups"),
    ] {
        if is_needed {
            session.require(&recording, field, what, option)?;
        }
    }
    if flags.is_interactive(session.destination.is_terminal())? {
        return super::interactive::run(&session, recording, flags, settings);
    }
    let ReportSettings { query, needs, shape, layout } = settings;
    let header = inspect::header(&recording, &flags.header);
    let (profile, findings) = session.load(recording, &query, needs)?;

    let view = &*Box::leak(Box::new(View::new(profile, query)));
    let is_empty = view.trees.iter().all(|tree| tree.shown().samples == 0);
    let warnings = session.warnings(profile, &findings, &view.query, is_empty);
    session.destination.write(|out| {
        if flags.format == Format::Text && flags.header.header {
            out.write_all(header.as_bytes())?;
        } else if flags.format == Format::Text && !layout.quiet {
            writeln!(
                out,
                "# To display the perf.data header info, please use --header/--header-only options.\n#"
            )?;
        }
        Ok(match (flags.format, shape) {
            (Format::Json, _) => data::write_json(out, view, shape, &layout, &warnings),
            (Format::Csv, _) => data::write_csv(out, view, shape, &layout),
            (Format::Text, Shape::Tree(options)) => tree::write(out, view, options, &layout),
            (Format::Text, Shape::Callers) => callers::write(out, view, &layout),
            (Format::Text, Shape::Table) if flags.hierarchy => {
                report::write_hierarchy(out, profile, &view.query, &layout)
            }
            (Format::Text, Shape::Table) => report::write(out, view, &layout),
        }?)
    })?;
    session.explain_sources(profile, &findings);
    Ok(session.finish(&warnings, &findings.statistics))
}

fn list_contents(session: &Session, recording: Recording, flags: &Report) -> Result<Outcome> {
    let mut text =
        if flags.header.header { inspect::header(&recording, &flags.header) } else { String::new() };
    let inventory = perfread_load::inventory(recording).with_context(|| session.name())?;
    text +=
        &if flags.stats { inspect::statistics(&inventory) } else { inspect::tasks(&inventory, flags.mmaps) };
    session.destination.write(|out| Ok(out.write_all(text.as_bytes())?))?;
    Ok(session.finish(&damage_warnings(&inventory.statistics, &session.name()), &inventory.statistics))
}
