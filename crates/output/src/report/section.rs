//! The events that share a table, and its rows in their final order.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use perfread_profile::{CallTree, KeyValues, Row, Table, TableOptions, View, Weight};

use super::{Column, Layout};

pub(super) struct Section {
    /// Completes "Samples: N of".
    pub subject: String,
    /// One for each event.
    pub totals: Vec<Weight>,
    /// Those of the first event.
    pub rows: Vec<Row>,
    /// For each other event, its row for each of those, if it has one.
    pub others: Vec<HashMap<KeyValues, Row>>,
}

/// The table of one event, in the order that the layout asks for.
pub fn sorted_table(view: &View, tree: &CallTree, layout: &Layout) -> Table {
    let mut table = view.table(tree, layout.table);
    if !layout.order.is_empty() {
        table.rows.sort_by(|a, b| compare(view, &layout.order, a, b));
    }
    table
}

fn compare(view: &View, order: &[Column], a: &Row, b: &Row) -> Ordering {
    let by_column = |&column: &Column| match column {
        Column::Key(key) => {
            let at = view.query.position_of(key);
            at.map_or(Ordering::Equal, |at| view.cell(key, a.values[at]).cmp(&view.cell(key, b.values[at])))
        }
        measure => measure.amount(b).cmp(&measure.amount(a)),
    };
    order.iter().map(by_column).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

impl Section {
    pub fn all<'a>(view: &'a View, layout: &'a Layout) -> impl Iterator<Item = Self> {
        let together = |a: &CallTree, b: &CallTree| {
            let group = |tree| view.event(tree).group.as_ref();
            layout.side_by_side.unwrap_or(group(a).is_some() && group(a) == group(b))
        };
        view.trees.chunk_by(together).map(|trees| Self::new(view, trees, layout))
    }

    pub fn new(view: &View, trees: &[CallTree], layout: &Layout) -> Self {
        let Table { total, mut rows, .. } = sorted_table(view, &trees[0], layout);
        let (mut totals, mut others) = (vec![total], Vec::new());
        for tree in &trees[1..] {
            let table =
                view.table(tree, TableOptions { children: layout.table.children, ..TableOptions::default() });
            // The first event decides the order, and whether a row reaches the limit.
            let known: HashSet<_> = rows.iter().map(|row| row.values.clone()).collect();
            let new = table
                .rows
                .iter()
                .filter(|row| layout.table.percent_limit <= 0.0 && !known.contains(&row.values));
            rows.extend(new.map(Row::without_weight));
            totals.push(table.total);
            others.push(table.rows.into_iter().map(|row| (row.values.clone(), row)).collect());
        }

        let names: Vec<_> = trees.iter().map(|tree| &*view.event(tree).name).collect();
        let subject = match (&names[..], &view.event(&trees[0]).group) {
            ([name], _) => format!("event '{name}'"),
            (_, Some((group, _))) => {
                format!("events '{} {{ {} }}'", group.replace("{anon_group}", "anon group"), names.join(", "))
            }
            (_, None) => format!("events '{}'", names.join(", ")),
        };
        Self { subject, totals, rows, others }
    }
}
