//! `perfread export`.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use perfread_load::Needs;
use perfread_output::{callgrind, firefox, folded};
use perfread_profile::{Key, Pairing, Query};
use perfread_recording::SampleFormat;

use crate::Outcome;
use crate::flags::{Export, ExportFormat, usage};
use crate::gather::{Plan, Viewed};
use crate::input::Input;
use crate::session::{Session, require};

pub fn run(flags: &Export) -> Result<Outcome> {
    let (session, format) = (Session::start(&flags.shared, &flags.paths)?, flags.format);
    let is_packed = format == ExportFormat::Pprof
        || flags.shared.output.as_ref().is_some_and(|path| path.extension() == Some("gz".as_ref()));
    ensure!(
        !(is_packed && session.destination.reaches_terminal()),
        usage("this output is binary, and no terminal can show it; name a file with -o")
    );
    let Some((keys, plan)) = plan(&session, format)? else {
        return super::llvm_sample::run(flags, &session, is_packed);
    };
    ensure!(
        flags.binary.is_none(),
        usage("--binary is for --format llvm-sample; other formats cover every binary")
    );
    let merges_junk = format == ExportFormat::Folded;
    let query = Query { keys, keeps_samples: true, merges_junk, ..flags.shared.query()? };
    let gathered = session.gather(query, plan)?;
    let Viewed { view, mut warnings, outcome } = gathered.view(&session);

    let mut shown = view.trees.iter().filter(|tree| tree.shown().samples > 0);
    let first = shown.next();
    let others: Vec<_> = shown.map(|tree| &*view.event(tree).name).collect();
    if let (Some(first), [_, ..], ExportFormat::Folded | ExportFormat::Firefox) = (first, &others[..], format)
    {
        warnings.push(format!(
            "this format holds one event, so it has {} and not {}; choose with --event",
            view.event(first).name,
            others.join(", ")
        ));
    }
    // Their readers refuse a file without samples, and give no reason.
    if first.is_none() && matches!(format, ExportFormat::Firefox | ExportFormat::Callgrind) {
        bail!("there is nothing to export: {}", warnings.join("; "));
    }

    let write = |out: &mut dyn Write| match format {
        ExportFormat::Folded => first.map_or(Ok(()), |tree| folded::write(out, view, tree)),
        ExportFormat::Firefox => first.map_or(Ok(()), |tree| firefox::write(out, view, tree)),
        ExportFormat::Callgrind => callgrind::write(out, view),
        ExportFormat::Pprof => {
            perfread_pprof::write(out, view, gathered.is_sum, flags.shared.naming().by_symbol)
        }
        ExportFormat::LlvmSample => unreachable!("it has no plan"),
    };
    session.destination.write_packed(is_packed, write)?;
    Ok(session.finish(&warnings, outcome))
}

/// The keys and the parts of a profile that a format needs, if it is read off a view.
fn plan(session: &Session, format: ExportFormat) -> Result<Option<(Vec<Key>, Plan)>> {
    let stacks = Needs { depth: usize::MAX, inlines: true, ..Needs::default() };
    let with_lines = Needs { declarations: true, call_lines: true, ..stacks };
    Ok(Some(match format {
        ExportFormat::LlvmSample => return Ok(None),
        ExportFormat::Folded => (vec![Key::Comm], Plan::new(stacks)),
        ExportFormat::Callgrind => (vec![Key::Srcline], Plan::new(with_lines)),
        ExportFormat::Pprof => {
            let plan = Plan::new(Needs { threads: true, ..with_lines });
            (vec![Key::Address, Key::Srcline], Plan { pairing: Pairing::None, ..plan })
        }
        ExportFormat::Firefox => {
            let what = "--format firefox";
            let recording = session.only_recording(what)?;
            require(&recording, &session.name(), SampleFormat::TIME, what, "-T")?;
            let plan = Plan::new(Needs { time: Some(1), threads: true, ..stacks });
            (vec![Key::Tid], Plan { first: Some(Input::Recording(Box::new(recording))), ..plan })
        }
    }))
}
