//! `perfread script`.

use anyhow::{Context, Result};
use perfread_load::Needs;
use perfread_output::script::{Field, Script};
use perfread_recording::SampleFormat;

use super::inspect;
use crate::session::{Session, require};
use crate::{Outcome, flags};

pub fn run(flags: &flags::Script) -> Result<Outcome> {
    let session = Session::start(&flags.shared, &flags.paths)?;
    let recording = session.only_recording("script")?;
    if flags.header.header_only {
        return inspect::only_header(&session, &recording, &flags.header);
    }
    let query = session.fit(&flags.shared.query()?, &recording, &session.name())?;
    let events = &recording.header().events;
    let is_recorded = |field| events.iter().any(|event| event.fields.contains(field));
    let mut usual = Field::DEFAULT.to_vec();
    usual.retain(|&field| field != Field::Time || is_recorded(SampleFormat::TIME));
    usual.retain(|&field| field != Field::Cpu || is_recorded(SampleFormat::CPU));
    let mut layout = flags.layout(usual, events)?;
    layout.fields.extend(query.by_line.then_some(Field::Srcline));
    layout.shows_innermost = query.self_to_inlined;

    let has = |field| layout.fields.contains(&field);
    let branches = has(Field::Brstack) || has(Field::Brstacksym);
    for (is_needed, field, what, option) in [
        (has(Field::Cpu), SampleFormat::CPU, "the cpu field", "--sample-cpu"),
        (has(Field::Time), SampleFormat::TIME, "the time field", "-T"),
        (has(Field::Addr), SampleFormat::ADDR, "the addr field", "-d"),
        (branches, SampleFormat::BRANCH_STACK, "the brstack field", "-b"),
    ] {
        if is_needed {
            require(&recording, &session.name(), field, what, option)?;
        }
    }
    let shows_stacks =
        has(Field::Ip) && !layout.hides_stacks && events.iter().any(|event| event.has_stacks());
    let needs_stacks = shows_stacks || query.needs_stacks();
    let depth = if needs_stacks { usize::MAX } else { 1 };
    let inlines = needs_stacks || query.self_to_inlined == Some(true);
    // A frame brings its own address, but not its offset, and recursion is told by sites.
    let ignores_junk = !has(Field::Dsoff) && !query.transforms.collapse_recursion;
    let needs =
        Needs { depth, inlines, lines: has(Field::Srcline), branches, ignores_junk, ..Needs::default() };

    let mut script = Script::new(layout, query.transforms.clone());
    let mut finished = None;
    let known_damage = recording.statistics();
    session.destination.write(|out| {
        if flags.header.header {
            out.write_all(inspect::header(&recording, &flags.header).as_bytes())?;
        }
        let streamed =
            session.with_options(&query, needs, !session.destination.is_terminal(), |storage, options| {
                perfread_load::stream(recording, storage, options, |profile, traces| {
                    anyhow::Ok(script.write(out, profile, traces)?)
                })
            });
        finished = Some(match streamed {
            Err(error) if error.is::<perfread_recording::Error>() => {
                Err(error).with_context(|| session.name())
            }
            other => other,
        }?);
        Ok(())
    })?;
    Ok(match finished {
        Some((profile, findings)) => {
            session.explain_sources(&profile, &findings);
            session.finish(
                &session.warnings(&profile, &findings, &query, script.written == 0),
                Outcome::of(&findings.statistics),
            )
        }
        None => session.finish(
            &perfread_load::damage_warnings(&known_damage, &session.name()),
            Outcome::of(&known_damage),
        ),
    })
}
