//! The columns of a table: their headings, widths and cells.

use std::borrow::Cow;
use std::ops::Range;

use perfread_profile::{Cell, Key, Row, View, Weight};
use rayon::prelude::*;

use super::Layout;
use super::section::Section;
use crate::text::{level_mark, line_label, printable, push, push_percent, push_spaces, seconds, with_heat};

const PERCENT_WIDTH: usize = 8;
const COUNT_WIDTH: usize = 12;

/// A column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// The share with callees.
    Children,
    /// The share without.
    Overhead,
    /// The part of that in the kernel.
    System,
    /// The rest of it.
    User,
    /// The samples of Self.
    Samples,
    /// The period of Self.
    Period,
    /// The value of a key.
    Key(Key),
}

impl Column {
    /// The columns that are no keys, with perf's names.
    pub const MEASURES: [(Self, &str); 6] = [
        (Self::Overhead, "overhead"),
        (Self::Children, "overhead_children"),
        (Self::System, "overhead_sys"),
        (Self::User, "overhead_us"),
        (Self::Samples, "sample"),
        (Self::Period, "period"),
    ];

    /// The column of this name, or the first whose name starts so.
    pub fn named(text: &str) -> Option<Self> {
        let measure =
            |matches: &dyn Fn(&str) -> bool| Self::MEASURES.iter().find(|it| matches(it.1)).map(|it| it.0);
        let abbreviated = || measure(&|name| !text.is_empty() && name.starts_with(text));
        measure(&|name| name == text).or(Key::named(text).map(Self::Key)).or_else(abbreviated)
    }

    /// The key, if it is one.
    pub fn key(self) -> Option<Key> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }

    /// The period or count that a row has in this column.
    pub fn amount(self, row: &Row) -> u64 {
        match self {
            Self::Children => row.total.period,
            Self::System => row.kernel_period,
            Self::User => row.own.period.wrapping_sub(row.kernel_period),
            Self::Samples => row.own.samples,
            _ => row.own.period,
        }
    }

    /// perf's heading.
    pub fn heading(self, has_children: bool) -> &'static str {
        match self {
            Self::Children => "Children",
            Self::Overhead if has_children => "Self",
            Self::Overhead => "Overhead",
            Self::System => "sys",
            Self::User => "usr",
            Self::Samples => "Samples",
            Self::Period => "Period",
            Self::Key(key) => key.heading(),
        }
    }

    fn least_width(self) -> usize {
        match self {
            Self::Samples | Self::Period | Self::Key(Key::Time) => COUNT_WIDTH,
            Self::Key(Key::Address) => 18,
            Self::Key(key) => key.heading().len(),
            _ => PERCENT_WIDTH,
        }
    }
}

/// The text of a cell, without perf's marks and padding, and before control characters are spelled out.
pub fn cell_text<'p>(view: &View<'p>, cell: Cell<'p>, needs_module: bool, layout: &Layout) -> Cow<'p, str> {
    match cell {
        Cell::Text(text) | Cell::Absent(text) => text.into(),
        Cell::Thread { tid: id, comm, .. } | Cell::Process { pid: id, comm } => format!("{id}:{comm}").into(),
        Cell::Number(number) => format!("{number:03}").into(),
        Cell::Time(time) => seconds(time, layout.nanoseconds).into(),
        Cell::Address(address) => format!("{address:#x}").into(),
        Cell::Function { label, module, line, .. } => {
            let label: Cow<str> = line
                .map_or(label.into(), |line| format!("{label} {}", line_label(view.profile, line)).into());
            if needs_module { format!("{label} [{module}]").into() } else { label }
        }
        Cell::Line { id, number, .. } if layout.full_paths => {
            format!("{}:{number}", view.profile[id].path).into()
        }
        Cell::Line { file, number, .. } => format!("{file}:{number}").into(),
        Cell::File { id, .. } if layout.full_paths => view.profile[id].path.as_str().into(),
        Cell::File { name, .. } => name.into(),
        Cell::NoLine(label) => format!("??:0 in {label}").into(),
    }
}

/// The cell of a row in the column of `key`, with perf's marks.
pub(crate) fn push_key(out: &mut String, view: &View, layout: &Layout, key: Key, row: &Row) {
    if let Some(at) = view.query.position_of(key) {
        push_content(out, view, layout, key, Content::of_key(row, key, at));
    }
}

fn push_content(out: &mut String, view: &View, layout: &Layout, key: Key, content: Content) {
    let (cell, profile) = (view.cell(key, content.value), view.profile);
    let text = cell_text(view, cell, content.needs_module, layout);
    match cell {
        Cell::Function { id, .. } => out.extend([level_mark(profile[profile[id].module].level), " "]),
        Cell::Thread { .. } | Cell::Process { .. } => {
            push_spaces(out, 7_usize.saturating_sub(text.find(':').unwrap_or(7)))
        }
        _ => {}
    }
    match layout.separator.as_deref().filter(|separator| !separator.is_empty()) {
        Some(separator)
            if !matches!(cell, Cell::Thread { .. } | Cell::Process { .. }) || separator != ":" =>
        {
            out.push_str(&printable(&text).replace(separator, "."));
        }
        _ => out.push_str(&printable(&text)),
    }
    if content.is_inlined {
        out.push_str(" (inlined)");
    }
}

/// All that the text of a cell depends on, beside its column.
#[derive(Clone, Copy, Default, PartialEq)]
struct Content {
    value: u64,
    needs_module: bool,
    is_inlined: bool,
}

impl Content {
    /// `at` is the position of `key` in the query.
    #[inline]
    fn of_key(row: &Row, key: Key, at: usize) -> Self {
        let needs_module = row.needs_module && key.is_of_functions();
        Self { value: row.values[at], needs_module, is_inlined: row.is_inlined && key == Key::Symbol }
    }
}

/// The width of the widest cell of `rows` in the column of `key`.
fn widest_cell(view: &View, layout: &Layout, key: Key, rows: &[Row]) -> usize {
    let Some(at) = view.query.position_of(key) else { return 0 };
    // Most values are small numbers. Once for each is enough, and in their order the names lie side by side.
    let (mut is_met, mut others) = (vec![false; view.profile.functions.len()], Vec::new());
    let plain = |value| Content { value, ..Content::default() };
    for content in rows.iter().map(|row| Content::of_key(row, key, at)) {
        match is_met.get_mut(content.value as usize).filter(|_| content == plain(content.value)) {
            Some(is_met) => *is_met = true,
            None => others.push(content),
        }
    }
    let met = is_met.par_iter().enumerate().with_min_len(2048).filter(|(_, is_met)| **is_met);
    let all = met.map(|(value, _)| plain(value as u64)).chain(others.into_par_iter().with_min_len(2048));
    let width = |text: &mut String, content| {
        text.clear();
        push_content(text, view, layout, key, content);
        if text.is_ascii() { text.len() } else { text.chars().count() }
    };
    all.map_init(String::new, width).max().unwrap_or(0)
}

/// For each column, what the last row had there and where its text is. A long table repeats most cells.
#[derive(Default)]
pub(super) struct Above(Vec<Option<(Content, Range<usize>)>>);

/// The columns of one table, fitted to its rows.
pub(super) struct Grid<'a> {
    view: &'a View<'a>,
    layout: &'a Layout,
    section: &'a Section,
    /// Each with its width, and whether longer cells are cut to it.
    columns: Vec<(Column, usize, bool)>,
}

impl<'a> Grid<'a> {
    pub fn new(view: &'a View, layout: &'a Layout, columns: &[Column], section: &'a Section) -> Self {
        let fit = |(index, &column): (usize, &Column)| match (column, layout.widths.get(index)) {
            (Column::Key(_), Some(&width @ 1..)) => (column, width, true),
            (Column::Key(key), _) => {
                (column, widest_cell(view, layout, key, &section.rows).max(column.least_width()), false)
            }
            (_, width) => {
                (column, width.copied().filter(|&width| width > 0).unwrap_or(column.least_width()), false)
            }
        };
        Self { view, layout, section, columns: columns.par_iter().enumerate().map(fit).collect() }
    }

    fn separator(&self) -> &str {
        self.layout.separator.as_deref().unwrap_or("  ")
    }

    /// The names of the columns in one line, and the width of each.
    pub fn titles(&self) -> (String, Vec<usize>) {
        // perf says "Self" only among the usual columns.
        let has_children = self.layout.table.children && self.layout.order.is_empty();
        let title = |&(column, width, _): &(Column, usize, bool)| match column {
            Column::Key(key) => (format!("{:width$.width$}", key.heading()), width),
            _ => (
                format!("{:>1$}", column.heading(has_children), width * self.section.totals.len()),
                width * self.section.totals.len(),
            ),
        };
        // Formatting pads to 65,535 at most, and a heading gains nothing from more.
        let capped = self.columns.iter().map(|&(column, width, cut)| (column, width.min(4096), cut));
        let (titles, widths): (Vec<_>, Vec<_>) = capped.map(|column| title(&column)).unzip();
        (titles.join(self.separator()), widths)
    }

    pub fn headings(&self) -> String {
        let (titles, widths) = self.titles();
        let dots: Vec<_> = widths.into_iter().map(|width| ".".repeat(width)).collect();
        match (self.layout.quiet, &self.layout.separator) {
            (true, _) => String::new(),
            (_, Some(_)) => format!("# {}\n", titles.trim_end()),
            (_, None) => format!("# {}\n# {}\n#\n", titles.trim_end(), dots.join("  ")),
        }
    }

    fn push_measure(&self, out: &mut String, column: Column, amount: u64, total: Weight, width: usize) {
        let percent = Weight { period: amount, samples: 0 }.percent_of(total);
        // With a separator perf puts one space before a number and pads it on the right.
        let right_aligned = if self.layout.separator.is_some() { 0 } else { width };
        push_spaces(out, usize::from(right_aligned == 0));
        match column {
            Column::Samples | Column::Period => push(out, format_args!("{amount:right_aligned$}")),
            _ => with_heat(out, self.layout.colour && right_aligned > 0, percent, |out| {
                push_percent(out, percent, right_aligned)
            }),
        }
    }

    /// One line, without its end. `above` must be of the same text.
    pub fn push_row(&self, out: &mut String, row: &Row, above: &mut Above) {
        above.0.resize(self.columns.len(), None);
        for (index, (&(column, ..), above)) in self.columns.iter().zip(&mut above.0).enumerate() {
            let contents = match column {
                Column::Key(key) => self.view.query.position_of(key).map(|at| Content::of_key(row, key, at)),
                _ => self
                    .section
                    .others
                    .is_empty()
                    .then(|| Content { value: column.amount(row), ..Content::default() }),
            };
            if let Some((_, text)) = above.as_ref().filter(|(known, _)| Some(*known) == contents) {
                out.extend_from_within(text.clone());
                continue;
            }
            let start = out.len();
            self.push_cell(out, row, index);
            *above = contents.map(|contents| (contents, start..out.len()));
        }
    }

    /// With the separator before it. The last column is not padded: one long name would widen every row.
    fn push_cell(&self, out: &mut String, row: &Row, index: usize) {
        let (column, width, is_cut) = self.columns[index];
        if index > 0 || self.layout.separator.is_none() {
            out.push_str(self.separator());
        }
        let start = out.len();
        let Column::Key(key) = column else {
            let others = self.section.others.iter();
            let others = others.map(|rows| rows.get(&row.values).map_or(0, |other| column.amount(other)));
            for (amount, &total) in [column.amount(row)].into_iter().chain(others).zip(&self.section.totals) {
                self.push_measure(out, column, amount, total, width);
            }
            return push_spaces(out, (width * self.section.totals.len()).saturating_sub(out.len() - start));
        };
        push_key(out, self.view, self.layout, key, row);
        if let Some((end, _)) = is_cut.then(|| out[start..].char_indices().nth(width)).flatten() {
            out.truncate(start + end);
        }
        if index + 1 < self.columns.len() {
            push_spaces(out, width.saturating_sub(out[start..].chars().count()));
        }
    }
}
