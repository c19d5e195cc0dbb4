//! `report --tree`: one call tree that fits a screen or two.

use std::cmp::Reverse;
use std::io::{self, Write};

use perfread_profile::{CallTree, Graph, GraphNode, Group, Order, Threshold, View, Weight};

use crate::report::{Column, Layout, cell_text, preamble, totals};
use crate::text::{node_label, printable, push, push_percent, with_heat};

/// The thresholds that are tried, in percent of a tree, until it fits.
const THRESHOLDS: [f64; 8] = [0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0];
const MOST_LINES: usize = 100;
/// A longer run of frames keeps only its ends.
const LONGEST_RUN: usize = 8;
/// A run takes no more frames once its text is this wide, unless it is long enough to be shortened.
const WIDEST_RUN: usize = 100;

/// What a tree shows.
#[derive(Clone, Copy, Debug)]
pub struct TreeOptions {
    /// Top-down or bottom-up.
    pub order: Order,
    /// The least percentage that is shown. By default, the least with which the tree fits.
    pub threshold: Option<f64>,
}

/// The groups of a tree, heaviest first. Each gets a call tree of its own.
pub(crate) fn sorted_groups<'t>(view: &View, tree: &'t CallTree) -> Vec<&'t Group> {
    let mut groups: Vec<_> = tree.groups.iter().collect();
    groups.sort_by_cached_key(|group| {
        (Reverse(group.weight.period), view.cells(&group.values).collect::<Vec<_>>())
    });
    groups
}

/// Frames without a branch between them, or what the threshold hid below a frame.
struct Run {
    depth: usize,
    total: Weight,
    own: Weight,
    /// Empty for what was hidden.
    nodes: Vec<GraphNode>,
}

/// Folds a graph into lines. Also gives the weight that ends in no line.
fn fold(graph: &Graph, group: Weight, least: u64) -> (Vec<Run>, Weight) {
    // For each node: its children's positions. The last entry is for the top.
    let mut children = vec![Vec::new(); graph.len() + 1];
    let mut open: Vec<usize> = Vec::new();
    for (index, node) in graph.iter().enumerate() {
        open.truncate(node.depth as usize);
        if node.total.period >= least {
            children[open.last().copied().unwrap_or(graph.len())].push(index);
        }
        open.push(index);
    }
    let shown_below = |index: usize| children[index].iter().map(|&child| graph[child].total).sum::<Weight>();

    let mut runs = Vec::new();
    let mut hidden = Weight::default();
    let mut pending: Vec<Result<(usize, usize), Run>> = Vec::new();
    let mut queue = |pending: &mut Vec<_>, parent: usize, unseen: Weight, depth: usize| {
        hidden += unseen;
        let note = Run { depth, total: unseen, own: Weight::default(), nodes: Vec::new() };
        pending.extend((unseen.period >= least.max(1) && !children[parent].is_empty()).then_some(Err(note)));
        pending.extend(children[parent].iter().rev().map(|&child| Ok((child, depth))));
    };
    queue(&mut pending, graph.len(), group - shown_below(graph.len()), 0);
    while let Some(next) = pending.pop() {
        let (mut last, depth) = match next {
            Ok(place) => place,
            Err(note) => {
                runs.push(note);
                continue;
            }
        };
        let total = graph[last].total;
        let mut nodes = vec![graph[last]];
        while let [only] = children[last][..]
            && (total - graph[only].total).period < least.max(1)
        {
            nodes.push(graph[only]);
            last = only;
        }
        let ending: Weight = nodes.iter().map(|node| node.ending).sum();
        runs.push(Run { depth, total, own: nodes.iter().map(|node| node.own).sum(), nodes });
        queue(&mut pending, last, total - ending - shown_below(last), depth + 1);
    }
    (runs, hidden)
}

fn run_text(view: &View, run: &Run, order: Order) -> String {
    let describe = |same: &[GraphNode]| {
        let label = node_label(view.profile, same[0].node, same[0].needs_module);
        let inlined = if same[0].is_inlined { " (inlined)" } else { "" };
        let repeats = if same.len() > 1 { format!(" ×{}", same.len()) } else { String::new() };
        (format!("{}{inlined}{repeats}", printable(&label)), same.len())
    };
    let mut parts: Vec<_> = run.nodes.chunk_by(|a, b| a.node == b.node).map(describe).collect();
    let width = |parts: &[(String, usize)]| parts.iter().map(|part| part.0.len() + 3).sum::<usize>();
    let mut skipped = 0;
    while parts.len() > LONGEST_RUN || (parts.len() > 2 && width(&parts) > WIDEST_RUN) {
        skipped += parts.remove((parts.len() - 1) / 2).1;
    }
    let mut parts: Vec<_> = parts.into_iter().map(|part| part.0).collect();
    if skipped > 0 {
        parts.insert(parts.len() / 2, format!("({skipped} more)"));
    }
    parts.join(if order == Order::Caller { " → " } else { " ← " })
}

/// The columns that `-n` and `--show-total-period` add, each with its heading.
fn counts(layout: &Layout, total: Weight) -> impl Iterator<Item = (&'static str, u64)> {
    [(Column::Samples, "Samples", total.samples), (Column::Period, "Period", total.period)]
        .into_iter()
        .filter(|(column, ..)| layout.columns.contains(column))
        .map(|(_, heading, amount)| (heading, amount))
}

fn headings(order: Order, layout: &Layout) -> String {
    let (shares, last): (&[&str], _) = match order {
        Order::Caller => (&["   Total", "    Self"], "Function → callees"),
        Order::Callee => (&["Overhead"], "Function ← callers"),
    };
    let counts = counts(layout, Weight::default()).map(|(heading, _)| format!("{heading:>12}"));
    let titles: Vec<_> =
        shares.iter().map(|&title| title.into()).chain(counts).chain([last.into()]).collect();
    let dots: Vec<_> = titles.iter().map(|title| ".".repeat(title.chars().count())).collect();
    format!("# {}\n# {}\n", titles.join("  "), dots.join("  "))
}

fn push_runs(text: &mut String, view: &View, runs: &[Run], whole: Weight, order: Order, layout: &Layout) {
    // Whether a later sibling follows is known only from the end.
    let mut has_later = Vec::new();
    let mut is_last = vec![false; runs.len()];
    for (index, run) in runs.iter().enumerate().rev() {
        has_later.resize(run.depth + 1, false);
        is_last[index] = !std::mem::replace(&mut has_later[run.depth], true);
    }
    let mut rails: Vec<&str> = Vec::new();
    for (run, is_last) in runs.iter().zip(is_last) {
        for weight in [run.total].into_iter().chain((order == Order::Caller).then_some(run.own)) {
            let percent = weight.percent_of(whole);
            with_heat(text, layout.colour, percent, |text| push_percent(text, percent, 10));
        }
        for (_, amount) in counts(layout, run.total) {
            push(text, format_args!("{amount:14}"));
        }
        text.push_str("  ");
        if let Some(outer) = run.depth.checked_sub(1) {
            rails.truncate(outer);
            text.extend(rails.iter().copied().chain([if is_last { "└ " } else { "├ " }]));
            rails.push(if is_last { "  " } else { "│ " });
        }
        match run.nodes.is_empty() {
            true => text.push_str("(below the threshold)"),
            false => text.push_str(&run_text(view, run, order)),
        }
        text.push('\n');
    }
}

/// Writes a tree for each event, and for each value of the query's keys.
pub fn write(out: &mut dyn Write, view: &View, options: TreeOptions, layout: &Layout) -> io::Result<()> {
    out.write_all(preamble(view, layout).as_bytes())?;
    for tree in &view.trees {
        let whole = view.whole(tree);
        let mut text = totals(&format!("event '{}'", view.event(tree).name), whole, layout);
        let groups = sorted_groups(view, tree);
        let least_group = options.threshold.unwrap_or(THRESHOLDS[0]);
        let shown =
            groups.iter().skip(1).take_while(|group| group.weight.percent_of(whole) >= least_group).count()
                + 1;
        for &group in groups.iter().take(shown) {
            let of_group = |percent| (group.weight.period as f64 * percent / 100.0) as u64;
            let candidates = options.threshold.as_ref().map_or(&THRESHOLDS[..], std::slice::from_ref);
            let graph = view.graph(
                tree,
                std::slice::from_ref(group),
                options.order,
                Threshold::Period(of_group(candidates[0])),
            );
            let mut folds =
                candidates.iter().map(|&percent| (percent, fold(&graph, group.weight, of_group(percent))));
            let fitting = folds.clone().find(|(_, (runs, _))| runs.len() <= MOST_LINES);
            let Some((percent, (runs, hidden))) = fitting.or_else(|| folds.next_back()) else { continue };

            let cells = view.query.keys.iter().zip(view.cells(&group.values));
            let title: Vec<_> = cells
                .map(|(key, cell)| {
                    format!("{} {}", key.name(), printable(&cell_text(view, cell, false, layout)))
                })
                .collect();
            if !title.is_empty() {
                push(
                    &mut text,
                    format_args!("# {}: {:.2}%\n", title.join(", "), group.weight.percent_of(whole)),
                );
            }
            if !layout.quiet {
                text.push_str(&headings(options.order, layout));
            }
            push_runs(&mut text, view, &runs, whole, options.order, layout);
            if hidden.samples > 0 && !layout.quiet {
                let share = hidden.percent_of(whole);
                push(
                    &mut text,
                    format_args!(
                        "# {share:.2}% goes on in branches below the threshold, {percent}% of this tree; change it with --percent-limit.\n"
                    ),
                );
            }
            text.push('\n');
            out.write_all(std::mem::take(&mut text).as_bytes())?;
        }
        if let Some(rest) = groups.get(shown..).filter(|rest| !rest.is_empty() && !layout.quiet) {
            let share = rest.iter().map(|group| group.weight).sum::<Weight>().percent_of(whole);
            push(
                &mut text,
                format_args!(
                    "# {} more trees below {least_group}% hold {share:.2}%; change the threshold with --percent-limit.\n\n",
                    rest.len()
                ),
            );
        }
        out.write_all(text.as_bytes())?;
    }
    Ok(())
}
