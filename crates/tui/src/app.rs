//! The state of the interactive report, and what is computed from it.

use std::ops::RangeInclusive;

use perfread_output::report::{Column, Layout, sorted_table};
use perfread_profile::{
    CallTree, Cell, FunctionId, Key, Node, Order, Profile, Query, SiteId, Table, TableOptions, Thread,
    Threshold, View, Weight,
};
use ratatui::layout::Rect;

use crate::filters::{self, quoted};
use crate::flame::Flame;
use crate::outline::{Item, Outline, Source, Subject};
use crate::threads::Tasks;

/// A way of looking at a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Screen {
    Table,
    TopDown,
    BottomUp,
    Callers,
    Flame,
    Threads,
}

/// Reads time ranges as `--time` does, or says what is wrong with them.
type TimeParser<'a> = &'a dyn Fn(&str) -> Result<Vec<RangeInclusive<u64>>, String>;

/// A function whose annotated source is asked for.
pub struct ListingRequest<'a> {
    /// The current query.
    pub query: &'a Query,
    /// The index of the current event.
    pub event: usize,
    /// The selected function.
    pub function: FunctionId,
    /// Whether its instructions are wanted too.
    pub with_instructions: bool,
}

/// What the command line decided.
pub struct Setup<'a> {
    /// The first query.
    pub query: Query,
    /// The table's columns and options.
    pub layout: Layout,
    /// The order of graphs under rows, if it was asked for.
    pub order: Option<Order>,
    /// The first view.
    pub screen: Screen,
    /// The command, with the flags that no key changes.
    pub command: String,
    /// The flags that apply only to the table.
    pub table_flags: String,
    /// The recording's header.
    pub header: String,
    /// What the reader should know about the profile.
    pub warnings: Vec<String>,
    /// For the time filter.
    pub parse_times: TimeParser<'a>,
    /// Gives the text of a listing, or says why there is none.
    pub list: &'a dyn Fn(ListingRequest) -> Result<String, String>,
    /// Whether colours may be used.
    pub colour: bool,
}

/// What a line of input is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompt {
    Search,
    Limit,
    Time,
}

pub enum Overlay {
    None,
    /// Text that covers the view, and how far it is scrolled.
    Text {
        title: String,
        lines: Vec<String>,
        top: usize,
    },
    Prompt(Prompt, String),
}

/// Where Esc goes back to.
pub struct Step {
    /// `None` if the step left the query as it was.
    query: Option<Query>,
    screen: Screen,
    function: Option<FunctionId>,
}

pub struct App<'p> {
    pub setup: Setup<'p>,
    pub view: View<'p>,
    pub history: Vec<Step>,
    /// The weight of each event's samples, before any filter that keys can change.
    pub event_totals: Vec<Weight>,
    /// The index of the event in the profile.
    pub event: usize,
    pub screen: Screen,
    pub table: Option<Table>,
    pub outline: Outline,
    pub flame: Option<Flame>,
    pub tasks: Tasks,
    /// The threads that are marked in the list.
    pub marked: Vec<i32>,
    /// The function that the next view selects.
    pub function: Option<FunctionId>,
    /// The function whose callers and callees are shown.
    pub centre: Option<FunctionId>,
    pub search: String,
    pub overlay: Overlay,
    pub message: String,
    /// Where the view was last drawn.
    pub body: Rect,
}

/// Text leaves out a column that a filter allows only one value in, but here a key can lift that filter.
fn restore_fixed_columns(layout: &mut Layout, keys: &[Key]) {
    let rank = |key: Key| keys.iter().position(|&known| known == key);
    for (key, _) in std::mem::take(&mut layout.fixed) {
        let columns = &mut layout.columns;
        if !columns.contains(&Column::Key(key)) {
            let later = columns.iter().position(|column| column.key().and_then(rank) > rank(key));
            columns.insert(later.unwrap_or(columns.len()), Column::Key(key));
        }
    }
}

impl<'p> App<'p> {
    pub fn new(profile: &'p Profile, mut setup: Setup<'p>) -> Self {
        setup.layout.table.graphs = None;
        restore_fixed_columns(&mut setup.layout, &setup.query.keys);
        let view = View::new(profile, setup.query.clone());
        let tree = view.trees.first().filter(|_| view.query.neighbours_of.is_some());
        let asked = tree.and_then(|tree| Some(view.neighbours(tree).first()?.function));
        let mut event_totals = vec![Weight::default(); profile.events.len()];
        profile.samples.iter().for_each(|sample| event_totals[usize::from(sample.event)] += sample.weight);
        let mut app = Self {
            event_totals,
            event: view.trees.first().map_or(0, |tree| tree.event),
            screen: setup.screen,
            setup,
            view,
            history: Vec::new(),
            table: None,
            outline: Outline::default(),
            flame: None,
            tasks: Tasks::default(),
            marked: Vec::new(),
            function: asked,
            centre: None,
            search: String::new(),
            overlay: Overlay::None,
            message: String::new(),
            body: Rect::default(),
        };
        app.rebuild();
        app
    }

    pub fn tree(&self) -> Option<&CallTree> {
        self.view.tree_of(self.event)
    }

    pub fn options(&self) -> TableOptions {
        self.setup.layout.table
    }

    /// What percentages on the screen divide by.
    pub fn whole(&self) -> Weight {
        match (self.screen, &self.table, self.tree()) {
            (Screen::Table, Some(table), _) => table.total,
            (Screen::Threads, _, Some(tree)) => tree.counted,
            (_, _, tree) => tree.map(|tree| self.view.whole(tree)).unwrap_or_default(),
        }
    }

    /// Runs `change` with the outline and what its lines are opened from.
    pub fn with_outline(&mut self, change: impl FnOnce(&mut Outline, Source)) {
        let order = match self.screen {
            Screen::Table => self.setup.order.unwrap_or(if self.options().children {
                Order::Caller
            } else {
                Order::Callee
            }),
            Screen::TopDown => Order::Caller,
            Screen::BottomUp => Order::Callee,
            Screen::Callers | Screen::Flame | Screen::Threads => return,
        };
        let (table, percent_limit) =
            (self.table.as_ref().filter(|_| self.screen == Screen::Table), self.options().percent_limit);
        if let Some(tree) = self.view.tree_of(self.event) {
            change(&mut self.outline, Source { view: &self.view, tree, table, order, percent_limit });
        }
    }

    pub fn cells(&self, row: usize) -> impl Iterator<Item = Cell<'p>> {
        self.table.iter().flat_map(move |table| self.view.cells(&table.rows[row].values))
    }

    pub fn function_of(&self, item: &Item) -> Option<FunctionId> {
        match item.subject {
            Subject::Row(row) => self
                .cells(row)
                .find_map(|cell| if let Cell::Function { id, .. } = cell { Some(id) } else { None }),
            Subject::Branch(ref branch, ..) => Some(branch.node.function),
            Subject::Function(node) => Some(node.function),
            Subject::Heading(_) | Subject::Task(_) => None,
        }
    }

    pub fn selected_function(&self) -> Option<FunctionId> {
        match &self.flame {
            Some(flame) => flame.frames.get(flame.selected).map(|frame| frame.branch.node.function),
            None => self.function_of(self.outline.current()?),
        }
    }

    /// The cells of the row that the selection is in or below.
    pub fn selected_cells(&self) -> Vec<Cell<'p>> {
        let mut above = self.outline.items.iter().take(self.outline.cursor + 1).rev();
        above
            .find_map(|item| {
                if let Subject::Row(row) = item.subject { Some(self.cells(row).collect()) } else { None }
            })
            .unwrap_or_default()
    }

    /// The thread that has most of what is selected.
    pub fn selected_thread(&self) -> Option<i32> {
        let (profile, function, cells) = (self.view.profile, self.selected_function(), self.selected_cells());
        let in_site: Vec<_> = (0..profile.sites.len() as u32)
            .map(|site| {
                profile
                    .frames_of(SiteId(site))
                    .iter()
                    .any(|frame| function.is_none_or(|it| it == frame.function))
            })
            .collect();
        let in_stack = profile.fold_stacks(false, |above, site| above || in_site[site.index()]);
        let is_of_row = |thread: &Thread| {
            self.view.query.keys.iter().zip(&cells).all(|(key, cell)| match *cell {
                Cell::Text(comm) if *key == Key::Comm => comm == &*thread.comm,
                Cell::Thread { tid, .. } => tid == thread.tid,
                Cell::Process { pid, .. } => pid == thread.pid,
                _ => true,
            })
        };
        let mut periods = vec![Weight::default(); profile.threads.len()];
        for sample in self.view.samples_shown_by(self.tree()?, &self.view.query) {
            periods[sample.thread.index()] +=
                if in_stack[sample.stack.index()] { sample.weight } else { Weight::default() };
        }
        let threads = profile
            .threads
            .iter()
            .zip(periods)
            .filter(|(thread, weight)| weight.samples > 0 && is_of_row(thread));
        threads.max_by_key(|(_, weight)| *weight).map(|(thread, _)| thread.tid)
    }

    pub fn remember_selection(&mut self) {
        self.function = self.selected_function().or(self.function);
    }

    pub fn show(&mut self, screen: Screen) {
        self.remember_selection();
        self.screen = screen;
        self.history.retain(|step| step.query.is_some());
        self.rebuild();
    }

    /// Shows the callers and callees of the selected function, in a way that Esc undoes.
    pub fn follow(&mut self) {
        if self.selected_function().is_some_and(|function| Some(function) != self.centre) {
            self.history.push(Step { query: None, screen: self.screen, function: self.centre });
            self.remember_selection();
            self.rebuild();
        }
    }

    /// Changes the query, in a way that Esc undoes.
    pub fn refine(&mut self, change: impl FnOnce(&mut Query)) {
        self.refine_in(self.screen, change);
    }

    /// Changes the query and goes to `screen`. Esc undoes both.
    pub fn refine_in(&mut self, screen: Screen, change: impl FnOnce(&mut Query)) {
        self.remember_selection();
        let mut query = self.view.query.clone();
        self.history.push(Step { query: Some(query.clone()), screen: self.screen, function: self.function });
        change(&mut query);
        self.screen = screen;
        self.ask(query);
    }

    /// Goes back to the query, view and function from before the last step.
    pub fn undo(&mut self) {
        let Some(step) = self.history.pop() else { return self.message = "Nothing to undo; q quits".into() };
        (self.screen, self.function) = (step.screen, step.function);
        match step.query {
            Some(query) => self.ask(Query { relative: self.view.query.relative, ..query }),
            None => self.rebuild(),
        }
    }

    pub fn ask(&mut self, query: Query) {
        (self.table, self.outline) = (None, Outline::default());
        self.view.refilter(query);
        self.rebuild();
    }

    /// Computes the current view anew, and selects the remembered function in it.
    pub fn rebuild(&mut self) {
        (self.outline, self.flame) = (Outline::default(), None);
        let (view, function) = (&self.view, self.function);
        let Some(tree) = view.tree_of(self.event) else {
            return self.table = None;
        };
        match self.screen {
            Screen::Table => {
                let table = self.table.get_or_insert_with(|| sorted_table(view, tree, &self.setup.layout));
                self.outline = Outline::of_rows(table, view.event(tree).has_stacks);
                let is_wanted = |item: &Item| self.function_of(item) == function;
                self.outline.cursor =
                    function.and_then(|_| self.outline.items.iter().position(is_wanted)).unwrap_or(0);
            }
            Screen::TopDown | Screen::BottomUp => self.with_outline(|outline, source| {
                *outline = Outline::of_tree(source);
                let path =
                    function.and_then(|function| source.view.path_to(source.tree, function, source.order));
                outline.reveal(source, &path.unwrap_or_default());
            }),
            Screen::Flame => {
                let path = function.and_then(|function| view.path_to(tree, function, Order::Caller));
                self.flame.insert(Flame::new(view, tree)).reveal(view, tree, &path.unwrap_or_default());
            }
            Screen::Callers => {
                let heaviest = || {
                    view.roots(tree, &tree.groups, Order::Callee, Threshold::NONE)
                        .0
                        .first()
                        .map(|root| root.node.function)
                };
                let around = |centre: FunctionId| {
                    view.neighbours_where(tree, view.query.by_line, |function| function == centre).pop()
                };
                let Some(found) = function.and_then(around).or_else(|| around(heaviest()?)) else { return };
                let edges = |title, edges: Vec<perfread_profile::Edge>| {
                    let lines = edges
                        .into_iter()
                        .map(|edge| Item::leaf(Subject::Function(edge.node), edge.weight, 1));
                    [Item::leaf(Subject::Heading(title), Weight::default(), 0)].into_iter().chain(lines)
                };
                let node = Node { function: found.function, line: None };
                let itself = Item::leaf(Subject::Function(node), found.total, 0);
                let items = [itself]
                    .into_iter()
                    .chain(edges("Callers", found.callers))
                    .chain(edges("Callees", found.callees));
                (self.outline, self.centre) = (Outline::new(items.collect()), Some(found.function));
            }
            Screen::Threads => {
                self.tasks = Tasks::new(view, tree);
                self.marked.clone_from(&view.query.selection.tids);
                let line = |(index, task): (usize, &crate::threads::Task)| {
                    Item::leaf(Subject::Task(index), task.weight, task.is_member.into())
                };
                self.outline = Outline::new(self.tasks.list.iter().enumerate().map(line).collect());
            }
        }
    }

    /// The command that prints the current view as text.
    pub fn command_line(&self) -> String {
        let (profile, query, options) = (self.view.profile, &self.view.query, self.options());
        let centre = self.centre.and_then(|centre| filters::exactly(&profile[centre].label));
        let mut words = vec![self.setup.command.clone(), "--stdio".into()];
        words.push(match (self.screen, centre) {
            (Screen::Table, _) if options.children => self.setup.table_flags.clone(),
            (Screen::Table, _) => format!("--no-children {}", self.setup.table_flags),
            (Screen::BottomUp, _) => "--tree --no-children".into(),
            (Screen::Callers, Some(centre)) => format!("--callers {}", quoted(centre.as_str())),
            (Screen::Threads, _) => "--no-children -g none -s tid".into(),
            _ => "--tree".into(),
        });
        let mut flags = filters::flags(query, self.screen == Screen::Table);
        flags.retain(|(flag, _)| {
            self.screen != Screen::Threads || !matches!(*flag, "--tid" | "--pid" | "--comms")
        });
        let has_choice = !query.selection.events.is_empty()
            || self.event_totals.iter().filter(|total| total.samples > 0).count() > 1;
        flags.extend(
            self.tree().filter(|_| has_choice).map(|tree| ("--event", self.view.event(tree).name.clone())),
        );
        let is_list = self.screen == Screen::Threads;
        flags.extend((query.relative && !is_list).then(|| ("--percentage", "relative".into())));
        flags.extend(
            (options.percent_limit > 0.0 && !is_list)
                .then(|| ("--percent-limit", options.percent_limit.to_string())),
        );
        words.extend(flags.iter().map(|(flag, value)| format!("{flag} {}", quoted(value))));
        words.iter().map(|word| word.trim()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}
