//! `perfread report`.

use anyhow::{Context, Result, ensure};
use perfread_load::damage_warnings;
use perfread_output::data::{self, Shape};
use perfread_output::{callers, report, tree};
use perfread_recording::Recording;

use super::inspect;
use crate::Outcome;
use crate::flags::{Format, Report, ReportSettings, usage};
use crate::gather::{Plan, Viewed};
use crate::input::Input;
use crate::session::Session;

pub fn run(flags: &Report) -> Result<Outcome> {
    let session = Session::start(&flags.shared, &flags.paths())?;
    if flags.header.header_only {
        return inspect::only_header(&session, &session.only_recording("--header-only")?, &flags.header);
    }
    if flags.stats || flags.tasks || flags.mmaps {
        return list_contents(&session, session.only_recording("a listing of records")?, flags);
    }

    let (first, is_terminal) = (Input::open(&session.inputs[0])?, session.destination.is_terminal());
    let recording = first.recording().filter(|_| session.inputs.len() == 1);
    ensure!(
        recording.is_some() || !flags.header.header,
        usage("--header needs just one input, which is a recording")
    );
    let may_have_stacks =
        recording.is_none_or(|it| it.header().events.iter().any(|event| event.has_stacks()));
    let settings = flags.settings(flags.shared.query()?, may_have_stacks, is_terminal)?;
    let is_interactive = flags.is_interactive(is_terminal)?;
    // Its dates need the time zone, which takes a while to find.
    let described = recording.filter(|_| is_interactive || flags.header.header);
    let header = described.map(|recording| inspect::header(recording, &flags.header)).unwrap_or_default();
    if is_interactive {
        return super::interactive::run(&session, first, header, flags, settings);
    }
    let plan = Plan { first: Some(first), ..Plan::new(settings.needs) };
    let Viewed { view, warnings, outcome } = session.gather(settings.query, plan)?.view(&session);
    let profile = view.profile;
    let has_stacks = profile.events.iter().any(|event| event.has_stacks);
    let ReportSettings { shape, layout, .. } = flags.settings(view.query.clone(), has_stacks, is_terminal)?;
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
    Ok(session.finish(&warnings, outcome))
}

fn list_contents(session: &Session, recording: Recording, flags: &Report) -> Result<Outcome> {
    let mut text =
        if flags.header.header { inspect::header(&recording, &flags.header) } else { String::new() };
    let inventory = perfread_load::inventory(recording).with_context(|| session.name())?;
    text +=
        &if flags.stats { inspect::statistics(&inventory) } else { inspect::tasks(&inventory, flags.mmaps) };
    session.destination.write(|out| Ok(out.write_all(text.as_bytes())?))?;
    Ok(session
        .finish(&damage_warnings(&inventory.statistics, &session.name()), Outcome::of(&inventory.statistics)))
}
