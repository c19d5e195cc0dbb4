//! `perfread diff`.

use anyhow::Result;
use perfread_output::diff;
use perfread_output::report::{Layout, cell_text};
use perfread_profile::{CallTree, Comparison, Key, Measure, Pairing, Query, View};

use crate::event_pairs::{comparable, pair_events};
use crate::flags::{Diff, Format};
use crate::gather::{Plan, Viewed};
use crate::session::Session;
use crate::{Outcome, input, tell};

pub fn run(flags: &Diff) -> Result<Outcome> {
    let session = Session::with(&flags.shared, flags.inputs()?, flags.shared.output.as_deref())?;
    let (query, needs, layout) = flags.settings(session.destination.is_terminal())?;
    let pairing = if query.keys.contains(&Key::Dso) { Pairing::ByName } else { Pairing::Programs };
    let gathered = session.gather(query, Plan { pairing, old_inputs: 1, ..Plan::new(needs) })?;
    let Viewed { view, mut warnings, mut outcome } = gathered.view(&session);

    let pairs = comparable(view, &gathered.is_old, &session, &mut warnings)?;
    let compare = |&(old, new): &(&CallTree, &CallTree)| view.compare(old, new, layout.table.table.children);
    let comparisons: Vec<_> = pairs.iter().map(compare).collect();
    for (side, path) in session.inputs.iter().enumerate().filter(|_| layout.table.table.children) {
        let has_stacks = |side: usize, it: &Comparison| view.profile.events[it.events[side]].has_stacks;
        if comparisons.iter().any(|it| !has_stacks(side, it) && has_stacks(1 - side, it)) {
            let name = input::name(path);
            warnings.push(format!(
                "{name} has no call stacks, so its Children are its Self; record both with -g"
            ));
        }
    }
    warnings.extend(gathered.unpaired_programs.iter().map(|[old, new]| {
        format!(
            "{old} and {new} are taken for different programs; -s symbol compares them as two builds of one"
        )
    }));

    session.destination.write(|out| {
        Ok(match flags.format {
            Format::Text => diff::write_text(out, view, &comparisons, &layout),
            Format::Json => diff::write_json(out, view, &comparisons, &layout, &warnings),
            Format::Csv => diff::write_csv(out, view, &comparisons, &layout),
        }?)
    })?;
    session.finish(&warnings, outcome);
    for regression in
        flags.fail_above.into_iter().flat_map(|limit| regressions(view, &gathered.is_old, limit))
    {
        tell("regression", &regression);
        outcome = Outcome::Regressed;
    }
    Ok(outcome)
}

/// The functions whose Self share grew by more than `limit` points beyond noise, whatever the rows are.
fn regressions(view: &View, is_old: &[bool], limit: f64) -> Vec<String> {
    let query = Query { keys: vec![Key::Symbol], by_line: false, ..view.query.clone() };
    let view = View::new(view.profile, query);
    let mut found = Vec::new();
    for (old, new) in pair_events(&view, is_old).0 {
        let comparison = view.compare(old, new, false);
        for change in &comparison.changes {
            let shift = comparison.shift(change, Measure::Own);
            let ([before, after], noise) = (shift.shares(), shift.noise());
            if shift.delta() - noise > limit {
                let cell = view.cell(Key::Symbol, change.row.values[0]);
                found.push(format!(
                    "{} grew from {before:.2}% to {after:.2}% of {}: more than {limit} points beyond the noise of {noise:.2}",
                    cell_text(&view, cell, change.row.needs_module, &Layout::default()),
                    view.event(new).name,
                ));
            }
        }
    }
    found
}
