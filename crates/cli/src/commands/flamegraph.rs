//! `perfread flamegraph`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use perfread_load::Needs;
use perfread_output::flamegraph::{self, Options};
use perfread_profile::{Order, Pairing};

use crate::event_pairs::comparable;
use crate::flags::Flamegraph;
use crate::gather::{Plan, Viewed};
use crate::session::Session;
use crate::{Outcome, input, tell};

pub fn run(flags: &Flamegraph) -> Result<Outcome> {
    let (query, inputs) = (flags.query()?, flags.inputs());
    let output = flags.shared.output.as_deref().unwrap_or(Path::new("flamegraph.svg"));
    let session =
        Session::with(&flags.shared, flags.base.iter().chain(&inputs).cloned().collect(), Some(output))?;
    let selection = &query.selection;
    let has_every_sample =
        flags.shared.time.is_none() && selection.cpus.is_empty() && selection.events.is_empty();
    let mut plan = Plan::new(Needs { depth: usize::MAX, inlines: true, ..Needs::default() });
    if flags.base.is_some() {
        plan = Plan { pairing: Pairing::Programs, old_inputs: 1, ..plan };
    }
    let gathered = session.gather(query, plan)?;
    let Viewed { view, mut warnings, outcome } = gathered.view(&session);

    let events: Vec<_> = if flags.base.is_some() {
        let pairs = comparable(view, &gathered.is_old, &session, &mut warnings)?;
        pairs.into_iter().map(|(old, new)| (new, Some(old))).collect()
    } else {
        view.trees.iter().map(|tree| (tree, None)).collect()
    };
    let options = Options {
        title: flags.title.clone().unwrap_or_else(|| title(&inputs, flags.base.as_deref())),
        order: if flags.reverse { Order::Callee } else { Order::Caller },
        hangs: flags.icicle,
        width: flags.width,
        min_width: flags.min_width,
        is_damaged: outcome == Outcome::Damaged,
        has_every_sample,
    };
    session.destination.write(|out| Ok(flamegraph::write(out, view, events.first().copied(), &options)?))?;

    session.finish(&warnings, outcome);
    if !flags.shared.quiet {
        let names: Vec<_> = events.iter().map(|(tree, _)| &*view.event(tree).name).collect();
        if let [first, others @ ..] = &names[..]
            && !others.is_empty()
        {
            tell("note", &format!("the graph shows {first}; choose {} with --event", others.join(" or ")));
        }
        if output != Path::new("-") {
            tell("note", &format!("wrote {}; open it in a browser to zoom and search", output.display()));
        }
    }
    Ok(outcome)
}

/// Folders are left out, since pictures get shared.
fn title(inputs: &[PathBuf], base: Option<&Path>) -> String {
    let name = |path: &Path| input::name(path.file_name().map_or(path, Path::new));
    let subject = match inputs {
        [only] => name(only),
        _ => format!("{} profiles", inputs.len()),
    };
    base.map_or_else(|| subject.clone(), |base| format!("{subject} against {}", name(base)))
}
