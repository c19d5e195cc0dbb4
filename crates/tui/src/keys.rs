//! What keys and the mouse do.

use perfread_profile::{Query, Transforms};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use crate::app::{App, Overlay, Prompt, Screen};
use crate::draw::tab_at;
use crate::filters::continued;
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

    fn selected_tids(&self) -> Vec<i32> {
        self.tasks.list.get(self.outline.cursor).map(|task| task.tids.clone()).unwrap_or_default()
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
