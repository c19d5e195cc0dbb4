//! Comparisons in the layout of `perf diff`, and as JSON and CSV.

use std::io::{self, Write};

use perfread_profile::{Cell, Change, Comparison, Event, Measure, Shift, View};
use serde_json::Value;

use crate::data::{Record, key_fields, key_names, write_csv_records, write_events};
use crate::report::{Layout, push_key};
use crate::text::{cost, printable, push_spaces};

const NOISE_MARK: &str = "~";

/// What the column beside the baseline shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Computation {
    /// The change of the share, with the largest first whatever its sign.
    AbsoluteDelta,
    /// The same, from the largest growth to the largest drop.
    Delta,
    /// The new period over the old one.
    Ratio,
    /// The new period less the old one, each times its weight.
    Weighted(i32, i32),
}

/// How a comparison looks.
#[derive(Clone, Debug)]
pub struct DiffLayout {
    /// The column beside the baseline.
    pub computation: Computation,
    /// Whether the baseline orders the rows, and not that column.
    pub orders_by_baseline: bool,
    /// Leaves out new and vanished rows.
    pub shared_rows_only: bool,
    /// Shows costs as periods, without rounding.
    pub exact_periods: bool,
    /// What it shares with a report.
    pub table: Layout,
}

impl Computation {
    fn heading(self) -> &'static str {
        match self {
            Self::AbsoluteDelta => "Delta Abs",
            Self::Delta => "Delta",
            Self::Ratio => "Ratio",
            Self::Weighted(..) => "Weighted diff",
        }
    }

    fn weighted(shift: Shift, old: i32, new: i32) -> i128 {
        i128::from(shift.parts[1].period) * i128::from(new)
            - i128::from(shift.parts[0].period) * i128::from(old)
    }

    /// What rows are ordered by, largest first.
    fn rank(self, shift: Shift) -> f64 {
        match self {
            Self::AbsoluteDelta => shift.delta().abs(),
            Self::Delta => shift.delta(),
            Self::Ratio if shift.parts[0].period == 0 => -1.0,
            Self::Ratio => shift.parts[1].period as f64 / shift.parts[0].period as f64,
            Self::Weighted(old, new) => Self::weighted(shift, old, new) as f64,
        }
    }

    fn text(self, shift: Shift) -> String {
        match self {
            Self::AbsoluteDelta | Self::Delta => format!("{:+.2}%", shift.delta()),
            Self::Ratio if shift.parts[0].period == 0 => "N/A".into(),
            Self::Ratio => format!("{:.6}", self.rank(shift)),
            Self::Weighted(old, new) => Self::weighted(shift, old, new).to_string(),
        }
    }
}

impl DiffLayout {
    /// The first one orders the rows.
    fn measures(&self) -> &'static [Measure] {
        if self.table.table.children { &[Measure::Total, Measure::Own] } else { &[Measure::Own] }
    }

    fn rows<'c>(&self, comparison: &'c Comparison) -> Vec<&'c Change> {
        let shift = |change: &Change| comparison.shift(change, self.measures()[0]);
        let is_shown = |change: &&Change| {
            (!self.shared_rows_only || change.sides.iter().all(Option::is_some))
                && shift(change).delta().abs() >= self.table.table.percent_limit
        };
        let rank = |change| {
            if self.orders_by_baseline {
                shift(change).shares()[0]
            } else {
                self.computation.rank(shift(change))
            }
        };
        let mut rows: Vec<_> =
            comparison.changes.iter().filter(is_shown).map(|change| (rank(change), change)).collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        rows.into_iter().map(|(_, change)| change).collect()
    }

    fn headings(&self, view: &View) -> Vec<&'static str> {
        let costs = if self.exact_periods { ["Base period", "Period"] } else { ["Base cost", "Cost"] };
        let mut headings = Vec::new();
        for &measure in self.measures() {
            let base = match (measure, self.measures().len()) {
                (_, 1) => "Baseline",
                (Measure::Total, _) => "Children",
                (Measure::Own, _) => "Self",
            };
            headings.extend([base, self.computation.heading(), costs[0], costs[1]]);
        }
        headings.push("Noise");
        headings.extend(view.query.keys.iter().map(|key| key.heading()));
        headings
    }

    fn cells(&self, view: &View, event: &Event, comparison: &Comparison, change: &Change) -> Vec<String> {
        let mut cells = Vec::new();
        for &measure in self.measures() {
            let shift = comparison.shift(change, measure);
            let baseline = change.sides[0].map_or(String::new(), |_| format!("{:.2}%", shift.shares()[0]));
            let costs = shift.parts.map(|part| {
                if self.exact_periods { part.period.to_string() } else { cost(event, part.period) }
            });
            cells.extend([baseline, self.computation.text(shift)].into_iter().chain(costs));
        }
        cells.push(
            if comparison.shift(change, self.measures()[0]).is_noise() { NOISE_MARK } else { "" }.into(),
        );
        cells.extend(view.query.keys.iter().map(|&key| {
            let mut text = String::new();
            push_key(&mut text, view, &self.table, key, &change.row);
            text
        }));
        cells
    }
}

/// Writes a table for each pair of events.
pub fn write_text(
    out: &mut dyn Write,
    view: &View,
    comparisons: &[Comparison],
    layout: &DiffLayout,
) -> io::Result<()> {
    let (headings, separator) = (layout.headings(view), layout.table.separator.as_deref());
    let numbers = headings.len() - view.query.keys.len();
    for (index, comparison) in comparisons.iter().enumerate() {
        let (event, changes) = (&view.profile.events[comparison.events[1]], layout.rows(comparison));
        let rows: Vec<_> =
            changes.iter().map(|change| layout.cells(view, event, comparison, change)).collect();
        let width = |column: usize| {
            rows.iter().map(|row| row[column].chars().count()).fold(headings[column].len(), usize::max)
        };
        let widths: Vec<_> = (0..headings.len()).map(width).collect();
        let line = |start: &str, cells: &mut dyn Iterator<Item = &str>| {
            let mut line = String::from(start);
            for (column, cell) in cells.enumerate() {
                let padding =
                    if separator.is_some() { 0 } else { widths[column].saturating_sub(cell.chars().count()) };
                line += if column == 0 { "" } else { separator.unwrap_or("  ") };
                push_spaces(&mut line, if column < numbers { padding } else { 0 });
                line += cell;
                push_spaces(
                    &mut line,
                    if column >= numbers && column + 1 < widths.len() { padding } else { 0 },
                );
            }
            line
        };
        if !layout.table.quiet {
            let [old, new] = comparison.wholes;
            let total = |whole: perfread_profile::Weight| {
                format!("{} in {} samples", cost(event, whole.period), whole.samples)
            };
            let growth = 100.0 * (new.period as f64 / old.period.max(1) as f64 - 1.0);
            writeln!(out, "{}# Event '{}'\n#", if index == 0 { "" } else { "\n" }, printable(&event.name))?;
            writeln!(out, "# Total: {}, then {} ({growth:+.1}%)", total(old), total(new))?;
            writeln!(out, "# {NOISE_MARK} marks a change of share within three standard errors\n#")?;
            writeln!(out, "{}", line("# ", &mut headings.iter().copied()))?;
            if separator.is_none() {
                let dots: Vec<_> = widths.iter().map(|&width| ".".repeat(width.min(4096))).collect();
                writeln!(out, "# {}\n#", dots.join("  "))?;
            }
        }
        for (change, cells) in changes.iter().zip(&rows) {
            let line =
                line(if separator.is_some() { "" } else { "  " }, &mut cells.iter().map(String::as_str));
            let shift = comparison.shift(change, layout.measures()[0]);
            match layout.table.colour && !shift.is_noise() {
                true => writeln!(out, "\x1b[{}m{line}\x1b[m", if shift.delta() > 0.0 { 31 } else { 32 })?,
                false => writeln!(out, "{line}")?,
            }
        }
    }
    Ok(())
}

const SELF_FIELDS: [&str; 8] = [
    "old_self_samples",
    "new_self_samples",
    "old_self_period",
    "new_self_period",
    "old_self_percent",
    "new_self_percent",
    "self_delta",
    "self_within_noise",
];
const CHILDREN_FIELDS: [&str; 8] = [
    "old_children_samples",
    "new_children_samples",
    "old_children_period",
    "new_children_period",
    "old_children_percent",
    "new_children_percent",
    "children_delta",
    "children_within_noise",
];
const AMBIGUOUS_FIELD: &str = "ambiguous";

fn field_names(measure: Measure) -> [&'static str; 8] {
    if measure == Measure::Own { SELF_FIELDS } else { CHILDREN_FIELDS }
}

fn record(view: &View, comparison: &Comparison, change: &Change, layout: &DiffLayout) -> Record {
    let mut record = key_fields(view, &change.row.values, change.row.needs_module, &layout.table);
    for &measure in layout.measures().iter().rev() {
        let shift = comparison.shift(change, measure);
        let ([old, new], shares) = (shift.parts, shift.shares());
        let counts = [old.samples, new.samples, old.period, new.period].map(Value::from);
        let values = counts.into_iter().chain([shares[0], shares[1], shift.delta()].map(Value::from));
        record.extend(field_names(measure).into_iter().zip(values.chain([shift.is_noise().into()])));
    }
    let is_ambiguous =
        |cell| matches!(cell, Cell::Function { id, .. } if view.profile[id].traits().is_ambiguous);
    record.push((AMBIGUOUS_FIELD, view.cells(&change.row.values).any(is_ambiguous).into()));
    record
}

/// Writes comparisons as one JSON object, a row to a line.
pub fn write_json(
    out: &mut dyn Write,
    view: &View,
    comparisons: &[Comparison],
    layout: &DiffLayout,
    warnings: &[String],
) -> io::Result<()> {
    let events = comparisons.iter().map(|comparison| {
        let [old, new] = comparison.wholes;
        let totals = vec![
            ("name", view.profile.events[comparison.events[1]].name.as_str().into()),
            ("old_samples", old.samples.into()),
            ("new_samples", new.samples.into()),
            ("old_period", old.period.into()),
            ("new_period", new.period.into()),
        ];
        (totals, layout.rows(comparison).into_iter().map(|change| record(view, comparison, change, layout)))
    });
    write_events(out, events, &[("warnings", warnings.into())])
}

/// Writes comparisons as CSV, with the event in the first column.
pub fn write_csv(
    out: &mut dyn Write,
    view: &View,
    comparisons: &[Comparison],
    layout: &DiffLayout,
) -> io::Result<()> {
    let rows = comparisons.iter().flat_map(|comparison| {
        let event = ("event", Value::from(view.profile.events[comparison.events[1]].name.as_str()));
        let rows = layout.rows(comparison).into_iter();
        rows.map(move |change| [vec![event.clone()], record(view, comparison, change, layout)].concat())
    });
    let measures = layout.measures().iter().rev().flat_map(|&measure| field_names(measure));
    let names = ["event"].into_iter().chain(key_names(view)).chain(measures).chain([AMBIGUOUS_FIELD]);
    write_csv_records(out, &names.collect::<Vec<_>>(), rows)
}
