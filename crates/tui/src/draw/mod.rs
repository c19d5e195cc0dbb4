//! The screen: tabs, the view, the selected function's details, and the status line.
//!
//! Text uses the terminal's own colours and attributes, so it suits light and dark themes alike.

mod flame;
mod lines;

use perfread_output::shorten::{cut, elide, padded};
use perfread_output::text::printable;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::app::{App, Overlay, Prompt, Screen};
use crate::filters;
use crate::keys::SCREENS;

fn tab(index: usize) -> String {
    format!(" {} {} ", index + 1, SCREENS[index].1)
}

pub fn tab_at(column: u16) -> Option<Screen> {
    let mut end = 0;
    let reaches = |&index: &usize| {
        end += tab(index).len();
        usize::from(column) < end
    };
    (0..SCREENS.len()).find(reaches).map(|index| SCREENS[index].0)
}

/// `text` in pieces of at most `width` cells.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![(String::new(), 0)];
    for word in printable(text).split_inclusive(' ') {
        let starts_line =
            |used: usize| used > 0 && used + word.trim_end().width() > width && word.width() <= width;
        lines.extend(lines.last().is_some_and(|line| starts_line(line.1)).then(Default::default));
        for letter in word.chars() {
            let size = letter.width().unwrap_or(0);
            lines.extend(
                lines
                    .last()
                    .is_some_and(|line| line.1 + size > width && letter != ' ')
                    .then(Default::default),
            );
            lines.last_mut().into_iter().for_each(|(line, used)| {
                line.push(letter);
                *used += size;
            });
        }
    }
    lines.into_iter().map(|line| line.0).collect()
}

impl App<'_> {
    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let width = usize::from(area.width);
        let mut footer = self.footer(width);
        let room = if matches!(self.overlay, Overlay::Text { .. }) { 1 } else { (area.height / 4).max(1) };
        footer.drain(..footer.len().saturating_sub(room.into()));
        let height = area.height.saturating_sub(3 + footer.len() as u16);
        self.body = Rect { y: 3, height, ..area }.intersection(area);

        let mut lines = vec![self.tabs(), Line::from(cut(&printable(&self.totals()), width))];
        if let Overlay::Text { title, lines: text, top } = &mut self.overlay {
            let text: Vec<_> = text.iter().flat_map(|line| wrapped(line, width)).collect();
            *top = text.len().saturating_sub(height.into()).min(*top);
            lines.push(Line::from(format!("{title} (arrows scroll, any other key closes)")).bold());
            lines.extend(text.into_iter().skip(*top).take(height.into()).map(Line::from));
        } else if self.flame.is_some() {
            lines.extend(self.flame_lines(area.width, height.into()));
        } else {
            let visible = self.outline.scroll_into(height.into());
            lines.extend(self.outline_lines(visible, Some(width)));
        }
        lines.resize(usize::from(area.height).saturating_sub(footer.len()), Line::default());
        for (line, row) in lines.into_iter().chain(footer).zip(area.rows()) {
            frame.render_widget(line, row);
        }
    }

    /// The whole view, as plain text.
    pub fn as_text(&mut self) -> String {
        let lines = match self.flame {
            Some(_) => self.flame_lines(self.body.width, self.body.height.into()),
            None => self.outline_lines(0..self.outline.items.len(), None),
        };
        let title = format!("# {}\n# {}\n", printable(&self.command_line()), printable(&self.totals()));
        lines.iter().fold(title, |text, line| text + line.to_string().trim_end() + "\n")
    }

    fn tabs(&self) -> Line<'static> {
        let style = |index: usize| {
            if SCREENS[index].0 == self.screen { Style::new().reversed().bold() } else { Style::new() }
        };
        (0..SCREENS.len())
            .map(|index| Span::styled(tab(index), style(index)))
            .chain([" ? Keys".into()])
            .collect()
    }

    fn totals(&self) -> String {
        let Some(tree) = self.tree() else { return "No samples; Esc undoes the last filter".into() };
        let (whole, events) = (self.whole(), &self.view.trees);
        let position = events.iter().position(|other| other.event == tree.event).unwrap_or(0) + 1;
        let others =
            if events.len() > 1 { format!(" ({position} of {}, Tab)", events.len()) } else { String::new() };
        format!(
            "Samples: {} of event '{}'{others}, Event count (approx.): {}",
            whole.samples,
            self.view.event(tree).name,
            whole.period
        )
    }

    /// The label, the raw symbol, the binary and the declaration of the selected function.
    pub fn details(&self) -> Vec<String> {
        let profile = self.view.profile;
        let Some(function) = self.selected_function().map(|function| &profile[function]) else {
            return Vec::new();
        };
        let declaration =
            function.declaration.map(|line| format!("{}:{}", profile[line.file].path, line.number));
        let raw = Some(function.name.to_string()).filter(|name| !name.is_empty() && *name != function.label);
        [Some(function.label.to_string()), raw, Some(profile[function.module].path.clone()), declaration]
            .into_iter()
            .flatten()
            .collect()
    }

    fn status(&self) -> String {
        let flags = filters::flags(&self.view.query, self.screen == Screen::Table);
        let shown = match (self.screen, &self.table) {
            (Screen::Table, Some(table)) => table.credited,
            _ => self.tree().map(|tree| tree.shown()).unwrap_or_default(),
        };
        let readable = |(flag, value): &(&str, String)| {
            format!("{} {}", &flag[2..], value.trim_matches(['^', '$']).replace('\\', ""))
        };
        let share = shown.percent_of(self.event_totals.get(self.event).copied().unwrap_or_default());
        let loaded = &self.setup.query.selection;
        let mut parts = vec![match (flags.is_empty(), loaded.times.is_empty() && loaded.cpus.is_empty()) {
            (true, _) => "All samples".to_owned(),
            (false, true) => format!("{share:.2}% of all"),
            (false, false) => format!("{share:.2}% of those loaded"),
        }];
        parts.extend(self.view.query.relative.then(|| "relative".into()));
        parts.extend(
            (self.options().percent_limit > 0.0).then(|| format!("limit {}%", self.options().percent_limit)),
        );
        parts.extend(flags.iter().map(readable));
        parts.join(" · ")
    }

    fn footer(&self, width: usize) -> Vec<Line<'static>> {
        let fit = |text: &str, width| elide(&printable(text), width);
        let details = self.details();
        let (label, rest) = details.split_first().map_or(("", &[][..]), |(label, rest)| (label, rest));
        let share = width / rest.len().max(1);
        let slack = rest.iter().map(|part| share.saturating_sub(part.width() + 2)).sum::<usize>()
            / rest.iter().filter(|part| part.width() + 2 > share).count().max(1);
        let rest: Vec<_> = rest.iter().map(|part| fit(part, (share + slack).saturating_sub(2))).collect();
        let mut lines = vec![Line::from(fit(label, width)).bold(), Line::from(rest.join("  "))];
        if let [first, ..] = &self.setup.warnings[..] {
            let text = format!("Warning 1 of {} (w): {}", self.setup.warnings.len(), printable(first));
            lines.push(Line::from(cut(&text, width)).italic());
        }
        let status = match &self.overlay {
            Overlay::Prompt(Prompt::Search, text) => format!("Search for: {text}▏"),
            Overlay::Prompt(Prompt::Limit, text) => format!("Percent limit: {text}▏"),
            Overlay::Prompt(Prompt::Time, text) => {
                format!("Time, as 10%-20% or START,STOP in seconds: {text}▏")
            }
            _ if self.message.is_empty() => self.status(),
            _ => self.message.clone(),
        };
        lines.push(Line::from(padded(&fit(&status, width), width)).reversed());
        lines
    }
}
