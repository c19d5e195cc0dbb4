//! What keys ask for, beyond moving: changes of the query and the layout, listings, and saving.

use std::fs::File;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use perfread_output::report::Column;
use perfread_profile::{Cell, Key, Level, Pattern, Transforms};

use crate::app::{App, ListingRequest, Overlay, Screen};
use crate::filters::{exactly, overlap};

impl App<'_> {
    pub fn read(&mut self, title: &str, text: &str) {
        self.overlay =
            Overlay::Text { title: title.into(), lines: text.lines().map(String::from).collect(), top: 0 };
    }

    pub fn has_chosen_threads(&self) -> bool {
        let selection = &self.view.query.selection;
        selection.tids.len() + selection.pids.len() + selection.comms.len() > 0
    }

    pub fn choose_threads(&mut self, screen: Screen, tids: Vec<i32>) {
        self.refine_in(screen, |query| {
            (query.selection.tids, query.selection.pids, query.selection.comms) =
                (tids, Vec::new(), Vec::new())
        });
    }

    pub fn annotate(&mut self, with_instructions: bool) {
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

    pub fn toggle_children(&mut self) {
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
    pub fn toggle_modules(&mut self, kernel: bool) {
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

    pub fn transform(&mut self, change: impl FnOnce(&mut Transforms, Pattern)) {
        match self.selected_function().and_then(|function| exactly(&self.view.profile[function].label)) {
            Some(pattern) => self.refine(|query| change(&mut query.transforms, pattern)),
            None => self.message = "Select a function first".into(),
        }
    }

    pub fn halve_time(&mut self, keeps_first: bool) {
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

    pub fn choose_times(&mut self, times: Vec<RangeInclusive<u64>>) {
        if times.is_empty() {
            return self.message = "That is outside the range that --time loaded".into();
        }
        self.refine(|query| query.selection.times = times);
    }

    pub fn change_event(&mut self, forwards: bool) {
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

    /// Writes the view as text to the first `perf.hist.N` that does not exist.
    pub fn save(&mut self) -> io::Result<String> {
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
}
