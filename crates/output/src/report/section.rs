//! The events that share a table, and its rows in their final order.

use std::cmp::Ordering;

use foldhash::HashMap;
use perfread_profile::{CallTree, Row, Table, TableOptions, View, Weight};

use super::{Column, Layout};

/// A row of the first event, with the same row of the others.
pub(super) struct JoinedRow {
    pub row: Row,
    pub others: Vec<Row>,
}

impl JoinedRow {
    pub fn members(&self) -> impl Iterator<Item = &Row> {
        [&self.row].into_iter().chain(&self.others)
    }
}

pub(super) struct Section {
    /// Completes "Samples: N of".
    pub subject: String,
    /// One for each event.
    pub totals: Vec<Weight>,
    pub rows: Vec<JoinedRow>,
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
            let at = view.query.keys.iter().position(|known| *known == key);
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
        let Table { total, rows, .. } = sorted_table(view, &trees[0], layout);
        let blanks = vec![Row::default(); trees.len() - 1];
        let mut rows: Vec<_> =
            rows.into_iter().map(|row| JoinedRow { row, others: blanks.clone() }).collect();
        let mut totals = vec![total];
        for (member, tree) in trees[1..].iter().enumerate() {
            let table =
                view.table(tree, TableOptions { children: layout.table.children, ..TableOptions::default() });
            let positions: HashMap<_, _> =
                rows.iter().map(|joined| joined.row.values.clone()).zip(0..).collect();
            for row in table.rows {
                // The first event decides the order, and whether a row reaches the limit.
                let position = positions.get(&row.values).copied().or_else(|| {
                    (layout.table.percent_limit <= 0.0).then(|| {
                        rows.push(JoinedRow { row: row.without_weight(), others: blanks.clone() });
                        rows.len() - 1
                    })
                });
                if let Some(position) = position {
                    rows[position].others[member] = row;
                }
            }
            totals.push(table.total);
        }

        let names: Vec<_> = trees.iter().map(|tree| &*view.event(tree).name).collect();
        let subject = match (&names[..], &view.event(&trees[0]).group) {
            ([name], _) => format!("event '{name}'"),
            (_, Some((group, _))) => {
                format!("events '{} {{ {} }}'", group.replace("{anon_group}", "anon group"), names.join(", "))
            }
            (_, None) => format!("events '{}'", names.join(", ")),
        };
        Self { subject, totals, rows }
    }
}
