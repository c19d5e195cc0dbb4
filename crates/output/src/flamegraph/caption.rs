//! The words of a graph: what it shows and lacks, and what each frame costs.

use perfread_profile::{CallTree, FunctionId, Order, View, Weight};

use super::Options;
use super::frames::{Frame, NEW, OLD, Part};
use crate::text::{cost, push, push_percent};

fn samples(count: u64) -> String {
    format!("{count} sample{}", if count == 1 { "" } else { "s" })
}

/// A cost with its unit.
fn amount(view: &View, tree: &CallTree, weight: Weight) -> String {
    let event = view.event(tree);
    let has_unit = event.counts_time || event.unit.is_some();
    let unit = match weight.period {
        _ if has_unit => "",
        1 => " event",
        _ => " events",
    };
    cost(event, weight.period) + unit
}

/// Never rounds something to nothing.
fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 {
        return "<0.01%".into();
    }
    let mut text = String::new();
    push_percent(&mut text, share, 0);
    text
}

/// The numbers in the tooltip of a frame.
pub(super) fn details(view: &View, part: &Part, frame: &Frame) -> String {
    let share = |weight: Weight| percent(weight.percent_of(part.whole));
    let cost = |weight| amount(view, part.tree, weight);
    let mut text =
        format!("{}, {}, {}", share(frame.weight), cost(frame.weight), samples(frame.weight.samples));
    if frame.own.period > 0 {
        push(&mut text, format_args!("; Self {}", share(frame.own)));
    }
    match part.shift(frame) {
        None => {}
        Some(_) if part.is_of_vanished() && frame.sides[NEW].period > 0 => {
            text += " of the base vanished from here on"
        }
        Some(_) if part.is_of_vanished() => text += "; only in the base",
        Some(_) if frame.sides[OLD].period == 0 => text += "; not in the base",
        Some(shift) => {
            let (before, delta) = (percent(shift.shares()[OLD]), shift.delta());
            push(&mut text, format_args!("; was {before}, {}: {delta:+.2} points", cost(frame.sides[OLD])));
        }
    }
    if !part.is_of_vanished() && part.shift(frame).is_some_and(|shift| shift.is_noise()) {
        text += ", within noise";
    }
    text
}

/// The lines under the title: the totals, and then what is missing.
pub(super) fn lines(
    view: &View,
    tree: Option<&CallTree>,
    base: Option<&CallTree>,
    parts: &[Part],
    options: &Options,
) -> Vec<String> {
    let mut summary = Vec::from_iter(parts.is_empty().then(|| "There are no samples to draw.".to_owned()));
    let mut gaps =
        Vec::from_iter(options.is_damaged.then(|| "A recording is damaged or unfinished.".to_owned()));
    gaps.extend(lost(view, base.is_some(), options));
    for (tree, lead, whose) in [(tree, "", ""), (base, "Base ", " of the base")] {
        let Some(tree) = tree else { continue };
        let (event, whole) = (view.event(tree), view.whole(tree));
        let mut totals =
            format!("{lead}{}: {} in {}", event.name, amount(view, tree, whole), samples(whole.samples));
        if tree.shown() != whole {
            push(
                &mut totals,
                format_args!(", of which the filters keep {}", percent(tree.shown().percent_of(whole))),
            );
        }
        summary.push(totals + ".");
        if !event.has_stacks {
            gaps.push(format!("The samples{whose} were recorded without callers."));
        }
        for (marker, what) in [
            (FunctionId::TRUNCATED, "Truncated stacks"),
            (FunctionId::STACK_SWITCH, "Stacks cut at a stack switch"),
        ] {
            let cut = Some(view.starting_with(tree, marker)).filter(|cut| *cut != Weight::default());
            gaps.extend(cut.map(|cut| format!("{what} hold {}{whose}.", percent(cut.percent_of(whole)))));
        }
    }
    if options.order == Order::Callee {
        summary.push("Reversed: from the functions that have the Self to their callers.".into());
    }
    if let Some(part) = parts.first() {
        let pruned: Weight = part.frames.iter().map(|frame| frame.pruned).sum();
        let share = percent(pruned.percent_of(part.whole));
        gaps.extend(
            (pruned.period > 0)
                .then(|| format!("{share} goes on in frames too narrow to draw (--min-width).")),
        );
    }
    [summary, gaps].into_iter().filter(|line| !line.is_empty()).map(|line| line.join(" ")).collect()
}

fn lost(view: &View, has_base: bool, options: &Options) -> Option<String> {
    let lost = view.profile.lost.missing_samples();
    let kept: Weight = view.profile.samples.iter().map(|sample| sample.weight).sum();
    let share = percent(100.0 * lost as f64 / (lost as f64 + kept.samples as f64));
    let of = if has_base { "both profiles" } else { "the recording" };
    let extent = if options.has_every_sample { format!(", {share} of") } else { " in all of".into() };
    (lost > 0).then(|| format!("The kernel lost {}{extent} {of}.", samples(lost)))
}
