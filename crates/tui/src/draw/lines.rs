//! The lines of the table, the trees and the lists.

use std::ops::Range;

use perfread_output::report::{Column, cell_text};
use perfread_output::shorten::{abridge, cut, elide, padded, shorten};
use perfread_output::text::{level_mark, node_label, printable, seconds};
use perfread_profile::{Cell, Key, Row, Weight};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::app::{App, Screen};
use crate::outline::{Item, Subject};

const NUMBER_WIDTH: usize = 9;
const COUNT_WIDTH: usize = 13;
/// The heaviest rows decide the widths of columns, so that scrolling does not move them.
const ROWS_MEASURED: usize = 200;
/// Deep trees are shifted left to leave names this many cells.
const NAME_ROOM: usize = 40;
/// On a narrow screen other keys give way, to leave the last column this many cells.
const LAST_COLUMN_ROOM: usize = 14;
const TASK_NAME_WIDTH: usize = 28;

/// A line before its last cell is fitted to the screen.
struct Draft {
    start: Vec<Span<'static>>,
    name: String,
    end: &'static str,
    /// Shown only if the whole name leaves room for it.
    aside: String,
}

impl Draft {
    /// The cells that are left after its start.
    fn room(&self, width: usize) -> usize {
        width.saturating_sub(self.start.iter().map(Span::width).sum())
    }

    fn fitting_end(&self, width: usize) -> &'static str {
        if self.room(width) > 3 * self.end.len() { self.end } else { "" }
    }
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
        let at = self.view.query.position_of(key);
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
        let mut columns: Vec<_> = self.setup.layout.columns.iter().map(fit).collect();
        while let (Some(width), [before @ .., _]) = (width, &columns[..])
            && before.iter().map(|(_, width)| width + 2).sum::<usize>() + LAST_COLUMN_ROOM > width
            && let Some(at) = before.iter().rposition(|(column, _)| column.key().is_some())
        {
            columns.remove(at);
        }
        columns
    }

    fn heading(&self, columns: &[(Column, usize)]) -> String {
        let title = |&(column, width): &(Column, usize)| match column {
            Column::Key(key) => {
                format!(" {} ", padded(&cut(key.heading().trim(), width), width))
            }
            _ => format!("{:>1$} ", column.heading(self.options().children), width - 1),
        };
        let (first, last) = self.tasks.span;
        match self.screen {
            Screen::Table => format!("  {}", columns.iter().map(title).collect::<String>()),
            Screen::TopDown => "   Total     Self  Function, with its callees below".into(),
            Screen::BottomUp => "Overhead  Function, with its callers below".into(),
            Screen::Callers => "  Of all  Of this  Function".into(),
            Screen::Flame => String::new(),
            Screen::Threads if first == last => "    Overhead  Process or thread".into(),
            Screen::Threads => format!(
                "    Overhead  {}  Activity, {} to {}",
                padded("Process or thread", TASK_NAME_WIDTH),
                seconds(first, false),
                seconds(last, false)
            ),
        }
    }

    fn row_draft(&self, item: &Item, row: &Row, columns: &[(Column, usize)]) -> Draft {
        let mut draft =
            Draft { start: vec![fold_mark(item).into()], name: String::new(), end: "", aside: String::new() };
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
                    let fit = if key.is_of_functions() { abridge } else { cut };
                    draft
                        .start
                        .push(format!(" {} ", padded(&fit(&self.key_text(key, row), width), width)).into());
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
        let mut aside = String::new();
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
            &Subject::Function(node) => {
                aside = format!("  ({})", printable(&profile[profile[node.function].module].name));
                (
                    vec![
                        share,
                        self.percent(item.total, self.outline.items[0].total),
                        format!(" {indent}").into(),
                    ],
                    printable(&node_label(profile, node, false)).into(),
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
                let name =
                    elide(&format!("{indent}{}:{}{kind}", task.id, printable(&task.name)), TASK_NAME_WIDTH);
                let bars = task.bars(width.saturating_sub(TASK_NAME_WIDTH + 16));
                (
                    vec![mark.into(), share, format!(" {}  {bars}", padded(&name, TASK_NAME_WIDTH)).into()],
                    String::new(),
                    "",
                )
            }
        };
        Draft { start, name, end, aside }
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
        let heading = Line::from(self.heading(&columns)).bold();
        let Some(width) = width else {
            let in_full =
                |draft: Draft| Line::from(draft.start) + Span::raw(draft.name + draft.end + &draft.aside);
            return [heading].into_iter().chain(drafts.into_iter().map(in_full)).collect();
        };
        let fitted: Vec<_> = drafts
            .iter()
            .map(|draft| (&*draft.name, draft.room(width) - draft.fitting_end(width).len()))
            .collect();
        let finish = |((draft, name), index): ((&Draft, String), usize)| {
            let (room, end) = (draft.room(width), draft.fitting_end(width));
            let aside = if draft.name.width() + draft.aside.width() <= room { &draft.aside } else { "" };
            let mut line = Line::from(draft.start.clone()) + Span::raw(padded(&(name + end + aside), room));
            if index != self.outline.cursor {
                return line;
            }
            line.spans.iter_mut().for_each(|span| span.style = Style::new());
            line.reversed()
        };
        [heading].into_iter().chain(drafts.iter().zip(shorten(&fitted)).zip(visible).map(finish)).collect()
    }
}
