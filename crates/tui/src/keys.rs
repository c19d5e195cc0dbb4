//! What keys and the mouse do.

use std::fs::File;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use perfread_output::report::Column;
use perfread_profile::{Cell, FunctionId, Key, Level, Pattern, Query, Transforms};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use crate::app::{App, ListingRequest, Overlay, Prompt, Screen};
use crate::draw::tab_at;
use crate::filters::{continued, exactly, overlap};
use crate::outline::Subject;

pub const SCREENS: [(Screen, &str); 6] = [
    (Screen::Table, "Table"),
    (Screen::TopDown, "Top-down"),
    (Screen::BottomUp, "Bottom-up"),
    (Screen::Callers, "Callers"),
    (Screen::Flame, "Flame"),
    (Screen::Threads, "Threads"),
];
const WHEEL_LINES: isize = 3;

const HELP: &str = "\
1 to 6      table, top-down tree, bottom-up tree, callers, flame graph, threads
↑ ↓ j       move; also PgUp, PgDn, Space, Home, End and the mouse
+ Enter →   open or close one level        e      open or close the whole chain
-           close the level above          E  C   open all, close all
t           this row's thread, or all      d  k   this row's binary, the kernel
/  n        search, next match             c      with or without Children
f  x  r     focus on, hide or re-root at the selected function
T           narrow the time range          [  ]   keep its first or second half
Esc ← u     undo the last filter or zoom   Tab    next event
F           relative or absolute shares    L      percent limit
=           the command line of this view  P      write the view to perf.hist.N
D           all about this function        w  i   warnings, the file's header
a  A        its source, with instructions  ? h q  this help, quit

Callers:      Enter moves to the selected caller or callee, Esc goes back.
Flame graph:  arrows move, Enter zooms in, Esc zooms out.
Threads:      Space marks a process or thread, Enter shows only those.";

pub enum Flow {
    Continue,
    Redraw,
    Suspend,
    Quit,
}

impl App<'_> {
    pub fn press(&mut self, key: KeyEvent) -> Flow {
        self.message.clear();
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c'), true) => return Flow::Quit,
            (KeyCode::Char('z'), true) => return Flow::Suspend,
            (KeyCode::Char('l'), true) => return Flow::Redraw,
            // Some terminals send this for Backspace.
            (KeyCode::Char('h'), true) => return self.press(KeyCode::Backspace.into()),
            (KeyCode::Char('u'), true) if let Overlay::Prompt(_, text) = &mut self.overlay => {
                text.clear();
                return Flow::Continue;
            }
            (KeyCode::Char(_), true) => return Flow::Continue,
            _ => {}
        }
        let lines = self.lines_moved_by(key.code);
        match (std::mem::replace(&mut self.overlay, Overlay::None), key.code) {
            (Overlay::Prompt(prompt, text), code) => self.type_in(prompt, text, code),
            (Overlay::Text { title, lines: text, top }, _) => {
                if let Some(lines) = lines {
                    self.overlay =
                        Overlay::Text { title, lines: text, top: top.saturating_add_signed(lines) };
                }
            }
            (Overlay::None, KeyCode::Char('q')) => return Flow::Quit,
            (Overlay::None, code) if self.press_in_view(code) => {}
            (Overlay::None, _) if let Some(lines) = lines => self.scroll(lines),
            (Overlay::None, code) => self.press_anywhere(code),
        }
        Flow::Continue
    }

    fn lines_moved_by(&self, code: KeyCode) -> Option<isize> {
        let page = (self.body.height as isize - 1).max(1);
        Some(match code {
            KeyCode::Up => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -page,
            KeyCode::PageDown | KeyCode::Char(' ') => page,
            KeyCode::Home | KeyCode::Char('g') => i32::MIN as isize,
            KeyCode::End | KeyCode::Char('G') => i32::MAX as isize,
            _ => return None,
        })
    }

    /// Keys may come faster than screens are drawn, so they cannot rely on the last one's layout.
    fn lay_out_flame(&mut self) {
        let tree = self.view.tree_of(self.event);
        if let (Some(flame), Some(tree)) = (&mut self.flame, tree) {
            flame.lay_out(&self.view, tree, self.body.width, self.body.height.into());
        }
    }

    fn scroll(&mut self, lines: isize) {
        self.outline.move_by(lines);
        for _ in 0..lines.unsigned_abs() {
            let Some(flame) = &mut self.flame else { return };
            let before = flame.selected;
            if lines < 0 {
                flame.up()
            } else {
                flame.down()
            }
            if flame.selected == before {
                return;
            }
            if lines > 0 {
                self.lay_out_flame();
            }
        }
    }

    /// The keys that one view gives a meaning of its own. Tells whether `code` is one.
    fn press_in_view(&mut self, code: KeyCode) -> bool {
        let has_chosen_threads = self.has_chosen_threads();
        self.lay_out_flame();
        match (self.screen, &mut self.flame, code) {
            (_, Some(flame), KeyCode::Left) => flame.sideways(-1),
            (_, Some(flame), KeyCode::Right) => flame.sideways(1),
            (_, Some(flame), KeyCode::Enter | KeyCode::Char('+')) => {
                flame.zoom = flame.frames.get(flame.selected).map(|_| flame.selected)
            }
            (_, Some(flame), KeyCode::Esc | KeyCode::Char('u' | '-')) if flame.zoom.is_some() => {
                flame.zoom = None
            }
            (Screen::Callers, _, KeyCode::Enter | KeyCode::Right | KeyCode::Char('+')) => self.follow(),
            (Screen::Threads, _, KeyCode::Char(' ' | '+')) => {
                let tids = self.selected_tids();
                let were_marked = tids.iter().all(|tid| self.marked.contains(tid));
                self.marked.retain(|tid| !tids.contains(tid));
                self.marked.extend(tids.into_iter().filter(|_| !were_marked));
                self.outline.move_by(1);
            }
            (Screen::Threads, _, KeyCode::Char('t')) if has_chosen_threads => return false,
            (Screen::Threads, _, KeyCode::Enter | KeyCode::Right | KeyCode::Char('t')) => {
                let is_unchanged = self.marked.is_empty() || self.marked == self.view.query.selection.tids;
                let tids = if is_unchanged { self.selected_tids() } else { self.marked.clone() };
                self.choose_threads(Screen::Table, tids);
            }
            _ => return false,
        }
        true
    }

    fn has_chosen_threads(&self) -> bool {
        let selection = &self.view.query.selection;
        selection.tids.len() + selection.pids.len() + selection.comms.len() > 0
    }

    fn selected_tids(&self) -> Vec<i32> {
        self.tasks.list.get(self.outline.cursor).map(|task| task.tids.clone()).unwrap_or_default()
    }

    fn choose_threads(&mut self, screen: Screen, tids: Vec<i32>) {
        self.refine_in(screen, |query| {
            (query.selection.tids, query.selection.pids, query.selection.comms) =
                (tids, Vec::new(), Vec::new())
        });
    }

    fn press_anywhere(&mut self, code: KeyCode) {
        let has_chosen_threads = self.has_chosen_threads();
        match code {
            KeyCode::Char(digit @ '1'..='6') => self.show(SCREENS[digit as usize - '1' as usize].0),
            KeyCode::Char('+') | KeyCode::Enter | KeyCode::Right => {
                self.with_outline(|outline, source| outline.toggle(source, false))
            }
            KeyCode::Char('e') => self.with_outline(|outline, source| outline.toggle(source, true)),
            KeyCode::Char('E') => self.with_outline(|outline, source| outline.open_all(source)),
            KeyCode::Char('C') => self.with_outline(|outline, _| outline.close_all()),
            KeyCode::Char('c') => self.toggle_children(),
            KeyCode::Char('t') if has_chosen_threads => self.choose_threads(self.screen, Vec::new()),
            KeyCode::Char('t') => match self.selected_thread() {
                Some(tid) => self.choose_threads(self.screen, vec![tid]),
                None => self.message = "Select a row first".into(),
            },
            KeyCode::Char(letter @ ('d' | 'k')) => self.toggle_modules(letter == 'k'),
            KeyCode::Char('f')
                if self.view.query.transforms.focus.len() >= Transforms::MOST_FOCUS_PATTERNS =>
            {
                self.message = "No more functions can be in focus; Esc undoes the last".into()
            }
            KeyCode::Char('f') => self.transform(|transforms, pattern| transforms.focus.push(pattern)),
            KeyCode::Char('x') => self.transform(|transforms, pattern| transforms.hide.push(pattern)),
            KeyCode::Char('r') => self.transform(|transforms, pattern| transforms.root = Some(pattern)),
            KeyCode::Char(bracket @ ('[' | ']')) => self.halve_time(bracket == '['),
            KeyCode::Char('-') => self.with_outline(|outline, _| outline.close_around()),
            KeyCode::Left if self.history.is_empty() => {
                self.with_outline(|outline, _| outline.close_around())
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Char('u') => self.undo(),
            KeyCode::Tab | KeyCode::BackTab => self.change_event(code == KeyCode::Tab),
            KeyCode::Char('F') => {
                self.remember_selection();
                self.ask(Query { relative: !self.view.query.relative, ..self.view.query.clone() })
            }
            KeyCode::Char('/') => self.overlay = Overlay::Prompt(Prompt::Search, String::new()),
            KeyCode::Char('n') => self.find_next(),
            KeyCode::Char('L') => self.overlay = Overlay::Prompt(Prompt::Limit, String::new()),
            KeyCode::Char('T') => self.overlay = Overlay::Prompt(Prompt::Time, String::new()),
            KeyCode::Char('=') => {
                self.read("This view as text", &continued(&self.command_line(), self.body.width.into()))
            }
            KeyCode::Char('D') => self.read("The selected function", &self.details().join("\n")),
            KeyCode::Char(letter @ ('a' | 'A')) => self.annotate(letter == 'A'),
            KeyCode::Char('i') => self.read("The header", &self.setup.header.clone()),
            KeyCode::Char('w') if self.setup.warnings.is_empty() => {
                self.message = "There are no warnings".into()
            }
            KeyCode::Char('w') => self.read("Warnings", &self.setup.warnings.join("\n\n")),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.read("Keys", HELP),
            KeyCode::Char('P') => {
                self.message = self
                    .save()
                    .unwrap_or_else(|error| format!("Cannot write to the current folder: {error}"));
            }
            _ => self.message = "Press ? for the keys".into(),
        }
    }

    fn read(&mut self, title: &str, text: &str) {
        self.overlay =
            Overlay::Text { title: title.into(), lines: text.lines().map(String::from).collect(), top: 0 };
    }

    fn annotate(&mut self, with_instructions: bool) {
        let Some(function) = self.selected_function() else {
            return self.message = "Select a function first".into();
        };
        let request =
            ListingRequest { query: &self.view.query, event: self.event, function, with_instructions };
        match (self.setup.list)(request) {
            Ok(text) => {
                self.read(if with_instructions { "Source and instructions" } else { "Source" }, &text)
            }
            Err(message) => self.message = message,
        }
    }

    fn toggle_children(&mut self) {
        if !self.tree().is_some_and(|tree| self.view.event(tree).has_stacks) {
            return self.message = "Children needs call chains; record with -g or --call-graph dwarf".into();
        }
        if !self.setup.layout.order.is_empty() {
            return self.message = "The columns are set by --fields".into();
        }
        self.remember_selection();
        let layout = &mut self.setup.layout;
        layout.table.children ^= self.screen == Screen::Table;
        layout.columns.retain(|&column| column != Column::Children);
        layout.columns.splice(..0, layout.table.children.then_some(Column::Children));
        (self.screen, self.table) = (Screen::Table, None);
        self.rebuild();
    }

    /// Binaries choose rows, so this leads to the table.
    fn toggle_modules(&mut self, kernel: bool) {
        let profile = self.view.profile;
        let of_row = || {
            let mut cells = self.view.query.keys.iter().zip(self.selected_cells());
            cells.find_map(|pair| {
                if let (Key::Dso, Cell::Text(name) | Cell::Absent(name)) = pair { Some(name) } else { None }
            })
        };
        let mut names: Vec<String> = match kernel {
            true => profile
                .modules
                .iter()
                .filter(|it| it.level == Level::Kernel && it.name != "[unknown]")
                .map(|it| it.name.clone())
                .collect(),
            false => self
                .selected_function()
                .map(|it| &*profile[profile[it].module].name)
                .or_else(of_row)
                .map(String::from)
                .into_iter()
                .collect(),
        };
        let current = &self.view.query.rows.modules;
        if names.is_empty() && current.is_empty() {
            return self.message =
                format!("There is no {} here", if kernel { "kernel code" } else { "binary" });
        }
        if self.screen == Screen::Table && (*current == names || (!kernel && !current.is_empty())) {
            names.clear();
        }
        self.refine_in(Screen::Table, |query| query.rows.modules = names);
    }

    fn transform(&mut self, change: impl FnOnce(&mut Transforms, Pattern)) {
        match self.selected_function().and_then(|function| exactly(&self.view.profile[function].label)) {
            Some(pattern) => self.refine(|query| change(&mut query.transforms, pattern)),
            None => self.message = "Select a function first".into(),
        }
    }

    fn halve_time(&mut self, keeps_first: bool) {
        let samples =
            self.tree().map(|tree| self.view.samples_shown_by(tree, &self.view.query)).unwrap_or_default();
        let times = samples.iter().filter_map(|sample| sample.details.time.map(u64::from));
        let Some((first, last)) =
            times.clone().min().zip(times.clone().max()).filter(|(first, last)| first < last)
        else {
            return self.message = "The time range cannot be narrowed further".into();
        };
        let middle = times.filter(|&time| time > first.midpoint(last)).min().unwrap_or(last);
        let half = if keeps_first { first..=middle - 1 } else { middle..=u64::MAX };
        self.choose_times(overlap(&[half], &self.view.query.selection.times));
    }

    fn choose_times(&mut self, times: Vec<RangeInclusive<u64>>) {
        if times.is_empty() {
            return self.message = "That is outside the range that --time loaded".into();
        }
        self.refine(|query| query.selection.times = times);
    }

    fn change_event(&mut self, forwards: bool) {
        let trees = &self.view.trees;
        if trees.iter().all(|tree| tree.event == self.event) {
            return self.message = "There is no other event".into();
        }
        let at = trees.iter().position(|tree| tree.event == self.event).unwrap_or(0);
        let event = trees[(at + if forwards { 1 } else { trees.len() - 1 }) % trees.len()].event;
        self.remember_selection();
        (self.event, self.table) = (event, None);
        self.rebuild();
    }

    fn type_in(&mut self, prompt: Prompt, mut text: String, code: KeyCode) {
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

    fn find_next(&mut self) {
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

    /// Writes the view as text to the first `perf.hist.N` that does not exist.
    fn save(&mut self) -> io::Result<String> {
        let text = self.as_text();
        let mut number = 0;
        loop {
            let name = format!("perf.hist.{number}");
            match File::create_new(&name) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                file => return file?.write_all(text.as_bytes()).map(|()| format!("Wrote {name}")),
            }
        }
    }

    pub fn point(&mut self, mouse: MouseEvent) -> Flow {
        match mouse.kind {
            MouseEventKind::ScrollUp | MouseEventKind::ScrollDown => {
                let code = if mouse.kind == MouseEventKind::ScrollUp { KeyCode::Up } else { KeyCode::Down };
                for _ in 0..WHEEL_LINES {
                    self.press(code.into());
                }
            }
            MouseEventKind::Down(MouseButton::Left) if !matches!(self.overlay, Overlay::None) => {
                self.overlay = Overlay::None
            }
            MouseEventKind::Down(MouseButton::Left) if mouse.row == 0 => {
                tab_at(mouse.column).into_iter().for_each(|screen| self.show(screen))
            }
            MouseEventKind::Down(MouseButton::Left)
                if self.body.contains((mouse.column, mouse.row).into()) =>
            {
                let line = usize::from(mouse.row - self.body.y);
                let (clicked, selected) = match &mut self.flame {
                    Some(flame) => (flame.at(mouse.column, line), &mut flame.selected),
                    None => (
                        Some(self.outline.top + line).filter(|&at| at < self.outline.items.len()),
                        &mut self.outline.cursor,
                    ),
                };
                // A second click on the same thing opens it.
                if clicked.is_some_and(|clicked| std::mem::replace(selected, clicked) == clicked) {
                    let is_task = matches!(self.outline.current(), Some(item) if matches!(item.subject, Subject::Task(_)));
                    self.press(if is_task { KeyCode::Char(' ') } else { KeyCode::Enter }.into());
                }
            }
            _ => {}
        }
        Flow::Continue
    }
}
