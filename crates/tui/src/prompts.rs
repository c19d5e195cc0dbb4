//! Lines of input: the search, the percent limit and the time range.

use perfread_profile::FunctionId;
use ratatui::crossterm::event::KeyCode;

use crate::app::{App, Overlay, Prompt, Screen};
use crate::filters::overlap;

impl App<'_> {
    pub fn type_in(&mut self, prompt: Prompt, mut text: String, code: KeyCode) {
        match code {
            KeyCode::Esc => return,
            KeyCode::Enter => return self.answer(prompt, text.trim()),
            KeyCode::Backspace => drop(text.pop()),
            KeyCode::Char(letter) => text.push(letter),
            _ => {}
        }
        self.overlay = Overlay::Prompt(prompt, text);
    }

    fn answer(&mut self, prompt: Prompt, text: &str) {
        match prompt {
            Prompt::Search if self.screen == Screen::Table => {
                self.search = text.into();
                self.refine(|query| query.rows.substring = (!text.is_empty()).then(|| text.into()));
            }
            Prompt::Search if text.is_empty() => self.search.clear(),
            Prompt::Search => {
                self.search = text.into();
                self.find(None);
            }
            Prompt::Limit => match text.trim_end_matches('%').parse().ok().or(text.is_empty().then_some(0.0))
            {
                Some(limit @ 0.0..=100.0) => {
                    self.remember_selection();
                    (self.setup.layout.table.percent_limit, self.table) = (limit, None);
                    self.rebuild();
                }
                _ => self.message = "Give a percentage from 0 to 100".into(),
            },
            Prompt::Time if text.is_empty() => {
                let loaded = self.setup.query.selection.times.clone();
                self.refine(|query| query.selection.times = loaded);
            }
            Prompt::Time => match (self.setup.parse_times)(text) {
                Ok(times) => self.choose_times(overlap(&times, &self.setup.query.selection.times)),
                Err(message) => self.message = message,
            },
        }
    }

    pub fn find_next(&mut self) {
        self.find(self.selected_function());
    }

    /// Selects the heaviest match, or the next lighter one after `current`.
    fn find(&mut self, current: Option<FunctionId>) {
        if self.screen == Screen::Threads {
            let (list, start) = (&self.tasks.list, self.outline.cursor + 1);
            let matches =
                |&at: &usize| list[at].name.contains(&self.search) || list[at].id.to_string() == self.search;
            return self.outline.cursor = (start..list.len())
                .chain(0..start.min(list.len()))
                .find(matches)
                .unwrap_or(self.outline.cursor);
        }
        let matches = |function: FunctionId| {
            !self.search.is_empty() && self.view.profile[function].label.contains(&self.search)
        };
        let found =
            self.tree().map(|tree| self.view.neighbours_where(tree, false, matches)).unwrap_or_default();
        let next =
            found.iter().position(|it| Some(it.function) == current).map_or(0, |at| (at + 1) % found.len());
        let Some(chosen) = found.get(next) else { return self.message = "No function matches".into() };
        (self.function, self.message) =
            (Some(chosen.function), format!("Match {} of {}; n goes to the next", next + 1, found.len()));
        self.rebuild();
    }
}
