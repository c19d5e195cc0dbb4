//! `--hierarchy`: one level of rows for each key.

use std::io::{self, Write};

use foldhash::HashMap;
use perfread_profile::{Cell, Profile, Query, Row, View};

use super::columns::{Above, Column, Grid};
use super::section::Section;
use super::{Layout, graph, preamble, totals};
use crate::text::push_spaces;

const INDENT: usize = 3;

/// Writes nested rows. Each level is a table of its own over the keys so far, so its Children is right too.
pub fn write_hierarchy(
    out: &mut dyn Write,
    profile: &Profile,
    query: &Query,
    layout: &Layout,
) -> io::Result<()> {
    let keys = &query.keys;
    let view_of = |count| View::new(profile, Query { keys: keys[..count].to_vec(), ..query.clone() });
    let views: Vec<_> = (1..=keys.len()).map(view_of).collect();
    let Some(innermost) = views.last() else { return Ok(()) };
    out.write_all(preamble(innermost, layout).as_bytes())?;

    let outer = layout.without_graphs();
    let layout_of = |level: usize| if level + 1 == views.len() { layout } else { &outer };
    let mut levels: Vec<_> =
        views.iter().enumerate().map(|(level, view)| Section::all(view, layout_of(level))).collect();
    let measures: Vec<_> =
        layout.columns.iter().copied().filter(|column| !matches!(column, Column::Key(_))).collect();
    let margin = INDENT * (keys.len() - 1);
    while let Some(sections) = levels.iter_mut().map(Iterator::next).collect::<Option<Vec<Section>>>() {
        let grids: Vec<_> = views
            .iter()
            .zip(&sections)
            .map(|(view, section)| Grid::new(view, layout, &measures, section))
            .collect();
        let mut text = totals(&sections[0].subject, sections[0].totals.iter().copied().sum(), layout);
        if !layout.quiet {
            let (titles, names) = (
                grids[0].titles().0,
                keys.iter().map(|key| key.heading().trim()).collect::<Vec<_>>().join(" / "),
            );
            let dots = [margin + titles.len(), names.len()].map(|width| ".".repeat(width));
            text += &format!("# {:margin$}{titles}  {names}\n# {}\n#\n", "", dots.join("  "));
        }

        let cells = |level: usize, row: &Row, count: usize| -> Vec<Cell> {
            keys.iter()
                .zip(&row.values)
                .take(count)
                .map(|(&key, &value)| views[level].cell(key, value))
                .collect()
        };
        let mut below: HashMap<Vec<Cell>, Vec<(usize, &Row)>> = HashMap::default();
        for (level, section) in sections.iter().enumerate() {
            section
                .rows
                .iter()
                .rev()
                .for_each(|row| below.entry(cells(level, row, level)).or_default().push((level, row)));
        }
        let mut pending = below.remove(&Vec::new()).unwrap_or_default();
        while let Some((level, row)) = pending.pop() {
            push_spaces(&mut text, INDENT * level);
            grids[level].push_row(&mut text, row, &mut Above::default());
            push_spaces(&mut text, margin + 2);
            super::push_key(&mut text, &views[level], layout, keys[level], row);
            text.push('\n');
            graph::push(&mut text, &views[level], layout, row, sections[level].totals[0]);
            out.write_all(std::mem::take(&mut text).as_bytes())?;
            pending.extend(below.remove(&cells(level, row, level + 1)).unwrap_or_default());
        }
        out.write_all((text + "\n\n").as_bytes())?;
    }
    Ok(())
}
