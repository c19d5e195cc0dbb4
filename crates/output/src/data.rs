//! Reports for programs: JSON and CSV, from the same records.

use std::io::{self, Write};

use perfread_profile::{CallTree, Cell, Edge, Key, KeyValues, Node, Order, Threshold, View, Weight};
use serde_json::Value;

use crate::report::{Layout, cell_text, sorted_table};
use crate::text::{node_label, printable};
use crate::tree::{TreeOptions, sorted_groups};

/// Named values, in order.
pub type Record = Vec<(&'static str, Value)>;

/// What the rows of a report are.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// The rows of the table.
    Table,
    /// The nodes of a call tree, in preorder, each with its depth.
    Tree(TreeOptions),
    /// Functions, each followed by its callers and callees.
    Callers,
}

pub(crate) fn key_fields(view: &View, values: &KeyValues, needs_module: bool, layout: &Layout) -> Record {
    let mut record = Record::new();
    for (&key, cell) in view.query.keys.iter().zip(view.cells(values)) {
        let fields = match cell {
            Cell::Thread { tid, pid, comm } => {
                vec![("pid", pid.into()), ("tid", tid.into()), ("thread_name", comm.into())]
            }
            Cell::Process { pid, comm } => vec![("tgid", pid.into()), ("process_name", comm.into())],
            Cell::Number(number) | Cell::Time(number) => vec![(key.name(), number.into())],
            Cell::Absent(_) if matches!(key, Key::Cpu | Key::Time) => vec![(key.name(), Value::Null)],
            _ => vec![(key.name(), cell_text(view, cell, needs_module, layout).into())],
        };
        if record.iter().all(|(name, _)| *name != fields[0].0) {
            record.extend(fields);
        }
    }
    record
}

fn function_fields(view: &View, node: Node) -> Record {
    let module = &view.profile[view.profile[node.function].module];
    let label = if node.line.is_some() {
        node_label(view.profile, node, false)
    } else {
        view.profile[node.function].label.as_str().into()
    };
    vec![("dso", module.name.as_str().into()), ("symbol", label.into())]
}

fn weight_fields(own: Weight, total: Option<Weight>) -> impl Iterator<Item = (&'static str, Value)> {
    let own = [("self_samples", own.samples.into()), ("self_period", own.period.into())];
    own.into_iter().chain(total.map(|total| ("children_period", total.period.into())))
}

/// What percentages divide by, and the rows of one event.
fn records<'a>(
    view: &'a View,
    tree: &'a CallTree,
    shape: Shape,
    layout: &'a Layout,
) -> (Weight, Box<dyn Iterator<Item = Record> + 'a>) {
    let whole = view.whole(tree);
    match shape {
        Shape::Table => {
            let table = sorted_table(view, tree, &layout.without_graphs());
            let rows = table.rows.into_iter().map(|row| {
                let mut record = key_fields(view, &row.values, row.needs_module, layout);
                record.extend(weight_fields(row.own, layout.table.children.then_some(row.total)));
                record
            });
            (table.total, Box::new(rows))
        }
        Shape::Tree(TreeOptions { order, threshold }) => {
            let nodes = sorted_groups(view, tree).into_iter().flat_map(move |group| {
                let threshold = Threshold::percent_of(group.weight, threshold.unwrap_or(0.0));
                view.graph(tree, std::slice::from_ref(group), order, threshold).into_iter().map(move |node| {
                    let mut record = key_fields(view, &group.values, false, layout);
                    record.push(("depth", node.depth.into()));
                    record.extend(function_fields(view, node.node));
                    record.push(("inlined", node.is_inlined.into()));
                    let own = if order == Order::Callee && node.depth == 0 { node.total } else { node.own };
                    record.extend(weight_fields(own, Some(node.total)));
                    record
                })
            });
            (whole, Box::new(nodes))
        }
        Shape::Callers => {
            let rows = view.neighbours(tree).into_iter().flat_map(move |found| {
                let node = Node { function: found.function, line: None };
                let itself = ("function", Edge { node, weight: found.total }, found.own);
                let callers = found.callers.into_iter().map(|edge| ("caller", edge, Weight::default()));
                let callees = found.callees.into_iter().map(|edge| ("callee", edge, Weight::default()));
                [itself].into_iter().chain(callers).chain(callees).map(move |(role, edge, own)| {
                    let mut record: Record = vec![
                        ("of", view.profile[found.function].label.as_str().into()),
                        ("role", role.into()),
                    ];
                    record.extend(function_fields(view, edge.node));
                    record.extend(weight_fields(own, Some(edge.weight)));
                    record
                })
            });
            (whole, Box::new(rows))
        }
    }
}

/// Writes `"name":value` pairs, without the braces.
fn write_fields(out: &mut dyn Write, record: &[(&str, Value)]) -> io::Result<()> {
    for (index, (name, value)) in record.iter().enumerate() {
        write!(out, "{}\"{name}\": ", if index == 0 { "" } else { ", " })?;
        serde_json::to_writer(&mut *out, value)?;
    }
    Ok(())
}

/// Writes a report as one JSON object, a row to a line.
pub fn write_json(
    out: &mut dyn Write,
    view: &View,
    shape: Shape,
    layout: &Layout,
    warnings: &[String],
) -> io::Result<()> {
    let events = view.trees.iter().map(|tree| {
        let ((total, rows), name) = (records(view, tree, shape, layout), view.event(tree).name.as_str());
        (
            vec![("name", name.into()), ("samples", total.samples.into()), ("period", total.period.into())],
            rows,
        )
    });
    let lost = view.profile.lost;
    let ending = [
        ("lost_samples", lost.samples.into()),
        ("lost_chunks", lost.chunks.into()),
        ("warnings", warnings.into()),
    ];
    write_events(out, events, &ending)
}

/// Writes an object with `events`, each with its fields and its `rows`, and then the fields of `ending`.
pub(crate) fn write_events(
    out: &mut dyn Write,
    events: impl Iterator<Item = (Record, impl Iterator<Item = Record>)>,
    ending: &[(&str, Value)],
) -> io::Result<()> {
    write!(out, "{{\"events\": [")?;
    for (index, (fields, rows)) in events.enumerate() {
        write!(out, "{}\n {{", if index == 0 { "" } else { "," })?;
        write_fields(out, &fields)?;
        write!(out, ", \"rows\": [")?;
        for (index, row) in rows.enumerate() {
            write!(out, "{}\n  {{", if index == 0 { "" } else { "," })?;
            write_fields(out, &row)?;
            write!(out, "}}")?;
        }
        write!(out, "]}}")?;
    }
    write!(out, "],\n ")?;
    write_fields(out, ending)?;
    writeln!(out, "}}")
}

/// Writes a report as CSV, with the event in the first column.
pub fn write_csv(out: &mut dyn Write, view: &View, shape: Shape, layout: &Layout) -> io::Result<()> {
    let rows = view.trees.iter().flat_map(|tree| {
        let (total, rows) = records(view, tree, shape, layout);
        let event = ("event", Value::from(view.event(tree).name.as_str()));
        let total = ("event_period", Value::from(total.period));
        rows.map(move |row| [event.clone()].into_iter().chain(row).chain([total.clone()]).collect())
    });
    write_csv_records(
        out,
        &[&["event"], &field_names(view, shape, layout)[..], &["event_period"]].concat(),
        rows,
    )
}

/// The names of [`key_fields`].
pub(crate) fn key_names(view: &View) -> Vec<&'static str> {
    let mut names = Vec::new();
    for key in &view.query.keys {
        match key {
            Key::Pid | Key::Tid if names.contains(&"pid") => {}
            Key::Pid | Key::Tid => names.extend(["pid", "tid", "thread_name"]),
            Key::Tgid => names.extend(["tgid", "process_name"]),
            _ => names.push(key.name()),
        }
    }
    names
}

/// The names in a report's records.
fn field_names(view: &View, shape: Shape, layout: &Layout) -> Vec<&'static str> {
    let mut names = key_names(view);
    match shape {
        Shape::Table => {}
        Shape::Tree(_) => names.extend(["depth", "dso", "symbol", "inlined"]),
        Shape::Callers => names = vec!["of", "role", "dso", "symbol"],
    }
    let has_total = layout.table.children || !matches!(shape, Shape::Table);
    names.extend(weight_fields(Weight::default(), has_total.then(Weight::default)).map(|(name, _)| name));
    names
}

/// Writes records that all have these `names` as CSV. A spreadsheet takes none of its cells for a formula.
pub(crate) fn write_csv_records(
    out: &mut dyn Write,
    names: &[&str],
    records: impl Iterator<Item = Record>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let into_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    writer.write_record(names).map_err(into_io)?;
    for record in records {
        let cells = record.iter().map(|(_, value)| match value {
            Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", printable(text))
            }
            Value::String(text) => printable(text).into_owned(),
            Value::Null => String::new(),
            other => other.to_string(),
        });
        writer.write_record(cells).map_err(into_io)?;
    }
    writer.flush()
}
