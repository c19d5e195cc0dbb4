//! The layout of `perf report --stdio`.

mod columns;
mod graph;
mod hierarchy;
mod section;

use std::io::{self, Write};

use perfread_profile::{FunctionId, Key, Row, TableOptions, View, Weight};

pub(crate) use columns::push_key;
use columns::{Above, Grid};
pub use columns::{Column, cell_text};
pub use graph::{GraphMode, GraphStyle, GraphValue};
pub use hierarchy::write_hierarchy;
use section::Section;
pub use section::sorted_table;

use crate::pieces::PieceWriter;
use crate::text::{printable, push};

const LINES_PER_PIECE: usize = 256;

/// How a report looks.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// What the tables hold.
    pub table: TableOptions,
    /// The columns.
    pub columns: Vec<Column>,
    /// What rows are ordered by, if not by their weight.
    pub order: Vec<Column>,
    /// How graphs look.
    pub graph: GraphStyle,
    /// Goes between cells in place of two spaces.
    pub separator: Option<String>,
    /// The widths of the first columns; 0 fits the contents.
    pub widths: Vec<usize>,
    /// Whether events stand side by side; by default, those of a recorded group.
    pub side_by_side: Option<bool>,
    /// Keys that a filter leaves only one value of, which is stated in place of a column.
    pub fixed: Vec<(Key, String)>,
    /// The `--time` argument.
    pub time_slices: Option<String>,
    /// Leaves out the headings.
    pub quiet: bool,
    /// Colours heavy shares.
    pub colour: bool,
    /// Shows whole paths of source files.
    pub full_paths: bool,
    /// Shows times with nine decimals.
    pub nanoseconds: bool,
}

impl Layout {
    pub(crate) fn without_graphs(&self) -> Self {
        Self { table: TableOptions { graphs: None, ..self.table }, ..self.clone() }
    }
}

/// The lines before the first table.
pub(crate) fn preamble(view: &View, layout: &Layout) -> String {
    let mut text = String::new();
    for (key, value) in &layout.fixed {
        push(&mut text, format_args!("# {}: {}\n", key.name(), printable(value)));
    }
    if !layout.quiet {
        let lost = view.profile.lost;
        push(&mut text, format_args!("#\n# Total Lost Samples: {}\n", lost.samples));
        if lost.chunks > 0 {
            push(
                &mut text,
                format_args!("# Total Lost Chunks: {} ({} records)\n", lost.chunks, lost.records),
            );
        }
        text.push_str("#\n");
    }
    text
}

/// The lines that say what a table's percentages divide by. `subject` completes "Samples: N of".
pub(crate) fn totals(subject: &str, total: Weight, layout: &Layout) -> String {
    if layout.quiet {
        return String::new();
    }
    let (mut count, mut unit) = (total.samples, ' ');
    for larger in ['K', 'M', 'G'] {
        if count > 1000 {
            (count, unit) = (count / 1000, larger);
        }
    }
    let slices =
        layout.time_slices.as_ref().map(|slices| format!(" (time slices: {slices})")).unwrap_or_default();
    format!(
        "# Samples: {count}{unit} of {}{slices}\n# Event count (approx.): {}\n#\n",
        printable(subject),
        total.period
    )
}

/// Runs of rows that have about as many lines each.
fn split(rows: &[Row]) -> Vec<&[Row]> {
    let mut lines = 0;
    let is_last = |row: &Row| {
        lines = if lines >= LINES_PER_PIECE { 0 } else { lines } + 1 + row.graph.len();
        lines >= LINES_PER_PIECE
    };
    rows.split_inclusive(is_last).collect()
}

/// Writes a table for each event or group of events.
pub fn write(out: &mut dyn Write, view: &View, layout: &Layout) -> io::Result<()> {
    out.write_all(preamble(view, layout).as_bytes())?;
    for section in Section::all(view, layout) {
        let grid = Grid::new(view, layout, &layout.columns, &section);
        out.write_all(totals(&section.subject, section.totals.iter().copied().sum(), layout).as_bytes())?;
        out.write_all(grid.headings().as_bytes())?;
        PieceWriter::default().write(out, &split(&section.rows), |text, rows| {
            let mut above = Above::default();
            if let Some(at) = view.query.position_of(Key::Symbol) {
                view.profile.load_labels(rows.iter().map(|row| FunctionId(row.values[at] as u32)));
            }
            for row in *rows {
                grid.push_row(text, row, &mut above);
                text.push('\n');
                graph::push(text, view, layout, row, section.totals[0]);
            }
        })?;
        out.write_all(b"\n\n")?;
    }
    Ok(())
}
