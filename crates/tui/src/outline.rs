//! The visible lines of a table, tree or list. What is below a line is computed when it is opened.

use std::ops::Range;
use std::rc::Rc;

use perfread_profile::{Branch, CallTree, LeafSet, Node, Order, Table, Threshold, View, Weight};

/// Opening everything stops here, as perf's graphs do.
const THRESHOLD_PERCENT: f64 = 0.5;
/// Below a light line it stops at this share of that line instead.
const THRESHOLD_OF_LINE: u64 = 20;
/// A new view shows this many lines after the selected one.
const LINES_AFTER_JUMP: usize = 5;

pub enum Subject {
    /// The position in the table.
    Row(usize),
    /// With the own samples of the row that it is below, and whether its label needs its module.
    Branch(Branch, Rc<LeafSet>, bool),
    /// With line granularity a caller or callee has a line.
    Function(Node),
    Heading(&'static str),
    /// A position in the list of processes and threads.
    Task(usize),
}

pub struct Item {
    pub subject: Subject,
    pub total: Weight,
    pub depth: u32,
    /// A frame that carries all of its caller's weight stays at the caller's indentation.
    pub indent: u32,
    /// `None` once it is known to have nothing below it.
    pub is_open: Option<bool>,
}

impl Item {
    pub fn leaf(subject: Subject, total: Weight, depth: u32) -> Self {
        Self { subject, total, depth, indent: depth, is_open: None }
    }

    fn node(&self) -> Option<Node> {
        if let Subject::Branch(branch, ..) = &self.subject { Some(branch.node) } else { None }
    }
}

/// What lines are opened from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub view: &'a View<'a>,
    pub tree: &'a CallTree,
    pub table: Option<&'a Table>,
    pub order: Order,
    /// Branches below this percentage are not shown.
    pub percent_limit: f64,
}

impl Source<'_> {
    fn share(&self, percent: f64) -> u64 {
        (self.view.whole(self.tree).period as f64 * percent / 100.0) as u64
    }

    /// The lines for some siblings, last first.
    fn items(
        &self,
        parent: Option<&Item>,
        mut branches: Vec<Branch>,
        own: &Rc<LeafSet>,
        least: u64,
    ) -> Vec<Item> {
        let is_run = matches!((parent, &branches[..]), (Some(parent), [only]) if parent.node().is_some() && only.total == parent.total);
        branches.retain(|branch| branch.total.period >= least.max(self.share(self.percent_limit)));
        let namesakes = self.view.namesakes(&branches);
        let (depth, indent) =
            parent.map_or((0, 0), |parent| (parent.depth + 1, parent.indent + u32::from(!is_run)));
        let item = |(index, branch): (usize, Branch)| {
            let is_open = self.view.can_open(self.tree, &branch).then_some(false);
            Item {
                total: branch.total,
                subject: Subject::Branch(branch, own.clone(), namesakes.contains(&index)),
                depth,
                indent,
                is_open,
            }
        };
        branches.into_iter().enumerate().map(item).rev().collect()
    }

    fn children(&self, item: &Item, least: u64) -> Vec<Item> {
        match (&item.subject, self.table) {
            (Subject::Branch(branch, own, _), _) => {
                self.items(Some(item), self.view.open(self.tree, own, branch, Threshold::NONE).0, own, least)
            }
            (&Subject::Row(row), Some(table)) => {
                let roots = self.view.row_roots(self.tree, table, vec![row], self.order);
                roots
                    .into_iter()
                    .flat_map(|(_, own, branches)| self.items(Some(item), branches, &Rc::new(own), least))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// `children` in order, opened down to `least`; without that, only through frames that have no sibling.
    fn unfold(&self, mut pending: Vec<Item>, least: Option<u64>) -> Vec<Item> {
        let mut lines = Vec::new();
        while let Some(mut item) = pending.pop() {
            if item.is_open.is_some()
                && (least.is_some()
                    || pending.is_empty() && lines.iter().all(|it: &Item| it.depth < item.depth))
            {
                let children = self.children(&item, least.unwrap_or(0));
                let continues = matches!(&children[..], [only] if only.indent == item.indent);
                if !children.is_empty() && (least.is_some() || continues) {
                    item.is_open = Some(true);
                    pending.extend(children);
                }
            }
            lines.push(item);
        }
        lines
    }
}

#[derive(Default)]
pub struct Outline {
    pub items: Vec<Item>,
    pub cursor: usize,
    /// The first line on the screen.
    pub top: usize,
    /// How many lines after the cursor the next screen should show, as far as they fit.
    wanted_below: usize,
}

impl Outline {
    pub fn new(items: Vec<Item>) -> Self {
        Self { items, cursor: 0, top: 0, wanted_below: LINES_AFTER_JUMP }
    }

    pub fn of_rows(table: &Table, has_stacks: bool) -> Self {
        let item = |(index, row): (usize, &perfread_profile::Row)| Item {
            is_open: has_stacks.then_some(false),
            ..Item::leaf(Subject::Row(index), row.total, 0)
        };
        Self::new(table.rows.iter().enumerate().map(item).collect())
    }

    pub fn of_tree(source: Source) -> Self {
        let roots = source.view.roots(source.tree, &source.tree.groups, source.order, Threshold::NONE).0;
        Self::new(source.items(None, roots, &Rc::default(), 0).into_iter().rev().collect())
    }

    pub fn current(&self) -> Option<&Item> {
        self.items.get(self.cursor)
    }

    /// Scrolls as little as it takes to show the cursor, and gives the lines that then fit in `height`.
    pub fn scroll_into(&mut self, height: usize) -> Range<usize> {
        let end = self.cursor + 1 + std::mem::take(&mut self.wanted_below);
        let last_top = self.items.len().saturating_sub(height).min(self.cursor);
        self.top = self.top.max(end.saturating_sub(height)).min(last_top);
        self.top..self.items.len().min(self.top + height)
    }

    pub fn move_by(&mut self, lines: isize) {
        self.cursor = self.cursor.saturating_add_signed(lines).min(self.items.len().saturating_sub(1));
    }

    /// The first line after those below `index`.
    fn end_of(&self, index: usize) -> usize {
        index
            + 1
            + self.items[index + 1..].iter().take_while(|item| item.depth > self.items[index].depth).count()
    }

    fn close(&mut self, index: usize) {
        let end = self.end_of(index);
        self.items.drain(index + 1..end);
        self.items[index].is_open = Some(false);
    }

    fn open(&mut self, index: usize, source: Source, least: Option<u64>) {
        let lines = source.unfold(source.children(&self.items[index], least.unwrap_or(0)), least);
        self.items[index].is_open = if lines.is_empty() { least.map(|_| false) } else { Some(true) };
        self.items.splice(index + 1..=index, lines);
    }

    /// Opens or closes the current line: one level, or with `whole` every level.
    pub fn toggle(&mut self, source: Source, whole: bool) {
        let Some(&Item { is_open: Some(is_open), total, .. }) = self.current() else { return };
        let before = self.items.len();
        self.close(self.cursor);
        if whole {
            let least = source.share(THRESHOLD_PERCENT).min(total.period / THRESHOLD_OF_LINE);
            self.open(self.cursor, source, Some(least));
        } else if !is_open {
            self.open(self.cursor, source, None);
        }
        // A line that was opened only in part opens wholly first.
        if whole && is_open && self.items.len() == before {
            self.close(self.cursor);
        }
        self.wanted_below = self.end_of(self.cursor) - self.cursor - 1;
    }

    /// Closes the current line if it is open, and otherwise the one that it is below.
    pub fn close_around(&mut self) {
        let Some(current) = self.current() else { return };
        let is_above = |item: &Item| item.depth < current.depth;
        let open = if current.is_open == Some(true) {
            Some(self.cursor)
        } else {
            self.items[..self.cursor].iter().rposition(is_above)
        };
        if let Some(index) = open {
            self.close(index);
            self.cursor = index;
        }
    }

    pub fn close_all(&mut self) {
        self.cursor =
            self.items.iter().take(self.cursor + 1).filter(|item| item.depth == 0).count().saturating_sub(1);
        self.items.retain(|item| item.depth == 0);
        self.items.iter_mut().for_each(|item| item.is_open = item.is_open.map(|_| false));
    }

    pub fn open_all(&mut self, source: Source) {
        self.close_all();
        let least = source.share(THRESHOLD_PERCENT);
        let is_heavy = |item: &Item| item.is_open.is_some() && item.total.period >= least;
        // One sweep of the tree finds the stacks of all rows.
        let heavy_rows = (0..self.items.len()).filter(|&index| is_heavy(&self.items[index])).collect();
        let mut roots = source
            .table
            .map(|table| source.view.row_roots(source.tree, table, heavy_rows, source.order))
            .unwrap_or_default();
        roots.sort_unstable_by_key(|root| std::cmp::Reverse(root.0));
        let selected = self.cursor;
        for (index, mut item) in std::mem::take(&mut self.items).into_iter().enumerate() {
            let children = match roots.pop_if(|root| root.0 == index) {
                Some((_, own, branches)) => source.items(Some(&item), branches, &Rc::new(own), least),
                None if is_heavy(&item) => source.children(&item, least),
                None => Vec::new(),
            };
            item.is_open = item.is_open.map(|_| !children.is_empty());
            self.cursor = if index == selected { self.items.len() } else { self.cursor };
            self.items.push(item);
            self.items.extend(source.unfold(children, Some(least)));
        }
    }

    /// Opens the way along `path` from the top, and selects its end.
    pub fn reveal(&mut self, source: Source, path: &[Node]) {
        let mut candidates = 0..self.items.len();
        for (depth, node) in path.iter().enumerate() {
            let is_step = |&index: &usize| {
                self.items[index].depth as usize == depth && self.items[index].node() == Some(*node)
            };
            let Some(index) = candidates.find(is_step) else { return };
            self.cursor = index;
            if depth + 1 < path.len() && self.items[index].is_open == Some(false) {
                self.open(index, source, None);
            }
            candidates = index + 1..self.end_of(index);
        }
    }
}
