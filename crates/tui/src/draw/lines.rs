//! The lines of the table, the trees and the lists.

use std::ops::Range;

use perfread_output::report::{Column, cell_text};
use perfread_output::text::{level_mark, node_label, printable, seconds};
use perfread_profile::{Cell, Key, Row, Weight};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::app::{App, Screen};
use crate::outline::{Item, Subject};
use crate::shorten::{padded, shorten};

const NUMBER_WIDTH: usize = 9;
const COUNT_WIDTH: usize = 13;
/// The heaviest rows decide the widths of columns, so that scrolling does not move them.
const ROWS_MEASURED: usize = 200;
/// Deep trees are shifted left to leave names this many cells.
const NAME_ROOM: usize = 40;
const TASK_NAME_WIDTH: usize = 28;

/// A line before its last cell is fitted to the screen.
struct Draft {
    start: Vec<Span<'static>>,
    name: String,
    end: &'static str,
}

fn fold_mark(item: &Item) -> &'static str {
    match item.is_open {
        Some(true) => "- ",
        Some(false) => "+ ",
        None => "  ",
    }
}

impl App<'_> {
    fn percent(&self, weight: Weight, whole: Weight) -> Span<'static> {
        let percent = weight.percent_of(whole);
        let text = Span::raw(format!("{percent:7.2}% "));
        match percent {
            5.0.. if self.setup.colour => text.red(),
            0.5.. if self.setup.colour => text.green(),
            _ => text,
        }
    }

    fn key_text(&self, key: Key, row: &Row) -> String {
        let at = self.view.query.keys.iter().position(|known| *known == key);
        let cell = at.map_or(Cell::Absent(""), |at| self.view.cell(key, row.values[at]));
        let text = cell_text(&self.view, cell, row.needs_module, &self.setup.layout);
        printable(&text).into()
    }

    /// The table's columns, each with its width. The last one takes what is left.
    fn columns(&self, width: Option<usize>) -> Vec<(Column, usize)> {
        let rows = self.table.as_ref().map_or(&[][..], |table| &table.rows);
        let rows = &rows[..width.map_or(rows.len(), |_| ROWS_MEASURED.min(rows.len()))];
        let fit = |&column: &Column| match column {
            Column::Key(key) => {
                let widest = rows
                    .iter()
                    .map(|row| self.key_text(key, row).width())
                    .chain([key.heading().trim().len()])
                    .max();
                let share = if key.is_of_functions() { 3 } else { 6 };
                (column, widest.unwrap_or(0).min(width.map_or(usize::MAX, |width| (width / share).max(8))))
            }
            Column::Samples | Column::Period => (column, COUNT_WIDTH),
            _ => (column, NUMBER_WIDTH),
        };
        self.setup.layout.columns.iter().map(fit).collect()
    }

    fn heading(&self, columns: &[(Column, usize)]) -> String {
        let title = |&(column, width): &(Column, usize)| match column {
            Column::Key(key) => {
                format!(" {} ", padded(&shorten(key.heading().trim(), width, std::iter::empty()), width))
            }
            _ => format!("{:>1$} ", column.heading(self.options().children), width - 1),
        };
        let (first, last) = self.tasks.span;
        match self.screen {
            Screen::Table => format!("  {}", columns.iter().map(title).collect::<String>()),
            Screen::TopDown => "   Total     Self  Function, with its callees below".into(),
            Screen::BottomUp => "Overhead  Function, with its callers below".into(),
            Screen::Callers => "  Of all Of total  Function".into(),
            _ => format!(
                "    Overhead  {}  Activity, {} to {}",
                padded("Process or thread", TASK_NAME_WIDTH),
                seconds(first, false),
                seconds(last, false)
            ),
        }
    }

    fn row_draft(&self, item: &Item, row: &Row, columns: &[(Column, usize)]) -> Draft {
        let mut draft = Draft { start: vec![fold_mark(item).into()], name: String::new(), end: "" };
        for (index, &(column, width)) in columns.iter().enumerate() {
            let amount = column.amount(row);
            match column {
                Column::Key(key) if index + 1 == columns.len() => {
                    let (profile, function) =
                        (self.view.profile, self.function_of(item).filter(|_| key == Key::Symbol));
                    draft.start.push(
                        function
                            .map_or(" ".into(), |it| {
                                format!(" {} ", level_mark(profile[profile[it].module].level))
                            })
                            .into(),
                    );
                    draft.name = self.key_text(key, row);
                    draft.end = if key == Key::Symbol && row.is_inlined { " (inlined)" } else { "" };
                }
                Column::Key(key) => {
                    draft.start.push(
                        format!(
                            " {} ",
                            padded(&shorten(&self.key_text(key, row), width, std::iter::empty()), width)
                        )
                        .into(),
                    );
                }
                Column::Samples | Column::Period => draft.start.push(format!("{amount:12} ").into()),
                _ => draft.start.push(self.percent(Weight { period: amount, samples: 0 }, self.whole())),
            }
        }
        draft
    }

    fn draft(&self, item: &Item, columns: &[(Column, usize)], shift: usize, width: usize) -> Draft {
        let (profile, whole) = (self.view.profile, self.whole());
        let indent = " ".repeat((item.indent as usize * 2).saturating_sub(shift));
        let share = self.percent(item.total, whole);
        let (start, name, end) = match &item.subject {
            &Subject::Row(row) => {
                return self
                    .table
                    .as_ref()
                    .map(|table| self.row_draft(item, &table.rows[row], columns))
                    .expect("rows come from the table");
            }
            Subject::Branch(branch, _, needs_module) => {
                let mark = Span::raw(fold_mark(item));
                let start = match (self.screen, self.tree()) {
                    (Screen::TopDown, Some(tree)) => vec![
                        share,
                        self.percent(self.view.self_of(tree, branch), whole),
                        format!(" {indent}").into(),
                        mark,
                    ],
                    (Screen::BottomUp, _) => vec![share, format!(" {indent}").into(), mark],
                    _ => vec![
                        indent.into(),
                        mark,
                        Span { content: share.content.trim_start().to_owned().into(), ..share },
                    ],
                };
                (
                    start,
                    printable(&node_label(profile, branch.node, *needs_module)).into(),
                    if branch.is_inlined { " (inlined)" } else { "" },
                )
            }
            &Subject::Function(function) => {
                let name =
                    format!("{}  ({})", profile[function].label, profile[profile[function].module].name);
                (
                    vec![
                        share,
                        self.percent(item.total, self.outline.items[0].total),
                        format!(" {indent}").into(),
                    ],
                    printable(&name).into(),
                    "",
                )
            }
            Subject::Heading(title) => {
                (vec![Span::raw(format!("{:19}{title}", "")).bold()], String::new(), "")
            }
            &Subject::Task(index) => {
                let task = &self.tasks.list[index];
                let mark =
                    if task.tids.iter().all(|tid| self.marked.contains(tid)) { "[x] " } else { "[ ] " };
                let kind =
                    if task.is_process { format!(" ({} threads)", task.tids.len()) } else { String::new() };
                let name = shorten(
                    &format!("{indent}{}:{}{kind}", task.id, printable(&task.name)),
                    TASK_NAME_WIDTH,
                    std::iter::empty(),
                );
                let bars = task.bars(width.saturating_sub(TASK_NAME_WIDTH + 16));
                (
                    vec![mark.into(), share, format!(" {}  {bars}", padded(&name, TASK_NAME_WIDTH)).into()],
                    String::new(),
                    "",
                )
            }
        };
        Draft { start, name, end }
    }

    /// The heading and some lines of the outline, fitted to `width` if there is one.
    pub(super) fn outline_lines(&self, visible: Range<usize>, width: Option<usize>) -> Vec<Line<'static>> {
        let columns = if self.screen == Screen::Table { self.columns(width) } else { Vec::new() };
        let depth = self.outline.current().map_or(0, |item| item.indent as usize * 2);
        let shift =
            width.map_or(0, |width| (depth + 2 * NUMBER_WIDTH + NAME_ROOM).saturating_sub(width).min(depth));
        let drafts: Vec<_> = self.outline.items[visible.clone()]
            .iter()
            .map(|item| self.draft(item, &columns, shift, width.unwrap_or(120)))
            .collect();
        let finish = |(draft, index): (&Draft, usize)| {
            let mut line = Line::from(draft.start.clone());
            let Some(width) = width else { return line + Span::raw(draft.name.clone() + draft.end) };
            let room = width.saturating_sub(line.width());
            let end = if room > 3 * draft.end.len() { draft.end } else { "" };
            let name = shorten(&draft.name, room - end.len(), drafts.iter().map(|other| &*other.name));
            line.push_span(padded(&(name + end), room));
            if index != self.outline.cursor {
                return line;
            }
            line.spans.iter_mut().for_each(|span| span.style = Style::new());
            line.reversed()
        };
        [Line::from(self.heading(&columns)).bold()]
            .into_iter()
            .chain(drafts.iter().zip(visible).map(finish))
            .collect()
    }
}
